"""The search: guess, fit, check the detail, and give an answer only where no other place fits too."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from vialscope.analysis.locating import guesses
from vialscope.analysis.locating.fitting import fit, mismatch
from vialscope.analysis.locating.guesses import Guess
from vialscope.analysis.locating.pyramid import Area, ImagePyramid
from vialscope.analysis.locating.views import CropSearch, Placement
from vialscope.errors import InputError
from vialscope.records import Rectangle, StoredImage
from vialscope.store.blobs import Blobs
from vialscope.store.images import open_stored

_MAX_MISMATCH = 0.2
_MAX_TILE_MISMATCH = 0.22
_CERTAIN_MISMATCH = 0.03  # so alike that no wider sweep is made
_AMPLE_SIDE = 72  # a smaller part fits by chance more easily, so it must fit better
_SAME_PLACE_IOU = 0.8
_MIN_RANGE = 3  # grey levels, below which a crop is blank
_MIN_SIDE = 6  # pixels
# The edges of a part that is shifted or shrunk a little, as fractions of it.
_NUDGES = [
    *((x, y, 1 + x, 1 + y) for x, y in ((0.15, 0), (-0.15, 0), (0, 0.15), (0, -0.15))),
    *((0.15 * x, 0.15 * y, 0.85 + 0.15 * x, 0.85 + 0.15 * y) for x in (0, 0.5, 1) for y in (0, 0.5, 1)),
]
_UNREADABLE = (InputError, OSError, ValueError, MemoryError, cv2.error, Image.DecompressionBombError)


class CropFinder:
    """It keeps the last originals decoded, so search one attempt's crops together."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._pyramids = lru_cache(maxsize=2)(self._decoded)

    def find(self, search: CropSearch) -> Placement | None:
        files = []
        for blob in search.files:
            with suppress(*_UNREADABLE):
                files.append(open_stored(search.rendered.replace(blob=blob), self._blobs))
        try:
            view = open_stored(search.rendered, self._blobs)
            return locate(view, self._pyramids(search.originals), search.box, files)
        except _UNREADABLE:
            return None

    def _decoded(self, images: tuple[StoredImage, ...]) -> list[ImagePyramid]:
        return [ImagePyramid(open_stored(image, self._blobs)) for image in images]


class _Match(NamedTuple):
    mismatch: float
    worst_tile: float
    image: int
    area: Area

    def fits(self, crop: ImagePyramid) -> bool:
        pixels = min(self.area.width, crop.width) * min(self.area.height, crop.height)
        share: float = min(1, pixels / _AMPLE_SIDE**2) ** 0.75
        return self.mismatch <= share * _MAX_MISMATCH and self.worst_tile <= share * _MAX_TILE_MISMATCH

    def is_rival_of(self, best: "_Match") -> bool:
        elsewhere = self.image != best.image or self.area.iou(best.area) < _SAME_PLACE_IOU
        return elsewhere and self.mismatch < 2 * best.mismatch + 0.015


def locate(
    view: Image.Image,
    originals: Sequence[ImagePyramid],
    box: Rectangle | None = None,
    files: Sequence[Image.Image] = (),
) -> Placement | None:
    """None unless the view is one part of one original, rescaled or retoned at most.

    Where it is the `box` of one of the `files`, that whole file has more to go by.
    """
    for file in files:
        if box and _is_cut_from(view, file, box) and (found := _search(file, originals)):
            edges = (edge / side for edge, side in zip(box, file.size * 2, strict=True))
            return _placement(found.image, found.area.part(*edges), originals)
    found = _search(view, originals)
    return found and _placement(found.image, found.area, originals)


def _is_cut_from(view: Image.Image, file: Image.Image, box: Rectangle) -> bool:
    """The agent may have written another crop under the same name since."""
    if not (0 <= box[0] < box[2] <= file.width and 0 <= box[1] < box[3] <= file.height):
        return False
    return file.crop(box).convert("RGB").tobytes() == view.convert("RGB").tobytes()


def _placement(image: int, area: Area, originals: Sequence[ImagePyramid]) -> Placement:
    width, height = originals[image].width, originals[image].height
    left, top = min(max(0, round(area.x)), width - 1), min(max(0, round(area.y)), height - 1)
    right, bottom = round(area.x + area.width), round(area.y + area.height)
    return Placement(image, (left, top, min(max(left + 1, right), width), min(max(top + 1, bottom), height)))


def _search(view: Image.Image, originals: Sequence[ImagePyramid]) -> _Match | None:
    if min(view.size) < _MIN_SIDE or np.ptp(np.asarray(view.convert("L"))) < _MIN_RANGE:
        return None
    crop = ImagePyramid(view)
    strategies: list[Callable[[ImagePyramid, ImagePyramid], list[Guess]]] = [guesses.at_usual_zooms]
    strategies += [partial(guesses.by_sweep, sweep=sweep) for sweep in guesses.SWEEPS]
    matches: list[_Match] = []
    for strategy in strategies:
        for image, original in enumerate(originals):
            matches += _matches(crop, original, image, strategy(crop, original))
        best = min((match for match in matches if match.fits(crop)), default=None)
        if best and best.mismatch < _CERTAIN_MISMATCH:
            break
    if best is None or any(
        each.is_rival_of(best) for each in (*matches, *_alternatives(crop, originals, best))
    ):
        return None
    return best


def _matches(
    crop: ImagePyramid, original: ImagePyramid, image: int, rough: Sequence[Guess]
) -> Iterator[_Match]:
    """Ever fewer guesses are fitted, ever more finely."""
    for best, of_each_size, side in ((40, 6, 28), (8, 1, 64), (4, 0, 160)):
        chosen = guesses.shortlist(rough, best, of_each_size)
        rough = [moved for guess in chosen if (moved := fit(crop, original, guess.area, side))]
    for guess in rough:
        if _is_inside(guess.area, original):
            yield _Match(*mismatch(crop, original, guess.area), image, guess.area)


def _is_inside(area: Area, original: ImagePyramid) -> bool:
    core = area.part(0.04, 0.04, 0.96, 0.96)
    return (
        min(core.x, core.y, original.width - core.x - core.width, original.height - core.y - core.height) > -1
    )


def _alternatives(crop: ImagePyramid, originals: Sequence[ImagePyramid], best: _Match) -> Iterator[_Match]:
    """Repeats of the part, and the shifts and zooms under which a line or a corner looks the same."""
    for image, original in enumerate(originals):
        repeats = guesses.of_size(crop, original, best.area, 12)
        elsewhere = [each for each in repeats if image != best.image or each.area.iou(best.area) < 0.7]
        yield from _matches(crop, original, image, elsewhere)
    original = originals[best.image]
    for edges in _NUDGES:
        area = best.area.part(*edges)
        yield _Match(*mismatch(crop, original, area), best.image, area)
