"""No isolation: commands run as the user, in a temporary folder, with a cleared environment."""

import asyncio
import os
import re
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from vialscope.errors import FatalError
from vialscope.sandbox.backends import host_python
from vialscope.sandbox.backends.base import Backend, Progress
from vialscope.sandbox.client.bootstrap import PYTHON_ARGUMENTS, RunnerSettings
from vialscope.sandbox.client.connection import RunnerConnection
from vialscope.sandbox.client.pipes import Pipe, ProcessPipe
from vialscope.sandbox.sandbox import Sandbox

_PREFIX = "vialscope-sandbox-"
_TASK_DIR = re.compile(rf"/{_PREFIX}\w+/task$")
_PATH = f"{Path(sys.executable).parent}:{host_python.SYSTEM_PATH}:/opt/homebrew/bin"


class _FolderPipe(ProcessPipe):
    folder: Path
    lock: int

    async def close(self) -> str:
        stderr = await super().close()
        # The runner removes it too, but a command here can kill the runner.
        if _is_at(self.lock, self.folder):
            await asyncio.to_thread(shutil.rmtree, self.folder, ignore_errors=True)
        os.close(self.lock)
        return stderr


class _LocalSandbox(Sandbox):
    def __init__(self, runner: RunnerConnection, backend: "LocalBackend") -> None:
        super().__init__(runner)
        self._backend = backend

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
        earlier = self.runner
        self.runner = await RunnerConnection.open(*await self._backend.launch(folder))
        await earlier.close()


class LocalBackend(Backend):
    isolated = False

    @staticmethod
    def diagnose() -> str | None:
        if sys.platform == "win32":
            return "It needs Linux or macOS. On Windows, run vialscope in WSL."
        return None

    async def prepare(self, progress: Progress) -> dict[str, str]:
        if problem := self.diagnose():
            raise FatalError(f"The local sandbox can't be used. {problem}")
        return host_python.inventory(progress, _PATH)

    async def start(self) -> Sandbox:
        return _LocalSandbox(await RunnerConnection.open(*await self.launch()), self)

    async def launch(self, folder: Path | None = None) -> tuple[Pipe, RunnerSettings]:
        folder = folder or Path(os.path.realpath(tempfile.mkdtemp(prefix=_PREFIX)))  # noqa: ASYNC240
        lock = _lock_and_fill(folder)
        try:
            pipe = await _FolderPipe.open(
                [sys.executable, *PYTHON_ARGUMENTS], host_python.loader_environment()
            )
        except BaseException:
            shutil.rmtree(folder)
            os.close(lock)
            raise
        pipe.folder, pipe.lock = folder, lock
        env = self.command_environment(str(folder / "home"))
        env |= {"PATH": _PATH, "TMPDIR": str(folder / "tmp"), **host_python.user_site_environment()}
        return pipe, RunnerSettings(str(folder / "task"), env, scratch=str(folder))


def _lock_and_fill(folder: Path) -> int:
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
