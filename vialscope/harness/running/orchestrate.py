"""A run from start to end. All that can be checked for free is checked before the first call."""

import asyncio
import platform
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import AsyncExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path

from vialscope.errors import FatalError, InputError
from vialscope.formatting import counted
from vialscope.grader.grading import Grader
from vialscope.harness.local_state import remember, remember_sandbox
from vialscope.harness.planning.default_models import default_judge
from vialscope.harness.planning.estimate import cost_in_words
from vialscope.harness.planning.experiment import Experiment
from vialscope.harness.planning.model_setup import (
    check_prices,
    choose_judge,
    open_model_pool,
    price_book,
    refuse_another_basis,
)
from vialscope.harness.planning.plan import ArmPlan, Plan, PlannedAttempt, make_plan
from vialscope.harness.planning.resume import (
    attempts_to_do,
    check_conditions,
    conditions_of,
    refuse_changes,
    store_plan,
    with_recorded_arms,
)
from vialscope.harness.revising.amend import amend, previewed
from vialscope.harness.running.guards import ServedModels
from vialscope.harness.running.progress import Progress, displayed
from vialscope.harness.running.runner import Supervision
from vialscope.harness.running.sandboxes import SandboxPools, backends_for
from vialscope.harness.running.schedule import Scheduler, first_cause, ungraded_in
from vialscope.harness.running.session import run_in_background
from vialscope.models.catalog import retirement
from vialscope.models.metering.budget import BudgetError
from vialscope.models.pool import ModelPool
from vialscope.models.spec import ModelSpec
from vialscope.records import STAND_IN, Invocation, RunData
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
    if experiment.reason is not None and not experiment.amend:
        raise InputError("--reason goes with --amend")
    if experiment.amend and not is_run(experiment.output):
        raise InputError(f"there is no run to amend in {experiment.output}; give -o its folder")
    with tempfile.TemporaryDirectory(prefix="vialscope-tasks-") as folder:
        with earlier_run(experiment) as store:
            plan = make_plan(experiment, store, Blobs(Path(folder)), progress.note)
            if store:
                plan = with_recorded_arms(plan, store, progress.warn)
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
                with previewed(store, plan) as preview:
                    check_conditions(store, plan, _arms_of(attempts_to_do(preview.store, plan)), {})
                    if experiment.amend:
                        cost = [cost_in_words(plan, preview.store)] if preview.lines else []
                        progress.note("\n".join([*preview.lines, *cost]) or "There is nothing to amend.")
            judge = choose_judge(experiment.judge, store, plan.solvers) if plan.needs_judge else None
            progress.spend_is_partial = not check_prices(
                experiment,
                price_book(experiment.prices, store),
                plan.solvers,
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
        with previewed(store, plan) as preview:
            to_do, run = list(attempts_to_do(preview.store, plan)), load_run(preview.store)
        arms, sandboxes = _arms_of(to_do), SandboxPools(plan, to_do)
        judge = choose_judge(experiment.judge, store, plan.solvers)
        began = time.time()
        try:
            async with asyncio.TaskGroup() as checks:
                judging = checks.create_task(_working_judge(store, run, plan, pool, judge, to_do, progress))
                await asyncio.sleep(0)
                if judging.done():  # a judge with no key fails at once, before any other call is paid for
                    judging.result()
                checks.create_task(sandboxes.open(stack, progress.note))
                # Only what this command will use is tried, so a finished run needs no key.
                with_tools = {arm_plan.arm.label for arm_plan in arms if arm_plan.agent.in_sandbox}
                for label, spec in {arm_plan.arm.label: arm_plan.spec for arm_plan in arms}.items():
                    preflight = pool.model(spec).preflight(uses_tools=label in with_tools)
                    checks.create_task(progress.wait_for(spec.model, preflight))
        except ExceptionGroup as faults:
            raise first_cause(faults) from None
        judge, grader = judging.result()
        for change in check_conditions(store, plan, arms, sandboxes.image_ids):
            progress.warn(change)
        served = ServedModels(store)
        for arm_plan in arms:
            served.check_preflight(arm_plan.arm, began)
        if plan.arms:
            progress.note(_opening_line(plan, len(to_do), grader.name))
        del to_do

        if experiment.amend:
            amend(store, plan)
        store_plan(store, plan)
        set_judge(store, grader.name, grader.basis)
        for spec in plan.solvers:
            remember(store, "solver", spec)
        if judge:
            remember(store, "judge", judge)
        command = _invocation(plan, grader, sandboxes.versions)
        invocation = store.add_invocation(command)
        remember_sandbox(
            command, {one.agent.image or experiment.image for one in arms if one.agent.in_sandbox}
        )
        conditions = {
            one.arm.name: conditions_of(plan, one, invocation, sandboxes.image_ids.get(one.arm.name))
            for one in plan.arms
        }
        run = load_run(store)
        if plan.arms and (others := len(run.results) - plan.attempts):
            progress.note(
                f"{store.folder} also holds and reports {counted(others, 'attempt')} of other commands."
            )
        progress.pool = pool
        progress.begin(run, [arm_plan.arm.name for arm_plan in plan.arms])
        ungraded = ungraded_in(run)
        del run
        supervision = Supervision(store, plan, pool, judge, served)
        try:
            await Scheduler(store, plan, pool, grader, sandboxes, progress, supervision, conditions).run(
                ungraded
            )
        except FatalError as stop:
            return stop
    return None


def _arms_of(attempts: Iterable[PlannedAttempt]) -> list[ArmPlan]:
    return list({planned.arm_plan.arm.name: planned.arm_plan for planned in attempts}.values())


async def _working_judge(
    store: Store,
    run: RunData,
    plan: Plan,
    pool: ModelPool,
    judge: ModelSpec | None,
    to_do: list[PlannedAttempt],
    progress: Progress,
) -> tuple[ModelSpec | None, Grader]:
    """The judge, tried if it will be needed. One that has been retired since the run began is replaced."""
    experiment = plan.experiment
    grader = Grader(store, pool.model(judge) if judge else None, plan.prompts)
    same_judge = store.setting("judge") == {"name": grader.name, "basis": grader.basis}
    to_grade = [task for task, _ in ungraded_in(run)] if same_judge else list(run.tasks.values())
    try:
        if experiment.judge is None and experiment.prompts is None:
            refuse_another_basis(store, grader)
        if any(task.kind == "open" for task in (*to_grade, *(planned.task for planned in to_do))):
            await progress.wait_for(grader.name, grader.preflight())
    except BudgetError:
        raise
    except FatalError as error:
        successor = default_judge(plan.solvers)
        if experiment.judge or not retirement(grader.name) or successor.model == grader.name:
            raise
        progress.warn(f"{error}\n{successor.model} takes its place, and grades every answer of the run.")
        judge, grader = successor, Grader(store, pool.model(successor), plan.prompts)
        await progress.wait_for(grader.name, grader.preflight())
    return judge, grader


def _opening_line(plan: Plan, to_do: int, judge: str) -> str:
    parts = [plan.size_in_words]
    if done := plan.attempts - to_do:
        parts.append(f"{done:,} done already")
    if plan.needs_judge:
        parts.append(f"judge: {judge}")
    return "; ".join(parts)


def _invocation(plan: Plan, grader: Grader, sandbox_versions: dict[str, str]) -> Invocation:
    """Addresses and this machine's paths stay out, since run folders get shared."""
    shareable = {"rollouts", "concurrency", "max_cost", "retry", "sandbox", "image", "resources", "columns"}
    settings = plan.experiment.model_dump(mode="json", include=shareable)
    settings |= {"tasks": plan.origin, "arms": [arm_plan.arm.name for arm_plan in plan.arms]}
    settings["judge"] = grader.settings()
    versions = {name: version(name) for name in ("vialscope", "litellm", "pillow")}
    versions["python"] = platform.python_version()
    return Invocation(command="run", at=time.time(), settings=settings, versions=versions | sandbox_versions)
