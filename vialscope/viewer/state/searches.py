"""Searches for attempts and for an agent's crops, run off the event loop and remembered."""

import asyncio
import functools
from collections.abc import Sequence
from pathlib import Path

from vialscope.analysis.behaviour.search import Query, SearchResults, search
from vialscope.analysis.locating.finder import CropFinder
from vialscope.analysis.locating.views import CropSearch, Placement
from vialscope.errors import InputError
from vialscope.records import RunData
from vialscope.store.folder import open_run
from vialscope.viewer.state.stored_files import RunFiles

_REMEMBERED = 8


class AttemptSearches:
    """A reader steps through what was found, and each of those pages asks again."""

    def __init__(self) -> None:
        self._done: dict[tuple[Path, Query], tuple[RunData, SearchResults | InputError]] = {}
        self._one_at_a_time = asyncio.Lock()

    async def find(self, folder: Path, run: RunData, query: Query) -> SearchResults | InputError:
        """A query that was refused stays so, or a live run would try a slow pattern at every change."""
        async with self._one_at_a_time:
            searched, found = self._done.pop((folder, query), (None, None))
            if found is None or (searched is not run and isinstance(found, SearchResults)):
                found = await asyncio.to_thread(_search, folder, run, query)
            self._done[folder, query] = run, found
            if len(self._done) > _REMEMBERED:
                del self._done[next(iter(self._done))]
        return found


def _search(folder: Path, run: RunData, query: Query) -> SearchResults | InputError:
    with open_run(folder) as store:
        try:
            return search(store, run, query)
        except InputError as error:
            return error


class CropSearches:
    """It works for the page that asked last, so stepping through attempts builds up no queue."""

    def __init__(self) -> None:
        self.done: dict[tuple[Path, CropSearch], Placement | None] = {}
        self._wanted: list[tuple[Path, CropSearch]] = []
        self._worker: asyncio.Task[None] | None = None

    def placements(self, folder: Path, searches: Sequence[CropSearch]) -> dict[CropSearch, Placement | None]:
        """Of the searches that are done. The others are begun."""
        if missing := [(folder, search) for search in searches if (folder, search) not in self.done]:
            self._wanted = missing
            if self._worker is None or self._worker.done():
                self._worker = asyncio.create_task(self._work())
        return {search: self.done[folder, search] for search in searches if (folder, search) in self.done}

    def close(self) -> None:
        if self._worker:
            self._worker.cancel()

    async def _work(self) -> None:
        while wanted := next((each for each in self._wanted if each not in self.done), None):
            (folder, search), placement = wanted, None
            try:
                placement = await asyncio.to_thread(_finder(folder).find, search)
            finally:
                self.done[wanted] = placement


@functools.lru_cache(maxsize=1)
def _finder(folder: Path) -> CropFinder:
    return CropFinder(RunFiles(folder))
