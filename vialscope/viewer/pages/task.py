"""One task, with each model's direct and agent attempts side by side."""

from dataclasses import dataclass

from vialscope.analysis.comparisons import outcome_of
from vialscope.analysis.study import DIRECT, Rollouts, StudyArm
from vialscope.analysis.tables.cells import Names
from vialscope.analysis.tables.details import OUTCOMES
from vialscope.errors import InputError
from vialscope.records import Label, Result, Shown, Step
from vialscope.store.store import Store
from vialscope.viewer.addresses import task_address
from vialscope.viewer.pages.grid import is_disputed
from vialscope.viewer.pages.visit import Page, Visit
from vialscope.viewer.snapshot import TaskRow

_MOST_PICTURES = 5


@dataclass(frozen=True)
class Card:
    result: Result
    last_words: str
    seen: list[Shown]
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


async def task(visit: Visit) -> Page:
    snapshot = await visit.runs.snapshot.get()
    task_id = visit.query.get("id", "")
    place = snapshot.places.get((visit.run, task_id))
    if place is None:
        raise InputError(f"{visit.run} has no task {task_id!r}")
    row, names = snapshot.rows[place], Names(snapshot.report)
    abandoned = [found for found in snapshot.abandoned if found[1].attempt.task_id == task_id]
    models: dict[str, list[Column]] = {}
    for arm in sorted(row.by_arm, key=lambda arm: arm.arm.agent != DIRECT):
        rollouts, store = row.by_arm[arm], visit.runs.store(arm.run_name)
        cards = [_card(store, arm, result) for result in rollouts.results]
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
    return OUTCOMES[outcome_of(row.by_arm[arm], row.by_arm[direct])]


def _card(store: Store, arm: StudyArm, result: Result) -> Card:
    """It reads only the few steps that it shows, since a task can have many long trajectories."""

    def steps(which: str) -> list[Step]:
        rows = store.query(f"SELECT record FROM steps WHERE attempt_id = ? AND {which}", result.attempt.id)
        return [Step.model_validate_json(record) for (record,) in rows]

    last = steps("kind = 'answer' ORDER BY id DESC LIMIT 1") or steps(
        "kind = 'reply' ORDER BY id DESC LIMIT 1"
    )
    viewing = steps(f"json_array_length(record, '$.images') ORDER BY id LIMIT {_MOST_PICTURES}")
    seen = [] if arm.arm.agent == DIRECT else [shown for step in viewing for shown in step.images]
    labels = {label.scheme: label for label in arm.run.labels if label.attempt_id == result.attempt.id}
    words = (last[0].text or last[0].reasoning) if last else ""
    return Card(result, words, seen[:_MOST_PICTURES], list(labels.values()), is_disputed(arm, result))
