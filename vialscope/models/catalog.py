"""litellm's table of models, read from its file, since importing litellm takes seconds."""

import datetime
import functools
import importlib.util
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

# Parts of a name that choose a provider's API, and are no part of the model's own name.
_APIS = ("responses/", "converse/", "invoke/")
_ALIASES = {"responses": "openai", "vertex_ai_beta": "vertex_ai"}


class ModelName(NamedTuple):
    provider: str | None  # None for a name with no prefix that the table lacks
    bare: str  # as the provider knows it


def split_name(model: str) -> ModelName:
    provider, slash, bare = model.partition("/")
    if not slash:
        return ModelName(_owner(_row(model)), model)
    for api in _APIS:
        bare = bare.removeprefix(api)
    return ModelName(_ALIASES.get(provider, provider), bare)


def facts(model: str) -> Mapping[str, Any]:
    """The model's own row, or nothing. The row of a like name, or of another provider, never stands in."""
    provider, bare = split_name(model)
    if row := _row(f"{provider}/{bare}") if "/" in model else _row(model):
        return row
    row = _row(bare)
    return row if _owner(row) == provider else {}


def retirement(model: str) -> str | None:
    """A warning, if the model is past the date on which its provider meant to retire it."""
    row = facts(model)
    date = row.get("deprecation_date")
    if date is None or date > datetime.date.today().isoformat():
        return None
    successor = f"; its successor is {row['successor_model']}" if "successor_model" in row else ""
    return f"{model} is past its deprecation date ({date}), so its provider may no longer serve it{successor}"


def _owner(row: Mapping[str, Any]) -> str | None:
    """The table divides some providers, as into bedrock_converse and vertex_ai-language-models."""
    name: str = row.get("litellm_provider", "")
    return name.partition("-")[0].removesuffix("_converse").removesuffix("_chat") or None


def _row(name: str) -> Mapping[str, Any]:
    row: Mapping[str, Any] = _table().get(name, {})
    return _row(row["alias_of"]) if "alias_of" in row else row


@functools.cache
def _table() -> dict[str, dict[str, Any]]:
    package = importlib.util.find_spec("litellm")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("No module named 'litellm'")
    path = Path(package.origin).with_name("model_prices_and_context_window_backup.json")
    return dict(json.loads(path.read_bytes()))
