"""OpenAI's chat completions, which most other providers speak too."""

import time
from collections.abc import Iterator, Mapping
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


class Chat:
    name: WireName = "chat"
    path = "/v1/chat/completions"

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
            tuple(map(_offer, body.get("tools") or ())),
            Sampling(**shared),
        )

    def assembler(self) -> "_Assembler":
        return _Assembler()

    def read_answer(self, body: Json) -> Answer:
        choice = body["choices"][0]
        message = choice["message"]
        if choice.get("finish_reason") == "error":
            raise ValueError("the reply ended with an error")
        text, reasoning = _spoken(message)
        return Answer(
            text=text or message.get("refusal") or "",
            reasoning=reasoning,
            calls=_calls(message),
            refused=bool(message.get("refusal")) or choice.get("finish_reason") == "content_filter",
            truncated=choice.get("finish_reason") == "length",
        )

    def write_answer(
        self, answer: Answer, offers: Mapping[str, ToolDeclaration], model: str, number: int
    ) -> Json:
        message: Json = {"role": "assistant", "content": answer.text or None}
        if answer.reasoning:
            message["reasoning_content"] = answer.reasoning
        if answer.calls:
            message["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": call.arguments},
                }
                for call in answer.calls
            ]
        reason = "tool_calls" if answer.calls else "length" if answer.truncated else "stop"
        body = {
            "id": f"chatcmpl-{number}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": model,
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        }
        if usage := answer.usage:
            body["usage"] = {
                "prompt_tokens": usage.input_tokens,
                "completion_tokens": usage.output_tokens,
                "total_tokens": usage.input_tokens + usage.output_tokens,
                "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
                "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens or 0},
            }
        return body

    def write_events(self, body: Json) -> Iterator[Json]:
        head = {key: body[key] for key in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
        choice = body["choices"][0]
        delta = dict(choice["message"])
        if "tool_calls" in delta:
            delta["tool_calls"] = [{"index": index, **call} for index, call in enumerate(delta["tool_calls"])]
        yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        ending = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
        yield head | {"choices": [ending], "usage": body.get("usage")}

    def write_error(self, message: str, *, too_long: bool = False) -> Json:
        return checks.openai_error(message, too_long)


def _item(message: Json) -> Item:
    checks.only(message, _MESSAGE, "a message")
    content = message.get("content") or ()
    parts = (content,) if isinstance(content, str) else tuple(map(_part, content))
    match message:
        case {"role": "system" | "developer"}:
            return Item("system", parts)
        case {"role": "user"}:
            return Item("user", parts)
        case {"role": "assistant"}:
            return Item("assistant", parts, _calls(message))
        case {"role": "tool", "tool_call_id": str(call_id)}:
            return Item("tool", parts, call_id=call_id)
    raise checks.unknown("a message", {"type": message.get("role")})


def _part(part: Any) -> str | Image:
    checks.only(part, {"type", part["type"], "cache_control"}, "a part of a message")
    match part:
        case {"type": "text", "text": str(text)} | {"type": "refusal", "refusal": str(text)}:
            return text
        case {"type": "image_url", "image_url": {"url": url}}:
            return checks.inline_image(url)
        case {"type": "file", "file": dict(file)}:
            return checks.inline_file(file)
    raise checks.unknown("content", part)


def _offer(tool: Any) -> ToolDeclaration:
    match tool:
        case {"type": "function", "function": {"name": str(name)} as function}:
            checks.only(tool, {"type", "function", "cache_control"}, "a tool")
            schema = dict(function.get("parameters") or checks.NO_ARGUMENTS)
            return ToolDeclaration(Tool(name, str(function.get("description") or ""), schema))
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


def _spoken(message: Json) -> tuple[str, str]:
    """A message's or a delta's text and reasoning. Mistral sends both as a list of parts."""
    content = message.get("content") or ""
    reasoning = message.get("reasoning_content") or message.get("reasoning") or ""
    if isinstance(content, list):
        reasoning += "".join(piece["text"] for part in content for piece in part.get("thinking", ()))
        content = "".join(part.get("text", "") for part in content)
    return "" + content, "" + reasoning


class _Assembler:
    def __init__(self) -> None:
        self._message: Json = {"content": "", "reasoning_content": "", "refusal": "", "tool_calls": []}
        self._choice: Json = {"message": self._message}
        self._calls: dict[Any, Json] = {}
        self.body: Json = {"choices": [self._choice]}
        self.has_output = self.is_closing = self.is_complete = self.usage_is_final = False

    def add(self, event: Json) -> None:
        for choice in event.get("choices") or ():
            self._add_delta(choice.get("delta") or {})
            if choice.get("finish_reason"):
                self._choice["finish_reason"] = choice["finish_reason"]
                self.is_closing = True
            if choice.get("usage"):  # where Moonshot puts it
                self.body["usage"] = choice["usage"]
        if event.get("usage"):
            self.body["usage"] = event["usage"]

    def _add_delta(self, delta: Json) -> None:
        text, reasoning = _spoken(delta)
        self._message["content"] += text
        self._message["reasoning_content"] += reasoning
        self._message["refusal"] += delta.get("refusal") or ""
        for piece in delta.get("tool_calls") or ():
            place = piece.get("index", piece.get("id"))
            if place not in self._calls:
                self._calls[place] = {"id": "", "function": {"name": "", "arguments": ""}}
                self._message["tool_calls"].append(self._calls[place])
            call, function = self._calls[place], piece.get("function") or {}
            call["id"] = call["id"] or piece.get("id")
            call["function"]["name"] = call["function"]["name"] or function.get("name")
            call["function"]["arguments"] += function.get("arguments") or ""
        self.has_output |= bool(text.strip() or reasoning.strip() or self._calls)
