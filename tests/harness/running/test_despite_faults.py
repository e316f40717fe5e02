"""A run can always be finished."""

import os
import signal
import subprocess
import sys
import threading

import pytest

import vialscope as api
from tests.support.processes import exit_code, start_vialscope
from tests.support.provider.script import Hang, Say, Status
from tests.support.study import MODEL, red_of, solver, write_tasks
from vialscope.models.metering import retries
from vialscope.store.folder import open_run


def test_tasks_that_always_get_a_500_hold_up_no_other_and_are_tried_last(study, provider, monkeypatch):
    monkeypatch.setattr(retries, "_FIRST_WAIT_S", 0.02)
    write_tasks(study.tasks.parent, count=40)
    failing = {103, 111, 125, 139}

    def script(request):
        if not request.images:
            return Say("OK")  # to the question whether the provider is up
        return Status(500) if red_of(request.images[-1]) in failing else solver(request)

    provider.script = script

    def run(rollouts):
        model = {"model": MODEL, "patience_s": 2}
        api.run(study.tasks, model, agents="direct", judge="rules", rollouts=rollouts, output=study.folder)

    run(3)
    assert study.outcomes() == [("answered", True)] * 108 + [("error", None)] * 12

    provider.served.clear()
    run(4)
    assert study.outcomes() == [("answered", True)] * 144 + [("error", None)] * 16
    with open_run(study.folder) as store:
        calls = [call for call in store.calls() if call.role == "solver"][-len(provider.served) :]
        resumed = store.invocations()[-1].at
        begun = dict.fromkeys(call.attempt_id for call in calls if call.started_at > resumed)
        assert [store.attempt(one).rollout == 4 for one in begun] == [True] * 40 + [False] * 12

    provider.script = solver
    run(4)
    assert study.outcomes() == [("answered", True)] * 160


def test_a_damaged_image_is_stored_again_from_its_source(study, provider):
    study.run("-a", "direct", "--judge", "rules")
    with open_run(study.folder) as store:
        path = store.blobs.path(store.task("t1").images[0].rendered.blob)
    path.write_bytes(bytes(path.stat().st_size))
    study.run("-a", "direct", "-k", 2)
    assert study.outcomes() == [("answered", True)] * 4


def arguments(study):
    return ["run", study.tasks, "-m", MODEL, "-a", "direct", "--judge", "rules", "-o", study.folder]


def test_a_reader_that_leaves_does_not_end_the_run(study, provider):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "vialscope", *arguments(study)]
    finished = subprocess.run(command, stdout=writing, stderr=writing)
    os.close(writing)
    assert (finished.returncode, study.outcomes()) == (0, [("answered", True)] * 6)


@pytest.mark.parametrize("pause_s", [0.001, 0.05])
def test_repeated_ctrl_c_gives_no_traceback(study, provider, pause_s):
    asked = threading.Event()
    provider.script = lambda request: asked.set() or Hang()
    process = start_vialscope(*arguments(study), log=(log := study.root / "log"))
    assert asked.wait(120)
    while process.is_alive():
        os.kill(process.pid, signal.SIGINT)
        process.join(pause_s)
    assert exit_code(process) in (130, -signal.SIGINT)  # Python gives the signal back as it shuts down
    assert "Traceback" not in log.read_text()
    assert "Interrupted" in log.read_text()
