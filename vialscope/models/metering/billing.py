"""Where what a provider says of a call meets the prices."""

import ipaddress
import os
from collections.abc import Mapping
from urllib.parse import urlsplit

from pydantic import JsonValue

from vialscope.models.catalog import split_name
from vialscope.models.connection import base_url_of
from vialscope.models.messages import Receipt
from vialscope.models.metering.prices import FREE, PriceBook, Service
from vialscope.models.providers import PROVIDERS, provider_of
from vialscope.models.spec import ModelSpec
from vialscope.records import Call, Price

# What a remote model with no price counts against the run's budget. Few models cost more.
ASSUMED_PRICE = Price(input=15, output=75, cached_input=1.5, cache_write=18.75)

_TIER_NAMES = {"fast": "priority", "on_demand_priority": "priority", "on_demand_flex": "flex"}
_BILLED_REFUSALS = ("bio", "frontier_llm", "reasoning_extraction")  # of Claude's, before any output
_LOCAL_DOMAINS = (".localhost", ".local", ".internal", ".lan", ".home.arpa")
_NO_RECEIPT = Receipt()
# These go by the address too, since a provider may be reached under another's prefix.
_UPLIFT_BY_HOST = {host: name for each in PROVIDERS.values() for host, name in each.uplift_by_host.items()}
_HOSTS_THAT_STATE_COST = {urlsplit(each.url).hostname for each in PROVIDERS.values() if each.states_cost}


class Billing:
    """What one model's calls cost."""

    def __init__(self, spec: ModelSpec, prices: PriceBook) -> None:
        self._spec, self._prices = spec, prices
        self._provider = provider_of(spec.model)
        url = base_url_of(spec) or os.environ.get(f"{split_name(spec.model).provider}_API_BASE".upper())
        self._host = _host_of(url or "")
        self.is_local = _is_private(self._host) if self._host else self._provider.is_local

    @property
    def cost_is_known(self) -> bool:
        return self.price() is not None or self._provider.states_cost or self._host in _HOSTS_THAT_STATE_COST

    def price(
        self,
        tokens: int = 0,
        parameters: Mapping[str, JsonValue] | None = None,
        receipt: Receipt = _NO_RECEIPT,
    ) -> Price | None:
        """For what the reply says was served, or else for what was asked. None is unknown."""
        asked = self._spec.parameters if parameters is None else parameters
        tier = str(receipt.served_tier or asked.get("service_tier") or asked.get("serviceTier")).lower()
        service = Service(
            tier=_TIER_NAMES.get(tier, tier),
            surcharges=(
                str(receipt.speed or asked.get("speed")),
                str(receipt.region or asked.get("inference_geo")),
            ),
            uplift=self._uplift(),
        )
        return self._prices.price(self._spec.model, tokens, service, base_model=self._spec.base_model)

    def budget_price(self, price: Price | None) -> Price:
        return price or (FREE if self.is_local else ASSUMED_PRICE)

    def bill(self, call: Call, receipt: Receipt) -> Call:
        """An ended call, with its price and cost in place of the estimates made before it was sent."""
        usage = receipt.usage
        stated = None if self._prices.given(self._spec.model) else receipt.stated_cost_usd
        if not usage or not (usage.input_tokens or usage.output_tokens):
            cost = stated or (0.0 if usage and not usage.partial else None)
            return call if cost is None else call.replace(cost_usd=cost, budget_usd=cost)
        if call.outcome == "refused" and not usage.output_tokens and self._waives(receipt.refusal_category):
            return call.replace(price=FREE, cost_usd=0.0, budget_usd=0.0, billed=False)
        price = self.price(usage.input_tokens, call.parameters, receipt)
        if stated is not None:
            # The rates are scaled, so that the audit's parts add up to what was stated.
            listed = price.cost(usage) if price else 0
            price = price.times(stated / listed) if price and listed else None
            return call.replace(price=price, cost_usd=stated, budget_usd=stated)
        counted = self.budget_price(price).cost(usage)
        return call.replace(
            price=price,
            cost_usd=counted if price else None,
            budget_usd=max(call.budget_usd, counted) if usage.partial else counted,
        )

    def _waives(self, category: str | None) -> bool:
        if "claude" not in (self._spec.base_model or self._spec.model).lower():
            return False
        # Another platform's reply may have lost its category on the way.
        return category not in _BILLED_REFUSALS and (
            category is not None or self._provider.wire == "anthropic"
        )

    def _uplift(self) -> str | None:
        if not self._provider.location_variables:
            return _UPLIFT_BY_HOST.get(self._host)
        in_variables = filter(None, map(os.environ.get, self._provider.location_variables))
        location = self._spec.parameters.get("vertex_location") or next(in_variables, None)
        return None if location == "global" else "regional_endpoint_uplift_multiplier"


def _host_of(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:  # the first call names the variable that is wrong
        return ""


def _is_private(host: str) -> bool:
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith(_LOCAL_DOMAINS)
