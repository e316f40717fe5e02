"""OpenAI's chat completions."""

import time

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
)


class OpenAIWire(Wire):
    context_too_long = Status(
        400,
        "This model's maximum context length is 272000 tokens. Please shorten the messages.",
        code="context_length_exceeded",
    )
    quota_exhausted = Status(
        429,
        "You exceeded your current quota, please check your plan and billing details.",
        code="insufficient_quota",
    )

    @staticmethod
    def bad_key(key):
        return Status(401, f"Incorrect API key provided: {key}.", code="invalid_api_key")

    @staticmethod
    def unknown_model(model):
        message = f"The model `{model}` does not exist or you do not have access to it."
        return Status(404, message, code="model_not_found")

    @staticmethod
    def error(fault):
        kind = "server_error" if fault.status >= 500 else "invalid_request_error"
        return {"error": {"message": fault.message, "type": kind, "param": fault.param, "code": fault.code}}


class Chat(OpenAIWire):
    def read(self):
        body = self.request.body
        self.request.wants_json = (body.get("response_format") or {}).get("type", "text") != "text"
        for tool in body.get("tools") or ():
            self.add_tool(tool.get(tool["type"], {}).get("name", tool["type"]), tool)
        for message in body["messages"]:
            self._read_message(message)
        self.require_results()

    def _read_message(self, message):
        role, content = message["role"], message.get("content")
        result = self.add_result(message["tool_call_id"]) if role == "tool" else None
        if result is None:
            self.require_results()
        if content is None and not message.get("tool_calls"):
            raise RejectedError("Invalid value for 'content': expected a string, got null.")
        for part in [{"type": "text", "text": content}] if isinstance(content, str) else content or ():
            self.read_part(part, role, result)
        if role == "assistant":
            self.request.turn += 1
            if message.get("reasoning_content"):
                self.request.reasoning.append(message["reasoning_content"])
        for call in message.get("tool_calls") or ():
            # OpenAI takes any text here, but many servers that speak its format parse it.
            if as_object(call["function"]["arguments"]) is None:
                raise RejectedError("The arguments of a tool call must be a JSON object")
            self.add_call(call["id"], call["function"]["arguments"])

    def read_part(self, part, role, result):
        if part["type"] == "text":
            self.add_text(part["text"], role, result)
        elif part["type"] == "image_url" and role == "user":
            self.add_image_url(part["image_url"]["url"])
        else:
            raise RejectedError(f"Content of type {part['type']} is not allowed in a {role} message")

    def plain(self, say, tokens):
        message = {"role": "assistant", "content": say.text or None, "refusal": say.refusal or None}
        if say.reasoning:
            message["reasoning_content"] = say.reasoning
        if say.tool_calls:
            message["tool_calls"] = [
                {
                    "id": new_id("call"),
                    "type": "function",
                    "function": {"name": call.name, "arguments": arguments_of(call)},
                }
                for call in say.tool_calls
            ]
        reason = "length" if say.truncated else "tool_calls" if say.tool_calls else "stop"
        reply = {
            "id": new_id("chatcmpl"),
            "object": "chat.completion",
            "created": int(time.time()),
            "model": say.model or self.request.model,
        }
        if say.tier:
            reply["service_tier"] = say.tier
        reply["choices"] = [{"index": 0, "message": message, "finish_reason": reason}]
        if tokens:
            reply["usage"] = {
                "prompt_tokens": tokens.input,
                "completion_tokens": tokens.output,
                "total_tokens": tokens.input + tokens.output,
                "prompt_tokens_details": {"cached_tokens": tokens.cached},
                "completion_tokens_details": {"reasoning_tokens": tokens.reasoning},
            }
            if tokens.cache_write:
                reply["usage"]["prompt_tokens_details"]["cache_write_tokens"] = tokens.cache_write
        return reply

    @property
    def streams_usage(self):
        return self.asks_for_usage

    @property
    def asks_for_usage(self):
        return bool((self.request.body.get("stream_options") or {}).get("include_usage"))

    @staticmethod
    def usage_in(whole):
        if not (usage := whole.get("usage")):
            return None
        read, written = usage.get("prompt_tokens_details") or {}, usage.get("completion_tokens_details") or {}
        return Tokens(
            usage["prompt_tokens"],
            usage["completion_tokens"],
            read.get("cached_tokens", 0),
            read.get("cache_write_tokens", 0),
            written.get("reasoning_tokens", 0),
        )

    def events(self, whole, written=()):
        head = {key: value for key, value in whole.items() if key not in ("choices", "usage")}
        head["object"] = "chat.completion.chunk"
        if self.asks_for_usage:
            head["usage"] = None
        choice = dict(whole["choices"][0])
        message = dict(choice.pop("message"))
        calls = message.pop("tool_calls", None) or ()
        deltas = [{"role": message.pop("role"), "content": ""}]
        for key in sorted(message, key=lambda key: not key.startswith("reasoning")):
            deltas += [{key: piece} for piece in self.pieces(key, message[key]) if piece]
        for index, call in enumerate(calls):
            pieces = [call | {"function": call["function"] | {"arguments": ""}}]
            pieces += [{"function": {"arguments": half}} for half in halves(call["function"]["arguments"])]
            deltas += [{"tool_calls": [{"index": index, **piece}]} for piece in pieces]

        def chunk(delta, **fields):
            return {"choices": [{"index": 0, "delta": delta, "finish_reason": None} | fields]}

        def as_events(chunks):
            return "".join(event(head | each, named=False) for each in chunks)

        finish, usage = chunk({}, **choice), self.streams_usage and whole.get("usage")
        ending = self.last_chunks(finish, usage) if usage else [finish]
        return Stream(as_events(map(chunk, deltas)), as_events(ending), "data: [DONE]\n\n")

    @staticmethod
    def pieces(key, value):
        return halves(value) if isinstance(value, str) else [value]

    def last_chunks(self, finish, usage):
        return [finish, {"choices": [], "usage": usage}]

    def more_text(self, text):
        choice = {"index": 0, "delta": {"content": text}, "finish_reason": None}
        return event({"id": "chatcmpl", "object": "chat.completion.chunk", "choices": [choice]}, named=False)

    def error_event(self, fault):
        return event(self.error(fault), named=False)
