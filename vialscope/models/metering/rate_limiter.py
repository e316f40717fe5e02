"""How many calls one model takes at once, and how often."""

import asyncio
import math
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_WIDENING = 0.25  # places regained with each reply


class RateLimiter:
    """First come, first served. It halves when the provider says to slow down, and widens as replies come."""

    def __init__(self) -> None:
        self.width = math.inf
        self._widest = math.inf
        self._spacing_s = 0.0
        self._inside = 0
        self._queue: deque[asyncio.Future[None]] = deque()
        self._next_entry_at = 0.0
        self._narrowed_at = -math.inf
        self._timer: asyncio.TimerHandle | None = None

    def restrict(self, concurrency: int, requests_per_minute: float | None) -> None:
        """Where arms share a model, the strictest settings hold."""
        self._widest = min(self._widest, concurrency)
        self.width = min(self.width, concurrency)
        if requests_per_minute:
            self._spacing_s = max(self._spacing_s, 60 / requests_per_minute)

    @asynccontextmanager
    async def place(self) -> AsyncIterator[None]:
        turn = asyncio.get_running_loop().create_future()
        self._queue.append(turn)
        self._let_in()
        try:
            await turn
            yield
        finally:
            if not turn.cancelled():
                self._inside -= 1
                self._let_in()

    def widen(self) -> None:
        self.width = min(self._widest, self.width + _WIDENING)

    def narrow(self, sent_at: float, hold_s: float) -> None:
        now = time.monotonic()
        self._next_entry_at = max(self._next_entry_at, now + hold_s)
        # Calls that were already out when it last narrowed tell of the old width.
        if sent_at > self._narrowed_at:
            self.width = max(1, min(self.width, self._inside) / 2)
            self._narrowed_at = now

    def _let_in(self) -> None:
        while self._queue and self._inside + 1 <= self.width:
            now = time.monotonic()
            if self._queue[0].cancelled():
                self._queue.popleft()
            elif now < self._next_entry_at:
                if self._timer:
                    self._timer.cancel()
                self._timer = asyncio.get_running_loop().call_later(self._next_entry_at - now, self._let_in)
                return
            else:
                self._next_entry_at = now + self._spacing_s
                self._inside += 1
                self._queue.popleft().set_result(None)
