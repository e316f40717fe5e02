"""OpenAI's chat completions, which most other providers speak too."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

from vialscope.models.gateway.apis import checks
from vialscope.models.gateway.traffic import (
    Api,
    InlineImage,
    Request,
    RequestMessage,
    Sampling,
    ToolDeclaration,
)
from vialscope.models.messages import Reply
from vialscope.models.wire.protocol import Json
from vialscope.models.wire.usage import written_usage
from vialscope.records import ToolCall

_CONTENT = checks.words("model messages tools metadata user safety_identifier prompt_cache_key")
_PARAMETERS = checks.words(
    "stream stream_options max_tokens max_completion_tokens temperature top_p top_k seed stop n "
    "tool_choice parallel_tool_calls response_format reasoning_effort verbosity frequency_penalty "
    "presence_penalty logit_bias logprobs top_logprobs store service_tier thinking enable_thinking "
    "chat_template_args"
)
_MESSAGE = checks.words(
    "role content name tool_calls tool_call_id refusal annotations cache_control extra_content reasoning "
    "reasoning_content reasoning_details thinking_blocks provider_specific_fields"
)


class ChatApi(Api):
    name = "chat"
    path = "/v1/chat/completions"
    last_event = b"data: [DONE]\n\n"

    def read_request(self, body: Json) -> Request:
        checks.only(body, _CONTENT | _PARAMETERS, "a request")
        checks.one_of(body, "n", [1])
        checks.one_of(body, "service_tier", ["auto", "default"])
        choice = body.get("tool_choice")
        if isinstance(choice, dict) and choice.get("type") != "function":
            raise checks.provider_tool(choice)
        shared = {key: body.get(key) for key in Sampling.model_fields}
        shared["max_tokens"] = body.get("max_completion_tokens") or body.get("max_tokens")
        return Request(
            tuple(map(_item, body["messages"])),
            tuple(map(_declaration, body.get("tools") or ())),
            Sampling(**shared),
        )

    def write_reply(self, reply: Reply, declarations: Mapping[str, ToolDeclaration], model: str) -> Json:
        message: Json = {"role": "assistant", "content": reply.text or None}
        if reply.reasoning:
            message["reasoning_content"] = reply.reasoning
        if reply.tool_calls:
            message["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": call.arguments},
                }
                for call in reply.tool_calls
            ]
        reason = "tool_calls" if reply.tool_calls else "length" if reply.truncated else "stop"
        body = {
            "id": f"chatcmpl-{reply.call_id}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": model,
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        }
        if reply.usage:
            body["usage"] = written_usage(reply.usage, "prompt", "completion")
        return body

    def _events(self, body: Json) -> Iterator[Json]:
        head = {key: body[key] for key in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
        choice = body["choices"][0]
        delta = dict(choice["message"])
        if "tool_calls" in delta:
            delta["tool_calls"] = [{"index": index, **call} for index, call in enumerate(delta["tool_calls"])]
        yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        ending = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
        yield head | {"choices": [ending], "usage": body.get("usage")}


def _item(message: Json) -> RequestMessage:
    checks.only(message, _MESSAGE, "a message")
    content = message.get("content") or ()
    parts = (content,) if isinstance(content, str) else tuple(map(_part, content))
    match message:
        case {"role": "system" | "developer"}:
            return RequestMessage("system", parts)
        case {"role": "user"}:
            return RequestMessage("user", parts)
        case {"role": "assistant"}:
            return RequestMessage("assistant", parts, _calls(message))
        case {"role": "tool", "tool_call_id": str(call_id)}:
            return RequestMessage("tool", parts, call_id=call_id)
    raise checks.unknown("a message", {"type": message.get("role")})


def _part(part: Any) -> str | InlineImage:
    checks.only(part, {"type", part["type"], "cache_control"}, "a part of a message")
    match part:
        case {"type": "text", "text": str(text)} | {"type": "refusal", "refusal": str(text)}:
            return text
        case {"type": "image_url", "image_url": {"url": url}}:
            return checks.inline_image(url)
        case {"type": "file", "file": dict(file)}:
            return checks.inline_file(file)
    raise checks.unknown("content", part)


def _declaration(tool: Any) -> ToolDeclaration:
    match tool:
        case {"type": "function", "function": {"name": str(name)} as function}:
            checks.only(tool, {"type", "function", "cache_control"}, "a tool")
            return ToolDeclaration(checks.declared_tool(name, function))
    raise checks.provider_tool(tool)


def _calls(message: Json) -> tuple[ToolCall, ...]:
    return tuple(
        ToolCall(
            id=call.get("id") or "",
            name=call["function"].get("name") or "",
            arguments=call["function"].get("arguments") or "",
        )
        for call in message.get("tool_calls") or ()
    )
