"""From rows to checked tasks: the part of reading that needs to see the whole set."""

import contextlib
import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from vialscope.records import Task, TaskImage
from vialscope.tabular.cells import commonest_first, decimal_mark, items, number, same, text
from vialscope.tabular.rows import Findings, Place, RowError, quoted
from vialscope.tasks.answers import Reference, read_box, read_reference, shuffled
from vialscope.tasks.image_cells import PendingImage
from vialscope.tasks.known_datasets import Fields, Shape, image_names

_MANY_IMAGES = 100  # the most that Anthropic takes in one request


@dataclass
class Draft:
    """A row whose images are being decoded."""

    place: Place
    shape: Shape
    fields: Fields
    semicolons: bool
    has_option_columns: bool
    images: list[PendingImage] = field(default_factory=list)
    image_faults: list[str] = field(default_factory=list)
    images_of: str | None = None  # the id of the row that may hold its image


def assemble(drafts: list[Draft], findings: Findings) -> list[Task]:
    _share_images(drafts)
    bounds = (draft.fields.get(end) for draft in drafts for end in ("lower", "upper"))
    mark = decimal_mark(bounds, semicolons=any(draft.semicolons for draft in drafts))
    made: list[tuple[Draft, Task, Reference]] = []
    for draft in drafts:
        if draft.shape.has_text_only_rows and not draft.images and not draft.image_faults:
            findings.warn(draft.place, "left out, as a question with no image")
        elif read := _task(draft, mark, findings):
            made.append((draft, *read))
    _check_letters(made, findings)
    _check_ids(drafts, findings)
    tasks = _with_ids([(draft.place, task) for draft, task, _ in made], findings)
    return _one_spelling(_one_spelling(tasks, "domain", findings), "category", findings)


def fingerprint(task: Task) -> str:
    """Of what a model is asked: not of the answer, the order of the options or the row's place."""
    images = [(image.original, image.page) for image in task.images]
    return hashlib.sha256(
        json.dumps([task.question, task.kind, sorted(task.choices), images]).encode()
    ).hexdigest()


def _share_images(drafts: list[Draft]) -> None:
    holders = {str(draft.fields.get("id")).strip(): draft for draft in drafts if draft.images}
    for draft in drafts:
        if draft.images_of in holders:
            draft.images, draft.image_faults = holders[draft.images_of].images, []


def _task(draft: Draft, mark: str | None, findings: Findings) -> tuple[Task, Reference] | None:
    fields, faults = draft.fields, list(draft.image_faults)
    warn = partial(findings.warn, draft.place)

    @contextlib.contextmanager
    def checked() -> Iterator[None]:
        try:
            yield
        except RowError as error:
            faults.append(str(error))

    images: list[TaskImage] = []
    for position, pending in enumerate(draft.images, 1):
        with checked():
            images += pending.result(position)
    if not draft.images and not faults:
        faults.append("has no image")
    texts: dict[str, str | None] = {}
    for name in ("id", "question", "domain", "category", "source"):
        with checked():
            texts[name] = text(fields.get(name), name)
            if name == "question" and texts[name] is None:
                raise RowError("has no question")
    with checked():
        tags = [tag for item in items(fields.get("tags"), "tags") if (tag := text(item, "a tag"))]
    with checked():
        lower, upper = _range(fields, mark)
    with checked():
        reference = read_reference(fields, lettered=draft.shape.lettered, warn=warn)
        if reference.kind == "box" and images:
            _check_box(reference.answer, images[0])
    for fault in faults:
        findings.fault(draft.place, fault)
    if faults:
        return None

    if len(names := image_names(fields)) == len(images):
        images = [image.replace(name=name) for image, name in zip(images, names, strict=True)]
    task = Task(
        id=texts["id"] or "",
        question=texts["question"] or "",
        answer=reference.answer,
        images=tuple(images),
        kind=reference.kind,
        choices=reference.choices,
        lower=lower,
        upper=upper,
        domain=texts["domain"],
        category=texts["category"],
        source=texts["source"],
        tags=tuple(dict.fromkeys(tags)),
    )
    for doubt in _doubts(task):
        warn(doubt)
    return task.replace(
        choices=shuffled(task.choices, fingerprint(task))
    ) if reference.unordered else task, reference


def _range(fields: Fields, mark: str | None) -> tuple[float | None, float | None]:
    ends, faults = [], []
    for name in ("lower", "upper"):
        try:
            ends.append(number(fields.get(name), name, mark))
        except RowError as error:
            faults.append(str(error))
    if faults:
        raise RowError(", and ".join(faults))
    lower, upper = ends
    if lower is not None and upper is not None and lower > upper:
        raise RowError(f"lower ({lower:g}) is above upper ({upper:g})")
    return lower, upper


def _check_box(answer: str, image: TaskImage) -> None:
    x1, y1, x2, y2 = read_box(answer)
    width, height = image.rendered.width, image.rendered.height
    if x1 < 0 or y1 < 0 or x2 > width or y2 > height:
        raise RowError(f"the box {answer} is not inside its image, which is {width} × {height} pixels")


def _doubts(task: Task) -> Iterator[str]:
    if len(task.images) > _MANY_IMAGES:
        yield f"has over {_MANY_IMAGES} images, more than some providers take; choose pages, as in a.tif#1-20"
    elif any(image.page and "#" not in image.name for image in task.images):
        yield "an image file has several pages, and each is shown; to choose some, write a.tif#1-3"
    if task.lower is None and task.upper is None:
        return
    if task.lower is None or task.upper is None:
        yield "the range has only one end"
    with contextlib.suppress(RowError):
        value = number(task.answer, "answer", None)
        below = value is not None and task.lower is not None and value < task.lower
        if below or (value is not None and task.upper is not None and value > task.upper):
            yield "the answer lies outside its own range"


def _check_letters(made: list[tuple[Draft, Task, Reference]], findings: Findings) -> None:
    """Options can be letters themselves (the panels of a figure), so an answer `A` can name two."""
    letters_in_use = any(reference.by_letter for _, _, reference in made)
    for draft, _, reference in made:
        if reference.as_letter and (letters_in_use or draft.has_option_columns):
            findings.fault(
                draft.place,
                f"answer {quoted(reference.answer)} is the text of one choice and the letter of another "
                f"({quoted(reference.as_letter)}); add a column correct_index, which counts from 0",
            )


def _one_spelling(tasks: list[Task], name: str, findings: Findings) -> list[Task]:
    """Or `Blotting` and `blotting` would be two rows of a report."""
    counts = Counter(value for task in tasks if (value := getattr(task, name)))
    commonest: dict[str, str] = {}
    respelled = {}
    for value in commonest_first(counts):
        if (usual := commonest.setdefault(same(value), value)) != value:
            respelled[value] = usual
            findings.warn(None, f"{name} {quoted(value)} is taken as {quoted(usual)}")
    return [
        task.replace(**{name: respelled[value]}) if (value := getattr(task, name)) in respelled else task
        for task in tasks
    ]


def _check_ids(drafts: list[Draft], findings: Findings) -> None:
    first: dict[str, Place] = {}
    for draft in drafts:
        with contextlib.suppress(RowError):  # already reported
            if (given := text(draft.fields.get("id"), "id")) is None:
                continue
            if not given.isprintable():
                findings.fault(
                    draft.place, f"id {quoted(given)} holds a line break or an invisible character"
                )
            elif (earlier := first.setdefault(given, draft.place)) != draft.place:
                findings.fault(draft.place, f"id {quoted(given)} is also that of {findings.name(earlier)}")


def _with_ids(placed: list[tuple[Place, Task]], findings: Findings) -> list[Task]:
    tasks = [task for _, task in placed]
    taken = {task.id for task in tasks}
    twins = defaultdict(list)
    for index, task in enumerate(tasks):
        twins[fingerprint(task)].append(index)
    for digest, indexes in twins.items():
        if len(indexes) > 1:
            same = len({tasks[index].answer for index in indexes}) == 1
            for index in indexes:
                outcome = "so it counts more than once" if same else "but the answers differ"
                findings.warn(placed[index][0], f"another task has the same question and images, {outcome}")
        # Twins are told apart by the rest of their content, which keeps their ids when rows move.
        unnamed = sorted((i for i in indexes if not tasks[i].id), key=lambda i: tasks[i].model_dump_json())
        repeat = 0
        for index in unnamed:
            while (made := f"task-{digest[:12]}" + (f"-{repeat + 1}" if repeat else "")) in taken:
                repeat += 1
            taken.add(made)
            tasks[index] = tasks[index].replace(id=made)
    return tasks
