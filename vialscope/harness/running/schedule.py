"""Works through a plan. Each model has its own lane, so a slow provider holds up no other."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack

from vialscope.errors import FatalError, InputError
from vialscope.grader.grading import Grader
from vialscope.harness.planning.plan import ArmPlan, Plan, PlannedAttempt
from vialscope.harness.running.attempt import describe_fault, run_attempt
from vialscope.harness.running.progress import Progress
from vialscope.harness.running.sandboxes import SandboxPools
from vialscope.models.metering.budget import BudgetError
from vialscope.models.pool import ModelPool
from vialscope.records import Attempt, RunData, Task
from vialscope.sandbox.protocol import SandboxError
from vialscope.store.store import Store

# A sandbox can be lost with its node or its engine. A model that keeps wrecking it gets no endless tries.
_TRIES_WHEN_A_SANDBOX_IS_LOST = 3
_UNGRADED_PER_WORKER = 4
# Workers that start together stay in step: all prepare while the provider idles, and then all wait.
_STAGGER_S = 0.002


class Scheduler:
    def __init__(
        self,
        store: Store,
        plan: Plan,
        pool: ModelPool,
        grader: Grader,
        sandboxes: SandboxPools,
        progress: Progress,
    ) -> None:
        self._store, self._plan, self._pool = store, plan, pool
        self._grader, self._sandboxes, self._progress = grader, sandboxes, progress
        self._group = asyncio.TaskGroup()
        self._grading_room = asyncio.Semaphore(plan.experiment.concurrency * _UNGRADED_PER_WORKER)
        self._out_of_budget: BudgetError | None = None

    async def run(self, ungraded: Sequence[tuple[Task, Attempt]]) -> None:
        """Raises the FatalError that stopped the run, if one did."""
        lanes: dict[str, list[ArmPlan]] = {}
        for arm_plan in self._plan.arms:
            lanes.setdefault(arm_plan.arm.label, []).append(arm_plan)
        try:
            async with self._group:
                self._group.create_task(self._grade_earlier(ungraded))
                for label, arms in lanes.items():
                    self._group.create_task(self._run_lane(label, arms))
        except ExceptionGroup as faults:
            raise first_cause(faults) from None
        if self._out_of_budget:
            raise self._out_of_budget

    async def _run_lane(self, label: str, arms: list[ArmPlan]) -> None:
        waiting = self._not_started(arms)
        async with asyncio.TaskGroup() as lane:
            for _ in range(self._plan.concurrency(arms[0])):
                worker = lane.create_task(self._work(waiting))
                await asyncio.sleep(_STAGGER_S)
                if worker.done():
                    break  # nothing is left to start
        self._sandboxes.hand_over_share(label)

    def _not_started(self, arms: list[ArmPlan]) -> Iterator[tuple[PlannedAttempt, Attempt]]:
        for planned in self._plan.planned_attempts(arms):
            if self._out_of_budget:
                return
            attempt = self._store.attempt_at(*planned.key)
            if attempt and attempt.started_at is None:
                yield planned, attempt

    async def _work(self, waiting: Iterator[tuple[PlannedAttempt, Attempt]]) -> None:
        for planned, attempt in waiting:
            tally = self._progress.tallies[attempt.arm]
            try:
                ended = await self._attempt(planned, attempt)
            except BudgetError as error:
                # Calls in flight are paid for, so they are left to end.
                self._out_of_budget = error
                return
            except (FatalError, InputError):
                raise
            except Exception as error:
                tally.done += 1
                tally.errors += 1
                self._progress.warn(
                    f"{attempt.arm} on {attempt.task_id} is left unscored: {describe_fault(error)}"
                )
                continue
            tally.done += 1
            if ended.candidate is None:
                tally.score(False)
            else:
                await self._start_grading(planned.task, ended)

    async def _attempt(self, planned: PlannedAttempt, attempt: Attempt) -> Attempt:
        for _ in range(_TRIES_WHEN_A_SANDBOX_IS_LOST - 1):
            try:
                return await self._try(planned, attempt)
            except SandboxError as error:
                self._progress.warn(f"{attempt.id} lost its sandbox, and starts again in a new one: {error}")
                self._sandboxes.expect_another(planned.arm_plan)
                with self._store.transaction():
                    attempt = self._store.add_attempt(*planned.key)
        return await self._try(planned, attempt)

    async def _try(self, planned: PlannedAttempt, attempt: Attempt) -> Attempt:
        async with AsyncExitStack() as stack:
            sandbox = (
                await stack.enter_async_context(self._sandboxes.sandbox(planned.arm_plan))
                if planned.arm_plan.agent.in_sandbox
                else None
            )
            if self._out_of_budget:
                raise self._out_of_budget
            return await run_attempt(self._store, self._pool, planned, attempt, sandbox)

    async def _grade_earlier(self, ungraded: Sequence[tuple[Task, Attempt]]) -> None:
        for task, attempt in ungraded:
            await self._start_grading(task, attempt)

    async def _start_grading(self, task: Task, attempt: Attempt) -> None:
        """Grading holds no sandbox and no worker, unless the judge falls far behind."""
        await self._grading_room.acquire()
        self._group.create_task(self._grade(task, attempt))

    async def _grade(self, task: Task, attempt: Attempt) -> None:
        try:
            verdict = await self._grader.grade(task, attempt.candidate or "", attempt.id)
        except BudgetError as error:
            self._out_of_budget = error
            return
        finally:
            self._grading_room.release()
        if verdict is None:
            self._progress.warn(f"{attempt.id} is left ungraded: {self._grader.last_failure}")
        elif tally := self._progress.tallies.get(attempt.arm):
            tally.score(verdict.correct)


def ungraded_in(run: RunData) -> list[tuple[Task, Attempt]]:
    waiting = (result.attempt for result in run.results if result.correct is None)
    return [(run.tasks[attempt.task_id], attempt) for attempt in waiting if attempt.status != "error"]


def first_cause(fault: BaseException) -> BaseException:
    """One bad key fails every worker at once, and the user needs to hear of it once."""
    return first_cause(fault.exceptions[0]) if isinstance(fault, BaseExceptionGroup) else fault
