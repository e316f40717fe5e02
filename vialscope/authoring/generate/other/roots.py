"""The lengths of seedlings' waving roots on a vertical plate."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator, default_rng
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

from vialscope.authoring.generate.canvas import font
from vialscope.authoring.generate.kind import Difficulty, Problem
from vialscope.authoring.generate.sampling import between, new_seed, pick, pick_several, within_percent
from vialscope.authoring.generate.texture import filled, paint, smooth_noise, to_photograph

WIDTH, HEIGHT, SOWN_AT, PITCH = 2200, 1500, 190, 100
RULER_LEFT, RULER_TOP, RULER_MM = 100, 1420, 50
_PER_GROUP = 10
_GROUPS = ("Wild type", "Mutant")
_TOLERANCE = 2  # per cent
Path = NDArray[np.complex128]


@dataclass(frozen=True, eq=False)
class Seedlings:
    roots: tuple[Path, ...]  # a point for each pixel of length; one point where the seed didn't germinate
    pixels_per_mm: float
    seed: int


def seed_x(index: int) -> float:
    return 100 + PITCH * index + PITCH * (index // _PER_GROUP)


def _root(rng: Generator, x: float, length: int, waving: float) -> Path:
    along = np.arange(length)
    first_phase = rng.uniform(0, math.tau)
    pace = 1 + 0.2 * smooth_noise(rng, (1, length + 1), 120)[0, 1:]
    phase = first_phase + np.cumsum(pace) / rng.uniform(13, 19)
    heading = waving * rng.uniform(0.8, 1.15) * np.sin(phase) * np.minimum(along / 60, 1)
    path = np.append(0, np.cumsum(1j * np.exp(1j * heading)))
    # Straightened, so that it keeps to its own strip of the plate.
    upright = path * np.exp(-1j * np.angle(path[-1] / 1j)) if length else path
    return np.asarray(complex(x, SOWN_AT) + upright)


def sample_mean_length(rng: Generator, difficulty: Difficulty) -> Problem[Seedlings]:
    pixels_per_mm = rng.uniform(15, 22)
    groups = []
    for group in range(len(_GROUPS)):
        typical, waving = rng.uniform(480, 950), rng.uniform(0.5, 1.05)
        failed = pick_several(rng, range(_PER_GROUP), between(rng, 1, 3))
        lengths = [
            0 if seed in failed else int(typical * rng.uniform(0.65, 1.25)) for seed in range(_PER_GROUP)
        ]
        groups.append(
            [_root(rng, seed_x(group * _PER_GROUP + seed), each, waving) for seed, each in enumerate(lengths)]
        )
    asked = pick(rng, range(len(_GROUPS)))
    millimetres = [(len(root) - 1) / pixels_per_mm for root in groups[asked]]
    mean = round(float(np.mean([each for each in millimetres if each])), 1)
    question = (
        f"The ruler is in millimetres. What is the mean length of the {_GROUPS[asked].lower()} seedlings' "
        "roots, each measured along its curves from the middle of the brown seed to the tip? Leave out seeds "
        f"that did not germinate. Answer with one number in mm, to within {_TOLERANCE}%."
    )
    readings = f"{_GROUPS[asked]}, from the left: " + ", ".join(
        f"{each:.1f} mm" if each else "no root" for each in millimetres
    )
    left, right = (round(seed_x(asked * _PER_GROUP + seed)) for seed in (0, _PER_GROUP - 1))
    bottom = round(max(root[-1].imag for root in groups[asked]))
    ruler = (RULER_LEFT - 30, RULER_TOP - 10, round(RULER_LEFT + RULER_MM * pixels_per_mm) + 30, HEIGHT)
    evidence = ((left - 50, 20, right + 50, bottom + 20), ruler)
    state = Seedlings((*groups[0], *groups[1]), pixels_per_mm, new_seed(rng))
    return Problem(state, question, f"{mean:g}", within_percent(mean, _TOLERANCE), readings, evidence)


def draw_seedlings(seedlings: Seedlings) -> Image.Image:
    rng = default_rng(seedlings.seed)
    points = np.concatenate([np.append(root, (root[1:] + root[:-1]) / 2) for root in seedlings.roots])
    traced = np.zeros((HEIGHT, WIDTH), np.float32)
    np.add.at(traced, (points.imag.round().astype(int), points.real.round().astype(int)), 1)
    planes = filled((HEIGHT, WIDTH), (44, 50, 54))
    glare, condensation = smooth_noise(rng, traced.shape, 420), smooth_noise(rng, traced.shape, 30)
    planes += 7 * glare + 1.5 * condensation
    paint(planes, (214, 212, 196), np.minimum(1.5 * gaussian_filter(traced, 1.4), 0.9))
    page = to_photograph(rng, planes, 2.5)
    pen = ImageDraw.Draw(page)
    for root in seedlings.roots:
        x, y = root[0].real, root[0].imag
        if len(root) > 1:
            top = y - rng.uniform(30, 48)
            pen.line((x, y, x, top), (150, 184, 110), 4)
            for side in (-1, 1):
                size = rng.uniform(11, 16)
                middle = x + side * size
                pen.ellipse((middle - size, top - 1.2 * size, middle + size, top + 0.3 * size), (72, 132, 52))
        pen.ellipse((x - 4, y - 6, x + 4, y + 6), (150, 96, 44))
    for group, name in enumerate(_GROUPS):
        pen.text((seed_x(group * _PER_GROUP) + 4.5 * PITCH, 70), name, "white", font(40), "ms")
    divider = seed_x(_PER_GROUP) - PITCH
    pen.line((divider, 30, divider, RULER_TOP - 30), (20, 20, 90), 4)
    pen.rectangle((0, RULER_TOP, WIDTH, HEIGHT), (236, 236, 230))
    for millimetre in range(RULER_MM + 1):
        x = round(RULER_LEFT + millimetre * seedlings.pixels_per_mm)
        tick = 16 + 9 * (millimetre % 5 == 0) + 9 * (millimetre % 10 == 0)
        pen.line((x, RULER_TOP, x, RULER_TOP + tick), "black", 2)
        if millimetre % 10 == 0:
            pen.text((x, RULER_TOP + 42), str(millimetre), "black", font(24), "mt")
    return page
