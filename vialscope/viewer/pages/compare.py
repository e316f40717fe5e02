"""Two attempts at one task, side by side."""

from dataclasses import replace

from vialscope.analysis.behaviour.evidence import area_of
from vialscope.errors import InputError
from vialscope.records import Rectangle
from vialscope.viewer.pages.context import Neighbours, PageContent, PageContext
from vialscope.viewer.selection.counterparts import counterparts
from vialscope.viewer.trajectory.alignment import align
from vialscope.viewer.trajectory.loading import Trajectory, load_trajectory
from vialscope.viewer.trajectory.overlays import AnnotatedImage, ViewedRegion, answer_boxes
from vialscope.viewer.urls import compare_address

_MIN_OVERLAP = 0.5  # of the smaller of two zooms, for them to be of the same place


async def compare_page(context: PageContext) -> PageContent:
    runs, query = context.runs, context.query
    snapshot = await runs.snapshot.get()
    left = load_trajectory(runs, context.run, query.get("id", ""), "left-")
    at_task = snapshot.attempts_at(left.run, left.task.id)
    keys = [each.key for each in counterparts(at_task, left.key)]
    if "with" in query:
        chosen = runs.named(query.get("with_run", left.run)), query["with"]
    elif keys:
        chosen = keys[0]
    else:
        raise InputError(f"no other attempt at the task {left.task.id!r} has started")
    right = load_trajectory(runs, *chosen, "right-")
    left_row, right_row = (snapshot.row_numbers.get((each.run, each.task.id)) for each in (left, right))
    if right.task.id != left.task.id or right_row != left_row:
        raise InputError(f"{left.attempt.id} and {right.attempt.id} are attempts at different tasks")
    grid, neighbours = query.get("grid", ""), None
    if chosen in keys:
        neighbours = Neighbours(keys, keys.index(chosen), lambda key: compare_address(left.key, key, grid))
    values = {
        "task": left.task,
        "sides": {left.side: left, right.side: right},
        "alignment": align(left.events, right.events, [left.attempt.candidate, right.attempt.candidate]),
        "images": _shared_images(left, right),
        "only_here": {left.side: _unshared_zooms(left, right), right.side: _unshared_zooms(right, left)},
        "boxes": answer_boxes(left.task, [(left.side, left.result), (right.side, right.result)]),
        "at_task": at_task,
        "grid": grid,
        "neighbours": neighbours,
    }
    title = f"{left.attempt.id} beside {right.attempt.id} · {left.task.id}"
    return PageContent("compare.html", title, values, left.is_searching or right.is_searching)


def _shared_images(left: Trajectory, right: Trajectory) -> list[AnnotatedImage]:
    """An image that both were given appears once, with the zooms of both."""
    by_blob: dict[str, AnnotatedImage] = {}
    for each in (*left.images, *right.images):
        if each.views or not each.is_demonstration:
            by_blob.setdefault(each.image.rendered.blob, replace(each, views=[])).views.extend(each.zooms)
    return list(by_blob.values())


def _unshared_zooms(ours: Trajectory, theirs: Trajectory) -> list[ViewedRegion]:
    """Our zooms on parts that none of theirs shows. Nothing is claimed where not all of theirs are known."""
    if not theirs.steps or not all(view.box for view in theirs.views):
        return []
    unshared: list[ViewedRegion] = []
    for image in ours.images:
        same = (each for each in theirs.images if each.image.rendered.blob == image.image.rendered.blob)
        their_boxes = [box for each in same for box in each.zooms.values()]
        unshared += (
            view
            for view, box in image.zooms.items()
            if all(_overlap(box, other) < _MIN_OVERLAP for other in their_boxes)
        )
    return unshared


def _overlap(box: Rectangle, other: Rectangle) -> float:
    width, height = (max(0, min(box[n + 2], other[n + 2]) - max(box[n], other[n])) for n in (0, 1))
    return width * height / max(1, min(area_of(box), area_of(other)))
