"""JSON Lines, and JSON files that hold a list of records."""

import json
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, TextIO

from vialscope.errors import InputError
from vialscope.tabular.rows import Place, RowProblems, column_key, load_json


def read_json(
    path: Path, name: str, known: Collection[str], problems: RowProblems
) -> Iterator[tuple[Place, Any]]:
    with path.open(encoding="utf-8-sig") as file:
        is_json_lines = _is_json_lines(file, path.suffix.lower())
        file.seek(0)
        if is_json_lines:
            for number, line in enumerate(file, 1):
                # Files joined with `cat` keep their byte-order marks.
                if text := line.lstrip("\ufeff").strip():
                    try:
                        yield Place(name, "line", number), load_json(text)
                    except json.JSONDecodeError as error:
                        problems.fault(Place(name, "line", number), _invalid(error))
            return
        try:
            for number, record in enumerate(_records(load_json(file.read()), name, known), 1):
                yield Place(name, "item", number), record
        except json.JSONDecodeError as error:
            problems.fault(Place(name, "line", error.lineno), _invalid(error))


def _is_json_lines(file: TextIO, suffix: str) -> bool:
    """The first two lines outweigh the suffix, since exporters mix the suffixes up."""
    lines = filter(None, map(str.strip, file))
    first, second = next(lines, ""), next(lines, "")
    if not first or (first.startswith("{") and first.endswith("}") and second):
        return True
    opens_a_list = first.startswith("[") and not (first.endswith("]") and second.startswith("{"))
    return not (suffix == ".json" or opens_a_list or first == "{")


def _invalid(error: json.JSONDecodeError) -> str:
    advice = "; write a backslash as \\\\, or use / in paths" if "escape" in error.msg else ""
    return f"is not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno}){advice}"


def _records(document: Any, name: str, known: Collection[str]) -> list[Any]:
    """From a list, one record, a list under one key, pandas' columns, or records by id."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    columns = [value for key, value in document.items() if column_key(key) in known]
    lists = {key: value for key, value in document.items() if _is_list_of_records(value)}
    wraps_a_table = any(column_key(key) in known for records in lists.values() for key in records[0])
    if sum(isinstance(value, str) for value in columns) > 1 and not wraps_a_table:
        return [document]
    if len(lists) > 1:
        raise InputError(f"{name} holds several lists of records ({', '.join(lists)}); keep one in the file")
    if lists:
        return list(*lists.values())
    if not document or not all(isinstance(value, dict) for value in document.values()):
        return [document]
    if columns:
        indexes = dict.fromkeys(index for column in document.values() for index in column)
        return [{key: column.get(index) for key, column in document.items()} for index in indexes]
    return [{"id": key, **value} for key, value in document.items()]


def _is_list_of_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)
