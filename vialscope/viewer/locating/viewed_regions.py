"""Where the agent looked: each image that it was shown, numbered and placed on its original."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from vialscope.records import Attempt, Rectangle, ShownImage, Step, StoredImage, Task, TaskImage
from vialscope.viewer.locating.labels import place_labels
from vialscope.viewer.locating.locator import CropSearch, Locator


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
    originals = tuple(image.rendered for image in _images(attempt, task))
    own = len(attempt.question_of(task).images)
    whole_files: dict[str | None, str] = {}
    views, searches = [], []
    for number, (step, shown) in enumerate(_shown(steps), 1):
        index = _known_original(shown, originals, own)
        if index is not None:
            whole = (0, 0, originals[index].width, originals[index].height)
            box = shown.box or whole
            views.append(ViewedRegion(number, step, shown, "exact", index, box, box == whole))
            continue
        files = _same_file(shown, attempt, whole_files) if shown.box else ()
        search = CropSearch(run, originals, shown.rendered, shown.box, files)
        searches.append(search)
        if shown.box is None:
            whole_files[shown.path] = shown.rendered.blob
        if placed := locator.found.get(search):
            is_whole = placed.box == (0, 0, originals[placed.image].width, originals[placed.image].height)
            views.append(ViewedRegion(number, step, shown, "found", placed.image, placed.box, is_whole))
        else:
            is_done = search in locator.found
            views.append(ViewedRegion(number, step, shown, "not located" if is_done else "searching"))
    locator.want(searches)
    return views


def annotated_images(attempt: Attempt, task: Task, views: Sequence[ViewedRegion]) -> list[AnnotatedImage]:
    """One for each of the question's images, and for those of the demonstration."""
    own = len(attempt.question_of(task).images)
    annotated = []
    for index, image in enumerate(_images(attempt, task)):
        name = "the demonstration" if index >= own else f"image {index + 1}" if own > 1 else "the image"
        on_it = [view for view in views if view.image == index]
        crops_first = sorted(on_it, key=lambda view: view.is_whole)
        labels = place_labels(image.rendered, {view.number: view.box for view in crops_first if view.box})
        annotated.append(AnnotatedImage(image, name, index >= own, on_it, labels))
    return annotated


def _images(attempt: Attempt, task: Task) -> tuple[TaskImage, ...]:
    example = attempt.demonstration.question.images if attempt.demonstration else ()
    return (*attempt.question_of(task).images, *example)


def _shown(steps: Sequence[Step]) -> Iterator[tuple[int, ShownImage]]:
    return ((number, shown) for number, step in enumerate(steps, 1) for shown in step.images)


def _known_original(shown: ShownImage, originals: Sequence[StoredImage], own: int) -> int | None:
    if shown.task_image is not None and 0 <= shown.task_image < own:
        return shown.task_image
    return originals.index(shown.rendered) if shown.box is None and shown.rendered in originals else None


def _same_file(shown: ShownImage, attempt: Attempt, whole_files: dict[str | None, str]) -> tuple[str, ...]:
    """The file as it was last seen whole, and as it was left. The search checks either against the pixels."""
    name = PurePosixPath(shown.path or "").name
    left = (file.blob for file in attempt.files if PurePosixPath(file.path).name == name)
    return tuple(dict.fromkeys(filter(None, (whole_files.get(shown.path), *left))))
