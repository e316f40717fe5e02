"""The viewer's URLs. Names go in the query, where any character is safe."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Self
from urllib.parse import urlencode

from vialscope.analysis.tables.table import Selection


def address(path: str, /, **query: str | int | None) -> str:
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
    return f"{path}?{given}" if given else path


@dataclass(frozen=True)
class Listing:
    """Which attempts a list holds: a `Selection`, or a subset that only the viewer has."""

    subset: str = "all"
    value: str = ""
    arm: str | None = None
    baseline: str | None = None
    of_run: str | None = None
    state: str = ""  # narrows the subset to one of readings.STATES
    sort: str = ""

    @classmethod
    def of(cls, selection: Selection) -> Self:
        return cls(selection.subset, selection.value, selection.arm, selection.baseline, selection.run)

    @classmethod
    def from_query(cls, query: Mapping[str, str]) -> Self:
        return cls(**{name: query[name] for name in cls.__dataclass_fields__ if name in query})

    def address(self, **changes: str | int | None) -> str:
        return address("/attempts", **(asdict(self) | changes))


def attempt_address(run: str, attempt_id: str, within: Listing | None = None) -> str:
    """`within` is the list that the keys step through."""
    return address("/attempt", run=run, id=attempt_id, **(vars(within) if within else {}))


def task_address(run: str, task_id: str) -> str:
    return address("/task", run=run, id=task_id)


def file_address(run: str, blob: str) -> str:
    return address("/file", run=run, blob=blob)


def thumbnail_address(run: str, blob: str) -> str:
    return address("/thumbnail", run=run, blob=blob)
