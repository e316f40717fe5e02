"""Tasks down, arms across, and a mark for each attempt."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from vialscope.analysis.study import NO_CATEGORY, NO_DOMAIN, StudyArm, accuracy_of
from vialscope.analysis.tables.comparisons import OUTCOMES
from vialscope.terminal import printable
from vialscope.viewer.pages.context import PageContent, PageContext, Pagination
from vialscope.viewer.selection.task_grid import FILTERS, ORDERS, TaskGrid, outcome_name, pair_key


@dataclass(frozen=True)
class ArmHeading:
    arm: StudyArm
    name: str
    group: str
    accuracy: float | None  # on the tasks that the filters leave
    is_compared: bool  # by the outcome filter

    @property
    def is_incomplete(self) -> bool:
        return len(self.arm.scored) < len(self.arm.results)


async def grid_page(context: PageContext) -> PageContent:
    snapshot = await context.runs.snapshot.get()
    grid = TaskGrid(snapshot, context.query)
    comparison = grid.comparison
    compared = (comparison.arm, comparison.baseline) if comparison else ()
    headings = []
    for arm in grid.arms:
        subject = snapshot.names.of_arm(arm.name)
        accuracy = accuracy_of(row.by_arm[arm] for row in grid.rows if arm in row.by_arm)
        headings.append(ArmHeading(arm, subject.short, subject.group, accuracy, arm.name in compared))
    values = {
        "grid": grid,
        "menus": {key: options for key, options in _menus(grid).items() if options},
        "chosen": grid.query | {"pair": pair_key(comparison) if comparison else ""},
        "outcome": outcome_name(grid.query["show"], comparison) if comparison else "",
        "headings": headings,
        "groups": Counter(each.group for each in headings),
        "pagination": Pagination(grid.rows, context.number("page"), grid.page_size),
    }
    return PageContent("grid.html", "Tasks", values, context.runs.snapshot.is_stale)


def _menus(grid: TaskGrid) -> dict[str, dict[str, str]]:
    """By the query's key, each option's value and text."""
    names, tasks = grid.snapshot.names, [row.task for row in grid.snapshot.rows]
    shows = {"": "Any outcome"} | {key: title for key, (title, _) in FILTERS.items()}
    if grid.comparisons:
        shows |= {key: outcome_name(key, grid.comparison or grid.comparisons[0]) for key in OUTCOMES}
    pairs = grid.comparisons if grid.comparison else []
    return {
        "domain": _options("All domains", (task.domain or NO_DOMAIN for task in tasks)),
        "category": _options("All categories", (task.category or NO_CATEGORY for task in tasks)),
        "model": _options("All models", (names.of_arm(arm).group for arm in grid.snapshot.study.arms)),
        "show": shows,
        "pair": {pair_key(each): names.pair(each.arm, each.baseline) for each in pairs},
        "sort": {"": "In the set's order"} | {key: title for key, (title, _) in ORDERS.items()},
    }


def _options(all_of_them: str, names: Iterable[str]) -> dict[str, str]:
    """Empty where there is nothing to choose."""
    spelled = sorted(set(map(printable, names)), key=str.casefold)
    return {"": all_of_them} | {name: name for name in spelled} if len(spelled) > 1 else {}
