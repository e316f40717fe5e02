"""The one place that a run's model calls pass."""

from collections import defaultdict
from collections.abc import Hashable

from vialscope.models.catalog import split_name
from vialscope.models.client import MeteredModel
from vialscope.models.connection import base_url_of
from vialscope.models.images import ImageFitter
from vialscope.models.messages import Model
from vialscope.models.metering.budget import Budget
from vialscope.models.metering.endpoint import MeteredEndpoint
from vialscope.models.metering.prices import PriceBook
from vialscope.models.metering.rate_limiter import RateLimiter
from vialscope.models.metering.retries import Outage
from vialscope.models.spec import ModelSpec
from vialscope.models.transport.http import HttpClient
from vialscope.models.transport.litellm_loader import close_connections
from vialscope.store.results import total_spend
from vialscope.store.store import Store


class ModelPool:
    """For the thread and event loop that own the store."""

    def __init__(
        self, store: Store, prices: PriceBook, max_cost_usd: float | None, *, concurrency: int
    ) -> None:
        self.prices = prices
        self.http = HttpClient()
        self._store = store
        self._fitter = ImageFitter(store.blobs)
        self._concurrency = concurrency
        self.budget = Budget(
            max_cost_usd, used_usd=store.budget_used(), known_usd=total_spend(store).cost_usd
        )
        self._limiters: defaultdict[Hashable, RateLimiter] = defaultdict(RateLimiter)
        self._outages: defaultdict[Hashable, Outage] = defaultdict(Outage)
        self._endpoints: dict[str, MeteredEndpoint] = {}
        self._models: dict[MeteredEndpoint, MeteredModel] = {}

    @property
    def spent_usd(self) -> float:
        """The known cost of the whole run, earlier invocations included."""
        return self.budget.known_usd

    @property
    def estimated_usd(self) -> float:
        """What calls of unknown usage or price count against the budget."""
        return self.budget.used_usd - self.budget.known_usd

    def model(self, spec: ModelSpec) -> Model:
        endpoint = self.endpoint(spec)
        if endpoint not in self._models:
            self._models[endpoint] = MeteredModel(endpoint, self.http, self._store.blobs, self._fitter)
        return self._models[endpoint]

    def endpoint(self, spec: ModelSpec) -> MeteredEndpoint:
        """For a caller that sends its own requests."""
        key = spec.model_dump_json()
        if key not in self._endpoints:
            served_at = split_name(spec.model), base_url_of(spec)
            limiter, outage = self._limiters[served_at], self._outages[served_at]
            limiter.restrict(spec.concurrency or self._concurrency, spec.requests_per_minute)
            self._endpoints[key] = MeteredEndpoint(
                spec, self._store, self.prices, self.budget, limiter, outage
            )
        return self._endpoints[key]

    async def aclose(self) -> None:
        await self.http.aclose()
        self._fitter.encoder.forget()  # room for the report that follows
        await close_connections()
