"""Tables of what a cap on cost, or calling the agent only in doubt, would have given."""

from vialscope import formatting
from vialscope.analysis.report.schema import Report
from vialscope.analysis.tables import cells
from vialscope.analysis.tables.comparisons import paired_attempts
from vialscope.analysis.tables.names import ArmNames
from vialscope.analysis.tables.table import RowHeading, Selection, Table

POLICIES = {"disagree": "if rollouts disagree", "low_confidence": "if unsure", "either": "if either"}


def cost_cap_table(report: Report, names: ArmNames) -> Table:
    caption = "An attempt that cost more than the cap counts as wrong, even if it had an answer by then."
    table = Table("cost_caps", "Accuracy under a cap on an attempt's cost", "Arm", caption)
    arms = [arm for arm in report.arms if arm.cost_caps]
    for arm in arms:
        row = table.add_row(names.of_arm(arm.arm))
        for cap in arm.cost_caps:
            cell = cells.rate(cap.accuracy, Selection("under_cap", str(cap.cap_usd), arm.arm))
            row.add("accuracy", formatting.round_dollars(cap.cap_usd), cell, "shaded", str(cap.cap_usd))
    if any(arm.cost_bound for arm in arms):
        table.caption += (
            " Calls of unknown usage or price add nothing here, so some attempts may have cost more."
        )
    return table


def routing_table(report: Report, names: ArmNames) -> Table:
    caption = (
        "For one task, from the stored attempts, with no look at the reference. Checking for disagreement "
        "pays for all the direct rollouts."
    )
    table = Table("routing", "Ask directly, and call the agent only in doubt", "Call the agent", caption)
    for each in (each for each in report.comparisons if each.routing):
        pair = names.of_comparison(each).name
        routes = [
            ("never", 0.0, each.baseline_accuracy, each.baseline_spend.cost, each.baseline_spend.cost_bound),
            *((r.policy, r.escalated, r.accuracy, r.cost_per_task, r.cost_bound) for r in each.routing),
            ("always", 1.0, each.accuracy, each.spend.cost, each.spend.cost_bound),
        ]
        for policy, escalated, accuracy, cost, bound in routes:
            called, answers, paid = (
                paired_attempts(each, subset, policy)
                if policy in POLICIES
                else paired_attempts(each, "side", "arm" if escalated else "baseline")
                for subset in ("escalated", "routed_answers", "routed_spend")
            )
            when = POLICIES.get(policy, policy)
            row = table.add_row(RowHeading(f"{pair}, {when}", when, pair, each.arm, each.baseline, policy))
            row.add("escalated", "Agent called", cells.rate(escalated, called))
            row.add("accuracy", "Accuracy", cells.rate(accuracy, answers), "headline")
            row.add("cost_per_task", "Cost", cells.dollars(cost, paid, bound))
    if any(route.policy != "disagree" for each in report.comparisons for route in each.routing):
        table.caption += " Unsure is one direct reply with a confidence under 4, or none."
    table.caption += cells.bounds_key(table)
    return table
