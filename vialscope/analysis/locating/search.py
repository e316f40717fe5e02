"""The search: guess, fit, check the detail, and give an answer only where no other place fits too."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image

from vialscope.analysis.locating import guesses
from vialscope.analysis.locating.fitting import fitted, mismatch
from vialscope.analysis.locating.guesses import Guess
from vialscope.analysis.locating.pyramid import Area, ImagePyramid
from vialscope.analysis.locating.views import Placement
from vialscope.records import Rectangle

_MOST_UNLIKE = 0.2
_MOST_UNLIKE_TILE = 0.22
_BEYOND_DOUBT = 0.03  # so alike that no wider sweep is made
_AMPLE_SIDE = (
    72  # a part with fewer pixels than this squared fits by chance more easily, so it must fit better
)
_SAME_PLACE = 0.8  # IoU
_LEAST_RANGE = 3  # grey levels, below which a crop is blank
_NARROWEST = 6  # pixels


class _Match(NamedTuple):
    mismatch: float
    worst_tile: float
    image: int
    area: Area

    def fits(self, crop: ImagePyramid) -> bool:
        pixels = min(self.area.width, crop.width) * min(self.area.height, crop.height)
        share: float = min(1, pixels / _AMPLE_SIDE**2) ** 0.75
        return self.mismatch <= share * _MOST_UNLIKE and self.worst_tile <= share * _MOST_UNLIKE_TILE

    def is_rival_of(self, best: "_Match") -> bool:
        elsewhere = self.image != best.image or self.area.overlap(best.area) < _SAME_PLACE
        return elsewhere and self.mismatch < 2 * best.mismatch + 0.015


def locate(view: Image.Image, originals: Sequence[ImagePyramid]) -> Placement | None:
    """None unless the view is one part of one original, rescaled or retoned at most."""
    found = _search(view, originals)
    return found and _placement(found.image, found.area, originals)


def locate_view(
    view: Image.Image, originals: Sequence[ImagePyramid], box: Rectangle | None, files: Sequence[Image.Image]
) -> Placement | None:
    """For a view that is the `box` of some file. The whole file, if in `files`, has more to go by."""
    for file in files:
        if box and _is_cut_from(view, file, box) and (found := _search(file, originals)):
            edges = (edge / side for edge, side in zip(box, file.size * 2, strict=True))
            return _placement(found.image, found.area.part(*edges), originals)
    return locate(view, originals)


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
    if min(view.size) < _NARROWEST or np.ptp(np.asarray(view.convert("L"))) < _LEAST_RANGE:
        return None
    crop = ImagePyramid(view)
    ways: list[Callable[[ImagePyramid, ImagePyramid], list[Guess]]] = [guesses.at_usual_zooms]
    ways += [partial(guesses.swept, sweep=sweep) for sweep in guesses.SWEEPS]
    matches: list[_Match] = []
    for way in ways:
        for image, original in enumerate(originals):
            matches += _matches(crop, original, image, way(crop, original))
        best = min((match for match in matches if match.fits(crop)), default=None)
        if best and best.mismatch < _BEYOND_DOUBT:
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
        rough = [moved for guess in chosen if (moved := fitted(crop, original, guess.area, side))]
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
        elsewhere = [each for each in repeats if image != best.image or each.area.overlap(best.area) < 0.7]
        yield from _matches(crop, original, image, elsewhere)
    original = originals[best.image]
    for edges in _NUDGES:
        area = best.area.part(*edges)
        yield _Match(*mismatch(crop, original, area), best.image, area)


_NUDGES = [
    *((x, y, 1 + x, 1 + y) for x, y in ((0.15, 0), (-0.15, 0), (0, 0.15), (0, -0.15))),
    *((0.15 * x, 0.15 * y, 0.85 + 0.15 * x, 0.85 + 0.15 * y) for x in (0, 0.5, 1) for y in (0, 0.5, 1)),
]
