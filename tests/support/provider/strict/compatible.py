"""Providers that speak OpenAI's chat, each in its own way."""

import itertools
import re

from tests.support.provider.chat import Chat
from tests.support.provider.script import Status
from tests.support.provider.strict.catalogue import facts_of
from tests.support.provider.wire import RejectedError, halves, new_id, sign, unsign

_MB = 2**20
_COMMON = (
    "model messages temperature top_p max_tokens stream stop metadata response_format tools tool_choice "
    "presence_penalty frequency_penalty logprobs top_logprobs n parallel_tool_calls reasoning_effort "
    "service_tier"
)


class Compatible(Chat):
    most_images = None
    most_image_bytes = 20 * _MB
    most_request_bytes = 2**30
    # Where a provider refuses the keys that it doesn't know: those of a request, and of a message.
    keys = message_keys = None

    def read(self):
        request = self.request
        facts_of(self)
        if request.size > self.most_request_bytes:
            raise RejectedError("Request Entity Too Large", 413, "request_too_large")
        if self.keys:
            unknown = request.body.keys() - self.keys.split()
            unknown |= {key for message in request.body["messages"] for key in message} - {
                *self.message_keys.split()
            }
            if unknown:
                raise self.unknown_key(min(unknown))
        super().read()
        if self.most_images and len(request.images) > self.most_images:
            raise RejectedError(f"Too many images in this request: at most {self.most_images}.", code="3051")
        if any(len(image.data) > self.most_image_bytes for image in request.images):
            raise RejectedError(f"An image exceeds {self.most_image_bytes} bytes.")

    @property
    def replies_with_calls(self):
        return [message for message in self.request.body["messages"] if message.get("tool_calls")]

    def plain(self, say, tokens):
        reply = super().plain(say, tokens)
        message = reply["choices"][0]["message"]
        self.reword(message, message.pop("reasoning_content", ""), reply.get("usage") or {})
        return reply


class XAI(Compatible):
    @staticmethod
    def bad_key(key):
        return Status(400, "Incorrect API key provided.", code="invalid-argument")

    @staticmethod
    def error(fault):
        return {"code": fault.code or "invalid-argument", "error": fault.message}

    def read(self):
        for name in self.request.body.keys() & {"stop", "presence_penalty", "frequency_penalty"}:
            raise RejectedError(f"Argument not supported on this model: {name}")
        super().read()
        for image in self.request.images:
            if image.width * image.height < 512 or min(image.width, image.height) < 8:
                raise RejectedError(
                    f"A {image.width}x{image.height} image is too small.", code="invalid_image"
                )

    def reword(self, message, reasoning, usage):
        """Reasoning is in the total, but not in the completion."""
        if reasoning:
            message["reasoning_content"] = reasoning
        if usage:
            usage["completion_tokens"] -= usage["completion_tokens_details"]["reasoning_tokens"]


class Mistral(Compatible):
    streams_usage = True
    most_images, most_image_bytes = 8, 10 * _MB
    keys = f"{_COMMON} random_seed top_k prediction prompt_mode prompt_cache_key safe_prompt"
    message_keys = "role content tool_calls prefix tool_call_id name"

    @staticmethod
    def unknown_key(key):
        return RejectedError("Extra inputs are not permitted", 422, param=key)

    @staticmethod
    def error(fault):
        detail = [{"type": "extra_forbidden", "loc": ["body", fault.param], "msg": fault.message}]
        message = {"detail": detail} if fault.status == 422 else fault.message
        return {"object": "error", "message": message, "type": "invalid_request_error", "code": fault.code}

    def read(self):
        super().read()
        messages = self.request.body["messages"]
        roles = [message["role"] for message in messages]
        # A client puts words in the model's mouth to get from a result to its images. They are no turn.
        self.request.turn -= sum(
            roles[at - 1 : at + 2] == ["tool", "assistant", "user"]
            and isinstance(messages[at + 1]["content"], list)
            for at in range(1, len(roles))
        )
        if ("tool", "user") in itertools.pairwise(roles):
            raise RejectedError("Unexpected role 'user' after role 'tool'", code="3230")
        if any(
            each["role"] == "assistant" and not (each.get("content") or each.get("tool_calls"))
            for each in messages
        ):
            raise RejectedError("Assistant message must have either content or tool_calls.", code="3240")
        if not all(re.fullmatch("[a-zA-Z0-9]{9}", result.call_id) for result in self.request.tool_results):
            raise RejectedError("A tool call id must be a-z, A-Z, 0-9, with a length of 9.", code="3280")

    def read_part(self, part, role, result):
        if part["type"] == "thinking" and role == "assistant":
            self.request.reasoning.append("".join(piece["text"] for piece in part["thinking"]))
        else:
            super().read_part(part, role, result)

    def reword(self, message, reasoning, usage):
        del message["refusal"]
        for call in message.get("tool_calls", ()):
            call["id"] = call["id"][-9:]
        if reasoning:
            thinking = {"type": "thinking", "thinking": [{"type": "text", "text": reasoning}]}
            message["content"] = [thinking, {"type": "text", "text": message["content"] or ""}]

    @staticmethod
    def pieces(key, value):
        """Thinking comes as lists, and the text after it as strings."""
        if key != "content" or not isinstance(value, list):
            return Chat.pieces(key, value)
        thinking, text = value
        thoughts = halves(thinking["thinking"][0]["text"])
        return [
            *([thinking | {"thinking": [{"type": "text", "text": half}]}] for half in thoughts),
            *halves(text["text"]),
        ]

    def last_chunks(self, finish, usage):
        return [finish | {"usage": usage}]


class Groq(Compatible):
    streams_usage = True
    most_images, most_image_bytes = 5, 3 * _MB  # 4 MB as base64
    keys = (
        f"{_COMMON} max_completion_tokens include_reasoning reasoning_format seed store user stream_options"
    )
    message_keys = "role content name reasoning tool_calls tool_call_id"

    @staticmethod
    def unknown_key(key):
        return RejectedError(f"property '{key}' is unsupported")

    def reword(self, message, reasoning, usage):
        del message["refusal"]
        if reasoning:
            message["reasoning"] = reasoning

    def last_chunks(self, finish, usage):
        chunks = super().last_chunks(finish | {"x_groq": {"id": new_id("req"), "usage": usage}}, usage)
        return chunks if self.asks_for_usage else chunks[:1]


class OpenRouter(Compatible):
    streams_usage = True
    sign_of_life = ": OPENROUTER PROCESSING\n\n"

    @staticmethod
    def error(fault):
        upstream = {"provider_name": "Upstream", "raw": fault.message}
        return {"error": {"code": fault.status, "message": "Provider returned error", "metadata": upstream}}

    def read(self):
        if self.request.model.startswith("anthropic/"):
            self.most_images, self.most_image_bytes = 100, 5 * _MB * 3 // 4
        super().read()
        for message in self.replies_with_calls:
            details = message.get("reasoning_details") or ()
            signed = [detail["data"] for detail in details if detail["type"] == "reasoning.encrypted"]
            if self.request.model.startswith("google/") and not signed:
                raise RejectedError("The function call lacks its thought_signature.")
            self.request.reasoning += map(unsign, signed)

    def reword(self, message, reasoning, usage):
        form = {"format": "google-gemini-v1", "index": 0}
        message["reasoning"] = reasoning or None
        message["reasoning_details"] = [
            *({"type": "reasoning.text", "text": half} | form for half in halves(reasoning)),
            {"type": "reasoning.encrypted", "data": sign(reasoning)} | form,
        ]

    @staticmethod
    def pieces(key, value):
        return [[detail] for detail in value] if key == "reasoning_details" else Chat.pieces(key, value)

    def last_chunks(self, finish, usage):
        after = {"index": 0, "delta": {"role": "assistant", "content": ""}, "finish_reason": None}
        return [finish, {"choices": [after], "usage": usage}]


class Moonshot(Compatible):
    streams_usage = True
    most_request_bytes = 100 * _MB

    def read(self):
        if self.request.body.get("temperature", 1) != 1:
            raise RejectedError("invalid temperature: only 1 is allowed for this model")
        super().read()
        if any(message.get("reasoning_content") is None for message in self.replies_with_calls):
            raise RejectedError("thinking is enabled but reasoning_content is missing in a tool call message")

    def reword(self, message, reasoning, usage):
        message["reasoning_content"] = reasoning or "Hm."

    def last_chunks(self, finish, usage):
        chunks = super().last_chunks({"choices": [finish["choices"][0] | {"usage": usage}]}, usage)
        return chunks if self.asks_for_usage else chunks[:1]


class MiniMax(Compatible):
    most_image_bytes, most_request_bytes = 10 * _MB, 64 * _MB

    def read(self):
        super().read()
        for message in self.replies_with_calls:
            self.request.reasoning += [detail["text"] for detail in message.get("reasoning_details") or ()]
            self.request.reasoning += re.findall(
                r"(?s)<think>\s*(.*?)\s*</think>", str(message.get("content"))
            )

    def reword(self, message, reasoning, usage):
        """Unless it is asked to split them, the thinking stands in the text."""
        if reasoning and self.request.body.get("reasoning_split"):
            message["reasoning_details"] = [{"type": "reasoning.text", "index": 0, "text": reasoning}]
        elif reasoning:
            message["content"] = f"<think>\n{reasoning}\n</think>\n\n{message['content'] or ''}"
