"""What a back end does: it starts a Python process with pipes, into which the runner is then sent."""

import asyncio
import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from concurrent.futures import Future
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, TypeVar

from vialscope.sandbox.backends.capacity import sandboxes_on_this_machine
from vialscope.sandbox.client.bootstrap import RunnerSettings
from vialscope.sandbox.client.connection import RunnerConnection
from vialscope.sandbox.client.pipes import Pipe
from vialscope.sandbox.resources import Resources
from vialscope.sandbox.sandbox import Sandbox

T = TypeVar("T")
Progress = Callable[[str], None]
EXACT_VERSION = r"[0-9]+\.[0-9]+\.[0-9]+(?:-[0-9A-Za-z.]+)?"


class InstalledProgram(NamedTuple):
    """A vendor's agent that the sandbox image must hold."""

    name: str
    version: str
    command: str


@dataclass
class Backend(ABC):
    """Making one starts nothing, and until it is prepared it can be pickled."""

    isolated: ClassVar[bool] = True

    name: str
    resources: Resources = Resources()  # noqa: RUF009 (it is frozen)
    programs: Collection[InstalledProgram] = ()
    image: str | None = None
    earlier_image_id: str | None = None  # with no `image`, taken before our latest if the engine still has it

    @staticmethod
    @abstractmethod
    def diagnose() -> str | None:
        """None if it works here; otherwise why not, and the fix. Builds nothing."""

    @abstractmethod
    async def prepare(self, progress: Progress) -> dict[str, str]:
        """Check the back end, build what is missing and sweep orphans. Returns versions for the record."""

    @abstractmethod
    async def launch(self) -> tuple[Pipe, RunnerSettings]:
        """Start Python, with `PYTHON_ARGUMENTS`, in a fresh sandbox."""

    def capacity(self) -> int:
        """How many sandboxes there is memory and CPU for at once. This and `start` follow `prepare`."""
        return sandboxes_on_this_machine(self.resources)

    async def start(self) -> Sandbox:
        return Sandbox(await RunnerConnection.open(*await self.launch()))

    def command_environment(self, home: str) -> dict[str, str]:
        # Libraries size their thread pools by the machine, and then crawl under a CPU quota.
        threads = str(math.ceil(self.resources.cpus))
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


async def in_daemon_thread(work: Callable[[Progress], T], progress: Progress) -> T:
    """For blocking work that Ctrl-C must not wait for. `progress` is called on the event loop."""
    loop = asyncio.get_running_loop()
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def report(line: str) -> None:
        loop.call_soon_threadsafe(progress, line)

    def run() -> None:
        try:
            outcome.set_result(work(report))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)
