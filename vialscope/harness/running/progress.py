"""How far a run has come, on stderr: a live table on a terminal, and plain lines anywhere else.

The work writes a `Progress`, and the display reads it from another thread.
"""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from vialscope.formatting import dollars
from vialscope.models.pool import ModelPool
from vialscope.terminal import console, plain

SECONDS_BETWEEN_LINES = 5.0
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

    def begin(self, tallies: dict[str, ArmProgress]) -> None:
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


@contextmanager
def displayed(progress: Progress) -> Iterator[Callable[[], None]]:
    """Yields a function that brings the display up to date."""
    screen = console(stderr=True)
    live = Live(
        console=screen, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
    )
    lines = None if screen.is_interactive else _PlainLines(progress, screen)

    def refresh() -> None:
        while progress.messages:
            screen.print(plain(*progress.messages.popleft()), soft_wrap=True)
        if lines:
            lines.print_if_due()
        elif progress.tallies:
            live.start()
            live.update(_live_table(progress), refresh=True)

    try:
        yield refresh
    finally:
        refresh()
        live.stop()


class _PlainLines:
    def __init__(self, progress: Progress, screen: Console) -> None:
        self._progress, self._screen = progress, screen
        self._printed_at, self._printed = time.monotonic(), ""

    def print_if_due(self) -> None:
        progress = self._progress
        if not progress.tallies or time.monotonic() - self._printed_at < SECONDS_BETWEEN_LINES:
            return
        arms = "; ".join(f"{arm} {_accuracy(tally)}" for arm, tally in progress.tallies.items())
        if (state := f"{progress.done} {_spend(progress)} {arms}") != self._printed:
            self._screen.print(plain(f"{_summary(progress)}; {arms}"), soft_wrap=True)
            self._printed_at, self._printed = time.monotonic(), state


def _live_table(progress: Progress) -> RenderableType:
    figures = (Column(justify="right", no_wrap=True) for _ in range(3))
    table = Table.grid(Column(overflow="fold"), Column(max_width=30), *figures, padding=(0, 2))
    for arm, tally in progress.tallies.items():
        errors = Text(f"{tally.errors} failed" if tally.errors else "", style="red")
        bar = ProgressBar(tally.planned, tally.done)
        table.add_row(plain(arm), bar, f"{tally.done}/{tally.planned}", _accuracy(tally), errors)
    return Group(table, Text(_summary(progress), style="bold"))


def _accuracy(tally: ArmProgress) -> str:
    """A share of attempts, and worded so: the report's accuracy weighs every task the same."""
    if not tally.scored:
        return "none scored yet"
    return f"{tally.correct}/{tally.scored} right ({tally.correct / tally.scored:.0%})"


def _spend(progress: Progress) -> str:
    pool = progress.pool
    spent, estimated = (pool.spent_usd, pool.estimated_usd) if pool else (0, 0)
    spend = f"${spent:.2f}"
    if progress.budget_usd is not None:
        spend += f" of ${progress.budget_usd:.2f}"
    spend += " spent"
    if progress.spend_is_partial:
        spend = f"{spend} on priced models" if spent else "spend unknown"
    if estimated > 1e-9:
        spend += f", and {dollars(estimated)} counted for calls of unknown usage or price"
    return spend


def _summary(progress: Progress) -> str:
    parts = [f"{progress.done}/{progress.planned} attempts", _spend(progress)]
    if (seconds := progress.seconds_left) is not None:
        parts.append(f"about {timedelta(seconds=round(seconds))} left")
    return ", ".join(parts)
