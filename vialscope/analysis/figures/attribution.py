"""Figures of what the gain from tools is owed to."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from vialscope import formatting
from vialscope.analysis.figures.rows import MOST_DOMAINS, Drawn, margin, points_scale
from vialscope.analysis.figures.style import colour, legend, named_rows
from vialscope.analysis.report.schema import Effect, Report
from vialscope.analysis.tables.attribution import EFFECTS, ablated, effects_in, subject_of
from vialscope.analysis.tables.cells import ArmNames

_COLOURS = dict(zip(EFFECTS, (colour(11), colour(0), colour(1), colour(2), colour(3)), strict=True))
_MARKERS = dict(zip(EFFECTS, "osD^v", strict=True))


def overall(report: Report, names: ArmNames) -> Drawn:
    rows = [(each, name, effect) for each in ablated(report) for name, effect in effects_in(each).items()]
    if not rows:
        return
    subjects = [subject_of(each, EFFECTS[name].lower(), report, names) for each, name, _ in rows]
    axes = named_rows("What the gain is owed to, with paired 95% intervals", subjects, right=0.85)
    _draw(axes, [(row, name, effect) for row, (_, name, effect) in enumerate(rows)], 7, report)
    margin(axes, [formatting.points(effect.delta) for _, _, effect in rows])
    yield "attribution", axes


def by_domain(report: Report, names: ArmNames) -> Drawn:
    found = [each for each in ablated(report) if len(each.by_domain) > 1]
    rows = [(each, domain, effects) for each in found for domain, effects in each.by_domain.items()]
    if not 0 < len(rows) <= MOST_DOMAINS:
        return
    shown = [name for name in EFFECTS if any(name in each.tasks for each in found)]
    subjects = [subject_of(each, domain, report, names) for each, domain, _ in rows]
    axes = named_rows("What the gain is owed to, by domain", subjects, least_row=0.13 * (len(shown) + 1))
    marks = [
        (row + (shown.index(name) - (len(shown) - 1) / 2) / (len(shown) + 1), name, effect)
        for row, (_, _, effects) in enumerate(rows)
        for name, effect in effects_in(effects).items()
    ]
    _draw(axes, marks, 5, report)
    entries = [
        (Line2D([], [], color=_COLOURS[name], marker=_MARKERS[name]), EFFECTS[name].lower()) for name in shown
    ]
    legend(axes, entries)
    yield "attribution_by_domain", axes


def _draw(axes: Axes, marks: Sequence[tuple[float, str, Effect]], size: float, report: Report) -> None:
    for y, name, effect in marks:
        axes.plot(effect.ci95, (y, y), color=_COLOURS[name], linewidth=size / 3.5)
        axes.plot(effect.delta, y, color=_COLOURS[name], marker=_MARKERS[name], markersize=size, zorder=3)
    points_scale(axes, [effect.ci95 for _, _, effect in marks], "Percentage points against direct", report)
