"""Codex and OpenCode don't flag a failed result on every protocol, so it is read from their words or logs."""

import json
import re

import pytest

from tests.support.programs import by_turn, look_at, run_command, run_once
from tests.support.provider.script import Say, ToolUse
from tests.support.study import serving, write_tasks

pytestmark = [pytest.mark.docker, pytest.mark.usefixtures("image")]

ADD = "*** Begin Patch\n*** Add File: a.py\n+a\n*** End Patch"
UPDATE_ABSENT = "*** Begin Patch\n*** Update File: absent.py\n@@\n-a\n+b\n*** End Patch"


def calling(name, arguments):
    def move(request):
        given = arguments(request) if callable(arguments) else arguments
        script = ToolUse("exec", f"text(await tools.{name}({json.dumps(given)}))")
        return Say(tool_calls=[script if "exec" in request.tools else ToolUse(name, given)])

    return move


def poll(request):
    session = re.search(r'session(?: ID |_id":)(\d+)', request.tool_results[0].text)[1]
    return {"session_id": int(session), "chars": "go\n", "yield_time_ms": 30_000}


def marks(agent, model, moves, tmp_path, monkeypatch):
    with serving(by_turn(*moves), monkeypatch):
        done = run_once(write_tasks(tmp_path, 1), tmp_path / "run", "-m", model, "-a", agent)
    activity = done.attempt.activity
    return [step.failed for step in done.of("tool_result")], (activity.commands, activity.failed_commands)


@pytest.mark.parametrize("model", ["openai/gpt-5.6-sol", "openai/gpt-5.5"], ids=["code mode", "plain tools"])
def test_codex(model, tmp_path, monkeypatch):
    moves = {
        calling("exec_command", {"cmd": "read word; exit 3", "tty": True, "yield_time_ms": 250}): False,
        calling("write_stdin", poll): True,
        look_at("/task/absent.png"): True,
        look_at(): False,
        calling("apply_patch", UPDATE_ABSENT): True,
        calling("apply_patch", ADD): False,
        run_command("echo Script failed"): False,
    }
    assert marks("codex", model, moves, tmp_path, monkeypatch) == (list(moves.values()), (2, 1))


def test_opencode(tmp_path, monkeypatch):
    moves = {
        look_at("/task/absent.png"): True,
        calling("edit", {"filePath": "/task/absent.py", "oldString": "a", "newString": "b"}): True,
        calling("write", {"filePath": "/task/a.txt", "content": '"state":{"status":"error"'}): False,
        calling("nonsense", {}): True,
        look_at(): False,
        run_command("exit 3"): True,
    }
    model = "gemini/gemini-3.1-pro-preview"
    assert marks("opencode", model, moves, tmp_path, monkeypatch) == (list(moves.values()), (1, 1))
