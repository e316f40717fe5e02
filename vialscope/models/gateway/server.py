"""HTTP with no listening socket: each connection is a socket pair, whose far end a sandbox's relay holds."""

import asyncio
import json
import logging
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web

Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]
Connect = Callable[[], Awaitable[Connection]]

# A sandbox can send any bytes, and aiohttp would print a traceback for each bad request.
_SILENT = logging.Logger("gateway", logging.CRITICAL + 1)


class CallerGoneError(Exception):
    """The program closed its connection."""


class ResponseWriter:
    """The reply to one request."""

    def __init__(self, request: web.BaseRequest) -> None:
        self.response = web.StreamResponse()
        self._request = request

    @property
    def has_begun(self) -> bool:
        return self.response.prepared

    async def write(self, data: bytes, headers: Mapping[str, str], status: int = 200) -> None:
        """The headers and the status count only the first time."""
        try:
            if not self.has_begun:
                self.response.set_status(status)
                self.response.headers.update(headers)
                await self.response.prepare(self._request)
            await self.response.write(data)
        except ConnectionError as error:
            raise CallerGoneError from error

    async def write_json(self, body: Mapping[str, Any], status: int = 200) -> None:
        await self.write(encoded(body), {"content-type": "application/json"}, status)

    def break_off(self) -> None:
        """So that the program can't take a part of a reply for the whole."""
        if self._request.transport:
            self._request.transport.close()


def encoded(body: Mapping[str, Any]) -> bytes:
    return json.dumps(body, separators=(",", ":")).encode()


@asynccontextmanager
async def serving(
    handle: Callable[[web.BaseRequest, ResponseWriter], Awaitable[None]],
) -> AsyncIterator[Connect]:
    """Requests that are still open at the end are cancelled, and waited for."""
    loop = asyncio.get_running_loop()
    handlers: set[asyncio.Task[object]] = set()
    is_open = True

    async def respond(request: web.BaseRequest) -> web.StreamResponse:
        writer, task = ResponseWriter(request), asyncio.current_task()
        assert task
        handlers.add(task)
        try:
            if is_open:
                await handle(request, writer)
            else:
                writer.break_off()
        except CallerGoneError:
            pass
        finally:
            handlers.discard(task)
        return writer.response

    server = web.Server(respond, handler_cancellation=True, access_log=None, logger=_SILENT)

    async def connect() -> Connection:
        if not is_open:
            raise ConnectionRefusedError("the attempt is over")
        ours, theirs = socket.socketpair()
        await loop.connect_accepted_socket(server, ours)
        return await asyncio.open_connection(sock=theirs)

    try:
        yield connect
    finally:
        is_open = False
        for task in handlers:
            task.cancel()
        await asyncio.gather(*handlers, return_exceptions=True)
        for connection in server.connections:
            connection.force_close()
