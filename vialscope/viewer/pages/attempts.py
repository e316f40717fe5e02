"""The attempts behind a number."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import cast

from vialscope import formatting
from vialscope.analysis.selection import Found, behind
from vialscope.analysis.study import StudyArm, marked
from vialscope.analysis.tables.details import OUTCOMES, POLICIES
from vialscope.analysis.tables.table import Selection, Subset
from vialscope.errors import InputError
from vialscope.grader.schemes import SCHEMES
from vialscope.records import Result
from vialscope.viewer.filters import STATES, seconds_taken, state_of
from vialscope.viewer.pages.context import Page, PageContext, leaf_of
from vialscope.viewer.state.snapshot import Snapshot
from vialscope.viewer.urls import Listing

_PAGE_SIZE = 200
_TITLES = {
    "all": "All attempts",
    "scored": "Scored attempts",
    "right": "Right attempts",
    "unscored": "Unscored attempts",
    "abandoned": "Abandoned attempts",
    "judged": "Attempts with a verdict",
    "also_judged": "Attempts that {} has judged too",
    "labelled": "Attempts with a model-labelled failure mode",
    "status": "Attempts with the status {}",
    "invalid": "Attempts with an invalid answer",
    "ungraded": "Attempts that await a verdict",
    "pass_any": "Attempts at tasks that were right at least once",
    "pass_all": "Attempts at tasks with {} or more right rollouts",
    "domain": "Attempts in the domain {}",
    "category": "Attempts in the category {}",
    "kind": "Attempts at {} tasks",
    "unreadable": "Unreadable answers to {} tasks",
    "confidence": "Attempts with confidence {}",
    "failure_mode": "Model-labelled failures: {}",
    "under_cap": "Attempts that cost at most ${}",
    "paired": "Attempts at the tasks that both arms have scored",
    "outcome": "{}",
    "escalated": "Tasks that would call the agent {}",
    "disputed": "Attempts on which {} disagrees with the run's judge",
    "same_answer": "Attempts with the same answer as {}",
}
_MEASURES: dict[str, Callable[[Result], float]] = {
    "turns": lambda result: result.attempt.activity.turns,
    "tokens": lambda result: result.spend.input_tokens + result.spend.output_tokens,
    "cost": lambda result: result.spend.cost_usd,
    "time": lambda result: seconds_taken(result.attempt) or 0,
}


async def attempts(visit: PageContext) -> Page:
    snapshot = await visit.runs.snapshot.get()
    listing = Listing.from_query(visit.query)
    in_any_state = listed(snapshot, replace(listing, state=""), visit.live)
    found = _in_state(in_any_state, listing.state, visit.live)
    named = (snapshot.study.arm(name) for name in (listing.arm, listing.baseline) if name)
    values = {
        "listing": listing,
        "whose": " and ".join(marked(arm.name, arm.arm.model) for arm in named) or listing.of_run,
        "leaf": leaf_of(found, visit.number("page"), _PAGE_SIZE),
        "tasks": len({snapshot.places.get((arm.run_name, result.attempt.task_id)) for arm, result in found}),
        "states": Counter(state_of(result, arm.run_name in visit.live) for arm, result in in_any_state),
    }
    return Page("attempts.html", title_of(listing), values, visit.runs.snapshot.is_behind)


def listed(snapshot: Snapshot, listing: Listing, live: set[str]) -> list[Found]:
    if listing.subset not in _TITLES:
        raise InputError(f"no attempts go by {listing.subset!r}")
    found = _in_state(_selected(snapshot, listing), listing.state, live)
    if measure := _MEASURES.get(listing.sort):
        return sorted(found, key=lambda each: -measure(each[1]))
    return sorted(found, key=lambda each: snapshot.places.get((each[0].run_name, each[1].attempt.task_id), 0))


def title_of(listing: Listing) -> str:
    value = listing.value
    scheme, _, code = value.partition("/")
    match listing.subset:
        case "outcome":
            value = OUTCOMES.get(value, value)
        case "escalated":
            value = POLICIES.get(value, value)
        case "confidence":
            value = ", ".join(value) or "not stated"
        case "failure_mode" if code and scheme in SCHEMES:
            value = SCHEMES[scheme].name_of(code)
    only = "".join(f" ({name})" for state, (_, name) in STATES.items() if state == listing.state)
    return _TITLES.get(listing.subset, "Attempts").format(formatting.shortened(value, 120)) + only


def _in_state(found: list[Found], state: str, live: set[str]) -> list[Found]:
    return [each for each in found if not state or state == state_of(each[1], each[0].run_name in live)]


def _selected(snapshot: Snapshot, listing: Listing) -> list[Found]:
    study, subset = snapshot.study, cast(Subset, listing.subset)
    if listing.baseline or subset in ("disputed", "same_answer"):
        return behind(study, Selection(subset, listing.value, listing.arm, listing.baseline, listing.of_run))
    of_run = [arm for arm in study.arms.values() if listing.of_run in (None, arm.run_name)]
    arms = [study.arm(listing.arm)] if listing.arm else of_run
    if listing.subset == "abandoned":
        return [found for found in snapshot.abandoned if found[0] in arms]
    return [found for arm in arms for found in _of_arm(snapshot, arm, listing)]


def _of_arm(snapshot: Snapshot, arm: StudyArm, listing: Listing) -> list[Found]:
    match listing.subset:
        case "judged":
            return [(arm, result) for result in arm.results if result.verdict]
        case "also_judged":
            answers = arm.run.verdicts.get(listing.value, {})
            return [
                (arm, result)
                for result in arm.results
                if result.verdict
                and (result.attempt.task_id, result.attempt.candidate) in answers
                and arm.run.tasks[result.attempt.task_id].kind == "open"
            ]
        case "labelled":
            labelled = {label.attempt_id for label in arm.run.labels}
            return [(arm, result) for result in arm.results if result.attempt.id in labelled]
    return behind(snapshot.study, Selection(cast(Subset, listing.subset), listing.value, arm.name))
