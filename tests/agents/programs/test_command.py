"""A user's command-line agent, and how any program's end is judged."""

import asyncio
import json
import shlex
import shutil
import uuid
from contextlib import closing
from pathlib import Path

import pytest
from pydantic import ValidationError

from tests.support.gateway import local_workspace, new_job
from tests.support.programs import by_turn, run_once
from tests.support.provider.script import Say, Status
from tests.support.study import READ_THE_PIXEL, bash, red_of, serving, write_tasks
from vialscope.agents.programs.logs import MAX_LOG_BYTES
from vialscope.errors import AttemptError
from vialscope.harness.planning.custom_agents import resolve_agent
from vialscope.harness.planning.experiment import CustomAgent
from vialscope.models.metering.account import LimitReachedError
from vialscope.models.spec import ModelSpec
from vialscope.sandbox.backends.docker import engine

EXAMPLE = Path(__file__).parents[3] / "docs" / "examples" / "command_agent"
ASK = "python3 -c " + shlex.quote(
    "import json, os, sys, urllib.request\n"
    "model = os.environ['VIALSCOPE_MODEL']\n"
    "body = {'model': model, 'messages': [{'role': 'user', 'content': sys.stdin.read()}]}\n"
    "urllib.request.urlopen(os.environ['OPENAI_BASE_URL'] + '/chat/completions', json.dumps(body).encode())"
)


def command_agent(**settings):
    return resolve_agent("mine", {"mine": CustomAgent(**settings)}).in_sandbox


async def solve(job, command, **more):
    async with local_workspace(job) as workspace:
        await command_agent(command=command, wire="chat", **more).solve(job, workspace, "Count $X.")


def log_of(job, stream):
    (file,) = [file for file in job.recorder.files if file.path == f"agent-logs/{stream}.txt"]
    return job.recorder.blobs.get(file.blob).decode()


@pytest.mark.docker
def test_the_documented_example(image, tmp_path, monkeypatch):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    write_tasks(tmp_path, 1)
    tag, experiment = f"one-tool-agent:{uuid.uuid4().hex}", tmp_path / "experiment.toml"
    experiment.write_text(experiment.read_text().replace("one-tool-agent", tag))
    with closing(engine.connect()) as api:
        built = list(api.build(path=str(EXAMPLE), tag=tag, buildargs={"BASE": image}, rm=True, decode=True))
        assert "error" not in built[-1]
        try:
            with serving(
                by_turn(bash("cp image.png show.png"), bash(READ_THE_PIXEL)), monkeypatch
            ) as provider:
                done = run_once(experiment, tmp_path / "run", "-a", "one-tool")
        finally:
            api.remove_image(tag, force=True)

    assert (done.attempt.status, done.attempt.candidate) == ("answered", "101")
    assert red_of(provider.requests[-1].images[0]) == 101
    assert [step.images[0].task_image for step in done.steps if step.images] == [0]
    assert done.attempt.activity.commands == 2
    assert done.files["agent-logs/stdout.txt"] == b"Done.\n"
    done.assert_ledger_equals(provider)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("no-such-program", "made no model call: it is missing.*no-such-program: command not found"),
        ("echo 'bad config' >&2; exit 2", "made no model call: it ended with the exit code 2. bad config"),
        (
            "echo 'ANSWER: 4' > answer.txt",
            "made no model call: it ended with the exit code 0. It printed nothing",
        ),
        (
            f"VIALSCOPE_MODEL=other {ASK}",
            "its request was refused .*this attempt's model is gpt-5, not 'other'",
        ),
        (
            f"{ASK}; echo 'ANSWER: 4' > answer.txt; echo oops; kill -SEGV $$",
            "failed with the exit code 139: oops",
        ),
    ],
    ids=["missing", "crashes-at-start", "never-calls", "wrong-model", "crashes-later"],
)
async def test_a_programs_failure_is_an_error_with_its_message(rig, command, message):
    with pytest.raises(AttemptError, match=message):
        await solve(new_job(rig, "chat"), command)


async def test_a_providers_fault_is_an_error_though_the_program_exits_with_0(rig):
    rig.provider.script = lambda request: Status(400, "bad image")
    with pytest.raises(AttemptError, match="bad image"):
        await solve(new_job(rig, "chat"), f"{ASK}; true")


async def test_a_program_that_gives_up_at_the_output_limit_is_scored(rig):
    rig.provider.script = lambda request: Say("On and on", truncated=True)
    job = new_job(rig, "chat")
    await solve(job, f"{ASK}; exit 1")
    assert job.recorder.activity.turns == 1


async def test_a_program_that_ignores_a_limit_is_killed(rig, monkeypatch):
    monkeypatch.setattr("vialscope.agents.programs.agent._GRACE_S", 0.1)
    with pytest.raises(LimitReachedError, match="1 turn"):
        await solve(new_job(rig, "chat", max_turns=1), f"{ASK}; {ASK}; sleep 600")
    assert len(rig.calls) == 1


async def test_the_log_is_kept_and_bounded_when_time_runs_out(rig):
    job = new_job(rig, "chat")

    def run_out(request):
        loop.call_soon_threadsafe(job.account.clock.refund, -600)
        return Say("Four.")

    loop, rig.provider.script = asyncio.get_running_loop(), run_out
    with pytest.raises(LimitReachedError, match="time limit"):
        async with job.account.clock.limit(600):
            await solve(
                job, f"echo first; yes 'a line of the log' | head -c 6000000; echo last; {ASK}; sleep 600"
            )
    log = log_of(job, "stdout")
    assert (log[:5], log[-5:], len(log) < MAX_LOG_BYTES + 100) == ("first", "last\n", True)


async def test_the_prompt_and_the_variables_arrive_as_text(rig):
    job = new_job(rig, "chat")
    variables = {"URL": "${OPENAI_BASE_URL}/x", "PLAIN": "$HOME `id`", "DEPTH": 3, "FAST": True}
    command = (
        f'{ASK}; cat "$VIALSCOPE_PROMPT_FILE"; echo "|${{URL#$OPENAI_BASE_URL}}|$PLAIN|$DEPTH|$FAST"; env >&2'
    )
    await solve(job, command, variables=variables)
    assert rig.provider.requests[0].texts == ["Count $X."]
    assert log_of(job, "stdout") == "Count $X.|/x|$HOME `id`|3|true\n"
    assert "OPENAI_API_KEY=vialscope-dummy-key" in log_of(job, "stderr")
    assert rig.provider.key not in log_of(job, "stderr")


def test_an_arms_record_shows_a_changed_variable_but_not_its_value():
    def setup(value):
        agent = command_agent(command="agent", wire="anthropic", variables={"TOKEN": value})
        return agent.setup(ModelSpec(model="openai/gpt-5"))

    assert setup("one secret") != setup("another")
    assert "secret" not in json.dumps(setup("one secret"))
    assert setup("")["translated"] is True


@pytest.mark.parametrize(
    "wrong", [{"command": " "}, {"wire": "gemini"}, {"variables": {"A=B": "c"}}, {"env": {}}]
)
def test_a_bad_declaration_is_refused(wrong):
    with pytest.raises(ValidationError):
        CustomAgent(**{"command": "agent", "wire": "chat", **wrong})
