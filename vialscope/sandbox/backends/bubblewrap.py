"""Sandboxes made of Linux namespaces, which see the system's programs and this Python, and nothing else."""

import asyncio
import functools
import platform
import re
import shutil
import site
import subprocess
import sys
import sysconfig
from importlib.resources import files
from pathlib import Path

from vialscope.errors import FatalError
from vialscope.sandbox.backends import host_python
from vialscope.sandbox.backends.base import Backend, Progress, in_daemon_thread
from vialscope.sandbox.client.bootstrap import PYTHON_ARGUMENTS, RunnerSettings
from vialscope.sandbox.client.pipes import Pipe, ProcessPipe
from vialscope.sandbox.resources import HOME, MB, TASK_DIR, USER_ID, Resources

# Not all of /usr or /etc: projects live in /usr/src, and secrets in /etc.
_SYSTEM = [
    *("/bin", "/sbin", "/lib", "/lib32", "/lib64"),
    *("/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib32", "/usr/lib64", "/usr/libexec", "/usr/share"),
    *("/usr/local/bin", "/usr/local/lib", "/usr/local/lib64", "/usr/local/share"),
    *("/etc/alternatives", "/etc/fonts", "/etc/ld.so.cache"),
]
_ISOLATION = [
    *("--unshare-all", "--unshare-user", "--uid", str(USER_ID), "--gid", str(USER_ID), "--cap-drop", "ALL"),
    *("--as-pid-1", "--die-with-parent", "--new-session", "--hostname", "sandbox"),
    *("--proc", "/proc", "--dev", "/dev"),
]


class BubblewrapBackend(Backend):
    @staticmethod
    def diagnose() -> str | None:
        if sys.platform != "linux":
            return "It runs on Linux only."
        if not shutil.which("bwrap"):
            return "bwrap is not on PATH. Install the package bubblewrap."
        command = [*_command(Resources()), "-I", "-S", "-c", ""]
        try:
            probe = subprocess.run(
                command,
                env=host_python.loader_environment(),
                capture_output=True,
                errors="replace",
                timeout=60,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"bwrap does not run: {error}"
        if probe.returncode:
            return (
                f"bwrap could not start Python: {probe.stderr.strip()}\n"
                "It needs unprivileged user namespaces, "
                "which most containers and Ubuntu's AppArmor settings deny."
            )
        return None

    async def prepare(self, progress: Progress) -> dict[str, str]:
        if problem := await asyncio.to_thread(self.diagnose):
            raise FatalError(f"The bubblewrap sandbox can't be used. {problem}")
        await in_daemon_thread(host_python.cache_bytecode, progress)
        version = ".".join(map(str, _bwrap_version()))
        return {"bubblewrap": version, **host_python.inventory(progress, host_python.SYSTEM_PATH)}

    async def launch(self) -> tuple[Pipe, RunnerSettings]:
        resources = self.resources
        env = self.command_environment(HOME) | host_python.user_site_environment()
        env["PATH"] = f"{_python_folder()}:{host_python.SYSTEM_PATH}"
        rlimits = {"RLIMIT_DATA": resources.memory_mb * MB, "RLIMIT_FSIZE": resources.disk_mb * MB}
        rlimits["RLIMIT_CORE"] = 0
        # Older kernels count the user's processes outside the sandbox too.
        if _parse_version(platform.release()) >= (5, 14):
            rlimits["RLIMIT_NPROC"] = resources.processes
        pipe = await ProcessPipe.open(
            [*_command(resources), *PYTHON_ARGUMENTS], host_python.loader_environment()
        )
        return pipe, RunnerSettings(TASK_DIR, env, rlimits)


def _parse_version(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


@functools.cache
def _bwrap_version() -> tuple[int, ...]:
    return _parse_version(subprocess.run(["bwrap", "--version"], capture_output=True, text=True).stdout)


@functools.cache
def _command(resources: Resources) -> list[str]:
    """Up to the interpreter. A later mount lies over an earlier one, so that a venv may be under /tmp."""
    command = [shutil.which("bwrap") or "bwrap", *_ISOLATION]
    for folder, size in resources.writable_folders().items():
        command += [*(["--size", str(size)] if _bwrap_version() >= (0, 7) else []), "--tmpfs", folder]
    command += ["--ro-bind", str(files("vialscope").joinpath("images", "hosts")), "/etc/hosts"]
    command += [*_system_mounts(), *_python_mounts(), "--remount-ro", "/dev", "--remount-ro", "/"]
    return [*command, "--chdir", TASK_DIR, str(_interpreter())]


def _is_system(path: Path) -> bool:
    return any(path.is_relative_to(root) for root in _SYSTEM)


def _system_mounts() -> list[str]:
    mounts = []
    for path in map(Path, _SYSTEM):
        if path.is_symlink() and path.parent == Path("/"):
            mounts += ["--symlink", str(path.readlink()), str(path)]
        elif path.exists():
            mounts += ["--ro-bind", str(path), str(path)]
    return mounts


def _interpreter() -> Path:
    return Path(sys.executable).resolve()


def _python_folder() -> Path:
    """Where `python3` is in the sandbox. Python knows its venv by the folder that it was started from."""
    return Path(sys.prefix, "bin") if sys.prefix != sys.base_prefix else Path("/opt/vialscope/bin")


def _python_mounts() -> list[str]:
    """Libraries only: a venv may be the project's folder itself, and keys get put in its activate script.

    An editable install's source lies outside site-packages, and so stays out.
    """
    libraries = [Path(sys.base_prefix, name) for name in ("lib", sys.platlibdir)]
    libraries += [Path(sysconfig.get_path("stdlib")), *map(Path, site.getsitepackages())]
    if site.ENABLE_USER_SITE:
        libraries.append(Path(site.getusersitepackages()))
    wanted = {
        _interpreter(),
        Path(sys.prefix, "pyvenv.cfg"),
        *libraries,
        *(path.resolve() for path in libraries),
    }
    mounts: list[str] = []
    bound: list[Path] = []
    for path in sorted(wanted):
        if path.exists() and not _is_system(path) and not any(path.is_relative_to(root) for root in bound):
            mounts += ["--ro-bind", str(path), str(path)]
            bound.append(path)
    for link in (_python_folder() / "python", _python_folder() / "python3"):
        if link != _interpreter() and not _is_system(link):
            mounts += ["--symlink", str(_interpreter()), str(link)]
    return mounts
