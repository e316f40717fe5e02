"""Each image that an attempt was shown, with its place on the task's images or the search that finds it."""

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from vialscope.records import Attempt, Rectangle, ShownImage, Step, StoredImage, Task, TaskImage


class Placement(NamedTuple):
    image: int  # among `originals_of`
    box: Rectangle


class CropSearch(NamedTuple):
    originals: tuple[StoredImage, ...]
    rendered: StoredImage
    box: Rectangle | None = None
    files: tuple[str, ...] = ()  # blobs, one of which may be the file that the box was cut from


class ShownView(NamedTuple):
    step: int
    shown: ShownImage
    place: Placement | CropSearch


def question_images(attempt: Attempt, task: Task) -> tuple[TaskImage, ...]:
    return task.images if attempt.other_images is None else attempt.other_images


def originals_of(attempt: Attempt, task: Task) -> tuple[TaskImage, ...]:
    """The question's images, followed by the demonstration's."""
    example = attempt.demonstration.question.images if attempt.demonstration else ()
    return (*question_images(attempt, task), *example)


def whole_of(image: StoredImage) -> Rectangle:
    return 0, 0, image.width, image.height


def shown_views(attempt: Attempt, task: Task, steps: Sequence[Step]) -> Iterator[ShownView]:
    originals = tuple(image.rendered for image in originals_of(attempt, task))
    count = len(question_images(attempt, task))
    whole_files: dict[str | None, str] = {}
    for number, step in enumerate(steps, 1):
        for shown in step.images:
            index = _known_original(shown, originals, count)
            if index is not None:
                yield ShownView(number, shown, Placement(index, shown.box or whole_of(originals[index])))
                continue
            files = _same_file(shown, attempt, whole_files) if shown.box else ()
            yield ShownView(number, shown, CropSearch(originals, shown.rendered, shown.box, files))
            if shown.box is None:
                whole_files[shown.path] = shown.rendered.blob


def _known_original(shown: ShownImage, originals: Sequence[StoredImage], count: int) -> int | None:
    """The first `count` of the originals are the question's."""
    if shown.task_image is not None and 0 <= shown.task_image < count:
        return shown.task_image
    return originals.index(shown.rendered) if shown.box is None and shown.rendered in originals else None


def _same_file(shown: ShownImage, attempt: Attempt, whole_files: dict[str | None, str]) -> tuple[str, ...]:
    """The file as it was last seen whole, and as it was left. The search checks either against the pixels."""
    name = PurePosixPath(shown.path or "").name
    left = (file.blob for file in attempt.files if PurePosixPath(file.path).name == name)
    return tuple(dict.fromkeys(filter(None, (whole_files.get(shown.path), *left))))
