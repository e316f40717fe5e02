"""Tables of how far the run's judge agrees with other judges, and where it doesn't."""

from collections.abc import Iterator

from vialscope.analysis.metrics.agreement import Agreement
from vialscope.analysis.report.schema import Report
from vialscope.analysis.tables import cells
from vialscope.analysis.tables.table import Cell, RowHeading, Selection, Table


def agreement_table(report: Report) -> Table:
    caption = "On the distinct answers to open questions that both judged."
    table = Table("agreement", "Agreement between judges", "Judges", caption)
    for each in report.agreement:
        both, disputed = (
            Selection(subset, each.other, run=each.run) for subset in ("also_judged", "disputed")
        )
        row = table.add_row(_judges(report, each))
        row.add("answers", "Answers", cells.count(each.answers, both))
        row.add("agreement", "Agreement", cells.rate(each.agreement, both), "headline")
        row.add("kappa", "Cohen's kappa", cells.number(each.kappa, both))
        row.add("disagreements", "Disagreements", cells.count(len(each.disagreements), disputed))
    if any(each.kappa is None for each in report.agreement):
        table.caption += " Kappa is undefined where every verdict is the same."
    return table


def disagreement_tables(report: Report) -> Iterator[Table]:
    for agreement in report.agreement:
        judges = _judges(report, agreement)
        table = Table("disagreements", f"Disagreements between {judges}", "Task")
        for each in (each for each in agreement.disagreements if each.reference is not None):
            name = f"{each.task_id} ({each.attempts[0]})"
            same_answer = Selection("same_answer", each.attempts[0], run=agreement.run)
            row = table.add_row(RowHeading(name, item=f"{name}, {judges}"))
            row.add("reference", "Reference", _quote(each.reference), "prose")
            row.add("candidate", "Candidate", _quote(each.candidate, same_answer), "prose")
            row.add("judge", agreement.judge, _verdict(each.correct, each.reasoning), "prose")
            row.add("other", agreement.other, _verdict(not each.correct, each.other_reasoning), "prose")
        yield table


def _judges(report: Report, agreement: Agreement) -> str:
    where = f", in {agreement.run}" if len(report.runs) > 1 else ""
    return f"{agreement.judge} and {agreement.other}{where}"


def _verdict(correct: bool, reasoning: str | None) -> Cell:
    return _quote(f"{'Right' if correct else 'Wrong'}. {reasoning}".rstrip())


def _quote(text: str | None, selection: Selection | None = None) -> Cell:
    return cells.words(text, selection, longest=400)
