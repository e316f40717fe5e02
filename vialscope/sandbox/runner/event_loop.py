"""The runner's event loop: file descriptors, deadlines, children, and frames to the host."""

from __future__ import annotations

import json
import os
import selectors
import signal
import time
from contextlib import suppress

from vialscope.sandbox.runner.frames import CHUNK, DATA, DONE, encode

TYPE_CHECKING = False  # saves importing typing
if TYPE_CHECKING:
    from collections.abc import Callable

_MAX_REAPED = 4096


class PendingRequest:
    """A request that is not yet done."""

    def receive(self, kind: int, payload: bytes) -> None:
        """A frame for its exchange."""

    def drop(self) -> None:
        """The host has given it up."""


class EventLoop:
    def __init__(self) -> None:
        self.pending: dict[int, PendingRequest] = {}
        self.children: dict[int, Callable[[int], None]] = {}  # pid -> what takes its wait status
        self.deadlines: dict[Callable[[], None], float] = {}
        self._selector = selectors.DefaultSelector()
        self._outbox = bytearray()
        os.set_blocking(1, False)
        woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self.on_readable(woken, lambda: self._on_signal(woken))

    def _on_signal(self, signals: int) -> None:
        os.read(signals, CHUNK)
        self.reap()

    def on_readable(self, fd: int, callback: Callable[[], object]) -> None:
        self.forget(fd)
        self._selector.register(fd, selectors.EVENT_READ, callback)

    def on_writable(self, fd: int, callback: Callable[[], object]) -> None:
        self.forget(fd)
        self._selector.register(fd, selectors.EVENT_WRITE, callback)

    def forget(self, fd: int) -> None:
        if fd in self._selector.get_map():
            self._selector.unregister(fd)

    def close(self, fd: int) -> None:
        self.forget(fd)
        os.close(fd)

    def send(self, kind: int, exchange: int, payload: bytes = b"") -> None:
        if not self._outbox:
            self.on_writable(1, self._flush)
        self._outbox += encode(kind, exchange, payload)

    def finish(self, exchange: int, data: bytes = b"", /, **outcome: object) -> None:
        self.pending.pop(exchange, None)
        for start in range(0, len(data), CHUNK):
            self.send(DATA, exchange, data[start : start + CHUNK])
        self.send(DONE, exchange, json.dumps(outcome).encode())

    def _flush(self) -> None:
        del self._outbox[: os.write(1, self._outbox)]
        if not self._outbox:
            self.forget(1)

    def reap(self) -> None:
        """Collect every child that has ended, adopted orphans too."""
        ended = []
        with suppress(ChildProcessError):
            # Bounded, since a fork bomb has always one more; each of those wakes the loop again.
            for _ in range(_MAX_REAPED):
                pid, status = os.waitpid(-1, os.WNOHANG)
                if not pid:
                    break
                if pid in self.children:
                    ended.append((self.children.pop(pid), status))
        for callback, status in ended:
            callback(status)

    def run_once(self) -> None:
        wait = min(min(self.deadlines.values()) - time.monotonic(), 3600) if self.deadlines else None
        for key, _ in self._selector.select(wait):
            # An earlier callback of this turn may have closed the descriptor.
            if self._selector.get_map().get(key.fd) is key:
                with suppress(BlockingIOError):
                    key.data()
        for callback, deadline in list(self.deadlines.items()):
            if deadline <= time.monotonic():
                del self.deadlines[callback]
                callback()
