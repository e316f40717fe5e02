"""Which column holds which field: by our own names, a public set's shape, or the user's `--column`."""

import contextlib
import itertools
import re
import string
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from vialscope.errors import InputError
from vialscope.tabular.cells import is_blank, text
from vialscope.tabular.rows import Row, RowError, Unreadable, column_key
from vialscope.tasks.known_datasets import KNOWN_DATASETS, OWN_FORMAT, Fields

_LONGEST_EXTRA = 10_000  # characters; a longer cell is an embedded file

IMAGE_COLUMNS: tuple[str, ...] = ("images", "image", "file_names", "file_name", "image_paths", "image_path")
IMAGE_COLUMNS += ("image_files", "image_file", "filenames", "filename", "image_name", "image_filename")
# Not `possible_answers`, in which some sets list the accepted answers.
OTHER_CHOICE_COLUMNS = ("answer_choices", "answer_options", "multiple_choice_options", "mcq_options")

# Each field with the columns that it is looked for in, in order of preference.
FIELDS: dict[str, tuple[str, ...]] = {
    "id": ("id", "task_id", "question_id"),
    "images": ("decoded_image", *IMAGE_COLUMNS),  # sets that embed the first name files that they lack
    "question": ("question",),
    "answer": ("answer", "answers", "accepted_answers"),
    "kind": ("kind",),
    "choices": ("choices", "options", *OTHER_CHOICE_COLUMNS),
    "correct_index": ("correct_index",),
    "distractors": ("distractors",),
    "lower": ("lower", "lower_bound", "answer_lower_bound"),
    "upper": ("upper", "upper_bound", "answer_upper_bound"),
    "domain": ("domain",),
    "category": ("category",),
    "source": ("source",),
    "tags": ("tags", "tag"),
    "readings": ("readings",),
    "evidence": ("evidence",),
}
KNOWN_COLUMNS = {
    *(column for columns in FIELDS.values() for column in columns),
    *(column for dataset in KNOWN_DATASETS for column in dataset.needs.split()),
}


def parse_columns(flags: Iterable[str]) -> dict[str, str]:
    """`FIELD=NAME` flags as a mapping. An empty NAME leaves that field unread."""
    columns: dict[str, str] = {}
    for flag in flags:
        name, equals, column = flag.partition("=")
        if not equals:
            raise InputError(f"--column {flag!r} is not FIELD=NAME, such as question=Prompt")
        name = field_named(name)
        if columns.setdefault(name, column.strip()) != column.strip():
            raise InputError(f"--column gives {name} twice")
    return columns


def field_named(name: str) -> str:
    key = column_key(name)
    for candidate in (key, f"{key}s", key.removesuffix("s")):
        if candidate in FIELDS:
            return candidate
    raise InputError(f"--column: there is no field {name.strip()!r}; the fields are {', '.join(FIELDS)}")


class ColumnLayout:
    """Where the fields are in rows that have the columns `present`. `chosen` is from `--column`."""

    def __init__(self, present: Collection[str], chosen: Mapping[str, str]) -> None:
        free = [column for column in present if column not in chosen.values()]
        self.dataset = next((one for one in KNOWN_DATASETS if one.fits({*present, *chosen})), OWN_FORMAT)
        found = {name: column for name in FIELDS for column in reversed(FIELDS[name]) if column in free}
        for name, column in self.dataset.columns.items():
            if column in free and found.get(name) != name:
                found[name] = column
        if found.get("choices") in OTHER_CHOICE_COLUMNS and ("distractors" in found or _option_columns(free)):
            del found["choices"]
        self.columns = {name: column for name, column in {**found, **chosen}.items() if column}
        self.image_columns = [] if "images" in chosen else _further_image_columns(free)
        self.option_columns = {} if "choices" in {*found, *chosen} else _option_columns(free)
        self.lacks_options = not self.option_columns and {"choices", "distractors"}.isdisjoint(
            {*found, *chosen}
        )
        used = {*self.columns.values(), *self.image_columns, *self.option_columns.values()}
        self.unused = [column for column in present if column not in used]

    def missing_fields(self) -> list[str]:
        has_field = {
            "question": "question" in self.columns,
            "answer": "answer" in self.columns or "correct_index" in self.columns,
            "images": "images" in self.columns or bool(self.image_columns),
        }
        return [name for name, is_there in has_field.items() if not is_there]

    def fields(self, row: Row) -> Fields:
        """All but the images, whose bytes are too large to keep."""
        fields = {name: row.cells.get(column) for name, column in self.columns.items() if name != "images"}
        if self.option_columns:
            fields["choices"] = {letter: row.cells[column] for letter, column in self.option_columns.items()}
        if self.dataset.adapt:
            self.dataset.adapt(fields)
        return fields

    def image_cells(self, row: Row) -> Iterator[tuple[int | None, Any]]:
        """Each with the number that its column gives it, if any."""
        main = self.columns.get("images", "")
        has_main = not is_blank(row.cells.get(main))  # the numbered columns then only follow it
        for column in [main, *self.image_columns] if has_main else self.image_columns:
            numbered = not has_main and re.fullmatch(r"image_?(\d{1,3})", column)
            for part in _as_list(row.cells[column]):
                yield int(numbered[1]) if numbered else None, part

    def extra_columns(self, row: Row) -> dict[str, str]:
        """The cells that hold no field, as text. Embedded files and nested objects are left out."""
        extra = {}
        for column in self.unused:
            with contextlib.suppress(RowError):
                cell = row.cells[column]
                parts = _as_list(cell.shown if isinstance(cell, Unreadable) else cell)
                value = " | ".join(filter(None, (text(part, column) for part in parts)))
                if 0 < len(value) <= _LONGEST_EXTRA:
                    extra[row.headers[column]] = value
        return extra


def _as_list(cell: Any) -> list[Any]:
    return cell if isinstance(cell, list) else [cell]


def _further_image_columns(free: Collection[str]) -> list[str]:
    """`image_1`, `image_2`, ..., after `image` where that stands beside `images`."""
    numbered = [column for column in free if re.fullmatch(r"image_?\d+", column)]
    numbered.sort(key=lambda column: int(re.sub(r"\D", "", column)))
    return ["image", *numbered] if {"image", "images"} <= set(free) else numbered


def _option_columns(free: Collection[str]) -> dict[str, str]:
    """By letter: columns A, B, C, ..., or the likes of `Option A` and `choice_1`, up to the first gap."""
    for prefix in ("", "option_", "choice_", "option", "choice"):
        numbers = itertools.count(0 if f"{prefix}0" in free else 1)
        for marks in (string.ascii_lowercase, numbers if prefix else ()):
            run = itertools.takewhile(lambda name: name in free, (f"{prefix}{mark}" for mark in marks))
            if len(found := dict(zip(string.ascii_uppercase, run, strict=False))) > 1:
                return found
    return {}
