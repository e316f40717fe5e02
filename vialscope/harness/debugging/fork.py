"""Letting a model go on from a step of an attempt, as it was and with an edit. The same command resumes."""

import itertools
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from vialscope.analysis.forks import Branch
from vialscope.errors import FatalError, InputError
from vialscope.formatting import counted
from vialscope.grader.grading import Grader
from vialscope.harness.debugging.fork_plan import BranchPlan, ForkPlan, ForkRequest, plan_fork
from vialscope.harness.debugging.restore import start_from
from vialscope.harness.planning.experiment import Experiment
from vialscope.harness.planning.model_setup import choose_judge, refuse_another_basis
from vialscope.harness.planning.resume import conditions_of
from vialscope.harness.running.attempt import describe_fault, run_attempt
from vialscope.harness.running.guards import ServedModels
from vialscope.harness.running.progress import Progress
from vialscope.harness.running.recovery import SANDBOX_TRIES
from vialscope.harness.running.runner import Supervision
from vialscope.harness.running.sandboxes import SandboxPools
from vialscope.harness.running.session import budgeted_pool, process_all, record_invocation, with_progress
from vialscope.models.pool import ModelPool
from vialscope.models.spec import ModelSpec
from vialscope.records import Attempt, Result
from vialscope.sandbox.protocol import SandboxError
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


def fork_attempt(folder: Path, request: ForkRequest, experiment: Experiment) -> ForkResult:
    return with_progress(lambda progress: _fork(folder, request, experiment, progress))


async def _fork(folder: Path, request: ForkRequest, experiment: Experiment, progress: Progress) -> ForkResult:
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
        why_unscored = await _ForkRunner(store, plan, progress).run(to_do) if to_do else None
        unchanged, *edited = (Branch(branch.fork, results(branch)) for branch in plan.branches)
        return ForkResult(
            load_result(store, plan.parent.id), unchanged, next(iter(edited), None), why_unscored
        )


class _ForkRunner:
    def __init__(self, store: Store, plan: ForkPlan, progress: Progress) -> None:
        self._store, self._parent, self._plan, self._progress = store, plan.parent, plan.plan, progress
        self._failures: list[str] = []

    async def run(self, to_do: list[_Rollout]) -> str | None:
        """Returns why some are still unscored, if any are."""
        store, plan, progress = self._store, self._plan, self._progress
        to_run = [branch.planned for branch, attempt in to_do if attempt is None or attempt.status == "error"]
        solvers = {planned.arm_plan.arm.label: planned.arm_plan.spec for planned in to_run}.values()
        judge = self._judge()
        async with AsyncExitStack() as stack:
            specs = [*solvers, *filter(None, [judge])]
            pool = await stack.enter_async_context(budgeted_pool(store, plan.experiment, specs, progress))
            grader = Grader(store, pool.model(judge) if judge else None, plan.prompts)
            if judge:
                refuse_another_basis(store, grader)
            sandboxes = SandboxPools(plan, to_run)
            await sandboxes.open(stack, progress.note)
            self._check_image(sandboxes)
            await grader.preflight()
            for spec in solvers:
                await pool.model(spec).preflight(uses_tools=True)
            settings = {"attempt": self._parent.id, "sandbox": plan.experiment.sandbox}
            invocation = record_invocation(store, "fork", {**settings, "judge": grader.settings()})
            supervision = Supervision(store, plan, pool, judge, ServedModels(store))

            async def finish(rollout: tuple[BranchPlan, Attempt]) -> None:
                branch, attempt = rollout
                arm_plan, task = branch.planned.arm_plan, branch.planned.task
                if attempt.status == "error":
                    image_id = sandboxes.image_ids.get(arm_plan.arm.name)
                    attempt = attempt.replace(conditions=conditions_of(plan, arm_plan, invocation, image_id))
                    store.update_attempt(attempt)
                    attempt = await self._go_on(branch, attempt.id, pool, sandboxes, supervision)
                if attempt.status == "error" or attempt.candidate is None:
                    return
                supervision.expect_verdict(task)
                try:
                    if not await grader.grade(task, attempt.candidate, attempt.id):
                        self._failures.append(f"the judge gave no verdict: {grader.last_failure}")
                finally:
                    supervision.end_verdict(task, attempt)

            rollouts = [(branch, attempt or self._new_fork(branch)) for branch, attempt in to_do]
            stop = await process_all(rollouts, finish, plan.experiment.concurrency, progress)
        return str(stop) if stop else next(iter(self._failures), None)

    def _new_fork(self, branch: BranchPlan) -> Attempt:
        with self._store.transaction():
            attempt = self._store.add_fork(self._parent, branch.fork)
            start_from(self._store, attempt, branch.steps)
        return attempt

    def _judge(self) -> ModelSpec | None:
        """Always the run's, so that a fork is graded as its parent was."""
        if not self._plan.needs_judge:
            return None
        filed = self._plan.experiment.judge
        return choose_judge(filed if filed and filed.model == judge_of(self._store) else None, self._store)

    def _check_image(self, sandboxes: SandboxPools) -> None:
        before = self._parent.conditions and self._parent.conditions.image_id
        if before and set(sandboxes.image_ids.values()) - {before}:
            self._progress.warn(f"{self._parent.id} ran in the image {before}, so packages may differ")

    async def _go_on(
        self,
        branch: BranchPlan,
        attempt_id: str,
        pool: ModelPool,
        sandboxes: SandboxPools,
        supervision: Supervision,
    ) -> Attempt:
        store, planned = self._store, branch.planned

        async def once() -> Attempt:
            attempt = store.attempt(attempt_id)
            async with (
                supervision.admitted(planned, attempt) as supervisor,
                sandboxes.sandbox(planned.arm_plan) as sandbox,
            ):
                return await run_attempt(store, pool, planned, attempt, sandbox, supervisor)

        try:
            for _ in range(SANDBOX_TRIES - 1):
                with suppress(SandboxError):
                    return await once()
                sandboxes.expect_another(planned.arm_plan)
            return await once()
        except (FatalError, InputError):
            raise
        except Exception as error:
            self._failures.append(describe_fault(error))
            return store.attempt(attempt_id)
