"""A selection as the rows of a list: sorted, each with its spend and what it adds to the number."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from vialscope import formatting
from vialscope.analysis.behaviour.evidence import evidence_range
from vialscope.analysis.behaviour.kinds import steps_showing
from vialscope.analysis.metrics.agreement import both_verdicts
from vialscope.analysis.metrics.comparisons import outcome_shares
from vialscope.analysis.study import StudyArm
from vialscope.records import Result, Spend, Verdict
from vialscope.store.results import Charge
from vialscope.viewer.selection.subsets import charged_role, selected, title_of
from vialscope.viewer.state.attempt_states import STATES, State, answer_key, state_of
from vialscope.viewer.state.snapshot import RunSnapshot
from vialscope.viewer.urls import Listing


class ListedAttempt(NamedTuple):
    arm: StudyArm
    result: Result
    state: State
    row_number: int | None  # of its task in the grid
    charge: Charge  # in the ledger, for the role that the list counts, which may be the judge
    spend: Spend  # what its row shows


class DetailColumn(NamedTuple):
    """What each attempt adds to the number, where the usual columns don't show it."""

    title: str
    text: Callable[[ListedAttempt, Listing, RunSnapshot], str]


_SORT_KEYS: dict[str, Callable[[ListedAttempt], float]] = {
    "turns": lambda each: -each.result.attempt.activity.turns,
    "tokens": lambda each: -(each.spend.input_tokens + each.spend.output_tokens),
    "cost": lambda each: -each.spend.cost_usd,
    "time": lambda each: -(each.result.attempt.seconds or 0),
}


def listed(snapshot: RunSnapshot, listing: Listing) -> list[ListedAttempt]:
    """In any state; `in_state` narrows them."""
    role = charged_role(listing)
    # The report's figures for a vote include the rollouts that the ledger bills to direct.
    is_of_report = listing.arm and not listing.run
    rows = []
    for arm, result in selected(snapshot, listing):
        attempt = result.attempt
        charge = snapshot.charge(role, arm.run_name, attempt.id)
        spend = result.spend if attempt.imported or (is_of_report and attempt.ballots) else charge.spend
        row_number = snapshot.row_numbers.get((arm.run_name, attempt.task_id))
        rows.append(ListedAttempt(arm, result, state_of(result, arm.run.is_live), row_number, charge, spend))
    return sorted(rows, key=_SORT_KEYS.get(listing.sort, lambda each: each.row_number or 0))


def in_state(rows: list[ListedAttempt], listing: Listing) -> list[ListedAttempt]:
    return [each for each in rows if listing.state in ("", each.state)]


def list_title(listing: Listing) -> str:
    return title_of(listing) + (f" ({STATES[listing.state][1]})" if listing.state in STATES else "")


def _reading(row: ListedAttempt, listing: Listing, snapshot: RunSnapshot) -> str:
    verdict = row.result.verdict
    if verdict and verdict.count_error is not None:
        return f"off by {formatting.shortened(f'{verdict.count_error:+,}', 20)}"
    if verdict and verdict.iou is not None:
        return f"IoU {formatting.decimal(verdict.iou, 3)}"
    return formatting.shortened(verdict.reading, 40) if verdict and verdict.reading else "unreadable"


def _behaviour_steps(row: ListedAttempt, listing: Listing, snapshot: RunSnapshot) -> str:
    steps = steps_showing(listing.value.partition("/")[0], row.arm.run, row.result)
    return formatting.UNKNOWN if steps is None else formatting.shortened(", ".join(map(str, steps)), 30)


def _evidence_share(row: ListedAttempt, listing: Listing, snapshot: RunSnapshot) -> str:
    attempt = row.result.attempt
    least, most = evidence_range(row.arm.run.tasks[attempt.task_id], attempt) or (0, 1)
    return "≥" * (least < most) + formatting.percent(least)


def _outcome_share(row: ListedAttempt, listing: Listing, snapshot: RunSnapshot) -> str:
    by_arm = snapshot.rows[row.row_number or 0].by_arm
    ours, theirs = (by_arm[snapshot.study.arm(name or "")] for name in (listing.arm, listing.baseline))
    return formatting.decimal(outcome_shares(ours, theirs)[listing.value], 2)


def _judge_and_other(row: ListedAttempt, listing: Listing, snapshot: RunSnapshot) -> str:
    return _verdict_words(both_verdicts(row.arm.run, answer_key(row.result), listing.value) or ())


def _judge_and_user(row: ListedAttempt, listing: Listing, snapshot: RunSnapshot) -> str:
    run, answer = row.arm.run, answer_key(row.result)
    return _verdict_words([run.judge_verdict(*answer), run.blind_verdicts.get(answer)])


def _verdict_words(verdicts: Iterable[Verdict | None]) -> str:
    return " / ".join("right" if verdict.correct else "wrong" for verdict in verdicts if verdict)


DETAIL_COLUMNS = {  # by subset
    "kind": DetailColumn("Read as", _reading),
    "readable": DetailColumn("Read as", _reading),
    "behaviour": DetailColumn("Steps", _behaviour_steps),
    "evidence": DetailColumn("Evidence viewed", _evidence_share),
    "outcome": DetailColumn("Its task counts", _outcome_share),
    "also_judged": DetailColumn("Judge / other", _judge_and_other),
    "disputed": DetailColumn("Judge / other", _judge_and_other),
    "blind_checked": DetailColumn("Judge / you", _judge_and_user),
    "overturned": DetailColumn("Judge / you", _judge_and_user),
    "spend": DetailColumn("Calls", lambda row, *_: f"{row.charge.spend.calls:,}"),
    "retried": DetailColumn("Retries", lambda row, *_: f"{row.charge.retries:,}"),
}
