"""Making a run match its task file. What rested on the old tasks is set aside, and returns if they do."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from vialscope.analysis.study import accuracy_of, build_study
from vialscope.formatting import counted
from vialscope.grader import scoring
from vialscope.harness.differences import indented_list
from vialscope.harness.planning.plan import Plan
from vialscope.harness.planning.task_changes import (
    describe_change,
    describe_renames,
    example_is_outdated,
    image_blobs,
    renamed_tasks,
    stored_tasks,
    task_changes,
    with_outdated_example,
)
from vialscope.harness.revising.task_ids import move_to_new_ids
from vialscope.records import HINTS, IMPORTED, RULES, USER, VOTE, Amendment, Attempt, Task, TaskEdit
from vialscope.store.results import read_run
from vialscope.store.store import Store
from vialscope.tasks.format_1_matching import with_digests
from vialscope.tasks.identity import TaskChange, difference

_Effect = Literal[
    "regraded", "redone", "left", "excluded", "imported", "restored", "own", "labels", "reversed"
]
_WORDS: dict[_Effect, tuple[str, str]] = {
    "regraded": ("distinct answer", "Grade {} again, with no call to the models under test."),
    "redone": ("attempt", "Redo {}."),
    "left": ("attempt", "Leave {} for the commands that planned them to redo, at a further cost."),
    "excluded": ("attempt", "Leave {} out of every figure; the audit keeps their spend."),
    "imported": ("imported answer", "Set aside {} to an earlier question."),
    "restored": ("attempt", "Bring back {} that an earlier amendment set aside."),
    "own": ("verdict", "Set aside {} of your own, given against an earlier reference."),
    "labels": ("failure label", "Set aside {}; `vialscope classify` makes new ones."),
    "reversed": ("verdict", "Reverse {} that an earlier release's rules gave."),
}
_OF_TASK = {"verdicts": "task_id = ?", "labels": "attempt_id IN (SELECT id FROM attempts WHERE task_id = ?)"}


@contextmanager
def preview_amendment(store: Store, plan: Plan) -> Iterator[tuple[Store, list[str]]]:
    """The run as it will be, and what `--amend` will do to it, in lines; none where it will do nothing.

    The run is amended only after every check has passed, so those look at a copy.
    """
    if not plan.experiment.amend:
        yield store, []
        return
    with store.scratch_copy() as copy:
        yield copy, _Amender(copy, plan).apply()


def amend(store: Store, plan: Plan) -> None:
    """Whole or not at all. What it leaves to do is stored as such, so any later command can finish it."""
    images = {task.id: task.images for task in stored_tasks(store)}
    edited = (task for task in plan.all_tasks if images.get(task.id, task.images) != task.images)
    for digest in image_blobs(image for task in edited for image in task.images):
        store.blobs.copy_from(plan.blobs, digest)
    _Amender(store, plan).apply()


class _Amender:
    def __init__(self, store: Store, plan: Plan) -> None:
        self._store, self._plan = store, plan
        self._arms = store.arms()
        self._in_file = {task.id: task for task in plan.all_tasks}
        self._planned = {one.key for one in plan.planned_attempts()}
        self._edits: list[TaskEdit] = []
        self._lines: list[str] = []  # the edits in words
        self._effects: Counter[_Effect] = Counter()

    def apply(self) -> list[str]:
        store = self._store
        with store.transaction():
            before = read_run(store)
            changes = self._task_changes()
            if renamed := renamed_tasks(changes):
                self._rename(renamed, changes)
                changes = self._task_changes()
            self._edit_all([one for one in changes if one.stored and one.change != "unchanged"])
            self._set_aside_for_examples()
            self._restore()
            self._plan_successors()
            self._plan_returned()
            self._apply_todays_rules()
            graded = {result.attempt.id for result in before.results if result.verdict}
            waiting = [result.attempt for result in read_run(store).results if not result.verdict]
            self._effects["regraded"] = len(
                {(one.task_id, one.candidate) for one in waiting if one.id in graded}
            )
            if not (self._edits or +self._effects):
                return []
            accuracies = {
                arm.name: accuracy_of(arm.tasks.values()) for arm in build_study([before]).arms.values()
            }
            store.add_amendment(
                Amendment(
                    at=time.time(),
                    reason=self._plan.experiment.reason,
                    edits=tuple(self._edits),
                    reversed_verdicts=self._effects["reversed"],
                    accuracy_before={arm: rate for arm, rate in accuracies.items() if rate is not None},
                )
            )
        steps = [
            words.format(counted(count, noun))
            for effect, (noun, words) in _WORDS.items()
            if (count := self._effects[effect])
        ]
        heading = [f"Changes to {store.folder}:", *indented_list(self._lines)] if self._lines else []
        return [*heading, "The amendment will:", *indented_list(steps or ["Keep every attempt and verdict."])]

    def _task_changes(self) -> list[TaskChange]:
        return task_changes(self._store, self._plan.all_tasks, self._plan.blobs, self._plan.origin)

    def _rename(self, renamed: dict[str, str], changes: list[TaskChange]) -> None:
        """An old id stays as a removed task, so that a merge with a copy that still has it is refused."""
        store, new_ids = self._store, set(renamed.values())
        # A task is gone where another has taken its id.
        displaced = new_ids - renamed.keys()
        stored = (one.stored for one in changes if one.stored and one.change == "question")
        self._edit_all([TaskChange("gone", task, None) for task in stored if task.id in displaced])
        tasks = {task.id: task for task in stored_tasks(store)}
        for old_id, new_id in renamed.items():
            old = tasks[old_id]
            if old_id not in new_ids:
                store.update_task(self._in_file.get(old_id, old), excluded=old_id not in self._in_file)
            (store.update_task if new_id in tasks else store.add_task)(old.replace(id=new_id))
            version = store.add_task_version(old)
            self._edits.append(TaskEdit(task_id=new_id, change="details", fields=("id",), version=version))
        self._lines += describe_renames(renamed)
        move_to_new_ids(store, renamed, tasks)

    def _edit_all(self, changes: list[TaskChange]) -> None:
        attempts = defaultdict(list)
        for attempt in (*self._store.attempts(), *self._store.attempts(abandoned=True)):
            attempts[attempt.task_id].append(attempt)
        for change in changes:
            self._edits.append(self._edit(change, attempts))
            self._lines += describe_change(change, self._plan.origin)

    def _edit(self, change: TaskChange, attempts: dict[str, list[Attempt]]) -> TaskEdit:
        assert change.stored
        assert change.change not in ("new", "unchanged")
        store, old, new = self._store, self._store.task(change.stored.id), change.current
        version = store.add_task_version(old)
        store.update_task(new or old, excluded=new is None)
        if change.change in ("question", "reference", "gone"):
            own = "SELECT count(DISTINCT candidate) FROM verdicts WHERE task_id = ? AND judge = ?"
            (given,) = store.query(f"{own} AND superseded IS NULL", old.id, USER).fetchone()
            self._move_to_version("verdicts", old.id, None, version)
            labels = self._move_to_version("labels", old.id, None, version)
            if change.change == "reference":
                self._effects.update({"own": given, "labels": labels})
        for attempt in attempts[old.id]:
            can_be_asked = new is not None and self._can_be_asked(attempt.arm, new)
            is_valid = can_be_asked and (attempt.is_waiting or not self._is_invalidated(attempt, change))
            if attempt.task_version is None and not is_valid:
                self._set_aside(attempt, version)
                if not (attempt.abandoned or attempt.is_waiting) and (attempt.imported or not can_be_asked):
                    self._effects["imported" if can_be_asked else "excluded"] += 1
        return TaskEdit(task_id=old.id, change=change.change, fields=change.fields, version=version)

    def _is_invalidated(self, attempt: Attempt, change: TaskChange) -> bool:
        variant = self._arms[attempt.arm].variant
        return change.change == "question" or (variant in HINTS and variant in change.fields)

    def _can_be_asked(self, arm: str, task: Task) -> bool:
        variant = self._arms[arm].variant
        return variant not in HINTS or bool(getattr(task, variant))

    def _set_aside(self, attempt: Attempt, version: str) -> None:
        cause = attempt.superseded_by if attempt.abandoned else "amendment"
        self._store.update_attempt(attempt.replace(abandoned=True, superseded_by=cause, task_version=version))

    def _set_aside_for_examples(self) -> None:
        outdated = with_outdated_example(self._store, self._in_file)
        for attempt in outdated:
            self._set_aside(attempt, self._store.add_task_version(self._store.task(attempt.task_id)))
        examples = Counter(attempt.demonstration.task_id for attempt in outdated if attempt.demonstration)
        for task_id, count in examples.items():
            self._lines.append(f"task {task_id} was the worked example in {counted(count, 'attempt')}")
            if all(edit.task_id != task_id for edit in self._edits):
                self._edits.append(TaskEdit(task_id=task_id, change="example"))

    def _restore(self) -> None:
        """Nothing is bought again for a task that is back as it was."""
        store, tasks = self._store, self._store.tasks()
        versions = {version: task for version, task in store.task_versions().items() if task.id in tasks}
        comparable = with_digests(versions.values(), store.blobs, self._plan.all_tasks, self._plan.blobs)
        since = {
            version: difference(old, tasks[old.id]) for version, old in zip(versions, comparable, strict=True)
        }
        for version, change in since.items():
            if change.change in ("unchanged", "details"):
                for table in _OF_TASK:
                    self._move_to_version(table, versions[version].id, version, None)
        for attempt in list(store.attempts(abandoned=True)):
            found = since.get(attempt.task_version or "")
            if found is None or not self._can_be_asked(attempt.arm, tasks[attempt.task_id]):
                continue
            if self._is_invalidated(attempt, found) or example_is_outdated(
                attempt, self._arms, self._in_file
            ):
                continue
            self._reinstate(attempt)

    def _reinstate(self, attempt: Attempt) -> None:
        store, restored = self._store, attempt.replace(task_version=None)
        if attempt.superseded_by != "amendment":
            store.update_attempt(restored)
            return
        current = store.attempt_at(attempt.arm, attempt.task_id, attempt.rollout)
        if current and (attempt.is_waiting or not current.is_waiting):
            return
        if current:
            store.update_attempt(current.replace(abandoned=True))
        store.reinstate_attempt(restored.replace(superseded_by=None))
        self._effects["restored"] += not attempt.is_waiting

    def _plan_successors(self) -> None:
        """Also where this command doesn't run them, so that the report shows what is lacking."""
        store, tasks = self._store, self._store.tasks()
        for attempt in list(store.attempts(abandoned=True)):
            task, place = tasks.get(attempt.task_id), (attempt.arm, attempt.task_id, attempt.rollout)
            if attempt.superseded_by != "amendment" or self._arms[attempt.arm].agent == IMPORTED:
                continue
            if task and self._can_be_asked(attempt.arm, task) and store.attempt_at(*place) is None:
                self._plan_attempt(*place)

    def _plan_returned(self) -> None:
        """An arm that was given every task while some were removed now lacks those."""
        if not (returned := {edit.task_id for edit in self._edits if edit.change == "returned"}):
            return
        tasks = self._store.tasks()
        rollouts: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
        for attempt in self._store.attempts():
            if not attempt.imported:
                rollouts[attempt.arm][attempt.task_id].add(attempt.rollout)
        for arm, by_task in rollouts.items():
            askable = {name for name, task in tasks.items() if self._can_be_asked(arm, task)}
            others = [by_task[name] for name in askable - returned]
            for name in sorted(askable & returned):
                for rollout in sorted(set.intersection(*others) - by_task[name]) if others else ():
                    self._plan_attempt(arm, name, rollout)

    def _plan_attempt(self, arm: str, task_id: str, rollout: int) -> None:
        if self._arms[arm].agent == VOTE and rollout > 1:
            return  # a merge made it, and no command could run it
        self._store.add_attempt(arm, task_id, rollout)
        self._effects["redone" if (arm, task_id, rollout) in self._planned else "left"] += 1

    def _apply_todays_rules(self) -> None:
        run = read_run(self._store)
        used = {(one.task_id, one.candidate): one for result in run.results if (one := result.verdict)}
        for old in used.values():
            if old.judge == RULES and old.basis != scoring.VERSION:
                self._store.add_verdict(new := scoring.score(run.tasks[old.task_id], old.candidate))
                self._effects["reversed"] += new.correct != old.correct

    def _move_to_version(
        self, table: str, task_id: str, from_version: str | None, to_version: str | None
    ) -> int:
        """A version of None is the task as it stands."""
        where = f"{_OF_TASK[table]} AND superseded IS ?"
        moved = f"UPDATE {table} SET superseded = ? WHERE {where}"
        return self._store.query(moved, to_version, task_id, from_version).rowcount
