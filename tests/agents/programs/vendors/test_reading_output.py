"""Commands, exit codes and reports, as each vendor's program writes them."""

import json
import shlex
import subprocess

import pytest

from vialscope.agents.programs.vendors.claude_code import ClaudeCode
from vialscope.agents.programs.vendors.codex import Codex
from vialscope.agents.programs.vendors.opencode import OpenCode
from vialscope.records import ToolCall


@pytest.mark.parametrize(
    ("script", "command"),
    [
        (
            r'const r = await tools.exec_command({cmd: "echo \"é\u00b5\"\nls", login: false,}); text(r)',
            'echo "éµ"\nls',
        ),
        (
            "tools.exec_command({workdir: '/a b', \"cmd\": `echo $HOME \\\\n`})",
            "cd '/a b' || exit\necho $HOME \\n",
        ),
        ("tools.exec_command({cmd: 'a'}); tools.exec_command({cmd: 'b'})", "(\na\n)\n(\nb\n)"),
        ("tools.exec_command({cmd: 'a'}); tools.exec_command({cmd: `cat ${name}`})", None),
        ("tools.exec_command({cmd: 'cat ' + name})", None),
        ("tools.exec_command(settings)", None),
        ("text(1)", None),
    ],
)
def test_a_code_mode_command_is_read_only_where_it_is_written_out(script, command):
    assert Codex("1").read_call(ToolCall(id="c", name="exec", arguments=script)).command == command


@pytest.mark.parametrize(
    ("program", "output", "failed", "code"),
    [
        (Codex, "Process exited with code 2\nOutput:\nProcess exited with code 0", False, 2),
        (Codex, "Process running with session ID 4\nOutput:\nProcess exited with code 0", False, None),
        (Codex, 'Script completed\n{"exit_code":0}\n{"exit_code":1}', False, 1),
        (Codex, "Script completed\nimage.png", False, None),
        (ClaudeCode, "Exit code 9", False, 0),
        (ClaudeCode, "Command timed out", True, None),
        (ClaudeCode, "Command running in background with ID: 1", False, None),
    ],
)
def test_an_exit_code_is_never_guessed(program, output, failed, code):
    assert program("1").exit_code(output, failed) == code


def test_opencodes_report_is_unknown_when_its_log_was_cut():
    tokens = {"input": 10, "output": 2, "reasoning": 3, "cache": {"read": 100, "write": 1000}}
    events = [{"type": "step_finish", "part": {"tokens": tokens, "cost": 0}}] * 2
    assert OpenCode("1").read_log(events, whole=True).report.model_dump() == {
        "input_tokens": 2220,
        "output_tokens": 10,
        "cost_usd": None,
    }
    assert OpenCode("1").read_log(events, whole=False).report is None


def test_opencodes_exit_code_is_read_from_a_log_that_lags_and_repeats_an_id(tmp_path):
    def line(code):
        state = {"output": '{"exit":9}', "metadata": {"output": "", "exit": code}}
        return (
            json.dumps({"part": {"tool": "bash", "callID": "it's", "state": state}}, separators=",:") + "\n"
        )

    (log := tmp_path / "log").write_text(line(0))
    late = f"sleep() {{ printf %s {shlex.quote(line(3))} >> {log}; }}; "  # it comes while the query waits
    query = OpenCode("1").exit_code_query("it's", 2, str(log))
    assert subprocess.check_output(["bash", "-c", late + query], text=True) == "3\n"


@pytest.mark.parametrize(
    ("then", "now", "is_the_same"),
    [
        ("Today's date is 2026-12-30.", "Today's date is 2027-01-04.", True),
        ("  Today's date: Wed Dec 30 2026\n</env>", "  Today's date: Mon Jan 04 2027\n</env>", True),
        ("<current_date>2026-12-30</current_date>", "<current_date>2027-01-04</current_date>", True),
        ("Chunk ID: 0a1b2c\nWall time: 0.0512 seconds", "Chunk ID: ffe210\nWall time: 1.2000 seconds", True),
        ("agent 142 Dec 30 01:59 crop.png", "agent 142 Jan  4 09:00 crop.png", True),
        ("agent 142 Dec 30 01:59 crop.png", "agent 143 Dec 30 01:59 crop.png", False),
        ("mean 0.0512 seconds", "mean 1.2000 seconds", False),
        ("Process running with session ID 4121", "Process running with session ID 977", False),
    ],
)
def test_only_the_clock_and_bookkeeping_may_differ_in_a_request_that_recurs(then, now, is_the_same):
    codex = Codex("1.0.0")
    assert (codex.stable_text(then) == codex.stable_text(now)) == is_the_same
