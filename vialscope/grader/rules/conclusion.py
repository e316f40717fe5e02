"""Finding the one value that a reply commits to, among whatever else it says. In doubt, there is none."""

import re
from typing import Protocol, TypeVar

T_co = TypeVar("T_co", covariant=True)

DECLINES = re.compile(
    r"\b(?:cannot|can't|can not|couldn't|could not|unable|not able|impossible|not possible|unclear|unsure"
    r"|not sure|(?:don't|do not) (?:know|see|have)|sorry|please|(?:hard|difficult) to (?:say|tell|know)"
    r"|too (?:\w+ ){1,3}to|(?:not enough|insufficient) (?:information|detail|resolution)"
    r"|no (?:\w+ )?(?:image|picture|photo|answer|way|idea|clue|access|basis|analysis|information|data)s?"
    r"|^unknown|failed to load|i(?: a|')m an ai"
    r"|placeholder|i can (?:help|assist|see (?:the|your) (?:image|picture)))\b",
    re.I,
)
# Words that deny a value, bound it, suppose it, or offer another beside it.
UNCOMMITTED = re.compile(
    rf"{DECLINES.pattern}|\b(?:or|either|neither|nor|not|except|anything but|incorrect|wrong|unlikely"
    r"|never|hardly|i doubt|i reject|least likely"
    r"|false|unlike|instead of|excluded|eliminated|tempting|if|whether|for example|usually|typically|normally"
    r"|(?:more|less|fewer|greater|other|rather) than|at (?:least|most)|up to|rule[ds]? out)\b"
    r"|n't\b|\?|\be\.g\.",
    re.I,
)
RETRACTION = re.compile(
    r"(?:^|[.!,;(-] ?)(?:actually|wait|correction|on second thought|scratch that|i mean|make that)\b",
    re.I | re.M,
)
_POSTPONES = re.compile(r"\b(?:let me(?! know)|let's)\b[^.\n]{0,80}\Z", re.I)
# These hedge only where the rest of their sentence names a value.
_ALTERNATIVE = re.compile(
    r"(?:(?:^|[.!,;()-] ?)(?:or|maybe|possibly|perhaps|alternatively|but|(?:al)?though|however|no(?=,)"
    r"|on (?:a )?(?:closer|second) \w+|recounting)|\b(?:could|might|may)(?: also)? be)\b([^.\n]{0,100})",
    re.I | re.M,
)
_STATES_THE_ANSWER = re.compile(
    r"\b(?<!wrong )(?<!incorrect )(?<!tempting )"
    r"(?:answer(?: to (?:your|the|this) question)?|(?:correct|best|right|final) (?:option|choice|box)"
    r"|final (?:count|number))(?: is| would be| ?[:=]):?\s?",
    re.I,
)
# A full stop after a lone letter seldom ends a sentence: `B. Wheat`, `E. coli`.
_BREAK = re.compile(
    r"\n|(?<!\b[A-Z])[.!] |\. (?=(?:Options?|The|This|It) )|,? (?=because |since )|, (?=not |as |which )"
    r"|,? \(?(?=including |excluding |not counting )"
)
_EXPLANATION_LINE = re.compile(r"\n(?:reasoning|explanation|justification):", re.I)
# What sets an explanation apart from the value before it.
SEPARATOR = re.compile(r"$|\n|[.,;:!](?:\s|$)| ?\(| -+ |--| (?=because |since |as )")
_LONGEST_STATEMENT = 400
_MOST_STATEMENTS = 50


class ValueReader(Protocol[T_co]):
    def read(self, passage: str) -> T_co | None:
        """The value of a passage that names just one, and doesn't deny or hedge it."""

    def opening(self, passage: str) -> tuple[T_co, str] | None:
        """The value that a passage starts with, and the explanation that follows it."""

    def mentions(self, sentence: str) -> bool:
        """Whether it names any value."""

    def is_bare(self, sentence: str) -> bool:
        """Whether it is a value and no more."""


def conclusion(text: str, reader: ValueReader[T_co]) -> T_co | None:
    """The only value named; else the one called the answer; else one that stands alone, last or first."""
    if reader.is_bare(text.partition("\n")[0]):
        text = _EXPLANATION_LINE.split(text, maxsplit=1)[0]
    postpones = _POSTPONES.search(text[-100:])
    if postpones and not _STATES_THE_ANSWER.search(text) and not reader.is_bare(text.partition("\n")[0]):
        return None
    if not RETRACTION.search(text) and (whole := reader.read(text)) is not None:
        return whole
    if statements := list(_STATES_THE_ANSWER.finditer(text)):
        if len(statements) > _MOST_STATEMENTS or hedges(text[statements[-1].end() :], reader):
            return None
        stated = {_stated(text[one.end() : one.end() + _LONGEST_STATEMENT], reader) for one in statements}
        return stated.pop() if len(stated) == 1 else None
    sentences = sentences_of(text)
    distinct = list(dict.fromkeys(sentences))
    bare = {sentence: reader.read(sentence) for sentence in distinct if reader.is_bare(sentence)}
    if len(set(bare.values())) > 1:
        return None
    first = _opening(text, reader)
    if sentences and (last := bare.get(sentences[-1])) is not None:
        return last if first in (None, last) and not DECLINES.search(sentences[-1]) else None
    if first is not None:
        return first
    if hedges(text, reader) or DECLINES.search(text):
        return None
    return reader.read("\n".join(filter(reader.mentions, distinct)))


def sentences_of(text: str) -> list[str]:
    return [sentence.strip() for sentence in _BREAK.split(text) if sentence.strip()]


def hedges(text: str, reader: ValueReader[T_co]) -> bool:
    alternatives = {found[1] for found in _ALTERNATIVE.finditer(text)}
    return bool(RETRACTION.search(text)) or any(map(reader.mentions, alternatives))


def _stated(passage: str, reader: ValueReader[T_co]) -> T_co | None:
    sentence = _BREAK.split(passage, maxsplit=1)[0]
    value = reader.read(sentence)
    return _opening(sentence, reader) if value is None else value


def _opening(text: str, reader: ValueReader[T_co]) -> T_co | None:
    found = reader.opening(text)
    return None if found is None or hedges(found[1], reader) else found[0]
