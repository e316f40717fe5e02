"""Blocking work that Ctrl-C must not wait for."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")
Progress = Callable[[str], None]


async def interruptibly(work: Callable[[Progress], T], progress: Progress) -> T:
    """Run in a thread that is not joined at exit. What it reports reaches `progress` on the event loop."""
    loop = asyncio.get_running_loop()
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def report(line: str) -> None:
        loop.call_soon_threadsafe(progress, line)

    def run() -> None:
        try:
            outcome.set_result(work(report))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)
