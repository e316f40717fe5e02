"""A user's own verdicts, kept beside the judge's. One serves every attempt with that candidate."""

import math
import re
import time
from collections import defaultdict
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from vialscope.errors import InputError
from vialscope.harness.revising.task_ids import FormerIds
from vialscope.records import USER, Attempt, Invocation, Verdict
from vialscope.store.folder import open_run
from vialscope.store.results import BLIND, CORRECTION, load_run
from vialscope.store.store import Store
from vialscope.tabular.cells import text
from vialscope.tabular.reader import local_table, read_rows
from vialscope.tabular.rows import Place, Row, RowError, RowProblems, column_key, quoted

# In order of preference, so that a column added to an export beats the judge's `correct` beside it.
_VERDICT = ("my_verdict", "verdict", "correct")
_ID = ("id", "attempt_id", "attempt")
_NOTE = ("note", "notes", "comment", "comments")
_ONLY_IN_AN_EXPORT = {"judge", "judge_reasoning", "status", "rollout", "variant", "cost_usd", "input_tokens"}
_KNOWN = (*_VERDICT, *_ID, *_NOTE, "task_id", "candidate")
# With the words that spreadsheets in other languages save for TRUE and FALSE.
_YES = {"yes", "y", "true", "1", "1.0", "correct", "right", "wahr", "vrai", "verdadero", "vero", "waar"}
_NO = {"no", "n", "false", "0", "0.0", "incorrect", "wrong", "falsch", "faux", "falso", "onwaar"}
_DATE_OR_NUMBER = re.compile(r"(?:[-+\d\s.,:/%eE]|\b[^\W\d]{3}\b(?! )|[AP]M){1,30}")
_TASK_WAS_AMENDED = "answered a task that has been amended or removed since, so it takes no verdict"

Answer = tuple[str, str]  # a task's id and a candidate


@dataclass(frozen=True)
class ImportedVerdicts:
    column: str  # that the verdicts were read from
    answers: int
    added: int  # the others stood so already
    corrections_only: bool
    warnings: list[str]


def record_own_verdict(store: Store, attempt_id: str, correct: bool, reasoning: str = "") -> Verdict:
    attempt = store.attempt(attempt_id)
    if attempt.task_version:
        raise InputError(f"{attempt_id} {_TASK_WAS_AMENDED}")
    if attempt.candidate is None:
        raise InputError(f"{attempt_id} gave no answer, so there is nothing to give a verdict on")
    return _add_once(store, _verdict((attempt.task_id, attempt.candidate), correct, reasoning))


def record_blind_verdict(store: Store, answer: Answer, correct: bool, reasoning: str = "") -> Verdict:
    return _add_once(store, _verdict(answer, correct, reasoning).replace(basis=BLIND))


def _add_once(store: Store, verdict: Verdict) -> Verdict:
    if not _is_recorded(store, verdict):
        store.add_verdict(verdict)
    return verdict


def import_user_verdicts(folder: Path, source: str) -> ImportedVerdicts:
    """Stores all of a table's verdicts or, where it has any fault, none."""
    table, problems = local_table(source), RowProblems()
    with open_run(folder, "annotate") as store:
        rows = list(read_rows(table, _KNOWN, problems))
        reader = _VerdictTable(store, rows, problems)
        for row in rows:
            try:
                reader.read(row)
            except RowError as error:
                problems.fault(row.place, str(error))
        verdicts = reader.verdicts()
        problems.raise_faults(table.name)
        if reader.is_export and not verdicts:
            raise InputError(
                f"the column correct in {table.name} is as vialscope exported it, so it holds the judge's "
                "verdicts and none of yours. Add a column named verdict, and fill in the rows that you check."
            )
        if reader.is_export:
            problems.warn(
                None,
                "only the cells of correct that you changed count as yours, and they say nothing of how "
                "often you agree with the judge. To measure that, fill in a column named verdict.",
            )
        if not verdicts:
            raise InputError(f"{table.name} holds no verdicts; write yes or no in a column named verdict")
        new = [verdict for verdict in verdicts if not _is_recorded(store, verdict)]
        with store.transaction():
            for verdict in new:
                store.add_verdict(verdict)
            store.add_invocation(
                Invocation(
                    command="grade",
                    at=time.time(),
                    settings={"from_csv": table.name, "verdicts": len(new)},
                    versions={"vialscope": version("vialscope")},
                )
            )
    return ImportedVerdicts(reader.column, len(verdicts), len(new), reader.is_export, problems.warnings())


class _VerdictTable:
    def __init__(self, store: Store, rows: list[Row], problems: RowProblems) -> None:
        self._store, self._problems = store, problems
        self._tasks = store.tasks()
        self._former_ids = FormerIds(store, self._tasks, rows, problems)
        self._scores = {result.attempt.id: result.correct for result in load_run(store).results}
        self._attempts = {one.id: one for one in (*store.attempts(), *store.attempts(abandoned=True))}
        self._answers: dict[Answer, set[Answer]] = defaultdict(set)  # by how they look in a cell
        for attempt in self._attempts.values():
            if attempt.candidate is not None and attempt.task_version is None:
                answer = attempt.task_id, attempt.candidate
                self._answers[_as_in_cell(answer[0]), _as_in_cell(answer[1])].add(answer)
        self._rows_by_answer: dict[Answer, list[tuple[Place, bool, str]]] = defaultdict(list)
        self._earlier_references = {
            (one.id, _as_in_cell(one.reference)) for one in store.task_versions().values()
        }
        self._earlier_references -= {(one.id, _as_in_cell(one.reference)) for one in self._tasks.values()}
        self.column = ""
        self.is_export = bool(rows) and self._is_export(rows)

    def _is_export(self, rows: list[Row]) -> bool:
        """Whether the verdicts would come from a column that we filled in ourselves."""
        if [name for name in _VERDICT if name in rows[0].cells] != ["correct"]:
            return False
        if rows[0].cells.keys() & _ONLY_IN_AN_EXPORT:
            return True
        # With its other columns deleted, an unedited one still has every attempt as the judge had it.
        written = {str(row.cells.get("id")): str(row.cells.get("correct") or None).title() for row in rows}
        return written == {attempt_id: str(correct) for attempt_id, correct in self._scores.items()}

    def _is_as_exported(self, row: Row, answer: Answer, correct: bool) -> bool:
        """The judge may have changed its mind since the export, so any of its verdicts counts."""
        judge = _cell(row, "judge") if "judge" in row.cells else None
        verdicts = self._store.verdicts_on(*answer)
        if judge is None:
            verdicts = [one for one in verdicts if one.judge != USER][-1:]
        return any(one.correct == correct and judge in (None, one.judge) for one in verdicts)

    def read(self, row: Row) -> None:
        column = next((name for name in _VERDICT if name in row.cells), None)
        if column is None or not (row.cells.keys() & _ID or row.cells.keys() >= {"task_id", "candidate"}):
            raise InputError(
                f"{row.place.file} needs a column named verdict, and either id (the attempt's) or both "
                f"task_id and candidate; its columns are {', '.join(row.headers.values())}"
            )
        self.column = row.headers[column]
        if (word := _cell(row, column)) is None:
            return
        if word.casefold() not in _YES | _NO:
            raise RowError(
                f"{self.column} {quoted(word)} is neither yes nor no; leave it blank for no verdict"
            )
        correct = word.casefold() in _YES
        attempt_id = _cell(row, *_ID)
        answer = self._by_attempt(attempt_id, row) if attempt_id else self._by_candidate(row)
        if answer and (answer[0], _as_in_cell(_cell(row, "reference") or "")) in self._earlier_references:
            raise RowError(
                "shows a reference that has been amended since; export the run again, or clear the verdict"
            )
        if answer and self.is_export and self._is_as_exported(row, answer, correct):
            return
        if answer:
            self._rows_by_answer[answer].append((row.place, correct, self._note(row, answer[0])))
        elif correct:
            raise RowError("is marked right, but has no candidate; an attempt with no answer can't be right")

    def _note(self, row: Row, task_id: str) -> str:
        """An export has the task's own columns too, whose notes are private and not about the verdict."""
        own = {
            column_key(header): _as_in_cell(cell)
            for header, cell in self._tasks[task_id].extra_columns.items()
        }
        notes = ((name, _cell(row, name)) for name in _NOTE)
        return next((note for name, note in notes if note and _as_in_cell(note) != own.get(name)), "")

    def verdicts(self) -> list[Verdict]:
        for (task_id, candidate), rows in self._rows_by_answer.items():
            if len({correct for _, correct, _ in rows}) > 1:
                for place, _, _ in rows:
                    self._problems.fault(
                        place,
                        f"these disagree on {quoted(candidate)} for the task {task_id}; one verdict serves "
                        "every attempt with that answer, so make them agree or leave all but one blank",
                    )
        return [
            _verdict(
                answer, rows[0][1], "\n".join(dict.fromkeys(note for _, _, note in rows if note))
            ).replace(basis=CORRECTION if self.is_export else "")
            for answer, rows in self._rows_by_answer.items()
        ]

    def _by_attempt(self, attempt_id: str, row: Row) -> Answer | None:
        attempt = self._attempts.get(attempt_id.lower())
        if attempt is None:
            raise RowError(
                f"the run has no attempt {quoted(attempt_id)}; attempts are named a1, a2 and so on"
            )
        self._check_same_attempt(attempt, row)
        if attempt.task_version:
            raise RowError(f"{attempt.id} {_TASK_WAS_AMENDED}; clear it")
        return None if attempt.candidate is None else (attempt.task_id, attempt.candidate)

    def _check_same_attempt(self, attempt: Attempt, row: Row) -> None:
        """Every run has an `a1`, so the row's other cells are what shows a file from another run."""
        for column, stored in (
            ("task_id", attempt.task_id),
            ("arm", attempt.arm),
            ("candidate", attempt.candidate or ""),
        ):
            written = _cell(row, column)
            if written is None or _same_in_a_spreadsheet(written, stored):
                continue
            if column == "task_id" and self._former_ids.once_named(written, stored):
                continue
            if _may_be_retyped(written, stored):
                self._problems.warn(
                    row.place, f"a spreadsheet seems to have retyped {column}; the id was used"
                )
                continue
            raise RowError(
                f"{attempt.id} has the {column} {quoted(stored)}, not {quoted(written)}; "
                "is this file from another run?"
            )

    def _by_candidate(self, row: Row) -> Answer | None:
        task_id, candidate = _cell(row, "task_id"), _cell(row, "candidate")
        if task_id is None:
            raise RowError("has a verdict, but neither an id nor a task_id")
        if candidate is None:
            return None
        task_id = self._former_ids.present_id(task_id, row)
        alike = self._answers.get((_as_in_cell(task_id), _as_in_cell(candidate)), set())
        if (task_id, candidate) in alike:
            return task_id, candidate
        if len(alike) != 1:
            raise RowError(
                f"no attempt at the task {quoted(task_id)} gave exactly {quoted(candidate)}; "
                "if a spreadsheet has changed it, name the attempt in an id column"
            )
        return next(iter(alike))


def _verdict(answer: Answer, correct: bool, reasoning: str) -> Verdict:
    task_id, candidate = answer
    return Verdict(
        task_id=task_id, candidate=candidate, judge=USER, correct=correct, reasoning=reasoning, at=time.time()
    )


def _is_recorded(store: Store, verdict: Verdict) -> bool:
    own = [one for one in store.verdicts_on(verdict.task_id, verdict.candidate) if one.judge == USER]
    if own and (own[-1].basis == CORRECTION != verdict.basis or verdict.basis == BLIND != own[-1].basis):
        return False
    return bool(own) and own[-1].correct == verdict.correct and verdict.reasoning in ("", own[-1].reasoning)


def _cell(row: Row, *names: str) -> str | None:
    return next((text(row.cells[name], row.headers[name]) for name in names if name in row.cells), None)


def _as_in_cell(value: str) -> str:
    """An export puts an apostrophe before what a spreadsheet would run as a formula."""
    return " ".join(value.lstrip("'").split())


def _same_in_a_spreadsheet(written: str, stored: str) -> bool:
    if _as_in_cell(written).casefold() == _as_in_cell(stored).casefold():
        return True
    one, other = _as_number(written), _as_number(stored)
    return bool(one and other and math.isclose(float(one), float(other), rel_tol=1e-6))


def _as_number(value: str) -> str | None:
    found = re.fullmatch(r"[-+]?\d{1,30}(?:\.\d{1,30})?(?:e[-+]?\d{1,3})?", _as_in_cell(value), re.I | re.A)
    return found[0] if found else None


def _may_be_retyped(written: str, stored: str) -> bool:
    """As a date or a local number: `3-4` comes back as `04-Mar`, and `1.5` as `1,5`."""
    both_plain = _as_number(written) and _as_number(stored)
    return not both_plain and bool(_DATE_OR_NUMBER.fullmatch(written) and re.search(r"\d", stored))
