"""The tables that end every run, and open every report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from vialscope import formatting
from vialscope.analysis.cost.money import cost_bound, tokens_bound, tokens_of
from vialscope.analysis.report.schema import ArmReport, Comparison, Note, Report, RunReport
from vialscope.analysis.tables import cells
from vialscope.analysis.tables.attribution import ablated, attribution_blocks, cheapest_remarks
from vialscope.analysis.tables.cells import ArmNames
from vialscope.analysis.tables.error_split import error_split_table
from vialscope.analysis.tables.rules import rule_tables
from vialscope.analysis.tables.suspects import suspects_table
from vialscope.analysis.tables.table import (
    Block,
    Cell,
    Column,
    Remark,
    Remarks,
    Selection,
    Table,
    TableRow,
)
from vialscope.records import RULES

PURPOSES = {
    "scored": "scored attempts",
    "unscored": "unscored attempts",
    "abandoned": "abandoned attempts",
    "fork": "forks",
    "other_tasks": "tasks left out",
    "judge": "judge",
    "classifier": "classifier",
    "preflight": "preflight",
}

_BEHIND_NOTES: dict[str, tuple[str, str]] = {
    "incomplete": ("unscored", ""),
    "error": ("error", ""),
    "ungraded": ("ungraded", ""),
    "no_response": ("status", "no_response"),
    "no_answer": ("status", "no_answer"),
    "invalid": ("invalid", ""),
    "limit": ("status", "limit"),
}


def summary_blocks(report: Report) -> list[Block]:
    names = ArmNames(report)
    cheapest = cheapest_remarks(report, names) if ablated(report) else []
    suspects = [suspects_table(report, most=10)] if report.suspect_references else []
    return [
        *headline_tables(report),
        *attribution_blocks(report, names),
        *cheapest,
        *suspects,
        *closing_remarks(report),
    ]


def headline_tables(report: Report) -> list[Table]:
    names = ArmNames(report)
    by_domain = _accuracy_by("domain", {arm.arm: arm.by_domain for arm in report.arms}, names)
    by_domain = replace(by_domain, caption=_domain_sizes(report))
    tables = [
        _arms(report, names),
        _comparisons(report, names),
        error_split_table(report, names),
        by_domain,
        *rule_tables(report, names),
    ]
    return [table for table in tables if table.rows and table.columns]


def category_table(report: Report, names: ArmNames) -> Table:
    return _accuracy_by("category", {arm.arm: arm.by_category for arm in report.arms}, names)


def column_tables(report: Report, names: ArmNames) -> list[Table]:
    columns = dict.fromkeys(column for arm in report.arms for column in arm.by_column)
    return [
        _accuracy_by(column, {arm.arm: arm.by_column[column] for arm in report.arms}, names)
        for column in columns
        if column not in ("domain", "category")
    ]


def closing_remarks(report: Report) -> list[Remarks]:
    names = ArmNames(report)
    about: dict[str, list[Remark]] = {"": []}
    subjects: dict[Remark, list[str]] = {}
    for note in report.notes:
        subject = names.pair(note.arm, note.baseline) if note.arm and note.baseline else ""
        subject = subject or (names.full(note.arm) if note.arm else "")
        subjects.setdefault(Remark(note.text, _behind(note)), []).append(subject)
    # A note that holds for many is given once.
    for remark, whose in subjects.items():
        is_of_all = whose == [names.full(arm.arm) for arm in report.arms]
        for subject in whose if len(whose) < 3 else ["Each arm" if is_of_all else ", ".join(whose)]:
            about.setdefault(subject, []).append(remark)
    notes = Remarks(
        "notes", "What qualifies these figures", {key: each for key, each in about.items() if each}
    )
    runs = {
        run.run if len(report.runs) > 1 else "": [
            Remark(
                _spend(run),
                Selection("spend", "total", run=run.run, sort="cost") if run.total.calls else None,
            ),
            Remark(_verdicts(run)),
        ]
        for run in report.runs
    }
    return [*([notes] if report.notes else []), Remarks("runs", "Spend and verdicts", runs)]


def _behind(note: Note) -> Selection | None:
    if note.arm is None or note.kind not in _BEHIND_NOTES:
        return None
    return Selection(*_BEHIND_NOTES[note.kind], arm=note.arm)


def _arms(report: Report, names: ArmNames) -> Table:
    rollouts = {arm.rollouts for arm in report.arms if arm.attempts}
    k = str(max(rollouts)) if len(rollouts) == 1 else "k"
    columns = [
        Column("accuracy", "Accuracy", style="headline"),
        Column("ci95", "95% CI"),
        Column("rollouts", "k"),
        Column("pass_any", f"pass@{k}"),
        Column("pass_all", f"pass^{k}"),
        Column("tokens_per_attempt", "Tokens"),
        Column("cost_per_attempt", "Cost"),
    ]
    hidden = {"k": (), "1": ("rollouts", "pass_any", "pass_all")}.get(k, ("rollouts",))
    shown = [index for index, column in enumerate(columns) if column.key not in hidden]
    rows = []
    for arm in report.arms:
        row = _arm_cells(arm)
        rows.append(TableRow(names.of_arm(arm.arm), [row[index] for index in shown]))
    tasks = {arm.tasks for arm in report.arms if arm.attempts}
    size = f"{formatting.counted(max(tasks), 'task')}, " if len(tasks) == 1 else ""
    if any(arm.attempts < arm.tasks * arm.rollouts for arm in report.arms):
        size += "at most " if size else "At most "
    size += (
        formatting.counted(int(k), "rollout") + " each. "
        if k != "k"
        else "k rollouts each, where k is the arm's own. "
    )
    caption = f"{size}The interval is for other tasks like these. Tokens and cost are for one attempt."
    if any(arm.pass_subset for arm in report.arms):
        caption += f" pass@{k} and pass^{k} cover only the tasks with {k} scored rollouts."
    caption += cells.bounds_key(cell for row in rows for cell in row.cells)
    caption += (
        "" if all(arm.complete for arm in report.arms) else " * Incomplete: some attempts are unscored."
    )
    return Table("arms", "Accuracy", "Arm", [columns[index] for index in shown], rows, caption)


def _arm_cells(arm: ArmReport) -> list[Cell]:
    scored = Selection("scored", arm=arm.arm)
    return [
        cells.rate(arm.accuracy, scored),
        Cell(formatting.percent_range(arm.ci95), interval=arm.ci95, behind=scored),
        cells.count(arm.rollouts, Selection(arm=arm.arm)),
        cells.rate(arm.pass_any, Selection("rollouts", str(arm.rollouts), arm.arm)),
        cells.rate(arm.pass_all, Selection("rollouts", str(arm.rollouts), arm.arm)),
        cells.tokens(arm.tokens_per_attempt, arm.tokens_bound, replace(scored, sort="tokens")),
        cells.dollars(arm.cost_per_attempt, arm.cost_bound, replace(scored, sort="cost")),
    ]


def paired(comparison: Comparison, subset: str = "paired", value: str = "") -> Selection:
    return Selection(subset, value, comparison.arm, comparison.baseline)


def _comparisons(report: Report, names: ArmNames) -> Table:
    several = len(report.comparisons) > 1
    columns = [
        Column("delta", "Points", style="headline"),
        Column("ci95", "Paired 95% CI"),
        Column("p_value", "p"),
        *([Column("p_adjusted", "Holm p")] if several else []),
        Column("token_ratio", "Tokens"),
        Column("cost_ratio", "Cost"),
    ]
    rows = [
        TableRow(
            names.of_comparison(each),
            [
                Cell(formatting.points(each.delta), each.delta, behind=paired(each)),
                Cell(formatting.points_range(each.ci95), interval=each.ci95, behind=paired(each)),
                Cell(formatting.p_value(each.p_value), each.p_value, behind=paired(each)),
                *(
                    [Cell(formatting.p_value(each.p_adjusted), each.p_adjusted, behind=paired(each))]
                    if several
                    else []
                ),
                cells.times(each.token_ratio, each.token_ratio_bound, paired(each)),
                cells.times(each.cost_ratio, each.cost_ratio_bound, paired(each)),
            ],
        )
        for each in report.comparisons
    ]
    caption = "On the tasks that both arms have scored. Tokens and cost are multiples of the second arm's."
    caption += " Holm p allows for the number of comparisons." if several else ""
    caption += cells.bounds_key(cell for row in rows for cell in row.cells)
    return Table("comparisons", "Difference in accuracy", "Comparison", columns, rows, caption)


def in_order(groups: Sequence[Mapping[str, object]]) -> list[str]:
    """All the groups' keys, alphabetically, with the leftovers last."""
    keys = {key for group in groups for key in group}
    return sorted(
        keys, key=lambda key: (key.startswith("(no "), key.casefold() == "other", key.casefold(), key)
    )


def _accuracy_by(subset: str, accuracies: Mapping[str, Mapping[str, float | None]], names: ArmNames) -> Table:
    groups = in_order(list(accuracies.values()))
    rows = [
        TableRow(
            names.of_arm(arm), [cells.rate(rates.get(name), Selection(subset, name, arm)) for name in groups]
        )
        for arm, rates in accuracies.items()
    ]
    columns = [Column("accuracy", name, name, "shaded") for name in groups]
    return Table(f"by_{subset}", f"Accuracy by {subset}", "Arm", columns, rows)


def _domain_sizes(report: Report) -> str:
    def size(domain: str) -> str:
        sizes = [arm.domain_tasks[domain] for arm in report.arms if domain in arm.domain_tasks]
        return f"{max(sizes):,}" if min(sizes) == max(sizes) else f"{min(sizes):,} to {max(sizes):,}"

    domains = in_order([arm.domain_tasks for arm in report.arms])
    return f"Tasks scored: {', '.join(f'{domain} {size(domain)}' for domain in domains)}." if domains else ""


def _spend(run: RunReport) -> str:
    total = run.total.spend
    if not total.calls:
        return "No model was called."
    cost = formatting.dollars(run.total.cost_usd, cost_bound(total))
    amount = formatting.tokens(tokens_of(total), tokens_bound(total))
    text = f"Total spend: {cost}, for {amount} tokens in {formatting.counted(total.calls, 'call')}"
    if len(run.spend) > 1 and run.total.cost_usd:
        parts = [
            f"{name} {formatting.dollars(part.cost_usd, cost_bound(part.spend))}"
            for purpose, name in PURPOSES.items()
            if (part := run.spend.get(purpose))
        ]
        text += f" ({', '.join(parts)})"
    gaps = [(total.unknown_usage_calls, "of unknown usage"), (total.unpriced_calls, "unpriced")]
    return text + "".join(f"; {calls:,} {gap}" for calls, gap in gaps if calls) + "."


def _verdicts(run: RunReport) -> str:
    judge = "the offline rules" if run.judge in (None, RULES) else f"the judge {run.judge}"
    if run.user_verdicts:
        attempts = formatting.counted(run.user_verdicts, "attempt")
        return f"Verdicts: the user's own on {attempts}, and {judge} on the rest."
    return f"Verdicts: {judge}."
