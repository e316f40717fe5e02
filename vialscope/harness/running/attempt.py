"""One attempt, from its start to its stored status. This is where blame is assigned."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from vialscope.agents.attempt.input_files import ANSWER_FILE
from vialscope.agents.attempt.journal_replay import JournalReplay
from vialscope.agents.attempt.sandbox_workspace import SandboxWorkspace
from vialscope.agents.attempt.step_recorder import StepRecorder
from vialscope.agents.base import Job, SandboxAgent
from vialscope.agents.direct import direct_request
from vialscope.agents.loop import Loop
from vialscope.analysis.behaviour.observing import observe
from vialscope.errors import VialscopeError
from vialscope.grader.extraction import (
    extract,
    for_reordered_choices,
    has_answer,
    in_original_frame,
    marked_answer,
)
from vialscope.harness.planning.plan import PlannedAttempt
from vialscope.harness.running.recovery import (
    attempt_to_run,
    rebuild_files,
    record_resumption,
    unedited_steps,
    with_next_try,
)
from vialscope.harness.running.session import RunSession
from vialscope.harness.voting import Voting
from vialscope.models.messages import Conversation, NoResponseError, Reply
from vialscope.models.metering.account import Account, LimitReachedError, Supervisor
from vialscope.records import INTERRUPTED, VOTE, Attempt, Behaviour, Fork, Question, Step
from vialscope.sandbox.errors import SandboxError
from vialscope.sandbox.sandbox import Sandbox
from vialscope.store.store import Store


@dataclass(frozen=True)
class _Ending:
    response: str | None  # the text to be graded
    why_no_answer: str = ""
    stop: LimitReachedError | NoResponseError | None = None
    truncated: bool = False
    shown: Question | None = None  # the question as `direct` restated it for scaled images
    call_id: int | None = None


async def run_attempt(
    session: RunSession,
    planned: PlannedAttempt,
    attempt: Attempt,
    sandbox: Sandbox | None,
    supervisor: Supervisor,
    voting: Voting,
) -> Attempt:
    """Start the attempt, or go on from its steps. The one returned may have taken its place.

    Any fault that is not the model's is stored as `error`, and raised again.
    """
    store, agent, started = session.store, planned.arm_plan.agent.in_sandbox, attempt.started_at is not None
    before = store.attempt(attempt.id).conditions if started else None
    attempt = attempt_to_run(store, attempt, agent)
    if attempt.started_at is None:
        attempt = _as_started(attempt, planned)
    failures = attempt.failures
    attempt = attempt.replace(detail=INTERRUPTED, ended_at=None, failures=0, files=())
    store.update_attempt(attempt)
    ballot = voting.transfer_reply(attempt)
    # A direct attempt that has not started has nothing on record, and there may be thousands a minute.
    job = _make_job(session, planned, attempt, has_record=started or bool(agent or ballot))
    job.account.supervisor = supervisor
    turns_before = job.recorder.activity.turns
    try:
        if agent and sandbox:
            workspace = SandboxWorkspace(sandbox, job.recorder)
            prompt = await workspace.prepare(
                job.question, attempt.demonstration, planned.arm_plan.prompt_builder
            )
            diverged = await rebuild_files(
                workspace, unedited_steps(store, attempt, job), planned.arm_plan.arm
            )
            attempt = record_resumption(store, attempt, job, before, workspace.not_restored, diverged)
            ending = await _run_in_sandbox(job, agent, workspace, prompt)
            if isinstance(agent, Loop) and agent.answers_in_reply:
                ending = _ending_from_replies(job, store.steps(attempt.id), ending)
            attempt = _with_status(attempt, ending, planned)
        elif ballot and ballot.step is None:
            # Asking again would give this rollout a second chance.
            attempt = attempt.replace(status=ballot.status, detail="it got no reply when a vote asked for it")
        else:
            attempt = record_resumption(store, attempt, job, before)
            attempt = await _run_direct(job, planned, attempt, voting)
    except Exception as error:
        failures *= job.recorder.activity.turns == turns_before
        attempt = attempt.replace(detail=describe_fault(error))
        # A vote's calls are independent, so starting again would gain nothing.
        if planned.arm_plan.arm.base != VOTE:
            attempt = with_next_try(attempt, error, failures, agent)
        raise
    finally:
        attempt = attempt.replace(
            ended_at=time.time(),
            activity=job.recorder.activity,
            files=tuple(job.recorder.files),
            self_report=job.recorder.self_report,
        )
        store.update_attempt(attempt)
    return attempt if attempt.behaviour else _with_behaviour(store, planned, attempt)


def _with_behaviour(store: Store, planned: PlannedAttempt, attempt: Attempt) -> Attempt:
    """Stored after the status, so that no fault in it can cost a paid answer."""
    behaviour = observe(attempt, planned.task, planned.arm_plan.arm, store.steps(attempt.id), store.blobs)
    store.update_attempt(attempt := attempt.model_copy(update={"behaviour": behaviour}))
    return attempt


def _as_started(attempt: Attempt, planned: PlannedAttempt) -> Attempt:
    presented, agent = planned.presented, planned.arm_plan.agent
    return attempt.replace(
        behaviour=None if agent.in_sandbox or agent.tiles else Behaviour(),  # one request has none to observe
        started_at=time.time(),
        demonstration=presented.demonstration,
        images_from=presented.images_from,
        given_readings=presented.question.readings is not None,
        other_images=None if presented.question.images == planned.task.images else presented.question.images,
    )


def describe_fault(error: Exception) -> str:
    if isinstance(error, VialscopeError):
        return str(error)
    return f"a fault in vialscope: {type(error).__name__}: {error}"


async def _run_direct(job: Job, planned: PlannedAttempt, attempt: Attempt, voting: Voting) -> Attempt:
    conversation, shown = await direct_request(job, planned.arm_plan.prompt_builder, attempt.demonstration)
    if planned.arm_plan.arm.base != VOTE:
        return _with_status(attempt, await _ask(job, conversation, shown), planned)

    async def ask_again() -> tuple[Attempt, int | None]:
        job.account.clock.used_s = 0  # each has the time that a direct attempt has
        ending = await _ask(job, conversation, shown)
        return _with_status(attempt, ending, planned), ending.call_id

    return await voting.vote(job, planned.arm_plan.arm, attempt, ask_again)


async def _ask(job: Job, conversation: Conversation, shown: Question) -> _Ending:
    try:
        async with job.account.clock.limit(job.limits.timeout_s):
            reply = await job.model.complete(conversation, job.account)
    except (LimitReachedError, NoResponseError) as stop:
        return _Ending(None, stop=stop)
    job.recorder.reply(reply)
    return replace(_ending_of(reply), shown=shown)


def _ending_of(reply: Reply) -> _Ending:
    why = "the reply was cut at the output limit" if reply.truncated else "the reply has no ANSWER: line"
    # Some servers give a whole reply as reasoning. Reasoning that was cut off holds only drafts.
    text = reply.text if reply.text.strip() or reply.truncated else reply.reasoning
    return _Ending(text, why, truncated=reply.truncated, call_id=reply.call_id)


def _ending_from_replies(job: Job, steps: Sequence[Step], ending: _Ending) -> _Ending:
    """The latest reply that answers. One that goes on to call a tool needs the marker."""
    replies = [step for step in reversed(steps) if step.kind == "reply"]
    answering = (
        step
        for step in replies
        if marked_answer(step.text) or (not step.tool_calls and job.has_answer(step.text))
    )
    chosen = next(answering, None) or next((step for step in replies[:1] if not step.tool_calls), None)
    if chosen is None:
        return _Ending(None, "no reply has an ANSWER: line", ending.stop)
    return replace(_ending_of(job.journal.reply_of(chosen)), stop=ending.stop)


async def _run_in_sandbox(job: Job, agent: SandboxAgent, workspace: SandboxWorkspace, prompt: str) -> _Ending:
    if job.recorder.earlier:
        await workspace.check_answer()
    stopped = None
    try:
        async with job.account.clock.limit(job.limits.timeout_s):
            await agent.solve(job, workspace, prompt)
    except (LimitReachedError, NoResponseError) as stop:
        stopped = stop
        job.recorder.note(f"The attempt ended early: {stop}.")
    await workspace.check_answer()
    try:
        await workspace.collect_files()
    except SandboxError as error:
        # The answer is safe by now, and was paid for.
        job.recorder.note(f"The agent's files could not be collected: {error}")
    return _Ending(
        workspace.answer, workspace.answer_problem or f"{ANSWER_FILE} has no ANSWER: line", stopped
    )


def _with_status(attempt: Attempt, ending: _Ending, planned: PlannedAttempt) -> Attempt:
    task, asked = planned.task, attempt.question_of(planned.task)
    found = extract(
        ending.response or "",
        asked.replace(choices=(ending.shown or asked).choices),
        confidence=planned.arm_plan.arm.confidence,
        needs_marker=ending.truncated,  # an option or number in a reply that broke off is no answer
    )
    candidate = found.candidate
    if candidate and ending.shown:
        candidate = in_original_frame(candidate, asked, ending.shown)
    candidate = candidate and for_reordered_choices(candidate, asked.choices, task.choices)
    attempt = attempt.replace(candidate=candidate, confidence=found.confidence)
    if isinstance(ending.stop, LimitReachedError):
        return attempt.replace(status="limit", limit=ending.stop.limit, detail=str(ending.stop))
    if found.candidate is not None:
        return attempt.replace(status="answered", detail="")
    if ending.stop:
        return attempt.replace(status="no_response", detail=str(ending.stop))
    return attempt.replace(status="no_answer", detail=ending.why_no_answer)


def _make_job(session: RunSession, planned: PlannedAttempt, attempt: Attempt, has_record: bool) -> Job:
    """What the agent is handed, with the time and spend of the attempt's earlier steps counted."""
    store, pool = session.store, session.pool
    limits, question = planned.arm_plan.arm.limits, attempt.question_of(planned.task)
    account = Account(attempt.role, attempt.id, limits.max_cost_usd, question.text)
    earlier, fork = store.steps(attempt.id) if has_record else [], attempt.fork
    journal = JournalReplay(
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
    recorder = StepRecorder(store, attempt.id, account.clock, earlier)
    model, is_answer = pool.model(planned.arm_plan.spec), partial(has_answer, question)
    return Job(
        question, limits, model, pool, account, recorder, journal, is_answer, _fork_message(fork, earlier)
    )


def _fork_message(fork: Fork | None, earlier: Sequence[Step]) -> str | None:
    if fork is None or any((step.kind, step.text) == ("user", fork.say) for step in earlier[fork.step :]):
        return None
    return fork.say
