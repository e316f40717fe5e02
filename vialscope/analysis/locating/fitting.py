"""Moving a guess until it fits a crop, and judging whether the two then show the same thing."""

import math
from typing import Any

import cv2
import numpy as np

from vialscope.analysis.locating.guesses import MIN_CROP_SIDE, Guess
from vialscope.analysis.locating.pyramid import Area, ImagePyramid, Pixels, Size, compress_tones, size_within

_MARGIN = 0.2
_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-4)
_NO_MASK: Any = None  # OpenCV's type stubs don't know that it may be left out
_FINEST_SIDE = 192
_TONES = 12
_TILES = 6


def fit(crop: ImagePyramid, original: ImagePyramid, area: Area, side: int) -> Guess | None:
    """Aligns the two at about `side` squared pixels. None where they won't align."""
    width, height = size = _working_size(crop, area, side)
    target = crop.cut(crop.whole, size)
    pad_x, pad_y = math.ceil(width * _MARGIN), math.ceil(height * _MARGIN)
    around = area.part(-pad_x / width, -pad_y / height, 1 + pad_x / width, 1 + pad_y / height)
    source = original.cut(around, (width + 2 * pad_x, height + 2 * pad_y))
    source = _match_histogram(source, source[pad_y:-pad_y, pad_x:-pad_x], target)
    middle = float(np.median(target))
    source, target = compress_tones(source, middle), compress_tones(target, middle)
    warp: Pixels = np.array([[1, 0, pad_x], [0, 1, pad_y]], np.float32)
    try:
        score, warp = cv2.findTransformECC(target, source, warp, cv2.MOTION_AFFINE, _CRITERIA, _NO_MASK, 3)
    except cv2.error:
        return None
    # Any shear is dropped, since a crop has none.
    x, y = warp @ [(width - 1) / 2, (height - 1) / 2, 1] + 0.5 - [pad_x, pad_y]
    x, y, half_x, half_y = float(x / width), float(y / height), float(warp[0, 0] / 2), float(warp[1, 1] / 2)
    moved = area.part(x - half_x, y - half_y, x + half_x, y + half_y)
    if (
        not (0.3 < half_x < 0.8 and 0.3 < half_y < 0.8)
        or moved.width * moved.height < (0.9 * MIN_CROP_SIDE) ** 2
    ):
        return None
    return Guess(score - float(abs(warp[0, 1]) + abs(warp[1, 0])) / 4, moved)


def mismatch(crop: ImagePyramid, original: ImagePyramid, area: Area) -> tuple[float, float]:
    """The share of fine detail that differs, over the whole crop and in its worst tile.

    Outlines alone would not do: one red cell is much like another until its grain is compared.
    """
    size = _working_size(crop, area, _FINEST_SIDE)
    target = crop.cut(crop.whole, size)
    source, middle = original.cut(area, size), float(np.median(target))
    source = _match_histogram(source, source, target)
    ours, theirs = (_fine_detail(compress_tones(each, middle)) for each in (target, source))
    theirs *= math.sqrt(np.sum(ours**2) / (np.sum(theirs**2) + 1e-6))
    tiles = min(_TILES, size[0]), min(_TILES, size[1])
    differing, present = (
        cv2.resize(each, tiles, interpolation=cv2.INTER_AREA)
        for each in ((ours - theirs) ** 2, ours**2 + theirs**2 + 1e-6)
    )
    return float(differing.sum() / present.sum()), float(np.max(differing / (present + present.mean())))


def _working_size(crop: ImagePyramid, area: Area, side: int) -> Size:
    """No finer than the crop or the original, either way."""
    shared = Area(0, 0, min(area.width, crop.width), min(area.height, crop.height))
    return size_within(shared, min(side, math.sqrt(shared.width * shared.height)))


def _match_histogram(pixels: Pixels, source: Pixels, target: Pixels) -> Pixels:
    """`pixels` under the rising tone curve that gives `source` the histogram of `target`."""
    tones, wanted = np.sort(source, axis=None), np.sort(target, axis=None)
    # Knots by rank and by value: a dark field has most of its pixels in few of its tones.
    by_rank = np.linspace(0, len(tones) - 1, _TONES).astype(int)
    by_value = np.searchsorted(tones, np.linspace(tones[0], tones[-1], _TONES)[1:-1])
    knots = np.union1d(by_rank, by_value.clip(max=len(tones) - 1))
    return np.asarray(np.interp(pixels, tones[knots], wanted[knots]), np.float32)


def _fine_detail(pixels: Pixels) -> Pixels:
    return np.asarray(cv2.GaussianBlur(pixels, (0, 0), 1.0) - cv2.GaussianBlur(pixels, (0, 0), 2.5))
