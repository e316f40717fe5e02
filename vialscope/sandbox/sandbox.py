"""The one implementation of `Sandbox`: a runner at the far end of a pipe."""

import asyncio
import re
import time
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Self

from pydantic import ValidationError

from vialscope.records import encodable
from vialscope.sandbox import relay, shell, wire
from vialscope.sandbox.launch import Launcher, Pipe, RunnerSettings
from vialscope.sandbox.link import Link, RunnerOutcome
from vialscope.sandbox.protocol import (
    CommandResult,
    SandboxError,
    SandboxFile,
    SandboxFileError,
    SandboxFileMissingError,
    TreeEntry,
    TreeListing,
)
from vialscope.sandbox.results import command_result, refusal
from vialscope.stopwatch import Stopwatch

PATIENCE_S = 60.0  # for what a healthy runner does at once, on a machine that may be swamped
_MAX_PATH = 4096
_LISTED_FILE = re.compile(r"(\d{1,19}) (.+)", re.ASCII | re.DOTALL)
_LISTED_FILE_BYTES = 1100
_MAX_SCAN_BYTES = 64_000_000
_SCAN_S = 60  # to hash a full disk


class RunnerSandbox:
    _link: Link
    task_dir: str

    def __init__(self, patience_s: float) -> None:
        self._patience_s = patience_s
        self._relays: set[asyncio.Task[None]] = set()

    @classmethod
    async def start(cls, launcher: Launcher, patience_s: float = PATIENCE_S) -> Self:
        sandbox = cls(patience_s)
        await sandbox._connect(*await launcher.launch())
        return sandbox

    async def _connect(self, pipe: Pipe, settings: RunnerSettings) -> None:
        self._link, self.task_dir = Link(pipe), settings.task_dir
        try:
            async with self._promptly():
                await self._link.send(settings.program())
                await self._link.greeting.finished()
        except BaseException:
            await self.close()
            raise

    @asynccontextmanager
    async def _promptly(self, extra_s: float = 0) -> AsyncIterator[Stopwatch]:
        silence = Stopwatch()
        try:
            async with silence.timeout(self._patience_s + extra_s):
                yield silence
        except TimeoutError:
            await self._link.close("The sandbox stopped answering.")
            self._link.require_alive()

    async def _ask(
        self, operation: str, allowance: int = 0, extra_s: float = 0, **arguments: object
    ) -> tuple[RunnerOutcome, bytes]:
        async with self._promptly(extra_s), self._link.request(operation, allowance, **arguments) as exchange:
            return await exchange.result()

    async def run(
        self,
        command: str,
        *,
        deadline_s: float,
        env: Mapping[str, str] | None = None,
        max_output: int = 16_000,
        on_tick: Callable[[float], None] | None = None,
    ) -> CommandResult:
        command = encodable(command)  # JSON from a model can hold lone surrogates
        if refused := refusal(command):
            return refused
        began = time.monotonic()
        request = self._link.request(
            "run",
            max_output,
            command=command,
            deadline_s=deadline_s,
            env=dict(env or {}),
            max_output=max_output,
        )
        left_s = deadline_s

        def tick(seconds: float) -> None:
            nonlocal left_s
            if left_s > 0:
                silence.refund(silence.used_s)
            left_s -= seconds
            if on_tick:
                on_tick(seconds)

        async with self._promptly() as silence, request as exchange:
            exchange.on_tick = tick
            outcome, kept = await exchange.result()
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
        async with self._upload("write", path, path=path) as send:
            await send(data)

    @asynccontextmanager
    async def _upload(
        self, operation: str, shown: str, **arguments: str
    ) -> AsyncIterator[Callable[[bytes], Awaitable[None]]]:
        async with self._promptly() as silence, self._link.request(operation, 0, **arguments) as exchange:

            async def send(data: bytes) -> None:
                for start in range(0, len(data), wire.CHUNK):
                    await exchange.send(wire.DATA, data[start : start + wire.CHUNK])
                    silence.refund(silence.used_s)

            yield send
            await exchange.send(wire.END)
            outcome = await exchange.finished()
        if outcome.error is not None:
            raise SandboxFileError(f"{shown} can't be written: {outcome.error}.")

    async def list_files(self, *, limit: int) -> list[SandboxFile]:
        _, data = await self._ask("list", limit * _LISTED_FILE_BYTES, limit=limit)
        files = []
        for entry in data.decode(errors="replace").split("\0")[:-1][:limit]:
            match = _LISTED_FILE.fullmatch(entry)
            if not match or {"", ".", ".."} & set(match[2].split("/")):
                raise SandboxError("The sandbox broke the protocol with a malformed list of files.")
            files.append(SandboxFile(match[2], int(match[1])))
        return sorted(files, key=lambda file: file.path)

    async def scan(self, skipped: Sequence[str]) -> TreeListing:
        _, data = await self._ask("scan", _MAX_SCAN_BYTES, _SCAN_S, skipped=list(skipped))
        try:
            return TreeListing.model_validate_json(data)
        except ValidationError:
            raise SandboxError("The sandbox broke the protocol with a malformed list of files.") from None

    async def read_block(self, name: str, index: int) -> bytes:
        return await self._on_entry("read_block", name, wire.BLOCK, index=index)

    async def write_blocks(self, name: str, blocks: AsyncIterable[bytes]) -> None:
        async with self._upload("write_blocks", name, name=name) as send:
            async for block in blocks:
                await send(block)

    async def make_entry(self, name: str, entry: TreeEntry) -> None:
        await self._on_entry("make_entry", name, 0, **entry.model_dump(exclude={"size", "blocks"}))

    async def remove_entry(self, name: str) -> None:
        await self._on_entry("remove_entry", name, 0)

    async def _on_entry(self, operation: str, name: str, allowance: int, **arguments: object) -> bytes:
        outcome, data = await self._ask(operation, allowance, _transfer_s(allowance), name=name, **arguments)
        if outcome.error is not None:
            raise SandboxFileError(f"{name}: {outcome.error}.")
        return data

    async def move_to(self, task_dir: str) -> None:
        """An isolated sandbox's task folder always has the same path."""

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
