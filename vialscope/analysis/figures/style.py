"""What the figures have in common."""

import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from vialscope.analysis.tables import Subject
from vialscope.terminal import printable

INK, MUTED, FAINT = "#1f2933", "#616e7c", "#e4e7eb"
# The first seven are Okabe and Ito's, which stay apart in colour-blind sight.
COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#d4c521"),
    *("#332288", "#882255", "#777777", "#8c564b", "#111111"),
)
MARKERS = "osD^vP<>Xph*"
WIDTH = 8.4  # inches

Entry = tuple[Artist, str]  # of a legend

_NAME_WIDTH = 40
_GROUP_WIDTH = 52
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
    "figure.constrained_layout.w_pad": 0.1,
    "figure.constrained_layout.h_pad": 0.08,
    "savefig.dpi": 200,
}


@contextmanager
def house_style() -> Iterator[None]:
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()  # a user's matplotlibrc could turn TeX on
        matplotlib.rcParams.update(_SETTINGS)
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(printable(text), width)


def new_axes(title: str, height: float, width: float = WIDTH) -> Axes:
    figure = Figure(figsize=(width, height), layout="constrained")
    figure.suptitle(wrapped(title, 90), x=0.012, ha="left", fontsize=11.5, fontweight="bold")
    return figure.add_subplot()


def _label(subject: Subject) -> str:
    if len(subject.name) <= _NAME_WIDTH or not subject.group:
        return wrapped(subject.name, _GROUP_WIDTH)
    return f"{wrapped(subject.group, _GROUP_WIDTH)}\n{wrapped(subject.short, _GROUP_WIDTH)}"


def named_rows(
    title: str, names: Sequence[Subject], *, extra_height: float = 0, width: float = WIDTH
) -> Axes:
    """Axes with a row for each name, from the top down, at y = 0, 1, 2..."""
    labels = [_label(subject) for subject in names]
    lines = max(label.count("\n") + 1 for label in labels)
    overhang = max(0, max(len(line) for label in labels for line in label.split("\n")) - _NAME_WIDTH) * 0.075
    axes = new_axes(title, 1.2 + extra_height + len(names) * (0.17 + 0.15 * lines), width + overhang)
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines.left.set_visible(False)
    return axes


def as_percent() -> FuncFormatter:
    return FuncFormatter(lambda value, _: f"{value * 100:.4g}%")


def logarithmic_x(axes: Axes, values: Sequence[float], written: Callable[[float], str]) -> None:
    low, high = min(values) / 1.6, max(values) * 1.6
    axes.set_xscale("log")
    axes.set_xlim(low, high)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 2000 else (1,)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: written(value)))


def legend(axes: Axes, entries: Sequence[Entry], columns: int | None = None) -> None:
    """Under the axes, by default in as many columns as fit. The figure grows to make room."""
    figure = axes.get_figure(root=True)
    assert figure is not None
    labels = [wrapped(label, _GROUP_WIDTH) for _, label in entries]
    longest = max(len(line) for label in labels for line in label.split("\n"))
    columns = columns or max(1, min(len(labels), int(figure.get_figwidth() * 14) // (longest + 8)))
    lines = sum(label.count("\n") + 1 for label in labels)
    figure.set_figheight(figure.get_figheight() + 0.12 + 0.2 * -(-lines // columns))
    figure.legend([handle for handle, _ in entries], labels, loc="outside lower center", ncols=columns)
