"""Telling a copy of an image from another image that merely looks like it.

An embedding can't: two fields of one smear can be closer in it than an image and its thumbnail. So copies are
found by where their details lie, on small grey versions with the shading of the microscope taken out.
"""

import functools
from collections.abc import Iterator
from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vialscope.records import Picture, Task
from vialscope.store.blobs import Blobs
from vialscope.tasks.pictures import open_picture

Grey = NDArray[np.float32]

_SIDE = 64
_TRIMMED_SIDES = range(52, _SIDE, 2)  # a copy may have lost up to a fifth of its width, its height, or both
_COPY_FROM = 0.9  # correlation
_BLANK_BELOW = 0.02  # grey levels of detail
_SAME_SHADE = 4  # grey levels
_THUMBNAILS_KEPT = 2048


class Duplicates:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._thumbnail = functools.lru_cache(_THUMBNAILS_KEPT)(self._read_thumbnail)

    def share_an_image(self, one: Task, other: Task) -> bool:
        """The same file, another page of it, or a resized, re-compressed, turned or trimmed copy."""
        pairs = list(product(one.images, other.images))
        if any(a.original == b.original or a.picture.blob == b.picture.blob for a, b in pairs):
            return True
        return any(is_copy(self._thumbnail(a.picture), self._thumbnail(b.picture)) for a, b in pairs)

    def _read_thumbnail(self, picture: Picture) -> Grey:
        grey = open_picture(picture, self._blobs).convert("L")
        grey.thumbnail((16 * _SIDE, 16 * _SIDE), Image.Resampling.BOX)
        return _resized(np.asarray(grey, np.float32), (_SIDE, _SIDE))


def is_copy(one: Grey, other: Grey) -> bool:
    blank = [_details(grey).std() < _BLANK_BELOW for grey in (one, other)]
    if any(blank):
        return all(blank) and abs(float(one.mean() - other.mean())) <= _SAME_SHADE
    return any(correlation >= _COPY_FROM for correlation in correlations(one, other))


def correlations(one: Grey, other: Grey) -> Iterator[float]:
    """For each way that one could have been made from the other, the likeliest first."""
    details, other_details = _details(one), _details(other)
    for mirrored, turns in product((details, details[:, ::-1]), range(4)):
        yield _best_match(other_details, np.ascontiguousarray(np.rot90(mirrored, turns)))
    for side in _TRIMMED_SIDES:
        for size in ((side, side), (side, _SIDE), (_SIDE, side)):
            yield _best_match(other_details, _details(_resized(one, size)))
            yield _best_match(details, _details(_resized(other, size)))


def _best_match(whole: Grey, part: Grey) -> float:
    if part.shape == whole.shape:
        return float(np.vdot(whole, part) / (np.linalg.norm(whole) * np.linalg.norm(part)))
    return float(cv2.matchTemplate(whole, part, cv2.TM_CCOEFF_NORMED).max())


def _details(grey: Grey) -> Grey:
    return np.asarray(cv2.GaussianBlur(grey, (0, 0), 1) - cv2.GaussianBlur(grey, (0, 0), 3), np.float32)


def _resized(grey: Grey, size: tuple[int, int]) -> Grey:
    return np.asarray(cv2.resize(grey, size, interpolation=cv2.INTER_AREA), np.float32)
