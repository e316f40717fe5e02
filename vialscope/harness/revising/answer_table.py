"""Reading a table of answers that were made elsewhere, by people or by another harness."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

from vialscope.errors import InputError
from vialscope.grader.extraction import marked_answer
from vialscope.grader.rules.choice import read_choice
from vialscope.grader.scoring import score
from vialscope.harness.revising.task_ids import FormerIds, normalized_id
from vialscope.records import ImportedAnswer, Task
from vialscope.store.store import Store
from vialscope.tabular.cells import (
    decimal_mark,
    is_blank,
    number,
    refuse_spreadsheet_damage,
    text,
    tidy_label,
    whole_number,
)
from vialscope.tabular.reader import TableFile, read_rows
from vialscope.tabular.rows import Place, Row, RowError, RowProblems, quoted
from vialscope.tasks.decimal_commas import numbers_in, with_decimal_point
from vialscope.tasks.format_1_matching import has_shuffled_choices
from vialscope.tasks.options import option_text

_COLUMNS = ("task_id", "answer", "rater", "rollout", "input_tokens", "output_tokens", "cost_usd")
_OTHER_ANSWER_COLUMNS = ("candidate", "prediction", "response", "model_answer", "output")
_MOST_ROLLOUTS, _MOST_TOKENS = 1000, 10**12
_LETTER_BEFORE_TEXT = re.compile(r"\(?[A-Za-z][).:]\s*(?=\S)")
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")


@dataclass(frozen=True)
class AnswerRow:
    place: Place
    task_id: str
    candidate: str | None  # None is a blank
    imported: ImportedAnswer


def read_answers(
    table: TableFile, tasks: Mapping[str, Task], store: Store | None, problems: RowProblems
) -> list[AnswerRow]:
    """`store` is the run, if there is one yet. Every fault is listed, with its place, in one InputError."""
    rows = list(read_rows(table, _COLUMNS, problems))
    headers = {name: header for row in rows for name, header in row.headers.items()}
    if not rows:
        problems.raise_faults(table.name)
        raise InputError(f"{table.name} holds no answers")
    if missing := [name for name in _COLUMNS[:2] if name not in headers]:
        raise InputError(
            f"{table.name} has no column {' or '.join(missing)}; its columns are "
            f"{', '.join(headers.values())}. It needs a row for each answer, with task_id and answer, and "
            "rater or rollout where a task has several."
        )
    reader = _RowReader(rows, tasks, store, problems)
    answers: list[AnswerRow] = []
    for row in rows:
        try:
            answers += filter(None, [reader.read(row)])
        except RowError as error:
            problems.fault(row.place, str(error))
    _refuse_repeats(answers, problems)
    problems.raise_faults(table.name)
    if not any(answer.candidate for answer in answers):
        raise InputError(
            "; ".join([f"{table.name} holds no answers to the run's tasks", *problems.warnings()])
        )
    others = [headers[name] for name in _OTHER_ANSWER_COLUMNS if name in headers]
    if others and reader.holds_only_references:
        raise InputError(
            f"the column answer in {table.name} holds the references. If the answers are in {others[0]}, "
            f"delete answer and give {others[0]} its name; if not, delete {others[0]}."
        )
    if unused := [header for name, header in headers.items() if name not in _COLUMNS]:
        problems.warn(None, f"columns not used: {', '.join(unused)}")
    return answers


class _RowReader:
    def __init__(
        self, rows: list[Row], tasks: Mapping[str, Task], store: Store | None, problems: RowProblems
    ) -> None:
        self._tasks, self._problems = tasks, problems
        self._former_ids = FormerIds(store, tasks, rows, problems)
        self._ids = {*tasks, *(store.tasks(excluded=True) if store else ())}
        self._by_normalized_id: dict[str, list[str]] = defaultdict(list)
        for task_id in self._ids:
            self._by_normalized_id[normalized_id(task_id)].append(task_id)
        self._has_raters = not all(is_blank(row.cells.get("rater")) for row in rows)
        semicolons = any(row.delimiter == ";" for row in rows)
        costs = [_without_currency(row.cells.get("cost_usd")) for row in rows]
        quantities = (
            [one for row in rows for one in numbers_in(row.cells.get("answer"))] if semicolons else []
        )
        self._cost_mark = decimal_mark(costs, semicolons=semicolons)
        self._answer_mark = decimal_mark([*costs, *quantities], semicolons=True) if semicolons else "."
        self.holds_only_references = True

    def read(self, row: Row) -> AnswerRow | None:
        written, answer = text(row.cells.get("task_id"), "task_id"), self._answer(row)
        if written is None and answer is None:
            self._problems.warn(row.place, "left out, since it has no task_id and no answer")
            return None
        if (task := self._tasks.get(self._former_ids.present_id(self._known_id(written), row))) is None:
            self._problems.warn(row.place, "left out, since an amendment removed its task from the run")
            return None
        candidate = self._candidate(answer, task, row) if answer else None
        self.holds_only_references &= answer in _reference_forms(task)
        if candidate is None:
            self._problems.warn(
                row.place,
                "has no answer, and counts as wrong; give no row to a task that was not asked",
            )
        elif task.kind != "open" and not score(task, candidate).valid:
            self._problems.warn(row.place, f"can't be read as a {task.kind}, and counts as wrong")
        return AnswerRow(row.place, task.id, candidate, self._details(row))

    @staticmethod
    def _answer(row: Row) -> str | None:
        cell = row.cells.get("answer")
        return option_text(cell) if isinstance(cell, list) else text(cell, "answer")

    def _known_id(self, written: str | None) -> str:
        if written is None:
            raise RowError("has no task_id")
        found = [written] if written in self._ids else self._by_normalized_id.get(normalized_id(written), [])
        if len(found) > 1:
            raise RowError(
                f"task_id {quoted(written)} could be {' or '.join(sorted(found))}; write it exactly"
            )
        if not found:
            raise RowError(
                f"there is no task {quoted(written)}; the ids begin {', '.join(list(self._tasks)[:3])}. "
                "For tasks that the run lacks, give their file with --tasks"
            )
        return found[0]

    def _candidate(self, answer: str, task: Task, row: Row) -> str | None:
        if row.delimiter and answer not in task.accepted_answers:
            refuse_spreadsheet_damage(answer, "answer", dates=not _YEAR.search(task.answer))
        if task.kind == "open" and type(row.cells["answer"]) is str:
            answer = with_decimal_point(answer, task.question, self._answer_mark)
        # The cell may hold a whole reply, whose own ANSWER: line then counts.
        candidate = marked_answer(f"ANSWER: {answer}")
        return (
            _independent_of_option_order(candidate, task)
            if candidate and has_shuffled_choices(task)
            else candidate
        )

    def _details(self, row: Row) -> ImportedAnswer:
        cells = row.cells
        rater = text(cells.get("rater"), "rater")
        if rater is None and self._has_raters:
            raise RowError("has no rater; name one in every row")
        counts = {name: whole_number(cells.get(name), name) for name in _COLUMNS[3:6]}
        for name, count in counts.items():
            if count and count > (most := _MOST_ROLLOUTS if name == "rollout" else _MOST_TOKENS):
                raise RowError(f"{name} {quoted(cells[name])} is above {most:,}")
        cost = number(_without_currency(cells.get("cost_usd")), "cost_usd", self._cost_mark)
        if cost is not None and not 0 <= cost < 1e9:
            raise RowError(f"cost_usd {quoted(cells['cost_usd'])} is not the dollars that one answer cost")
        return ImportedAnswer(rater=rater and tidy_label(rater), cost_usd=cost, **counts)


def _independent_of_option_order(candidate: str, task: Task) -> str:
    """Whoever answered saw the options in some order, and nothing says that it was ours."""
    choices, rotated = task.choices, (*task.choices[1:], task.choices[0])
    for answer in (candidate, _LETTER_BEFORE_TEXT.sub("", candidate, count=1)):
        here, there = read_choice(answer, choices), read_choice(answer, rotated)
        if here is not None and there is not None and choices[here] == rotated[there]:
            return answer
        if named := [letter for letter, one in zip(ascii_uppercase, choices, strict=False) if one == answer]:
            return named[0]  # an option whose text is a letter
    if read_choice(candidate, choices) is None and read_choice(candidate, rotated) is None:
        return candidate
    raise RowError(
        "answers with a letter, but the task file gives these options no order (it lists distractors), so "
        "a letter could mean any of them; write the option's text"
    )


def _reference_forms(task: Task) -> list[str]:
    letters = [ascii_uppercase[task.choices.index(task.answer)]] if task.choices else []
    return [*task.accepted_answers, *letters]


def _refuse_repeats(answers: list[AnswerRow], problems: RowProblems) -> None:
    first: dict[object, Place] = {}
    for answer in answers:
        earlier = first.setdefault((answer.task_id, answer.imported.respondent), answer.place)
        if earlier != answer.place:
            rater = answer.imported.rater
            whose = f" by {quoted(rater)}" if rater else ""
            problems.fault(
                answer.place,
                f"is a second answer{whose} to the task {answer.task_id}, after {earlier}; remove one, or "
                f"tell them apart in a column named {'rollout' if rater else 'rater or rollout'}",
            )


def _without_currency(cell: Any) -> Any:
    return cell.strip(" $\xa0") if type(cell) is str else cell
