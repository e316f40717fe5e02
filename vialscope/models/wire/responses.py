"""OpenAI's Responses."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from vialscope.models.errors import ProviderError
from vialscope.models.messages import (
    Content,
    Message,
    Reasoning,
    Receipt,
    Reply,
    Text,
    Tool,
    ToolUse,
)
from vialscope.models.metering.estimates import OUTPUT_LIMITS
from vialscope.models.model_info import ModelInfo
from vialscope.models.providers import WireName
from vialscope.models.wire.chat import check_openai_sampling
from vialscope.models.wire.protocol import (
    NOTHING,
    ImageData,
    Json,
    ModelRequest,
    UnsupportedParameterError,
    content_of,
    merged,
    sendable,
    text_of,
    with_tool_images_moved,
    without,
)
from vialscope.models.wire.usage import openai_receipt
from vialscope.records import StoredImage, ToolCall

CALLS = ("function_call", "custom_tool_call", "tool_search_call")

_SAME = [
    "stream",
    "temperature",
    "top_p",
    "top_logprobs",
    "service_tier",
    "parallel_tool_calls",
    "store",
    "truncation",
    "include",
    "reasoning",
    "text",
    "user",
    "metadata",
    "safety_identifier",
    "prompt_cache_key",
    "prompt_cache_retention",
]
_UNFINISHED = ("failed", "cancelled", "queued", "in_progress")


class ResponsesWire:
    name: WireName = "responses"

    def path(self, model: str, *, stream: bool) -> str:
        return "/responses"

    def headers(self, key: str, body: Json) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"}

    def settings(self, parameters: Mapping[str, Any], model: ModelInfo) -> Json:
        check_openai_sampling(parameters, model)
        settings: Json = {}
        for name, value in parameters.items():
            settings = merged(settings, _setting(name, value))
        return settings

    def write_request(self, request: ModelRequest, model: ModelInfo) -> Json:
        items: list[Json] = []
        for turn in (
            request.turns if request.images_in_tool_results else with_tool_images_moved(request.turns)
        ):
            if isinstance(turn, Reply):
                items += _written_reply(turn)
            elif turn.role == "tool":
                has_images = not all(isinstance(part, str) for part in turn.parts)
                output = _written_content(turn, request.image_detail) if has_images else text_of(turn)
                items.append({"type": "function_call_output", "call_id": turn.tool_call_id, "output": output})
            else:
                content = _written_content(turn, request.image_detail)
                items.append({"type": "message", "role": turn.role, "content": content})
        body: Json = {"model": model.name, "input": items}
        if request.tools:
            # A strict schema, the default here, makes the model fill in every optional argument.
            body["tools"] = [
                {"type": "function", "name": tool.name, "description": tool.description}
                | {"parameters": dict(tool.parameters), "strict": False}
                for tool in request.tools
            ]
        return body

    def assembler(self) -> "_ResponsesAssembler":
        return _ResponsesAssembler()

    def read_receipt(self, body: Json) -> Receipt:
        return openai_receipt(body)

    def read_reply(self, body: Json, tools: Sequence[Tool] = ()) -> Reply:
        if body.get("status") in _UNFINISHED:
            raise ProviderError("outage", f"the reply's status is {body['status']!r}")
        parts = [part for item in body["output"] if item["type"] == "message" for part in item["content"]]
        refusal = next((part["refusal"] for part in parts if part["type"] == "refusal"), None)
        reason = (body.get("incomplete_details") or {}).get("reason")
        if body.get("status") == "incomplete" and reason not in ("content_filter", "max_output_tokens", None):
            raise ProviderError("outage", f"the reply ended with {reason!r}")
        return Reply(
            content=tuple(_content(body["output"])),
            protocol=self.name,
            truncated=body.get("status") == "incomplete" and reason != "content_filter",
            refusal="stopped by the provider's filter" if reason == "content_filter" else refusal,
        )


def call_in(item: Json) -> ToolCall:
    arguments = item.get("arguments", item.get("input", ""))
    return ToolCall(
        id=item["call_id"],
        name=item.get("name", "tool_search"),
        arguments=arguments if isinstance(arguments, str) else json.dumps(arguments),
    )


def _setting(name: str, value: Any) -> Json:
    match name, value:
        case _ if name in _SAME:
            return {name: value}
        case _ if name in OUTPUT_LIMITS:
            return {"max_output_tokens": value}
        case "reasoning_effort", _:
            return {"reasoning": value if isinstance(value, dict) else {"effort": value}}
        case "verbosity", _:
            return {"text": {"verbosity": value}}
        case "response_format", {"type": kind}:
            return {"text": {"format": {"type": kind, **value.get("json_schema", {})}}}
        case "tool_choice", {"function": function}:
            return {name: {"type": "function", **function}}
        case "tool_choice", _:
            return {name: value}
    raise UnsupportedParameterError(name)


def _written_content(message: Message, detail: str | None) -> list[Json]:
    def part(item: str | StoredImage) -> Json:
        if isinstance(item, str):
            return {"type": "input_text", "text": item}
        return {"type": "input_image", "image_url": ImageData(item, as_url=True), "detail": detail or "auto"}

    return list(map(part, message.parts or (NOTHING,)))


def _written_reply(reply: Reply) -> list[Json]:
    """The provider stores nothing, so it takes only reasoning that carries its own content.

    The id of any other item ties it to the reasoning before it, so the two go back together or not at all.
    """
    items: list[Json] = []
    follows_reasoning = False
    for part, fields in content_of(reply, "responses"):
        own = fields if follows_reasoning else without(fields, ["id"])
        if isinstance(part, Reasoning):
            follows_reasoning = bool(fields.get("encrypted_content") or fields.get("content"))
            items += [{"type": "reasoning", "summary": [], **fields}] if follows_reasoning else []
        elif isinstance(part, ToolUse):
            name, arguments = sendable(part.call)
            items.append(
                {"type": "function_call", "call_id": part.call.id, "name": name, "arguments": arguments} | own
            )
        else:
            items.append(_said(part.text) | own)
    # Reasoning must be followed by what it led to.
    while items and items[-1]["type"] == "reasoning":
        items.pop()
    return items or [_said(NOTHING)]


def _said(text: str) -> Json:
    content = [{"type": "output_text", "text": text if text.strip() else NOTHING, "annotations": []}]
    return {"type": "message", "role": "assistant", "status": "completed", "content": content}


def _content(output: list[Json]) -> Iterator[Content]:
    for item in output:
        fields = {name: item[name] for name in ("id", "phase", "namespace") if item.get(name)}
        if item["type"] == "reasoning":
            thoughts = item.get("content") or item.get("summary") or ()
            text = "\n".join(part["text"] for part in thoughts)
            yield Reasoning(text=text, provider_fields=without(item, ["type", "status"]))
        elif item["type"] == "message":
            yield Text(text="".join(part.get("text", "") for part in item["content"]), provider_fields=fields)
        elif item["type"] in CALLS:
            yield ToolUse(call=call_in(item), provider_fields=fields)


class _ResponsesAssembler:
    def __init__(self) -> None:
        self.body: Json = {"output": []}
        self.has_output = self.has_whole_reply = self.has_ended = self.usage_is_final = False

    def add(self, event: Json) -> None:
        match event:
            case {"type": str(kind), "delta": str(delta)} if kind != "response.refusal.delta":
                self.has_output |= bool(delta.strip())
            case {"type": "response.output_item.done", "item": item}:
                self.body["output"].append(item)
                self.has_output |= item["type"] in CALLS
            case {
                "type": "response.completed" | "response.incomplete" | "response.failed",
                "response": whole,
            }:
                self.body = whole | {"output": whole.get("output") or self.body["output"]}
                self.has_whole_reply = self.has_ended = self.usage_is_final = True
