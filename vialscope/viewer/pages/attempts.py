"""The attempts behind a number."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from vialscope.analysis.cost.money import add_up
from vialscope.analysis.statistics import mean
from vialscope.analysis.study import StudyArm
from vialscope.records import Spend
from vialscope.viewer.pages.context import PAGE_SIZE, PageContent, PageContext, Pagination
from vialscope.viewer.selection.listing import DETAIL_COLUMNS, ListedAttempt, in_state, list_title, listed
from vialscope.viewer.selection.subsets import charged_role
from vialscope.viewer.state.snapshot import RunSnapshot
from vialscope.viewer.urls import Listing


@dataclass(frozen=True)
class ArmTotals:
    """Over the listed attempts, so that a reader can check them against the number that led here."""

    arm: StudyArm
    attempts: int
    tasks: int
    accuracy: float | None
    ever_right: int  # tasks
    always_right: int
    spend: Spend


async def attempts_page(context: PageContext) -> PageContent:
    snapshot = await context.runs.snapshot.get()
    listing = Listing.from_query(context.query)
    rows, summary = snapshot.cached(_rows_and_summary, listing)
    values = summary | {
        "listing": listing,
        "snapshot": snapshot,
        "detail": DETAIL_COLUMNS.get(listing.subset),
        "pagination": Pagination(rows, context.number("page"), PAGE_SIZE),
    }
    return PageContent("attempts.html", list_title(listing), values, context.runs.snapshot.is_stale)


def _rows_and_summary(
    snapshot: RunSnapshot, listing: Listing
) -> tuple[list[ListedAttempt], dict[str, object]]:
    in_any_state = listed(snapshot, listing)
    rows = in_state(in_any_state, listing)
    by_arm = defaultdict(list)
    for row in rows:
        by_arm[row.arm].append(row)
    runs = [listing.run] if listing.run else snapshot.study.runs
    is_whole_ledger = listing.subset in ("spend", "retried") and not (listing.arm or listing.state)
    return rows, {
        "tasks": len({row.row_number for row in rows}),
        "states": Counter(row.state for row in in_any_state),
        "totals": [_totals(arm, by_arm[arm]) for arm in sorted(by_arm, key=lambda arm: arm.name)],
        "spend": add_up(row.spend if row.result.attempt.imported else row.charge.spend for row in rows),
        "without_attempt": [
            snapshot.charge(charged_role(listing), run, None) for run in runs if is_whole_ledger
        ],
    }


def _totals(arm: StudyArm, rows: Sequence[ListedAttempt]) -> ArmTotals:
    scores: dict[str, list[bool]] = {}  # by task
    for row in rows:
        attempt, correct = row.result.attempt, row.result.correct
        of_task = scores.setdefault(attempt.task_id, [])
        if correct is not None and not attempt.abandoned:
            of_task.append(correct)
    rates = [sum(of_task) / len(of_task) for of_task in scores.values() if of_task]
    spend = add_up(row.spend for row in rows)
    return ArmTotals(arm, len(rows), len(scores), mean(rates), sum(map(bool, rates)), rates.count(1), spend)
