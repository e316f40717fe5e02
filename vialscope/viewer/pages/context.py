"""What a page is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from vialscope.viewer.state.runs import Runs

T = TypeVar("T")


@dataclass(frozen=True)
class PageContext:
    runs: Runs
    query: Mapping[str, str]
    live: frozenset[str]  # the runs that an orchestrator is working on

    @property
    def run(self) -> str:
        return self.runs.named(self.query.get("run"))

    def number(self, name: str) -> int:
        """0 where the query has no such number."""
        text = self.query.get(name, "")
        return int(text) if text.isdecimal() and len(text) < 10 else 0


@dataclass(frozen=True)
class PageContent:
    template: str
    title: str
    values: Mapping[str, object]
    is_stale: bool = False  # the run has changed since these values were worked out
    is_waiting: bool = False  # for a part that is on its way


@dataclass(frozen=True)
class Pagination(Generic[T]):
    """One page of a long list."""

    items: Sequence[T]
    number: int
    last: int
    first_item: int
    total: int


@dataclass(frozen=True)
class Neighbours:
    """An item's place in the list that the keys step through."""

    place: int
    total: int
    before: str | None
    after: str | None


def neighbours(items: Sequence[T], at: int, address_of: Callable[[T], str]) -> Neighbours:
    before, after = (address_of(items[n]) if 0 <= n < len(items) else None for n in (at - 1, at + 1))
    return Neighbours(at + 1, len(items), before, after)


def paginate(items: Sequence[T], number: int, size: int) -> Pagination[T]:
    last = max(1, -(-len(items) // size))
    number = min(max(1, number), last)
    start = (number - 1) * size
    return Pagination(items[start : start + size], number, last, start + 1, len(items))
