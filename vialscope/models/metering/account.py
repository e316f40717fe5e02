"""Whom a call is charged to, and the limits that go with it."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field

from vialscope.errors import AttemptError
from vialscope.records import LimitName, Role


class LimitReachedError(Exception):
    """The attempt reached one of its own limits, which is the model's doing."""

    def __init__(self, limit: LimitName, message: str) -> None:
        super().__init__(message)
        self.limit: LimitName = limit


class Clock:
    """An attempt's time limit, which stands still for back-off and queueing."""

    def __init__(self) -> None:
        self._timeout: asyncio.Timeout | None = None
        self._pauses = 0
        self._left_s = 0.0  # while paused

    @asynccontextmanager
    async def limit(self, seconds: float) -> AsyncIterator[None]:
        timeout = asyncio.timeout(seconds)
        try:
            async with timeout:
                self._timeout = timeout
                yield
        except TimeoutError:
            if not timeout.expired():
                raise
            raise LimitReachedError("time", f"reached the time limit of {seconds:g} s") from None
        finally:
            self._timeout = None

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._pauses += 1
        if self._pauses == 1 and (timeout := self._running()) and (deadline := timeout.when()) is not None:
            self._left_s = deadline - asyncio.get_running_loop().time()
            timeout.reschedule(None)
        try:
            yield
        finally:
            self._pauses -= 1
            if self._pauses == 0 and (timeout := self._running()) and timeout.when() is None:
                timeout.reschedule(asyncio.get_running_loop().time() + self._left_s)

    def refund(self, seconds: float) -> None:
        """Give back the time of a request that the provider failed."""
        if timeout := self._running():
            if (deadline := timeout.when()) is None:
                self._left_s += seconds
            else:
                timeout.reschedule(deadline + seconds)

    def _running(self) -> asyncio.Timeout | None:
        return None if self._timeout is None or self._timeout.expired() else self._timeout


@dataclass
class Account:
    role: Role
    attempt_id: str | None = None
    max_cost_usd: float | None = None
    question: str = ""  # tells the task from the fixed prompt in the estimate of where input went
    spent_usd: float = 0.0  # kept by the meter
    clock: Clock = field(default_factory=Clock)
    lost_usd: float = 0.0  # the part of `spent_usd` that went on requests that the provider failed

    def charge(self, amount_usd: float, *, lost: bool) -> None:
        self.spent_usd += amount_usd
        self.lost_usd += amount_usd if lost else 0

    def require_funds(self) -> None:
        if self.max_cost_usd is None or self.spent_usd < self.max_cost_usd:
            return
        if self.spent_usd - self.lost_usd < self.max_cost_usd:
            raise AttemptError(f"failed requests used up the attempt's cost limit of ${self.max_cost_usd:g}")
        raise LimitReachedError("cost", f"reached the cost limit of ${self.max_cost_usd:g}")
