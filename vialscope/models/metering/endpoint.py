"""The way to one model. Each request is admitted, written in the ledger, and settled."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from pydantic import JsonValue

from vialscope.errors import AttemptError, FatalError
from vialscope.models.errors import ProviderError
from vialscope.models.messages import NoResponseError, Receipt
from vialscope.models.metering.account import Account, LimitReachedError
from vialscope.models.metering.billing import Billing
from vialscope.models.metering.budget import Budget
from vialscope.models.metering.estimates import Forecast, total_tokens
from vialscope.models.metering.prices import PriceBook
from vialscope.models.metering.rate_limiter import RateLimiter
from vialscope.models.metering.retries import Outage, Retrier, terms_for
from vialscope.models.providers import Connection, connection_of
from vialscope.models.redaction import redact
from vialscope.models.spec import ModelSpec
from vialscope.records import Call, InputParts, Outcome
from vialscope.store.store import Store

T = TypeVar("T")


@dataclass
class Traffic:
    """What the arms and judges that use one model at one endpoint have in common."""

    rate_limiter: RateLimiter = field(default_factory=RateLimiter)
    outage: Outage = field(default_factory=Outage)


@dataclass
class OpenCall:
    """A request in flight. Its ledger row is completed from these fields when the `call` block ends."""

    id: int
    parameters: dict[str, JsonValue]
    outcome: Outcome = "cut_off"
    receipt: Receipt = field(default_factory=Receipt)  # of a stream that breaks, what it had said so far
    error: str | None = None
    is_as_sent: bool = False  # `parameters` were read from the request itself

    def settle(self, outcome: Outcome, receipt: Receipt, error: str | None = None) -> None:
        self.outcome, self.receipt, self.error = outcome, receipt, error


class MeteredEndpoint:
    def __init__(
        self, spec: ModelSpec, store: Store, prices: PriceBook, budget: Budget, traffic: Traffic
    ) -> None:
        self.spec = spec
        self._store = store
        self.billing = Billing(spec, prices)
        self._budget = budget
        self._traffic = traffic
        self._forecast = Forecast()

    @cached_property
    def connection(self) -> Connection:
        return connection_of(self.spec)

    def redact(self, text: str) -> str:
        return redact(text, self.connection.key)

    @asynccontextmanager
    async def call(
        self, account: Account, parameters: Mapping[str, JsonValue], input_parts: InputParts, retry: int = 0
    ) -> AsyncIterator[OpenCall]:
        """Send one request inside this block, then `settle` it or raise ProviderError.

        A block that ends any other way leaves the call cut off. Entering may wait for a place, and raises
        LimitReachedError for the attempt's cost limit and BudgetError for the run's.
        """
        account.require_funds()
        tokens = total_tokens(input_parts)
        price = self.billing.price(tokens, parameters)
        counted = self.billing.budget_price(price)
        async with AsyncExitStack() as admission:
            with account.clock.paused():
                if account.supervisor:
                    await account.supervisor.before_call()
                await admission.enter_async_context(self._traffic.rate_limiter.place())
                held = await self._budget.hold(
                    lambda: self._forecast.expected_usd(counted, tokens, parameters)
                )
                admission.callback(self._budget.release, held)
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
                    budget_usd=self._forecast.cautious_usd(counted, tokens, parameters),
                    input_parts=input_parts,
                )
            )
            call, sent_at = OpenCall(row.id, row.parameters), time.monotonic()
            try:
                yield call
            except ProviderError as error:
                receipt = call.receipt.replace(usage=error.usage or call.receipt.usage)
                call.settle(error.outcome, receipt, str(error))
                self._bear(error, account, sent_at)
                raise
            finally:
                self._close(row, call, account, time.monotonic() - sent_at)

    async def with_retries(self, account: Account, send: Callable[[int], Awaitable[T]]) -> T:
        """`send`, given its number of earlier tries, again and again while it raises a fault that may pass.

        Any other ProviderError, or the last, becomes what it means for the attempt or the run, and is the
        `__cause__` of that: NoResponseError, LimitReachedError, AttemptError or FatalError.
        """
        terms = terms_for(account.role, self.spec.patience_s)
        patience = Retrier(terms, self._traffic.outage, account.clock)

        try:
            return await patience.run(send)
        except ProviderError as error:
            raise self._meaning(error, patience) from error

    def _bear(self, error: ProviderError, account: Account, sent_at: float) -> None:
        error.latency_s = time.monotonic() - sent_at
        if error.may_pass:
            account.clock.refund(error.latency_s)
        if error.fault == "rate_limit":
            asked_s = error.retry_after_s or 0
            self._traffic.rate_limiter.narrow(
                sent_at, hold_s=asked_s if asked_s <= self.spec.patience_s else 0
            )

    def _close(self, row: Call, call: OpenCall, account: Account, latency_s: float) -> None:
        row = row.replace(
            parameters=call.parameters,
            latency_s=latency_s,
            outcome=call.outcome,
            error=call.error and self.redact(call.error),
            usage=call.receipt.usage,
            served_model=call.receipt.served_model,
            refusal_category=call.receipt.refusal_category,
        )
        row = self.billing.bill(row, call.receipt)
        if row.usage and (row.usage.input_tokens or row.usage.output_tokens):
            self._forecast.learn(row.usage, row.budget_usd, is_typical=account.role != "preflight")
        # A malformed tool call is the model's answer; a malformed body, which has an error, is not.
        answered = call.outcome in ("ok", "empty", "refused") or (
            call.outcome == "malformed" and not call.error
        )
        if answered:
            self._traffic.rate_limiter.widen()
            self._traffic.outage.end()
        self._budget.charge(row.budget_usd, row.cost_usd)
        account.charge(row.limit_usd, lost=not answered)
        self._store.end_call(row)
        if account.supervisor:
            account.supervisor.after_call(row)

    def _meaning(self, error: ProviderError, patience: Retrier) -> Exception:
        model, said = self.spec.model, self.redact(str(error))
        place = self.redact(f" at {self.connection.base_url}") if self.connection.base_url else ""
        match error.fault:
            case "refused":
                return NoResponseError(f"refused: {said}")
            case "context":
                return LimitReachedError("context", f"outgrew the model's context ({said})")
            case "rejected":
                return AttemptError(f"{model} rejected the request ({said})")
            case "unsendable":
                return AttemptError(f"litellm can't make this request to {model} ({said})")
            case "key":
                variable = self.connection.key_variable or "the provider's key variable"
                return FatalError(f"the key for {model} was not accepted; check {variable} ({said})")
            case "model":
                return FatalError(f"{model} was not found{place}; check the name and the endpoint ({said})")
            case "quota":
                return FatalError(f"the account for {model} is out of credit or quota ({said})")
        asked = f", and asks for a wait of {error.retry_after_s:.0f} s" if error.retry_after_s else ""
        if patience.provider_is_down:
            return FatalError(
                f"{model}{place} has stopped answering{asked} ({said}). Run the same command to go on later"
            )
        tries = "1 try" if patience.tries == 1 else f"{patience.tries} tries"
        return AttemptError(f"{model}{place} gave no reply in {tries}{asked} ({said})")
