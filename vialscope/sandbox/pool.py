"""Sandboxes started ahead of need and torn down behind it, so that an attempt waits for neither."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Self

from vialscope.sandbox.backends.base import Backend
from vialscope.sandbox.errors import SandboxError
from vialscope.sandbox.sandbox import Sandbox


class SandboxPool:
    """Lends each sandbox once. `size` bounds those in use; `expected` is how many more will be asked for."""

    def __init__(self, backend: Backend, size: int, expected: int, *, most_ahead: int | None = None) -> None:
        self._backend = backend
        self._capacity = backend.capacity()
        self.size = max(1, min(size, self._capacity))
        self._most_ahead = self.size if most_ahead is None else min(most_ahead, self.size)
        self._expected = expected
        self._slots = asyncio.Semaphore(self.size)
        self._starting: set[asyncio.Task[Sandbox]] = set()
        self._warm: deque[Sandbox] = deque()
        self._in_use: set[Sandbox] = set()
        self._closing: set[asyncio.Task[None]] = set()
        self._waiting: deque[asyncio.Future[Sandbox]] = deque()
        self._open = False

    async def __aenter__(self) -> Self:
        self._open = True
        self._top_up()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._open = False
        for task in self._starting:
            task.cancel()
        while self._waiting:
            self._fail_one(SandboxError("The pool of sandboxes was closed."))
        for sandbox in [*self._warm, *self._in_use]:
            self._discard(sandbox)
        self._warm.clear()
        while self._starting or self._closing:
            await asyncio.wait([*self._starting, *self._closing])

    def expect(self, more: int) -> None:
        """Adjust how many more sandboxes will be asked for; `more` may be negative."""
        self._expected = max(0, self._expected + more)
        while len(self._warm) > self._expected:
            self._discard(self._warm.pop())
        self._top_up()

    @asynccontextmanager
    async def sandbox(self) -> AsyncIterator[Sandbox]:
        async with self._slots:
            self._expected = max(0, self._expected - 1)
            sandbox = await self._take()
            try:
                yield sandbox
            finally:
                self._discard(sandbox)
                self._top_up()

    async def _take(self) -> Sandbox:
        if not self._open:
            raise SandboxError("The pool of sandboxes is closed.")
        while self._warm:
            sandbox = self._warm.popleft()
            self._in_use.add(sandbox)
            alive = False
            try:
                alive = await sandbox.responds()
            finally:
                if not alive:
                    self._discard(sandbox)
            if alive:
                self._top_up()
                return sandbox
        return await self._wait_for_a_start()

    async def _wait_for_a_start(self) -> Sandbox:
        """Take whichever sandbox is ready first: on a cluster, one start may be held up for long."""
        waiter: asyncio.Future[Sandbox] = asyncio.get_running_loop().create_future()
        self._waiting.append(waiter)
        self._top_up()
        try:
            return await waiter
        except asyncio.CancelledError:
            with suppress(ValueError):
                self._waiting.remove(waiter)
            if waiter.done() and not waiter.cancelled() and waiter.exception() is None:
                self._discard(waiter.result())
            raise

    def _wanted_warm(self) -> int:
        return min(self._expected, self._most_ahead)

    def _top_up(self) -> None:
        wanted = min(len(self._waiting) + self._wanted_warm(), self._capacity - len(self._in_use))
        while self._open and len(self._starting) + len(self._warm) < wanted:
            task = asyncio.create_task(self._backend.start())
            self._starting.add(task)
            task.add_done_callback(self._on_started)

    def _on_started(self, task: asyncio.Task[Sandbox]) -> None:
        self._starting.remove(task)
        self._waiting = deque(waiter for waiter in self._waiting if not waiter.done())
        if task.cancelled():
            return
        if error := task.exception():
            # Nothing is started in its place until someone asks, or a broken back end would be hammered.
            if len(self._waiting) > len(self._starting):
                self._fail_one(error)
        elif self._waiting:
            self._in_use.add(task.result())
            self._waiting.popleft().set_result(task.result())
        elif self._open and len(self._warm) < self._wanted_warm():
            self._warm.append(task.result())
        else:
            self._discard(task.result())

    def _fail_one(self, error: BaseException) -> None:
        if not (waiter := self._waiting.popleft()).done():
            waiter.set_exception(error)

    def _discard(self, sandbox: Sandbox) -> None:
        self._in_use.discard(sandbox)
        task = asyncio.create_task(sandbox.close())
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)
