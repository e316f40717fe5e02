"""Defaults, the user's parameters, and where a model is reached."""

import pytest
from pydantic import ValidationError

from tests.support.metering import ask
from tests.support.provider.script import Say, Status
from vialscope.errors import AttemptError, FatalError
from vialscope.models.metering.estimates import InputPiece, input_parts
from vialscope.models.redaction import redact
from vialscope.models.spec import ModelSpec


@pytest.mark.parametrize(
    ("model", "limit"),
    [
        ("chat", {"max_completion_tokens": 32768}),
        ("responses", {"max_output_tokens": 32768, "store": False}),
        ("anthropic", {"max_tokens": 32768}),
        ("gemini", {"max_output_tokens": 32768}),
        ("gpt-4o", {"max_tokens": 16384}),
        ("openai/my-vlm", {"max_tokens": 32768}),
    ],
)
async def test_the_ledger_has_the_protocols_defaults_as_sent(rig, model, limit):
    await ask(rig.model(model))
    body = rig.provider.requests[0].body
    assert rig.calls[0].parameters == {"temperature": 1.0, **limit}
    assert rig.calls[0].parameters.items() <= body.get("generationConfig", body).items()


async def test_the_users_parameters_replace_the_defaults(rig):
    asked = {"max_completion_tokens": 99, "reasoning_effort": "high", "top_k": 5}
    await ask(
        rig.model("openai/my-vlm", parameters=asked | {"temperature": None}), defaults={"max_tokens": 7}
    )
    assert rig.calls[0].parameters == asked
    assert asked.items() <= rig.provider.requests[0].body.items()


async def test_reasoning_effort_reaches_every_route(rig, route):
    await rig.model(route, parameters={"reasoning_effort": "low"}).preflight()
    assert "low" in str(rig.calls[0].parameters).lower()


async def test_a_tool_choice_that_claude_lacks_is_named(rig):
    model = rig.model("anthropic", parameters={"tool_choice": "any", "parallel_tool_calls": False})
    with pytest.raises(FatalError, match="it takes no tool_choice = 'any'"):
        await model.preflight()


async def test_a_default_that_litellm_refuses_is_left_out(rig):
    await ask(rig.model("anthropic"), defaults={"max_output_tokens": 500, "seed": 3, "logit_bias": {"1": 1}})
    assert rig.calls[0].parameters == {"temperature": 1.0, "max_tokens": 500}


@pytest.mark.parametrize(
    ("route", "parameters"),
    [
        ("chat", {"temperature": 0.2}),
        ("anthropic", {"seed": 3}),
        ("responses", {"seed": 3}),
        ("gemini", {"odd": 3}),
    ],
)
async def test_a_parameter_that_would_not_be_sent_stops_the_run(rig, route, parameters):
    with pytest.raises(FatalError, match=next(iter(parameters))):
        await rig.model(route, parameters=parameters).preflight()


@pytest.mark.parametrize(
    ("name", "complaint", "left"),
    [
        (
            "max_tokens",
            "maximum context length is 8192 tokens (32768 in the completion)",
            {"temperature": 1.0},
        ),
        ("temperature", "Unsupported parameter: 'temperature'", {"max_tokens": 32768}),
        (
            "max_tokens",
            "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
            {"temperature": 1.0, "max_completion_tokens": 32768},
        ),
    ],
)
async def test_a_default_that_the_server_refuses_gives_way(rig, name, complaint, left):
    rig.provider.script = rig.provider.preflight = lambda request: (
        Status(400, complaint) if name in request.body else Say("4")
    )
    await rig.model("openai/my-vlm").preflight()
    await ask(rig.model("openai/my-vlm"))
    assert [call.outcome for call in rig.calls] == ["failed", "ok", "ok"]
    assert rig.calls[-1].parameters == left

    with pytest.raises(FatalError, match="first, small call"):
        await rig.model("openai/my-vlm", parameters={name: 1}).preflight()


@pytest.mark.parametrize(
    "settings",
    [
        {"parameters": {"api_key": "hush-hush"}},
        {"parameters": {"extra_headers": {"X-Thing": "hush-hush"}}},
        {"parameters": {"extra_body": {"access_token": "hush-hush"}}},
        {"parameters": {"aws_secret_access_key": "hush-hush"}},
        {"parameters": {"user": "sk-hush-hush-0123456789"}},
        {"parameters": {"fallbacks": ["gpt-4o"]}},
        {"parameters": {"mock_response": "4"}},
        {"parameters": {"drop_params": True}},
        {"parameters": {"extra_body": {"model": "another"}}},
        {"key_variable": "sk-hush-hush"},
        {"endpoint": "https://me:hush-hush@example.org/v1"},
        {"endpoint": "https://example.org/v1?key=hush-hush"},
        {"endpoint": "localhost:8000"},
        {"image_limits": {"side": 5}},
    ],
    ids=str,
)
def test_a_spec_takes_no_key_and_no_way_around_the_meter(settings):
    with pytest.raises(ValidationError) as raised:
        ModelSpec(model="gpt-5", **settings)
    assert "hush" not in str(raised.value)


async def test_one_requests_trouble_changes_no_other_request(rig):
    def script(request):
        is_bad = request.body.get("temperature") == 99 or "odd" in request.text
        return Status(400, "Invalid temperature") if is_bad else Say("4")

    rig.provider.script = script
    model = rig.model("openai/my-vlm")
    await ask(model, defaults={"temperature": 99})
    with pytest.raises(AttemptError):
        await ask(model, text="odd")
    await ask(model)
    assert rig.calls[-1].parameters["temperature"] == 1.0


def test_ordinary_parameters_are_not_taken_for_keys():
    asked = {
        "max_tokens": 9,
        "thinking": {"budget_tokens": 2},
        "prompt_cache_key": "a",
        "stop": ["risk-free"],
    }
    assert ModelSpec(model="gpt-5", parameters=asked).parameters == asked


def test_redaction(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "plain-words-123")
    text = "plain-words-123, given-456, sk-proj-abcdefghijklmnop at https://me:pw@host/v1?key=abc&x=1"
    assert redact(text, "given-456") == "[key], [key], [key] at https://[key]@host/v1?key=[key]&x=1"


def test_input_is_told_apart_by_origin():
    first = [
        InputPiece("system", "s" * 40),
        InputPiece("user", "u" * 20 + "q" * 8),
        InputPiece("user", (30, 25)),
    ]
    assert input_parts(first, "q" * 8).model_dump() == {
        "fixed_prompt": 15,
        "task": 2,
        "images": 86,
        "tool_output": 0,
        "history": 0,
    }
    later = input_parts([*first, InputPiece("assistant", "a" * 4), InputPiece("tool", "t" * 12)], "q" * 8)
    assert (later.images, later.tool_output, later.history) == (0, 3, 87)
