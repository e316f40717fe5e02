"""The writable folders as one tree, which can be listed with its hashes and put together again.

A name starts with its folder's role, such as `task/`, so it means the same on every back end. Its characters
stand for bytes, since a file's name need not be UTF-8.
"""

from __future__ import annotations

import os
import stat
import time
from contextlib import suppress

from vialscope.sandbox.runner.files import open_to_read
from vialscope.sandbox.runner.frames import BLOCK, MAX_TREE_ENTRIES

TYPE_CHECKING = False  # saves importing typing
if TYPE_CHECKING:
    from typing import Any

_MAX_HASHED_BYTES = 2**30  # at one listing
_CLOCK_STEP_NS = 20_000_000  # a write within it of the last may leave a file's times as they were


class WritableTree:
    def __init__(self, roots: dict[str, str]) -> None:
        self._roots = roots
        self._hashes: dict[tuple[int, ...], list[str]] = {}
        self._hashable_bytes = 0

    def path(self, name: str) -> str:
        root, _, rest = name.partition("/")
        if root not in self._roots:
            raise OSError(0, "this kind of sandbox has no such folder")
        return os.path.join(self._roots[root], os.fsdecode(rest.encode("latin-1")))

    def entries(self, skipped: list[str]) -> dict[str, dict[str, Any]]:
        """Shallow ones first, and one more than MAX_TREE_ENTRIES if there are too many."""
        known, self._hashes, self._hashable_bytes = self._hashes, {}, _MAX_HASHED_BYTES
        entries: dict[str, dict[str, Any]] = {}
        first_names: dict[tuple[int, int], str] = {}
        folders = [(root, path) for root, path in self._roots.items() if root not in skipped]
        for folder, folder_path in folders:
            for name, path, found in _children(folder, folder_path, entries):
                if len(entries) > MAX_TREE_ENTRIES:
                    return entries
                if name in skipped:
                    continue
                first = name
                if stat.S_ISREG(found.st_mode) and found.st_nlink > 1:
                    first = first_names.setdefault((found.st_dev, found.st_ino), name)
                entries[name] = {"kind": "other"} if first == name else {"kind": "hard_link", "target": first}
                with suppress(OSError):
                    if first == name:
                        entries[name] = self._entry(path, found, known)
                if entries[name]["kind"] == "folder":
                    folders.append((name, path))
        return entries

    def _entry(
        self, path: str, found: os.stat_result, known: dict[tuple[int, ...], list[str]]
    ) -> dict[str, Any]:
        mode = stat.S_IMODE(found.st_mode)
        if stat.S_ISLNK(found.st_mode):
            return {"kind": "link", "target": _name(os.readlink(path))}
        if stat.S_ISDIR(found.st_mode) or stat.S_ISFIFO(found.st_mode):
            return {"kind": "folder" if stat.S_ISDIR(found.st_mode) else "pipe", "mode": mode}
        if not stat.S_ISREG(found.st_mode):
            return {"kind": "other"}
        blocks = known.get(_version(found))
        if blocks is None:
            blocks = self._hash(path, found.st_size)
        else:
            self._hashes[_version(found)] = blocks
        sizes = {"size": found.st_size, "mtime_ns": found.st_mtime_ns}
        return {"kind": "file", "mode": mode, "blocks": blocks, **sizes}

    def _hash(self, path: str, size: int) -> list[str]:
        from hashlib import sha256

        if size > self._hashable_bytes:
            raise OSError("too large")
        self._hashable_bytes -= size
        with open_to_read(path) as file:
            began_ns, before = time.time_ns(), os.fstat(file.fileno())
            blocks = [sha256(file.read(BLOCK)).hexdigest() for _ in range(0, size, BLOCK)]
            settled = abs(began_ns - before.st_mtime_ns) > _CLOCK_STEP_NS
            unchanged = before.st_size == size and before.st_ctime_ns == os.fstat(file.fileno()).st_ctime_ns
            if settled and unchanged:
                # On tmpfs a write through mmap may change only the time of access, and only if that is old.
                os.utime(file.fileno(), ns=(before.st_mtime_ns, before.st_mtime_ns))
                self._hashes[_version(os.fstat(file.fileno()))] = blocks
        return blocks

    def block(self, name: str, index: int) -> bytes:
        with open_to_read(self.path(name)) as file:
            file.seek(index * BLOCK)
            return file.read(BLOCK) or b""

    def remove(self, name: str) -> None:
        """A folder must be empty by now."""
        path = self.path(name)
        (os.rmdir if stat.S_ISDIR(os.lstat(path).st_mode) else os.unlink)(path)

    def make(self, name: str, kind: str, mode: int, mtime_ns: int, target: str) -> None:
        """A file must have been written by now."""
        path = self.path(name)
        if kind == "link":
            os.symlink(target.encode("latin-1"), path)
        elif kind == "hard_link":
            os.link(self.path(target), path)
        else:
            if kind == "folder":
                os.makedirs(path, exist_ok=True)
            elif kind == "pipe":
                os.mkfifo(path)
            else:
                os.utime(path, ns=(mtime_ns, mtime_ns))
            os.chmod(path, mode)


def _children(
    folder: str, path: str, entries: dict[str, dict[str, Any]]
) -> list[tuple[str, str, os.stat_result]]:
    children = []
    try:
        device = os.lstat(path).st_dev
        for name in sorted(os.listdir(path)):
            with suppress(FileNotFoundError):
                found = os.lstat(child := os.path.join(path, name))
                if found.st_dev == device or not stat.S_ISDIR(found.st_mode):  # a mount is the host's
                    children.append((f"{folder}/{_name(name)}", child, found))
    except OSError:
        if folder in entries:
            entries[folder] = {"kind": "other"}
    return children


def _name(path: str) -> str:
    return os.fsencode(path).decode("latin-1")


def _version(found: os.stat_result) -> tuple[int, ...]:
    return found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_atime_ns
