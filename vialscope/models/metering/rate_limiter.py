"""How many calls one model takes at once, and how often."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_WIDENING = 0.25  # places regained with each reply


class RateLimiter:
    """First come, first served. It halves when the provider says to slow down, and widens as replies come."""

    def __init__(self) -> None:
        self.width = math.inf
        self._max_width = math.inf
        self._spacing_s = 0.0
        self._inside = 0
        self._queue = asyncio.Lock()
        self._freed = asyncio.Event()
        self._next_entry_at = 0.0
        self._narrowed_at = -math.inf

    def restrict(self, concurrency: int, requests_per_minute: float | None) -> None:
        """Where arms share a model, the strictest settings hold."""
        self._max_width = min(self._max_width, concurrency)
        self.width = min(self.width, concurrency)
        if requests_per_minute:
            self._spacing_s = max(self._spacing_s, 60 / requests_per_minute)

    @asynccontextmanager
    async def place(self) -> AsyncIterator[None]:
        async with self._queue:
            while (wait_s := self._next_entry_at - time.monotonic()) > 0 or self._inside + 1 > self.width:
                self._freed.clear()
                await (asyncio.sleep(wait_s) if wait_s > 0 else self._freed.wait())
            self._next_entry_at = time.monotonic() + self._spacing_s
            self._inside += 1
        try:
            yield
        finally:
            self._inside -= 1
            self._freed.set()

    def widen(self) -> None:
        self.width = min(self._max_width, self.width + _WIDENING)

    def narrow(self, sent_at: float, hold_s: float) -> None:
        now = time.monotonic()
        self._next_entry_at = max(self._next_entry_at, now + hold_s)
        # Calls that were already out when it last narrowed tell of the old width.
        if sent_at > self._narrowed_at:
            self.width = max(1, min(self.width, self._inside) / 2)
            self._narrowed_at = now
