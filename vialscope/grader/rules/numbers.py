"""Numbers as people write them, read exactly, and the units that follow them."""

import re
from fractions import Fraction
from typing import NamedTuple

_SMALL = [
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven"),
    *("twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"),
]
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_WORD_VALUES = {word: value for value, word in enumerate(_SMALL)} | {
    word: 20 + 10 * index for index, word in enumerate(_TENS)
}
_MULTIPLIERS = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_EXPONENT = r"[({]?([-+]?\d{1,3})[)}]?(?!\d)"
_POWER_OF_TEN = rf"10 ?\^ ?{_EXPONENT}"
_IN_WORDS = rf"(?:(?:{'|'.join(_TENS)})(?:[- ](?:{'|'.join(_SMALL[1:10])}))?|{'|'.join(_SMALL)})\b"
_IN_DIGITS = r"[1-9]\d{0,2}(?:,\d{3}){1,6}(?!\d)(?:\.\d{1,30})?|\d{1,30}(?:\.\d{1,30})?|\.\d{1,30}"

NUMBER = re.compile(
    rf"(?P<sign>[-+])?(?:(?P<power>{_POWER_OF_TEN})|(?P<digits>{_IN_DIGITS})|(?P<words>{_IN_WORDS}))"
    rf"(?:/(?P<divisor>[1-9]\d{{0,9}})|(?P<scale>e[-+]?\d{{1,3}}| ?[x*·] ?{_POWER_OF_TEN}))?"
    rf"(?: (?P<multiplier>{'|'.join(_MULTIPLIERS)})\b)?(?!\d)",
    re.I | re.A,
)
_HUNDREDS = rf"(?:{_IN_WORDS}|a) hundred(?:(?: and)? {_IN_WORDS})?"
_LONG_IN_WORDS = re.compile(
    rf"\b(?:(?:{_HUNDREDS}|{_IN_WORDS}|a) thousand(?:(?: and)? (?:{_HUNDREDS}|{_IN_WORDS}))?|{_HUNDREDS})\b",
    re.I,
)
_ROUGHLY = re.compile(r"(?:~|(?:about|approximately|approx\.?|around|roughly|ca\.) ) ?", re.I)
_SPACED_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?: \d{3}){1,6}(?!\d)")


def value_of(number: re.Match[str]) -> Fraction:
    if number["words"]:
        value = Fraction(sum(_WORD_VALUES[word] for word in re.split("[- ]", number["words"].lower())))
    else:
        value = Fraction((number["digits"] or "1").replace(",", ""))
    for power in filter(None, (number["power"], number["scale"])):
        value *= Fraction(10) ** int(re.findall(r"[-+]?\d+", power)[-1])
    value *= Fraction(_MULTIPLIERS.get((number["multiplier"] or "").lower(), 1), int(number["divisor"] or 1))
    return -value if number["sign"] == "-" else value


def long_words_in_digits(text: str) -> str:
    """`two hundred five` as 205, where NUMBER would find 200 and 5."""

    def digits(words: re.Match[str]) -> str:
        thousands = rest = 0
        for word in re.split("[- ]", words[0].lower()):
            if word == "thousand":
                thousands, rest = rest, 0
            else:
                rest = rest * 100 if word == "hundred" else rest + _WORD_VALUES.get(word, word == "a")
        return str(1000 * thousands + rest)

    return _LONG_IN_WORDS.sub(digits, text)


class Quantity(NamedTuple):
    value: Fraction
    unit: str  # whatever follows the number
    is_fraction: bool = False


def read_quantity(text: str) -> Quantity | None:
    """A number at the start of a tidy text."""
    if roughly := _ROUGHLY.match(text):
        text = text[roughly.end() :]
    if spaced := _SPACED_THOUSANDS.match(text):
        text = spaced[0].replace(" ", "") + text[spaced.end() :]
    number = NUMBER.match(text)
    if number is None:
        return None
    return Quantity(value_of(number), text[number.end() :].strip(), bool(number["divisor"]))


class Unit(NamedTuple):
    dimension: str
    size: Fraction


def _prefixed(symbol: str, dimension: str, prefixes: str) -> dict[str, Unit]:
    powers = {"p": -12, "n": -9, "u": -6, "μ": -6, "m": -3, "c": -2, "k": 3, "M": 6}
    sizes = {"": Fraction(1)} | {prefix: Fraction(10) ** powers[prefix] for prefix in prefixes}
    return {prefix + symbol: Unit(dimension, size) for prefix, size in sizes.items()}


def _named(names: str, dimension: str, size: str = "1") -> dict[str, Unit]:
    return dict.fromkeys(names.split(", "), Unit(dimension, Fraction(size)))


_UNITS = {
    **_prefixed("m", "length", "nuμmc"),
    **_named("Å, angstrom", "length", "1e-10"),
    **_named("nanometer, nanometre", "length", "1e-9"),
    **_named("micron, micrometer, micrometre", "length", "1e-6"),
    **_named("millimeter, millimetre", "length", "1e-3"),
    **_prefixed("g", "mass", "pnuμmk"),
    **_prefixed("L", "volume", "nuμm"),
    **_prefixed("M", "molarity", "pnuμm"),
    **_prefixed("Da", "molecular mass", "kM"),
    **_named("dalton, g/mol", "molecular mass"),
    **_named("kD, kilodalton", "molecular mass", "1e3"),
    **_prefixed("bp", "sequence length", "kM"),
    **_named("base pair", "sequence length"),
    **_named("kb, kilobase", "sequence length", "1e3"),
    **_named("Mb", "sequence length", "1e6"),
    **_named("s, sec, second", "time"),
    **_named("min, minute", "time", "60"),
    **_named("h, hr, hour", "time", "3600"),
    **_named("%, percent, per cent", "percentage"),
    **_named("fold, -fold, x, time", "ratio"),
    **_named("°C", "temperature"),
    **_named("cell", "cells"),
    **_named("CFU", "colony-forming units"),
    **_named("°, deg, degree", "angle"),
}
_UNITS_IN_ANY_CASE = {
    name.lower(): {unit for other, unit in _UNITS.items() if other.lower() == name.lower()}
    for name in _UNITS
    if len(name) > 1
}


def unit_named(name: str) -> Unit | None:
    """Letter case counts only where it tells units apart, as in mM and mm."""
    if name in _UNITS:
        return _UNITS[name]
    if len(parts := re.split(" ?/ ?| per ", name)) == 2:
        above, below = map(unit_named, parts)
        return (
            Unit(f"{above.dimension}/{below.dimension}", above.size / below.size) if above and below else None
        )
    spellings = {name.lower(), name.lower().removesuffix("s")} if len(name) > 1 else set()
    units = {unit for spelling in spellings for unit in _UNITS_IN_ANY_CASE.get(spelling, ())}
    return units.pop() if len(units) == 1 else None
