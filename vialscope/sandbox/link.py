"""The host's end of the frames. It believes nothing that the runner says, and bounds all that it keeps."""

import asyncio
import itertools
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from vialscope.sandbox import wire
from vialscope.sandbox.launch import Pipe
from vialscope.sandbox.protocol import SandboxError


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

    def __init__(self, link: "Link", number: int, allowance: int) -> None:
        self._link, self.number, self._allowance = link, number, allowance
        self._data = bytearray()
        self._credit = wire.WINDOW
        self._changed = asyncio.Event()
        self._ended = self._opened = False
        self.outcome: RunnerOutcome | None = None
        self.on_tick: Callable[[float], None] = lambda seconds: None

    def take(self, kind: int, payload: bytes) -> None:
        if kind == wire.DATA and len(payload) <= self._allowance:
            self._allowance -= len(payload)
            self._data += payload
        elif kind == wire.ACK and len(payload) == wire.COUNT.size:
            self._credit = min(wire.WINDOW, self._credit + wire.COUNT.unpack(payload)[0])
        elif kind == wire.TICK and len(payload) == wire.SECONDS.size:
            self.on_tick(max(0.0, wire.SECONDS.unpack(payload)[0]))
        elif kind == wire.END:
            self._ended = True
        elif kind == wire.OPENED:
            self._opened = True
        elif kind == wire.DONE:
            self.outcome = RunnerOutcome.model_validate_json(payload)
        else:
            raise wire.FramingError(f"an unasked-for frame of kind {kind} and {len(payload)} bytes")
        self.wake()

    def wake(self) -> None:
        self._changed.set()

    async def _until(self, condition: Callable[[], object]) -> None:
        while self.outcome is None and not condition():
            self._link.require_alive()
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
        await self._link.send(wire.encode(kind, self.number, payload))

    async def read(self) -> bytes:
        """The next part of a stream, or nothing at its end."""
        await self._until(lambda: self._data or self._ended)
        data = bytes(self._data)
        self._data.clear()
        if data and self.outcome is None:
            self._allowance += len(data)
            await self.send(wire.ACK, wire.COUNT.pack(len(data)))
        return data

    async def write(self, data: bytes) -> None:
        """Add at most `wire.CHUNK` bytes to a stream, once the runner has room."""
        await self._until(lambda: self._credit >= len(data))
        self._credit -= len(data)
        await self.send(wire.DATA, data)


class Link:
    def __init__(self, pipe: Pipe) -> None:
        self._pipe = pipe
        self._numbers = itertools.count(1)
        self.greeting = Exchange(self, 0, 0)
        self._exchanges = {0: self.greeting}
        self._outbox: asyncio.Queue[bytes] = asyncio.Queue()
        self._flushed = asyncio.Event()
        self._failure: str | None = None
        self._closing: asyncio.Task[None] | None = None
        self._tasks = [asyncio.create_task(self._receive()), asyncio.create_task(self._transmit())]

    def require_alive(self) -> None:
        if self._failure is not None:
            raise SandboxError(self._failure)

    async def send(self, data: bytes) -> None:
        """One task does all the writing, so that a caller who is cancelled can't leave half a frame."""
        while self._outbox.qsize() > wire.WINDOW // wire.CHUNK and self._failure is None:
            self._flushed.clear()
            await self._flushed.wait()
        self.require_alive()
        self._outbox.put_nowait(data)

    @asynccontextmanager
    async def request(
        self, operation: str, allowance: int = 0, **arguments: object
    ) -> AsyncIterator[Exchange]:
        exchange = Exchange(self, next(self._numbers), allowance)
        self._exchanges[exchange.number] = exchange
        try:
            await exchange.send(wire.REQUEST, json.dumps({"operation": operation, **arguments}).encode())
            yield exchange
        finally:
            del self._exchanges[exchange.number]
            if exchange.outcome is None:
                self._outbox.put_nowait(wire.encode(wire.DROP, exchange.number))

    async def _transmit(self) -> None:
        with suppress(OSError):  # the receiver finds out too, and learns why
            while True:
                frames = [await self._outbox.get()]
                frames += [self._outbox.get_nowait() for _ in range(self._outbox.qsize())]
                self._flushed.set()
                await self._pipe.send(b"".join(frames))

    async def _receive(self) -> None:
        decoder = wire.Decoder(wire.CHUNK)
        reason = "The sandbox died."
        try:
            while data := await self._pipe.receive():
                for kind, number, payload in decoder.feed(data):
                    # Frames may still be under way for a request that was given up.
                    if exchange := self._exchanges.get(number):
                        exchange.take(kind, payload)
                await asyncio.sleep(0)  # a sandbox that floods us must not hold up the others
        except wire.FramingError as error:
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
        complaint = ""
        try:
            await asyncio.wait(self._tasks)
            complaint = await self._pipe.close()
        finally:
            self._failure = f"{reason} {complaint}".strip()
            self._flushed.set()
            for exchange in self._exchanges.values():
                exchange.wake()

    async def close(self, reason: str = "The sandbox was closed.") -> None:
        await asyncio.shield(self._begin_closing(reason))
