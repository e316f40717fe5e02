"""Trying a request again through an outage, and telling a failing request from a failing provider."""

import asyncio
import math
import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from vialscope.models.errors import ProviderError
from vialscope.records import Role

T = TypeVar("T")
Probe = Callable[[], Awaitable[bool]]  # whether the provider answers a small request that is known to work

_FIRST_WAIT_S = 0.5
_LONGEST_WAIT_S = 60
# The run stops only when this many requests have failed, with none answered in between.
_REQUESTS_IN_AN_OUTAGE = 4
# A request that goes on failing is given up once this many probes in a row have been answered meanwhile.
_FAILURES_BEFORE_A_PROBE = 5
_ANSWERED_PROBES = 3
_PROBE_HOLDS_S = 1


@dataclass(frozen=True)
class RetryPolicy:
    outage_s: float
    rate_limit_s: float
    fewest_tries: int


def retry_policy(role: Role, patience_s: float) -> RetryPolicy:
    if role == "preflight":
        # A dead model must be named at once, but a rate limit shows that it is alive.
        return RetryPolicy(min(patience_s, 4), min(patience_s, 90), fewest_tries=2)
    return RetryPolicy(patience_s, patience_s, fewest_tries=3)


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
            if time.monotonic() - self._probed_at > _PROBE_HOLDS_S:
                self._probe_was_answered = await probe()
                self._probed_at = time.monotonic()
            return self._probe_was_answered


class Retrier:
    """The tries of one request."""

    def __init__(self, policy: RetryPolicy, outage: Outage, probe: Probe | None) -> None:
        self.tries = 0
        self.answered_probes = 0  # in a row
        self.provider_is_down = False
        self._policy = policy
        self._outage = outage
        self._probe = probe
        self._lost_s = 0.0
        self._unexplained = 0
        self._counted_in: float | None = None  # the start of the outage that counts this request
        self._failures_in_outage = 0

    async def run(self, send: Callable[[], Awaitable[T]]) -> T:
        """Raises the last ProviderError if it can't pass, or doesn't in time."""
        # Not tenacity, whose set-up for each call costs a tenth of a direct attempt's CPU.
        while True:
            try:
                return await send()
            except ProviderError as error:
                if not error.may_pass:
                    raise
                await self._note_failure(error)
                wait_s = self._wait_s(error)
                if await self._is_over(error):
                    raise
            self._lost_s += wait_s
            await asyncio.sleep(wait_s)

    async def _note_failure(self, error: ProviderError) -> None:
        self.tries += 1
        self._lost_s += error.latency_s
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
                await self._ask_provider()

    async def _ask_provider(self) -> None:
        answers = self._probe is not None and await self._outage.provider_answers(self._probe)
        self.answered_probes = self.answered_probes + 1 if answers else 0

    def _left_s(self, error: ProviderError) -> float:
        # An outage that earlier requests have already sat through is not sat through again.
        allowed = self._policy.rate_limit_s if error.fault == "rate_limit" else self._policy.outage_s
        return allowed - max(self._lost_s, self._outage.lasted_s)

    def _wait_s(self, error: ProviderError) -> float:
        # Where the provider names the wait, ours only keeps a run of zeros from becoming a busy loop.
        doublings = min(self.tries, 20) - (1 if error.retry_after_s is None else 8)
        own = min(_LONGEST_WAIT_S, _FIRST_WAIT_S * 2.0**doublings) * random.uniform(0.5, 1)
        return max(error.retry_after_s or 0, min(own, self._left_s(error)))

    async def _is_over(self, error: ProviderError) -> bool:
        fewest = self._policy.fewest_tries
        if (error.retry_after_s or 0) > self._policy.rate_limit_s:
            self.provider_is_down = True
            return True
        if self.tries < fewest or self._left_s(error) > 0:
            return self.answered_probes >= _ANSWERED_PROBES
        if self._outage.requests >= _REQUESTS_IN_AN_OUTAGE and self._failures_in_outage >= fewest:
            await self._ask_provider()
            self.provider_is_down = not self.answered_probes
        return True
