"""A row's kind, options and reference answer, in the form that a task stores them."""

import hashlib
import re
import string
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_args

from vialscope.records import Kind, Rectangle
from vialscope.tabular.cells import items, list_literal, text, whole_number
from vialscope.tabular.rows import RowError, fold, load_json, quoted
from vialscope.tasks.known_datasets import Fields

_LETTERS = string.ascii_uppercase
_LETTERED = re.compile(r"\(?([A-Z])(?:\) ?|: |\. (?![a-z]))(.+)", re.S)  # `B) Rice`, but not `B. cereus`
_NAMES_LETTERS = re.compile(r"^(?i:both |neither )?[A-Z] (?:and|n?or|&) [A-Z]$")
_SMALL_NUMBERS = r"\d\d?(?:, ?\d\d?){2,}"  # 1,2,3 is no one number


@dataclass(frozen=True)
class Reference:
    kind: Kind
    answer: str
    choices: tuple[str, ...] = ()
    unordered: bool = False  # the source gave the right option apart from the others
    by_letter: bool = False  # the answer named no option's text, only its letter
    as_letter: str | None = None  # the other option that the answer would name, were it a letter


def read_reference(fields: Fields, *, lettered: bool, warn: Callable[[str], None]) -> Reference:
    options = _options(fields.get("choices"))
    distractors = [_option(item) for item in _listed(fields.get("distractors"), "distractors")]
    kind = _kind(fields.get("kind"), has_options=bool(options or distractors))
    if kind == "box":
        return Reference(kind, box_text(read_box(fields.get("answer"))))
    if kind == "choice" and options:
        return _choice(fields, options, lettered=lettered, warn=warn)
    if kind == "count" and (count := whole_number(fields.get("answer"), "the count")) is not None:
        return Reference(kind, str(count))
    answer = text(fields.get("answer"), "answer")
    if answer is None:
        raise RowError("has no answer")
    if kind == "count":
        raise RowError(f"the count {quoted(answer)} is not a whole number of 0 or more")
    if kind == "choice":
        return Reference(kind, answer, _distinct([answer, *filter(None, distractors)], warn), unordered=True)
    return Reference(kind, answer)


def shuffled(options: tuple[str, ...], seed: str) -> tuple[str, ...]:
    """The same order on every machine, whichever option is the right one."""

    def rank(option: str) -> bytes:
        return hashlib.sha256(f"{seed}\0{option}".encode(errors="replace")).digest()

    return tuple(sorted(options, key=rank))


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


def _option(item: Any) -> str | None:
    if isinstance(item, list) and len(item) > 1:  # a box
        return f"[{', '.join(text(part, 'a choice') or '' for part in item)}]"
    return text(item, "a choice")


def _listed(cell: Any, column: str) -> list[Any]:
    """As `items`, but a comma inside a number or brackets separates nothing."""
    written = cell.strip() if isinstance(cell, str) else ""
    if not written or re.search(r"[|\n;]", written) or list_literal(written) is not None:
        return items(cell, column)
    if re.fullmatch(r"\[[^\[\]]*\]", written):
        written = written[1:-1]
    separator = ", " if re.search(r"\d,\d", written) and not re.fullmatch(_SMALL_NUMBERS, written) else ","
    parts = re.split(rf"{separator}(?![^()\[\]]*[)\]])", written)
    if len(parts) == 1 and re.search(r"\d,\d", written) and not re.search(r"[(\[]", written):
        raise RowError(
            f"in {column} {quoted(written)} a comma could be part of a number; separate them with |"
        )
    return [part.strip() for part in parts]


def _options(cell: Any) -> dict[str, str]:
    """By letter. A blank one is skipped, and the others keep their letters."""
    if isinstance(cell, str) and cell.lstrip().startswith('{"'):
        try:
            cell = load_json(cell)
        except ValueError:
            raise RowError("choices is not valid JSON") from None
    if isinstance(cell, dict):
        given = {str(letter).strip().upper(): item for letter, item in cell.items()}
        if not given.keys() <= set(_LETTERS):
            raise RowError("choices is an object whose keys are not letters; make it a list")
    else:
        listed = _listed(cell, "choices")
        if len(listed) > len(_LETTERS):
            raise RowError(f"has {len(listed)} choices, and there are only {len(_LETTERS)} letters")
        given = dict(zip(_LETTERS, listed, strict=False))
    options = {letter: option for letter, item in sorted(given.items()) if (option := _option(item))}
    # The prompt letters them, so letters that the file gave them would stand twice.
    lettered = [found for option in options.values() if (found := _LETTERED.fullmatch(option))]
    if [found[1] for found in lettered] == list(options):
        return {found[1]: found[2].strip() for found in lettered}
    return options


def _distinct(options: list[str], warn: Callable[[str], None]) -> tuple[str, ...]:
    distinct = tuple(dict.fromkeys(options))
    if len(distinct) < 2:
        raise RowError("needs at least two different choices; separate them with |")
    if len(distinct) > len(_LETTERS):
        raise RowError(f"has {len(distinct)} choices, and there are only {len(_LETTERS)} letters")
    if len(distinct) < len(options):
        warn("a choice stands twice, and is offered once")
    return distinct


def _choice(
    fields: Fields, options: dict[str, str], *, lettered: bool, warn: Callable[[str], None]
) -> Reference:
    choices = _distinct(list(options.values()), warn)
    moved = any(options.get(letter) != choice for letter, choice in zip(_LETTERS, choices, strict=False))
    if moved and (naming := next(filter(_NAMES_LETTERS.search, choices), None)):
        raise RowError(
            f"the choice {quoted(naming)} names letters, which a blank or repeated choice would shift; "
            "close the gap"
        )
    answer = _option(fields.get("answer"))
    both = re.fullmatch(r"\(?([A-Z])[.):] ?(.+)", answer or "", re.S)
    if both and answer not in choices and options.get(both[1]) == both[2].strip():
        answer = options[both[1]]
    letter = re.fullmatch(r"\(?([A-Za-z])[.)]?", answer or "")
    by_letter = options.get(letter[1].upper()) if letter else None
    alike = [choice for choice in choices if answer and choice.casefold() == answer.casefold()]
    by_text = answer if answer in choices else alike[0] if len(alike) == 1 else None

    if (index := whole_number(fields.get("correct_index"), "correct_index")) is not None:
        right = options.get(_LETTERS[index : index + 1])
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
    mend = "; if it is a position from 0, add --column correct_index=answer" if answer.isdecimal() else ""
    raise RowError(
        f"answer {quoted(answer)} is neither the text nor the letter of a choice "
        f"({quoted(' | '.join(choices))}){mend}"
    )
