"""Which option a reply picks. The model saw them lettered A, B, ... in the task's order."""

import itertools
import re
from collections.abc import Sequence
from string import ascii_uppercase

from vialscope.grader.rules.conclusion import DECLINES, SEPARATOR, UNCOMMITTED, conclusion
from vialscope.grader.rules.count import read_count
from vialscope.grader.rules.numbers import read_quantity
from vialscope.grader.rules.typography import tidy

_LETTER = r"(?:(?:option|choice) )?[(\[]?([a-z])"
_ONLY_A_LETTER = re.compile(rf"{_LETTER}[)\].:]{{0,2}}", re.I | re.A)
_LETTER_THEN_TEXT = re.compile(rf"{_LETTER}\b(?:[)\].:,]{{1,2}}| -)? ?(.+)", re.I | re.A)
# `A. thaliana`, `Vitamin B` and `panel (A)` hold a capital, and pick nothing.
_PICKED_LETTER = re.compile(
    r"(?<!(?i:panel|igure|image) )[(\[]([A-Z])[)\]]|^([A-Z])(?:[):,]| -|\.(?! ?[a-z])| \(| is\b|$)"
    r"|\b(?i:option|choice|letter|^answer) ([A-Z])\b"
    r"|\b(?i:is|it's|be|choose|select|pick|with|choice|option|probably|likely):? ([A-Z])(?:[.,):]|$)"
    r"|^([A-Z]) (?:seems|fits|matches)\b",
    re.M,
)
_ANY_LETTER = re.compile(r"(?<![\w'-])(?![AI] (?!and\b|is\b)[a-z§]|I')([A-Z])(?![\w-])")
_LONGEST_CLAUSE = 400
_MOST_MENTIONS = 50
_GAP = r"[\s,()\[\]-]"
_MASK = "§"  # stands for an option's text, once that has been found
_DENIAL = re.compile(rf"\b(?:no|non|without|none of)\b[^.\n{_MASK}]{{0,30}}{_MASK}", re.I)
# An option in such a sentence is being weighed, not picked.
_CONTRAST = re.compile(
    r"\b(?:than|but|however|whereas|lacks?|lacking|absent|would (?!say|pick|choose|select|go))\b", re.I
)
_OPENING_LETTER = re.compile(
    r"(?:(?i:option|choice) )?(?:[(\[]([A-Za-z])[)\]]|([A-Z])\)"
    r"|([A-Z])(?! ?[a-z]|\. [a-z])|([A-Z])(?= because ))"
)
_REJECTION = re.compile(
    r"\b(?:is|are|seems) (?:wrong|incorrect|unlikely|tempting|excluded|ruled out|not (?:it|right|correct))\b"
    r"|(?:^|[:-] )(?:no|wrong|incorrect|unlikely|ruled out)$",
    re.I,
)
_LISTED_OPTION = re.compile(r"(?:^|\n(?:- )?|[.;] )\(?([A-Z])(?:[).:]| -)\s")
# Options that are also everyday words: `No idea` and `the right answer` pick neither No nor Right.
_EVERYDAY_WORDS = re.compile(
    r"no|none|both|all|neither|other|same|true|false|right|left|up|down|top|bottom|high(?:er)?|low(?:er)?"
    r"|more|less|one|two|first|second|last|clear|present|correct",
    re.I,
)
_PLAIN_WORD = (
    r"(?!(?:is|are|has|have|below|above|over|under|near|like|to|of|with|figure|resembl\w+)\b)[^\W\d][\w-]*"
)
# What stands around an option that is offered as the answer, and not just spoken of.
_BEFORE_A_PICK = re.compile(
    r"(?:(?P<opens>^|\n|[.!,;] )|[:=]|->|\b(?:is|are|was|were|be|it's|that's|they're|so|thus|therefore"
    r"|hence|answer"
    r"|shows?|showing|depicts?|displays?|contains?|represents?|indicates?|suggests?|matches|reveals?|ha(?:s|ve)"
    r"|think|believe|guess|us(?:e[sd]|ing)"
    r"|see|say|count|choose|select|pick|go with|looks? like|belongs? to|corresponds? to|points? to"
    r"|(?:consistent|infected|stained) with|(?:caused|shown) by|(?:identified|classified|it|this|cell) as"
    r"|(?:characteristic|typical|indicative|diagnostic|image|micrograph|leaf|section|that|those) of))"
    r"(?: ?\b(?:an?|the|most|very|\w+ly|about|around|on|in|at|from|option|choice|letter)\b| ?[~(\[-])*"
    rf"(?: ?\b{_PLAIN_WORD})? ?$",
    re.I,
)
_AFTER_A_PICK = re.compile(
    rf"[)\]]?(?:(?: {_PLAIN_WORD}){{0,2}}(?:$|\n|[.,;:!)]| ?[(\[§-]| (?:because|since|as|it|there|they)\b)"
    r"|(?: [\w-]+){0,3}? (?:(?:is|are|was|seems?|appears?)(?: \w+ly)?(?: to be)?(?: the)?(?: most)? "
    r"(?:correct|right|best|likely|answer|shown|visible|present|seen|depicted|used|my)"
    r"|is the \w+ (?:in th|used|shown|here)\w*|fits|matches|best)\b)",
    re.I,
)
_AROUND_A_NUMBER = re.compile(rf"{_MASK} ?(?:%|million|thousand|hundred)|\b(?:option|choice) {_MASK}", re.I)
_ENDS_A_CLAUSE = r"(?=$|\n|[^\w\s'-]| [-(]| (?:because|it|there|they)\b)"


def read_choice(candidate: str, choices: Sequence[str]) -> int | None:
    """The option's index, or None where the reply picks none or several."""
    text = _normalised(candidate)
    index = conclusion(text, _ChoiceReader(choices))
    in_words = not re.search(r"\d", text) and not _ANY_LETTER.search(text)
    if (
        index is None
        and in_words
        and all(map(str.isdecimal, choices))
        and (count := read_count(text)) is not None
    ):
        return choices.index(str(count)) if str(count) in choices else None
    return index


def _normalised(text: str) -> str:
    """`{"answer": "B"}` is `answer: B`."""
    return re.sub(r'["{}]', "", tidy(text)).strip()


class _ChoiceReader:
    def __init__(self, choices: Sequence[str]) -> None:
        self._letters = {letter: index for index, letter in enumerate(ascii_uppercase[: len(choices)])}
        self._texts = [_normalised(choice) for choice in choices]
        case_tells_apart = len({text.casefold() for text in self._texts}) < len(set(self._texts))
        self._patterns = [_pattern(text, re.NOFLAG if case_tells_apart else re.I) for text in self._texts]
        self._all_are_numbers = not any(re.search(r"[^\W\d]", text) for text in self._texts)

    def read(self, passage: str) -> int | None:
        if (exact := self._exact_match(passage)) is not None:
            return exact
        named, rest = self._mask_option_texts(passage)
        letters = {"".join(groups) for groups in _PICKED_LETTER.findall(rest)}
        other_number = self._all_are_numbers and re.search(r"\d", rest)
        doubt = UNCOMMITTED.search(rest) or _DENIAL.search(rest) or _CONTRAST.search(rest)
        if letters - set(self._letters) or other_number or doubt or DECLINES.search(passage):
            return None
        if not _is_offered(rest) or (self._all_are_numbers and _AROUND_A_NUMBER.search(rest)):
            return None
        picked = named | {self._letters[letter] for letter in letters}
        return picked.pop() if len(picked) == 1 and self._letters_in(rest) <= picked else None

    def opening(self, passage: str) -> tuple[int, str] | None:
        if (letter := _OPENING_LETTER.match(passage)) and (
            index := self._letters.get(letter[letter.lastindex or 0].upper())
        ) is not None:
            rest = passage[letter.end() :]
            if letter[3] and not SEPARATOR.match(rest):
                return None
            # A letter is a pick even where the model says that it had to guess.
            if DECLINES.search(rest) and not rest.startswith((" (", "\n")):
                return None
        else:
            starts = [
                (found.end(), n) for n, one in enumerate(self._patterns) if (found := one.match(passage))
            ]
            end, index = max(starts, default=(0, 0))
            rest = passage[end:]
            if not end or self._texts[index].upper() in self._letters:
                return None
            if not SEPARATOR.match(rest) or DECLINES.search(rest) or rest.startswith(":"):
                return None
        return None if self._contradicts(index, rest) else (index, rest)

    def _contradicts(self, index: int, explanation: str) -> bool:
        """Whether it names another option in this one's place, rejects this one, or lists them in turn."""
        listed = {self._letters.get(letter) for letter in _LISTED_OPTION.findall(explanation[1:])}
        clause = re.split(r"\n|[.;] ", explanation.lstrip(" \n.,:;!(-"), maxsplit=1)[0][:_LONGEST_CLAUSE]
        clause = clause.removesuffix(")")
        stands_alone = explanation.startswith("\n")
        if stands_alone and listed:  # the pick, and then why each other option is wrong
            return False
        if listed - {index, None} or (_REJECTION.search(clause) and not self._is_text_of(index, clause)):
            return True
        if (
            self._all_are_numbers
            and re.match(r"[-\d\[(]", clause)
            and not self._patterns[index].match(clause)
        ):
            return True
        # What follows these words is said of the other options.
        claim = re.split(r"\b(?:rules? out|unlike|rather than|instead of|than|because|since)\b", clause)[0]
        named, rest = self._mask_option_texts(claim)
        if UNCOMMITTED.search(rest) or _DENIAL.search(rest):
            reworded = {
                n for n, text in enumerate(self._texts) if " " in text and _words(text) <= _words(claim)
            }
            offers_another = re.match(rf"{_MASK}? ?(?:or|either)\b", rest) or "?" in rest
            return bool(offers_another or (reworded and index not in reworded))
        return bool((named | self._letters_in(rest)) - {index})

    def mentions(self, sentence: str) -> bool:
        return bool(self._mask_option_texts(sentence)[0] or _ANY_LETTER.search(sentence))

    def is_bare(self, sentence: str) -> bool:
        return self._exact_match(sentence) is not None

    def _exact_match(self, passage: str) -> int | None:
        """`B`, `Wheat` or `B. Wheat`. A letter is asked for, so it beats an option whose text is a letter."""
        passage = passage.removesuffix(".")
        if (only := _ONLY_A_LETTER.fullmatch(passage)) and only[1].upper() in self._letters:
            return self._letters[only[1].upper()]
        if passage in self._texts:
            return self._texts.index(passage)
        named = [index for index in range(len(self._texts)) if self._is_text_of(index, passage)]
        if len(named) == 1:
            return named[0]
        if (quantity := read_quantity(passage)) is not None:  # `3.0` for `3`, `2` for `2 kb`
            equal = [
                index
                for index, option in enumerate(map(read_quantity, self._texts))
                if option and option.value == quantity.value and quantity.unit in ("", option.unit)
                if not re.search(r"\d| ", option.unit)
            ]
            if len(equal) == 1:
                return equal[0]
        both = _LETTER_THEN_TEXT.fullmatch(passage)
        index = self._letters.get(both[1].upper()) if both else None
        return index if both and index is not None and self._is_text_of(index, both[2]) else None

    def _mask_option_texts(self, passage: str) -> tuple[set[int], str]:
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


def _is_offered(masked: str) -> bool:
    """An option that opens a sentence must be all of it, or be called the answer."""
    for mention in itertools.islice(re.finditer(f"{_MASK}|{_ANY_LETTER.pattern}", masked), _MOST_MENTIONS):
        before = masked[max(0, mention.start() - 80) : mention.start()]
        lead_in = _BEFORE_A_PICK.search(before)
        if lead_in and (lead_in["opens"] is None or _AFTER_A_PICK.match(masked, mention.end())):
            return True
    return False


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


def _pattern(text: str, flags: re.RegexFlag) -> re.Pattern[str]:
    """The option's words, with any spacing and brackets, and not as part of a longer word or number."""
    words = [word for word in re.split(r"[\s,()\[\]]+|(?<=[^\W\d])-(?=[^\W\d])", text) if word] or [text]
    body = f"{_GAP}{{1,4}}".join(map(re.escape, words)) or "(?!)"
    if _EVERYDAY_WORDS.fullmatch(text):
        body += _ENDS_A_CLAUSE
    elif re.search(r"[a-z]{4}$", text):
        body += "s?"
    return re.compile(rf"(?<![\w-])(?<!\d[.,]){body}(?![\w+]|[-.,]\d)", flags)
