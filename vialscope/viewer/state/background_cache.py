"""A costly value that follows a changing run without keeping a page waiting."""

import asyncio
import time
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from vialscope.errors import VialscopeError

T = TypeVar("T")

_MAX_WAIT_S = 0.3
_IDLE_FACTOR = 2  # times as long as the work took, which leaves most of a core to the run itself


class BackgroundCache(Generic[T]):
    """`make` runs in a thread, and only when the value is asked for after `version` has changed.

    Values that share `lock` are made one at a time: each busy thread takes its share of a page's time.
    """

    value: T  # from the first `fill` on

    def __init__(self, make: Callable[[], T], version: Callable[[], Hashable], lock: asyncio.Lock) -> None:
        self.refreshes = 0
        self.problem = ""  # why the value could not be refreshed
        self._make, self._version, self._lock = make, version, lock
        self._made_version: Hashable = None
        self._took_s = self._idle_until = 0.0
        self._task: asyncio.Task[None] | None = None

    @property
    def is_stale(self) -> bool:
        return self._made_version != self._version()

    async def get(self) -> T:
        """The present value where it comes quickly, and otherwise the last one."""
        task = self.refresh()
        if task and max(0, self._idle_until - time.monotonic()) + self._took_s < _MAX_WAIT_S:
            await asyncio.wait([task], timeout=_MAX_WAIT_S)
        return self.value

    def refresh(self) -> asyncio.Task[None] | None:
        if self._task is None and self.is_stale:
            self._task = asyncio.create_task(self._refresh())
        return self._task

    def close(self) -> None:
        if self._task:
            self._task.cancel()

    async def fill(self) -> None:
        """Make the value now. A failure is raised, and not tried again until the version changes."""
        version, started = self._version(), time.monotonic()
        try:
            self.value = await asyncio.to_thread(self._make)
        finally:
            self._made_version, self._took_s = version, time.monotonic() - started

    async def _refresh(self) -> None:
        try:
            await asyncio.sleep(self._idle_until - time.monotonic())
            async with self._lock:
                await self.fill()
            self.problem = ""
        except (VialscopeError, OSError) as error:
            self.problem = str(error)
        except Exception as error:
            self.problem = f"a fault in vialscope: {type(error).__name__}: {error}"
            raise
        finally:
            self._idle_until = time.monotonic() + _IDLE_FACTOR * self._took_s
            self._task = None
            self.refreshes += 1
