"""Events as a cytometer records them, the gates drawn on them, and the plots that show both."""

from dataclasses import dataclass

import numpy as np
from matplotlib.path import Path
from numpy.random import Generator
from numpy.typing import NDArray

Values = NDArray[np.float64]
Point = tuple[float, float]

TOP_OF_SCALE = 262_144
THRESHOLD = 1100  # where the gates divide negative from positive
_OFF_SCALE = 1e9


@dataclass(frozen=True)
class Gate:
    name: str
    corners: tuple[Point, ...]  # in the channels' own units
    label_at: Point | None  # as shares of the plot's width and height; None prints no percentage

    def holds(self, x: Values, y: Values) -> NDArray[np.bool_]:
        return Path(self.corners).contains_points(np.column_stack([x, y]))


@dataclass(frozen=True, eq=False)
class DotPlot:
    title: str
    x_label: str
    y_label: str
    x: Values
    y: Values
    gates: tuple[Gate, ...]

    def percent(self, gate: Gate) -> float:
        return 100 * float(gate.holds(self.x, self.y).mean())


@dataclass(frozen=True)
class PlotGrid:
    plots: tuple[DotPlot, ...]
    columns: int
    contours: bool


@dataclass(frozen=True, eq=False)
class Histograms:
    channel: str
    samples: dict[str, Values]  # from the top


def fluorescence(rng: Generator, levels: Values, spread: float = 0.42, noise: float = 105) -> Values:
    """Staining is log-normal. Compensated noise is normal, so unstained cells fall on both sides of zero."""
    stain = levels * np.exp(spread * rng.standard_normal(len(levels)))
    return np.minimum(stain + rng.normal(0.3 * noise, noise, len(levels)), TOP_OF_SCALE - 1)


def rectangle_gate(name: str, x: Point, y: Point, label_at: Point | None) -> Gate:
    return Gate(name, ((x[0], y[0]), (x[1], y[0]), (x[1], y[1]), (x[0], y[1])), label_at)


def quadrants(names: tuple[str, ...] = ("Q1", "Q2", "Q3", "Q4")) -> tuple[Gate, ...]:
    """Clockwise from the top left, as FlowJo numbers them."""
    low, high = (-_OFF_SCALE, THRESHOLD), (THRESHOLD, _OFF_SCALE)
    return (
        rectangle_gate(names[0], low, high, (0.02, 0.98)),
        rectangle_gate(names[1], high, high, (0.98, 0.98)),
        rectangle_gate(names[2], high, low, (0.98, 0.02)),
        rectangle_gate(names[3], low, low, (0.02, 0.02)),
    )
