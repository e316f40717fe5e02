"""Pseudocolour plots, contour plots and stacked histograms on logicle axes, in the manner of FlowJo."""

from dataclasses import dataclass

import numpy as np
from flowutils.transforms import logicle
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from PIL.Image import Image
from scipy.ndimage import gaussian_filter

from vialscope.authoring.generate.canvas import blank_figure, to_image
from vialscope.authoring.generate.flow.events import TOP_OF_SCALE, DotPlot, Histograms, PlotGrid, Values
from vialscope.records import Rectangle

PLOT_SIDE = 330
CELL_WIDTH, CELL_HEIGHT = 425, 435
HISTOGRAM_LEFT, HISTOGRAM_WIDTH, HISTOGRAM_ROW, HISTOGRAM_BOTTOM = 190, 780, 130, 80
BINS = PLOT_SIDE // 2
_FILLS = ("#b5b5b5", "#e8706a", "#64a0dc", "#f0b050", "#78c084", "#b48ad2")
_DECADES = {1e2: "10²", 1e3: "10³", 1e4: "10⁴", 1e5: "10⁵"}


@dataclass(frozen=True)
class Scale:
    """An axis that runs from 0 to 1. With no `linear_decades` it is linear, and otherwise logicle."""

    labels: dict[float, str]
    minor_ticks: tuple[float, ...]
    linear_decades: float | None = None
    negative_decades: float = 0

    def place(self, values: ArrayLike) -> Values:
        raw = np.clip(np.array(values, float), -TOP_OF_SCALE, TOP_OF_SCALE)
        if self.linear_decades is None:
            return np.asarray(raw / TOP_OF_SCALE)
        return np.asarray(logicle(raw, None, TOP_OF_SCALE, 4.5, self.linear_decades, self.negative_decades))

    def value_at(self, places: ArrayLike) -> Values:
        """The inverse of `place`, for positive values."""
        values = np.geomspace(1, TOP_OF_SCALE, 2000)
        return np.asarray(np.interp(np.asarray(places, float), self.place(values), values))


_LOG_TICKS = tuple(m * 10.0**e for e in range(2, 6) for m in range(1, 10) if m * 10**e < TOP_OF_SCALE)
_SCATTER = Scale(
    {k * 1e3: f"{k}K" if k else "0" for k in range(0, 251, 50)}, tuple(range(0, 260_001, 10_000))
)
BIEXPONENTIAL = Scale(
    {-1e3: "−10³", 0: "0"} | {value: label for value, label in _DECADES.items() if value > 1e2},
    (*_LOG_TICKS, *range(-900, 0, 100)),
    linear_decades=1.0,
    negative_decades=0.3,
)
NEARLY_LOG = Scale({0.0: "0"} | _DECADES, _LOG_TICKS, linear_decades=0.5)


def _scale_of(label: str) -> Scale:
    return _SCATTER if label.startswith(("FSC", "SSC")) else BIEXPONENTIAL


def _add_axes(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    """Placed in pixels. Ticks are ours, since matplotlib's own take longer than all the rest."""
    page_width, page_height = figure.bbox.size
    axes = figure.add_axes(
        (left / page_width, bottom / page_height, width / page_width, height / page_height)
    )
    axes.set(xlim=(0, 1), ylim=(0, 1))
    axes.set_axis_off()
    axes.plot([0, 1, 1, 0, 0], [0, 0, 1, 1, 0], color="black", linewidth=1, clip_on=False, zorder=5)
    return axes


def _draw_scale(axes: Axes, scale: Scale, name: str, vertical: bool) -> None:
    pixel = 1 / axes.bbox.size[0 if vertical else 1]
    major, minor = scale.place(list(scale.labels)), scale.place(scale.minor_ticks)
    lengths = np.repeat([-8 * pixel, -4 * pixel], [len(major), len(minor)])
    draw_ticks = axes.hlines if vertical else axes.vlines
    draw_ticks(np.concatenate([major, minor]), lengths, 0, "black", linewidth=0.8, clip_on=False)
    for place, label in zip(major, scale.labels.values(), strict=True):
        if vertical:
            axes.text(-11 * pixel, place, label, size=10.5, ha="right", va="center")
        else:
            axes.text(place, -25 * pixel, label, size=10.5, ha="center")
    if vertical:
        axes.text(-64 * pixel, 0.5, name, size=12, ha="center", va="center", rotation=90)
    else:
        axes.text(0.5, -50 * pixel, name, size=12, ha="center")


def _draw_events(axes: Axes, x: Values, y: Values, contours: bool) -> None:
    rows, columns = (np.clip((values * BINS).astype(int), 0, BINS - 1) for values in (y, x))
    counts = np.bincount(rows * BINS + columns, minlength=BINS**2).reshape(BINS, BINS)
    density = gaussian_filter(counts.astype(float), 3.0 if contours else 2.0)
    dots = np.full((BINS, BINS, 3), 255, np.uint8)
    if contours:
        # Each contour encloses a further tenth of the events; those outside the last are shown as dots.
        levels = np.unique(np.quantile(density[rows, columns], np.arange(0.05, 1, 0.1)))
        middles = (np.arange(BINS) + 0.5) / BINS
        axes.contour(middles, middles, density, levels, colors="black", linewidths=0.6)
        dots[(counts > 0) & (density < levels[0])] = 70
    else:
        colours = colormaps["jet"](0.08 + 0.84 * (density / density.max()) ** 0.7, bytes=True)
        dots[counts > 0] = colours[counts > 0, :3]
    axes.imshow(dots, origin="lower", extent=(0, 1, 0, 1), interpolation="nearest", aspect="auto")


def _draw_plot(axes: Axes, plot: DotPlot, contours: bool) -> None:
    x_scale, y_scale = _scale_of(plot.x_label), _scale_of(plot.y_label)
    _draw_events(axes, x_scale.place(plot.x), y_scale.place(plot.y), contours)
    _draw_scale(axes, x_scale, plot.x_label, vertical=False)
    _draw_scale(axes, y_scale, plot.y_label, vertical=True)
    axes.text(0.5, 1.03, plot.title, size=12, ha="center", weight="bold")
    for gate in plot.gates:
        x, y = np.transpose([*gate.corners, gate.corners[0]])
        axes.plot(x_scale.place(x), y_scale.place(y), color="#c2185b" if contours else "black", linewidth=1)
        if gate.label_at is None:
            continue
        percent = plot.percent(gate)
        across, up = gate.label_at
        axes.text(
            across,
            up,
            f"{gate.name}\n{percent:.{1 if percent >= 10 else 2}f}",
            size=11.5,
            ha="left" if across < 0.5 else "right",
            va="bottom" if up < 0.5 else "top",
            bbox={"facecolor": "white", "edgecolor": "none", "pad": 1},
            zorder=4,
        )


def layout_size(layout: PlotGrid) -> tuple[int, int]:
    return layout.columns * CELL_WIDTH + 10, -(-len(layout.plots) // layout.columns) * CELL_HEIGHT


def plot_box(layout: PlotGrid, index: int) -> Rectangle:
    """Where a plot's axes lie in the image."""
    row, column = divmod(index, layout.columns)
    left, bottom = column * CELL_WIDTH + 84, (row + 1) * CELL_HEIGHT - 66
    return left, bottom - PLOT_SIDE, left + PLOT_SIDE, bottom


def plot_layout(figure: Figure, layout: PlotGrid) -> None:
    for index, plot in enumerate(layout.plots):
        left, _, _, bottom = plot_box(layout, index)
        axes = _add_axes(figure, left, figure.bbox.height - bottom, PLOT_SIDE, PLOT_SIDE)
        _draw_plot(axes, plot, layout.contours)


def draw_plot_grid(layout: PlotGrid) -> Image:
    with blank_figure(*layout_size(layout)) as figure:
        plot_layout(figure, layout)
        return to_image(figure)


def histograms_size(histograms: Histograms) -> tuple[int, int]:
    rows = len(histograms.samples)
    return HISTOGRAM_LEFT + HISTOGRAM_WIDTH + 60, HISTOGRAM_ROW * rows + HISTOGRAM_BOTTOM + 20


def plot_histograms(figure: Figure, histograms: Histograms) -> None:
    rows = len(histograms.samples)
    axes = _add_axes(figure, HISTOGRAM_LEFT, HISTOGRAM_BOTTOM, HISTOGRAM_WIDTH, HISTOGRAM_ROW * rows)
    _draw_scale(axes, NEARLY_LOG, histograms.channel, vertical=False)
    axes.vlines(NEARLY_LOG.place(list(_DECADES)), 0, 1, "#dddddd", linewidth=0.8, zorder=0)
    axes.text(1.03, 0.5, "Count (normalised to mode)", size=12, ha="center", va="center", rotation=270)
    for index, (name, values) in enumerate(histograms.samples.items()):
        counts, edges = np.histogram(NEARLY_LOG.place(values), 400, (0, 1))
        curve = gaussian_filter(counts.astype(float), 1.6)
        floor = 1 - (index + 1) / rows
        heights = floor + 0.88 / rows * curve / curve.max()
        middles = (edges[1:] + edges[:-1]) / 2
        axes.fill_between(middles, floor, heights, facecolor=_FILLS[index], edgecolor="black", linewidth=0.8)
        axes.text(-0.015, floor + 0.4 / rows, name, size=12, ha="right", va="center")


def draw_histograms(histograms: Histograms) -> Image:
    with blank_figure(*histograms_size(histograms)) as figure:
        plot_histograms(figure, histograms)
        return to_image(figure)
