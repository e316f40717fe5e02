"""A run from start to end. All that can be checked for free is checked before the first call."""

import asyncio
import platform
import tempfile
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from vialscope.errors import FatalError, InputError
from vialscope.grader.grading import Grader
from vialscope.harness.local_state import remember_model, remember_sandbox
from vialscope.harness.planning.estimate import CostRow, attempt_spends, cost_in_words, cost_rows
from vialscope.harness.planning.experiment import Experiment
from vialscope.harness.planning.model_choice import choose_judge, default_judge
from vialscope.harness.planning.plan import ArmPlan, Plan, arms_of, make_plan, solvers_of
from vialscope.harness.planning.prices import check_prices
from vialscope.harness.planning.resume import (
    attempts_to_do,
    check_conditions,
    open_if_run,
    refuse_changes,
    store_plan,
    with_recorded_arms,
)
from vialscope.harness.revising.amend import amend, preview_amendment
from vialscope.harness.running.background import with_progress
from vialscope.harness.running.guards import ServedModels
from vialscope.harness.running.progress import Progress, displayed
from vialscope.harness.running.sandboxes import SandboxPools, backends_for
from vialscope.harness.running.schedule import Scheduler
from vialscope.harness.running.session import RunSession, open_session, task_group
from vialscope.models.catalog import retirement
from vialscope.models.metering.budget import BudgetError
from vialscope.records import STAND_IN, Invocation
from vialscope.store.blobs import Blobs
from vialscope.store.folder import is_run, open_run, refuse_other_files
from vialscope.store.results import load_run, set_judge
from vialscope.store.store import Store


@dataclass(frozen=True)
class DryRun:
    plan: Plan
    rows: list[CostRow]
    spent_usd: float
    has_pilot: bool  # some attempt has finished


def dry_run(experiment: Experiment) -> DryRun:
    refuse_other_files(experiment.output)
    progress = Progress()
    with (
        displayed(progress),
        _checked_plan(experiment, progress) as plan,
        open_if_run(experiment.output) as store,
    ):
        if store is None:
            return DryRun(plan, cost_rows(plan, None), 0, has_pilot=False)
        has_pilot = any(one.is_finished for one in attempt_spends(store))
        with preview_amendment(store, plan) as (amended, _):
            return DryRun(plan, cost_rows(plan, amended), store.budget_used(), has_pilot)


@with_progress
async def run_experiment(progress: Progress, experiment: Experiment) -> FatalError | None:
    """Returns what stopped the run midway, if anything did. A fault before the first attempt is raised."""
    async with AsyncExitStack() as stack:
        plan = stack.enter_context(_checked_plan(experiment, progress))
        await asyncio.sleep(0)  # a Ctrl-C while the tasks were read takes effect before a folder is made
        store = stack.enter_context(open_run(experiment.output, "create"))
        refuse_changes(store, plan)  # again, now that no other command can write
        session = await stack.enter_async_context(
            open_session(store, experiment, progress, plan.prompts, default_budget_is_extra=False)
        )
        session.use_judge(choose_judge(experiment.judge, store, plan.solvers))
        arms, sandboxes = await _preflight(session, plan, stack)
        if experiment.amend:
            amend(store, plan)
        store_plan(store, plan)
        invocation = _record_command(session, plan, arms, sandboxes.versions)
        progress.pool, progress.budget_usd = session.pool, experiment.max_cost
        try:
            await Scheduler(session, plan, sandboxes, invocation).run()
        except FatalError as stop:
            return stop
    return None


@contextmanager
def _checked_plan(experiment: Experiment, progress: Progress) -> Iterator[Plan]:
    """The plan, checked against the run folder and the prices. It writes nothing that lasts."""
    if experiment.reason is not None and not experiment.amend:
        raise InputError("--reason goes with --amend")
    if experiment.amend and not is_run(experiment.output):
        raise InputError(f"there is no run to amend in {experiment.output}; give -o its folder")
    with tempfile.TemporaryDirectory(prefix="vialscope-tasks-") as folder:
        with open_if_run(experiment.output) as store:
            plan = make_plan(experiment, store, Blobs(Path(folder)), progress.note)
            if store:
                plan = with_recorded_arms(plan, store, progress.warn)
            for warning in plan.warnings:
                progress.warn(warning)
            _warn_if_not_isolated(plan, progress)
            if store:
                refuse_changes(store, plan)
                with preview_amendment(store, plan) as (amended, lines):
                    check_conditions(store, plan, arms_of(attempts_to_do(amended, plan)), {})
                    if lines:
                        progress.note("\n".join([*lines, cost_in_words(plan, amended)]))
                    elif experiment.amend:
                        progress.note("There is nothing to amend.")
            judge = choose_judge(experiment.judge, store, plan.solvers) if plan.needs_judge else None
            all_priced = check_prices(
                experiment, store, plan.solvers, [judge] if judge else [], progress.warn
            )
            progress.spend_is_partial = not all_priced
        yield plan


def _warn_if_not_isolated(plan: Plan, progress: Progress) -> None:
    is_isolated = all(backend.isolated for backend in backends_for(plan).values())
    if not is_isolated and any(one.agent.in_sandbox and one.arm.model != STAND_IN for one in plan.arms):
        progress.warn("the local sandbox isolates nothing: the model's commands can read your files and keys")


async def _preflight(
    session: RunSession, plan: Plan, stack: AsyncExitStack
) -> tuple[list[ArmPlan], SandboxPools]:
    """Tries only what this command will use, so a finished run needs no key. Returns the arms with work."""
    store, progress = session.store, session.progress
    with preview_amendment(store, plan) as (amended, _):
        to_do = list(attempts_to_do(amended, plan))
        needs_judge = any(one.task.kind == "open" for one in to_do) or _has_work_for(session.grader, amended)
    arms, sandboxes, began = arms_of(to_do), SandboxPools(plan, to_do), time.time()
    async with task_group() as checks:
        judge_check = checks.create_task(_check_judge(session, plan, needs_judge))
        await asyncio.sleep(0)
        if judge_check.done():  # a judge with no key fails at once, before any other call is paid for
            judge_check.result()
        checks.create_task(sandboxes.open(stack, progress.note))
        for spec, uses_tools in solvers_of(arms):
            checks.create_task(session.preflight_solver(spec, uses_tools))
    for change in check_conditions(store, plan, arms, sandboxes.image_ids):
        progress.warn(change)
    served = ServedModels(store)
    for arm_plan in arms:
        served.check_preflight(arm_plan.arm, began)
    if plan.arms:
        progress.note(_opening_line(plan, len(to_do), session.grader.name))
    return arms, sandboxes


def _has_work_for(grader: Grader, store: Store) -> bool:
    """Whether stored answers to open questions may need its verdict. A new judge grades them all."""
    run = load_run(store)
    if store.setting("judge") != {"name": grader.name, "basis": grader.basis}:
        return any(task.kind == "open" for task in run.tasks.values())
    unscored = (result.attempt for result in run.results if result.correct is None)
    return any(one.status != "error" and run.tasks[one.task_id].kind == "open" for one in unscored)


async def _check_judge(session: RunSession, plan: Plan, is_needed: bool) -> None:
    """One that has been retired since the run began is replaced."""
    session.refuse_another_basis()
    if not is_needed:
        return
    try:
        await session.preflight_judge()
    except BudgetError:
        raise
    except FatalError as error:
        successor, name = default_judge(plan.solvers), session.grader.name
        if plan.experiment.judge or not retirement(name) or successor.model == name:
            raise
        session.progress.warn(
            f"{error}\n{successor.model} takes its place, and grades every answer of the run."
        )
        session.use_judge(successor)
        await session.preflight_judge()


def _opening_line(plan: Plan, to_do: int, judge: str) -> str:
    parts = [plan.size_in_words]
    if done := plan.attempts - to_do:
        parts.append(f"{done:,} done already")
    if plan.needs_judge:
        parts.append(f"judge: {judge}")
    return "; ".join(parts)


def _record_command(
    session: RunSession, plan: Plan, arms: list[ArmPlan], sandbox_versions: dict[str, str]
) -> int:
    """Returns its number. Addresses and this machine's paths stay out, since run folders get shared."""
    store, grader, experiment = session.store, session.grader, plan.experiment
    set_judge(store, grader.name, grader.basis)
    for spec in plan.solvers:
        remember_model(store, "solver", spec)
    if session.judge:
        remember_model(store, "judge", session.judge)
    shareable = {"rollouts", "concurrency", "max_cost", "retry", "sandbox", "image", "resources", "columns"}
    settings = experiment.model_dump(mode="json", include=shareable)
    settings |= {"tasks": plan.origin, "arms": [arm_plan.arm.name for arm_plan in plan.arms]}
    settings["judge"] = grader.settings()
    versions = {name: version(name) for name in ("vialscope", "litellm", "pillow")}
    versions |= {"python": platform.python_version(), **sandbox_versions}
    command = Invocation(command="run", at=time.time(), settings=settings, versions=versions)
    remember_sandbox(command, {one.agent.image or experiment.image for one in arms if one.agent.in_sandbox})
    return store.add_invocation(command)
