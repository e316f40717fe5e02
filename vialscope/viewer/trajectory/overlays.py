"""Where the agent looked: each image that it was shown, numbered and placed on its original."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from vialscope.analysis.locating.views import CropSearch, originals_of, shown_views, whole_of
from vialscope.records import Attempt, Rectangle, ShownImage, Step, Task, TaskImage
from vialscope.viewer.state.locator import Locator
from vialscope.viewer.trajectory.labels import place_labels


@dataclass(frozen=True)
class ViewedRegion:
    number: int
    step: int
    shown: ShownImage
    how: Literal["exact", "found", "searching", "not located"]
    image: int | None = None  # among the question's images, followed by the demonstration's
    box: Rectangle | None = None
    is_whole: bool = False


@dataclass(frozen=True)
class AnnotatedImage:
    image: TaskImage
    name: str
    is_demonstration: bool
    views: list[ViewedRegion]
    labels: dict[int, tuple[float, float]]  # by view, in percent; one that finds no room is left out


def viewed_regions(
    run: Path, attempt: Attempt, task: Task, steps: Sequence[Step], locator: Locator
) -> list[ViewedRegion]:
    """Those that still need a search come back as `searching`, and the search is begun."""
    originals = originals_of(attempt, task)
    views, searches = [], []
    for number, (step, shown, place) in enumerate(shown_views(attempt, task, steps), 1):
        how: Literal["exact", "found"] = "exact"
        if isinstance(place, CropSearch):
            searches.append(place)
            if not (found := locator.found.get((run, place))):
                is_done = (run, place) in locator.found
                views.append(ViewedRegion(number, step, shown, "not located" if is_done else "searching"))
                continue
            how, place = "found", found
        is_whole = place.box == whole_of(originals[place.image].rendered)
        views.append(ViewedRegion(number, step, shown, how, place.image, place.box, is_whole))
    locator.want(run, searches)
    return views


def annotated_images(attempt: Attempt, task: Task, views: Sequence[ViewedRegion]) -> list[AnnotatedImage]:
    """One for each of the question's images, and for those of the demonstration."""
    own = len(attempt.question_of(task).images)
    annotated = []
    for index, image in enumerate(originals_of(attempt, task)):
        name = "the demonstration" if index >= own else f"image {index + 1}" if own > 1 else "the image"
        on_it = [view for view in views if view.image == index]
        crops_first = sorted(on_it, key=lambda view: view.is_whole)
        labels = place_labels(image.rendered, {view.number: view.box for view in crops_first if view.box})
        annotated.append(AnnotatedImage(image, name, index >= own, on_it, labels))
    return annotated
