"""Tables of two arms side by side."""

from vialscope import formatting
from vialscope.analysis.metrics.comparisons import Comparison, MeanSpend
from vialscope.analysis.report.schema import Report
from vialscope.analysis.tables import cells
from vialscope.analysis.tables.names import ArmNames
from vialscope.analysis.tables.table import Cell, Selection, Table

OUTCOMES = {
    "right_both": "Right both ways",
    "rescued": "Rescued by tools",
    "broken": "Broken by tools",
    "wrong_both": "Wrong both ways",
}


def paired_attempts(comparison: Comparison, subset: str = "paired", value: str = "") -> Selection:
    return Selection(subset, value, comparison.arm, comparison.baseline)


def difference_table(report: Report, names: ArmNames) -> Table:
    caption = "On the tasks that both arms have scored. Tokens and cost are multiples of the second arm's."
    table = Table("comparisons", "Difference in accuracy", "Comparison", caption)
    several = len(report.comparisons) > 1
    for each in report.comparisons:
        both = paired_attempts(each)
        row = table.add_row(names.of_comparison(each))
        row.add("delta", "Points", cells.points(each.delta, both), "headline")
        row.add("ci95", "Paired 95% CI", cells.points_interval(each.ci95, both))
        row.add("p_value", "p", cells.p_value(each.p_value, both))
        if several:
            row.add("p_adjusted", "Holm p", cells.p_value(each.p_adjusted, both))
        row.add("token_ratio", "Tokens", cells.times(each.token_ratio, both, each.token_ratio_bound))
        row.add("cost_ratio", "Cost", cells.times(each.cost_ratio, both, each.cost_ratio_bound))
    if several:
        table.caption += " Holm p allows for the number of comparisons."
    table.caption += cells.bounds_key(table)
    return table


def both_sides_table(report: Report, names: ArmNames) -> Table:
    caption = (
        "The baseline is the second arm. Tokens and cost are for one attempt. The last column is the "
        "smallest true difference, in points, that such a run finds four times in five."
    )
    table = Table("paired", "Both sides of each comparison", "Comparison", caption)
    for each in report.comparisons:
        both, detectable = paired_attempts(each), each.detectable_delta
        ours, theirs = paired_attempts(each, "side", "arm"), paired_attempts(each, "side", "baseline")
        row = table.add_row(names.of_comparison(each))
        row.add("tasks", "Tasks", cells.count(each.tasks, both))
        row.add("baseline_accuracy", "Baseline accuracy", cells.rate(each.baseline_accuracy, theirs))
        row.add("accuracy", "Accuracy", cells.rate(each.accuracy, ours))
        row.add("baseline_tokens_per_attempt", "Baseline tokens", _tokens(each.baseline_spend, theirs))
        row.add("tokens_per_attempt", "Tokens", _tokens(each.spend, ours))
        row.add("baseline_cost_per_attempt", "Baseline cost", _cost(each.baseline_spend, theirs))
        row.add("cost_per_attempt", "Cost", _cost(each.spend, ours))
        text = "nothing" if detectable is None else f"±{detectable * 100:.1f}"
        row.add("detectable_delta", "Could detect", Cell(text, detectable, both))
    return table


def _tokens(spend: MeanSpend, selection: Selection) -> Cell:
    return cells.tokens(spend.tokens, selection, spend.tokens_bound)


def _cost(spend: MeanSpend, selection: Selection) -> Cell:
    return cells.dollars(spend.cost, selection, spend.cost_bound)


def outcome_table(report: Report, names: ArmNames) -> Table:
    caption = (
        "In tasks. One that goes from 1 of 2 rollouts right to 2 of 2 is half rescued, so rescued less "
        "broken is the gain. Rescued tasks are the perception gap, and those wrong both ways the "
        "interpretation gap."
    )
    table = Table("outcomes", "What tools did to each task", "Comparison", caption)
    for each in report.comparisons:
        if each.kind == "tools" and each.outcome_shares:
            row = table.add_row(names.of_comparison(each))
            for key, share in each.outcome_shares:
                tasks, with_outcome = share * each.tasks, paired_attempts(each, "outcome", key)
                text = f"{tasks:,.1f}".removesuffix(".0") + f" ({formatting.percent(share)})"
                row.add(key, OUTCOMES[key], Cell(text, round(tasks, 9), with_outcome))
    return table
