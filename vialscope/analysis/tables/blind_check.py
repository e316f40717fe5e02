"""Tables of the user's blind check of the judge."""

from collections.abc import Iterator

from vialscope import formatting
from vialscope.analysis.report.schema import BlindCheck, BlindStratum, Report
from vialscope.analysis.tables import cells
from vialscope.analysis.tables.cells import ArmNames
from vialscope.analysis.tables.table import Cell, Column, RowHeading, Selection, Table, TableRow


def blind_check_tables(report: Report, names: ArmNames) -> Iterator[Table]:
    yield _agreement(report)
    yield _corrected(report, names)


def _agreement(report: Report) -> Table:
    columns = [
        Column("answers", "Answers"),
        Column("checked", "Checked"),
        Column("overturned", "Overturned"),
        Column("agreement", "Agreement", style="headline"),
        Column("ci95", "95% CI"),
    ]
    rows = [row for check in report.blind_checks for row in _agreement_rows(report, check)]
    caption = (
        "A random sample of the distinct answers to open questions, judged by the user without seeing the "
        "judge's verdict or the arm. The agreement on all weighs each kind by its number of answers."
    )
    if left := sum(check.not_counted for check in report.blind_checks):
        caption += (
            f" The run's answers or verdicts have changed, so {formatting.counted(left, 'blind verdict')} "
            "will count here only when you have checked the new answers that come before them."
        )
    return Table("blind_check", "Blind check of the judge", "The judge's verdict", columns, rows, caption)


def _agreement_rows(report: Report, check: BlindCheck) -> Iterator[TableRow]:
    group = f"{check.judge}, in {check.run}" if len(report.runs) > 1 else check.judge
    parts = {"right": check.judged_right, "wrong": check.judged_wrong}
    both = BlindStratum(
        **{name: count + getattr(check.judged_wrong, name) for name, count in check.judged_right}
    )
    for verdict, part in {**parts, "all": both}.items():
        answers, checked, overturned = (
            Selection(subset, verdict, run=check.run) for subset in ("judged", "blind_checked", "overturned")
        )
        agreement = (
            check.agreement if part is both else 1 - part.overturned / part.checked if part.checked else None
        )
        interval = check.ci95 if part is both else None
        figures = [
            cells.count(part.answers, answers),
            cells.count(part.checked, checked),
            cells.count(part.overturned, overturned),
            cells.rate(agreement, checked),
            Cell(formatting.percent_range(interval), interval=interval, behind=checked),
        ]
        yield TableRow(RowHeading(f"{group}, {verdict}", verdict, group, item=f"{group}, {verdict}"), figures)


def _corrected(report: Report, names: ArmNames) -> Table:
    columns = [
        Column("checked", "Checked"),
        Column("judge_accuracy", "By the judge"),
        Column("corrected", "Corrected", style="headline"),
        Column("ci95_judge", "CI, these attempts"),
        Column("ci95", "CI, other tasks"),
    ]
    arms = [arm for check in report.blind_checks for arm in check.arms]
    rows = []
    for arm in arms:
        scored = Selection("scored", arm=arm.arm)
        figures = [
            cells.count(arm.checked, Selection("blind_checked", "all", arm.arm)),
            cells.rate(arm.judge_accuracy, scored),
            cells.rate(arm.corrected, scored),
            *(
                Cell(formatting.percent_range(interval), interval=interval, behind=scored)
                for interval in (arm.ci95_judge, arm.ci95)
            ),
        ]
        rows.append(TableRow(names.of_arm(arm.arm), figures))
    caption = (
        "What the accuracy would be had the user judged every answer, from the arm's own checked answers. "
        "The first 95% interval is for these very attempts, and the second for other tasks like these."
    )
    if any(arm.corrected is None for arm in arms):
        caption += " An arm needs a checked answer that the judge called right, and one that it called wrong."
    return Table("corrected", "Accuracy corrected for the judge's errors", "Arm", columns, rows, caption)
