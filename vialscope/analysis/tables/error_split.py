"""The table that splits an arm's errors into finding, reading and reasoning."""

from collections.abc import Iterator
from dataclasses import replace

from vialscope import formatting
from vialscope.analysis.report.schema import Effect, ErrorSplit, Report
from vialscope.analysis.tables.cells import ArmNames
from vialscope.analysis.tables.table import Cell, Column, Table, TableRow, on_shared_tasks


def error_split_table(report: Report, names: ArmNames) -> Table:
    columns = [Column("delta", "Points", style="headline"), Column("ci95", "95% CI")]
    rows = [row for split in report.error_split for row in _rows(split, names)]
    sizes = sorted({split.tasks for split in report.error_split})
    caption = (
        "Finding is what crops of the evidence put right, reading is what the readings put right beyond "
        "that, and reasoning is what stays wrong even with the readings. A part below zero means that the "
        f"help did harm. Tasks scored in every variant: {', '.join(f'{size:,}' for size in sizes)}."
    )
    return Table("error_split", "Where the errors come from", "Arm", columns, rows, caption)


def _rows(split: ErrorSplit, names: ArmNames) -> Iterator[TableRow]:
    base, evidence, readings = split.arm, split.evidence_arm, split.readings_arm
    parts: dict[str, tuple[Effect | None, str | None, str | None]] = {
        "all errors": (split.errors, base, None),
        "finding": (split.finding, evidence, base),
        "reading": (split.reading, readings, evidence),
        "finding and reading": (None if split.finding else split.seeing, readings, base),
        "reasoning": (split.reasoning, readings, None),
    }
    for part, (effect, arm, baseline) in parts.items():
        if effect is None or arm is None:
            continue
        behind = on_shared_tasks(list(filter(None, (base, evidence, readings))), arm, baseline)
        low, high = (_points(edge) for edge in effect.ci95)
        figures = [
            Cell(_points(effect.delta), effect.delta, behind=behind),
            Cell(f"{low} to {high}", interval=effect.ci95, behind=behind),
        ]
        yield TableRow(replace(names.of_arm(base, part), arm=arm, baseline=baseline or ""), figures)


def _points(share: float) -> str:
    return formatting.points(share).removeprefix("+")
