"""Tables of the user's blind check of the judge."""

from vialscope import formatting
from vialscope.analysis.metrics.blind_check import BlindStratum
from vialscope.analysis.report.schema import Report
from vialscope.analysis.tables import cells
from vialscope.analysis.tables.names import ArmNames
from vialscope.analysis.tables.table import RowHeading, Selection, Table


def agreement_table(report: Report) -> Table:
    caption = (
        "A random sample of the distinct answers to open questions, judged by the user without seeing the "
        "judge's verdict or the arm. The agreement on all weighs each kind by its number of answers."
    )
    table = Table("blind_check", "Blind check of the judge", "The judge's verdict", caption)
    for check in report.blind_checks:
        judge = f"{check.judge}, in {check.run}" if len(report.runs) > 1 else check.judge
        right, wrong = check.judged_right, check.judged_wrong
        both = BlindStratum(**{name: count + getattr(wrong, name) for name, count in right})
        for verdict, stratum, agreement, interval in (
            ("right", right, right.agreement, None),
            ("wrong", wrong, wrong.agreement, None),
            ("all", both, check.agreement, check.ci95),
        ):
            answers, checked, overturned = (
                Selection(subset, verdict, run=check.run)
                for subset in ("judged", "blind_checked", "overturned")
            )
            name = f"{judge}, {verdict}"
            row = table.add_row(RowHeading(name, verdict, judge, item=name))
            row.add("answers", "Answers", cells.count(stratum.answers, answers))
            row.add("checked", "Checked", cells.count(stratum.checked, checked))
            row.add("overturned", "Overturned", cells.count(stratum.overturned, overturned))
            row.add("agreement", "Agreement", cells.rate(agreement, checked), "headline")
            row.add("ci95", "95% CI", cells.rate_interval(interval, checked))
    if left := sum(check.not_counted for check in report.blind_checks):
        table.caption += (
            f" The run's answers or verdicts have changed, so {formatting.counted(left, 'blind verdict')} "
            "will count here only when you have checked the new answers that come before them."
        )
    return table


def corrected_table(report: Report, names: ArmNames) -> Table:
    caption = (
        "What the accuracy would be had the user judged every answer, from the arm's own checked answers. "
        "The first 95% interval is for these very attempts, and the second for other tasks like these."
    )
    table = Table("corrected", "Accuracy corrected for the judge's errors", "Arm", caption)
    arms = [arm for check in report.blind_checks for arm in check.arms]
    for arm in arms:
        scored = Selection("scored", arm=arm.arm)
        row = table.add_row(names.of_arm(arm.arm))
        row.add("checked", "Checked", cells.count(arm.checked, Selection("blind_checked", "all", arm.arm)))
        row.add("judge_accuracy", "By the judge", cells.rate(arm.judge_accuracy, scored))
        row.add("corrected", "Corrected", cells.rate(arm.corrected, scored), "headline")
        row.add("ci95_judge", "CI, these attempts", cells.rate_interval(arm.ci95_judge, scored))
        row.add("ci95", "CI, other tasks", cells.rate_interval(arm.ci95, scored))
    if any(arm.corrected is None for arm in arms):
        table.caption += (
            " An arm needs a checked answer that the judge called right, and one that it called wrong."
        )
    return table
