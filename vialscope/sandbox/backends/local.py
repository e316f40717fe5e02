"""No isolation: commands run as the user, in a temporary folder, with a cleared environment."""

import asyncio
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from vialscope.errors import FatalError
from vialscope.sandbox.backends import host_python
from vialscope.sandbox.launch import PYTHON_ARGUMENTS, Pipe, ProcessPipe, RunnerSettings, command_environment
from vialscope.sandbox.protocol import Sandbox
from vialscope.sandbox.resources import Resources
from vialscope.sandbox.sandbox import RunnerSandbox

_PREFIX = "vialscope-sandbox-"
_TASK_DIR = re.compile(rf"/{_PREFIX}\w+/task$")
_PATH = f"{Path(sys.executable).parent}:{host_python.SYSTEM_PATH}:/opt/homebrew/bin"


def diagnose() -> str | None:
    return "It needs Linux or macOS. On Windows, run vialscope in WSL." if sys.platform == "win32" else None


class _FolderPipe(ProcessPipe):
    folder: Path
    lock: int

    async def close(self) -> str:
        complaint = await super().close()
        # The runner removes it too, but a command here can kill the runner.
        if _is_at(self.lock, self.folder):
            await asyncio.to_thread(shutil.rmtree, self.folder, ignore_errors=True)
        os.close(self.lock)
        return complaint


class _LocalSandbox(RunnerSandbox):
    backend: "LocalBackend"

    async def move_to(self, task_dir: str) -> None:
        """The model knows the old path. Sandboxes that want the same one take turns."""
        folder = Path(task_dir).parent
        if task_dir == self.task_dir or not _TASK_DIR.search(task_dir):
            return
        try:
            while not _take_over(folder):  # noqa: ASYNC110 (its user may be another process)
                await asyncio.sleep(0.1)
        except OSError:
            return
        started, earlier = await self.backend.launch(folder), self._link
        try:
            await self._connect(*started)
        finally:
            await earlier.close()


class LocalBackend:
    name = "local"
    isolated = False

    def __init__(self, resources: Resources) -> None:
        self._resources = resources

    async def prepare(self, progress: Callable[[str], None]) -> dict[str, str]:
        if problem := diagnose():
            raise FatalError(f"The local sandbox can't be used. {problem}")
        return host_python.inventory(progress, _PATH)

    def capacity(self) -> int:
        return self._resources.sandboxes_on_this_machine()

    async def start(self) -> Sandbox:
        sandbox = await _LocalSandbox.start(self)
        sandbox.backend = self
        return sandbox

    async def launch(self, folder: Path | None = None) -> tuple[Pipe, RunnerSettings]:
        folder = folder or Path(os.path.realpath(tempfile.mkdtemp(prefix=_PREFIX)))  # noqa: ASYNC240
        lock = _furnish(folder)
        try:
            pipe = await _FolderPipe.open(
                [sys.executable, *PYTHON_ARGUMENTS], host_python.loader_environment()
            )
        except BaseException:
            shutil.rmtree(folder)
            os.close(lock)
            raise
        pipe.folder, pipe.lock = folder, lock
        env = command_environment(str(folder / "home"), self._resources.cpus)
        env |= {"PATH": _PATH, "TMPDIR": str(folder / "tmp"), **host_python.user_site_environment()}
        return pipe, RunnerSettings(str(folder / "task"), env, scratch=str(folder))


def _furnish(folder: Path) -> int:
    """Returns a lock that marks the folder as in use."""
    import fcntl  # absent on Windows

    lock = os.open(folder, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_SH)
    for name in ("task", "home", "tmp"):
        (folder / name).mkdir()
    return lock


def _take_over(folder: Path) -> bool:
    """Make the folder, in place of one that a crash left behind. False while a sandbox uses it."""
    import fcntl

    with suppress(FileNotFoundError):
        lock = os.open(folder, os.O_RDONLY | os.O_NOFOLLOW)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(folder)
        except BlockingIOError:
            return False
        finally:
            os.close(lock)
    folder.mkdir(mode=0o700)
    return True


def _is_at(opened: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(opened), path.stat())
    except OSError:
        return False
