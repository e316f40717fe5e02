"""Open a table by its suffix. The heavier readers are imported only for their own files."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from vialscope.environment import expand_home
from vialscope.errors import InputError
from vialscope.tabular.csv import read_delimited
from vialscope.tabular.json import read_json
from vialscope.tabular.rows import Row, RowProblems, flattened, make_row

_JSON = (".jsonl", ".ndjson", ".json")
_DELIMITED = (".csv", ".tsv", ".tab", ".txt")
_WORKBOOK = (".xlsx", ".xlsm")
TABLE_SUFFIXES = (*_JSON, ".csv", ".tsv", *_WORKBOOK, ".parquet")  # that a folder is searched for


@dataclass(frozen=True)
class TableFile:
    path: Path
    name: str  # for messages
    sheet: str | None = None


def user_path(written: str) -> Path:
    return Path(expand_home(written))


def local_table(source: str) -> TableFile:
    """A file's path, or a workbook's path with `#SHEET` after it."""
    path, sheet = user_path(source), None
    if not path.exists() and (named := re.fullmatch(r"(.*?\.xls[xm])#(.*)", source, re.I)):
        path, sheet = user_path(named[1]), named[2]
    if not path.exists():
        raise InputError(f"{source} does not exist")
    if not path.is_file():
        raise InputError(f"{source} is not a regular file; save it as one, beside its images")
    return TableFile(path, path.name, sheet)


def read_rows(
    table: TableFile, known: Collection[str], problems: RowProblems, *, unflattened: Collection[str] = ()
) -> Iterator[Row]:
    """Both collections hold column keys.

    `known` tells the header from a title above it. The columns in `unflattened` keep their nested objects.
    """
    path, name = table.path, table.name
    suffix = Path(name).suffix.lower()
    try:
        if suffix in _JSON:
            for place, record in read_json(path, name, known, problems):
                if isinstance(record, dict):
                    yield make_row(place, flattened(record, unflattened))
                else:
                    problems.fault(place, 'is not a JSON object such as {"name": "value"}')
        elif suffix in _DELIMITED:
            yield from read_delimited(path, name, known, problems)
        elif suffix in _WORKBOOK:
            from vialscope.tabular.xlsx import read_workbook

            yield from read_workbook(path, name, table.sheet, known, problems)
        elif suffix == ".parquet":
            from vialscope.tabular.parquet import read_parquet

            yield from read_parquet(path, name, unflattened)
        else:
            raise InputError(
                f"{name} is not a .jsonl, .json, .csv, .tsv, .xlsx or .parquet file; save it as one"
            )
    except UnicodeDecodeError:
        raise InputError(f'{name} is not UTF-8 text; save it as UTF-8 (in Excel, "CSV UTF-8")') from None
    except OSError as error:
        raise InputError(f"can't read {name}: {error.strerror}") from error
