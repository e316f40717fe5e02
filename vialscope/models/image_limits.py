"""What each provider takes in the way of images, and how much of an image each model keeps.

A provider scales a larger image down in silence, so we do it first, and know what the model saw.
Providers' docs disagree, so these err low, and a user can override the numbers.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Literal

from vialscope.imaging.fit import Bounds
from vialscope.models.catalog import split_name

ImageDetail = Literal["auto", "low", "medium", "high", "original"]


@dataclass(frozen=True)
class ImageLimits:
    """Bytes are of base64, as sent."""

    max_side: int = 8000
    max_short_side: int = 16_000
    max_pixels: int = 30_000_000  # with each side rounded up to whole patches
    patch_side: int = 32
    min_side: int = 1
    min_pixels: int = 1
    max_image_bytes: int = 10_000_000
    max_images: int = 100
    max_request_bytes: int = 20_000_000
    many_images: int = 20  # a request with more than this is held to `many_images_side`
    many_images_side: int = 16_000
    in_tool_results: bool = True  # otherwise a tool's images follow in a user message
    signs_history: bool = False  # its thinking is refused once anything before it has changed
    detail: ImageDetail | None = None  # to be sent with each image

    def bounds(self, images: int = 1, weight: int | None = None) -> Bounds:
        """For one of that many images in a request, of at most `weight` bytes of base64."""
        return Bounds(
            max_side=min(self.max_side, self.many_images_side)
            if images > self.many_images
            else self.max_side,
            max_short_side=self.max_short_side,
            max_pixels=self.max_pixels,
            patch=self.patch_side,
            min_side=self.min_side,
            min_pixels=self.min_pixels,
            max_bytes=min(self.max_image_bytes, self.room, weight or self.room) // 4 * 3,
        )

    @property
    def room(self) -> int:
        """For all of a request's images. The rest is for its text."""
        return self.max_request_bytes * 9 // 10


LIMIT_NAMES = tuple(field.name for field in fields(ImageLimits) if field.type is int)

_CLAUDE = ImageLimits(
    max_side=2576,
    max_pixels=4784 * 28**2,
    patch_side=28,
    max_image_bytes=5_000_000,
    max_request_bytes=32_000_000,
    many_images_side=2000,
)
_GEMINI = ImageLimits(max_side=3072, max_image_bytes=18_000_000, max_images=3000)
_OPENAI = ImageLimits(
    max_side=16_000,
    max_pixels=30_000 * 32**2,
    max_image_bytes=20_000_000,
    max_images=500,
    max_request_bytes=50_000_000,
)

# Ceilings of whoever serves a model, on top of its maker's.
_HOSTS: dict[str | None, dict[str, int]] = {
    "azure": {"max_images": 50},
    "azure_ai": {"max_images": 50},
    "bedrock": {"max_image_bytes": 5_000_000, "max_request_bytes": 20_000_000},
    "groq": {"max_images": 5, "max_request_bytes": 4_000_000},
    "meta": {"max_images": 50},
    "mistral": {"max_images": 8},
    "vertex_ai": {"max_image_bytes": 7_000_000, "max_request_bytes": 30_000_000},
}
_ROUTED_TO = {"mistralai/": "mistral", "muse-": "meta"}  # models that a router passes on to their maker


def image_limits(
    model: str, overrides: Mapping[str, int], base_model: str | None = None, detail: ImageDetail | None = None
) -> ImageLimits:
    """Raises ValueError for a detail that the model doesn't have."""
    provider, name = split_name(model)
    maker, name = split_name(base_model) if base_model else (provider, name)
    name, host = name.lower(), provider
    limits = replace(_of_model(name, maker, detail), detail=detail)
    if host == "openrouter":
        host = next((maker for mark, maker in _ROUTED_TO.items() if mark in name), host)
    ceilings = {limit: min(value, getattr(limits, limit)) for limit, value in _HOSTS.get(host, {}).items()}
    if host == "bedrock" and not re.search("claude|nova", name):
        limits = replace(limits, in_tool_results=False)
    return replace(limits, **(ceilings | dict(overrides)))  # type: ignore[arg-type]


def _of_model(name: str, provider: str | None, detail: ImageDetail | None) -> ImageLimits:
    if "claude" in name:
        if detail:
            raise ValueError(
                "Claude has no image_detail; to send it smaller images, set image_limits.max_side"
            )
        version = _version(name, r"claude-(?:[a-z]+-)?(\d)(?:[-.](\d)(?!\d))?")
        if version < (4, 7):
            return replace(_CLAUDE, max_side=1568, max_pixels=1568 * 28**2)
        return replace(_CLAUDE, signs_history=version >= (5, 1))
    if "gemini" in name or provider == "gemini":
        return _GEMINI
    if detail == "medium":
        raise ValueError("only Gemini has the image_detail medium; use low, high, original or auto")
    if re.search(r"gpt-\d|(^|/)o\d($|-)", name):
        return replace(_OPENAI, **_kept_by_gpt(name, detail))  # type: ignore[arg-type]
    if "grok" in name or provider == "xai":
        return ImageLimits(min_side=8, min_pixels=512)
    if provider == "anthropic":  # another maker's model, at a server with Anthropic's protocol
        return replace(_CLAUDE, max_side=8000, max_pixels=8000**2)
    return _OPENAI if provider in ("openai", "azure") else ImageLimits()


def _kept_by_gpt(name: str, detail: ImageDetail | None) -> dict[str, int]:
    def patches(count: int, side: int = 2048) -> dict[str, int]:
        return {"max_side": side, "max_pixels": count * 32**2}

    version = _version(name, r"gpt-(\d+)(?:\.(\d+))?") if "gpt-" in name else (4, 0)
    if version < (5, 4):
        if detail == "original":
            raise ValueError("the image_detail original needs gpt-5.4 or later")
        if version >= (5, 2) or "gpt-4.1-mini" in name:
            return patches(6144)
        if re.search("mini|nano", name) and "gpt-4o" not in name:
            return patches(1536)
        return {"max_side": 512} if detail == "low" else {"max_side": 2048, "max_short_side": 768}
    if detail == "low":
        return patches(6144) if version == (5, 4) else {"max_side": 512}
    if detail == "high" or (version == (5, 4) and detail != "original"):
        return patches(2500, 2048 if version < (6, 0) else _OPENAI.max_side)
    return patches(10_000, 6000) if version < (5, 6) else {}


def _version(name: str, pattern: str) -> tuple[int, int]:
    """A name with no number is taken for the newest."""
    found = re.search(pattern, name)
    return (int(found[1]), int(found[2] or 0)) if found else (99, 0)
