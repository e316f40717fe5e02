"""Searching for the crops that agents made, beside the run, so that a report never has to."""

import asyncio

from vialscope.analysis.behaviour.observing import observe
from vialscope.analysis.locating.views import CropSearch, shown_views
from vialscope.records import Attempt, Task
from vialscope.store.store import Store

_UNSEARCHED = (
    "SELECT id FROM attempts WHERE NOT abandoned AND status != 'error' "
    "AND json_extract(record, '$.behaviour.search') != 'done'"
)


class CropLocator:
    """A search takes a fraction of a second of CPU, so there is one at a time, and only where it matters."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._one_at_a_time = asyncio.Lock()

    @staticmethod
    def wants(task: Task, attempt: Attempt) -> bool:
        search = attempt.behaviour.search if attempt.behaviour else "done"
        return search == "needed" or (search == "possible" and bool(task.evidence))

    async def locate_earlier(self) -> None:
        """Those that an interruption left, and those whose task has gained its evidence since."""
        tasks = self._store.tasks()
        for (attempt_id,) in self._store.query(_UNSEARCHED).fetchall():
            attempt = self._store.attempt(attempt_id)
            if attempt.task_id in tasks and self.wants(tasks[attempt.task_id], attempt):
                await self.locate(tasks[attempt.task_id], attempt)

    async def locate(self, task: Task, attempt: Attempt) -> None:
        from vialscope.analysis.locating.finder import CropFinder  # with OpenCV

        store = self._store
        async with self._one_at_a_time:
            steps, finder = store.steps(attempt.id), CropFinder(store.blobs)
            places = dict.fromkeys(view.place for view in shown_views(attempt, task, steps))
            found = {
                place: await asyncio.to_thread(finder.find, place)
                for place in places
                if isinstance(place, CropSearch)
            }
        behaviour = observe(attempt, task, store.arms()[attempt.arm], steps, store.blobs, found)
        store.update_attempt(store.attempt(attempt.id).replace(behaviour=behaviour))
