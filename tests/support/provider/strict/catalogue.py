"""Which models a provider serves, by the table that litellm ships."""

import functools
import importlib.util
import json
from pathlib import Path

from tests.support.provider.wire import RejectedError

TODAY = "2026-12-30"  # fixed, so that no test starts to fail as a model retires
_FULLY_LISTED = ("openai", "anthropic", "gemini")


@functools.cache
def _table():
    package = Path(importlib.util.find_spec("litellm").origin).parent
    return json.loads((package / "model_prices_and_context_window_backup.json").read_bytes())


def facts_of(wire):
    """The model's row. A retired model gets the provider's 404, as does one that a full list lacks."""
    provider, model = wire.request.provider, wire.request.model
    facts = _table().get(f"{provider}/{model}") or _table().get(model, {})
    unknown = provider in _FULLY_LISTED and facts.get("litellm_provider") != provider
    if unknown or facts.get("deprecation_date", "9999") <= TODAY:
        fault = wire.unknown_model(model)
        raise RejectedError(fault.message, fault.status, fault.code)
    return facts
