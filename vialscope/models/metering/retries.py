"""Trying a request again through an outage, and telling a failing request from a failing provider."""

import asyncio
import math
import random
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, wait_exponential

from vialscope.models.errors import ProviderError

T = TypeVar("T")
Probe = Callable[[], Awaitable[bool]]  # whether the provider answers a small request that is known to work

_FIRST_WAIT_S = 0.5
_LONGEST_WAIT_S = 60
# The run stops only when this many requests have failed, with none answered in between.
_REQUESTS_IN_AN_OUTAGE = 4
# A request that goes on failing is given up once this many probes in a row have been answered meanwhile.
_FAILURES_BEFORE_A_PROBE = 5
_ANSWERED_PROBES = 3
_PROBE_VALID_S = 1
# A dead model must be named at once, but a rate limit shows that it is alive.
_PREFLIGHT_PATIENCE_S, _PREFLIGHT_RATE_LIMIT_PATIENCE_S = 4, 90


class Outage:
    """The requests that a provider has failed since it last answered one."""

    def __init__(self) -> None:
        self.since: float | None = None
        self.requests = 0
        self._probing = asyncio.Lock()
        self._probed_at = -math.inf
        self._probe_was_answered = False

    @property
    def lasted_s(self) -> float:
        return 0 if self.since is None else time.monotonic() - self.since

    def end(self) -> None:
        self.since, self.requests = None, 0

    async def provider_answers(self, probe: Probe) -> bool:
        """Requests that fail together share one probe."""
        async with self._probing:
            if time.monotonic() - self._probed_at > _PROBE_VALID_S:
                self._probe_was_answered = await probe()
                self._probed_at = time.monotonic()
            return self._probe_was_answered


class Retrier:
    """When to try a failed request again, and when to give up on it or on its provider."""

    def __init__(self, patience_s: float, outage: Outage, probe: Probe | None, *, is_preflight: bool) -> None:
        self.tries = 0
        self.answered_probes = 0  # in a row
        self.provider_is_down = False
        self._outage = outage
        self._probe = None if is_preflight else probe
        self._fewest_tries = 2 if is_preflight else 3
        self._patience_s = self._rate_limit_patience_s = patience_s
        if is_preflight:
            self._patience_s = min(patience_s, _PREFLIGHT_PATIENCE_S)
            self._rate_limit_patience_s = min(patience_s, _PREFLIGHT_RATE_LIMIT_PATIENCE_S)
        self._latency_s = 0.0  # of the failed tries
        self._unexplained = 0
        self._counted_in: float | None = None  # the start of the outage that counts this request
        self._failures_in_outage = 0

    async def run(self, send: Callable[[], Awaitable[T]], first_error: ProviderError) -> T:
        """Goes on from a first try that failed. Raises the last ProviderError if no try succeeds."""

        async def attempt() -> T:
            if not self.tries:
                raise first_error
            return await send()

        retrying = AsyncRetrying(
            retry=retry_if_exception(lambda error: isinstance(error, ProviderError) and error.is_retryable),
            after=self._note_failure,
            wait=self._wait_s,
            stop=self._gives_up,  # type: ignore[arg-type]  # tenacity awaits it
            reraise=True,
        )
        return await retrying(attempt)

    async def _note_failure(self, state: RetryCallState) -> None:
        error = _error_of(state)
        self.tries = state.attempt_number
        self._latency_s += error.latency_s
        if self._outage.since is None:
            self._outage.since = time.monotonic()
        if self._counted_in != self._outage.since:
            self._counted_in, self._failures_in_outage = self._outage.since, 0
            self._outage.requests += 1
        self._failures_in_outage += 1
        # A provider that says that it is busy has told us whose trouble it is.
        if error.fault not in ("rate_limit", "unavailable") and error.retry_after_s is None:
            self._unexplained += 1
            if self._unexplained >= _FAILURES_BEFORE_A_PROBE:
                await self._probe_provider()

    async def _probe_provider(self) -> None:
        answers = self._probe is not None and await self._outage.provider_answers(self._probe)
        self.answered_probes = self.answered_probes + 1 if answers else 0

    def _left_s(self, state: RetryCallState) -> float:
        # An outage that earlier requests have already sat through is not sat through again.
        allowed = self._rate_limit_patience_s if _error_of(state).fault == "rate_limit" else self._patience_s
        return allowed - max(self._latency_s + state.idle_for, self._outage.lasted_s)

    def _wait_s(self, state: RetryCallState) -> float:
        asked_s = _error_of(state).retry_after_s
        # Where the provider names the wait, ours only keeps a run of zeros from becoming a busy loop.
        first_s = _FIRST_WAIT_S if asked_s is None else _FIRST_WAIT_S / 128
        backoff_s = wait_exponential(first_s, max=_LONGEST_WAIT_S)(state) * random.uniform(0.5, 1)
        return max(asked_s or 0, min(backoff_s, self._left_s(state)))

    async def _gives_up(self, state: RetryCallState) -> bool:
        if (_error_of(state).retry_after_s or 0) > self._rate_limit_patience_s:
            self.provider_is_down = True
            return True
        if self.tries < self._fewest_tries or self._left_s(state) > 0:
            return self.answered_probes >= _ANSWERED_PROBES
        if self._outage.requests >= _REQUESTS_IN_AN_OUTAGE and self._failures_in_outage >= self._fewest_tries:
            await self._probe_provider()
            self.provider_is_down = not self.answered_probes
        return True


def _error_of(state: RetryCallState) -> ProviderError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, ProviderError)
    return error
