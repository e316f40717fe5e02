"""Where a command's result goes: stdout, or the file that -o names."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from vialscope.errors import InputError


def writable(path: Path) -> Path:
    """The path, with its folder made. A run's own database is never written over."""
    path = path.expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder; give -o the name of a file")
    if path.resolve().name in ("run.db", "run.db-wal", "run.db-shm"):
        raise InputError(f"{path} would take the place of a run's database; give -o another name")
    path.parent.mkdir(parents=True, exist_ok=True)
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
