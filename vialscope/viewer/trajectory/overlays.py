"""What is drawn on a task's images: the parts that an agent viewed, their numbers, and box answers."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from vialscope.analysis.locating.views import CropSearch, Placement, ShownView, whole_of
from vialscope.grader.rules.box import Box, read_box
from vialscope.records import Rectangle, Result, ShownImage, Task, TaskImage

_How = Literal["exact", "found", "searching", "not located"]

# In CSS pixels, as in the style sheets.
_NARROWEST_IMAGE = 280
_LABEL_WIDTH, _LABEL_HEIGHT = 23, 17
_LABEL_SHIFTS = sorted(
    itertools.product((0, 1, -1, 2, -2, 3, -3), (0, -1, 1, -2, 2, -3, 3)),
    key=lambda shift: shift[0] ** 2 + shift[1] ** 2,
)


@dataclass(frozen=True, eq=False)
class ViewedRegion:
    """An image that the model was shown, and its place on an original where that is known."""

    side: str  # starts the ids, on a page with two attempts
    number: int
    step: int
    shown: ShownImage
    how: _How
    image: int | None = None  # among the question's images, followed by the demonstration's
    box: Rectangle | None = None
    is_whole: bool = False


@dataclass(frozen=True)
class AnnotatedImage:
    run: str  # that holds its file
    image: TaskImage
    name: str
    is_demonstration: bool
    views: list[ViewedRegion]

    @property
    def zooms(self) -> dict[ViewedRegion, Rectangle]:
        return {view: view.box for view in self.views if view.box and not view.is_whole}

    @cached_property
    def labels(self) -> dict[ViewedRegion, tuple[float, float]]:
        """The top left corner of each view's number, in percent, so that none covers another at any size.

        It stands above its box, or as near to that as is free. One that finds no room is left out.
        """
        scale = _NARROWEST_IMAGE / self.image.rendered.width
        height = self.image.rendered.height * scale
        taken: dict[tuple[int, int], tuple[float, float]] = {}  # a label-sized cell holds one corner at most
        labels = {}
        # By number, so that the longer of two attempts can't take all the room.
        for view in sorted(self.views, key=lambda view: (view.is_whole, view.number)):
            for x, y in _corners_near(view.box[0] * scale, view.box[1] * scale, height) if view.box else ():
                column, row = int(x // _LABEL_WIDTH), int(y // _LABEL_HEIGHT)
                near = (taken.get((column + i, row + j)) for i in (-1, 0, 1) for j in (-1, 0, 1))
                if not any(_labels_overlap((x, y), corner) for corner in near if corner):
                    taken[column, row] = x, y
                    labels[view] = 100 * x / _NARROWEST_IMAGE, 100 * y / height
                    break
        return labels


def _corners_near(left: float, top: float, image_height: float) -> Iterator[tuple[float, float]]:
    for across, down in _LABEL_SHIFTS:
        x = max(0, min(left + across * _LABEL_WIDTH, _NARROWEST_IMAGE - _LABEL_WIDTH))
        yield x, max(0, min(top + (down - 1) * _LABEL_HEIGHT, image_height - _LABEL_HEIGHT))


def _labels_overlap(one: tuple[float, float], other: tuple[float, float]) -> bool:
    return abs(one[0] - other[0]) < _LABEL_WIDTH - 0.01 and abs(one[1] - other[1]) < _LABEL_HEIGHT - 0.01


def viewed_regions(
    views: Sequence[ShownView],
    originals: Sequence[TaskImage],
    searched: Mapping[CropSearch, Placement | None],
    side: str,
) -> Iterator[ViewedRegion]:
    for number, (step, shown, place) in enumerate(views, 1):
        known = searched.get(place) if isinstance(place, CropSearch) else place
        if known is None:
            yield ViewedRegion(side, number, step, shown, "not located" if place in searched else "searching")
        else:
            how: _How = "exact" if known is place else "found"
            is_whole = known.box == whole_of(originals[known.image].rendered)
            yield ViewedRegion(side, number, step, shown, how, known.image, known.box, is_whole)


@dataclass(frozen=True)
class DrawnBox:
    box: Box
    name: str  # "reference", or what the page calls the attempt
    iou: float | None = None


def answer_boxes(task: Task, results: Iterable[tuple[str, Result]]) -> list[DrawnBox]:
    """An attempt that was shown other images is left out. The reference comes last, so that it is on top."""
    if task.kind != "box":
        return []
    drawn = [
        DrawnBox(box, name, verdict.iou)
        for name, result in results
        if result.attempt.other_images is None
        and (verdict := result.verdict)
        and (box := read_box(verdict.reading or ""))
    ]
    reference = read_box(task.answer)
    return [*drawn, *([DrawnBox(reference, "reference")] if reference else [])]
