"""What every sandbox offers. Whatever comes out of a sandbox is untrusted."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from vialscope.errors import AttemptError

Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class SandboxError(AttemptError):
    """The sandbox could not start, died, or stopped following the protocol."""


class SandboxFileError(Exception):
    """A file in the sandbox can't be read or written. The message says why, in words fit for a model."""


class SandboxFileMissingError(SandboxFileError):
    """There is nothing at that path."""


@dataclass(frozen=True)
class CommandResult:
    output: str  # stdout and stderr together; the middle is cut where it is too long
    exit_code: int | None  # None where the command never ended by itself
    seconds: float
    timed_out: bool = False
    notes: tuple[str, ...] = ()  # what the model should be told: cut output, a kill, a background job


@dataclass(frozen=True)
class SandboxFile:
    path: str  # relative to the task folder
    size: int


class Sandbox(Protocol):
    """One attempt's sandbox. Relative paths start at the task folder, where commands start too."""

    @property
    def task_dir(self) -> str:
        """`/task`, except on `local`."""

    async def run(
        self,
        command: str,
        *,
        deadline_s: float,
        env: Mapping[str, str] | None = None,
        max_output: int = 16_000,
    ) -> CommandResult:
        """Run a bash command. Cancelling the call kills it and leaves the sandbox usable."""

    async def read_file(self, path: str, *, max_bytes: int, follow_links: bool = False) -> bytes:
        """A regular file of at most `max_bytes`; anything else raises `SandboxFileError`."""

    async def write_file(self, path: str, data: bytes) -> None:
        """Write a file, making its folders."""

    async def list_files(self, *, limit: int) -> list[SandboxFile]:
        """Up to `limit` regular files under the task folder, sorted by path."""

    async def relay(self, connect: Callable[[], Awaitable[Connection]]) -> int:
        """Listen on a loopback port in the sandbox, and pipe each connection to one that `connect` makes."""

    async def interactive(self) -> int:
        """Join this process's stdin and stdout to a shell in the sandbox, and return its exit code."""

    async def responds(self) -> bool:
        """Whether the sandbox is still there."""

    async def close(self) -> None:
        """End the sandbox and everything in it."""


class Backend(Protocol):
    """A way of starting sandboxes."""

    @property
    def name(self) -> str: ...

    @property
    def isolated(self) -> bool: ...

    async def prepare(self, progress: Callable[[str], None]) -> dict[str, str]:
        """Check the back end, build what is missing and sweep orphans. Returns versions for the record."""

    def capacity(self) -> int:
        """How many sandboxes the memory at hand can hold at once. This and `start` come after `prepare`."""

    async def start(self) -> Sandbox:
        """A fresh sandbox."""
