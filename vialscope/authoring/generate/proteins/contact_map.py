"""The interface of a complex of three helical bundles, read from its map of Cα distances."""

import math
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy.spatial.distance import cdist

from vialscope.authoring.generate.canvas import font
from vialscope.authoring.generate.kind import Difficulty, Problem
from vialscope.authoring.generate.sampling import between, pick, pick_several

CELL, LEFT, TOP = 4, 130, 110
LIMITS = (6, 8, 10, 12, 16)  # in Å
COLOURS = ((68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (246, 240, 170), (255, 255, 255))
_CHAINS = "ABC"
_HELIX_SPACING = 10.3
# Each chain's helices, in order, as columns and rows of a hexagonal lattice. Every two chains touch.
_BUNDLES = (
    ((0, 0), (1, 0), (2, 0), (2, 1), (1, 1), (0, 1)),
    ((0, 2), (1, 2), (2, 2), (2, 3), (1, 3), (0, 3)),
    ((3, 0), (3, 1), (3, 2), (3, 3), (4, 2), (4, 1)),
)
Points = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Complex:
    chains: tuple[Points, ...]  # Cα positions in Å

    @property
    def starts(self) -> list[int]:
        """Of each chain in the map, and then the map's end."""
        return [0, *accumulate(map(len, self.chains))]


def _helix(rng: Generator, column: int, row: int, direction: int) -> Points:
    residues = np.arange(between(rng, 21, 29))
    turn = rng.uniform(0, math.tau) + direction * math.radians(100) * residues
    height = direction * 1.5 * (residues - residues.mean()) + rng.uniform(-3, 3)
    centre = _HELIX_SPACING * np.array([column + row % 2 / 2, row * math.sqrt(3) / 2])
    centre += rng.uniform(-0.4, 0.4, 2)
    axis = centre + height[:, None] * rng.uniform(-0.04, 0.04, 2)
    return np.column_stack([axis + 2.3 * np.column_stack([np.cos(turn), np.sin(turn)]), height])


def _chain(rng: Generator, bundle: tuple[tuple[int, int], ...]) -> Points:
    first = pick(rng, (1, -1))
    places = bundle[:: pick(rng, (1, -1))]
    helices = [_helix(rng, *place, first * (-1) ** index) for index, place in enumerate(places)]
    pieces = [helices[0]]
    for before, after in pairwise(helices):
        shares = np.linspace(0, 1, 6)[1:-1, None]
        bulge = np.array([0, 0, math.copysign(6, before[-1, 2])]) * np.sin(math.pi * shares)
        pieces += [before[-1] + shares * (after[0] - before[-1]) + bulge, after]
    return np.vstack(pieces)


def _range_name(band: int) -> str:
    if band == 0:
        return f"under {LIMITS[0]} Å"
    return f"over {LIMITS[-1]} Å" if band == len(LIMITS) else f"{LIMITS[band - 1]}–{LIMITS[band]} Å"


def sample_interface(rng: Generator, difficulty: Difficulty) -> Problem[Complex]:
    state = Complex(tuple(_chain(rng, bundle) for bundle in pick_several(rng, _BUNDLES, 3)))
    asked, partner = pick_several(rng, range(3), 2)
    cutoff = pick(rng, (8, 10))
    bands = np.digitize(cdist(state.chains[asked], state.chains[partner]).min(axis=1), LIMITS)
    question = (
        "This map shows the distance between the Cα atoms of every two residues of a complex, one square for "
        f"each pair. How many different residues of chain {_CHAINS[asked]} have their Cα within {cutoff} Å "
        f"of a Cα of chain {_CHAINS[partner]}? Answer with a whole number."
    )
    readings = (
        f"Residues of chain {_CHAINS[asked]}, by their shortest distance to chain {_CHAINS[partner]}."
        + "".join(
            f"\n{_range_name(band)}: {', '.join(map(str, np.flatnonzero(bands == band) + 1)) or 'none'}"
            for band in range(4)
        )
    )
    (top, bottom), (left, right) = (
        [CELL * at for at in state.starts[each : each + 2]] for each in (asked, partner)
    )
    evidence = ((LEFT + left, TOP + top, LEFT + right, TOP + bottom),)
    return Problem(state, question, str(int((bands <= LIMITS.index(cutoff)).sum())), None, readings, evidence)


def draw_contact_map(state: Complex) -> Image.Image:
    atoms = np.vstack(state.chains)
    side = CELL * len(atoms)
    squares = Image.fromarray(np.array(COLOURS, np.uint8)[np.digitize(cdist(atoms, atoms), LIMITS)])
    page = Image.new("RGB", (LEFT + side + 280, TOP + side + 30), "white")
    page.paste(squares.resize((side, side), Image.Resampling.NEAREST), (LEFT, TOP))
    pen = ImageDraw.Draw(page)
    for start in state.starts:
        pen.line((LEFT + CELL * start, TOP - 70, LEFT + CELL * start, TOP + side), "black")
        pen.line((LEFT - 90, TOP + CELL * start, LEFT + side, TOP + CELL * start), "black")
    for name, (start, end) in zip(_CHAINS, pairwise(state.starts), strict=True):
        middle = CELL * (start + end) / 2
        pen.text((LEFT + middle, TOP - 55), f"Chain {name}", "black", font(28, bold=True), "ms")
        pen.text((LEFT - 85, TOP + middle), name, "black", font(28, bold=True), "mm")
        for residue in range(20, end - start - 4, 20):
            at = CELL * (start + residue - 0.5)
            pen.line((LEFT + at, TOP - 8, LEFT + at, TOP), "black")
            pen.line((LEFT - 8, TOP + at, LEFT, TOP + at), "black")
            pen.text((LEFT + at, TOP - 14), str(residue), "black", font(18), "ms")
            pen.text((LEFT - 14, TOP + at), str(residue), "black", font(18), "rm")
    pen.text((LEFT + side + 40, TOP), "Cα distance", "black", font(26, bold=True))
    for band, colour in enumerate(COLOURS):
        x, y = LEFT + side + 40, TOP + 60 + 52 * band
        pen.rectangle((x, y, x + 44, y + 44), colour, "black")
        pen.text((x + 58, y + 22), _range_name(band), "black", font(24), "lm")
    return page
