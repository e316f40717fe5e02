"""Which tasks and arms the grid shows. The pages that are opened from it step through the same ones."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from vialscope.analysis.metrics.comparisons import Comparison, outcome_shares
from vialscope.analysis.study import NO_CATEGORY, NO_DOMAIN, StudyArm, TaskResults
from vialscope.analysis.tables.comparisons import OUTCOMES
from vialscope.records import Result
from vialscope.terminal import printable
from vialscope.viewer.state.attempt_states import is_overruled
from vialscope.viewer.state.snapshot import GridRow, RunSnapshot
from vialscope.viewer.urls import address

Cells = Mapping[StudyArm, TaskResults]  # one task's row, in the arms that are shown

# `show` is a key of `FILTERS` or of `OUTCOMES`, and `pair` is the comparison that an outcome is of.
_QUERY_KEYS = ("q", "domain", "category", "model", "show", "pair", "sort")
_MARKS_PER_PAGE = 2400
_MAX_TASKS_PER_PAGE = 100


def _results(cells: Cells) -> list[Result]:
    return [result for rollouts in cells.values() for result in rollouts.results]


def _any(keeps: Callable[[Result], bool]) -> Callable[[Cells], bool]:
    return lambda cells: any(map(keeps, _results(cells)))


def _share_right(cells: Cells) -> float:
    """A task with no score yet sorts last."""
    scored = sum(len(each.scored) for each in cells.values())
    return sum(each.right for each in cells.values()) / scored if scored else 2


FILTERS: dict[str, tuple[str, Callable[[Cells], bool]]] = {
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


class TaskGrid:
    def __init__(self, snapshot: RunSnapshot, query: Mapping[str, str]) -> None:
        self.snapshot = snapshot
        # A menu sends a name back as the page spelled it, so names are compared as `printable`.
        self.query = {key: printable(query.get(key, "")) for key in _QUERY_KEYS}

    @property
    def packed(self) -> str:
        """The query as one value, which the address of a task or an attempt carries as `grid`."""
        return address("", **self.query).removeprefix("?")

    def address(self, page: int = 1) -> str:
        return address("/tasks", **self.query, page=page if page > 1 else None)

    def address_of_row(self, number: int) -> str:
        return self.address(number // self.page_size + 1)

    @property
    def page_size(self) -> int:
        attempts = sum(len(arm.results) for arm in self.snapshot.study.arms.values())
        marks_per_row = max(1, attempts // max(1, len(self.snapshot.rows)))
        return max(5, min(_MAX_TASKS_PER_PAGE, _MARKS_PER_PAGE // marks_per_row))

    @cached_property
    def arms(self) -> list[StudyArm]:
        """Each model's side by side."""
        by_model: dict[str, list[StudyArm]] = {}
        for name, arm in self.snapshot.study.arms.items():
            by_model.setdefault(printable(self.snapshot.names.of_arm(name).group), []).append(arm)
        return [arm for model, arms in by_model.items() if self.query["model"] in ("", model) for arm in arms]

    @cached_property
    def comparisons(self) -> list[Comparison]:
        shown = {arm.name for arm in self.arms}
        return [each for each in self.snapshot.report.comparisons if {each.arm, each.baseline} <= shown]

    @cached_property
    def comparison(self) -> Comparison | None:
        """The one that an outcome is of: the first, unless another is chosen."""
        choices = self.comparisons if self.query["show"] in OUTCOMES else []
        return min(choices, key=lambda each: pair_key(each) != self.query["pair"], default=None)

    @cached_property
    def rows(self) -> list[GridRow]:
        words, sort = self.query["q"].casefold().split(), self.query["sort"]
        kept = [
            (row, cells)
            for row in self.snapshot.rows
            if self._is_chosen("domain", row.task.domain or NO_DOMAIN)
            and self._is_chosen("category", row.task.category or NO_CATEGORY)
            and (cells := {arm: row.by_arm[arm] for arm in self.arms if arm in row.by_arm})
            and self._shows(cells)
            and (not words or _mentions(row, cells, words))
        ]
        if sort in ORDERS:
            kept.sort(key=lambda each: ORDERS[sort][1](each[1]))
        return [row for row, _ in kept]

    def _is_chosen(self, key: str, name: str) -> bool:
        return not self.query[key] or self.query[key] == printable(name)

    def _shows(self, cells: Cells) -> bool:
        show = self.query["show"]
        if show in OUTCOMES:
            return self.comparison is not None and show in outcomes_in(cells, self.comparison)
        return show not in FILTERS or FILTERS[show][1](cells)


def outcomes_in(cells: Cells, comparison: Comparison) -> dict[str, float]:
    """The outcomes that have a share of this task."""
    scored = {arm.name: rollouts for arm, rollouts in cells.items() if rollouts.scored}
    ours, theirs = scored.get(comparison.arm), scored.get(comparison.baseline)
    shares = outcome_shares(ours, theirs) if ours and theirs else {}
    return {name: share for name, share in shares.items() if share}


def outcome_name(outcome: str, comparison: Comparison | None) -> str:
    is_of_tools = comparison is not None and comparison.kind == "tools"
    return OUTCOMES[outcome] if is_of_tools else OUTCOMES[outcome].removesuffix(" by tools")


def _mentions(row: GridRow, cells: Cells, words: Sequence[str]) -> bool:
    task = row.task
    about = [task.id, task.question, task.domain, task.category, task.source, *task.tags, *task.choices]
    answers = (result.attempt.candidate for result in _results(cells))
    text = "\n".join(filter(None, (*about, *task.accepted_answers, *answers))).casefold()
    return all(word in text for word in words)
