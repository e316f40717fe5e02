"""JSON Lines, and JSON files that hold a list of records."""

import json
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from vialscope.errors import InputError
from vialscope.tabular.rows import Place, RowProblems, fold, load_json


def read_json(
    path: Path, name: str, known: Collection[str], findings: RowProblems
) -> Iterator[tuple[Place, Any]]:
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
    for number, record in enumerate(_records(document, name, known), 1):
        yield Place(name, "item", number), record


def _by_line(lines: Iterator[str], name: str, findings: RowProblems) -> Iterator[tuple[Place, Any]]:
    for number, line in enumerate(lines, 1):
        place = Place(name, "line", number)
        # Files joined with `cat` keep their byte-order marks.
        if text := line.lstrip("\ufeff").strip():
            try:
                yield place, load_json(text)
            except json.JSONDecodeError as error:
                findings.fault(place, _invalid(error))


def _invalid(error: json.JSONDecodeError) -> str:
    advice = "; write a backslash as \\\\, or use / in paths" if "escape" in error.msg else ""
    return f"is not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno}){advice}"


def _records(document: Any, name: str, known: Collection[str]) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if sum(fold(key) in known and isinstance(value, str) for key, value in document.items()) > 1 and not any(
        _holds_records(value) and any(fold(key) in known for key in value[0]) for value in document.values()
    ):
        return [document]
    lists = [key for key, value in document.items() if _holds_records(value)]
    if len(lists) > 1:
        raise InputError(f"{name} holds several lists of records ({', '.join(lists)}); keep one in the file")
    if lists:
        return list(document[lists[0]])
    if document and all(isinstance(value, dict) for value in document.values()):
        if any(fold(key) in known for key in document):  # pandas writes a dictionary a column
            indexes = dict.fromkeys(index for column in document.values() for index in column)
            return [{key: column.get(index) for key, column in document.items()} for index in indexes]
        return [{"id": key, **value} for key, value in document.items()]
    return [document]


def _holds_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)
