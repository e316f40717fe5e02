"""What can be done in a sandbox, on every back end."""

import asyncio
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from vialscope.records import encodable
from vialscope.sandbox.client import port_relay, shell
from vialscope.sandbox.client.command_result import CommandResult, refusal, result_of
from vialscope.sandbox.client.connection import RunnerConnection, cancel_all
from vialscope.sandbox.errors import SandboxError, SandboxFileError, SandboxFileMissingError

_MAX_PATH = 4096
_LISTED_FILE = re.compile(r"(\d{1,19}) (.+)", re.ASCII | re.DOTALL)
_LISTED_FILE_BYTES = 1100


@dataclass(frozen=True)
class SandboxFile:
    path: str  # relative to the task folder
    size: int


class Sandbox:
    """One attempt's sandbox. Relative paths start at the task folder, where commands start too."""

    def __init__(self, runner: RunnerConnection) -> None:
        self.runner = runner
        self._relays: list[asyncio.Task[None]] = []

    @property
    def task_dir(self) -> str:
        """`/task`, except on `local`."""
        return self.runner.task_dir

    async def run(
        self,
        command: str,
        *,
        deadline_s: float,
        env: Mapping[str, str] | None = None,
        max_output: int = 16_000,
        on_tick: Callable[[float], None] = lambda seconds: None,
    ) -> CommandResult:
        """Run a bash command. Cancelling the call kills it and leaves the sandbox usable.

        About once a second, `on_tick` gets how much more of its time the command has used.
        """
        command = encodable(command)  # JSON from a model can hold lone surrogates
        if refused := refusal(command):
            return refused
        began, left_s = time.monotonic(), deadline_s
        request = self.runner.request(
            "run",
            max_output,
            command=command,
            deadline_s=deadline_s,
            env=dict(env or {}),
            max_output=max_output,
        )

        def tick(seconds: float) -> None:
            nonlocal left_s
            if left_s > 0:  # past the deadline, ticks no longer keep the runner alive
                reset_watchdog()
            left_s -= seconds
            on_tick(seconds)

        async with self.runner.watchdog() as reset_watchdog, request as exchange:
            exchange.on_tick = tick
            outcome, output = await exchange.result()
        if outcome.error is not None:
            raise SandboxError(f"The sandbox could not start a command: {outcome.error}.")
        return result_of(outcome, output, time.monotonic() - began, deadline_s)

    async def read_file(self, path: str, *, max_bytes: int, follow_links: bool = False) -> bytes:
        """A regular file of at most `max_bytes`; anything else raises `SandboxFileError`."""
        _check_path(path)
        outcome, data = await self.runner.call(
            "read", max_bytes, path=path, max_bytes=max_bytes, follow_links=follow_links
        )
        if outcome.missing:
            raise SandboxFileMissingError(f"{path} does not exist.")
        if outcome.error is not None:
            raise SandboxFileError(f"{path} can't be read: {outcome.error}.")
        return data

    async def write_file(self, path: str, data: bytes) -> None:
        """Write a file, making its folders."""
        _check_path(path)
        async with self.runner.upload("write", path) as send:
            await send(data)

    async def list_files(self, *, limit: int) -> list[SandboxFile]:
        """Up to `limit` regular files under the task folder, sorted by path."""
        _, data = await self.runner.call("list", limit * _LISTED_FILE_BYTES, limit=limit)
        files = []
        for entry in data.decode(errors="replace").split("\0")[:-1][:limit]:
            match = _LISTED_FILE.fullmatch(entry)
            if not match or {"", ".", ".."} & set(match[2].split("/")):
                raise SandboxError("The sandbox broke the protocol with a malformed list of files.")
            files.append(SandboxFile(match[2], int(match[1])))
        return sorted(files, key=lambda file: file.path)

    async def move_to(self, task_dir: str) -> None:
        """Before any use, take the task folder's path from an earlier sandbox. Only `local`'s can differ."""

    async def relay(self, connect: port_relay.Connect) -> int:
        """Listen on a loopback port in the sandbox, and pipe each connection to one that `connect` makes."""
        outcome, _ = await self.runner.call("listen")
        if not outcome.port:
            raise SandboxError(f"The sandbox could not open a port: {outcome.error}.")
        self._relays.append(asyncio.create_task(port_relay.serve(self.runner, outcome.port, connect)))
        return outcome.port

    async def interactive(self) -> int:
        """Join this process's stdin and stdout to a shell in the sandbox, and return its exit code."""
        return await shell.attach(self.runner)

    async def responds(self) -> bool:
        try:
            await self.runner.call("ping")
        except SandboxError:
            return False
        return True

    async def close(self) -> None:
        """End the sandbox and everything in it."""
        try:
            await cancel_all(*self._relays)
        finally:
            await self.runner.close()


def _check_path(path: str) -> None:
    if len(path) > _MAX_PATH:
        raise SandboxFileError(f"A path can't be longer than {_MAX_PATH} characters.")
