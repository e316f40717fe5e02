"""Errors as providers and proxies really word them, and what a run makes of each."""

import asyncio
import itertools

import pytest

from tests.support.provider.script import ContextTooLong, QuotaExhausted, Raw, Say, Status, Tokens, in_order
from tests.support.provider.server import ScriptedProvider
from tests.support.study import red_of, turns

RIGHT = Say("ANSWER: 101")
GPT, CLAUDE, GEMINI = "gpt-5.6-sol", "claude-opus-5", "gemini/gemini-3.8-flash"
PROXY_PAGE = "<html><title>Access denied</title><body>Blocked by your content filter policy.</body></html>"


@pytest.mark.parametrize(
    ("model", "fault", "words"),
    [
        (GPT, Raw(PROXY_PAGE, 403), "proxy"),
        (GPT, Raw(PROXY_PAGE, 200), "proxy"),
        (GPT, Status(401, "Your account has been deactivated.", code="account_deactivated"), "suspended"),
        (CLAUDE, Status(400, "This organization has been disabled."), "suspended"),
        (GEMINI, Status(403, "Permission denied: Consumer 'api_key:abc' has been suspended."), "suspended"),
        (GPT, QuotaExhausted(), "quota"),
        (CLAUDE, QuotaExhausted(), "quota"),
        (GEMINI, QuotaExhausted(), "quota"),
        ("groq/qwen/qwen3.6-27b", Status(429, "Rate limit reached on tokens per day (TPD)."), "quota"),
    ],
)
def test_what_no_request_will_get_past_stops_the_run_and_scores_nothing(study, model, fault, words):
    run = study(model, in_order(fault), tasks=20, flags=["-n", 2], settings={"patience_s": 2}, expect=1)
    assert {row["correct"] for row in run.rows} == {None}
    assert len(run.calls) <= 2
    assert words in run.printed


@pytest.mark.parametrize(
    ("model", "fault"),
    [
        (GEMINI, Status(499, "The operation was cancelled.")),
        (GPT, Status(424, "The model failed.")),
        (CLAUDE, Status(529, "Overloaded")),
        (GEMINI, Status(429, "You exceeded your current quota: GenerateRequestsPerMinutePerProjectPerModel")),
    ],
)
def test_a_temporary_fault_is_tried_again(study, model, fault):
    assert study(model, in_order(fault, RIGHT)).rows[0]["correct"] is True


@pytest.mark.parametrize("model", [GPT, CLAUDE, GEMINI])
def test_a_context_too_small_for_the_first_request_is_not_the_model_s_limit(study, model):
    assert study(model, in_order(ContextTooLong()), expect=1).statuses == ["error"]


@pytest.mark.parametrize("model", [GPT, CLAUDE, GEMINI])
def test_impossible_usage_is_unknown_usage(study, model):
    run = study(model, in_order(Say("ANSWER: 101", usage=Tokens(10**20, 5))))
    assert run.rows[0]["correct"] is True
    assert [(call.usage, call.cost_usd) for call in run.calls] == [(None, None)]


@pytest.mark.parametrize("model", [GPT, CLAUDE, GEMINI, "xai/grok-4.6"])
def test_a_provider_s_key_is_not_sent_to_another_endpoint(study, model):
    with ScriptedProvider(turns(), key="none") as elsewhere:
        path = {CLAUDE: "", GEMINI: "/v1beta"}.get(model, "/v1")
        run = study(model, turns(), settings={"endpoint": elsewhere.url + path})
    assert (run.provider.served, len(elsewhere.served)) == ([], 2)
    assert not any(run.provider.key in str(request.headers) for request in elsewhere.requests)


DECLINED = Say(refusal="Declined.", category="bio")


@pytest.mark.parametrize(("tasks", "most_tried"), [(5, 5), (60, 20)])
def test_a_run_whose_every_request_is_refused_stops_early_and_once(study, tasks, most_tried):
    stopped = study(CLAUDE, in_order(DECLINED), tasks=tasks, flags=["-n", 4], expect=1)
    assert "bio" in stopped.printed
    assert " 0.0%" not in stopped.printed
    assert {row["correct"] for row in stopped.rows} == {None}
    assert len({call.attempt_id for call in stopped.calls}) <= most_tried

    resumed = study(CLAUDE, in_order(DECLINED), tasks=tasks)
    assert resumed.statuses == ["no_response"] * tasks
    assert len(resumed.calls) == 4 * tasks  # no refusal was bought again


def test_a_refusal_of_the_prompt_s_wording_is_paid_once_and_never_scored(study):
    script = in_order(Say(refusal="Declined.", category="reasoning_extraction"))
    for command in (1, 2):
        run = study(CLAUDE, script, tasks=12, flags=["-n", 1], expect=1)
        assert {row["correct"] for row in run.rows} == {None}
        assert len(run.calls) == 10 * command
        assert "give -o a new folder" in " ".join(run.printed.split())
    assert {row["correct"] for row in study(CLAUDE, turns(), tasks=12).rows} == {True}


def test_refusals_that_only_come_sooner_than_the_answers_stop_nothing(study):
    refusals, all_refused = itertools.count(1), asyncio.Event()

    async def script(request):
        if (red := red_of(request.images[0])) % 2:
            if next(refusals) == 4 * 12:
                all_refused.set()
            return DECLINED
        await all_refused.wait()
        return Say(f"ANSWER: {red}", delay=0.3)

    assert set(study(CLAUDE, script, tasks=24, flags=["-n", 24]).statuses) == {"no_response", "answered"}


def test_a_model_that_takes_no_tools_stops_the_run_at_the_preflight(study):
    def preflight(request):
        return Status(400, "This model takes no function tools.") if request.tools else Say("OK")

    run = study(GPT, turns(), "loop", preflight=preflight, expect=1)
    assert run.requests == []
    assert "run it with -a direct" in run.printed


def test_the_preflight_says_that_it_is_waiting(study, monkeypatch):
    monkeypatch.setattr("vialscope.harness.running.progress._QUIET_WAIT_S", 0.05)
    run = study(GPT, turns(), preflight=in_order(Say("OK", delay=0.3)))
    assert f"Waiting for {GPT}" in run.printed
