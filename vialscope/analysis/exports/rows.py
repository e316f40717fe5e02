"""A row for each attempt, as JSONL, CSV and data frames hold it."""

import json
from collections.abc import Iterable, Iterator
from typing import TextIO

from vialscope.analysis.cost.money import total_of
from vialscope.analysis.metrics.rules import count_error
from vialscope.analysis.render.text import write_csv
from vialscope.records import Record, Result, RunData


class AttemptRow(Record):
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
    turns: int
    commands: int
    failed_commands: int
    images_seen: int
    seconds: float | None


def attempt_rows(run: RunData) -> Iterator[AttemptRow]:
    return (attempt_row(run, result) for result in run.results)


def attempt_row(run: RunData, result: Result) -> AttemptRow:
    attempt, verdict = result.attempt, result.verdict
    task, arm = run.tasks[attempt.task_id], run.arms[attempt.arm]
    started, ended = attempt.started_at, attempt.ended_at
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
        reference=task.answer,
        correct=result.correct,
        **dict(total_of(result.spend)),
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
        **attempt.activity.model_dump(include={"turns", "commands", "failed_commands", "images_seen"}),
        seconds=None if started is None or ended is None else ended - started,
    )


def write_jsonl(rows: Iterable[AttemptRow], out: TextIO) -> None:
    # ASCII, so that nothing in a line can steer a terminal or pass for a line break.
    out.writelines(json.dumps(vars(row)) + "\n" for row in rows)


def write_attempts_csv(rows: Iterable[AttemptRow], out: TextIO) -> None:
    write_csv(list(AttemptRow.model_fields), (vars(row).values() for row in rows), out)
