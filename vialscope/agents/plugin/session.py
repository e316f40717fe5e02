"""The `session` that a user's class is given: its sandbox and its model."""

import asyncio
import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from pydantic import TypeAdapter

from vialscope.agents.attempt.journal_replay import DivergedError
from vialscope.agents.attempt.sandbox_workspace import SandboxWorkspace
from vialscope.agents.base import Job
from vialscope.agents.programs.trajectory import TrajectoryBuilder
from vialscope.agents.tools import MAX_VIEWED_BYTES, command_step
from vialscope.errors import AttemptError, FatalError, InputError
from vialscope.imaging.pages import ImageError
from vialscope.models.gateway.apis.chat import ChatApi
from vialscope.models.gateway.attempt_state import AttemptState
from vialscope.models.gateway.traffic import RefusedError
from vialscope.models.gateway.translation import Translator
from vialscope.models.images import data_url
from vialscope.models.messages import NoResponseError
from vialscope.models.metering.account import LimitReachedError
from vialscope.models.wire.protocol import SHAPE_ERRORS
from vialscope.records import JournalEntry, Record, Step, ToolCall, UntrustedText
from vialscope.sandbox.client.command_result import CommandResult
from vialscope.sandbox.errors import SandboxFileError, SandboxFileMissingError
from vialscope.store.blobs import digest_of
from vialscope.store.images import store_view

_CODE_THREAD = "agent code"
_RESULT = TypeAdapter(CommandResult)


@dataclass(frozen=True)
class CommandOutput:
    output: str
    exit_code: int | None  # None where it was killed at its time limit


class _FileOutcome(Record):
    digest: str = ""  # of what was read
    error: UntrustedText | None = None
    missing: bool = False

    def entry(self, request: str) -> JournalEntry:
        return JournalEntry(request=request, body=self.model_dump_json())

    def digest_or_raise(self) -> str:
        if self.error is not None:
            raise (SandboxFileMissingError if self.missing else SandboxFileError)(self.error)
        return self.digest


def _fingerprint(*words: str) -> str:
    return digest_of(json.dumps(words).encode())


def _note(text: str) -> Step:
    return Step(kind="note", thread=_CODE_THREAD, text=text)


class AttemptEnded(BaseException):
    """Unwinds the user's code at a limit or a fault. Like a cancellation, it gets past `except Exception`."""


class Session:
    """After an interruption the class runs again from its start, and is answered from the journal."""

    def __init__(
        self, job: Job, workspace: SandboxWorkspace, prompt: str, state: AttemptState, closed: asyncio.Event
    ) -> None:
        self.prompt = prompt
        self.images = list(workspace.inputs.images)
        self._job = job
        self._recorder = job.recorder
        self._workspace = workspace
        self._state = state
        self._trajectory = TrajectoryBuilder(job, workspace)
        self._translator = Translator(job.model, job.account, job.recorder.blobs)
        self._numbers = itertools.count(1)
        self._closed = closed

    async def run(self, command: str) -> CommandOutput:
        """Run a bash command in the sandbox."""
        call = ToolCall(id=f"run_{next(self._numbers)}", name="run", arguments=command, command=command)
        request = _fingerprint("run", command)
        with self._handling_faults():
            recorded = await self._job.journal.recall(request)
            self._recorder.add(_note("The agent ran a command.").replace(tool_calls=(call,)))
            if recorded:
                result = _RESULT.validate_json(recorded)
            else:
                result = await self._workspace.run(command, self._job.limits.command_timeout_s)
                if notice := self._workspace.take_restart_notice():
                    result = replace(result, notes=(*result.notes, notice))
                step = command_step(result).replace(
                    thread=_CODE_THREAD, tool_call_id=call.id, seconds=result.seconds
                )
                await self._record_change(
                    step, JournalEntry(request=request, body=_RESULT.dump_json(result).decode())
                )
        output = "\n".join([result.output, *(f"[{note}]" for note in result.notes)])
        return CommandOutput(output, result.exit_code)

    async def read(self, path: str) -> bytes:
        request, contents = _fingerprint("read", path), self._recorder.snapshots
        with self._handling_faults(), self._job.account.clock.paused():
            if recorded := await self._job.journal.recall(request):
                digest = _FileOutcome.model_validate_json(recorded).digest_or_raise()
                try:
                    return await asyncio.to_thread(contents.get, digest)
                except InputError as error:
                    raise DivergedError(str(error)) from error
            with self._journaling_errors(request):
                data = await self._workspace.sandbox.read_file(
                    path, max_bytes=MAX_VIEWED_BYTES, follow_links=True
                )
            digest = await asyncio.to_thread(contents.put, data)
            self._recorder.add_to_journal(_FileOutcome(digest=digest).entry(request))
            return data

    async def write(self, path: str, data: str | bytes) -> None:
        data = data.encode() if isinstance(data, str) else data
        request = _fingerprint("write", path, digest_of(data))
        step = _note(f"The agent wrote {len(data):,} bytes to {path}.")
        with self._handling_faults(), self._job.account.clock.paused():
            if recorded := await self._job.journal.recall(request):
                _FileOutcome.model_validate_json(recorded).digest_or_raise()
                self._recorder.add(step)
                return
            with self._journaling_errors(request):
                await self._workspace.sandbox.write_file(path, data)
            await self._record_change(step, _FileOutcome().entry(request))

    async def _record_change(self, step: Step, entry: JournalEntry) -> None:
        await self._workspace.snapshot()
        self._recorder.add(step, entry)
        await self._workspace.check_answer()

    @contextmanager
    def _journaling_errors(self, request: str) -> Iterator[None]:
        try:
            yield
        except SandboxFileError as error:
            missing = isinstance(error, SandboxFileMissingError)
            self._recorder.add_to_journal(_FileOutcome(error=str(error), missing=missing).entry(request))
            raise

    async def image(self, path: str) -> dict[str, Any]:
        """An image file of the sandbox, as a part of a message."""
        data, blobs = await self.read(path), self._job.recorder.blobs
        with self._handling_faults():
            view = await asyncio.to_thread(store_view, data, blobs)
        return {"type": "image_url", "image_url": {"url": data_url(view.image, blobs)}}

    async def ask(
        self, messages: Sequence[Mapping[str, Any]], tools: Sequence[Mapping[str, Any]] = ()
    ) -> dict[str, Any]:
        """One metered call to the arm's model. Messages, tools and the reply are in OpenAI's chat format."""
        api = ChatApi()
        try:
            request = api.read_request({"messages": messages, "tools": tools})
        except (RefusedError, *SHAPE_ERRORS) as error:
            raise ValueError(f"these messages or tools can't be sent: {error}") from error
        with self._handling_faults():
            thread = await self._trajectory.request(request, "", self._translator.images.show)
            with self._state.turn(""):
                reply = await self._translator.ask(request, thread, allow_empty=self._trajectory.has_answer)
                self._state.answered("")
            for note in reply.notes:
                self._trajectory.note(thread, note)
            self._trajectory.reply(thread, reply)
        message: dict[str, Any] = api.write_reply(reply, {}, "")["choices"][0]["message"]
        return message

    @contextmanager
    def _handling_faults(self) -> Iterator[None]:
        """A limit or a fault ends the attempt even if the user's code catches it."""
        if self._closed.is_set():
            raise asyncio.CancelledError
        try:
            self._state.raise_if_stopped()
            yield
        except SandboxFileMissingError as error:
            raise FileNotFoundError(str(error)) from None
        except (SandboxFileError, ImageError) as error:
            raise OSError(str(error)) from None
        except (AttemptError, FatalError, LimitReachedError, NoResponseError) as error:
            self._state.stop(error)
            raise AttemptEnded from error
