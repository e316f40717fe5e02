"""The table that a paper prints: a row for each model, with direct beside each agent."""

from collections import Counter
from dataclasses import replace

from vialscope import formatting
from vialscope.analysis.report.schema import ArmReport, Comparison, Report
from vialscope.analysis.study import BASE, marked
from vialscope.analysis.tables import cells
from vialscope.analysis.tables.summary import paired
from vialscope.analysis.tables.table import Cell, Column, RowHeading, Selection, Table, TableRow
from vialscope.records import DIRECT, IMPORTED


def model_table(report: Report) -> Table:
    arms = {arm.arm: arm for arm in report.arms}
    gains = [each for each in report.comparisons if each.kind in ("tools", "no_tools")]
    compared = {each.arm for each in gains}
    # Each row is a direct arm, or none, with at most one arm of each agent.
    rows: list[tuple[ArmReport | None, dict[str, tuple[ArmReport, Comparison | None]]]] = [
        (arm, {}) for arm in report.arms if arm.agent == DIRECT
    ]
    others = [(arms[each.arm], each) for each in gains]
    for arm, gain in [
        *others,
        *((a, None) for a in report.arms if a.agent not in (DIRECT, IMPORTED) and a.arm not in compared),
    ]:
        direct = arms[gain.baseline] if gain else None
        fitting = (
            agents
            for baseline, agents in rows
            if baseline is direct
            and arm.agent not in agents
            and (direct or all(_model(other) == _model(arm) for other, _ in agents.values()))
        )
        if (agents := next(fitting, None)) is None:
            rows.append((direct, agents := {}))
        agents[arm.agent] = arm, gain

    imported = [arm for arm in report.arms if arm.agent == IMPORTED]
    agent_names = list(dict.fromkeys(arm.agent for arm in report.arms if arm.agent not in (DIRECT, IMPORTED)))
    # They come first, so that a table that is split shows them beside direct.
    columns = [
        Column("accuracy", arm.arm + " *" * (not arm.complete), arm.arm, "headline") for arm in imported
    ]
    columns += [Column("direct_accuracy", "Direct", DIRECT, "headline")]
    for agent in agent_names:
        columns += [
            Column("accuracy", agent, agent, "headline"),
            Column("delta", "Points", agent),
            Column("token_ratio", "Tokens", agent),
            Column("cost_ratio", "Cost", agent),
        ]
    members = [
        [*([direct] if direct else []), *(arm for arm, _ in agents.values())] for direct, agents in rows
    ]
    uses = Counter(_model(each[0]) for each in members)
    table_rows = []
    for (direct, agents), row_arms in zip(rows, members, strict=True):
        name = _model(row_arms[0])
        if uses[name] > 1:
            name += f", in {' and '.join(dict.fromkeys(arm.run for arm in row_arms))}"
        figures = [*map(_with_interval, imported), _accuracy(direct)]
        for agent in agent_names:
            helped, gain = agents.get(agent, (None, None))
            figures += [_accuracy(helped), *_gain_cells(gain)]
        mark = "" if all(arm.complete for arm in row_arms) else " *"
        table_rows.append(TableRow(RowHeading(name + mark, item=name), figures))
    caption = (
        "Accuracy when asked directly and with each agent. After each agent, its difference from direct, and "
        "its tokens and cost as multiples of direct's, on the tasks that both have scored."
    )
    if imported:
        caption += (
            f" The baseline in every row is {' and '.join(arm.arm for arm in imported)}: the accuracy of "
            "imported answers, on the tasks that they cover, with its 95% interval."
        )
    caption += cells.bounds_key(cell for row in table_rows for cell in row.cells)
    caption += "" if all(arm.complete for arm in report.arms) else " * Incomplete."
    return Table("models", "By model", "Model", columns, table_rows if len(arms) > 1 else [], caption)


def _model(arm: ArmReport) -> str:
    return marked(arm.label, arm.model) + ("" if arm.variant == BASE else f"+{arm.variant}")


def _accuracy(arm: ArmReport | None) -> Cell:
    return cells.rate(arm.accuracy, Selection("scored", arm=arm.arm)) if arm else cells.BLANK


def _with_interval(arm: ArmReport) -> Cell:
    cell = _accuracy(arm)
    if arm.ci95 is None:
        return cell
    return replace(cell, text=f"{cell.text} ({formatting.percent_range(arm.ci95)})", interval=arm.ci95)


def _gain_cells(gain: Comparison | None) -> list[Cell]:
    if gain is None:
        return [cells.BLANK] * 3
    return [
        Cell(formatting.points(gain.delta), gain.delta, behind=paired(gain)),
        cells.times(gain.token_ratio, gain.token_ratio_bound, paired(gain)),
        cells.times(gain.cost_ratio, gain.cost_ratio_bound, paired(gain)),
    ]
