"""Which column holds which field: our own names, the public sets' shapes, and the user's `--column`."""

import contextlib
import html
import itertools
import re
import string
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from vialscope.errors import InputError
from vialscope.tabular.cells import items, text
from vialscope.tabular.header import is_blank
from vialscope.tabular.rows import Row, RowError, Unreadable, fold

Fields = dict[str, Any]

_LONGEST_EXTRA = 10_000  # characters; a longer cell is an embedded file

IMAGE_COLUMNS: tuple[str, ...] = ("images", "image", "file_names", "file_name", "image_paths", "image_path")
IMAGE_COLUMNS += ("image_files", "image_file", "filenames", "filename", "image_name", "image_filename")

# Each field with the columns that it is looked for in, first come first.
FIELDS: dict[str, tuple[str, ...]] = {
    "id": ("id", "task_id", "question_id"),
    "images": ("decoded_image", *IMAGE_COLUMNS),  # sets that embed the first name files that they lack
    "question": ("question",),
    "answer": ("answer", "answers", "accepted_answers"),
    "kind": ("kind",),
    "choices": ("choices", "options"),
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


@dataclass(frozen=True)
class KnownDataset:
    name: str
    needs: str  # the columns by which it is known
    columns: Mapping[str, str] = field(default_factory=dict)  # field -> column, where not as in FIELDS
    lacks: str = ""  # columns which show that a file only resembles it
    adapt: Callable[[Fields], None] | None = None
    lettered: bool = False  # a choice's answer is its letter
    has_text_only_rows: bool = False
    shares_images_by_id: bool = False

    def fits(self, columns: set[str]) -> bool:
        return columns.issuperset(self.needs.split()) and columns.isdisjoint(self.lacks.split())


def _unescape(fields: Fields) -> None:
    for name in ("question", "answer"):
        if isinstance(fields.get(name), str):
            fields[name] = html.unescape(fields[name])


def _hint_first(fields: Fields) -> None:
    if isinstance(hint := fields.get("hint"), str) and hint.strip() and isinstance(fields["question"], str):
        fields["question"] = (
            f"Hint: {hint.strip()}\n{fields['question']}" if fields["question"].strip() else None
        )


def _hidden_answers(fields: Fields) -> None:
    if fields.get("answer") == "?":
        fields["answer"] = Unreadable("is withheld in this split; use the validation split")


OWN_FORMAT = KnownDataset("", "")
KNOWN_DATASETS = (
    KnownDataset(
        "VIALS",
        "question answer images metadata_image_filenames",
        {
            "lower": "metadata_answer_lower_bound",
            "upper": "metadata_answer_upper_bound",
            "tags": "metadata_secondary_tags",
            "image_names": "metadata_image_filenames",
        },
        adapt=_unescape,
    ),
    KnownDataset(
        "MMMU",
        "question options answer question_type image_1",
        {"domain": "subfield"},
        adapt=_hidden_answers,
        lettered=True,
    ),
    KnownDataset(
        "HLE", "question image answer answer_type category", {"domain": "category"}, has_text_only_rows=True
    ),
    KnownDataset(
        "MicroVQA",
        "question choices correct_index images_list",
        {"images": "images_list", "category": "task"},
    ),
    KnownDataset(
        "LAB-Bench FigQA", "question figure ideal distractors", {"images": "figure", "answer": "ideal"}
    ),
    KnownDataset(
        "VLMEvalKit",
        "index question answer",
        {"id": "index", "hint": "hint", "domain": "category"},
        lacks="kind choices options",
        adapt=_hint_first,
        lettered=True,
        shares_images_by_id=True,
    ),
)


def parse_columns(pairs: Iterable[str], fields: Collection[str] = FIELDS) -> dict[str, str]:
    """`FIELD=NAME` flags as a mapping. An empty NAME leaves that field unread."""
    columns: dict[str, str] = {}
    for pair in pairs:
        name, equals, column = pair.partition("=")
        if not equals:
            raise InputError(f"--column {pair!r} is not FIELD=NAME, such as question=Prompt")
        name = field_named(name, fields)
        if columns.setdefault(name, column.strip()) != column.strip():
            raise InputError(f"--column gives {name} twice")
    return columns


def field_named(name: str, fields: Collection[str] = FIELDS) -> str:
    for candidate in (fold(name), f"{fold(name)}s", fold(name).removesuffix("s")):
        if candidate in fields:
            return candidate
    raise InputError(f"--column: there is no field {name.strip()!r}; the fields are {', '.join(fields)}")


def known_columns(columns: Mapping[str, str]) -> set[str]:
    ours = {column for names in FIELDS.values() for column in names}
    public = {column for dataset in KNOWN_DATASETS for column in dataset.needs.split()}
    return ours | public | {fold(column) for column in columns.values() if column}


@dataclass(frozen=True)
class ColumnLayout:
    """Where the fields are, in rows with one set of columns."""

    dataset: KnownDataset
    columns: dict[str, str]
    image_columns: list[str]  # image_1, image_2, ...
    option_columns: dict[str, str]  # letter -> column
    unused: list[str]

    def fields(self, row: Row) -> Fields:
        fields = {name: row.cells.get(column) for name, column in self.columns.items()}
        if self.option_columns:
            fields["choices"] = {letter: row.cells[column] for letter, column in self.option_columns.items()}
        if self.dataset.adapt:
            self.dataset.adapt(fields)
        return fields

    def image_cells(self, row: Row) -> Iterator[tuple[int | None, Any]]:
        """Each with the number that its column gives it, if any."""
        main = self.columns.get("images", "")
        has_main = not is_blank(row.cells.get(main))  # the numbered columns then only follow it
        for column in [main] * has_main + self.image_columns:
            cell, numbered = row.cells[column], not has_main and re.fullmatch(r"image_?(\d{1,3})", column)
            for part in cell if isinstance(cell, list) else [cell]:
                yield int(numbered[1]) if numbered else None, part

    def extra_columns(self, row: Row) -> dict[str, str]:
        """The cells that hold no field, as text. Embedded files and nested objects are left out."""
        extra = {}
        for column in self.unused:
            with contextlib.suppress(RowError):
                cell = row.cells[column]
                cell = cell.shown if isinstance(cell, Unreadable) else cell
                parts = [text(part, column) for part in (cell if isinstance(cell, list) else [cell])]
                if 0 < len(value := " | ".join(filter(None, parts))) <= _LONGEST_EXTRA:
                    extra[row.headers[column]] = value
        return extra


def find_layout(present: Collection[str], chosen: Mapping[str, str]) -> ColumnLayout:
    """`present` and the values of `chosen` are folded column names."""
    free = [column for column in present if column not in chosen.values()]
    dataset = next((one for one in KNOWN_DATASETS if one.fits({*present, *chosen})), OWN_FORMAT)
    columns = {name: found[0] for name, names in FIELDS.items() if (found := [n for n in names if n in free])}
    for name, column in dataset.columns.items():
        if column in free and columns.get(name) != name:
            columns[name] = column
    columns = {name: column for name, column in {**columns, **chosen}.items() if column}

    further = [column for column in free if re.fullmatch(r"image_?\d+", column)]
    further.sort(key=lambda column: int(re.sub(r"\D", "", column)))
    if "images" in chosen:
        further = []
    elif {"image", "images"} <= set(free):
        further.insert(0, "image")
    options = {} if "choices" in columns or "choices" in chosen else _option_columns(free)
    used = {*columns.values(), *further, *options.values()}
    return ColumnLayout(
        dataset, columns, further, options, [column for column in present if column not in used]
    )


def _option_columns(free: Collection[str]) -> dict[str, str]:
    """Columns A, B, C, ..., or the likes of `Option A` and `choice_1`, up to the first gap."""
    for prefix in ("", "option_", "choice_", "option", "choice"):
        numbers = itertools.count(0 if f"{prefix}0" in free else 1)
        for marks in (string.ascii_lowercase, numbers if prefix else ()):
            run = itertools.takewhile(lambda name: name in free, (f"{prefix}{mark}" for mark in marks))
            if len(found := dict(zip(string.ascii_uppercase, run, strict=False))) > 1:
                return found
    return {}


def image_names(fields: Fields) -> list[str]:
    names = fields.get("image_names")
    return [] if is_blank(names) else [str(name) for name in items(names, "image_filenames")]
