"""What each provider takes, refuses and bills, from the command line down."""

import json
from collections import Counter

import pytest

from tests.support.provider.script import Raw, Say, Status, Tokens, ToolUse, in_order
from tests.support.study import bash, red_of, turns, view

LARGE = (3000, 2000)
USED = Tokens(1000, 100)
ANSWER = bash("echo 'ANSWER: 101' > answer.txt", reasoning="Now answer.")
MODELS = [
    "gpt-5.6-sol",
    "openai/responses/gpt-6.1-terra",
    "claude-opus-5",
    "claude-opus-5-5",
    "claude-haiku-4-5",
    "gemini/gemini-3.1-pro-preview",
    "xai/grok-4.6",
    "mistral/mistral-medium-3.5",
    "groq/qwen/qwen3.6-27b",
    "openrouter/google/gemini-3.1-pro-preview",
    "moonshot/kimi-k3",
    "minimax/MiniMax-M3",
]


def crops(count, first=0):
    boxes = [[0, 0, 100 + number, 100] for number in range(first, first + count)]
    calls = [ToolUse("view_image", {"path": "image.png", "box": box}) for box in boxes]
    return Say(reasoning="Look closer.", tool_calls=calls)


def chat_reply(message, finish_reason, **usage):
    choice = {"index": 0, "message": {"role": "assistant"} | message, "finish_reason": finish_reason}
    return Raw({"id": "c", "object": "chat.completion", "created": 1, "choices": [choice], "usage": usage})


@pytest.mark.parametrize("model", MODELS)
def test_both_agents_work_and_a_draft_in_the_thinking_is_not_graded(study, model):
    direct = Say("ANSWER: 101", reasoning="Perhaps\nANSWER: 7")
    run = study(model, turns(crops(2), ANSWER, direct=direct), flags=["-a", "loop"], size=(200, 150))
    assert [row["correct"] for row in run.rows] == [True, True]
    last = max(run.requests, key=lambda request: request.turn)
    assert [(image.width / image.height, red_of(image)) for image in last.images] == [(1, 101), (1.01, 101)]
    if not model.startswith("groq"):  # Groq's docs ask for none back
        assert last.reasoning == ["Look closer.", "Now answer."]
    assert last.route != "responses" or last.body["store"] is False
    run.assert_ledger_equals_the_provider_s_count()


@pytest.mark.parametrize("model", MODELS)
def test_a_reply_that_thinks_to_its_limit_is_no_answer_and_paid_once(study, model):
    thinking = Say(
        reasoning="Perhaps\nANSWER: 101", truncated=True, usage=Tokens(3000, 32768, reasoning=32768)
    )
    run = study(model, in_order(thinking))
    assert (run.statuses, len(run.calls)) == (["no_answer"], 1)
    assert model != "claude-opus-5" or run.cost == 0.8342


def test_loop_does_not_remind_a_model_that_thought_to_its_limit(study):
    run = study("claude-opus-5", in_order(Say(reasoning="Perhaps", truncated=True)), "loop")
    assert (run.statuses, len(run.calls)) == (["no_answer"], 1)


@pytest.mark.parametrize(
    ("model", "refusal"),
    [
        (
            "xai/grok-4.6",
            Status(403, "Blocked. Failed check: SAFETY_CHECK_TYPE_BIO", code="permission-denied"),
        ),
        ("minimax/MiniMax-M3", Status(422, "input new_sensitive, messages[1] image is sensitive (1026)")),
    ],
)
def test_a_filter_on_one_request_is_a_refusal_and_the_run_goes_on(study, model, refusal):
    def script(request):
        red = red_of(request.images[-1])
        return refusal if red == 101 else Say(f"ANSWER: {red}")

    assert study(model, script, tasks=3).statuses == ["no_response", "answered", "answered"]


GROQ_COMPLAINT = {
    "code": "tool_use_failed",
    "type": "invalid_request_error",
    "message": "The arguments do not fit the schema of bash.",
    "failed_generation": '{"name": "bash", "arguments": {"cmd": "ls"}}',
}


@pytest.mark.parametrize("in_stream", [False, True])
def test_a_tool_call_that_groq_could_not_parse_is_told_to_the_model(study, in_stream):
    event = f"event: error\ndata: {json.dumps({'error': GROQ_COMPLAINT | {'status_code': 400}})}\n\n"
    failure = Raw(event) if in_stream else Raw({"error": GROQ_COMPLAINT}, 400)
    run = study("groq/qwen/qwen3.6-27b", in_order(failure, ANSWER, Say("Done.")), "loop")
    assert run.rows[0]["correct"] is True
    assert len(run.requests[1].body["messages"]) > len(run.requests[0].body["messages"])


@pytest.mark.parametrize(("model", "most"), [("mistral/mistral-medium-3.5", 8), ("groq/qwen/qwen3.6-27b", 5)])
def test_a_request_holds_no_more_images_than_the_provider_takes(study, model, most):
    run = study(model, turns(crops(9), ANSWER), "loop", size=LARGE)
    assert run.rows[0]["correct"] is True
    assert 0 < len(run.requests[1].images) <= most


@pytest.mark.parametrize("size", [(20, 20), (2000, 3)])
@pytest.mark.parametrize("agent", ["direct", "loop"])
def test_a_tiny_image_is_enlarged_for_xai(study, agent, size):
    (image,) = study("xai/grok-4.6", turns(view(), ANSWER), agent, size=size).requests[-1].images
    assert image.width * image.height >= 512
    assert min(image.width, image.height) >= 8


@pytest.mark.parametrize("model", ["xai/grok-4.6", "mistral/mistral-medium-3.5"])
def test_an_attempt_s_turns_share_a_cache_key_of_their_own(study, model):
    run = study(model, turns(ANSWER), "loop", tasks=2)
    keys = [each.headers.get("x-grok-conv-id") or each.body["prompt_cache_key"] for each in run.requests]
    assert list(Counter(keys).values()) == [2, 2]


def test_claude_gets_its_thinking_back_in_the_order_in_which_it_came(study):
    run = study("claude-opus-5-5", turns(crops(2), ANSWER), "loop", size=LARGE)
    kinds = [block["type"] for block in run.requests[1].body["messages"][1]["content"]]
    assert kinds == ["thinking", "tool_use", "thinking", "tool_use"]


def test_refitting_a_history_leaves_claude_s_signatures_valid(study):
    whole = Say(reasoning="First all of it.", tool_calls=view().tool_calls)
    run = study("claude-opus-5-5", turns(whole, crops(20), crops(2, 20), ANSWER), "loop", size=LARGE)
    assert run.rows[0]["correct"] is True
    assert run.requests[-1].reasoning[-1] == "Now answer."


def test_claude_is_sent_no_more_pixels_than_it_keeps(study):
    (image,) = study("claude-opus-5", turns(), size=LARGE).requests[0].images
    assert (image.width, image.height) == (2352, 1568)


def test_openrouter_s_error_says_what_the_provider_behind_it_said(study):
    failure = Status(400, "The call lacks its thought_signature.")
    run = study("openrouter/google/gemini-3.1-pro-preview", in_order(failure), expect=1)
    assert "lacks its thought_signature" in run.calls[0].error


def test_the_cost_that_openrouter_states_is_the_cost(study):
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100, "cost": 0.0075}
    reply = chat_reply({"content": "ANSWER: 101"}, "stop", **usage, is_byok=False)
    assert study("openrouter/anthropic/claude-opus-5", in_order(reply)).cost == 0.0075


@pytest.mark.parametrize(
    ("model", "asked", "served", "cost"),
    [
        ("gemini/gemini-3.1-pro-preview", "flex", "flex", 0.0016),
        ("gemini/gemini-3.1-pro-preview", "flex", "standard", 0.0032),
        ("gpt-5.6-sol", "fast", "priority", 0.016),
        ("gpt-5.6-sol", "priority", "default", 0.008),
    ],
)
def test_the_bill_follows_the_tier_that_was_served(study, model, asked, served, cost):
    reply = Say("ANSWER: 101", usage=USED, tier=served)
    assert study(model, in_order(reply), settings={"parameters": {"service_tier": asked}}).cost == cost


@pytest.mark.parametrize(("category", "each"), [("general_harms", 0), ("bio", 0.005)])
def test_claude_bills_only_some_refusals(study, category, each):
    refusal = Say(refusal="Declined.", category=category, usage=Tokens(1000, 0))
    run = study(
        "claude-opus-5",
        lambda request: refusal if red_of(request.images[0]) == 101 else Say("ANSWER: 1"),
        tasks=3,
    )
    refused = [call for call in run.calls if call.refusal_category == category]
    assert run.statuses[0] == "no_response"
    assert {round(call.cost_usd, 6) for call in refused} == {each}


def test_the_ledger_names_the_model_that_served(study):
    run = study(
        "gemini/gemini-3.7-flash",
        in_order(Say("ANSWER: 101", model="gemini-3.8-flash")),
        preflight=in_order(Say("OK", model="gemini-3.8-flash")),
    )
    assert run.calls[0].served_model == "gemini-3.8-flash"
