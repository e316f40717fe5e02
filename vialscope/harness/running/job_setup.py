"""What an agent is handed for one attempt, with the time and spend of its earlier steps counted."""

from collections.abc import Sequence
from functools import partial

from vialscope.agents.journal import Journal
from vialscope.agents.protocol import Job
from vialscope.agents.recorder import Recorder
from vialscope.grader.extraction import extract
from vialscope.grader.rules.scoring import is_readable
from vialscope.harness.planning.plan import PlannedAttempt
from vialscope.models.metering.account import Account
from vialscope.models.pool import ModelPool
from vialscope.records import Attempt, Fork, Question, Step
from vialscope.store.store import Store


def make_job(
    store: Store, pool: ModelPool, planned: PlannedAttempt, attempt: Attempt, has_record: bool
) -> Job:
    limits, question = planned.arm_plan.arm.limits, attempt.question_of(planned.task)
    account = Account(attempt.role, attempt.id, limits.max_cost_usd, question.text)
    earlier, fork = store.steps(attempt.id) if has_record else [], attempt.fork
    journal = Journal(
        store, account, {step.call_id for step in earlier[: fork.step]} if fork and fork.model else ()
    )
    if has_record:
        journal.load()
    if earlier:
        account.clock.used_s = earlier[-1].clock_s
        # Calls that the interruption cut off are in the ledger, but are none of the model's doing.
        replies = {entry.call_id for entry in store.journal(attempt.id)}
        paid = {call.id for call in store.calls(attempt.id) if call.id in replies}
        for call_id in paid | {step.call_id for step in earlier if step.call_id}:
            account.charge(store.call(call_id).limit_usd, lost=False)
    recorder = Recorder(store, attempt.id, account.clock, earlier)
    model, has_answer = pool.model(planned.arm_plan.spec), partial(_has_answer, question)
    return Job(question, limits, model, pool, account, recorder, journal, has_answer, _hint(fork, earlier))


def _hint(fork: Fork | None, earlier: Sequence[Step]) -> str | None:
    if fork is None or any((step.kind, step.text) == ("user", fork.say) for step in earlier[fork.step :]):
        return None
    return fork.say


def _has_answer(question: Question, response: str) -> bool:
    """After the marker anything counts: a reminder must be no second try at a bad answer."""
    marked = extract(response, "open", confidence=False).candidate
    return marked is not None or (question.kind != "open" and is_readable(question, response))
