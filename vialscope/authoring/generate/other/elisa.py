"""Reading a 384-well ELISA against its cut-off wells, from a photograph on an uneven light box."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator, default_rng
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from vialscope.authoring.generate.canvas import font, quarters
from vialscope.authoring.generate.kind import Difficulty, Problem
from vialscope.authoring.generate.sampling import between, new_seed
from vialscope.authoring.generate.texture import distance_from, smooth_noise, soft_step, to_photograph

ROWS, COLUMNS, PITCH, MARGIN = "ABCDEFGHIJKLMNOP", 24, 76, 90
_ABSORPTION = np.array([0.01, 0.09, 1], np.float32)  # of red, green and blue by the yellow product
_MARGIN_OF_CUT_OFF = 1.07  # no well is nearer the cut-off than this ratio


@dataclass(frozen=True, eq=False)
class ElisaPlate:
    absorbance: NDArray[np.float64]  # of blue light, by row and column
    seed: int


def sample_positives(rng: Generator, difficulty: Difficulty) -> Problem[ElisaPlate]:
    cut_off, share = rng.uniform(0.16, 0.28), rng.uniform(0.15, 0.45)
    shape = (len(ROWS), COLUMNS // 2 - 1)
    positive = rng.random(shape) < share
    # Now and then one well of a pair disagrees, as after a splash.
    wells = np.repeat(positive, 2, axis=1) ^ (rng.random((shape[0], 2 * shape[1])) < 0.07)
    distance = np.repeat(rng.exponential(0.3, shape), 2, axis=1) + rng.uniform(0, 0.04, wells.shape)
    samples = cut_off * (_MARGIN_OF_CUT_OFF * np.exp(np.minimum(distance, 1.2))) ** np.where(wells, 1, -1)
    controls = np.repeat([0.03, 0.03, cut_off, 0.9], 4)[:, None] * rng.uniform(0.99, 1.01, (len(ROWS), 2))
    absorbance = np.hstack([controls, samples])
    question = (
        "This ELISA plate was photographed on a light box whose brightness and tint are uneven. Columns "
        "1 and 2 hold controls: negative in rows A to H, the cut-off calibrator in rows I to L, and "
        "positive in rows M to P. Each sample fills two wells side by side, in columns 3 and 4, 5 and 6, and "
        "so on. A sample is positive only if both its wells have more yellow product than the cut-off "
        "calibrator. How many samples are positive? Answer with a whole number."
    )
    readings = f"Absorbance of each well, in columns 1 to {COLUMNS}." + "".join(
        f"\n{name}: {' '.join(f'{value:.3f}' for value in row)}"
        for name, row in zip(ROWS, absorbance, strict=True)
    )
    count = int((wells[:, ::2] & wells[:, 1::2]).sum())
    evidence = quarters((0, 0, 2 * MARGIN + COLUMNS * PITCH, 2 * MARGIN + len(ROWS) * PITCH))
    return Problem(ElisaPlate(absorbance, new_seed(rng)), question, str(count), None, readings, evidence)


def draw_plate(plate: ElisaPlate) -> Image.Image:
    rng = default_rng(plate.seed)
    from_middle = distance_from((PITCH, PITCH), PITCH / 2 - 0.5, PITCH / 2 - 0.5)
    meniscus = 1 + 0.25 * (from_middle / (0.39 * PITCH)) ** 6
    liquid = soft_step(0.39 * PITCH - from_middle, 1.5) * meniscus
    wall = 0.13 * np.exp(-(((from_middle - 0.42 * PITCH) / 1.8) ** 2)) + 0.04 * (from_middle > 0.42 * PITCH)
    dye = np.pad(np.kron(plate.absorbance.astype(np.float32), liquid), MARGIN)
    plastic = np.pad(np.tile(wall, plate.absorbance.shape), MARGIN, constant_values=0.06).astype(np.float32)
    light = np.clip(212 + 11 * smooth_noise(rng, dye.shape, between(rng, 500, 800)), 170, 238)
    yellowness = smooth_noise(rng, dye.shape, between(rng, 400, 600)) - 1.5
    tint = np.exp(0.06 * _ABSORPTION[:, None, None] * yellowness)
    transmitted = np.exp(-np.log(np.float32(10)) * (dye * _ABSORPTION[:, None, None] + plastic))
    page = to_photograph(rng, light * tint * transmitted, 2)
    pen = ImageDraw.Draw(page)
    for row, name in enumerate(ROWS):
        pen.text((MARGIN / 2, MARGIN + (row + 0.5) * PITCH), name, (70, 70, 74), font(30), "mm")
    for column in range(COLUMNS):
        pen.text((MARGIN + (column + 0.5) * PITCH, MARGIN / 2), str(column + 1), (70, 70, 74), font(30), "mm")
    return page
