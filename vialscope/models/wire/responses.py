"""OpenAI's Responses."""

import json
from collections.abc import Iterator, Sequence

from vialscope.models.errors import ProviderError
from vialscope.models.messages import NOTHING, Content, Message, Reasoning, Reply, Text, Tool, ToolUse
from vialscope.models.model_info import ModelInfo
from vialscope.models.spec import OUTPUT_LIMITS
from vialscope.models.wire.protocol import (
    FILTERED,
    Assembler,
    ImageData,
    Json,
    ModelRequest,
    UnsupportedParameterError,
    Wire,
    present,
    sendable,
    without,
)
from vialscope.records import StoredImage, ToolCall

_CALLS = ("function_call", "custom_tool_call", "tool_search_call")

_UNCHANGED = [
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
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_UNFINISHED = ("failed", "cancelled", "queued", "in_progress")


class _ResponsesAssembler(Assembler):
    def __init__(self) -> None:
        self.body: Json = {"output": []}

    def add(self, event: Json) -> None:
        match event:
            case {"type": str(kind), "delta": str(delta)} if kind != "response.refusal.delta":
                self.has_output |= bool(delta.strip())
            case {"type": "response.output_item.done", "item": item}:
                self.body["output"].append(item)
                self.has_output |= item["type"] in _CALLS
            case {"type": kind, "response": whole} if kind in _LAST_EVENTS:
                self.body = whole | {"output": whole.get("output") or self.body["output"]}
                self.has_whole_reply = self.has_ended = self.usage_is_final = True


class ResponsesWire(Wire):
    name = "responses"
    assembler = _ResponsesAssembler

    def path(self, model: str, *, stream: bool) -> str:
        return "/responses"

    def _translate(self, parameters: Json, model: ModelInfo) -> Iterator[Json]:
        for name, value in parameters.items():
            match name, value:
                case _ if name in _UNCHANGED:
                    yield {name: value}
                case _ if name in OUTPUT_LIMITS:
                    yield {"max_output_tokens": value}
                case "reasoning_effort", _:
                    yield {"reasoning": value if isinstance(value, dict) else {"effort": value}}
                case "verbosity", _:
                    yield {"text": {"verbosity": value}}
                case "response_format", {"type": kind}:
                    yield {"text": {"format": {"type": kind, **value.get("json_schema", {})}}}
                case "tool_choice", {"function": function}:
                    yield {name: {"type": "function", **function}}
                case "tool_choice", _:
                    yield {name: value}
                case _:
                    raise UnsupportedParameterError(name)

    def write_request(self, request: ModelRequest, model: ModelInfo) -> Json:
        items: list[Json] = []
        for turn in request.arranged_turns():
            if isinstance(turn, Reply):
                items += _written_reply(turn)
            elif turn.role == "tool":
                output = _written_content(turn, request.image_detail) if turn.images else turn.text
                items.append({"type": "function_call_output", "call_id": turn.tool_call_id, "output": output})
            else:
                content = _written_content(turn, request.image_detail)
                items.append({"type": "message", "role": turn.role, "content": content})
        body: Json = {"model": model.name, "input": items}
        if request.tools:
            # A strict schema, the default here, makes the model fill in every optional argument.
            body["tools"] = [
                {"type": "function", **tool.declaration(), "strict": False} for tool in request.tools
            ]
        return body

    def read_reply(self, body: Json, tools: Sequence[Tool] = ()) -> Reply:
        if body.get("status") in _UNFINISHED:
            raise ProviderError("outage", f"the reply's status is {body['status']!r}")
        parts = [part for item in body["output"] if item["type"] == "message" for part in item["content"]]
        refusal = next((part["refusal"] for part in parts if part["type"] == "refusal"), None)
        reason = (body.get("incomplete_details") or {}).get("reason")
        if body.get("status") == "incomplete" and reason not in ("content_filter", "max_output_tokens", None):
            raise ProviderError("outage", f"the reply ended with {reason!r}")
        return Reply(
            content=tuple(_read_content(body["output"])),
            protocol=self.name,
            truncated=body.get("status") == "incomplete" and reason != "content_filter",
            refusal=FILTERED if reason == "content_filter" else refusal,
        )


def call_in(item: Json) -> ToolCall:
    arguments = item.get("arguments", item.get("input", ""))
    return ToolCall(
        id=item["call_id"],
        name=item.get("name", "tool_search"),
        arguments=arguments if isinstance(arguments, str) else json.dumps(arguments),
    )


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
    for part, fields in reply.content_for("responses"):
        returned = fields if follows_reasoning else without(fields, ["id"])
        if isinstance(part, Reasoning):
            follows_reasoning = bool(fields.get("encrypted_content") or fields.get("content"))
            items += [{"type": "reasoning", "summary": [], **fields}] if follows_reasoning else []
        elif isinstance(part, ToolUse):
            name, arguments = sendable(part.call)
            items.append(
                {"type": "function_call", "call_id": part.call.id, "name": name, "arguments": arguments}
                | returned
            )
        else:
            items.append(_assistant_message(part.text) | returned)
    # Reasoning must be followed by what it led to.
    while items and items[-1]["type"] == "reasoning":
        items.pop()
    return items or [_assistant_message(NOTHING)]


def _assistant_message(text: str) -> Json:
    content = [{"type": "output_text", "text": text if text.strip() else NOTHING, "annotations": []}]
    return {"type": "message", "role": "assistant", "status": "completed", "content": content}


def _read_content(output: list[Json]) -> Iterator[Content]:
    for item in output:
        fields = present(item, ("id", "phase", "namespace"))
        if item["type"] == "reasoning":
            thoughts = item.get("content") or item.get("summary") or ()
            text = "\n".join(part["text"] for part in thoughts)
            yield Reasoning(text=text, provider_fields=without(item, ["type", "status"]))
        elif item["type"] == "message":
            yield Text(text="".join(part.get("text", "") for part in item["content"]), provider_fields=fields)
        elif item["type"] in _CALLS:
            yield ToolUse(call=call_in(item), provider_fields=fields)
