"""One task, with each model's direct and agent attempts side by side."""

import json
from dataclasses import dataclass

from pydantic import TypeAdapter

from vialscope.analysis.metrics.comparisons import outcome_shares
from vialscope.analysis.study import DIRECT, Rollouts, StudyArm
from vialscope.analysis.tables.cells import Names
from vialscope.analysis.tables.details import OUTCOMES
from vialscope.errors import InputError
from vialscope.records import Label, Result, ShownImage, Step
from vialscope.store.store import Store
from vialscope.viewer.pages.context import Page, PageContext
from vialscope.viewer.pages.grid import is_disputed
from vialscope.viewer.state.snapshot import TaskRow
from vialscope.viewer.urls import task_address

_MOST_PICTURES = 5
# Each attempt's last answer or reply, and its first steps with images. They come as one row, since
# at every row a page may have to wait for the thread that is reading a live run.
_STEPS_SHOWN = f"""
SELECT json_group_object(wanted.value, json_array(
    json((SELECT record FROM steps WHERE attempt_id = wanted.value AND kind IN ('answer', 'reply')
          ORDER BY kind = 'answer' DESC, id DESC LIMIT 1)),
    json((SELECT json_group_array(json(record)) FROM (
          SELECT record FROM steps WHERE attempt_id = wanted.value AND json_array_length(record, '$.images')
          ORDER BY id LIMIT {_MOST_PICTURES})))
)) FROM json_each(?) AS wanted
"""
_STEPS_BY_ATTEMPT = TypeAdapter(dict[str, tuple[Step | None, list[Step]]])


@dataclass(frozen=True)
class Card:
    result: Result
    last_words: str
    seen: list[ShownImage]
    labels: list[Label]
    is_disputed: bool


@dataclass(frozen=True)
class Column:
    arm: StudyArm
    name: str
    rollouts: Rollouts
    outcome: str  # against the direct arm
    cards: list[Card]
    abandoned: list[Result]


async def task(visit: PageContext) -> Page:
    snapshot = await visit.runs.snapshot.get()
    task_id = visit.query.get("id", "")
    place = snapshot.places.get((visit.run, task_id))
    if place is None:
        raise InputError(f"{visit.run} has no task {task_id!r}")
    row, names = snapshot.rows[place], Names(snapshot.report)
    abandoned = [found for found in snapshot.index.abandoned if found[1].attempt.task_id == task_id]
    run_names = {arm.run_name for arm in row.by_arm}
    steps = {run: _steps_shown(visit.runs.store(run), row, run) for run in run_names}
    models: dict[str, list[Column]] = {}
    for arm in sorted(row.by_arm, key=lambda arm: arm.arm.agent != DIRECT):
        rollouts = row.by_arm[arm]
        cards = [_card(arm, result, *steps[arm.run_name][result.attempt.id]) for result in rollouts.results]
        set_aside = [result for whose, result in abandoned if whose is arm]
        column = Column(arm, names.short(arm.name), rollouts, _outcome(row, arm), cards, set_aside)
        models.setdefault(names.of_arm(arm.name).group, []).append(column)
    before, after = (
        task_address(snapshot.rows[at].run, snapshot.rows[at].task.id)
        if 0 <= at < len(snapshot.rows)
        else None
        for at in (place - 1, place + 1)
    )
    values = {
        "run": visit.run,
        "task": row.task,
        "models": models,
        "before": before,
        "after": after,
        "place": place + 1,
        "total": len(snapshot.rows),
    }
    return Page("task.html", task_id, values, visit.runs.snapshot.is_behind)


def _outcome(row: TaskRow, arm: StudyArm) -> str:
    directs = [other for other in row.by_arm if arm.is_tool_use_of(other) and row.by_arm[other].scored]
    direct = min(directs, key=lambda other: other.run is not arm.run, default=None)
    if direct is None or not row.by_arm[arm].scored:
        return ""
    shares = outcome_shares(row.by_arm[arm], row.by_arm[direct])
    parts = {OUTCOMES[name]: share for name, share in shares.items() if share}
    return ", ".join(title if len(parts) == 1 else f"{title} {share:.0%}" for title, share in parts.items())


def _steps_shown(store: Store, row: TaskRow, run: str) -> dict[str, tuple[Step | None, list[Step]]]:
    ids = [result.attempt.id for arm, result in row.attempts if arm.run_name == run]
    with store.reading("steps"):
        (found,) = store.query(_STEPS_SHOWN, json.dumps(ids)).fetchone()
        return _STEPS_BY_ATTEMPT.validate_json(found)


def _card(arm: StudyArm, result: Result, last: Step | None, viewing: list[Step]) -> Card:
    seen = [] if arm.arm.agent == DIRECT else [shown for step in viewing for shown in step.images]
    labels = {label.scheme: label for label in arm.run.labels if label.attempt_id == result.attempt.id}
    words = (last.text or last.reasoning) if last else ""
    return Card(result, words, seen[:_MOST_PICTURES], list(labels.values()), is_disputed(arm, result))
