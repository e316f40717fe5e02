"""The settings that change a model's answers, as each arm really sent them, whatever the wire protocol."""

import json
from collections.abc import Mapping, Sequence

from pydantic import JsonValue

_PATHS = {
    "reasoning effort": (
        "reasoning_effort",
        "reasoning.effort",
        "output_config.effort",
        "thinking.type",
        "thinking.budget_tokens",
        "reasoning.max_tokens",
        "reasoning_config.budget_tokens",
        "thinkingConfig.thinkingLevel",
        "thinkingConfig.thinkingBudget",
    ),
    "temperature": ("temperature",),
    "output limit": (
        "max_tokens",
        "max_completion_tokens",
        "max_output_tokens",
        "maxOutputTokens",
        "maxTokens",
        "num_predict",
    ),
}


def settings_sent(requests: Sequence[Mapping[str, JsonValue]]) -> dict[str, list[str]]:
    """Each setting's distinct values, in the order of the requests."""
    return {
        setting: list(dict.fromkeys(_value(request, paths) for request in requests))
        for setting, paths in _PATHS.items()
        if requests
    }


def differences(ours: Mapping[str, list[str]], theirs: Mapping[str, list[str]]) -> list[str]:
    return [setting for setting in ours if setting in theirs and set(ours[setting]) != set(theirs[setting])]


def _value(request: Mapping[str, JsonValue], paths: Sequence[str]) -> str:
    found = [_as_text(value) for path in paths if (value := _at(request, path)) is not None]
    return " ".join(dict.fromkeys(found)) or "not set"


def _at(request: Mapping[str, JsonValue], path: str) -> object:
    value: object = request
    for key in path.split("."):
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def _as_text(value: object) -> str:
    if isinstance(value, dict) and "effort" in value:  # litellm's reasoning_effort can carry a summary too
        return _as_text(value["effort"])
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True)
