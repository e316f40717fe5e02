"""Two attempts at one task, side by side."""

from dataclasses import dataclass

from vialscope.analysis.behaviour.evidence import area_of
from vialscope.errors import InputError
from vialscope.records import Rectangle, TaskImage
from vialscope.viewer.pages.context import PageContent, PageContext, neighbours
from vialscope.viewer.selection.counterparts import attempts_at, counterparts
from vialscope.viewer.trajectory.alignment import align
from vialscope.viewer.trajectory.answer_boxes import answer_boxes
from vialscope.viewer.trajectory.labels import place_labels
from vialscope.viewer.trajectory.loading import LoadedTrajectory, load_trajectory
from vialscope.viewer.trajectory.overlays import ViewedRegion
from vialscope.viewer.urls import compare_address

SIDES = ("left-", "right-")  # they start the ids on the page
_ENOUGH = 0.5  # of the smaller of two zooms, for them to be of the same place


@dataclass(frozen=True)
class SharedImage:
    run: str  # that holds its file
    image: TaskImage
    views: dict[tuple[str, int], ViewedRegion]  # by side and number; those of the whole image are left out
    labels: dict[tuple[str, int], tuple[float, float]]


async def compare(context: PageContext) -> PageContent:
    runs, query = context.runs, context.query
    snapshot = await runs.snapshot.get()
    left = load_trajectory(runs, context.run, query.get("id", ""))
    place = snapshot.places.get((left.run, left.task.id))
    at_task = attempts_at(snapshot, left.run, left.task.id)
    others = counterparts(at_task, left.run, left.attempt.id)
    keys = [(arm.run_name, result.attempt.id) for arm, result in others]
    if "with" in query:
        chosen = runs.named(query.get("with_run", left.run)), query["with"]
    elif keys:
        chosen = keys[0]
    else:
        raise InputError(f"no other attempt at the task {left.task.id!r} has started")
    right = load_trajectory(runs, *chosen)
    if right.task.id != left.task.id or snapshot.places.get((right.run, right.task.id)) != place:
        raise InputError(f"{left.attempt.id} and {right.attempt.id} are attempts at different tasks")
    this, grid = (left.run, left.attempt.id), query.get("grid", "")
    values = {
        "task": left.task,
        "sides": dict(zip(SIDES, (left, right), strict=True)),
        "alignment": align(left.events, right.events, [each.attempt.candidate for each in (left, right)]),
        "images": _shared_images(left, right),
        "only_here": dict(zip(SIDES, (_unshared(left, right), _unshared(right, left)), strict=True)),
        "boxes": answer_boxes(left.task, zip(SIDES, (left.result, right.result), strict=True)),
        "at_task": at_task,
        "grid": grid,
        "neighbours": neighbours(keys, keys.index(chosen), lambda other: compare_address(this, other, grid))
        if chosen in keys
        else None,
    }
    title = f"{left.attempt.id} beside {right.attempt.id} · {left.task.id}"
    return PageContent("compare.html", title, values, is_waiting=left.is_searching or right.is_searching)


def _shared_images(*sides: LoadedTrajectory) -> list[SharedImage]:
    """An image that both were given appears once, with the views of both."""
    images: dict[str, tuple[str, TaskImage, dict[tuple[str, int], ViewedRegion]]] = {}
    for side, trajectory in zip(SIDES, sides, strict=True):
        for each in trajectory.images:
            if each.views or not each.is_demonstration:
                views = images.setdefault(each.image.rendered.blob, (trajectory.run, each.image, {}))[2]
                views.update({(side, view.number): view for view in each.views if not view.is_whole})
    shared = []
    for run, image, views in images.values():
        in_turn = sorted(views, key=lambda key: key[1])  # so that a long attempt can't take all the room
        boxes = {key: box for key in in_turn if (box := views[key].box)}
        shared.append(SharedImage(run, image, views, place_labels(image.rendered, boxes)))
    return shared


def _unshared(ours: LoadedTrajectory, theirs: LoadedTrajectory) -> list[ViewedRegion]:
    """Our zooms on parts that none of theirs shows. Nothing is claimed where not all of theirs are known."""
    if not theirs.steps or not all(view.box for view in theirs.views):
        return []
    their_zooms = _zooms(theirs)
    return [
        view
        for view, blob, box in _zooms(ours)
        if not any(blob == on and _overlap(box, other) >= _ENOUGH for _, on, other in their_zooms)
    ]


def _zooms(trajectory: LoadedTrajectory) -> list[tuple[ViewedRegion, str, Rectangle]]:
    return [
        (view, each.image.rendered.blob, view.box)
        for each in trajectory.images
        for view in each.views
        if view.box and not view.is_whole
    ]


def _overlap(box: Rectangle, other: Rectangle) -> float:
    width, height = (max(0, min(box[n + 2], other[n + 2]) - max(box[n], other[n])) for n in (0, 1))
    return width * height / max(1, min(area_of(box), area_of(other)))
