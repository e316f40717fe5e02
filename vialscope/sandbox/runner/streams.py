"""Two-way streams between the sandbox and the host: relayed connections, and a user's shell."""

from __future__ import annotations

import fcntl
import os
import socket
import struct
import termios
from contextlib import suppress

from vialscope.sandbox.runner.commands import exit_code
from vialscope.sandbox.runner.event_loop import EventLoop, PendingRequest
from vialscope.sandbox.runner.frames import ACK, CHUNK, COUNT, DATA, END, OPENED, RESIZE, SIZE, WINDOW
from vialscope.sandbox.runner.processes import Processes


class Stream(PendingRequest):
    """Copies between an exchange and two descriptors, never more than a window ahead of the host."""

    def __init__(self, loop: EventLoop, exchange: int, source: int, sink: int) -> None:
        self._loop, self._exchange, self._source, self._sink = loop, exchange, source, sink
        self._credit = WINDOW
        self._unwritten = bytearray()
        self._reading = self._writing = True
        self._host_ended = False
        os.set_blocking(source, False)
        os.set_blocking(sink, False)
        loop.on_readable(source, self._read)
        loop.pending[exchange] = self

    def receive(self, kind: int, payload: bytes) -> None:
        if kind == ACK:
            self._credit += COUNT.unpack(payload)[0]
            if self._reading:
                self._loop.on_readable(self._source, self._read)
        elif kind in (DATA, END) and self._writing:
            self._unwritten += payload
            self._host_ended = kind == END
            self._loop.on_writable(self._sink, self._write)

    def _read(self) -> None:
        try:
            data = os.read(self._source, min(CHUNK, self._credit))
        except BlockingIOError:
            raise
        except OSError:
            data = b""
        if not data:
            self._stop_reading()
            self._loop.send(END, self._exchange)
            return
        self._loop.send(DATA, self._exchange, data)
        self._credit -= len(data)
        if not self._credit:
            self._loop.forget(self._source)

    def _write(self) -> None:
        try:
            written = os.write(self._sink, self._unwritten) if self._unwritten else 0
        except BlockingIOError:
            raise
        except OSError:
            self._write_failed()
            return
        del self._unwritten[:written]
        self._loop.send(ACK, self._exchange, COUNT.pack(written))
        if not self._unwritten:
            self._loop.forget(self._sink)
            if self._host_ended:
                self._stop_writing()

    def _write_failed(self) -> None:
        self._stop_writing()

    def _stop_reading(self) -> None:
        if self._reading:
            self._reading = False
            self._loop.close(self._source)

    def _stop_writing(self) -> None:
        if self._writing:
            self._writing = False
            self._loop.close(self._sink)

    def drop(self) -> None:
        self._stop_reading()
        self._stop_writing()


class RelayedConnection(Stream):
    def __init__(self, loop: EventLoop, exchange: int, connection: socket.socket) -> None:
        self._socket = connection
        with suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        super().__init__(loop, exchange, os.dup(connection.fileno()), os.dup(connection.fileno()))
        loop.send(OPENED, exchange)

    def _write_failed(self) -> None:
        self.drop()

    def _stop_reading(self) -> None:
        super()._stop_reading()
        self._finish_if_closed()

    def _stop_writing(self) -> None:
        super()._stop_writing()
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)
        self._finish_if_closed()

    def _finish_if_closed(self) -> None:
        if not self._reading and not self._writing and self._socket.fileno() >= 0:
            self._socket.close()
            self._loop.finish(self._exchange)


class Acceptor(PendingRequest):
    """Waits for one connection, which then takes over the exchange."""

    def __init__(self, loop: EventLoop, exchange: int, listener: socket.socket) -> None:
        self._loop, self._exchange, self._listener = loop, exchange, listener
        loop.on_readable(listener.fileno(), self._accept)
        loop.pending[exchange] = self

    def _accept(self) -> None:
        with suppress(ConnectionError):
            connection, _ = self._listener.accept()
            self.drop()
            RelayedConnection(self._loop, self._exchange, connection)

    def drop(self) -> None:
        self._loop.forget(self._listener.fileno())


def listen() -> socket.socket:
    listener = socket.socket()
    listener.bind(("127.0.0.1", 0))
    listener.listen(128)
    listener.setblocking(False)
    return listener


class Shell(Stream):
    """A shell for a person: on a terminal of the given size or, with no size, on pipes."""

    def __init__(
        self,
        loop: EventLoop,
        exchange: int,
        processes: Processes,
        size: list[int] | None,
        env: dict[str, str],
    ) -> None:
        self._status: int | None = None
        if size:
            source, stdin = os.openpty()
            sink, stdout = os.dup(source), os.dup(stdin)
        else:
            (source, stdout), (stdin, sink) = os.pipe(), os.pipe()
        super().__init__(loop, exchange, source, sink)
        if size:
            self._resize(*size)
        arguments = [b"--norc", b"--noprofile"] if processes.shell == "bash" else []
        loop.children[processes.spawn(arguments, env, stdin, stdout)] = self._ended
        os.close(stdin)
        os.close(stdout)

    def receive(self, kind: int, payload: bytes) -> None:
        if kind == RESIZE and self._reading:
            self._resize(*SIZE.unpack(payload))
        super().receive(kind, payload)
        self._finish_if_drained()

    def _resize(self, rows: int, columns: int) -> None:
        fcntl.ioctl(self._source, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def _ended(self, status: int) -> None:
        self._status = status
        self._last_reads = 64  # a background job may write for ever
        self._finish_if_drained()

    def _finish_if_drained(self) -> None:
        if self._status is None:
            return
        with suppress(BlockingIOError):
            while self._reading and self._last_reads:
                if not self._credit:
                    return
                self._last_reads -= 1
                self._read()
        self.drop()
        self._loop.finish(self._exchange, exit_code=exit_code(self._status))
