"""Finding attempts by their steps' text, by what they did, and by how they ended."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import orjson
import regex
from pydantic_core import SchemaError, SchemaValidator, core_schema

from vialscope.analysis.behaviour.code import unescaped
from vialscope.analysis.behaviour.kinds import BEHAVIOURS, steps_showing
from vialscope.errors import InputError
from vialscope.records import Result, RunData
from vialscope.store.store import Store

_MAX_PATTERN_LENGTH = 1000
_MAX_REPEATS = 100_000  # the pattern is unrolled in memory
_STEP_LIMIT_S = 2.0
# A whole search may take this much CPU time, and a microsecond for each byte: a hundred times the usual.
_GRACE_S = 5.0
_CONTEXT = 60  # characters of an excerpt, before and after the match
_REPEAT = regex.compile(r"\{(\d+)")

# The syntax that means the same to Python and to Rust.
_ESCAPE = r"\\(?:[dswDSWnt]|[^\w<>])"
_PORTABLE = regex.compile(
    rf"(?:\(\?-i\))?(?:[^\\\[\]{{}}(]|\((?:\?:|(?![?*]))|\\[bB](?!\{{)|{_ESCAPE}|\{{\d+(?:,\d*)?\}}"
    rf"|\[(?:{_ESCAPE}|[^\\\[\]&~-]|-(?!-))+\])*+"
)

# A pattern that matches nothing which JSON escapes.
_PLAIN = regex.compile(r"(?:[A-Za-z0-9_ ,:;=%'|()+*?-]|\\[d.()])*+")


@dataclass(frozen=True)
class Query:
    """An attempt must meet every part of it."""

    text: str | None = None
    did: Sequence[str] = ()
    did_not: Sequence[str] = ()
    arms: Sequence[str] = ()
    right: bool | None = None


@dataclass(frozen=True)
class Excerpt:
    step: int
    before: str
    match: str
    after: str


@dataclass(frozen=True)
class Hit:
    result: Result
    steps: list[int]
    excerpt: Excerpt | None = None  # of the first step whose text matches

    @property
    def first_step(self) -> int | None:
        return self.excerpt.step if self.excerpt else next(iter(self.steps), None)


@dataclass(frozen=True)
class SearchResults:
    hits: list[Hit]
    searched: int
    undecided: list[Result]  # they meet the rest of the query, and may or may not have done what it names


def search(store: Store, run: RunData, query: Query) -> SearchResults:
    """`run` must have come through `with_behaviours`."""
    _check(run, query)
    scanner = None if query.text is None else _TextScanner(store, _compiled(query.text))
    wanted = [(name, True) for name in query.did] + [(name, False) for name in query.did_not]
    searched = [result for result in run.results if not query.arms or result.attempt.arm in query.arms]
    hits, undecided = [], []
    for result in searched:
        if query.right is not None and result.correct is not query.right:
            continue
        shown = [(steps_showing(name, run, result), did) for name, did in wanted]
        if any(steps is not None and bool(steps) != did for steps, did in shown):
            continue
        numbers, excerpt = scanner.matches(result.attempt.id) if scanner else ([], None)
        if scanner and not numbers:
            continue
        if all(steps is not None for steps, _ in shown):
            numbers += [number for steps, _ in shown for number in steps or ()]
            hits.append(Hit(result, sorted(set(numbers)), excerpt))
        elif not result.attempt.is_waiting:
            undecided.append(result)
    return SearchResults(hits, len(searched), undecided)


def _check(run: RunData, query: Query) -> None:
    def require(names: Sequence[str], known: Collection[str], noun: str) -> None:
        for name in names:
            if name not in known:
                raise InputError(f"there is no {noun} {name!r}; the {noun}s are {', '.join(known)}")

    require([*query.did, *query.did_not], BEHAVIOURS, "behaviour")
    require(query.arms, run.arms, "arm")
    if both := set(query.did) & set(query.did_not):
        raise InputError(f"no attempt both did and did not do {both.pop()}")


def _compiled(text: str) -> regex.Pattern[str]:
    repeats = 1
    for count in _REPEAT.findall(text[:_MAX_PATTERN_LENGTH]):
        repeats *= max(1, int(count))
    if len(text) > _MAX_PATTERN_LENGTH or repeats > _MAX_REPEATS:
        raise InputError(
            f"a pattern may have {_MAX_PATTERN_LENGTH:,} characters, and counts in braces that multiply to "
            f"{_MAX_REPEATS:,}"
        )
    try:
        return regex.compile(text, regex.IGNORECASE | regex.MULTILINE)
    except (regex.error, RecursionError, ValueError, KeyError, OverflowError) as error:
        raise InputError(
            f"{text!r} is not a regular expression: {error}. Put \\ before any of ( ) [ ] . * + ? | that "
            "stands for itself"
        ) from None


def _prefilter(pattern: str) -> Callable[[str | bytes], bool]:
    """False only for a text that can't match. Pydantic's engine is Rust's, which is linear, and many times
    as fast at alternatives, but gives no position and has no look-around.
    """
    if _PORTABLE.fullmatch(pattern):
        with suppress(SchemaError):
            return SchemaValidator(core_schema.str_schema(pattern=f"(?im){pattern}")).isinstance_python
    return lambda text: True


class _TextScanner:
    def __init__(self, store: Store, pattern: regex.Pattern[str]) -> None:
        self._store, self._pattern = store, pattern
        self._may_match = _prefilter(pattern.pattern)
        self._is_plain = _PLAIN.fullmatch(pattern.pattern) is not None
        self._deadline = time.thread_time() + _GRACE_S

    def matches(self, attempt_id: str) -> tuple[list[int], Excerpt | None]:
        numbers, excerpt = [], None
        try:
            for number, step in enumerate(self._steps(attempt_id), 1):
                if not self._may_match(text := _text_of(step)):
                    continue
                if time.thread_time() > self._deadline:
                    raise TimeoutError
                if found := self._pattern.search(text, timeout=_STEP_LIMIT_S):
                    numbers.append(number)
                    excerpt = excerpt or _excerpt(number, found)
        except (TimeoutError, MemoryError):
            raise InputError(
                f"the pattern {self._pattern.pattern!r} takes too long, in attempt {attempt_id}. Use a "
                "simpler one: a repeat inside a repeat, or a leading .*, is slow"
            ) from None
        return numbers, excerpt

    def _steps(self, attempt_id: str) -> list[dict[str, Any]]:
        """Empty where none can match. Making records of them would take most of a search's time."""
        data = self._store.steps_as_json(attempt_id)
        self._deadline += len(data) / 1e6
        if self._is_plain and not self._may_match(data):
            return []
        try:
            steps: list[dict[str, Any]] = orjson.loads(data)
        except orjson.JSONDecodeError as error:
            raise InputError(f"the steps in {self._store.folder} are damaged: {error}") from error
        return steps


def _text_of(step: dict[str, Any]) -> str:
    text: str = step["text"]
    if step["tool_calls"] or step["reasoning"]:
        return "\n".join([step["reasoning"], text, *_calls_in(step)])
    # Codex's code mode prints a command's output as a JSON string.
    return unescaped(text) if '"output":"' in text else text


def _calls_in(step: dict[str, Any]) -> Iterator[str]:
    for call in step["tool_calls"]:
        if call["command"] is not None:
            yield call["command"]
        # A script of Codex may do more than its commands.
        if call["command"] is None or call["name"] == "exec":
            yield from (call["name"], unescaped(call["arguments"]))


def _excerpt(step: int, found: regex.Match[str]) -> Excerpt:
    start, end = found.span()
    end = min(end, start + 2 * _CONTEXT)
    before = found.string[max(0, start - _CONTEXT) : start].rpartition("\n")[2]
    after = found.string[end : end + _CONTEXT].partition("\n")[0]
    return Excerpt(step, before, found.string[start:end], after)
