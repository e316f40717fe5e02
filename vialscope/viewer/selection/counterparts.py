"""Which attempts at a task are most worth comparing."""

from collections.abc import Sequence

from vialscope.viewer.state.attempt_states import ArmResult, AttemptKey


def counterparts(at_task: Sequence[ArmResult], key: AttemptKey) -> list[ArmResult]:
    """The task's other attempts. First come those with the opposite verdict, from the most similar arm."""
    this = next((each for each in at_task if each.key == key), None)
    others = [each for each in at_task if each is not this and not each.result.attempt.is_waiting]
    return sorted(others, key=lambda other: _distance(this, other)) if this else others


def right_and_wrong_pair(at_task: Sequence[ArmResult]) -> tuple[ArmResult, ArmResult] | None:
    """From arms as similar as can be."""
    right, wrong = ([each for each in at_task if each.result.correct is wanted] for wanted in (True, False))
    pairs = ((one, other) for one in right for other in wrong)
    return min(pairs, key=lambda pair: _distance(*pair), default=None)


def _distance(one: ArmResult, other: ArmResult) -> tuple[bool, ...]:
    ours, theirs = one.arm.arm, other.arm.arm
    return (
        {one.result.correct, other.result.correct} != {True, False},
        bool(one.result.attempt.imported or other.result.attempt.imported),
        ours.label != theirs.label,
        not (ours.has_tools or theirs.has_tools),
        one.arm is not other.arm,
        ours.has_tools != theirs.has_tools,
    )
