"""One model's image limits: its provider's, cut down to how much of an image its family keeps.

A provider scales a larger image down in silence, so we do it first, and know what the model saw.
"""

import re
from collections.abc import Mapping
from dataclasses import replace

from vialscope.models.catalog import split_name
from vialscope.models.providers import PROVIDERS, ImageDetail, ImageLimits, Provider, provider_of


def image_limits(
    model: str, overrides: Mapping[str, int], base_model: str | None = None, detail: ImageDetail | None = None
) -> ImageLimits:
    """Raises ValueError for a detail that the model doesn't have."""
    name, host = split_name(base_model or model).bare.lower(), provider_of(model)
    limits = _of_family(name, provider_of(base_model or model), detail)
    host = next((PROVIDERS[maker] for mark, maker in host.routes_to.items() if mark in name), host)
    ceilings = {limit: min(value, getattr(limits, limit)) for limit, value in host.image_ceilings.items()}
    in_tool_results = bool(re.search(host.tool_images_for, name))
    return replace(limits, detail=detail, in_tool_results=in_tool_results, **(ceilings | dict(overrides)))  # type: ignore[arg-type]


def _of_family(name: str, provider: Provider, detail: ImageDetail | None) -> ImageLimits:
    if "claude" in name:
        if detail:
            raise ValueError(
                "Claude has no image_detail; to send it smaller images, set image_limits.max_side"
            )
        version = _version(name, r"claude-(?:[a-z]+-)?(\d)(?:[-.](\d)(?!\d))?")
        side, patches = (1568, 1568) if version < (4, 7) else (2576, 4784)
        limits = PROVIDERS["anthropic"].images
        return replace(limits, max_side=side, max_pixels=patches * 28**2, signs_history=version >= (5, 1))
    if "gemini" in name or provider is PROVIDERS["gemini"]:
        return PROVIDERS["gemini"].images
    if detail == "medium":
        raise ValueError("only Gemini has the image_detail medium; use low, high, original or auto")
    if re.search(r"gpt-\d|(^|/)o\d($|-)", name):
        return replace(PROVIDERS["openai"].images, **_kept_by_gpt(name, detail))  # type: ignore[arg-type]
    return PROVIDERS["xai"].images if "grok" in name else provider.images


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
        return patches(2500, 2048 if version < (6, 0) else PROVIDERS["openai"].images.max_side)
    return patches(10_000, 6000) if version < (5, 6) else {}


def _version(name: str, pattern: str) -> tuple[int, int]:
    """A name with no number is taken for the newest."""
    found = re.search(pattern, name)
    return (int(found[1]), int(found[2] or 0)) if found else (99, 0)
