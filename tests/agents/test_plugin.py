"""A user's Python class, installed by its entry point."""

import asyncio
import tomllib
import uuid
from pathlib import Path

import pytest

from tests.support.gateway import local_workspace, new_job, png
from tests.support.plugins import doing, install
from tests.support.programs import by_turn, run_once
from tests.support.provider.script import Say, Status
from tests.support.study import bash, red_of, serving, write_tasks
from vialscope.agents.plugin.agent import GROUP, plugin_agent, plugin_names
from vialscope.errors import AttemptError, InputError
from vialscope.models.metering.account import LimitReachedError

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "plugin_agent"


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    def from_source(source):
        module = f"agent_{uuid.uuid4().hex}"
        (tmp_path / f"{module}.py").write_text(source)
        install(tmp_path, monkeypatch, {"mine": f"{module}:Agent"})
        return plugin_agent("mine")

    return from_source


async def solve(agent, job):
    async with local_workspace(job) as workspace:
        await workspace.sandbox.write_file("red.png", png())
        await agent.solve(job, workspace, "Count.")
        return workspace.answer


def test_the_documented_example(tmp_path, monkeypatch):
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    install(tmp_path / "site", monkeypatch, project["entry-points"][GROUP])
    monkeypatch.syspath_prepend(EXAMPLE)
    assert "quadrants" in plugin_names()
    with serving(lambda request: Say(f"ANSWER: {red_of(request.images[4])}"), monkeypatch) as provider:
        flags = ["-m", "anthropic/claude-opus-5", "-a", "quadrants", "--sandbox", "local"]
        done = run_once(write_tasks(tmp_path, 1), tmp_path / "run", *flags)

    assert (done.attempt.status, done.attempt.candidate) == ("answered", "101")
    assert done.arm.setup == {"class": "quadrants:Quadrants", "version": "1.0"}
    assert done.attempt.activity.model_dump(exclude_defaults=True) == {
        "turns": 1,
        "commands": 1,
        "images_seen": 5,
    }
    assert done.of("user")[0].images[0].task_image == 0
    done.assert_ledger_equals(provider)


async def test_a_tool_loop_keeps_its_images_and_reasoning(rig, plugin):
    agent = plugin(
        doing("""
messages = [{"role": "user", "content": s.prompt}]
tools = [{"type": "function", "function": {"name": "bash"}}]
while (reply := await s.ask(messages, tools)).get("tool_calls"):
    call = reply["tool_calls"][0]
    ran = await s.run(json.loads(call["function"]["arguments"])["command"])
    parts = [{"type": "text", "text": f"{ran.output}{ran.exit_code}"}, await s.image("red.png")]
    messages += [reply, {"role": "tool", "tool_call_id": call["id"], "content": parts}]
try:
    await s.read("absent")
except FileNotFoundError:
    await s.write("answer.txt", reply["content"].encode() + await s.read("made"))
""")
    )
    rig.provider.script = by_turn(bash("echo 4 | tee made; exit 7", reasoning="Hm."), Say("ANSWER: "))
    job = new_job(rig, "anthropic")
    assert await solve(agent, job) == "ANSWER: 4\n"
    last = rig.provider.requests[-1]
    assert (last.reasoning, last.tool_results[0].text, last.images[0].data) == (["Hm."], "4\n7", png())
    main = [step.kind for step in rig.store.steps("a1") if step.thread == "main"]
    assert main == ["user", "reply", "tool_result", "reply", "answer"]
    assert job.recorder.activity.failed_commands == 1


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("await s.write('answer.txt', 'ANSWER: 4')\n1 / 0", "mine raised ZeroDivisionError"),
        ("raise SystemExit(3)", "mine raised SystemExit"),
        ("(own := asyncio.Future()).cancel()\nawait own", "mine raised CancelledError"),
        ("await s.ask(HI, [{'type': 'web_search'}])", "ValueError.*web_search"),
        ("await s.write('a', 'b')\nawait s.image('a')", "OSError"),
    ],
)
async def test_an_exception_is_an_error_and_not_a_wrong_answer(rig, plugin, body, message):
    with pytest.raises(AttemptError, match=message):
        await solve(plugin(doing(body)), new_job(rig, "chat"))
    assert "in solve" in rig.store.steps("a1")[-1].text


@pytest.mark.parametrize(
    ("reply", "error"),
    [(Say("Hello."), LimitReachedError), (Status(400), AttemptError)],
    ids=["limit", "fault"],
)
@pytest.mark.parametrize("tries", ["range(2)", "iter(int, 1)"], ids=["twice", "for-ever"])
async def test_catching_a_limit_or_a_fault_does_not_hide_it(rig, plugin, reply, error, tries):
    rig.provider.script = lambda request: reply
    agent = plugin(
        doing(f"for _ in {tries}:\n    try:\n        await s.ask(HI)\n    except Exception:\n        pass")
    )
    with pytest.raises(error):
        await solve(agent, new_job(rig, "chat", max_turns=1))
    assert len(rig.calls) == 1


async def test_catching_the_time_limit_gains_no_time(rig, plugin):
    agent = plugin(
        doing("""
try:
    await asyncio.sleep(600)
except BaseException:
    await s.ask(HI)
""")
    )
    job = new_job(rig, "chat")
    async with local_workspace(job) as workspace:
        with pytest.raises(LimitReachedError, match="time limit"):
            async with job.account.clock.limit(0.05):
                await agent.solve(job, workspace, "Count.")
    assert rig.calls == []


async def test_a_task_that_is_left_running_spends_nothing_more(rig, plugin):
    agent = plugin(
        doing("""
async def ask_later():
    await self.go.wait()
    await s.ask(HI)
type(self).go = asyncio.Event()
type(self).left = asyncio.create_task(ask_later())
""")
    )
    job = new_job(rig, "chat")
    async with local_workspace(job) as workspace:
        await agent.solve(job, workspace, "Count.")
        agent._class.go.set()
        await asyncio.wait([left := agent._class.left])
    assert (left.cancelled(), rig.calls) == (True, [])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import absent_library", "can't be loaded.*absent_library"),
        ("class Agent:\n    def solve(self, s): ...", "async def"),
    ],
)
def test_a_class_that_cannot_work_is_refused_before_the_run(plugin, source, message):
    with pytest.raises(InputError, match=message):
        plugin(source)
