"""The share of cells above an antibody level, which beads place between the ticks of a logarithmic axis."""

import numpy as np
from numpy.random import Generator

from vialscope.authoring.generate.flow.drawing import HISTOGRAM_LEFT, HISTOGRAM_ROW, HISTOGRAM_WIDTH
from vialscope.authoring.generate.flow.events import Histograms, Values, fluorescence
from vialscope.authoring.generate.kind import Difficulty, Problem
from vialscope.authoring.generate.sampling import log_uniform, pick, within_points

_EVENTS = 60_000
_TOLERANCE = 1  # percentage point


def _peaks(rng: Generator, centres: Values, shares: Values, spread: float) -> Values:
    return fluorescence(rng, np.repeat(centres, (_EVENTS * shares).astype(int)), spread, noise=8)


def sample_share_above(rng: Generator, difficulty: Difficulty) -> Problem[Histograms]:
    gain = log_uniform(rng, 0.4, 2.5)  # signal for each molecule
    molecules = np.round(np.array([1.3e3, 6e3, 28e3, 130e3]) * rng.uniform(0.85, 1.15, 4) / gain, -1)
    samples = {"Beads": _peaks(rng, molecules * gain, np.full(4, 0.25), 0.09)}
    backgrounds = {donor: log_uniform(rng, 1.2e3, 2.5e3) for donor in "AB"}
    for donor, background in backgrounds.items():
        samples[f"{donor}, isotype"] = _peaks(rng, np.array([background]), np.ones(1), 0.26)
        # Subsets that overlap, so that only the area under the curve gives a share.
        subsets = background * np.cumprod(rng.uniform(1.6, 2.1, 5))
        samples[f"{donor}, stained"] = _peaks(rng, subsets, rng.dirichlet(np.full(5, 5.0)), 0.27)
    donor = pick(rng, "AB")
    stained, background = samples[f"{donor}, stained"], backgrounds[donor]
    level = int(float(f"{(np.quantile(stained, rng.uniform(0.2, 0.85)) - background) / gain:.2g}"))
    percent = round(100 * float(np.mean(stained > background + level * gain)), 1)
    question = (
        f"The four populations of beads carry {', '.join(f'{each:.0f}' for each in molecules)} molecules of "
        "PE. Signal is proportional to PE, and each antibody carries one PE. A cell's specific signal is its "
        "signal less that at the centre of the same donor's isotype peak. What percentage of donor "
        f"{donor}'s stained cells have more than {level} antibodies specifically bound? Answer with one "
        f"number, to within {_TOLERANCE} percentage point."
    )
    steps = np.geomspace(np.quantile(stained, 0.05), np.quantile(stained, 0.97), 25)
    readings = (
        f"On the PE axis, the beads' peaks are at {', '.join(f'{each:.0f}' for each in molecules * gain)}, "
        f"and donor {donor}'s isotype peak is at {background:.0f}. The share of that donor's stained cells "
        "above each signal: " + ", ".join(f"{step:.0f}: {np.mean(stained > step):.1%}" for step in steps)
    )
    left, right = HISTOGRAM_LEFT + HISTOGRAM_WIDTH // 3, HISTOGRAM_LEFT + HISTOGRAM_WIDTH
    rows = [list(samples).index(name) for name in ("Beads", f"{donor}, isotype", f"{donor}, stained")]
    evidence = tuple((left, 20 + row * HISTOGRAM_ROW, right, 22 + (row + 1) * HISTOGRAM_ROW) for row in rows)
    histograms = Histograms(f"{pick(rng, ('CD20', 'CD38', 'HLA-DR', 'CD64'))} PE", samples)
    bounds = within_points(percent, _TOLERANCE)
    return Problem(histograms, question, f"{percent:g}", bounds, readings, evidence)
