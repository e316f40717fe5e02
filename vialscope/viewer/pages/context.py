"""What a page is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from vialscope.viewer.state.runs import Runs

T = TypeVar("T")


@dataclass(frozen=True)
class PageContext:
    runs: Runs
    query: Mapping[str, str]
    live: set[str]  # the runs that an orchestrator is working on

    @property
    def run(self) -> str:
        return self.runs.named(self.query.get("run"))

    def number(self, name: str) -> int:
        """0 where the query has no such number."""
        text = self.query.get(name, "")
        return int(text) if text.isdecimal() and len(text) < 10 else 0


@dataclass(frozen=True)
class Page:
    template: str
    title: str
    values: Mapping[str, object]
    is_behind: bool = False  # the run has changed since these values were worked out
    is_waiting: bool = False  # for a part that is on its way


@dataclass(frozen=True)
class Leaf(Generic[T]):
    """One page of a long list."""

    items: Sequence[T]
    number: int
    last: int
    first_item: int
    total: int


def leaf_of(items: Sequence[T], number: int, size: int) -> Leaf[T]:
    last = max(1, -(-len(items) // size))
    number = min(max(1, number), last)
    start = (number - 1) * size
    return Leaf(items[start : start + size], number, last, start + 1, len(items))
