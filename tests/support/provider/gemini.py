"""Gemini's generateContent and streamGenerateContent, which take their field names in either spelling."""

import base64
import json

from tests.support.provider.script import Status, Tokens
from tests.support.provider.wire import (
    RejectedError,
    Stream,
    Wire,
    arguments_of,
    as_object,
    halves,
    new_id,
    sign,
    unsign,
)

_STATUSES = {
    400: "INVALID_ARGUMENT",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}
# What Google lets a client send for a call that another model made.
_NO_SIGNATURE = base64.b64encode(b"skip_thought_signature_validator").decode()


def _field(holder, name):
    first, *others = name.split("_")
    return holder.get(name, holder.get(first + "".join(map(str.title, others))))


def _event(data):
    return f"data: {json.dumps(data)}\r\n\r\n"


class Gemini(Wire):
    sign_of_life = _event(
        {"candidates": [{"content": {"role": "model", "parts": [{"text": "", "thought": True}]}}]}
    )
    context_too_long = Status(
        400, "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."
    )
    quota_exhausted = Status(
        429,
        "You exceeded your current quota, please check your plan and billing details. "
        "Quota exceeded for metric: generate_requests_per_model_per_day, limit: 0",
    )

    @staticmethod
    def key(headers, query):
        return headers.get("x-goog-api-key") or query.get("key", "")

    @staticmethod
    def bad_key(key):
        return Status(400, "API key not valid. Please pass a valid API key.")

    @staticmethod
    def unknown_model(model):
        return Status(404, f"models/{model} is not found for API version v1beta")

    @staticmethod
    def error(fault):
        status = _STATUSES.get(fault.status, "INTERNAL")
        return {"error": {"code": fault.status, "message": fault.message, "status": status}}

    def read(self):
        request, body = self.request, self.request.body
        if request.size > 20_000_000:
            raise RejectedError("Request payload size exceeds the limit: 20000000 bytes.")
        if "cache_control" in body:
            raise RejectedError('Invalid JSON payload received. Unknown name "cache_control"')
        settings = _field(body, "generation_config") or {}
        request.wants_json = _field(settings, "response_mime_type") == "application/json"
        for tool in body.get("tools") or ():
            for declaration in _field(tool, "function_declarations") or [{"name": name} for name in tool]:
                self.add_tool(declaration["name"], declaration)
        for part in (_field(body, "system_instruction") or {}).get("parts", ()):
            self.add_text(part["text"], "system")
        for content in body["contents"]:
            if not content["parts"]:
                raise RejectedError("contents.parts must not be empty")
            request.turn += content.get("role") == "model"
            self._calls = self._results = 0
            for part in content["parts"]:
                self._read_part(part, content.get("role"))
            if content.get("role") != "model":
                self.require_results()
        self.require_results()

    def _read_part(self, part, role, result=None):
        signature = _field(part, "thought_signature")
        if signature and signature != _NO_SIGNATURE:
            reasoning = unsign(signature)
            if reasoning and reasoning not in self.request.reasoning[-1:]:
                self.request.reasoning.append(reasoning)
        # Results match calls by name and order.
        if call := _field(part, "function_call"):
            if not self._calls and not signature:
                raise RejectedError("Function call is missing a thought_signature")
            if not isinstance(call.get("args", {}), dict):
                raise RejectedError("function_call.args must be an object")
            self._calls += 1
            self.add_call(f"{call['name']}:{self._calls}", json.dumps(call.get("args", {})))
        elif response := _field(part, "function_response"):
            self._results += 1
            result = self.add_result(f"{response['name']}:{self._results}")
            content = response["response"].get("content")
            self.add_text(
                content if isinstance(content, str) else json.dumps(response["response"]), role, result
            )
            for inner in response.get("parts", ()):
                self._read_part(inner, role, result)
        elif inline := _field(part, "inline_data"):
            self.add_image(_field(inline, "mime_type"), inline["data"], result)
        elif not part.get("thought"):
            self.add_text(part["text"], role)

    def plain(self, say, tokens):
        parts = [{"text": say.text}] if say.text else []
        calls = [{"name": call.name, "args": as_object(arguments_of(call))} for call in say.tool_calls]
        parts += [{"functionCall": call} for call in calls]
        if calls or (parts and say.reasoning):
            parts[-len(calls) or 0]["thoughtSignature"] = sign(say.reasoning)
        if say.reasoning:
            parts.insert(0, {"text": say.reasoning, "thought": True})
        reason = "MAX_TOKENS" if say.truncated else "STOP"
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": reason}
        if say.refusal:
            candidate = {"finishReason": "SAFETY"}
        elif any(call["args"] is None for call in calls):
            written = "".join(map(arguments_of, say.tool_calls))
            candidate = {
                "finishReason": "MALFORMED_FUNCTION_CALL",
                "finishMessage": f"Malformed function call: {written}",
            }
        reply = {
            "candidates": [candidate | {"index": 0}],
            "modelVersion": say.model or self.request.model,
            "responseId": new_id("gen"),
        }
        if tokens:
            counts = {
                "promptTokenCount": tokens.input,
                "cachedContentTokenCount": tokens.cached,
                "candidatesTokenCount": tokens.output - tokens.reasoning,
                "thoughtsTokenCount": tokens.reasoning,
                "totalTokenCount": tokens.input + tokens.output,
                "serviceTier": say.tier,
            }
            reply["usageMetadata"] = {name: count for name, count in counts.items() if count}
        return reply

    @staticmethod
    def usage_in(whole):
        if not (usage := whole.get("usageMetadata")):
            return None
        thoughts = usage.get("thoughtsTokenCount", 0)
        output = usage.get("candidatesTokenCount", 0) + thoughts
        return Tokens(usage["promptTokenCount"], output, usage.get("cachedContentTokenCount", 0), 0, thoughts)

    def events(self, whole, written=()):
        """Every chunk has the usage so far. A text's signature comes last, on an empty part."""
        if not whole.get("candidates"):
            return Stream("", _event(whole))
        candidate, parts = whole["candidates"][0], []
        for part in candidate.get("content", {}).get("parts", ()):
            if "text" in part:
                unsigned = {key: value for key, value in part.items() if key != "thoughtSignature"}
                parts += [unsigned | {"text": half} for half in halves(part["text"])]
                parts += [part | {"text": ""}] if "thoughtSignature" in part else []
            else:
                parts.append(part)
        early = dict(whole)
        if usage := whole.get("usageMetadata"):
            early["usageMetadata"] = self.usage_so_far(usage)

        def holding(part):
            return {"content": {"role": "model", "parts": [part]}, "index": 0}

        if "content" in candidate:
            candidate = candidate | holding(
                parts.pop() if parts[-1:] and parts[-1].get("text") == "" else {"text": ""}
            )
        content = "".join(_event(early | {"candidates": [holding(part)]}) for part in parts)
        return Stream(content, _event(whole | {"candidates": [candidate]}))

    @staticmethod
    def usage_so_far(usage):
        return dict.fromkeys(["promptTokenCount", "totalTokenCount"], usage["promptTokenCount"])

    def more_text(self, text):
        return _event({"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}, "index": 0}]})

    def error_event(self, fault):
        return _event(self.error(fault))
