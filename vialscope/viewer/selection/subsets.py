"""Which attempts each kind of number selects.

A mean or a rate selects all the attempts that it averages over. A count, a sum or a share selects those that
it counts. A new kind of selection is one entry in `SUBSETS`.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, TypeAdapter

from vialscope import formatting
from vialscope.analysis.behaviour.evidence import evidence_range, evidence_viewed
from vialscope.analysis.behaviour.kinds import BEHAVIOURS
from vialscope.analysis.metrics.agreement import both_verdicts
from vialscope.analysis.metrics.arms import errors_of, is_ungraded
from vialscope.analysis.metrics.behaviours import split_by
from vialscope.analysis.metrics.blind_check import TaskAnswer, sample_of, strata
from vialscope.analysis.metrics.comparisons import outcome_shares
from vialscope.analysis.metrics.diagnosis import current_labels
from vialscope.analysis.metrics.rules import count_error, iou, is_invalid, is_read
from vialscope.analysis.metrics.suspects import suspects_with_attempts
from vialscope.analysis.metrics.what_if import escalations
from vialscope.analysis.study import NO_DOMAIN, StudyArm, TaskResults, jointly_scored
from vialscope.analysis.tables.comparisons import OUTCOMES
from vialscope.analysis.tables.table import Selection, on_shared_tasks
from vialscope.analysis.tables.what_if import POLICIES
from vialscope.errors import InputError
from vialscope.grader.failure_modes.schemes import SCHEMES
from vialscope.records import Result, RunData, Verdict
from vialscope.store.results import Charge
from vialscope.viewer.state.attempt_states import ArmResult, answer_key
from vialscope.viewer.state.snapshot import RunSnapshot

Attempts = Iterable[tuple[StudyArm, Result]]
Selector = Callable[[RunSnapshot, Selection], Attempts]

_ARM_NAMES: TypeAdapter[list[str]] = TypeAdapter(Annotated[list[str], Field(min_length=1)])
_SOLVER_PURPOSES = ("scored", "unscored", "abandoned")
_BEHAVIOUR_PARTS = {
    "did": "all that did",
    "unknown": "not known",
    "both": "at the tasks with rollouts that did and did not",
    "with": "those that did, at the tasks with both",
    "without": "those that did not, at the tasks with both",
}


@dataclass(frozen=True)
class Subset:
    title: str  # {} stands for the selection's value
    select: Selector
    value_name: Callable[[str], str] = str


def selected(snapshot: RunSnapshot, selection: Selection) -> Attempts:
    """A selection may come from a URL, so one that makes no sense is an `InputError`."""
    try:
        return list(SUBSETS[selection.subset].select(snapshot, selection))
    except (KeyError, ValueError):
        raise InputError(f"no attempts go by {selection.subset!r} {selection.value!r}") from None


def title_of(selection: Selection) -> str:
    subset = SUBSETS[selection.subset]
    return subset.title.format(formatting.shortened(subset.value_name(selection.value), 120))


def charged_role(selection: Selection) -> str:
    """Whose calls the selection counts: the solver's, unless it is of another purpose's spend."""
    is_of_ledger = selection.subset in ("spend", "retried") and selection.value not in _SOLVER_PURPOSES
    return selection.value if is_of_ledger else "solver"


def _arms(snapshot: RunSnapshot, selection: Selection) -> list[StudyArm]:
    study = snapshot.study
    if selection.run is None:
        return [study.arm(selection.arm)] if selection.arm else list(study.arms.values())
    of_run = (arm for arm in study.arms.values() if arm.run_name == selection.run)
    return [arm for arm in of_run if selection.arm in (None, arm.arm.name)]


def _all(snapshot: RunSnapshot, selection: Selection) -> Attempts:
    return ((arm, result) for arm in _arms(snapshot, selection) for result in arm.results)


def _attempts(keeps: Callable[[TaskResults, Result, str], object]) -> Selector:
    return lambda snapshot, selection: (
        (arm, result)
        for arm in _arms(snapshot, selection)
        for task in arm.tasks.values()
        for result in task.results
        if keeps(task, result, selection.value)
    )


def _scored(keeps: Callable[[TaskResults, Result, str], object]) -> Selector:
    return _attempts(lambda task, result, value: result.correct is not None and keeps(task, result, value))


def _paired(
    pick: Callable[[TaskResults, TaskResults, str], tuple[Sequence[Result], Sequence[Result]]],
) -> Selector:
    """`pick` gives the arm's attempts and the baseline's, for a task that both have scored."""

    def select(snapshot: RunSnapshot, selection: Selection) -> Attempts:
        arm, baseline = snapshot.study.arm(selection.arm or ""), snapshot.study.arm(selection.baseline or "")
        for pair in arm.paired_with(baseline):
            ours, theirs = pick(*pair, selection.value)
            yield from ((baseline, result) for result in theirs)
            yield from ((arm, result) for result in ours)

    return select


def _on_shared_tasks(snapshot: RunSnapshot, selection: Selection) -> Attempts:
    among = [snapshot.study.arm(name) for name in _ARM_NAMES.validate_json(selection.value)]
    chosen = [arm for arm in among if arm.name in (selection.baseline, selection.arm)] or among
    for key in jointly_scored(among):
        yield from ((arm, result) for arm in chosen for result in arm.tasks[key].scored)


def _on_shared_tasks_in_domain(snapshot: RunSnapshot, selection: Selection) -> Attempts:
    domain, *among = _ARM_NAMES.validate_json(selection.value)
    for arm, result in _on_shared_tasks(snapshot, on_shared_tasks(among, selection.arm, selection.baseline)):
        if (arm.run.tasks[result.attempt.task_id].domain or NO_DOMAIN) == domain:
            yield arm, result


def _errors(snapshot: RunSnapshot, selection: Selection) -> Attempts:
    return ((arm, result) for arm in _arms(snapshot, selection) for result in errors_of(arm))


def _with_abandoned(snapshot: RunSnapshot, selection: Selection) -> Attempts:
    """Forks too."""
    arms = _arms(snapshot, selection)
    return [*_all(snapshot, selection), *(each for each in snapshot.abandoned if each.arm in arms)]


def _abandoned(snapshot: RunSnapshot, selection: Selection) -> Attempts:
    arms = _arms(snapshot, selection)
    return (each for each in snapshot.abandoned if each.arm in arms and not each.result.attempt.fork)


def _charged(keeps: Callable[[Charge], object]) -> Selector:
    def select(snapshot: RunSnapshot, selection: Selection) -> Attempts:
        among = SUBSETS[selection.value].select if selection.value in _SOLVER_PURPOSES else _with_abandoned
        for arm, result in among(snapshot, selection):
            if keeps(snapshot.charge(charged_role(selection), arm.run_name, result.attempt.id)):
                yield arm, result

    return select


def _one_attempt(snapshot: RunSnapshot, selection: Selection) -> Attempts:
    return (found for found in _with_abandoned(snapshot, selection) if found[1].attempt.id == selection.value)


def _same_answer(snapshot: RunSnapshot, selection: Selection) -> Attempts:
    ((_, first),) = _one_attempt(snapshot, selection)
    return (
        (arm, result)
        for arm, result in _with_abandoned(snapshot, selection)
        if answer_key(result) == answer_key(first)
        and result.attempt.task_version == first.attempt.task_version
    )


def _against_reference(snapshot: RunSnapshot, selection: Selection) -> Attempts:
    for suspect, agreeing in suspects_with_attempts(snapshot.study):
        if (suspect.run, suspect.task_id) == (selection.run, selection.value):
            yield from agreeing


def _by_answer(snapshot: RunSnapshot, selection: Selection) -> dict[tuple[str, TaskAnswer], ArmResult]:
    """The first attempt with each, by run. Agreement counts an answer once, however many attempts gave it."""
    first: dict[tuple[str, TaskAnswer], ArmResult] = {}
    for arm, result in _all(snapshot, selection):
        first.setdefault((arm.run_name, answer_key(result)), ArmResult(arm, result))
    return first


def _judged_twice(keeps: Callable[[Verdict, Verdict], bool]) -> Selector:
    return lambda snapshot, selection: (
        (arm, result)
        for arm, result in _by_answer(snapshot, selection).values()
        if (verdicts := both_verdicts(arm.run, answer_key(result), selection.value)) and keeps(*verdicts)
    )


def _of_strata(pick: Callable[[RunData, list[TaskAnswer], bool], Iterable[TaskAnswer]]) -> Selector:
    """`pick` is given a stratum of the blind check, and the judge's verdict on it."""

    def select(snapshot: RunSnapshot, selection: Selection) -> Attempts:
        wanted = {"right": [True], "wrong": [False], "all": [True, False]}[selection.value]
        found = _by_answer(snapshot, selection)
        for name, run in snapshot.study.runs.items():
            for is_right, stratum in strata(run).items():
                own = [answer for answer in stratum if is_right in wanted and (name, answer) in found]
                yield from (found[name, answer] for answer in pick(run, own, is_right))

    return select


def _labelled(snapshot: RunSnapshot, selection: Selection) -> Attempts:
    scheme, _, code = selection.value.partition("/")
    for arm in _arms(snapshot, selection):
        yield from ((arm, each) for each, label in current_labels(arm, scheme) if code in ("", label.code))


def _by_behaviour(snapshot: RunSnapshot, selection: Selection) -> Attempts:
    name, _, part = selection.value.partition("/")
    for arm in _arms(snapshot, selection):
        for task in split_by(arm, name):
            did, did_not = (task.did, task.did_not) if task.did and task.did_not else ([], [])
            parts = {"did": task.did, "unknown": task.unknown, "with": did, "without": did_not}
            yield from ((arm, result) for result in (parts | {"both": did + did_not})[part])


def _has_evidence(task: TaskResults, result: Result, part: str) -> bool:
    is_known = evidence_viewed(task.task, result.attempt) is not None
    parts = {"all": True, "known": is_known, "unknown": not is_known}
    parts |= {"right": is_known and bool(result.correct), "wrong": is_known and not result.correct}
    return parts[part] and evidence_range(task.task, result.attempt) is not None


def _is_of_kind(task: TaskResults, value: str) -> bool:
    kind, _, category = value.partition("/")
    return task.task.kind == kind and category in ("", task.category)


def _is_measured(result: Result) -> bool:
    return count_error(result) is not None or iou(result) is not None


def _has_confidence(result: Result, levels: str) -> bool:
    stated = result.attempt.confidence
    return not levels if stated is None else str(stated) in levels


def _direct_replies(policy: str, direct: TaskResults, *, escalating: bool) -> list[Result]:
    return [
        result for results, calls in escalations(policy, direct) if calls == escalating for result in results
    ]


def _agent_if_called(agent: TaskResults, direct: TaskResults, policy: str) -> list[Result]:
    return agent.scored if _direct_replies(policy, direct, escalating=True) else []


def _policy_name(policy: str) -> str:
    return POLICIES.get(policy, policy)


def _stratum_name(verdict: str) -> str:
    return "has judged" if verdict == "all" else f"called {verdict}"


def _failure_mode_name(value: str) -> str:
    scheme, _, code = value.partition("/")
    return SCHEMES[scheme].name_of(code) if code and scheme in SCHEMES else value


def _behaviour_title(value: str) -> str:
    name, _, part = value.partition("/")
    title = BEHAVIOURS[name].title if name in BEHAVIOURS else name
    return f"{title}, {_BEHAVIOUR_PARTS.get(part, part)}"


def _purpose_name(purpose: str) -> str:
    if purpose in _SOLVER_PURPOSES:
        return f"{purpose} attempts"
    return {"total": "the run", "fork": "the forks"}.get(purpose, f"the {purpose}")


SUBSETS: dict[str, Subset] = {
    "all": Subset("All attempts", _all),
    "scored": Subset("Scored attempts", _scored(lambda task, result, _: True)),
    "right": Subset("Right attempts", _scored(lambda task, result, _: result.correct)),
    "unscored": Subset("Unscored attempts", _attempts(lambda task, result, _: result.correct is None)),
    "abandoned": Subset("Abandoned attempts", _abandoned),
    "attempt": Subset("The attempt {}", _one_attempt),
    "status": Subset(
        "Attempts with the status {}", _attempts(lambda task, result, name: result.attempt.status == name)
    ),
    "error": Subset("Attempts that ended in an error, were interrupted, or never started", _errors),
    "ungraded": Subset("Answers with no verdict", _attempts(lambda task, result, _: is_ungraded(result))),
    "invalid": Subset("Attempts with an invalid answer", _scored(lambda task, result, _: is_invalid(result))),
    "rollouts": Subset(
        "Attempts at tasks with {} or more scored rollouts",
        _scored(lambda task, result, k: len(task.scored) >= int(k)),
    ),
    "suspect": Subset("Attempts that agree on another answer to {}", _against_reference),
    "domain": Subset("Scored attempts in the domain {}", _scored(lambda task, _, name: task.domain == name)),
    "category": Subset(
        "Scored attempts in the category {}", _scored(lambda task, _, name: task.category == name)
    ),
    # The value of these three is a kind, or "kind/category".
    "kind": Subset("Scored attempts at {} tasks", _scored(lambda task, _, kind: _is_of_kind(task, kind))),
    "readable": Subset(
        "Readable answers to {} tasks",
        _scored(lambda task, result, kind: _is_of_kind(task, kind) and _is_measured(result)),
    ),
    "unreadable": Subset(
        "Unreadable answers to {} tasks",
        _scored(lambda task, result, kind: _is_of_kind(task, kind) and not is_read(result)),
    ),
    # The levels' digits, such as "45"; "" for none stated.
    "confidence": Subset(
        "Scored attempts with confidence {}",
        _scored(lambda task, result, levels: _has_confidence(result, levels)),
        lambda levels: ", ".join(levels) or "not stated",
    ),
    # A scheme, or "scheme/code".
    "failure_mode": Subset("Model-labelled failures: {}", _labelled, _failure_mode_name),
    # A behaviour, "/", and a key of `_BEHAVIOUR_PARTS`.
    "behaviour": Subset("Scored attempts by behaviour: {}", _by_behaviour, _behaviour_title),
    "evidence": Subset("Scored attempts at tasks with evidence: {}", _scored(_has_evidence)),
    "under_cap": Subset(
        "Right attempts that cost at most ${}",
        _scored(lambda task, result, cap: result.correct and result.spend.cost_usd <= float(cap)),
    ),
    "paired": Subset(
        "Attempts at the tasks that both arms have scored",
        _paired(lambda ours, theirs, _: (ours.scored, theirs.scored)),
    ),
    "shared": Subset("Attempts at the tasks that all the compared arms have scored", _on_shared_tasks),
    "shared_in_domain": Subset(
        "Attempts at one domain's tasks that all the compared arms have scored", _on_shared_tasks_in_domain
    ),
    # The value is "arm" or "baseline".
    "side": Subset(
        "One arm's attempts at the tasks that both have scored",
        _paired(lambda ours, theirs, side: {"arm": (ours.scored, ()), "baseline": ((), theirs.scored)}[side]),
    ),
    "outcome": Subset(
        "{}",
        _paired(
            lambda ours, theirs, name: (
                (ours.scored, theirs.scored) if outcome_shares(ours, theirs)[name] else ((), ())
            )
        ),
        lambda name: OUTCOMES.get(name, name),
    ),
    # The value of these three is a routing policy.
    "escalated": Subset(
        "Direct attempts that would call the agent {}",
        _paired(lambda agent, direct, policy: ((), _direct_replies(policy, direct, escalating=True))),
        _policy_name,
    ),
    "routed_answers": Subset(
        "Attempts whose answers count when the agent is called {}",
        _paired(
            lambda agent, direct, policy: (
                _agent_if_called(agent, direct, policy),
                _direct_replies(policy, direct, escalating=False),
            )
        ),
        _policy_name,
    ),
    "routed_spend": Subset(
        "Attempts that are paid for when the agent is called {}",
        _paired(lambda agent, direct, policy: (_agent_if_called(agent, direct, policy), direct.scored)),
        _policy_name,
    ),
    "also_judged": Subset(
        "Answers that {} has judged too, with one attempt for each",
        _judged_twice(lambda ours, theirs: True),
    ),
    "disputed": Subset(
        "Answers on which {} disagrees with the run's judge, with one attempt for each",
        _judged_twice(lambda ours, theirs: ours.correct != theirs.correct),
    ),
    # The value of these three is the judge's verdict, or "all".
    "judged": Subset(
        "Answers that the judge {}, with one attempt for each",
        _of_strata(lambda run, stratum, is_right: stratum),
        _stratum_name,
    ),
    "blind_checked": Subset(
        "Checked blind, of the answers that the judge {}",
        _of_strata(lambda run, stratum, is_right: sample_of(run, stratum)),
        _stratum_name,
    ),
    "overturned": Subset(
        "Overturned in the blind check, of the answers that the judge {}",
        _of_strata(
            lambda run, stratum, is_right: (
                each for each in sample_of(run, stratum) if run.blind_verdicts[each].correct != is_right
            )
        ),
        _stratum_name,
    ),
    "same_answer": Subset("Attempts with the same answer as {}", _same_answer),
    # The value of these two is a purpose of the audit, or "total".
    "spend": Subset("The spend on {}", _charged(lambda charge: charge.spend.calls), _purpose_name),
    "retried": Subset("Retried calls of {}", _charged(lambda charge: charge.retries), _purpose_name),
    "self_reported": Subset(
        "Scored attempts whose program reported its {}",
        _scored(lambda task, result, figure: dict(result.attempt.self_report or {}).get(figure) is not None),
        lambda figure: figure.removesuffix("_usd").replace("_", " "),
    ),
}
