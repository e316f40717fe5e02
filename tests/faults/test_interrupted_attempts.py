"""An attempt goes on from its last paid turn, wherever it was interrupted."""

import shutil
import signal
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.cli import vialscope
from tests.support.plugins import doing, install
from tests.support.processes import exit_code, start_vialscope
from tests.support.provider.script import QuotaExhausted, Say, Status, Tokens, ToolUse
from tests.support.study import MODEL, bash, serving, turns, view, write_tasks
from vialscope.agents.attempt import journal_replay
from vialscope.errors import FatalError
from vialscope.harness.debugging.history import steps_up_to
from vialscope.store.folder import open_run
from vialscope.store.store import Store

# Neither deterministic nor idempotent: the answer is right only if each ran once, and its file came back.
DRAW = "head -c 8 /dev/urandom | od -An -tx8 | tee -a drawn"
ANSWER = "echo ANSWER: $((99 + $(wc -l <drawn))) >answer.txt; cat drawn"
WORK = [
    bash(DRAW, reasoning="One."),
    view(),
    Say(tool_calls=[ToolUse("bash", {"command": DRAW}), ToolUse("view_image", {"path": "image.png"})]),
    bash(ANSWER),
]
TOOL_LOOP = """
messages = [{"role": "user", "content": [await s.image(s.images[0]), {"type": "text", "text": s.prompt}]}]
tools = [{"type": "function", "function": {"name": name}} for name in ("bash", "view_image")]
await s.write("drawn", "")
while (reply := await s.ask(messages, tools)).get("tool_calls"):
    messages.append(reply)
    for call in reply["tool_calls"]:
        try:
            await s.read("absent")
        except FileNotFoundError:
            ran = await s.run(json.loads(call["function"]["arguments"]).get("command", "true"))
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": ran.output})
"""


class OneAttempt:
    def __init__(self, root, monkeypatch):
        self.root, self.folder, self._monkeypatch = root, root / "run", monkeypatch
        self.flags = {"-m": MODEL, "-a": "loop", "-k": 1, "--judge": "rules", "--sandbox": "local"}
        write_tasks(root, count=1)
        self.configure("")

    def configure(self, toml):
        (self.root / "experiment.toml").write_text(f'tasks = "tasks.jsonl"\n{toml}')

    def use_python_agent(self, body):
        module = f"agent_{self.root.name}"
        (self.root / f"{module}.py").write_text(doing(body))
        install(self.root, self._monkeypatch, {"mine": f"{module}:Agent"})
        self.flags["-a"] = "mine"

    @property
    def command(self):
        flags = [word for pair in self.flags.items() for word in pair]
        return ["run", self.root / "experiment.toml", "-o", self.folder, *flags]

    def run(self, *flags, expect=0):
        finished = vialscope(*self.command, *flags, expect=expect)
        self.read()
        return finished

    def read(self):
        with open_run(self.folder) as store:
            (self.attempt,) = store.attempts()
            self.abandoned = list(store.attempts(abandoned=True))
            self.steps = store.steps(self.attempt.id)
            self.paid = [call for call in store.calls(self.attempt.id) if call.outcome in ("ok", "refused")]


@pytest.fixture
def one(tmp_path, monkeypatch):
    return OneAttempt(tmp_path, monkeypatch)


def stopping_once(script, turn):
    """The account runs dry at that turn, which stops the run."""
    stops = [QuotaExhausted()]
    return lambda request: stops.pop() if stops and request.turn == turn else script(request)


def answered(provider):
    served = (
        each
        for each in provider.served
        if each.tokens and each.tokens.output and not each.request.is_preflight
    )
    return [each.request for each in served]


@pytest.mark.parametrize("agent", ["direct", "loop", "python"])
def test_an_end_at_any_write_costs_no_reply(one, monkeypatch, agent):
    """The run is stopped once at each reply, result and answer, just before that is stored."""
    if agent == "python":
        one.use_python_agent(TOOL_LOOP)
    else:
        one.flags["-a"] = agent
    add_step, lost = Store.add_step, set()

    def failing_once(store, attempt_id, step):
        place = (step.kind, step.call_id, step.tool_call_id)
        if step.kind in ("reply", "tool_result", "answer") and place not in lost:
            lost.add(place)
            raise FatalError("the disk is full")
        add_step(store, attempt_id, step)

    monkeypatch.setattr(Store, "add_step", failing_once)
    one.flags["-m"] = "anthropic/claude-opus-5"
    with serving(turns(*WORK), monkeypatch) as provider:
        for _ in range({"direct": 1, "loop": 11, "python": 16}[agent]):
            one.run(expect=1)
        one.run()

    requests = answered(provider)
    assert [request.turn for request in requests] == list(range(1 if agent == "direct" else 5))
    assert (one.attempt.id, one.attempt.candidate, one.abandoned) == ("a1", "101", [])
    assert one.attempt.activity.turns == len(one.paid) == len(requests)
    if agent != "direct":
        first, _, second, _, both = (result.text.split() for result in requests[-1].tool_results)
        assert both == first + second
        assert requests[-1].reasoning == ["One."]
        kinds = Counter(step.kind for step in one.steps if step.thread == "main")
        assert (kinds["user"], kinds["tool_result"], kinds["answer"]) == (1, 5, 1)


def test_a_kill_in_the_middle_of_a_command_runs_it_once_on_the_files_before_it(one, monkeypatch, tmp_path):
    pid, again = tmp_path / "pid", tmp_path / "again"
    kill = f"[ -e {again} ] || {{ touch {again}; kill -9 $(cat {pid}); sleep 600; }}"
    calls = [ToolUse("bash", {"command": DRAW}), ToolUse("bash", {"command": f"{DRAW}; {kill}"})]
    with serving(turns(Say(tool_calls=calls), bash(ANSWER)), monkeypatch) as provider:
        process = start_vialscope(*one.command, log=tmp_path / "log")
        pid.write_text(str(process.pid))
        assert exit_code(process) == -signal.SIGKILL
        one.run()

    assert [request.turn for request in answered(provider)] == [0, 1, 2]
    assert (one.attempt.candidate, [each.after_step for each in one.attempt.resumptions]) == ("101", [3])


def test_a_lost_sandbox_is_replaced_and_the_model_is_told_of_its_background_job(one, monkeypatch, tmp_path):
    job = f"{DRAW}; sleep 60 & until grep -q ^sleep /proc/$!/cmdline; do sleep 0.01; done; echo $! >job"
    crash = f"{DRAW}; mkdir {tmp_path}/once 2>/dev/null && kill -9 $(cat job) $PPID; true"
    with serving(turns(bash(job), bash(crash), bash(ANSWER)), monkeypatch) as provider:
        assert "lost its sandbox" in one.run().err

    told = "This background process is no longer running: sleep 60"
    assert [told in result.text for result in answered(provider)[-1].tool_results] == [False, True, False]
    assert [each.not_restored for each in one.attempt.resumptions] == [(told,)]
    assert (one.attempt.candidate, len(answered(provider))) == ("101", 4)


@pytest.mark.parametrize(
    ("flags", "limit"),
    [(["--max-turns", 4], "turns"), (["--max-attempt-cost", 3.5], "cost"), (["--timeout", 2], "time")],
)
def test_limits_count_what_came_before(one, monkeypatch, flags, limit):
    dollar = Tokens(100, 100_000)
    work = [bash("sleep 1.2" if turn in (0, 3) else "true", usage=dollar) for turn in range(6)]
    with serving(stopping_once(turns(*work), 3), monkeypatch):
        one.run(*flags, "--max-cost", "none", expect=1)
        one.run(*flags, "--max-cost", "none")
    assert (one.attempt.limit, len(one.paid)) == (limit, 4)


def test_a_budget_stop_loses_no_turn(one, monkeypatch):
    work = [replace(reply, usage=Tokens(100, 100_000)) for reply in WORK]
    with serving(turns(*work), monkeypatch) as provider:
        one.run("--max-cost", 2.5, expect=1)
        assert 0 < len(one.paid) < 4
        one.run("--max-cost", 20)
    assert [request.turn for request in answered(provider)] == [0, 1, 2, 3, 4]
    assert one.attempt.candidate == "101"
    assert vialscope("export", one.folder).lines()[0]["seconds"] is None  # or it would hold the wait


def test_refusals_before_an_interruption_count_towards_the_four(one, monkeypatch):
    replies = iter([Say(refusal="No."), Say(refusal="No."), QuotaExhausted(), *[Say(refusal="No.")] * 4])
    with serving(lambda request: next(replies), monkeypatch):
        one.run(expect=1)
        one.run()
    assert (one.attempt.status, len(one.paid)) == ("no_response", 4)


@pytest.mark.parametrize(("status", "attempt_id"), [(503, "a1"), (400, "a2")])
def test_an_outage_never_costs_the_work_but_a_rejected_history_is_given_up(
    one, monkeypatch, status, attempt_id
):
    one.configure(f'models = [{{ model = "{one.flags.pop("-m")}", patience_s = 0 }}]')
    fine = turns(*WORK)
    with serving(
        lambda request: Status(status) if request.turn == 2 else fine(request), monkeypatch
    ) as provider:
        one.run(expect=1)
        one.run(expect=1)
        assert len(answered(provider)) == 2
        provider.script = fine
        one.run()
    assert (one.attempt.id, one.attempt.candidate) == (attempt_id, "101")


def test_python_code_that_asks_several_things_at_once_goes_on(one, monkeypatch):
    one.use_python_agent("""
import asyncio
votes = await asyncio.gather(*(s.ask(HI) for _ in range(3)))
await s.write("answer.txt", " ".join(sorted(vote["content"] for vote in votes)))
await s.ask([*HI, votes[0], *HI])
""")
    words = iter(["1", "2", "3", "done"])
    with serving(stopping_once(lambda request: Say(next(words)), 1), monkeypatch):
        one.run(expect=1)
        one.run()
    assert [step.text for step in one.steps if step.kind == "answer"] == ["1 2 3"]
    assert (one.attempt.id, len(one.paid)) == ("a1", 4)


def test_python_code_that_does_not_repeat_itself_keeps_only_the_replies_that_still_fit(one, monkeypatch):
    monkeypatch.setattr(journal_replay, "DIVERGED_AFTER_S", 0.05)
    one.use_python_agent(f"""
import uuid
await s.ask(HI)
await s.run({DRAW!r})
reply = await s.ask([{{"role": "user", "content": str(uuid.uuid4())}}])
await s.ask([*HI, reply, *HI])
await s.run({DRAW + "; " + ANSWER!r})
""")
    with serving(stopping_once(lambda request: Say("Hello."), 1), monkeypatch) as provider:
        one.run(expect=1)
        assert "did not repeat" in one.run().err
    assert [request.texts[0] for request in answered(provider)].count("Hi") == 2
    assert (one.attempt.id, one.attempt.candidate, len(one.paid), len(answered(provider))) == (
        "a2",
        "101",
        3,
        4,
    )


@pytest.mark.bubblewrap
def test_without_its_snapshots_an_attempts_commands_make_its_files_again(one, monkeypatch):
    one.flags["--sandbox"] = "bubblewrap"
    work = turns(view(), bash("echo same | tee other"), bash(DRAW), bash(DRAW), bash(ANSWER))
    add_step, lost = Store.add_step, [FatalError("the disk is full")]

    def failing_once(store, attempt_id, step):
        if lost and step.kind == "tool_result" and len(store.steps(attempt_id)) == 8:
            raise lost.pop()
        add_step(store, attempt_id, step)

    monkeypatch.setattr(Store, "add_step", failing_once)
    with serving(work, monkeypatch) as provider:
        one.run(expect=1)
        shutil.rmtree(one.folder / "snapshots")
        one.run()
    assert [request.turn for request in answered(provider)] == list(range(6))
    (resumption,) = one.attempt.resumptions
    assert (one.attempt.id, one.attempt.candidate, resumption.diverged_steps) == ("a1", "101", (6,))
    told = [resumption.not_restored[0] in result.text for result in answered(provider)[-1].tool_results]
    assert told == [False, False, False, True, False]


@pytest.mark.bubblewrap
@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(b"?"), Path.unlink])
def test_every_damaged_blob_is_made_again_and_no_reply_is_bought_again(one, monkeypatch, damage):
    one.flags |= {"--sandbox": "bubblewrap", "--judge": "gpt-5-mini"}
    work = turns(view(), view(box=[0, 0, 20, 30]), bash("echo ANSWER: 101 >answer.txt"))
    with serving(stopping_once(work, 2), monkeypatch) as provider:
        one.run(expect=1)
        for path in one.folder.glob("blobs/*/*"):
            damage(path)
        one.run()
    assert [request.turn for request in answered(provider) if request.tools] == [0, 1, 2, 3]
    assert (one.attempt.candidate, len(one.paid)) == ("101", 5)  # with its verdict


def test_any_step_of_a_finished_attempt_starts_a_new_one(one, monkeypatch):
    with serving(turns(*WORK), monkeypatch) as provider:
        one.run()
        parent, first_draw = one.attempt, one.steps[2].text
        for last, turn in ((3, 1), (6, 3), (7, 3)):
            provider.served.clear()
            with open_run(one.folder, "own") as store:
                new = store.add_attempt(parent.arm, parent.task_id, parent.rollout)
                for step in steps_up_to(store, parent.id, last):
                    store.add_step(new.id, step)
            one.run()
            assert [request.turn for request in answered(provider)] == list(range(turn, 5))
            assert answered(provider)[-1].tool_results[-1].text.startswith(first_draw)
            assert (one.attempt.candidate, one.attempt.activity.turns, len(one.paid)) == ("101", 5, 5 - turn)
            assert [(each.after_step, each.not_restored) for each in one.attempt.resumptions] == [(last, ())]


def test_a_stopped_process_uses_up_neither_the_attempts_time_nor_the_commands(one, monkeypatch, tmp_path):
    pid = tmp_path / "pid"
    everything = f"$(cat {pid}) $PPID"
    pause = (
        f"kill -STOP {everything}; sleep 4; kill -CONT {everything}; sleep 0.2; echo ANSWER: 101 >answer.txt"
    )
    with serving(turns(bash(pause)), monkeypatch):
        process = start_vialscope(*one.command, "--timeout", 3, "--command-timeout", 3, log=tmp_path / "log")
        pid.write_text(str(process.pid))
        assert exit_code(process) == 0
    one.read()
    assert (one.attempt.status, one.attempt.candidate) == ("answered", "101")


def test_a_slow_provider_does_not_use_up_the_attempts_time(one, monkeypatch):
    with serving(turns(bash("echo ANSWER: 101 >answer.txt", delay=2.5)), monkeypatch):
        one.run("--timeout", 2)
    assert (one.attempt.status, one.attempt.candidate) == ("answered", "101")


def test_a_long_history_of_images_is_sent_as_it_would_have_been(one, monkeypatch):
    one.configure(f'models = [{{ model = "{one.flags.pop("-m")}", image_limits = {{ max_images = 8 }} }}]')
    script = turns(*(view(box=[0, 0, 30 + turn, 40]) for turn in range(16)))
    with serving(script, monkeypatch) as provider:
        one.run()
        undisturbed = [[image.width for image in request.images] for request in answered(provider)]
        shutil.rmtree(one.folder)
        provider.served.clear()
        provider.script = stopping_once(script, 13)
        one.run(expect=1)
        one.run()
    assert [[image.width for image in request.images] for request in answered(provider)] == undisturbed
    assert 30 not in undisturbed[13]
