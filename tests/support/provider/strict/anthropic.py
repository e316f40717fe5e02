"""Anthropic itself."""

import hashlib
import json
import re

from anthropic.types import message_create_params
from anthropic.types.beta import message_create_params as beta_create_params

from tests.support.provider.anthropic import Anthropic
from tests.support.provider.script import Say
from tests.support.provider.strict.catalogue import facts_of
from tests.support.provider.strict.shapes import misfit, require_closed_schema, subschemas
from tests.support.provider.wire import RejectedError, new_id, sign, unsign

_SAMPLING = ("temperature", "top_p", "top_k")
_NOT_IN_SCHEMAS = {"minimum", "maximum", "multipleOf", "minLength", "maxLength", "maxItems", "oneOf"}
_BINDS_THINKING = re.compile(r"claude-(\w+-5-5|fable-5-\d)")
_GUARDS_REASONING = re.compile(r"claude-(opus-5|sonnet-5-5|fable)")
# The kinds of wording that the docs name: a section to fill in, a field of JSON, or a running account.
_REASONING_FIELDS = {"reasoning", "thinking", "trace", "scratchpad"}
_ASKS_FOR_REASONING = re.compile(
    r'^(reasoning|thinking|scratchpad): *<|\{"(reasoning|thinking|trace)":'
    r"|(write out|show|narrate|include) your (full )?(reasoning|thinking|chain of thought)",
    re.IGNORECASE | re.MULTILINE,
)


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _canonical(value):
    """Without what may change under a thinking block."""
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    if isinstance(value, dict):
        return {key: _canonical(item) for key, item in value.items() if key != "cache_control"}
    return value


class _Prefix:
    """All that stands before a thinking block, and the thinking block before it."""

    def __init__(self):
        self._hash = hashlib.sha256()
        self.last_thinking = None

    def add(self, role, block):
        self._hash.update(json.dumps([role, _canonical(block)], sort_keys=True).encode())

    def sign(self, text, hidden):
        name = new_id("thinking")
        signature = sign(json.dumps([text, hidden, name, self._hash.hexdigest(), self.last_thinking]))
        self.last_thinking = name
        return signature

    def read(self, block):
        """The reasoning, and whether the block stands where it was written. The oldest may be left out."""
        text, hidden, name, digest, previous = json.loads(unsign(block["signature"]))
        if text != block["thinking"]:
            raise RejectedError("`thinking` blocks cannot be modified.")
        in_place = digest == self._hash.hexdigest() and self.last_thinking in (None, previous)
        self.last_thinking = name
        return hidden, in_place


class Claude(Anthropic):
    def read(self):
        body = self.request.body
        self._check_parameters(facts_of(self))
        super().read()
        self._read_thinking()
        for message in body["messages"]:
            kinds = [block["type"] == "tool_result" for block in _blocks(message["content"])]
            if kinds != sorted(kinds, reverse=True):
                raise RejectedError("`tool_result` blocks must come first in their message.")
        form = (body.get("output_config") or {}).get("format")
        strict = [tool["input_schema"] for tool in body.get("tools") or () if tool.get("strict")]
        for schema in [form["schema"], *strict] if form else strict:
            require_closed_schema(schema, unsupported=_NOT_IN_SCHEMAS, all_required=False)

    def _check_parameters(self, facts):
        body = self.request.body
        types = beta_create_params if "anthropic-beta" in self.request.headers else message_create_params
        typed = {key: value for key, value in body.items() if key not in ("stream", *_SAMPLING)}
        if path := misfit(typed, types.MessageCreateParamsBase):
            raise RejectedError(f"{path[1:]}: Extra inputs are not permitted")
        if body.get("max_tokens", 0) > facts["max_output_tokens"]:
            raise RejectedError(
                f"max_tokens: {body['max_tokens']} > {facts['max_output_tokens']}, the maximum"
            )
        thinking = body.get("thinking") or {}
        fixed = facts.get("supports_sampling_params") is False
        for name in _SAMPLING:
            if (fixed or thinking.get("type") == "enabled") and body.get(name, 1) != 1:
                raise RejectedError(f"`{name}` is deprecated for this model.")
        refused = {
            "enabled": fixed or not 1024 <= thinking.get("budget_tokens", 0) < body.get("max_tokens", 0),
            "adaptive": not facts.get("supports_adaptive_thinking"),
            "disabled": facts.get("thinking_always_on"),
        }
        if refused.get(thinking.get("type")):
            raise RejectedError(f'"thinking.type.{thinking["type"]}" is not supported for this request.')
        forced = (body.get("tool_choice") or {}).get("type") in ("any", "tool")
        if forced and facts.get("supports_forced_tool_use") is False:
            raise RejectedError("tool_choice: forcing a tool is not supported for this model.")
        if body["messages"][-1]["role"] == "assistant" and facts.get("supports_assistant_prefill") is False:
            raise RejectedError("This model does not support assistant message prefill.")

    def read_thinking_block(self, block):
        """Left to `_read_thinking`, which knows where each block stands."""

    def _read_thinking(self):
        body, self._prefix = self.request.body, _Prefix()
        self._prefix.add("tools", body.get("tools") or [])
        self._prefix.add("system", _blocks(body.get("system") or []))
        for number, message in enumerate(body["messages"]):
            for index, block in enumerate(_blocks(message["content"])):
                if block["type"] != "thinking":
                    self._prefix.add(message["role"], block)
                    continue
                reasoning, in_place = self._prefix.read(block)
                if not in_place and _BINDS_THINKING.match(self.request.model):
                    raise RejectedError(
                        f"messages.{number}.content.{index}: Invalid `signature` in `thinking` block. "
                        "The block is bound to a different conversation."
                    )
                self.request.reasoning += [reasoning] if reasoning else []

    def refusal(self):
        request, body = self.request, self.request.body
        schemas = [tool.get("input_schema", {}) for tool in body.get("tools") or ()]
        schemas.append(((body.get("output_config") or {}).get("format") or {}).get("schema", {}))
        fields = {name for top in schemas for each in subschemas(top) for name in each.get("properties", ())}
        asks = fields & _REASONING_FIELDS or _ASKS_FOR_REASONING.search(request.text)
        if asks and _GUARDS_REASONING.match(request.model):
            return Say(refusal="The request asks for the model's reasoning.", category="reasoning_extraction")
        return None

    def plain(self, say, tokens):
        """Thinking is shown only on request. The newest models also think before each later tool call."""
        reply, blocks = super().plain(say, tokens), []
        shown = (self.request.body.get("thinking") or {}).get("display") == "summarized"
        for block in reply["content"]:
            if block["type"] == "thinking":
                blocks.append(self._thinking(block["thinking"] if shown else "", block["thinking"]))
                continue
            if blocks and blocks[-1]["type"] == "tool_use" and _BINDS_THINKING.match(self.request.model):
                blocks.append(self._thinking("", ""))
            blocks.append(block)
            self._prefix.add("assistant", block)
        return reply | {"content": blocks}

    def _thinking(self, text, hidden):
        return {"type": "thinking", "thinking": text, "signature": self._prefix.sign(text, hidden)}
