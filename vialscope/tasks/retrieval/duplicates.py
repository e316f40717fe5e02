"""Telling a copy of an image from another image that merely looks like it.

An embedding can't: two fields of one smear can be closer in it than an image and its thumbnail. So copies are
found by where their details lie, on small grey versions with the shading of the microscope taken out.
"""

import functools
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vialscope.records import StoredImage, Task
from vialscope.store.blobs import Blobs
from vialscope.store.images import open_stored

Grey = NDArray[np.float32]

_COARSE, _FINE = 64, 128  # pixels a side
_TRIMMED_SIDES = range(52, _COARSE, 2)  # a copy may have lost up to a fifth of its width, height, or both
_SUSPECT_FROM = 0.7  # correlation
_BLANK_BELOW = 0.02  # grey levels of detail
_SAME_SHADE = 4  # grey levels
_MARK_FROM = 7  # grey levels of detail; the worst JPEG noise is less
_MARKS_TO_DIFFER = 12  # pixels
_MARGIN = 12  # pixels; captions and scale bars stand there
_MOST_SCALE_TO_CLEAR = 1.6  # shrinking by more can drop or move thin lines
_SAME_SHAPE = 1.05  # ratio of two aspect ratios
_THUMBNAILS_KEPT = 512


class Duplicates:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._thumbnail = functools.lru_cache(_THUMBNAILS_KEPT)(self._read_thumbnail)

    def share_an_image(self, one: Task, other: Task) -> bool:
        """The same file, another page of it, or a resized, re-compressed, turned, trimmed or padded copy."""
        pairs = list(product(one.images, other.images))
        if any(a.original == b.original or a.rendered.blob == b.rendered.blob for a, b in pairs):
            return True
        return any(self._is_copy(a.rendered, b.rendered) for a, b in pairs)

    def _is_copy(self, first: StoredImage, second: StoredImage) -> bool:
        one, other = self._thumbnail(first), self._thumbnail(second)
        sides = zip(sorted((first.width, first.height)), sorted((second.width, second.height)), strict=True)
        of_like_scale = all(max(pair) <= _MOST_SCALE_TO_CLEAR * min(pair) for pair in sides)
        views = [(one, other)]
        # Made square for a network, a copy has bars on two sides, or has lost those sides.
        wider = (first.width / first.height) / (second.width / second.height)
        if max(wider, 1 / wider) > _SAME_SHAPE:
            views += [(_central_crop(one, 1 / wider), other), (one, _central_crop(other, wider))]
        return any(_look_alike(*view, of_like_scale=of_like_scale) for view in views)

    def _read_thumbnail(self, image: StoredImage) -> Grey:
        grey = open_stored(image, self._blobs).convert("L")
        grey = grey.resize((min(grey.width, 8 * _FINE), min(grey.height, 8 * _FINE)), Image.Resampling.BOX)
        return _resized(np.asarray(grey, np.float32), (_FINE, _FINE))


def _look_alike(one: Grey, other: Grey, *, of_like_scale: bool) -> bool:
    blank = [_details(grey).std() < _BLANK_BELOW for grey in (one, other)]
    if any(blank):
        return all(blank) and abs(float(one.mean() - other.mean())) <= _SAME_SHADE
    overlay = max(_overlays(one, other), key=lambda each: each.correlation)
    if overlay.correlation < _SUSPECT_FROM:
        return False
    # Two plates or gels can correlate through their rim or their ladder alone.
    return not (of_like_scale and _unshared_marks(overlay) >= _MARKS_TO_DIFFER)


def _central_crop(grey: Grey, wider: float) -> Grey:
    """The largest central part whose shape is that many times as wide."""
    across, down = (min(_FINE // 2 - 1, round(_FINE * (1 - min(1, kept)) / 2)) for kept in (wider, 1 / wider))
    return _resized(grey[down : _FINE - down, across : _FINE - across], (_FINE, _FINE))


class Overlay(NamedTuple):
    correlation: float
    whole: Grey
    part: Grey
    corner: tuple[int, int]  # where the part lies in the whole, in coarse pixels
    size: tuple[int, int]


def _overlays(one: Grey, other: Grey) -> Iterator[Overlay]:
    """Each way that one could have been made from the other."""
    full = (_COARSE, _COARSE)
    details, other_details = (_details(_resized(grey, full)) for grey in (one, other))
    scale = float(np.linalg.norm(details) * np.linalg.norm(other_details)) or 1.0
    for step, turns in product((1, -1), range(4)):
        correlation = float((np.rot90(details[:, ::step], turns) * other_details).sum()) / scale
        yield Overlay(correlation, other, np.rot90(one[:, ::step], turns), (0, 0), full)
    for side, (whole, whole_details, part) in product(
        _TRIMMED_SIDES, ((one, details, other), (other, other_details, one))
    ):
        for size in ((side, side), (side, _COARSE), (_COARSE, side)):
            matches = cv2.matchTemplate(whole_details, _details(_resized(part, size)), cv2.TM_CCOEFF_NORMED)
            _, correlation, _, (x, y) = cv2.minMaxLoc(matches)
            yield Overlay(correlation, whole, part, (x, y), size)


def _unshared_marks(overlay: Overlay) -> int:
    """The pixels of strong detail that each has and the other lacks; the smaller of the two counts.

    A scale bar adds marks to a copy, and compression takes some away. Only another image does both.
    """
    zoom = _FINE // _COARSE
    size = (zoom * overlay.size[0], zoom * overlay.size[1])
    part, whole = _details(_resized(np.ascontiguousarray(overlay.part), size)), _details(overlay.whole)
    warp = np.array([[1, 0, zoom * overlay.corner[0]], [0, 1, zoom * overlay.corner[1]]], np.float32)
    with suppress(cv2.error):  # where it finds no better fit, the coarse one stands
        steps = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 1e-3)
        warp = np.asarray(cv2.findTransformECC(part, whole, warp.copy(), cv2.MOTION_AFFINE, steps)[1])
    whole = np.asarray(cv2.warpAffine(whole, warp, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP))
    # By the slope between them where both have detail, which a bold scale bar in one doesn't sway.
    shared = np.minimum(abs(whole), abs(part))
    gain = float(np.median((abs(whole) / (abs(part) + 1e-6))[shared >= np.quantile(shared, 0.9)]))
    part, whole = part * max(1, gain), whole / min(1, max(gain, 1e-3))
    return min(_marks_lacking_in(whole, part), _marks_lacking_in(part, whole))


def _marks_lacking_in(other: Grey, one: Grey) -> int:
    nearby = np.ones((3, 3), np.uint8)
    marks = (
        (sign * one > _MARK_FROM) & (sign * one > 3 * cv2.dilate(sign * other, nearby)) for sign in (1, -1)
    )
    return sum(int(found[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN].sum()) for found in marks)


def _details(grey: Grey) -> Grey:
    return np.asarray(cv2.GaussianBlur(grey, (0, 0), 1) - cv2.GaussianBlur(grey, (0, 0), 3), np.float32)


def _resized(grey: Grey, size: tuple[int, int]) -> Grey:
    return np.asarray(cv2.resize(grey, size, interpolation=cv2.INTER_AREA), np.float32)
