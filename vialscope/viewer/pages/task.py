"""One task, with each model's direct and agent attempts side by side."""

import json
from dataclasses import dataclass

from pydantic import TypeAdapter

from vialscope.analysis.behaviour.evidence import evidence_viewed
from vialscope.analysis.study import StudyArm, TaskResults
from vialscope.errors import InputError
from vialscope.records import DIRECT, IMPORTED, FailureLabel, Result, ShownImage, Step
from vialscope.store.store import Store
from vialscope.viewer.pages.context import Neighbours, PageContent, PageContext
from vialscope.viewer.selection.counterparts import right_and_wrong_pair
from vialscope.viewer.selection.task_grid import TaskGrid, outcome_name, outcomes_in
from vialscope.viewer.state.snapshot import GridRow, RunSnapshot
from vialscope.viewer.trajectory.overlays import answer_boxes
from vialscope.viewer.urls import task_address

_MAX_IMAGES = 5
# Each attempt's last answer or reply, and its first steps with images. They come as one row, since
# at every row a page may have to wait for the thread that is reading a live run.
_STEPS_SHOWN = f"""
SELECT json_group_object(wanted.value, json_array(
    json((SELECT record FROM steps WHERE attempt_id = wanted.value AND kind IN ('answer', 'reply')
          ORDER BY kind = 'answer' DESC, id DESC LIMIT 1)),
    json((SELECT json_group_array(json(record)) FROM (
          SELECT record FROM steps WHERE attempt_id = wanted.value AND json_array_length(record, '$.images')
          ORDER BY id LIMIT {_MAX_IMAGES})))
)) FROM json_each(?) AS wanted
"""
_STEPS_BY_ATTEMPT = TypeAdapter(dict[str, tuple[Step | None, list[Step]]])


@dataclass(frozen=True)
class AttemptCard:
    result: Result
    last_text: str
    images: list[ShownImage]
    labels: list[FailureLabel]
    evidence_viewed: float | None


@dataclass(frozen=True)
class ArmColumn:
    arm: StudyArm
    name: str
    rollouts: TaskResults
    outcomes: list[str]  # against each of its baselines
    cards: list[AttemptCard]
    abandoned: list[Result]


async def task_page(context: PageContext) -> PageContent:
    snapshot = await context.runs.snapshot.get()
    task_id = context.query.get("id", "")
    number = snapshot.row_numbers.get((context.run, task_id))
    if number is None:
        raise InputError(f"{context.run} has no task {task_id!r}")
    row, names = snapshot.rows[number], snapshot.names
    abandoned = [each for each in snapshot.abandoned if each.result.attempt.task_id == task_id]
    run_names = {arm.run_name for arm in row.by_arm}
    steps = {run: _steps_shown(context.runs.store(run), row, run) for run in run_names}
    models: dict[str, list[ArmColumn]] = {}
    for arm in sorted(row.by_arm, key=lambda arm: arm.arm.agent != DIRECT):
        rollouts = row.by_arm[arm]
        cards = [_card(arm, result, *steps[arm.run_name][result.attempt.id]) for result in rollouts.results]
        replaced = [each.result for each in abandoned if each.arm is arm and not each.result.attempt.fork]
        outcomes = _outcomes(snapshot, row, arm)
        column = ArmColumn(arm, names.short(arm.name), rollouts, outcomes, cards, replaced)
        models.setdefault(names.of_arm(arm.name).group, []).append(column)
    grid = TaskGrid(snapshot, context.unpacked("grid"))
    rows = grid.rows if row in grid.rows else snapshot.rows  # a live run can move it out of the filter
    at = rows.index(row)
    values = {
        "run": context.run,
        "task": row.task,
        "models": models,
        "boxes": answer_boxes(row.task, (("/".join(each.key), each.result) for each in row.attempts)),
        "pair": [each.key for each in right_and_wrong_pair(row.attempts) or ()],
        "started": sum(not result.attempt.is_waiting for _, result in row.attempts),
        "grid": grid.packed,
        "grid_address": f"{grid.address_of_row(at)}#{row.anchor}",
        "neighbours": Neighbours(rows, at, lambda each: task_address(each.run, each.task.id, grid.packed)),
    }
    return PageContent("task.html", task_id, values, context.runs.snapshot.is_stale)


def _outcomes(snapshot: RunSnapshot, row: GridRow, arm: StudyArm) -> list[str]:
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


def _steps_shown(store: Store, row: GridRow, run: str) -> dict[str, tuple[Step | None, list[Step]]]:
    ids = [result.attempt.id for arm, result in row.attempts if arm.run_name == run]
    with store.reading("steps"):
        (found,) = store.query(_STEPS_SHOWN, json.dumps(ids)).fetchone()
        return _STEPS_BY_ATTEMPT.validate_json(found)


def _card(arm: StudyArm, result: Result, last: Step | None, with_images: list[Step]) -> AttemptCard:
    images = [shown for step in with_images for shown in step.images] if arm.arm.has_tools else []
    labels = {label.scheme: label for label in arm.run.labels if label.attempt_id == result.attempt.id}
    text = (last.text or last.reasoning) if last else ""
    task = arm.run.task_of(result.attempt)
    viewed = evidence_viewed(task, result.attempt) if arm.arm.has_tools else None
    return AttemptCard(result, text, images[:_MAX_IMAGES], list(labels.values()), viewed)
