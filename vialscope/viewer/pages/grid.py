"""Tasks down, arms across, and a mark for each attempt."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass

from vialscope.analysis.study import NO_CATEGORY, NO_DOMAIN, StudyArm, accuracy_of
from vialscope.analysis.tables.comparisons import OUTCOMES
from vialscope.terminal import printable
from vialscope.viewer.pages.context import PageContent, PageContext, paginate
from vialscope.viewer.selection.task_filter import (
    ORDERS,
    SHOWS,
    TaskFilter,
    outcome_name,
    pair_key,
    tasks_a_page,
)
from vialscope.viewer.state.snapshot import RunSnapshot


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


@dataclass(frozen=True)
class Menu:
    name: str
    chosen: str
    options: dict[str, str]


async def grid(context: PageContext) -> PageContent:
    snapshot = await context.runs.snapshot.get()
    chosen = TaskFilter.from_query(context.query)
    rows, comparison = chosen.rows(snapshot), chosen.comparison(snapshot)
    compared = (comparison.arm, comparison.baseline) if comparison else ()
    headings = []
    for arm in chosen.arms(snapshot):
        subject = snapshot.names.of_arm(arm.name)
        accuracy = accuracy_of(row.by_arm[arm] for row in rows if arm in row.by_arm)
        headings.append(ArmHeading(arm, subject.short, subject.group, accuracy, arm.name in compared))
    values = {
        "chosen": chosen,
        "menus": _menus(snapshot, chosen),
        "comparison": comparison,
        "outcome": outcome_name(chosen.show, comparison) if comparison else "",
        "names": snapshot.names,
        "headings": headings,
        "groups": [
            (name, len(list(run))) for name, run in itertools.groupby(each.group for each in headings)
        ],
        "pagination": paginate(rows, context.number("page"), tasks_a_page(snapshot)),
        "all_tasks": len(snapshot.rows),
    }
    return PageContent("grid.html", "Tasks", values, context.runs.snapshot.is_stale)


def _menus(snapshot: RunSnapshot, chosen: TaskFilter) -> list[Menu]:
    def of(anything: str, names: Iterable[str]) -> dict[str, str]:
        spelled = sorted(set(map(printable, names)), key=str.casefold)
        return {"": anything} | {name: name for name in spelled} if len(spelled) > 1 else {}

    names, tasks = snapshot.names, [row.task for row in snapshot.rows]
    comparisons, comparison = chosen.comparisons(snapshot), chosen.comparison(snapshot)
    shows = {"": "Any outcome"} | {key: title for key, (title, _) in SHOWS.items()}
    if comparisons:
        shows |= {key: outcome_name(key, comparison or comparisons[0]) for key in OUTCOMES}
    pairs = {pair_key(each): names.pair(each.arm, each.baseline) for each in comparisons if comparison}
    menus = [
        Menu("domain", chosen.domain, of("All domains", (task.domain or NO_DOMAIN for task in tasks))),
        Menu(
            "category",
            chosen.category,
            of("All categories", (task.category or NO_CATEGORY for task in tasks)),
        ),
        Menu(
            "model", chosen.model, of("All models", (names.of_arm(arm).group for arm in snapshot.study.arms))
        ),
        Menu("show", chosen.show, shows),
        Menu("pair", pair_key(comparison) if comparison else "", pairs),
        Menu(
            "sort", chosen.sort, {"": "In the set's order"} | {key: each[0] for key, each in ORDERS.items()}
        ),
    ]
    return [menu for menu in menus if menu.options]
