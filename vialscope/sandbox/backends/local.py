"""No isolation: commands run as the user, in a temporary folder, with a cleared environment."""

import asyncio
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from vialscope.errors import FatalError
from vialscope.sandbox.backends import host_python
from vialscope.sandbox.launch import PYTHON_ARGUMENTS, Pipe, ProcessPipe, RunnerSettings, command_environment
from vialscope.sandbox.protocol import Sandbox
from vialscope.sandbox.resources import Resources
from vialscope.sandbox.sandbox import RunnerSandbox

_PATH = f"{Path(sys.executable).parent}:{host_python.SYSTEM_PATH}:/opt/homebrew/bin"


def diagnose() -> str | None:
    return "It needs Linux or macOS. On Windows, run vialscope in WSL." if sys.platform == "win32" else None


class _FolderPipe(ProcessPipe):
    folder: Path

    async def close(self) -> str:
        complaint = await super().close()
        # The runner removes it too, but a command here can kill the runner.
        await asyncio.to_thread(shutil.rmtree, self.folder, ignore_errors=True)
        return complaint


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
        return await RunnerSandbox.start(self)

    async def launch(self) -> tuple[Pipe, RunnerSettings]:
        folder = _make_folders()
        try:
            pipe = await _FolderPipe.open(
                [sys.executable, *PYTHON_ARGUMENTS], host_python.loader_environment()
            )
        except BaseException:
            shutil.rmtree(folder)
            raise
        pipe.folder = folder
        env = command_environment(str(folder / "home"), self._resources.cpus)
        env |= {"PATH": _PATH, "TMPDIR": str(folder / "tmp"), **host_python.user_site_environment()}
        return pipe, RunnerSettings(str(folder / "task"), env, scratch=str(folder))


def _make_folders() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="vialscope-sandbox-")).resolve()
    for name in ("task", "home", "tmp"):
        (folder / name).mkdir()
    return folder
