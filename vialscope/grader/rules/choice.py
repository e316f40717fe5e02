"""Which option a reply picks. The model saw them lettered A, B, ... in the task's order."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from vialscope.grader.rules.conclusion import UNCOMMITTED, conclusion
from vialscope.grader.rules.count import read_count
from vialscope.grader.rules.typography import tidy

_LETTER = r"(?:(?:option|choice) )?[(\[]?([a-z])"
_ONLY_A_LETTER = re.compile(rf"{_LETTER}[)\].:]{{0,2}}", re.I | re.A)
_LETTER_THEN_TEXT = re.compile(rf"{_LETTER}\b(?:[)\].:,]{{1,2}}| -)? ?(.+)", re.I | re.A)
# `A. thaliana`, `Vitamin B` and `panel (A)` hold a capital, and pick nothing.
_PICKED_LETTER = re.compile(
    r"(?<!(?i:panel|igure|image) )[(\[]([A-Z])[)\]]|^([A-Z])(?:[):,]| -|\.(?! ?[a-z])| \(| is\b|$)"
    r"|\b(?i:option|choice|letter) ([A-Z])\b|\b(?i:is|it's|be|choose|select|pick|with):? ([A-Z])(?:[.,):]|$)",
    re.M,
)
_ANY_LETTER = re.compile(r"(?<![\w'-])(?![AI] (?!and\b|is\b)[a-z§]|I')([A-Z])(?![\w-])")
_GAP = r"[\s,()\[\]-]"
_MASK = "§"
_DENIAL = re.compile(rf"\b(?:no|non|without|none of)\b[^.\n{_MASK}]{{0,30}}{_MASK}", re.I)


def read_choice(candidate: str, choices: Sequence[str]) -> int | None:
    """The option's index, or None where the reply picks none or several."""
    text = _plain(candidate)
    index = conclusion(text, _Options(choices))
    in_words = not re.search(r"\d", text) and not _ANY_LETTER.search(text)
    if (
        index is None
        and in_words
        and all(map(str.isdecimal, choices))
        and (count := read_count(text)) is not None
    ):
        return choices.index(str(count)) if str(count) in choices else None
    return index


def _plain(text: str) -> str:
    """`{"answer": "B"}` is `answer: B`."""
    return re.sub(r'["{}]', "", tidy(text)).strip()


class _Options:
    def __init__(self, choices: Sequence[str]) -> None:
        self._letters = {letter: index for index, letter in enumerate(ascii_uppercase[: len(choices)])}
        self._texts = [_plain(choice) for choice in choices]
        case_tells_apart = len({text.casefold() for text in self._texts}) < len(set(self._texts))
        self._patterns = [_pattern(text, re.NOFLAG if case_tells_apart else re.I) for text in self._texts]
        self._all_are_numbers = not any(re.search(r"[^\W\d]", text) for text in self._texts)

    def read(self, passage: str) -> int | None:
        if (exact := self._exactly(passage)) is not None:
            return exact
        named, rest = self._named_by_text(passage)
        letters = {"".join(groups) for groups in _PICKED_LETTER.findall(rest)}
        other_number = self._all_are_numbers and re.search(r"\d", rest)
        if letters - set(self._letters) or other_number or UNCOMMITTED.search(rest) or _DENIAL.search(rest):
            return None
        picked = named | {self._letters[letter] for letter in letters}
        return picked.pop() if len(picked) == 1 and self._letters_in(rest) <= picked else None

    def mentions(self, sentence: str) -> bool:
        return bool(self._named_by_text(sentence)[0] or _ANY_LETTER.search(sentence))

    def is_bare(self, sentence: str) -> bool:
        return self._exactly(sentence) is not None

    def _exactly(self, passage: str) -> int | None:
        """`B`, `Wheat` or `B. Wheat`. A letter is asked for, so it beats an option whose text is a letter."""
        passage = passage.removesuffix(".")
        if (only := _ONLY_A_LETTER.fullmatch(passage)) and only[1].upper() in self._letters:
            return self._letters[only[1].upper()]
        if passage in self._texts:
            return self._texts.index(passage)
        named = [index for index in range(len(self._texts)) if self._is_text_of(index, passage)]
        if len(named) == 1:
            return named[0]
        both = _LETTER_THEN_TEXT.fullmatch(passage)
        index = self._letters.get(both[1].upper()) if both else None
        return index if both and index is not None and self._is_text_of(index, both[2]) else None

    def _named_by_text(self, passage: str) -> tuple[set[int], str]:
        """The options whose text is in the passage, and the passage with those texts masked."""
        named = set()
        # The longest first, so that `leaf rust` doesn't also name `leaf`.
        for index in sorted(range(len(self._texts)), key=lambda index: -len(self._texts[index])):
            if self._texts[index].upper() not in self._letters:
                passage, times = self._patterns[index].subn(_MASK, passage)
                named |= {index} if times else set()
        return named, passage

    def _letters_in(self, passage: str) -> set[int]:
        return {self._letters[letter] for letter in _ANY_LETTER.findall(passage) if letter in self._letters}

    def _is_text_of(self, index: int, passage: str) -> bool:
        return bool(self._patterns[index].fullmatch(passage.strip("()[] ")))


def _pattern(text: str, flags: re.RegexFlag) -> re.Pattern[str]:
    """The option's words, with any spacing and brackets, and not as part of a longer word or number."""
    words = [word for word in re.split(r"[\s,()\[\]]+|(?<=[^\W\d])-(?=[^\W\d])", text) if word] or [text]
    body = f"{_GAP}{{1,4}}".join(map(re.escape, words)) or "(?!)"
    return re.compile(rf"(?<![\w-])(?<!\d[.,]){body}(?![\w+]|[-.,]\d)", flags)
