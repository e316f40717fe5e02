"""One attempt's trajectory. It is read from the store, so it never lags behind a live run."""

import shlex
from collections import defaultdict
from dataclasses import dataclass

from vialscope.analysis.study import DIRECT
from vialscope.grader.rules.box import read_box
from vialscope.records import USER, Label, Result, Task
from vialscope.store.results import load_result
from vialscope.viewer.locating.viewed_regions import Look, looks_of, maps_of
from vialscope.viewer.pages.attempts import listed, title_of
from vialscope.viewer.pages.context import Page, PageContext
from vialscope.viewer.stored_files import RunFiles, preview
from vialscope.viewer.timeline import room_for_each, timeline
from vialscope.viewer.urls import Listing, attempt_address


@dataclass(frozen=True)
class Neighbours:
    list_title: str
    list_address: str
    place: int | None  # None where the list doesn't hold the attempt
    total: int
    before: str | None = None
    after: str | None = None


async def attempt(visit: PageContext) -> Page:
    run, runs = visit.run, visit.runs
    store = runs.store(run)
    with store.transaction():
        result = load_result(store, visit.query.get("id", ""))
        tried = result.attempt
        task, arm = store.task(tried.task_id), store.arms()[tried.arm]
        steps, calls = store.steps(tried.id), list(store.calls(tried.id))
        verdicts = [] if tried.candidate is None else store.verdicts_on(task.id, tried.candidate)
        labels = store.query(
            "SELECT record FROM labels WHERE attempt_id = ? ORDER BY id", tried.id
        ).fetchall()
        successor = store.attempt_at(tried.arm, tried.task_id, tried.rollout) if tried.abandoned else None
    runs.snapshot.renew()
    looks = looks_of(store.folder, tried, task, steps, runs.locator)
    by_step: dict[int, list[Look]] = defaultdict(list)
    for look in looks:
        by_step[look.step].append(look)
    files = RunFiles(store.folder)
    values = {
        "run": run,
        "result": result,
        "attempt": tried,
        "task": task,
        "arm": arm,
        "arm_name": runs.snapshot.value.arm_name(run, arm.name),
        "successor": successor,
        "events": timeline(tried, steps, calls),
        "room": room_for_each(len(steps)),
        "unclipped": visit.number("whole"),
        "here": attempt_address(run, tried.id, _listing(visit)),
        "looks": looks,
        "looks_by_step": by_step,
        "maps": maps_of(tried, task, looks),
        "answer_boxes": _answer_boxes(task, result),
        "answer_file": next((step for step in reversed(steps) if step.kind == "answer"), None),
        "files": [preview(files, file) for file in tried.files],
        "verdicts": verdicts[::-1],
        "own_verdict": next((verdict for verdict in reversed(verdicts) if verdict.judge == USER), None),
        "labels": {label.scheme: label for label in (Label.model_validate_json(row[0]) for row in labels)},
        "other_calls": [call for call in calls if call.role != "solver"],
        "shell": ""
        if arm.agent == DIRECT
        else shlex.join(["vialscope", "shell", str(store.folder), tried.id]),
        "neighbours": _neighbours(visit, tried.id),
    }
    is_searching = any(look.how == "searching" for look in looks)
    return Page("attempt.html", f"{tried.id} · {task.id}", values, is_waiting=is_searching)


def _listing(visit: PageContext) -> Listing | None:
    return Listing.from_query(visit.query) if "subset" in visit.query else None


def _neighbours(visit: PageContext, attempt_id: str) -> Neighbours:
    snapshot, within = visit.runs.snapshot.value, _listing(visit)
    found = listed(snapshot, within, visit.live) if within else snapshot.attempts
    order = [(arm.run_name, result.attempt.id) for arm, result in found]
    title, address = title_of(within or Listing()), (within or Listing()).address()
    if (visit.run, attempt_id) not in order:
        return Neighbours(title, address, None, len(order))
    place = order.index((visit.run, attempt_id))
    before, after = (
        attempt_address(*order[at], within) if 0 <= at < len(order) else None for at in (place - 1, place + 1)
    )
    return Neighbours(title, address, place + 1, len(order), before, after)


def _answer_boxes(task: Task, result: Result) -> dict[str, tuple[float, ...]]:
    """The reference and the answer of a `box` task, where the attempt saw the task's own image."""
    if task.kind != "box" or result.attempt.other_images is not None:
        return {}
    written = {"reference": task.answer, "answer": result.verdict and result.verdict.reading}
    return {name: box for name, text in written.items() if text and (box := read_box(text))}
