"""A sandbox's files after each step, stored as changes to the step before, and put back in a new sandbox."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import suppress

from pydantic import ValidationError

from vialscope.errors import InputError
from vialscope.records import Record
from vialscope.sandbox.protocol import Sandbox, SandboxFileError, TreeEntry, TreeName
from vialscope.sandbox.resources import MB
from vialscope.sandbox.wire import BLOCK, MOST_TREE_ENTRIES
from vialscope.store.blobs import Blobs, digest_of
from vialscope.store.store import Store

FOLDER = "snapshots"  # of a run. It is apart from the blobs, so that a user may delete it.
MAX_STORED_BYTES = 1024 * MB  # for one attempt
_MOST_NAMED = 10
_SHOWN_ROOTS = {"task": "", "home": "~/", "tmp": "/tmp/", "shm": "/dev/shm/"}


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
        self._own, self._blobs = Blobs(store.folder / FOLDER), store.blobs

    def has(self, digest: str) -> bool:
        return self._blobs.path(digest).exists() or self._own.path(digest).exists()

    def get(self, digest: str) -> bytes:
        return (self._blobs if self._blobs.path(digest).exists() else self._own).get(digest)

    def put(self, data: bytes) -> str:
        digest = digest_of(data)
        return digest if self._blobs.path(digest).exists() else self._own.put(data)

    def drop_duplicates(self, digests: Iterable[str]) -> None:
        """An image that the model looked at has become a blob as well."""
        for digest in digests:
            if self._blobs.path(digest).exists():
                self._own.path(digest).unlink(missing_ok=True)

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
    """Those of one sandbox."""

    def __init__(self, sandbox: Sandbox, store: SnapshotStore) -> None:
        self.skipped: Sequence[str] = ()  # folders that are no longer looked at
        self._sandbox, self._store = sandbox, store
        self._digest: str | None = None
        self._latest = FileSnapshot(task_dir=sandbox.task_dir, changes={})
        self._entries: Mapping[str, TreeEntry] = {}
        self._stored: set[str] = set()
        self._one_at_a_time = asyncio.Lock()

    async def take(self) -> str:
        """The first holds no contents: those are the task's files, which every sandbox is given."""
        async with self._one_at_a_time:
            listing = await self._sandbox.scan(self.skipped)
            entries, stored_bytes = dict(listing.entries), self._latest.stored_bytes
            changed = [name for name, entry in entries.items() if entry != self._entries.get(name)]
            for name in sorted(changed if self._digest else (), key=lambda name: entries[name].size):
                entries[name], added = await self._keep(name, entries[name], MAX_STORED_BYTES - stored_bytes)
                stored_bytes += added
            unseen = tuple(f"{folder}/" for folder in self.skipped)
            removed = [name for name in self._entries if name not in entries and not name.startswith(unseen)]
            snapshot = FileSnapshot(
                parent=self._digest,
                task_dir=self._sandbox.task_dir,
                changes=dict.fromkeys(removed) | {name: entries[name] for name in changed},
                jobs=listing.jobs,
                mid_command=listing.mid_command,
                complete=len(entries) <= MOST_TREE_ENTRIES,
                stored_bytes=stored_bytes,
            )
            if self._digest is None or snapshot.changes or _state(snapshot) != _state(self._latest):
                manifest = snapshot.model_dump_json(exclude_defaults=True).encode()
                self._digest = await asyncio.to_thread(self._store.put, manifest)
                self._latest, self._entries = snapshot, entries
            return self._digest

    async def _keep(self, name: str, entry: TreeEntry, room: int) -> tuple[TreeEntry, int]:
        """The entry as it was read, since a background job may have written on, and the bytes added."""
        lacking = {
            index: min(BLOCK, entry.size - index * BLOCK)
            for index, digest in enumerate(entry.blocks)
            if not self._store.has(digest)
        }
        if not lacking or sum(lacking.values()) > room:
            return entry, 0
        blocks, added = list(entry.blocks), 0
        with suppress(SandboxFileError):
            for index, size in lacking.items():
                data = (await self._sandbox.read_block(name, index))[:size]
                blocks[index] = await asyncio.to_thread(self._store.put, data)
                self._stored.add(blocks[index])
                added += len(data)
        return entry.replace(blocks=tuple(blocks)), added

    def drop_duplicates(self) -> None:
        self._store.drop_duplicates(self._stored)

    async def restore(self, digest: str, snapshot: FileSnapshot) -> list[str]:
        """Into a sandbox that holds the task's files. Returns what is not as it was, in words for a model."""
        wanted = {name: entry for name, entry in snapshot.changes.items() if entry}
        found = (await self._sandbox.scan(self.skipped)).entries
        # A name comes after its folder's, and a hard link after its target.
        order = sorted(wanted, key=lambda name: (wanted[name].kind == "hard_link", name))
        gone = {name for name, entry in snapshot.changes.items() if entry is None}
        for name in sorted(found, reverse=True):
            if name in gone or (name in wanted and found[name].content != wanted[name].content):
                with suppress(SandboxFileError):
                    await self._sandbox.remove_entry(name)
        for name in order:
            if found.get(name) != wanted[name]:
                await self._put_back(name, wanted[name], found.get(name))
        for name in reversed(order):
            if wanted[name].kind == "folder" and wanted[name].mode & 0o700 != 0o700:
                with suppress(SandboxFileError):
                    await self._sandbox.make_entry(name, wanted[name])

        found = (await self._sandbox.scan(self.skipped)).entries
        self._digest, self._latest, self._entries = digest, snapshot, wanted
        lost = [name for name in order if name not in found or found[name].content != wanted[name].content]
        return _differences(snapshot, lost, self._sandbox.task_dir)

    async def _put_back(self, name: str, entry: TreeEntry, found: TreeEntry | None) -> None:
        if entry.kind == "other":
            return
        try:
            if entry.kind == "file" and (found is None or found.content != entry.content):
                await self._sandbox.write_blocks(name, self._contents(entry))
            writable = entry.replace(mode=entry.mode | 0o700) if entry.kind == "folder" else entry
            await self._sandbox.make_entry(name, writable)
        except (SandboxFileError, InputError):
            # No file is better than half of one.
            with suppress(SandboxFileError):
                await self._sandbox.remove_entry(name)

    async def _contents(self, entry: TreeEntry) -> AsyncIterator[bytes]:
        for digest in entry.blocks:
            yield await asyncio.to_thread(self._store.get, digest)


def _state(snapshot: FileSnapshot) -> object:
    return snapshot.task_dir, snapshot.jobs, snapshot.mid_command, snapshot.complete


def _differences(snapshot: FileSnapshot, lost: Sequence[str], task_dir: str) -> list[str]:
    differences = []
    if snapshot.task_dir != task_dir:
        differences.append(f"The task folder is now {task_dir}, not {snapshot.task_dir}.")
    if lost:
        more = f" and {len(lost) - _MOST_NAMED:,} more" if len(lost) > _MOST_NAMED else ""
        differences.append(f"These files are gone: {', '.join(map(_shown, lost[:_MOST_NAMED]))}{more}.")
    if not snapshot.complete:
        differences.append(f"Only the {MOST_TREE_ENTRIES:,} files nearest the top of their folders are back.")
    differences += [f"This background process is no longer running: {job}" for job in snapshot.jobs]
    return differences


def _shown(name: str) -> str:
    root, _, rest = name.partition("/")
    return _SHOWN_ROOTS[root] + rest.encode("latin-1").decode(errors="replace")
