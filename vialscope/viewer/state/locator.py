"""Searches for an agent's crops, run behind the page and remembered."""

import asyncio
import functools
from collections.abc import Sequence
from pathlib import Path

from vialscope.analysis.locating.finder import CropFinder
from vialscope.analysis.locating.views import CropSearch, Placement
from vialscope.viewer.state.stored_files import RunFiles


class Locator:
    """It works for the page that asked last, so stepping through attempts builds up no queue."""

    def __init__(self) -> None:
        self.found: dict[tuple[Path, CropSearch], Placement | None] = {}
        self.searches = 0
        self._wanted: list[tuple[Path, CropSearch]] = []
        self._worker: asyncio.Task[None] | None = None

    def want(self, run: Path, searches: Sequence[CropSearch]) -> None:
        if missing := [(run, search) for search in searches if (run, search) not in self.found]:
            self._wanted = missing
            if self._worker is None or self._worker.done():
                self._worker = asyncio.create_task(self._work())

    def close(self) -> None:
        if self._worker:
            self._worker.cancel()

    async def _work(self) -> None:
        while wanted := next((each for each in self._wanted if each not in self.found), None):
            (run, search), placement = wanted, None
            try:
                placement = await asyncio.to_thread(_finder(run).find, search)
            finally:
                self.found[wanted] = placement
                self.searches += 1


@functools.lru_cache(maxsize=1)
def _finder(run: Path) -> CropFinder:
    return CropFinder(RunFiles(run))
