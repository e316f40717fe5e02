"""Which option a reply picks. The model saw them lettered A, B, ... in the task's order."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from vialscope.grader.rules.conclusion import UNCOMMITTED, conclusion
from vialscope.grader.rules.typography import tidy

_ONLY_A_LETTER = re.compile(r"(?:(?:option|choice) )?[(\[]?([a-z])[)\].:]{0,2}", re.I | re.A)
_LETTER_THEN_TEXT = re.compile(
    r"(?:(?:option|choice) )?[(\[]?([a-z])(?:[)\].:,]{1,2}| -)? ?(.+)", re.I | re.A
)
# `A. thaliana` and `Vitamin B` hold a capital, and pick nothing.
_PICKED_LETTER = re.compile(
    r"[(\[]([A-Z])[)\]]|^([A-Z])(?:[):,]| -|\.(?! ?[a-z])| \(| is\b|$)"
    r"|\b(?i:option|choice|letter) ([A-Z])\b|\b(?i:is|be|choose|select|pick|with):? ([A-Z])(?:[.,):]|$)",
    re.M,
)
_ANY_LETTER = re.compile(r"(?<![\w'-])(?![AI] (?!and\b|is\b)[a-z§]|I')([A-Z])(?![\w-])")
_GAP = r"[\s,()\[\]-]"
_MASK = "§"


def read_choice(candidate: str, choices: Sequence[str]) -> int | None:
    """The option's index, or None where the reply picks none or several."""
    options = _Options(choices)
    return conclusion(tidy(candidate), options.read, lambda passage: options.exactly(passage) is not None)


class _Options:
    def __init__(self, choices: Sequence[str]) -> None:
        self._letters = {letter: index for index, letter in enumerate(ascii_uppercase[: len(choices)])}
        self._texts = [tidy(choice) for choice in choices]
        case_tells_apart = len({text.casefold() for text in self._texts}) < len(set(self._texts))
        self._patterns = [_pattern(text, re.NOFLAG if case_tells_apart else re.I) for text in self._texts]

    def exactly(self, passage: str) -> int | None:
        """`B`, `Wheat` or `B. Wheat`. A letter is asked for, so it beats an option whose text is a letter."""
        passage = passage.removesuffix(".")
        if (only := _ONLY_A_LETTER.fullmatch(passage)) and only[1].upper() in self._letters:
            return self._letters[only[1].upper()]
        if passage in self._texts:
            return self._texts.index(passage)
        named = [index for index in range(len(self._texts)) if self._is_text_of(index, passage)]
        if len(named) == 1:
            return named[0]
        if both := _LETTER_THEN_TEXT.fullmatch(passage):
            index = self._letters.get(both[1].upper())
            if index is not None and not passage[both.end(1)].isalnum() and self._is_text_of(index, both[2]):
                return index
        return None

    def read(self, passage: str) -> int | None:
        if (exact := self.exactly(passage)) is not None:
            return exact
        picked = set()
        # The longest first, so that `leaf rust` doesn't also name `leaf`.
        for index in sorted(range(len(self._texts)), key=lambda index: -len(self._texts[index])):
            if self._texts[index].upper() not in self._letters:
                passage, times = self._patterns[index].subn(_MASK, passage)
                picked |= {index} if times else set()
        letters = {"".join(groups) for groups in _PICKED_LETTER.findall(passage)}
        others = {letter for letter in _ANY_LETTER.findall(passage) if letter in self._letters}
        if letters - set(self._letters) or UNCOMMITTED.search(passage) or _denies(passage):
            return None
        picked |= {self._letters[letter] for letter in letters}
        agreed = len(picked) == 1 and all(self._letters[letter] in picked for letter in others)
        return picked.pop() if agreed else None

    def _is_text_of(self, index: int, passage: str) -> bool:
        return bool(self._patterns[index].fullmatch(passage.strip("()[] ")))


def _denies(masked: str) -> bool:
    return bool(re.search(rf"\b(?:no|non|without|none of)\b[^.\n{_MASK}]{{0,30}}{_MASK}", masked, re.I))


def _pattern(text: str, flags: re.RegexFlag) -> re.Pattern[str]:
    """The option's words, with any spacing and brackets, and not as part of a longer word or number."""
    words = [word for word in re.split(r"[\s,()\[\]]+|(?<=[^\W\d])-(?=[^\W\d])", text) if word] or [text]
    body = f"{_GAP}{{1,4}}".join(map(re.escape, words)) or "(?!)"
    return re.compile(rf"(?<![\w-])(?<!\d[.,]){body}(?![\w+]|[-.,]\d)", flags)
