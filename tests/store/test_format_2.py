"""A run of format 2 opens whole, and resumes. Its folder is never made again.

It holds three tasks of `write_tasks`, run with `direct` and `loop` in bubblewrap. It was amended, given
imported answers and a user's verdict, classified and forked. Then the account ran out of credit on t3, just
after `loop` had written the file `note`.
"""

import shutil
from pathlib import Path

import pytest

from tests.support.cli import vialscope
from tests.support.study import MODEL, READ_THE_PIXEL, bash, serving, turns, view, write_tasks
from vialscope import load
from vialscope.store.folder import open_run


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(Path(__file__).parent / "format-2", tmp_path / "run")


def test_it_opens_whole(run):
    frames = load(run)
    assert dict(zip(frames.arms.arm, frames.arms.right, strict=True)) == {
        f"{MODEL}:direct": 2,
        f"{MODEL}:loop": 2,
        "raters": 1,
    }
    assert list(frames.labels.code) == ["ASSAY_COUNTING_ERROR"]
    with open_run(run) as store:
        assert [amendment.reason for amendment in store.amendments()] == ["typo in t1"]
        assert [task.answer for task in store.task_versions().values()] == ["110"]
        assert [attempt.fork.say for attempt in store.forks_of("a2")] == [None, "Look again."]
        assert [verdict.candidate for verdict in store.verdicts() if verdict.judge == "user"] == ["7"]

    total = vialscope("audit", run, "--format", "json").json()["total"]
    # As its provider counted.
    assert (total["calls"], total["input_tokens"], total["output_tokens"]) == (41, 16515, 424)


@pytest.mark.bubblewrap
def test_it_resumes_from_its_last_paid_turn_and_its_snapshot(run, tmp_path, monkeypatch):
    tasks = write_tasks(tmp_path / "tasks", count=3)
    script = turns(view(), bash("echo kept > note"), bash(f"test -f note && {READ_THE_PIXEL}"))
    flags = ["-m", MODEL, "-k", 1, "--sandbox", "bubblewrap", "--allow-change", "endpoint"]
    with serving(script, monkeypatch) as provider:
        vialscope("run", tasks, "-o", run, *flags)

    solving = [request for request in provider.requests if not (request.is_preflight or request.wants_json)]
    assert [request.turn for request in solving] == [2, 3]
    attempts = load(run).attempts
    assert list(attempts[attempts.agent == "loop"].correct) == [True] * 3
