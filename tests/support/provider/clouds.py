"""Azure, Vertex and Bedrock, which vialscope reaches through litellm."""

import dataclasses
import json
import re
import struct
import zlib

from tests.support.provider.anthropic import Anthropic
from tests.support.provider.chat import Chat
from tests.support.provider.gemini import Gemini
from tests.support.provider.responses import Responses
from tests.support.provider.script import Status
from tests.support.provider.wire import (
    RejectedError,
    Stream,
    Wire,
    arguments_of,
    halves,
    new_id,
    sign,
    unsign,
)

_EXCEPTIONS = {429: "throttlingException", 424: "modelStreamErrorException", 400: "validationException"}


class _Azure:
    @staticmethod
    def key(headers, query):
        return headers.get("api-key") or Wire.key(headers, query)

    def read(self):
        super().read()
        if len(self.request.images) > 50:
            raise RejectedError("Too many images in request. Max is 50.")


class AzureChat(_Azure, Chat):
    def read(self):
        """Every deployment here is of a GPT that reasons."""
        if "max_tokens" in self.request.body:
            raise RejectedError(
                "Unsupported parameter: 'max_tokens' is not supported with this model. "
                "Use 'max_completion_tokens' instead."
            )
        if self.request.body.get("tools") and self.request.body.get("reasoning_effort") != "none":
            raise RejectedError("Function tools with reasoning_effort are not supported. Use /v1/responses.")
        super().read()

    def plain(self, say, tokens):
        reply = super().plain(dataclasses.replace(say, refusal=""), tokens)
        if say.refusal:
            reply["choices"][0]["finish_reason"] = "content_filter"
        return reply


class AzureResponses(_Azure, Responses):
    pass


class VertexGemini(Gemini):
    key = staticmethod(Wire.key)


class VertexClaude(Anthropic):
    def read(self):
        self.request.headers["anthropic-version"] = self.request.body["anthropic_version"]
        super().read()


def _frame(name, payload, kind="event"):
    """One message of AWS's event stream, a character for each byte."""
    named = {":message-type": kind, f":{kind}-type": name, ":content-type": "application/json"}
    headers = b"".join(
        struct.pack("!B", len(key)) + key.encode() + struct.pack("!BH", 7, len(value)) + value.encode()
        for key, value in named.items()
    )
    data = json.dumps(payload).encode()
    prelude = struct.pack("!II", 16 + len(headers) + len(data), len(headers))
    message = prelude + struct.pack("!I", zlib.crc32(prelude)) + headers + data
    return (message + struct.pack("!I", zlib.crc32(message))).decode("latin-1")


class Converse(Wire):
    """Bedrock's own protocol."""

    stream_type, stream_encoding = "application/vnd.amazon.eventstream", "latin-1"
    context_too_long = Status(400, "Input is too long for requested model.")
    quota_exhausted = Status(429, "Too many tokens per day, please wait before trying again.")

    @staticmethod
    def bad_key(key):
        return Status(403, "Authentication failed: Please make sure your API Key is valid.")

    @staticmethod
    def error(fault):
        return {"message": fault.message}

    def error_event(self, fault):
        return _frame(
            _EXCEPTIONS.get(fault.status, "serviceUnavailableException"), self.error(fault), "exception"
        )

    def read(self):
        request, body = self.request, self.request.body
        for tool in body.get("toolConfig", {}).get("tools", ()):
            if spec := tool.get("toolSpec"):
                self.add_tool(spec["name"], spec)
        request.wants_json = "outputConfig" in body or "json_tool_call" in request.tools
        self._read_blocks(body.get("system") or (), "system")
        for message in body["messages"]:
            request.turn += message["role"] == "assistant"
            self._read_blocks(message["content"], message["role"])
        self.require_results()

    def _read_blocks(self, blocks, role, result=None):
        for block in blocks:
            match block:
                case {"text": text}:
                    self.add_text(text, role, result)
                case {"image": image}:
                    if result and not re.search("claude|nova", self.request.model):
                        raise RejectedError("This model doesn't support the image field for tool results.")
                    self.add_image(f"image/{image['format']}", image["source"]["bytes"], result)
                case {"reasoningContent": {"reasoningText": {"signature": signature}}}:
                    self.request.reasoning.append(unsign(signature))
                case {"toolUse": call}:
                    self.add_call(call["toolUseId"], json.dumps(call["input"]))
                case {"toolResult": given}:
                    self._read_blocks(given["content"], "tool", self.add_result(given["toolUseId"]))

    def use_cache(self, cache):
        return 0, 0

    def plain(self, say, tokens):
        thought = {"reasoningText": {"text": say.reasoning, "signature": sign(say.reasoning)}}
        blocks = [{"reasoningContent": thought}] * bool(say.reasoning) + [{"text": say.text}] * bool(say.text)
        for call in say.tool_calls:
            use = {"toolUseId": new_id("tooluse"), "name": call.name, "input": json.loads(arguments_of(call))}
            blocks.append({"toolUse": use})
        reason = "tool_use" if say.tool_calls else "end_turn"
        reply = {
            "output": {"message": {"role": "assistant", "content": blocks}},
            "stopReason": "content_filtered" if say.refusal else "max_tokens" if say.truncated else reason,
            "metrics": {"latencyMs": 1},
        }
        if tokens:
            reply["usage"] = {
                "inputTokens": tokens.input - tokens.cached - tokens.cache_write,
                "cacheReadInputTokens": tokens.cached,
                "cacheWriteInputTokens": tokens.cache_write,
                "outputTokens": tokens.output,
                "totalTokens": tokens.input + tokens.output,
            }
        return reply

    def events(self, whole, written=()):
        frames = [_frame("messageStart", {"role": "assistant"})]
        for index, block in enumerate(whole["output"]["message"]["content"]):
            place = {"contentBlockIndex": index}
            if call := block.get("toolUse"):
                start = {"toolUse": {"toolUseId": call["toolUseId"], "name": call["name"]}}
                frames.append(_frame("contentBlockStart", place | {"start": start}))
                deltas = [{"toolUse": {"input": half}} for half in halves(json.dumps(call["input"]))]
            elif "text" in block:
                deltas = [{"text": half} for half in halves(block["text"])]
            else:
                thought = block["reasoningContent"]["reasoningText"]
                deltas = [{"reasoningContent": {"text": half}} for half in halves(thought["text"])]
                deltas.append({"reasoningContent": {"signature": thought["signature"]}})
            frames += [_frame("contentBlockDelta", place | {"delta": delta}) for delta in deltas]
            frames.append(_frame("contentBlockStop", place))
        ending = _frame("messageStop", {"stopReason": whole["stopReason"]})
        if "usage" in whole:
            ending += _frame("metadata", {"usage": whole["usage"], "metrics": whole["metrics"]})
        return Stream("".join(frames), ending)


_VERTEX = r"/v1\w*/projects/[^/]+/locations/[^/]+/publishers"
# The path, whose it is, its route, and its wire.
ROUTES = (
    (r"/openai/(?:deployments/[^/]+|v1)/chat/completions", "azure", "chat", AzureChat),
    (r"/openai(?:/v1)?/responses", "azure", "responses", AzureResponses),
    (
        rf"{_VERTEX}/google/models/(?P<model>.+):(?:streamG|g)enerateContent",
        "vertex_ai",
        "gemini",
        VertexGemini,
    ),
    (
        rf"{_VERTEX}/anthropic/models/(?P<model>.+):(?:streamR|r)awPredict",
        "vertex_ai",
        "anthropic",
        VertexClaude,
    ),
    (r"/model/(?P<model>.+)/converse(?:-stream)?", "bedrock", "converse", Converse),
)
