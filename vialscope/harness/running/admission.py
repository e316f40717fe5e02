"""Spends the run's budget on attempts that it can finish and grade.

Attempts queue in the order in which they were planned. One starts, or makes its next call, only if
it will likely fit beside all that those ahead of it may still need. So as money runs short, or an arm proves
expensive, the last ones wait, and the first are finished.
"""

import asyncio
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from vialscope.formatting import dollars
from vialscope.models.metering.budget import Budget, BudgetError

# Until an attempt of an arm has ended, one may yet cost this many times what the furthest has so far.
_GROWTH = 25
_MARGIN = 1.5  # over the mean, once there is one
# An arm's first reply shows its prices, and is worth this short a wait.
_FIRST_REPLY_WAIT_S = 1.0


@dataclass(eq=False)
class ArmCosts:
    """What is known of the cost of one arm's attempts."""

    name: str
    label: str  # of its model, whose attempts keep their order
    guess_usd: float  # for as long as nothing has been spent
    limit_usd: float = math.inf
    finished: int = 0
    finished_usd: float = 0
    highest_usd: float = 0
    running: int = 0
    running_usd: float = 0
    first_reply_is_late: bool = False

    @property
    def awaits_first_reply(self) -> bool:
        return bool(self.guess_usd) and not (self.highest_usd or self.finished or self.first_reply_is_late)

    def add_finished(self, cost_usd: float) -> None:
        self.finished += 1
        self.finished_usd += cost_usd
        self.highest_usd = max(self.highest_usd, cost_usd)

    def likely_usd(self, spent_usd: float) -> float:
        """The whole cost of an attempt that has spent this much."""
        return self.finished_usd / self.finished if self.finished else self.cautious_usd(spent_usd)

    def cautious_usd(self, spent_usd: float) -> float:
        if not self.finished:
            return min(self.limit_usd, _GROWTH * self.highest_usd or self.guess_usd)
        # The first to end are the cheap ones, so what the others have spent counts too.
        mean = (self.finished_usd + self.running_usd) / self.finished
        return min(self.limit_usd, _GROWTH * self.highest_usd, _MARGIN * max(mean, spent_usd))


@dataclass(eq=False)
class Reservation:
    """One attempt's place in the queue."""

    costs: ArmCosts
    needs_judge: bool
    spent_usd: float
    last_call_usd: float = 0
    is_calling: bool = False  # it has its sandbox, and has come to its first call

    @property
    def likely_usd(self) -> float:
        return max(self.costs.likely_usd(self.spent_usd) - self.spent_usd, self.last_call_usd)

    @property
    def cautious_usd(self) -> float:
        return max(self.costs.cautious_usd(self.spent_usd) - self.spent_usd, self.last_call_usd)

    @property
    def least_usd(self) -> float:
        """Without this much it is not worth going on, though nothing else wants the money."""
        return self.last_call_usd if self.is_calling or not self.costs.finished else self.likely_usd


class Admission:
    def __init__(self, budget: Budget, verdict_usd: float) -> None:
        self._budget = budget
        self._verdict_usd = verdict_usd
        self._ungraded = 0
        self._arms: set[ArmCosts] = set()
        self._queue: dict[Reservation, None] = {}
        self._waiting: dict[Reservation, list[asyncio.Future[None]]] = {}

    @contextmanager
    def reserve(self, costs: ArmCosts, spent_usd: float, *, needs_judge: bool) -> Iterator[Reservation]:
        """Around an attempt, which counts as finished unless the block raises."""
        reservation = Reservation(costs, needs_judge, spent_usd)
        self._arms.add(costs)
        self._queue[reservation] = None
        costs.running += 1
        costs.running_usd += spent_usd
        costs.highest_usd = max(costs.highest_usd, spent_usd)
        try:
            yield reservation
            costs.add_finished(reservation.spent_usd)
        finally:
            costs.running -= 1
            costs.running_usd -= reservation.spent_usd
            del self._queue[reservation]
            self._waiting.pop(reservation, None)
            asyncio.get_running_loop().call_soon(self._admit)  # once its answer has asked for a verdict

    def expect_verdict(self) -> None:
        self._ungraded += 1

    def end_verdict(self, cost_usd: float) -> None:
        self._ungraded -= 1
        self._verdict_usd = max(self._verdict_usd, cost_usd)
        self._admit()

    async def before_start(self, reservation: Reservation) -> None:
        """Waits for the attempt's turn. Raises BudgetError where it will never come."""
        if self._waiting or not self._covers_all():
            waiter = asyncio.get_running_loop().create_future()
            self._waiting.setdefault(reservation, []).append(waiter)
            self._admit()
            await waiter

    async def before_call(self, reservation: Reservation) -> None:
        reservation.is_calling = True
        if reservation.costs.awaits_first_reply:
            asyncio.get_running_loop().call_later(_FIRST_REPLY_WAIT_S, self._stop_waiting, reservation.costs)
        await self.before_start(reservation)

    def charge(self, reservation: Reservation, amount_usd: float) -> None:
        costs = reservation.costs
        reservation.spent_usd += amount_usd
        reservation.last_call_usd = amount_usd or reservation.last_call_usd
        costs.running_usd += amount_usd
        costs.highest_usd = max(costs.highest_usd, reservation.spent_usd)
        if self._waiting:
            asyncio.get_running_loop().call_soon(self._admit)  # by then, an attempt of one call has ended

    def _stop_waiting(self, costs: ArmCosts) -> None:
        costs.first_reply_is_late = True
        self._admit()

    def _covers_all(self) -> bool:
        """A quick bound, which spares most calls a pass over the queue."""
        most = (self._ungraded + len(self._queue)) * self._verdict_usd
        for arm in (arm for arm in self._arms if arm.running):
            cautious = max(arm.cautious_usd(arm.highest_usd), arm.highest_usd)
            most += arm.running * (arm.limit_usd if arm.awaits_first_reply else cautious)
        return most <= self._budget.left_usd

    def _admit(self) -> None:
        if not self._waiting:
            return
        free = left = self._budget.left_usd - self._ungraded * self._verdict_usd
        # These go on whatever the others may need. The second may hold the sandbox that the first waits for.
        first = {next(iter(self._queue)), next((one for one in self._queue if one.is_calling), None)}
        admitted: Counter[ArmCosts] = Counter()
        seen, blocked = set(), set()
        stopped: dict[str, BudgetError] = {}
        for one in self._queue:
            costs, label = one.costs, one.costs.label
            verdict = self._verdict_usd * one.needs_judge
            leads = one in first or label not in seen
            seen.add(label)
            if leads and one in self._waiting and one.least_usd + verdict > max(0, self._budget.left_usd):
                stopped.setdefault(label, self._shortfall(one))
            fits = label not in blocked and one.likely_usd + verdict <= left
            if costs.awaits_first_reply and admitted[costs] and not one.is_calling:
                fits = fits and (admitted[costs] + 1) * costs.limit_usd <= free
            if label in stopped:
                self._wake(one, stopped[label])
            elif fits or (one in first and one.least_usd + verdict <= max(0, free)):
                left -= one.cautious_usd + verdict
                admitted[costs] += 1
                self._wake(one, None)
            else:
                blocked.add(label)

    def _wake(self, reservation: Reservation, error: BudgetError | None) -> None:
        for waiter in self._waiting.pop(reservation, ()):
            if waiter.done():
                continue
            if error:
                waiter.set_exception(error)
            else:
                waiter.set_result(None)

    def _shortfall(self, reservation: Reservation) -> BudgetError:
        costs = reservation.costs
        if not costs.finished or reservation.is_calling:
            return self._budget.exhausted(f"can't pay for another turn of {costs.name} and its grading")
        typical = dollars(costs.likely_usd(0))
        return self._budget.exhausted(f"can't pay for another attempt of {costs.name}, at about {typical}")
