"""How much of a task's evidence an attempt saw enlarged."""

import itertools
from collections.abc import Sequence

from vialscope.records import Attempt, Rectangle, Task

_MAX_ZOOM_AREA = 0.5  # of the image's area
_MAX_MARGIN = 1.25  # times the area of the evidence, for evidence that is itself larger than that
_MIN_COVERED = 0.8  # of a box


def evidence_seen(task: Task, regions: Sequence[Rectangle]) -> list[bool]:
    """For each evidence box, whether the zooms among these parts of the first image together cover it."""
    image = task.images[0].rendered
    seen = []
    for box in task.evidence:
        largest = max(_MAX_ZOOM_AREA * image.width * image.height, _MAX_MARGIN * area_of(box))
        zooms = [region for region in regions if area_of(region) <= largest]
        seen.append(_covered_area(box, zooms) >= _MIN_COVERED * area_of(box))
    return seen


def evidence_range(task: Task, attempt: Attempt) -> tuple[float, float] | None:
    """The least and the most that the share can be. None where the question has no meaning."""
    behaviour = attempt.behaviour
    if not (task.evidence and task.images and behaviour) or attempt.other_images is not None:
        return None
    share = sum(evidence_seen(task, behaviour.regions)) / len(task.evidence)
    return share, 1.0 if behaviour.unplaced_images else share


def evidence_viewed(task: Task, attempt: Attempt) -> float | None:
    """None also where an image that could not be placed may have shown the rest."""
    bounds = evidence_range(task, attempt)
    return bounds[0] if bounds and bounds[0] == bounds[1] else None


def area_of(box: Rectangle) -> int:
    return (box[2] - box[0]) * (box[3] - box[1])


def _covered_area(box: Rectangle, regions: Sequence[Rectangle]) -> int:
    clipped = ((max(a, box[0]), max(b, box[1]), min(c, box[2]), min(d, box[3])) for a, b, c, d in regions)
    parts = sorted((part for part in clipped if part[0] < part[2] and part[1] < part[3]), key=lambda p: p[1])
    area = 0
    for left, right in itertools.pairwise(sorted({edge for part in parts for edge in part[::2]})):
        reached = box[1]
        for x1, top, x2, bottom in parts:
            if x1 <= left and right <= x2 and bottom > reached:
                area += (right - left) * (bottom - max(top, reached))
                reached = bottom
    return area
