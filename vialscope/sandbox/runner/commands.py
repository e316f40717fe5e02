"""One shell command, with a deadline and bounded output."""

from __future__ import annotations

import os
import time

from vialscope.sandbox.runner.event_loop import EventLoop, PendingRequest
from vialscope.sandbox.runner.frames import CHUNK, SECONDS, TICK
from vialscope.sandbox.runner.processes import Processes
from vialscope.sandbox.runner.timer import CommandTimer

_LONGEST_ARGUMENT = 100_000  # Linux refuses one of 128 KiB
_JOIN_ARGUMENTS = b'IFS=; eval "unset IFS; set --; $*"'


def _shell_arguments(command: bytes) -> list[bytes]:
    if len(command) <= _LONGEST_ARGUMENT:
        return [b"-c", b"--", command]
    pieces = [command[at : at + _LONGEST_ARGUMENT] for at in range(0, len(command), _LONGEST_ARGUMENT)]
    return [b"-c", _JOIN_ARGUMENTS, b"bash", *pieces]


def exit_code(status: int) -> int:
    return 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


class RunningCommand(PendingRequest):
    refused_forks = 0  # the sandbox's count when its processes were last looked at

    def __init__(
        self,
        loop: EventLoop,
        exchange: int,
        processes: Processes,
        command: str,
        deadline_s: float,
        env: dict[str, str],
        max_output: int,
    ) -> None:
        self._loop, self._exchange, self._processes = loop, exchange, processes
        self._head, self._tail = bytearray(), bytearray()
        self._head_room, self._tail_room = max_output - max_output // 2, max_output // 2
        self._printed = 0
        self._timed_out = self._killed_all = self._output_ended = False
        self._memory_kills = processes.memory_kills()
        self._kill_all_if_out_of_processes()
        self._older_sessions = set(processes.descendants().values())
        self._timer = CommandTimer(processes, deadline_s)
        self._output, sink = os.pipe()
        nothing = os.open(os.devnull, os.O_RDONLY)
        try:
            self._pid = self._spawn(_shell_arguments(command.encode()), env, nothing, sink)
        except OSError:
            os.close(self._output)
            raise
        finally:
            os.close(nothing)
            os.close(sink)
        os.set_blocking(self._output, False)
        loop.on_readable(self._output, self._read)
        loop.children[self._pid] = self._ended
        loop.deadlines[self._tick] = time.monotonic() + self._timer.next_tick_s
        loop.pending[exchange] = self

    def _spawn(self, arguments: list[bytes], env: dict[str, str], stdin: int, stdout: int) -> int:
        for _ in range(100 if self._processes.is_pid_1 else 0):
            try:
                return self._processes.spawn(arguments, env, stdin, stdout)
            except (BlockingIOError, MemoryError):
                self._kill_all()
                time.sleep(0.05)
                self._loop.reap()
        return self._processes.spawn(arguments, env, stdin, stdout)

    def _kill_all_if_out_of_processes(self) -> None:
        """Processes that ran into the limit would starve every later command."""
        if self._processes.refused_forks() > RunningCommand.refused_forks and not self._loop.children:
            self._kill_all()
            for _ in range(200):  # the dying still count against the limit, and may yet be refused
                if not self._processes.descendants():
                    break
                time.sleep(0.01)
            self._loop.reap()
            RunningCommand.refused_forks = self._processes.refused_forks()

    def _kill_all(self) -> None:
        self._killed_all = True
        self._processes.kill(set())

    def _read(self) -> None:
        data = os.read(self._output, CHUNK)
        if not data:
            self._output_ended = True
            self._loop.close(self._output)
        self._printed += len(data)
        room = self._head_room - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[: max(0, len(self._tail) - self._tail_room)]

    def _other_sessions(self) -> set[int]:
        return (self._older_sessions | set(self._loop.children)) - {self._pid}

    def _tick(self) -> None:
        self._loop.send(TICK, self._exchange, SECONDS.pack(self._timer.tick()))
        if self._timer.left_s > 0:
            self._loop.deadlines[self._tick] = time.monotonic() + self._timer.next_tick_s
        else:
            self._timed_out = True
            self.drop()

    def drop(self) -> None:
        self._processes.kill(self._other_sessions())

    def _ended(self, status: int) -> None:
        self._loop.deadlines.pop(self._tick, None)
        # A background job may hold the pipe open and write for ever, so take only what a pipe can hold.
        for _ in range(8):
            try:
                if not self._output_ended:
                    self._read()
            except BlockingIOError:
                break
        self._kill_all_if_out_of_processes()
        self._loop.finish(
            self._exchange,
            bytes(self._head + self._tail),
            exit_code=exit_code(status),
            printed=self._printed,
            timed_out=self._timed_out,
            background=not self._timed_out and bool(self._processes.outside_sessions(self._other_sessions())),
            out_of_memory=self._processes.memory_kills() > self._memory_kills,
            out_of_processes=self._killed_all,
            out_of_disk=_is_full(self._processes.task_dir),
        )
        # The pipe is still read, and what comes is thrown away, so that a background job gets no SIGPIPE.
        self._head, self._tail = bytearray(), bytearray()
        self._head_room = self._tail_room = 0


def _is_full(folder: str) -> bool:
    try:
        space = os.statvfs(folder)
    except OSError:
        return False
    return (space.f_blocks > 0 and space.f_bavail == 0) or (space.f_files > 0 and space.f_favail == 0)
