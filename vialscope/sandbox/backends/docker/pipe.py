"""The stdin and stdout of an attached container."""

import asyncio
import select
import socket
import struct
import threading
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from typing import Any

from vialscope.sandbox.client.pipes import MAX_STDERR_BYTES
from vialscope.sandbox.runner.frames import CHUNK

_HEADER = struct.Struct(">BxxxI")  # the engine's own framing: stream, length
_STDOUT = 1


class ContainerPipe:
    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        remove: Callable[[], Awaitable[None]],
    ) -> None:
        self._reader, self._writer, self._remove = reader, writer, remove
        self._stderr = b""

    async def send(self, data: bytes) -> None:
        if self._writer.is_closing():
            raise BrokenPipeError
        self._writer.write(data)
        await self._writer.drain()

    async def receive(self) -> bytes:
        with suppress(asyncio.IncompleteReadError):
            while True:
                stream, length = _HEADER.unpack(await self._reader.readexactly(_HEADER.size))
                data = await self._reader.readexactly(length)
                if stream != _STDOUT:
                    self._stderr = (self._stderr + data)[-MAX_STDERR_BYTES:]
                elif data:
                    return data
        return b""

    async def close(self) -> str:
        self._writer.transport.abort()
        await self._remove()
        return self._stderr.decode(errors="replace")


def plain_socket(attached: Any) -> socket.socket:
    """Take over what the SDK's `attach_socket` returned, as a socket that asyncio can use."""
    if isinstance(attached, socket.SocketIO):
        with closing(attached._response):  # type: ignore[attr-defined]
            return socket.socket(fileno=socket.dup(attached.fileno()))
    ours, theirs = socket.socketpair()
    threading.Thread(target=_bridge, args=(attached, theirs), daemon=True).start()
    return ours


def _bridge(tunnel: Any, plain: socket.socket) -> None:
    """Copy to and from a TLS or SSH connection, which only one thread at a time may use."""
    with suppress(OSError, EOFError), closing(tunnel._response), closing(tunnel), plain:
        while True:
            source = select.select([tunnel, plain], [], [])[0][-1]
            if not (data := source.recv(CHUNK)):
                return
            (plain if source is tunnel else tunnel).sendall(data)
