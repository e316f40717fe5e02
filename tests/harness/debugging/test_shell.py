"""`vialscope shell`, as a real process with commands on its stdin."""

import shutil
import subprocess
import sys

import pytest

from tests.support.cli import vialscope
from tests.support.sandboxes import ensure_image, open_sandbox
from tests.support.study import bash, turns, view
from vialscope.harness.debugging.replay import replay
from vialscope.records import Arm, Step, ToolCall
from vialscope.store.folder import open_run


def shell(*arguments, typed):
    command = [sys.executable, "-m", "vialscope", "shell", *map(str, arguments)]
    return subprocess.run(command, input=typed, capture_output=True, text=True)


@pytest.mark.docker
def test_the_sandbox_is_as_it_was_at_that_step(study, provider):
    ensure_image()
    commands = ["echo one > notes; cat notes", "tee id </proc/sys/kernel/random/uuid", "echo two >> notes"]
    provider.script = turns(view(), *map(bash, commands))
    study.run("-a", "loop", "--limit", 1, "--sandbox", "docker")

    # Step 1 is the prompt, and each turn after it is a reply and a result.
    with open_run(study.folder) as store:
        printed = store.steps("a1")[6].text
    for step in (6, 7):
        opened = shell(study.folder, "a1", "--step", step, typed="cat notes id; exit 3\n")
        assert (opened.returncode, opened.stdout.split()) == (3, ["one", printed])
    assert "as they were at step 7." in opened.stderr

    shutil.rmtree(study.folder / "snapshots")
    opened = shell(study.folder, "a1", "--step", 7, typed="cat notes; ls\n")
    assert opened.stdout.split() == ["one", "id", "image.png", "notes"]
    assert "step 4: $ echo one > notes; cat notes: same output" in opened.stderr
    assert "step 6: $ tee id </proc/sys/kernel/random/uuid: output differs" in opened.stderr
    assert shell(study.folder, "a1", typed="cat notes\n").stdout.split() == ["one", "two"]
    assert "no step 99" in vialscope("shell", study.folder, "a1", "--step", 99, expect=2).err


async def test_a_programs_own_tools_are_named_as_not_replayed():
    def turn(name, result, command=None, **fields):
        call = ToolCall(id="same-id", name=name, arguments="{}", command=command)
        return [
            Step(kind="reply", tool_calls=[call]),
            Step(kind="tool_result", tool_call_id=call.id, text=result, **fields),
        ]

    steps = [
        *turn("Write", "File created"),
        *turn("Bash", "Wall time: 0.1 s\nOutput:\n4", "echo 4", exit_code=0),
        *turn("Bash", "made by Write", "cat made", exit_code=0),
    ]
    arm = Arm(name="arm", model="m", label="m", agent="claude-code")
    async with open_sandbox("local") as sandbox:
        replayed = [(one.step, one.outcome) async for one in replay(sandbox, arm, steps, len(steps))]
    assert replayed == [(1, "skipped"), (3, "same"), (5, "differs")]
