"""Which tasks and arms the grid shows. The pages that are opened from it step through the same ones."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self
from urllib.parse import parse_qsl

from vialscope.analysis.metrics.comparisons import Comparison, outcome_shares
from vialscope.analysis.study import NO_CATEGORY, NO_DOMAIN, Rollouts, StudyArm
from vialscope.analysis.tables.comparisons import OUTCOMES
from vialscope.records import USER, Result
from vialscope.terminal import printable
from vialscope.viewer.state.snapshot import RunSnapshot, TaskRow
from vialscope.viewer.urls import address

Cells = Mapping[StudyArm, Rollouts]  # one task's row, in the arms that are shown

_MARKS_A_PAGE = 2400
_MOST_TASKS_A_PAGE = 100


def is_overruled(arm: StudyArm, result: Result) -> bool:
    """Whether the user's own verdict differs from the judge's, whichever of them scores the attempt."""
    answer = result.attempt.task_id, result.attempt.candidate or ""
    own = arm.run.verdicts.get(USER, {}).get(answer)
    judges = own and arm.run.judge_verdict(*answer)
    return bool(own and judges and own.correct != judges.correct)


def _results(cells: Cells) -> list[Result]:
    return [result for rollouts in cells.values() for result in rollouts.results]


def _any(keeps: Callable[[Result], bool]) -> Callable[[Cells], bool]:
    return lambda cells: any(map(keeps, _results(cells)))


def _share_right(cells: Cells) -> float:
    """A task with no score yet sorts last."""
    scored = sum(len(each.scored) for each in cells.values())
    return sum(each.right for each in cells.values()) / scored if scored else 2


SHOWS: dict[str, tuple[str, Callable[[Cells], bool]]] = {
    "wrong": ("With a wrong attempt", _any(lambda result: result.correct is False)),
    # An attempt with no score could still go either way.
    "never": ("Never right", lambda cells: all(result.correct is False for result in _results(cells))),
    "always": ("Always right", lambda cells: all(result.correct for result in _results(cells))),
    "mixed": (
        "Rollouts differ",
        lambda cells: any(0 < each.right < len(each.scored) for each in cells.values()),
    ),
    "unanswered": (
        "With no answer",
        _any(lambda each: each.correct is False and each.attempt.candidate is None),
    ),
    "limit": ("Reached a limit", _any(lambda result: result.attempt.status == "limit")),
    "unscored": ("Not all scored", _any(lambda result: result.correct is None)),
    "disputed": (
        "You overruled the judge",
        lambda cells: any(
            is_overruled(arm, result) for arm, each in cells.items() for result in each.results
        ),
    ),
}
ORDERS: dict[str, tuple[str, Callable[[Cells], float]]] = {
    "hardest": ("Hardest first", _share_right),
    "cost": ("Most expensive first", lambda cells: -sum(result.spend.cost_usd for result in _results(cells))),
}


def pair_key(comparison: Comparison) -> str:
    return printable(f"{comparison.arm},{comparison.baseline}")


@dataclass(frozen=True)
class TaskFilter:
    """The grid's query. A menu sends a name back as the page spelled it, so names are `printable`."""

    q: str = ""
    domain: str = ""
    category: str = ""
    model: str = ""
    show: str = ""  # a key of `SHOWS`, or of `OUTCOMES`
    pair: str = ""  # the comparison that an outcome is of
    sort: str = ""

    @classmethod
    def from_query(cls, query: Mapping[str, str]) -> Self:
        return cls(**{name: printable(query.get(name, "")) for name in cls.__dataclass_fields__})

    @classmethod
    def unpacked(cls, packed: str) -> Self:
        return cls.from_query(dict(parse_qsl(packed)))

    @property
    def packed(self) -> str:
        """As one value, which the address of a task or an attempt carries as `grid`."""
        return address("", **vars(self)).removeprefix("?")

    def address(self, page: int = 1) -> str:
        return address("/tasks", **vars(self), page=page if page > 1 else None)

    def arms(self, snapshot: RunSnapshot) -> list[StudyArm]:
        """Each model's side by side."""
        groups = {
            arm: printable(snapshot.names.of_arm(name).group) for name, arm in snapshot.study.arms.items()
        }
        order = list(groups.values())
        shown = (arm for arm, group in groups.items() if self.model in ("", group))
        return sorted(shown, key=lambda arm: order.index(groups[arm]))

    def comparisons(self, snapshot: RunSnapshot) -> list[Comparison]:
        shown = {arm.name for arm in self.arms(snapshot)}
        return [each for each in snapshot.report.comparisons if {each.arm, each.baseline} <= shown]

    def comparison(self, snapshot: RunSnapshot) -> Comparison | None:
        """The one that an outcome is of: the first, unless another is chosen."""
        choices = self.comparisons(snapshot) if self.show in OUTCOMES else []
        return min(choices, key=lambda each: pair_key(each) != self.pair, default=None)

    def rows(self, snapshot: RunSnapshot) -> list[TaskRow]:
        arms, words = self.arms(snapshot), self.q.casefold().split()
        kept = [
            (row, cells)
            for row in snapshot.rows
            if self.domain in ("", printable(row.task.domain or NO_DOMAIN))
            and self.category in ("", printable(row.task.category or NO_CATEGORY))
            and (cells := {arm: row.by_arm[arm] for arm in arms if arm in row.by_arm})
            and (not words or _mentions(row, cells, words))
        ]
        if self.show in SHOWS:
            kept = [(row, cells) for row, cells in kept if SHOWS[self.show][1](cells)]
        elif self.show in OUTCOMES:
            comparison = self.comparison(snapshot)
            kept = [
                (row, cells)
                for row, cells in kept
                if comparison and self.show in outcomes_in(cells, comparison)
            ]
        if self.sort in ORDERS:
            kept.sort(key=lambda each: ORDERS[self.sort][1](each[1]))
        return [row for row, _ in kept]


def outcomes_in(cells: Cells, comparison: Comparison) -> dict[str, float]:
    """The outcomes that have a share of this task."""
    scored = {arm.name: rollouts for arm, rollouts in cells.items() if rollouts.scored}
    ours, theirs = scored.get(comparison.arm), scored.get(comparison.baseline)
    shares = outcome_shares(ours, theirs) if ours and theirs else {}
    return {name: share for name, share in shares.items() if share}


def outcome_name(outcome: str, comparison: Comparison | None) -> str:
    is_of_tools = comparison is not None and comparison.kind == "tools"
    return OUTCOMES[outcome] if is_of_tools else OUTCOMES[outcome].removesuffix(" by tools")


def tasks_a_page(snapshot: RunSnapshot) -> int:
    marks = max(1, len(snapshot.attempts) // max(1, len(snapshot.rows)))
    return max(5, min(_MOST_TASKS_A_PAGE, _MARKS_A_PAGE // marks))


def _mentions(row: TaskRow, cells: Cells, words: Sequence[str]) -> bool:
    task = row.task
    about = [task.id, task.question, task.domain, task.category, task.source, *task.tags, *task.choices]
    answers = (result.attempt.candidate for result in _results(cells))
    text = "\n".join(filter(None, (*about, *task.accepted_answers, *answers))).casefold()
    return all(word in text for word in words)
