"""Anthropic's Messages."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from vialscope.models.gateway.apis import checks
from vialscope.models.gateway.traffic import (
    Api,
    InlineImage,
    Request,
    RequestMessage,
    Sampling,
    Speaker,
    ToolDeclaration,
)
from vialscope.models.messages import Reasoning, Reply, Text
from vialscope.models.wire.anthropic import call_in, thinking_block
from vialscope.models.wire.protocol import Json, as_object
from vialscope.records import Usage

_CONTENT = checks.words("model messages system tools metadata")
_PARAMETERS = checks.words(
    "stream max_tokens temperature top_p top_k stop_sequences tool_choice thinking output_config "
    "output_format context_management cache_control service_tier"
)
# Tools whose schemas Anthropic knows, but which the program runs.
_RUN_BY_THE_PROGRAM = re.compile(r"(bash|text_editor|computer|memory)_\d+")
_ATTRIBUTION = re.compile(r"x-anthropic-billing-header:.*")
_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class AnthropicApi(Api):
    name = "anthropic"
    path = "/v1/messages"
    last_event = b'event: message_stop\ndata: {"type": "message_stop"}\n\n'

    def read_request(self, body: Json) -> Request:
        checks.only(body, _CONTENT | _PARAMETERS, "a request")
        for edit in (body.get("context_management") or {}).get("edits", ()):
            if not edit["type"].startswith("clear_"):
                raise checks.unknown("a context edit", edit)
        reader = _MessageReader(body.get("tools") or [])
        if system := [block for block in _blocks(body.get("system") or []) if not _is_attribution(block)]:
            reader.add_message("system", system)
        for message in body["messages"]:
            checks.only(message, {"role", "content", "clear_at", "output_config"}, "a message")
            checks.only(message.get("output_config") or {}, {"effort"}, "a message's output_config")
            checks.one_of(message, "role", ["system", "user", "assistant"])
            reader.add_message(message["role"], message["content"])
        return Request(tuple(reader.items), tuple(reader.declarations.values()), _sampling(body))

    def write_reply(self, reply: Reply, declarations: Mapping[str, ToolDeclaration], model: str) -> Json:
        blocks: list[Json] = []
        if reply.reasoning and reply.protocol != self.name:
            blocks.append({"type": "thinking", "thinking": reply.reasoning, "signature": "translated"})
        for part, _ in reply.content_for(self.name):
            if isinstance(part, Reasoning):
                blocks.append(thinking_block(part))
            elif isinstance(part, Text):
                blocks.append({"type": "text", "text": part.text})
            else:
                call = part.call
                blocks.append(
                    {"type": "tool_use", "id": call.id, "name": call.name, "input": as_object(call.arguments)}
                )
        usage = reply.usage or Usage(input_tokens=0, output_tokens=0)  # this protocol can't say "unknown"
        fresh = usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens
        counts = (max(0, fresh), usage.output_tokens, usage.cached_tokens, usage.cache_write_tokens)
        reason = "tool_use" if reply.tool_calls else "max_tokens" if reply.truncated else "end_turn"
        return {
            "id": f"msg_{reply.call_id}",
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": blocks,
            "stop_reason": reason,
            "stop_sequence": None,
            "usage": dict(zip(_COUNTS, counts, strict=True)),
        }

    def _events(self, body: Json) -> Iterator[Json]:
        begun = {"content": [], "stop_reason": None, "usage": body["usage"] | {"output_tokens": 0}}
        yield {"type": "message_start", "message": body | begun}
        for index, block in enumerate(body["content"]):
            streamed = [key for key in ("text", "thinking", "signature", "input") if key in block]
            emptied = block | {key: type(block[key])() for key in streamed}
            yield {"type": "content_block_start", "index": index, "content_block": emptied}
            for key in streamed:
                delta = {"type": f"{key}_delta", key: block[key]}
                if key == "input":
                    delta = {"type": "input_json_delta", "partial_json": json.dumps(block[key])}
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        ending = {"stop_reason": body["stop_reason"], "stop_sequence": None}
        yield {"type": "message_delta", "delta": ending, "usage": body["usage"]}

    def write_error(self, message: str, *, too_long: bool = False) -> Json:
        if too_long and "prompt is too long" not in message:
            message = f"prompt is too long: {message}"
        return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}


class _MessageReader:
    """Reads messages in order, since they can add and remove tools."""

    def __init__(self, tools: list[Any]) -> None:
        self.items: list[RequestMessage] = []
        self._declared = {declaration.tool.name: declaration for declaration in map(_declaration, tools)}
        self.declarations = {
            tool["name"]: self._declared[tool["name"]] for tool in tools if not tool.get("defer_loading")
        }

    def add_message(self, speaker: Speaker, content: Any) -> None:
        parts, calls = [], []
        for block in _blocks(content):
            match block:
                case {"type": "tool_result", "tool_use_id": str(call_id)}:
                    result = tuple(map(self._part, _blocks(block.get("content") or [])))
                    self.items.append(
                        RequestMessage("tool", result, call_id=call_id, failed=bool(block.get("is_error")))
                    )
                case {"type": "tool_use"}:
                    calls.append(call_in(block))
                case {"type": "thinking" | "redacted_thinking"}:
                    pass
                case _:
                    parts.append(self._part(block))
        if parts or speaker == "assistant":
            self.items.append(RequestMessage(speaker, tuple(parts), tuple(calls)))

    def _part(self, block: Any) -> str | InlineImage:
        match block:
            case {"type": "text", "text": str(text)}:
                return text
            case {"type": "image", "source": {"type": "base64", "data": str(data)}}:
                return InlineImage(data)
            case {"type": "document", "source": {"type": "text", "data": str(text)}}:
                return text
            case {"type": "document", "source": {"type": "base64"}}:
                return checks.ATTACHMENT
            case {"type": "image" | "document"}:
                raise checks.fetched()
            case {"type": "tool_reference", "tool_name": str(name)} | {
                "type": "tool_addition",
                "tool": {"type": "tool_reference", "name": str(name)},
            }:
                if name in self._declared:
                    self.declarations[name] = self._declared[name]
                return f"The tool {name} can now be used."
            case {"type": "tool_removal", "tool": {"type": "tool_reference", "name": str(name)}}:
                self.declarations.pop(name, None)
                return f"The tool {name} can no longer be used."
        raise checks.unknown("content", block)


def _blocks(content: Any) -> Any:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _is_attribution(block: Json) -> bool:
    """Claude Code's first system block, which is for Anthropic's billing and no part of the prompt.

    It differs from one conversation to the next, so at another provider it would spoil the cache.
    """
    return block["type"] == "text" and bool(_ATTRIBUTION.fullmatch(block["text"]))


def _declaration(tool: Json) -> ToolDeclaration:
    kind = tool.get("type") or "custom"
    if kind != "custom" and not _RUN_BY_THE_PROGRAM.fullmatch(kind):
        raise checks.provider_tool(tool)
    declared = checks.declared_tool("" + tool["name"], tool, "input_schema")
    return ToolDeclaration(declared, built_in=kind != "custom")


def _sampling(body: Json) -> Sampling:
    output = body.get("output_config") or {}
    shape = output.get("format") or body.get("output_format")
    choice = body.get("tool_choice") or {}
    choices: Json = {"any": "required", "none": "none", "tool": checks.named_tool(choice.get("name", ""))}
    return Sampling(
        max_tokens=body.get("max_tokens"),
        temperature=body.get("temperature"),
        top_p=body.get("top_p"),
        stop=body.get("stop_sequences"),
        reasoning_effort=output.get("effort"),
        tool_choice=choices.get(choice.get("type", "auto")),
        response_format=shape
        and {"type": "json_schema", "json_schema": {"name": "reply", "schema": shape["schema"]}},
    )
