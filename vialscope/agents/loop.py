"""The `loop` agent: a model, two tools, and nothing else. It is the lean baseline for the other agents."""

from collections.abc import Mapping

from pydantic import JsonValue

from vialscope.agents.protocol import Job
from vialscope.agents.tools import TOOLS, use_tool, with_command
from vialscope.agents.workspace import Workspace
from vialscope.models.messages import Conversation, Message
from vialscope.models.metering.account import LimitReachedError
from vialscope.models.spec import ModelSpec
from vialscope.records import Step


class Loop:
    def setup(self, spec: ModelSpec) -> Mapping[str, JsonValue]:
        return {}

    async def solve(self, job: Job, workspace: Workspace, prompt: str) -> None:
        job.recorder.add(Step(kind="user", text=prompt))
        conversation = Conversation([Message("user", (prompt,))])
        for _ in range(job.limits.max_turns):
            # Some models have nothing to add once the answer is written.
            finished = workspace.answer is not None
            reply = await job.model.complete(conversation, job.account, tools=TOOLS, allow_empty=finished)
            job.recorder.reply(reply.with_tool_calls(map(with_command, reply.tool_calls)))
            if not reply.tool_calls:
                return
            conversation.turns.append(reply)
            for call in reply.tool_calls:
                result = await use_tool(call, job, workspace)
                job.recorder.add(result)
                pictures = [shown.rendered for shown in result.images]
                conversation.turns.append(
                    Message("tool", (result.text, *pictures), tool_call_id=call.id, failed=result.failed)
                )
                await workspace.check_answer()
        raise LimitReachedError("turns", f"reached the limit of {job.limits.max_turns} turns")
