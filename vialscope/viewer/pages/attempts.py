"""The attempts behind a number."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from vialscope.analysis.cost.money import add_up
from vialscope.analysis.statistics import mean
from vialscope.analysis.study import StudyArm
from vialscope.records import Result, Spend
from vialscope.viewer.pages.context import PageContent, PageContext, paginate
from vialscope.viewer.pages.filters import STATES, seconds_taken, state_of
from vialscope.viewer.selection.index import ArmResult
from vialscope.viewer.selection.subsets import SUBSETS, selected
from vialscope.viewer.state.snapshot import RunSnapshot
from vialscope.viewer.urls import Listing

PAGE_SIZE = 200
_MEASURES: dict[str, Callable[[Result], float]] = {
    "turns": lambda result: result.attempt.activity.turns,
    "tokens": lambda result: result.spend.input_tokens + result.spend.output_tokens,
    "cost": lambda result: result.spend.cost_usd,
    "time": lambda result: seconds_taken(result.attempt) or 0,
}


@dataclass(frozen=True)
class ArmTotals:
    """Over the listed attempts, so that a reader can hold them against the number that led here."""

    arm: StudyArm
    attempts: int
    tasks: int
    accuracy: float | None
    ever_right: int  # tasks
    always_right: int
    spend: Spend


async def attempts(context: PageContext) -> PageContent:
    snapshot = await context.runs.snapshot.get()
    listing, index = Listing.from_query(context.query), snapshot.index
    in_any_state = listed(snapshot, replace(listing, state=""))
    found = _in_state(in_any_state, listing.state)
    runs = [listing.run] if listing.run else index.study.runs
    is_whole_ledger = listing.subset in ("spend", "retried") and not (listing.arm or listing.state)
    values = {
        "listing": listing,
        "index": index,
        "detail": SUBSETS[listing.subset].detail,
        "pagination": paginate(found, context.number("page"), PAGE_SIZE),
        "tasks": len({snapshot.places.get((arm.run_name, result.attempt.task_id)) for arm, result in found}),
        "states": Counter(state_of(result, arm.run.is_live) for arm, result in in_any_state),
        "totals": _totals(found),
        "spend": add_up(
            result.spend
            if result.attempt.imported
            else index.charge(listing, arm.run_name, result.attempt.id).spend
            for arm, result in found
        ),
        "without_attempt": [index.charge(listing, run, None) for run in runs if is_whole_ledger],
    }
    return PageContent("attempts.html", title_of(listing), values, context.runs.snapshot.is_stale)


def listed(snapshot: RunSnapshot, listing: Listing) -> list[ArmResult]:
    """Each with the spend that the listing counts, which may be the judge's."""
    index = snapshot.index
    # The report's figures for a vote include the rollouts that the ledger bills to direct.
    is_of_report = listing.arm and not listing.run
    found = [
        (arm, result)
        if result.attempt.imported or (is_of_report and result.attempt.ballots)
        else (arm, replace(result, spend=index.charge(listing, arm.run_name, result.attempt.id).spend))
        for arm, result in _in_state(selected(index, listing), listing.state)
    ]
    if measure := _MEASURES.get(listing.sort):
        return sorted(found, key=lambda each: -measure(each[1]))
    return sorted(found, key=lambda each: snapshot.places.get((each[0].run_name, each[1].attempt.task_id), 0))


def title_of(listing: Listing) -> str:
    only = "".join(f" ({name})" for state, (_, name) in STATES.items() if state == listing.state)
    return SUBSETS[listing.subset].title_for(listing.value) + only


def _in_state(found: list[ArmResult], state: str) -> list[ArmResult]:
    return [each for each in found if not state or state == state_of(each[1], each[0].run.is_live)]


def _totals(found: Sequence[ArmResult]) -> list[ArmTotals]:
    by_arm: dict[StudyArm, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for arm, result in found:
        by_arm[arm][result.attempt.task_id].append(result)
    totals = []
    for arm, tasks in by_arm.items():
        scores = (
            [each.correct for each in results if each.correct is not None and not each.attempt.abandoned]
            for results in tasks.values()
        )
        rates = [fmean(task) for task in scores if task]
        spends = [result.spend for results in tasks.values() for result in results]
        ever, always = sum(map(bool, rates)), rates.count(1)
        totals.append(ArmTotals(arm, len(spends), len(tasks), mean(rates), ever, always, add_up(spends)))
    return sorted(totals, key=lambda each: each.arm.name)
