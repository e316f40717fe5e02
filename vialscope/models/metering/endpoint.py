"""The way to one model. Each request is admitted, written in the ledger, and settled."""

import time
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property

from pydantic import JsonValue

from vialscope.models.connection import Connection, connection_of
from vialscope.models.errors import ProviderError
from vialscope.models.messages import Receipt, Reply
from vialscope.models.metering.account import Account
from vialscope.models.metering.billing import Billing
from vialscope.models.metering.budget import Budget
from vialscope.models.metering.estimates import Forecast, total_tokens
from vialscope.models.metering.prices import PriceBook
from vialscope.models.metering.rate_limiter import RateLimiter
from vialscope.models.metering.retries import Outage, Probe
from vialscope.models.model_info import ModelInfo
from vialscope.models.redaction import redact
from vialscope.models.spec import ModelSpec
from vialscope.records import Call, InputParts, JournalEntry, Outcome
from vialscope.store.store import Store


@dataclass
class OpenCall:
    """A request in flight. Its ledger row is completed from these fields when the `call` block ends."""

    id: int
    attempt_id: str | None
    parameters: dict[str, JsonValue]
    outcome: Outcome = "cut_off"
    receipt: Receipt = field(default_factory=Receipt)  # of a stream that breaks, what it had said so far
    error: str | None = None
    reply: Reply | None = None

    def settle(self, reply: Reply) -> Reply:
        """Returns the reply, with its receipt and its row."""
        self.reply = reply.model_copy(update={"receipt": self.receipt, "call_id": self.id})
        self.outcome, self.error = reply.outcome, reply.refusal
        return self.reply


class MeteredEndpoint:
    def __init__(
        self,
        spec: ModelSpec,
        store: Store,
        prices: PriceBook,
        budget: Budget,
        limiter: RateLimiter,
        outage: Outage,
    ) -> None:
        """The arms and judges that use one model at one address share `limiter` and `outage`."""
        self.spec = spec
        self.info = ModelInfo(spec)
        self.outage = outage
        self.probe: Probe | None = None  # given by the model, which can make a request
        self._store = store
        self._billing = Billing(spec, prices)
        self._budget = budget
        self._limiter = limiter
        self._forecast = Forecast()

    @cached_property
    def connection(self) -> Connection:
        return connection_of(self.spec)

    def redact(self, text: str) -> str:
        return redact(text, self.connection.key)

    @asynccontextmanager
    async def call(
        self,
        account: Account,
        parameters: Mapping[str, JsonValue],
        input_parts: InputParts,
        retry: int,
        fingerprint: str | None,
    ) -> AsyncIterator[OpenCall]:
        """Send one request inside this block, then `settle` it or raise ProviderError.

        A block that ends any other way leaves the call cut off. Entering may wait for a place, and raises
        LimitReachedError for the attempt's cost limit and BudgetError for the run's. With a `fingerprint`
        of the request, the reply is kept for a resume.
        """
        account.require_funds()
        tokens = total_tokens(input_parts)
        price = self._billing.price(tokens, parameters)
        budget_price = self._billing.budget_price(price)
        async with AsyncExitStack() as admission:
            with account.clock.paused():
                if account.supervisor:
                    await account.supervisor.before_call()
                await admission.enter_async_context(self._limiter.place())
                reserved = await self._budget.reserve(
                    lambda: self._forecast.expected_usd(budget_price, tokens, parameters)
                )
                admission.callback(self._budget.release, reserved)
            account.require_funds()
            row = self._store.begin_call(
                Call(
                    role=account.role,
                    model=self.spec.model,
                    attempt_id=account.attempt_id,
                    parameters=dict(parameters),
                    retry=retry,
                    started_at=time.time(),
                    price=price,
                    budget_usd=self._forecast.cautious_usd(budget_price, tokens, parameters),
                    input_parts=input_parts,
                )
            )
            call, sent_at = OpenCall(row.id, account.attempt_id, row.parameters), time.monotonic()
            try:
                yield call
            except ProviderError as error:
                call.outcome, call.error = error.outcome, str(error)
                usage = call.receipt.usage or error.usage
                call.receipt = call.receipt.replace(usage=usage, refusal_category=error.refusal_category)
                error.latency_s = time.monotonic() - sent_at
                if error.fault == "rate_limit":
                    asked_s = error.retry_after_s or 0
                    self._limiter.narrow(sent_at, hold_s=asked_s if asked_s <= self.spec.patience_s else 0)
                raise
            finally:
                self._close(row, call, account, time.monotonic() - sent_at, fingerprint)

    def _close(
        self, row: Call, call: OpenCall, account: Account, latency_s: float, fingerprint: str | None
    ) -> None:
        row = row.replace(
            parameters=call.parameters,
            latency_s=latency_s,
            outcome=call.outcome,
            error=call.error and self.redact(call.error),
            usage=call.receipt.usage,
            served_model=call.receipt.served_model,
            refusal_category=call.receipt.refusal_category,
        )
        row = self._billing.bill(row, call.receipt)
        if row.usage and (row.usage.input_tokens or row.usage.output_tokens):
            self._forecast.learn(row.usage, row.budget_usd, is_typical=account.role != "preflight")
        answered = call.reply is not None or call.outcome == "refused"
        if answered:
            self._limiter.widen()
            self.outage.end()
        self._budget.charge(row.budget_usd, row.cost_usd)
        account.charge(row.limit_usd, lost=not answered)
        entry = None
        try:
            # A reply that the run turns down, such as another model's, must not come back in a resume.
            if account.supervisor:
                account.supervisor.after_call(row)
            if fingerprint and call.reply and not call.reply.refuses_wording:
                entry = JournalEntry(request=fingerprint, call_id=row.id, body=call.reply.model_dump_json())
        finally:
            self._store.end_call(row, entry)
