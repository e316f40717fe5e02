"""One task, with each model's direct and agent attempts side by side."""

import json
from dataclasses import dataclass

from pydantic import TypeAdapter

from vialscope.analysis.behaviour.evidence import evidence_viewed
from vialscope.analysis.study import Rollouts, StudyArm
from vialscope.errors import InputError
from vialscope.records import DIRECT, IMPORTED, Label, Result, ShownImage, Step
from vialscope.store.store import Store
from vialscope.viewer.pages.context import PageContent, PageContext, neighbours
from vialscope.viewer.selection.counterparts import telling_pair
from vialscope.viewer.selection.task_filter import TaskFilter, outcome_name, outcomes_in, tasks_a_page
from vialscope.viewer.state.snapshot import RunSnapshot, TaskRow
from vialscope.viewer.trajectory.answer_boxes import answer_boxes
from vialscope.viewer.urls import task_address

_MOST_IMAGES = 5
# Each attempt's last answer or reply, and its first steps with images. They come as one row, since
# at every row a page may have to wait for the thread that is reading a live run.
_STEPS_SHOWN = f"""
SELECT json_group_object(wanted.value, json_array(
    json((SELECT record FROM steps WHERE attempt_id = wanted.value AND kind IN ('answer', 'reply')
          ORDER BY kind = 'answer' DESC, id DESC LIMIT 1)),
    json((SELECT json_group_array(json(record)) FROM (
          SELECT record FROM steps WHERE attempt_id = wanted.value AND json_array_length(record, '$.images')
          ORDER BY id LIMIT {_MOST_IMAGES})))
)) FROM json_each(?) AS wanted
"""
_STEPS_BY_ATTEMPT = TypeAdapter(dict[str, tuple[Step | None, list[Step]]])


@dataclass(frozen=True)
class AttemptCard:
    result: Result
    last_words: str
    seen: list[ShownImage]
    labels: list[Label]
    evidence_viewed: float | None


@dataclass(frozen=True)
class ArmColumn:
    arm: StudyArm
    name: str
    rollouts: Rollouts
    outcomes: list[str]  # against each of its baselines
    cards: list[AttemptCard]
    abandoned: list[Result]


async def task(context: PageContext) -> PageContent:
    snapshot = await context.runs.snapshot.get()
    task_id = context.query.get("id", "")
    place = snapshot.places.get((context.run, task_id))
    if place is None:
        raise InputError(f"{context.run} has no task {task_id!r}")
    row, names = snapshot.rows[place], snapshot.names
    abandoned = [found for found in snapshot.index.abandoned if found[1].attempt.task_id == task_id]
    run_names = {arm.run_name for arm in row.by_arm}
    steps = {run: _steps_shown(context.runs.store(run), row, run) for run in run_names}
    models: dict[str, list[ArmColumn]] = {}
    for arm in sorted(row.by_arm, key=lambda arm: arm.arm.agent != DIRECT):
        rollouts = row.by_arm[arm]
        cards = [_card(arm, result, *steps[arm.run_name][result.attempt.id]) for result in rollouts.results]
        set_aside = [result for whose, result in abandoned if whose is arm and not result.attempt.fork]
        column = ArmColumn(
            arm, names.short(arm.name), rollouts, _outcomes(snapshot, row, arm), cards, set_aside
        )
        models.setdefault(names.of_arm(arm.name).group, []).append(column)
    chosen = TaskFilter.unpacked(context.query.get("grid", ""))
    rows = chosen.rows(snapshot)
    if not any(each is row for each in rows):  # a live run has moved it out of the filter
        rows = snapshot.rows
    at = next(number for number, each in enumerate(rows) if each is row)
    values = {
        "run": context.run,
        "task": row.task,
        "models": models,
        "boxes": answer_boxes(
            row.task, ((f"{arm.run_name}/{result.attempt.id}", result) for arm, result in row.attempts)
        ),
        "pair": [(arm.run_name, result.attempt.id) for arm, result in telling_pair(row.attempts) or ()],
        "started": sum(not result.attempt.is_waiting for _, result in row.attempts),
        "grid": chosen.packed,
        "grid_address": f"{chosen.address(at // tasks_a_page(snapshot) + 1)}#{row.anchor}",
        "neighbours": neighbours(rows, at, lambda each: task_address(each.run, each.task.id, chosen.packed)),
    }
    return PageContent("task.html", task_id, values, context.runs.snapshot.is_stale)


def _outcomes(snapshot: RunSnapshot, row: TaskRow, arm: StudyArm) -> list[str]:
    outcomes = []
    for comparison in snapshot.report.comparisons:
        is_of_model = (
            comparison.arm == arm.name and snapshot.study.arms[comparison.baseline].arm.agent != IMPORTED
        )
        if is_of_model and (shares := outcomes_in(row.by_arm, comparison)):
            pair = row.by_arm[arm], row.by_arm[snapshot.study.arms[comparison.baseline]]
            so_far = "" if all(len(each.scored) == len(each.results) for each in pair) else " so far"
            baseline = snapshot.names.as_baseline(comparison.baseline, arm.name)
            parts = (
                outcome_name(name, comparison).lower() + (f" {share:.0%}" if len(shares) > 1 else "")
                for name, share in shares.items()
            )
            outcomes.append(f"against {baseline}{so_far}: {', '.join(parts)}")
    return outcomes


def _steps_shown(store: Store, row: TaskRow, run: str) -> dict[str, tuple[Step | None, list[Step]]]:
    ids = [result.attempt.id for arm, result in row.attempts if arm.run_name == run]
    with store.reading("steps"):
        (found,) = store.query(_STEPS_SHOWN, json.dumps(ids)).fetchone()
        return _STEPS_BY_ATTEMPT.validate_json(found)


def _card(arm: StudyArm, result: Result, last: Step | None, viewing: list[Step]) -> AttemptCard:
    seen = [shown for step in viewing for shown in step.images] if arm.arm.has_tools else []
    labels = {label.scheme: label for label in arm.run.labels if label.attempt_id == result.attempt.id}
    words = (last.text or last.reasoning) if last else ""
    task = arm.run.task_of(result.attempt)
    viewed = evidence_viewed(task, result.attempt) if arm.arm.has_tools else None
    return AttemptCard(result, words, seen[:_MOST_IMAGES], list(labels.values()), viewed)
