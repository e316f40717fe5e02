"""OpenAI's Responses."""

import json
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from vialscope.models.gateway.traffic import (
    Answer,
    Image,
    Item,
    Json,
    Request,
    Sampling,
    ToolDeclaration,
    WireName,
)
from vialscope.models.messages import Tool
from vialscope.models.wire import checks
from vialscope.records import ToolCall

_CONTENT = checks.words(
    "model input instructions tools metadata client_metadata user safety_identifier prompt_cache_key"
)
# Not previous_response_id, conversation or prompt: they bring in text that the gateway never saw.
_PARAMETERS = checks.words(
    "stream stream_options max_output_tokens temperature top_p top_logprobs tool_choice "
    "parallel_tool_calls reasoning text store include truncation service_tier prompt_cache_retention"
)
_CALLS = ("function_call", "custom_tool_call", "tool_search_call")
_TAKES_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}


class Responses:
    name: WireName = "responses"
    path = "/v1/responses"

    def read_request(self, body: Json) -> Request:
        checks.only(body, _CONTENT | _PARAMETERS, "a request")
        checks.one_of(body, "service_tier", ["auto", "default"])
        given = body["input"]
        given = [{"role": "user", "content": given}] if isinstance(given, str) else given
        offers = list(_offers(body.get("tools") or ()))
        items = []
        if instructions := body.get("instructions"):
            items.append(Item("system", ("" + instructions,)))
        for entry in given:
            offers += _offers(entry.get("tools") or ())
            if entry.get("type") == "additional_tools":
                continue
            item = _item(entry)
            # One reply comes back as several entries.
            if items and item.speaker == items[-1].speaker == "assistant":
                earlier = items.pop()
                item = Item("assistant", earlier.parts + item.parts, earlier.calls + item.calls)
            items.append(item)
        return Request(tuple(items), tuple(offers), _sampling(body))

    def assembler(self) -> "_Assembler":
        return _Assembler()

    def read_answer(self, body: Json) -> Answer:
        if body.get("status") == "failed":
            raise ValueError("the reply ended with an error")
        parts = [part for item in body["output"] if item["type"] == "message" for part in item["content"]]
        thoughts = [
            part["text"]
            for item in body["output"]
            if item["type"] == "reasoning"
            for part in item.get("content") or item.get("summary") or ()
        ]
        reason = (body.get("incomplete_details") or {}).get("reason")
        return Answer(
            text="\n".join(part.get("text") or part.get("refusal") or "" for part in parts),
            reasoning="\n".join(thoughts),
            calls=tuple(_call(item) for item in body["output"] if item["type"] in _CALLS),
            refused=reason == "content_filter" or any(part["type"] == "refusal" for part in parts),
            truncated=reason == "max_output_tokens",
        )

    def write_answer(
        self, answer: Answer, offers: Mapping[str, ToolDeclaration], model: str, number: int
    ) -> Json:
        output: list[Json] = []
        if answer.reasoning:
            summary = [{"type": "summary_text", "text": answer.reasoning}]
            output.append({"type": "reasoning", "id": f"rs_{number}", "summary": summary})
        if answer.text:
            content = [{"type": "output_text", "text": answer.text, "annotations": []}]
            message = {"type": "message", "id": f"msg_{number}", "role": "assistant", "status": "completed"}
            output.append(message | {"content": content})
        output += [_written_call(call, offers.get(call.name)) for call in answer.calls]
        usage = answer.usage and {
            "input_tokens": answer.usage.input_tokens,
            "output_tokens": answer.usage.output_tokens,
            "total_tokens": answer.usage.input_tokens + answer.usage.output_tokens,
            "input_tokens_details": {"cached_tokens": answer.usage.cached_tokens},
            "output_tokens_details": {"reasoning_tokens": answer.usage.reasoning_tokens or 0},
        }
        cut = answer.truncated and not answer.calls
        return {
            "id": f"resp_{number}",
            "object": "response",
            "created_at": int(time.time()),
            "model": model,
            "status": "incomplete" if cut else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
            "output": output,
            "usage": usage,
        }

    def write_events(self, body: Json) -> Iterator[Json]:
        begun: Json = body | {
            "status": "in_progress",
            "output": [],
            "usage": None,
            "incomplete_details": None,
        }
        events: list[tuple[str, Json]] = [("created", {"response": begun})]
        for index, item in enumerate(body["output"]):
            emptied = {
                key: type(item[key])() for key in ("summary", "content", "arguments", "input") if key in item
            }
            place = {"output_index": index, "item_id": item["id"]}
            events.append(("output_item.added", place | {"item": item | emptied}))
            events += [(name, place | fields) for name, fields in _filling(item)]
            events.append(("output_item.done", place | {"item": item}))
        events.append((body["status"], {"response": body}))
        for number, (name, fields) in enumerate(events):
            yield {"type": f"response.{name}", "sequence_number": number, **fields}

    def write_error(self, message: str, *, too_long: bool = False) -> Json:
        return checks.openai_error(message, too_long)


def _item(entry: Json) -> Item:
    match entry.get("type", "message"), entry:
        case "message", {"role": "system" | "developer", "content": content}:
            return Item("system", _parts(content))
        case ("message", {"role": "user", "content": content}) | ("agent_message", {"content": content}):
            return Item("user", _parts(content))
        case "message", {"role": "assistant", "content": content}:
            return Item("assistant", _parts(content))
        case "reasoning", _:
            return Item("assistant")
        case ("function_call" | "custom_tool_call", _) | ("tool_search_call", {"execution": "client"}):
            return Item("assistant", calls=(_call(entry),))
        case "function_call_output" | "custom_tool_call_output", {"call_id": str(call_id), "output": output}:
            return Item("tool", _parts(output), call_id=call_id)
        case "tool_search_output", {"call_id": str(call_id), "tools": tools}:
            names = ", ".join(offer.tool.name for offer in _offers(tools))
            return Item("tool", (f"Tools found: {names}",), call_id=call_id)
    raise checks.unknown("an input item", entry)


def _parts(content: Any) -> tuple[str | Image, ...]:
    return (content,) if isinstance(content, str) else tuple(map(_part, content or ()))


def _part(part: Any) -> str | Image:
    match part:
        case {"type": "input_text" | "output_text", "text": str(text)} | {
            "type": "refusal",
            "refusal": str(text),
        }:
            return text
        case {"type": "encrypted_content", "encrypted_content": str(text)}:
            return text  # one Codex agent's message to another, which only OpenAI's own models encrypt
        case {"type": "input_image"} if not part.get("file_id"):
            return checks.inline_image(part.get("image_url"))
        case {"type": "input_file"}:
            return checks.inline_file(part)
    raise checks.unknown("content", part)


def _offers(tools: Iterable[Any], namespace: str | None = None) -> Iterator[ToolDeclaration]:
    for tool in tools:
        description = str(tool.get("description") or "")
        schema = dict(tool.get("parameters") or checks.NO_ARGUMENTS)
        match tool:
            case {"type": "namespace", "name": str(name), "tools": members}:
                yield from _offers(members, name)
            case {"type": "function", "name": str(name)}:
                yield ToolDeclaration(Tool(name, description, schema), namespace)
            case {"type": "custom", "name": str(name)}:
                if grammar := (tool.get("format") or {}).get("definition"):
                    description += f"\n\nPut the text in `input`. It must follow this grammar:\n{grammar}"
                yield ToolDeclaration(Tool(name, description, _TAKES_TEXT), namespace, freeform=True)
            case {"type": "tool_search", "execution": "client"}:
                yield ToolDeclaration(Tool("tool_search", description, schema), finds_tools=True)
            case _:
                raise checks.provider_tool(tool)


def _sampling(body: Json) -> Sampling:
    choice = body.get("tool_choice")
    if isinstance(choice, dict):
        if choice.get("type") not in ("function", "custom"):
            raise checks.provider_tool(choice)
        choice = checks.named_tool(choice["name"])
    shape = dict((body.get("text") or {}).get("format") or {})
    kind = shape.pop("type", "text")
    return Sampling(
        max_tokens=body.get("max_output_tokens"),
        temperature=body.get("temperature"),
        top_p=body.get("top_p"),
        reasoning_effort=(body.get("reasoning") or {}).get("effort"),
        tool_choice=choice,
        response_format=None if kind == "text" else {"type": kind} | ({kind: shape} if shape else {}),
    )


def _call(item: Json) -> ToolCall:
    arguments = item.get("arguments", item.get("input", ""))
    return ToolCall(
        id=item["call_id"],
        name=item.get("name", "tool_search"),
        arguments=arguments if isinstance(arguments, str) else json.dumps(arguments),
    )


def _written_call(call: ToolCall, offer: ToolDeclaration | None) -> Json:
    item = {"id": f"fc_{call.id}", "call_id": call.id, "name": call.name, "status": "completed"}
    if offer and offer.finds_tools:
        del item["name"]
        return item | {
            "type": "tool_search_call",
            "execution": "client",
            "arguments": checks.as_object(call.arguments),
        }
    if offer and offer.namespace:
        item |= {"name": offer.tool.name, "namespace": offer.namespace}
    if offer and offer.freeform:
        return item | {"type": "custom_tool_call", "input": call.arguments}
    return item | {"type": "function_call", "arguments": call.arguments}


def _filling(item: Json) -> list[tuple[str, Json]]:
    """The events between an item's `added` and its `done`."""
    if item["type"] == "tool_search_call":
        return []
    if item["type"] == "function_call":
        return [("function_call_arguments.delta", {"delta": item["arguments"]})]
    if item["type"] == "custom_tool_call":
        return [("custom_tool_call_input.delta", {"delta": item["input"]})]
    if item["type"] == "reasoning":
        part, place, holder, text = (
            item["summary"][0],
            "summary_index",
            "reasoning_summary_part",
            "reasoning_summary_text",
        )
    else:
        part, place, holder, text = item["content"][0], "content_index", "content_part", "output_text"
    return [
        (f"{holder}.added", {place: 0, "part": part | {"text": ""}}),
        (f"{text}.delta", {place: 0, "delta": part["text"], "logprobs": []}),
        (f"{text}.done", {place: 0, "text": part["text"], "logprobs": []}),
        (f"{holder}.done", {place: 0, "part": part}),
    ]


class _Assembler:
    def __init__(self) -> None:
        self.body: Json = {"output": []}
        self.has_output = self.is_closing = self.is_complete = self.usage_is_final = False

    def add(self, event: Json) -> None:
        match event:
            case {"type": "response.output_item.done", "item": item}:
                self.body["output"].append(item)
                self.has_output |= item["type"] in _CALLS
            case {
                "type": "response.completed" | "response.incomplete" | "response.failed",
                "response": whole,
            }:
                self.body = whole | {"output": whole.get("output") or self.body["output"]}
                self.is_closing = self.is_complete = self.usage_is_final = True
            case {"type": str(kind), "delta": str(delta)} if kind != "response.refusal.delta":
                self.has_output |= bool(delta.strip())
