"""Requests to the runner, many at once over one pipe. All that it sends is checked and bounded in size."""

import asyncio
import itertools
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from vialscope.sandbox.client.bootstrap import RunnerSettings
from vialscope.sandbox.client.pipes import Pipe
from vialscope.sandbox.errors import SandboxError, SandboxFileError
from vialscope.sandbox.runner import frames
from vialscope.stopwatch import Stopwatch

MAX_SILENCE_S = 60.0  # for what a healthy runner does at once, on a machine that may be overloaded
_SLOWEST_BYTES_PER_S = 1e6  # a remote engine may be a slow line away


class RunnerOutcome(BaseModel):
    """Whatever a DONE frame may say; each operation reads its own part."""

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid")

    error: str | None = Field(default=None, max_length=1000)
    missing: bool = False
    port: int = Field(default=0, ge=0, le=65535)
    exit_code: int = Field(default=0, ge=0, le=255)
    printed: int = Field(default=0, ge=0, lt=2**63)
    timed_out: bool = False
    background: bool = False
    out_of_memory: bool = False
    out_of_processes: bool = False
    out_of_disk: bool = False


class Exchange:
    """One request. The runner may send it `allowance` bytes, and more only as `read` passes them on."""

    def __init__(self, runner: "RunnerConnection", number: int, allowance: int) -> None:
        self._runner, self.number, self._allowance = runner, number, allowance
        self._data = bytearray()
        self._credit = frames.WINDOW
        self._changed = asyncio.Event()
        self._ended = self._opened = False
        self.outcome: RunnerOutcome | None = None
        self.on_tick: Callable[[float], None] = lambda seconds: None

    def receive(self, kind: int, payload: bytes) -> None:
        if kind == frames.DATA and len(payload) <= self._allowance:
            self._allowance -= len(payload)
            self._data += payload
        elif kind == frames.ACK and len(payload) == frames.COUNT.size:
            self._credit = min(frames.WINDOW, self._credit + frames.COUNT.unpack(payload)[0])
        elif kind == frames.TICK and len(payload) == frames.SECONDS.size:
            self.on_tick(max(0.0, frames.SECONDS.unpack(payload)[0]))
        elif kind == frames.END:
            self._ended = True
        elif kind == frames.OPENED:
            self._opened = True
        elif kind == frames.DONE:
            self.outcome = RunnerOutcome.model_validate_json(payload)
        else:
            raise frames.FramingError(f"an unasked-for frame of kind {kind} and {len(payload)} bytes")
        self.wake()

    def wake(self) -> None:
        self._changed.set()

    async def _until(self, condition: Callable[[], object]) -> None:
        while self.outcome is None and not condition():
            self._runner.raise_if_closed()
            self._changed.clear()
            await self._changed.wait()

    async def finished(self) -> RunnerOutcome:
        await self._until(lambda: False)
        assert self.outcome
        return self.outcome

    async def result(self) -> tuple[RunnerOutcome, bytes]:
        return await self.finished(), bytes(self._data)

    async def opened(self) -> bool:
        await self._until(lambda: self._opened)
        return self._opened

    async def send(self, kind: int, payload: bytes = b"") -> None:
        await self._runner.send(frames.encode(kind, self.number, payload))

    async def read(self) -> bytes:
        """The next part of a stream, or nothing at its end."""
        await self._until(lambda: self._data or self._ended)
        data = bytes(self._data)
        self._data.clear()
        if data and self.outcome is None:
            self._allowance += len(data)
            await self.send(frames.ACK, frames.COUNT.pack(len(data)))
        return data

    async def write(self, data: bytes) -> None:
        """Add at most `frames.CHUNK` bytes to a stream, once the runner has room."""
        await self._until(lambda: self._credit >= len(data))
        self._credit -= len(data)
        await self.send(frames.DATA, data)


class RunnerConnection:
    def __init__(self, pipe: Pipe, task_dir: str) -> None:
        self.task_dir = task_dir
        self._pipe = pipe
        self._numbers = itertools.count(1)
        self._exchanges = {0: Exchange(self, 0, 0)}  # the runner finishes this one once it has started
        self._outbox: asyncio.Queue[bytes] = asyncio.Queue()
        self._flushed = asyncio.Event()
        self._failure: str | None = None
        self._closing: asyncio.Task[None] | None = None
        self._tasks = [asyncio.create_task(self._receive()), asyncio.create_task(self._transmit())]

    @classmethod
    async def open(cls, pipe: Pipe, settings: RunnerSettings) -> Self:
        runner = cls(pipe, settings.task_dir)
        try:
            async with runner.watchdog():
                await runner.send(settings.program())
                await runner._exchanges[0].finished()
        except BaseException:
            await runner.close()
            raise
        return runner

    async def call(
        self, operation: str, allowance: int = 0, **arguments: object
    ) -> tuple[RunnerOutcome, bytes]:
        """One of the runner's `do_` methods, which may send back `allowance` bytes."""
        transfer_s = allowance / _SLOWEST_BYTES_PER_S
        async with self.watchdog(transfer_s), self.request(operation, allowance, **arguments) as exchange:
            return await exchange.result()

    @asynccontextmanager
    async def upload(self, operation: str, path: str) -> AsyncIterator[Callable[[bytes], Awaitable[None]]]:
        """Yields a function that adds bytes to the file."""
        async with self.watchdog() as reset_watchdog, self.request(operation, path=path) as exchange:

            async def send(data: bytes) -> None:
                for start in range(0, len(data), frames.CHUNK):
                    await exchange.send(frames.DATA, data[start : start + frames.CHUNK])
                    reset_watchdog()

            yield send
            await exchange.send(frames.END)
            outcome = await exchange.finished()
        if outcome.error is not None:
            raise SandboxFileError(f"{path} can't be written: {outcome.error}.")

    @asynccontextmanager
    async def watchdog(self, extra_s: float = 0) -> AsyncIterator[Callable[[], None]]:
        """Closes a sandbox that keeps the block waiting too long. Yields a function to restart the wait."""
        silence = Stopwatch()
        try:
            async with silence.timeout(MAX_SILENCE_S + extra_s):
                yield lambda: silence.refund(silence.used_s)
        except TimeoutError:
            await self.close("The sandbox stopped answering.")
            self.raise_if_closed()

    def raise_if_closed(self) -> None:
        if self._failure is not None:
            raise SandboxError(self._failure)

    async def send(self, data: bytes) -> None:
        """One task does all the writing, so that a caller who is cancelled can't leave half a frame."""
        while self._outbox.qsize() > frames.WINDOW // frames.CHUNK and self._failure is None:
            self._flushed.clear()
            await self._flushed.wait()
        self.raise_if_closed()
        self._outbox.put_nowait(data)

    @asynccontextmanager
    async def request(
        self, operation: str, allowance: int = 0, **arguments: object
    ) -> AsyncIterator[Exchange]:
        exchange = Exchange(self, next(self._numbers), allowance)
        self._exchanges[exchange.number] = exchange
        try:
            await exchange.send(frames.REQUEST, json.dumps({"operation": operation, **arguments}).encode())
            yield exchange
        finally:
            del self._exchanges[exchange.number]
            if exchange.outcome is None:
                self._outbox.put_nowait(frames.encode(frames.DROP, exchange.number))

    async def _transmit(self) -> None:
        with suppress(OSError):  # the receiver finds out too, and learns why
            while True:
                batch = [await self._outbox.get()]
                batch += [self._outbox.get_nowait() for _ in range(self._outbox.qsize())]
                self._flushed.set()
                await self._pipe.send(b"".join(batch))

    async def _receive(self) -> None:
        decoder = frames.Decoder(frames.CHUNK)
        reason = "The sandbox died."
        try:
            while data := await self._pipe.receive():
                for kind, number, payload in decoder.feed(data):
                    # Frames may still be under way for a request that was given up.
                    if exchange := self._exchanges.get(number):
                        exchange.receive(kind, payload)
                await asyncio.sleep(0)  # a sandbox that floods us must not hold up the others
        except frames.FramingError as error:
            reason = f"The sandbox broke the protocol with {error}."
        except ValidationError:
            reason = "The sandbox broke the protocol with a malformed reply."
        except OSError as error:
            reason = f"The connection to the sandbox was lost: {error}."
        self._begin_closing(reason)

    def _begin_closing(self, reason: str) -> asyncio.Task[None]:
        self._closing = self._closing or asyncio.create_task(self._close(reason))
        return self._closing

    async def _close(self, reason: str) -> None:
        for task in self._tasks:
            task.cancel()
        stderr = ""
        try:
            await asyncio.wait(self._tasks)
            stderr = await self._pipe.close()
        finally:
            self._failure = f"{reason} {stderr}".strip()
            self._flushed.set()
            for exchange in self._exchanges.values():
                exchange.wake()

    async def close(self, reason: str = "The sandbox was closed.") -> None:
        await asyncio.shield(self._begin_closing(reason))


async def cancel_all(*tasks: asyncio.Task[object]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
