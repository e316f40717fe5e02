"""What `grade` and `classify` share: they work through a stored run with a model that is not under test."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from typing import Any, Generic, TypeVar

from pydantic import JsonValue

from vialscope.errors import FatalError
from vialscope.harness.planning.experiment import Experiment
from vialscope.harness.planning.model_setup import check_prices, open_model_pool, price_book
from vialscope.harness.running.progress import Progress, displayed
from vialscope.harness.running.schedule import first_cause
from vialscope.models.metering.budget import BudgetError
from vialscope.models.pool import ModelPool
from vialscope.models.spec import ModelSpec
from vialscope.records import Invocation
from vialscope.store.store import Store

T = TypeVar("T")
_SECONDS_BETWEEN_LINES = 5.0


def with_progress(job: Callable[[Progress], Coroutine[Any, Any, T]]) -> T:
    progress = Progress()
    with displayed(progress) as refresh:
        return run_in_background(lambda: job(progress), refresh)


@asynccontextmanager
async def budgeted_pool(
    store: Store, experiment: Experiment, models: Sequence[ModelSpec], progress: Progress
) -> AsyncIterator[ModelPool]:
    """A cap that is given is for the whole run. The default is on top of what the run has spent."""
    if models:
        check_prices(experiment, price_book(experiment.prices, store), [], models, progress.warn)
    cap = experiment.max_cost
    if cap is not None and not experiment.has_explicit("max_cost"):
        cap += store.budget_used()
    async with open_model_pool(store, experiment.prices, cap, experiment.concurrency) as pool:
        yield pool


def record_invocation(store: Store, command: str, settings: dict[str, JsonValue]) -> int:
    versions = {name: version(name) for name in ("vialscope", "litellm")}
    return store.add_invocation(
        Invocation(command=command, at=time.time(), settings=settings, versions=versions)
    )


async def process_all(
    items: Sequence[T], work: Callable[[T], Awaitable[None]], concurrency: int, progress: Progress
) -> FatalError | None:
    """Returns what stopped the work midway, if anything did."""
    waiting, done, reported_at = iter(items), 0, time.monotonic()
    out_of_budget: BudgetError | None = None

    async def worker() -> None:
        nonlocal done, reported_at, out_of_budget
        for item in waiting:
            try:
                await work(item)
            except BudgetError as error:
                out_of_budget = error  # calls in flight are paid for, so they are left to end
                return
            done += 1
            if time.monotonic() - reported_at >= _SECONDS_BETWEEN_LINES:
                reported_at = time.monotonic()
                progress.note(f"{done:,} of {len(items):,} done")
            await asyncio.sleep(0)  # the rules never wait, and Ctrl-C needs a turn

    try:
        async with asyncio.TaskGroup() as workers:
            for _ in range(min(concurrency, len(items))):
                workers.create_task(worker())
    except ExceptionGroup as faults:
        if isinstance(cause := first_cause(faults), FatalError):
            return cause
        raise cause from None
    return out_of_budget


class _Worker(Generic[T]):
    """It uses no Event or Future: a KeyboardInterrupt in one of those can leave its lock held for good."""

    def __init__(self, work: Callable[[], Coroutine[Any, Any, T]]) -> None:
        self.task: asyncio.Task[T] | None = None
        self.ended = False
        self.results: list[T] = []
        self.error: BaseException | None = None
        self._work = work
        self._bell = threading.Lock()
        self._bell.acquire()

    def run(self) -> None:
        try:
            self.results.append(asyncio.run(self._main()))
        except BaseException as error:
            self.error = error
        self.ended = True
        self._bell.release()

    async def _main(self) -> T:
        self.task = asyncio.create_task(self._work())
        return await self.task

    def wait(self, seconds: float) -> None:
        self._bell.acquire(timeout=seconds)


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
