"""A run from start to end. All that can be checked for free is checked before the first call."""

import asyncio
import platform
import tempfile
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path

from vialscope.errors import FatalError
from vialscope.formatting import counted
from vialscope.grader.grading import Grader
from vialscope.harness.planning.experiment import Experiment
from vialscope.harness.planning.model_setup import (
    check_prices,
    choose_judge,
    open_model_pool,
    price_book,
    refuse_another_basis,
)
from vialscope.harness.planning.plan import Plan, PlannedAttempt, make_plan
from vialscope.harness.planning.resume import attempts_to_do, refuse_changes, store_plan
from vialscope.harness.running.background import run_in_background
from vialscope.harness.running.display import displayed
from vialscope.harness.running.progress import Progress
from vialscope.harness.running.sandboxes import SandboxPools, backends_for
from vialscope.harness.running.schedule import Scheduler, first_cause, ungraded_in
from vialscope.models.pool import ModelPool
from vialscope.records import STAND_IN, Invocation
from vialscope.store.blobs import Blobs
from vialscope.store.folder import is_run, open_run
from vialscope.store.results import load_run, set_judge
from vialscope.store.store import Store


def run_experiment(experiment: Experiment) -> FatalError | None:
    """Returns what stopped the run midway, if anything did. A fault before the first attempt is raised."""
    progress = Progress(budget_usd=experiment.max_cost)
    with displayed(progress) as refresh:
        return run_in_background(lambda: _orchestrate(experiment, progress), refresh)


@contextmanager
def checked_plan(experiment: Experiment, progress: Progress) -> Iterator[Plan]:
    """The plan, checked against the run folder and the prices. It writes nothing that lasts."""
    with tempfile.TemporaryDirectory(prefix="vialscope-tasks-") as staging:
        plan = make_plan(experiment, Blobs(Path(staging)), progress.note)
        for warning in plan.warnings:
            progress.warn(warning)
        backends = backends_for(plan).values()
        if any(not backend.isolated for backend in backends) and any(
            arm_plan.agent.in_sandbox and arm_plan.arm.model != STAND_IN for arm_plan in plan.arms
        ):
            progress.warn(
                "the local sandbox isolates nothing: the model's commands can read your files and keys"
            )
        with earlier_run(experiment) as store:
            if store:
                refuse_changes(store, plan)
            judge = choose_judge(experiment.judge, store) if plan.needs_judge else None
            models = [arm_plan.spec for arm_plan in plan.arms]
            progress.spend_is_partial = not check_prices(
                experiment,
                price_book(experiment.prices, store),
                models,
                [judge] if judge else [],
                progress.warn,
            )
        yield plan


@contextmanager
def earlier_run(experiment: Experiment) -> Iterator[Store | None]:
    if is_run(experiment.output):
        with open_run(experiment.output) as store:
            yield store
    else:
        yield None


async def _orchestrate(experiment: Experiment, progress: Progress) -> FatalError | None:
    async with AsyncExitStack() as stack:
        plan = stack.enter_context(checked_plan(experiment, progress))
        await asyncio.sleep(0)  # a Ctrl-C while the tasks were read takes effect before a folder is made
        store = stack.enter_context(open_run(experiment.output, "create"))
        refuse_changes(store, plan)  # again, now that no other command can write
        pool = await stack.enter_async_context(
            open_model_pool(store, experiment.prices, experiment.max_cost, experiment.concurrency)
        )
        judge = choose_judge(experiment.judge, store)
        grader = Grader(store, pool.model(judge) if judge else None, plan.prompts)
        if experiment.judge is None and experiment.prompts is None:
            refuse_another_basis(store, grader)

        to_do = list(attempts_to_do(store, plan))
        sandboxes = SandboxPools(plan, to_do)
        try:
            async with asyncio.TaskGroup() as checks:
                checks.create_task(sandboxes.open(stack, progress.note))
                checks.create_task(_preflight(store, pool, grader, to_do))
        except ExceptionGroup as faults:
            raise first_cause(faults) from None
        progress.note(_opening_line(plan, len(to_do)))
        del to_do

        store_plan(store, plan)
        set_judge(store, grader.name, grader.basis)
        store.add_invocation(_invocation(plan, grader, sandboxes.versions))
        run = load_run(store)
        if others := len(run.results) - plan.attempts:
            progress.note(
                f"{store.folder} also holds and reports {counted(others, 'attempt')} of other commands."
            )
        progress.pool = pool
        progress.begin(run, [arm_plan.arm.name for arm_plan in plan.arms])
        ungraded = ungraded_in(run)
        del run
        try:
            await Scheduler(store, plan, pool, grader, sandboxes, progress).run(ungraded)
        except FatalError as stop:
            return stop
    return None


async def _preflight(store: Store, pool: ModelPool, grader: Grader, to_do: list[PlannedAttempt]) -> None:
    """Only what this command will use is tried, so a finished run needs no key."""
    specs = {planned.arm_plan.arm.label: planned.arm_plan.spec for planned in to_do}
    same_judge = store.setting("judge") == {"name": grader.name, "basis": grader.basis}
    run = load_run(store)
    to_grade = [task for task, _ in ungraded_in(run)] if same_judge else list(run.tasks.values())
    async with asyncio.TaskGroup() as checks:
        for spec in specs.values():
            checks.create_task(pool.model(spec).preflight())
        if any(task.kind == "open" for task in (*to_grade, *(planned.task for planned in to_do))):
            checks.create_task(grader.preflight())


def _opening_line(plan: Plan, to_do: int) -> str:
    done = plan.attempts - to_do
    return f"{plan.size_in_words}; {done:,} done already" if done else plan.size_in_words


def _invocation(plan: Plan, grader: Grader, sandbox_versions: dict[str, str]) -> Invocation:
    """Addresses and this machine's paths stay out, since run folders get shared."""
    shareable = {"rollouts", "concurrency", "max_cost", "retry", "sandbox", "image", "resources", "columns"}
    settings = plan.experiment.model_dump(mode="json", include=shareable)
    settings |= {"tasks": plan.origin, "arms": [arm_plan.arm.name for arm_plan in plan.arms]}
    settings["judge"] = grader.settings()
    versions = {name: version(name) for name in ("vialscope", "litellm", "pillow")}
    versions["python"] = platform.python_version()
    return Invocation(command="run", at=time.time(), settings=settings, versions=versions | sandbox_versions)
