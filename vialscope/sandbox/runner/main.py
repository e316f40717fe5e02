"""Takes the host's requests from stdin until it closes, then ends everything in the sandbox."""

from __future__ import annotations

import json
import os

from vialscope.sandbox.runner.commands import Command
from vialscope.sandbox.runner.files import Upload, copy_tree, listing, read
from vialscope.sandbox.runner.loop import Loop
from vialscope.sandbox.runner.processes import Processes, protect_runner
from vialscope.sandbox.runner.streams import Acceptor, Shell, listen
from vialscope.sandbox.wire import CHUNK, DROP, MAX_REQUEST, REQUEST, Decoder

TYPE_CHECKING = False  # saves importing typing
if TYPE_CHECKING:
    import socket
    from typing import Any

_HOME_SEED = "/usr/share/vialscope/home"


class Runner:
    """Each `do_` method is an operation that a request can name."""

    def __init__(self, processes: Processes) -> None:
        self._processes = processes
        self._loop = Loop()
        self._decoder = Decoder(MAX_REQUEST)
        self._listeners: dict[int, socket.socket] = {}
        self._host_is_there = True

    def serve(self) -> None:
        self._loop.on_readable(0, self._read)
        self._loop.finish(0)
        while self._host_is_there:
            self._loop.turn()

    def _read(self) -> None:
        data = os.read(0, CHUNK)
        self._host_is_there = bool(data)
        for kind, channel, payload in self._decoder.feed(data):
            try:
                self._receive(kind, channel, payload)
            except (OSError, ValueError) as error:
                self._receive(DROP, channel, b"")
                missing = isinstance(error, (FileNotFoundError, NotADirectoryError))
                self._loop.finish(
                    channel, error=getattr(error, "strerror", None) or str(error), missing=missing
                )

    def _receive(self, kind: int, channel: int, payload: bytes) -> None:
        if kind == REQUEST:
            request = json.loads(payload)
            getattr(self, f"do_{request.pop('operation')}")(channel, **request)
        elif channel in self._loop.jobs:
            if kind == DROP:
                self._loop.jobs.pop(channel).drop()
            else:
                self._loop.jobs[channel].receive(kind, payload)

    def _resolve(self, path: str) -> str:
        return os.path.join(self._processes.task_dir, path)

    def do_ping(self, channel: int) -> None:
        self._loop.finish(channel)

    def do_run(self, channel: int, **request: Any) -> None:
        Command(self._loop, channel, self._processes, **request)

    def do_read(self, channel: int, path: str, max_bytes: int, follow_links: bool) -> None:
        self._loop.finish(channel, read(self._resolve(path), max_bytes, follow_links))

    def do_write(self, channel: int, path: str) -> None:
        Upload(self._loop, channel, self._resolve(path))

    def do_list(self, channel: int, limit: int) -> None:
        self._loop.finish(channel, listing(self._processes.task_dir, limit))

    def do_listen(self, channel: int) -> None:
        listener = listen()
        port = listener.getsockname()[1]
        self._listeners[port] = listener
        self._loop.finish(channel, port=port)

    def do_accept(self, channel: int, port: int) -> None:
        Acceptor(self._loop, channel, self._listeners[port])

    def do_shell(self, channel: int, size: list[int] | None, env: dict[str, str]) -> None:
        Shell(self._loop, channel, self._processes, size, env)


def main(task_dir: str, env: dict[str, str], rlimits: dict[str, int], scratch: str | None) -> None:
    protect_runner()
    processes = Processes(task_dir, env, rlimits)
    try:
        copy_tree(_HOME_SEED, env["HOME"])
        Runner(processes).serve()
    finally:
        processes.kill(set())
        if scratch:
            import shutil

            shutil.rmtree(scratch, ignore_errors=True)
