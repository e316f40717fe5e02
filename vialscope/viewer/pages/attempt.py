"""One attempt's trajectory, with its verdicts and the files that it left."""

import shlex
from dataclasses import dataclass

from vialscope.analysis.behaviour.search import SearchResults
from vialscope.analysis.forks import branches_of
from vialscope.harness.debugging.restore import last_word_in
from vialscope.records import LOOP, USER, Label
from vialscope.store.results import load_result
from vialscope.viewer.pages.attempts import PAGE_SIZE, listed, title_of
from vialscope.viewer.pages.context import Neighbours, PageContent, PageContext, neighbours
from vialscope.viewer.pages.find import SearchForm
from vialscope.viewer.selection.counterparts import attempts_at, counterparts
from vialscope.viewer.selection.task_filter import TaskFilter, tasks_a_page
from vialscope.viewer.state.stored_files import RunFiles, preview
from vialscope.viewer.trajectory.answer_boxes import answer_boxes
from vialscope.viewer.trajectory.loading import load_trajectory
from vialscope.viewer.trajectory.outline import outline
from vialscope.viewer.urls import Listing, anchor, attempt_address


@dataclass(frozen=True)
class CameFrom:
    """The list or the grid from which the attempt was opened."""

    title: str
    address: str
    neighbours: Neighbours | None  # None where it doesn't hold the attempt


async def attempt(context: PageContext) -> PageContent:
    run, runs = context.run, context.runs
    store = runs.store(run)
    trajectory = load_trajectory(runs, run, context.query.get("id", ""))
    result, tried, task, arm = trajectory.result, trajectory.attempt, trajectory.task, trajectory.arm
    steps, calls = trajectory.steps, trajectory.calls
    was_replaced = tried.abandoned and not tried.fork
    with store.transaction():
        # A user's verdict is set against the judge's, so with USER that is loaded as well.
        judged = load_result(store, tried.id) if runs.options.verdicts == USER else result
        verdicts = (
            [] if tried.candidate is None else store.verdicts_on(task.id, tried.candidate, tried.task_version)
        )
        labels = store.query(
            "SELECT record FROM labels WHERE attempt_id = ? AND superseded IS ? ORDER BY id",
            tried.id,
            tried.task_version,
        ).fetchall()
        successor = store.attempt_at(tried.arm, tried.task_id, tried.rollout) if was_replaced else None
        branches = branches_of(
            store, tried.id, None if tried.task_version else runs.options.verdicts_in(store)
        )
    runs.snapshot.refresh()
    files, snapshot = RunFiles(store.folder), runs.snapshot.value
    others = counterparts(attempts_at(snapshot, run, task.id), run, tried.id)
    parent = (run, tried.fork.parent) if tried.fork else None
    counterpart = min(others, key=lambda each: (each[0].run_name, each[1].attempt.id) != parent, default=None)
    values = {
        "run": run,
        "result": result,
        "attempt": tried,
        "task": task,
        "arm": arm,
        "trajectory": trajectory,
        "counterpart": counterpart if not tried.task_version else None,
        "successor": successor,
        "outline": list(
            outline(task, trajectory.events, trajectory.views_by_step, confidence=arm.confidence)
        ),
        "unclipped": context.number("whole"),
        "here": address_within(context, run, tried.id),
        "grid": context.query.get("grid", ""),
        "boxes": answer_boxes(task, [(tried.id, result)]) if tried.other_images is None else [],
        "answer_file": next((step for step in reversed(steps) if step.kind == "answer"), None),
        "files": [preview(files, file) for file in tried.files],
        "verdicts": verdicts[::-1],
        "judge_verdict": judged.verdict,
        "own_verdict": next((verdict for verdict in reversed(verdicts) if verdict.judge == USER), None),
        "labels": {label.scheme: label for label in (Label.model_validate_json(row[0]) for row in labels)},
        "other_calls": [call for call in calls if call.role != tried.role],
        "is_agent": arm.has_tools,
        "folder": shlex.quote(str(store.folder)),
        "branches": branches,
        "can_fork": arm.base_agent == LOOP and not (tried.fork or tried.task_version),
        "last_word": last_word_in(steps),
        "came_from": await _among_found(context, tried.id) or _came_from(context, tried.id),
    }
    return PageContent("attempt.html", f"{tried.id} · {task.id}", values, is_waiting=trajectory.is_searching)


def address_within(context: PageContext, run: str, attempt_id: str) -> str:
    """Of an attempt in the same list or grid as the one on this page."""
    listing = Listing.from_query(context.query) if "subset" in context.query else None
    return attempt_address(run, attempt_id, listing, context.query.get("grid", ""))


async def _among_found(context: PageContext, attempt_id: str) -> CameFrom | None:
    form = SearchForm.unpacked(context.run, context.query.get("found", ""))
    found = await form.findings(context) if form.values else None
    order = [hit.result.attempt.id for hit in found.hits] if isinstance(found, SearchResults) else []
    if not isinstance(found, SearchResults) or attempt_id not in order:
        return None
    place = order.index(attempt_id)
    address = f"{form.address(place // PAGE_SIZE + 1)}#{anchor(context.run, attempt_id)}"
    return CameFrom("Found attempts", address, neighbours(found.hits, place, form.address_of))


def _came_from(context: PageContext, attempt_id: str) -> CameFrom:
    snapshot, this = context.runs.snapshot.value, (context.run, attempt_id)
    if "subset" in context.query:
        listing = Listing.from_query(context.query)
        order = [(arm.run_name, result.attempt.id) for arm, result in listed(snapshot, listing)]
        page = order.index(this) // PAGE_SIZE if this in order else 0
        title, address = title_of(listing), listing.address(page=page + 1 if page else None)
    else:
        chosen = TaskFilter.unpacked(context.query.get("grid", ""))
        arms = chosen.arms(snapshot)
        row_of = {
            (arm.run_name, result.attempt.id): number
            for number, row in enumerate(chosen.rows(snapshot))
            for arm in arms
            for result in (row.by_arm[arm].results if arm in row.by_arm else ())
        }
        order = list(row_of)
        title, address = "Tasks", chosen.address(row_of.get(this, 0) // tasks_a_page(snapshot) + 1)
    if this not in order:
        return CameFrom(title, address, None)
    around = neighbours(order, order.index(this), lambda other: address_within(context, *other))
    return CameFrom(title, f"{address}#{anchor(*this)}", around)
