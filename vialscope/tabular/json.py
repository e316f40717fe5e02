"""JSON Lines, and JSON files that hold a list of records."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vialscope.errors import InputError
from vialscope.tabular.rows import Findings, Place, Row, flattened, fold, load_json, make_row


def read_json(path: Path, name: str, findings: Findings) -> Iterator[Row]:
    """Either layout is taken under either suffix, since exporters mix them up."""
    with path.open(encoding="utf-8-sig") as file:
        filled = (line.strip() for line in file if line.strip())
        first, second = next(filled, ""), next(filled, "")
        file.seek(0)
        if not first:
            return
        one_a_line = first.startswith("{") and first.endswith("}") and bool(second)
        lines_by_name = path.suffix.lower() != ".json" and first[0] != "[" and first != "{"
        if one_a_line or lines_by_name:
            yield from _by_line(file, name, findings)
            return
        try:
            document = load_json(file.read())
        except json.JSONDecodeError as error:
            if path.suffix.lower() != ".json" and second.startswith("{") and first.endswith("]"):
                file.seek(0)
                yield from _by_line(file, name, findings)
                return
            findings.fault(Place(name, "line", error.lineno), _invalid(error))
            return
    for number, record in enumerate(_records(document, name), 1):
        yield from _row(Place(name, "item", number), record, findings)


def _by_line(lines: Iterator[str], name: str, findings: Findings) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        place = Place(name, "line", number)
        # Files joined with `cat` keep their byte-order marks.
        if text := line.lstrip("\ufeff").strip():
            try:
                yield from _row(place, load_json(text), findings)
            except json.JSONDecodeError as error:
                findings.fault(place, _invalid(error))


def _invalid(error: json.JSONDecodeError) -> str:
    mend = "; write a backslash as \\\\, or use / in paths" if "escape" in error.msg else ""
    return f"is not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno}){mend}"


def _row(place: Place, record: Any, findings: Findings) -> Iterator[Row]:
    if isinstance(record, dict):
        yield make_row(place, flattened(record))
    else:
        findings.fault(place, 'is not a JSON object such as {"question": ...}')


def _records(document: Any, name: str) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if any(fold(key) == "question" and isinstance(value, str) for key, value in document.items()):
        return [document]
    lists = [
        key
        for key, value in document.items()
        if isinstance(value, list) and value and isinstance(value[0], dict)
    ]
    if len(lists) > 1:
        raise InputError(f"{name} holds several lists of records ({', '.join(lists)}); keep one in the file")
    if lists:
        return list(document[lists[0]])
    if document and all(isinstance(value, dict) for value in document.values()):
        if any(fold(key) == "question" for key in document):  # pandas writes a dictionary a column
            indexes = dict.fromkeys(index for column in document.values() for index in column)
            return [{key: column.get(index) for key, column in document.items()} for index in indexes]
        return [{"id": key, **value} for key, value in document.items()]
    return [document]
