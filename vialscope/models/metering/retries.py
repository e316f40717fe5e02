"""Trying a request again through an outage, and knowing when to stop."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception

from vialscope.models.errors import ProviderError
from vialscope.models.metering.account import Clock
from vialscope.records import Role

T = TypeVar("T")

_FIRST_WAIT_S = 0.5
_LONGEST_WAIT_S = 60
# More than one task's usual rollouts, so that a request that always fails doesn't pass for an outage.
_WITNESSES = 4


@dataclass(frozen=True)
class RetryPolicy:
    outage_s: float
    rate_limit_s: float
    fewest_tries: int


def terms_for(role: Role, patience_s: float) -> RetryPolicy:
    if role == "preflight":
        # A dead model must be named at once, but a rate limit shows that it is alive.
        return RetryPolicy(min(patience_s, 4), min(patience_s, 90), fewest_tries=2)
    return RetryPolicy(patience_s, patience_s, fewest_tries=3)


@dataclass
class Outage:
    """The requests that a provider has failed since it last answered one."""

    since: float | None = None
    requests: int = 0

    @property
    def lasted_s(self) -> float:
        return 0 if self.since is None else time.monotonic() - self.since

    def end(self) -> None:
        self.since, self.requests = None, 0


class Retrier:
    """The tries of one request."""

    def __init__(self, terms: RetryPolicy, outage: Outage, clock: Clock) -> None:
        self.tries = 0
        self.provider_is_down = False
        self._outage = outage
        self._clock = clock
        self._terms = terms
        self._lost_s = 0.0
        self._witnessed: float | None = None  # the start of the outage that counts this request
        self._failures_in_outage = 0

    async def run(self, send: Callable[[int], Awaitable[T]]) -> T:
        """Raises the last ProviderError if it can't pass, or doesn't in time."""
        # Nearly every request passes at once, and setting tenacity up is a tenth of its CPU time.
        try:
            return await send(0)
        except ProviderError as error:
            first_failure = error  # a later fault is read by its causes, and this must not be among them
        return await self._retry(send, first_failure)

    async def _retry(self, send: Callable[[int], Awaitable[T]], first_failure: ProviderError) -> T:
        retrying = AsyncRetrying(
            retry=retry_if_exception(lambda error: isinstance(error, ProviderError) and error.may_pass),
            after=self._note_failure,
            wait=self._wait_s,
            stop=self._is_over,
            sleep=self._sleep,
            reraise=True,
        )

        async def next_try() -> T:
            if not self.tries:
                raise first_failure
            return await send(self.tries)

        return await retrying(next_try)

    def _note_failure(self, state: RetryCallState) -> None:
        self.tries += 1
        self._lost_s += _error_of(state).latency_s
        if self._outage.since is None:
            self._outage.since = time.monotonic()
        if self._witnessed != self._outage.since:
            self._witnessed, self._failures_in_outage = self._outage.since, 0
            self._outage.requests += 1
        self._failures_in_outage += 1

    def _left_s(self, error: ProviderError) -> float:
        # An outage that earlier requests have already sat through is not sat through again.
        allowed = self._terms.rate_limit_s if error.fault == "rate_limit" else self._terms.outage_s
        return allowed - max(self._lost_s, self._outage.lasted_s)

    def _wait_s(self, state: RetryCallState) -> float:
        error = _error_of(state)
        # Where the provider names the wait, ours only keeps a run of zeros from becoming a busy loop.
        doublings = min(self.tries, 20) - (1 if error.retry_after_s is None else 8)
        own = min(_LONGEST_WAIT_S, _FIRST_WAIT_S * 2.0**doublings) * random.uniform(0.5, 1)
        return max(error.retry_after_s or 0, min(own, self._left_s(error)))

    def _is_over(self, state: RetryCallState) -> bool:
        error = _error_of(state)
        if (error.retry_after_s or 0) > self._terms.rate_limit_s:
            self.provider_is_down = True
            return True
        self.provider_is_down = (
            self._outage.requests >= _WITNESSES and self._failures_in_outage >= self._terms.fewest_tries
        )
        return self.tries >= self._terms.fewest_tries and self._left_s(error) <= 0

    async def _sleep(self, seconds: float) -> None:
        self._lost_s += seconds
        with self._clock.paused():
            await asyncio.sleep(seconds)


def _error_of(state: RetryCallState) -> ProviderError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, ProviderError)
    return error
