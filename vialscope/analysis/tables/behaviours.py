"""Tables of what agents did, and of how much of the evidence they saw."""

from vialscope.analysis.behaviour.kinds import BEHAVIOURS
from vialscope.analysis.report.schema import Report
from vialscope.analysis.tables import cells
from vialscope.analysis.tables.names import ArmNames
from vialscope.analysis.tables.table import Selection, Table
from vialscope.records import DIRECT, VOTE


def behaviour_table(report: Report, names: ArmNames) -> Table:
    caption = (
        "Accuracy is compared within tasks that have rollouts both with and without the behaviour. It is an "
        "association, and no cause: an agent may zoom because it is in doubt. vialscope fork tests a cause."
    )
    table = Table("behaviours", "Accuracy with and without each behaviour", "Arm", caption)
    shown = [
        (arm.arm, each) for arm in report.arms for each in arm.behaviours if each.attempts or each.unknown
    ]
    any_unknown = any(each.unknown for _, each in shown)
    for arm, each in shown:
        did, both, with_it, without, unknown = (
            Selection("behaviour", f"{each.behaviour}/{part}", arm)
            for part in ("did", "both", "with", "without", "unknown")
        )
        row = table.add_row(names.of_arm(arm, BEHAVIOURS[each.behaviour].title))
        row.add("attempts", "Attempts", cells.count(each.attempts, did))
        row.add("tasks", "Tasks with both", cells.count(each.tasks or None, both))
        row.add("accuracy_with", "With", cells.rate(each.accuracy_with, with_it))
        row.add("accuracy_without", "Without", cells.rate(each.accuracy_without, without))
        row.add("delta", "Difference", cells.points(each.delta, both), "headline")
        row.add("ci95", "95% interval", cells.points_interval(each.ci95, both))
        if any_unknown:
            row.add("unknown", "Not known", cells.count(each.unknown, unknown))
    return table


def evidence_table(report: Report, names: ArmNames) -> Table:
    caption = "The mean share of a task's evidence boxes that an attempt saw enlarged."
    table = Table("evidence_viewed", "Evidence that the agent saw enlarged", "Arm", caption)
    agents = [arm for arm in report.arms if arm.agent not in (DIRECT, VOTE)]
    shown = {arm.arm: arm.evidence_viewed for arm in agents if arm.evidence_viewed}
    if any_unknown := any(each.unknown for each in shown.values()):
        table.caption += (
            " It is not known where a crop could not be placed on the image. The last column is over all the "
            "attempts, and takes such a crop to show no evidence."
        )
    for arm, each in shown.items():
        every, known, right, wrong, unknown = (
            Selection("evidence", part, arm) for part in ("all", "known", "right", "wrong", "unknown")
        )
        row = table.add_row(names.of_arm(arm))
        row.add("attempts", "Attempts", cells.count(each.attempts, every))
        row.add("mean", "Evidence viewed", cells.rate(each.mean, known), "headline")
        row.add("when_right", "When right", cells.rate(each.when_right, right))
        row.add("when_wrong", "When wrong", cells.rate(each.when_wrong, wrong))
        if any_unknown:
            row.add("unknown", "Not known", cells.count(each.unknown, unknown))
            row.add("at_least", "At least", cells.rate(each.at_least, every))
    return table
