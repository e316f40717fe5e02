"""OpenAI's Responses."""

import time

from tests.support.provider.chat import OpenAIWire
from tests.support.provider.script import Tokens
from tests.support.provider.wire import (
    RejectedError,
    Stream,
    arguments_of,
    event,
    halves,
    new_id,
    sign,
    unsign,
)

_CALLS = ("function_call", "custom_tool_call")


class Responses(OpenAIWire):
    sign_of_life = event({"type": "keepalive", "sequence_number": 0})

    def read(self):
        body = self.request.body
        self._declared = {}  # tool name -> (type, namespace)
        self.request.wants_json = ((body.get("text") or {}).get("format") or {}).get("type", "text") != "text"
        self._read_tools(body.get("tools") or ())
        if body.get("instructions"):
            self.add_text(body["instructions"], "system")
        items = (
            [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
        )
        replying = False
        for item in items:
            from_model = item.get("role") == "assistant" or item.get("type") in (*_CALLS, "reasoning")
            self.request.turn += from_model and not replying
            replying = from_model
            self._read_item(item)
        self.require_results()

    def _read_tools(self, tools, namespace=None):
        for tool in tools:
            if tool["type"] == "namespace":
                self._read_tools(tool["tools"], tool["name"])
            else:
                self.add_tool(tool.get("name", tool["type"]), tool)
                self._declared[self.request.tools[-1]] = (tool["type"], namespace)

    def _read_item(self, item):
        kind = item.get("type", "message")
        if kind == "additional_tools":
            self._read_tools(item["tools"])
        elif kind == "message":
            self._read_content(item["content"], item["role"])
        elif kind in _CALLS:
            self.add_call(item["call_id"], item.get("arguments", item.get("input", "")))
        elif kind.removesuffix("_output") in _CALLS:
            self._read_content(item["output"], "tool", self.add_result(item["call_id"]))
        elif kind == "reasoning" and item.get("encrypted_content"):
            self.request.reasoning.append(unsign(item["encrypted_content"]))
        elif kind == "reasoning" and self.request.body.get("store") is False:
            raise RejectedError(
                f"Item {item.get('id')} not found. Items are not kept when `store` is false.", 404
            )

    def _read_content(self, content, role, result=None):
        for part in [{"type": "input_text", "text": content}] if isinstance(content, str) else content or ():
            if part["type"] in ("input_text", "output_text"):
                self.add_text(part["text"], role, result)
            elif part["type"] == "input_image":
                self.add_image_url(part["image_url"], result)
            elif part["type"] != "refusal":
                raise RejectedError(f"Invalid value: '{part['type']}' is not a type of content")

    def plain(self, say, tokens):
        usage = tokens and {
            "input_tokens": tokens.input,
            "input_tokens_details": {"cached_tokens": tokens.cached},
            "output_tokens": tokens.output,
            "output_tokens_details": {"reasoning_tokens": tokens.reasoning},
            "total_tokens": tokens.input + tokens.output,
        }
        if tokens and tokens.cache_write:
            usage["input_tokens_details"]["cache_write_tokens"] = tokens.cache_write
        return {
            "id": new_id("resp"),
            "object": "response",
            "created_at": int(time.time()),
            "model": say.model or self.request.model,
            "service_tier": say.tier or "default",
            "status": "incomplete" if say.truncated else "completed",
            "error": None,
            "incomplete_details": {"reason": "max_output_tokens"} if say.truncated else None,
            "output": list(self._items(say)),
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": usage,
        }

    def _items(self, say):
        if say.reasoning:
            summary = [{"type": "summary_text", "text": say.reasoning}]
            item = {"type": "reasoning", "id": new_id("rs"), "summary": summary}
            if "reasoning.encrypted_content" in (self.request.body.get("include") or ()):
                item["encrypted_content"] = sign(say.reasoning)
            yield item
        if say.text or say.refusal or not (say.tool_calls or say.truncated):
            spoken = {"type": "output_text", "text": say.text, "annotations": []}
            part = {"type": "refusal", "refusal": say.refusal} if say.refusal else spoken
            message = {"type": "message", "id": new_id("msg"), "role": "assistant", "status": "completed"}
            yield message | {"content": [part]}
        for call in say.tool_calls:
            kind, namespace = self._declared.get(call.name, ("function", None))
            item = {"call_id": new_id("call"), "name": call.name, "status": "completed"}
            if namespace:
                item["namespace"] = namespace
            if kind == "custom":
                yield item | {"type": "custom_tool_call", "id": new_id("ctc"), "input": arguments_of(call)}
            else:
                yield item | {"type": "function_call", "id": new_id("fc"), "arguments": arguments_of(call)}

    @staticmethod
    def usage_in(whole):
        if not (usage := whole.get("usage")):
            return None
        read, written = usage.get("input_tokens_details") or {}, usage.get("output_tokens_details") or {}
        return Tokens(
            usage["input_tokens"],
            usage["output_tokens"],
            read.get("cached_tokens", 0),
            read.get("cache_write_tokens", 0),
            written.get("reasoning_tokens", 0),
        )

    def events(self, whole, written=()):
        begun = whole | {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
        begun["service_tier"] = "auto"  # only the last event says which tier served it
        steps = [("created", {"response": begun}), ("in_progress", {"response": begun})]
        for index, item in enumerate(whole["output"]):
            place = {"output_index": index, "item_id": item["id"]}
            steps.append(("output_item.added", {"output_index": index, "item": self.begun(item)}))
            steps += [(name, place | fields) for name, fields in _filling(item)]
            steps.append(("output_item.done", {"output_index": index, "item": item}))
        steps.append((whole["status"], {"response": whole}))
        events = [
            event({"type": f"response.{name}", "sequence_number": number, **fields})
            for number, (name, fields) in enumerate(steps)
        ]
        return Stream("".join(events[:-1]), events[-1])

    @staticmethod
    def begun(item):
        filled_later = ("summary", "content", "arguments", "input")
        return item | {key: type(item[key])() for key in filled_later if key in item}

    def more_text(self, text):
        place = {"item_id": "msg", "output_index": 0, "content_index": 0, "logprobs": []}
        return event({"type": "response.output_text.delta", "sequence_number": 0, "delta": text} | place)

    def error_event(self, fault):
        code = fault.code or ("rate_limit_exceeded" if fault.status == 429 else "server_error")
        failed = {"id": new_id("resp"), "object": "response", "status": "failed", "output": [], "usage": None}
        failed["error"] = {"code": code, "message": fault.message}
        return event({"type": "response.failed", "sequence_number": 0, "response": failed})


def _filling(item):
    """The events between an item's `added` and its `done`."""
    if item["type"] == "function_call":
        return _spelled("function_call_arguments", "arguments", item["arguments"], {})
    if item["type"] == "custom_tool_call":
        return _spelled("custom_tool_call_input", "input", item["input"], {})
    if not (item.get("summary") or item.get("content")):
        return []
    if item["type"] == "reasoning":
        part, place = item["summary"][0], {"summary_index": 0}
        holder, name = "reasoning_summary_part", "reasoning_summary_text"
    else:
        part, place = item["content"][0], {"content_index": 0, "logprobs": []}
        holder, name = "content_part", part["type"]
    key = "refusal" if name == "refusal" else "text"
    return [
        (f"{holder}.added", place | {"part": part | {key: ""}}),
        *_spelled(name, key, part[key], place),
        (f"{holder}.done", place | {"part": part}),
    ]


def _spelled(name, key, text, place):
    deltas = [(f"{name}.delta", place | {"delta": half}) for half in halves(text)]
    return [*deltas, (f"{name}.done", place | {key: text})]
