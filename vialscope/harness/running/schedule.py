"""Works through a plan. Each model has its own lane, so a slow provider holds up no other."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AsyncExitStack
from itertools import takewhile

from vialscope.agents.journal import DivergedError
from vialscope.errors import FatalError, InputError
from vialscope.grader.grading import Grader
from vialscope.harness.planning.plan import ArmPlan, Plan, PlannedAttempt
from vialscope.harness.running.attempt import describe_fault, run_attempt
from vialscope.harness.running.crop_search import CropLocator
from vialscope.harness.running.guards import RefusalError, RefusalWatch, ServedModelError
from vialscope.harness.running.progress import Progress
from vialscope.harness.running.recovery import SANDBOX_TRIES
from vialscope.harness.running.runner import Supervision
from vialscope.harness.running.sandboxes import SandboxPools
from vialscope.harness.voting import Voting
from vialscope.models.errors import WordingRefusedError
from vialscope.models.metering.budget import BudgetError
from vialscope.models.pool import ModelPool
from vialscope.records import VOTE, Attempt, Conditions, RunData, Task
from vialscope.sandbox.protocol import SandboxError
from vialscope.store.store import Store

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
        supervision: Supervision,
        conditions: Mapping[str, Conditions],  # by arm
    ) -> None:
        self._supervision, self._conditions = supervision, conditions
        self._store, self._plan, self._pool = store, plan, pool
        self._grader, self._sandboxes, self._progress = grader, sandboxes, progress
        self._refusals = RefusalWatch(store, len(plan.tasks))
        self._voting = Voting(store, grader)
        self._locator = CropLocator(store)
        self._group = asyncio.TaskGroup()
        self._grading_room = asyncio.Semaphore(plan.experiment.concurrency * _UNGRADED_PER_WORKER)
        # By model. These let calls in flight end, which are paid for, and leave the other models alone.
        self._stops: dict[str | None, FatalError] = {}

    async def run(self, ungraded: Sequence[tuple[Task, Attempt]]) -> None:
        """Raises the FatalError that stopped the run, if one did."""
        lanes: dict[str, list[ArmPlan]] = {}
        for arm_plan in self._plan.arms:
            lanes.setdefault(arm_plan.arm.label, []).append(arm_plan)
        try:
            async with self._group:
                self._group.create_task(self._grade_earlier(ungraded))
                self._group.create_task(self._locator.locate_earlier())
                for label, arms in lanes.items():
                    self._group.create_task(self._run_lane(label, arms))
        except ExceptionGroup as faults:
            raise first_cause(faults) from None
        for stop in self._stops.values():
            raise stop

    async def _run_lane(self, label: str, arms: list[ArmPlan]) -> None:
        """Votes come last, since they count the direct rollouts and match the agent's cost."""
        if others := [arm_plan for arm_plan in arms if arm_plan.arm.base != VOTE]:
            await self._run_arms(label, others)
        self._sandboxes.hand_over_share(label)
        if votes := [arm_plan for arm_plan in arms if arm_plan.arm.base == VOTE]:
            await self._run_arms(label, votes)

    async def _run_arms(self, label: str, arms: list[ArmPlan]) -> None:
        waiting = takewhile(lambda _: label not in self._stops, self._queue(arms))
        async with asyncio.TaskGroup() as lane:
            for _ in range(self._plan.concurrency(arms[0])):
                worker = lane.create_task(self._work(waiting))
                await asyncio.sleep(_STAGGER_S)
                if worker.done():
                    break  # nothing is left to start

    def _queue(self, arms: list[ArmPlan]) -> Iterator[tuple[PlannedAttempt, Attempt]]:
        """First the attempts that were interrupted, whose turns are paid for, and last those that failed."""
        failures = _failures(self._store)
        attempts = (
            (planned, attempt)
            for planned in self._plan.planned_attempts(arms)
            if (attempt := self._store.attempt_at(*planned.key)) and attempt.status == "error"
        )
        if not failures:
            return attempts
        return iter(sorted(attempts, key=lambda pair: failures.get(pair[0].key, 0)))

    async def _work(self, waiting: Iterator[tuple[PlannedAttempt, Attempt]]) -> None:
        for planned, attempt in waiting:
            tally = self._progress.tallies[attempt.arm]
            try:
                ended = await self._attempt(planned, attempt)
                self._refusals.check(ended)
            except (BudgetError, ServedModelError, RefusalError) as error:
                self._stops.setdefault(planned.arm_plan.arm.label, error)
                return
            except (FatalError, InputError):
                raise
            except Exception as error:
                tally.done += 1
                tally.errors += 1
                self._progress.warn(
                    f"{attempt.arm} on {attempt.task_id} is left unscored: {describe_fault(error)}"
                )
                if isinstance(error, WordingRefusedError) and (
                    stop := self._refusals.stop_for(attempt.arm, error)
                ):
                    self._stops.setdefault(planned.arm_plan.arm.label, stop)
                continue
            tally.done += 1
            if self._locator.wants(planned.task, ended):
                self._group.create_task(self._locator.locate(planned.task, ended))
            if ended.candidate is None:
                tally.score(False)
            else:
                await self._start_grading(planned.task, ended)

    async def _attempt(self, planned: PlannedAttempt, attempt: Attempt) -> Attempt:
        for _ in range(SANDBOX_TRIES - 1):
            try:
                return await self._try(planned, attempt)
            except (SandboxError, DivergedError) as error:
                lost = isinstance(error, SandboxError)
                what = "lost its sandbox, and goes on in a new one" if lost else "starts again"
                self._progress.warn(f"{attempt.id} {what}: {error}")
                self._sandboxes.expect_another(planned.arm_plan)
                attempt = self._store.attempt_at(*planned.key) or attempt
        return await self._try(planned, attempt)

    async def _try(self, planned: PlannedAttempt, attempt: Attempt) -> Attempt:
        arm_plan = planned.arm_plan
        async with self._supervision.admitted(planned, attempt) as supervisor, AsyncExitStack() as stack:
            sandbox = (
                await stack.enter_async_context(self._sandboxes.sandbox(arm_plan))
                if arm_plan.agent.in_sandbox
                else None
            )
            if stop := self._stops.get(arm_plan.arm.label):
                raise stop
            attempt = attempt.replace(conditions=self._conditions[arm_plan.arm.name])
            return await run_attempt(
                self._store, self._pool, planned, attempt, sandbox, supervisor, self._voting
            )

    async def _grade_earlier(self, ungraded: Sequence[tuple[Task, Attempt]]) -> None:
        for task, attempt in ungraded:
            await self._start_grading(task, attempt)

    async def _start_grading(self, task: Task, attempt: Attempt) -> None:
        """Grading holds no sandbox and no worker, unless the judge falls far behind."""
        self._supervision.expect_verdict(task)
        await self._grading_room.acquire()
        self._group.create_task(self._grade(task, attempt))

    async def _grade(self, task: Task, attempt: Attempt) -> None:
        try:
            verdict = await self._grader.grade(task, attempt.candidate or "", attempt.id)
        except BudgetError as error:
            self._stops.setdefault(None, error)
            return
        finally:
            self._supervision.end_verdict(task, attempt)
            self._grading_room.release()
        if verdict is None:
            self._progress.warn(f"{attempt.id} is left ungraded: {self._grader.last_failure}")
        elif tally := self._progress.tallies.get(attempt.arm):
            tally.score(verdict.correct)


def _failures(store: Store) -> dict[tuple[str, str, int], int]:
    """For each attempt that began and did not end: its failures, or -1 if it was only interrupted.

    A run may be stopped while it retries a request that always fails, which only the ledger shows.
    """
    rows = store.query(
        "SELECT arm, task_id, rollout, json_extract(record, '$.failures'), ("
        "  SELECT outcome IN ('failed', 'rate_limited')"
        "  OR (outcome = 'cut_off' AND json_extract(record, '$.retry'))"
        "  FROM calls WHERE attempt_id = attempts.id ORDER BY id DESC LIMIT 1"
        ") FROM attempts WHERE status = 'error' AND NOT abandoned "
        "AND json_extract(record, '$.started_at') IS NOT NULL"
    )
    return {(arm, task, rollout): failures or failing or -1 for arm, task, rollout, failures, failing in rows}


def ungraded_in(run: RunData) -> list[tuple[Task, Attempt]]:
    waiting = (result.attempt for result in run.results if result.correct is None)
    return [(run.tasks[attempt.task_id], attempt) for attempt in waiting if attempt.status != "error"]


def first_cause(fault: BaseException) -> BaseException:
    """One bad key fails every worker at once, and the user needs to hear of it once."""
    return first_cause(fault.exceptions[0]) if isinstance(fault, BaseExceptionGroup) else fault
