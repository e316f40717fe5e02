"""The table that a paper prints: a row for each model, with direct beside each agent."""

from collections import Counter
from dataclasses import dataclass, field, replace

from vialscope import formatting
from vialscope.analysis.metrics.arms import ArmReport
from vialscope.analysis.metrics.comparisons import Comparison
from vialscope.analysis.report.schema import Report
from vialscope.analysis.study import BASE, display_name
from vialscope.analysis.tables import cells
from vialscope.analysis.tables.comparisons import paired_attempts
from vialscope.analysis.tables.names import ArmNames
from vialscope.analysis.tables.table import Cell, RowHeading, Selection, Table
from vialscope.records import DIRECT, IMPORTED


@dataclass
class _ModelRow:
    arms: dict[str, ArmReport]  # by agent, with direct first if there is one
    gains: dict[str, Comparison] = field(default_factory=dict)  # over direct, by agent

    @property
    def model(self) -> str:
        return _model_of(next(iter(self.arms.values())))


def model_table(report: Report, names: ArmNames) -> Table:
    caption = (
        "Accuracy when asked directly and with each agent. After each agent come its points over direct, and "
        "its tokens and cost as multiples of direct's, on the tasks that both have scored."
    )
    table = Table("models", "By model", "Model", caption)
    imported = [arm for arm in report.arms if arm.agent == IMPORTED]
    agents = dict.fromkeys(arm.agent for arm in report.arms if arm.agent not in (DIRECT, IMPORTED))
    models = _model_rows(report) if len(report.arms) > 1 else []
    uses = Counter(each.model for each in models)
    for each in models:
        name = each.model
        if uses[name] > 1:
            name += f", in {' and '.join(dict.fromkeys(arm.run for arm in each.arms.values()))}"
        mark = names.incomplete_mark(*(arm.arm for arm in each.arms.values()))
        row = table.add_row(RowHeading(name + mark, item=name))
        for arm in imported:  # they come first, so that a table that is split shows them beside direct
            row.add(
                "accuracy", arm.arm + names.incomplete_mark(arm.arm), _with_interval(arm), "headline", arm.arm
            )
        row.add("direct_accuracy", "Direct", _accuracy(each.arms.get(DIRECT)), "headline", DIRECT)
        for agent in agents:
            delta, tokens, cost = _gain_cells(each.gains.get(agent))
            row.add("accuracy", agent, _accuracy(each.arms.get(agent)), "headline", agent)
            row.add("delta", "Points", delta, item=agent)
            row.add("token_ratio", "Tokens", tokens, item=agent)
            row.add("cost_ratio", "Cost", cost, item=agent)
    if imported:
        table.caption += (
            f" Every row repeats {' and '.join(arm.arm for arm in imported)}: the accuracy of imported "
            "answers, on the tasks that they cover, with its 95% interval."
        )
    table.caption += cells.bounds_key(table) + ("" if report.is_complete else " * Incomplete.")
    return table


def _model_rows(report: Report) -> list[_ModelRow]:
    """Each has at most one arm of each agent, and those arms share a direct arm or have none."""
    arms = {arm.arm: arm for arm in report.arms}
    rows = [_ModelRow({DIRECT: arm}) for arm in report.arms if arm.agent == DIRECT]

    def place(arm: ArmReport, direct: ArmReport | None) -> _ModelRow:
        for row in rows:
            is_of_its_model = row.arms.get(DIRECT) is direct and (direct or row.model == _model_of(arm))
            if is_of_its_model and arm.agent not in row.arms:
                break
        else:
            rows.append(row := _ModelRow({DIRECT: direct} if direct else {}))
        row.arms[arm.agent] = arm
        return row

    gains = [each for each in report.comparisons if each.kind in ("tools", "no_tools")]
    for gain in gains:
        place(arms[gain.arm], arms[gain.baseline]).gains[arms[gain.arm].agent] = gain
    compared = {gain.arm for gain in gains}
    for arm in report.arms:
        if arm.agent not in (DIRECT, IMPORTED) and arm.arm not in compared:
            place(arm, None)
    return rows


def _model_of(arm: ArmReport) -> str:
    return display_name(arm.label, arm.model) + ("" if arm.variant == BASE else f"+{arm.variant}")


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
    both = paired_attempts(gain)
    return [
        cells.points(gain.delta, both),
        cells.times(gain.token_ratio, both, gain.token_ratio_bound),
        cells.times(gain.cost_ratio, both, gain.cost_ratio_bound),
    ]
