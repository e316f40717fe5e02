"""How far a run has come. The scheduler writes it, and a display reads it from another thread."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable
from dataclasses import dataclass, field

from vialscope.models.pool import ModelPool
from vialscope.records import RunData

_QUIET_WAIT_S = 3.0


@dataclass
class ArmProgress:
    planned: int = 0
    done: int = 0
    errors: int = 0
    scored: int = 0
    correct: int = 0

    def score(self, correct: bool) -> None:
        self.scored += 1
        self.correct += correct


@dataclass
class Progress:
    tallies: dict[str, ArmProgress] = field(default_factory=dict)  # by arm; empty until attempts begin
    messages: deque[tuple[str, str]] = field(default_factory=deque)  # text and style, not yet shown
    pool: ModelPool | None = None
    spend_is_partial: bool = False
    budget_usd: float | None = None
    _began: float = 0.0
    _done_before: int = 0

    def note(self, text: str) -> None:
        self.messages.append((text, ""))

    def warn(self, text: str) -> None:
        self.messages.append((f"Warning: {text}", "yellow"))

    async def wait_for(self, model: str, preflight: Awaitable[None]) -> None:
        """A preflight waits as long as any call, which on a CPU can be minutes."""
        text = f"Waiting for {model} to answer a first, small call."
        notice = asyncio.get_running_loop().call_later(_QUIET_WAIT_S, self.note, text)
        try:
            await preflight
        finally:
            notice.cancel()

    def begin(self, run: RunData, arms: list[str]) -> None:
        tallies = {arm: ArmProgress() for arm in arms}
        for result in run.results:
            if tally := tallies.get(result.attempt.arm):
                tally.planned += 1
                tally.done += result.attempt.status != "error"
                if result.correct is not None:
                    tally.score(result.correct)
        self._began, self._done_before = time.monotonic(), sum(tally.done for tally in tallies.values())
        self.tallies = tallies

    @property
    def done(self) -> int:
        return sum(tally.done for tally in self.tallies.values())

    @property
    def planned(self) -> int:
        return sum(tally.planned for tally in self.tallies.values())

    @property
    def seconds_left(self) -> float | None:
        fresh = self.done - self._done_before
        return (time.monotonic() - self._began) / fresh * (self.planned - self.done) if fresh else None
