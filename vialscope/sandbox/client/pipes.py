"""The stdin and stdout of a sandbox's process."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Protocol, Self

from vialscope.sandbox.errors import SandboxError
from vialscope.sandbox.runner.frames import CHUNK

MAX_STDERR_BYTES = 2000


class Pipe(Protocol):
    async def send(self, data: bytes) -> None:
        """Raises OSError where the process is gone."""

    async def receive(self) -> bytes:
        """Empty once the process is gone."""

    async def close(self) -> str:
        """End the process and all that it started. Returns the last of its stderr."""


class ProcessPipe:
    """A child of this process."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin
        assert process.stdout
        self._process, self._stdin, self._stdout = process, process.stdin, process.stdout

    @classmethod
    async def open(cls, command: Sequence[str], env: Mapping[str, str]) -> Self:
        pipe = asyncio.subprocess.PIPE
        try:
            # In a session of its own, so that Ctrl-C reaches the orchestrator alone.
            process = await asyncio.create_subprocess_exec(
                *command, stdin=pipe, stdout=pipe, stderr=pipe, env=env, cwd="/", start_new_session=True
            )
        except OSError as error:
            raise SandboxError(f"The sandbox did not start: {error}") from error
        return cls(process)

    async def send(self, data: bytes) -> None:
        if self._stdin.is_closing():
            raise BrokenPipeError
        self._stdin.write(data)
        await self._stdin.drain()

    async def receive(self) -> bytes:
        return await self._stdout.read(CHUNK)

    async def close(self) -> str:
        self._stdin.close()
        stderr = b""
        try:
            async with asyncio.timeout(5):
                while await self.receive():
                    pass
                assert self._process.stderr
                stderr = await self._process.stderr.read(CHUNK)
                await self._process.wait()
        except TimeoutError:
            with suppress(ProcessLookupError):
                self._process.kill()
        return stderr[-MAX_STDERR_BYTES:].decode(errors="replace")
