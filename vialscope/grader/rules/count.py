"""Which whole number a reply gives. A number that the reply doesn't offer as its count is never taken."""

import re

from vialscope.grader.rules.conclusion import (
    DECLINES,
    SEPARATOR,
    UNCOMMITTED,
    conclusion,
    hedges,
    sentences_of,
)
from vialscope.grader.rules.numbers import NUMBER, long_words_in_digits, value_of
from vialscope.grader.rules.typography import singular, tidy

_LARGEST = 10**12
_MOST_NUMBERS = 200
# The 4 of `CD4` and the 40 of `40x` count nothing, and nor does `each one`.
_COUNT = re.compile(rf"(?<![\w.^])(?<![a-z]-){NUMBER.pattern}(?!\w|\.\d|-[a-z]{{2}})", NUMBER.flags)
_N = re.sub(r"\(\?P<\w+>", "(?:", _COUNT.pattern)  # for use inside other patterns
_PRONOUN = re.compile(
    r"\b(?:each|every|no|any|this|that|which|the|another) one\b"
    r"|\bone (?:of(?! (?:the )?\d)|can|cannot|could|should|would|might|must|needs|another|whole number"
    r"|more|moment|second|thing|by one|at a time)\b",
    re.I,
)
_LABEL_OR_MEASURE = re.compile(
    r"(?<!this )(?<!the )\b(?:image|figure|panel|lane|stage|step|type|day) \d\d?\b(?= [a-z]|:)"
    r"|\b(?:in|of|on|from) (?:image|figure|panel|lane|well|day|row|column) \d\d?\b"
    r"|\b(?:error|code|status|confidence|magnification|scale):? \d{1,4}\b"
    r"|\b\d{1,9}(?:\.\d{1,9})? (?:[μunm]m|microns?|px|pixels|dpi|kda|kb|bp|x(?! ?\d))\b",
    re.I,
)
_NONE_AND_A_NUMBER = re.compile(r"^none(?= of (?:the )?\d| \()", re.I)
_CLAUSE_END = r"[.,;:\n()]| and | but "
_QUANTIFIER = re.compile(r"\b(?:none|no|some|half|most|all|several|few|many)\b", re.I)
# Whoever is asked for one of these and counts another has not answered.
_EXCLUSIVE_CLASSES = (
    {"blue", "white", "red", "green", "yellow", "purple", "pink", "black", "brown", "orange"},
    {"live", "dead", "viable", "living"},
    {"positive", "negative"},
    {"infected", "uninfected", "healthy"},
    {"open", "closed"},
)
_LIST_NUMBER = re.compile(r"^\d\d?[.)] ", re.M)
_ARITHMETIC = re.compile(r"(?<!\d)\d{1,9}(?: ?[-+x*] ?\d{1,9}){1,20}+ ?= ?")
# The 15 of `4 out of 15` and of `Of the 15 cells, 4 are blue`.
_OUT_OF_A_TOTAL = re.compile(
    rf"(?:\bout of|\bamong|(?:^|(?<=[.(] )|(?<=[\d(])|(?<=\d ))of) (?:a total of |the |all )?{_N}",
    re.I | re.M,
)
_BOUND_WORDS = r"(?:(?:[a-z]+er|more|less) than|at (?:least|most)|over|under|above|below|[<>≤≥]=?)"
# The 10 of `3 wells with more than 10 colonies`.
_CRITERION = re.compile(
    rf"({_N} (?:(?!(?:and|or|but|plus|maybe|possibly|perhaps|probably|if|is|be)\b)[a-z-]+ ){{1,6}}?)"
    rf"(?:{_BOUND_WORDS} ?(?:{_N}|it)|{_N} or (?:more|fewer))",
    re.I,
)
_VAGUE = re.compile(r"(?<!how )\b(?:many|several|numerous|multiple|few|dozens|hundreds|thousands)\b", re.I)
_BOUND = re.compile(
    r"[<>≤≥±%]|\d ?\+|\b(?:over|under|above|below|between) \d|(?:hundred|dozen)s of|m(?:in|ax)imum"
    r"|\b(?:each|per|apiece|and more|plus)\b(?! one)",
    re.I,
)
_ROUGHLY = r"(?:(?:about|approximately|approx\.?|around|roughly|exactly|only|just|a total of) |~ ?){0,2}"
# What comes before, or after, a number that is offered as a count.
_BEFORE_A_COUNT = re.compile(
    r"(?:^|[\n:=(\[{\"]|[.!,] |\bthere(?:'s| (?:is|are|were|was|(?:appears?|seems?) to be))"
    r"|\b(?:count(?:ed)?|see|saw|find|found|(?:identif(?:y|ied))|detect(?:ed)?|observed?|estimated?|say|get|got"
    r"|contains?|shows?|(?<!i )ha(?:s|ve)|holds?|depicts?|displays?|reveals?|gives?|yields?|makes)"
    r"|\b(?:number|count|total|answer|result|estimate|it|that)\b[^.\n]{0,80}?(?:\bis|'s|\bbe|\bcomes to))"
    rf" ?{_ROUGHLY}$",
    re.I,
)
_AFTER_A_COUNT = re.compile(
    r"(?: [\w-]+){0,4}? (?:(?:is|are|were|can be) (?:clearly )?(?:visible|present|seen|found|counted|shown)"
    r"|in total)\b",
    re.I,
)
# A reply counts these in passing, unless they are what the question counts.
_INCIDENTAL_NOUN = re.compile(
    r"(?: \w+)?? (way|option|approach|method|reason|problem|issue|step|question|suggestion|time|type|kind"
    r"|sec|half|third|quarter|percent|possibilit(?:y|ie)|image|picture|caveat|note|thing|smear|slide|plate|gel|field|micrograph)s?\b",
    re.I,
)
_PART_OF_THE_IMAGE = re.compile(
    r"(?: \w+){0,2}? (?:[oi]n the|at the|so) (left|right|top|bottom|upper|lower|first|far)\b", re.I
)
_NOUNS = r"(?: (?!(?:or|to|and|because|since|as|maybe|minimum|maximum|plus|ish)\b)[^\W\d][\w-]*){0,3}?"
_TOTAL = re.compile(r"\b(?:total|altogether|in all)\b", re.I)
_CLOSING_TOTAL = re.compile(
    rf"(?:^|[.!] |\n)(?:\w+,? )?(?:the )?total(?: count| number)?(?: is|:| =) {_N}(?: \w+)?$", re.I
)
# The `colonies` of `How many blue colonies are there?`
_COUNTED_THINGS = re.compile(
    r"\b(?:how many|number of|count the) (?:[\w-]+ ){0,4}?([\w-]+)"
    r"(?= (?:are|is|do|does|can|were|have|show|in|on|with)\b|[?.])",
    re.I,
)
_THINGS = r"no (?:[\w\"'-]{1,40} ){0,6}?"
_SEEN = r"(?: (?:is|are|was|were))? (?:visible|present|seen|found|detected|observed)"
_NONE = re.compile(
    rf"(?:none(?:{_SEEN})?|{_THINGS}(?:[a-z]{{2,}}(?:s|ae|ei|ia)|\w+{_SEEN})"
    rf"|(?:there (?:is|are)|i (?:see|count)|th(?:e|is) image (?:contains|shows|has)) {_THINGS}[\w\"'-]+)"
    r"(?: (?:in|on) th(?:e|is) \w+| here)?",
    re.I,
)
_NO_THAT_IS_NOT_ZERO = re.compile(
    r"\bno (?:\w+ )?(?:count|number|need|result|comment|thank|guess|problem|worrie)", re.I
)
_COMMON_WORDS = {"many", "there", "thi", "the", "are", "and", "with", "that", "have", "total"}


def read_count(candidate: str, question: str = "") -> int | None:
    """None for a range, a bound, a fraction, a negative number, or several numbers."""
    text = tidy(candidate)
    if _NONE.fullmatch(text) and not UNCOMMITTED.search(text) and not _NO_THAT_IS_NOT_ZERO.search(text):
        return 0
    if len(_LIST_NUMBER.findall(text)) > 1:
        text = _LIST_NUMBER.sub("", text)
    text = long_words_in_digits(_NONE_AND_A_NUMBER.sub("0", text))
    text = _LABEL_OR_MEASURE.sub("it", _PRONOUN.sub("it", _ARITHMETIC.sub("", text)))
    text = _CRITERION.sub(r"\1it", _OUT_OF_A_TOTAL.sub("of them", text))
    reader = _CountReader(question)
    count = conclusion(text, reader)
    if count and reader.says_none_of_the_class(text):
        return None
    return reader.total(text) if count is None else count


def _whole_number(number: re.Match[str]) -> int | None:
    """`8/8` is 8 of 8, and `1.000` may be a thousand."""
    if number["divisor"] or re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", number[0]):
        return None
    value = value_of(number)
    return int(value) if value.denominator == 1 and 0 <= value <= _LARGEST else None


def _words(text: str) -> set[str]:
    return {singular(word) for word in re.findall(r"[^\W\d]{3,}", text.casefold())} - _COMMON_WORDS


class _CountReader:
    def __init__(self, question: str) -> None:
        self._question_words = _words(question)
        counted = _COUNTED_THINGS.search(question)
        self._counted_words = _words(counted[1] if counted else "")
        self._qualifiers = self._question_words - self._counted_words

    def read(self, passage: str) -> int | None:
        if UNCOMMITTED.search(passage):
            return None
        if _VAGUE.search(passage) and not _COUNT.match(passage):  # many cells, and one is purple
            return None
        numbers = list(_COUNT.finditer(passage))
        if len(numbers) > _MOST_NUMBERS or any(
            map(_BOUND.search, filter(self.mentions, sentences_of(passage)))
        ):
            return None
        values = set(map(_whole_number, numbers))
        return values.pop() if len(values) == 1 and any(map(self._is_offered, numbers)) else None

    def opening(self, passage: str) -> tuple[int, str] | None:
        start = re.match(_ROUGHLY, passage, re.I)
        number = _COUNT.match(passage, start.end() if start else 0)
        if number is None or not self._is_offered(number) or (count := _whole_number(number)) is None:
            return None
        end = re.compile(rf"({_NOUNS})(?:{SEPARATOR.pattern})", re.I).match(passage, number.end())
        if end is None or _BOUND.search(end[1]) or UNCOMMITTED.search(end[1]):
            return None
        rest = passage[end.end(1) :]
        if re.match(r" ?\(?(?:at least|at most|minimum|or|and|plus|\+|per|each)\b", rest, re.I):
            return None
        if DECLINES.search(rest) and not (count and rest.startswith((" (", "\n"))):
            return None
        if not self.mentions(rest):
            return count, rest
        # `3, 8` and `4 red, 7 white` are lists, and `10 - 12` is a range.
        if re.match(rf"[,;] (?!not |including |excluding )|: {_N}| -+ {_N}(?: \w+)?$", rest, re.I):
            return None
        if end[1] and (re.match(rf"[.!]?\s{_N}", rest, re.I) or self._asks_for_a_part(passage, number)):
            return None
        return count, rest

    def total(self, text: str) -> int | None:
        """A number called the total, where the reply ends on it or it is the sum of all the others."""
        numbers = list(_COUNT.finditer(text))
        if not 1 < len(numbers) <= _MOST_NUMBERS:
            return None
        totals = [numbers[-1]] if _CLOSING_TOTAL.search(text[-100:]) else []
        if len(numbers) > 2 and not (UNCOMMITTED.search(text) or _BOUND.search(text) or hedges(text, self)):
            totals += [
                number
                for number in (numbers[-1], numbers[0])
                if 2 * value_of(number) == sum(map(value_of, numbers))
                and _TOTAL.search(text, max(0, number.start() - 40), number.end() + 30)
            ]
        return _whole_number(totals[0]) if totals and not self._asks_for_a_part(text, totals[0]) else None

    def says_none_of_the_class(self, text: str) -> bool:
        classes = "|".join(self._question_words & set.union(*_EXCLUSIVE_CLASSES))
        return bool(classes and re.search(rf"\bnone (?:of them )?(?:is |are )?(?:{classes})\b", text, re.I))

    def mentions(self, sentence: str) -> bool:
        return bool(_COUNT.search(sentence))

    def is_bare(self, sentence: str) -> bool:
        """`11` or `11 spores`."""
        number = _COUNT.match(sentence)
        return bool(number and re.fullmatch(r"(?: [^\W\d]+)?\.?", sentence[number.end() :]))

    def _is_offered(self, number: re.Match[str]) -> bool:
        text = number.string
        if (aside := _INCIDENTAL_NOUN.match(text, number.end())) and singular(
            aside[1].lower()
        ) not in self._counted_words:
            return False
        if (place := _PART_OF_THE_IMAGE.match(text, number.end())) and place[
            1
        ].lower() not in self._question_words:
            return False
        before = text[max(0, number.start() - 120) : number.start()]
        if self._counts_something_else(before, text[number.end() : number.end() + 120]):
            return False
        return bool(_BEFORE_A_COUNT.search(before) or _AFTER_A_COUNT.match(text, number.end()))

    def _counts_something_else(self, before: str, after: str) -> bool:
        """For `How many blue colonies?`: `15 white colonies`, and `15 colonies, and some are blue`."""
        own, *others = re.split(_CLAUSE_END, after)
        for classes in _EXCLUSIVE_CLASSES:
            if (asked := classes & self._question_words) and not _words(own) & asked:
                shares = any(_QUANTIFIER.search(one) and _words(one) & classes for one in others)
                if _words(own) & classes or (shares and own.strip() and not _words(before) & asked):
                    return True
        return False

    def _asks_for_a_part(self, text: str, whole: re.Match[str]) -> bool:
        """Whether the question fits some other number better: `blue`, in `18 colonies; 5 are blue`."""
        clauses = re.finditer(r"(?:(?! and )[^.,;\n()])+", text)
        fits = {
            clause.span(): _words(clause[0]) & self._qualifiers
            for clause in clauses
            if self.mentions(clause[0])
        }
        own = next((fits.pop(span) for span in list(fits) if span[0] <= whole.start() < span[1]), set())
        shared = set.intersection(*fits.values()) if len(fits) > 1 else set()
        return any(words - own - shared for words in fits.values())
