"""What providers accept in the way of images. Their docs disagree, so these err low and can be overridden."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace

from vialscope.models.catalog import split_name


@dataclass(frozen=True)
class ImageLimits:
    """Bytes are of base64, as sent."""

    max_side: int = 8000
    max_pixels: int = 30_000_000  # with each side rounded up to a patch of 32
    max_image_bytes: int = 10_000_000
    max_images: int = 100
    max_request_bytes: int = 20_000_000
    many_images: int = 20  # a request with more than this is held to `many_images_side`
    many_images_side: int = 8000

    def side_for(self, images: int) -> int:
        return min(self.max_side, self.many_images_side) if images > self.many_images else self.max_side


LIMIT_NAMES = tuple(field.name for field in fields(ImageLimits))

_TABLE = {
    "anthropic": ImageLimits(
        max_pixels=8000 * 8000, max_image_bytes=5_000_000, max_request_bytes=32_000_000, many_images_side=2000
    ),
    "gemini": ImageLimits(
        max_side=16_000,
        max_pixels=8000 * 8000,
        max_image_bytes=18_000_000,
        max_images=3000,
        many_images_side=16_000,
    ),
    "openai": ImageLimits(
        max_side=16_000,
        max_pixels=30_000 * 32 * 32,
        max_image_bytes=20_000_000,
        max_images=500,
        max_request_bytes=50_000_000,
        many_images_side=16_000,
    ),
    "other": ImageLimits(),
}


def image_limits(model: str, overrides: Mapping[str, int]) -> ImageLimits:
    name = split_name(model)
    # A model keeps its maker's limits when someone else serves it.
    if "claude" in name.bare or name.provider == "anthropic":
        row = "anthropic"
    elif "gemini" in name.bare or name.provider == "gemini":
        row = "gemini"
    else:
        row = "openai" if name.provider in ("openai", "azure") else "other"
    return replace(_TABLE[row], **overrides)
