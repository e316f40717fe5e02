"""Anthropic's Messages."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import orjson

from vialscope.models.messages import (
    NOTHING,
    Content,
    Message,
    Reasoning,
    Receipt,
    Reply,
    Text,
    Tool,
    ToolUse,
)
from vialscope.models.model_info import ModelInfo
from vialscope.models.spec import OUTPUT_LIMITS
from vialscope.models.wire.protocol import (
    DEFAULT_SAMPLING,
    Assembler,
    ImageData,
    Json,
    ModelRequest,
    UnsupportedParameterError,
    Wire,
    add_piece,
    as_list,
    effort_of,
    present,
    schema_in,
    sendable,
    split_system,
    without,
)
from vialscope.models.wire.usage import anthropic_usage, believable, mapping, tier, word
from vialscope.records import StoredImage, ToolCall

# litellm's budget for each effort, on models from before `effort`.
_THINKING_BUDGETS = {"minimal": 1024, "low": 1024, "medium": 2048, "high": 4096, "xhigh": 8192, "max": 16384}

_OPENAI_ONLY = [
    "seed",
    "frequency_penalty",
    "presence_penalty",
    "logit_bias",
    "logprobs",
    "top_logprobs",
    "verbosity",
    "store",
    "stream_options",
]
_BETAS = {
    "speed": "fast-mode-2026-02-01",
    "context_management": "context-management-2025-06-27",
    "output_format": "structured-outputs-2025-11-13",
}
_TOOL_CHOICES = {"auto": "auto", "required": "any", "none": "none"}
_TIERS = {"auto": "auto", "default": "standard_only", "standard_only": "standard_only"}
_LOWEST_OUTPUT_LIMIT = 4096  # that any model has


class _AnthropicAssembler(Assembler):
    def __init__(self) -> None:
        self._blocks: dict[int, Json] = {}
        self.body: Json = {"type": "message", "content": [], "usage": {"input_tokens": 0, "output_tokens": 0}}

    def add(self, event: Json) -> None:
        match event:
            case {"type": "content_block_delta", "index": index, "delta": delta}:
                for key in delta.keys() & {"text", "thinking", "signature", "partial_json"}:
                    add_piece(self._blocks[index], key, delta[key])
                    self.has_output |= key != "signature" and bool(delta[key].strip())
            case {"type": "message_start", "message": message}:
                self.body["model"] = message.get("model")
                self._add_usage(message)
            case {"type": "content_block_start", "index": index, "content_block": block}:
                self._blocks[index] = block
                self.body["content"].append(block)
                self.has_output |= block["type"] == "tool_use"
            case {"type": "message_delta", "delta": delta}:
                self.body |= present(delta, ["stop_reason", "stop_details"])
                self._add_usage(event)
                self.usage_is_final = (event.get("usage") or {}).get("output_tokens") is not None
                self.has_whole_reply = "stop_reason" in self.body
            case {"type": "message_stop"}:
                self.has_ended = True

    def _add_usage(self, holder: Json) -> None:
        # The counts are cumulative, and a later event may leave some out, or give them as null or zero.
        self.body["usage"] |= {name: count for name, count in (holder.get("usage") or {}).items() if count}


class AnthropicWire(Wire):
    name = "anthropic"
    assembler = _AnthropicAssembler

    def path(self, model: str, *, stream: bool) -> str:
        return "/v1/messages"

    def headers(self, key: str, body: Json) -> dict[str, str]:
        betas = ",".join(beta for name, beta in _BETAS.items() if name in body)
        return without({"x-api-key": key, "anthropic-version": "2023-06-01", "anthropic-beta": betas or None})

    def _fixed_sampling(self, parameters: Json, model: ModelInfo) -> Json:
        return DEFAULT_SAMPLING if model.facts.get("supports_sampling_params") is False else {}

    def _translate(self, parameters: Json, model: ModelInfo) -> Iterator[Json]:
        choice: Any = {"type": "auto"}
        for name, value in without(parameters, ["parallel_tool_calls"]).items():
            yield (setting := _setting(name, value, model.facts))
            choice = setting.get("tool_choice", choice)
        if parameters.get("parallel_tool_calls") is False:
            if not isinstance(choice, dict):
                raise UnsupportedParameterError("tool_choice")
            yield {"tool_choice": choice | {"disable_parallel_tool_use": True}}

    def write_request(self, request: ModelRequest, model: ModelInfo) -> Json:
        system, turns = split_system(request.arranged_turns())
        messages: list[Json] = []
        for turn in turns:
            role, blocks = (
                ("assistant", _written_reply(turn))
                if isinstance(turn, Reply)
                else ("user", _written_message(turn))
            )
            if messages and messages[-1]["role"] == role:
                messages[-1]["content"] += blocks
            else:
                messages.append({"role": role, "content": blocks})
        # The protocol has no default for the limit.
        limit = model.facts.get("max_output_tokens") or _LOWEST_OUTPUT_LIMIT
        body: Json = {"model": model.name, "max_tokens": limit, "messages": messages}
        if system:
            body["system"] = list(map(_block, system))
        if request.tools:
            body["tools"] = [tool.declaration("input_schema") for tool in request.tools]
        return body

    def read_receipt(self, body: Json) -> Receipt:
        counts = mapping(body.get("usage"))
        return Receipt(
            usage=believable(anthropic_usage, counts),
            served_model=word(body.get("model")),
            served_tier=tier(counts.get("service_tier")),
            speed=word(counts.get("speed")),
            region=word(counts.get("inference_geo")),
            refusal_category=word(mapping(body.get("stop_details")).get("category")),
        )

    def read_reply(self, body: Json, tools: Sequence[Tool] = ()) -> Reply:
        reason, details = body.get("stop_reason"), body.get("stop_details") or {}
        explanation = ": ".join(filter(None, (details.get("category"), details.get("explanation"))))
        return Reply(
            content=tuple(_read_content(body["content"])),
            protocol=self.name,
            truncated=reason in ("max_tokens", "model_context_window_exceeded"),
            refusal=explanation if reason == "refusal" else None,
        )


def call_in(block: Json) -> ToolCall:
    # A stream keeps the arguments as the model wrote them.
    arguments = block.get("partial_json") or json.dumps(block["input"], ensure_ascii=False)
    return ToolCall(id=block["id"], name=block["name"], arguments=arguments)


def thinking_block(part: Reasoning) -> Json:
    fields = part.provider_fields
    return fields | {"thinking": part.text} if fields["type"] == "thinking" else fields


def _setting(name: str, value: Any, facts: Mapping[str, Any]) -> Json:
    match name, value:
        case _ if name in OUTPUT_LIMITS:
            return {"max_tokens": value}
        case "stop", _:
            return {"stop_sequences": as_list(value)}
        case "reasoning_effort", _:
            return _for_effort(effort_of(value), facts)
        case "thinking", dict():
            return _for_thinking(value, facts)
        case "response_format", dict() if schema_in(value):
            return {"output_config": {"format": {"type": "json_schema", "schema": schema_in(value)}}}
        case "tool_choice", {"function": {"name": tool}}:
            return {name: {"type": "tool", "name": tool}}
        case "tool_choice", str() if value in _TOOL_CHOICES:
            return {name: {"type": _TOOL_CHOICES[value]}}
        case "service_tier", str() if value in _TIERS:
            return {name: _TIERS[value]}
        case "user", _:
            return {"metadata": {"user_id": value}}
        case "cache_control_injection_points", _:
            return {"cache_control": {"type": "ephemeral"}}
        case _ if name not in (*_OPENAI_ONLY, "response_format", "service_tier"):
            return {name: value}
    raise UnsupportedParameterError(name)


def _for_effort(effort: Any, facts: Mapping[str, Any]) -> Json:
    if effort == "none":
        thinks = facts.get("thinking_always_on") or facts.get("thinking_on_by_default")
        return _for_thinking({"type": "disabled"}, facts) if thinks else {}
    if str(effort) not in _THINKING_BUDGETS:
        raise UnsupportedParameterError("reasoning_effort")
    # A model that the table lacks is a newer one.
    if facts and not facts.get("supports_adaptive_thinking"):
        return {"thinking": {"type": "enabled", "budget_tokens": _THINKING_BUDGETS[effort]}}
    return {
        "thinking": {"type": "adaptive", "display": "summarized"},
        "output_config": {"effort": "low" if effort == "minimal" else effort},
    }


def _for_thinking(thinking: Json, facts: Mapping[str, Any]) -> Json:
    takes_no_budget = facts.get("supports_adaptive_thinking") and not facts.get("supports_legacy_thinking")
    match thinking:
        case {"type": "disabled"} if facts.get("supports_between_tools_thinking"):
            return {"thinking": {"type": "between_tools"}}
        case {"type": "enabled", "budget_tokens": int(budget)} if takes_no_budget:
            efforts = ["medium", "high"] + ["xhigh"] * bool(facts.get("supports_xhigh_reasoning_effort"))
            effort = ["low", *(each for each in efforts if budget >= _THINKING_BUDGETS[each])][-1]
            adaptive = without(thinking, ["budget_tokens"]) | {"type": "adaptive"}
            return {"thinking": adaptive, "output_config": {"effort": effort}}
    return {"thinking": thinking}


def _block(part: str | StoredImage) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image", "source": {"type": "base64", "media_type": part.mime, "data": ImageData(part)}}


def _written_message(message: Message) -> list[Json]:
    blocks = list(map(_block, message.parts or (NOTHING,)))
    if message.role != "tool":
        return blocks
    return [{"type": "tool_result", "tool_use_id": message.tool_call_id, "content": blocks}]


def _written_reply(reply: Reply) -> list[Json]:
    blocks: list[Json] = []
    for part, _ in reply.content_for("anthropic"):
        if isinstance(part, ToolUse):
            name, arguments = sendable(part.call)
            blocks.append(
                {"type": "tool_use", "id": part.call.id, "name": name, "input": orjson.Fragment(arguments)}
            )
        elif isinstance(part, Reasoning):
            blocks.append(thinking_block(part))
        elif part.text.strip():
            blocks.append(_block(part.text))
    # A message may neither be empty nor end in thinking.
    return blocks if blocks and blocks[-1]["type"] in ("text", "tool_use") else [*blocks, _block(NOTHING)]


def _read_content(blocks: list[Json]) -> Iterator[Content]:
    for block in blocks:
        if block["type"] == "text":
            yield Text(text=block["text"])
        elif block["type"] == "tool_use":
            yield ToolUse(call=call_in(block))
        elif block["type"] in ("thinking", "redacted_thinking"):
            yield Reasoning(text=block.get("thinking", ""), provider_fields=without(block, ["thinking"]))
