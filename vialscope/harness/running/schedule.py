"""Works through a plan. Each model has its own lane, so a slow provider holds up no other."""

import asyncio
from collections.abc import Iterator, Sequence
from itertools import takewhile

from vialscope.errors import FatalError, InputError
from vialscope.formatting import counted
from vialscope.harness.planning.plan import ArmPlan, Plan, PlannedAttempt
from vialscope.harness.running.attempt import describe_fault
from vialscope.harness.running.attempt_runner import AttemptRunner
from vialscope.harness.running.crop_search import CropLocator
from vialscope.harness.running.guards import RefusalGuard, ServedModelError, TooManyRefusalsError
from vialscope.harness.running.progress import ArmProgress
from vialscope.harness.running.sandboxes import SandboxPools
from vialscope.harness.running.session import RunSession, task_group
from vialscope.models.errors import WordingRefusedError
from vialscope.models.metering.budget import BudgetError
from vialscope.records import VOTE, Attempt, Task
from vialscope.store.store import Store

_UNGRADED_PER_WORKER = 4
# Workers that start together stay in step: all prepare while the provider idles, and then all wait.
_STAGGER_S = 0.002


class Scheduler:
    def __init__(self, session: RunSession, plan: Plan, sandboxes: SandboxPools, invocation: int) -> None:
        self._store, self._progress, self._grader = session.store, session.progress, session.grader
        self._plan, self._sandboxes = plan, sandboxes
        self._runner = AttemptRunner(session, plan, sandboxes, invocation)
        self._stops = self._runner.stops
        self._refusals = RefusalGuard(session.store, len(plan.tasks))
        self._locator = CropLocator(session.store)
        self._grading_slots = asyncio.Semaphore(plan.experiment.concurrency * _UNGRADED_PER_WORKER)

    async def run(self) -> None:
        """Raises the FatalError that stopped the run, if one did."""
        ungraded = self._count_stored_attempts()
        lanes: dict[str, list[ArmPlan]] = {}
        for arm_plan in self._plan.arms:
            lanes.setdefault(arm_plan.arm.label, []).append(arm_plan)
        async with task_group() as self._group:
            self._group.create_task(self._grade_earlier(ungraded))
            self._group.create_task(self._locator.locate_earlier())
            for label, arms in lanes.items():
                self._group.create_task(self._run_lane(label, arms))
        for stop in self._stops.values():
            raise stop

    def _count_stored_attempts(self) -> list[tuple[Task, Attempt]]:
        """Starts the progress display from what the run holds. Returns the answers that lack a verdict.

        They are read one by one, since a copy of the whole run would be as large as the plan.
        """
        tallies = {arm_plan.arm.name: ArmProgress() for arm_plan in self._plan.arms}
        other_arms, ungraded = ArmProgress(), []
        tasks = {task.id: task for task in self._plan.all_tasks}
        for attempt in self._store.attempts():
            tally = tallies.get(attempt.arm, other_arms)
            tally.planned += 1
            if attempt.status == "error":
                continue
            tally.done += 1
            task = tasks.get(attempt.task_id) or self._store.task(attempt.task_id)
            if attempt.candidate is None:
                tally.score(False)
            elif verdict := self._grader.stored_verdict(task, attempt.candidate):
                tally.score(verdict.correct)
            else:
                ungraded.append((task, attempt))
        self._progress.begin(tallies)
        if tallies and (others := self._progress.planned + other_arms.planned - self._plan.attempts):
            self._progress.note(
                f"The report will include {counted(others, 'earlier attempt')} in {self._store.folder}."
            )
        return ungraded

    async def _run_lane(self, label: str, arms: list[ArmPlan]) -> None:
        """Votes come last, since they count the direct rollouts and match the agent's cost."""
        if others := [arm_plan for arm_plan in arms if arm_plan.arm.base != VOTE]:
            await self._run_arms(label, others)
        self._sandboxes.release_share(label)
        if votes := [arm_plan for arm_plan in arms if arm_plan.arm.base == VOTE]:
            await self._run_arms(label, votes)

    async def _run_arms(self, label: str, arms: list[ArmPlan]) -> None:
        waiting = takewhile(lambda _: label not in self._stops, self._queue(arms))
        async with task_group() as lane:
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
                ended = await self._runner.run(planned, attempt)
                self._refusals.check(ended)
            except (BudgetError, ServedModelError, TooManyRefusalsError) as error:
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
                    stop := self._refusals.check_wording(attempt.arm, error)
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

    async def _grade_earlier(self, ungraded: Sequence[tuple[Task, Attempt]]) -> None:
        for task, attempt in ungraded:
            await self._start_grading(task, attempt)

    async def _start_grading(self, task: Task, attempt: Attempt) -> None:
        """Grading holds no sandbox and no worker, unless the judge falls far behind."""
        self._runner.reserve_verdict(task)
        await self._grading_slots.acquire()
        self._group.create_task(self._grade(task, attempt))

    async def _grade(self, task: Task, attempt: Attempt) -> None:
        try:
            verdict = await self._runner.grade(task, attempt)
        except BudgetError as error:
            self._stops.setdefault(None, error)
            return
        finally:
            self._grading_slots.release()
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
