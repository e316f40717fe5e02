"""A question's options, from a cell or from columns, and their order."""

import contextlib
import hashlib
import re
from collections.abc import Iterable
from itertools import product, takewhile
from string import ascii_uppercase
from typing import Any

from vialscope.records import encodable
from vialscope.tabular.cells import items, parse_literal, text
from vialscope.tabular.rows import RowError, column_key, quoted

_LABEL_STYLES = (
    r"[(（]({})[)）] ?",
    r"\[({})\] ?",
    r"({})\) ?",
    r"({})\.(?: |(?=[A-Za-z]))",
    r"({})(?:: | [-–] |[．、：] ?| ?= ?(?=[^\W\d]{{2}})|:(?=[^\W\d]{{2}}))",  # not A:T, or A = 2
    r"(?i:option|choice) ({})(?:[.:)]| -) ",
)
_OPTIONS_HEADER = re.compile(
    r"(?:^|_)(?:(?:option|opt|choice|candidate|possible)s?|alternatives)(?:_|$)"
    r"|^(?:all_)?answers$|^answers?_list$"
)
# A caption letters its panels as options are lettered, and the answer is often one of those panels.
_DESCRIPTIVE_HEADER = re.compile(
    r"(?:^|_)(?:caption|legend|description|explanation|rationale|reason|note|comment|keyword|author)s?(?:_|$)"
)
_BINOMIAL = re.compile(r"[A-Z]\. [a-z]+(?:a|us|um|is|ns|i|ae|er|es)")  # B. cereus
_SMALL_NUMBERS = r"\d\d?(?:,\d\d?){2,}"  # 1,2,3 is no one number
NAMES_LETTERS = re.compile(
    r"(?i:(?:both|neither|either|only) )?(?i:(?:options|choices|answers) )?"
    r"\(?[A-Za-z]\)?(?:, \(?[A-Za-z]\)?)*,? (?:and|n?or|&|\+) \(?[A-Za-z]\)?"
    r"(?: only| are \w+|,? but not \(?[A-Za-z]\)?)?\.?"
)
_ABOUT_THE_OTHERS = re.compile(
    r"(?:(?:all|none|both|neither|any|either|two|more than one) of (?:the )?"
    r"(?:above|these|them|those|others?|options|choices|answers|listed|previous|preceding)(?: \w+){0,3}"
    r"|(?:all|none|.*\b(?:of|as)) (?:the )?above\b.*|(?:all|none|both)(?: \w+)? (?:are|is) (?:correct|true)"
    r"|both|neither)\.?",
    re.I,
)


def read_options(cell: Any, answer: str | None) -> dict[str, str]:
    """By letter. A blank one is skipped, and the others keep their letters."""
    given = cell if isinstance(cell, dict) else _parsed(cell, "choices")
    if isinstance(given, list) and given and all(map(_is_lettered_pair, given)):
        given = dict(given)
    if isinstance(given, dict):
        given = {str(letter).strip("(.) ").upper(): item for letter, item in given.items()}
        if not given.keys() <= set(ascii_uppercase):
            raise RowError("choices is an object whose keys are not letters; make it a list")
    elif len(given) > len(ascii_uppercase):
        raise RowError(f"has {len(given)} choices, and there are only {len(ascii_uppercase)} letters")
    else:
        given = dict(zip(ascii_uppercase, given, strict=False))
    options = {letter: option for letter, item in sorted(given.items()) if (option := option_text(item))}
    if answer in options.values() and all(map(_BINOMIAL.fullmatch, options.values())):
        return options
    if bare := _without_labels(options):
        return bare
    # A closing `None of the above` often has no letter of its own.
    leading = dict(takewhile(lambda option: not _ABOUT_THE_OTHERS.fullmatch(option[1]), options.items()))
    return options | _without_labels(leading) if len(leading) > 1 else options


def looks_like_one_option(header: str, answer: str) -> bool:
    """A column such as `Answer B` or `opt_2`, beside an answer that is a letter."""
    is_second = re.fullmatch(r"(?:answer|ans|alternative|opt?)_?[b2]", column_key(header))
    return bool(is_second and re.fullmatch(r"[A-Za-z]", answer))


def looks_like_options(header: str, written: str, answer: str) -> bool:
    """Whether a cell lists options, one of which the answer names. A note with commas is no such list."""
    letter = re.fullmatch(r"\(?([A-Za-z])[.)]?", answer)
    is_list = letter and (
        any(re.match(style.format("[Aa]"), written) for style in _LABEL_STYLES)
        or re.search(r"(?:\||^[\[{]).*[^\W\d]", written)
    )
    is_named = _OPTIONS_HEADER.search(column_key(header))
    if not (is_list or is_named) or _DESCRIPTIVE_HEADER.search(column_key(header)):
        return False
    with contextlib.suppress(RowError):
        options = read_options(written, answer)
        is_a_text = answer.casefold() in map(str.casefold, options.values())
        return len(options) > 1 and (is_a_text or bool(letter and letter[1].upper() in options))
    return bool(letter and is_named)  # a list that can't be split


def read_distractors(cell: Any) -> list[str]:
    given = _parsed(cell, "distractors")
    return list(filter(None, map(option_text, given.values() if isinstance(given, dict) else given)))


def without_own_letters(options: list[str]) -> list[str]:
    """Of an answer and its distractors, whose letters would be shuffled, or mark the answer out."""
    if all(map(_BINOMIAL.fullmatch, options[1:])):
        return options
    for style, start in product(_LABEL_STYLES, (0, 1)):
        bare = _by_label(options[start:], style)
        if 1 < len(bare) == len(options) - start and bare.keys() <= set(ascii_uppercase[: len(options)]):
            return [*options[:start], *bare.values()]
    return options


def option_text(item: Any) -> str | None:
    if isinstance(item, list) and len(item) > 1:  # a box
        return f"[{', '.join(text(part, 'a choice') or '' for part in item)}]"
    return text(item, "a choice")


def shuffled(answer: str, choices: tuple[str, ...], seed: str) -> tuple[str, ...]:
    """The same order on every machine. Options about the others, such as `None of the above`, come last."""
    letters_are_options = not any(len(choice) == 1 for choice in choices)  # and not a figure's panels
    naming = [choice for choice in choices if letters_are_options and NAMES_LETTERS.fullmatch(choice)]
    last = [*naming, *filter(_ABOUT_THE_OTHERS.fullmatch, choices)]
    plain = [choice for choice in choices if choice not in last]
    if answer not in naming:  # `Both A and B` is right only in the order in which they were written
        plain.sort(key=lambda choice: hashlib.sha256(encodable(f"{seed}\0{choice}").encode()).digest())
    last.sort(
        key=lambda choice: (choice.lower().startswith(("none", "neither")), choice not in naming, choice)
    )
    return (*plain, *last)


def refuse_broken_list(written: str, column: str) -> None:
    if re.match(r"""(?:\w*[\[{(]\s*)+(?:b?['"]|[‘“]|np\.)""", written):
        raise RowError(f"{column} {quoted(written)} starts as a list but is not one; check its quotes")


def _is_lettered_pair(item: Any) -> bool:
    return isinstance(item, list) and len(item) == 2 and item[0] in tuple(ascii_uppercase)


def _parsed(cell: Any, column: str) -> list[Any] | dict[Any, Any]:
    if isinstance(cell, list) or not (written := text(cell, column)):
        return items(cell, column)
    if (parsed := parse_literal(f"[{written}]" if written[0] in "'\"" else written)) is not None:
        return parsed
    refuse_broken_list(written, column)
    if re.fullmatch(r"\[[^\[\]]*\]|\{[^{}]*\}", written):
        written = written[1:-1].strip()
    if "|" not in written and (lettered := _split_at_labels(written, column)):
        return lettered
    return items(written, column) if re.search(r"[|\n;]", written) else _split_at_commas(written, column)


def _split_at_labels(written: str, column: str) -> list[str]:
    """Options that have letters end where the next letter starts, whatever they hold."""
    letters = "[a-z]" if written.lstrip("([")[:1] == "a" else "[A-Z]"
    label = next((s.format(letters) for s in _LABEL_STYLES if re.match(s.format("[Aa]"), written)), None)
    if label is None:
        return []
    start = label.replace(f"({letters})", letters)
    splits = [re.split(rf"{separator}\s*(?={start})", written) for separator in ("\n", ";", ",", r"[,;\s]")]
    for parts in sorted(splits, key=len, reverse=True):
        found = "".join(match[1].upper() if (match := re.match(label, part)) else "?" for part in parts)
        if len(parts) > 1 and ascii_uppercase.startswith(found):
            return [part.rstrip(",; \n") for part in parts]
    plain = items(written, column)
    if len(splits[-1]) > 1 and not all(re.match(label, part) for part in plain):
        raise RowError(f"the letters in {column} {quoted(written)} are not in order; separate them with |")
    return []


def _split_at_commas(written: str, column: str) -> list[str]:
    """A comma inside a number or brackets separates nothing."""
    in_number = re.search(r"\d,\d", written)
    separator = ", " if in_number and not re.fullmatch(_SMALL_NUMBERS, written) else ","
    parts = [part.strip() for part in re.split(rf"{separator}(?![^()\[\]]*[)\]])", written)]
    one_number = len(parts) == 1 and in_number and not re.search(r"[(\[]", written)
    # `Lanes 1, 2, Lane 4`, `Yes, in lane 2, No` and `1. Oat, rye, 2. Rice`
    continued = r"[^\W\d] \d+, \d+(?:,|$| and )|\b(?i:yes|no), (?:it|in|the|but|because|they|there|only) "
    numbered = sum(bool(re.match(r"\(?\d[.)] ", part)) for part in parts)
    if one_number or re.search(continued, written) or 1 < numbered < len(parts):
        raise RowError(f"in {column} {quoted(written)} a comma could be part of one; separate them with |")
    return [*parts[:-1], re.sub(r"^(?:and|or) ", "", parts[-1])]


def _without_labels(options: dict[str, str]) -> dict[str, str]:
    """Empty unless all have one. The prompt letters them, so the file's letters would stand twice."""
    for style in _LABEL_STYLES:
        bare = _by_label(options.values(), style)
        # Out of order, `B. napus` and `A. thaliana` are names.
        all_labelled = len(bare) == len(options) and "A" in bare
        if list(bare) == list(options) or (all_labelled and r"\." not in style):
            return dict(sorted(bare.items()))
    return {}


def _by_label(options: Iterable[str], style: str) -> dict[str, str]:
    """Those that start with a letter in this style: the rest of each, by that letter."""
    matches = (re.fullmatch(style.format("[A-Za-z]") + "(.+)", option, re.S) for option in options)
    return {match[1].upper(): match[2].strip() for match in matches if match}
