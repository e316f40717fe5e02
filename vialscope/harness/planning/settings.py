"""Kinds of value that several tables of an experiment take."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field


def listed(value: Any) -> Any:
    return [value] if isinstance(value, str | Mapping) else value


def _dollars(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return None if value.strip().lower() == "none" else value.strip().removeprefix("$")


def expanded(path: str | Path) -> str:
    """No shell expands the ~ in a file, a keyword or --flag=~/x. Path.expanduser fails on ~old."""
    return os.path.expanduser(path)  # noqa: PTH111


UserPath = Annotated[Path, AfterValidator(lambda path: Path(expanded(path)))]
Names = Annotated[tuple[str, ...], BeforeValidator(listed)]
Cap = Annotated[Annotated[float, Field(gt=0)] | None, BeforeValidator(_dollars)]
RolloutCount = Annotated[int, Field(gt=0, le=1000)]
