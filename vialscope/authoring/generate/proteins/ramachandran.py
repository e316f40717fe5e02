"""Validating a large, poorly refined model from its Ramachandran plot."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator, default_rng
from numpy.typing import NDArray
from PIL.Image import Image

from vialscope.authoring.generate.canvas import blank_figure, quarters, to_image
from vialscope.authoring.generate.kind import Difficulty, Problem
from vialscope.authoring.generate.sampling import between, new_seed

WIDTH, HEIGHT, LEFT, TOP, PLOT_SIDE = 1900, 1580, 130, 40, 1440
FAVOURED_FILL, ALLOWED_FILL = "#86b6e0", "#dbe9f6"
_FAVOURED, _ALLOWED = 0.12, 0.006  # the least density of each region
# φ, ψ, their spreads, and how ψ follows φ: sheet, polyproline, helix, the bridge, and left-handed helix.
_BASINS = np.array(
    [
        (-120, 140, 22, 19, -0.2),
        (-70, 142, 12, 16, 0),
        (-64, -40, 12, 14, -0.6),
        (-95, -2, 14, 14, -0.7),
        (58, 40, 7, 12, -0.9),
    ]
)
_CLEARANCE, _APART = 2.2, 4.2  # in degrees: from the edge of a region, and between markers that are counted
Angles = NDArray[np.float64]


@dataclass(frozen=True)
class RamachandranPlot:
    outside: dict[tuple[str, bool], int]  # residues by region, and by whether they are glycine
    seed: int


def sample_outside_favoured(rng: Generator, difficulty: Difficulty) -> Problem[RamachandranPlot]:
    counts = {
        ("allowed", False): between(rng, 80, 210),
        ("allowed", True): between(rng, 20, 45),
        ("disallowed", False): between(rng, 15, 50),
        ("disallowed", True): between(rng, 40, 90),
    }
    question = (
        "This is the Ramachandran plot of a large model early in refinement. Glycine follows other limits, "
        "so leave it out. How many of the other residues lie outside the favoured regions? Answer with a "
        "whole number; within 2 is accepted."
    )
    readings = " ".join(
        f"The {fill} ({region}) regions hold {counts[region, False]} circles and {counts[region, True]} "
        "triangles."
        for region, fill in (("allowed", "pale"), ("disallowed", "white"))
    )
    count = counts["allowed", False] + counts["disallowed", False]
    evidence = quarters((LEFT, TOP, LEFT + PLOT_SIDE, TOP + PLOT_SIDE))
    plot = RamachandranPlot(counts, new_seed(rng))
    return Problem(plot, question, str(count), (count - 2, count + 2), readings, evidence)


def _density(angles: Angles) -> Angles:
    offsets = (angles[..., None, :] - _BASINS[:, :2] + 180) % 360 - 180
    phi, psi = offsets[..., 0], offsets[..., 1] - _BASINS[:, 4] * offsets[..., 0]
    return np.asarray(np.exp(-0.5 * ((phi / _BASINS[:, 2]) ** 2 + (psi / _BASINS[:, 3]) ** 2)).sum(axis=-1))


def _clearly_in(region: str, angles: Angles) -> Angles:
    low, high = {
        "favoured": (_FAVOURED, np.inf),
        "allowed": (_ALLOWED, _FAVOURED),
        "disallowed": (0, _ALLOWED),
    }[region]
    around = _CLEARANCE * np.exp(2j * np.pi * np.arange(8) / 8)
    density = _density(angles[:, None] + np.column_stack([around.real, around.imag]))
    return angles[((low <= density) & (density < high)).all(axis=1) & (np.abs(angles) < 176).all(axis=1)]


def _residues(plot: RamachandranPlot) -> dict[bool, Angles]:
    """By whether they are glycine. Only the markers in favoured regions may overlap."""
    rng = default_rng(plot.seed)
    basins = _BASINS[rng.choice(len(_BASINS), 1800, p=(0.24, 0.18, 0.46, 0.09, 0.03))]
    phi, psi = rng.standard_normal((2, len(basins))) * basins[:, 2:4].T
    favoured = _clearly_in("favoured", basins[:, :2] + np.column_stack([phi, psi + basins[:, 4] * phi]))
    residues = {True: list(favoured[:50]), False: list(favoured[50:])}
    placed = np.empty((0, 2))
    for (region, glycine), count in plot.outside.items():
        wanted = len(placed) + count
        while len(placed) < wanted:
            for angles in _clearly_in(region, rng.uniform(-180, 180, (600, 2))):
                if len(placed) < wanted and (np.hypot(*(placed - angles).T) > _APART).all():
                    placed = np.vstack([placed, angles])
                    residues[glycine].append(angles)
    return {glycine: np.array(angles) for glycine, angles in residues.items()}


def draw_plot(plot: RamachandranPlot) -> Image:
    residues = _residues(plot)
    grid = np.linspace(-180, 180, 241)
    with blank_figure(WIDTH, HEIGHT) as figure:
        axes = figure.add_axes(
            (LEFT / WIDTH, 1 - (TOP + PLOT_SIDE) / HEIGHT, PLOT_SIDE / WIDTH, PLOT_SIDE / HEIGHT)
        )
        density = _density(np.stack(np.meshgrid(grid, grid), axis=-1))
        axes.contourf(grid, grid, density, (_ALLOWED, _FAVOURED, 9), colors=(ALLOWED_FILL, FAVOURED_FILL))
        for label, fill in (("Favoured", FAVOURED_FILL), ("Allowed", ALLOWED_FILL)):
            axes.fill([], [], color=fill, label=label)
        for glycine, marker, label in ((False, "o", "Other residues"), (True, "^", "Glycine")):
            axes.plot(*residues[glycine].T, marker, color="black", markersize=7 + glycine, mew=0, label=label)
        ticks = range(-180, 181, 60)
        axes.set(xlim=(-180, 180), ylim=(-180, 180), xticks=ticks, yticks=ticks)
        axes.tick_params(labelsize=17)
        axes.set_xlabel("φ (°)", size=20)
        axes.set_ylabel("ψ (°)", size=20)
        axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), fontsize=17, frameon=False)
        return to_image(figure)
