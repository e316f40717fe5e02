"""Files in the sandbox. Nothing here may block, whatever the agent has put at a path."""

from __future__ import annotations

import io
import os
import stat
from contextlib import suppress

from vialscope.sandbox.runner.event_loop import EventLoop, PendingRequest
from vialscope.sandbox.runner.frames import DATA, END

_KINDS = {stat.S_IFDIR: "a folder", stat.S_IFLNK: "a symbolic link", stat.S_IFIFO: "a named pipe"}
_MAX_FOLDERS = 10_000
_LONGEST_PATH = 1024


def _require_regular(mode: int) -> None:
    if not stat.S_ISREG(mode):
        raise OSError(0, f"it is {_KINDS.get(stat.S_IFMT(mode), 'a device or socket')}, not a regular file")


def open_to_read(path: str, follow_links: bool = False) -> io.BufferedReader:
    return open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | (0 if follow_links else os.O_NOFOLLOW)), "rb")


def read(path: str, max_bytes: int, follow_links: bool) -> bytes:
    _require_regular(os.stat(path, follow_symlinks=follow_links).st_mode)
    with open_to_read(path, follow_links) as file:
        found = os.fstat(file.fileno())
        _require_regular(found.st_mode)  # again, as a background job may have swapped it
        if found.st_size > max_bytes:
            raise OSError(0, f"it holds {found.st_size:,} bytes, and the limit is {max_bytes:,}")
        return file.read(found.st_size) or b""


def listing(root: str, limit: int) -> bytes:
    """Sizes and paths, each ended by NUL. Shallow files come first, so a deep tree can't crowd them out."""
    found: list[bytes] = []
    folders = [""]
    for folder in folders:
        with suppress(OSError):
            for entry in sorted(os.scandir(os.path.join(root, folder)), key=lambda entry: entry.name):
                if len(found) >= limit:
                    return b"".join(found)
                path = os.path.join(folder, entry.name)
                with suppress(OSError, UnicodeEncodeError):
                    if len(path.encode()) > _LONGEST_PATH:
                        continue
                    if entry.is_file(follow_symlinks=False):
                        found.append(f"{entry.stat(follow_symlinks=False).st_size} {path}\0".encode())
                    elif entry.is_dir(follow_symlinks=False) and len(folders) < _MAX_FOLDERS:
                        folders.append(path)
    return b"".join(found)


class Upload(PendingRequest):
    def __init__(self, loop: EventLoop, exchange: int, path: str) -> None:
        self._loop, self._exchange = loop, exchange
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with suppress(FileNotFoundError):
            _require_regular(os.lstat(path).st_mode)
        self._fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NONBLOCK | os.O_NOFOLLOW, 0o644)
        loop.pending[exchange] = self

    def receive(self, kind: int, payload: bytes) -> None:
        while kind == DATA and payload:
            payload = payload[os.write(self._fd, payload) :]
        if kind == END:
            self.drop()
            self._loop.finish(self._exchange)

    def drop(self) -> None:
        os.close(self._fd)


def copy_tree(source: str, target: str) -> None:
    for folder, _, names in os.walk(source):
        os.makedirs(target + folder[len(source) :], exist_ok=True)
        for name in names:
            path = os.path.join(folder, name)
            with open(path, "rb") as original, open(target + path[len(source) :], "wb") as copy:
                copy.write(original.read())
