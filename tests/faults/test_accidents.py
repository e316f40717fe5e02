"""One accident at a time, to the command as a user starts it."""

import asyncio
import itertools
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import pytest

from tests.support.cli import vialscope
from tests.support.needs import need, need_program
from tests.support.own_engine import BARE_IMAGE
from tests.support.processes import exit_code, start_vialscope
from tests.support.provider.script import Hang
from tests.support.sandboxes import containers_of, ensure_image, eventually
from tests.support.study import MODEL, bash, serving, solver, turns, write_tasks


@pytest.fixture
def command(tmp_path):
    write_tasks(tmp_path / "tasks", count=3)
    # A run starts only as many sandboxes as fit in the memory that is free, and these tests wait for three.
    (tmp_path / "small.toml").write_text('tasks = "tasks/tasks.jsonl"\nresources = { memory_mb = 128 }')
    return ["run", tmp_path / "small.toml", "-m", MODEL, "-k", 1, "-n", 3]


def rows_in(folder):
    return vialscope("export", folder, "--format", "jsonl").lines()


def wait_until(condition):
    asyncio.run(eventually(condition))


def hangs_before_the_answer(request):
    return Hang() if request.turn == 1 else solver(request)


def hanging(provider):
    return sum(served.ended is None and served.request.turn == 1 for served in provider.served)


@pytest.mark.docker
def test_after_sigkill_no_container_is_left_and_the_same_command_finishes(command, tmp_path, monkeypatch):
    ensure_image()
    command += ["-o", tmp_path / "run"]
    with serving(hangs_before_the_answer, monkeypatch) as provider:
        with subprocess.Popen([sys.executable, "-m", "vialscope", *map(str, command)]) as process:
            try:
                wait_until(lambda: hanging(provider) == provider.in_flight == 3)
                wait_until(lambda: sum(row["correct"] is True for row in rows_in(tmp_path / "run")) == 3)
                assert len(containers_of(process.pid)) == 3
                assert "another vialscope" in vialscope(*command, expect=2).err
            finally:
                process.kill()
        wait_until(lambda: not containers_of(process.pid))
        before = [row for row in rows_in(tmp_path / "run") if row["correct"]]

        provider.script = solver
        vialscope(*command)

    after = rows_in(tmp_path / "run")
    assert [row["correct"] for row in after] == [True] * 6
    assert [row for row in after if row["agent"] == "direct"] == before
    total = vialscope("audit", tmp_path / "run", "--format", "json").json()["total"]
    assert (total["calls"], total["unknown_usage_calls"]) == (len(provider.served), 3)
    assert (total["input_tokens"], total["output_tokens"]) == (
        provider.total().input,
        provider.total().output,
    )


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_exits_with_130_and_scores_nothing_unfinished(command, tmp_path, monkeypatch, blow):
    with serving(hangs_before_the_answer, monkeypatch) as provider:
        flags = ["-o", tmp_path / "run", "-a", "loop", "--sandbox", "local"]
        process = start_vialscope(*command, *flags, log=tmp_path / "log")
        wait_until(lambda: hanging(provider) == 3)
        os.kill(process.pid, blow)
        assert exit_code(process) == 130
    assert "the same command goes on" in (tmp_path / "log").read_text()
    assert [(row["status"], row["correct"]) for row in rows_in(tmp_path / "run")] == [("error", None)] * 3


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    need_program("mount")
    mounting = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk], capture_output=True)
    need(mounting.returncode == 0, "a small disk needs the right to mount one")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize("requests_before", [1, 4, 9])
def test_a_full_disk_stops_the_run_and_loses_nothing(command, small_disk, monkeypatch, requests_before):
    asked = itertools.count(1)  # not `provider.served`: preflights come in any order, and skip the script

    def filling(request):
        if next(asked) == requests_before:
            with suppress(OSError):
                (small_disk / "ballast").write_bytes(bytes(9_000_000))
        return solver(request)

    command += ["-o", small_disk / "run", "--sandbox", "local"]
    with serving(filling, monkeypatch) as provider:
        assert "full" in vialscope(*command, expect=1).err
        (small_disk / "ballast").unlink()
        assert not any(row["correct"] is False for row in rows_in(small_disk / "run"))
        vialscope(*command)

    assert [row["correct"] for row in rows_in(small_disk / "run")] == [True] * 6
    assert vialscope("audit", small_disk / "run", "--format", "json").json()["total"]["calls"] >= len(
        provider.served
    )


@pytest.mark.docker
def test_an_engine_that_restarts_costs_no_attempt(command, tmp_path, own_engine):
    restarted = threading.Event()

    async def script(request):
        while request.turn == 1 and not restarted.is_set():  # noqa: ASYNC110 (the event is another thread's)
            await asyncio.sleep(0.05)
        return turns(bash("true"), bash("echo ANSWER: 101 > answer.txt"))(request)

    flags = ["-o", tmp_path / "run", "-a", "loop", "--image", BARE_IMAGE, "--judge", "rules"]
    with pytest.MonkeyPatch.context() as monkeypatch, serving(script, monkeypatch) as provider:
        process = start_vialscope(*command, *flags, log=tmp_path / "log")
        wait_until(lambda: hanging(provider) == 3)
        own_engine.stop()
        restarted.set()
        own_engine.start()
        assert exit_code(process) == 0

    assert (tmp_path / "log").read_text().count("lost its sandbox") == 3
    assert [row["candidate"] for row in rows_in(tmp_path / "run")] == ["101"] * 3
