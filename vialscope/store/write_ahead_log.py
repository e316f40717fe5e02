"""Telling a whole run from one that was copied without run.db-wal, which holds its newest rows.

Each time the log is written into run.db, a mark goes with it, and the mark's removal is the first entry of
the new log. So run.db shows the mark only when it is read without a log that belongs to it.
"""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from vialscope.errors import InputError

LOG = "run.db-wal"
_MARK = 1  # as SQLite's application_id
_LARGEST_LOG = 40 * 2**20  # a checkpoint waits for the disk and holds up every attempt, so they are few


def checkpoint(database: sqlite3.Connection) -> None:
    database.execute(f"PRAGMA application_id = {_MARK}")
    with suppress(sqlite3.OperationalError):  # as while a query is half read; the next one will do
        database.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
    database.execute("PRAGMA application_id = 0")


def checkpoint_is_due(folder: Path) -> bool:
    return (folder / LOG).exists() and (folder / LOG).stat().st_size > _LARGEST_LOG


def refuse_without_log(path: Path) -> None:
    """`path` is the database's."""
    log = path.with_name(LOG)
    if log.exists() or not path.exists():
        return
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as database:
        (mark,), (version,) = (
            database.execute(f"PRAGMA {name}").fetchone() for name in ("application_id", "user_version")
        )
    # Format 1 has no mark, but until its first checkpoint it has no tables either.
    lacks_rows = mark == _MARK or (not version and path.with_name("blobs").exists())
    if lacks_rows and not log.exists():  # or a run has only just begun
        raise InputError(
            f"{path.parent} lacks {LOG}, which holds the newest rows of a run that was killed or is still "
            f"going. Copy the whole folder again. If that file is lost, create an empty {LOG} to go on "
            "without those rows"
        )
