"""The way to one model. Each request is admitted, written in the ledger, and settled."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property

from pydantic import JsonValue

from vialscope.errors import AttemptError, FatalError
from vialscope.models.connection import Connection, connection_of
from vialscope.models.errors import ProviderError, WordingRefusedError, consequence
from vialscope.models.messages import NoResponseError, Receipt, Reply
from vialscope.models.metering.account import Account
from vialscope.models.metering.billing import Billing
from vialscope.models.metering.budget import Budget
from vialscope.models.metering.estimates import Forecast, total_tokens
from vialscope.models.metering.prices import PriceBook
from vialscope.models.metering.rate_limiter import RateLimiter
from vialscope.models.metering.retries import Outage, Probe, Retrier, retry_policy
from vialscope.models.redaction import redact
from vialscope.models.spec import ModelSpec
from vialscope.records import Call, InputParts, JournalEntry, Outcome
from vialscope.store.store import Store

_ASKINGS = 4  # a refused or empty reply is asked for three more times


@dataclass
class EndpointState:
    """What the arms and judges that use one model at one endpoint have in common."""

    rate_limiter: RateLimiter = field(default_factory=RateLimiter)
    outage: Outage = field(default_factory=Outage)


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

    def fail(self, error: ProviderError) -> None:
        self.outcome, self.error = error.outcome, str(error)
        usage = self.receipt.usage or error.usage
        self.receipt = self.receipt.replace(usage=usage, refusal_category=error.refusal_category)


class MeteredEndpoint:
    def __init__(
        self, spec: ModelSpec, store: Store, prices: PriceBook, budget: Budget, traffic: EndpointState
    ) -> None:
        self.spec = spec
        self.probe: Probe | None = None  # given by the model, which can make a request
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
        self,
        account: Account,
        parameters: Mapping[str, JsonValue],
        input_parts: InputParts,
        retry: int = 0,
        fingerprint: str | None = None,
    ) -> AsyncIterator[OpenCall]:
        """Send one request inside this block, then `settle` it or raise ProviderError.

        A block that ends any other way leaves the call cut off. Entering may wait for a place, and raises
        LimitReachedError for the attempt's cost limit and BudgetError for the run's. With a `fingerprint`
        of the request, the reply is kept for a resume.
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
            call, sent_at = OpenCall(row.id, account.attempt_id, row.parameters), time.monotonic()
            try:
                yield call
            except ProviderError as error:
                call.fail(error)
                error.latency_s = time.monotonic() - sent_at
                if error.fault == "rate_limit":
                    self._slow_down(error.retry_after_s or 0, sent_at)
                raise
            finally:
                self._close(row, call, account, time.monotonic() - sent_at, fingerprint)

    async def ask(
        self,
        account: Account,
        send: Callable[[], Awaitable[Reply]],
        fingerprint: str | None,
        *,
        allow_empty: bool,
        may_ask_again: Callable[[], bool] = lambda: True,
    ) -> Reply:
        """A reply that says something: from the record if it was paid for before, or else from `send`."""
        for _ in range(_ASKINGS):
            try:
                if recalled := fingerprint and await account.recall(fingerprint):
                    reply, account.was_answered = Reply.model_validate_json(recalled), True
                else:
                    reply = await self.with_retries(account, send)
            except NoResponseError as refusal:
                if not may_ask_again():
                    raise
                reason = str(refusal)
                continue
            if reply.refuses_wording:
                raise WordingRefusedError(self.spec.model)
            refused = reply.refusal is not None
            if not ((refused or (reply.outcome == "empty" and not allow_empty)) and may_ask_again()):
                return reply
            said = self.redact(reply.refusal or "no reason given")[:300]
            reason = f"refused: {said}" if refused else "the reply was empty"
        raise NoResponseError(f"no response in {_ASKINGS} tries; {reason}")

    async def with_retries(self, account: Account, send: Callable[[], Awaitable[Reply]]) -> Reply:
        """`send`, again and again while it raises a fault that may pass. None of that is the attempt's time.

        Any other ProviderError, or the last, becomes what it means for the attempt or the run, and is the
        `__cause__` of that: NoResponseError, LimitReachedError, AttemptError or FatalError.
        """
        policy = retry_policy(account.role, self.spec.patience_s)
        retrier = Retrier(policy, self._traffic.outage, None if account.role == "preflight" else self.probe)
        try:
            with account.clock.paused():
                return await retrier.run(send)
        except ProviderError as error:
            raise self._meaning(error, retrier) from error

    def _slow_down(self, asked_s: float, sent_at: float) -> None:
        self._traffic.rate_limiter.narrow(sent_at, hold_s=asked_s if asked_s <= self.spec.patience_s else 0)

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
        row = self.billing.bill(row, call.receipt)
        if row.usage and (row.usage.input_tokens or row.usage.output_tokens):
            self._forecast.learn(row.usage, row.budget_usd, is_typical=account.role != "preflight")
        answered = call.reply is not None or call.outcome == "refused"
        if answered:
            self._traffic.rate_limiter.widen()
            self._traffic.outage.end()
        self._budget.charge(row.budget_usd, row.cost_usd)
        account.charge(row.limit_usd, lost=not answered)
        kept = None
        try:
            # A reply that the run turns down, such as another model's, must not come back in a resume.
            if account.supervisor:
                account.supervisor.after_call(row)
            if fingerprint and call.reply and not call.reply.refuses_wording:
                kept = JournalEntry(request=fingerprint, call_id=row.id, body=call.reply.model_dump_json())
        finally:
            self._store.end_call(row, kept)

    def _meaning(self, error: ProviderError, retrier: Retrier) -> Exception:
        model, said, connection = self.spec.model, self.redact(str(error)), self.connection
        place = self.redact(f" at {connection.base_url}") if connection.base_url else ""
        if not error.may_pass:
            return consequence(error.fault, said, model, place, connection.key_advice)
        asked = f", and asks for a wait of {error.retry_after_s:.0f} s" if error.retry_after_s else ""
        if retrier.provider_is_down:
            return FatalError(
                f"{model}{place} has stopped answering{asked} ({said}). Run the same command to go on later"
            )
        tries = "1 try" if retrier.tries == 1 else f"{retrier.tries} tries"
        others = ", though it answers other requests" if retrier.answered_probes else ""
        return AttemptError(f"{model}{place} gave no reply in {tries}{others}{asked} ({said})")
