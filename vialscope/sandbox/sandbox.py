"""The one implementation of `Sandbox`: a runner at the far end of a pipe."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Self

from vialscope.sandbox import relay, shell, wire
from vialscope.sandbox.launch import Launcher
from vialscope.sandbox.link import Link, Outcome
from vialscope.sandbox.protocol import (
    CommandResult,
    SandboxError,
    SandboxFile,
    SandboxFileError,
    SandboxFileMissingError,
)
from vialscope.sandbox.results import command_result, refusal

PATIENCE_S = 60.0  # for what a healthy runner does at once, on a machine that may be swamped
_MAX_PATH = 4096
_LISTED_FILE = re.compile(r"(\d{1,19}) (.+)", re.ASCII | re.DOTALL)
_LISTED_FILE_BYTES = 1100


class RunnerSandbox:
    def __init__(self, link: Link, task_dir: str, patience_s: float) -> None:
        self._link = link
        self.task_dir = task_dir
        self._patience_s = patience_s
        self._relays: set[asyncio.Task[None]] = set()

    @classmethod
    async def start(cls, launcher: Launcher, patience_s: float = PATIENCE_S) -> Self:
        pipe, settings = await launcher.launch()
        sandbox = cls(Link(pipe), settings.task_dir, patience_s)
        try:
            async with sandbox._promptly():
                await sandbox._link.send(settings.program())
                await sandbox._link.greeting.finished()
        except BaseException:
            await sandbox.close()
            raise
        return sandbox

    @asynccontextmanager
    async def _promptly(self, extra_s: float = 0) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self._patience_s + extra_s):
                yield
        except TimeoutError:
            await self._link.close("The sandbox stopped answering.")
            self._link.require_alive()

    async def _ask(
        self, operation: str, allowance: int = 0, extra_s: float = 0, **arguments: object
    ) -> tuple[Outcome, bytes]:
        async with self._promptly(extra_s), self._link.request(operation, allowance, **arguments) as channel:
            return await channel.result()

    async def run(
        self,
        command: str,
        *,
        deadline_s: float,
        env: Mapping[str, str] | None = None,
        max_output: int = 16_000,
    ) -> CommandResult:
        command = command.encode(errors="replace").decode()  # JSON from a model can hold lone surrogates
        if refused := refusal(command):
            return refused
        began = time.monotonic()
        outcome, kept = await self._ask(
            "run",
            max_output,
            max(deadline_s, 0),
            command=command,
            deadline_s=deadline_s,
            env=dict(env or {}),
            max_output=max_output,
        )
        if outcome.error is not None:
            raise SandboxError(f"The sandbox could not start a command: {outcome.error}.")
        return command_result(outcome, kept, time.monotonic() - began, deadline_s)

    async def read_file(self, path: str, *, max_bytes: int, follow_links: bool = False) -> bytes:
        _check_path(path)
        outcome, data = await self._ask(
            "read",
            max_bytes,
            _transfer_s(max_bytes),
            path=path,
            max_bytes=max_bytes,
            follow_links=follow_links,
        )
        if outcome.missing:
            raise SandboxFileMissingError(f"{path} does not exist.")
        if outcome.error is not None:
            raise SandboxFileError(f"{path} can't be read: {outcome.error}.")
        return data

    async def write_file(self, path: str, data: bytes) -> None:
        _check_path(path)
        async with self._promptly(_transfer_s(len(data))), self._link.request("write", path=path) as channel:
            for start in range(0, len(data), wire.CHUNK):
                await channel.send(wire.DATA, data[start : start + wire.CHUNK])
            await channel.send(wire.END)
            outcome = await channel.finished()
        if outcome.error is not None:
            raise SandboxFileError(f"{path} can't be written: {outcome.error}.")

    async def list_files(self, *, limit: int) -> list[SandboxFile]:
        _, data = await self._ask("list", limit * _LISTED_FILE_BYTES, limit=limit)
        files = []
        for entry in data.decode(errors="replace").split("\0")[:-1][:limit]:
            match = _LISTED_FILE.fullmatch(entry)
            if not match or {"", ".", ".."} & set(match[2].split("/")):
                raise SandboxError("The sandbox broke the protocol with a malformed list of files.")
            files.append(SandboxFile(match[2], int(match[1])))
        return sorted(files, key=lambda file: file.path)

    async def relay(self, connect: relay.Connect) -> int:
        outcome, _ = await self._ask("listen")
        if not outcome.port:
            raise SandboxError(f"The sandbox could not open a port: {outcome.error}.")
        self._relays.add(asyncio.create_task(relay.serve(self._link, outcome.port, connect)))
        return outcome.port

    async def interactive(self) -> int:
        return await shell.attach(self._link)

    async def responds(self) -> bool:
        try:
            await self._ask("ping")
        except SandboxError:
            return False
        return True

    async def close(self) -> None:
        try:
            await relay.cancel_all(self._relays)
        finally:
            await self._link.close()


def _transfer_s(size: int) -> float:
    return size / 1e6  # a remote engine may be a slow line away


def _check_path(path: str) -> None:
    if len(path) > _MAX_PATH:
        raise SandboxFileError(f"A path can't be longer than {_MAX_PATH} characters.")
