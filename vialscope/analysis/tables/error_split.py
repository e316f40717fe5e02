"""The table that splits an arm's errors into finding, reading and reasoning."""

from dataclasses import replace

from vialscope.analysis.report.schema import Report
from vialscope.analysis.tables import cells
from vialscope.analysis.tables.names import ArmNames
from vialscope.analysis.tables.table import Cell, Table, on_shared_tasks


def error_split_table(report: Report, names: ArmNames) -> Table:
    sizes = sorted({split.tasks for split in report.error_split})
    caption = (
        "Finding is what crops of the evidence put right, reading is what the readings put right beyond "
        "that, and reasoning is what stays wrong even with the readings. A part below zero means that the "
        f"help did harm. Tasks scored in every variant: {', '.join(f'{size:,}' for size in sizes)}."
    )
    table = Table("error_split", "Where the errors come from", "Arm", caption)
    for split in report.error_split:
        base, evidence, readings = split.arm, split.evidence_arm, split.readings_arm
        for part, effect, arm, baseline in (
            ("all errors", split.errors, base, None),
            ("finding", split.finding, evidence, base),
            ("reading", split.reading, readings, evidence),
            ("finding and reading", None if split.finding else split.seeing, readings, base),
            ("reasoning", split.reasoning, readings, None),
        ):
            if effect is None or arm is None:
                continue
            shared = on_shared_tasks(list(filter(None, (base, evidence, readings))), arm, baseline)
            row = table.add_row(replace(names.of_arm(base, part), arm=arm, baseline=baseline or ""))
            row.add("delta", "Points", _without_plus(cells.points(effect.delta, shared)), "headline")
            row.add("ci95", "95% CI", _without_plus(cells.points_interval(effect.ci95, shared)))
    return table


def _without_plus(cell: Cell) -> Cell:
    return replace(cell, text=cell.text.replace("+", ""))
