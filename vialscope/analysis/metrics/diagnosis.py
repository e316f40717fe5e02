"""What the stated confidence was worth, and why attempts went wrong."""

from collections import Counter
from collections.abc import Sequence

from pydantic import Field

from vialscope.analysis.statistics import mean
from vialscope.analysis.study import StudyArm
from vialscope.records import FailureLabel, Record, Result

LOW_CONFIDENCE = (1, 2, 3)
HIGH_CONFIDENCE = (4, 5)
FEWEST_TO_COMPARE = 10


class Confidence(Record):
    unstated: int
    low_attempts: int
    low_accuracy: float | None  # of those at 3 or less
    high_attempts: int
    high_accuracy: float | None
    high_share: float | None
    too_few: bool

    @property
    def stated(self) -> int:
        return self.low_attempts + self.high_attempts


class FailureModes(Record):
    """Model-labelled."""

    scheme: str
    classifiers: list[str]
    wrong_tasks: int  # with a wrong attempt, labelled or not
    counts: dict[str, int]
    names: dict[str, str] = Field(exclude=True)  # of a user's own codes
    with_images: int = Field(exclude=True)

    @property
    def labelled(self) -> int:
        return sum(self.counts.values())


def confidence_of(arm: StudyArm) -> Confidence | None:
    if not arm.arm.confidence:
        return None

    def at(*levels: int) -> list[bool]:
        return [bool(result.correct) for result in arm.scored if result.attempt.confidence in levels]

    low, high = at(*LOW_CONFIDENCE), at(*HIGH_CONFIDENCE)
    stated = len(low) + len(high)
    return Confidence(
        unstated=len(arm.scored) - stated,
        low_attempts=len(low),
        low_accuracy=mean(low),
        high_attempts=len(high),
        high_accuracy=mean(high),
        high_share=len(high) / stated if stated else None,
        too_few=min(len(low), len(high)) < FEWEST_TO_COMPARE,
    )


def current_labels(arm: StudyArm, scheme: str) -> list[tuple[Result, FailureLabel]]:
    """A label for each task: the latest one of its first labelled rollout that is still wrong."""
    given = [label for label in arm.run.labels if label.scheme == scheme]
    # Once a user's codes are edited, the labels under the earlier ones no longer count.
    latest = {label.attempt_id: label for label in given if label.basis == given[-1].basis}
    labelled = []
    for rollouts in arm.tasks.values():
        wrong = [result for result in rollouts.scored if not result.correct and result.attempt.id in latest]
        labelled += [(result, latest[result.attempt.id]) for result in wrong[:1]]
    return labelled


def failure_modes_of(arm: StudyArm) -> list[FailureModes]:
    schemes = dict.fromkeys(label.scheme for label in arm.run.labels)
    found = {scheme: [label for _, label in current_labels(arm, scheme)] for scheme in schemes}
    return [_distribution(arm, scheme, labels) for scheme, labels in found.items() if labels]


def _distribution(arm: StudyArm, scheme: str, labels: Sequence[FailureLabel]) -> FailureModes:
    return FailureModes(
        scheme=scheme,
        classifiers=sorted({label.classifier for label in labels}),
        wrong_tasks=sum(rollouts.right < len(rollouts.scored) for rollouts in arm.tasks.values()),
        counts=dict(Counter(label.code for label in labels).most_common()),
        names={label.code: label.name for label in labels if label.name},
        with_images=sum(label.used_images for label in labels),
    )
