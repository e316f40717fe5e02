import json
import os
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.cli import vialscope
from tests.support.processes import exit_code, start_vialscope
from tests.support.provider.script import Say, Status, Tokens, ToolUse
from tests.support.study import MODEL, bash, judge, serving, turns, view, write_tasks
from vialscope.store.folder import open_run

# The answer is 101. The steps: 1 prompt, 2 reply, 3 to 5 its results, 6 reply, 7 result, 8 answer, 9 reply.
DRAW = "head -c 8 /dev/urandom | od -An -tx8 | tee drawn"
MISREAD = "tesseract() { echo 'Label: 701'; }; tesseract image.png -"
FIRST_CALLS = [ToolUse("bash", {"command": DRAW}), ToolUse("bash", {"command": MISREAD})]
HINT = "That 7 is a 1."


def trusting(request):
    """It believes the label that it read, unless it is told better."""
    if request.wants_json:
        return judge(request)
    if request.turn == 0:
        calls = [*FIRST_CALLS, ToolUse("view_image", {"path": "image.png"})]
        return Say(tool_calls=calls, reasoning="Read the label.")
    if request.turn == 1 or HINT in request.texts[-1]:
        label = "101" if HINT in request.text else request.tool_results[1].text.split()[-1]
        return bash(f"echo ANSWER: {label} > answer.txt; cat drawn", reasoning="It is printed.")
    return Say("Done.")


@pytest.fixture(scope="module")
def misled(tmp_path_factory):
    root = tmp_path_factory.mktemp("misled")
    with pytest.MonkeyPatch.context() as patch, serving(trusting, patch):
        flags = ["-m", MODEL, "-k", 1, "--sandbox", "local", "-o", root / "run", "-a", "loop"]
        vialscope("run", write_tasks(root, 1), *flags)
    return root


@pytest.fixture
def run(misled, tmp_path):
    return shutil.copytree(misled / "run", tmp_path / "run")


@pytest.fixture
def provider(monkeypatch):
    with serving(trusting, monkeypatch) as provider:
        yield provider


def fork(run, step, *flags, k=1, expect=0):
    return vialscope("fork", run, "a1", "--step", step, "-k", k, *flags, "--format", "json", expect=expect)


def scores(forked):
    return [
        (branch["right"], branch["scored"]) for branch in map(forked.get, ("unchanged", "edited")) if branch
    ]


def asked(provider):
    return [request for request in provider.requests if request.tools and not request.is_preflight]


def steps_of(run, attempt):
    with open_run(run) as store:
        return store.steps(attempt)


def change_arm(run, path, value):
    with closing(sqlite3.connect(run / "run.db")) as database, database:
        database.execute("UPDATE arms SET record = json_set(record, ?, ?)", (path, value))


def test_a_misleading_result_is_found_and_shown_to_be_the_cause(run, misled, provider):
    before = [vialscope(*command).out for command in (("export", run), ("report", run, "--format", "json"))]
    (row,) = vialscope("find", run, "--wrong", "--text", r"^Label: \d+", "--format", "jsonl").lines()
    assert (row["id"], row["steps"], row["ocr_commands"]) == ("a1", [4], 1)

    forked = fork(run, *row["steps"], "--result", "Label: 101", k=4).json()
    assert scores(forked) == [(0, 4), (4, 4)]
    assert (forked["p_value"], forked["diverged_steps"], forked["not_restored"]) == (
        pytest.approx(2 / 70),
        [],
        [],
    )

    # The first turn is not bought again, the third call is made, and the random file is the parent's.
    assert sorted(request.turn for request in asked(provider)) == [1] * 8 + [2] * 8
    drawn = steps_of(run, "a1")[2].text
    assert {request.tool_results[-1].text for request in asked(provider) if request.turn == 2} == {drawn}
    assert {len(request.images) for request in asked(provider)} == {1}

    audit = vialscope("audit", run, "--format", "json").json()
    own = sum(forked[branch]["spend"]["cost_usd"] for branch in ("unchanged", "edited"))
    assert (audit["spend"]["fork"]["calls"], audit["spend"]["fork"]["cost_usd"]) == (16, pytest.approx(own))
    assert "abandoned" not in audit["spend"]
    assert vialscope("export", run).out == before[0]
    report, earlier = vialscope("report", run, "--format", "json").json(), json.loads(before[1])
    assert (report["arms"], report["notes"]) == (earlier["arms"], earlier["notes"])
    assert report["runs"][0]["total"]["cost_usd"] == pytest.approx(audit["total"]["cost_usd"])

    provider.served.clear()
    table = vialscope("fork", run, "a1", "--step", 4, "-k", 4, "--result", "Label: 101").out
    assert all(words in table for words in ("0 of 4", "701 (×4)", "4 of 4", "unlikely to be chance"))
    flags = ["-m", MODEL, "-k", 1, "--sandbox", "local", "-o", run, "-a", "loop"]
    vialscope("run", misled / "tasks.jsonl", *flags)
    assert not provider.requests
    edited = forked["edited"]["attempts"][0]
    assert "fork of a1" in vialscope("show", run, edited).out
    assert edited in vialscope("show", run, "a1").out
    assert "itself a fork" in vialscope("fork", run, edited, "--step", 2, expect=2).err


@pytest.mark.parametrize("step", [3, 9])
def test_a_hint_waits_for_the_open_calls_and_can_follow_the_last_word(run, provider, step):
    done = fork(run, step, "--say", HINT)
    forked = done.json()
    assert ("only repeats" in done.err, forked["p_value"]) == ((True, None) if step == 9 else (False, 1))
    assert scores(forked) == [(0, 1), (1, 1)]
    later = steps_of(run, forked["edited"]["attempts"][0])[step:]
    kinds = [one.kind for one in later if one.kind != "note"]
    assert kinds[: kinds.index("reply")] == ["tool_result", "tool_result"] * (step == 3) + ["user"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--step", 6, "--result", "x"], "step 6 is not one; the nearest are steps 3, 4, 5, 7"),
        (["--step", 10], "a1 has 9 steps"),
        (["--step", 9], "had its last word in step 9"),
        (["--step", 4, "--say", " "], "--say is empty"),
        (["--step", 4, "-m", MODEL], "is the model of a1 already"),
    ],
)
def test_what_can_show_nothing_is_refused_for_free(run, provider, flags, words):
    assert words in vialscope("fork", run, "a1", *flags, expect=2).err
    assert not provider.requests


@pytest.mark.parametrize("agent", ["direct", "codex", "mine"])
def test_other_agents_are_refused(run, agent):
    change_arm(run, "$.agent", agent)
    assert f"an attempt of {agent}, and fork works for loop" in fork(run, 2, expect=2).err


def test_the_kept_steps_count_against_the_limits(run, provider):
    change_arm(run, "$.limits.max_turns", 2)
    assert "limit of 2 turns" in fork(run, 7, expect=2).err
    forked = fork(run, 5).json()
    assert forked["edited"] is None
    with open_run(run) as store:
        assert store.attempt(*forked["unchanged"]["attempts"]).limit == "turns"
    assert len(asked(provider)) == 1


def test_a_spent_budget_or_an_outage_scores_nothing_and_the_same_command_goes_on(run, provider):
    provider.script = lambda request: judge(request) if request.wants_json else Status(400, "No.")
    stopped = fork(run, 5, expect=1)
    assert scores(stopped.json()) == [(0, 0)]
    assert "Not scored, 1 of 1" in stopped.err

    def expensive(request):
        reply = trusting(request)
        return reply if request.wants_json else Say(**vars(reply) | {"usage": Tokens(100, 1_000_000)})

    provider.script = expensive
    provider.served.clear()
    assert "--max-cost" in fork(run, 5, "--max-cost", 5, expect=1).err
    forked = fork(run, 5, "--max-cost", 50).json()
    assert (scores(forked), forked["unchanged"]["attempts"]) == ([(0, 1)], ["a2"])
    assert [request.turn for request in asked(provider)] == [1, 2]
    with open_run(run) as store:  # the parent's command was the first
        assert [one.invocation for one in store.attempt("a2").all_conditions] == [2, 3, 4]


def test_a_fork_that_loses_its_sandbox_goes_on_in_another(run, provider, tmp_path):
    crash = bash(f"mkdir {tmp_path}/once 2>/dev/null && kill -9 $PPID; echo ANSWER: 101 > answer.txt")
    provider.script = turns(None, crash)
    forked = fork(run, 5)
    assert "a2 lost its sandbox" in forked.err
    assert (scores(forked.json()), forked.json()["unchanged"]["attempts"]) == ([(1, 1)], ["a2"])
    assert [request.turn for request in asked(provider)] == [1, 2]


@pytest.mark.parametrize("killed_at", [1, 2])
def test_a_kill_loses_no_paid_turn_and_leaves_the_parent_its_place(run, provider, tmp_path, killed_at):
    def killing(request):
        if HINT in request.text and request.turn == killed_at:
            os.kill(process.pid, signal.SIGKILL)
        return trusting(request)

    fork(run, 5)
    provider.script = killing
    process = start_vialscope("fork", run, "a1", "--step", 5, "-k", 1, "--say", HINT, log=tmp_path / "log")
    assert exit_code(process) == -signal.SIGKILL
    provider.script = trusting
    provider.served.clear()
    forked = fork(run, 5, "--say", HINT).json()
    assert (scores(forked), forked["edited"]["attempts"]) == ([(0, 1), (1, 1)], ["a3"])
    assert [request.turn for request in asked(provider)] == list(range(killed_at, 3))
    assert {request.text.count(HINT) for request in asked(provider)} == {1}
    assert [row["id"] for row in vialscope("export", run).lines()] == ["a1"]


def test_without_snapshots_the_commands_run_again_and_those_that_differ_are_named(run, provider):
    shutil.rmtree(run / "snapshots")
    done = fork(run, 4, "--result", "Label: 101")
    assert (scores(done.json()), done.json()["diverged_steps"]) == ([(0, 1), (1, 1)], [2])
    assert "did not come back the same" in done.err


@pytest.mark.bubblewrap
def test_a_run_from_elsewhere_does_not_choose_the_local_sandbox(run, provider, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another machine"))
    done = fork(run, 5)
    assert "bubblewrap takes the place of its local sandbox" in done.err
    with open_run(run) as store:
        assert store.attempt("a2").conditions.sandbox == "bubblewrap"


def test_an_agent_without_files_is_forked_with_its_own_tools(study, provider):
    provider.script = turns(view(), Say("ANSWER: 7"))
    study.run("-a", "look", "--task", "t1")
    provider.script = turns(None, Say("ANSWER: 7"), Say("ANSWER: 101"))
    assert scores(fork(study.folder, 4, "--say", HINT).json()) == [(0, 1), (1, 1)]
    assert asked(provider)[-1].tools == ["view_image"]


OTHERS = [
    "anthropic/claude-opus-5",
    "anthropic/claude-sonnet-5-5",
    "openai/gpt-5.6-sol",
    "gemini/gemini-3.1-pro-preview",
    "mistral/mistral-large-latest",
]


@pytest.mark.parametrize("first", OTHERS[1:4])
def test_another_model_gets_none_of_the_firsts_reasoning_and_images_that_it_takes(
    first, tmp_path, monkeypatch
):
    with serving(trusting, monkeypatch, strict=True) as provider:
        provider.patch(monkeypatch, "mistral")
        flags = ["-m", first, "-k", 1, "--sandbox", "local", "-a", "loop", "--judge", "rules"]
        vialscope("run", write_tasks(tmp_path, 1, size=(9000, 300)), *flags, "-o", tmp_path / "run")
        provider.served.clear()
        fork(tmp_path / "run", 5)
        assert asked(provider)[0].reasoning == ["Read the label."]
        for other in set(OTHERS) - {first}:
            provider.served.clear()
            assert scores(fork(tmp_path / "run", 5, "-m", other).json()) == [(0, 1), (0, 1)]
            request = asked(provider)[0]
            assert (request.model, request.reasoning, len(request.images)) == (other.split("/")[1], [], 1)
            assert "Read the label." not in json.dumps(request.body)
        assert not provider.rejected


@pytest.mark.bubblewrap
def test_an_attempt_of_format_1_is_forked_by_running_its_commands_again(provider, tmp_path):
    run = shutil.copytree(Path(__file__).parents[2] / "store" / "format-1", tmp_path / "run")
    provider.script = turns(None, None, bash("cat answer.txt"))
    forked = vialscope(
        "fork", run, "a2", "--step", 5, "-k", 1, "--result", "Saved.", "--format", "json"
    ).json()
    assert (scores(forked), forked["diverged_steps"], forked["not_restored"]) == ([(1, 1), (1, 1)], [], [])
    seen = {tuple(result.text for result in request.tool_results[1:]) for request in asked(provider)}
    assert {("[no output]", "ANSWER: 101"), ("Saved.", "ANSWER: 101")} < seen


def test_a_fork_of_a_custom_agent_keeps_its_tools_prompts_limits_and_hint(tmp_path, monkeypatch):
    write_tasks(tmp_path, 1, readings="It reads 101.")
    (tmp_path / "brief").mkdir()
    (tmp_path / "brief" / "tools.md").write_text(
        "Be brief. {{ question }} {{ answer_file }} {{ reply_form }}"
    )
    (tmp_path / "experiment.toml").write_text(
        f'tasks = "tasks.jsonl"\noutput = "run"\nmodels = "{MODEL}"\nagents = "brief"\nsandbox = "local"\n'
        'variants = "readings"\njudge = "rules"\nrollouts = 1\n'
        '[custom_agents.brief]\nbase = "loop"\ntools = "bash"\nprompts = "brief"\nmax_turns = 3'
    )
    with serving(lambda request: bash("echo ANSWER: 101 > answer.txt"), monkeypatch) as provider:
        vialscope("run", tmp_path / "experiment.toml")
        (row,) = (row for row in vialscope("export", tmp_path / "run").lines() if row["variant"] != "base")
        done = vialscope("fork", tmp_path / "run", row["id"], "--step", 2, "-k", 1, "--format", "json")
    assert scores(done.json()) == [(1, 1)]
    hinted = [request for request in asked(provider) if "It reads 101." in request.text]
    parent, forked = hinted[:3], hinted[3:]
    assert [request.turn for request in forked] == [1, 2]
    assert (forked[0].body, forked[0].tools) == (parent[1].body, ["bash"])
    assert "Be brief." in forked[0].text
