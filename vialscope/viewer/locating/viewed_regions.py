"""Where the agent looked: each image that it was shown, numbered and placed on its original."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from vialscope.records import Attempt, Rectangle, ShownImage, Step, StoredImage, Task, TaskImage
from vialscope.viewer.locating.locator import Locator, Search

_TAG_ROOM = 0.05  # of the image's side: tags that are closer are set side by side


@dataclass(frozen=True)
class Look:
    number: int
    step: int
    shown: ShownImage
    how: Literal["exact", "found", "searching", "not located"]
    image: int | None = None  # among the question's images, followed by the demonstration's
    box: Rectangle | None = None
    is_whole: bool = False


@dataclass(frozen=True)
class Outline:
    look: Look
    tags_before: int  # at the same corner


@dataclass(frozen=True)
class Map:
    image: TaskImage
    name: str
    is_demonstration: bool
    outlines: list[Outline]


def looks_of(run: Path, attempt: Attempt, task: Task, steps: Sequence[Step], locator: Locator) -> list[Look]:
    """Those that still need a search come back as `searching`, and the search is begun."""
    originals = tuple(image.rendered for image in _images(attempt, task))
    own = len(attempt.question_of(task).images)
    whole_files: dict[str | None, str] = {}
    looks, searches = [], []
    for number, (step, shown) in enumerate(_shown(steps), 1):
        index = _known_original(shown, originals, own)
        if index is not None:
            whole = (0, 0, originals[index].width, originals[index].height)
            box = shown.box or whole
            looks.append(Look(number, step, shown, "exact", index, box, box == whole))
            continue
        files = _same_file(shown, attempt, whole_files) if shown.box else ()
        search = Search(run, originals, shown.rendered, shown.box, files)
        searches.append(search)
        if shown.box is None:
            whole_files[shown.path] = shown.rendered.blob
        if placed := locator.found.get(search):
            whole = (0, 0, originals[placed.image].width, originals[placed.image].height)
            looks.append(Look(number, step, shown, "found", placed.image, placed.box, placed.box == whole))
        else:
            looks.append(Look(number, step, shown, "not located" if search in locator.found else "searching"))
    locator.want(searches)
    return looks


def maps_of(attempt: Attempt, task: Task, looks: Sequence[Look]) -> list[Map]:
    """One for each of the question's images, and for those of the demonstration."""
    own = len(attempt.question_of(task).images)
    maps = []
    for index, image in enumerate(_images(attempt, task)):
        name = "the demonstration" if index >= own else f"image {index + 1}" if own > 1 else "the image"
        outlines = _outlines(image.rendered, [look for look in looks if look.image == index])
        maps.append(Map(image, name, index >= own, outlines))
    return maps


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


def _outlines(picture: StoredImage, looks: Sequence[Look]) -> list[Outline]:
    corners: dict[tuple[int, int], int] = defaultdict(int)
    outlines = []
    for look in looks:
        x, y = (look.box or (0, 0))[:2]
        near = (
            corner
            for corner in corners
            if abs(corner[0] - x) < _TAG_ROOM * picture.width
            and abs(corner[1] - y) < _TAG_ROOM * picture.height
        )
        corner = next(near, (x, y))
        outlines.append(Outline(look, corners[corner]))
        corners[corner] += 1
    return outlines
