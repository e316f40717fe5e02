"""A request's parameters, as the ledger keeps them."""

from collections.abc import Mapping
from typing import Any

from pydantic import JsonValue

_CONTENT = frozenset(
    {"model", "messages", "input", "contents", "prompt", "system", "instructions", "system_instruction"}
    | {"systemInstruction", "tools", "toolConfig", "metadata", "client_metadata", "user", "prompt_cache_key"}
    | {"stream", "stream_options"}  # they change how a reply comes, and not what it is
)
_GROUPS = ("generationConfig", "inferenceConfig", "additionalModelRequestFields", "extra_body", "options")
_SCHEMAS = ("schema", "response_schema", "response_json_schema")


def sent_parameters(body: Mapping[str, Any]) -> dict[str, JsonValue]:
    """A request's body less its content, under the provider's own names, with groups of settings opened."""
    parameters: dict[str, JsonValue] = {}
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
