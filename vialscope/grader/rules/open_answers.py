"""`--judge rules` on an open answer. What the rules can't show to be the same is wrong."""

import re
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from vialscope.grader.rules.conclusion import RETRACTION
from vialscope.grader.rules.numbers import Quantity, read_quantity, unit_named
from vialscope.grader.rules.typography import singular, tidy
from vialscope.records import Task

_MOST_MEMBERS = 200
_SEPARATOR = r"; ?(?:and )?|\n| and | ?& ?"
_IN_A_NAME = r"(?:\d\d?,){0,9}\d\d?-[a-z]{3}"  # 1,2-dichloroethane is not a list
_BETWEEN_MEMBERS = re.compile(rf"(?:(?<!\d),|,(?!\d{{3}}(?!\d)|{_IN_A_NAME})) ?(?:and )?|{_SEPARATOR}", re.I)
_AT_EVERY_COMMA = re.compile(rf", ?(?:and )?|{_SEPARATOR}", re.I)
# A direction counts only in a sentence that says how to answer: lanes are often numbered left to right.
_ASKS_FOR_ORDER = re.compile(
    r"(?:^|[.?:,] |\n)(?:rank|order|arrange|sort)\b|\brespectively\b|\band how many\b"
    r"|\b(?:what|which) (?:is the )?(?:order|ranking)\b|\b(?:x, ?y|coordinates)\b|\bhow many \w+ and \w+"
    r"|\b(?:list|name|give|write|state|report|answer|what are)\b[^.?\n]{0,200}?\b"
    r"(?:(?<!any )(?<!alphabetical )(?<!numerical )(?<!particular )order(?:ed)?(?! does| to| is)|ranked"
    r"|for each|clockwise from|(?:\w{2,9}est|left|right|top|bottom|most|least) (?:to|first))\b",
    re.I,
)
_ASCENDING = re.compile(r"\b(?:ascending|increasing|(?:lowest|smallest|weakest|least|shortest) to)\b", re.I)
_LABELLED = re.compile(
    r"(lane|sample|well|band|clone|panel|gate|quadrant|strip|plate|dis[ck]|patient|individual|tube|peak"
    r"|atom|residue|node|compound|construct|condition|group|chain|strain|isolate|cassette|structure"
    r"|position)s? #?(.+)",
    re.I,
)
# Genotypes (Aa, AaBb), cobalt and carbon monoxide, the rings of a SMILES string, and mM beside mm.
_CASE_HAS_MEANING = re.compile(
    r"\b(?!ii\b)(?:([a-z])\1){1,4}\b|\bco\b|[cnos]1[cnos(=][^ ]{1,60}1|\d ?[pnuμm]m\b", re.I
)
# A reference with a range may restate it, or have a decimal comma: 48-52 kDa, 50 ± 2, 50 (48 to 52), 1,5.
_BESIDE_THE_NUMBER = re.compile(r"(?<=[\d%]) ?(?:-|±|\+/-|to ) ?[\d.,]+|(?<=\d),\d+| ?\([^()]*\)$")
_UNIT_IN_A_QUESTION = re.compile(r"[^\W\d]{1,20}(?:/| per )[^\W\d]+|[^\W\d]{2,}|%")
_GREEK = str.maketrans({"α": "alpha", "β": "beta", "γ": "gamma", "δ": "delta", "κ": "kappa", "λ": "lambda"})
# `[42]`, `42!`, `{"answer": "42"}` and `The answer is 42`.
_WRAPPED = re.compile(
    r"\{ ?\"answer\": ?([^{}]+?) ?\}|(?:(?:the )?(?:final )?answer(?: is:?|:) ?)?"
    r"(?:[\[«【「]{1,2}([^\[\]]+?)[\]»】」]{1,2}|\(([^()]+)\)|\{([^{}]+)\}|(?:= )?([^!]+?))"
    r"(?: ?[!,;✓✔✅]){0,3}",
    re.I,
)
_REVISES_THE_ANSWER = re.compile(
    rf"{RETRACTION.pattern}|\b(?:or|maybe|possibly|perhaps|alternatively|but|however|(?:al)?though|could|might"
    r"|may|also|too|plus|instead|answer|wrong)\b",
    re.I | re.M,
)
_NOT_A_UNIT = {"or", "not", "no", "to", "and", "more", "less", "fewer", "least", "most", "than", "if", "each"}


class Equivalence(NamedTuple):
    correct: bool
    reasoning: str


def compare(task: Task, candidate: str) -> Equivalence:
    """The candidate as it stands and, failing that, without what it is wrapped in."""
    match = _compare_as_written(task, candidate)
    wrapped = None if match.correct else _WRAPPED.fullmatch(tidy(_without_remark(candidate)))
    return _compare_as_written(task, wrapped[wrapped.lastindex or 0]) if wrapped else match


def _without_remark(candidate: str) -> str:
    """A paragraph of prose may follow the answer, unless it takes that back or adds to it."""
    answer, _, remark = candidate.partition("\n\n")
    is_prose = re.match(r"\s*[*_]*[A-Z]\S*(?: \S+){3}", remark)
    return answer if is_prose and not _REVISES_THE_ANSWER.search(remark) else candidate


def _compare_as_written(task: Task, candidate: str) -> Equivalence:
    typed_the_same = candidate.strip() == task.answer.strip()
    reference, candidate = tidy(task.answer), tidy(candidate)
    if typed_the_same or (candidate and _same_text(reference, candidate)):
        return Equivalence(True, "The same text, apart from how it is typed.")
    if _in_range(task, reference, candidate):
        return Equivalence(True, "A number within the task's range.")
    if expected := _ranking(reference):
        same = _same_ranking(expected, candidate, task.question)
        return Equivalence(
            same, "The same members in the same order." if same else "Not the reference's order."
        )
    members = _members(reference, _BETWEEN_MEMBERS)
    if len(members) > 1:
        return _compare_lists(members, reference, candidate, task.question)
    if _same_member(reference, candidate, task.question):
        return Equivalence(True, "The same value, apart from its notation, unit or label.")
    return Equivalence(False, "The rules find neither the reference's text nor its value.")


def within_range(task: Task, value: Fraction) -> bool:
    """Ends included. The bounds go through their decimal text, since 0.1 as a float is not a tenth."""
    if task.lower is None and task.upper is None:
        return False
    above = task.lower is None or value >= Fraction(repr(task.lower))
    return above and (task.upper is None or value <= Fraction(repr(task.upper)))


def _same_text(reference: str, candidate: str) -> bool:
    if _canonical(reference).casefold() != _canonical(candidate).casefold():
        return False
    expected, given = (
        [found[0].replace(" ", "") for found in _CASE_HAS_MEANING.finditer(text)]
        for text in (reference, candidate)
    )
    return expected == given or not (expected and given)


def _canonical(text: str) -> str:
    text = re.sub(r"^the ", "", text.replace("\n", ", "), flags=re.I)
    text = re.sub(r"^\((\w+)\)$|(?<=[^\W\d])\^(?=\d)", r"\1", text).translate(_GREEK)
    text = re.sub(r"(?<=\d) to (?=\d)", "-", text)
    if "+" not in text:  # beside a plus, a dash is a minus: CD4-CD8+
        text = re.sub(r"(?<=[^\W\d])[-_](?=\w)|(?<=\d)-(?=[^\W\d]{3})", "", text)
    # `1 2` is not `12`, and `1, 200` is not `1,200`.
    return re.sub(r"(?<!\d)(?<!\d,) | (?!\d)", "", text)


def _in_range(task: Task, reference: str, candidate: str) -> bool:
    given = read_quantity(candidate)
    if given is None:
        return False
    expected = read_quantity(_BESIDE_THE_NUMBER.sub("", reference)) or Quantity(Fraction(0), "")
    value = _in_unit_of(expected, given, task.question)
    return value is not None and within_range(task, value)


def _in_unit_of(expected: Quantity, given: Quantity, question: str) -> Fraction | None:
    """The given value in the reference's unit, or None where what follows it is no such unit."""
    if given.is_fraction and expected.unit == "%" and not given.unit:
        return given.value * 100
    if given.unit == "%" and (
        expected.is_fraction
        or (not expected.unit and expected.value <= 1 and _asks_for_a_proportion(question))
    ):
        return given.value / 100
    wanted, used = unit_named(expected.unit), unit_named(given.unit)
    if not given.unit:
        return given.value if not expected.unit or wanted or _is_named_in(question, expected.unit) else None
    if used and not expected.unit:
        asked = {unit_named(word) for word in _UNIT_IN_A_QUESTION.findall(tidy(question))}
        alike = {unit for unit in asked if unit and unit.dimension == used.dimension}
        wanted = alike.pop() if len(alike) == 1 else used
    if wanted and used:
        return given.value * used.size / wanted.size if wanted.dimension == used.dimension else None
    if expected.unit:
        same = _same_text(*(unit.replace("μ", "u").removesuffix("s") for unit in (expected.unit, given.unit)))
        return given.value if same else None
    return given.value if _is_named_in(question, given.unit) else None


def _asks_for_a_proportion(question: str) -> bool:
    """Out of 1, so that `25%` is right for `0.25`, and `0.25%` is not."""
    share = re.search(r"\b(?:what|which|the) (?:fraction|proportion|probability)\b", question, re.I)
    return bool(share) and not re.search(r"%|per ?cent", question, re.I)


def _is_named_in(question: str, unit: str) -> bool:
    """Whether the words after a number are the question's own, as in `4 platelets` or `2e6 cells/mL`."""
    words = re.split(r"[ /-]", unit.casefold())
    asked = {singular(word) for word in re.findall(r"\w+", tidy(question).casefold())} | {"per", "total"}
    return all(
        word.isalpha() and len(word) > 1 and word not in _NOT_A_UNIT and singular(word) in asked
        for word in words
    )


def _same_member(reference: str, candidate: str, question: str) -> bool:
    if _same_text(reference, candidate):
        return bool(candidate)
    (expected_label, reference), (given_label, candidate) = map(_split_label, (reference, candidate))
    if expected_label and given_label and expected_label != given_label:
        return False
    expected, given = read_quantity(reference), read_quantity(candidate)
    if expected and given and _in_unit_of(expected, given, question) == expected.value:
        return True
    return _same_text(reference, candidate)


def _split_label(text: str) -> tuple[str, str]:
    """`Lane 4` as `lane` and `4`."""
    labelled = _LABELLED.fullmatch(text)
    return (labelled[1].lower(), labelled[2]) if labelled else ("", text)


def _members(text: str, separator: re.Pattern[str]) -> list[str]:
    if text[:1] + text[-1:] in {"()", "[]", "{}"} and text.count(text[0]) == 1:
        text = text[1:-1]
    members = (member.strip().removeprefix("- ") for member in separator.split(text, _MOST_MEMBERS))
    return [member for member in members if member]


def _possible_lists(candidate: str) -> list[list[str]]:
    """`100,200` may be one number or two, so a list gets both readings."""
    return [_members(candidate, separator) for separator in (_BETWEEN_MEMBERS, _AT_EVERY_COMMA)]


def _compare_lists(expected: list[str], reference: str, candidate: str, question: str) -> Equivalence:
    # A reference that repeats a member is no set: two fragments of 500 bp are not one.
    with_repeats = len(set(expected)) < len(expected)
    same = any(
        _same_set(expected, given, question, with_repeats=with_repeats)
        for given in _possible_lists(candidate)
    )
    if _ASKS_FOR_ORDER.search(question) or reference.startswith("("):
        ranking = _Ranking("<" if _ASCENDING.search(question) else ">", [[member] for member in expected])
        if _same_ranking(ranking, candidate, question):
            return Equivalence(True, "The same members in the same order.")
        if same:
            return Equivalence(
                False, "The same members in another order, where the task seems to ask for one."
            )
    return Equivalence(same, "A set with the same members." if same else "Not the reference's members.")


def _same_set(
    expected: Sequence[str], given: Sequence[str], question: str, *, with_repeats: bool = False
) -> bool:
    matches = [[_same_member(member, one, question) for one in given] for member in expected]
    if with_repeats and any(
        sum(row) != expected.count(one) for one, row in zip(expected, matches, strict=True)
    ):
        return False
    return all(map(any, matches)) and all(map(any, zip(*matches, strict=True)))


class _Ranking(NamedTuple):
    sign: str
    places: list[list[str]]  # several members share a place in `A > B = C`


def _ranking(text: str) -> _Ranking | None:
    signs = set(re.findall(r"->|[<>]", text))
    if len(signs) != 1 or "," in re.sub(r"\d,\d", "", text):
        return None
    sign = signs.pop()
    places = [[member.strip() for member in place.split("=", 9)] for place in text.split(sign, _MOST_MEMBERS)]
    return _Ranking(sign, places) if all(map(all, places)) else None


def _same_ranking(expected: _Ranking, candidate: str, question: str) -> bool:
    if given := _ranking(candidate):
        readings = [given.places[::-1] if {given.sign, expected.sign} == {"<", ">"} else given.places]
    else:
        readings = [[[member] for member in members] for members in _possible_lists(candidate)]
    return any(
        len(places) == len(expected.places)
        and all(_same_set(*pair, question) for pair in zip(expected.places, places, strict=True))
        for places in readings
    )
