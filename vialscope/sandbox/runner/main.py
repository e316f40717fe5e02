"""Takes the host's requests from stdin until it closes, then ends everything in the sandbox."""

from __future__ import annotations

import fcntl
import json
import os

from vialscope.sandbox.runner.commands import RunningCommand
from vialscope.sandbox.runner.event_loop import EventLoop
from vialscope.sandbox.runner.files import Upload, copy_tree, listing, read
from vialscope.sandbox.runner.frames import CHUNK, DROP, MAX_REQUEST, REQUEST, Decoder
from vialscope.sandbox.runner.processes import Processes, protect_runner
from vialscope.sandbox.runner.streams import Acceptor, Shell, listen
from vialscope.sandbox.runner.tree import WritableTree

TYPE_CHECKING = False  # saves importing typing
if TYPE_CHECKING:
    import socket
    from typing import Any

_HOME_SEED = "/usr/share/vialscope/home"


class Runner:
    """Each `do_` method is an operation that a request can name."""

    def __init__(self, processes: Processes, tree: WritableTree) -> None:
        self._processes, self._tree = processes, tree
        self._loop = EventLoop()
        self._decoder = Decoder(MAX_REQUEST)
        self._listeners: dict[int, socket.socket] = {}
        self._stdin_is_open = True

    def serve(self) -> None:
        self._loop.on_readable(0, self._read)
        self._loop.finish(0)
        while self._stdin_is_open:
            self._loop.run_once()

    def _read(self) -> None:
        data = os.read(0, CHUNK)
        self._stdin_is_open = bool(data)
        for kind, exchange, payload in self._decoder.feed(data):
            try:
                self._receive(kind, exchange, payload)
            except (OSError, ValueError) as error:
                self._receive(DROP, exchange, b"")
                missing = isinstance(error, (FileNotFoundError, NotADirectoryError))
                self._loop.finish(
                    exchange, error=getattr(error, "strerror", None) or str(error), missing=missing
                )

    def _receive(self, kind: int, exchange: int, payload: bytes) -> None:
        if kind == REQUEST:
            request = json.loads(payload)
            getattr(self, f"do_{request.pop('operation')}")(exchange, **request)
        elif exchange in self._loop.pending:
            if kind == DROP:
                self._loop.pending.pop(exchange).drop()
            else:
                self._loop.pending[exchange].receive(kind, payload)

    def _resolve(self, path: str) -> str:
        return os.path.join(self._processes.task_dir, path)

    def do_ping(self, exchange: int) -> None:
        self._loop.finish(exchange)

    def do_run(self, exchange: int, **request: Any) -> None:
        RunningCommand(self._loop, exchange, self._processes, **request)

    def do_read(self, exchange: int, path: str, max_bytes: int, follow_links: bool) -> None:
        self._loop.finish(exchange, read(self._resolve(path), max_bytes, follow_links))

    def do_write(self, exchange: int, path: str) -> None:
        Upload(self._loop, exchange, self._resolve(path))

    def do_list(self, exchange: int, limit: int) -> None:
        self._loop.finish(exchange, listing(self._processes.task_dir, limit))

    def do_scan(self, exchange: int, skipped: list[str]) -> None:
        running = set(self._loop.children)
        found = {
            "entries": self._tree.entries(skipped),
            "jobs": self._processes.background_jobs(running),
            "mid_command": bool(running),
        }
        self._loop.finish(exchange, json.dumps(found).encode())

    def do_read_block(self, exchange: int, name: str, index: int) -> None:
        self._loop.finish(exchange, self._tree.block(name, index))

    def do_write_blocks(self, exchange: int, path: str) -> None:
        Upload(self._loop, exchange, self._tree.path(path))

    def do_make_entry(self, exchange: int, **request: Any) -> None:
        self._tree.make(**request)
        self._loop.finish(exchange)

    def do_remove_entry(self, exchange: int, name: str) -> None:
        self._tree.remove(name)
        self._loop.finish(exchange)

    def do_listen(self, exchange: int) -> None:
        listener = listen()
        port = listener.getsockname()[1]
        self._listeners[port] = listener
        self._loop.finish(exchange, port=port)

    def do_accept(self, exchange: int, port: int) -> None:
        Acceptor(self._loop, exchange, self._listeners[port])

    def do_shell(self, exchange: int, size: list[int] | None, env: dict[str, str]) -> None:
        Shell(self._loop, exchange, self._processes, size, env)


def main(
    task_dir: str, env: dict[str, str], rlimits: dict[str, int], scratch: str | None, cpus: float
) -> None:
    protect_runner()
    processes = Processes(task_dir, env, rlimits, cpus)
    roots = {"task": task_dir, "home": env["HOME"], "tmp": env.get("TMPDIR", "/tmp")}
    try:
        if scratch:
            fcntl.flock(os.open(scratch, os.O_RDONLY), fcntl.LOCK_SH)  # until it has been removed
        else:
            roots["shm"] = "/dev/shm"
        copy_tree(_HOME_SEED, env["HOME"])
        Runner(processes, WritableTree(roots)).serve()
    finally:
        processes.kill(set())
        if scratch:
            import shutil

            shutil.rmtree(scratch, ignore_errors=True)
