"""A killed run's newest rows are in run.db-wal: they are read wherever it lies, and missed if it is gone."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support.cli import vialscope
from vialscope.records import Call
from vialscope.store import write_ahead_log
from vialscope.store.folder import open_run


def killed(root, calls=3):
    """A copy of a run that is open is what a kill leaves."""
    with open_run(root / "live", "create") as store:
        for _ in range(calls):
            store.begin_call(Call(role="preflight", model="m", started_at=0))
        return shutil.copytree(root / "live", root / "killed")


def calls_in(folder):
    with open_run(folder) as store:
        return len(list(store.calls()))


@pytest.mark.parametrize(("calls", "kept"), [(3, 0), (600, 500)])
def test_a_copy_without_the_log_says_so(tmp_path, monkeypatch, calls, kept):
    monkeypatch.setattr(write_ahead_log, "_LARGEST_LOG", 100_000)
    run = killed(tmp_path, calls)
    assert calls_in(run) == calls
    copy = shutil.copytree(run, tmp_path / "copy", ignore=shutil.ignore_patterns("*-wal"))

    for command in ("audit", "report", "grade"):
        assert "lacks run.db-wal" in vialscope(command, copy, expect=2).err
    (copy / "run.db-wal").touch()
    assert kept <= calls_in(copy) < calls


def test_so_does_one_of_format_1_with_all_its_tables_in_the_log(tmp_path):
    (tmp_path / "blobs").mkdir()
    with closing(sqlite3.connect(tmp_path / "run.db")) as database:
        database.execute("PRAGMA journal_mode = WAL")
    assert "lacks run.db-wal" in vialscope("audit", tmp_path, expect=2).err


def test_a_log_that_another_program_has_folded_in_is_not_missed(tmp_path):
    run = killed(tmp_path)
    with closing(sqlite3.connect(run / "run.db")) as database:
        database.execute("SELECT * FROM calls").fetchall()
    assert not (run / "run.db-wal").exists()
    assert calls_in(run) == 3


@pytest.mark.bubblewrap
@pytest.mark.parametrize("with_index", [True, False])
def test_a_killed_run_opens_on_a_read_only_mount(tmp_path, with_index):
    run = killed(tmp_path)
    if not with_index:
        (run / "run.db-shm").unlink()
    mounted = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", run, run]
    printed = subprocess.check_output(
        [*mounted, sys.executable, "-m", "vialscope", "audit", run, "--format", "json"]
    )
    assert json.loads(printed)["total"]["calls"] == 3
