"""What every sandbox offers. Whatever comes out of a sandbox is untrusted."""

import asyncio
from collections.abc import AsyncIterable, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Protocol

from pydantic import AfterValidator, Field

from vialscope.errors import AttemptError
from vialscope.records import Record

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


def _inside_a_root(name: str) -> str:
    root, *parts = name.split("/")
    if root not in ("task", "home", "tmp", "shm") or not parts or {"", ".", ".."} & set(parts):
        raise ValueError("it is outside the writable folders")
    return name


_Bytes = Annotated[str, Field(pattern=r"^[\x01-\xff]*$")]  # a character for each byte
TreeName = Annotated[_Bytes, AfterValidator(_inside_a_root)]  # such as task/crop.png


class TreeEntry(Record):
    """Something in a writable folder. `other` is what can't be kept: a socket, or an unreadable file."""

    kind: Literal["file", "folder", "link", "hard_link", "pipe", "other"]
    mode: int = Field(0, ge=0, le=0o7777)
    mtime_ns: int = 0
    size: int = Field(0, ge=0)
    blocks: tuple[Annotated[str, Field(pattern="^[0-9a-f]{64}$")], ...] = ()  # hashes of its contents
    target: _Bytes = ""

    @property
    def content(self) -> object:
        return self.kind, self.blocks, self.target


class TreeListing(Record):
    entries: dict[TreeName, TreeEntry]
    jobs: tuple[str, ...]  # the command lines of background processes
    mid_command: bool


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
        on_tick: Callable[[float], None] | None = None,
    ) -> CommandResult:
        """Run a bash command. Cancelling the call kills it and leaves the sandbox usable.

        `on_tick` is told, about once a second, how much more of its time the command has used.
        """

    async def read_file(self, path: str, *, max_bytes: int, follow_links: bool = False) -> bytes:
        """A regular file of at most `max_bytes`; anything else raises `SandboxFileError`."""

    async def write_file(self, path: str, data: bytes) -> None:
        """Write a file, making its folders."""

    async def list_files(self, *, limit: int) -> list[SandboxFile]:
        """Up to `limit` regular files under the task folder, sorted by path."""

    async def scan(self, skipped: Sequence[str]) -> TreeListing:
        """All that is in the writable folders, but for the folders named in `skipped`."""

    async def read_block(self, name: str, index: int) -> bytes:
        """A part of a file, by its name in a scan. This and the next three raise `SandboxFileError`."""

    async def write_blocks(self, name: str, blocks: AsyncIterable[bytes]) -> None: ...

    async def make_entry(self, name: str, entry: TreeEntry) -> None:
        """Make a folder, link or pipe, or give a file its mode and time."""

    async def remove_entry(self, name: str) -> None: ...

    async def move_to(self, task_dir: str) -> None:
        """Before any use, take the task folder's path from an earlier sandbox, if this kind can."""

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
        """How many sandboxes there is memory and CPU for at once. This and `start` follow `prepare`."""

    async def start(self) -> Sandbox:
        """A fresh sandbox."""
