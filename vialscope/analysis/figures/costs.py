"""Figures of accuracy against what it took."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from vialscope import formatting
from vialscope.analysis.figures.style import (
    INK,
    MARKERS,
    MUTED,
    Entry,
    Plot,
    as_percent,
    colour,
    legend,
    logarithmic_x,
    new_axes,
)
from vialscope.analysis.metrics.arms import ArmReport
from vialscope.analysis.report.schema import Report
from vialscope.analysis.tables.names import ArmNames

_SIZE = (7.3, 3.4)  # inches


class _ArmStyles:
    """A colour for each model, and a marker for each way of using one."""

    def __init__(self, report: Report, names: ArmNames) -> None:
        self._headings = {arm.arm: names.of_arm(arm.arm) for arm in report.arms}
        self._groups = list(dict.fromkeys(heading.group for heading in self._headings.values()))
        self._roles = list(dict.fromkeys(heading.short for heading in self._headings.values()))

    def of(self, arm: ArmReport) -> dict[str, Any]:
        heading = self._headings[arm.arm]
        return {"color": colour(self._groups.index(heading.group)), "marker": self._marker(heading.short)}

    def add_legend(self, axes: Axes, arms: Sequence[ArmReport], more: Sequence[Entry] = ()) -> None:
        """The colours in one column and the markers in another."""
        shown = [self._headings[arm.arm] for arm in arms]
        colours: list[Entry] = [
            (Line2D([], [], color=colour(self._groups.index(group)), linewidth=6), group)
            for group in dict.fromkeys(heading.group for heading in shown)
        ]
        markers: list[Entry] = [
            (_symbol(color=MUTED, marker=self._marker(role)), role.replace(" *", " (incomplete)"))
            for role in dict.fromkeys(heading.short for heading in shown)
        ]
        columns = itertools.zip_longest(colours, [*markers, *more], fillvalue=(_symbol(), ""))
        legend(axes, [entry for column in zip(*columns, strict=True) for entry in column], columns=2)

    def _marker(self, role: str) -> str:
        return MARKERS[self._roles.index(role) % len(MARKERS)]


def against_cost(report: Report, names: ArmNames) -> Iterator[Plot]:
    costs = {arm.arm: (arm.cost_per_attempt, bool(arm.cost_bound)) for arm in report.arms}
    best = {
        arm.arm: (arm.cost_per_attempt, arm.accuracy or 0)
        for arm in report.arms
        if arm.on_frontier and arm.cost_per_attempt
    }
    frontiers = [sorted(best[arm] for arm in group if arm in best) for group in report.rivals]
    cheapest = [each.arm for each in report.cheapest]
    if axes := _scatter("cost", report, names, costs, formatting.round_dollars, frontiers, cheapest):
        yield Plot("cost", "frontier", axes)


def against_output(report: Report, names: ArmNames) -> Iterator[Plot]:
    amounts = {arm.arm: (arm.output_tokens_per_attempt, bool(arm.tokens_bound)) for arm in report.arms}
    if axes := _scatter("output tokens", report, names, amounts, lambda value: f"{value:,.10g}"):
        yield Plot("output_tokens", "frontier", axes)


def cost_caps(report: Report, names: ArmNames) -> Iterator[Plot]:
    arms = [arm for arm in report.arms if arm.cost_caps]
    if not arms:
        return
    axes, styles = new_axes("Accuracy under a cap on an attempt's cost", *_SIZE), _ArmStyles(report, names)
    caps = [cap.cap_usd for cap in arms[0].cost_caps]
    for arm in arms:
        axes.plot(caps, [cap.accuracy for cap in arm.cost_caps], clip_on=False, **styles.of(arm))
    logarithmic_x(axes, caps, formatting.round_dollars)
    _accuracy_scale(axes, "Cap")
    styles.add_legend(axes, arms)
    yield Plot("cost_caps", "cost_caps", axes)


def _scatter(
    measure: str,
    report: Report,
    names: ArmNames,
    amounts: dict[str, tuple[float | None, bool]],  # and whether it is only a lower bound
    formatted: Callable[[float], str],
    frontiers: Sequence[Sequence[tuple[float, float]]] = (),
    cheapest: Sequence[str] = (),
) -> Axes | None:
    points = [
        (arm, x, arm.accuracy)
        for arm in report.arms
        if (x := amounts[arm.arm][0]) and arm.accuracy is not None
    ]
    if not points:
        return None
    axes = new_axes(f"Accuracy against {measure}, with 95% intervals", *_SIZE)
    styles = _ArmStyles(report, names)
    for arm, x, y in points:
        style = styles.of(arm)
        fill = "white" if amounts[arm.arm][1] else style["color"]
        axes.plot([x, x], arm.ci95 or (y, y), color=style["color"], alpha=0.35, linewidth=1.4)
        axes.plot([x], [y], markersize=8, markerfacecolor=fill, clip_on=False, zorder=3, **style)
    logarithmic_x(axes, [x for _, x, _ in points], formatted)
    label = f"{measure.capitalize()} of an attempt"
    if left_out := len(report.arms) - len(points):
        label += f" ({formatting.counted(left_out, 'arm')} left out, at zero or unknown)"
    _accuracy_scale(axes, label)
    entries: list[Entry] = []
    for frontier in (each for each in frontiers if len(each) > 1):
        (line,) = axes.step(
            *zip(*frontier, strict=True), where="post", color=MUTED, linestyle="--", linewidth=1
        )
        entries = [(line, "frontier")]
    if ringed := [(x, y) for arm, x, y in points if arm.arm in cheapest]:
        ring: dict[str, Any] = {"marker": "o", "fillstyle": "none", "color": INK, "clip_on": False}
        axes.plot(*zip(*ringed, strict=True), linestyle="", markersize=17, **ring)
        entries.append((_symbol(markersize=11, **ring), "cheapest that can't be told from the best"))
    if any(amounts[arm.arm][1] for arm, _, _ in points):
        entries.append((_symbol(color=MUTED, marker="o", fillstyle="none"), "hollow: a lower bound"))
    styles.add_legend(axes, [arm for arm, _, _ in points], entries)
    return axes


def _symbol(**style: Any) -> Line2D:
    """For a legend."""
    return Line2D([], [], linestyle="", **style)


def _accuracy_scale(axes: Axes, x_label: str) -> None:
    axes.set_ylim(0, min(1.0, max(0.1, axes.get_ylim()[1])))
    axes.yaxis.set_major_formatter(as_percent())
    axes.set(xlabel=x_label, ylabel="Accuracy")
    axes.grid()
