"""The official SDKs, through a real relay, to a provider of every kind."""

import asyncio
import json

import aiohttp
import psutil
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.support.gateway import PATHS, WIRES, data_url, encoded, open_door, png
from tests.support.programs import by_turn
from tests.support.provider.script import NoUsage, Say, Tokens, ToolUse
from vialscope.errors import InputError
from vialscope.models.gateway.route import Route
from vialscope.models.spec import ModelSpec

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
IMAGE = png()
PROVIDERS = {"chat": "openai/my-vlm", "responses": "responses", "anthropic": "anthropic", "gemini": "gemini"}


async def talk_chat(door, stream):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "How many?"}]
    tools = [{"type": "function", "function": {"name": "look", "parameters": SCHEMA}}]

    async def ask():
        if not stream:
            return await door.openai.chat.completions.create(model=door.model, messages=messages, tools=tools)
        async with door.openai.chat.completions.stream(
            model=door.model, messages=messages, tools=tools
        ) as events:
            return await events.get_final_completion()

    reply = (await ask()).choices[0].message
    (call,) = reply.tool_calls
    messages += [
        reply.model_dump(exclude_none=True),
        {"role": "tool", "tool_call_id": call.id, "content": "Here it is."},
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": data_url(IMAGE)}}]},
    ]
    return json.loads(call.function.arguments), (await ask()).choices[0].message.content


async def talk_responses(door, stream):
    items = [{"role": "user", "content": "How many?"}]
    settings = {
        "model": door.model,
        "instructions": "Be brief.",
        "tools": [{"type": "function", "name": "look", "parameters": SCHEMA}],
        "include": ["reasoning.encrypted_content"],
    }

    async def ask():
        if not stream:
            return await door.openai.responses.create(input=items, **settings)
        async with door.openai.responses.stream(input=items, **settings) as events:
            return await events.get_final_response()

    output = (await ask()).output
    result = [
        {"type": "input_text", "text": "Here it is."},
        {"type": "input_image", "image_url": data_url(IMAGE)},
    ]
    items += [item.model_dump(exclude_none=True) for item in output]
    items.append({"type": "function_call_output", "call_id": output[-1].call_id, "output": result})
    return json.loads(output[-1].arguments), (await ask()).output_text


async def talk_anthropic(door, stream):
    messages = [{"role": "user", "content": "How many?"}]
    settings = {
        "model": door.model,
        "system": "Be brief.",
        "max_tokens": 2000,
        "tools": [{"name": "look", "input_schema": SCHEMA}],
    }

    async def ask():
        if not stream:
            return await door.anthropic.messages.create(messages=messages, **settings)
        async with door.anthropic.messages.stream(messages=messages, **settings) as events:
            return await events.get_final_message()

    content = (await ask()).content
    image = {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/png", "data": encoded(IMAGE)},
    }
    result = {"tool_use_id": content[-1].id, "content": [{"type": "text", "text": "Here it is."}, image]}
    messages += [
        {"role": "assistant", "content": content},
        {"role": "user", "content": [{"type": "tool_result", **result}]},
    ]
    return content[-1].input, (await ask()).content[0].text


TALK = {"chat": talk_chat, "responses": talk_responses, "anthropic": talk_anthropic}


@pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("wire", WIRES)
async def test_any_client_drives_any_provider(rig, wire, provider, stream):
    looking = Say("Looking.", "A thought.", [ToolUse("look", {"path": "é.png"})])
    rig.provider.script = by_turn(looking, Say("Four µm.", usage=Tokens(900, 40, cached=256)))
    async with open_door(rig, PROVIDERS[provider]) as door:
        assert await TALK[wire](door, stream) == ({"path": "é.png"}, "Four µm.")

    last = rig.provider.requests[-1]
    assert (last.route, last.system, last.tools) == (provider, "Be brief.", ["look"])
    assert [image.data for image in last.images] == [IMAGE]
    assert last.reasoning == ["A thought."]
    assert last.stream == (stream or wire != provider)
    rig.assert_ledger_matches()
    assert all(call.attempt_id == "a1" and call.input_parts.task for call in rig.calls)
    assert rig.calls[1].input_parts.images

    steps = door.steps()
    carrier = ["user"] if wire == "chat" else []
    assert [step.kind for step in steps] == ["system", "user", "reply", "tool_result", *carrier, "reply"]
    assert (steps[2].text, steps[2].reasoning, steps[2].call_id) == (
        "Looking.",
        "A thought.",
        rig.calls[0].id,
    )
    assert (steps[3].text, steps[3].tool_call_id) == ("Here it is.", steps[2].tool_calls[0].id)
    assert [rig.store.blobs.get(shown.rendered.blob) for step in steps for shown in step.images] == [IMAGE]


async def test_bytes_pass_unchanged_with_the_key_swapped_and_only_protocol_headers(rig):
    data = '{ "model":"claude-opus-5",  "max_tokens":9, "messages":[{"role":"user","content":"µ"}] }'.encode()
    headers = {"anthropic-beta": "one,two", "x-api-key": "dummy", "openai-project": "other", "cookie": "a=b"}
    async with open_door(rig, "anthropic") as door:
        reply = await door.http.post(f"{door.url}/v1/messages?beta=true", data=data, headers=headers)
        assert (await reply.json())["content"][0]["text"] == "ANSWER: 4"
    (seen,) = rig.provider.requests
    assert seen.size == len(data)
    assert (seen.headers["anthropic-beta"], seen.headers["x-api-key"]) == ("one,two", rig.provider.key)
    assert not {"openai-project", "cookie"} & seen.headers.keys()


@pytest.mark.parametrize("wire", WIRES)
async def test_a_reply_reaches_the_client_while_the_provider_is_still_sending(rig, wire):
    rig.provider.script = lambda request: Say("One.", "xxxxxxxx")
    seen = asyncio.Event()

    async def hold_back_the_end(request):
        asked = {"data": await request.read(), "headers": request.headers}
        async with aiohttp.request("POST", rig.provider.url + request.path, **asked) as served:
            whole = await served.read()
        cut = whole.index(b"\n\n", whole.index(b"xxxx")) + 2  # after the first event with output
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        await response.write(whole[:cut])
        await asyncio.wait_for(seen.wait(), 120)
        await response.write(whole[cut:])
        return response

    app = web.Application()
    app.router.add_post(PATHS[wire], hold_back_the_end)
    async with (
        TestServer(app) as server,
        open_door(
            rig, wire, endpoint=str(server.make_url("/v1")), key_variable="OPENAI_API_KEY", patience_s=0
        ) as door,
    ):
        reply = await door.http.post(door.url + PATHS[wire], json=door.body(wire, stream=True))
        await reply.content.readany()
        assert [call.outcome for call in rig.calls] == ["in_flight"]
        seen.set()
        await reply.read()
    rig.assert_ledger_matches()


async def test_usage_is_metered_though_a_chat_client_does_not_ask_for_it(rig):
    async with open_door(rig, "chat") as door:
        chunks = [
            chunk
            async for chunk in await door.openai.chat.completions.create(**door.body("chat"), stream=True)
        ]
    assert all(chunk.choices for chunk in chunks)
    assert rig.calls[0].usage.input_tokens == rig.provider.total().input > 0


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("wire", WIRES)
async def test_missing_usage_is_unknown(rig, wire, stream):
    rig.provider.script = lambda request: NoUsage(Say("Four."))
    async with open_door(rig, wire) as door:
        assert (await door.post(wire, stream=stream))[0] == 200
    (call,) = rig.calls
    assert (call.outcome, call.usage, call.cost_usd) == ("ok", None, None)
    assert call.budget_usd > 0


@pytest.mark.parametrize(
    ("wire", "provider", "programs", "expected"),
    [
        (
            "chat",
            "chat",
            {"max_tokens": 5, "reasoning_effort": "high"},
            {"reasoning_effort": "low", "max_completion_tokens": 777},
        ),
        (
            "responses",
            "chat",
            {"max_output_tokens": 5, "reasoning": {"effort": "high", "summary": "auto"}},
            {"reasoning": {"effort": "low", "summary": "auto"}, "max_output_tokens": 777},
        ),
        (
            "anthropic",
            "anthropic",
            {"output_config": {"effort": "high"}},
            {"output_config": {"effort": "low"}, "max_tokens": 777},
        ),
        (
            "responses",
            "anthropic",
            {"reasoning": {"effort": "high"}},
            {"output_config": {"effort": "low"}, "max_tokens": 777},
        ),
        (
            "anthropic",
            "chat",
            {"output_config": {"effort": "high"}},
            {"reasoning_effort": "low", "max_completion_tokens": 777},
        ),
    ],
)
async def test_the_users_parameters_beat_the_programs(rig, wire, provider, programs, expected):
    async with open_door(rig, provider, parameters={"reasoning_effort": "low", "max_tokens": 777}) as door:
        assert (await door.post(wire, **programs))[0] == 200
    sent = rig.provider.requests[0].body
    assert {name: sent[name] for name in expected} == expected
    assert len(sent.keys() & {"max_tokens", "max_completion_tokens", "max_output_tokens"}) == 1
    assert expected.items() <= rig.calls[0].parameters.items()


async def test_a_programs_own_parameters_are_translated(rig):
    forced = {"tools": [{"name": "look", "input_schema": SCHEMA}], "tool_choice": {"type": "any"}}
    async with open_door(rig, "openai/my-vlm") as door:
        await door.post("anthropic", temperature=0, stop_sequences=["END"], **forced)
    expected = {"temperature": 0, "stop": ["END"], "max_tokens": 1000, "tool_choice": "required"}
    assert expected.items() <= rig.provider.requests[0].body.items()


@pytest.mark.parametrize(
    ("model", "wire"), [("openai/gpt-5", "responses"), ("anthropic/claude-opus-5", "anthropic")]
)
def test_a_parameter_that_the_wire_lacks_is_refused_and_not_dropped(model, wire):
    with pytest.raises(InputError, match="presence_penalty"):
        Route(ModelSpec(model=model, parameters={"presence_penalty": 1})).parameters(wire)


async def test_a_tool_that_takes_text_in_a_namespace_survives_translation(rig):
    tools = [{"type": "namespace", "name": "functions", "tools": [{"type": "custom", "name": "exec"}]}]
    rig.provider.script = lambda request: Say(tool_calls=[ToolUse("exec", {"input": "text(1)"})])
    async with open_door(rig, "gemini") as door:
        items = [
            {"type": "additional_tools", "role": "developer", "tools": tools},
            {"role": "user", "content": "Go."},
        ]
        (call,) = (await door.openai.responses.create(model=door.model, input=items)).output
    assert (call.type, call.namespace, call.name, call.input) == (
        "custom_tool_call",
        "functions",
        "exec",
        "text(1)",
    )


async def test_a_translated_image_is_fitted_and_recorded_as_the_model_got_it(rig):
    content = [{"type": "image_url", "image_url": {"url": data_url(png(size=(400, 300)))}}]
    async with open_door(rig, "anthropic", image_limits={"max_side": 100}) as door:
        await door.post("chat", content)
    (shown,), (seen,) = door.steps("user")[0].images, rig.provider.requests[0].images
    assert (seen.width, shown.resized_from) == (100, (400, 300))
    assert rig.store.blobs.get(shown.rendered.blob) == seen.data


async def test_tokens_are_counted_without_the_provider(rig):
    async with open_door(rig, "gemini") as door:
        counted = await door.anthropic.messages.count_tokens(
            model=door.model, messages=[{"role": "user", "content": "word " * 400}]
        )
    assert counted.input_tokens == 500
    assert (rig.provider.served, rig.calls, door.steps()) == ([], [], [])


async def test_each_attempt_has_its_own_gateway_and_the_host_opens_no_port(rig):
    def listening():
        return {each.laddr for each in psutil.Process().net_connections("all") if each.status == "LISTEN"}

    before = listening()
    async with open_door(rig, "chat") as first, open_door(rig, "chat") as second:
        await asyncio.gather(
            first.post("chat", "one"), second.post("chat", "two"), second.post("chat", "two")
        )
        assert listening() <= before
    assert sorted(call.attempt_id for call in rig.calls) == ["a1", "a2", "a2"]
    assert [[step.text for step in door.steps("user")] for door in (first, second)] == [["one"], ["two"]]


async def test_a_tool_that_a_program_finds_later_is_offered_from_then_on(rig):
    search = {"type": "tool_search", "execution": "client", "parameters": SCHEMA}
    rig.provider.script = by_turn(Say(tool_calls=[ToolUse("tool_search", {"path": "look"})]))
    items = [{"role": "user", "content": "Go."}]
    async with open_door(rig, "gemini") as door:
        (call,) = (await door.openai.responses.create(model=door.model, input=items, tools=[search])).output
        assert (call.type, call.arguments) == ("tool_search_call", {"path": "look"})
        found = {
            "call_id": call.call_id,
            "tools": [{"type": "function", "name": "look", "parameters": SCHEMA}],
        }
        items += [call.model_dump(exclude_none=True), {"type": "tool_search_output", **found}]
        await door.openai.responses.create(model=door.model, input=items, tools=[search])

        tools = [
            {"name": "find", "input_schema": SCHEMA},
            {"name": "look", "input_schema": SCHEMA, "defer_loading": True},
        ]
        rig.provider.script = by_turn()
        await door.post("anthropic", tools=tools)
        await door.post("anthropic", [{"type": "tool_reference", "tool_name": "look"}], tools=tools)
    offered = [request.tools for request in rig.provider.requests]
    assert offered == [["tool_search"], ["tool_search", "look"], ["find"], ["find", "look"]]
