"""Work that has not ended: attempts that are running or were killed, and ungraded answers."""

from collections import Counter
from collections.abc import Iterable

from vialscope.records import Activity, Attempt, Step
from vialscope.store.store import Store

_UNFINISHED = (
    "SELECT id FROM attempts WHERE status = 'error' AND json_extract(record, '$.started_at') IS NOT NULL "
    "AND json_extract(record, '$.ended_at') IS NULL"
)
_ANSWERED = (
    "SELECT 1 FROM verdicts WHERE task_id = ? AND candidate = ? AND judge = ? "
    "AND json_extract(record, '$.at') >= ?"
)


class ActivityCounter:
    def __init__(self, steps: Iterable[Step] = ()) -> None:
        self._counts: Counter[str] = Counter()
        self._command_ids: set[str] = set()
        self._unended = 0  # commands whose call returned with no exit code
        for step in steps:
            self.add(step)

    @property
    def activity(self) -> Activity:
        return Activity(**self._counts)

    def add(self, step: Step) -> None:
        self._command_ids.update(call.id for call in step.tool_calls if call.command is not None)
        ends_command = step.kind == "tool_result" and step.tool_call_id in self._command_ids
        if ends_command:
            # Some providers use the same call id in every turn.
            self._command_ids.discard(str(step.tool_call_id))
        has_code = step.exit_code is not None
        ends_earlier_command = has_code and not ends_command and self._unended > 0
        self._unended += (ends_command and not (has_code or step.failed)) - ends_earlier_command
        self._counts.update(
            turns=int(step.kind == "reply"),
            commands=int((ends_command or has_code) and not ends_earlier_command),
            failed_commands=int((ends_command or has_code) and step.failed),
            images_seen=len(step.images),
            resized_images=sum(shown.resized_from is not None for shown in step.images),
            reduced_task_images=sum(
                shown.is_reduced and shown.task_image is not None for shown in step.images
            ),
            refusals=int(step.kind == "refusal"),
        )


def with_activity(store: Store, attempt: Attempt) -> Attempt:
    """An attempt's counts are stored when it ends, so until then they come from its steps."""
    if not attempt.is_unfinished:
        return attempt
    return attempt.replace(activity=ActivityCounter(store.steps(attempt.id)).activity)


def end_killed_attempts(store: Store) -> None:
    """For a command that has just taken the lock: what seems to be running died with an earlier one."""
    for (attempt_id,) in store.query(_UNFINISHED).fetchall():
        attempt, steps = store.attempt(attempt_id), store.steps(attempt_id)
        last_sign_of_life = max([attempt.started_at or 0, *(step.at for step in steps)])
        store.update_attempt(
            attempt.replace(ended_at=last_sign_of_life, activity=ActivityCounter(steps).activity)
        )


def judge_failure(store: Store, attempt: Attempt, judge: str) -> str | None:
    """Why an ungraded answer has no verdict, where the judge was asked for one and gave none."""
    calls = [call for call in store.calls(attempt.id) if (call.role, call.model) == ("judge", judge)]
    if not calls or calls[-1].outcome == "in_flight":
        return None
    last = calls[-1]
    if store.query(_ANSWERED, attempt.task_id, attempt.candidate, judge, last.started_at).fetchone():
        return None  # it did answer, under other prompts or against an earlier reference
    if last.outcome == "ok":
        return "its reply held no verdict"
    return last.error or f"its call ended as {last.outcome.replace('_', ' ')}"
