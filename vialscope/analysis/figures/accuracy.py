"""Figures of accuracy and what lies behind it, with a row for each arm or comparison."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch

from vialscope import formatting
from vialscope.analysis.figures.style import (
    INK,
    MOST_DOMAINS,
    MUTED,
    Plot,
    as_percent,
    bars,
    colour,
    incomplete_key,
    legend,
    named_rows,
    points_scale,
    row_values,
    wrapped,
)
from vialscope.analysis.report.schema import Report
from vialscope.analysis.tables.arms import domain_table
from vialscope.analysis.tables.comparisons import OUTCOMES
from vialscope.analysis.tables.diagnosis import failure_modes_by_scheme, mode_names
from vialscope.analysis.tables.names import ArmNames
from vialscope.analysis.tables.table import RowHeading

_OUTCOME_COLOURS = ("#9aa5b1", "#009e73", "#d55e00", "#3e4c59")


def overall(report: Report, names: ArmNames) -> Iterator[Plot]:
    arms = [(arm, arm.accuracy, arm.ci95) for arm in report.arms if arm.accuracy is not None and arm.ci95]
    if not arms:
        return
    axes = named_rows(
        "Accuracy, with its 95% interval over tasks", [names.of_arm(a.arm) for a, _, _ in arms], right=0.85
    )
    agents = list(dict.fromkeys(arm.agent for arm in report.arms))
    rows, rates = range(len(arms)), [rate for _, rate, _ in arms]
    bars(axes, [0] * len(arms), rates, [colour(agents.index(arm.agent)) for arm, _, _ in arms])
    axes.hlines(
        rows, [low for _, _, (low, _) in arms], [high for _, _, (_, high) in arms], INK, linewidth=1.3
    )
    row_values(axes, [formatting.percent(rate) for rate in rates])
    _percent_scale(axes, "Mean over rollouts" + incomplete_key(report))
    yield Plot("accuracy", "arms", axes)


def differences(report: Report, names: ArmNames) -> Iterator[Plot]:
    found = [
        (each, each.delta, each.ci95) for each in report.comparisons if each.delta is not None and each.ci95
    ]
    if not found:
        return
    title = "Difference in accuracy, with its paired 95% interval"
    axes = named_rows(title, [names.of_comparison(each) for each, _, _ in found], right=0.85)
    lows, highs = zip(*(interval for _, _, interval in found), strict=True)
    fills = [colour(2) if low > 0 else colour(5) if high < 0 else MUTED for _, _, (low, high) in found]
    axes.hlines(range(len(found)), lows, highs, fills, linewidth=2)
    axes.scatter([delta for _, delta, _ in found], range(len(found)), 46, fills, zorder=3)
    points_scale(axes, [interval for _, _, interval in found], "Percentage points", report)
    row_values(axes, [formatting.points(delta) for _, delta, _ in found])
    yield Plot("differences", "comparisons", axes)


def domains(report: Report, names: ArmNames) -> Iterator[Plot]:
    table = domain_table(report, names)
    columns = [column.title for column in table.columns]
    if not 1 < len(columns) <= MOST_DOMAINS:
        return
    rates = np.array([[cell.value for cell in row.cells] for row in table.rows], dtype=float)
    headings = [wrapped(name, 13) for name in columns]
    axes = named_rows(
        table.title,
        [row.heading for row in table.rows],
        width=max(2.4, 0.95 * len(columns)),
        bottom=0.35 + 0.14 * max(heading.count("\n") for heading in headings),
    )
    edges = [np.arange(size + 1) - 0.5 for size in reversed(rates.shape)]
    axes.pcolormesh(*edges, rates, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=1.5)
    for (row, column), rate in np.ndenumerate(rates):
        text = formatting.percent(None if np.isnan(rate) else rate)
        axes.text(column, row, text, ha="center", va="center", color="white" if rate > 0.6 else INK)
    axes.set_xticks(range(len(columns)), headings, fontsize=8.5)
    axes.tick_params(length=0)
    axes.spines.bottom.set_visible(False)
    yield Plot(table.key, table.key, axes)


def pass_rates(report: Report, names: ArmNames) -> Iterator[Plot]:
    arms = [arm for arm in report.arms if arm.rollouts > 1 and arm.pass_any is not None]
    if not arms:
        return
    k = str(arms[0].rollouts) if len({arm.rollouts for arm in arms}) == 1 else "k"
    series = {
        f"every time (pass^{k})": [arm.pass_all for arm in arms],
        "on average (pass@1)": [arm.accuracy for arm in arms],
        f"at least once (pass@{k})": [arm.pass_any for arm in arms],
    }
    labels = [
        names.of_arm(
            arm.arm,
            f"k = {arm.rollouts} on {formatting.counted(arm.pass_subset, 'task')}" if arm.pass_subset else "",
        )
        for arm in arms
    ]
    axes = _dots("How often a task is right", labels, series)
    _percent_scale(axes, "Share of tasks" + incomplete_key(report))
    yield Plot("pass_at", "pass_at", axes)


def confidence(report: Report, names: ArmNames) -> Iterator[Plot]:
    stated = {arm.arm: arm.confidence for arm in report.arms if arm.confidence and arm.confidence.stated}
    if not stated:
        return
    labels = [names.of_arm(arm, "too few" * each.too_few) for arm, each in stated.items()]
    series = {
        "confidence of 3 or less": [each.low_accuracy for each in stated.values()],
        "confidence of 4 or more": [each.high_accuracy for each in stated.values()],
    }
    axes = _dots("Accuracy by stated confidence", labels, series)
    _percent_scale(axes, "Accuracy" + incomplete_key(report))
    yield Plot("confidence", "confidence", axes)


def outcomes(report: Report, names: ArmNames) -> Iterator[Plot]:
    counts = {
        names.of_comparison(each): [share * each.tasks for _, share in each.outcome_shares]
        for each in report.comparisons
        if each.kind == "tools" and each.outcome_shares
    }
    if counts:
        axes = _stacked("What tools did to each task", counts, list(OUTCOMES.values()), _OUTCOME_COLOURS)
        axes.set_xlabel("Tasks, each split by its share of right rollouts" + incomplete_key(report))
        yield Plot("outcomes", "outcomes", axes)


def failure_modes(report: Report, names: ArmNames) -> Iterator[Plot]:
    for scheme, by_arm in failure_modes_by_scheme(report).items():
        modes = mode_names(scheme, by_arm)
        counts = {
            names.of_arm(arm): [each.counts.get(code, 0) for code in modes] for arm, each in by_arm.items()
        }
        fills = [colour(index) for index in range(len(modes))]
        axes = _stacked("Failure modes, model-labelled", counts, list(modes.values()), fills)
        axes.set_xlabel("Labelled tasks with a wrong attempt" + incomplete_key(report))
        yield Plot(f"failure_modes_{scheme}", f"failure_modes_{scheme}", axes)


def _percent_scale(axes: Axes, label: str) -> None:
    axes.set_xlim(0, 1)
    axes.xaxis.set_major_formatter(as_percent())
    axes.grid(axis="x")
    axes.set_xlabel(label)


def _dots(title: str, names: Sequence[RowHeading], series: Mapping[str, Sequence[float | None]]) -> Axes:
    axes = named_rows(title, names)
    values = np.array(list(series.values()), dtype=float)
    axes.hlines(range(len(names)), np.nanmin(values, 0), np.nanmax(values, 0), "#bcc4cd", linewidth=2)
    # The shapes differ so that equal values don't hide each other.
    ends = [(colour(5), "s", 8.0), (colour(0), "o", 7.0)]
    styles = [ends[0], (INK, "|", 15.0), ends[1]] if len(series) > 2 else ends
    entries = []
    for label, row, (fill, marker, size) in zip(series, values, styles, strict=True):
        style: dict[str, Any] = {"color": fill, "marker": marker, "markersize": size, "markeredgewidth": 1.5}
        entries.append((axes.plot(row, range(len(names)), linestyle="", clip_on=False, **style)[0], label))
    legend(axes, entries)
    return axes


def _stacked(
    title: str, counts: Mapping[RowHeading, Sequence[float]], parts: Sequence[str], fills: Sequence[str]
) -> Axes:
    axes = named_rows(title, list(counts))
    numbers = np.array(list(counts.values()))
    shares = numbers / numbers.sum(1, keepdims=True)
    starts = shares.cumsum(1) - shares
    for part, fill in enumerate(fills):
        bars(axes, starts[:, part], starts[:, part] + shares[:, part], [fill])
        ink = INK if np.dot(to_rgb(fill), (0.3, 0.59, 0.11)) > 0.55 else "white"
        for row, number in enumerate(numbers[:, part]):
            label = f"{number:.1f}".removesuffix(".0")
            if shares[row, part] > 0.018 * len(label) + 0.004:
                centre = starts[row, part] + shares[row, part] / 2
                axes.text(centre, row, label, ha="center", va="center", color=ink, fontsize=8.5)
    axes.set_xlim(0, 1)
    axes.xaxis.set_major_formatter(as_percent())
    legend(axes, [(Patch(color=fill), part) for fill, part in zip(fills, parts, strict=True)])
    return axes
