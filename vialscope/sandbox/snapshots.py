"""A sandbox's files after each step, stored as changes to the step before, and put back in a new sandbox.

Restoring them is faster than running the commands again, and right for random commands too.
"""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, ValidationError

from vialscope.errors import InputError
from vialscope.records import Record
from vialscope.sandbox.errors import SandboxError, SandboxFileError
from vialscope.sandbox.resources import MB
from vialscope.sandbox.runner.frames import BLOCK, MAX_TREE_ENTRIES
from vialscope.sandbox.sandbox import Sandbox
from vialscope.store.blobs import Blobs, digest_of
from vialscope.store.store import Store

FOLDER = "snapshots"  # of a run. It is apart from the blobs, so that a user may delete it.
MAX_STORED_BYTES = 1024 * MB  # for one attempt
_MAX_SCAN_BYTES = 64_000_000  # the wait for so many is also enough to hash a full disk
_MAX_NAMED_FILES = 10
_ROOTS = {"task": "", "home": "~/", "tmp": "/tmp/", "shm": "/dev/shm/"}  # and how a model is shown each


def _inside_a_root(name: str) -> str:
    root, *parts = name.split("/")
    if root not in _ROOTS or not parts or {"", ".", ".."} & set(parts):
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

    def has_contents_of(self, other: "TreeEntry | None") -> bool:
        return other is not None and self.content == other.content


class TreeListing(Record):
    entries: dict[TreeName, TreeEntry]
    jobs: tuple[str, ...]  # the command lines of background processes
    mid_command: bool


class FileSnapshot(Record):
    parent: str | None = None
    task_dir: str
    changes: dict[TreeName, TreeEntry | None]  # None is removed
    jobs: tuple[str, ...] = ()
    mid_command: bool = False  # another command was running, so its files may be half made
    complete: bool = True
    stored_bytes: int = 0  # with those of its ancestors


class SnapshotStore:
    """Contents by their hash, so what is the same in two steps or two attempts is stored once."""

    def __init__(self, store: Store) -> None:
        self._snapshot_blobs, self._run_blobs = Blobs(store.folder / FOLDER), store.blobs

    def has(self, digest: str) -> bool:
        return self._folder_of(digest).path(digest).exists()

    def get(self, digest: str) -> bytes:
        return self._folder_of(digest).get(digest)

    def put(self, data: bytes) -> str:
        digest = digest_of(data)
        return digest if self._run_blobs.path(digest).exists() else self._snapshot_blobs.put(data)

    def _folder_of(self, digest: str) -> Blobs:
        return self._run_blobs if self._run_blobs.path(digest).exists() else self._snapshot_blobs

    def drop_duplicates(self, digests: Iterable[str]) -> None:
        """An image that the model looked at has become a blob as well."""
        for digest in digests:
            if self._run_blobs.path(digest).exists():
                self._snapshot_blobs.path(digest).unlink(missing_ok=True)

    def load(self, digest: str) -> FileSnapshot | None:
        """With all its files as `changes`. None if a part of it is gone or damaged."""
        chain: list[FileSnapshot] = []
        parent: str | None = digest
        try:
            while parent:
                chain.append(FileSnapshot.model_validate_json(self.get(parent)))
                parent = chain[-1].parent
        except (InputError, ValidationError):
            return None
        changes = {name: entry for snapshot in reversed(chain) for name, entry in snapshot.changes.items()}
        return chain[0].model_copy(update={"changes": changes})


class Snapshots:
    """Takes and restores the snapshots of one sandbox."""

    def __init__(self, sandbox: Sandbox, store: SnapshotStore) -> None:
        self.skipped: Sequence[str] = ()  # folders that are no longer looked at
        self._sandbox, self._store = sandbox, store
        self._digest: str | None = None
        self._latest = FileSnapshot(task_dir=sandbox.task_dir, changes={})
        self._entries: Mapping[str, TreeEntry] = {}
        self._stored: set[str] = set()
        self._lock = asyncio.Lock()

    async def scan(self) -> TreeListing:
        _, data = await self._sandbox.runner.call("scan", _MAX_SCAN_BYTES, skipped=self.skipped)
        try:
            return TreeListing.model_validate_json(data)
        except ValidationError:
            raise SandboxError("The sandbox broke the protocol with a malformed list of files.") from None

    async def take(self) -> str:
        """The first holds no contents: those are the task's files, which every sandbox is given."""
        async with self._lock:
            listing = await self.scan()
            entries, stored_bytes = dict(listing.entries), self._latest.stored_bytes
            changed = [name for name, entry in entries.items() if entry != self._entries.get(name)]
            for name in sorted(changed if self._digest else (), key=lambda name: entries[name].size):
                entries[name], added = await self._save(name, entries[name], MAX_STORED_BYTES - stored_bytes)
                stored_bytes += added
            unseen = tuple(f"{folder}/" for folder in self.skipped)
            removed = [name for name in self._entries if name not in entries and not name.startswith(unseen)]
            snapshot = FileSnapshot(
                parent=self._digest,
                task_dir=self._sandbox.task_dir,
                changes=dict.fromkeys(removed) | {name: entries[name] for name in changed},
                jobs=listing.jobs,
                mid_command=listing.mid_command,
                complete=len(entries) <= MAX_TREE_ENTRIES,
                stored_bytes=stored_bytes,
            )
            if self._digest is None or snapshot.changes or _state(snapshot) != _state(self._latest):
                manifest = snapshot.model_dump_json(exclude_defaults=True).encode()
                self._digest = await asyncio.to_thread(self._store.put, manifest)
                self._latest, self._entries = snapshot, entries
            return self._digest

    async def _save(self, name: str, entry: TreeEntry, bytes_left: int) -> tuple[TreeEntry, int]:
        """The entry as it was read, since a background job may have written on, and the bytes added."""
        missing = {
            index: min(BLOCK, entry.size - index * BLOCK)
            for index, digest in enumerate(entry.blocks)
            if not self._store.has(digest)
        }
        if not missing or sum(missing.values()) > bytes_left:
            return entry, 0
        blocks, added = list(entry.blocks), 0
        for index, size in missing.items():
            outcome, data = await self._sandbox.runner.call("read_block", BLOCK, name=name, index=index)
            if outcome.error is not None:
                break
            blocks[index] = await asyncio.to_thread(self._store.put, data[:size])
            self._stored.add(blocks[index])
            added += min(len(data), size)
        return entry.replace(blocks=tuple(blocks)), added

    def drop_duplicates(self) -> None:
        self._store.drop_duplicates(self._stored)

    async def restore(self, digest: str, snapshot: FileSnapshot) -> list[str]:
        """Into a sandbox that holds the task's files. Returns what is not as it was, in words for a model."""
        wanted = {name: entry for name, entry in snapshot.changes.items() if entry}
        found = (await self.scan()).entries
        # A name comes after its folder's, and a hard link after its target.
        order = sorted(wanted, key=lambda name: (wanted[name].kind == "hard_link", name))
        gone = {name for name, entry in snapshot.changes.items() if entry is None}
        for name in sorted(found, reverse=True):
            if name in gone or (name in wanted and not wanted[name].has_contents_of(found[name])):
                await self._remove(name)
        for name in order:
            differs = wanted[name].kind != "other" and found.get(name) != wanted[name]
            if differs and not await self._restore_entry(name, wanted[name], found.get(name)):
                await self._remove(name)  # no file is better than half of one
        # Folders were left writable, so that they could be filled.
        for name in reversed(order):
            if wanted[name].kind == "folder" and wanted[name].mode & 0o700 != 0o700:
                await self._make(name, wanted[name])

        found = (await self.scan()).entries
        self._digest, self._latest, self._entries = digest, snapshot, wanted
        lost = [name for name in order if not wanted[name].has_contents_of(found.get(name))]
        return _differences(snapshot, lost, self._sandbox.task_dir)

    async def _restore_entry(self, name: str, entry: TreeEntry, found: TreeEntry | None) -> bool:
        if entry.kind == "file" and not entry.has_contents_of(found):
            try:
                async with self._sandbox.runner.upload("write_blocks", name) as send:
                    for digest in entry.blocks:
                        await send(await asyncio.to_thread(self._store.get, digest))
            except (SandboxFileError, InputError):
                return False
        return await self._make(
            name, entry.replace(mode=entry.mode | 0o700) if entry.kind == "folder" else entry
        )

    async def _make(self, name: str, entry: TreeEntry) -> bool:
        """Make a folder, link or pipe, or give a file its mode and time. False where that fails."""
        details = entry.model_dump(exclude={"size", "blocks"})
        outcome, _ = await self._sandbox.runner.call("make_entry", name=name, **details)
        return outcome.error is None

    async def _remove(self, name: str) -> None:
        await self._sandbox.runner.call("remove_entry", name=name)


def _state(snapshot: FileSnapshot) -> object:
    return snapshot.task_dir, snapshot.jobs, snapshot.mid_command, snapshot.complete


def _differences(snapshot: FileSnapshot, lost: Sequence[str], task_dir: str) -> list[str]:
    differences = []
    if snapshot.task_dir != task_dir:
        differences.append(f"The task folder is now {task_dir}, not {snapshot.task_dir}.")
    if lost:
        more = f" and {len(lost) - _MAX_NAMED_FILES:,} more" if len(lost) > _MAX_NAMED_FILES else ""
        differences.append(f"These files are gone: {', '.join(map(_shown, lost[:_MAX_NAMED_FILES]))}{more}.")
    if not snapshot.complete:
        differences.append(f"Only the {MAX_TREE_ENTRIES:,} files nearest the top of their folders are back.")
    differences += [f"This background process is no longer running: {job}" for job in snapshot.jobs]
    return differences


def _shown(name: str) -> str:
    root, _, rest = name.partition("/")
    return _ROOTS[root] + rest.encode("latin-1").decode(errors="replace")
