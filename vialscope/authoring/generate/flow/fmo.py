"""Background correction against fluorescence-minus-one controls."""

import numpy as np
from numpy.random import Generator

from vialscope.authoring.generate.flow.events import THRESHOLD, DotPlot, PlotGrid, fluorescence, quadrants
from vialscope.authoring.generate.kind import Difficulty, Problem
from vialscope.authoring.generate.sampling import between, pick_several, within_points

_EVENTS = 6000
_MARKERS = ("CD25", "CD69", "PD-1", "CD38", "ICOS", "OX40")
_DYES = ("PE", "APC", "BV421", "PE-Cy7", "BV650")
_TOLERANCE = 0.5  # covers the rounding of all eight percentages that a hard question needs


def _tubes(
    rng: Generator, condition: str, labels: list[str], positive: np.ndarray, background: float
) -> list[DotPlot]:
    """One sample stained three ways: without the x antibody, without the y antibody, and in full."""
    brightness = rng.uniform(5e3, 1.4e4, (2, 1))
    backgrounds = background * rng.uniform(0.85, 1.15, (2, 1))
    plots = []
    for left_out in (0, 1, None):
        activation = np.where(rng.random(_EVENTS) < 0.5, rng.random(_EVENTS), rng.random((2, _EVENTS)))
        stained = (activation < positive[:, None]) & (np.arange(2) != left_out)[:, None]
        # Autofluorescence and spillover give the negatives a tail, a sixth of which crosses the gate.
        in_tail = rng.random((2, _EVENTS)) < 6 * backgrounds
        tail = in_tail * rng.exponential(THRESHOLD / 1.9, (2, _EVENTS))
        x, y = (fluorescence(rng, levels, noise=150) for levels in stained * brightness + tail)
        tube = "Full stain" if left_out is None else f"{labels[left_out].split()[0]} FMO"
        plots.append(DotPlot(f"{condition}{tube}", labels[0], labels[1], x, y, quadrants()))
    return plots


def _corrected(tubes: list[DotPlot], axis: int) -> float:
    full, control = (np.mean((plot.x, plot.y)[axis] > THRESHOLD) for plot in (tubes[2], tubes[axis]))
    return 100 * float(full - control)


def sample_fmo_correction(rng: Generator, difficulty: Difficulty) -> Problem[PlotGrid]:
    markers, axis = pick_several(rng, _MARKERS, 2), between(rng, 0, 1)
    labels = [f"{marker} {dye}" for marker, dye in zip(markers, pick_several(rng, _DYES, 2), strict=True)]
    if difficulty == "hard":
        resting = _tubes(rng, "Resting: ", labels, rng.uniform(0.06, 0.18, 2), rng.uniform(0.01, 0.02))
        active = _tubes(rng, "Stimulated: ", labels, rng.uniform(0.28, 0.7, 2), rng.uniform(0.045, 0.07))
        plots, value = resting + active, _corrected(active, axis) - _corrected(resting, axis)
        asked = (
            f"For each condition, correct the percentage of {markers[axis]}-positive cells by subtracting "
            "the background in its matching FMO control. By how many percentage points does stimulation "
            "raise the corrected value?"
        )
    else:
        tubes = _tubes(rng, "", labels, rng.uniform(0.12, 0.65, 2), rng.uniform(0.02, 0.06))
        plots, value = [tubes[axis], tubes[2]] if difficulty == "easy" else tubes, _corrected(tubes, axis)
        asked = (
            f"What percentage of the cells is {markers[axis]}-positive, after subtracting the background in "
            "the matching FMO control?"
        )
    question = (
        "The plots show T cells with fluorescence-minus-one (FMO) controls. Each quadrant gives its "
        f"percentage of its plot. {asked} Answer with one number, to within {_TOLERANCE}."
    )
    answer = round(value, 1)
    bounds = within_points(answer, _TOLERANCE)
    return Problem(PlotGrid(tuple(plots), min(3, len(plots)), contours=True), question, str(answer), bounds)
