"""Errors as providers and proxies really word them, and what a run makes of each."""

import pytest

from tests.support.provider.script import ContextTooLong, QuotaExhausted, Raw, Say, Status, Tokens, in_order
from tests.support.provider.server import ScriptedProvider
from tests.support.study import turns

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
def test_what_may_pass_is_tried_again(study, model, fault):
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
