"""Figures of what the gain from tools is owed to."""

from collections.abc import Iterator, Sequence

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from vialscope import formatting
from vialscope.analysis.figures.style import (
    MOST_DOMAINS,
    Plot,
    colour,
    legend,
    named_rows,
    points_scale,
    row_values,
)
from vialscope.analysis.report.schema import Report
from vialscope.analysis.statistics import Effect
from vialscope.analysis.tables.attribution import EFFECTS, domain_table, effect_table
from vialscope.analysis.tables.names import ArmNames

_COLOURS = dict(zip(EFFECTS, (colour(11), colour(0), colour(1), colour(2), colour(3)), strict=True))
_MARKERS = dict(zip(EFFECTS, "osD^v", strict=True))


def overall(report: Report, names: ArmNames) -> Iterator[Plot]:
    table = effect_table(report, names)
    if not table.rows:
        return
    effects = [named for each in report.ablations for named in each.by_name.items()]
    headings = [row.heading for row in table.rows]
    axes = named_rows(f"{table.title}, with paired 95% intervals", headings, right=0.85)
    _draw(axes, [(row, name, effect) for row, (name, effect) in enumerate(effects)], 7, report)
    row_values(axes, [formatting.points(effect.delta) for _, effect in effects])
    yield Plot(table.key, table.key, axes)


def by_domain(report: Report, names: ArmNames) -> Iterator[Plot]:
    table = domain_table(report, names)
    rows = [one for each in report.ablations if len(each.by_domain) > 1 for one in each.by_domain.values()]
    if not 0 < len(rows) <= MOST_DOMAINS:
        return
    shown = [column.key for column in table.columns]
    axes = named_rows(table.title, [row.heading for row in table.rows], least_row=0.13 * (len(shown) + 1))
    marks = [
        (row + (shown.index(name) - (len(shown) - 1) / 2) / (len(shown) + 1), name, effect)
        for row, effects in enumerate(rows)
        for name, effect in effects.by_name.items()
    ]
    _draw(axes, marks, 5, report)
    entries = [
        (Line2D([], [], color=_COLOURS[name], marker=_MARKERS[name]), EFFECTS[name].lower()) for name in shown
    ]
    legend(axes, entries)
    yield Plot(table.key, table.key, axes)


def _draw(axes: Axes, marks: Sequence[tuple[float, str, Effect]], size: float, report: Report) -> None:
    for y, name, effect in marks:
        axes.plot(effect.ci95, (y, y), color=_COLOURS[name], linewidth=size / 3.5)
        axes.plot(effect.delta, y, color=_COLOURS[name], marker=_MARKERS[name], markersize=size, zorder=3)
    points_scale(axes, [effect.ci95 for _, _, effect in marks], "Percentage points against direct", report)
