"""The viewer's URLs. Names go in the query, where any character is safe."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlencode

from vialscope.analysis.tables.table import Selection


def address(path: str, /, **query: str | int | None) -> str:
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
    return f"{path}?{given}" if given else path


@dataclass(frozen=True)
class Listing(Selection):
    """Which attempts a list holds."""

    state: str = ""  # narrows the selection to one of `filters.STATES`

    @classmethod
    def from_query(cls, query: Mapping[str, str]) -> Self:
        return cls(**{name: query[_key(name)] for name in cls.__dataclass_fields__ if _key(name) in query})

    def query(self) -> dict[str, str | None]:
        return {_key(name): value for name, value in vars(self).items()}

    def address(self, **changes: str | int | None) -> str:
        return address("/attempts", **(self.query() | changes))


def _key(field: str) -> str:
    """An attempt's address has a `run` of its own beside its list's."""
    return "of_run" if field == "run" else field


def selection_address(selection: Selection) -> str:
    if selection.subset == "attempt" and selection.run:
        return attempt_address(selection.run, selection.value)
    return Listing(**vars(selection)).address()


def attempt_address(run: str, attempt_id: str, within: Listing | None = None, grid: str = "") -> str:
    """The keys step through the list `within`, or else through the grid, with the packed filter `grid`."""
    return address("/attempt", run=run, id=attempt_id, grid=grid, **(within.query() if within else {}))


def compare_address(left: tuple[str, str], right: tuple[str, str] | None, grid: str = "") -> str:
    """Each is a run and an attempt's id. Without `right`, the page picks one."""
    run, other = right or (None, None)
    with_run = None if run == left[0] else run
    return address("/compare", run=left[0], id=left[1], **{"with": other}, with_run=with_run, grid=grid)


def task_address(run: str, task_id: str, grid: str = "") -> str:
    return address("/task", run=run, id=task_id, grid=grid)


def anchor(*names: str) -> str:
    """A name for an element or an answer, which stays the same while a live run adds and moves rows."""
    return "at-" + hashlib.blake2b(repr(names).encode(), digest_size=8).hexdigest()


def file_address(run: str, blob: str) -> str:
    return address("/file", run=run, blob=blob)


def thumbnail_address(run: str, blob: str) -> str:
    return address("/thumbnail", run=run, blob=blob)
