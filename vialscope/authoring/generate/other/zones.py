"""Disc diffusion plates: measuring zones of inhibition, and reading them against breakpoints."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator, default_rng
from PIL import Image, ImageDraw

from vialscope.authoring.generate.canvas import font
from vialscope.authoring.generate.dish import FLOOR_SHARE, photograph_dish
from vialscope.authoring.generate.kind import Difficulty, Problem
from vialscope.authoring.generate.sampling import between, new_seed, pick, pick_several
from vialscope.authoring.generate.texture import Pixels, distance_from, filled, paint, smooth_noise, soft_step

SIDE = 860
_DISH_MM = 90
_DISC_MM = 6
_RING_MM = 27.5  # from the middle of the dish to each disc
_WIDEST_MM = 30
_PIXELS_PER_MM = 2 * FLOOR_SHARE * SIDE / _DISH_MM
_RULER_HEIGHT = 62
_TABLE_WIDTH = 340
_DISC_COUNT = {"easy": 4, "medium": 5, "hard": 6}
_EDGE_MM = {"easy": 0.3, "medium": 0.6, "hard": 1.0}


@dataclass(frozen=True)
class Antibiotic:
    code: str
    micrograms: int
    resistant_up_to: int
    susceptible_from: int


# Typical values for enterobacteria. The image prints them, so no question rests on a published table.
_ANTIBIOTICS = (
    Antibiotic("AMP", 10, 13, 17),
    Antibiotic("CAZ", 30, 17, 21),
    Antibiotic("CHL", 30, 12, 18),
    Antibiotic("CIP", 5, 21, 26),
    Antibiotic("CTX", 30, 22, 26),
    Antibiotic("FOX", 30, 14, 18),
    Antibiotic("GEN", 10, 14, 18),
    Antibiotic("MEM", 10, 19, 23),
    Antibiotic("SXT", 25, 10, 16),
    Antibiotic("TET", 30, 11, 15),
)


@dataclass(frozen=True)
class DiffusionPlate:
    zones: dict[Antibiotic, int]  # diameters in mm, in order around the dish
    difficulty: Difficulty
    seed: int


def _apart(diameters: list[int]) -> bool:
    spacing = 2 * _RING_MM * math.sin(math.pi / len(diameters))
    return all((diameters[index - 1] + each) / 2 < spacing - 1.5 for index, each in enumerate(diameters))


def sample_zone_diameter(rng: Generator, difficulty: Difficulty) -> Problem[DiffusionPlate]:
    count = _DISC_COUNT[difficulty]
    ranks = {"largest": count - 1, "second largest": count - 2, "second smallest": 1, "smallest": 0}
    rank = pick(rng, list(ranks))
    smaller, larger = ranks[rank], count - 1 - ranks[rank]
    # The answer comes first, or the largest zone would nearly always be close to the widest possible.
    diameter = between(rng, 10 + 3 * bool(smaller), 23 if larger > 1 else _WIDEST_MM - 4 * larger)
    while True:
        diameters = [between(rng, 9, diameter - 2) for _ in range(smaller)]
        diameters += [between(rng, diameter + 2, _WIDEST_MM) for _ in range(larger)]
        diameters = pick_several(rng, [diameter, *diameters], count)
        if _apart(diameters):
            break
    zones = dict(zip(pick_several(rng, _ANTIBIOTICS, count), diameters, strict=True))
    question = (
        f"In this disc diffusion test the agar is {_DISH_MM} mm across, and the ruler is in millimetres. "
        f"What is the diameter of the {rank} zone of inhibition, disc included? "
        "Answer with one number in mm, to within 1 mm."
    )
    plate = DiffusionPlate(zones, difficulty, new_seed(rng))
    return Problem(plate, question, str(diameter), (diameter - 1, diameter + 1))


def sample_susceptibility(rng: Generator, difficulty: Difficulty) -> Problem[DiffusionPlate]:
    count = _DISC_COUNT[difficulty]
    while True:
        drugs = pick_several(rng, _ANTIBIOTICS, count)
        zones = {drug: _clear_cut_zone(rng, drug, 3 if difficulty == "easy" else 2) for drug in drugs}
        susceptible = sorted(drug.code for drug in drugs if zones[drug] >= drug.susceptible_from)
        if 0 < len(susceptible) < count and _apart(list(zones.values())):
            break
    question = (
        f"In this disc diffusion test the agar is {_DISH_MM} mm across, and the ruler is in millimetres. "
        "By the breakpoints beside the plate, to which antibiotics is the isolate susceptible (S)? "
        "Answer with their three-letter codes, separated by commas."
    )
    return Problem(DiffusionPlate(zones, difficulty, new_seed(rng)), question, ", ".join(susceptible))


def _clear_cut_zone(rng: Generator, drug: Antibiotic, margin: int) -> int:
    if rng.random() < 0.5:
        return min(_WIDEST_MM, drug.susceptible_from + margin + between(rng, 0, 4))
    return _DISC_MM if rng.random() < 0.2 else max(10, drug.susceptible_from - margin - between(rng, 0, 5))


def _swab_marks(rng: Generator) -> Pixels:
    """A lawn is swabbed in three directions."""
    rows, columns = np.ogrid[:SIDE, :SIDE]
    marks = np.zeros((SIDE, SIDE), np.float32)
    for angle in rng.uniform(0, 1) + np.arange(3) * math.pi / 3:
        across = (rows * math.sin(angle) + columns * math.cos(angle) + SIDE).astype(np.int32)
        marks += smooth_noise(rng, (1, 3 * SIDE), 4)[0][across]
    return marks


def draw_plate(plate: DiffusionPlate) -> Image.Image:
    rng = default_rng(plate.seed)
    shape = (SIDE, SIDE)
    turns = rng.random() + np.arange(len(plate.zones)) / len(plate.zones)
    ring = _RING_MM * _PIXELS_PER_MM * np.exp(1j * math.tau * turns) + (1 + 1j) * SIDE / 2
    centres = [(point.real + rng.uniform(-4, 4), point.imag + rng.uniform(-4, 4)) for point in ring]
    to_zone, to_disc = np.full((2, *shape), _DISH_MM, np.float32)
    for (x, y), diameter in zip(centres, plate.zones.values(), strict=True):
        millimetres = distance_from(shape, x, y) / _PIXELS_PER_MM
        np.minimum(to_zone, millimetres - diameter / 2, out=to_zone)
        np.minimum(to_disc, millimetres - _DISC_MM / 2, out=to_disc)
    growth = soft_step(to_zone + 0.07 * smooth_noise(rng, shape, 5), _EDGE_MM[plate.difficulty])
    density = 0.55 if plate.difficulty == "hard" else 0.8
    floor = filled(shape, pick(rng, [(104, 84, 44), (92, 82, 50)]))
    paint(
        floor,
        (200, 186, 142),
        growth * (density + 0.02 * _swab_marks(rng) + 0.025 * smooth_noise(rng, shape, 2)),
    )
    floor *= 1 - 0.3 * soft_step(0.25 - np.roll(to_disc, 2, (0, 1)), 0.6)  # the discs' shadows
    paint(floor, (243, 241, 233), soft_step(-to_disc, 0.15))

    page = Image.new("RGB", (SIDE, SIDE + _RULER_HEIGHT), (236, 236, 230))
    page.paste(photograph_dish(rng, floor))
    pen = ImageDraw.Draw(page)
    for (x, y), drug in zip(centres, plate.zones, strict=True):
        pen.text((x, y + 1), drug.code, (30, 30, 34), font(16, bold=True), "ms")
        pen.text((x, y + 17), str(drug.micrograms), (30, 30, 34), font(14), "ms")
    _draw_ruler(pen)
    return page


def _draw_ruler(pen: ImageDraw.ImageDraw) -> None:
    for millimetre in range(_DISH_MM + 1):
        x = round(SIDE / 2 + (millimetre - _DISH_MM / 2) * _PIXELS_PER_MM)
        pen.line((x, SIDE, x, SIDE + 12 + 7 * (millimetre % 5 == 0) + 7 * (millimetre % 10 == 0)), "black")
        if millimetre % 10 == 0:
            pen.text((x, SIDE + 31), str(millimetre), "black", font(18), "mt")


def draw_plate_with_breakpoints(plate: DiffusionPlate) -> Image.Image:
    page = Image.new("RGB", (SIDE + _TABLE_WIDTH, SIDE + _RULER_HEIGHT), "white")
    page.paste(draw_plate(plate))
    pen = ImageDraw.Draw(page)
    pen.text((SIDE + _TABLE_WIDTH / 2, 250), "Zone diameter (mm)", "black", font(22, bold=True), "mm")
    rows = [("Disc", "R", "I", "S")]
    for drug in sorted(plate.zones, key=lambda drug: drug.code):
        low, high = drug.resistant_up_to, drug.susceptible_from
        rows.append((drug.code, f"≤{low}", f"{low + 1}–{high - 1}", f"≥{high}"))
    for index, row in enumerate(rows):
        y = 300 + 44 * index
        for x, words in zip((52, 126, 206, 288), row, strict=True):
            pen.text((SIDE + x, y), words, "black", font(20, bold=index == 0), "mm")
        pen.line((SIDE + 18, y + 22, page.width - 18, y + 22), "silver" if index else "black")
    return page
