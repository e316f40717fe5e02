"""A user's own failure codes, from a table or a TOML file."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from vialscope.errors import InputError
from vialscope.grader.failure_modes.schemes import SCHEMES, FailureMode, Scheme
from vialscope.store.blobs import digest_of
from vialscope.tabular.reader import TableFile, local_table, read_rows
from vialscope.tabular.rows import RowProblems, Unreadable, column_key

_MEANING_COLUMNS = ("meaning", "description", "definition")
_MOST_MODES = 50
_LONGEST = {"code": 60, "name": 100, "meaning": 2000}
_ADVICE = "It needs a row for each failure mode, with the columns code and meaning, and perhaps name"


def choose_scheme(name_or_file: str) -> Scheme:
    if built_in := SCHEMES.get(name_or_file.lower()):
        return built_in
    if not Path(name_or_file).suffix:
        raise InputError(
            f"there is no scheme {name_or_file!r}; give {', '.join(SCHEMES)}, or a file of your own"
        )
    table = local_table(name_or_file)
    entries = _toml_entries(table) if table.path.suffix.lower() == ".toml" else _table_entries(table)
    modes = [_mode(f"{table.name}, {place}", cells) for place, cells in entries]
    if not 2 <= len(modes) <= _MOST_MODES:
        raise InputError(
            f"{table.name} must have from 2 to {_MOST_MODES} failure modes, and has {len(modes)}. {_ADVICE}"
        )
    codes = [mode.code.casefold() for mode in modes]
    for mode in modes:
        if codes.count(mode.code.casefold()) > 1:
            raise InputError(f"{table.name} has the code {mode.code} twice")
    # Its labels must not pass for those of a built-in scheme.
    name = table.name if table.path.stem.lower() in SCHEMES else table.path.stem
    name = re.sub(r"[^\w.-]+", "-", name)  # it goes into addresses and the names of figures
    return Scheme(name, tuple(modes), basis=digest_of(json.dumps(modes).encode())[:16])


def _table_entries(table: TableFile) -> list[tuple[str, Mapping[str, Any]]]:
    problems = RowProblems()
    rows = list(read_rows(table, ("code", "name", *_MEANING_COLUMNS), problems))
    problems.raise_faults(table.name)
    return [(str(row.place), row.cells) for row in rows if any(row.cells.values())]


def _toml_entries(table: TableFile) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """`CODE = "meaning"`, a table for each code, or a list of tables, at the top or under one heading."""
    try:
        written: Any = tomllib.loads(table.path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{table.name} is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{table.name} is not valid TOML: {error}") from error
    if len(nested := [value for value in written.values() if isinstance(value, list | dict)]) == 1:
        written = (
            written if isinstance(nested[0], dict) and set(nested[0]) & set(_MEANING_COLUMNS) else nested[0]
        )
    for key, value in written.items() if isinstance(written, dict) else enumerate(written, 1):
        cells = (
            {column_key(name): text for name, text in value.items()}
            if isinstance(value, dict)
            else {"meaning": value}
        )
        yield (key, {"code": key, **cells}) if isinstance(key, str) else (f"entry {key}", cells)


def _mode(place: str, cells: Mapping[str, Any]) -> FailureMode:
    given = {
        "code": cells.get("code"),
        "name": cells.get("name"),
        "meaning": next(filter(None, map(cells.get, _MEANING_COLUMNS)), None),
    }
    texts = {}
    for field, value in given.items():
        if isinstance(value, Unreadable):
            raise InputError(f"{place}: the {field} {value.why}")
        if isinstance(value, list | dict):
            raise InputError(f"{place}: the {field} must be text")
        texts[field] = " ".join(str("" if value is None else value).split())
        if len(texts[field]) > _LONGEST[field]:
            raise InputError(f"{place}: the {field} has more than {_LONGEST[field]:,} characters")
        if not texts[field] and field != "name":
            raise InputError(f"{place} has no {field}. {_ADVICE}")
    if not re.fullmatch(r"\w[\w .-]*", texts["code"]):
        raise InputError(f"{place}: a code may hold letters, digits, spaces and _ . -")
    return FailureMode(texts["code"], texts["name"] or texts["code"], texts["meaning"])
