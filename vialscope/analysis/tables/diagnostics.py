"""Tables of stated confidence, behaviours, failure modes, and the agreement between judges."""

from collections.abc import Iterator

from vialscope import formatting
from vialscope.analysis.report.schema import Agreement, FailureModes, Report
from vialscope.analysis.tables import cells
from vialscope.analysis.tables.behaviours import behaviour_table, evidence_table
from vialscope.analysis.tables.blind_check import blind_check_tables
from vialscope.analysis.tables.cells import ArmNames
from vialscope.analysis.tables.table import Cell, Column, RowHeading, Selection, Table, TableRow
from vialscope.grader.failure_modes.schemes import SCHEMES

_LONGEST_QUOTE = 400


def diagnostic_tables(report: Report, names: ArmNames) -> Iterator[Table]:
    yield _confidence(report, names)
    yield behaviour_table(report, names)
    yield evidence_table(report, names)
    for scheme, by_arm in failure_modes_by_scheme(report).items():
        yield _failure_modes(scheme, by_arm, names)
    yield from blind_check_tables(report, names)
    yield _agreement(report)
    yield from (_disagreements(report, agreement) for agreement in report.agreement)


def failure_modes_by_scheme(report: Report) -> dict[str, dict[str, FailureModes]]:
    found: dict[str, dict[str, FailureModes]] = {}
    for arm in report.arms:
        for modes in arm.failure_modes:
            found.setdefault(modes.scheme, {})[arm.arm] = modes
    return found


def mode_names(scheme: str, by_arm: dict[str, FailureModes]) -> dict[str, str]:
    """Code to name, in the scheme's order."""
    known = {mode.code: mode.name for mode in SCHEMES[scheme].modes} if scheme in SCHEMES else {}
    used = {code: modes.names.get(code, code) for modes in by_arm.values() for code in modes.counts}
    return known | {code: name for code, name in used.items() if code not in known}


def _confidence(report: Report, names: ArmNames) -> Table:
    columns = [
        Column("low_accuracy", "Accuracy at ≤ 3"),
        Column("high_accuracy", "Accuracy at ≥ 4"),
        Column("high_share", "Share at ≥ 4"),
        Column("stated", "Stated"),
        Column("unstated", "Not stated"),
        Column("too_few", "Too few"),
    ]
    rows = []
    for arm in report.arms:
        if each := arm.confidence:
            low, high, stated, none = (
                Selection("confidence", at, arm.arm) for at in ("123", "45", "12345", "")
            )
            figures = [
                cells.rate(each.low_accuracy, low),
                cells.rate(each.high_accuracy, high),
                cells.rate(each.high_share, high),
                cells.count(each.stated, stated),
                cells.count(each.unstated, none),
                cells.words("yes" if each.too_few else "no"),
            ]
            rows.append(TableRow(names.of_arm(arm.arm), figures))
    caption = "Attempts, by the confidence that the model gave, from 1 (a guess) to 5 (clear)."
    return Table("confidence", "Stated confidence", "Arm", columns, rows, caption)


def _failure_modes(scheme: str, by_arm: dict[str, FailureModes], names: ArmNames) -> Table:
    modes = mode_names(scheme, by_arm)
    columns = [
        Column("labelled", "Labelled"),
        *(Column("share", name, code, "shaded") for code, name in modes.items()),
    ]
    rows = [
        TableRow(
            names.of_arm(arm),
            [
                Cell(
                    f"{each.labelled:,}/{each.wrong_tasks:,}",
                    each.labelled,
                    behind=Selection("failure_mode", scheme, arm),
                ),
                *(
                    cells.rate(
                        each.counts.get(code, 0) / each.labelled,
                        Selection("failure_mode", f"{scheme}/{code}", arm),
                    )
                    for code in modes
                ),
            ],
        )
        for arm, each in by_arm.items()
    ]
    classifiers = ", ".join(sorted({name for each in by_arm.values() for name in each.classifiers}))
    caption = (
        f"Model-labelled, by {classifiers}: one label for a task with a wrong attempt. Shares are of the "
        "labelled tasks."
    )
    if with_images := sum(each.with_images for each in by_arm.values()):
        caption += f" For {formatting.counted(with_images, 'label')} the classifier saw the images."
    return Table(
        f"failure_modes_{scheme}", f"Failure modes, model-labelled ({scheme})", "Arm", columns, rows, caption
    )


def _judges(report: Report, agreement: Agreement) -> str:
    where = f", in {agreement.run}" if len(report.runs) > 1 else ""
    return f"{agreement.judge} and {agreement.other}{where}"


def _agreement(report: Report) -> Table:
    columns = [
        Column("answers", "Answers"),
        Column("agreement", "Agreement", style="headline"),
        Column("kappa", "Cohen's kappa"),
        Column("disagreements", "Disagreements"),
    ]
    rows = []
    for each in report.agreement:
        both = Selection("also_judged", each.other, run=each.run)
        figures = [
            cells.count(each.answers, both),
            cells.rate(each.agreement, both),
            cells.number(each.kappa, both),
            cells.count(len(each.disagreements), Selection("disputed", each.other, run=each.run)),
        ]
        rows.append(TableRow(RowHeading(_judges(report, each), item=_judges(report, each)), figures))
    caption = "On the distinct answers to open questions that both judged."
    if any(each.kappa is None for each in report.agreement):
        caption += " Kappa is undefined where every verdict is the same."
    return Table("agreement", "Agreement between judges", "Judges", columns, rows, caption)


def _disagreements(report: Report, agreement: Agreement) -> Table:
    def quoted(text: str | None, behind: Selection | None = None) -> Cell:
        return Cell(formatting.shortened(text or "", _LONGEST_QUOTE), text, behind=behind)

    def said(correct: bool, reasoning: str | None) -> Cell:
        return quoted(f"{'Right' if correct else 'Wrong'}. {reasoning}".rstrip())

    columns = [
        Column("reference", "Reference", style="prose"),
        Column("candidate", "Candidate", style="prose"),
        Column("judge", agreement.judge, style="prose"),
        Column("other", agreement.other, style="prose"),
    ]
    rows = [
        TableRow(
            RowHeading(
                name := f"{each.task_id} ({each.attempts[0]})", item=f"{name}, {_judges(report, agreement)}"
            ),
            [
                quoted(each.reference),
                quoted(each.candidate, Selection("same_answer", each.attempts[0], run=agreement.run)),
                said(each.correct, each.reasoning),
                said(not each.correct, each.other_reasoning),
            ],
        )
        for each in agreement.disagreements
        if each.reference is not None
    ]
    return Table(
        "disagreements", f"Disagreements between {_judges(report, agreement)}", "Task", columns, rows
    )
