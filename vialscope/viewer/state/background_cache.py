"""A costly value that follows a changing run without keeping a page waiting."""

import asyncio
import time
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from vialscope.errors import VialscopeError

T = TypeVar("T")

_PATIENCE_S = 0.3
_REST = 2  # times as long as the work took, which leaves most of a core to the run itself


class Latest(Generic[T]):
    """`make` runs in a thread, and only when the value is asked for after `version` has changed.

    Values that share `turn` are made one at a time: each busy thread takes its share of a page's time.
    """

    def __init__(
        self, make: Callable[[], T], version: Callable[[], Hashable], value: T, turn: asyncio.Lock
    ) -> None:
        self.value = value
        self.renewals = 0
        self.problem = ""  # why the value could not be renewed
        self._make, self._version, self._turn = make, version, turn
        self._made_at: Hashable = None
        self._took_s = self._rested_at = 0.0
        self._renewal: asyncio.Task[None] | None = None

    @property
    def is_behind(self) -> bool:
        return self._made_at != self._version()

    async def get(self) -> T:
        """The present value where it comes quickly, and otherwise the last one."""
        renewal = self.renew()
        if renewal and max(0, self._rested_at - time.monotonic()) + self._took_s < _PATIENCE_S:
            await asyncio.wait([renewal], timeout=_PATIENCE_S)
        return self.value

    def renew(self) -> asyncio.Task[None] | None:
        if self._renewal is None and self.is_behind:
            self._renewal = asyncio.create_task(self._renew())
        return self._renewal

    def close(self) -> None:
        if self._renewal:
            self._renewal.cancel()

    async def fill(self) -> None:
        """Make the value now. A failure is raised, and not tried again until the version changes."""
        version, started = self._version(), time.monotonic()
        try:
            self.value = await asyncio.to_thread(self._make)
        finally:
            self._made_at, self._took_s = version, time.monotonic() - started

    async def _renew(self) -> None:
        try:
            await asyncio.sleep(self._rested_at - time.monotonic())
            async with self._turn:
                await self.fill()
            self.problem = ""
        except (VialscopeError, OSError) as error:
            self.problem = str(error)
        except Exception as error:
            self.problem = f"a fault in vialscope: {type(error).__name__}: {error}"
            raise
        finally:
            self._rested_at = time.monotonic() + _REST * self._took_s
            self._renewal = None
            self.renewals += 1
