"""Antigen-specific T cells, counted dot by dot in a gate that has no percentage printed."""

import numpy as np
from numpy.random import Generator

from vialscope.authoring.generate.flow.drawing import BIEXPONENTIAL, BINS, plot_box
from vialscope.authoring.generate.flow.events import DotPlot, PlotGrid, Values, fluorescence, rectangle_gate
from vialscope.authoring.generate.kind import Difficulty, Problem
from vialscope.authoring.generate.sampling import between, pick, within_percent

_DONORS = "ABCD"
GATE_BINS = (82, 152), (98, 156)  # across, and up
_TOLERANCE = 3  # per cent


def _lone_bins(rng: Generator, count: int, middle: tuple[float, float], spread: float) -> Values:
    """Within the gate and clear of its outline. No two dots touch, so each can be counted."""
    kept: set[tuple[int, int]] = set()
    while len(kept) < count:
        x, y = (int(each) for each in rng.normal(middle, spread))
        inside = all(low + 2 <= at < high - 2 for at, (low, high) in zip((x, y), GATE_BINS, strict=True))
        if inside and not any((x + dx, y + dy) in kept for dx in (-1, 0, 1) for dy in (-1, 0, 1)):
            kept.add((x, y))
    return np.array(sorted(kept), float)


def _plot(rng: Generator, title: str, total: int, in_gate: int, spread: float) -> DotPlot:
    x_edges, y_edges = (BIEXPONENTIAL.value_at(np.array(ends) / BINS) for ends in GATE_BINS)
    x = fluorescence(rng, np.full(total - in_gate, rng.uniform(9e3, 18e3)), 0.5)
    y = fluorescence(rng, np.full(total - in_gate, 90.0), 0.8, 130)
    y = np.where(y > 0.8 * y_edges[0], y % (0.5 * y_edges[0]), y)
    bins = _lone_bins(rng, in_gate, (rng.uniform(112, 122), rng.uniform(120, 132)), spread)
    rare_x, rare_y = BIEXPONENTIAL.value_at((bins.T + 0.5) / BINS)
    gate = rectangle_gate("", (x_edges[0], x_edges[1]), (y_edges[0], y_edges[1]), None)
    return DotPlot(title, "CD8 BV421", "Tetramer PE", np.append(x, rare_x), np.append(y, rare_y), (gate,))


def sample_specific_frequency(rng: Generator, difficulty: Difficulty) -> Problem[PlotGrid]:
    antigen, total = pick(rng, ("CMV", "EBV", "Influenza")), pick(rng, (12_000, 16_000, 20_000, 25_000))
    counts = [between(rng, 110, 290) for _ in _DONORS] + [between(rng, 15, 55) for _ in _DONORS]
    titles = [f"Donor {donor}, {stain} tetramer" for stain in (antigen, "control") for donor in _DONORS]
    plots = [
        _plot(rng, title, total, count, 11 if index < len(_DONORS) else 22)
        for index, (title, count) in enumerate(zip(titles, counts, strict=True))
    ]
    layout = PlotGrid(tuple(plots), len(_DONORS), contours=False)
    asked = between(rng, 0, len(_DONORS) - 1)
    frequency = round((counts[asked] - counts[asked + len(_DONORS)]) * 1e6 / total)
    question = (
        f"Each plot shows {total:,} CD8 T cells, and within a gate each dot is one cell. After subtracting "
        f"the same donor's background with the control tetramer, how many {antigen}-specific cells does "
        f"donor {_DONORS[asked]} have in a million CD8 T cells? Answer with one number, to within "
        f"{_TOLERANCE}%."
    )
    readings = "Dots in each gate. " + " ".join(
        f"{title}: {count}." for title, count in zip(titles, counts, strict=True)
    )
    boxes = (plot_box(layout, index) for index in (asked, asked + len(_DONORS)))
    evidence = tuple((left, top - 32, right, (top + bottom) // 2) for left, top, right, bottom in boxes)
    return Problem(
        layout, question, str(frequency), within_percent(frequency, _TOLERANCE), readings, evidence
    )
