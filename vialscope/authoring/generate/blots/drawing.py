"""Whole blots and gels between two ladders, and cropped strips, labelled as in a paper's figure."""

import math
from dataclasses import dataclass

from numpy.random import Generator, default_rng
from PIL import Image, ImageDraw

from vialscope.authoring.generate.blots.lanes import FLAWS, PITCH, Band, Lane, expose, lane_middle, smiling
from vialscope.authoring.generate.canvas import font
from vialscope.authoring.generate.kind import Difficulty
from vialscope.authoring.generate.texture import Pixels, to_photograph
from vialscope.records import Rectangle

LEFT, TOP = 92, 52
GEL_HEIGHT = 700
STRIP_HEIGHT, STRIP_GAP = 96, 16


@dataclass(frozen=True)
class Ladder:
    unit: str
    sizes: tuple[float, ...]  # largest first
    stronger: tuple[float, ...]  # the reference bands that a maker loads more of

    def row(self, size: float) -> float:
        """Migration is nearly linear in log size, with large molecules a little crowded."""
        run = math.log(self.sizes[0] / size) / math.log(self.sizes[0] / self.sizes[-1])
        return 75 + (GEL_HEIGHT - 135) * (0.88 * run + 0.12 * run**2)

    def lane(self) -> Lane:
        return Lane("M", tuple(Band(size, 0.85 if size in self.stronger else 0.38) for size in self.sizes))


@dataclass(frozen=True)
class Gel:
    """A Western blot if its ladder is in kDa, and otherwise a stained agarose gel."""

    ladder: Ladder
    lanes: tuple[Lane, ...]
    difficulty: Difficulty
    seed: int

    def lane_box(self, lane: int) -> Rectangle:
        """With its label."""
        middle = round(LEFT + lane_middle(lane + 1))
        return middle - PITCH // 2, 0, middle + PITCH // 2, TOP + GEL_HEIGHT


@dataclass(frozen=True)
class Strip:
    protein: str
    kilodaltons: int
    amounts: tuple[float, ...]


@dataclass(frozen=True)
class Strips:
    target: Strip
    control: Strip
    difficulty: Difficulty
    seed: int


def _chemiluminescence(rng: Generator, signal: Pixels) -> Image.Image:
    return to_photograph(rng, 242 * (1 - signal), 2.0)


def _fluorescence(rng: Generator, signal: Pixels, lane_count: int) -> Image.Image:
    levels = 16 + 265 * signal
    for index in range(lane_count):
        middle = round(lane_middle(index))
        levels[18:33, middle - 31 : middle + 31] += 22  # the well's rim catches the light
        levels[20:30, middle - 29 : middle + 29] *= 0.25
    return to_photograph(rng, levels, 2.5)


def draw_gel(gel: Gel) -> Image.Image:
    rng = default_rng(gel.seed)
    ladder, flaws = gel.ladder, FLAWS[gel.difficulty]
    lanes = (ladder.lane(), *gel.lanes, ladder.lane())
    is_western = ladder.unit == "kDa"
    signal = expose(rng, lanes, GEL_HEIGHT, ladder.row, 5.5 if is_western else 4.2, flaws)
    exposure = _chemiluminescence(rng, signal) if is_western else _fluorescence(rng, signal, len(lanes))
    page = Image.new("L", (LEFT + exposure.width + 20, TOP + GEL_HEIGHT + 20), "white")
    pen = _mount(page, exposure, TOP)
    _label_lanes(pen, [lane.label for lane in lanes])
    pen.text((LEFT - 16, TOP - 12), ladder.unit, "black", font(19), "rs")
    for size in ladder.sizes:
        _mark_size(pen, size, TOP + float(smiling(ladder.row(size), lane_middle(0), exposure.width, flaws)))
    return page


def draw_strips(strips: Strips) -> Image.Image:
    rng = default_rng(strips.seed)
    numbers = [str(lane + 1) for lane in range(len(strips.target.amounts))]
    size = (LEFT + round(lane_middle(len(numbers))) + 110, TOP + 2 * (STRIP_HEIGHT + STRIP_GAP))
    page = Image.new("L", size, "white")
    for index, strip in enumerate((strips.target, strips.control)):
        lanes = [Lane("", (Band(strip.kilodaltons, amount),)) for amount in strip.amounts]
        signal = expose(rng, lanes, STRIP_HEIGHT, lambda _: STRIP_HEIGHT / 2, 7, FLAWS[strips.difficulty])
        top = TOP + index * (STRIP_HEIGHT + STRIP_GAP)
        pen = _mount(page, _chemiluminescence(rng, signal), top)
        _mark_size(pen, strip.kilodaltons, top + STRIP_HEIGHT / 2)
        pen.text(
            (LEFT + signal.shape[1] + 12, top + STRIP_HEIGHT / 2), strip.protein, "black", font(21), "lm"
        )
    _label_lanes(pen, numbers)
    pen.text((LEFT - 16, TOP - 12), "kDa", "black", font(19), "rs")
    return page


def _mount(page: Image.Image, exposure: Image.Image, top: int) -> ImageDraw.ImageDraw:
    page.paste(exposure, (LEFT, top))
    pen = ImageDraw.Draw(page)
    pen.rectangle((LEFT - 1, top - 1, LEFT + exposure.width, top + exposure.height), outline="black")
    return pen


def _label_lanes(pen: ImageDraw.ImageDraw, labels: list[str]) -> None:
    for index, label in enumerate(labels):
        pen.text((LEFT + lane_middle(index), TOP - 12), label, "black", font(20), "ms")


def _mark_size(pen: ImageDraw.ImageDraw, size: float, row: float) -> None:
    pen.line((LEFT - 10, row, LEFT - 1, row), "black", 2)
    pen.text((LEFT - 16, row), f"{size:g}", "black", font(19), "rm")
