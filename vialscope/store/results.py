"""A run's attempts, joined with their verdicts and their spend."""

import json
import os
from dataclasses import replace
from typing import NamedTuple

from pydantic import JsonValue

from vialscope.records import USER, Attempt, Result, RunData, Spend, Task, Verdict
from vialscope.store.folder import is_live
from vialscope.store.store import Store
from vialscope.store.unfinished import judge_failure, with_activity
from vialscope.store.verdict_selection import VerdictSelector

_SUMS = (
    "count(*), coalesce(sum(input_tokens), 0), coalesce(sum(output_tokens), 0), total(cost_usd), "
    "coalesce(sum(unknown_usage), 0), coalesce(sum(unpriced), 0), 0"
)
_REDONE = (
    "SELECT arm, count(*) FROM attempts WHERE abandoned AND status != 'error' AND "
    "coalesce(json_extract(record, '$.superseded_by'), json_extract(record, '$.task_version')) IS NULL "
    "AND json_extract(record, '$.fork') IS NULL GROUP BY 1"
)
_NOTHING = Spend()
CORRECTION = "correction"  # the basis of a user's verdict that was stored only because it differs
BLIND = "blind"  # the basis of a user's verdict that was given in the blind check


class Charge(NamedTuple):
    spend: Spend
    retries: int


def set_judge(store: Store, name: str, basis: str) -> None:
    """Choose whose verdicts score the run's open questions from now on."""
    store.set_setting("judge", {"name": name, "basis": basis})


def judge_of(store: Store) -> str | None:
    chosen = store.setting("judge")
    return str(chosen["name"]) if chosen else None


def load_run(store: Store, verdicts: str | None = None) -> RunData:
    """`verdicts` names another judge of the run. With USER, a user's verdicts override the run's judge."""
    with store.transaction():
        return replace(read_run(store, verdicts), is_live=is_live(store.folder))


def read_run(store: Store, verdicts: str | None = None, *, with_sent: bool = True) -> RunData:
    """`load_run`, for a caller that is already in a transaction, and sets `is_live` if it needs it.

    `sent` takes nearly half of the time, and only a report needs it.
    """
    tasks = store.tasks()
    selector = VerdictSelector(store, list(store.verdicts()), verdicts)
    spends = _spends(store, "attempt_id", "role = 'solver' GROUP BY attempt_id")
    results = [
        _result(store, selector, attempt, tasks[attempt.task_id], spends.get(attempt.id, _NOTHING))
        for attempt in store.attempts()
    ]
    abandoned = "role = 'solver' AND attempt_id IN (SELECT id FROM attempts WHERE abandoned) GROUP BY 1"
    overhead = _spends(store, "role", "role != 'solver' GROUP BY role") | _spends(
        store, "'abandoned'", abandoned
    )
    return RunData(
        name=os.fsencode(store.folder.resolve().name).decode(errors="replace"),
        tasks=tasks,
        arms=store.arms(),
        results=results,
        judge=selector.judge,
        user_first=verdicts == USER,
        labels=store.labels(),
        overhead=overhead,
        verdicts=selector.by_judge,
        blind_verdicts=blind_verdicts(store),
        sent=_parameters_sent(store) if with_sent else {},
        redone=dict(store.query(_REDONE)),
        amendments=store.amendments(),
        task_versions=store.task_versions(),
    )


def load_result(store: Store, attempt_id: str, verdicts: str | None = None) -> Result:
    """One attempt, abandoned or not, scored as `load_run` would."""
    attempt = store.attempt(attempt_id)
    if verdicts and attempt.task_version is None:
        selector = VerdictSelector(store, list(store.verdicts()), verdicts)
    else:
        known = store.verdicts_on(attempt.task_id, attempt.candidate or "", attempt.task_version)
        selector = VerdictSelector(store, known, None)
    spend = _spends(store, "''", "role = ? AND attempt_id = ?", attempt.role, attempt_id)[""]
    return _result(store, selector, attempt, store.task_of(attempt), spend)


def _result(store: Store, selector: VerdictSelector, attempt: Attempt, task: Task, spend: Spend) -> Result:
    verdict = selector.verdict(attempt, task)
    is_ungraded = verdict is None and attempt.candidate is not None
    failure = judge_failure(store, attempt, selector.judge) if is_ungraded else None
    spend = attempt.imported.spend if attempt.imported else spend
    return Result(with_activity(store, attempt), verdict, spend, failure)


def blind_verdicts(store: Store) -> dict[tuple[str, str], Verdict]:
    """The latest on each answer, in the order in which the answers were first checked."""
    where = "judge = ? AND basis = ? AND superseded IS NULL"
    rows = store.query(f"SELECT record FROM verdicts WHERE {where} ORDER BY id", USER, BLIND)
    with store.reading("verdicts"):
        verdicts = [Verdict.model_validate_json(record) for (record,) in rows]
    return {(verdict.task_id, verdict.candidate): verdict for verdict in verdicts}


def total_spend(store: Store) -> Spend:
    return _spends(store, "''", "1")[""]


def charges_by_attempt(store: Store) -> dict[str | None, dict[str, Charge]]:
    """The whole ledger, by attempt and role. None has the calls that belong to no attempt."""
    retries = "sum(json_extract(record, '$.retry') > 0)"
    charges: dict[str | None, dict[str, Charge]] = {}
    for attempt_id, role, retried, *sums in store.query(
        f"SELECT attempt_id, role, {retries}, {_SUMS} FROM calls GROUP BY 1, 2"
    ):
        spend = Spend(**dict(zip(Spend.model_fields, sums, strict=True)))
        charges.setdefault(attempt_id, {})[role] = Charge(spend, retried)
    return charges


def _spends(store: Store, key: str, where: str, *values: str) -> dict[str, Spend]:
    rows = store.query(f"SELECT {key}, {_SUMS} FROM calls WHERE {where}", *values)
    return {row[0]: Spend(**dict(zip(Spend.model_fields, row[1:], strict=True))) for row in rows}


def _parameters_sent(store: Store) -> dict[str, list[dict[str, JsonValue]]]:
    """Each arm's distinct parameter sets, in requests that a provider accepted, the most used first."""
    rows = store.query(
        "SELECT arm, json_extract(calls.record, '$.parameters') "
        "FROM calls JOIN attempts ON attempts.id = attempt_id "
        "WHERE role = 'solver' AND NOT abandoned AND outcome NOT IN ('failed', 'rate_limited') "
        "GROUP BY 1, 2 ORDER BY count(*) DESC"
    )
    sent: dict[str, list[dict[str, JsonValue]]] = {}
    for arm, parameters in rows:
        sent.setdefault(arm, []).append(json.loads(parameters))
    return sent
