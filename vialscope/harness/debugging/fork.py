"""Letting a model go on from a step of an attempt, as it was and with an edit. The same command resumes."""

import itertools
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

from vialscope.analysis.forks import Branch
from vialscope.errors import FatalError, InputError
from vialscope.formatting import counted
from vialscope.harness.debugging.fork_plan import BranchPlan, ForkPlan, ForkRequest, plan_fork
from vialscope.harness.planning.experiment import Experiment
from vialscope.harness.planning.model_choice import choose_judge
from vialscope.harness.planning.plan import arms_of, solvers_of
from vialscope.harness.running.attempt import describe_fault
from vialscope.harness.running.attempt_runner import AttemptRunner
from vialscope.harness.running.background import with_progress
from vialscope.harness.running.progress import Progress
from vialscope.harness.running.sandboxes import SandboxPools
from vialscope.harness.running.session import open_session, record_invocation
from vialscope.models.spec import ModelSpec
from vialscope.records import Attempt, Result
from vialscope.store.folder import open_run
from vialscope.store.results import judge_of, load_result
from vialscope.store.store import Store

_Rollout = tuple[BranchPlan, Attempt | None]  # None until it is stored


@dataclass(frozen=True)
class ForkResult:
    parent: Result
    unchanged: Branch
    edited: Branch | None
    why_unscored: str | None


@with_progress
async def fork_attempt(
    progress: Progress, folder: Path, request: ForkRequest, experiment: Experiment
) -> ForkResult:
    with open_run(folder, "own") as store:
        plan = plan_fork(store, request, experiment, progress.warn)

        def results(branch: BranchPlan) -> list[Result]:
            """Those of an earlier command count. One that keeps failing gives its place to a new one."""
            same = (one for one in store.forks_of(plan.parent.id) if one.fork == branch.fork)
            usable = [one for one in same if one.status != "error" or one.next_try == "go_on"]
            return [load_result(store, one.id) for one in usable[: request.rollouts]]

        def unscored(branch: BranchPlan) -> list[_Rollout]:
            earlier = results(branch)
            begun = [(branch, result.attempt) for result in earlier if result.correct is None]
            return [*begun, *[(branch, None)] * (request.rollouts - len(earlier))]

        # The branches take turns, so that a command that stops early leaves them comparable.
        to_do = [one for turn in itertools.zip_longest(*map(unscored, plan.branches)) for one in turn if one]
        if done := len(plan.branches) * request.rollouts - len(to_do):
            progress.note(f"Kept from an earlier command: {counted(done, 'fork')}.")
        why_unscored = await _run_forks(store, plan, to_do, progress) if to_do else None
        unchanged, *edited = (Branch(branch.fork, results(branch)) for branch in plan.branches)
        return ForkResult(
            load_result(store, plan.parent.id), unchanged, next(iter(edited), None), why_unscored
        )


async def _run_forks(
    store: Store, fork_plan: ForkPlan, to_do: list[_Rollout], progress: Progress
) -> str | None:
    """Returns why some are still unscored, if any are."""
    parent, plan = fork_plan.parent, fork_plan.plan
    to_run = [branch.planned for branch, attempt in to_do if attempt is None or attempt.status == "error"]
    solvers = [spec for spec, _ in solvers_of(arms_of(to_run))]
    judge = _judge_of_run(store, plan.experiment) if plan.needs_judge else None
    failures: list[str] = []
    async with (
        open_session(store, plan.experiment, progress, plan.prompts, [*solvers, judge]) as session,
        AsyncExitStack() as stack,
    ):
        grader = session.use_judge(judge)
        session.refuse_another_basis(even_if_asked=True)
        sandboxes = SandboxPools(plan, to_run)
        await sandboxes.open(stack, progress.note)
        image_id = parent.conditions and parent.conditions.image_id
        if image_id and set(sandboxes.image_ids.values()) - {image_id}:
            progress.warn(f"{parent.id} ran in the image {image_id}, so packages may differ")
        await session.preflight_judge()
        for spec in solvers:
            await session.preflight_solver(spec, uses_tools=True)
        invocation = record_invocation(
            store,
            "fork",
            {"attempt": parent.id, "sandbox": plan.experiment.sandbox, "judge": grader.settings()},
        )
        runner = AttemptRunner(session, plan, sandboxes, invocation)

        async def finish(rollout: tuple[BranchPlan, Attempt]) -> None:
            branch, attempt = rollout
            try:
                if attempt.status == "error":
                    attempt = await runner.run(branch.planned, attempt)
            except (FatalError, InputError):
                raise
            except Exception as error:
                failures.append(describe_fault(error))
                return
            if attempt.candidate is not None:
                runner.reserve_verdict(branch.planned.task)
                if not await runner.grade(branch.planned.task, attempt):
                    failures.append(f"the judge gave no verdict: {grader.last_failure}")

        rollouts = [(branch, attempt or _add_fork(store, parent, branch)) for branch, attempt in to_do]
        stop = await session.process_all(rollouts, finish)
    return str(stop) if stop else next(iter(failures), None)


def _judge_of_run(store: Store, experiment: Experiment) -> ModelSpec | None:
    """A fork is graded as its parent was, so the experiment file may only say how to reach that judge."""
    from_file = experiment.judge
    return choose_judge(from_file if from_file and from_file.model == judge_of(store) else None, store)


def _add_fork(store: Store, parent: Attempt, branch: BranchPlan) -> Attempt:
    """It goes on from the branch's steps, which count against its limits but are not paid for again."""
    with store.transaction():
        attempt = store.add_fork(parent, branch.fork)
        for step in branch.steps:
            store.add_step(attempt.id, step)
    return attempt
