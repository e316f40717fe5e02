"""A table with a row for each image, count or box."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from vialscope.authoring.build.annotations import UNNAMED, Annotated, Annotations, check_declared_size
from vialscope.authoring.build.columns import CORNERS, ROLES, Chosen, Columns, sort_columns
from vialscope.authoring.build.wording import RECOGNITION
from vialscope.errors import InputError
from vialscope.tabular.cells import decimal_mark, number, same, text, whole_number
from vialscope.tabular.header import is_blank
from vialscope.tabular.reader import TableFile, read_rows
from vialscope.tabular.rows import Row, RowError, quoted
from vialscope.tasks.answers import read_box

_NOT_KNOWN = {"na", "n/a", "nan", "null", "unknown", "?", "-", "–", "—"}
_NOT_KNOWN |= {
    "#n/a",
    "<na>",
    "n.a",
    "n.d",
    "n/d",
    "not applicable",
    "not available",
    "not determined",
    "tbd",
}


class _DisagreementError(Exception):
    pass


def read_annotation_table(
    table: TableFile, chosen: Chosen, named: Collection[str], into: Annotations
) -> set[str]:
    """`named` are the fields that the user asked for by name. Returns the table's columns."""
    known = {*RECOGNITION, *(name for names in (*ROLES.values(), *chosen.values()) for name in names)}
    rows = list(read_rows(table, known, into.findings))
    headers = {name: header for row in rows for name, header in row.headers.items()}
    if not rows:
        into.findings.raise_faults(table.name)
        raise InputError(f"{table.name} has no rows")
    columns = sort_columns(list(headers), chosen)
    if "image" not in columns.roles:
        listed = ", ".join(headers.values())
        raise InputError(
            f"{table.name} has no image column (it has {listed}); name it with --column image=NAME"
        )
    reader = _Reader(table, rows, headers, columns, into)
    reader.choose_fields(named)
    for row in rows:
        try:
            reader.add(row)
        except RowError as error:
            into.findings.fault(row.place, str(error))
    reader.finish()
    return set(headers)


@dataclass
class _Reader:
    table: TableFile
    rows: list[Row]
    headers: dict[str, str]
    columns: Columns
    into: Annotations
    asked: dict[str, list[str]] = field(default_factory=dict)
    boxed: list[Annotated] = field(default_factory=list)
    disputed: list[Annotated] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.roles = dict(self.columns.roles)
        self.geometry = self._geometry()
        cells = (row.cells.get(self.roles[name][0]) for row in self.rows for name in self.geometry)
        self.mark = decimal_mark(cells, semicolons=self.rows[0].semicolons)
        # Columns that never agree hold the reviewers' names, not their readings.
        agree = any(len(self._readings(row, self.columns.reviewers)) == 1 for row in self.rows)
        self.reviewers = self.columns.reviewers if agree else []

    def _geometry(self) -> tuple[str, ...]:
        missing = [name for name in CORNERS if name not in self.roles]
        if not missing:
            return CORNERS
        if missing == ["x2", "y2"] and {"width", "height"} <= self.roles.keys():
            self.into.findings.warn(None, "x and y are taken as a box's top left corner, not its centre")
            return ("x1", "y1", "width", "height")
        if "box" in self.roles:
            return ("box",)
        if "bbox" in self.headers:
            raise InputError(
                f"{self.table.name}: bbox could be two corners, or a corner and a size. "
                "For [x1, y1, x2, y2] add --column box=bbox; otherwise split it into x, y, width and height"
            )
        if len(missing) == 1 or (len(missing) == 2 and "width" in self.roles):
            flags = " ".join(f"--column {name}=NAME" for name in missing)
            raise InputError(f"{self.table.name} has only part of a box; name the rest with {flags}")
        return ()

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
        idle = [column for name in others.keys() - self.asked.keys() for column in others[name]]
        if has_objects and "label" not in self.roles:
            self.into.findings.warn(None, "all objects are one class; --column label=NAME tells them apart")
        idle += [] if self.reviewers else self.columns.reviewers
        if idle:
            listed = ", ".join(header for name, header in self.headers.items() if name in idle)
            self.into.findings.warn(None, f"columns not asked about: {listed} (--column FIELD=NAME adds one)")

    def _holds_labels(self, column: str) -> bool:
        cells = [same(str(cell)) for row in self.rows if not is_blank(cell := row.cells.get(column))]
        return len(set(cells)) < len(cells) and any(re.search(r"[^\W\d]", cell) for cell in cells)

    def add(self, row: Row) -> None:
        if not (name := self._text(row, "image")):
            raise RowError("has no image")
        image = self.into.image([name], self.table.path, row.place)
        if self.geometry:
            self.boxed.append(image)
            self._check_size(image, row)
        try:
            self._agreed(row, self.reviewers)
            values = {name: self._agreed(row, columns) for name, columns in self.asked.items()}
            label = self._agreed(row, self.roles.get("label", []))
            counts = {name: self._count(row, columns) for name, columns in self.columns.counts.items()}
            count = self._count(row, self.roles.get("count", []))
            corners = self._corners(row)
            if (corners or count is not None) and not label and "label" in self.roles:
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
        if corners:
            self.into.add_box(image, label or UNNAMED, corners, row.place)

    def _check_size(self, image: Annotated, row: Row) -> None:
        """Beside a box's corners, a width and height are the image's, unless they are that box's own."""
        sides = [
            next((name for name in (f"image_{side}", f"img_{side}", side) if name in row.cells), "")
            for side in ("width", "height")
        ]
        if not all(sides) or ("width" in self.geometry and sides == ["width", "height"]):
            return
        width, height = (number(row.cells[name], self.headers[name], self.mark) for name in sides)
        box = self._corners(row)
        if width and height and box and max(abs(box[2] - box[0] - width), abs(box[3] - box[1] - height)) > 1:
            check_declared_size(image, width, height)

    def _set_source(self, image: Annotated, row: Row) -> None:
        if source := self._text(row, "source"):
            if image.source not in (None, source):
                raise RowError(f"{image.name} has two sources, {quoted(image.source)} and {quoted(source)}")
            image.source = source

    def finish(self) -> None:
        self.into.end_set(self.boxed)
        if self.geometry:  # without the disputed box, no count of that image is known
            for image in self.disputed:
                image.in_doubt |= image.searched_for

    def _text(self, row: Row, role: str) -> str | None:
        columns = self.roles.get(role, [])
        if len(columns) > 1:
            raise InputError(
                f"{self.table.name} has several {role} columns; name one with --column {role}=NAME"
            )
        return text(row.cells.get(columns[0]), self.headers[columns[0]]) if columns else None

    def _readings(self, row: Row, columns: list[str]) -> set[str]:
        return {same(str(row.cells.get(column) or column)) for column in columns}

    def _agreed(self, row: Row, columns: list[str]) -> str | None:
        cells = [text(row.cells.get(column), self.headers[column]) for column in columns]
        known = [cell for cell in cells if cell and same(cell) not in _NOT_KNOWN]
        return self._unanimous(row, columns, known)

    def _count(self, row: Row, columns: list[str]) -> int | None:
        cells = [whole_number(row.cells.get(column), self.headers[column]) for column in columns]
        agreed = self._unanimous(row, columns, [str(cell) for cell in cells if cell is not None])
        return None if agreed is None else int(agreed)

    def _unanimous(self, row: Row, columns: list[str], known: list[str]) -> str | None:
        if len({same(value) for value in known}) < 2 and len(known) in (0, len(columns)):
            return known[0] if known else None
        said = ", ".join(f"{self.headers[c]} is {quoted(row.cells.get(c) or '')}" for c in columns)
        raise _DisagreementError(f"the reviewers disagree ({said})")

    def _corners(self, row: Row) -> list[float] | None:
        cells = {name: row.cells.get(self.roles[name][0]) for name in self.geometry}
        if "box" in cells:
            return None if is_blank(cells["box"]) else list(read_box(cells["box"]))
        found = [number(cell, self.headers[self.roles[name][0]], self.mark) for name, cell in cells.items()]
        values = [value for value in found if value is not None]
        if not values:
            return None
        if len(values) < len(found):
            raise RowError("has only part of a box")
        x, y, third, fourth = values
        return [x, y, x + third, y + fourth] if "width" in cells else values
