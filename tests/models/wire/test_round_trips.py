"""What reaches a provider, and what comes back, on each wire format."""

import pytest

from tests.support.metering import BASH, ask
from tests.support.provider.script import Say, Tokens, ToolUse, in_order
from vialscope.models.messages import Conversation, Message
from vialscope.models.metering.account import Account

LOOK = Say("Looking.", "First the image.", [ToolUse("bash", {"command": "ls"})])


async def converse(rig, model, turns, *, result=lambda turn: ("done",)):
    conversation = Conversation([Message("system", ("Be exact. " * 600,)), Message("user", ("How many?",))])
    replies = []
    for turn in range(turns):
        replies.append(await model.complete(conversation, Account("solver"), tools=[BASH], allow_empty=True))
        results = [Message("tool", result(turn), call.id) for call in replies[-1].tool_calls]
        conversation.turns += [replies[-1], *(results or [Message("user", ("Go on.",))])]
    return replies


async def test_a_question_with_images(rig, route):
    images = [rig.image(form=form) for form in ("PNG", "JPEG", "WEBP")]
    question = Conversation([Message("system", ("Be exact.",)), Message("user", (*images, "How many?"))])
    reply = await rig.model(route).complete(question, Account("solver", "a1"))

    [request], [call] = rig.provider.requests, rig.calls
    assert (request.route, request.system, reply.text) == (route, "Be exact.", "ANSWER: 4")
    assert [image.data for image in request.images] == [rig.store.blobs.get(each.blob) for each in images]
    assert (call.id, call.outcome, call.attempt_id, call.usage) == (reply.call_id, "ok", "a1", reply.usage)
    rig.assert_ledger_matches()


async def test_images_and_reasoning_survive_between_turns(rig, route):
    both = Say("", "Then two crops.", [ToolUse("bash", {"command": "a"}), ToolUse("bash", {"command": "b"})])
    rig.provider.script = in_order(LOOK, both, Say("ANSWER: 4"))
    replies = await converse(rig, rig.model(route), 3, result=lambda turn: ("seen", rig.image(50 + turn)))

    last = rig.provider.requests[-1]
    assert [reply.reasoning for reply in replies[:2]] == last.reasoning == [LOOK.reasoning, both.reasoning]
    assert [image.width for image in last.images] == [50, 51, 51]
    assert [len(result.images) for result in last.tool_results] == [route != "chat"] * 3
    rig.assert_ledger_matches()


@pytest.mark.parametrize(
    "model",
    [
        "gpt-5.6-sol",
        "xai/grok-4.6",
        "moonshot/kimi-k3",
        "novita/zai-org/glm-4.6v",
        "minimax/MiniMax-M3",
        "mistral/mistral-medium-3.5",
        "meta/muse-spark-1.2",
        "hosted_vllm/my-vlm",
        "openrouter/anthropic/claude-opus-5",
    ],
)
async def test_other_providers_see_a_tool_result_image(rig, model):
    rig.provider.script = in_order(Say(tool_calls=LOOK.tool_calls), Say("ANSWER: 4"))
    served = rig.model(model, endpoint=f"{rig.provider.url}/v1", key_variable="OPENAI_API_KEY")
    await served.preflight()
    await converse(rig, served, 2, result=lambda turn: ("seen", rig.image()))

    assert len(rig.provider.requests[-1].images) == 1
    assert ("cache_control" in str(rig.provider.requests[-1].body)) == ("claude" in model)
    rig.assert_ledger_matches()


async def test_the_history_is_cached(rig, route):
    rig.provider.script = lambda request: LOOK
    await converse(rig, rig.model(route), 3)

    first, _, third = (call.usage for call in rig.calls)
    assert (first.cached_tokens, third.cached_tokens > 1400) == (0, True)
    assert (first.cache_write_tokens > 0) == (route == "anthropic")
    rig.assert_ledger_matches()


@pytest.mark.parametrize("written", ['{"command": "ls', "[1]", '{"command": NaN}', ""])
@pytest.mark.parametrize("route", ["chat", "responses"])
async def test_malformed_arguments_reach_the_caller_and_not_the_provider(rig, route, written):
    rig.provider.script = in_order(Say(reasoning="Hm.", tool_calls=[ToolUse("bash", written)]), Say("Sorry."))
    first, second = await converse(rig, rig.model(route), 2)

    assert (first.tool_calls[0].arguments, second.text) == (written, "Sorry.")
    assert rig.provider.requests[-1].reasoning == ["Hm."]
    assert [call.outcome for call in rig.calls] == ["malformed", "ok"]
    rig.assert_ledger_matches()


async def test_geminis_malformed_call_is_returned_and_paid_for(rig):
    rig.provider.script = in_order(Say(tool_calls=[ToolUse("bash", "bash(ls")]), Say("Sorry."))
    first, second = await converse(rig, rig.model("gemini"), 2)

    assert (first.tool_calls[0].name, first.tool_calls[0].arguments, second.text) == (
        "bash",
        "bash(ls",
        "Sorry.",
    )
    assert rig.calls[0].cost_usd > 0
    rig.assert_ledger_matches()


async def test_odd_turns_leave_a_history_that_the_provider_takes(rig, route):
    odd = [Say(), Say(reasoning="Only this."), Say(" ", tool_calls=LOOK.tool_calls), Say("half \ud83d pair")]
    rig.provider.script = in_order(*odd, Say("Done."))
    replies = await converse(rig, rig.model(route), 5, result=lambda turn: ("",))

    assert [reply.text for reply in replies[3:]] == ["half ? pair", "Done."]
    assert [served.status for served in rig.provider.served] == [200] * 5


@pytest.mark.parametrize(
    ("route", "written", "reasoning", "dollars"),
    [
        ("chat", 0, 30, (600 * 1.25 + 400 * 0.125 + 100 * 10) / 1e6),
        ("responses", 0, 30, (600 * 1.25 + 400 * 0.125 + 100 * 10) / 1e6),
        ("anthropic", 200, None, (400 * 5 + 400 * 0.5 + 200 * 6.25 + 100 * 25) / 1e6),
        ("gemini", 0, 30, (600 * 2 + 400 * 0.2 + 100 * 12) / 1e6),
    ],
)
async def test_each_kind_of_token_has_its_price(rig, route, written, reasoning, dollars):
    rig.provider.script = lambda request: Say("4", "Hm.", usage=Tokens(1000, 100, 400, written, 30))
    await ask(rig.model(route))

    [call] = rig.calls
    assert call.usage.reasoning_tokens == reasoning  # Anthropic doesn't say, and litellm's guess is not kept
    assert call.cost_usd == call.budget_usd == rig.pool.spent_usd == pytest.approx(dollars)


async def test_a_schema_is_asked_for(rig, route):
    rig.provider.script = lambda request: Say('{"equivalent": true}')
    schema = {
        "type": "object",
        "properties": {"equivalent": {"type": "boolean"}},
        "additionalProperties": False,
    }
    reply = await ask(rig.model(route), schema=schema)
    assert (rig.provider.requests[0].wants_json, reply.text) == (True, '{"equivalent": true}')


async def test_a_reply_cut_at_the_output_limit_says_so(rig, route):
    rig.provider.script = lambda request: Say("REASONING: one, two", truncated=True)
    assert (await ask(rig.model(route))).truncated


async def test_a_system_message_may_come_late(rig, route):
    model = rig.model(route)
    turns = [
        Message("user", ("Hello.",)),
        await ask(model),
        Message("system", ("Hurry.",)),
        Message("user", ("So?",)),
    ]
    await model.complete(Conversation(turns), Account("solver"))
    assert "Hurry." in rig.provider.requests[-1].text
