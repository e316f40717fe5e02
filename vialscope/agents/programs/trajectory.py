"""An attempt's steps, built from the requests and replies that pass through the gateway."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from vialscope.agents.attempt.sandbox_workspace import SandboxWorkspace
from vialscope.agents.attempt.step_recorder import reply_steps
from vialscope.agents.base import Job
from vialscope.agents.programs.base import ToolEffect
from vialscope.agents.programs.thread_tracker import ThreadTracker, ThreadUpdate
from vialscope.errors import AttemptError
from vialscope.imaging.decode import open_with_pillow
from vialscope.imaging.pages import ImageError
from vialscope.models.gateway.traffic import Request, RequestMessage, Show
from vialscope.models.messages import Reply
from vialscope.records import ShownImage, Step, ToolCall
from vialscope.sandbox.errors import SandboxFileError

MAX_STEP_CHARACTERS = 1_000_000
MAX_TRAJECTORY_CHARACTERS = 100_000_000  # 25M tokens that were never sent before
_STEP_OVERHEAD = 2000
_MAX_VIEWED_BYTES = 64_000_000

# A call's exit code, if it has one, and whether it failed, from its thread, itself and its result.
ReadExitStatus = Callable[[str, ToolCall, RequestMessage], Awaitable[tuple[int | None, bool]]]


@dataclass(frozen=True)
class _PendingCall:
    call: ToolCall
    effect: ToolEffect
    since: float


class TrajectoryBuilder:
    def __init__(
        self,
        job: Job,
        workspace: SandboxWorkspace,
        read_call: Callable[[ToolCall], ToolEffect] = lambda call: ToolEffect(),
        read_exit_status: ReadExitStatus | None = None,
        *,
        takes_snapshots: bool = False,
    ) -> None:
        self._takes_snapshots = takes_snapshots
        self._recorder = job.recorder
        self._workspace = workspace
        self._read_call = read_call
        self._read_exit_status = read_exit_status
        self._characters_left = MAX_TRAJECTORY_CHARACTERS
        self._threads = ThreadTracker()
        self._pending: dict[tuple[str, str | None], _PendingCall] = {}  # by thread and call
        self._results: set[int] = set()  # hashes of those on record
        self._broken: dict[str, int] = {}  # the call whose reply a thread last got only a part of
        self._one_request_at_a_time = asyncio.Lock()

    @property
    def has_answer(self) -> bool:
        return self._workspace.answer is not None

    async def request(self, request: Request, caller: str, show: Show) -> str:
        async with self._one_request_at_a_time:
            update = self._threads.follow(request.items, caller, bool(request.declarations))
            if self._takes_snapshots:
                await self._workspace.snapshot()
            await self._record(request.items, update, show)
            await self._workspace.check_answer()
        return update.thread.name

    def reply(self, thread: str, reply: Reply) -> None:
        calls = []
        for call in reply.tool_calls:
            effect = self._read_call(call)
            calls.append(call.replace(command=effect.command))
            self._pending[thread, call.id] = _PendingCall(calls[-1], effect, time.monotonic())
        for step in reply_steps(reply.with_tool_calls(calls), thread):
            self._add(step)

    def broke_off(self, thread: str, call_id: int) -> None:
        self._broken[thread] = call_id

    def note(self, thread: str, text: str) -> None:
        self._add(Step(kind="note", thread=thread, text=_bounded(text)))

    def refusal(self, text: str) -> None:
        self._add(Step(kind="refusal", text=text))

    def _add(self, step: Step) -> None:
        self._characters_left -= len(step.text) + _STEP_OVERHEAD
        if self._characters_left < 0:
            raise AttemptError("the program sent more new text than a trajectory may hold")
        self._recorder.add(step)

    async def _record(self, items: Sequence[RequestMessage], update: ThreadUpdate, show: Show) -> None:
        thread = update.thread.name
        if update.forked_from:
            self.note(thread, f"This conversation starts from the history of {update.forked_from}.")
        if update.shortened:
            self.note(thread, "The program compacted the conversation: earlier turns are no longer sent.")
        last_reply = max(
            (index for index, item in enumerate(items) if item.speaker == "assistant"), default=-1
        )
        broken = self._broken.pop(thread, None)
        rewritten = 0
        viewed: tuple[str, ...] = ()
        for index in update.new:
            item = items[index]
            if item.speaker == "assistant":
                if broken is not None and (item.text or item.calls):
                    self.reply(thread, Reply.of(item.text, tool_calls=item.calls, call_id=broken))
                elif update.is_first and item.text:
                    self.note(thread, f"The program wrote this reply itself:\n{item.text}")
            elif item.speaker != "tool":
                # A chat result can't hold an image, so programs send it in the next message.
                images = await self._with_sources(await show(item), viewed)
                self._add(Step(kind=item.speaker, thread=thread, text=_bounded(item.text), images=images))
            elif (thread, item.call_id) in self._pending or update.is_first:
                viewed += await self._record_result(thread, item, show)
            elif hash(item) in self._results:
                pass  # a program that is trying to compact drops results, and then sends them again
            elif index < last_reply:
                rewritten += 1
            else:
                viewed += await self._record_result(thread, item, show)
        if rewritten:
            self.note(thread, f"The program shortened or rewrote earlier tool results ({rewritten}).")

    async def _record_result(self, thread: str, item: RequestMessage, show: Show) -> tuple[str, ...]:
        """Returns the paths that the call asked to see, if its result has no image."""
        pending = self._pending.pop((thread, item.call_id), None)
        self._results.add(hash(item))
        effect = pending.effect if pending else ToolEffect()
        seconds = pending and time.monotonic() - pending.since
        code, failed = None, item.failed
        if self._read_exit_status and pending:
            code, failed = await self._read_exit_status(thread, pending.call, item)
        step = Step(
            kind="tool_result",
            thread=thread,
            text=_bounded(item.text),
            images=await self._with_sources(await show(item), effect.views),
            tool_call_id=item.call_id,
            failed=failed,
            exit_code=code,
            seconds=seconds,
        )
        self._add(step)
        return () if item.images or failed else effect.views

    async def _with_sources(
        self, shown: Sequence[ShownImage | None], paths: Sequence[str]
    ) -> tuple[ShownImage, ...]:
        known: Sequence[str | None] = paths if len(paths) == len(shown) else [None] * len(shown)
        return tuple(
            [await self._with_source(each, path) for each, path in zip(shown, known, strict=True) if each]
        )

    async def _with_source(self, shown: ShownImage, path: str | None) -> ShownImage:
        """Say which file an image came from, and whether it was shrunk on the way."""
        data = await asyncio.to_thread(self._recorder.blobs.get, shown.rendered.blob)
        shown = shown.replace(path=path, task_image=self._workspace.task_image(data))
        if path is None or shown.task_image is not None:
            return shown
        try:
            data = await self._workspace.sandbox.read_file(
                path, max_bytes=_MAX_VIEWED_BYTES, follow_links=True
            )
            width, height = open_with_pillow(data).size
        except (SandboxFileError, ImageError):
            return shown
        scale = shown.rendered.width / width
        if scale > 1 or abs(shown.rendered.height - scale * height) > 1 + height / width:
            return shown  # the file has changed since
        resized_from = (width, height) if scale < 1 else None
        return shown.replace(task_image=self._workspace.task_image(data), resized_from=resized_from)


def _bounded(text: str) -> str:
    extra = len(text) - MAX_STEP_CHARACTERS
    return text if extra <= 0 else f"{text[:MAX_STEP_CHARACTERS]}\n[{extra:,} more characters were sent]"
