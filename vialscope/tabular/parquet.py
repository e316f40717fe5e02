"""Parquet, a few rows at a time, since each may hold images."""

import json
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet

from vialscope.errors import InputError
from vialscope.tabular.rows import Place, Row, flattened, make_row

_BATCH_ROWS = 16


def read_parquet(path: Path, name: str, unflattened: Collection[str]) -> Iterator[Row]:
    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            schema = file.schema_arrow
            labels = _class_labels(schema.metadata or {})
            batches = file.iter_batches(_BATCH_ROWS, use_threads=False)
            for number, record in enumerate((one for batch in batches for one in batch.to_pylist()), 1):
                cells = {field.name: _as_cell(record[field.name], field.type) for field in schema}
                for column, names in labels.items():
                    cells[column] = names.get(cells.get(column))
                yield make_row(Place(name, "row", number), flattened(cells, unflattened))
    except (pyarrow.ArrowException, OSError) as error:
        reason = str(error).replace(str(path), name)
        raise InputError(f"{name} can't be read as Parquet ({reason}); is it whole?") from error


def _as_cell(value: Any, data_type: Any) -> Any:
    if pyarrow.types.is_struct(data_type):  # a null one still has its columns
        return {field.name: _as_cell((value or {}).get(field.name), field.type) for field in data_type}
    if value is None:
        return None
    if pyarrow.types.is_map(data_type):
        return {str(key): _as_cell(item, data_type.item_type) for key, item in value}
    if isinstance(value, list) and hasattr(data_type, "value_type"):
        return [_as_cell(item, data_type.value_type) for item in value]
    if pyarrow.types.is_float32(data_type):  # or 0.1 would read as 0.10000000149
        return float(pyarrow.scalar(value, data_type).cast("string").as_py())
    return value


def _class_labels(metadata: dict[bytes, bytes]) -> dict[str, dict[Any, str]]:
    """Hugging Face stores a class as its number, and the names in the file's metadata."""
    try:
        features = json.loads(metadata[b"huggingface"])["info"]["features"]
        return {
            column: dict(enumerate(feature["names"]))
            for column, feature in features.items()
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
        }
    except (KeyError, TypeError, ValueError):
        return {}
