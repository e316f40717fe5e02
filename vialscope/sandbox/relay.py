"""A loopback port in the sandbox whose connections come out on the host."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from vialscope.sandbox import wire
from vialscope.sandbox.link import Exchange, Link
from vialscope.sandbox.protocol import Connection, SandboxError

MAX_CONNECTIONS = 64  # further ones wait their turn in the sandbox

Connect = Callable[[], Awaitable[Connection]]


async def serve(link: Link, port: int, connect: Connect) -> None:
    """Carry connections until cancelled, or until the sandbox is gone."""
    room = asyncio.Semaphore(MAX_CONNECTIONS)
    carriers: set[asyncio.Task[None]] = set()
    try:
        while True:
            await room.acquire()
            link.require_alive()
            arrived = asyncio.Event()
            carrier = asyncio.create_task(_accept(link, port, connect, arrived))
            carriers.add(carrier)
            carrier.add_done_callback(carriers.discard)
            carrier.add_done_callback(lambda _: room.release())
            await arrived.wait()
    except SandboxError:
        return
    finally:
        await cancel_all(carriers)


async def cancel_all(tasks: set[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def _accept(link: Link, port: int, connect: Connect, arrived: asyncio.Event) -> None:
    try:
        with suppress(SandboxError, OSError):
            async with link.request("accept", wire.WINDOW, port=port) as exchange:
                if await exchange.opened():
                    arrived.set()
                    await _carry(exchange, *await connect())
    finally:
        arrived.set()


async def _carry(exchange: Exchange, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    to_host = asyncio.create_task(_to_host(exchange, writer))
    to_sandbox = asyncio.create_task(_to_sandbox(exchange, reader))
    try:
        await exchange.finished()
        # The runner is done with the connection, but the end of what it sent may not be passed on yet.
        await asyncio.wait([to_host], timeout=30)
    finally:
        writer.close()
        await cancel_all({to_host, to_sandbox})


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
        while data := await reader.read(wire.CHUNK):
            await exchange.write(data)
    await exchange.send(wire.END)
