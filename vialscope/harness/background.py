"""Running the orchestrator on a thread of its own, which works the same in a script and in a notebook."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")
_TICK_S = 0.2


def run_in_background(work: Callable[[], Coroutine[Any, Any, T]], tick: Callable[[], None]) -> T:
    """Calls `tick` while it waits. Ctrl-C cancels the work and lets it tidy up; a second won't wait."""
    outcome: Future[T] = Future()
    running: Future[asyncio.Task[T]] = Future()

    async def main() -> T:
        task = asyncio.create_task(work())
        running.set_result(task)
        return await task

    def in_thread() -> None:
        try:
            outcome.set_result(asyncio.run(main()))
        except BaseException as error:
            outcome.set_exception(error)

    def wait_for_outcome() -> None:
        while not wait([outcome], timeout=_TICK_S).done:
            tick()

    threading.Thread(target=in_thread, name="vialscope", daemon=True).start()
    try:
        wait_for_outcome()
    except BaseException:
        task = running.result()
        with suppress(RuntimeError):  # the loop has just closed
            task.get_loop().call_soon_threadsafe(task.cancel)
        wait([outcome])
        raise
    return outcome.result()
