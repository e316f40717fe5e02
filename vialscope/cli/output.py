"""Where a command's result goes: stdout, or the file that -o names."""

import io
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO, TypeVar

from vialscope.errors import InputError

Format = TypeVar("Format")


def format_for(path: Path | None, by_suffix: Mapping[str, Format]) -> Format:
    """What a file's name asks for. `by_suffix[""]` is the default."""
    suffix = path.suffix.lower() if path else ""
    if suffix not in by_suffix:
        known = ", ".join(filter(None, by_suffix))
        raise InputError(f"no format goes with {suffix}; give --format, or end -o with one of {known}")
    return by_suffix[suffix]


def writable(path: Path) -> Path:
    """The path, with its folder made. A run's own database is never written over."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; give -o the name of a file")
    if path.resolve().name in ("run.db", "run.db-wal", "run.db-shm"):
        raise InputError(f"{path} would take the place of a run's database; give -o another name")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise InputError(f"can't make the folder {path.parent}: a file is in its way") from None
    return path


@contextmanager
def text_output(path: Path | None) -> Iterator[TextIO]:
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        yield sys.stdout
        return
    with writable(path).open("w", encoding="utf-8", newline="") as file:
        yield file
    announce(path)


def announce(path: Path) -> None:
    from vialscope.terminal import say

    say(f"Wrote {path}")
