"""Tables of what agents did, and of how much of the evidence they saw."""

from vialscope import formatting
from vialscope.analysis.behaviour.kinds import BEHAVIOURS
from vialscope.analysis.report.schema import Report
from vialscope.analysis.tables import cells
from vialscope.analysis.tables.cells import ArmNames
from vialscope.analysis.tables.table import Cell, Column, Selection, Table, TableRow
from vialscope.records import DIRECT, VOTE


def behaviour_table(report: Report, names: ArmNames) -> Table:
    columns = [
        Column("attempts", "Attempts"),
        Column("tasks", "Tasks with both"),
        Column("accuracy_with", "With"),
        Column("accuracy_without", "Without"),
        Column("delta", "Difference", style="headline"),
        Column("ci95", "95% interval"),
        Column("unknown", "Not known"),
    ]
    shown = [
        (arm.arm, each) for arm in report.arms for each in arm.behaviours if each.attempts or each.unknown
    ]
    if not any(each.unknown for _, each in shown):
        columns.pop()
    rows = []
    for arm, each in shown:
        did, both, with_it, without, unknown = (
            Selection("behaviour", f"{each.behaviour}/{part}", arm)
            for part in ("did", "both", "with", "without", "unknown")
        )
        figures = [
            cells.count(each.attempts, did),
            cells.count(each.tasks, both) if each.tasks else cells.BLANK,
            cells.rate(each.accuracy_with, with_it),
            cells.rate(each.accuracy_without, without),
            Cell(formatting.points(each.delta), each.delta, behind=both),
            Cell(formatting.points_range(each.ci95), interval=each.ci95, behind=both),
            cells.count(each.unknown, unknown),
        ]
        rows.append(TableRow(names.of_arm(arm, BEHAVIOURS[each.behaviour].title), figures[: len(columns)]))
    caption = (
        "Accuracy is compared within tasks that have rollouts both with and without the behaviour. It is an "
        "association, and no cause: an agent may zoom because it is in doubt. vialscope fork tests a cause."
    )
    return Table("behaviours", "Accuracy with and without each behaviour", "Arm", columns, rows, caption)


def evidence_table(report: Report, names: ArmNames) -> Table:
    columns = [
        Column("attempts", "Attempts"),
        Column("mean", "Evidence viewed", style="headline"),
        Column("when_right", "When right"),
        Column("when_wrong", "When wrong"),
        Column("unknown", "Not known"),
        Column("at_least", "At least"),
    ]
    shown = [
        (arm.arm, each)
        for arm in report.arms
        if arm.agent not in (DIRECT, VOTE) and (each := arm.evidence_viewed)
    ]
    caption = "The mean share of a task's evidence boxes that an attempt saw enlarged."
    if any(each.unknown for _, each in shown):
        caption += (
            " It is not known where a crop could not be placed on the image. The last column is over all the "
            "attempts, and takes such a crop to show no evidence."
        )
    else:
        del columns[-2:]
    rows = []
    for arm, each in shown:
        every, known, right, wrong, unknown = (
            Selection("evidence", part, arm) for part in ("all", "known", "right", "wrong", "unknown")
        )
        figures = [
            cells.count(each.attempts, every),
            cells.rate(each.mean, known),
            cells.rate(each.when_right, right),
            cells.rate(each.when_wrong, wrong),
            cells.count(each.unknown, unknown),
            cells.rate(each.at_least, every),
        ]
        rows.append(TableRow(names.of_arm(arm), figures[: len(columns)]))
    return Table("evidence_viewed", "Evidence that the agent saw enlarged", "Arm", columns, rows, caption)
