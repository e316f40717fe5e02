"""What every table format is read into, and the list of what was wrong with it."""

import json
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from vialscope.errors import InputError

Warn = Callable[[str], None]  # notes a warning on the row that is being read


class RowError(ValueError):
    """One thing wrong with one row. The caller knows which row."""


class Number(str):
    """A number that the format itself marks as one, spelled as in the file: 1.50 stays 1.50."""

    __slots__ = ()


class FormattedNumber(Number):
    """A workbook's number with the words that its format shows, such as `1.5 kb` or `Yes`."""

    digits: str  # without those words


@dataclass(frozen=True)
class Unreadable:
    """Stands in a cell, and is a fault only if that cell is used."""

    why: str
    shown: str = ""  # what a workbook has in the cell


@dataclass(frozen=True, order=True)
class Place:
    file: str
    unit: str  # "line", "row", "item"
    number: int  # 0 for the whole file

    def __str__(self) -> str:
        return f"{self.unit} {self.number}"


@dataclass(frozen=True)
class Row:
    place: Place
    cells: dict[str, Any]  # by column key
    headers: Mapping[str, str]  # column key -> header as written
    delimiter: str | None = None  # of a CSV or TSV file


def column_key(header: str) -> str:
    """`Image Path`, `image-path` and `imagePath` have one key."""
    words = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z]|I[Dd]$)", "_", unicodedata.normalize("NFKC", header))
    return re.sub(r"[\W_]+", "_", words.casefold()).strip("_")


def make_row(place: Place, pairs: Iterable[tuple[str, Any]], delimiter: str | None = None) -> Row:
    cells: dict[str, Any] = {}
    headers: dict[str, str] = {}
    for header, value in pairs:
        name = column_key(header)
        if name in cells and cells[name] != value:
            cells[name] = Unreadable(f"stands twice, as {headers[name]!r} and {header!r}; rename one")
        else:
            cells[name], headers[name] = value, header.strip()
    return Row(place, cells, headers, delimiter)


def flattened(
    record: Mapping[str, Any], unflattened: Collection[str], prefix: str = ""
) -> Iterable[tuple[str, Any]]:
    """Nested fields become columns such as `metadata.stain`, except embedded files and `unflattened`."""
    for key, value in record.items():
        if key == "metadata" and isinstance(value, str) and value.startswith("{"):
            try:
                value = load_json(value)
            except ValueError:
                value = Unreadable("is not valid JSON")
        is_nested = isinstance(value, dict) and not value.keys() <= {"bytes", "path"}
        if is_nested and column_key(f"{prefix}{key}") not in unflattened and prefix.count(".") < 2:
            yield from flattened(value, unflattened, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def load_json(text: str) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        record: dict[str, Any] = {}
        for key, value in pairs:
            repeated = key in record and record[key] != value
            record[key] = Unreadable("stands twice with different values; remove one") if repeated else value
        return record

    try:
        return json.loads(text, parse_float=Number, parse_int=Number, object_pairs_hook=unique)
    except RecursionError:
        raise json.JSONDecodeError("nested too deeply", text, 0) from None


def quoted(value: object) -> str:
    text = str(value)
    return repr(text if len(text) <= 120 else f"{text[:80]}…{text[-30:]}")


class RowProblems:
    """Faults and warnings. Rows with the same one share a line of the message."""

    def __init__(self, *, several_files: bool = False) -> None:
        self.several_files = several_files
        self._faults: dict[str, list[Place]] = {}
        self._warnings: dict[str, list[Place]] = {}

    def fault(self, place: Place, message: str) -> None:
        self._faults.setdefault(message, []).append(place)

    def warn(self, place: Place | None, message: str) -> None:
        self._warnings.setdefault(message, []).extend([place] if place else [])

    def withdraw_faults(self, places: Collection[Place]) -> None:
        left = {message: [one for one in at if one not in places] for message, at in self._faults.items()}
        self._faults = {message: at for message, at in left.items() if at}

    def warnings(self, most: int | None = 8) -> list[str]:
        return [self._line(message, places, most) for message, places in self._warnings.items()]

    def raise_faults(self, origin: str) -> None:
        if not self._faults:
            return
        count = sum(len(places) for places in self._faults.values())
        ordered = sorted(self._faults.items(), key=lambda fault: min(fault[1]))
        lines = [f"  {self._line(message, places)}" for message, places in ordered]
        where = f", in {count:,} places" if count > len(lines) else ""
        heading = f"{origin} has {len(lines):,} fault{'s' * (len(lines) > 1)}{where}:"
        raise InputError("\n".join([heading, *lines]))

    def name(self, place: Place) -> str:
        if not place.number:
            return place.file
        return f"{place.file}, {place}" if self.several_files else str(place)

    def _line(self, message: str, places: list[Place], most: int | None = None) -> str:
        spans: list[tuple[Place, int]] = []
        for place in sorted(set(places)):
            if spans and (spans[-1][0].file, spans[-1][1] + 1) == (place.file, place.number):
                spans[-1] = (spans[-1][0], place.number)
            else:
                spans.append((place, place.number))
        named = []
        for first, last in spans[:most]:
            if last - first.number > 1:
                named.append(f"{self.name(first)} to {first.unit} {last}")
            else:
                named += [self.name(Place(first.file, first.unit, n)) for n in range(first.number, last + 1)]
        if most and len(spans) > most:
            named.append(f"and further ones, {len(set(places))} in all")
        return f"{', '.join(named)}: {message}" if named else message
