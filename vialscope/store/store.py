"""Records in and out of a run's database. Every write is committed as it happens."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeVar

from pydantic import JsonValue, ValidationError

from vialscope.errors import FatalError, InputError
from vialscope.records import (
    Amendment,
    Arm,
    Attempt,
    Call,
    FailureLabel,
    Fork,
    Invocation,
    JournalEntry,
    Record,
    Role,
    Step,
    Task,
    Verdict,
)
from vialscope.store.blobs import Blobs, digest_of
from vialscope.store.write_ahead_log import checkpoint, checkpoint_is_due

R = TypeVar("R", bound=Record)
_INSERTS_BETWEEN_CHECKS = 256


class Store:
    def __init__(self, folder: Path, database: sqlite3.Connection, blobs: Blobs) -> None:
        self.folder = folder
        self.blobs = blobs
        self._database = database
        self._inserts = 0

    def query(self, sql: str, *values: Any) -> sqlite3.Cursor:
        try:
            if self._inserts >= _INSERTS_BETWEEN_CHECKS and not self._database.in_transaction:
                self._checkpoint_if_due()
            return self._database.execute(sql, values)
        except sqlite3.DatabaseError as error:
            raise FatalError(f"the run's database in {self.folder} failed: {error}") from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Several writes as one, or several reads of one moment. Don't await inside it."""
        self.query("BEGIN")
        try:
            yield
            self.query("COMMIT")
        finally:
            self._database.rollback()

    @contextmanager
    def scratch_copy(self) -> Iterator["Store"]:
        """For trying a change out. It shares the blobs."""
        with closing(sqlite3.connect("", isolation_level=None)) as copy:
            self._database.backup(copy)
            yield Store(self.folder, copy, self.blobs)

    def setting(self, name: str) -> Any:
        row = self.query("SELECT value FROM settings WHERE name = ?", name).fetchone()
        return json.loads(row[0]) if row else None

    def set_setting(self, name: str, value: JsonValue) -> None:
        self.query("REPLACE INTO settings VALUES (?, ?)", name, json.dumps(value))

    def add_invocation(self, invocation: Invocation) -> int:
        """Returns its number, from 1."""
        self._insert("invocations", invocation)
        return int(self.query("SELECT count(*) FROM invocations").fetchone()[0])

    def invocations(self) -> list[Invocation]:
        return list(self._select(Invocation, "invocations"))

    def add_task(self, task: Task) -> None:
        self._insert("tasks", task, id=task.id)

    def update_task(self, task: Task, *, excluded: bool = False) -> None:
        self._update("tasks", task.id, task, excluded=excluded)

    def task(self, task_id: str) -> Task:
        return self._one(Task, "tasks", "id", task_id)

    def tasks(self, *, excluded: bool = False) -> dict[str, Task]:
        return {task.id: task for task in self._select(Task, "tasks", "excluded = ?", excluded)}

    def task_of(self, attempt: Attempt) -> Task:
        """As the attempt knew it, where an amendment has set the attempt aside."""
        if attempt.task_version is None:
            return self.task(attempt.task_id)
        return self._one(Task, "task_versions", "id", attempt.task_version)

    def add_task_version(self, task: Task, version: str | None = None) -> str:
        """Keep a task as it is before an amendment. Returns the version's id."""
        record = task.model_dump_json()
        version = version or digest_of(record.encode())[:16]
        self.query("INSERT OR IGNORE INTO task_versions VALUES (?, ?)", version, record)
        return version

    def task_versions(self) -> dict[str, Task]:
        ids = [version for (version,) in self.query("SELECT id FROM task_versions ORDER BY rowid")]
        return dict(zip(ids, self._select(Task, "task_versions"), strict=True))

    def add_amendment(self, amendment: Amendment) -> None:
        self._insert("amendments", amendment)

    def amendments(self) -> list[Amendment]:
        return list(self._select(Amendment, "amendments"))

    def add_arm(self, arm: Arm) -> None:
        self._insert("arms", arm, name=arm.name)

    def arms(self) -> dict[str, Arm]:
        return {arm.name: arm for arm in self._select(Arm, "arms")}

    def add_attempt(self, arm: str, task_id: str, rollout: int) -> Attempt:
        """Plan a rollout. An attempt that held its place is abandoned."""
        if earlier := self.attempt_at(arm, task_id, rollout):
            self.update_attempt(earlier.replace(abandoned=True))
        attempt = Attempt(id=self._next_attempt_id(), arm=arm, task_id=task_id, rollout=rollout)
        self.insert_attempt(attempt)
        return attempt

    def add_fork(self, parent: Attempt, fork: Fork) -> Attempt:
        """It is abandoned from the start, so that nothing takes it for a rollout."""
        shared = {
            "arm",
            "task_id",
            "rollout",
            "demonstration",
            "images_from",
            "other_images",
            "shown_choices",
        }
        fields = {name: value for name, value in parent if name in shared}
        attempt = Attempt(id=self._next_attempt_id(), abandoned=True, fork=fork, **fields)
        self.insert_attempt(attempt)
        return attempt

    def forks_of(self, attempt_id: str) -> list[Attempt]:
        where = "abandoned AND json_extract(record, '$.fork.parent') = ?"
        return list(self._select(Attempt, "attempts", where, attempt_id))

    def _next_attempt_id(self) -> str:
        return f"a{self.query('SELECT coalesce(max(rowid), 0) + 1 FROM attempts').fetchone()[0]}"

    def insert_attempt(self, attempt: Attempt) -> None:
        columns = attempt.model_dump(include={"id", "arm", "task_id", "rollout", "status", "abandoned"})
        self._insert("attempts", attempt, rowid=int(attempt.id.removeprefix("a")), **columns)

    def reinstate_attempt(self, attempt: Attempt) -> None:
        self._update("attempts", attempt.id, attempt.replace(abandoned=False), abandoned=False)

    def update_attempt(self, attempt: Attempt) -> None:
        # Naming that column rewrites an index, even where its value stays.
        abandoned = {"abandoned": True} if attempt.abandoned else {}
        self._update("attempts", attempt.id, attempt, status=attempt.status, **abandoned)

    def attempt(self, attempt_id: str) -> Attempt:
        return self._one(Attempt, "attempts", "id", attempt_id)

    def attempt_at(self, arm: str, task_id: str, rollout: int) -> Attempt | None:
        where = "arm = ? AND task_id = ? AND rollout = ? AND NOT abandoned"
        return next(self._select(Attempt, "attempts", where, arm, task_id, rollout), None)

    def attempts(self, *, abandoned: bool = False) -> Iterator[Attempt]:
        return self._select(Attempt, "attempts", "abandoned = ?", abandoned)

    def add_step(self, attempt_id: str, step: Step) -> None:
        self._insert("steps", step, attempt_id=attempt_id, kind=step.kind)

    def steps(self, attempt_id: str) -> list[Step]:
        """In order. Users number them from 1."""
        return list(self._of_attempt(Step, "steps", attempt_id))

    def steps_as_json(self, attempt_id: str) -> bytes:
        """A list, for a reader that is in too much of a hurry for records."""
        records = "SELECT record FROM steps WHERE attempt_id = ? ORDER BY rowid"
        rows = self.query(f"SELECT CAST(group_concat(record) AS BLOB) FROM ({records})", attempt_id)
        return b"[%s]" % (rows.fetchone()[0] or b"")

    def begin_call(self, call: Call) -> Call:
        """Write the row before the request is sent, and return it with its id."""
        number = self.query("SELECT coalesce(max(id), 0) + 1 FROM calls").fetchone()[0]
        call = call.model_copy(update={"id": number})
        identity = {"id": number, "attempt_id": call.attempt_id, "role": call.role, "model": call.model}
        self._insert("calls", call, **identity, **_measures(call))
        return call

    def end_call(self, call: Call, reply: JournalEntry | None = None) -> None:
        """A reply is stored with its row or not at all, so that what the ledger shows as paid is kept."""
        with self.transaction() if reply else nullcontext():
            self._update("calls", call.id, call, **_measures(call))
            if reply and call.attempt_id:
                self.add_journal_entry(call.attempt_id, reply)

    def move_call(self, call: Call, attempt_id: str) -> None:
        """Charge a call to the attempt that has taken over its reply."""
        self._update("calls", call.id, call.replace(attempt_id=attempt_id), attempt_id=attempt_id)

    def call(self, call_id: int) -> Call:
        return self._one(Call, "calls", "id", str(call_id))

    def add_journal_entry(self, attempt_id: str, entry: JournalEntry) -> None:
        self._insert("journal", entry, attempt_id=attempt_id)

    def journal(self, attempt_id: str) -> list[JournalEntry]:
        return list(self._of_attempt(JournalEntry, "journal", attempt_id))

    def reply_to(self, call_id: int) -> JournalEntry | None:
        where = "attempt_id = ? AND json_extract(record, '$.call_id') = ?"
        return next(
            self._select(JournalEntry, "journal", where, self.call(call_id).attempt_id, call_id), None
        )

    def move_replies(self, from_attempt_id: str, to_attempt_id: str, call_id: int | None = None) -> None:
        """All of them, or the one to that call."""
        call = "json_extract(record, '$.call_id')"
        move = f"UPDATE journal SET attempt_id = ? WHERE attempt_id = ? AND {call} = coalesce(?, {call})"
        self.query(move, to_attempt_id, from_attempt_id, call_id)

    def calls(self, attempt_id: str | None = None) -> Iterator[Call]:
        if attempt_id is None:
            return self._select(Call, "calls")
        return self._of_attempt(Call, "calls", attempt_id)

    def close_dangling_calls(self) -> None:
        """Calls that a killed orchestrator left in flight stay in the ledger, as cut off."""
        for call in list(self._select(Call, "calls", "outcome = 'in_flight'")):
            self.end_call(call.replace(outcome="cut_off"))

    def budget_used(self) -> float:
        return float(self.query("SELECT total(budget_usd) FROM calls").fetchone()[0])

    def budget_used_by(self, attempt_id: str, role: Role) -> float:
        spent = "SELECT total(budget_usd) FROM calls WHERE attempt_id = ? AND role = ?"
        return float(self.query(spent, attempt_id, role).fetchone()[0])

    def served_models(self) -> dict[str, str]:
        """By arm, the model that first answered for it, where the provider names one.

        A reply that was kept for a resume comes first, since one that was turned down is another model's.
        """
        rows = self.query(
            "SELECT arm, json_extract(calls.record, '$.served_model') AS served "
            "FROM calls JOIN attempts ON attempts.id = attempt_id "
            "WHERE role = 'solver' AND served IS NOT NULL AND outcome NOT IN ('failed', 'cut_off') "
            "ORDER BY calls.id IN (SELECT json_extract(record, '$.call_id') FROM journal) IS TRUE, "
            "calls.id DESC"
        )
        return dict(rows.fetchall())  # the last of an arm's rows stays

    def add_verdict(self, verdict: Verdict, superseded: str | None = None) -> None:
        columns = verdict.model_dump(include={"task_id", "candidate", "judge", "basis", "correct"})
        self._insert("verdicts", verdict, superseded=superseded, **columns)

    def verdicts(self, task_version: str | None = None) -> Iterator[Verdict]:
        """Oldest first. None is ever replaced; a later one by the same judge takes precedence.

        Those that rest on an earlier version of a task come only when that version is asked for.
        """
        return self._select(Verdict, "verdicts", "superseded IS ?", task_version)

    def verdicts_on(self, task_id: str, candidate: str, task_version: str | None = None) -> list[Verdict]:
        where = "task_id = ? AND candidate = ? AND superseded IS ?"
        return list(self._select(Verdict, "verdicts", where, task_id, candidate, task_version))

    def add_label(self, label: FailureLabel, superseded: str | None = None) -> None:
        columns = label.model_dump(include={"attempt_id", "scheme", "code"})
        self._insert("labels", label, superseded=superseded, **columns)

    def labels(self, task_version: str | None = None) -> list[FailureLabel]:
        return list(self._select(FailureLabel, "labels", "superseded IS ?", task_version))

    def _checkpoint_if_due(self) -> None:
        self._inserts = 0
        if checkpoint_is_due(self.folder):
            checkpoint(self._database)

    def _insert(self, table: str, record: Record, /, **columns: Any) -> None:
        self._inserts += 1
        names, marks = ", ".join([*columns, "record"]), ", ".join("?" * (len(columns) + 1))
        self.query(
            f"INSERT INTO {table} ({names}) VALUES ({marks})", *columns.values(), record.model_dump_json()
        )

    def _update(self, table: str, key: str | int, record: Record, /, **columns: Any) -> None:
        changes = ", ".join(f"{name} = ?" for name in [*columns, "record"])
        self.query(
            f"UPDATE {table} SET {changes} WHERE id = ?", *columns.values(), record.model_dump_json(), key
        )

    def _select(self, shape: type[R], table: str, where: str = "1", *values: Any) -> Iterator[R]:
        rows = self.query(f"SELECT record FROM {table} WHERE {where} ORDER BY rowid", *values)
        return self._parsed(shape, table, (record for (record,) in rows))

    def _of_attempt(self, shape: type[R], table: str, attempt_id: str) -> Iterator[R]:
        """Fetched as one row, since at every row the viewer may have to wait for another thread."""
        records = f"SELECT record FROM {table} WHERE attempt_id = ? ORDER BY rowid"
        rows = self.query(f"SELECT group_concat(record, char(10)) FROM ({records})", attempt_id)
        return self._parsed(shape, table, (line for (text,) in rows if text for line in text.split("\n")))

    def _parsed(self, shape: type[R], table: str, records: Iterable[str]) -> Iterator[R]:
        with self.reading(table):
            yield from map(shape.model_validate_json, records)

    @contextmanager
    def reading(self, table: str) -> Iterator[None]:
        """Around the fetching and parsing of its rows."""
        try:
            yield
        except (ValidationError, sqlite3.DatabaseError) as error:
            raise InputError(f"the {table} in {self.folder} are damaged: {error}") from error

    def _one(self, shape: type[R], table: str, column: str, key: str) -> R:
        found = next(self._select(shape, table, f"{column} = ?", key), None)
        if found is None:
            raise InputError(f"{self.folder} has no {shape.__name__.lower()} {key!r}")
        return found


def _measures(call: Call) -> dict[str, Any]:
    return {
        "outcome": call.outcome,
        "input_tokens": call.usage.input_tokens if call.usage else None,
        "output_tokens": call.usage.output_tokens if call.usage else None,
        "cost_usd": call.cost_usd,
        "budget_usd": call.budget_usd,
        "unknown_usage": call.usage_is_unknown,
        "unpriced": call.is_unpriced,
    }
