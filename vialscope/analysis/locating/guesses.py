"""Rough places for a crop: a thumbnail of it, slid over the original at many scales and shapes."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import cv2

from vialscope.analysis.locating.pyramid import Area, ImagePyramid, Pixels, compress_tones, size_within

MIN_CROP_SIDE = 22  # of a crop in the original, as the root of its area

_THUMBNAIL_SIDE = 20
_SCALE_STEP = 1.09
_STRETCH_STEP = 1.14
_USUAL_ZOOMS = (1, 2, 3, 4, 5, 6, 8, 10, 1.5, 2.5, 0.5)


class Guess(NamedTuple):
    score: float
    area: Area


class SearchRange(NamedTuple):
    stretches: Sequence[float]  # how much wider the part is in the original than the crop's shape says
    max_pixels: float  # of the reduced original, which sets the smallest part that is looked for


def _stretches(first: int, last: int) -> list[float]:
    return [_STRETCH_STEP ** (sign * power) for power in range(first, last + 1) for sign in (1, -1)]


# The likeliest first. The last stretches by up to 3.7 times.
SWEEPS = (SearchRange([1], 1e6), SearchRange(_stretches(1, 5), 2.5e5), SearchRange(_stretches(6, 10), 1e5))


def at_usual_zooms(crop: ImagePyramid, original: ImagePyramid, max_pixels: float = 8e6) -> list[Guess]:
    """Few scales, so they can be tried on small parts of large images. The whole image is one more."""
    guesses = [Guess(1, original.whole)]
    for zoom in _USUAL_ZOOMS:
        part = Area(0, 0, crop.width / zoom, crop.height / zoom)
        side = math.sqrt(part.width * part.height)
        if side >= MIN_CROP_SIDE and _pixels(original, side) <= max_pixels:
            guesses += of_size(crop, original, part, 3)
    return guesses


def of_size(crop: ImagePyramid, original: ImagePyramid, part: Area, count: int) -> list[Guess]:
    side = math.sqrt(part.width * part.height)
    thumbnail = _thumbnail(crop, part)
    return list(_peaks(original, original.reduced(side / _THUMBNAIL_SIDE), thumbnail, count))


def by_sweep(crop: ImagePyramid, original: ImagePyramid, sweep: SearchRange) -> list[Guess]:
    shapes = [Area(0, 0, crop.width * stretch, crop.height) for stretch in sweep.stretches]
    thumbnails = [_thumbnail(crop, shape) for shape in shapes]
    guesses: list[Guess] = []
    side = math.sqrt(original.width * original.height)
    while side >= MIN_CROP_SIDE and _pixels(original, side) <= sweep.max_pixels:
        reduced = original.reduced(side / _THUMBNAIL_SIDE)
        for thumbnail in thumbnails:
            guesses += _peaks(original, reduced, thumbnail, 3)
        side /= _SCALE_STEP
    return guesses


def shortlist(guesses: Sequence[Guess], best: int, of_each_size: int) -> list[Guess]:
    """Small parts have so many places to match by chance that they would crowd out the large ones."""
    by_size = defaultdict(list)
    for guess in guesses:
        by_size[round(math.log(guess.area.width * guess.area.height, 4))].append(guess)
    of_sizes = (guess for alike in by_size.values() for guess in _distinct(alike, of_each_size))
    return list(dict.fromkeys((*_distinct(guesses, best), *of_sizes)))


def _distinct(guesses: Iterable[Guess], count: int) -> list[Guess]:
    """The best, less those that mostly cover a better one."""
    kept: list[Guess] = []
    for guess in sorted(guesses, reverse=True):
        if len(kept) == count:
            break
        if all(guess.area.iou(other.area) < 0.7 for other in kept):
            kept.append(guess)
    return kept


def _thumbnail(crop: ImagePyramid, shape: Area) -> Pixels:
    small = crop.cut(crop.whole, size_within(shape, _THUMBNAIL_SIDE))
    return compress_tones(small, float(small.min()))


def _pixels(original: ImagePyramid, side: float) -> float:
    return original.width * original.height * (_THUMBNAIL_SIDE / side) ** 2


def _peaks(original: ImagePyramid, reduced: Pixels, thumbnail: Pixels, count: int) -> Iterator[Guess]:
    rows, columns = thumbnail.shape
    across, down = original.width / reduced.shape[1], original.height / reduced.shape[0]
    # A margin, so that a crop of the image's full width or height is met at a scale that is a little off.
    margin_x, margin_y = 1 + columns // 16, 1 + rows // 16
    padded = cv2.copyMakeBorder(reduced, margin_y, margin_y, margin_x, margin_x, cv2.BORDER_REFLECT)
    if rows > padded.shape[0] or columns > padded.shape[1]:
        return
    scores = cv2.matchTemplate(padded, thumbnail - thumbnail.mean(), cv2.TM_CCOEFF_NORMED)
    for _ in range(count):
        _, score, _, (x, y) = cv2.minMaxLoc(scores)
        if score <= 0:
            return
        yield Guess(
            score, Area((x - margin_x) * across, (y - margin_y) * down, columns * across, rows * down)
        )
        scores[
            max(0, y - rows // 4) : y + rows // 4 + 1, max(0, x - columns // 4) : x + columns // 4 + 1
        ] = -1
