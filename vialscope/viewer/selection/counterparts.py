"""Which attempts at a task are most worth comparing."""

from collections.abc import Sequence

from vialscope.viewer.selection.index import ArmResult
from vialscope.viewer.state.snapshot import RunSnapshot


def attempts_at(snapshot: RunSnapshot, run: str, task_id: str) -> list[ArmResult]:
    """In every run that has the same task."""
    place = snapshot.places.get((run, task_id))
    return [] if place is None else snapshot.rows[place].attempts


def counterparts(at_task: Sequence[ArmResult], run: str, attempt_id: str) -> list[ArmResult]:
    """The task's other attempts. First come those with the opposite verdict, from the most similar arm."""
    own = next(
        (each for each in at_task if (each[0].run_name, each[1].attempt.id) == (run, attempt_id)), None
    )
    others = [each for each in at_task if each is not own and not each[1].attempt.is_waiting]
    return sorted(others, key=lambda other: _distance(own, other)) if own else others


def telling_pair(at_task: Sequence[ArmResult]) -> tuple[ArmResult, ArmResult] | None:
    """A right and a wrong attempt, from arms as similar as can be."""
    right, wrong = ([each for each in at_task if each[1].correct is verdict] for verdict in (True, False))
    pairs = ((one, other) for one in right for other in wrong)
    return min(pairs, key=lambda pair: _distance(*pair), default=None)


def _distance(one: ArmResult, other: ArmResult) -> tuple[bool, ...]:
    (ours, result), (theirs, other_result) = one, other
    return (
        {result.correct, other_result.correct} != {True, False},
        bool(result.attempt.imported or other_result.attempt.imported),
        ours.arm.label != theirs.arm.label,
        not (ours.arm.has_tools or theirs.arm.has_tools),
        ours is not theirs,
        ours.arm.has_tools != theirs.arm.has_tools,
    )
