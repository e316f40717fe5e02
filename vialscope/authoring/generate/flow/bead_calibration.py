"""Antibodies bound to a cell, from peaks that lie between the ticks of a logarithmic axis."""

import numpy as np
from numpy.random import Generator

from vialscope.authoring.generate.flow.drawing import HISTOGRAM_LEFT, HISTOGRAM_ROW, HISTOGRAM_WIDTH
from vialscope.authoring.generate.flow.events import Histograms, Values, fluorescence
from vialscope.authoring.generate.kind import Difficulty, Problem
from vialscope.authoring.generate.sampling import between, log_uniform, pick, within_percent

_EVENTS = 60_000
_TOLERANCE = 4  # per cent


def _peaks(rng: Generator, centres: list[float], shares: list[float], spread: float) -> Values:
    levels = np.repeat(centres, (_EVENTS * np.array(shares)).astype(int))
    return fluorescence(rng, levels, spread, noise=8)


def sample_antibodies_bound(rng: Generator, difficulty: Difficulty) -> Problem[Histograms]:
    gain = log_uniform(rng, 0.4, 2.5)  # signal for each molecule
    molecules = [round(level * rng.uniform(0.85, 1.15) / gain, -1) for level in (1.3e3, 6e3, 28e3, 130e3)]
    samples = {"Beads": _peaks(rng, [each * gain for each in molecules], [0.25] * 4, 0.09)}
    centres = {"Beads": [each * gain for each in molecules]}
    for donor in "AB":
        background = log_uniform(rng, 1.5e3, 5e3)
        dim = background * rng.uniform(2.6, 4)
        bright_share = rng.uniform(0.35, 0.65)
        centres |= {f"{donor}, isotype": [background], f"{donor}, stained": [dim, dim * rng.uniform(4.5, 7)]}
        samples[f"{donor}, isotype"] = _peaks(rng, [background], [1], 0.26)
        stained = centres[f"{donor}, stained"]
        samples[f"{donor}, stained"] = _peaks(rng, stained, [1 - bright_share, bright_share], 0.22)
    donor, peak = pick(rng, "AB"), between(rng, 0, 1)
    bound = round((centres[f"{donor}, stained"][peak] - centres[f"{donor}, isotype"][0]) / gain)
    question = (
        f"The four populations of beads carry {', '.join(f'{each:.0f}' for each in molecules)} molecules of "
        "PE. Signal is proportional to PE, and each antibody carries one PE. Taking the centre of each peak, "
        "and subtracting the same donor's isotype control, how many antibodies are specifically bound to a "
        f"cell of donor {donor}'s {('dim', 'bright')[peak]} population? Answer with one number, to within "
        f"{_TOLERANCE}%."
    )
    readings = "The centres of the peaks on the PE axis. " + " ".join(
        f"{name}: {' and '.join(f'{each:.0f}' for each in values)}." for name, values in centres.items()
    )
    left, right = HISTOGRAM_LEFT + HISTOGRAM_WIDTH // 3, HISTOGRAM_LEFT + HISTOGRAM_WIDTH
    rows = [list(samples).index(name) for name in ("Beads", f"{donor}, isotype", f"{donor}, stained")]
    evidence = tuple((left, 20 + row * HISTOGRAM_ROW, right, 22 + (row + 1) * HISTOGRAM_ROW) for row in rows)
    histograms = Histograms(f"{pick(rng, ('CD20', 'CD38', 'HLA-DR', 'CD64'))} PE", samples)
    return Problem(histograms, question, str(bound), within_percent(bound, _TOLERANCE), readings, evidence)
