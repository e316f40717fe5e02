"""Which parameters a request carries. Ours give way where a model can't take them; the user's never do."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pydantic import JsonValue

from vialscope.models.errors import ProviderError
from vialscope.models.metering.estimates import OUTPUT_LIMITS
from vialscope.models.model_info import ModelInfo
from vialscope.models.spec import ModelSpec

Parameters = dict[str, JsonValue]

TEMPERATURE = 1.0
OUTPUT_TOKENS = 32_768

# How providers speak of a parameter that they won't take, where that is not by its name.
_OUTPUT_LIMIT_WORDS = r"max_?(completion_?|output_?|new_)?tokens|in the (completion|output)"
_WORDS = {
    "max_tokens": _OUTPUT_LIMIT_WORDS,
    "max_completion_tokens": _OUTPUT_LIMIT_WORDS,
    "response_format": r"response_?(format|schema)|json[_ ](schema|mode)|output_(format|config)|text\.format",
    "stream": r"\bstream(ing)?\b",
    "store": r"\bstore\b",
    "include": r"\binclude\b|encrypted content is not supported",
}
# What litellm may turn a parameter into, with underscores and case dropped.
_RENAMED = {
    "max_tokens": r"max\w*tokens|numpredict",
    "max_completion_tokens": r"max\w*tokens|numpredict",
    "reasoning_effort": r"reasoning|think|effort",
    "top_p": r"^(top)?p$",
    "top_k": r"^(top)?k$",
    "thinking": r"reasoning|think",
    "response_format": r"format|schema|mimetype",
}
# These steer litellm or name an account, and never appear among a request's settings.
_NOT_IN_BODY = re.compile(
    r"(aws|vertex|azure|watsonx)_\w+|api_version|organization|user|metadata|prompt_cache_key|tool_choice"
    r"|parallel_tool_calls|allowed_openai_params|cache_control_injection_points"
)


class ParameterPolicy:
    def __init__(self, spec: ModelSpec, model: ModelInfo) -> None:
        self._spec = spec
        self._model = model
        self._asked: Parameters = {
            name: value for name, value in spec.parameters.items() if value is not None
        }
        self._chosen: dict[str, Parameters] = {}
        self._turned_down: set[str] = set()
        self._limit_name = "max_tokens"  # which more servers know

    def choose(
        self,
        defaults: Mapping[str, JsonValue],
        schema: Mapping[str, Any] | None,
        has_tools: bool,
        accepts: Callable[[Parameters, bool], bool],
    ) -> Parameters:
        key = json.dumps([defaults, schema, has_tools], default=dict)
        if key not in self._chosen:
            basis = self._asked if accepts(self._asked, has_tools) else {}
            chosen: Parameters = {}
            for name, value in self._ours(defaults, schema, has_tools).items():
                if accepts({**basis, **chosen, name: value}, has_tools):
                    chosen[name] = value
            self._chosen[key] = chosen | self._asked
        return self._chosen[key]

    def without_rejected(self, parameters: Parameters, error: ProviderError) -> Parameters | None:
        """The parameters less a default that the provider's error names, if it names one."""
        if error.fault not in ("rejected", "context"):
            return None
        for name in parameters:
            words = _WORDS.get(name, re.escape(name).replace("_", "[_ .]?"))
            if name not in self._asked and re.search(words, str(error), re.I):
                others = {other: value for other, value in parameters.items() if other != name}
                if name == "max_tokens" and "max_completion_tokens' instead" in str(error):
                    others["max_completion_tokens"] = parameters[name]
                return others
        return None

    def remember(self, refused: Parameters, taken: Parameters) -> None:
        """Once a request has gone through without some defaults, those values are not sent again."""
        self._turned_down |= {_setting(name, refused[name]) for name in refused.keys() - taken.keys()}
        if "max_completion_tokens" in taken.keys() - refused.keys():
            self._limit_name = "max_completion_tokens"
        self._chosen.clear()

    def _ours(
        self, defaults: Mapping[str, JsonValue], schema: Mapping[str, Any] | None, has_tools: bool
    ) -> Parameters:
        ours: Parameters = {"temperature": TEMPERATURE}
        if self._spec.stream:
            ours |= {"stream": True, "stream_options": {"include_usage": True}}
        ours |= {name: value for name, value in defaults.items() if name not in OUTPUT_LIMITS}
        if not any(name in self._spec.parameters for name in OUTPUT_LIMITS):
            limit = next(
                (n for name in OUTPUT_LIMITS if isinstance(n := defaults.get(name), int)), OUTPUT_TOKENS
            )
            ours[self._limit_name] = min(limit, self._model.facts.get("max_output_tokens") or limit)
        if schema is not None:
            strict = schema.get("additionalProperties") is False
            form: Parameters = {"name": "reply", "schema": dict(schema), "strict": strict}
            ours["response_format"] = {"type": "json_schema", "json_schema": form}
        if self._model.needs_responses(ours | self._asked, has_tools):
            # Or OpenAI keeps the images for 30 days. Reasoning then has to travel with the conversation.
            ours |= {"store": False} | ({"include": ["reasoning.encrypted_content"]} if has_tools else {})
        if has_tools:
            ours |= self._for_many_turns()
        # A null in the spec means "send none".
        return {
            name: value
            for name, value in ours.items()
            if name not in self._spec.parameters
            and value is not None
            and _setting(name, value) not in self._turned_down
        }

    def _for_many_turns(self) -> Parameters:
        """Not for a single call: writing to Anthropic's cache costs extra, and nothing would read it."""
        if self._model.provider.caches == "request":
            return {"cache_control": {"type": "ephemeral"}}
        if self._model.provider.caches == "claude_message" and "claude" in self._model.name:
            return {"cache_control_injection_points": [{"location": "message", "index": -1}]}
        return {}


def missing_from(sent: Parameters, asked: Parameters) -> list[str]:
    """What the user asked for, and litellm has not put in the request under any name."""
    found = [_squeezed(name) for name in _names(sent)]
    missing = []
    for name, value in asked.items():
        names = re.compile(_RENAMED.get(name, re.escape(_squeezed(name))))
        is_there = any(map(names.search, found))
        # An extra_body is merged into the request, and "none" may be said by saying nothing.
        if not (is_there or _NOT_IN_BODY.fullmatch(name) or name == "extra_body" or value in ("none", None)):
            missing.append(name)
    return missing


def _setting(name: str, value: JsonValue) -> str:
    return json.dumps([name, value])


def _squeezed(name: str) -> str:
    return name.replace("_", "").lower()


def _names(parameters: Parameters) -> Iterator[str]:
    for name, value in parameters.items():
        yield name
        if isinstance(value, dict):
            yield from _names(value)
