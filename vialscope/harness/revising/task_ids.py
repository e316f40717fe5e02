"""Tasks that an amendment gives new ids: moving their records, and knowing them by their old ids."""

import re
from collections.abc import Collection, Iterable, Mapping

from vialscope.records import Task, TaskImage
from vialscope.store.store import Store
from vialscope.tabular.cells import tidy_label
from vialscope.tabular.rows import Row, RowError, RowProblems
from vialscope.tasks.identity import fingerprint

# From a task's id and version to its new ones. A version of None is the task as it stands.
_Moves = dict[tuple[str, str | None], tuple[str, str | None]]

_MOVE_ATTEMPT = "UPDATE attempts SET task_id = ?, abandoned = ?, record = ? WHERE id = ?"
_MOVE_VERDICT = (
    "UPDATE verdicts SET task_id = ?, superseded = ?, record = json_set(record, '$.task_id', ?) WHERE id = ?"
)


class FormerIds:
    """Which task a table means by an id, where the table may be older than an amendment."""

    def __init__(
        self, store: Store | None, tasks: Collection[str], rows: Iterable[Row], problems: RowProblems
    ) -> None:
        self._tasks, self._problems = tasks, problems
        self._present = _present_ids(store) if store else {}
        edits = (edit for amendment in (store.amendments() if store else ()) for edit in amendment.edits)
        removed = {edit.task_id for edit in edits if edit.change == "gone"}
        self._once_anothers = self._present.keys() | removed.intersection(self._present.values())
        retired = {normalized_id(old) for old in self._present if old not in tasks}
        self._has_old_ids = any(normalized_id(str(row.cells.get("task_id"))) in retired for row in rows)

    def once_named(self, old_id: str, task_id: str) -> bool:
        return self._present.get(old_id) == task_id

    def present_id(self, task_id: str, row: Row) -> str:
        if task_id not in self._tasks:
            return self._present.get(task_id, task_id)
        if task_id not in self._once_anothers:
            return task_id
        if self._has_old_ids:
            raise RowError(
                "has an id that an amendment gave to another task, and other rows have ids from before it; "
                "write today's ids in every row"
            )
        self._problems.warn(row.place, "has an id that was once another task's, and is read as today's task")
        return task_id


def normalized_id(task_id: str) -> str:
    """A spreadsheet makes 7 of 007, and our own CSV puts an apostrophe before a formula."""
    plain = tidy_label(task_id).lstrip("'").casefold()
    return re.sub(r"^0*(\d+)(?:[.,]0+)?$", r"\1", plain)


def _present_ids(store: Store) -> dict[str, str]:
    """From each id that a task once had to its present one. Another task may have taken the old id since."""
    versions, former = store.task_versions(), dict[str, str]()
    for amendment in store.amendments():
        renamed = {
            versions[one.version].id: one.task_id for one in amendment.edits if one.version and one.is_rename
        }
        former = {old: renamed.get(new, new) for old, new in former.items()} | renamed
    return {old: new for old, new in former.items() if old != new}


def move_to_new_ids(store: Store, renamed: Mapping[str, str], tasks: Mapping[str, Task]) -> None:
    """`renamed` is from old id to new, and `tasks` are under their old ids.

    What was set aside under an earlier question stays, since it may be of another task that had that id.
    """
    moves: _Moves = {(old_id, None): (new_id, None) for old_id, new_id in renamed.items()}
    for version, task in store.task_versions().items():
        if task.id in renamed and fingerprint(task) == fingerprint(tasks[task.id]):
            new_id = renamed[task.id]
            moves[task.id, version] = new_id, store.add_task_version(task.replace(id=new_id))
    _move_attempts(store, moves, renamed, tasks)
    for row, task_id, superseded in store.query("SELECT id, task_id, superseded FROM verdicts").fetchall():
        if move := moves.get((task_id, superseded)):
            store.query(_MOVE_VERDICT, *move, move[0], row)
    new_versions = {version: move[1] for (_, version), move in moves.items() if version}
    for row, superseded in store.query("SELECT id, superseded FROM labels").fetchall():
        if superseded in new_versions:
            store.query("UPDATE labels SET superseded = ? WHERE id = ?", new_versions[superseded], row)


def _move_attempts(
    store: Store, moves: _Moves, renamed: Mapping[str, str], tasks: Mapping[str, Task]
) -> None:
    def id_of_shown(task_id: str, images: tuple[TaskImage, ...] | None) -> str:
        """By its images too, since a pool of examples has ids of its own."""
        return renamed[task_id] if task_id in renamed and tasks[task_id].images == images else task_id

    changed = []
    for old in (*store.attempts(), *store.attempts(abandoned=True)):
        place = old.task_id, old.task_version
        task_id, task_version = moves.get(place, place)
        new = old.replace(task_id=task_id, task_version=task_version)
        if example := old.demonstration:
            example_id = id_of_shown(example.task_id, example.question.images)
            new = new.replace(demonstration=example.replace(task_id=example_id))
        if old.images_from:
            new = new.replace(images_from=id_of_shown(old.images_from, old.other_images))
        if new != old:
            changed.append(new)
            # All leave their places before any takes a new one, since two tasks may swap ids.
            store.update_attempt(old.replace(abandoned=True))
    for one in changed:
        store.query(_MOVE_ATTEMPT, one.task_id, one.abandoned, one.model_dump_json(), one.id)
