"""Which parameters a request carries. Ours give way where a model can't take them; the user's never do."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import JsonValue

from vialscope.models.errors import ProviderError
from vialscope.models.model_info import ModelInfo
from vialscope.models.spec import OUTPUT_LIMITS, ModelSpec

Parameters = dict[str, JsonValue]

TEMPERATURE = 1.0
OUTPUT_TOKENS = 32_768

# How providers speak of a parameter that they won't take, where that is not by its name.
_OUTPUT_LIMIT_WORDS = r"max_?(completion_?|output_?|new_)?tokens|in the (completion|output)"
_ERROR_WORDS = {
    "max_tokens": _OUTPUT_LIMIT_WORDS,
    "max_completion_tokens": _OUTPUT_LIMIT_WORDS,
    "response_format": r"response_?(format|schema)|json[_ ](schema|mode)|output_(format|config)|text\.format",
    "stream": r"\bstream(ing)?\b",
    "store": r"\bstore\b",
    "include": r"\binclude\b|encrypted content is not supported",
}
# For the ledger: what is no parameter of a body, what holds several, and what is too long to keep.
_CONTENT = frozenset(
    {"model", "messages", "input", "contents", "prompt", "system", "instructions", "system_instruction"}
    | {"systemInstruction", "tools", "toolConfig", "metadata", "client_metadata", "user", "prompt_cache_key"}
    | {"stream", "stream_options"}  # they change how a reply comes, and not what it is
)
_GROUPS = ("generationConfig", "inferenceConfig", "additionalModelRequestFields", "extra_body", "options")
_SCHEMAS = ("schema", "response_schema", "response_json_schema")


class ParameterPolicy:
    def __init__(self, spec: ModelSpec, model: ModelInfo) -> None:
        self._spec = spec
        self._model = model
        self._asked: Parameters = {
            name: value for name, value in spec.parameters.items() if value is not None
        }
        self._chosen: dict[str, Parameters] = {}
        self._rejected: set[str] = set()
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
            for name, value in self._defaults_for(defaults, schema, has_tools).items():
                if accepts({**basis, **chosen, name: value}, has_tools):
                    chosen[name] = value
            self._chosen[key] = chosen | self._asked
        return self._chosen[key]

    def without_rejected(self, parameters: Parameters, error: ProviderError) -> Parameters | None:
        """The parameters less a default that the provider's error names, if it names one."""
        if error.fault not in ("rejected", "context"):
            return None
        for name in parameters:
            words = _ERROR_WORDS.get(name, re.escape(name).replace("_", "[_ .]?"))
            if name not in self._asked and re.search(words, str(error), re.I):
                others = {other: value for other, value in parameters.items() if other != name}
                if name == "max_tokens" and "max_completion_tokens' instead" in str(error):
                    others["max_completion_tokens"] = parameters[name]
                return others
        return None

    def remember(self, refused: Parameters, taken: Parameters) -> None:
        """Once a request has gone through without some defaults, those values are not sent again."""
        self._rejected |= {_setting(name, refused[name]) for name in refused.keys() - taken.keys()}
        if "max_completion_tokens" in taken.keys() - refused.keys():
            self._limit_name = "max_completion_tokens"
        self._chosen.clear()

    def _defaults_for(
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
            ours |= self._caching()
        # A null in the spec means "send none".
        return {
            name: value
            for name, value in ours.items()
            if name not in self._spec.parameters
            and value is not None
            and _setting(name, value) not in self._rejected
        }

    def _caching(self) -> Parameters:
        """Not for a single call: writing to Anthropic's cache costs extra, and nothing would read it."""
        if self._model.provider.caches == "request":
            return {"cache_control": {"type": "ephemeral"}}
        if self._model.provider.caches == "claude_message" and "claude" in self._model.name:
            return {"cache_control_injection_points": [{"location": "message", "index": -1}]}
        return {}


def _setting(name: str, value: JsonValue) -> str:
    return json.dumps([name, value])


def sent_parameters(body: Mapping[str, Any]) -> Parameters:
    """For the ledger: a body less its content, under the provider's own names, with groups opened."""
    parameters: Parameters = {}
    for name, value in body.items():
        if name in _GROUPS and isinstance(value, dict):
            parameters |= sent_parameters(value)
        elif name not in _CONTENT and value is not None:
            parameters[name] = _plain(name, value)
    return parameters


def _plain(name: str, value: Any) -> JsonValue:
    if name in _SCHEMAS:
        return "..."
    if isinstance(value, dict):
        return {str(inner): _plain(inner, item) for inner, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain("", item) for item in value]
    return value if isinstance(value, str | int | float | None) else str(value)
