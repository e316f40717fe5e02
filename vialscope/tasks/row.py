"""From one row to its task, with all of that row's faults."""

import contextlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from vialscope.records import Rectangle, Task, TaskImage
from vialscope.tabular.cells import (
    items,
    number,
    refuse_spreadsheet_damage,
    text,
)
from vialscope.tabular.rows import Place, RowError, RowProblems
from vialscope.tasks.answers import (
    Reference,
    accepted_answers,
    read_box,
    read_boxes,
    read_reference,
    refuse_unclear_list,
    with_decimal_point,
)
from vialscope.tasks.identity import fingerprint
from vialscope.tasks.image_cells import PendingImage
from vialscope.tasks.known_datasets import OWN_FORMAT, Fields, KnownDataset, image_names
from vialscope.tasks.options import shuffled

_MANY_IMAGES = 100  # the most that Anthropic takes in one request
_IMAGE_MARKER = re.compile(r"(<(?:image|img)[ _]?)(\d{1,4})\b", re.I)
_IMAGE_MENTION = re.compile(
    r"(\b(?:image|img|picture|photo)s?[ _]?#?)"
    r"((?<=s )\d{1,4}(?:(?:, |,? (?:and|or|to) )\d{1,4})+|\d{1,4})\b",
    re.I,
)
_ASKS_FOR_A_DATE = re.compile(r"\b(?:dated?|when|time|(?:which|what) (?:day|month))\b", re.I)


@dataclass
class PendingTask:
    """A row whose images are being decoded."""

    place: Place
    dataset: KnownDataset
    fields: Fields
    extra_columns: dict[str, str]
    delimiter: str | None
    has_option_columns: bool
    images: list[tuple[int, PendingImage]] = field(default_factory=list)  # with the row's number for each
    image_faults: list[str] = field(default_factory=list)
    images_of: str | None = None  # the id of the row that may hold its image


class TaskReader:
    """Reads each part on its own, so that all of a row's faults are listed at once."""

    def __init__(
        self, row: PendingTask, findings: RowProblems, bound_mark: str | None, answer_mark: str | None
    ) -> None:
        self._row, self._findings = row, findings
        self._bound_mark, self._answer_mark = bound_mark, answer_mark
        self._warn = partial(findings.warn, row.place)
        self._faults = list(row.image_faults)
        self._positions: dict[int, int] = {}  # the row's number for an image -> where a model finds it
        self.images: list[TaskImage] = []
        self.reference: Reference | None = None

    def task(self) -> Task | None:
        row, fields = self._row, self._row.fields
        self._read_images()
        values: dict[str, Any] = {}
        for name in ("id", "question", "domain", "category", "source", "readings"):
            with self._checked():
                values[name] = text(fields.get(name), name)
                refuse_spreadsheet_damage(values[name] or "", name, dates=False)
                if name == "question" and values[name] is None:
                    raise RowError("has no question")
        with self._checked():
            tags = (text(item, "a tag") for item in items(fields.get("tags"), "tags"))
            values["tags"] = tuple(dict.fromkeys(filter(None, tags)))
        with self._checked():
            values["lower"], values["upper"] = _range(fields, self._bound_mark)
        with self._checked():
            values["evidence"] = read_boxes(fields.get("evidence"), "evidence")
            for box in values["evidence"]:
                self._check_inside(box, "the evidence")
        with self._checked():
            self.reference = read_reference(fields, lettered=row.dataset.lettered, warn=self._warn)
            values |= self._wording(values.get("question") or "", self.reference)
        for fault in self._faults:
            self._findings.fault(row.place, fault)
        if self._faults or self.reference is None:
            return None
        values |= {"id": values["id"] or "", "kind": self.reference.kind, "images": self.images}
        task = Task(**values, extra_columns=row.extra_columns)
        for doubt in _doubts(task):
            self._warn(doubt)
        if self.reference.unordered:
            choices = shuffled(task.answer, task.choices, fingerprint(task))
            return task.replace(choices=choices, choices_are_shuffled=True)
        return task

    @contextlib.contextmanager
    def _checked(self) -> Iterator[None]:
        try:
            yield
        except RowError as error:
            self._faults.append(str(error))

    def _read_images(self) -> None:
        for image_number, pending in self._row.images:
            self._positions.setdefault(image_number, len(self.images) + 1)
            with self._checked():
                self.images += pending.result(image_number)
        if not self._row.images and not self._faults:
            self._faults.append("has no image")
        if len(names := image_names(self._row.fields)) == len(self.images):
            self.images = [image.replace(name=name) for image, name in zip(self.images, names, strict=True)]

    def _wording(self, question: str, reference: Reference) -> dict[str, Any]:
        answer, cell = reference.answer, self._row.fields.get("answer")
        if reference.kind == "box":
            self._check_inside(read_box(answer), "the box")
        # An answer in a list is taken as it stands, which is the way past these rules.
        elif not accepted_answers(cell):
            if self._row.delimiter:
                dates = not _ASKS_FOR_A_DATE.search(question)
                for written in (answer, *reference.choices):
                    refuse_spreadsheet_damage(
                        written, "answer" if written == answer else "a choice", dates=dates
                    )
            if reference.kind == "open" and self._row.dataset is OWN_FORMAT:
                refuse_unclear_list(answer)
            if reference.kind == "open" and type(cell) is str:
                answer = with_decimal_point(answer, question, self._answer_mark)
                if answer != reference.answer:
                    self._warn("the answer's comma is read as a decimal mark; a list needs a space after it")
        renumber = self._renumbering()
        return {
            "question": renumber(question),
            "answer": renumber(answer),
            "other_answers": tuple(map(renumber, reference.other_answers)),
            "choices": tuple(map(renumber, reference.choices)),
        }

    def _renumbering(self) -> Callable[[str], str]:
        """A model counts the images that it gets, with no empty columns and with every page of a file."""
        has_gap = list(self._positions) != list(range(1, len(self._positions) + 1))

        def position(written: re.Match[str]) -> str:
            if (wanted := int(written[0])) in self._positions:
                return str(self._positions[wanted])
            if has_gap and wanted <= len(self.images):
                raise RowError(f"names image {wanted}, but that image's cell is empty")
            if wanted > len(self.images):
                self._warn("names an image that it does not have")
            return written[0]

        if self._faults:
            return str
        mentions = _IMAGE_MENTION if has_gap else _IMAGE_MARKER
        return partial(mentions.sub, lambda mention: mention[1] + re.sub(r"\d+", position, mention[2]))

    def _check_inside(self, box: Rectangle, name: str) -> None:
        for shown in (image.rendered for image in self.images[:1]):
            if min(box) < 0 or box[2] > shown.width or box[3] > shown.height:
                raise RowError(
                    f"{name} {list(box)} is not inside its image, "
                    f"which is {shown.width} × {shown.height} pixels"
                )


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
