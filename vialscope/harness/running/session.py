"""What every command that pays for model calls works with: a run folder, a budget, the models and a judge."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import aclosing, asynccontextmanager
from importlib.metadata import version
from typing import TypeVar

from pydantic import JsonValue

from vialscope.errors import FatalError, InputError
from vialscope.grader.grading import Grader
from vialscope.harness.planning.experiment import Experiment
from vialscope.harness.planning.prices import check_prices, price_book
from vialscope.harness.running.progress import SECONDS_BETWEEN_LINES, Progress
from vialscope.models.metering.budget import BudgetError
from vialscope.models.pool import ModelPool
from vialscope.models.spec import ModelSpec
from vialscope.prompts import Prompts
from vialscope.records import RULES, Invocation
from vialscope.store.store import Store

T = TypeVar("T")


class RunSession:
    def __init__(
        self, store: Store, experiment: Experiment, progress: Progress, pool: ModelPool, prompts: Prompts
    ) -> None:
        self.store, self.experiment, self.progress = store, experiment, progress
        self.pool, self.prompts = pool, prompts
        self.use_judge(None)

    def use_judge(self, judge: ModelSpec | None, *, up_to_date: bool = False) -> Grader:
        """None is the rules."""
        model = self.pool.model(judge) if judge else None
        self.judge, self.grader = judge, Grader(self.store, model, self.prompts, up_to_date=up_to_date)
        return self.grader

    def refuse_another_basis(self, *, even_if_asked: bool = False) -> None:
        """Filling in a few verdicts must not turn, unasked, into paying for them all again."""
        is_asked = self.experiment.judge is not None or self.experiment.prompts is not None
        present, name = self.store.setting("judge"), self.grader.name
        if self.judge is None or (is_asked and not even_if_asked):
            return
        if present and present["name"] != RULES and present["basis"] != self.grader.basis:
            raise InputError(
                f"{name} judged this run with other prompts or parameters than it would get now. Give the "
                f"same experiment file or --prompts as before, or use --judge {name} to grade it again."
            )

    async def preflight_judge(self) -> None:
        await self.progress.wait_for(self.grader.name, self.grader.preflight())

    async def preflight_solver(self, spec: ModelSpec, uses_tools: bool) -> None:
        await self.progress.wait_for(spec.model, self.pool.model(spec).preflight(uses_tools=uses_tools))

    async def process_all(
        self, items: Sequence[T], work: Callable[[T], Awaitable[None]]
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
                if time.monotonic() - reported_at >= SECONDS_BETWEEN_LINES:
                    reported_at = time.monotonic()
                    self.progress.note(f"{done:,} of {len(items):,} done")
                await asyncio.sleep(0)  # the rules never wait, and Ctrl-C needs a turn

        try:
            async with task_group() as workers:
                for _ in range(min(self.experiment.concurrency, len(items))):
                    workers.create_task(worker())
        except FatalError as stop:
            return stop
        return out_of_budget


@asynccontextmanager
async def open_session(
    store: Store,
    experiment: Experiment,
    progress: Progress,
    prompts: Prompts,
    models: Iterable[ModelSpec | None] = (),
    *,
    default_budget_is_extra: bool = True,
) -> AsyncIterator[RunSession]:
    """For the command that holds the run's lock. It warns of those `models` that have no price.

    A budget that the user gives is for the whole run. The default one may come on top of what it has spent.
    """
    if specs := [spec for spec in models if spec]:
        check_prices(experiment, store, [], specs, progress.warn)
    budget, prices = experiment.max_cost, price_book(experiment, store)
    if budget is not None and default_budget_is_extra and not experiment.has_explicit("max_cost"):
        budget += store.budget_used()
    store.set_setting("prices", prices.overrides)
    store.close_dangling_calls()
    async with aclosing(ModelPool(store, prices, budget, concurrency=experiment.concurrency)) as pool:
        yield RunSession(store, experiment, progress, pool, prompts)


def record_invocation(store: Store, command: str, settings: dict[str, JsonValue]) -> int:
    versions = {name: version(name) for name in ("vialscope", "litellm")}
    return store.add_invocation(
        Invocation(command=command, at=time.time(), settings=settings, versions=versions)
    )


@asynccontextmanager
async def task_group() -> AsyncIterator[asyncio.TaskGroup]:
    """It raises only its first fault: one bad key fails every worker, and the user needs to hear it once."""
    try:
        async with asyncio.TaskGroup() as group:
            yield group
    except ExceptionGroup as faults:
        raise faults.exceptions[0] from None
