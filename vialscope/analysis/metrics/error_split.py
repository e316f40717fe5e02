"""An arm's errors, split into finding, reading and reasoning by the variants `evidence` and `readings`."""

from collections import defaultdict
from collections.abc import Sequence

from pydantic import Field

from vialscope.analysis.statistics import Effect, accuracy_interval, paired_test
from vialscope.analysis.study import Study, StudyArm, TaskResults, jointly_scored
from vialscope.records import HINTS, Record


class ErrorSplit(Record):
    """Shares of the tasks that the arm and its variants have all scored. None where a variant is missing."""

    arm: str
    evidence_arm: str | None = Field(exclude=True)
    readings_arm: str | None = Field(exclude=True)
    tasks: int
    errors: Effect
    finding: Effect | None
    reading: Effect | None
    seeing: Effect | None  # finding and reading together
    reasoning: Effect | None


def error_splits(study: Study) -> list[ErrorSplit]:
    hinted: dict[StudyArm, dict[str, StudyArm]] = defaultdict(dict)
    for arm, base in study.usual_pairs():
        if arm.arm.variant in HINTS and arm.is_variant_of(base):
            hinted[base].setdefault(arm.arm.variant, arm)
    return [split for base, variants in hinted.items() if (split := _split(base, **variants))]


def _split(
    base: StudyArm, evidence: StudyArm | None = None, readings: StudyArm | None = None
) -> ErrorSplit | None:
    keys = jointly_scored(filter(None, (base, evidence, readings)))
    if not keys:
        return None

    def gain(arm: StudyArm | None, baseline: StudyArm | None) -> Effect | None:
        if arm is None or baseline is None:
            return None
        differences = [arm.tasks[key].rate - baseline.tasks[key].rate for key in keys]
        return paired_test(differences, [base.tasks[key].cluster for key in keys])

    return ErrorSplit(
        arm=base.name,
        evidence_arm=evidence and evidence.name,
        readings_arm=readings and readings.name,
        tasks=len(keys),
        errors=_error_rate([base.tasks[key] for key in keys]),
        finding=gain(evidence, base),
        reading=gain(readings, evidence),
        seeing=gain(readings, base),
        reasoning=readings and _error_rate([readings.tasks[key] for key in keys]),
    )


def _error_rate(tasks: Sequence[TaskResults]) -> Effect:
    rates = [1 - task.rate for task in tasks]
    attempts = sum(len(task.scored) for task in tasks)
    interval = accuracy_interval(rates, [task.cluster for task in tasks], attempts)
    return Effect(delta=sum(rates) / len(rates), ci95=interval, p_value=None)
