"""OpenAI's chat completions, which most other providers speak too, and litellm for the rest."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from vialscope.models.errors import ProviderError
from vialscope.models.messages import NOTHING, Content, Message, Reasoning, Reply, Text, Tool, ToolUse
from vialscope.models.model_info import ModelInfo
from vialscope.models.providers import OTHER_PROVIDER, Provider
from vialscope.models.wire.protocol import (
    FILTERED,
    SHAPE_ERRORS,
    Assembler,
    ImageData,
    Json,
    ModelRequest,
    UnsupportedParameterError,
    Wire,
    add_piece,
    as_object,
    failed_call,
    present,
    sendable,
    without,
)
from vialscope.records import StoredImage, ToolCall

_FAILED = ("error", "network_error", "insufficient_system_resource", "abort")
_FILTER_REASONS = ("content_filter", "sensitive")
_AT_THE_LIMIT = ("length", "model_length", "max_tokens")
_REASONING_TEXTS = ("reasoning_content", "reasoning")
# Signatures and encrypted reasoning, as OpenRouter, Gemini and litellm give them.
_OPAQUE = ("reasoning_details", "reasoning_items", "extra_content", "provider_specific_fields")
# Some chat templates open the tag themselves, and a reply that ran out of tokens never closes it.
_THINK_TAGS = re.compile(r"\s*<(think|thinking|mm:think)>(.*?)(?:</\1>|\Z)|()(.*?)</think>", re.S)
_AFTER_CALLS = "after_calls"  # ours: how many tool calls had begun when a thinking block did
_CACHE_POINTS = "cache_control_injection_points"


class _ChatAssembler(Assembler):
    def __init__(self) -> None:
        self._message: Json = {"tool_calls": []}
        self._choice: Json = {"message": self._message}
        self._calls: dict[Any, Json] = {}
        self.body: Json = {"choices": [self._choice]}

    def add(self, event: Json) -> None:
        usage = event.get("usage") or (event.get("x_groq") or {}).get("usage")
        for choice in event.get("choices") or ():
            self._add_delta(choice.get("delta") or {})
            if choice.get("finish_reason"):
                self._choice |= without(choice, ["delta", "message", "usage"])
                self.has_whole_reply = True
            usage = usage or choice.get("usage")  # where Moonshot puts it
        self.body |= present(event, ["model", "service_tier"])
        if usage:
            self.body["usage"] = usage
            # Some servers give a running count with each chunk.
            self.usage_is_final = self.has_whole_reply or not event.get("choices")

    def _add_delta(self, delta: Json) -> None:
        message = self._message
        for name, value in delta.items():
            if not value:
                continue
            if name == "content" and isinstance(value, list):
                self._add_chunks(value)
            elif name in ("content", "refusal", *_REASONING_TEXTS):
                add_piece(message, name, value)
                self.has_output |= name != "refusal" and not value.isspace()
            elif name == "tool_calls":
                for piece in value:
                    self._add_call(piece)
            elif name == "thinking_blocks":
                for piece in value:
                    self._add_thinking(piece)
            elif name in _OPAQUE and isinstance(value, list):
                for piece in value:
                    self._add_detail(message.setdefault(name, []), piece)
            elif name in _OPAQUE:
                message[name] = message.get(name, {}) | without(value, ["thinking_blocks"])

    def _add_chunks(self, chunks: list[Json]) -> None:
        text, thought, signature = _split_content(chunks)
        add_piece(self._message, "content", text)
        if thought or signature:
            add_piece(chunk := self._message.setdefault("thinking_chunk", {}), "text", thought)
            chunk["signature"] = signature or chunk.get("signature")
        self.has_output |= bool((text + thought).strip())

    def _add_call(self, piece: Json) -> None:
        place, function = piece.get("index"), piece.get("function") or {}
        call = self._calls.get(place)
        arguments = function.get("arguments") or ""
        written = arguments if isinstance(arguments, str) else json.dumps(arguments)
        if call is None or (
            function.get("name") and self._starts_another_call(call, piece.get("id"), written)
        ):
            call = self._calls[place] = {"id": "", "function": {}}
            self._message["tool_calls"].append(call)
        call["id"] = call["id"] or piece.get("id")
        call |= present(piece, _OPAQUE)
        call["function"]["name"] = call["function"].get("name") or function.get("name")
        add_piece(call["function"], "arguments", written)
        self.has_output = True

    @staticmethod
    def _starts_another_call(call: Json, call_id: str | None, arguments: str) -> bool:
        """Some servers number every call 0, or none of them, and some give no ids either."""
        if call["id"] and call_id and call_id != call["id"]:
            return True
        return arguments.startswith("{") and bool(as_object("".join(call["function"]["arguments"])))

    def _add_thinking(self, piece: Json) -> None:
        """A signature closes a block."""
        blocks = self._message.setdefault("thinking_blocks", [])
        if not blocks or blocks[-1].get("signature") or "data" in blocks[-1] or "data" in piece:
            blocks.append({_AFTER_CALLS: len(self._message["tool_calls"])})
        blocks[-1] |= without(piece, ["thinking"])
        if piece.get("signature") and piece.get("thinking"):
            blocks[-1]["thinking"] = piece["thinking"]  # litellm gives the whole text again with it
        elif "data" not in piece:
            add_piece(blocks[-1], "thinking", piece.get("thinking") or "")

    @staticmethod
    def _add_detail(details: list[Json], piece: Json) -> None:
        """OpenRouter streams one detail's text in many pieces, and wants it back whole."""
        key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(piece.get("type", ""))
        last = details[-1] if details else {}
        same = all(last.get(name) == piece.get(name) for name in ("type", "index"))
        if key and same and not last.get("signature"):
            add_piece(last, key, piece.get(key) or "")
            last |= {name: value for name, value in piece.items() if name != key and value}
        else:
            details.append(piece)


class ChatWire(Wire):
    name = "chat"
    assembler = _ChatAssembler

    def path(self, model: str, *, stream: bool) -> str:
        return "/chat/completions"

    def _translate(self, parameters: Json, model: ModelInfo) -> Iterator[Json]:
        provider, is_reasoner = model.provider, model.is_openai_reasoner
        renamed = {"max_tokens": "max_completion_tokens"} if is_reasoner else provider.renamed
        for name, value in without(parameters, [_CACHE_POINTS]).items():
            match name, value:
                case "stop", _ if is_reasoner:
                    raise UnsupportedParameterError(name)
                case "temperature", _ if provider.fixed_temperature and model.facts.get("supports_reasoning"):
                    raise UnsupportedParameterError(name)
                case "reasoning_effort", str():
                    yield {name: provider.efforts.get(value, value)}
                case "stream_options", _ if provider.streams_usage_unasked or not parameters.get("stream"):
                    pass
                case _:
                    yield {renamed.get(name, name): value}

    def write_request(self, request: ModelRequest, model: ModelInfo) -> Json:
        body: Json = {"model": model.name, "messages": messages_of(request, model.provider)}
        if _CACHE_POINTS in request.parameters:
            _mark_for_cache(body["messages"][-1])
        if request.tools:
            body["tools"] = declarations_of(request.tools)
            if model.provider.cache_key_field:
                body[model.provider.cache_key_field] = request.conversation_id
        return body

    def read_reply(self, body: Json, tools: Sequence[Tool] = ()) -> Reply:
        choice = body["choices"][0]
        message, reason = choice["message"], choice.get("finish_reason")
        # litellm turns a reason that it doesn't know into "stop".
        native = (choice.get("provider_specific_fields") or {}).get("native_finish_reason")
        if reason in _FAILED or native in _FAILED:
            raise ProviderError("outage", f"the reply ended with {native or reason!r}")
        filtered = FILTERED if reason in _FILTER_REASONS or native in _FILTER_REASONS else None
        return Reply(
            content=tuple(_read_content(message)),
            protocol=self.name,
            truncated=reason in _AT_THE_LIMIT,
            refusal=message.get("refusal") or filtered,
        )


def declarations_of(tools: Sequence[Tool]) -> list[Json]:
    return [{"type": "function", "function": tool.declaration()} for tool in tools]


def messages_of(request: ModelRequest, provider: Provider = OTHER_PROVIDER) -> list[Json]:
    """No provider's chat takes an image in a tool's result. litellm does, for those that it translates to."""
    messages: list[Json] = []
    for turn in request.arranged_turns(takes_tool_images=provider.wire is None):
        if isinstance(turn, Reply):
            messages += _written_reply(turn, provider)
            continue
        follows_results = turn.role != "tool" and messages and messages[-1]["role"] == "tool"
        if follows_results and provider.replies_after_tools:
            messages.append({"role": "assistant", "content": "I have the results."})
        messages.append({"role": turn.role, "content": _written_content(turn, request.image_detail)})
        if turn.tool_call_id:
            messages[-1]["tool_call_id"] = _call_id(turn.tool_call_id, provider)
    return messages


def reply_to_failed_call(error: ProviderError, tools: Sequence[Tool]) -> Reply:
    """Groq checks a tool call against its schema, and answers a bad one with an error that holds it."""
    written = str(error.details.get("failed_generation") or "")
    try:
        call = json.loads(written)
        uses = (ToolUse(call=ToolCall(id="", name=call["name"], arguments=json.dumps(call["arguments"]))),)
    except SHAPE_ERRORS:
        return Reply(content=failed_call(written, tools))
    return Reply(content=uses)


def _written_content(message: Message, detail: str | None) -> str | list[Json]:
    def part(item: str | StoredImage) -> Json:
        if isinstance(item, str):
            return {"type": "text", "text": item}
        source = {"url": ImageData(item, as_url=True)} | ({"detail": detail} if detail else {})
        return {"type": "image_url", "image_url": source}

    return list(map(part, message.parts)) if message.images else message.text


def _written_reply(reply: Reply, provider: Provider) -> list[Json]:
    """Reasoning goes back where it came from.

    litellm would put all of a message's thinking blocks first, but it joins messages in their order. So a
    block that came after a tool call starts another message.
    """
    messages: list[Json] = [{"role": "assistant", "content": None}]
    chunks: list[Json] = []
    for part, fields in reply.content_for("chat"):
        if "thinking_block" in fields and "tool_calls" in messages[-1]:
            messages.append({"role": "assistant", "content": None})
        message = messages[-1]
        if isinstance(part, ToolUse):
            name, arguments = sendable(part.call)
            call = {"id": _call_id(part.call.id, provider), "type": "function", **fields}
            message.setdefault("tool_calls", []).append(
                call | {"function": {"name": name, "arguments": arguments}}
            )
        elif isinstance(part, Text):
            if part.text.strip():
                message["content"] = (message["content"] or "") + part.text
        elif "thinking_block" in fields:
            message.setdefault("thinking_blocks", []).append(fields["thinking_block"])
        elif "tag" in fields:
            message["content"] = f"<{fields['tag']}>{part.text}</{fields['tag']}>"
        elif "chunk" in fields:
            chunks.append(
                {"type": "thinking", "thinking": [{"type": "text", "text": part.text}]} | fields["chunk"]
            )
        else:
            message |= dict.fromkeys(fields.get("text_in", ()), part.text) | without(fields, ["text_in"])
    first = messages[0]
    if first["content"] is None and not reply.tool_calls:
        first["content"] = NOTHING
    if chunks:
        first["content"] = chunks + ([{"type": "text", "text": first["content"]}] if first["content"] else [])
    return messages


def _call_id(given: str, provider: Provider) -> str:
    if not provider.short_call_ids or re.fullmatch("[A-Za-z0-9]{9}", given):
        return given
    return hashlib.sha256(given.encode()).hexdigest()[:9]


def _mark_for_cache(message: Json) -> None:
    if isinstance(message["content"], str):
        message["content"] = [{"type": "text", "text": message["content"]}]
    if message["content"]:
        message["content"][-1]["cache_control"] = {"type": "ephemeral"}


def _read_content(message: Json) -> Iterator[Content]:
    blocks = message.get("thinking_blocks") or ()

    def thinking_after(calls: int) -> Iterator[Reasoning]:
        for block in blocks:
            if block.get(_AFTER_CALLS, 0) == calls:
                fields = {"thinking_block": without(block, [_AFTER_CALLS])}
                yield Reasoning(text=block.get("thinking") or "", provider_fields=fields)

    # litellm repeats the text of its thinking blocks in these.
    named = [name for name in _REASONING_TEXTS if message.get(name) and not blocks]
    fields = present(message, _OPAQUE)
    if named or fields:
        yield Reasoning(text=message[named[0]] if named else "", provider_fields=fields | {"text_in": named})
    yield from thinking_after(0)
    text, thought, signature = _split_content(message.get("content"))
    if thought:
        yield Reasoning(
            text=thought, provider_fields={"chunk": {"signature": signature} if signature else {}}
        )
    elif message.get("thinking_chunk"):
        chunk = message["thinking_chunk"]
        yield Reasoning(text=chunk["text"], provider_fields={"chunk": without(chunk, ["text"])})
    if "think" in text and (tagged := _THINK_TAGS.match(text)):
        yield Reasoning(text=tagged[2] or tagged[4] or "", provider_fields={"tag": tagged[1] or "think"})
        text = text[tagged.end() :]
    if text:
        yield Text(text=text)
    for number, call in enumerate(message.get("tool_calls") or (), 1):
        function = call.get("function") or {}
        arguments = function.get("arguments")
        written = arguments or "" if isinstance(arguments, str | None) else json.dumps(arguments)
        yield ToolUse(
            call=ToolCall(id=call.get("id") or "", name=function.get("name") or "", arguments=written),
            provider_fields=present(call, _OPAQUE),
        )
        yield from thinking_after(number)


def _split_content(content: Any) -> tuple[str, str, str | None]:
    """The text, thinking and signature in a message's or a delta's content, which Mistral gives as a list."""
    if not isinstance(content, list):
        return "" + (content or ""), "", None
    thought = "".join(piece.get("text", "") for chunk in content for piece in chunk.get("thinking", ()))
    signature = next((chunk["signature"] for chunk in content if chunk.get("signature")), None)
    return "".join(chunk.get("text", "") for chunk in content), thought, signature
