"""A loopback port in the sandbox whose connections come out on the host."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from vialscope.sandbox.client.connection import Exchange, RunnerConnection, cancel_all
from vialscope.sandbox.errors import SandboxError
from vialscope.sandbox.runner import frames

MAX_CONNECTIONS = 64  # further ones wait their turn in the sandbox

Connect = Callable[[], Awaitable[tuple[asyncio.StreamReader, asyncio.StreamWriter]]]


async def serve(runner: RunnerConnection, port: int, connect: Connect) -> None:
    """Relay connections until cancelled, or until the sandbox is gone."""
    slots = asyncio.Semaphore(MAX_CONNECTIONS)

    async def accept_one() -> None:
        with suppress(SandboxError, OSError):
            async with slots, runner.request("accept", frames.WINDOW, port=port) as exchange:
                is_connected = await exchange.opened()
                tasks.create_task(accept_one())
                if is_connected:
                    await _relay(exchange, *await connect())

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(accept_one())


async def _relay(exchange: Exchange, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    to_host = asyncio.create_task(_to_host(exchange, writer))
    to_sandbox = asyncio.create_task(_to_sandbox(exchange, reader))
    try:
        await exchange.finished()
        # The runner is done with the connection, but the end of what it sent may not be passed on yet.
        await asyncio.wait([to_host], timeout=30)
    finally:
        writer.close()
        await cancel_all(to_host, to_sandbox)


async def _to_host(exchange: Exchange, writer: asyncio.StreamWriter) -> None:
    while data := await exchange.read():
        # After the host has hung up the rest is thrown away, so that the sandbox can reach the reply.
        if not writer.is_closing():
            writer.write(data)
            with suppress(OSError):
                await writer.drain()
    with suppress(OSError):
        writer.write_eof()


async def _to_sandbox(exchange: Exchange, reader: asyncio.StreamReader) -> None:
    with suppress(OSError):
        while data := await reader.read(frames.CHUNK):
            await exchange.write(data)
    await exchange.send(frames.END)
