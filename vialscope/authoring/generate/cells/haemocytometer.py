"""A trypan blue count in a whole Neubauer chamber."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator, default_rng
from PIL.Image import Image

from vialscope.authoring.generate.canvas import box_around
from vialscope.authoring.generate.cells.blobs import (
    FRAME_LINES,
    Blob,
    fibres,
    pick_counted_lines,
    relief,
    scatter,
)
from vialscope.authoring.generate.kind import Difficulty, Problem
from vialscope.authoring.generate.sampling import between, new_seed, pick, pick_several, within_percent
from vialscope.authoring.generate.texture import Pixels, filled, paint, smooth_noise, soft_step, to_photograph

SQUARE, MARGIN = 660, 40  # a large square is 1 mm across
SIDE = 3 * SQUARE + 2 * MARGIN
_RADII = (6.5, 8.5)
_CORNERS = {"top left": (0, 0), "top right": (2, 0), "bottom left": (0, 2), "bottom right": (2, 2)}
_TOLERANCE = 1  # per cent


@dataclass(frozen=True)
class SquareCounts:
    live: int  # clear of the square's edges
    dead: int
    live_on_lines: dict[str, int]


@dataclass(frozen=True)
class Chamber:
    squares: dict[tuple[int, int], SquareCounts]  # by column and row
    seed: int


def sample_concentration(rng: Generator, difficulty: Difficulty) -> Problem[Chamber]:
    typical, dead_share = between(rng, 130, 210), rng.uniform(0.1, 0.3)
    squares = {
        (column, row): SquareCounts(
            int(rng.poisson(typical)),
            int(rng.poisson(typical * dead_share)),
            {line: between(rng, 1, 5) for line in FRAME_LINES if (column, row) in _CORNERS.values()},
        )
        for column in range(3)
        for row in range(3)
    }
    counted, ignored = pick_counted_lines(rng)
    dilution = pick(rng, (2, 4, 5, 10))
    corners = {name: squares[place] for name, place in _CORNERS.items()}
    total = sum(each.live + sum(each.live_on_lines[line] for line in counted) for each in corners.values())
    concentration = total * dilution * 10_000 // 4
    question = (
        f"A cell suspension was diluted {dilution}-fold with trypan blue and loaded into this Neubauer "
        "chamber, whose nine large squares are each 1 mm across and 0.1 mm deep. Use all four large corner "
        f"squares. Count cells that lie on a large square's {' or '.join(counted)} line, but not those on "
        f"its {' or '.join(ignored)} line. Touching cells count separately; lint and specks are not cells. "
        "How many viable cells are in a millilitre of the undiluted suspension? Answer with one number, to "
        f"within {_TOLERANCE}%."
    )
    readings = "\n".join(
        f"The {name} square holds {each.live} bright cells and {each.dead} blue ones. Further bright cells "
        "on its lines: " + ", ".join(f"{line} {count}" for line, count in each.live_on_lines.items()) + "."
        for name, each in corners.items()
    )
    reach = SQUARE / 2 + 20
    evidence = tuple(
        box_around(MARGIN + (column + 0.5) * SQUARE, MARGIN + (row + 0.5) * SQUARE, reach, reach)
        for column, row in _CORNERS.values()
    )
    bounds = within_percent(concentration, _TOLERANCE)
    return Problem(Chamber(squares, new_seed(rng)), question, str(concentration), bounds, readings, evidence)


def _cells(rng: Generator, counts: SquareCounts) -> tuple[list[Blob], list[Blob]]:
    """Live and dead, from the square's own corner. A cell is squarely on a line or clear of it."""
    on_lines = []
    for line, count in counts.live_on_lines.items():
        for along in pick_several(rng, range(30, SQUARE - 30, 25), count):
            across = (0 if line in ("top", "left") else SQUARE) + rng.uniform(-2, 2)
            x, y = (along, across) if line in ("top", "bottom") else (across, along)
            on_lines.append(Blob(x, y, rng.uniform(*_RADII)))

    def is_clear(blob: Blob) -> bool:
        return min(blob.x, blob.y, SQUARE - blob.x, SQUARE - blob.y) > 2 * blob.radius + 5

    inside = scatter(rng, counts.live + counts.dead, SQUARE, _RADII, is_clear, 0.25, on_lines)
    inside = pick_several(rng, inside, len(inside))
    return inside[: counts.live] + on_lines, inside[counts.live :]


def _rulings() -> Pixels:
    across = np.zeros(SIDE, np.float32)
    for square, divisions in enumerate((4, 20, 4)):
        for division in range(1, divisions):
            strong = divisions == 4 or division % 4 == 0
            across[MARGIN + square * SQUARE + division * SQUARE // divisions] = 0.3 if strong else 0.15
    for edge in range(MARGIN, SIDE, SQUARE):
        across[edge - 1 : edge + 2] = 0.55
    return np.maximum(across, across[:, None])


def draw_chamber(chamber: Chamber) -> Image:
    rng = default_rng(chamber.seed)
    live: list[Blob] = []
    dead: list[Blob] = []
    for (column, row), counts in chamber.squares.items():
        left, top = MARGIN + column * SQUARE, MARGIN + row * SQUARE
        for everywhere, here in zip((live, dead), _cells(rng, counts), strict=True):
            everywhere += [replace(cell, x=cell.x + left, y=cell.y + top, strength=1) for cell in here]
    specks = [Blob(x, y, rng.uniform(1.2, 2.6)) for x, y in rng.uniform(0, SIDE, (250, 2))]
    planes = filled((SIDE, SIDE), (168, 178, 205))
    dirt = relief(rng, SIDE, specks, irregular=0.3, edge=0.6) + fibres(rng, SIDE, 6)
    paint(planes, (70, 76, 104), np.minimum(_rulings() + 0.6 * dirt, 1))
    living = relief(rng, SIDE, live, irregular=0.04, edge=1)
    paint(planes, (96, 104, 134), soft_step(living - 0.1, 0.2))  # the dark rim of a refractile cell
    paint(planes, (236, 238, 236), soft_step(living - 0.58, 0.45))
    paint(planes, (44, 66, 158), 0.85 * relief(rng, SIDE, dead, irregular=0.1, edge=0.4))
    planes *= 0.95 + 0.04 * smooth_noise(rng, (SIDE, SIDE), SIDE / 2)
    return to_photograph(rng, planes, 2.5)
