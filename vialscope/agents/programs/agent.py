"""Running a program in a sandbox, with the gateway as its only way out."""

import asyncio
import math
import shlex
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from pydantic import JsonValue

from vialscope.agents.attempt.sandbox_workspace import SandboxWorkspace
from vialscope.agents.base import Job
from vialscope.agents.programs.base import Program, ProgramEnding, ProgramEnvironment
from vialscope.agents.programs.logs import read_log
from vialscope.agents.programs.trajectory import TrajectoryBuilder
from vialscope.errors import AttemptError
from vialscope.models.gateway.attempt_state import AttemptState
from vialscope.models.gateway.route import Route
from vialscope.models.gateway.traffic import MAIN, RequestMessage
from vialscope.models.spec import ModelSpec
from vialscope.models.wire.protocol import SHAPE_ERRORS
from vialscope.records import ToolCall
from vialscope.sandbox.client.command_result import CommandResult
from vialscope.sandbox.client.connection import cancel_all
from vialscope.sandbox.errors import SandboxError, SandboxFileError

LOG_FOLDER = "agent-logs"
_NO_DEADLINE_S = 30 * 24 * 3600  # the attempt's clock ends it
_GRACE_S = 5  # for a program that was told to stop to write its last lines
_MESSAGE_CHARACTERS = 1000


@dataclass(frozen=True)
class ProgramAgent:
    resumable = False  # its conversation was in its memory

    program: Program

    def setup(self, spec: ModelSpec) -> Mapping[str, JsonValue]:
        route = Route(spec)
        environment = _environment(self.program, route)
        route.parameters(environment.wire)  # refuses, before any money is spent, what can't be sent
        return {
            "version": self.program.version,
            "wire": environment.wire,
            "translated": environment.translated,
            **self.program.record(environment),
        }

    async def solve(self, job: Job, workspace: SandboxWorkspace, prompt: str) -> None:
        made = await workspace.sandbox.run('mktemp -d && echo "$HOME"', deadline_s=60)
        if made.exit_code != 0:
            raise SandboxError(f"can't make a temporary folder in the sandbox: {made.output.strip()}")
        *_, folder, home = made.output.splitlines()
        # The program's own history and logs grow with every turn, and are no work of the model's.
        workspace.leave_out_of_snapshots("home", f"tmp/{folder.rpartition('/')[2]}")
        # Such a model's thinking can be used again only after the very text that it followed.
        if not job.model.spec.effective_image_limits.signs_history:
            job.account.stable_text = self.program.stable_text
        await _ProgramRun(self.program, job, workspace, folder, home).solve(prompt)


def _environment(program: Program, route: Route) -> ProgramEnvironment:
    wire = next((wire for wire in program.wires if wire in route.native), program.wires[-1])
    return ProgramEnvironment(
        route.model, wire, translated=wire not in route.native, output_tokens=route.output_tokens
    )


class _ProgramRun:
    def __init__(
        self, program: Program, job: Job, workspace: SandboxWorkspace, folder: str, home: str
    ) -> None:
        self._home = home
        self._program = program
        self._job = job
        self._workspace = workspace
        self._sandbox = workspace.sandbox
        self._prompt_file, self._stdout, self._stderr = (
            f"{folder}/{name}" for name in ("prompt", "out", "err")
        )
        self._commands: Counter[tuple[str, str]] = Counter()
        self._ending = ProgramEnding()
        self._last_output = ""

    async def solve(self, prompt: str) -> None:
        from vialscope.models.gateway.gateway import Gateway  # with aiohttp, which other runs never need

        job, program = self._job, self._program
        # Not an argument, which a model's `pkill -f python` would match.
        await self._write(self._prompt_file, prompt)
        gateway = Gateway(
            job.model,
            job.pool,
            job.account,
            job.recorder.blobs,
            TrajectoryBuilder(
                job, self._workspace, program.read_call, self._exit_status, takes_snapshots=True
            ),
            max_turns=job.limits.max_turns,
            thread_headers=program.thread_headers,
        )
        try:
            async with gateway.serving() as connect:
                result = await self._run(gateway.route, gateway.state, await self._sandbox.relay(connect))
        finally:
            with job.account.clock.paused(), suppress(SandboxError):
                await self._keep_logs()
        self._raise_if_failed(gateway.state, result)

    async def _run(self, route: Route, state: AttemptState, port: int) -> CommandResult | None:
        launch = self._program.launch(
            replace(
                _environment(self._program, route),
                url=f"http://127.0.0.1:{port}",
                task_dir=self._sandbox.task_dir,
                prompt_file=self._prompt_file,
                command_timeout_ms=math.ceil(self._job.limits.command_timeout_s * 1000),
                context_tokens=route.context_tokens,
            )
        )
        for path, text in launch.files.items():
            await self._write(f"{self._home}/{path}", text)
        files = map(shlex.quote, (self._prompt_file, self._stdout, self._stderr))
        command = "exec <{} >{} 2>{}; exec ".format(*files) + launch.command
        running = asyncio.create_task(self._workspace.run(command, _NO_DEADLINE_S, launch.variables))
        stopped = asyncio.create_task(state.stopped.wait())
        try:
            await asyncio.wait([running, stopped], return_when=asyncio.FIRST_COMPLETED)
            with self._job.account.clock.paused():
                await asyncio.wait([running], timeout=_GRACE_S)
            return running.result() if running.done() else None
        finally:
            await cancel_all(running, stopped)

    async def _write(self, path: str, text: str) -> None:
        try:
            await self._sandbox.write_file(path, text.encode())
        except SandboxFileError as error:
            raise SandboxError(f"can't set up the program in the sandbox: {error}") from error

    async def _exit_status(
        self, thread: str, call: ToolCall, result: RequestMessage
    ) -> tuple[int | None, bool]:
        has_code = call.command is not None or self._program.gives_exit_code(call.name)
        code = self._program.exit_code(result.text, result.failed) if has_code else None
        failed = result.failed or self._program.has_failed(call.name, result)
        call_id = str(result.call_id)
        self._commands[thread, call_id] += 1
        query = self._program.exit_code_query(call_id, self._commands[thread, call_id], self._stdout)
        if query and thread == MAIN and not result.images:
            printed = (await self._sandbox.run(query, deadline_s=10, max_output=100)).output.strip()
            code = int(printed) if printed.isdecimal() else None
            failed |= printed == "failed"
        return code, failed or bool(code)

    async def _keep_logs(self) -> None:
        output, errors = await asyncio.gather(
            read_log(self._sandbox, self._stdout), read_log(self._sandbox, self._stderr)
        )
        for stream, log in (("stdout", output), ("stderr", errors)):
            if log.text:
                self._job.recorder.keep_file(f"{LOG_FOLDER}/{stream}.txt", log.text.encode())
        self._last_output = (errors.text.strip() or output.text.strip())[-_MESSAGE_CHARACTERS:]
        # The log was within the model's reach, and another version may write it another way.
        with suppress(*SHAPE_ERRORS):
            self._ending = self._program.read_log(output.events(), output.whole)
        self._job.recorder.self_report = self._ending.report

    def _raise_if_failed(self, state: AttemptState, result: CommandResult | None) -> None:
        """Return only if the work ended by the model's own doing."""
        state.raise_if_unfinished()
        assert result is not None
        name = self._program.name
        message = (self._ending.failure or self._last_output)[:_MESSAGE_CHARACTERS]
        details = " ".join(filter(None, [message or "It printed nothing.", *result.notes]))
        if not state.turns:
            cause = f"its request was refused ({state.last_refusal})" if state.last_refusal else ""
            cause = cause or {126: "it can't be run", 127: "it is missing"}.get(result.exit_code or 0, "")
            cause = cause or f"it ended with the exit code {result.exit_code}"
            raise AttemptError(f"{name} made no model call: {cause}. {details}")
        ended_well = result.exit_code in (0, self._ending.stale_exit_code or 0) and not self._ending.failure
        if not ended_well and not state.ended_at_output_limit:
            raise AttemptError(f"{name} failed with the exit code {result.exit_code}: {details}")
