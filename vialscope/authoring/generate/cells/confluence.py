"""Islands of epithelial cells in phase contrast, grown until they cover a chosen share of the field."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator, default_rng
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import distance_transform_edt
from skimage.filters import gaussian
from skimage.segmentation import find_boundaries

from vialscope.authoring.generate.cells.blobs import Blob, relief
from vialscope.authoring.generate.kind import Difficulty, Problem
from vialscope.authoring.generate.sampling import between, new_seed
from vialscope.authoring.generate.texture import Pixels, smooth_noise, soft_step, to_photograph

_SIDE = 640
_CELL_WIDTH = 28
_ISLAND_WIDTH = {"easy": 260, "medium": 130, "hard": 70}
_TOLERANCE = 5


@dataclass(frozen=True)
class Monolayer:
    percent_covered: int
    difficulty: Difficulty
    seed: int


def sample_confluence(rng: Generator, difficulty: Difficulty) -> Problem[Monolayer]:
    percent = between(rng, 10, 90)
    question = (
        "This is a phase-contrast image of adherent cells. What is their confluence, the percentage of the "
        "field that they cover? Small bright floating cells don't count. "
        f"Answer with one number, to within {_TOLERANCE} percentage points."
    )
    bounds = (percent - _TOLERANCE, percent + _TOLERANCE)
    return Problem(Monolayer(percent, difficulty, new_seed(rng)), question, str(percent), bounds)


def _territories(rng: Generator) -> tuple[NDArray[np.intp], Pixels]:
    """Tile the field with cells. For each pixel: the flat index of its cell's centre, and how far that is."""
    shape = (_SIDE, _SIDE)
    grid = np.mgrid[0:_SIDE:_CELL_WIDTH, 0:_SIDE:_CELL_WIDTH].reshape(2, -1)
    centres = np.minimum(grid + rng.integers(3, _CELL_WIDTH - 3, grid.shape), _SIDE - 1)
    empty = np.ones(shape, bool)
    empty[tuple(centres)] = False
    distance, (rows, columns) = distance_transform_edt(empty, return_indices=True)
    # Warping bends the straight borders, and stretches cells as a crawling sheet does.
    warped = tuple(
        np.clip(
            axis + 6 * smooth_noise(rng, shape, 55) + 1.2 * smooth_noise(rng, shape, 11), 0, _SIDE - 1
        ).astype(int)
        for axis in np.ogrid[:_SIDE, :_SIDE]
    )
    return (rows * _SIDE + columns)[warped], distance[warped].astype(np.float32)


def draw_monolayer(layer: Monolayer) -> Image.Image:
    rng = default_rng(layer.seed)
    cell_of, from_centre = _territories(rng)
    shape = cell_of.shape
    areas = np.bincount(cell_of.ravel(), minlength=cell_of.size)
    cells = np.flatnonzero(areas)
    islands = smooth_noise(rng, shape, _ISLAND_WIDTH[layer.difficulty])
    cells = cells[np.argsort(islands.ravel()[cells], kind="stable")]
    grown = cells[: np.abs(np.cumsum(areas[cells]) / cell_of.size - layer.percent_covered / 100).argmin() + 1]
    tone = np.zeros(cell_of.size, np.float32)
    tone[grown] = rng.uniform(0.6, 1.4, len(grown))
    covered = soft_step(gaussian((tone[cell_of] > 0).astype(np.float32), 2.5) - 0.5, 0.25)

    borders = find_boundaries(cell_of)
    nuclei = soft_step(6.5 - from_centre, 2)
    inside = (
        -17 * tone[cell_of]
        - 20 * soft_step(10 - from_centre, 7)
        + 17 * nuclei
        - 36 * soft_step(1.9 - from_centre, 1.5)
        + (7 - 4 * nuclei) * smooth_noise(rng, shape, 2.2)
        + gaussian(borders.astype(np.float32), 0.9) * (44 + 15 * smooth_noise(rng, shape, 14))
    )
    halo = gaussian(covered, 2.5) * (1 - covered) * (115 + 35 * smooth_noise(rng, shape, 22))
    floaters = [Blob(*rng.uniform((0, 0, 4), (_SIDE, _SIDE, 7))) for _ in range(between(rng, 3, 12))]
    round_cells = relief(rng, _SIDE, floaters, irregular=0.05, edge=0.9)
    contrast = 0.75 if layer.difficulty == "hard" else 1.0
    levels = 132 + 4 * smooth_noise(rng, shape, 330) + contrast * (covered * inside + halo)
    return to_photograph(rng, levels + 330 * round_cells * (1.08 - round_cells), 1.8)
