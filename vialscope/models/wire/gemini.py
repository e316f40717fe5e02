"""Gemini's generateContent, which takes a field's name in either spelling."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import orjson

from vialscope.models.errors import Fault, ProviderError
from vialscope.models.messages import NOTHING, Content, Reasoning, Receipt, Reply, Text, Tool, ToolUse
from vialscope.models.model_info import ModelInfo
from vialscope.models.spec import OUTPUT_LIMITS
from vialscope.models.wire.protocol import (
    DEFAULT_SAMPLING,
    FILTERED,
    Assembler,
    ImageData,
    Json,
    ModelRequest,
    UnsupportedParameterError,
    Wire,
    add_piece,
    as_list,
    effort_of,
    failed_call,
    present,
    schema_in,
    sendable,
    split_system,
    without,
)
from vialscope.models.wire.usage import believable, gemini_usage, mapping, tier, word
from vialscope.records import StoredImage, ToolCall

_GENERATION = [
    "temperature",
    "top_p",
    "top_k",
    "seed",
    "frequency_penalty",
    "presence_penalty",
    "stop_sequences",
    "response_mime_type",
    "response_schema",
    "response_json_schema",
    "media_resolution",
    "mediaResolution",
    "thinkingConfig",
]
_TOOL_MODES = {"auto": "AUTO", "required": "ANY", "none": "NONE"}
_TIERS = {"default": "standard", "auto": "standard"}
# litellm's budget for each effort, on models from before thinking levels.
_BUDGETS = {"none": 0, "disable": 0, "low": 1024, "medium": 2048, "high": 4096}
_LEAST_BUDGETS = {"flash-lite": 512, "flash": 1, "": 128}
_BAD_CALLS = ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL")
_FILTER_REASONS = re.compile("SAFETY|PROHIBITED|BLOCKLIST|SPII|RECITATION|LANGUAGE|^OTHER$")
_UNSIGNED = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="  # Google's stand-in, for a call it didn't make


class _GeminiAssembler(Assembler):
    """Its stream has no last event, so it ends with the connection."""

    def __init__(self) -> None:
        self._parts: list[Json] = []
        self._candidate: Json = {"content": {"parts": self._parts}}
        self.body: Json = {"candidates": [self._candidate]}

    def add(self, event: Json) -> None:
        self.body |= without(event, ["candidates"])
        for candidate in event.get("candidates") or ():
            self._candidate |= without(candidate, ["content"])
            for part in (candidate.get("content") or {}).get("parts") or ():
                self._add_part(part)
        self.has_whole_reply = bool(self._candidate.get("finishReason") or _filter_in(self.body))
        self.usage_is_final |= self.has_whole_reply and "usageMetadata" in event

    def _add_part(self, part: Json) -> None:
        """Pieces of text are joined, as in a plain reply. Their signature comes last, on an empty piece."""
        last = self._parts[-1] if self._parts else {}
        continues = "text" in part and "text" in last and part.get("thought") == last.get("thought")
        if continues and not ("thoughtSignature" in last and "thoughtSignature" in part):
            add_piece(last, "text", part["text"])
            last |= without(part, ["text"])
        else:
            self._parts.append(part)
        self.has_output |= bool(part.get("text") or "functionCall" in part)


class GeminiWire(Wire):
    name = "gemini"
    assembler = _GeminiAssembler
    tier_header = "x-gemini-service-tier"

    def path(self, model: str, *, stream: bool) -> str:
        return f"/models/{model}:{'streamGenerateContent?alt=sse' if stream else 'generateContent'}"

    def headers(self, key: str, body: Json) -> dict[str, str]:
        return {"x-goog-api-key": key}

    def _fixed_sampling(self, parameters: Json, model: ModelInfo) -> Json:
        return dict.fromkeys(DEFAULT_SAMPLING) if model.facts.get("supports_sampling_params") is False else {}

    def _translate(self, parameters: Json, model: ModelInfo) -> Iterator[Json]:
        for name, value in without(parameters, ["stream"]).items():  # the path says whether to stream
            match name, value:
                case "service_tier", str():
                    yield {"serviceTier": _TIERS.get(value, value)}
                case "safety_settings", _:
                    yield {"safetySettings": value}
                case "tool_choice", {"function": {"name": tool}}:
                    yield {
                        "toolConfig": {
                            "functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": [tool]}
                        }
                    }
                case "tool_choice", str() if value in _TOOL_MODES:
                    yield {"toolConfig": {"functionCallingConfig": {"mode": _TOOL_MODES[value]}}}
                case _:
                    yield {"generationConfig": _generation_setting(name, value, model)}

    def write_request(self, request: ModelRequest, model: ModelInfo) -> Json:
        system, turns = split_system(request.arranged_turns(takes_tool_images=not _is_before_3(model)))
        contents: list[Json] = []
        calls: dict[str | None, Json] = {}
        for turn in turns:
            if isinstance(turn, Reply):
                contents.append({"role": "model", "parts": _written_reply(turn, calls)})
            elif turn.role == "tool":
                result = calls[turn.tool_call_id] | {"response": {"content": turn.text}}
                if turn.images:
                    result["parts"] = list(map(_part, turn.images))
                # The results of one reply's calls make one message.
                if contents[-1]["role"] == "model":
                    contents.append({"role": "user", "parts": []})
                contents[-1]["parts"].append({"functionResponse": result})
            else:
                contents.append({"role": "user", "parts": list(map(_part, turn.parts or (NOTHING,)))})
        body: Json = {"contents": contents}
        if system:
            body["systemInstruction"] = {"parts": list(map(_part, system))}
        if request.tools:
            declarations = [tool.declaration("parametersJsonSchema") for tool in request.tools]
            body["tools"] = [{"functionDeclarations": declarations}]
        if request.image_detail not in (None, "auto"):
            body["generationConfig"] = {"mediaResolution": f"MEDIA_RESOLUTION_{request.image_detail}".upper()}
        return body

    def read_receipt(self, body: Json) -> Receipt:
        counts = mapping(body.get("usageMetadata"))
        return Receipt(
            usage=believable(gemini_usage, counts),
            served_model=word(body.get("modelVersion")),
            served_tier=tier(counts.get("serviceTier") or counts.get("trafficType")),
            refusal_category=_filter_in(body),
        )

    def read_reply(self, body: Json, tools: Sequence[Tool] = ()) -> Reply:
        if category := _filter_in(body):
            return Reply(protocol=self.name, refusal=f"{FILTERED} ({category})")
        candidate = body["candidates"][0]
        reason = candidate.get("finishReason")
        content = _read_content(candidate.get("content", {}).get("parts", ()))
        if reason in _BAD_CALLS:
            written = candidate.get("finishMessage", "").removeprefix("Malformed function call: ")
            return Reply(content=(*content, *failed_call(written, tools)), protocol=self.name)
        if reason not in ("STOP", "MAX_TOKENS", None):
            fault: Fault = "rejected" if reason == "MISSING_THOUGHT_SIGNATURE" else "outage"
            raise ProviderError(fault, f"the reply ended with {reason!r}")
        return Reply(content=tuple(content), protocol=self.name, truncated=reason == "MAX_TOKENS")


def _is_before_3(model: ModelInfo) -> bool:
    return bool(re.search(r"gemini-[12]\b", model.name))


def _generation_setting(name: str, value: Any, model: ModelInfo) -> Json:
    match name, value:
        case _ if name in _GENERATION:
            return {name: value}
        case _ if name in OUTPUT_LIMITS:
            return {"max_output_tokens": value}
        case "stop", _:
            return {"stop_sequences": as_list(value)}
        case "response_format", {"type": "json_schema" | "json_object"}:
            return without(
                {"response_mime_type": "application/json", "response_json_schema": schema_in(value)}
            )
        case "reasoning_effort", _:
            return {"thinkingConfig": _thinking(str(effort_of(value)), model)}
        case "thinking", {"type": kind}:
            budget = value.get("budget_tokens")
            config = {"includeThoughts": kind == "enabled" and budget != 0, "thinkingBudget": budget}
            return {"thinkingConfig": without(config, [] if _is_before_3(model) else ["thinkingBudget"])}
    raise UnsupportedParameterError(name)


def _thinking(effort: str, model: ModelInfo) -> Json:
    shown = {"includeThoughts": effort not in ("none", "disable")}
    if _is_before_3(model):
        least = next(budget for size, budget in _LEAST_BUDGETS.items() if size in model.name)
        if effort not in (*_BUDGETS, "minimal"):
            raise UnsupportedParameterError("reasoning_effort")
        return {"thinkingBudget": _BUDGETS.get(effort, least)} | shown
    if effort in ("none", "disable", "minimal"):
        has_minimal = model.facts.get("supports_minimal_reasoning_effort", "flash" in model.name)
        effort = "minimal" if has_minimal else "low"
    elif effort not in _BUDGETS and not model.facts.get(f"supports_{effort}_reasoning_effort"):
        raise UnsupportedParameterError("reasoning_effort")
    return {"thinkingLevel": effort} | shown


def _part(part: str | StoredImage) -> Json:
    if isinstance(part, str):
        return {"text": part}
    return {"inlineData": {"mimeType": part.mime, "data": ImageData(part)}}


def _written_reply(reply: Reply, calls: dict[str | None, Json]) -> list[Json]:
    """Notes in `calls` how each call's result is to name it."""
    parts: list[Json] = []
    for part, fields in reply.content_for("gemini"):
        if isinstance(part, ToolUse):
            name, arguments = sendable(part.call)
            calls[part.call.id] = named = without({"name": name, "id": fields.get("id")})
            call: Json = {"functionCall": named | {"args": orjson.Fragment(arguments)}}
            # Only the first of a reply's calls is signed, and it must be.
            if not any("functionCall" in each for each in parts):
                call["thoughtSignature"] = _UNSIGNED
            parts.append(call | without(fields, ["id"]))
        elif part.text.strip() or "thoughtSignature" in fields:
            parts.append({"text": part.text, **fields})
    return parts if reply.tool_calls or reply.text.strip() else [*parts, _part(NOTHING)]


def _read_content(parts: Sequence[Json]) -> Iterator[Content]:
    for part in parts:
        fields = present(part, ("thought", "thoughtSignature"))
        if call := part.get("functionCall"):
            arguments = json.dumps(call.get("args") or {}, ensure_ascii=False)
            yield ToolUse(
                call=ToolCall(id=call.get("id") or "", name=call["name"], arguments=arguments),
                provider_fields=without(fields | {"id": call.get("id")}),
            )
        elif part.get("text") or "thoughtSignature" in fields:
            kind = Reasoning if part.get("thought") else Text
            yield kind(text=part.get("text", ""), provider_fields=fields)


def _filter_in(body: Json) -> str | None:
    match body:
        case {"promptFeedback": {"blockReason": str(reason)}}:
            return reason
        case {"candidates": [{"finishReason": str(reason)}, *_]} if _FILTER_REASONS.search(reason):
            return reason
    return None
