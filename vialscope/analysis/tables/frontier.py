"""Accuracy against cost, and whether a cheaper arm would do."""

from vialscope import formatting
from vialscope.analysis.report.schema import Report
from vialscope.analysis.tables import cells
from vialscope.analysis.tables.names import ArmNames
from vialscope.analysis.tables.table import Remark, Remarks, Selection, Table

_LARGE_LOSS = 0.1  # of accuracy; an interval that allows more doesn't show that an arm is as good


def frontier_table(report: Report, names: ArmNames) -> Table:
    caption = (
        "For one attempt. On the frontier, no other arm with the same tasks is as cheap and as accurate."
    )
    table = Table("frontier", "Accuracy against cost", "Arm", caption)
    for arm in report.arms:
        scored = Selection("scored", arm=arm.arm)
        row = table.add_row(names.of_arm(arm.arm))
        row.add("cost_per_attempt", "Cost", cells.dollars(arm.cost_per_attempt, scored, arm.cost_bound))
        output = cells.tokens(arm.output_tokens_per_attempt, scored, arm.tokens_bound)
        row.add("output_tokens_per_attempt", "Output tokens", output)
        row.add("accuracy", "Accuracy", cells.rate(arm.accuracy, scored))
        row.add("on_frontier", "On the frontier", cells.yes_or_no(arm.on_frontier), "headline")
    table.caption += cells.bounds_key(table)
    if any(arm.on_frontier is None and arm.cost_bound for arm in report.arms):
        table.caption += " An arm with much of its cost unknown is not ranked."
    return table


def cheapest_remarks(report: Report, names: ArmNames) -> Remarks:
    remarks = []
    accuracies = {arm.arm: formatting.percent(arm.accuracy) for arm in report.arms}
    for each in report.cheapest:
        arm, best = names.full(each.arm), names.full(each.best)
        if each.difference is None:
            text = f"{arm} is the most accurate arm, and every cheaper one is clearly worse."
        else:
            text = (
                f"{arm} ({accuracies[each.arm]}) is the cheapest arm not shown to be worse than the best, "
                f"{best} ({accuracies[each.best]}): {formatting.points(each.difference.delta)} points "
                f"({formatting.points_range(each.difference.ci95)}), "
                f"at {formatting.times(each.cost_ratio)} its cost."
            )
            if each.difference.ci95[0] < -_LARGE_LOSS:
                text = f"Too few tasks to choose: a cheaper arm may be much worse. {text}"
        remarks.append(Remark(text))
    return Remarks("cheapest", "Would a cheaper arm do?", {"": remarks})
