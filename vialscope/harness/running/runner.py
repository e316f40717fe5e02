"""Ties each attempt's calls to the run's budget and to its arm's served model."""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from vialscope.harness.planning.estimate import attempt_spends, guess_attempt, guess_verdict
from vialscope.harness.planning.plan import Plan, PlannedAttempt
from vialscope.harness.running.admission import Admission, ArmCosts, Reservation
from vialscope.harness.running.guards import ServedModels
from vialscope.models.metering.account import Supervisor
from vialscope.models.metering.billing import Billing
from vialscope.models.pool import ModelPool
from vialscope.models.spec import ModelSpec
from vialscope.records import Arm, Attempt, Call, Task
from vialscope.store.store import Store


@dataclass(frozen=True)
class _AttemptSupervisor:
    arm: Arm
    reservation: Reservation
    admission: Admission
    served: ServedModels

    async def before_call(self) -> None:
        await self.admission.before_call(self.reservation)

    def after_call(self, call: Call) -> None:
        self.admission.charge(self.reservation, call.budget_usd)
        self.served.check(self.arm, call)


class Supervision:
    def __init__(
        self, store: Store, plan: Plan, pool: ModelPool, judge: ModelSpec | None, served: ServedModels
    ) -> None:
        self._store, self._served, self._has_judge = store, served, judge is not None
        self._costs: dict[str, ArmCosts] = {}
        for arm_plan in plan.arms:
            arm, billing = arm_plan.arm, Billing(arm_plan.spec, pool.prices)
            _, guess = guess_attempt(
                PlannedAttempt(arm_plan, plan.tasks[0], 1), billing.budget_price(billing.price())
            )
            limit = arm.limits.max_cost_usd if billing.cost_is_known else None
            self._costs[arm.name] = ArmCosts(arm.name, arm.label, guess, limit or math.inf)
        spends = attempt_spends(store, judge.model if judge else None)
        for spend in spends:
            if spend.is_finished and (costs := self._costs.get(spend.arm)):
                costs.add_finished(spend.solver_usd)
        verdicts = [spend.judge_usd for spend in spends]
        if judge:
            billing = Billing(judge, pool.prices)
            verdicts.append(guess_verdict(billing.budget_price(billing.price()))[1])
        self._admission = Admission(pool.budget, max(verdicts, default=0))

    @asynccontextmanager
    async def admitted(self, planned: PlannedAttempt, attempt: Attempt) -> AsyncIterator[Supervisor]:
        """Waits until the budget will likely cover the attempt. Raises BudgetError where it won't."""
        arm = planned.arm_plan.arm
        spent = self._store.budget_used_by(attempt.id, attempt.role) if attempt.started_at else 0
        needs_judge = self._needs_judge(planned.task)
        with self._admission.reserve(self._costs[arm.name], spent, needs_judge=needs_judge) as reservation:
            await self._admission.before_start(reservation)
            yield _AttemptSupervisor(arm, reservation, self._admission, self._served)

    def expect_verdict(self, task: Task) -> None:
        if self._needs_judge(task):
            self._admission.expect_verdict()

    def end_verdict(self, task: Task, attempt: Attempt) -> None:
        if self._needs_judge(task):
            self._admission.end_verdict(self._store.budget_used_by(attempt.id, "judge"))

    def _needs_judge(self, task: Task) -> bool:
        return self._has_judge and task.kind == "open"
