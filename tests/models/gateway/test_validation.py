"""What a sandbox may not ask for never reaches the provider, and is on record."""

import asyncio
import gzip
import json

import anthropic
import openai
import pytest

from tests.support.gateway import PATHS, data_url, open_door, png
from vialscope.errors import AttemptError
from vialscope.models.gateway import validation

ADDRESS = "https://example.invalid/a.png"
SEARCH = {"type": "web_search"}
FETCHED_IMAGE = {"type": "image", "source": {"type": "url", "url": ADDRESS}}


def said(*parts):
    return [{"role": "user", "content": list(parts)}]


FORBIDDEN = {
    "chat": [
        ({"model": "gpt-5-search-api"}, "this attempt's model"),
        ({"web_search_options": {}}, "web_search_options"),
        ({"api_base": ADDRESS}, "api_base"),
        ({"plugins": [{"id": "web"}]}, "plugins"),
        ({"n": 5}, "n may not"),
        ({"service_tier": "priority"}, "service_tier"),
        ({"stream": "yes"}, "true or false"),
        ({"tools": [{"type": "builtin_function", "function": {"name": "$web_search"}}]}, "builtin_function"),
        ({"tools": [{"type": "function", "function": {"name": "f"}, "googleSearch": {}}]}, "googleSearch"),
        ({"messages": said({"type": "image_url", "image_url": {"url": ADDRESS}})}, "fetch nothing"),
        ({"messages": said({"type": "text", "text": "a", "image_url": {"url": ADDRESS}})}, "image_url"),
        ({"messages": said({"type": "video_url", "video_url": {"url": ADDRESS}})}, "video_url"),
        ({"messages": said({"type": "file", "file": {"file_id": ADDRESS}})}, "fetch nothing"),
        ({"messages": "hello"}, "not a request"),
        ({"messages": []}, "from 1 to"),
    ],
    "responses": [
        ({"tools": [SEARCH]}, "web_search"),
        ({"tools": [{"type": "namespace", "name": "n", "tools": [SEARCH]}]}, "web_search"),
        ({"input": [{"type": "additional_tools", "role": "developer", "tools": [SEARCH]}]}, "web_search"),
        ({"input": [{"type": "tool_search_output", "call_id": "c", "tools": [SEARCH]}]}, "web_search"),
        ({"tool_choice": SEARCH}, "web_search"),
        ({"tools": [{"type": "mcp", "server_url": ADDRESS}]}, "mcp"),
        ({"tools": [{"type": "code_interpreter"}]}, "code_interpreter"),
        ({"previous_response_id": "resp_1"}, "previous_response_id"),
        ({"background": True}, "background"),
        ({"input": [{"type": "item_reference", "id": "msg_1"}]}, "item_reference"),
        ({"instructions": said({"type": "input_image", "image_url": ADDRESS})}, "not a request"),
        ({"input": said({"type": "input_image", "image_url": ADDRESS})}, "fetch nothing"),
        ({"input": said({"type": "input_file", "file_url": ADDRESS})}, "fetch nothing"),
        (
            {
                "input": [
                    {
                        "type": "function_call_output",
                        "call_id": "c",
                        "output": [{"type": "input_image", "image_url": ADDRESS}],
                    }
                ]
            },
            "fetch nothing",
        ),
    ],
    "anthropic": [
        ({"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, "web_search_20250305"),
        ({"tools": [{"type": "web_fetch_20250910", "name": "bash", "defer_loading": True}]}, "web_fetch"),
        (
            {"messages": said({"type": "tool_addition", "tool": {"type": "web_search_20250305"}})},
            "tool_addition",
        ),
        ({"mcp_servers": [{"url": ADDRESS}]}, "mcp_servers"),
        ({"fallbacks": [{"model": "another"}]}, "fallbacks"),
        ({"speed": "fast"}, "speed"),
        ({"context_management": {"edits": [{"type": "compact_20260112"}]}}, "compact"),
        ({"messages": said(FETCHED_IMAGE)}, "fetch nothing"),
        ({"system": [FETCHED_IMAGE]}, "fetch nothing"),
        (
            {"messages": said({"type": "tool_result", "tool_use_id": "c", "content": [FETCHED_IMAGE]})},
            "fetch nothing",
        ),
        (
            {
                "messages": said(
                    {"type": "document", "source": {"type": "content", "content": [FETCHED_IMAGE]}}
                )
            },
            "fetch nothing",
        ),
    ],
}


def assert_nothing_was_sent(rig):
    assert (rig.provider.served, rig.provider.strays, rig.calls) == ([], [], [])


@pytest.mark.parametrize("translated", [False, True])
@pytest.mark.parametrize("wire", FORBIDDEN)
async def test_search_fetching_and_other_models_are_refused(rig, wire, translated):
    async with open_door(rig, "gemini" if translated else wire) as door:
        for change, reason in FORBIDDEN[wire]:
            status, text = await door.post(wire, **change)
            assert (status, reason in json.loads(text)["error"]["message"]) == (400, True), (change, text)
            assert reason in door.steps()[-1].text
        assert_nothing_was_sent(rig)
        assert [step.kind for step in door.steps()] == ["refusal"] * len(FORBIDDEN[wire])
        assert (await door.post(wire))[0] == 200
        door.gateway.state.raise_if_unfinished()


async def test_other_paths_are_refused_in_words_that_the_sdks_read(rig):
    async with open_door(rig, "chat") as door:
        with pytest.raises(openai.BadRequestError, match="serves only POST"):
            await door.openai.models.list()
        with pytest.raises(openai.BadRequestError, match="serves only POST"):
            await door.openai.embeddings.create(model=door.model, input="a")
        with pytest.raises(anthropic.BadRequestError, match="serves only POST"):
            await door.anthropic.messages.batches.create(requests=[])
        for path in ("/v1/alpha/search", "/v1/responses/compact", "/v1/responses/%2e%2e/files", "/stats"):
            assert (await door.http.post(door.url + path, json=door.body("responses"))).status == 400
    assert_nothing_was_sent(rig)
    assert door.job.recorder.activity.refusals == 7


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"[]",
        b"\xff\xfe{",
        b"[" * 100_000,
        b'{"model": "gpt-5", "input": "a", "tools": [{"type": "web_search"}], "tools": []}',
        b'{"model": "gpt-5", "input": "a", "temperature": NaN}',
    ],
    ids=["empty", "list", "not-utf8", "deep", "repeated-key", "nan"],
)
async def test_a_body_that_could_be_read_two_ways_or_none_is_refused(rig, data):
    async with open_door(rig, "responses") as door:
        assert (await door.http.post(door.url + PATHS["responses"], data=data)).status == 400
        door.gateway.state.raise_if_unfinished()
    assert_nothing_was_sent(rig)


async def test_a_body_is_bounded_before_and_after_it_is_unpacked(rig, monkeypatch):
    monkeypatch.setattr(validation, "MAX_REQUEST_BYTES", 1_000_000)
    async with open_door(rig, "chat") as door:
        data = json.dumps(door.body("chat", "a" * 1_000_001)).encode()
        for packed, headers in ((data, {}), (gzip.compress(data), {"content-encoding": "gzip"})):
            reply = await door.http.post(door.url + PATHS["chat"], data=packed, headers=headers)
            assert "is over 1 MB" in await reply.text()
    assert_nothing_was_sent(rig)


async def test_bytes_that_are_not_http_cost_nothing(rig, caplog):
    async with open_door(rig, "chat") as door:
        reader, writer = await asyncio.open_connection("127.0.0.1", int(door.url.rpartition(":")[2]))
        writer.write(b"\x16\x03\x01 hello\r\n\r\n")
        assert b" 400 " in await reader.readline()
        writer.close()
        assert (await door.post("chat"))[0] == 200
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


async def test_a_flood_of_images_costs_only_its_own_attempt(rig):
    image = {"type": "image_url", "image_url": {"url": data_url(png())}}
    async with open_door(rig, "chat") as door:
        assert (await door.post("chat", [image] * 20_001))[0] == 402
    assert_nothing_was_sent(rig)
    with pytest.raises(AttemptError, match="more new images"):
        door.gateway.state.raise_if_unfinished()


async def test_work_that_ends_at_a_refusal_of_ours_is_not_scored(rig):
    main = {"thread-id": "root"}
    tools = [{"type": "function", "function": {"name": "bash"}}]
    async with open_door(rig, "chat") as door:
        state = door.gateway.state
        await door.post("chat", tools=tools, headers=main)
        await door.post("chat", "From the shell.", web_search_options={})
        await door.http.get(f"{door.url}/v1/models", headers=main)
        state.raise_if_unfinished()
        await door.post("chat", tools=tools, headers=main, new_setting=1)
        with pytest.raises(AttemptError, match=r"last request.*new_setting"):
            state.raise_if_unfinished()
        await door.post("chat", tools=tools, headers=main)
        state.raise_if_unfinished()
