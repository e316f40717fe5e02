"""Which attempts each kind of number selects.

A mean or a rate selects all the attempts that it averages over. A count, a sum or a share selects those that
it counts. A new kind of selection is one entry in `SUBSETS`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, TypeAdapter

from vialscope import formatting
from vialscope.analysis.behaviour.evidence import evidence_range, evidence_viewed
from vialscope.analysis.metrics.agreement import both_verdicts
from vialscope.analysis.metrics.arms import errors_of, is_ungraded
from vialscope.analysis.metrics.behaviours import split_by
from vialscope.analysis.metrics.blind_check import TaskAnswer, sample_of, strata
from vialscope.analysis.metrics.comparisons import outcome_shares
from vialscope.analysis.metrics.diagnosis import standing_labels
from vialscope.analysis.metrics.rules import count_error, iou, is_invalid, is_read
from vialscope.analysis.metrics.suspects import suspects_with_attempts
from vialscope.analysis.metrics.what_if import escalations
from vialscope.analysis.study import NO_DOMAIN, Rollouts, jointly_scored
from vialscope.analysis.tables.comparisons import OUTCOMES
from vialscope.analysis.tables.table import Selection, on_shared_tasks
from vialscope.analysis.tables.what_if import POLICIES
from vialscope.errors import InputError
from vialscope.records import Result, RunData, Verdict
from vialscope.store.results import Charge
from vialscope.viewer.selection import labels
from vialscope.viewer.selection.index import SOLVER_PURPOSES, ArmResult, AttemptIndex, task_answer

_ARM_NAMES: TypeAdapter[list[str]] = TypeAdapter(Annotated[list[str], Field(min_length=1)])


Selector = Callable[[AttemptIndex, Selection], Iterable[ArmResult]]


@dataclass(frozen=True)
class Subset:
    title: str  # {} is the selection's value, as `wording` puts it
    select: Selector
    wording: Callable[[str], str] = str
    detail: labels.DetailColumn | None = None

    def title_for(self, value: str) -> str:
        return self.title.format(formatting.shortened(self.wording(value), 120))


def selected(index: AttemptIndex, selection: Selection) -> list[ArmResult]:
    """A selection may come from a URL, so one that makes no sense is an `InputError`."""
    try:
        return list(SUBSETS[selection.subset].select(index, selection))
    except (KeyError, ValueError):
        raise InputError(f"no attempts go by {selection.subset!r} {selection.value!r}") from None


def _attempts(keeps: Callable[[Rollouts, Result, str], object]) -> Selector:
    return lambda index, selection: (
        (arm, result)
        for arm in index.arms(selection)
        for task in arm.tasks.values()
        for result in task.results
        if keeps(task, result, selection.value)
    )


def _scored(keeps: Callable[[Rollouts, Result, str], object]) -> Selector:
    return _attempts(lambda task, result, value: result.correct is not None and keeps(task, result, value))


def _paired(pick: Callable[[Rollouts, Rollouts, str], tuple[Sequence[Result], Sequence[Result]]]) -> Selector:
    """`pick` gives the arm's attempts and the baseline's, for a task that both have scored."""

    def select(index: AttemptIndex, selection: Selection) -> Iterator[ArmResult]:
        arm, baseline = index.study.arm(selection.arm or ""), index.study.arm(selection.baseline or "")
        for pair in arm.paired_with(baseline):
            ours, theirs = pick(*pair, selection.value)
            yield from ((baseline, result) for result in theirs)
            yield from ((arm, result) for result in ours)

    return select


def _on_shared_tasks(index: AttemptIndex, selection: Selection) -> Iterator[ArmResult]:
    among = [index.study.arm(name) for name in _ARM_NAMES.validate_json(selection.value)]
    chosen = [arm for arm in among if arm.name in (selection.baseline, selection.arm)] or among
    for key in jointly_scored(among):
        yield from ((arm, result) for arm in chosen for result in arm.tasks[key].scored)


def _on_shared_tasks_in_domain(index: AttemptIndex, selection: Selection) -> Iterator[ArmResult]:
    domain, *among = _ARM_NAMES.validate_json(selection.value)
    for arm, result in _on_shared_tasks(index, on_shared_tasks(among, selection.arm, selection.baseline)):
        if (arm.run.tasks[result.attempt.task_id].domain or NO_DOMAIN) == domain:
            yield arm, result


def _abandoned(index: AttemptIndex, selection: Selection, *, forks: bool = False) -> Iterator[ArmResult]:
    arms = index.arms(selection)
    return (found for found in index.abandoned if found[0] in arms and (forks or not found[1].attempt.fork))


def _ever_made(index: AttemptIndex, selection: Selection) -> list[ArmResult]:
    return [*SUBSETS["all"].select(index, selection), *_abandoned(index, selection, forks=True)]


def _charged(keeps: Callable[[Charge], object]) -> Selector:
    def select(index: AttemptIndex, selection: Selection) -> Iterator[ArmResult]:
        among = SUBSETS[selection.value].select if selection.value in SOLVER_PURPOSES else _ever_made
        for arm, result in among(index, selection):
            if keeps(index.charge(selection, arm.run_name, result.attempt.id)):
                yield arm, result

    return select


def _one_attempt(index: AttemptIndex, selection: Selection) -> Iterator[ArmResult]:
    return (found for found in _ever_made(index, selection) if found[1].attempt.id == selection.value)


def _same_answer(index: AttemptIndex, selection: Selection) -> Iterator[ArmResult]:
    ((_, first),) = _one_attempt(index, selection)
    return (
        (arm, result)
        for arm, result in _ever_made(index, selection)
        if task_answer(result) == task_answer(first)
        and result.attempt.task_version == first.attempt.task_version
    )


def _against_reference(index: AttemptIndex, selection: Selection) -> Iterator[ArmResult]:
    for suspect, agreeing in suspects_with_attempts(index.study):
        if (suspect.run, suspect.task_id) == (selection.run, selection.value):
            yield from agreeing


def _one_for_each_answer(index: AttemptIndex, selection: Selection) -> Iterable[ArmResult]:
    """Agreement counts an answer once, however many attempts gave it."""
    first: dict[tuple[str, str, str], ArmResult] = {}
    for arm, result in SUBSETS["all"].select(index, selection):
        first.setdefault((arm.run_name, *task_answer(result)), (arm, result))
    return first.values()


def _judged_twice(keeps: Callable[[Verdict, Verdict], bool]) -> Selector:
    return lambda index, selection: (
        (arm, result)
        for arm, result in _one_for_each_answer(index, selection)
        if (verdicts := both_verdicts(arm.run, task_answer(result), selection.value)) and keeps(*verdicts)
    )


def _of_strata(pick: Callable[[RunData, list[TaskAnswer], bool], Iterable[TaskAnswer]]) -> Selector:
    """`pick` is given a stratum of the blind check, and the judge's verdict on it."""

    def select(index: AttemptIndex, selection: Selection) -> Iterator[ArmResult]:
        wanted = {"right": [True], "wrong": [False], "all": [True, False]}[selection.value]
        found = {
            (arm.run_name, task_answer(result)): (arm, result)
            for arm, result in _one_for_each_answer(index, selection)
        }
        for name, run in index.study.runs.items():
            for said, stratum in strata(run).items():
                own = [answer for answer in stratum if said in wanted and (name, answer) in found]
                yield from (found[name, answer] for answer in pick(run, own, said))

    return select


def _labelled(index: AttemptIndex, selection: Selection) -> Iterator[ArmResult]:
    scheme, _, code = selection.value.partition("/")
    for arm in index.arms(selection):
        yield from ((arm, each) for each, label in standing_labels(arm, scheme) if code in ("", label.code))


def _by_behaviour(index: AttemptIndex, selection: Selection) -> Iterator[ArmResult]:
    name, _, part = selection.value.partition("/")
    for arm in index.arms(selection):
        for task in split_by(arm, name):
            did, did_not = (task.did, task.did_not) if task.did and task.did_not else ([], [])
            parts = {"did": task.did, "unknown": task.unknown, "with": did, "without": did_not}
            yield from ((arm, result) for result in (parts | {"both": did + did_not})[part])


def _has_evidence(task: Rollouts, result: Result, part: str) -> bool:
    is_known = evidence_viewed(task.task, result.attempt) is not None
    parts = {"all": True, "known": is_known, "unknown": not is_known}
    parts |= {"right": is_known and bool(result.correct), "wrong": is_known and not result.correct}
    return parts[part] and evidence_range(task.task, result.attempt) is not None


def _is_of_kind(task: Rollouts, value: str) -> bool:
    kind, _, category = value.partition("/")
    return task.task.kind == kind and category in ("", task.category)


def _is_measured(result: Result) -> bool:
    return count_error(result) is not None or iou(result) is not None


def _has_confidence(result: Result, levels: str) -> bool:
    stated = result.attempt.confidence
    return not levels if stated is None else str(stated) in levels


def _direct_replies(policy: str, direct: Rollouts, *, escalating: bool) -> list[Result]:
    return [
        result for results, calls in escalations(policy, direct) if calls == escalating for result in results
    ]


def _agent_if_called(agent: Rollouts, direct: Rollouts, policy: str) -> list[Result]:
    return agent.scored if _direct_replies(policy, direct, escalating=True) else []


SUBSETS: dict[str, Subset] = {
    "all": Subset("All attempts", _attempts(lambda task, result, _: True)),
    "scored": Subset("Scored attempts", _scored(lambda task, result, _: True)),
    "right": Subset("Right attempts", _scored(lambda task, result, _: result.correct)),
    "unscored": Subset("Unscored attempts", _attempts(lambda task, result, _: result.correct is None)),
    "abandoned": Subset("Abandoned attempts", _abandoned),
    "attempt": Subset("The attempt {}", _one_attempt),
    "status": Subset(
        "Attempts with the status {}", _attempts(lambda task, result, name: result.attempt.status == name)
    ),
    "error": Subset(
        "Attempts that ended in an error, were interrupted, or never started",
        lambda index, selection: ((arm, each) for arm in index.arms(selection) for each in errors_of(arm)),
    ),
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
    "kind": Subset(
        "Scored attempts at {} tasks",
        _scored(lambda task, _, kind: _is_of_kind(task, kind)),
        detail=labels.READING,
    ),
    "readable": Subset(
        "Readable answers to {} tasks",
        _scored(lambda task, result, kind: _is_of_kind(task, kind) and _is_measured(result)),
        detail=labels.READING,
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
    "failure_mode": Subset("Model-labelled failures: {}", _labelled, labels.failure_mode_name),
    # A behaviour, "/", and a key of `labels._BEHAVIOUR_PARTS`.
    "behaviour": Subset(
        "Scored attempts by behaviour: {}",
        _by_behaviour,
        labels.behaviour_title,
        labels.STEPS,
    ),
    "evidence": Subset(
        "Scored attempts at tasks with evidence: {}",
        _scored(_has_evidence),
        detail=labels.EVIDENCE,
    ),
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
        labels.OUTCOME,
    ),
    # The value of these three is a routing policy.
    "escalated": Subset(
        "Direct attempts that would call the agent {}",
        _paired(lambda agent, direct, policy: ((), _direct_replies(policy, direct, escalating=True))),
        lambda policy: POLICIES.get(policy, policy),
    ),
    "routed_answers": Subset(
        "Attempts whose answers count when the agent is called {}",
        _paired(
            lambda agent, direct, policy: (
                _agent_if_called(agent, direct, policy),
                _direct_replies(policy, direct, escalating=False),
            )
        ),
        lambda policy: POLICIES.get(policy, policy),
    ),
    "routed_spend": Subset(
        "Attempts that are paid for when the agent is called {}",
        _paired(lambda agent, direct, policy: (_agent_if_called(agent, direct, policy), direct.scored)),
        lambda policy: POLICIES.get(policy, policy),
    ),
    "also_judged": Subset(
        "Answers that {} has judged too, with one attempt for each",
        _judged_twice(lambda ours, theirs: True),
        detail=labels.VERDICTS,
    ),
    "disputed": Subset(
        "Answers on which {} disagrees with the run's judge, with one attempt for each",
        _judged_twice(lambda ours, theirs: ours.correct != theirs.correct),
        detail=labels.VERDICTS,
    ),
    # The value of these three is the judge's verdict, or "all".
    "judged": Subset(
        "Answers that the judge {}, with one attempt for each",
        _of_strata(lambda run, stratum, said: stratum),
        labels.stratum_name,
    ),
    "blind_checked": Subset(
        "Checked blind, of the answers that the judge {}",
        _of_strata(lambda run, stratum, said: sample_of(run, stratum)),
        labels.stratum_name,
        labels.BLIND,
    ),
    "overturned": Subset(
        "Overturned in the blind check, of the answers that the judge {}",
        _of_strata(
            lambda run, stratum, said: (
                each for each in sample_of(run, stratum) if run.blind_verdicts[each].correct != said
            )
        ),
        labels.stratum_name,
        labels.BLIND,
    ),
    "same_answer": Subset("Attempts with the same answer as {}", _same_answer),
    # The value of these two is a purpose of the audit, or "total".
    "spend": Subset(
        "The spend on {}", _charged(lambda charge: charge.spend.calls), labels.purpose_name, labels.CALLS
    ),
    "retried": Subset(
        "Retried calls of {}", _charged(lambda charge: charge.retries), labels.purpose_name, labels.RETRIES
    ),
    "self_reported": Subset(
        "Scored attempts whose program reported its {}",
        _scored(lambda task, result, figure: dict(result.attempt.self_report or {}).get(figure) is not None),
        lambda figure: figure.removesuffix("_usd").replace("_", " "),
    ),
}
