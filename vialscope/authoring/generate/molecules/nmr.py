"""The ratio of two isomers, from a proton spectrum that has no integrals or peak labels."""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator, default_rng
from PIL.Image import Image
from rdkit import Chem

from vialscope.authoring.generate.canvas import blank_figure, pixel_axes, to_image
from vialscope.authoring.generate.kind import Difficulty, Problem
from vialscope.authoring.generate.molecules.drawing import draw_structure
from vialscope.authoring.generate.molecules.structure import Structure, lay_out
from vialscope.authoring.generate.sampling import new_seed, pick, pick_several, within_points

MEGAHERTZ = 400
WIDTH, HEIGHT, LEFT, BASELINE = 3800, 1300, 60, 1140
HIGHEST_PPM, LOWEST_PPM, PIXELS_PER_PPM = 8.0, 5.7, 1600
_TALLEST = 1050
_TOLERANCE = 1  # percentage point


@dataclass(frozen=True)
class Signal:
    ppm: float
    coupling: float  # in Hz; 0 for a singlet
    area: float
    linewidth: float  # in Hz, at half height
    unresolved: float = 0  # a further coupling, in Hz, that only widens the lines


@dataclass(frozen=True)
class Spectrum:
    signals: tuple[Signal, ...]
    smiles: str
    seed: int


def _x(ppm: float) -> float:
    return LEFT + (HIGHEST_PPM - ppm) * PIXELS_PER_PPM


def sample_isomer_ratio(rng: Generator, difficulty: Difficulty) -> Problem[Spectrum]:
    share = round(rng.uniform(22, 82), 1)
    # Lines of unequal width and shape, so that only their areas give the ratio.
    narrow = rng.uniform(1.1, 1.5)
    shapes = [(narrow * rng.uniform(1, 1.3), 0), (narrow, narrow * rng.uniform(0.55, 0.75))]
    e_shape, z_shape = pick_several(rng, shapes, 2)
    e_coupling, z_coupling = rng.uniform(15.7, 16.2), rng.uniform(12.3, 12.9)
    e_ring, z_ring = pick_several(rng, [2.7, rng.uniform(3.1, 3.9)], 2)

    def near(ppm: float) -> float:
        return ppm + rng.uniform(-0.015, 0.015)

    signals = [
        Signal(near(7.63), e_coupling, share, 2.2),
        Signal(near(6.33), e_coupling, share, *e_shape),
        Signal(near(7.47), 8.7, 2 * share, e_ring),
        Signal(near(6.90), 8.7, 2 * share, e_ring),
        Signal(near(6.85), z_coupling, 100 - share, 2.2),
        Signal(near(5.84), z_coupling, 100 - share, *z_shape),
        Signal(near(7.69), 8.7, 2 * (100 - share), z_ring),
        Signal(near(6.88), 8.7, 2 * (100 - share), z_ring),
        Signal(7.26, 0, rng.uniform(10, 25), 1.2),  # chloroform
    ]
    asked = pick(rng, "EZ")
    percent = share if asked == "E" else round(100 - share, 1)
    question = (
        f"This {MEGAHERTZ} MHz proton spectrum in CDCl3 is of a mixture of the E and Z isomers of the ester "
        "shown. From the areas of signals that are clear of others, what percentage of the ester is the "
        f"{asked} isomer? Answer with one number, to within {_TOLERANCE} percentage point."
    )
    clear, scale = (signals[1], signals[5]), rng.uniform(0.01, 0.03)
    readings = " ".join(
        f"A doublet at {each.ppm:.2f} ppm has J = {each.coupling:.1f} Hz and an area of "
        f"{each.area * scale:.3f}."
        for each in clear
    )
    evidence = tuple(
        (round(_x(each.ppm)) - 140, 40, round(_x(each.ppm)) + 140, HEIGHT - 40) for each in clear
    )
    smiles = f"{pick(rng, ('C', 'CC', 'CC(C)'))}OC(=O)/C=C/c1ccc(O{pick(rng, ('C', 'CC'))})cc1"
    bounds = within_points(percent, _TOLERANCE)
    return Problem(
        Spectrum(tuple(signals), smiles, new_seed(rng)), question, f"{percent:g}", bounds, readings, evidence
    )


def draw_spectrum(spectrum: Spectrum) -> Image:
    rng = default_rng(spectrum.seed)
    x = np.arange(LEFT, _x(LOWEST_PPM), 0.5)
    height = np.zeros_like(x)
    for signal in spectrum.signals:
        half_width = signal.linewidth / 2 / MEGAHERTZ * PIXELS_PER_PPM
        for side, step in itertools.product((-0.5, 0.5), (-1, 0, 0, 1)):  # a doublet of triplets
            centre = _x(signal.ppm + (side * signal.coupling + step * signal.unresolved) / MEGAHERTZ)
            height += signal.area / half_width / (1 + ((x - centre) / half_width) ** 2)
    roll = 7 * np.sin(x / rng.uniform(500, 900) + rng.uniform(0, 6))
    y = BASELINE - _TALLEST * height / height.max() + roll + rng.normal(0, 0.9, len(x))
    with blank_figure(WIDTH, HEIGHT) as figure:
        axes = pixel_axes(figure)
        axes.plot(x, y, color="#8b1a1a", linewidth=1)
        axis = BASELINE + 45
        axes.hlines(axis, LEFT, x[-1], "black", linewidth=1.2)
        steps = np.arange(round(LOWEST_PPM * 50), round(HIGHEST_PPM * 50) + 1)
        axes.vlines(
            [_x(step / 50) for step in steps], axis, axis + np.where(steps % 5, 8, 16), "black", linewidth=1
        )
        for step in steps[steps % 5 == 0]:
            axes.text(_x(step / 50), axis + 50, f"{step / 50:.1f}", size=20, ha="center")
        axes.text(WIDTH / 2, axis + 95, "δ (ppm)", size=22, ha="center")
        image = to_image(figure)
    ester = Chem.MolFromSmiles(spectrum.smiles)
    lay_out(ester, (WIDTH, HEIGHT))
    drawn = draw_structure(Structure(Chem.MolToMolBlock(ester)))
    image.paste(drawn, (round(_x(6.085)) - drawn.width // 2, 0))
    return image
