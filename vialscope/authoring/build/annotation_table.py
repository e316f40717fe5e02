"""A table with a row for each image, count or box."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from vialscope.authoring.build.annotations import UNNAMED, Annotations, LabelledImage
from vialscope.authoring.build.columns import ROLES, AnnotationColumns, ChosenColumns, classify_columns
from vialscope.authoring.build.label_studio import is_label_studio, read_label_studio
from vialscope.authoring.build.table_boxes import TableBoxes
from vialscope.authoring.build.wording import RECOGNITION
from vialscope.errors import InputError
from vialscope.tabular.cells import is_blank, label_key, refuse_spreadsheet_damage, text, whole_number
from vialscope.tabular.reader import TableFile, read_rows
from vialscope.tabular.rows import Row, RowError, quoted

_NOT_KNOWN = {"na", "n/a", "#n/a", "<na>", "n.a", "n.d", "n/d", "nan", "null", "unknown", "tbd"}
_NOT_KNOWN |= {"not applicable", "not available", "not determined", "?", "-", "–", "—"}
_VIEW_COLUMNS = ("image_id", "frame", "slice", "page", "annotator", "rater", "reviewer")


class _DisagreementError(Exception):
    pass


def read_annotation_table(
    table: TableFile, chosen: ChosenColumns, named: Collection[str], into: Annotations
) -> set[str]:
    """`named` are the fields that the user asked for by name. Returns the table's columns."""
    known = {*RECOGNITION, *(name for names in (*ROLES.values(), *chosen.values()) for name in names)}
    rows = list(read_rows(table, known, into.problems))
    headers = {name: header for row in rows for name, header in row.headers.items()}
    if not rows:
        into.problems.raise_faults(table.name)
        raise InputError(f"{table.name} has no rows")
    if is_label_studio(rows):
        return {*headers, *read_label_studio(rows, table.path, into)}
    columns = classify_columns(list(headers), chosen)
    if "image" not in columns.roles:
        listed = ", ".join(headers.values())
        raise InputError(
            f"{table.name} has no image column (it has {listed}); name it with --column image=NAME"
        )
    reader = _AnnotationTable(table, rows, headers, columns, into)
    reader.choose_fields(named)
    for row in rows:
        with into.faults_at(row.place):
            reader.add(row)
    reader.finish()
    return set(headers)


@dataclass
class _AnnotationTable:
    table: TableFile
    rows: list[Row]
    headers: dict[str, str]
    columns: AnnotationColumns
    into: Annotations
    asked: dict[str, list[str]] = field(default_factory=dict)
    boxed: list[LabelledImage] = field(default_factory=list)
    disputed: list[LabelledImage] = field(default_factory=list)
    views: dict[tuple[Path, str], str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.roles = dict(self.columns.roles)
        self.boxes = TableBoxes(self.table.name, self.rows, self.headers, self.roles)
        self.geometry = self.boxes.form
        if self.boxes.is_unlabelled_xy and not self.boxes.is_label_studio:
            centres = "for centres, add --column cx=x --column cy=y"
            self.into.problems.warn(None, f"x and y are taken as a box's top left corner; {centres}")
        # Columns that never agree hold the reviewers' names, not their readings.
        agree = any(len(self._readings(row, self.columns.reviewers)) == 1 for row in self.rows)
        self.reviewers = self.columns.reviewers if agree else []

    def choose_fields(self, named: Collection[str]) -> None:
        """The protocol's fields and those named; failing those, all that look like labels."""
        others = dict(self.columns.others)
        has_objects = bool(self.geometry or "count" in self.roles)
        if "label" in self.roles and not has_objects:
            others["label"] = self.roles.pop("label")
        if self.reviewers and "label" not in self.roles and not others.keys() & {*RECOGNITION, "label"}:
            (self.roles if self.geometry else others)["label"] = self.reviewers
        self.asked = {name: others[name] for name in others if name in RECOGNITION or name in named}
        if not self.asked and not has_objects and not self.columns.counts:
            self.asked = {name: columns for name, columns in others.items() if self._holds_labels(columns[0])}
        unused = [column for name in others.keys() - self.asked.keys() for column in others[name]]
        if has_objects and "label" not in self.roles:
            self.into.problems.warn(None, "all objects are one class; --column label=NAME tells them apart")
        unused = [column for column in unused if column not in ("original_width", "original_height")]
        unused += [] if self.reviewers else self.columns.reviewers
        if unused:
            listed = ", ".join(header for name, header in self.headers.items() if name in unused)
            self.into.problems.warn(None, f"columns not asked about: {listed} (--column FIELD=NAME adds one)")

    def _holds_labels(self, column: str) -> bool:
        cells = [label_key(str(cell)) for row in self.rows if not is_blank(cell := row.cells.get(column))]
        return len(set(cells)) < len(cells) and any(re.search(r"[^\W\d]", cell) for cell in cells)

    def add(self, row: Row) -> None:
        if not (name := self._text(row, "image")):
            raise RowError("has no image")
        image = self.into.image([name], self.table.path, row.place)
        if self.geometry:
            self.boxed.append(image)
            self._check_one_view(image, row)
        try:
            self._agreed(row, self.reviewers)
            values = {name: self._agreed(row, columns) for name, columns in self.asked.items()}
            label = self._agreed(row, self.roles.get("label", []))
            counts = {name: self._count(row, columns) for name, columns in self.columns.counts.items()}
            count = self._count(row, self.roles.get("count", []))
            box = self.boxes.read(row, image)
            if (box or count is not None) and not label and "label" in self.roles:
                if len(self.roles["label"]) == 1:
                    raise RowError("has no label")
                raise _DisagreementError("no label was given by every reviewer")
        except _DisagreementError as error:
            self.into.left_out.warn(row.place, f"{image.name}: {error}")
            self.disputed.append(image)
            return
        self._set_source(image, row)
        for field_name, value in values.items():
            for part in filter(str.strip, re.split("[;|]", value or "")):
                image.values[field_name].setdefault(self.into.key(field_name, part), row.place)
        for counted, amount in [*counts.items(), (label or UNNAMED, count)]:
            if amount is not None:
                image.counts[self.into.key("", counted)].setdefault(amount, row.place)
        if box:
            about_corner = self.boxes.is_label_studio
            self.into.add_rotated_box(image, label or UNNAMED, *box, row.place, about_corner=about_corner)

    def _check_one_view(self, image: LabelledImage, row: Row) -> None:
        """Boxes on two frames of a file, or by two people, must not be counted together."""
        for column in _VIEW_COLUMNS:
            if column in row.cells and [column] != self.roles["image"] and not is_blank(row.cells[column]):
                first = self.views.setdefault((image.path, column), str(row.cells[column]))
                if first != str(row.cells[column]):
                    raise RowError(
                        f"the boxes of {image.name} differ in {self.headers[column]}, and would be added up; "
                        "keep those of one"
                    )

    def _set_source(self, image: LabelledImage, row: Row) -> None:
        if source := self._text(row, "source"):
            if image.source not in (None, source):
                raise RowError(f"{image.name} has two sources, {quoted(image.source)} and {quoted(source)}")
            image.source = source

    def finish(self) -> None:
        self.into.end_box_set(self.boxed)
        if self.geometry:  # without the disputed box, no count of that image is known
            for image in self.disputed:
                image.unreliable |= image.searched_for

    def _text(self, row: Row, role: str) -> str | None:
        columns = self.roles.get(role, [])
        if len(columns) > 1:
            raise InputError(
                f"{self.table.name} has several {role} columns; name one with --column {role}=NAME"
            )
        return text(row.cells.get(columns[0]), self.headers[columns[0]]) if columns else None

    def _readings(self, row: Row, columns: list[str]) -> set[str]:
        return {label_key(str(row.cells.get(column) or column)) for column in columns}

    def _agreed(self, row: Row, columns: list[str]) -> str | None:
        cells = [text(row.cells.get(column), self.headers[column]) for column in columns]
        known = [cell for cell in cells if cell and label_key(cell) not in _NOT_KNOWN]
        for cell in known:
            refuse_spreadsheet_damage(cell, self.headers[columns[0]])
        return self._unanimous(row, columns, known)

    def _count(self, row: Row, columns: list[str]) -> int | None:
        cells = [whole_number(row.cells.get(column), self.headers[column]) for column in columns]
        agreed = self._unanimous(row, columns, [str(cell) for cell in cells if cell is not None])
        return None if agreed is None else int(agreed)

    def _unanimous(self, row: Row, columns: list[str], known: list[str]) -> str | None:
        if len({label_key(value) for value in known}) < 2 and len(known) in (0, len(columns)):
            return known[0] if known else None
        listed = ", ".join(f"{self.headers[c]} is {quoted(row.cells.get(c) or '')}" for c in columns)
        raise _DisagreementError(f"the reviewers disagree ({listed})")
