"""Bring 16-bit, 32-bit and floating-point pixels to 8 bits without losing a dim image."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vialscope.imaging.pages import Decoded

Pixels = NDArray[Any]

_TAIL_PERCENT = 0.1
_SAMPLE_PIXELS = 16 * 10**6  # percentiles of a larger page are taken from a grid over it
_STRIP_PIXELS = 4 * 10**6  # bounds the floating-point copy
_MID_GREY = 128


def full_scale(pixels: Pixels) -> float:
    return float(np.iinfo(pixels.dtype).max) if pixels.dtype.kind in "iu" else 1.0


def to_eight_bits(pixels: Pixels) -> Decoded:
    """Takes grey, grey with alpha, RGB or RGBA. Colours share one range, so their balance is kept."""
    has_alpha = pixels.ndim == 3 and pixels.shape[2] in (2, 4)
    colour = pixels[..., :-1] if has_alpha else pixels
    if colour.ndim == 3 and colour.shape[2] == 1:
        colour = colour[..., 0]
    low, high, note = _display_range(colour)
    if high > low:
        image = Image.fromarray(scaled(colour, low, high))
    else:
        image = Image.fromarray(np.full(colour.shape, _MID_GREY, np.uint8))
    if has_alpha:
        image.putalpha(Image.fromarray(scaled(pixels[..., -1], 0, full_scale(pixels))))
    return image, [note]


def scaled(pixels: Pixels, low: float, high: float) -> NDArray[np.uint8]:
    result = np.empty(pixels.shape, np.uint8)
    rows = max(1, _STRIP_PIXELS // pixels.shape[1])
    with np.errstate(all="ignore"):
        for top in range(0, len(pixels), rows):
            strip = (pixels[top : top + rows].astype(np.float64) - low) / (high - low) * 255
            result[top : top + rows] = np.rint(np.clip(np.nan_to_num(strip), 0, 255))
    return result


def _display_range(pixels: Pixels) -> tuple[float, float, str]:
    floating = pixels.dtype.kind == "f"
    depth = f"{pixels.itemsize * 8}-bit floats" if floating else f"{pixels.itemsize * 8} bits"
    finite = pixels[np.isfinite(pixels)] if floating else pixels
    if not finite.size:
        return 0, 0, f"shown as mid-grey: none of its {depth} is a number"
    least, most = float(finite.min()), float(finite.max())
    if least == most:
        return least, most, f"shown as mid-grey: every pixel is {least:g}"

    # A hot pixel, a burnt-in scale bar or a mosaic's empty corners must not wash the specimen out.
    step = math.ceil(math.sqrt(pixels.shape[0] * pixels.shape[1] / _SAMPLE_PIXELS))
    sample = pixels[::step, ::step]
    sample = sample[(least < sample) & (sample < most)]
    low, high = least, most
    if sample.size:
        ends = np.percentile(sample, [_TAIL_PERCENT, 100 - _TAIL_PERCENT], method="nearest")
        bottom, top = float(ends[0]), float(ends[1])
        if bottom == top:  # a flat image, whose other level is the nearer extreme
            bottom, top = (least, top) if top - least < most - top else (bottom, most)
        spread = top - bottom
        low, high = max(least, bottom - spread), min(most, top + spread)
    note = f"stretched from {depth}: {low:g} to {high:g}"
    if (low, high) != (least, most):
        note += f", with outliers clipped (values span {least:g} to {most:g})"
    return low, high, note
