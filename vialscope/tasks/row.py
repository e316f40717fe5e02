"""From one row to its task, with all of that row's faults."""

import contextlib
import re
import shlex
from collections.abc import Iterable, Iterator
from typing import Any

from vialscope.records import Task, TaskImage
from vialscope.tabular.cells import is_blank, items, number, refuse_spreadsheet_damage, text
from vialscope.tabular.rows import Row, RowError, RowProblems, column_key
from vialscope.tasks.answers import KINDS, Reference, accepted_answers, read_reference, refuse_unclear_list
from vialscope.tasks.boxes import check_inside, read_box, read_evidence
from vialscope.tasks.columns import OTHER_CHOICE_COLUMNS, ColumnLayout
from vialscope.tasks.decimal_commas import with_decimal_point
from vialscope.tasks.identity import fingerprint
from vialscope.tasks.image_cells import ImageLoader, PendingImage
from vialscope.tasks.image_files import ImageFinder
from vialscope.tasks.known_datasets import OWN_FORMAT, Fields
from vialscope.tasks.options import looks_like_one_option, looks_like_options, shuffled

_MANY_IMAGES = 100  # the most that Anthropic takes in one request
_LONGEST_SHARED_ID = 64  # VLMEvalKit's rule: an image cell this short is another row's index
_IMAGE_MARKER = re.compile(r"(<(?:image|img)[ _]?)(\d{1,4})\b", re.I)
_IMAGE_MENTION = re.compile(
    r"(\b(?:image|img|picture|photo)s?[ _]?#?)"
    r"((?<=s )\d{1,4}(?:(?:, |,? (?:and|or|to) )\d{1,4})+|\d{1,4})\b",
    re.I,
)
_ASKS_FOR_A_DATE = re.compile(r"\b(?:dated?|when|time|(?:which|what) (?:day|month))\b", re.I)


class TaskRow:
    """`start_images` is called as the row is read, and `task` once all rows are."""

    def __init__(self, row: Row, layout: ColumnLayout, problems: RowProblems) -> None:
        self.place, self.delimiter, self.layout = row.place, row.delimiter, layout
        self.fields, self.extra_columns = layout.fields(row), layout.extra_columns(row)
        self.pending_images: list[tuple[int, PendingImage]] = []  # with the row's number for each
        self.image_owner_id: str | None = None  # of the row that may hold its image
        self.images: list[TaskImage] = []
        self.reference: Reference | None = None
        self.values: dict[str, Any] = {}  # the fields of its Task that could be read
        # The header of a column of options that a stored run may have left unread.
        choices = layout.columns.get("choices", "")
        has_other_name = choices in OTHER_CHOICE_COLUMNS and not is_blank(row.cells.get(choices))
        self.options_header = row.headers[choices] if has_other_name else None
        self.faults: list[str] = []
        self._problems = problems
        self._positions: dict[int, int] = {}  # the row's number for an image -> where a model finds it

    def warn(self, message: str) -> None:
        self._problems.warn(self.place, message)

    def start_images(
        self, cells: Iterable[tuple[int | None, Any]], loader: ImageLoader, finder: ImageFinder
    ) -> None:
        next_number = 1
        for given_number, cell in cells:
            first = next_number if given_number is None else given_number
            try:
                found = list(loader.load(cell, finder, self.warn))
            except RowError as error:
                self.faults.append(str(error))
                if self.layout.dataset.shares_images_by_id and len(str(cell)) <= _LONGEST_SHARED_ID:
                    self.image_owner_id = str(cell).strip()
            else:
                self.pending_images += [(number, image) for number, image in enumerate(found, first) if image]
                next_number = first + max(1, len(found))

    def task(self, bound_mark: str | None, answer_mark: str | None) -> Task | None:
        """None where the row has faults. Each part is read on its own, so that all are listed at once."""
        fields, values = self.fields, self.values
        self._finish_images()
        for name in ("id", "question", "domain", "category", "source", "readings"):
            with self._noting_faults():
                values[name] = text(fields.get(name), name)
                refuse_spreadsheet_damage(values[name] or "", name, dates=False)
                if name == "question" and values[name] is None:
                    raise RowError("has no question")
        with self._noting_faults():
            tags = (text(item, "a tag") for item in items(fields.get("tags"), "tags"))
            values["tags"] = tuple(dict.fromkeys(filter(None, tags)))
        with self._noting_faults():
            values["lower"], values["upper"] = _range(fields, bound_mark)
        with self._noting_faults():
            values["evidence"] = read_evidence(fields.get("evidence"))
            for box in values["evidence"]:
                check_inside(box, self.images, "the evidence")
        with self._noting_faults():
            reference = read_reference(fields, lettered=self.layout.dataset.lettered, warn=self.warn)
            self.reference, question = reference, values.get("question") or ""
            answer = self._checked_answer(reference, question, answer_mark)
            values["question"], values["answer"] = self._renumbered(question), self._renumbered(answer)
            values["other_answers"] = tuple(map(self._renumbered, reference.other_answers))
            values["choices"] = tuple(map(self._renumbered, reference.choices))
        self._check_for_unread_options()
        if self.faults:
            return None
        values |= {"id": values["id"] or "", "kind": reference.kind, "images": self.images}
        task = Task(**values, extra_columns=self.extra_columns)
        for warning in _warnings(task):
            self.warn(warning)
        if reference.needs_shuffling:
            choices = shuffled(task.answer, task.choices, fingerprint(task))
            return task.replace(choices=choices, choices_are_shuffled=True)
        return task

    @contextlib.contextmanager
    def _noting_faults(self) -> Iterator[None]:
        try:
            yield
        except RowError as error:
            self.faults.append(str(error))

    def _finish_images(self) -> None:
        for image_number, pending in self.pending_images:
            self._positions.setdefault(image_number, len(self.images) + 1)
            with self._noting_faults():
                self.images += pending.result(image_number)
        if not self.pending_images and not self.faults:
            self.faults.append("has no image")
        self.pending_images = []  # all rows are in memory at once, so the next task can use the room
        with self._noting_faults():
            names = items(self.fields.get("image_names"), "image_filenames")
            if len(names) == len(self.images):
                self.images = [one.replace(name=str(n)) for one, n in zip(self.images, names, strict=True)]

    def _check_for_unread_options(self) -> None:
        """Or the question would be asked without them, and an answer such as `C` could never be given."""
        kind = KINDS.get(column_key(str(self.fields.get("kind"))))
        if (
            self.layout.dataset is not OWN_FORMAT
            or not self.layout.lacks_options
            or kind not in (None, "choice")
        ):
            return
        answer = str(self.fields.get("answer")).strip()
        for header, written in self.extra_columns.items():
            if looks_like_options(header, written, answer):
                what, fix = "the options", f"add --column {shlex.quote(f'choices={header}')}"
            elif looks_like_one_option(header, answer):
                what, fix = "an option", "name the options' columns A, B, C and so on"
            else:
                continue
            self.options_header = header
            self.faults.append(
                f"the column {header!r} seems to hold {what}, but is not read; {fix}, or give "
                "--column choices= to ask without them"
            )
            return

    def _checked_answer(self, reference: Reference, question: str, answer_mark: str | None) -> str:
        answer, cell = reference.answer, self.fields.get("answer")
        if reference.kind == "box":
            check_inside(read_box(answer), self.images, "the box")
            return answer
        if accepted_answers(cell):  # a list is taken as it stands, which is the way past these rules
            return answer
        if self.delimiter:
            dates = not _ASKS_FOR_A_DATE.search(question)
            for written in (answer, *reference.choices):
                refuse_spreadsheet_damage(written, "answer" if written == answer else "a choice", dates=dates)
        if reference.kind == "open" and self.layout.dataset is OWN_FORMAT:
            refuse_unclear_list(answer)
        if reference.kind == "open" and type(cell) is str:
            answer = with_decimal_point(answer, question, answer_mark)
            if answer != reference.answer:
                self.warn("the answer's comma is read as a decimal mark; a list needs a space after it")
        return answer

    def _renumbered(self, written: str) -> str:
        """A model counts the images that it gets, with no empty columns and with every page of a file."""
        has_gap = list(self._positions) != list(range(1, len(self._positions) + 1))

        def position(digits: re.Match[str]) -> str:
            if (wanted := int(digits[0])) in self._positions:
                return str(self._positions[wanted])
            if wanted > len(self.images):
                self.warn("names an image that it does not have")
            elif has_gap:
                raise RowError(f"names image {wanted}, but that image's cell is empty")
            return digits[0]

        if self.faults:
            return written
        mentions = _IMAGE_MENTION if has_gap else _IMAGE_MARKER
        return mentions.sub(lambda mention: mention[1] + re.sub(r"\d+", position, mention[2]), written)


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


def _warnings(task: Task) -> Iterator[str]:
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
        ends = [one for one in (task.lower, value, task.upper) if one is not None]
        if ends != sorted(ends):
            yield "the answer lies outside its own range"
