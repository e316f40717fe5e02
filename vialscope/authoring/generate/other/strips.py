"""A row of lateral flow cassettes, some of them invalid."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator, default_rng
from PIL import Image, ImageDraw

from vialscope.authoring.generate.canvas import font
from vialscope.authoring.generate.kind import Difficulty, Problem
from vialscope.authoring.generate.sampling import between, new_seed, pick, pick_several
from vialscope.authoring.generate.texture import filled, paint, smooth_noise, to_photograph

PITCH = 150
_WIDTH, _HEIGHT, _MARGIN = 132, 500, 24
_WINDOW_LEFT, _WINDOW_TOP, _WINDOW_WIDTH, _WINDOW_HEIGHT = 56, 120, 42, 200
_FAINTEST = {"easy": 0.4, "medium": 0.25, "hard": 0.2}


@dataclass(frozen=True)
class Cassettes:
    lines: tuple[str, ...]  # from the top; the first is the control
    strengths: tuple[tuple[float, ...], ...]  # for each cassette and line; 0 where there is no line
    seed: int


def sample_positives(rng: Generator, difficulty: Difficulty) -> Problem[Cassettes]:
    competitive = difficulty == "hard"
    count = {"easy": 6, "medium": 8, "hard": 10}[difficulty]
    if competitive:
        tests = pick_several(rng, ["THC", "COC", "OPI", "AMP", "BZO"], 3)
        setup = "These cassettes are competitive (inhibition) immunoassays for drugs in urine."
    elif difficulty == "medium":
        tests, setup = ["A", "B"], "These cassettes are sandwich immunoassays for influenza A and B."
    else:
        tests, setup = ["T"], "These cassettes are sandwich immunoassays for one antigen."
    asked = pick(rng, tests)
    order = pick_several(rng, range(count), count)
    invalid = order[: 1 if difficulty == "easy" else 2]
    positive = order[len(invalid) :][: between(rng, 2, count // 2)]

    def strength(cassette: int, test: str) -> float:
        # The first invalid cassette looks positive to anyone who skips its control line.
        holds_analyte = cassette in (invalid[0], *positive) if test == asked else rng.random() < 0.35
        return rng.uniform(_FAINTEST[difficulty], 0.85) if holds_analyte != competitive else 0.0

    strengths = tuple(
        (0.0 if cassette in invalid else rng.uniform(0.65, 0.9), *(strength(cassette, t) for t in tests))
        for cassette in range(count)
    )
    question = (
        f"{setup} C is the control line, and a faint line counts as a line. Which samples gave a valid "
        f"positive result{f' for {asked}' if len(tests) > 1 else ''}? "
        "Answer with their numbers, separated by commas."
    )
    answer = ", ".join(str(cassette + 1) for cassette in sorted(positive))
    return Problem(Cassettes(("C", *tests), strengths, new_seed(rng)), question, answer)


def _line_rows(count: int) -> list[float]:
    return [_WINDOW_HEIGHT * (index + 1) / (count + 1) for index in range(count)]


def _membrane(rng: Generator, strengths: tuple[float, ...]) -> Image.Image:
    shape = (_WINDOW_HEIGHT, _WINDOW_WIDTH)
    rows = np.arange(_WINDOW_HEIGHT, dtype=np.float32)[:, None]
    # Gold that has not cleared tints the membrane, most of all near the sample.
    gold = rng.uniform(0.02, 0.1) * (0.3 + rows / _WINDOW_HEIGHT) * (1 + 0.25 * smooth_noise(rng, shape, 30))
    for row, strength in zip(_line_rows(len(strengths)), strengths, strict=True):
        gold += strength * np.exp(-(((rows - row) / 4.2) ** 4)) * (1 + 0.07 * smooth_noise(rng, shape, 7))
    planes = filled(shape, (246, 243, 240))
    paint(planes, (150, 28, 74), gold)
    planes *= 1 - 0.25 * np.exp(-rows / 5) - 0.2 * np.exp(-np.arange(_WINDOW_WIDTH) / 3)  # the rim's shadow
    return to_photograph(rng, planes, 1.0)


def draw_cassettes(cassettes: Cassettes) -> Image.Image:
    rng = default_rng(cassettes.seed)
    size = (PITCH * (len(cassettes.strengths) - 1) + _WIDTH + 2 * _MARGIN, _HEIGHT + 2 * _MARGIN)
    page = Image.new("RGB", size, pick(rng, [(58, 74, 96), (64, 66, 70), (70, 92, 88)]))
    pen = ImageDraw.Draw(page)
    for index, strengths in enumerate(cassettes.strengths):
        x, y = _MARGIN + index * PITCH + between(rng, -3, 3), _MARGIN + between(rng, -8, 8)
        middle, left, top = x + _WINDOW_LEFT + _WINDOW_WIDTH // 2, x + _WINDOW_LEFT, y + _WINDOW_TOP
        pen.rounded_rectangle((x + 4, y + 5, x + _WIDTH + 4, y + _HEIGHT + 5), 18, (36, 40, 46))
        pen.rounded_rectangle((x, y, x + _WIDTH, y + _HEIGHT), 18, (236, 236, 232), (208, 208, 205), 3)
        bevel = (left - 7, top - 9, left + _WINDOW_WIDTH + 6, top + _WINDOW_HEIGHT + 8)
        pen.rounded_rectangle(bevel, 9, (212, 212, 209))
        page.paste(_membrane(rng, strengths), (left, top))
        for row, name in zip(_line_rows(len(cassettes.lines)), cassettes.lines, strict=True):
            pen.text(
                (left - 10, top + row), name, (50, 50, 56), font(16 if name[1:] else 20, bold=True), "rm"
            )
        pen.ellipse((middle - 27, y + 385, middle + 27, y + 455), (208, 208, 205))
        pen.ellipse((middle - 15, y + 400, middle + 15, y + 440), (226, 212, 204), (180, 176, 172), 2)
        pen.text((left - 14, y + 420), "S", (50, 50, 56), font(20, bold=True), "rm")
        pen.text((x + _WIDTH / 2, y + 55), str(index + 1), (24, 36, 110), font(38), "mm")
    planes = np.asarray(page, np.float32).transpose(2, 0, 1)
    return to_photograph(rng, planes * (0.98 + 0.015 * smooth_noise(rng, planes.shape[1:], 400)), 1.8)
