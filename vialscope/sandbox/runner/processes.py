"""Starting, finding and ending the sandbox's processes."""

from __future__ import annotations

import ctypes
import fcntl
import os
import resource
import signal
import sys
import termios
import time
from contextlib import suppress

_SET_DUMPABLE, _SET_CHILD_SUBREAPER = 4, 36
_LINUX = sys.platform == "linux"
_libc = ctypes.CDLL(None)


def _prctl(option: int, value: int) -> None:
    if _LINUX:
        _libc.prctl(option, *(ctypes.c_ulong(word) for word in (value, 0, 0, 0)))


def protect_runner() -> None:
    # PID 1 gets no signal that it has no handler for, and Python installs one for SIGINT.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _prctl(_SET_DUMPABLE, 0)  # or a command could write into the frames through /proc/1/fd
    _prctl(_SET_CHILD_SUBREAPER, 1)


def read_or_empty(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


def process_stat(pid: int | str) -> list[bytes]:
    """The fields of /proc/PID/stat from the third, the state, on. Empty once the process is gone."""
    return read_or_empty(f"/proc/{pid}/stat").rpartition(b")")[2].split()


def _counter(name: bytes, *files: str) -> int:
    words = b" ".join(read_or_empty(f"/sys/fs/cgroup/{file}") for file in files).split()
    return int(words[words.index(name) + 1]) if name in words else 0


def _kill(pid: int) -> None:
    with suppress(OSError):
        os.kill(pid, signal.SIGKILL)


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


class Processes:
    """Each command leads a session. What it starts is its own, even after setsid, as orphans come to us."""

    def __init__(self, task_dir: str, env: dict[str, str], rlimits: dict[str, int], cpus: float) -> None:
        self.task_dir = task_dir
        self.cpus = cpus
        self.is_pid_1 = os.getpid() == 1  # then every other process is the agent's
        self._env = {**os.environ, **env}
        self._rlimits = rlimits
        self._leaders: set[int] = set()
        folders = os.get_exec_path(self._env)
        self.shell = "bash" if any(os.access(f"{folder}/bash", os.X_OK) for folder in folders) else "sh"

    def memory_kills(self) -> int:
        return _counter(b"oom_kill", "memory.events", "memory/memory.oom_control") if self.is_pid_1 else 0

    def refused_forks(self) -> int:
        return _counter(b"max", "pids.events", "pids/pids.events") if self.is_pid_1 else 0

    def spawn(self, arguments: list[bytes], env: dict[str, str], stdin: int, stdout: int) -> int:
        pid = os.fork()
        if pid:
            self._leaders.add(pid)
            return pid
        try:
            self._set_up_child(stdin, stdout)
            os.execvpe(self.shell, [self.shell.encode(), *arguments], {**self._env, **env})
        except BaseException as error:
            os.write(2, f"{self.shell}: {error}\n".encode(errors="replace"))
        finally:
            os._exit(127)

    def _set_up_child(self, stdin: int, stdout: int) -> None:
        signal.set_wakeup_fd(-1)
        os.setsid()
        for target, source in enumerate((stdin, stdout, stdout)):
            os.dup2(source, target)
        if os.isatty(0):
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGQUIT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        # When memory runs out the kernel then picks a command, and not the runner.
        _prctl(_SET_DUMPABLE, 1)
        with suppress(OSError), open("/proc/self/oom_score_adj", "wb") as score:
            score.write(b"1000")
        for name, value in self._rlimits.items():
            with suppress(ValueError):  # a tighter limit is in force already
                resource.setrlimit(getattr(resource, name), (value, value))
        if not os.access(self.task_dir, os.X_OK):  # an earlier command removed or locked it
            os.makedirs(self.task_dir, exist_ok=True)
            os.chmod(self.task_dir, 0o755)
        os.chdir(self.task_dir)

    def descendants(self) -> dict[int, int]:
        """Each live descendant, with the session of its topmost ancestor below the runner."""
        if not _LINUX:
            return self._live_groups()
        self._leaders.clear()
        if not _has_children():
            return {}
        children: dict[int, list[tuple[int, int]]] = {}
        for name in filter(str.isdigit, os.listdir("/proc")):
            fields = process_stat(name)
            if fields and fields[0] != b"Z":
                children.setdefault(int(fields[1]), []).append((int(name), int(fields[3])))
        # A child that has not reached setsid yet is about to lead its own session.
        ours = os.getsid(0)
        queue = [(pid, pid if session == ours else session) for pid, session in children.pop(os.getpid(), [])]
        for pid, session in queue:
            queue += [(child, session) for child, _ in children.pop(pid, [])]
        return dict(queue)

    def _live_groups(self) -> dict[int, int]:
        """With no /proc, a command's process group stands for its processes; kill(2) takes it negated."""
        for leader in list(self._leaders):
            try:
                os.killpg(leader, 0)
            except OSError:
                self._leaders.remove(leader)
        return {-leader: leader for leader in self._leaders}

    def outside_sessions(self, sessions: set[int]) -> list[int]:
        return [pid for pid, session in self.descendants().items() if session not in sessions]

    def background_jobs(self, running_commands: set[int]) -> list[str]:
        """The command lines of a few of them."""
        lines = (
            read_or_empty(f"/proc/{pid}/cmdline") for pid in self.outside_sessions(running_commands)[:10]
        )
        return [line[:200].replace(b"\0", b" ").decode(errors="replace").strip() or "?" for line in lines]

    def kill(self, spared_sessions: set[int]) -> None:
        if self.is_pid_1 and not spared_sessions:
            _kill(-1)
        elif not self._kill_one_by_one(spared_sessions) and self.is_pid_1:
            _kill(-1)  # all at once, which no fork bomb can outrun

    def _kill_one_by_one(self, spared_sessions: set[int]) -> bool:
        """False where new ones keep coming. One that is only slow to die can start no more."""
        earlier: set[int] = set()
        for _ in range(30):
            victims = set(self.outside_sessions(spared_sessions))
            if not victims:
                return True
            for pid in victims:
                _kill(pid)
            are_all_dying, earlier = victims <= earlier, victims
            time.sleep(0.01)
        return are_all_dying
