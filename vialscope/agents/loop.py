"""The `loop` agent: a model, two tools, and nothing else. It is the lean baseline for the other agents."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, Self, final

from pydantic import JsonValue

from vialscope.agents.attempt.sandbox_workspace import SandboxWorkspace
from vialscope.agents.base import Job
from vialscope.agents.direct import fit_images
from vialscope.agents.tools import TOOLS, ToolName, use_tool, with_command
from vialscope.models.messages import Conversation, Message, Reply
from vialscope.models.metering.account import LimitReachedError
from vialscope.models.spec import ModelSpec
from vialscope.records import Arm, Record, Step, ToolCall

_LAST_TURN = "Your next turn is your last, so give your answer in it."


@final
class Loop(Record):
    """The arm records these fields. A new one must default to off, so that older arms go on unchanged."""

    resumable: ClassVar[bool] = True

    tools: tuple[ToolName, ...] = ("bash", "view_image")
    enlarge_to: int = 0  # the long side towards which `view_image` enlarges a small view
    reminds: bool = False  # of a missing answer, once, and of the last turn

    @classmethod
    def recorded(cls, arm: Arm) -> Self:
        return cls.model_validate({name: arm.setup[name] for name in cls.model_fields if name in arm.setup})

    @property
    def answers_in_reply(self) -> bool:
        return "bash" not in self.tools

    def setup(self, spec: ModelSpec) -> Mapping[str, JsonValue]:
        return self.model_dump(mode="json")

    async def solve(self, job: Job, workspace: SandboxWorkspace, prompt: str) -> None:
        steps = job.recorder.earlier or [job.recorder.add(await self._first_step(job, workspace, prompt))]
        conversation, calls = await _conversation_of(steps, job)
        tools = [TOOLS[name] for name in self.tools]
        reminder = workspace.prompt_builder.reminder(workspace.inputs) if self.reminds else None
        reminded = any(step.kind == "user" and step.text == reminder for step in steps)
        fork_message = job.fork_message

        def add(step: Step) -> None:
            conversation.turns.append(_message(job.recorder.add(step)))

        while True:
            turns_left, last = job.limits.max_turns - job.recorder.activity.turns, conversation.turns[-1]
            if isinstance(last, Reply) and not last.tool_calls and not fork_message:
                if not reminder or reminded or turns_left <= 0 or self._is_final(last, job, workspace):
                    return
                add(Step(kind="user", text=reminder))
                reminded = True
            for call in calls:
                add(await self._result_of(call, job, workspace, warn=turns_left == 1 and call is calls[-1]))
                await workspace.check_answer()
            if turns_left <= 0:
                raise LimitReachedError("turns", f"reached the limit of {job.limits.max_turns} turns")
            if fork_message:
                add(Step(kind="user", text=fork_message))
                fork_message = None
            # Some models have nothing to add once the answer is written.
            finished = reminded or workspace.answer is not None
            reply = await job.model.complete(conversation, job.account, tools=tools, allow_empty=finished)
            marked = map(with_command, reply.tool_calls) if "bash" in self.tools else reply.tool_calls
            job.recorder.reply(reply.with_tool_calls(marked))
            conversation.turns.append(reply)
            calls = reply.tool_calls

    def _is_final(self, reply: Reply, job: Job, workspace: SandboxWorkspace) -> bool:
        if reply.truncated and not reply.text.strip():
            return True  # it thought up to its output limit, and would likely do so again
        return job.has_answer(reply.text if self.answers_in_reply else workspace.answer or "")

    async def _result_of(self, call: ToolCall, job: Job, workspace: SandboxWorkspace, warn: bool) -> Step:
        """`warn` says that the model's next turn is its last."""
        result = await use_tool(call, job, workspace, self.tools, self.enlarge_to)
        notices = [workspace.take_restart_notice(), _LAST_TURN if warn and self.reminds else ""]
        await workspace.snapshot()
        return result.replace(text=result.text + "".join(f"\n[{notice}]" for notice in notices if notice))

    async def _first_step(self, job: Job, workspace: SandboxWorkspace, prompt: str) -> Step:
        """A model that can't open the images is shown them."""
        if "view_image" in self.tools:
            return Step(kind="user", text=prompt)
        with job.account.clock.paused():
            shown = await fit_images(job, workspace.example)
        paths = [*workspace.inputs.examples, *workspace.inputs.images]
        shown = [image.replace(path=path) for image, path in zip(shown, paths, strict=True)]
        listed = ", ".join(
            f"{image.path} (reduced to {image.rendered.width}x{image.rendered.height})"
            if image.is_reduced
            else str(image.path)
            for image in shown
        )
        text = f"[Shown above: {listed}.]\n\n{prompt}" if shown else prompt
        return Step(kind="user", text=text, images=tuple(shown))


def _message(step: Step) -> Message:
    images = [shown.rendered for shown in step.images]
    if step.kind == "tool_result":
        return Message("tool", (step.text, *images), tool_call_id=step.tool_call_id)
    return Message("user", (*images, step.text))


async def _conversation_of(steps: Sequence[Step], job: Job) -> tuple[Conversation, Sequence[ToolCall]]:
    """With the calls that have no result yet."""
    conversation = Conversation()
    calls: Sequence[ToolCall] = ()
    for step in steps:
        if step.kind == "reply":
            # Which images had to go depends on the order in which they came.
            with job.account.clock.paused():
                await job.model.refit(conversation)
            conversation.turns.append(reply := job.journal.reply_of(step))
            calls = reply.tool_calls
        elif step.kind in ("user", "tool_result"):
            conversation.turns.append(_message(step))
            calls = calls[1:]
    return conversation, calls
