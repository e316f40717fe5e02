"""Steps from traffic: each message and image once, in its own conversation."""

import json
import shlex
import subprocess
import sys

import pytest

from tests.support.gateway import data_url, open_door, png
from tests.support.provider.script import Say, ToolUse
from vialscope.agents.programs.thread_tracker import ThreadTracker
from vialscope.agents.programs.vendors.claude_code import ClaudeCode
from vialscope.agents.programs.vendors.codex import Codex
from vialscope.agents.programs.vendors.opencode import OpenCode
from vialscope.models.gateway.traffic import RequestMessage
from vialscope.records import ToolCall

TOOLS = [{"type": "function", "function": {"name": "bash"}}]


def items(*words):
    """`>` starts a reply, and `#` a system message."""
    return [RequestMessage({">": "assistant", "#": "system"}.get(word[0], "user"), (word,)) for word in words]


def follow(threads, words, caller="", has_tools=True):
    change = threads.follow(items(*words.split()), caller, has_tools)
    return change.thread.name, " ".join(words.split()[place] for place in change.new), change.shortened


def test_only_what_is_new_counts_and_a_repeated_message_is_new_again():
    threads = ThreadTracker()
    assert follow(threads, "#s task") == ("main", "#s task", False)
    assert follow(threads, "#s task >1 ok") == ("main", ">1 ok", False)
    assert follow(threads, "#s task >1 ok") == ("main", "", False)
    assert follow(threads, "#t task >1 ok >2 ok") == ("main", "#t >2 ok", False)


def test_subagents_forks_side_calls_and_compaction_are_told_apart():
    threads = ThreadTracker()
    assert follow(threads, "title task", "a", has_tools=False)[0] == "side call 1"
    assert follow(threads, "#s task", "a")[0] == "main"
    assert follow(threads, "#s task >1 ok", "a")[0] == "main"
    assert follow(threads, "#s task", "b") == ("subagent 1", "#s task", False)
    assert follow(threads, "#s task >1 ok part", "c") == ("subagent 2", "part", False)
    assert follow(threads, "#s task >1 ok summarise", "a", has_tools=False) == ("main", "summarise", False)
    assert follow(threads, "#s summary", "a") == ("main", "summary", True)
    assert follow(threads, "from-the-shell", has_tools=False)[0] == "side call 2"


async def test_a_long_attempt_is_stored_in_proportion_to_its_length(rig):
    rig.provider.script = lambda request: Say(tool_calls=[ToolUse("bash", {"command": "ls"})])
    messages = [{"role": "user", "content": "How many?"}]
    async with open_door(rig, "chat") as door:
        for turn in range(30):
            reply = await door.openai.chat.completions.create(
                model=door.model, messages=messages, tools=TOOLS
            )
            said = reply.choices[0].message
            image = {"type": "image_url", "image_url": {"url": data_url(png((turn % 10, 0, 0)))}}
            messages += [
                said.model_dump(exclude_none=True),
                {"role": "tool", "tool_call_id": said.tool_calls[0].id, "content": "the same output"},
                {"role": "user", "content": [image]},
            ]
        messages[2]["content"] = "[cleared]"
        await door.post("chat", messages=messages, tools=TOOLS)
    assert [len(door.steps(kind)) for kind in ("reply", "tool_result", "user")] == [31, 30, 31]
    assert [step.text for step in door.steps("note")] == [
        "The program shortened or rewrote earlier tool results (1)."
    ]
    assert len([path for path in rig.store.blobs.folder.rglob("*") if path.is_file()]) == 10


async def test_a_result_that_is_dropped_and_sent_again_is_recorded_once(rig):
    rig.provider.script = lambda request: Say(tool_calls=[ToolUse("bash", {"command": "ls"})])
    messages = [{"role": "user", "content": "How many?"}]
    async with open_door(rig, "chat") as door:
        said = (
            (await door.openai.chat.completions.create(model=door.model, messages=messages, tools=TOOLS))
            .choices[0]
            .message
        )
        whole = [
            *messages,
            said.model_dump(exclude_none=True),
            {"role": "tool", "tool_call_id": said.tool_calls[0].id, "content": "a"},
        ]
        for sent in (whole, messages, whole):
            await door.post("chat", messages=sent, tools=TOOLS)
    assert len(door.steps("tool_result")) == 1


async def test_an_image_that_cannot_be_read_is_said_so_to_the_model(rig):
    async with open_door(rig, "gemini") as door:
        await door.post("chat", [{"type": "image_url", "image_url": {"url": data_url(b"not an image")}}])
    assert rig.provider.requests[0].texts == ["[an image that can't be read]"]
    assert door.job.recorder.activity.images_seen == 0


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


def test_choosing_an_agent_imports_neither_litellm_nor_the_http_server():
    code = "import sys, vialscope.agents.registry; print({'litellm', 'aiohttp.web'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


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
