"""Joins this process's stdin and stdout to a shell in a sandbox."""

import asyncio
import os
import select
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from vialscope.sandbox.client.connection import Exchange, RunnerConnection, cancel_all
from vialscope.sandbox.errors import SandboxError
from vialscope.sandbox.runner import frames

_POLL_S = 0.1


async def attach(runner: RunnerConnection) -> int:
    stdin = sys.stdin.fileno()
    terminal = os.isatty(stdin)
    size = _size(stdin) if terminal else None
    env = {"TERM": os.environ.get("TERM", "xterm"), "PS1": r"sandbox:\w\$ "} if terminal else {}
    sys.stdout.flush()
    async with runner.request("shell", frames.WINDOW, size=size, env=env) as exchange:
        with _raw(stdin) if terminal else nullcontext():
            forwarding = asyncio.create_task(_forward_input(exchange, stdin, size))
            try:
                while data := await exchange.read():
                    sys.stdout.buffer.write(data)
                    sys.stdout.buffer.flush()
                outcome = await exchange.finished()
            finally:
                await cancel_all(forwarding)
    if outcome.error is not None:
        raise SandboxError(f"The shell did not start: {outcome.error}.")
    return outcome.exit_code


def _size(terminal: int) -> tuple[int, int]:
    columns, rows = os.get_terminal_size(terminal)
    return rows or 24, columns or 80


@contextmanager
def _raw(terminal: int) -> Iterator[None]:
    import termios  # absent on Windows
    import tty

    before = termios.tcgetattr(terminal)
    tty.setraw(terminal, termios.TCSADRAIN)
    try:
        yield
    finally:
        termios.tcsetattr(terminal, termios.TCSADRAIN, before)


async def _forward_input(exchange: Exchange, stdin: int, size: tuple[int, int] | None) -> None:
    while True:
        if size and size != _size(stdin):
            size = _size(stdin)
            await exchange.send(frames.RESIZE, frames.SIZE.pack(*size))
        # The event loop can't watch a regular file, and a thread stuck in read() would outlive the shell.
        if (await asyncio.to_thread(select.select, [stdin], [], [], _POLL_S))[0]:
            if not (data := os.read(stdin, frames.CHUNK)):
                break
            await exchange.write(data)
    await exchange.send(frames.END)
