"""A report's caveats, and what each run spent and was scored by, in sentences."""

from dataclasses import replace

from vialscope import formatting
from vialscope.analysis.cost.money import cost_bound, tokens_bound, tokens_of
from vialscope.analysis.report.schema import Report, RunReport
from vialscope.analysis.tables.names import ArmNames
from vialscope.analysis.tables.table import Remark, Remarks, Selection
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

# The attempts that each kind of note is about.
_NOTE_SELECTIONS = {
    "incomplete": Selection("unscored"),
    "error": Selection("error"),
    "ungraded": Selection("ungraded"),
    "no_response": Selection("status", "no_response"),
    "no_answer": Selection("status", "no_answer"),
    "invalid": Selection("invalid"),
    "limit": Selection("status", "limit"),
}


def caveat_remarks(report: Report, names: ArmNames) -> Remarks:
    subjects_of: dict[Remark, list[str]] = {}
    for note in report.notes:
        subject, selection = "", _NOTE_SELECTIONS.get(note.kind)
        if note.arm:
            subject = names.pair(note.arm, note.baseline) if note.baseline else names.full(note.arm)
        remark = Remark(note.text, selection and replace(selection, arm=note.arm))
        subjects_of.setdefault(remark, []).append(subject)
    by_subject: dict[str, list[Remark]] = {"": []}  # those on the whole study come first
    every_arm = [names.full(arm.arm) for arm in report.arms]
    for remark, subjects in subjects_of.items():
        if len(subjects) >= 3:  # a note that holds for many is given once
            subjects = ["Each arm" if subjects == every_arm else ", ".join(subjects)]
        for subject in subjects:
            by_subject.setdefault(subject, []).append(remark)
    return Remarks(
        "notes", "What qualifies these figures", {key: each for key, each in by_subject.items() if each}
    )


def run_remarks(report: Report) -> Remarks:
    by_run = {}
    for run in report.runs:
        paid_for = Selection("spend", "total", run=run.run, sort="cost") if run.total.calls else None
        by_run[run.run if len(report.runs) > 1 else ""] = [
            Remark(_spend(run), paid_for),
            Remark(_verdicts(run)),
        ]
    return Remarks("runs", "Spend and verdicts", by_run)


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
