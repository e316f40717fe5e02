"""Which attempts and calls of several runs are the same, and which rollout each attempt becomes.

Ids start from 1 in every folder, so a copy is known by when its work began.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from vialscope.errors import InputError
from vialscope.grader.extraction import for_reordered_choices
from vialscope.harness.differences import indented_list, short_value
from vialscope.harness.revising.imports import rollout_numbers
from vialscope.records import Attempt, Task
from vialscope.store.store import Store

_CALLS = "SELECT id, attempt_id, role, model, outcome, json_extract(record, '$.started_at') FROM calls"


@dataclass(frozen=True, slots=True)
class LedgerRow:
    key: Hashable  # the same in every folder that holds the call
    attempt_id: str | None
    is_reply: bool
    has_ended: bool


class InputRun:
    """One of the runs, with its attempts in terms of the merged tasks."""

    def __init__(self, store: Store, task_ids: Mapping[str, str], merged: Mapping[str, Task]) -> None:
        self.store, self.task_ids = store, task_ids
        orders = {
            name: (task.choices, merged[task_ids[name]].choices) for name, task in store.tasks().items()
        }
        self._orders = {name: (own, other) for name, (own, other) in orders.items() if own != other}
        stored = sorted((*store.attempts(), *store.attempts(abandoned=True)), key=_number)
        self.attempts = {one.id: self._for_merged_task(one) for one in stored}
        self.ledger: dict[int, LedgerRow] = {}
        self.replies: dict[str | None, set[Hashable]] = defaultdict(set)  # by attempt
        seen: Counter[Hashable] = Counter()
        for number, attempt_id, role, model, outcome, started_at in store.query(f"{_CALLS} ORDER BY id"):
            attempt = self.attempts.get(attempt_id)
            # Not by its attempt, since a reply can be handed on to another at the same task.
            key = started_at, model, role, attempt and attempt.task_id
            seen[key] += 1
            is_reply, has_ended = (role, outcome) == ("solver", "ok"), outcome not in ("in_flight", "cut_off")
            self.ledger[number] = row = LedgerRow((key, seen[key]), attempt_id, is_reply, has_ended)
            if is_reply:
                self.replies[attempt_id].add(row.key)

    def candidate(self, task_id: str, candidate: str) -> str:
        """Where the runs shuffled a task's options differently, a letter means another option in each."""
        return (
            for_reordered_choices(candidate, *self._orders[task_id]) if task_id in self._orders else candidate
        )

    def _for_merged_task(self, attempt: Attempt) -> Attempt:
        task_id = attempt.task_id
        if task_id in self._orders and not attempt.task_version and (attempt.fork or not attempt.is_waiting):
            attempt = attempt.replace(
                shown_choices=attempt.shown_choices or self._orders[task_id][0],
                candidate=attempt.candidate and self.candidate(task_id, attempt.candidate),
                ballots=[
                    one.replace(candidate=one.candidate and self.candidate(task_id, one.candidate))
                    for one in attempt.ballots
                ],
            )
            if behaviour := attempt.behaviour:
                answers = [(step, self.candidate(task_id, answer)) for step, answer in behaviour.answers]
                attempt = attempt.replace(behaviour=behaviour.replace(answers=answers))
        return attempt.replace(task_id=self.task_ids[task_id])


@dataclass(frozen=True, eq=False)
class AttemptCopy:
    """An attempt as one folder has it."""

    run: InputRun
    attempt: Attempt

    @cached_property
    def step_times(self) -> list[float]:
        times = "SELECT json_extract(record, '$.at') FROM steps WHERE attempt_id = ? ORDER BY id"
        return [at for (at,) in self.run.store.query(times, self.attempt.id)]

    @property
    def progress(self) -> tuple[float, ...]:
        one = self.attempt
        transferred = sum(ballot.attempt_id is not None for ballot in one.ballots)
        return one.status != "error", len(self.step_times), one.abandoned, one.ended_at or 0, transferred

    @property
    def replies(self) -> set[Hashable]:
        """Those that it was given, or that wait for it in its journal."""
        journal = self.run.store.journal(self.attempt.id) if self.attempt.status == "error" else []
        waiting = {self.run.ledger[entry.call_id].key for entry in journal if entry.call_id}
        return self.run.replies[self.attempt.id] | waiting

    def is_prefix_of(self, later: "AttemptCopy") -> bool:
        if self.attempt.status != "error":
            return self.attempt.ended_at == later.attempt.ended_at
        return self.step_times == later.step_times[: len(self.step_times)]


@dataclass(eq=False)
class MergedAttempt:
    copies: list[AttemptCopy]  # the one that got furthest is first
    attempt: Attempt  # as the merged run has it

    def supersede(self) -> None:
        self.attempt = self.attempt.replace(abandoned=True, superseded_by="merge")


def merge_attempts(runs: Sequence[InputRun]) -> list[MergedAttempt]:
    """The first run's attempts keep their ids, and the others' follow."""
    merged = [one for copies in _group_by_start(runs) for one in _histories(copies)]
    _number_respondents(merged)
    by_task: dict[tuple[str, str], list[MergedAttempt]] = defaultdict(list)
    for one in merged:
        if not one.attempt.abandoned:
            by_task[one.attempt.arm, one.attempt.task_id].append(one)
    conflicts, unneeded = [], set()
    for at_task in by_task.values():
        if at_task[0].attempt.imported:
            conflicts += _deduplicate_imported(at_task)
        elif len({copy.run for one in at_task for copy in one.copies}) > 1:
            unneeded |= _assign_rollouts(at_task)
    if conflicts:
        advice = "Import the right table into both runs, or each table under its own rater or --arm."
        raise InputError("\n".join(["these runs can't be merged:", *indented_list(conflicts), advice]))
    kept = [one for one in merged if one not in unneeded]
    numbers = itertools.count(max(map(_number, runs[0].attempts.values()), default=0) + 1)
    for one in kept:
        first = next((copy.attempt.id for copy in one.copies if copy.run is runs[0]), None)
        one.attempt = one.attempt.replace(id=first or f"a{next(numbers)}")
    return kept


def _number(attempt: Attempt) -> int:
    digits = attempt.id.removeprefix("a")
    if not (digits.isascii() and digits.isdigit() and len(digits) < 15):
        raise InputError(f"a run's attempts are damaged: {attempt.id!r} is not an id")
    return int(digits)


def _group_by_start(runs: Sequence[InputRun]) -> Iterable[list[AttemptCopy]]:
    copies = defaultdict(list)
    for run in runs:
        for one in run.attempts.values():
            start = one.started_at or one.ended_at or (one.rollout, one.abandoned, one.task_version)
            respondent = one.imported and one.imported.respondent
            copies[one.arm, one.task_id, start, respondent].append(AttemptCopy(run, one))
    return copies.values()


def _histories(copies: list[AttemptCopy]) -> list[MergedAttempt]:
    """One, unless an interrupted attempt went on in several folders."""
    if len(copies) == 1:
        return [MergedAttempt(copies, copies[0].attempt)]
    histories: list[MergedAttempt] = []
    for copy in sorted(copies, key=lambda copy: copy.progress, reverse=True):
        elsewhere = (one for one in histories if all(each.run is not copy.run for each in one.copies))
        if same := next((one for one in elsewhere if copy.is_prefix_of(one.copies[0])), None):
            same.copies.append(copy)
        else:
            histories.append(MergedAttempt([copy], copy.attempt))
    return histories


def _number_respondents(merged: Sequence[MergedAttempt]) -> None:
    by_arm = defaultdict(list)
    for one in merged:
        if one.attempt.imported:
            by_arm[one.attempt.arm].append((one, one.attempt.imported))
    for arm, answers in by_arm.items():
        if len({imported.rater is None for _, imported in answers}) > 1:
            raise InputError(
                f"these runs can't be merged: the arm {arm} names its raters in only some of them, so one "
                "answer could count twice. To compare them as two arms, report the folders together."
            )
        numbers = rollout_numbers((imported for _, imported in answers), {})
        for one, imported in answers:
            one.attempt = one.attempt.replace(rollout=numbers[imported.respondent])


def _deduplicate_imported(at_task: Sequence[MergedAttempt]) -> list[str]:
    """One table that was imported into two runs counts once."""
    first: dict[int, MergedAttempt] = {}
    conflicts = []
    for one in at_task:
        kept, attempt = first.setdefault(one.attempt.rollout, one), one.attempt
        if kept.attempt.candidate != attempt.candidate:
            rater = attempt.imported and attempt.imported.rater
            answers = (
                f"{short_value(each.attempt.candidate)} in {each.copies[0].run.store.folder}"
                for each in (kept, one)
            )
            whose = rater or f"rollout {attempt.rollout}"
            conflicts.append(
                f"arm {attempt.arm}, task {attempt.task_id}: {whose} answers {', and '.join(answers)}"
            )
        elif kept is not one:
            one.supersede()
    return conflicts


def _assign_rollouts(at_task: Sequence[MergedAttempt]) -> set[MergedAttempt]:
    """Every finished attempt counts, as a further rollout if need be. Returns the plans that are now met."""
    planned = sorted({one.attempt.rollout for one in at_task})
    finished, unfinished, given = [], [], set[Hashable]()
    # Which attempt stands never depends on its answer.
    for one in sorted(at_task, key=lambda one: (one.attempt.status == "error", one.attempt.is_waiting)):
        replies = one.copies[0].replies
        if replies & given:
            one.supersede()  # it shares its first turns with another, so it is no independent rollout
        elif one.attempt.status == "error":
            unfinished.append(one)
        else:
            finished.append(one)
        given |= replies
    taken: dict[int, MergedAttempt] = {}
    for one in [one for one in finished if taken.setdefault(one.attempt.rollout, one) is not one]:
        taken[next(number for number in itertools.count(1) if number not in taken)] = one
    unneeded = set()
    for one in unfinished:
        free = next((number for number in (one.attempt.rollout, *planned) if number not in taken), None)
        if free:
            taken[free] = one
        elif one.attempt.is_waiting:
            unneeded.add(one)
        else:
            one.supersede()
    for number, one in taken.items():
        one.attempt = one.attempt.replace(rollout=number)
    return unneeded
