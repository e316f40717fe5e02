"""Scoring DNA damage: small foci in each nucleus of a large field."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator, default_rng
from PIL.Image import Image

from vialscope.authoring.generate.canvas import box_around
from vialscope.authoring.generate.cells.blobs import Blob, relief, scatter
from vialscope.authoring.generate.cells.fluorescence import BLUE, GREEN, stained_nuclei, tinted
from vialscope.authoring.generate.kind import Difficulty, Problem
from vialscope.authoring.generate.sampling import between, new_seed, pick_several
from vialscope.authoring.generate.texture import smooth_noise, to_photograph

SIDE = 2000
_RADII = (34, 44)
_FOCUS_RADII = (2.4, 3.2)
_MOST_SHOWN = 8


@dataclass(frozen=True)
class FociField:
    foci: dict[Blob, int]  # by nucleus
    seed: int


def _depth(nucleus: Blob) -> float:
    """From the nearest edge of the image, in radii."""
    return min(nucleus.x, nucleus.y, SIDE - nucleus.x, SIDE - nucleus.y) / nucleus.radius


def sample_positive_nuclei(rng: Generator, difficulty: Difficulty) -> Problem[FociField]:
    least = between(rng, 4, 6)
    whole = scatter(rng, between(rng, 90, 130), SIDE, _RADII, lambda blob: _depth(blob) > 1.4, 0.15)
    cut = scatter(rng, between(rng, 5, 9), SIDE, _RADII, lambda blob: _depth(blob) < 0.5, avoid=whole)
    whole = pick_several(rng, whole, len(whole))
    positives = between(rng, 15, 65)
    foci = {nucleus: least + min(int(rng.poisson(1.2)), 4) for nucleus in whole[:positives]}
    foci |= {nucleus: max(0, least - 1 - int(rng.poisson(1.5))) for nucleus in whole[positives:]}
    foci |= {nucleus: between(rng, least, least + 3) for nucleus in cut}
    question = (
        f"Nuclei are stained with DAPI (blue) and for γH2AX (green). A nucleus is positive if it has {least} "
        "or more foci. Leave out nuclei that the edge of the image cuts. Touching nuclei count separately, "
        "and green specks outside nuclei are not foci. How many nuclei are positive? Answer with a whole "
        "number."
    )
    counts = [foci[nucleus] for nucleus in whole]
    readings = (
        "Whole nuclei, by their number of foci: "
        + "; ".join(f"{counts.count(count)} have {count}" for count in sorted(set(counts)))
        + f". The edge of the image cuts {len(cut)} more nuclei."
    )
    borderline = sorted(whole, key=lambda nucleus: (abs(foci[nucleus] - least + 0.5), nucleus.y))
    evidence = tuple(
        box_around(each.x, each.y, 1.3 * each.radius, 1.3 * each.radius) for each in borderline[:_MOST_SHOWN]
    )
    return Problem(FociField(foci, new_seed(rng)), question, str(positives), None, readings, evidence)


def _foci_in(rng: Generator, nucleus: Blob, count: int) -> list[Blob]:
    """Apart from each other, and well within the nucleus."""
    while True:
        reach = 0.72 * nucleus.radius * np.sqrt(rng.random(60))
        kept: list[complex] = []
        for point in complex(nucleus.x, nucleus.y) + reach * np.exp(1j * rng.uniform(0, math.tau, 60)):
            if all(abs(point - other) > 9 for other in kept):
                kept.append(point)
        if len(kept) >= count:
            return [
                Blob(at.real, at.imag, rng.uniform(*_FOCUS_RADII), rng.uniform(0.45, 0.9))
                for at in kept[:count]
            ]


def draw_field(field: FociField) -> Image:
    rng = default_rng(field.seed)
    nuclei = list(field.foci)
    dapi = stained_nuclei(rng, SIDE, nuclei)
    spots = [focus for nucleus, count in field.foci.items() for focus in _foci_in(rng, nucleus, count)]
    spots += scatter(rng, 70, SIDE, _FOCUS_RADII, lambda _: True, avoid=nuclei)
    haze = 0.05 * (1 + 0.4 * smooth_noise(rng, dapi.shape, SIDE / 3))
    green = 0.8 * relief(rng, SIDE, spots, irregular=0, edge=1) + 0.08 * dapi + haze
    return to_photograph(rng, tinted(0.6 * dapi + haze, BLUE) + tinted(green, GREEN), 3.5)
