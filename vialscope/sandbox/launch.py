"""What a back end must supply: a Python process with pipes, and the settings that its runner starts with."""

import asyncio
import functools
import marshal
import math
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from importlib.resources import files
from typing import Protocol, Self

from vialscope.sandbox.protocol import SandboxError
from vialscope.sandbox.wire import CHUNK

PYTHON_ARGUMENTS = ["-I", "-S", "-X", "utf8", "-c", "exec(input())"]
MAX_COMPLAINT = 2000
_MODULES = [
    "wire",
    "runner.loop",
    "runner.processes",
    "runner.timer",
    "runner.commands",
    "runner.files",
    "runner.tree",
    "runner.streams",
    "runner.main",
]
# Compiling is a fifth of the runner's start, so bytecode goes along for a Python that is like ours.
_LOADER = """
import marshal, os, sys
for name, source, bytecode in {modules!a}:
    module = sys.modules[name] = type(sys)(name)
    alike = sys.implementation.cache_tag == {cache_tag!a}
    exec(marshal.loads(bytes.fromhex(bytecode)) if alike else compile(source, name, "exec"), vars(module))
"""


class Pipe(Protocol):
    """The stdin and stdout of a process that was started with `PYTHON_ARGUMENTS`."""

    async def send(self, data: bytes) -> None:
        """Raises OSError where the process is gone."""

    async def receive(self) -> bytes:
        """Empty once the process is gone."""

    async def close(self) -> str:
        """End the process and all that it started. Returns the last of its stderr."""


@dataclass(frozen=True)
class RunnerSettings:
    task_dir: str
    env: dict[str, str]
    rlimits: dict[str, int] = field(default_factory=dict)
    scratch: str | None = None  # a folder that the runner removes as it exits
    cpus: float = 1.0  # its share; time is not counted while a busy machine gives it less

    def program(self) -> bytes:
        """The runner as one line, which is the first thing that its process reads."""
        return f"exec({_loader()}); module.main(**{asdict(self)!a}); os._exit(0)\n".encode()


class Launcher(Protocol):
    async def launch(self) -> tuple[Pipe, RunnerSettings]: ...


@functools.cache
def _loader() -> str:
    modules = []
    for module in _MODULES:
        name = f"vialscope.sandbox.{module}"
        source = files("vialscope.sandbox").joinpath(module.replace(".", "/") + ".py").read_text("utf-8")
        modules.append((name, source, marshal.dumps(compile(source, name, "exec")).hex()))
    return ascii(_LOADER.format(modules=modules, cache_tag=sys.implementation.cache_tag))


def command_environment(home: str, cpus: float) -> dict[str, str]:
    # Libraries size their thread pools by the machine, and then crawl under a CPU quota.
    threads = str(math.ceil(cpus))
    return {
        "HOME": home,
        "USER": "agent",
        "LANG": "C.UTF-8",
        "MPLBACKEND": "Agg",
        "PYTHONUNBUFFERED": "1",  # so that a script that is killed has still shown how far it got
        "OMP_NUM_THREADS": threads,
        "OMP_THREAD_LIMIT": threads,
        "OPENBLAS_NUM_THREADS": threads,
        "OPENCV_FOR_THREADS_NUM": threads,
    }


class ProcessPipe:
    """A child of this process."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin
        assert process.stdout
        self._process, self._stdin, self._stdout = process, process.stdin, process.stdout

    @classmethod
    async def open(cls, command: Sequence[str], env: Mapping[str, str]) -> Self:
        pipe = asyncio.subprocess.PIPE
        try:
            # In a session of its own, so that Ctrl-C reaches the orchestrator alone.
            process = await asyncio.create_subprocess_exec(
                *command, stdin=pipe, stdout=pipe, stderr=pipe, env=env, cwd="/", start_new_session=True
            )
        except OSError as error:
            raise SandboxError(f"The sandbox did not start: {error}") from error
        return cls(process)

    async def send(self, data: bytes) -> None:
        if self._stdin.is_closing():
            raise BrokenPipeError
        self._stdin.write(data)
        await self._stdin.drain()

    async def receive(self) -> bytes:
        return await self._stdout.read(CHUNK)

    async def close(self) -> str:
        self._stdin.close()
        complaint = b""
        try:
            async with asyncio.timeout(5):
                while await self.receive():
                    pass
                assert self._process.stderr
                complaint = await self._process.stderr.read(CHUNK)
                await self._process.wait()
        except TimeoutError:
            with suppress(ProcessLookupError):
                self._process.kill()
        return complaint[-MAX_COMPLAINT:].decode(errors="replace")
