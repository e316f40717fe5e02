"""The table of references that may be wrong."""

from vialscope.analysis.report.schema import Report
from vialscope.analysis.tables.table import Cell, Column, RowHeading, Selection, Table, TableRow
from vialscope.formatting import shortened

_LONGEST_QUOTE = 36


def suspects_table(report: Report, most: int | None = None) -> Table:
    columns = [
        Column("reference", "Reference", style="words"),
        Column("answer", "Their answer", style="words"),
        Column("attempts", "Attempts"),
    ]
    suspects = sorted(report.suspect_references, key=lambda one: (-one.attempts / one.scored, -one.attempts))
    rows = [
        TableRow(
            RowHeading(name := shortened(one.task_id, _LONGEST_QUOTE), item=name),
            [
                Cell(shortened(one.reference, _LONGEST_QUOTE), one.reference),
                Cell(
                    shortened(one.answer, _LONGEST_QUOTE),
                    one.answer,
                    behind=(agreeing := Selection("suspect", one.task_id, run=one.run)),
                ),
                Cell(f"{one.attempts:,}/{one.scored:,}", one.attempts, behind=agreeing),
            ],
        )
        for one in suspects[:most]
    ]
    caption = (
        "Every arm mostly gave one other answer. If the reference is wrong, correct it and run with --amend."
    )
    if len(rows) < len(suspects):
        caption += f" The full report lists all {len(suspects):,}."
    return Table("suspect_references", "Suspect references", "Task", columns, rows, caption)
