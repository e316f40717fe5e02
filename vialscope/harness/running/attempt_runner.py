"""Running and grading single attempts, for `run` and `fork`: within the budget, and with retries."""

import math
from contextlib import nullcontext
from dataclasses import dataclass

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, stop_after_attempt

from vialscope.agents.attempt.journal_replay import DivergedError
from vialscope.errors import FatalError
from vialscope.harness.planning.estimate import attempt_spends, guess_attempt, guess_verdict
from vialscope.harness.planning.plan import Plan, PlannedAttempt
from vialscope.harness.planning.resume import conditions_of
from vialscope.harness.running.admission import Admission, ArmCosts, Reservation
from vialscope.harness.running.attempt import run_attempt
from vialscope.harness.running.guards import ServedModels
from vialscope.harness.running.recovery import SANDBOX_TRIES
from vialscope.harness.running.sandboxes import SandboxPools
from vialscope.harness.running.session import RunSession
from vialscope.harness.voting import Voting
from vialscope.models.metering.billing import Billing
from vialscope.records import Arm, Attempt, Call, Task, Verdict
from vialscope.sandbox.errors import SandboxError


@dataclass(frozen=True)
class _CallSupervisor:
    """Ties an attempt's calls to the run's budget and to its arm's served model."""

    arm: Arm
    reservation: Reservation
    admission: Admission
    served: ServedModels

    async def before_call(self) -> None:
        await self.admission.before_call(self.reservation)

    def after_call(self, call: Call) -> None:
        self.admission.charge(self.reservation, call.budget_usd)
        self.served.check(self.arm, call)


class AttemptRunner:
    def __init__(self, session: RunSession, plan: Plan, sandboxes: SandboxPools, invocation: int) -> None:
        # By model. One that is stopped starts no more attempts, and its calls in flight are left to end.
        self.stops: dict[str | None, FatalError] = {}
        self._session, self._sandboxes = session, sandboxes
        store, pool, judge = session.store, session.pool, session.judge
        self._served, self._voting = ServedModels(store), Voting(store, session.grader)
        self._conditions = {
            one.arm.name: conditions_of(plan, one, invocation, sandboxes.image_ids.get(one.arm.name))
            for one in plan.arms
        }
        self._costs: dict[str, ArmCosts] = {}
        for arm_plan in plan.arms:
            arm, billing = arm_plan.arm, Billing(arm_plan.spec, pool.prices)
            sample = PlannedAttempt(arm_plan, plan.tasks[0], 1)
            _, guess = guess_attempt(sample, billing.budget_price(billing.price()))
            limit = arm.limits.max_cost_usd if billing.cost_is_known else None
            self._costs[arm.name] = ArmCosts(arm.name, arm.label, guess, limit or math.inf)
        spends = attempt_spends(store, judge.model if judge else None)
        for spend in spends:
            if spend.is_finished and (costs := self._costs.get(spend.arm)):
                costs.add_finished(spend.solver_usd)
        verdict_costs = [spend.judge_usd for spend in spends]
        if judge:
            billing = Billing(judge, pool.prices)
            verdict_costs.append(guess_verdict(billing.budget_price(billing.price()))[1])
        self._admission = Admission(pool.budget, max(verdict_costs, default=0))

    async def run(self, planned: PlannedAttempt, attempt: Attempt) -> Attempt:
        """Waits until the budget will likely cover the attempt. Raises BudgetError where it won't."""
        if not planned.arm_plan.agent.in_sandbox:
            return await self._run_once(planned, attempt)
        store = self._session.store

        def prepare_retry(state: RetryCallState) -> None:
            nonlocal attempt
            error = state.outcome and state.outcome.exception()
            is_lost = isinstance(error, SandboxError)
            what = "lost its sandbox, and goes on in a new one" if is_lost else "starts again"
            self._session.progress.warn(f"{attempt.id} {what}: {error}")
            self._sandboxes.expect_another(planned.arm_plan)
            # A successor may have taken its place. A fork has none, and shares its place with its parent.
            attempt = store.attempt(attempt.id) if attempt.fork else store.attempt_at(*planned.key) or attempt

        async for trial in AsyncRetrying(
            retry=retry_if_exception_type((SandboxError, DivergedError)),
            stop=stop_after_attempt(SANDBOX_TRIES),
            before_sleep=prepare_retry,
            reraise=True,
        ):
            with trial:
                attempt = await self._run_once(planned, attempt)
        return attempt

    async def _run_once(self, planned: PlannedAttempt, attempt: Attempt) -> Attempt:
        session, arm_plan, arm = self._session, planned.arm_plan, planned.arm_plan.arm
        spent = session.store.budget_used_by(attempt.id, attempt.role) if attempt.started_at else 0
        needs_judge = self._needs_judge(planned.task)
        with self._admission.reserve(self._costs[arm.name], spent, needs_judge=needs_judge) as reservation:
            await self._admission.before_start(reservation)
            async with (
                self._sandboxes.sandbox(arm_plan) if arm_plan.agent.in_sandbox else nullcontext() as sandbox
            ):
                if stop := self.stops.get(arm.label):
                    raise stop
                attempt = attempt.replace(conditions=self._conditions[arm.name])
                supervisor = _CallSupervisor(arm, reservation, self._admission, self._served)
                return await run_attempt(session, planned, attempt, sandbox, supervisor, self._voting)

    def reserve_verdict(self, task: Task) -> None:
        """Keeps money for an answer's grading, from the end of its attempt until `grade` returns."""
        if self._needs_judge(task):
            self._admission.expect_verdict()

    async def grade(self, task: Task, attempt: Attempt) -> Verdict | None:
        try:
            return await self._session.grader.grade(task, attempt.candidate or "", attempt.id)
        finally:
            if self._needs_judge(task):
                self._admission.end_verdict(self._session.store.budget_used_by(attempt.id, "judge"))

    def _needs_judge(self, task: Task) -> bool:
        return self._session.judge is not None and task.kind == "open"
