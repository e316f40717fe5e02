"""The run's cap on spend."""

import asyncio
import math
from collections.abc import Callable

from vialscope.errors import FatalError
from vialscope.formatting import dollars


class BudgetError(FatalError):
    """--max-cost leaves too little to go on."""


class Budget:
    """Calls in flight reserve what they are expected to cost, so fewer go at once as the cap nears."""

    def __init__(self, cap_usd: float | None, *, used_usd: float, known_usd: float) -> None:
        self.cap_usd = cap_usd
        self.used_usd = used_usd  # calls of unknown usage or price count at their estimates
        self.known_usd = known_usd
        self._reserved_usd = 0.0
        self._reservations = 0
        self._queue = asyncio.Lock()
        self._released = asyncio.Event()

    @property
    def left_usd(self) -> float:
        return math.inf if self.cap_usd is None else self.cap_usd - self.used_usd

    async def reserve(self, expected_usd: Callable[[], float]) -> float:
        """Waits until the call fits, or is the only one. Returns what was reserved, for `release`."""
        async with self._queue:
            while not self._fits(amount := expected_usd()):
                self._released.clear()
                await self._released.wait()
            self._reserved_usd += amount
            self._reservations += 1
            return amount

    def release(self, reserved_usd: float) -> None:
        self._reserved_usd -= reserved_usd
        self._reservations -= 1
        self._released.set()

    def charge(self, budget_usd: float, cost_usd: float | None) -> None:
        self.used_usd += budget_usd
        self.known_usd += cost_usd or 0

    def exhausted(self, why: str = "is used up") -> BudgetError:
        estimated = self.used_usd - self.known_usd
        unknown = ""
        if estimated > 1e-9:
            unknown = f", and {dollars(estimated)} counted for calls of unknown usage or price"
        return BudgetError(
            f"the budget of ${self.cap_usd:g} {why} ({dollars(self.known_usd)} spent{unknown}). "
            "To go on, run the same command with a higher --max-cost, or with --max-cost none"
        )

    def _fits(self, amount: float) -> bool:
        if self.left_usd <= 0:
            raise self.exhausted()
        return not self._reservations or self._reserved_usd + amount <= self.left_usd
