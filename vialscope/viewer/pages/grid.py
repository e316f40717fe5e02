"""Tasks down, arms across, and a mark for each attempt."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from vialscope.analysis.metrics.comparisons import outcome_shares
from vialscope.analysis.study import NO_CATEGORY, NO_DOMAIN, Rollouts, StudyArm, accuracy_of
from vialscope.analysis.tables.cells import Names
from vialscope.analysis.tables.details import OUTCOMES
from vialscope.records import USER, Result
from vialscope.terminal import printable
from vialscope.viewer.pages.context import Page, PageContext, leaf_of
from vialscope.viewer.state.snapshot import Snapshot, TaskRow

_MARKS_A_PAGE = 2400
_MOST_TASKS = 100

Tries = Sequence[Rollouts]

_SHOWS: dict[str, tuple[str, Callable[[Tries], bool]]] = {
    "wrong": ("With a wrong attempt", lambda tries: any(each.right < len(each.scored) for each in tries)),
    "never": ("Never right", lambda tries: _share_right(tries) == 0),
    "always": ("Always right", lambda tries: _share_right(tries) == 1),
    "mixed": ("Rollouts differ", lambda tries: any(0 < each.right < len(each.scored) for each in tries)),
    "unanswered": ("With no answer", lambda tries: any(r.attempt.candidate is None for r in _scored(tries))),
    "limit": ("Reached a limit", lambda tries: any(r.attempt.status == "limit" for r in _scored(tries))),
    "unscored": ("Not all scored", lambda tries: any(len(each.scored) < len(each.results) for each in tries)),
}
_ORDERS: dict[str, tuple[str, Callable[[Tries], float]]] = {
    "hardest": ("Hardest first", lambda tries: 2 if (share := _share_right(tries)) is None else share),
    "dearest": (
        "Dearest first",
        lambda tries: -sum(r.spend.cost_usd for each in tries for r in each.results),
    ),
}


@dataclass(frozen=True)
class Heading:
    arm: StudyArm
    name: str
    group: str
    accuracy: float | None  # on the tasks that the filters leave

    @property
    def is_incomplete(self) -> bool:
        return len(self.arm.scored) < len(self.arm.results)


@dataclass(frozen=True)
class Menu:
    name: str
    anything: str
    options: dict[str, str]


async def grid(visit: PageContext) -> Page:
    snapshot = await visit.runs.snapshot.get()
    # A menu sends a name back as the page spelled it, so names are compared that way.
    query = {
        name: printable(visit.query.get(name, ""))
        for name in ("q", "domain", "category", "model", "show", "sort")
    }
    names = Names(snapshot.report)
    subjects = {arm: names.of_arm(arm.name) for arm in snapshot.study.arms.values()}
    groups = list(dict.fromkeys(subject.group for subject in subjects.values()))
    arms = [arm for arm, subject in subjects.items() if query["model"] in ("", printable(subject.group))]
    arms.sort(key=lambda arm: groups.index(subjects[arm].group))
    rows = _filtered(snapshot, arms, query)
    headings = [
        Heading(arm, subjects[arm].short, subjects[arm].group, accuracy_of(_of_arm(rows, arm)))
        for arm in arms
    ]
    marks = max(1, len(snapshot.attempts) // max(1, len(snapshot.rows)))
    values = {
        "query": query,
        "menus": _menus(snapshot, groups),
        "headings": headings,
        "groups": [
            (name, len(list(run))) for name, run in itertools.groupby(each.group for each in headings)
        ],
        "leaf": leaf_of(rows, visit.number("page"), max(5, min(_MOST_TASKS, _MARKS_A_PAGE // marks))),
        "all_tasks": len(snapshot.rows),
        "is_disputed": is_disputed,
    }
    return Page("grid.html", "Tasks", values, visit.runs.snapshot.is_behind)


def is_disputed(arm: StudyArm, result: Result) -> bool:
    """Whether the user's own verdict differs from the one that scores the attempt."""
    own = arm.run.verdicts.get(USER, {}).get((result.attempt.task_id, result.attempt.candidate or ""))
    return own is not None and result.correct is not None and own.correct != result.correct


def _menus(snapshot: Snapshot, groups: Sequence[str]) -> list[Menu]:
    def of(names: set[str]) -> dict[str, str]:
        spelled = sorted(map(printable, names), key=str.casefold)
        return {name: name for name in spelled} if len(spelled) > 1 else {}

    shows = {key: title for key, (title, _) in _SHOWS.items()}
    shows |= OUTCOMES if _tool_pairs(snapshot) else {}
    menus = [
        Menu("domain", "All domains", of({row.task.domain or NO_DOMAIN for row in snapshot.rows})),
        Menu("category", "All categories", of({row.task.category or NO_CATEGORY for row in snapshot.rows})),
        Menu("model", "All models", of(set(groups))),
        Menu("show", "Any outcome", shows | {"disputed": "You disagree with the judge"}),
        Menu("sort", "In the set's order", {key: title for key, (title, _) in _ORDERS.items()}),
    ]
    return [menu for menu in menus if menu.options]


def _filtered(snapshot: Snapshot, arms: Sequence[StudyArm], query: dict[str, str]) -> list[TaskRow]:
    def tries(row: TaskRow) -> Tries:
        return [row.by_arm[arm] for arm in arms if arm in row.by_arm]

    words, show = query["q"].casefold().split(), query["show"]
    rows = [
        row
        for row in snapshot.rows
        if query["domain"] in ("", printable(row.task.domain or NO_DOMAIN))
        and query["category"] in ("", printable(row.task.category or NO_CATEGORY))
        and tries(row)
        and (not words or _mentions(row, tries(row), words))
    ]
    if show in _SHOWS:
        rows = [row for row in rows if _SHOWS[show][1](tries(row))]
    elif show in OUTCOMES:
        pairs = [pair for pair in _tool_pairs(snapshot) if pair[0] in arms]
        having = {
            id(ours)
            for a, b in pairs
            for ours, theirs in a.paired_with(b)
            if outcome_shares(ours, theirs)[show]
        }
        rows = [row for row in rows if any(id(each) in having for each in tries(row))]
    elif show == "disputed":
        rows = [row for row in rows if any(arm in arms and is_disputed(arm, r) for arm, r in row.attempts)]
    if query["sort"] in _ORDERS:
        rows.sort(key=lambda row: _ORDERS[query["sort"]][1](tries(row)))
    return rows


def _mentions(row: TaskRow, tries: Tries, words: Sequence[str]) -> bool:
    task = row.task
    about = [task.id, task.question, task.answer, task.domain, task.category, task.source, *task.tags]
    answers = (result.attempt.candidate for each in tries for result in each.results)
    text = "\n".join(filter(None, (*about, *task.choices, *answers))).casefold()
    return all(word in text for word in words)


def _tool_pairs(snapshot: Snapshot) -> list[tuple[StudyArm, StudyArm]]:
    return [(arm, baseline) for arm, baseline in snapshot.study.usual_pairs() if arm.is_tool_use_of(baseline)]


def _of_arm(rows: Sequence[TaskRow], arm: StudyArm) -> list[Rollouts]:
    return [row.by_arm[arm] for row in rows if arm in row.by_arm]


def _scored(tries: Tries) -> list[Result]:
    return [result for each in tries for result in each.scored]


def _share_right(tries: Tries) -> float | None:
    scored = sum(len(each.scored) for each in tries)
    return sum(each.right for each in tries) / scored if scored else None
