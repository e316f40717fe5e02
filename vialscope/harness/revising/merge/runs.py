"""Joining runs into a new folder. The inputs are only read, and every call is counted once."""

import json
import shutil
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from vialscope.errors import InputError
from vialscope.harness.planning.task_changes import image_blobs
from vialscope.harness.revising.merge.attempts import InputRun, MergedAttempt, merge_attempts
from vialscope.harness.revising.merge.conflicts import MergedTasks, merge_tasks, refuse_conflicts
from vialscope.harness.running.session import record_invocation
from vialscope.records import Amendment, Attempt, Conditions, FailureLabel, Verdict
from vialscope.sandbox.snapshots import FOLDER as SNAPSHOTS
from vialscope.store.blobs import Blobs
from vialscope.store.folder import is_live, open_run
from vialscope.store.results import judge_of
from vialscope.store.store import Store
from vialscope.store.unfinished import end_killed_attempts
from vialscope.terminal import printable


@dataclass(frozen=True)
class MergeResult:
    shared_calls: int  # copies that were not counted again
    further_rollouts: int  # finished attempts that took another rollout's number
    superseded: int  # attempts of which only the spend counts from now on
    disputed: int  # answers on which one judge gave the runs opposite verdicts
    other_judges: list[Path]  # runs that had another judge, or other terms for it, than the merged one


def merge_runs(folders: Sequence[Path], output: Path, allowed: Collection[str] = ()) -> MergeResult:
    distinct = list({folder.resolve(): folder for folder in folders}.values())
    if len(distinct) < 2:
        raise InputError("give two or more run folders to merge")
    _refuse_output(output, distinct)
    with ExitStack() as stack:
        stores = [stack.enter_context(open_run(folder)) for folder in distinct]
        for store in stores:
            if is_live(store.folder):
                raise InputError(
                    f"another vialscope is working on {store.folder}; wait for it to end, or stop it"
                )
            stack.enter_context(store.transaction())
        tasks = merge_tasks(stores)
        refuse_conflicts(stores, tasks.conflicts, allowed)
        runs = [InputRun(store, ids, tasks.tasks) for store, ids in zip(stores, tasks.ids, strict=True)]
        attempts = merge_attempts(runs)
        with _new_run(output) as merged:
            _copy_files(stores, merged, tasks)
            with merged.transaction():
                return _MergeWriter(runs, attempts, merged).write(tasks)


def _refuse_output(output: Path, inputs: Sequence[Path]) -> None:
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise InputError(f"{output} is taken; a merge changes no run, so give -o a new or empty folder")
    if inside := [folder for folder in inputs if output.resolve().is_relative_to(folder.resolve())]:
        raise InputError(f"{output} is inside {inside[0]}; give -o a folder elsewhere")


@contextmanager
def _new_run(output: Path) -> Iterator[Store]:
    """It gets its name only when it is whole. What a killed merge left is cleared by the next."""
    output = output.resolve()
    draft = output.with_name(f".{output.name}.merging")
    if is_live(draft):
        raise InputError(f"another vialscope is merging into {output}")
    shutil.rmtree(draft, ignore_errors=True)
    try:
        with open_run(draft, "create") as store:
            yield store
        draft.replace(output)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _copy_files(stores: Sequence[Store], merged: Store, tasks: MergedTasks) -> None:
    for name in (merged.blobs.folder.name, SNAPSHOTS):
        target, damaged = Blobs(merged.folder / name), {}
        for source in (Blobs(store.folder / name) for store in stores):
            for digest in source.digests():
                try:
                    if not target.path(digest).exists():
                        target.put(source.get(digest))
                except InputError as error:
                    damaged[digest] = error
        for digest, fault in damaged.items():
            # Another run may have had a good copy, and an attempt can do without a snapshot.
            if name != SNAPSHOTS and not target.path(digest).exists():
                raise fault
    for task in tasks.tasks.values():
        if not all(merged.blobs.path(digest).exists() for digest in image_blobs(task.images)):
            raise InputError(
                f"no run has the images of the task {task.id}; copy each folder whole, with its blobs"
            )


class _MergeWriter:
    """Copies the runs' rows, under the ids that they have in the merged run."""

    def __init__(self, runs: Sequence[InputRun], attempts: Sequence[MergedAttempt], store: Store) -> None:
        self._runs, self._attempts, self._store = runs, attempts, store
        self._merged = {(copy.run, copy.attempt.id): one.attempt for one in attempts for copy in one.copies}
        self._invocations: dict[tuple[InputRun, int], int] = {}
        self._calls: dict[Hashable, int] = {}

    def write(self, tasks: MergedTasks) -> MergeResult:
        store = self._store
        self._write_study(tasks)
        self._write_invocations()
        self._write_calls()
        for one in self._attempts:
            self._write_attempt(one)
        disputed = self._write_verdicts()
        self._write_labels()
        other_judges = self._write_settings()
        end_killed_attempts(store)
        store.close_dangling_calls()
        names = [printable(run.store.folder.resolve().name) for run in self._runs]
        record_invocation(store, "merge", {"runs": [*names]})
        changed = [(one.copies[0].attempt, one.attempt) for one in self._attempts if not one.attempt.imported]
        return MergeResult(
            shared_calls=sum(len(run.ledger) for run in self._runs) - len(self._calls),
            further_rollouts=sum(
                new.status != "error" and old.rollout != new.rollout for old, new in changed
            ),
            superseded=sum(old.abandoned != new.abandoned for old, new in changed),
            disputed=disputed,
            other_judges=other_judges,
        )

    def _write_study(self, tasks: MergedTasks) -> None:
        store, amendments = self._store, dict[float, Amendment]()
        for task in tasks.tasks.values():
            store.add_task(task)
            store.update_task(task, excluded=task.id in tasks.excluded)
        for run in self._runs:
            for arm in run.store.arms().values():
                if arm.name not in store.arms():
                    store.add_arm(arm)
            for version, task in run.store.task_versions().items():
                store.add_task_version(task.replace(id=run.task_ids[task.id]), version)
            for one in run.store.amendments():
                edits = (
                    edit.replace(task_id=run.task_ids.get(edit.task_id, edit.task_id)) for edit in one.edits
                )
                amendments.setdefault(one.at, one.replace(edits=tuple(edits)))
        for _, amendment in sorted(amendments.items()):
            store.add_amendment(amendment)

    def _write_invocations(self) -> None:
        copies = [(run, *row) for run in self._runs for row in enumerate(run.store.invocations(), 1)]
        records = {(one.at, one.command): one for _, _, one in copies}
        numbers = {key: self._store.add_invocation(records[key]) for key in sorted(records)}
        self._invocations = {(run, number): numbers[one.at, one.command] for run, number, one in copies}

    def _write_calls(self) -> None:
        """A copy that was made while a call was in flight lacks its end, which another folder may have."""
        copies = defaultdict(list)
        kept = {(one.copies[0].run, one.attempt.id) for one in self._attempts}
        for run in self._runs:
            for number, row in run.ledger.items():
                copies[row.key].append(
                    (row.has_ended, run, number, self._merged.get((run, row.attempt_id or "")))
                )
        for key, found in copies.items():
            _, run, number, _ = max(found, key=lambda copy: copy[0])
            claims = (
                (one.abandoned, (holder, one.id) not in kept, one) for _, holder, _, one in found if one
            )
            owners = [owner for *_, owner in sorted(claims, key=lambda claim: claim[:2])]
            call = run.store.call(number).model_copy(update={"attempt_id": owners[0].id if owners else None})
            self._calls[key] = self._store.begin_call(call).id

    def _write_attempt(self, merged: MergedAttempt) -> None:
        store, attempt, copy = self._store, merged.attempt, merged.copies[0]
        run = copy.run

        def call_id(number: int | None) -> dict[str, int | None]:
            return {"call_id": number and self._calls[run.ledger[number].key]}

        store.insert_attempt(self._with_merged_ids(attempt, run))
        for step in run.store.steps(copy.attempt.id):
            store.add_step(attempt.id, step.model_copy(update=call_id(step.call_id)))
        for entry in run.store.journal(copy.attempt.id):
            store.add_journal_entry(attempt.id, entry.model_copy(update=call_id(entry.call_id)))

    def _with_merged_ids(self, attempt: Attempt, run: InputRun) -> Attempt:
        """With the merged ids of the commands, tasks and attempts that it refers to."""

        def moved(conditions: Conditions | None) -> Conditions | None:
            return conditions and conditions.replace(invocation=self._invocations[run, conditions.invocation])

        resumptions = [
            one.replace(earlier_conditions=moved(one.earlier_conditions)) for one in attempt.resumptions
        ]
        attempt = attempt.replace(conditions=moved(attempt.conditions), resumptions=resumptions)
        if (shown := attempt.demonstration) and shown.task_id in run.task_ids:
            attempt = attempt.replace(demonstration=shown.replace(task_id=run.task_ids[shown.task_id]))
        if attempt.images_from and attempt.images_from in run.task_ids:
            attempt = attempt.replace(images_from=run.task_ids[attempt.images_from])
        if fork := attempt.fork:
            parent = self._merged[run, fork.parent]
            attempt = attempt.replace(fork=fork.replace(parent=parent.id), rollout=parent.rollout)
        ballots = (
            one.replace(attempt_id=one.attempt_id and self._merged[run, one.attempt_id].id)
            for one in attempt.ballots
        )
        return attempt.replace(ballots=tuple(ballots))

    def _write_verdicts(self) -> int:
        """In the order in which they were given, so the latest counts. Returns how many are disputed."""
        versions: dict[Verdict, str | None] = {}
        outcomes = defaultdict(set)
        for run in self._runs:
            latest = {}
            for version in (*run.store.task_versions(), None):
                for given in run.store.verdicts(version):
                    candidate = given.candidate if version else run.candidate(given.task_id, given.candidate)
                    verdict = given.replace(task_id=run.task_ids[given.task_id], candidate=candidate)
                    versions[verdict] = versions.get(verdict, version) and version
                    if version is None:
                        latest[verdict.task_id, candidate, verdict.judge, verdict.basis] = verdict.correct
            for answer, correct in latest.items():
                outcomes[answer].add(correct)
        for verdict in sorted(versions, key=lambda verdict: verdict.at):
            self._store.add_verdict(verdict, versions[verdict])
        return len({answer[:2] for answer, found in outcomes.items() if len(found) > 1})

    def _write_labels(self) -> None:
        versions: dict[FailureLabel, str | None] = {}
        for run in self._runs:
            for version in (*run.store.task_versions(), None):
                for given in run.store.labels(version):
                    label = given.replace(attempt_id=self._merged[run, given.attempt_id].id)
                    versions[label] = versions.get(label, version) and version
        for label in sorted(versions, key=lambda label: label.at):
            self._store.add_label(label, versions[label])

    def _write_settings(self) -> list[Path]:
        """The first run's win. Returns the runs whose judge is not the one that was taken."""
        stores = [run.store for run in self._runs]
        judged = [
            one for one in stores if judge_of(one) and any(t.kind == "open" for t in one.tasks().values())
        ]
        for store in reversed(stores):
            for name, text in store.query("SELECT name, value FROM settings").fetchall():
                earlier, value = self._store.setting(name), json.loads(text)
                both = isinstance(earlier, dict) and isinstance(value, dict)
                self._store.set_setting(name, earlier | value if both else value)
        if not judged:
            return []
        self._store.set_setting("judge", judge := judged[0].setting("judge"))
        return [one.folder for one in judged if one.setting("judge") != judge]
