"""Anthropic's Messages."""

import json
import re

from tests.support.provider.script import Status, Tokens
from tests.support.provider.wire import (
    RejectedError,
    Stream,
    Wire,
    arguments_of,
    as_object,
    event,
    halves,
    new_id,
    sign,
    unsign,
)

_ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class Anthropic(Wire):
    sign_of_life = event({"type": "ping"})
    context_too_long = Status(400, "prompt is too long: 210000 tokens > 200000 maximum")
    quota_exhausted = Status(400, "Your credit balance is too low to access the Anthropic API.")

    @staticmethod
    def key(headers, query):
        return headers.get("x-api-key") or Wire.key(headers, query)

    @staticmethod
    def bad_key(key):
        return Status(401, "invalid x-api-key")

    @staticmethod
    def unknown_model(model):
        return Status(404, f"model: {model}")

    @staticmethod
    def error(fault):
        kind = _ERRORS.get(fault.status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": fault.message}}

    def read(self):
        request, body = self.request, self.request.body
        self._breakpoints = []
        if "anthropic-version" not in request.headers:
            raise RejectedError("anthropic-version: header is required")
        if "max_tokens" not in body and not request.path.endswith("count_tokens"):
            raise RejectedError("max_tokens: Field required")
        for tool in body.get("tools") or ():
            self.add_tool(tool.get("name") or tool["type"], tool)
            self._note_breakpoint(tool)
        schema = body.get("output_format") or (body.get("output_config") or {}).get("format")
        request.wants_json = bool(schema) or "json_tool_call" in request.tools
        self._read_content(body.get("system") or [], "system")
        for message in body["messages"]:
            if not message["content"]:
                raise RejectedError("messages: all messages must have non-empty content")
            request.turn += message["role"] == "assistant"
            self._read_content(message["content"], message["role"])
            if message["role"] == "user":
                self.require_results()
        self.require_results()
        self._note_breakpoint(body)
        self._check_limits()

    def _read_content(self, content, role, result=None):
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            if block["type"] == "text":
                if not block["text"].strip():
                    raise RejectedError("messages: text content blocks must contain non-whitespace text")
                self.add_text(block["text"], role, result)
            elif block["type"] == "image":
                if len(block["source"]["data"]) > 5 * 2**20:
                    raise RejectedError("image exceeds 5 MB maximum")
                self.add_image(block["source"]["media_type"], block["source"]["data"], result)
            elif block["type"] == "thinking":
                self.read_thinking_block(block)
            elif block["type"] == "tool_use":
                if not isinstance(block["input"], dict) or not re.fullmatch(r"[\w-]+", block["id"]):
                    raise RejectedError("tool_use: input must be an object, and id must match [a-zA-Z0-9_-]+")
                self.add_call(block["id"], json.dumps(block["input"]))
            elif block["type"] == "tool_result":
                answered = self.add_result(block["tool_use_id"], bool(block.get("is_error")))
                self._read_content(block.get("content") or [], "tool", answered)
            self._note_breakpoint(block)

    def read_thinking_block(self, block):
        if unsign(block.get("signature", "")) != block["thinking"]:
            raise RejectedError("Invalid `signature` in `thinking` block")
        self.request.reasoning.append(block["thinking"])

    def _note_breakpoint(self, block):
        if block.get("cache_control"):
            self._breakpoints.append(len(self.prefixes))

    def _check_limits(self):
        images = self.request.images
        side = 2000 if len(images) > 20 else 8000
        if self.request.size > 32_000_000:
            raise RejectedError("Request exceeds the maximum allowed number of bytes.", 413)
        if len(images) > 100:
            raise RejectedError("Too much media: at most 100 images a request")
        if any(max(image.width, image.height) > side for image in images):
            raise RejectedError(
                f"At least one of the image dimensions exceed max allowed size: {side} pixels"
            )
        if len(self._breakpoints) > 4:
            raise RejectedError("A maximum of 4 blocks with cache_control may be provided.")

    def use_cache(self, cache):
        """Nothing is cached unless a breakpoint asks for it."""
        cached = self.longest_cached(self.prefixes[: max(self._breakpoints, default=0)], cache)
        kept = self.remember([self.prefixes[length - 1] for length in self._breakpoints], cache)
        return cached, max(0, kept - cached)

    def plain(self, say, tokens):
        blocks = []
        if say.reasoning:
            blocks.append({"type": "thinking", "thinking": say.reasoning, "signature": sign(say.reasoning)})
        if say.text:
            blocks.append({"type": "text", "text": say.text})
        for call in say.tool_calls:
            # Only a stream can carry arguments that are not an object.
            given = as_object(arguments_of(call)) or {}
            blocks.append({"type": "tool_use", "id": new_id("toolu"), "name": call.name, "input": given})
        reason = "tool_use" if say.tool_calls else "end_turn"
        reply = {
            "id": new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": say.model or self.request.model,
            "content": blocks,
            "stop_reason": "refusal" if say.refusal else "max_tokens" if say.truncated else reason,
            "stop_sequence": None,
        }
        if say.refusal:
            reply["stop_details"] = {"type": "refusal", "category": say.category, "explanation": say.refusal}
        if tokens:
            reply["usage"] = {
                "input_tokens": tokens.input - tokens.cached - tokens.cache_write,
                "cache_read_input_tokens": tokens.cached,
                "cache_creation_input_tokens": tokens.cache_write,
                "output_tokens": tokens.output,
                "service_tier": say.tier or "standard",
            }
        return reply

    @staticmethod
    def usage_in(whole):
        if not (usage := whole.get("usage")):
            return None
        cached, written = usage.get("cache_read_input_tokens", 0), usage.get("cache_creation_input_tokens", 0)
        return Tokens(usage["input_tokens"] + cached + written, usage["output_tokens"], cached, written)

    def events(self, whole, written=()):
        """`written` holds the tool calls' arguments as the model wrote them, which may not be JSON."""
        stop = {key: value for key, value in whole.items() if key.startswith("stop_")}
        begun = whole | dict.fromkeys(stop) | {"content": []}
        closing = {"type": "message_delta", "delta": stop}
        if usage := whole.get("usage"):
            begun["usage"] = usage | {"output_tokens": min(1, usage["output_tokens"])}
            closing["usage"] = {key: count for key, count in usage.items() if key.endswith("_tokens")}
        events = [{"type": "message_start", "message": begun}, {"type": "ping"}]
        arguments = iter(written)
        for index, block in enumerate(whole["content"]):
            emptied = {
                key: type(block[key])() for key in ("text", "thinking", "signature", "input") if key in block
            }
            events.append({"type": "content_block_start", "index": index, "content_block": block | emptied})
            kind = block["type"]
            if kind == "tool_use":
                pieces = ["", *halves(next(arguments, json.dumps(block["input"])))]
                deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
            else:
                deltas = [{"type": f"{kind}_delta", kind: half} for half in halves(block.get(kind, ""))]
            if kind == "thinking":
                deltas.append({"type": "signature_delta", "signature": block["signature"]})
            events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            events.append({"type": "content_block_stop", "index": index})
        return Stream("".join(map(event, events)), event(closing), event({"type": "message_stop"}))

    def more_text(self, text):
        return event(
            {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}}
        )

    def error_event(self, fault):
        return event(self.error(fault))
