"""A row for each attempt, as JSONL, CSV and data frames hold it."""

import json
from collections.abc import Iterable
from typing import Any, TextIO

from vialscope.analysis.behaviour.evidence import evidence_viewed
from vialscope.analysis.cost.money import total_of
from vialscope.analysis.metrics.rules import count_error
from vialscope.analysis.render.csv import write_csv
from vialscope.records import Record, Result, RunData
from vialscope.tabular.rows import column_key

# With --no-answers a column is left out unless it is listed here, so a new one is safe by default.
_SHAREABLE = {
    *("id", "task_id", "arm", "model", "agent", "variant", "rollout", "status", "correct", "limit", "kind"),
    *("input_tokens", "output_tokens", "cost_usd", "calls", "unknown_usage_calls", "unpriced_calls"),
    *("domain", "category", "confidence", "judge", "valid", "seconds"),
    *("turns", "commands", "failed_commands", "images_seen"),
    *("zooms", "ocr_commands", "tracebacks", "answer_changes", "evidence_viewed"),
}


class AttemptRow(Record):
    """A new column goes last, since scripts and spreadsheets read a CSV file by position."""

    id: str
    task_id: str
    arm: str
    model: str
    agent: str
    variant: str
    rollout: int
    status: str
    candidate: str | None
    reference: str
    correct: bool | None
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    calls: int
    unknown_usage_calls: int
    unpriced_calls: int
    detail: str | None
    limit: str | None
    kind: str
    domain: str | None
    category: str | None
    source: str | None
    confidence: int | None
    judge: str | None
    judge_reasoning: str | None
    valid: bool | None
    absolute_error: float | None
    iou: float | None
    turns: int | None  # these four are unknown for an imported answer
    commands: int | None
    failed_commands: int | None
    images_seen: int | None
    seconds: float | None
    question: str
    zooms: int | None
    ocr_commands: int | None
    tracebacks: int | None
    answer_changes: int | None
    evidence_viewed: float | None
    rater: str | None


def attempt_row(run: RunData, result: Result) -> AttemptRow:
    attempt, verdict = result.attempt, result.verdict
    task, arm = run.tasks[attempt.task_id], run.arms[attempt.arm]
    behaviour = attempt.behaviour
    counts = attempt.activity.model_dump(include={"turns", "commands", "failed_commands", "images_seen"})
    spend = total_of(result.spend).model_dump()
    if attempt.imported:  # it has the tokens and cost that were given, and no row in the ledger
        spend |= {"calls": 0, "unknown_usage_calls": 0, "unpriced_calls": 0}
    return AttemptRow(
        id=attempt.id,
        task_id=task.id,
        arm=arm.name,
        model=arm.model,
        agent=arm.agent,
        variant=arm.variant,
        rollout=attempt.rollout,
        status=attempt.status,
        candidate=attempt.candidate,
        reference=task.reference,
        correct=result.correct,
        **spend,
        detail=None if attempt.status == "answered" else attempt.detail,
        limit=attempt.limit,
        kind=task.kind,
        domain=task.domain,
        category=task.category,
        source=task.source,
        confidence=attempt.confidence,
        judge=verdict.judge if verdict else None,
        judge_reasoning=verdict.reasoning if verdict else None,
        valid=verdict.valid if verdict else None,
        absolute_error=count_error(result),
        iou=verdict.iou if verdict else None,
        **(dict.fromkeys(counts) if attempt.imported else counts),
        seconds=attempt.seconds,
        question=task.question,
        zooms=len(behaviour.zooms) if behaviour else None,
        ocr_commands=len(behaviour.ocr_commands) if behaviour else None,
        tracebacks=len(behaviour.tracebacks) if behaviour else None,
        answer_changes=len(behaviour.answers[1:]) if behaviour else None,
        evidence_viewed=evidence_viewed(task, attempt),
        rater=attempt.imported and attempt.imported.rater,
    )


class AttemptTable:
    """Our columns, then the user's own task columns. `run` must be redacted for `no_answers`."""

    def __init__(self, run: RunData, *, no_answers: bool = False) -> None:
        self._run = run
        self.our_columns = [name for name in AttemptRow.model_fields if name in _SHAREABLE or not no_answers]
        # `grade --from-csv` would take a task column named `verdict` for the user's verdicts.
        self.own_columns = own_columns(run, taken=[*AttemptRow.model_fields, "verdict", "my_verdict"])

    def row(self, result: Result) -> dict[str, Any]:
        ours = vars(attempt_row(self._run, result))
        own = self._run.tasks[result.attempt.task_id].extra_columns
        return {name: ours[name] for name in self.our_columns} | {
            name: own.get(header) for header, name in self.own_columns.items()
        }

    def write_jsonl(self, out: TextIO) -> None:
        # ASCII, so that nothing in a line can steer a terminal or pass for a line break.
        out.writelines(json.dumps(self.row(result)) + "\n" for result in self._run.results)

    def write_csv(self, out: TextIO) -> None:
        header = [*self.our_columns, *self.own_columns.values()]
        write_csv(header, (self.row(result).values() for result in self._run.results), out)


def own_columns(run: RunData, taken: Iterable[str]) -> dict[str, str]:
    """The name of each of the user's task columns. It gets `task_` in front where it is one of ours."""
    used, names = set(map(column_key, taken)), {}
    for header in dict.fromkeys(header for task in run.tasks.values() for header in task.extra_columns):
        name = header
        while column_key(name) in used:
            name = f"task_{name}"
        used.add(column_key(name))
        names[header] = name
    return names
