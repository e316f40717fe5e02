"""A run that is killed at random moments, against a failing provider, ends as an undisturbed one does.

Its attempts take 30 turns, and none of those is paid for twice unless it was in flight at a kill.
VIALSCOPE_STORM_KILLS (default 12) and VIALSCOPE_STORM_SEED make it as long as you like.
"""

import asyncio
import hashlib
import itertools
import os
import random
import signal
import time
from collections import Counter
from contextlib import closing, suppress
from dataclasses import replace

import docker
import pytest

from tests.support.cli import vialscope
from tests.support.processes import exit_code, start_vialscope
from tests.support.provider.script import (
    BadJson,
    BrokenStream,
    ContextTooLong,
    Disconnect,
    Hang,
    NoUsage,
    Say,
    Status,
    Tokens,
    ToolUse,
    Trickle,
)
from tests.support.sandboxes import containers_of, ensure_image, eventually
from tests.support.study import MODEL, bash, judge, red_of, serving, turns, view, write_tasks
from vialscope.sandbox.backends.docker import engine
from vialscope.store.folder import is_live, is_run, open_run

KILLS = int(os.environ.get("VIALSCOPE_STORM_KILLS", "12"))
SEED = int(os.environ.get("VIALSCOPE_STORM_SEED", "1"))
EXPERIMENT = f"""
tasks = "tasks/tasks.jsonl"
concurrency = 4
max_cost = "none"
models = [{{ model = "{MODEL}", request_timeout_s = 3 }}]
judge = {{ model = "gpt-5-mini", request_timeout_s = 3 }}
"""
TURNS = 30
# Neither deterministic nor idempotent. The answer is right only if each ran exactly once, and the file
# holds what the model was shown.
DRAW = ToolUse("bash", {"command": "echo drew-$RANDOM-$RANDOM | tee -a drawn; sleep 0.02"})
WORK = [view(), *(Say(tool_calls=[DRAW] * (1 + turn % 2)) for turn in range(TURNS - 3))]
DRAWS = sum(len(reply.tool_calls) for reply in WORK[1:])


def answer_if_intact(request):
    shown = "".join(f"{result.text}\n" for result in request.tool_results if result.text.startswith("drew-"))
    checks = f"[ $(wc -l <drawn) = {DRAWS} ] && echo '{hashlib.sha256(shown.encode()).hexdigest()}  drawn'"
    return bash(f"{checks} | sha256sum -c && echo ANSWER: {red_of(request.images[0])} >answer.txt")


def steady(request):
    """Each task has a way of ending that is the model's own, and always the same."""
    if request.wants_json:
        return judge(request)
    if not request.images:
        return view() if request.tools else Say("OK")
    answer = answer_if_intact(request)
    endings = [
        turns(*WORK, answer),
        turns(*WORK, bash("echo ANSWER: 1 > answer.txt"), direct=Say("ANSWER: 1")),
        turns(*WORK, Say("No idea."), direct=Say("No idea.")),
        turns(*WORK, Say(refusal="Never."), direct=Say(refusal="Never.")),
        turns(*WORK, answer, ContextTooLong(), direct=Say("ANSWER: 1")),
    ]
    return endings[red_of(request.images[0]) % 5](request)


class Weather:
    """Passing faults over `steady`. Every reply that has usage gets an output count of its own."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.faults = Counter()
        self._serials = itertools.count(10_000)
        self._refused = set()

    def __call__(self, request):
        reply = steady(request)
        if not isinstance(reply, Say):
            return reply
        reply = replace(reply, usage=Tokens(500, next(self._serials)), delay=self.random.uniform(0, 0.05))
        # The judge's trial verdict is given up after a few seconds of faults, which rightly stops the run.
        is_trial = request.wants_json and "red value" not in request.text
        if is_trial or self.random.random() > 0.08:
            return reply
        fault = self.random.choice(
            [
                Status(429, retry_after=0),
                Status(500, retry_after=0),
                Hang(),
                Trickle(reply, pause=0.01),
                BrokenStream(reply),
                Disconnect(),
                BadJson(),
                NoUsage(reply),
                self._refusal(request, reply),
            ]
        )
        self.faults[type(fault).__name__] += 1
        return fault

    def _refusal(self, request, reply):
        # Four in a row would be no passing fault.
        asked = hashlib.sha256(repr(request.body).encode()).digest()
        first = asked not in self._refused
        self._refused.add(asked)
        return Say(refusal="Not now.", usage=reply.usage) if first else reply


def finished_in(folder):
    if not is_run(folder):
        return {}
    with open_run(folder) as store:
        assert all(attempt.status == "error" for attempt in store.attempts(abandoned=True))
        return {attempt.id: attempt for attempt in store.attempts() if attempt.status != "error"}


def verdicts_in(folder):
    rows = vialscope("export", folder, "--format", "jsonl").lines()
    return {(row["arm"], row["task_id"], row["rollout"]): (row["status"], row["correct"]) for row in rows}


def replies_paid_in(folder):
    """By arm, task and rollout, with those of abandoned attempts."""
    with open_run(folder) as store:
        attempts = {each.id: each for each in (*store.attempts(), *store.attempts(abandoned=True))}
        paid = [
            attempts[call.attempt_id]
            for call in store.calls()
            if (call.role, call.outcome) == ("solver", "ok")
        ]
    return Counter((attempt.arm, attempt.task_id, attempt.rollout) for attempt in paid)


def kill_a_sandbox(owner):
    with closing(engine.connect()) as api, suppress(docker.errors.APIError):
        for sandbox in containers_of(owner)[-1:]:
            api.kill(sandbox["Id"])


def wait_for_a_random_moment(process, provider, chance):
    requests = len(provider.served) + chance.choice([0, 1, 8, 16, 24, 40, 60])
    while process.is_alive() and len(provider.served) < requests:
        time.sleep(0.005)
    time.sleep(chance.uniform(0, 0.4))


@pytest.mark.docker
@pytest.mark.timeout(600 + 30 * KILLS)
def test_kills_and_faults_lose_nothing_and_change_no_verdict(tmp_path, monkeypatch):
    ensure_image()
    write_tasks(tmp_path / "tasks", count=5)
    experiment, stormy, log = tmp_path / "experiment.toml", tmp_path / "stormy", tmp_path / "log"
    experiment.write_text(EXPERIMENT)
    with serving(steady, monkeypatch):
        vialscope("run", experiment, "-o", tmp_path / "calm", "-k", 1, "--sandbox", "local")
    calm = {key[:2]: verdict for key, verdict in verdicts_in(tmp_path / "calm").items()}
    assert {status for status, _ in calm.values()} == {"answered", "no_answer", "no_response", "limit"}
    assert sum(correct for _, correct in calm.values()) == 3

    chance, weather, finished, landed = random.Random(SEED), Weather(SEED), {}, Counter()
    with serving(weather, monkeypatch) as provider:
        while landed.total() < KILLS:
            # The run grows as it goes, so that there is always work to interrupt.
            command = ["run", experiment, "-o", stormy, "-k", (len(finished) + 6) // len(calm) + 1]
            process = start_vialscope(*command, log=log)
            wait_for_a_random_moment(process, provider, chance)
            if chance.random() < 0.3:
                kill_a_sandbox(process.pid)
                wait_for_a_random_moment(process, provider, chance)
            blow = chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
            with suppress(ProcessLookupError):
                os.kill(process.pid, blow)
            code = exit_code(process)
            # SIGTERM still has its default action while the command starts.
            assert code in (-blow, 130, 0), log.read_text()[-3000:]
            landed[blow.name] += code != 0
            asyncio.run(eventually(lambda pid=process.pid: not containers_of(pid)))
            before, finished = finished, finished_in(stormy)
            assert before.items() <= finished.items()
        assert exit_code(start_vialscope(*command, log=log), 30 * KILLS) == 0, log.read_text()

    print(f"kills: {dict(landed)}; faults: {dict(weather.faults)}; requests: {len(provider.served)}")
    assert "Traceback" not in log.read_text()
    assert finished.items() <= finished_in(stormy).items()
    assert {key: verdict for key, verdict in verdicts_in(stormy).items() if verdict != calm[key[:2]]} == {}
    assert_the_ledger_accounts_for(provider, stormy)

    once = {place[:2]: replies for place, replies in replies_paid_in(tmp_path / "calm").items()}
    assert max(once.values()) == TURNS
    assert {place: paid for place, paid in replies_paid_in(stormy).items() if paid != once[place[:2]]} == {}
    with open_run(stormy) as store:
        resumptions = [each for attempt in store.attempts() for each in attempt.resumptions]
        cut_off = sum(call.outcome == "cut_off" for call in store.calls())
    print(f"attempts went on {len(resumptions)} times; calls cut off: {cut_off}")
    assert resumptions
    assert not any(each.not_restored for each in resumptions)


def assert_the_ledger_accounts_for(provider, folder):
    def counts(usages):
        return Counter((usage.input, usage.output) for usage in usages)

    with open_run(folder) as store:
        calls = list(store.calls())
    known = counts(Tokens(call.usage.input_tokens, call.usage.output_tokens) for call in calls if call.usage)
    sent = counts(served.tokens for served in provider.served if served.tokens)
    assert known - sent == {}
    # Each request whose usage never reached the ledger has a row that says so.
    assert sum(call.usage is None for call in calls) >= (sent - known).total() + provider.unreported
    assert not any(call.outcome == "in_flight" for call in calls)
    assert not is_live(folder)
