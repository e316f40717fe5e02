"""Whom a call is charged to, and the limits that go with it."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Protocol

from vialscope.errors import AttemptError
from vialscope.records import Call, LimitName, Role
from vialscope.stopwatch import Stopwatch


class LimitReachedError(Exception):
    """The attempt reached one of its own limits, which is the model's doing."""

    def __init__(self, limit: LimitName, message: str) -> None:
        super().__init__(message)
        self.limit: LimitName = limit


class Clock(Stopwatch):
    """An attempt's time. It is paused while a provider is waited for, and while we do work of our own."""

    @asynccontextmanager
    async def limit(self, seconds: float) -> AsyncIterator[None]:
        try:
            async with self.timeout(seconds):
                yield
        except TimeoutError:
            if self.used_s < seconds:
                raise
            raise LimitReachedError("time", f"reached the time limit of {seconds:g} s") from None


class Supervisor(Protocol):
    """The run's say in an attempt's calls. Either method may raise a FatalError."""

    async def before_call(self) -> None:
        """Returns when the call may be made."""

    def after_call(self, call: Call) -> None:
        """With its ledger row, before the agent gets the reply."""


async def _recall_nothing(request: str) -> None:
    return None


@dataclass
class Account:
    role: Role
    attempt_id: str | None = None
    max_cost_usd: float | None = None
    question: str = ""  # tells the task from the fixed prompt in the estimate of where input went
    spent_usd: float = 0.0  # kept by the metered endpoint
    clock: Clock = field(default_factory=Clock)
    lost_usd: float = 0.0  # the part of `spent_usd` that went on requests that the provider failed
    was_answered: bool = False
    # The reply, as JSON, that was paid for before an interruption, by the fingerprint of its request.
    recall: Callable[[str], Awaitable[str | None]] = _recall_nothing
    # Gives the part of a request's text that a fingerprint goes by.
    stable_text: Callable[[str], str] = str
    supervisor: Supervisor | None = None

    def charge(self, amount_usd: float, *, lost: bool) -> None:
        self.spent_usd += amount_usd
        self.lost_usd += amount_usd if lost else 0
        self.was_answered |= not lost

    def require_funds(self) -> None:
        if self.max_cost_usd is None or self.spent_usd < self.max_cost_usd:
            return
        if self.spent_usd - self.lost_usd < self.max_cost_usd:
            raise AttemptError(f"failed requests used up the attempt's cost limit of ${self.max_cost_usd:g}")
        raise LimitReachedError("cost", f"reached the cost limit of ${self.max_cost_usd:g}")
