"""Running a command on a thread of its own, which works the same in a script and in a notebook."""

import asyncio
import functools
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from vialscope.harness.running.progress import Progress, displayed

P = ParamSpec("P")
T = TypeVar("T")


def with_progress(command: Callable[Concatenate[Progress, P], Coroutine[Any, Any, T]]) -> Callable[P, T]:
    """Makes a blocking function of an async command. It supplies the first argument, and displays it."""

    @functools.wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        progress = Progress()
        with displayed(progress) as refresh:
            return run_in_background(lambda: command(progress, *args, **kwargs), refresh)

    return run


class _Worker(Generic[T]):
    """It uses no Event or Future: a KeyboardInterrupt in one of those can leave its lock held for good."""

    def __init__(self, work: Callable[[], Coroutine[Any, Any, T]]) -> None:
        self.task: asyncio.Task[T] | None = None
        self.ended = False
        self.results: list[T] = []
        self.error: BaseException | None = None
        self._work = work
        self._running = threading.Lock()
        self._running.acquire()

    def run(self) -> None:
        try:
            self.results.append(asyncio.run(self._main()))
        except BaseException as error:
            self.error = error
        self.ended = True
        self._running.release()

    async def _main(self) -> T:
        self.task = asyncio.create_task(self._work())
        return await self.task

    def wait(self, seconds: float) -> None:
        self._running.acquire(timeout=seconds)


def run_in_background(
    work: Callable[[], Coroutine[Any, Any, T]], tick: Callable[[], None], tick_s: float = 0.2
) -> T:
    """Calls `tick` while it waits. Ctrl-C cancels the work and lets it tidy up; a second won't wait."""
    worker = _Worker(work)
    threading.Thread(target=worker.run, name="vialscope", daemon=True).start()
    try:
        while not worker.ended:
            worker.wait(tick_s)
            tick()
    except BaseException:
        while worker.task is None and not worker.ended:
            worker.wait(tick_s)
        if task := worker.task:
            with suppress(RuntimeError):  # the loop has just closed
                task.get_loop().call_soon_threadsafe(task.cancel)
        while not worker.ended:
            worker.wait(tick_s)
        raise
    if worker.error:
        raise worker.error
    return worker.results[0]
