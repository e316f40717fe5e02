"""One attempt's trajectory, with its verdicts and the files that it left."""

import shlex
from dataclasses import dataclass
from functools import partial

from vialscope.analysis.behaviour.search import SearchResults
from vialscope.analysis.forks import branches_of
from vialscope.harness.debugging.history import final_reply_step
from vialscope.records import LOOP, USER, FailureLabel
from vialscope.store.results import load_result
from vialscope.viewer.pages.context import PAGE_SIZE, Neighbours, PageContent, PageContext
from vialscope.viewer.pages.find import SearchForm
from vialscope.viewer.selection.counterparts import counterparts
from vialscope.viewer.selection.listing import in_state, list_title, listed
from vialscope.viewer.selection.task_grid import TaskGrid
from vialscope.viewer.state.attempt_states import AttemptKey
from vialscope.viewer.state.snapshot import RunSnapshot
from vialscope.viewer.state.stored_files import RunFiles, preview
from vialscope.viewer.trajectory.loading import load_trajectory
from vialscope.viewer.trajectory.overlays import answer_boxes
from vialscope.viewer.trajectory.timeline import outline
from vialscope.viewer.urls import Listing, anchor, attempt_address

_LABELS = "SELECT record FROM labels WHERE attempt_id = ? AND superseded IS ? ORDER BY id"


@dataclass(frozen=True)
class CameFrom:
    """The search, the list or the grid from which the attempt was opened."""

    title: str
    address: str
    neighbours: Neighbours | None  # None where it doesn't hold the attempt


async def attempt_page(context: PageContext) -> PageContent:
    run, runs = context.run, context.runs
    trajectory = load_trajectory(runs, run, context.query.get("id", ""))
    result, attempt, task, arm = trajectory.result, trajectory.attempt, trajectory.task, trajectory.arm
    store, version = runs.store(run), attempt.task_version
    was_replaced = attempt.abandoned and not attempt.fork
    with store.transaction():
        # A user's verdict is set against the judge's, so with USER that is loaded as well.
        judged = load_result(store, attempt.id) if runs.options.verdicts == USER else result
        verdicts = [] if attempt.candidate is None else store.verdicts_on(task.id, attempt.candidate, version)
        labels = [
            FailureLabel.model_validate_json(row[0]) for row in store.query(_LABELS, attempt.id, version)
        ]
        successor = store.attempt_at(attempt.arm, task.id, attempt.rollout) if was_replaced else None
        branches = branches_of(store, attempt.id, None if version else runs.options.verdicts_in(store))
    runs.snapshot.refresh()
    others = [] if version else counterparts(runs.snapshot.value.attempts_at(run, task.id), trajectory.key)
    parent = (run, attempt.fork.parent) if attempt.fork else None
    # The task that lent its images may not have been run, or may be of a pool with ids of its own.
    at_other = runs.snapshot.value.attempts_at(run, attempt.images_from or "")
    other_tasks = (each.arm.run.task_of(each.result.attempt) for each in at_other)
    events, steps = trajectory.events, trajectory.steps
    values = {
        "run": run,
        "result": result,
        "attempt": attempt,
        "task": task,
        "arm": arm,
        "trajectory": trajectory,
        "counterpart": min(others, key=lambda each: each.key != parent, default=None),
        "successor": successor,
        "links_other_task": any(other.images == attempt.other_images for other in other_tasks),
        "outline": list(outline(task, events, trajectory.views_by_step, confidence=arm.confidence)),
        "unclipped": context.number("whole"),
        "here": address_within(context, trajectory.key),
        "grid": context.query.get("grid", ""),
        "boxes": answer_boxes(task, [(attempt.id, result)]) if attempt.other_images is None else [],
        "answer_file": next((step for step in reversed(steps) if step.kind == "answer"), None),
        "files": [preview(RunFiles(store.folder), file) for file in attempt.files],
        "verdicts": verdicts[::-1],
        "judge_verdict": judged.verdict,
        "own_verdict": next((verdict for verdict in reversed(verdicts) if verdict.judge == USER), None),
        "labels": {label.scheme: label for label in labels},
        "other_calls": [call for call in trajectory.calls if call.role != attempt.role],
        "folder": shlex.quote(str(store.folder)),
        "branches": branches,
        "can_fork": arm.base_agent == LOOP and not (attempt.fork or version),
        "last_word": final_reply_step(steps),
        "came_from": await _among_found(context, attempt.id) or _came_from(context, trajectory.key),
    }
    return PageContent("attempt.html", f"{attempt.id} · {task.id}", values, trajectory.is_searching)


def address_within(context: PageContext, key: AttemptKey) -> str:
    """Of an attempt in the same list or grid as the one on this page."""
    listing = Listing.from_query(context.query) if "subset" in context.query else None
    return attempt_address(*key, listing, context.query.get("grid", ""))


async def _among_found(context: PageContext, attempt_id: str) -> CameFrom | None:
    form = SearchForm(context.run, context.unpacked("found"))
    found = await form.results(context)
    hits = found.hits if isinstance(found, SearchResults) else []
    for at, hit in enumerate(hits):
        if hit.result.attempt.id == attempt_id:
            address = f"{form.address(at // PAGE_SIZE + 1)}#{anchor(context.run, attempt_id)}"
            return CameFrom("Found attempts", address, Neighbours(hits, at, form.address_of))
    return None


def _listed_keys(snapshot: RunSnapshot, listing: Listing) -> list[AttemptKey]:
    return [(row.arm.run_name, row.result.attempt.id) for row in in_state(listed(snapshot, listing), listing)]


def _came_from(context: PageContext, key: AttemptKey) -> CameFrom:
    snapshot = context.runs.snapshot.value
    if "subset" in context.query:
        listing = Listing.from_query(context.query)
        order = snapshot.cached(_listed_keys, listing)
        page = order.index(key) // PAGE_SIZE if key in order else 0
        title, address = list_title(listing), listing.address(page=page + 1 if page else None)
    else:
        grid = TaskGrid(snapshot, context.unpacked("grid"))
        row_of = {
            (arm.run_name, result.attempt.id): number
            for number, row in enumerate(grid.rows)
            for arm in grid.arms
            for result in (row.by_arm[arm].results if arm in row.by_arm else ())
        }
        order = list(row_of)
        title, address = "Tasks", grid.address_of_row(row_of.get(key, 0))
    if key not in order:
        return CameFrom(title, address, None)
    neighbours = Neighbours(order, order.index(key), partial(address_within, context))
    return CameFrom(title, f"{address}#{anchor(*key)}", neighbours)
