"""What a model costs: the user's prices first, then litellm's table."""

import functools
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import JsonValue, ValidationError

from vialscope.errors import InputError
from vialscope.models.catalog import facts, split_name
from vialscope.records import STAND_IN, Price

FREE = Price(input=0, output=0, cached_input=0, cache_write=0)
_LONG_CONTEXT = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")
_SERVICE_TIERS = ("flex", "priority", "ultrafast", "balanced")
_EXAMPLE = (
    'a table such as ["openai/my-vlm"], its name in quotes, with input and output in dollars a million tokens'
)


class Service(NamedTuple):
    """How a call is served, in the words of litellm's table. What the table lacks changes nothing."""

    tier: str | None = None
    surcharges: tuple[str, ...] = ()  # Anthropic's speed and region
    uplift: str | None = None  # the column with the factor for a regional endpoint


_STANDARD = Service()


def read_prices(path: Path) -> dict[str, JsonValue]:
    """A prices file, checked, in the form that `PriceBook` takes and that JSON can hold."""
    try:
        overrides = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        PriceBook(overrides)
    except OSError as error:
        raise InputError(f"can't read the prices in {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Each model is {_EXAMPLE}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    if not overrides:
        raise InputError(f"{path} holds no prices. Each model is {_EXAMPLE}")
    return overrides


class PriceBook:
    def __init__(self, overrides: Mapping[str, Any] | None = None) -> None:
        """`overrides` maps a model to its rates, as in a prices file. Raises InputError if one is wrong."""
        self.overrides: dict[str, JsonValue] = dict(overrides or {})
        self._exact = {model: _parse(model, rates) for model, rates in self.overrides.items()}
        self._by_name = {split_name(model): price for model, price in self._exact.items()}

    def given(self, model: str) -> Price | None:
        """The user's own rates."""
        return (self._exact.get(model) or self._by_name.get(split_name(model))) if self._exact else None

    def price(
        self,
        model: str,
        input_tokens: int = 0,
        service: Service = _STANDARD,
        *,
        base_model: str | None = None,
    ) -> Price | None:
        """The rates for a request of this length. None is unknown."""
        if override := self.given(model) or self.given(base_model or model):
            return override
        if model == STAND_IN:
            return FREE
        if base_model:
            hosted = f"{split_name(model).provider}/{base_model}"  # a platform's price, where it has its own
            model = hosted if facts(hosted) else base_model
        return next(
            (price for above, price in reversed(_tiers(model, service)) if input_tokens > above), None
        )


def _parse(model: str, rates: Any) -> Price:
    if not isinstance(rates, dict) or any(isinstance(rate, dict) for rate in rates.values()):
        raise InputError(f"the price of {model!r} must be {_EXAMPLE}")
    if unknown := sorted(rates.keys() - Price.model_fields.keys()):
        raise InputError(f"{model} has no rate named {unknown[0]!r}; use {', '.join(Price.model_fields)}")
    if missing := [name for name in ("input", "output") if name not in rates]:
        raise InputError(f"{model} needs {' and '.join(missing)}, in dollars a million tokens")
    try:
        return Price.model_validate(
            rates | {name: rates.get(name, rates["input"]) for name in ("cached_input", "cache_write")},
            strict=True,
        )
    except ValidationError as error:
        name = error.errors()[0]["loc"][0]
        raise InputError(f"{name} of {model} must be a number, 0 or more, not {rates[name]!r}") from error


@functools.cache
def _tiers(model: str, service: Service) -> list[tuple[float, Price | None]]:
    """Each price with the input length above which it holds for a whole request, shortest first."""
    row = facts(model)
    suffix = f"_{service.tier}" if service.tier in _SERVICE_TIERS else ""
    scale = 1e6 * row.get(service.uplift or "", 1)
    for name in service.surcharges:
        scale *= row.get("provider_specific_entry", {}).get(name, 1)
    if "tiered_pricing" in row:
        return [(tier["range"][0] or -1, _rates(tier, "", suffix, scale)) for tier in row["tiered_pricing"]]
    long = sorted((int(match[2]) * 1000, match[1]) for match in map(_LONG_CONTEXT.fullmatch, row) if match)
    return [(above, _rates(row, length, suffix, scale)) for above, length in [(-1, ""), *long]]


def _rates(row: Mapping[str, Any], length: str, service: str, scale: float) -> Price | None:
    def rate(name: str, fallback: float | None = None) -> float | None:
        per_token = row.get(f"{name}{length}{service}", None if service else row.get(name))
        return fallback if per_token is None else round(per_token * scale, 10)

    fresh, output = rate("input_cost_per_token"), rate("output_cost_per_token")
    # The table's zeros stand for self-hosted models, subscriptions and gaps alike.
    if not fresh or output is None:
        return None
    return Price.model_validate(
        {
            "input": fresh,
            "output": output,
            "cached_input": rate(
                "cache_read_input_token_cost", rate("input_cost_per_token_cache_hit", fresh)
            ),
            "cache_write": rate("cache_creation_input_token_cost") or fresh,
            "cache_write_1h": rate("cache_creation_input_token_cost_above_1hr"),
        }
    )
