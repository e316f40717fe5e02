"""Titres from a dilution series: colonies on agar, and plaques in a stained monolayer."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator, default_rng
from PIL import Image, ImageDraw

from vialscope.authoring.generate.canvas import font
from vialscope.authoring.generate.cells.blobs import Blob, fibres, relief, scatter
from vialscope.authoring.generate.dish import BENCH, FLOOR_SHARE, photograph_dish
from vialscope.authoring.generate.kind import Difficulty, Problem
from vialscope.authoring.generate.sampling import between, new_seed, pick, within_percent
from vialscope.authoring.generate.texture import filled, paint, smooth_noise, soft_step

HEADING_HEIGHT = 50
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_TOUCHING = {"easy": 0.05, "medium": 0.1, "hard": 0.25}
_AGARS = [(128, 98, 44), (104, 92, 54), (135, 30, 32)]
_LIGHT_BOX = (232, 232, 236)
_UNCOUNTABLE = 140  # above this, objects merge freely


@dataclass(frozen=True)
class DilutionSeries:
    first_exponent: int  # the first column is diluted 10 ** first_exponent times, and each next tenfold more
    counts: tuple[tuple[int, ...], ...]  # a row for each replicate
    difficulty: Difficulty
    seed: int


def _tenfold_series(rng: Generator, count: int, countable: int) -> tuple[int, ...]:
    expected = [count * 10.0 ** (countable - column) for column in range(3)]
    return tuple(
        count if column == countable else round(mean * rng.uniform(0.9, 1.2))
        for column, mean in enumerate(expected)
    )


def sample_colony_titre(rng: Generator, difficulty: Difficulty) -> Problem[DilutionSeries]:
    count = between(rng, *{"easy": (30, 60), "medium": (45, 80), "hard": (70, 125)}[difficulty])
    exponent, microlitres = between(rng, 2, 6), pick(rng, [50, 100, 200])
    counts: tuple[int, ...]
    if difficulty == "easy":
        countable, counts = 0, (count,)
        setup = f"This plate was spread with {microlitres} µL of a 1:{10**exponent:,} dilution of a culture."
    else:
        countable = between(rng, 0, 1)
        counts = _tenfold_series(rng, count, countable)
        setup = (
            f"Each plate was spread with {microlitres} µL of the dilution of a culture written above it. "
            "Use the plate that has 30 to 300 colonies."
        )
    titre = count * 10 ** (exponent + countable) * 1000 // microlitres
    question = (
        f"{setup} What is the concentration of the undiluted culture in CFU/mL? Touching colonies count "
        "separately; bubbles and lint don't count. Answer with one number, to within 3%."
    )
    series = DilutionSeries(exponent, (counts,), difficulty, new_seed(rng))
    return Problem(series, question, str(titre), within_percent(titre, 3))


def sample_plaque_titre(rng: Generator, difficulty: Difficulty) -> Problem[DilutionSeries]:
    typical = between(rng, *{"easy": (17, 22), "medium": (18, 30), "hard": (30, 44)}[difficulty])
    countable, exponent = between(rng, 0, 1), between(rng, 2, 6)
    microlitres = pick(rng, [100, 200, 250, 500])
    counts = [typical + between(rng, -3, 3) for _ in range(1 if difficulty == "easy" else 2)]
    rows = tuple(_tenfold_series(rng, count, countable) for count in counts)
    titre = sum(counts) * 10 ** (exponent + countable) * 1000 // (microlitres * len(counts))
    question = (
        f"In this plaque assay, stained with crystal violet, each well was infected with {microlitres} µL of "
        "the virus dilution written above it. Use the dilution that gives 10 to 60 plaques a well"
        f"{', and the mean of its two wells' if len(counts) > 1 else ''}. What is the titre of the stock in "
        "PFU/mL? Touching plaques count separately; pinholes don't count. "
        "Answer with one number, to within 3%."
    )
    series = DilutionSeries(exponent, rows, difficulty, new_seed(rng))
    return Problem(series, question, str(titre), within_percent(titre, 3))


def _spread(
    rng: Generator, count: int, side: int, radii: tuple[float, float], touching: float, avoid: list[Blob]
) -> list[Blob]:
    reach = FLOOR_SHARE * side * 0.94 - radii[1]
    if count <= _UNCOUNTABLE:
        middle = (side / 2, side / 2)
        return scatter(
            rng, count, side, radii, lambda b: math.dist((b.x, b.y), middle) < reach, touching, avoid
        )
    distances, angles = reach * np.sqrt(rng.random(count)), rng.uniform(0, math.tau, count)
    return [
        Blob(side / 2 + far * math.cos(angle), side / 2 + far * math.sin(angle), 0.8 * rng.uniform(*radii))
        for far, angle in zip(distances, angles, strict=True)
    ]


def draw_colony_plates(series: DilutionSeries) -> Image.Image:
    rng = default_rng(series.seed)
    (counts,) = series.counts
    side = 800 if len(counts) == 1 else 560
    agar = pick(rng, _AGARS)
    radii = (side / 105, side / 72)
    plates = []
    for count in counts:
        colonies = _spread(rng, count, side, radii, _TOUCHING[series.difficulty], [])
        bubbles = _spread(rng, between(rng, 1, 4), side, radii, 0, colonies if count <= _UNCOUNTABLE else [])
        floor = filled((side, side), agar)
        hollows = relief(rng, side, [replace(b, strength=1) for b in bubbles], irregular=0, edge=0.7)
        paint(floor, (215, 205, 185), 1.5 * hollows * (1 - hollows) + 0.5 * fibres(rng, side, 2))
        domes = relief(rng, side, colonies, irregular=0, edge=0.9)
        paint(floor, (226, 214, 178), soft_step(domes - 0.2, 0.35))
        floor *= 1 + 0.1 * domes + 0.28 * (np.roll(domes, -1, (0, 1)) - domes)  # lit from the top left
        plates.append(photograph_dish(rng, floor))
    return plates[0] if len(plates) == 1 else _labelled([plates], series.first_exponent, BENCH, "white")


def draw_plaque_wells(series: DilutionSeries) -> Image.Image:
    rng = default_rng(series.seed)
    side = 440
    stain = pick(rng, [(98, 48, 150), (82, 56, 160), (112, 52, 146)])

    def well(count: int) -> Image.Image:
        plaques = _spread(rng, count, side, (8, 11.5), _TOUCHING[series.difficulty], [])
        pinholes = _spread(rng, between(rng, 2, 8), side, (1.3, 2.2), 0, plaques if count <= 60 else [])
        floor = filled((side, side), stain)
        cell_grain = smooth_noise(rng, (side, side), 2)
        floor *= 1 + 0.05 * cell_grain + 0.04 * smooth_noise(rng, (side, side), 40)
        cleared = relief(rng, side, plaques + pinholes, irregular=0.1, edge=0.6)
        paint(floor, (232, 222, 240), np.clip(cleared * (1.15 + 0.13 * cell_grain), 0, 1))
        return photograph_dish(rng, floor, _LIGHT_BOX)

    wells = [[well(count) for count in row] for row in series.counts]
    return _labelled(wells, series.first_exponent, _LIGHT_BOX, "black")


def _labelled(
    dishes: list[list[Image.Image]], first_exponent: int, paper: tuple[int, int, int], ink: str
) -> Image.Image:
    side = dishes[0][0].width
    page = Image.new("RGB", (side * len(dishes[0]), HEADING_HEIGHT + side * len(dishes)), paper)
    for column, replicates in enumerate(zip(*dishes, strict=True)):
        dilution = "10" + str(-first_exponent - column).translate(_SUPERSCRIPTS)
        ImageDraw.Draw(page).text(((column + 0.5) * side, HEADING_HEIGHT - 8), dilution, ink, font(36), "ms")
        for row, dish in enumerate(replicates):
            page.paste(dish, (column * side, HEADING_HEIGHT + row * side))
    return page
