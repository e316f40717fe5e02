"""What a page is given, what it gives back, and how that becomes HTML."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar
from urllib.parse import parse_qsl

from vialscope.records import STAND_IN
from vialscope.viewer.pages.templating import environment
from vialscope.viewer.state.runs import Runs

T = TypeVar("T")

PAGE_SIZE = 200  # attempts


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

    def unpacked(self, name: str) -> dict[str, str]:
        """The query of the page that led here, which this one's address carries as one value."""
        return dict(parse_qsl(self.query.get(name, "")))


@dataclass(frozen=True)
class PageContent:
    template: str
    title: str
    values: Mapping[str, object]
    is_updating: bool = False  # a part is on its way, or the run has changed since these values were made

    def render(self, context: PageContext, etag: str = "") -> str:
        runs = context.runs
        problems = (cache.problem for cache in (runs.snapshot, runs.audits, runs.figures))
        template = environment().get_template(self.template)
        return template.render(
            self.values,
            page=self,
            etag=etag,
            live=context.live,
            scored_by=runs.options.verdicts,
            run_names=list(runs.folders),
            problems=list(dict.fromkeys(filter(None, problems))),
            has_stand_in=any(arm.arm.model == STAND_IN for arm in runs.snapshot.value.study.arms.values()),
        )


class Pagination(Generic[T]):
    """One page of a long list."""

    def __init__(self, items: Sequence[T], number: int, size: int) -> None:
        self.total = len(items)
        self.last = max(1, math.ceil(self.total / size))
        self.number = min(max(1, number), self.last)
        self.skipped = (self.number - 1) * size
        self.items = items[self.skipped : self.skipped + size]


class Neighbours:
    """An item's place in the list that the keys step through, and the addresses before and after it."""

    def __init__(self, items: Sequence[T], at: int, address_of: Callable[[T], str]) -> None:
        self.place, self.total = at + 1, len(items)
        self.before = address_of(items[at - 1]) if at > 0 else None
        self.after = address_of(items[at + 1]) if at + 1 < len(items) else None
