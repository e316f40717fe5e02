"""One attempt, from its start to its stored status. This is where blame is assigned."""

import time
from dataclasses import dataclass

from vialscope.agents.direct import ask_directly
from vialscope.agents.protocol import Job, SandboxAgent
from vialscope.agents.recorder import Recorder
from vialscope.agents.workspace import ANSWER_FILE, Workspace
from vialscope.errors import VialscopeError
from vialscope.grader.extraction import extract
from vialscope.harness.planning.plan import PlannedAttempt
from vialscope.models.messages import NoResponseError
from vialscope.models.metering.account import Account, LimitReachedError
from vialscope.models.pool import ModelPool
from vialscope.records import Attempt
from vialscope.sandbox.protocol import Sandbox, SandboxError
from vialscope.store.store import Store

_INTERRUPTED = "interrupted before it ended"


@dataclass(frozen=True)
class _Ending:
    response: str | None  # the text to be graded
    why_no_answer: str = ""
    stop: LimitReachedError | NoResponseError | None = None
    truncated: bool = False


async def run_attempt(
    store: Store, pool: ModelPool, planned: PlannedAttempt, attempt: Attempt, sandbox: Sandbox | None
) -> Attempt:
    """Any fault that is not the model's is stored as `error`, and raised again."""
    arm, presented = planned.arm_plan.arm, planned.presented
    attempt = attempt.replace(
        started_at=time.time(),
        detail=_INTERRUPTED,
        demonstration=presented.demonstration,
        images_from=presented.images_from,
        other_images=None if presented.question.images == planned.task.images else presented.question.images,
    )
    store.update_attempt(attempt)
    recorder = Recorder(store, attempt.id)
    account = Account("solver", attempt.id, arm.limits.max_cost_usd, presented.question.text)
    job = Job(presented.question, arm.limits, pool.model(planned.arm_plan.spec), pool, account, recorder)
    try:
        if planned.arm_plan.agent.in_sandbox and sandbox:
            ending = await _with_tools(job, planned, planned.arm_plan.agent.in_sandbox, sandbox)
        else:
            ending = await _directly(job, planned)
        attempt = _with_status(attempt, ending, planned)
    except Exception as error:
        attempt = attempt.replace(detail=describe_fault(error))
        raise
    finally:
        attempt = attempt.replace(
            ended_at=time.time(),
            activity=recorder.activity,
            files=tuple(recorder.files),
            self_report=recorder.self_report,
        )
        store.update_attempt(attempt)
    return attempt


def describe_fault(error: Exception) -> str:
    if isinstance(error, VialscopeError):
        return str(error)
    return f"a fault in vialscope: {type(error).__name__}: {error}"


async def _directly(job: Job, planned: PlannedAttempt) -> _Ending:
    try:
        async with job.account.clock.limit(job.limits.timeout_s):
            reply = await ask_directly(job, planned.arm_plan.wording, planned.presented.demonstration)
    except (LimitReachedError, NoResponseError) as stop:
        return _Ending(None, stop=stop)
    why = "the reply was cut at the output limit" if reply.truncated else "the reply has no ANSWER: line"
    return _Ending(reply.text if reply.text.strip() else reply.reasoning, why, truncated=reply.truncated)


async def _with_tools(job: Job, planned: PlannedAttempt, agent: SandboxAgent, sandbox: Sandbox) -> _Ending:
    workspace = Workspace(sandbox, job.recorder)
    prompt = await workspace.lay_out(job.question, planned.presented.demonstration, planned.arm_plan.wording)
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
    task = planned.task
    # An option or number in a reply that broke off is no answer, so it needs the marker, as an open one does.
    kind = "open" if ending.truncated else task.kind
    found = extract(
        ending.response or "",
        kind,
        confidence=planned.arm_plan.arm.confidence,
        choices=task.choices,
        question=task.question,
    )
    attempt = attempt.replace(candidate=found.candidate, confidence=found.confidence)
    if isinstance(ending.stop, LimitReachedError):
        return attempt.replace(status="limit", limit=ending.stop.limit, detail=str(ending.stop))
    if found.candidate is not None:
        return attempt.replace(status="answered", detail="")
    if ending.stop:
        return attempt.replace(status="no_response", detail=str(ending.stop))
    return attempt.replace(status="no_answer", detail=ending.why_no_answer)
