"""The `loop` agent: a model, two tools, and nothing else. It is the lean baseline for the other agents."""

from collections.abc import Mapping, Sequence

from pydantic import JsonValue

from vialscope.agents.protocol import Job
from vialscope.agents.tools import TOOLS, use_tool, with_command
from vialscope.agents.workspace import Workspace
from vialscope.models.messages import Conversation, Message
from vialscope.models.metering.account import LimitReachedError
from vialscope.models.spec import ModelSpec
from vialscope.records import Step, ToolCall


class Loop:
    resumable = True

    def setup(self, spec: ModelSpec) -> Mapping[str, JsonValue]:
        return {}

    async def solve(self, job: Job, workspace: Workspace, prompt: str) -> None:
        steps = job.recorder.earlier or [job.recorder.add(Step(kind="user", text=prompt))]
        conversation, calls = await _conversation_of(steps, job)
        while calls is not None:
            for call in calls:
                result = workspace.with_notice(await use_tool(call, job, workspace))
                await workspace.snapshot()
                conversation.turns.append(_message(job.recorder.add(result)))
                await workspace.check_answer()
            if job.recorder.activity.turns >= job.limits.max_turns:
                raise LimitReachedError("turns", f"reached the limit of {job.limits.max_turns} turns")
            # Some models have nothing to add once the answer is written.
            finished = workspace.answer is not None
            reply = await job.model.complete(conversation, job.account, tools=TOOLS, allow_empty=finished)
            job.recorder.reply(reply.with_tool_calls(map(with_command, reply.tool_calls)))
            conversation.turns.append(reply)
            calls = reply.tool_calls or None


def _message(step: Step) -> Message:
    parts = (step.text, *(shown.rendered for shown in step.images))
    role = "tool" if step.kind == "tool_result" else step.kind
    return Message(role, parts, tool_call_id=step.tool_call_id, failed=step.failed)


async def _conversation_of(steps: Sequence[Step], job: Job) -> tuple[Conversation, Sequence[ToolCall] | None]:
    """With the calls that have no result yet, or None if the model has had its last word."""
    conversation = Conversation()
    calls: Sequence[ToolCall] | None = ()
    for step in steps:
        if step.kind == "reply":
            # Which images had to go depends on the order in which they came.
            with job.account.clock.paused():
                await job.model.refit(conversation)
            conversation.turns.append(reply := job.journal.reply_of(step))
            calls = reply.tool_calls or None
        elif step.kind in ("user", "tool_result"):
            conversation.turns.append(_message(step))
            calls = calls[1:] if calls else ()
    return conversation, calls
