"""Sending the runner, with its settings, into a Python process that was started with `PYTHON_ARGUMENTS`."""

import functools
import marshal
import sys
from dataclasses import asdict, dataclass, field
from importlib.resources import files

PYTHON_ARGUMENTS = ["-I", "-S", "-X", "utf8", "-c", "exec(input())"]
_PACKAGE = "vialscope.sandbox.runner"
# Each comes after those that it imports.
_MODULES = ["frames", "event_loop", "processes", "timer", "commands", "files", "tree", "streams", "main"]
# Compiling is a fifth of the runner's start, so bytecode goes along for a Python that is like ours.
_LOADER = """
import marshal, os, sys
for name, source, bytecode in {modules!a}:
    module = sys.modules[name] = type(sys)(name)
    alike = sys.implementation.cache_tag == {cache_tag!a}
    exec(marshal.loads(bytes.fromhex(bytecode)) if alike else compile(source, name, "exec"), vars(module))
"""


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


@functools.cache
def _loader() -> str:
    modules = []
    for module in _MODULES:
        name, source = f"{_PACKAGE}.{module}", files(_PACKAGE).joinpath(f"{module}.py").read_text("utf-8")
        modules.append((name, source, marshal.dumps(compile(source, name, "exec")).hex()))
    return ascii(_LOADER.format(modules=modules, cache_tag=sys.implementation.cache_tag))
