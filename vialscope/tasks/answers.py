"""A row's kind, options and reference answer, in the form that a task stores them."""

import re
import unicodedata
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any, get_args

from vialscope.records import Kind
from vialscope.tabular.cells import parse_literal, text, whole_number
from vialscope.tabular.rows import RowError, Warn, column_key, quoted
from vialscope.tasks.boxes import box_text, read_box
from vialscope.tasks.known_datasets import Fields
from vialscope.tasks.options import (
    NAMES_LETTERS,
    option_text,
    read_distractors,
    read_options,
    refuse_broken_list,
    without_own_letters,
)

_KIND_SPELLINGS: dict[Kind, str] = {
    "open": "open_ended open_question free_text free_form freeform free_response short_answer text",
    "choice": "choices multiple_choice multiplechoice multi_choice multichoice single_choice mcq mc",
    "count": "counts counting",
    "box": "bounding_box boundingbox bbox",
}
KINDS: dict[str, Kind] = {
    key: kind for kind in get_args(Kind) for key in (kind, *_KIND_SPELLINGS.get(kind, "").split())
}


@dataclass(frozen=True)
class Reference:
    kind: Kind
    answer: str
    choices: tuple[str, ...] = ()
    other_answers: tuple[str, ...] = ()
    needs_shuffling: bool = False  # the source gave the right option apart from the others
    is_letter: bool = False  # the answer named no option's text, only its letter
    rival_choice: str | None = None  # the other option that the answer would name, were it a letter


def read_reference(fields: Fields, *, lettered: bool, warn: Warn) -> Reference:
    cell = fields.get("answer")
    accepted = accepted_answers(cell)
    if len(accepted) == 1:
        (cell,) = accepted
    options = read_options(fields.get("choices"), cell.strip() if isinstance(cell, str) else None)
    distractors = read_distractors(fields.get("distractors"))
    kind = _kind(fields.get("kind"), has_options=bool(options or distractors))
    if kind == "box":
        return Reference(kind, box_text(read_box(cell)))
    if len(accepted) > 1:
        if kind != "open":
            advice = "give lower and upper" if kind == "count" else "ask it as an open question"
            raise RowError(f"has several answers, but a {kind} has one; keep one, or {advice}")
        return Reference(kind, accepted[0], other_answers=accepted[1:])
    if options:
        return _choice(option_text(cell), fields.get("correct_index"), options, lettered, warn)
    if kind == "count" and (count := whole_number(cell, "the count")) is not None:
        return Reference(kind, str(count))
    if isinstance(cell, list) and len(cell) > 1:
        raise RowError(
            'answer is a list, but not of texts; write "3, 7" for one answer, or ["3", "7"] for either'
        )
    if (answer := text(cell, "answer")) is None or answer in ("[]", "['']", '[""]'):
        raise RowError("has no answer")
    if kind == "count":  # such as n/a, which is a blank to `whole_number`
        raise RowError(f"the count {quoted(answer)} is not a whole number of 0 or more")
    if kind == "choice":
        choices = _distinct(without_own_letters([answer, *distractors]), warn)
        return Reference(kind, choices[0], choices, needs_shuffling=True)
    return Reference(kind, answer)


def accepted_answers(cell: Any) -> tuple[str, ...]:
    """The texts of a list. Empty for anything else: `[3, 7]` may be a point, and `{'a', 'b'}` is a set."""
    is_literal = isinstance(cell, str) and not cell.lstrip().startswith(("(", "{"))
    listed = parse_literal(cell.strip()) if is_literal else cell
    if not isinstance(listed, list) or not any(type(item) is str for item in listed):
        return ()
    return tuple(dict.fromkeys(filter(None, (text(item, "an accepted answer") for item in listed))))


def refuse_unclear_list(answer: str) -> None:
    """Of an open answer that is no list of accepted ones."""
    listed = parse_literal(answer)
    if listed is None and answer.startswith("["):
        refuse_broken_list(answer, "answer")
    is_tuple_or_set = isinstance(listed, list) and all(type(item) is str for item in listed)
    if "|" in answer or is_tuple_or_set:
        raise RowError(
            f"answer {quoted(answer)} could be one answer or several; "
            'write ["a", "b"] to accept either, or put it whole inside ["..."] for one'
        )


def _kind(cell: Any, *, has_options: bool) -> Kind:
    written = text(cell, "kind")
    if written is None:
        return "choice" if has_options else "open"
    if (kind := KINDS.get(column_key(written))) is None:
        raise RowError(
            f"kind {quoted(written)} is not open, choice, count or box; "
            "if that column means something else, leave it out with --column kind="
        )
    if has_options != (kind == "choice"):
        raise RowError(
            f"kind is {kind}, but it has choices" if has_options else "kind is choice, but it has no choices"
        )
    return kind


def _distinct(options: list[str], warn: Warn) -> tuple[str, ...]:
    distinct = tuple(dict.fromkeys(options))
    if len(distinct) < 2:
        raise RowError("needs at least two different choices; separate them with |")
    if len(distinct) > len(ascii_uppercase):
        raise RowError(f"has {len(distinct)} choices, and there are only {len(ascii_uppercase)} letters")
    if len(distinct) < len(options):
        warn("a choice stands twice, and is offered once")
    return distinct


def _choice_with_text(answer: str, choices: tuple[str, ...]) -> str | None:
    """Letter case and spacing may differ, where that leaves only one."""

    def key(written: str) -> list[str]:
        return unicodedata.normalize("NFC", written).casefold().split()

    alike = [answer] if answer in choices else [choice for choice in choices if key(choice) == key(answer)]
    return alike[0] if len(alike) == 1 else None


def _choice(
    answer: str | None, index_cell: Any, options: dict[str, str], lettered: bool, warn: Warn
) -> Reference:
    choices = _distinct(list(options.values()), warn)
    letters_shifted = any(
        options.get(letter) != choice for letter, choice in zip(ascii_uppercase, choices, strict=False)
    )
    if letters_shifted and (naming := next(filter(NAMES_LETTERS.fullmatch, choices), None)):
        raise RowError(
            f"the choice {quoted(naming)} names letters, which a blank or repeated choice would shift; "
            "close the gap"
        )
    labelled = re.fullmatch(r"[(\[]?([A-Za-z])(?:[.):\]]| [-–]) ?(.+)", answer or "", re.S)  # B. leaf
    if labelled and answer not in choices and options.get(labelled[1].upper()) == labelled[2].strip():
        answer = labelled[2].strip()
    letter = re.fullmatch(r"\(?([A-Za-z])[.)]?", answer or "")
    by_letter = options.get(letter[1].upper()) if letter else None
    by_text = _choice_with_text(answer or "", choices)

    if (index := whole_number(index_cell, "correct_index")) is not None:
        right = options.get(ascii_uppercase[index : index + 1])
        if right is None:
            raise RowError(
                f"correct_index {index} names none of the {len(options)} choices; it counts from 0"
            )
        if answer is not None and right not in (by_text, by_letter) and answer != str(index):
            raise RowError(f"answer {quoted(answer)} and correct_index {index} ({quoted(right)}) disagree")
        return Reference("choice", right, choices)
    if answer is None:
        raise RowError("has no answer")
    if by_letter and (lettered or not by_text):
        return Reference("choice", by_letter, choices, is_letter=True)
    if by_text:
        return Reference("choice", by_text, choices, rival_choice=by_letter if by_letter != by_text else None)
    advice = "; if it is a position from 0, add --column correct_index=answer" if answer.isdecimal() else ""
    raise RowError(
        f"answer {quoted(answer)} is neither the text nor the letter of a choice "
        f"({quoted(' | '.join(choices))}){advice}"
    )
