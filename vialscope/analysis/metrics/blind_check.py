"""The user's blind check of the judge: which answers to serve, and what the verdicts on them show.

The answers that the judge called right, and those that it called wrong, are each put in an order that a hash
fixes. A stratum's sample is the start of its order, as far as the user has judged it without a gap. So it
stays a random sample when answers are added or the judge is changed. docs/method.md has the estimators.
"""

import hashlib
import itertools
import json
import math
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist, fmean
from typing import NamedTuple

from vialscope.analysis.statistics import Interval, accuracy_interval
from vialscope.analysis.study import Study, StudyArm
from vialscope.records import Record, RunData

TaskAnswer = tuple[str, str]  # a task's id and a candidate

_Z = NormalDist().inv_cdf(0.975)


class BlindStratum(Record):
    answers: int  # distinct pairs of task and candidate
    checked: int
    overturned: int

    @property
    def agreement(self) -> float | None:
        return 1 - self.overturned / self.checked if self.checked else None


class CorrectedAccuracy(Record):
    arm: str
    checked: int  # of its own answers
    judge_accuracy: float
    corrected: float | None = None  # None while a stratum of its answers has none checked
    ci95_judge: Interval | None = None  # for these very attempts
    ci95: Interval | None = None  # for other tasks like these


class BlindCheck(Record):
    run: str
    judge: str
    judged_right: BlindStratum
    judged_wrong: BlindStratum
    not_counted: int  # blind verdicts beyond a gap in the sample
    agreement: float | None
    ci95: Interval | None
    arms: list[CorrectedAccuracy]


def _random_key(run: RunData, answer: TaskAnswer) -> bytes:
    """Of the task's content and not its id, which a report may replace."""
    task = run.tasks[answer[0]]
    content = task.question, [image.rendered.blob for image in task.images], answer[1]
    return hashlib.sha256(json.dumps(content).encode()).digest()


def strata(run: RunData) -> dict[bool, list[TaskAnswer]]:
    """The distinct answers to open questions, by the judge's verdict, each in its random order."""
    judged = run.verdicts.get(run.judge, {})
    given = {(result.attempt.task_id, result.attempt.candidate or "") for result in run.results}
    answers = (answer for answer in given if answer in judged and run.tasks[answer[0]].kind == "open")
    found: dict[bool, list[TaskAnswer]] = {True: [], False: []}
    for answer in sorted(answers, key=lambda answer: (_random_key(run, answer), answer)):
        found[judged[answer].correct].append(answer)
    return found


def serving_order(run: RunData) -> list[TaskAnswer]:
    """The strata are mixed as by a coin. Taking them in turn would give the judge's verdicts away."""

    def gap(answer: TaskAnswer) -> float:
        return -math.log(1 - int.from_bytes(_random_key(run, answer)[-4:]) / 2**32)

    timed = (zip(itertools.accumulate(map(gap, each)), each, strict=True) for each in strata(run).values())
    return [answer for _, answer in sorted(itertools.chain(*timed))]


def sample_of(run: RunData, stratum: Sequence[TaskAnswer]) -> list[TaskAnswer]:
    return list(itertools.takewhile(run.blind_verdicts.__contains__, stratum))


class Estimate(NamedTuple):
    """A value, and how far its 95% interval reaches each way. Independent ones add as variances do."""

    value: float
    below: float = 0
    above: float = 0

    def plus(self, other: "Estimate") -> "Estimate":
        below, above = math.hypot(self.below, other.below), math.hypot(self.above, other.above)
        return Estimate(self.value + other.value, below, above)

    def minus(self, other: "Estimate") -> "Estimate":
        return self.plus(Estimate(-other.value, other.above, other.below))

    @property
    def interval(self) -> Interval:
        return max(0, self.value - self.below), min(1, self.value + self.above)


def overturned_weight(checked: Sequence[tuple[float, bool]], unchecked: Sequence[float]) -> Estimate | None:
    """The total weight of a stratum's answers that the user would overturn; None where nothing shows it.

    `checked` has each sampled answer's weight and whether it was overturned; `unchecked`, the other weights.
    """
    known = sum(weight for weight, overturned in checked if overturned)
    if not unchecked:
        return Estimate(known)
    if not checked:
        return None
    weights = [weight for weight, _ in checked]
    rate, rest = known / sum(weights), sum(unchecked)
    # Both the sample's rate and the rest's stray from the underlying one.
    trials = 1 / (_concentration(weights) + _concentration(unchecked))
    # A continuity correction: errors are few, and Wilson's interval alone then covers too seldom.
    low = _wilson_end(max(0, rate - 0.5 / trials), trials, -1)
    high = _wilson_end(min(1, rate + 0.5 / trials), trials, 1)
    return Estimate(known + rest * rate, rest * (rate - low), rest * (high - rate))


def _concentration(weights: Sequence[float]) -> float:
    """One over Kish's effective number."""
    return sum(weight**2 for weight in weights) / sum(weights) ** 2


def _wilson_end(rate: float, trials: float, side: int) -> float:
    weight = _Z**2 / trials
    return (rate + weight / 2 + side * math.sqrt(weight * rate * (1 - rate) + weight**2 / 4)) / (1 + weight)


@dataclass(frozen=True)
class _Stratum:
    run: RunData
    judged_right: bool
    answers: list[TaskAnswer]

    def among(self, answers: Container[TaskAnswer]) -> "_Stratum":
        return replace(self, answers=[answer for answer in self.answers if answer in answers])

    @cached_property
    def overturned(self) -> dict[TaskAnswer, bool]:
        """For each answer of its sample."""
        given = self.run.blind_verdicts
        return {
            answer: given[answer].correct != self.judged_right for answer in sample_of(self.run, self.answers)
        }

    def estimate(self, weights: Mapping[TaskAnswer, float]) -> Estimate | None:
        return overturned_weight(
            [(weights[answer], overturned) for answer, overturned in self.overturned.items()],
            [weights[answer] for answer in self.answers if answer not in self.overturned],
        )

    def summary(self) -> BlindStratum:
        overturned = sum(self.overturned.values())
        return BlindStratum(answers=len(self.answers), checked=len(self.overturned), overturned=overturned)


def blind_check(study: Study, name: str) -> BlindCheck | None:
    run = study.runs[name]
    if not run.blind_verdicts:
        return None
    right, wrong = (_Stratum(run, verdict, answers) for verdict, answers in strata(run).items())
    answers = right.answers + wrong.answers
    weights = dict.fromkeys(answers, 1 / max(1, len(answers)))
    too_high, too_low = right.estimate(weights), wrong.estimate(weights)
    agreement = Estimate(1).minus(too_high).minus(too_low) if too_high and too_low and answers else None
    counted = len(right.overturned) + len(wrong.overturned)
    return BlindCheck(
        run=name,
        judge=run.judge,
        judged_right=right.summary(),
        judged_wrong=wrong.summary(),
        not_counted=sum(answer in run.blind_verdicts for answer in answers) - counted,
        agreement=agreement.value if agreement else None,
        ci95=agreement.interval if agreement else None,
        arms=[_corrected(arm, right, wrong) for arm in study.arms.values() if arm.run is run and arm.scored],
    )


def _corrected(arm: StudyArm, right: _Stratum, wrong: _Stratum) -> CorrectedAccuracy:
    """From the arm's own answers alone, since a judge may err more on one arm's than on another's."""
    tasks = arm.scored_tasks.values()
    weights: dict[TaskAnswer, float] = defaultdict(float)  # what each answer adds to the accuracy, if right
    rates = []
    for task in tasks:
        scores = []
        for result in task.scored:
            answer = task.task.id, result.attempt.candidate or ""
            weights[answer] += 1 / len(task.scored) / len(tasks)
            # The judge's verdict, even where the report is scored by the user's.
            verdict = arm.run.judge_verdict(*answer)
            scores.append(verdict.correct if verdict else bool(result.correct))
        rates.append(fmean(scores))
    # Its sample is the start of its own answers' order, so the answers of a later arm leave it whole.
    right, wrong = right.among(weights), wrong.among(weights)
    accuracy, too_high, too_low = fmean(rates), right.estimate(weights), wrong.estimate(weights)
    checked = len(right.overturned) + len(wrong.overturned)
    found = CorrectedAccuracy(arm=arm.name, checked=checked, judge_accuracy=accuracy)
    if too_high is None or too_low is None:
        return found
    low, high = accuracy_interval(rates, [task.cluster for task in tasks], len(arm.scored))
    here = Estimate(accuracy).minus(too_high).plus(too_low)
    elsewhere = here.plus(Estimate(0, accuracy - low, high - accuracy))
    corrected = min(1, max(0, here.value))  # rounding can take it just past an end
    return found.replace(corrected=corrected, ci95_judge=here.interval, ci95=elsewhere.interval)
