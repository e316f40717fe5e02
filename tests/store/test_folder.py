"""A run folder keeps opening: after a format change, a move, or a kill."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.cli import vialscope
from vialscope.errors import InputError
from vialscope.store import migrations
from vialscope.store.blobs import Blobs
from vialscope.store.folder import is_live, open_run

# Written by the first release. It is never made again: later formats get a folder of their own.
FORMAT_1 = Path(__file__).parent / "format-1"


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "run")


def format_of(run):
    with closing(sqlite3.connect(run / "run.db")) as database:
        return migrations.format_of(database)


def everything_in(run):
    with open_run(run) as store:
        attempts = [*store.attempts(), *store.attempts(abandoned=True)]
        steps = [step for attempt in attempts for step in store.steps(attempt.id)]
        step_images = [store.blobs.get(shown.rendered.blob) for step in steps for shown in step.images]
        return {
            "tasks": list(store.tasks().values()),
            "arms": list(store.arms().values()),
            "attempts": attempts,
            "steps": steps,
            "step_images": step_images,
            "calls": list(store.calls()),
            "verdicts": list(store.verdicts()),
            "labels": store.labels(),
            "invocations": store.invocations(),
        }


def with_a_second_format(monkeypatch, script):
    monkeypatch.setattr(migrations, "MIGRATIONS", (*migrations.MIGRATIONS, script))


def test_a_run_of_format_1_opens_whole(run):
    assert {name: len(records) for name, records in everything_in(run).items()} == {
        "tasks": 2,
        "arms": 2,
        "attempts": 5,
        "steps": 22,
        "step_images": 5,
        "calls": 21,
        "verdicts": 4,
        "labels": 1,
        "invocations": 4,
    }
    arms = vialscope("report", run, "--format", "json").json()["arms"]
    assert {arm["agent"]: arm["accuracy"] for arm in arms} == {"direct": 0.5, "loop": 1.0}
    total = vialscope("audit", run, "--format", "json").json()["total"]
    assert (total["input_tokens"], total["output_tokens"]) == (7042, 231)  # as its provider counted


def test_reading_migrates_a_copy_and_writing_migrates_the_folder(run, monkeypatch):
    before, newest = everything_in(run), migrations.newest_format()
    with_a_second_format(monkeypatch, "ALTER TABLE tasks ADD COLUMN added TEXT DEFAULT 'yes'")

    with open_run(run) as store:
        assert store.query("SELECT added FROM tasks").fetchone() == ("yes",)
    assert (everything_in(run), format_of(run)) == (before, 1)

    with open_run(run, "own"):
        pass
    assert (everything_in(run), format_of(run)) == (before, newest + 1)


def test_a_migration_that_fails_changes_nothing(run, monkeypatch):
    before = everything_in(run)
    with monkeypatch.context() as patch:
        with_a_second_format(patch, "DELETE FROM steps; SELECT no_such_column FROM tasks")
        with pytest.raises(InputError, match="no_such_column"), open_run(run, "own"):
            pass
    assert everything_in(run) == before


@pytest.mark.parametrize("command", [["report"], ["audit"], ["grade", "--judge", "rules"]])
def test_a_newer_format_is_refused_and_left_alone(run, command):
    with closing(sqlite3.connect(run / "run.db")) as database:
        database.execute("PRAGMA user_version = 99")
    before = (run / "run.db").read_bytes()
    assert "upgrade vialscope" in vialscope(*command, run, expect=2).err
    assert (run / "run.db").read_bytes() == before


def test_what_is_not_a_run_gets_a_message(tmp_path):
    assert "not a run folder" in vialscope("report", tmp_path, expect=2).err
    (tmp_path / "run.db").write_text("a shopping list, long enough to be taken for a header " * 9)
    assert "not a database" in vialscope("report", tmp_path, expect=2).err


def test_a_run_is_live_only_while_it_is_owned(run):
    with open_run(run, "own"):
        assert is_live(run)
        assert everything_in(run)["attempts"]
    assert not is_live(run)


def test_a_blob_is_only_ever_the_bytes_that_its_name_says(tmp_path):
    blobs = Blobs(tmp_path / "blobs")
    digest = blobs.put(b"gel")
    (tmp_path / "private").write_text("outside the run")
    blobs.path(digest).unlink()
    blobs.path(digest).symlink_to(tmp_path / "private")
    for name in (digest, "../private"):
        with pytest.raises(InputError):
            blobs.get(name)
