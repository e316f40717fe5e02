"""What the figures have in common."""

import functools
import textwrap
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from matplotlib.transforms import ScaledTranslation
from rich.cells import cell_len

from vialscope import formatting
from vialscope.analysis.report.schema import Report
from vialscope.analysis.statistics import Interval
from vialscope.analysis.tables.table import RowHeading
from vialscope.terminal import printable

INK, MUTED, FAINT = "#1f2933", "#616e7c", "#e4e7eb"
# The first seven are Okabe and Ito's, which stay apart in colour-blind sight.
COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#d4c521"),
    *("#332288", "#882255", "#777777", "#8c564b", "#111111"),
)
MARKERS = "osD^vP<>Xph*"
MOST_DOMAINS = 24

Entry = tuple[Artist, str]  # of a legend

_NAME_WIDTH = 52
_TOP = 0.5  # inches
_SETTINGS: dict[Any, Any] = {
    "text.parse_math": False,  # or a name with two dollar signs would be read as TeX
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "svg.fonttype": "none",
    "svg.hashsalt": "vialscope",
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": MUTED,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "grid.color": FAINT,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "savefig.dpi": 200,
}


class Plot(NamedTuple):
    name: str  # of its files
    table: str  # the key of the table that holds its numbers
    axes: Axes


@contextmanager
def figure_style() -> Iterator[None]:
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()  # a user's matplotlibrc could turn TeX on
        matplotlib.rcParams.update(_SETTINGS)
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(printable(text), width)


def new_axes(
    title: str, width: float, height: float, *, left: float = 0.8, right: float = 0.3, bottom: float = 0.6
) -> Axes:
    """Sizes are in inches. We set the margins, since matplotlib's layout is slower than its drawing."""
    across, down = left + width + right, bottom + height + _TOP
    figure = Figure(figsize=(across, down))
    from_corner = figure.transFigure + ScaledTranslation(0.12, -0.12, figure.dpi_scale_trans)
    figure.suptitle(title, x=0, y=1, ha="left", transform=from_corner, fontsize=11.5, fontweight="bold")
    return figure.add_axes((left / across, bottom / down, width / across, height / down))


def _label(heading: RowHeading) -> str:
    if len(heading.name) <= _NAME_WIDTH or not heading.group:
        return wrapped(heading.name, _NAME_WIDTH)
    return f"{wrapped(heading.group, _NAME_WIDTH)}\n{wrapped(heading.short, _NAME_WIDTH)}"


@functools.lru_cache(maxsize=1024)
def _inches(line: str) -> float:
    points: float = text_to_path.get_text_width_height_descent(line, FontProperties(), ismath=False)[0]
    # A browser draws the wide characters that our font lacks, and draws them wider.
    return 1.03 * points / 72 + 0.06 * (cell_len(line) - len(line))


def named_rows(
    title: str,
    names: Sequence[RowHeading],
    *,
    width: float = 5.6,
    right: float = 0.3,
    bottom: float = 0.6,
    least_row: float = 0,
) -> Axes:
    """Axes with a row for each name, from the top down, at y = 0, 1, 2..."""
    labels = [_label(heading) for heading in names]
    lines = [label.split("\n") for label in labels]
    left = 0.25 + max(_inches(line) for label in lines for line in label)
    height = (len(labels) + 0.2) * max(least_row, 0.14 + 0.15 * max(map(len, lines)))
    axes = new_axes(title, width, height, left=left, right=right, bottom=bottom)
    axes.set(yticks=[], ylim=(len(labels) - 0.4, -0.6))
    axes.spines.left.set_visible(False)
    _label_rows(axes, labels, 0, -0.08)
    return axes


def _label_rows(axes: Axes, texts: Sequence[str], edge: int, offset: float, weight: str = "normal") -> None:
    """A text for each row, ending `offset` inches from the axes' left (0) or right (1) edge."""
    place = axes.get_yaxis_transform() + ScaledTranslation(offset, 0, axes.figure.dpi_scale_trans)
    for row, text in enumerate(texts):
        axes.text(edge, row, text, transform=place, ha="right", va="center", fontweight=weight)


def bars(axes: Axes, starts: Iterable[float], ends: Iterable[float], fills: Sequence[str]) -> None:
    """A bar for each row."""
    corners = [
        [(start, row - 0.34), (end, row - 0.34), (end, row + 0.34), (start, row + 0.34)]
        for row, (start, end) in enumerate(zip(starts, ends, strict=True))
    ]
    axes.add_collection(PolyCollection(corners, facecolors=fills, edgecolors="white"), autolim=False)


def as_percent() -> FuncFormatter:
    return FuncFormatter(lambda value, _: f"{value * 100:.4g}%")


def logarithmic_x(axes: Axes, values: Sequence[float], formatted: Callable[[float], str]) -> None:
    low, high = min(values) / 1.6, max(values) * 1.6
    axes.set_xscale("log")
    axes.set_xlim(low, high)
    steps = (1, 1.5, 2, 3, 5, 7) if high / low < 10 else (1, 2, 5) if high / low < 2000 else (1,)
    axes.xaxis.set_major_locator(LogLocator(subs=steps))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: formatted(value)))


def legend(axes: Axes, entries: Sequence[Entry], columns: int | None = None) -> None:
    """Under the axes, by default in as many columns as fit. The figure grows to make room."""
    figure = axes.get_figure(root=True)
    assert figure is not None
    labels = [wrapped(label, _NAME_WIDTH) for _, label in entries]
    longest = max(len(line) for label in labels for line in label.split("\n"))
    columns = columns or max(1, min(len(labels), int(figure.get_figwidth() * 14) // (longest + 8)))
    rows = -(-len(labels) // columns)
    growth = 0.15 + 0.19 * rows + 0.15 * sum(label.count("\n") for label in labels)
    box, before = axes.get_position(), figure.get_figheight()
    figure.set_figheight(after := before + growth)
    axes.set_position((box.x0, (box.y0 * before + growth) / after, box.width, box.height * before / after))
    figure.legend([handle for handle, _ in entries], labels, loc="lower center", ncols=columns)


def incomplete_key(report: Report) -> str:
    return "" if report.is_complete else "  (* incomplete)"


def points_scale(axes: Axes, intervals: Sequence[Interval], label: str, report: Report) -> None:
    lows, highs = zip(*intervals, strict=True)
    axes.axvline(0, color=INK, linewidth=0.9, zorder=1)
    axes.set_xlim(min(0, *lows) - 0.03, max(0, *highs) + 0.03)
    axes.xaxis.set_major_formatter(
        FuncFormatter(lambda value, _: formatting.points(value).removesuffix(".0"))
    )
    axes.grid(axis="x")
    axes.set_xlabel(label + incomplete_key(report))


def row_values(axes: Axes, texts: Sequence[str]) -> None:
    """In bold, to the right of the rows."""
    _label_rows(axes, texts, 1, 0.68, "bold")
