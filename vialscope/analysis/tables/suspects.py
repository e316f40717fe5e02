"""The table of references that may be wrong."""

from vialscope.analysis.report.schema import Report
from vialscope.analysis.tables import cells
from vialscope.analysis.tables.table import Selection, Table


def suspect_table(report: Report, most: int | None = None) -> Table:
    caption = (
        "Every arm mostly gave one other answer. If the reference is wrong, correct it and run with --amend."
    )
    table = Table("suspect_references", "Suspect references", "Task", caption)
    suspects = sorted(report.suspect_references, key=lambda one: (-one.attempts / one.scored, -one.attempts))
    for one in suspects[:most]:
        agreeing = Selection("suspect", one.task_id, run=one.run)
        row = table.add_row(cells.words(one.task_id).text)
        row.add("reference", "Reference", cells.words(one.reference), "words")
        row.add("answer", "Their answer", cells.words(one.answer, agreeing), "words")
        row.add("attempts", "Attempts", cells.out_of(one.attempts, one.scored, agreeing))
    if len(table.rows) < len(suspects):
        table.caption += f" The full report lists all {len(suspects):,}."
    return table
