"""Opening a run folder: to read it, to add a user's verdicts, or as its one orchestrator."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from vialscope.errors import InputError
from vialscope.store.blobs import Blobs
from vialscope.store.migrations import format_of, migrate, newest_format
from vialscope.store.store import Store
from vialscope.store.unfinished import end_killed_attempts
from vialscope.store.write_ahead_log import LOG, checkpoint, refuse_without_log

# `annotate` writes beside a live run; `own` takes the lock; `create` also makes the folder.
Mode = Literal["read", "annotate", "own", "create"]

_DATABASE = "run.db"
_LOCK = "run.lock"


def is_run(folder: Path) -> bool:
    return (folder / _DATABASE).is_file()


def is_live(folder: Path) -> bool:
    """Whether an orchestrator is working on the run right now."""
    if not (folder / _LOCK).exists():
        return False
    try:
        with FileLock(folder / _LOCK, timeout=0):
            return False
    except Timeout:
        return True
    except OSError:
        return False


@contextmanager
def open_run(folder: Path, mode: Mode = "read") -> Iterator[Store]:
    """The store is for the thread that opens it."""
    if mode == "create":
        _make_folder(folder)
    elif not is_run(folder):
        raise InputError(f"{folder} is not a run folder: it has no {_DATABASE}")
    with ExitStack() as stack:
        if mode in ("own", "create"):
            stack.enter_context(_lock(folder))
        try:
            refuse_without_log(folder / _DATABASE)
            database = _connect(folder, mode, stack)
            if format_of(database) > newest_format():
                raise InputError(
                    f"{folder} has format {format_of(database)}, and this vialscope reads up to format "
                    f"{newest_format()}; upgrade vialscope to open it"
                )
            if mode == "read":
                database = stack.enter_context(closing(_in_newest_format(database)))
            else:
                _prepare_for_writing(database)
        except sqlite3.DatabaseError as error:
            raise InputError(f"can't open {folder / _DATABASE}: {error}") from error
        store = Store(folder, database, Blobs(folder / "blobs"))
        if mode in ("own", "create"):
            end_killed_attempts(store)
        yield store


@contextmanager
def open_runs(folders: Sequence[Path]) -> Iterator[list[Store]]:
    """For reading. A folder that is named twice counts once."""
    distinct = {folder.resolve(): folder for folder in folders}
    with ExitStack() as stack:
        yield [stack.enter_context(open_run(folder)) for folder in distinct.values()]


def refuse_other_files(folder: Path) -> None:
    """A run goes in a new folder, an empty one, or its own."""
    if folder.is_file():
        raise InputError(f"{folder} is a file; give -o a new or empty folder")
    if not is_run(folder) and any(path.name != _LOCK for path in folder.glob("[!.]*")):
        raise InputError(f"{folder} holds other files and is not a run; give -o a new or empty folder")


def _make_folder(folder: Path) -> None:
    refuse_other_files(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"can't make the folder {folder}: {error.strerror}") from error


@contextmanager
def _lock(folder: Path) -> Iterator[None]:
    try:
        # The wait outlasts a viewer's glance at the lock.
        held = FileLock(folder / _LOCK, timeout=0.5).acquire()
    except Timeout:
        raise InputError(
            f"another vialscope is working on {folder}; wait for it to end, or stop it"
        ) from None
    except OSError as error:
        raise InputError(f"can't write to {folder}: {error.strerror}; work on a copy of it") from error
    with held:
        yield


def _connect(folder: Path, mode: Mode, stack: ExitStack) -> sqlite3.Connection:
    def connect(folder: Path, access: str) -> sqlite3.Connection:
        address = f"{(folder / _DATABASE).resolve().as_uri()}?{access}"
        return stack.enter_context(
            closing(sqlite3.connect(address, uri=True, isolation_level=None, timeout=30))
        )

    if mode != "read":
        return connect(folder, "mode=rwc" if mode == "create" else "mode=rw")
    if os.access(folder, os.W_OK):
        # Reading makes an empty log and its index, which only a connection that could write removes again.
        database = connect(folder, "mode=ro" if (folder / LOG).exists() else "mode=rw")
        database.execute("PRAGMA query_only = ON")
        return database
    if not (folder / LOG).exists():
        return connect(folder, "immutable=1")
    try:
        database = connect(folder, "mode=ro")
        format_of(database)
        return database
    except sqlite3.OperationalError:
        # To read the log, SQLite has to make an index beside it, which a read-only folder can't take.
        copy = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="vialscope-run-")))
        for name in (_DATABASE, LOG):
            shutil.copyfile(folder / name, copy / name)
        return connect(copy, "mode=ro")


def _in_newest_format(database: sqlite3.Connection) -> sqlite3.Connection:
    """Reading never changes a folder, so an older format is migrated in a temporary copy."""
    if format_of(database) == newest_format():
        return database
    copy = sqlite3.connect("", isolation_level=None)
    database.backup(copy)
    migrate(copy)
    return copy


def _prepare_for_writing(database: sqlite3.Connection) -> None:
    database.execute("PRAGMA journal_mode = WAL")
    database.execute("PRAGMA synchronous = NORMAL")
    database.execute("PRAGMA wal_autocheckpoint = 0")  # the store makes its own
    database.execute("PRAGMA journal_size_limit = 0")
    migrate(database)
    checkpoint(database)
    database.execute("PRAGMA foreign_keys = ON")
