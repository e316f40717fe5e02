"""Searches among attempts, run off the event loop and remembered while a reader steps through them."""

import asyncio
from pathlib import Path

from vialscope.analysis.behaviour.search import Query, SearchResults, search
from vialscope.errors import InputError
from vialscope.records import RunData
from vialscope.store.folder import open_run

_REMEMBERED = 8


class Searches:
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
