"""OpenAI itself, on chat and on Responses."""

import dataclasses
import re

from openai.types.chat.completion_create_params import CompletionCreateParamsBase
from openai.types.responses.response_create_params import ResponseCreateParamsBase

from tests.support.provider.chat import Chat
from tests.support.provider.responses import Responses
from tests.support.provider.strict.catalogue import facts_of
from tests.support.provider.strict.shapes import misfit, require_closed_schema
from tests.support.provider.wire import RejectedError, sign

_NOT_IN_STRICT_SCHEMAS = {"allOf", "oneOf", "not", "if", "then", "else", "dependentRequired"}


def _unsupported(name, advice=""):
    message = f"Unsupported parameter: '{name}' is not supported with this model. {advice}"
    return RejectedError(message.strip(), code="unsupported_parameter", param=name)


def _check_request(wire, fields, effort, limit_name):
    """Returns whether the model will reason."""
    body, facts = wire.request.body, facts_of(wire)
    if path := misfit({key: value for key, value in body.items() if key != "stream"}, fields):
        raise RejectedError(f"Unknown parameter: '{path[1:]}'.", code="unknown_parameter", param=path[1:])
    if "stream_options" in body and not wire.request.stream:
        raise RejectedError(
            "'stream_options' is only allowed when 'stream' is enabled.", param="stream_options"
        )
    if (body.get(limit_name) or 0) > facts["max_output_tokens"]:
        message = f"{limit_name} is too large: this model supports at most {facts['max_output_tokens']}."
        raise RejectedError(message, code="invalid_value", param=limit_name)
    if effort and (
        not facts.get("supports_reasoning") or facts.get(f"supports_{effort}_reasoning_effort") is False
    ):
        raise _unsupported("reasoning_effort")
    reasons = facts.get("supports_reasoning") and (effort or facts.get("default_reasoning_effort")) != "none"
    for name in ("temperature", "top_p"):
        if reasons and body.get(name) not in (None, 1):
            raise _unsupported(name)
    if len(body.get("prompt_cache_key") or "") > 64:
        raise RejectedError("Invalid 'prompt_cache_key': string too long.", param="prompt_cache_key")
    return reasons


def _check_schemas(wire, form, functions):
    if form.get("type") == "json_object" and "json" not in wire.request.text.lower():
        raise RejectedError("The messages must contain the word 'json' to use the format 'json_object'.")
    if form.get("type") == "json_schema" and not re.fullmatch(r"[\w-]{1,64}", form.get("name", "")):
        raise RejectedError("Missing required parameter: the schema's 'name'.")
    for holder, key in [(form, "schema"), *((function, "parameters") for function in functions)]:
        if holder.get("strict"):
            require_closed_schema(holder[key], unsupported=_NOT_IN_STRICT_SCHEMAS, all_required=True)


class OpenAIChat(Chat):
    def read(self):
        body, model = self.request.body, self.request.model
        limit_name = "max_tokens" if "max_tokens" in body else "max_completion_tokens"
        reasons = _check_request(self, CompletionCreateParamsBase, body.get("reasoning_effort"), limit_name)
        if "max_tokens" in body and facts_of(self).get("supports_reasoning"):
            raise _unsupported("max_tokens", "Use 'max_completion_tokens' instead.")
        if reasons and body.get("tools") and re.match(r"gpt-(5\.[4-9]|[6-9])", model):
            raise RejectedError(
                f"Function tools with reasoning_effort are not supported for {model} in "
                "/v1/chat/completions. Please use /v1/responses or set reasoning_effort to 'none'.",
                param="reasoning_effort",
            )
        if body.get("tools") == []:
            raise RejectedError("Invalid 'tools': empty array.", code="empty_array", param="tools")
        super().read()
        form = body.get("response_format") or {}
        functions = [tool["function"] for tool in body.get("tools") or () if tool["type"] == "function"]
        _check_schemas(self, form | form.get("json_schema", {}), functions)

    def plain(self, say, tokens):
        """Chat never shows the reasoning."""
        return super().plain(dataclasses.replace(say, reasoning="", tier=say.tier or "default"), tokens)


class OpenAIResponses(Responses):
    def read(self):
        body = self.request.body
        self._options = body.get("reasoning") or {}
        _check_request(self, ResponseCreateParamsBase, self._options.get("effort"), "max_output_tokens")
        if (body.get("max_output_tokens") or 16) < 16:
            raise RejectedError(
                "Invalid 'max_output_tokens': expected 16 or more.", param="max_output_tokens"
            )
        super().read()
        items = [] if isinstance(body["input"], str) else body["input"]
        for item, following in zip(items, [*items[1:], {"role": "user"}], strict=False):
            if item.get("type") == "reasoning":
                _check_reasoning(item, following)
            elif isinstance(item.get("content"), list):
                for part in item["content"]:
                    if part["type"].startswith("input_") == (item["role"] == "assistant"):
                        raise RejectedError(
                            f"Invalid value: '{part['type']}' in a message of {item['role']}."
                        )
        _check_schemas(self, (body.get("text") or {}).get("format") or {}, body.get("tools") or ())

    def _items(self, say):
        for item in super()._items(say):
            if item["type"] == "reasoning":
                item["encrypted_content"] = sign(say.reasoning)
                if not self._options.get("summary"):
                    item["summary"] = []
            yield item

    @staticmethod
    def begun(item):
        """Only an item's `done` event has all of its encrypted reasoning."""
        return Responses.begun(item) | {key: item[key][:8] for key in ("encrypted_content",) if key in item}


def _check_reasoning(item, following):
    if "summary" not in item:
        raise RejectedError("Missing required parameter: a reasoning item's 'summary'.")
    if following.get("role") == "user" or following.get("type", "").endswith("_output"):
        raise RejectedError(f"Item '{item.get('id')}' was provided without its required following item.")
