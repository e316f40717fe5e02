"""The main job, and who is blamed for what."""

import itertools
import json
import os
import threading

import pytest

import vialscope as api
from tests.support.cli import vialscope
from tests.support.clocks import PASS_A_SECOND
from tests.support.provider.script import ContextTooLong, Hang, Say, Status, Tokens, ToolUse
from tests.support.provider.server import KEY, MODELS
from tests.support.sandboxes import ensure_image
from tests.support.study import MODEL, READ_THE_PIXEL, bash, judge, solver, turns, view, write_tasks

RIGHT = ("answered", True)


@pytest.mark.docker
def test_the_main_job_on_real_smears_in_docker(shared_data, provider, tmp_path):
    ensure_image()
    count = "python3 -c \"import cv2; print('ANSWER:', len(cv2.imread('image.png')) // 480)\" > answer.txt"
    provider.script = turns(view("/task/image.png"), bash(count), direct=Say("ANSWER: 0"))
    tasks = shared_data / "smears" / "tasks.jsonl"
    answers = [json.loads(line)["answer"] for line in tasks.read_text().splitlines()[:5]]

    printed = vialscope("run", tasks, "-m", MODEL, "-o", tmp_path / "run", "--limit", 5).out

    report = vialscope("report", tmp_path / "run", "--format", "json").json()
    assert [(arm["agent"], arm["scored"]) for arm in report["arms"]] == [("direct", 15), ("loop", 15)]
    assert [arm["accuracy"] for arm in report["arms"]] == pytest.approx([answers.count(n) / 5 for n in "01"])
    assert all(words in printed for words in ("pass@3", "pass^3", "cell counting"))


@pytest.mark.parametrize("route", MODELS)
def test_images_and_reasoning_survive_between_turns(study, provider, route):
    thinking = Say(reasoning="Look first.", tool_calls=[ToolUse("view_image", {"path": "image.png"})])
    provider.script = turns(thinking, view(box=[8, 8, 40, 24]), bash(READ_THE_PIXEL))

    study.run("-m", MODELS[route], "--limit", 1)

    assert study.outcomes() == [RIGHT] * 2
    with_tools = [request for request in provider.requests if request.tools and not request.is_preflight]
    assert with_tools[0].images == []
    assert [(image.width, image.height) for image in with_tools[-1].images] == [(64, 48), (1024, 512)]
    assert with_tools[-1].reasoning == ["Look first."]


def test_the_ledger_equals_the_providers_count_through_retries_and_malformed_calls(study, provider):
    work = turns(
        Say(
            tool_calls=[
                ToolUse("bash", '{"command": "ls'),
                ToolUse("python", {}),
                ToolUse("bash", {"cmd": 1}),
            ]
        ),
        view(box=[1, 2, 3]),
        bash(READ_THE_PIXEL),
    )
    faults = itertools.cycle([Status(429, retry_after=0), None, Status(500, retry_after=0), None, None, None])
    provider.script = lambda request: next(faults) or work(request)

    study.run("-k", 2)

    assert study.outcomes() == [RIGHT] * 8
    total, served = study.total(), provider.total()
    assert (total["calls"], total["unknown_usage_calls"]) == (len(provider.served), 0)
    assert (total["input_tokens"], total["output_tokens"]) == (served.input, served.output)
    told = [result.text for result in max(provider.requests, key=lambda request: request.turn).tool_results]
    assert [text.startswith("Error:") for text in told] == [True] * 4 + [False]
    assert ["Invalid JSON" in told[0], "no tool" in told[1], "command" in told[2], "four" in told[3]] == [
        True
    ] * 4


@pytest.mark.parametrize(
    ("script", "flags", "outcome"),
    [
        (turns(Say("ANSWER: 101")), [], ("no_answer", False)),
        (turns(bash("echo 101 > answer.txt")), [], ("no_answer", False)),
        (turns(bash("echo ANSWER: 101 > a; ln -s a answer.txt")), [], ("no_answer", False)),
        (turns(bash("echo ANSWER: 7 > answer.txt")), [], ("answered", False)),
        (turns(bash(READ_THE_PIXEL), Say("")), [], RIGHT),
        (turns(Say(refusal="No.")), [], ("no_response", False)),
        (turns(*[bash("true")] * 9), ["--max-turns", 2], ("limit", False)),
        (turns(bash(READ_THE_PIXEL)), ["--max-turns", 1], ("limit", True)),
        (turns(bash(READ_THE_PIXEL), ContextTooLong()), [], ("limit", True)),
        (turns(bash("sleep 600")), ["--timeout", 0.5], ("limit", False)),
        (
            turns(bash("true", usage=Tokens(10**6, 10)), bash(READ_THE_PIXEL)),
            ["--max-attempt-cost", 1],
            ("limit", False),
        ),
    ],
)
def test_how_a_loop_attempt_ends(study, provider, script, flags, outcome):
    provider.script = script
    study.run("-a", "loop", "--limit", 1, *flags)
    assert study.outcomes() == [outcome]


def test_an_answer_counts_though_time_runs_out_in_the_command_that_wrote_it(study, provider, long_limit):
    os.mkfifo(written := study.root / "written")

    def run_out_once_it_is_written():
        written.read_bytes()
        long_limit.run_out()

    threading.Thread(target=run_out_once_it_is_written, daemon=True).start()
    provider.script = turns(bash(f"echo ANSWER: 101 > answer.txt; echo > '{written}'; sleep 600"))
    study.run("-a", "loop", "--limit", 1, "--timeout", long_limit.SECONDS)
    assert study.outcomes() == [("limit", True)]


@pytest.mark.usefixtures("stopped_sandbox_clock")
def test_an_attempt_goes_on_after_a_command_is_killed_at_its_time_limit(study, provider):
    provider.script = turns(bash(f"{PASS_A_SECOND}; sleep 600"), bash(READ_THE_PIXEL))
    study.run("-a", "loop", "--limit", 1, "--command-timeout", 0.2, "--judge", "rules")
    assert study.outcomes() == [RIGHT]
    assert "time limit of 0.2 s" in provider.requests[-1].tool_results[0].text


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (Say("It is 101."), ("no_answer", False)),
        (Say(reasoning="So ANSWER: 101"), RIGHT),
        (Say(""), ("no_response", False)),
        (Say(reasoning="So ANSWER: 101", truncated=True), ("no_answer", False)),
    ],
)
def test_how_a_direct_attempt_ends(study, provider, reply, outcome):
    provider.script = turns(direct=reply)
    study.run("-a", "direct", "--limit", 1)
    assert study.outcomes() == [outcome]


def test_back_off_does_not_count_as_time(study, provider, long_limit):
    waits = iter([Status(429, retry_after=1)])
    provider.script = lambda request: next(waits, None) or solver(request)
    study.run("-a", "direct", "--limit", 1, "--timeout", long_limit.SECONDS, "--judge", "rules")
    assert study.outcomes() == [RIGHT]
    assert long_limit.postponed_s >= 1


def test_a_rejected_request_is_unscored_and_a_resume_redoes_it(study, provider):
    provider.script = turns(direct=Status(400, "something of ours is wrong"))
    stopped = study.run("-a", "direct", expect=1)
    assert study.outcomes() == [("error", None)] * 2
    assert "something of ours is wrong" in stopped.err

    provider.script = solver
    study.run("-a", "direct")
    assert study.outcomes() == [RIGHT] * 2


def test_a_bad_key_stops_the_run_before_any_attempt(study, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-wrong-0123456789abcdef")
    stopped = study.run(expect=1)
    assert "key" in stopped.err
    assert "sk-wrong-0123456789abcdef" not in stopped.err
    assert study.attempts() == []


def test_a_dead_judge_stops_the_run_before_any_attempt(study, provider):
    provider.script = lambda request: Say("I like turtles.") if request.wants_json else solver(request)
    assert "judge" in study.run(expect=1).err
    assert study.attempts() == []


def test_a_key_revoked_midway_stops_the_run_and_scores_nothing_wrong(study, provider):
    served = itertools.count()
    provider.script = lambda request: solver(request) if next(served) < 2 else Status(401, "revoked")
    study.run("-a", "direct", "-k", 5, "-n", 1, "--judge", "rules", expect=1)
    assert study.outcomes() == [RIGHT] * 2 + [("error", None)] * 8


def test_an_unreadable_verdict_stays_ungraded_until_a_resume(study, provider):
    def script(request):
        return Say("hm") if request.wants_json and "red value" in request.text else solver(request)

    provider.script = script
    study.run("-a", "direct", expect=1)
    assert study.outcomes() == [("answered", None)] * 2

    provider.script = judge  # a solver call would make it raise
    study.run("-a", "direct")
    assert study.outcomes() == [RIGHT] * 2


def test_a_budget_stops_the_run_paired_and_a_higher_one_finishes_it(study, provider):
    expensive = Tokens(input=80_000, output=0)  # ten cents
    provider.script = turns(bash("echo ANSWER: 1 > answer.txt"), direct=Say("ANSWER: 1", usage=expensive))
    flags = ["-k", 10, "--judge", "rules", "-n", 2]

    stopped = study.run(*flags, "--max-cost", 0.55, expect=1)

    assert "--max-cost" in stopped.err
    assert 0.55 - 0.1 <= study.total()["cost_usd"] <= 0.55
    direct, loop = (arm["scored"] for arm in study.report()["arms"])
    assert abs(direct - loop) <= 2 < loop

    study.run(*flags, "--max-cost", "none")
    assert study.outcomes() == [("answered", False)] * 40


def test_an_unpriced_model_refuses_a_cap_on_attempts_and_says_what_the_budget_does(study, provider):
    assert "--prices" in study.run("-m", "openai/my-vlm", "--max-attempt-cost", 5, expect=2).err
    assert provider.served == []
    assert not study.folder.exists()

    assert "$75 a million" in study.run("-m", "together_ai/not-in-the-table", "--dry-run").err
    assert "does not limit it" in study.run("-m", "openai/my-vlm", "-a", "direct", "--max-cost", 5).err
    assert study.report()["arms"][0]["cost_per_attempt"] is None


def test_a_price_file_prices_a_model_and_stays_with_the_run(study, provider):
    provider.script = turns(direct=Say("ANSWER: 1", usage=Tokens(1000, 100)))
    (study.root / "prices.toml").write_text('["openai/my-vlm"]\ninput = 2.0\noutput = 10.0\n')
    study.run("-m", "openai/my-vlm", "-a", "direct", "--prices", study.root / "prices.toml")
    study.run("-m", "openai/my-vlm", "-a", "direct", "-k", 2, "--max-cost", 5)
    assert [row["cost_usd"] for row in study.attempts()] == pytest.approx([0.003] * 4)


def test_a_dry_run_calls_nothing_and_writes_nothing(study, provider):
    printed = study.run("--dry-run", "-k", 3, "--sandbox", "docker").out
    assert "12 attempts" in printed
    assert " to $" in printed
    assert provider.served == []
    assert not study.folder.exists()


def test_a_stalled_model_holds_up_no_other(study, provider):
    quick_answers = []

    def script(request):
        if request.model == "gpt-5":
            return Hang()
        quick_answers.append(request)
        # The last of the quick model's calls ends the run, while the other's first still hangs.
        return solver(request) if len(quick_answers) < 6 else Status(401, "the end")

    provider.script = script
    study.run(
        "-m", MODEL, "-m", "openai/gpt-4o", "-a", "direct", "-k", 3, "-n", 1, "--judge", "rules", expect=1
    )
    assert {arm["model"]: arm["scored"] for arm in study.report()["arms"]} == {MODEL: 0, "openai/gpt-4o": 5}


def test_no_key_address_or_local_path_reaches_the_run_folder(study, provider):
    provider.script = turns(bash("env > env.txt"), bash(READ_THE_PIXEL))
    study.run()
    stored = b"".join(path.read_bytes() for path in study.folder.rglob("*") if path.is_file())
    assert b"PATH=" in stored
    assert [secret for secret in (KEY, provider.url, str(study.root)) if secret.encode() in stored] == []


def test_confidence_is_asked_for_and_kept_out_of_the_candidate(study, provider):
    provider.script = turns(direct=Say("ANSWER: 101\nCONFIDENCE: 4"))
    study.run("-a", "direct", "--limit", 1, "--confidence")
    assert any("CONFIDENCE:" in request.text for request in provider.requests)
    assert [(row["candidate"], row["confidence"]) for row in study.attempts()] == [("101", 4)]


def test_choice_tasks_need_no_judge(study, provider):
    write_tasks(study.tasks.parent, kind="choice", choices=["Rice", "Wheat"], answer="Wheat")
    provider.script = turns(bash("echo 'ANSWER: A' > answer.txt"), direct=Say("The correct answer is (B)."))
    study.run()
    assert [arm["accuracy"] for arm in study.report()["arms"]] == [1, 0]
    assert not any(request.wants_json for request in provider.requests)
    assert all(
        "A. Rice\nB. Wheat" in request.text for request in provider.requests if not request.is_preflight
    )


async def test_the_python_api_works_inside_a_running_event_loop(study, provider):
    run = api.run(study.tasks, models=MODEL, agents="direct", rollouts=2, output=study.folder)
    assert list(run.attempts["correct"]) == [True] * 4
    assert run.calls["input_tokens"].sum() == provider.total().input
    assert api.load(study.folder).arms["accuracy"].tolist() == [1.0]
    with pytest.raises(api.VialscopeError, match="rollout"):
        api.run(study.tasks, models=MODEL, rollout=2)


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (Say("REASONING: Option B, wheat, has long cells with", truncated=True), ("no_answer", False)),
        (Say("ANSWER: B", truncated=True), ("answered", True)),
        (Say("B"), ("answered", True)),
    ],
)
def test_a_choice_is_not_guessed_from_a_reply_that_broke_off(study, provider, reply, outcome):
    write_tasks(study.tasks.parent, count=1, kind="choice", choices=["rice", "wheat"], answer="wheat")
    provider.script = turns(direct=reply)
    study.run("-a", "direct")
    assert study.outcomes() == [outcome]
