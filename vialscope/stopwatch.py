"""Time limits that a sleeping laptop or a stopped process doesn't use up."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

_LONGEST_TICK_S = 1.0
_FEWEST_TICKS = 20


class Stopwatch:
    """Counts time in ticks. A tick that comes late counts as one, so a pause of any length costs no more."""

    def __init__(self, used_s: float = 0) -> None:
        self.used_s = used_s
        self._limit_s = math.inf
        self._tick_s = _LONGEST_TICK_S
        self._timeout: asyncio.Timeout | None = None
        self._ticker: asyncio.TimerHandle | None = None
        self._counted_until = 0.0
        self._pauses = 0
        self._sources = 0

    @asynccontextmanager
    async def timeout(self, seconds: float) -> AsyncIterator[None]:
        """As `asyncio.timeout`, but it ends the block when `used_s` reaches `seconds`."""
        self._limit_s, self._counted_until = seconds, time.monotonic()
        self._tick_s = min(_LONGEST_TICK_S, seconds / _FEWEST_TICKS)
        async with asyncio.timeout(None) as self._timeout:
            self._tick()
            try:
                yield
            finally:
                self._count_own_time()
                self._timeout = None
                if self._ticker:
                    self._ticker.cancel()

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._count_own_time()
        self._pauses += 1
        try:
            yield
        finally:
            self._count(0)
            self._pauses -= 1

    @contextmanager
    def external_clock(self) -> Iterator[Callable[[float], None]]:
        """Inside, time counts only as another clock reports it, and never faster than it passes here."""
        self._count_own_time()
        self._sources += 1
        try:
            yield self._count
        finally:
            self._sources -= 1
            self._count_own_time()

    def refund(self, seconds: float) -> None:
        self.used_s = max(0.0, self.used_s - seconds)

    def _tick(self) -> None:
        self._count_own_time()
        self._ticker = asyncio.get_running_loop().call_later(self._tick_s, self._tick)

    def _count_own_time(self) -> None:
        if not self._sources:
            self._count(self._tick_s)

    def _count(self, at_most_s: float) -> None:
        before, self._counted_until = self._counted_until, time.monotonic()
        if self._timeout and not self._pauses:
            self.used_s += min(self._counted_until - before, at_most_s)
            if self.used_s >= self._limit_s and self._timeout.when() is None:
                self._timeout.reschedule(0)
