"""A row's kind, options and reference answer, in the form that a task stores them."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any, get_args

from vialscope.records import Kind, Rectangle
from vialscope.tabular.cells import decimal_mark, literal, number, text, whole_number
from vialscope.tabular.rows import RowError, fold, quoted
from vialscope.tasks.known_datasets import Fields
from vialscope.tasks.options import (
    NAMES_LETTERS,
    option_text,
    read_distractors,
    read_options,
    refuse_broken_list,
    without_own_letters,
)

_DIGITS = r"\d+(?:[.,]\d+)*"
_QUANTITY = re.compile(  # a number or a range, with a unit; not 1,2-dichloroethane
    rf"(?:[~≈<>≤≥]|pH|ca\.|about|[^\W\d]+ ?=)? ?[-+−]?{_DIGITS}(?: ?(?:[-–±: ]|to) ?{_DIGITS})?"
    r"(?: ?[x×] ?10\S+|[eE][-+]?\d+)?"
    r"(?: ?(?!and\b|or\b)(?:[%°]|[^\W\d])[^,]*)?"
)
_DECIMAL_COMMA = re.compile(  # 0,4 and 1,5 kb are neither lists nor thousands
    r"(?<![\d,.])(?:0,\d+(?![\d,])|\d+,\d\d? ?(?:[%°]|(?:[kMcmµμun]?(?:bp?|Da|[mMglL])|fold|h|min)\b))"
)
_ASKS_FOR_A_LIST = re.compile(
    r"\b(?:which|what) (?:two |of the )?\w+s\b(?<! is)(?<!ss)(?<!was)|\blist\b", re.I
)


@dataclass(frozen=True)
class Reference:
    kind: Kind
    answer: str
    choices: tuple[str, ...] = ()
    other_answers: tuple[str, ...] = ()
    unordered: bool = False  # the source gave the right option apart from the others
    by_letter: bool = False  # the answer named no option's text, only its letter
    as_letter: str | None = None  # the other option that the answer would name, were it a letter


def read_reference(fields: Fields, *, lettered: bool, warn: Callable[[str], None]) -> Reference:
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
        return _choice(option_text(cell), fields.get("correct_index"), options, lettered=lettered, warn=warn)
    if kind == "count" and (count := whole_number(cell, "the count")) is not None:
        return Reference(kind, str(count))
    if isinstance(cell, list) and len(cell) > 1:
        raise RowError(
            'answer is a list, but not of texts; write "3, 7" for one answer, or ["3", "7"] for either'
        )
    if (answer := text(cell, "answer")) is None or answer in ("[]", "['']", '[""]'):
        raise RowError("has no answer")
    if kind == "count":
        raise RowError(f"the count {quoted(answer)} is not a whole number of 0 or more")
    if kind == "choice":
        choices = _distinct(without_own_letters([answer, *distractors]), warn)
        return Reference(kind, choices[0], choices, unordered=True)
    return Reference(kind, answer)


def accepted_answers(cell: Any) -> tuple[str, ...]:
    """The texts of a list. Empty for anything else: `[3, 7]` may be a point, and `{'a', 'b'}` is a set."""
    is_literal = isinstance(cell, str) and not cell.lstrip().startswith(("(", "{"))
    listed = literal(cell.strip()) if is_literal else cell
    if not isinstance(listed, list) or not any(type(item) is str for item in listed):
        return ()
    return tuple(dict.fromkeys(filter(None, (text(item, "an accepted answer") for item in listed))))


def refuse_unclear_list(answer: str) -> None:
    """Of an open answer that is no list of accepted ones."""
    listed = literal(answer)
    if listed is None and answer.startswith("["):
        refuse_broken_list(answer, "answer")
    is_tuple_or_set = isinstance(listed, list) and all(type(item) is str for item in listed)
    if "|" in answer or is_tuple_or_set:
        raise RowError(
            f"answer {quoted(answer)} could be one answer or several; "
            'write ["a", "b"] to accept either, or put it whole inside ["..."] for one'
        )


def numbers_in(cell: Any) -> list[str]:
    """Those of an answer that is a quantity, typed as text."""
    is_quantity = type(cell) is str and len(cell) < 100 and _QUANTITY.fullmatch(cell.strip())
    return re.findall(_DIGITS, cell) if is_quantity else []


def shows_decimal_comma(cell: Any, question: str) -> bool:
    return bool(numbers_in(cell) and _DECIMAL_COMMA.search(cell) and not _ASKS_FOR_A_LIST.search(question))


def with_decimal_point(answer: str, question: str, mark: str | None) -> str:
    """`0,4` as `0.4`, since a model answers with a point. `mark` is the file's, from `decimal_mark`."""
    numbers = numbers_in(answer)
    if _ASKS_FOR_A_LIST.search(question) and re.fullmatch(r"\d\d?(?:,\d\d?)+", answer):
        return answer  # lanes 2,3
    if mark in ("", ".") and shows_decimal_comma(answer, question):
        mark = decimal_mark(numbers, semicolons=False)
    if mark in ("", ".") or any(one.count(",") > 1 for one in numbers):
        return answer
    for one in numbers:
        if one.count(".") < 2:
            number(one, "answer", mark)  # refuses 1.075 where it could be 1075
        if re.fullmatch(r"[\d.]+,\d+", one):
            answer = answer.replace(one, one.replace(".", "").replace(",", "."), 1)
    return answer


def box_text(box: Rectangle) -> str:
    return str(list(box))


def read_box(cell: Any) -> Rectangle:
    written = ", ".join(map(str, cell)) if isinstance(cell, list) else text(cell, "answer")
    if written is None:
        raise RowError("has no answer")
    parts = re.split(r"\s*[,;]\s*|\s+", written.strip("[]() "))
    if len(parts) != 4 or not all(re.fullmatch(r"-?\d{1,9}(\.\d*)?", part) for part in parts):
        raise RowError(f"the box {quoted(written)} is not four numbers, [x1, y1, x2, y2]")
    x1, y1, x2, y2 = map(float, parts)
    return pixel_box(x1, y1, x2, y2)


def read_boxes(cell: Any, column: str) -> tuple[Rectangle, ...]:
    """A list of boxes, one box, or boxes separated by `|`."""
    if not isinstance(cell, list):
        if (written := text(cell, column)) is None:
            return ()
        cell = (
            parsed if isinstance(parsed := literal(written), list) else re.split(r"[|\n]|(?<=\]) ?;", written)
        )
    is_one_box = len(cell) == 4 and all(re.fullmatch(r" ?-?[\d.]+", str(item)) for item in cell)
    try:
        return tuple(map(read_box, [cell] if is_one_box else cell))
    except RowError as error:
        raise RowError(
            f"{column}: {error}; if that column means something else, leave it out with --column {column}="
        ) from None


def pixel_box(x1: float, y1: float, x2: float, y2: float) -> Rectangle:
    shown = f"[{x1:g}, {y1:g}, {x2:g}, {y2:g}]"
    if max(x1, y1, x2, y2) <= 1 and not all(float(value).is_integer() for value in (x1, y1, x2, y2)):
        raise RowError(f"the box {shown} looks like fractions of the image; give pixels")
    box = (round(x1), round(y1), round(x2), round(y2))
    if box[0] >= box[2] or box[1] >= box[3]:
        raise RowError(
            f"the box {shown} needs x1 < x2 and y1 < y2; it is two corners, not a width and height"
        )
    return box


def _kind(cell: Any, *, has_options: bool) -> Kind:
    written = text(cell, "kind")
    if written is None:
        return "choice" if has_options else "open"
    kinds: dict[str, Kind] = {kind: kind for kind in get_args(Kind)}
    if (kind := kinds.get(fold(written))) is None:
        raise RowError(
            f"kind {quoted(written)} is not open, choice, count or box; "
            "if that column means something else, leave it out with --column kind="
        )
    if has_options != (kind == "choice"):
        raise RowError(
            f"kind is {kind}, but it has choices" if has_options else "kind is choice, but it has no choices"
        )
    return kind


def _distinct(options: list[str], warn: Callable[[str], None]) -> tuple[str, ...]:
    distinct = tuple(dict.fromkeys(options))
    if len(distinct) < 2:
        raise RowError("needs at least two different choices; separate them with |")
    if len(distinct) > len(ascii_uppercase):
        raise RowError(f"has {len(distinct)} choices, and there are only {len(ascii_uppercase)} letters")
    if len(distinct) < len(options):
        warn("a choice stands twice, and is offered once")
    return distinct


def _loosely(written: str) -> str:
    return " ".join(unicodedata.normalize("NFC", written).casefold().split())


def _choice(
    answer: str | None, position: Any, options: dict[str, str], *, lettered: bool, warn: Callable[[str], None]
) -> Reference:
    choices = _distinct(list(options.values()), warn)
    moved = any(
        options.get(letter) != choice for letter, choice in zip(ascii_uppercase, choices, strict=False)
    )
    if moved and (naming := next(filter(NAMES_LETTERS.fullmatch, choices), None)):
        raise RowError(
            f"the choice {quoted(naming)} names letters, which a blank or repeated choice would shift; "
            "close the gap"
        )
    both = re.fullmatch(r"[(\[]?([A-Za-z])(?:[.):\]]| [-–]) ?(.+)", answer or "", re.S)
    if both and answer not in choices and options.get(both[1].upper()) == both[2].strip():
        answer = both[2].strip()
    letter = re.fullmatch(r"\(?([A-Za-z])[.)]?", answer or "")
    by_letter = options.get(letter[1].upper()) if letter else None
    alike = [choice for choice in choices if answer and _loosely(choice) == _loosely(answer)]
    by_text = answer if answer in choices else alike[0] if len(alike) == 1 else None

    if (index := whole_number(position, "correct_index")) is not None:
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
        return Reference("choice", by_letter, choices, by_letter=True)
    if by_text:
        return Reference("choice", by_text, choices, as_letter=by_letter if by_letter != by_text else None)
    advice = "; if it is a position from 0, add --column correct_index=answer" if answer.isdecimal() else ""
    raise RowError(
        f"answer {quoted(answer)} is neither the text nor the letter of a choice "
        f"({quoted(' | '.join(choices))}){advice}"
    )
