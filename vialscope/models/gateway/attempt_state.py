"""Where an attempt stands: its turns, the faults that it has not got past, and what stopped it."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from vialscope.errors import AttemptError
from vialscope.models.metering.account import Clock, LimitReachedError

MAX_FAILURES_IN_A_ROW = 10
MAX_FAILURES = 200


@dataclass(frozen=True)
class _Failure:
    error: Exception
    at: float
    in_a_row: int


class AttemptState:
    """A caller is the program's own name for one of its conversations, or empty."""

    def __init__(self, max_turns: int, clock: Clock) -> None:
        self.turns = 0  # answered
        self.stopped = asyncio.Event()
        self.main_caller: str | None = None
        self.ended_at_output_limit = False
        self.last_refusal: str | None = None
        self._max_turns = max_turns
        self._clock = clock
        self._in_flight = 0
        self._failures = 0
        self._reason: Exception | None = None
        self._last_failures: dict[str, _Failure] = {}
        self._refused: str | None = None  # why the main conversation's latest request was not sent

    def stop(self, reason: Exception) -> None:
        self._reason = self._reason or reason
        self.stopped.set()

    def raise_if_stopped(self) -> None:
        if self._reason:
            raise self._reason

    @contextmanager
    def turn(self, caller: str) -> Iterator[None]:
        """Around a model call. Subagents and side calls take turns too."""
        self.raise_if_stopped()
        if caller == self.main_caller:
            self._refused = None
        if self.turns + self._in_flight >= self._max_turns:
            raise LimitReachedError("turns", f"reached the limit of {self._max_turns} turns")
        failure = self._last_failures.get(caller)
        if failure and isinstance(failure.error, AttemptError):
            self._clock.refund(time.monotonic() - failure.at)  # the program's own back-off
            self._last_failures[caller] = _Failure(failure.error, time.monotonic(), failure.in_a_row)
        self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1

    def answered(self, caller: str) -> None:
        self.turns += 1
        self._last_failures.pop(caller, None)

    def refused(self, caller: str, why: str) -> None:
        if caller == self.main_caller:
            self._refused = why

    def failed(self, caller: str, error: Exception) -> None:
        """The program is told of it, and may get past it by retrying or by compacting its history."""
        if isinstance(error, LimitReachedError) and not self.turns:
            # The model has done nothing yet, so the fault is in the setup.
            error = AttemptError(f"the program's first request {error}; a lower max_tokens may make room")
        earlier = self._last_failures.get(caller)
        failure = self._last_failures[caller] = _Failure(
            error, time.monotonic(), earlier.in_a_row + 1 if earlier else 1
        )
        self._failures += 1
        if self._failures >= MAX_FAILURES or (
            failure.in_a_row >= MAX_FAILURES_IN_A_ROW and self._fails_the_attempt(caller, error)
        ):
            self.stop(error)

    def raise_if_unfinished(self) -> None:
        """Once the program has ended: a program may give up at a fault and still exit with 0."""
        self.raise_if_stopped()
        if self._refused:
            raise AttemptError(f"the gateway refused the program's last request ({self._refused})")
        counted = [
            failure.error
            for caller, failure in self._last_failures.items()
            if self._fails_the_attempt(caller, failure.error)
        ]
        if counted:
            raise next((error for error in counted if isinstance(error, AttemptError)), counted[0])

    def _fails_the_attempt(self, caller: str, error: Exception) -> bool:
        # A subagent's full context is the model's own affair, and so is a request from the model's shell.
        return caller == self.main_caller or (bool(caller) and isinstance(error, AttemptError))
