"""A verdict by rule, with no model."""

import time
from typing import Any

from vialscope.grader.kinds import ANSWER_KINDS
from vialscope.grader.rules.open_answers import compare
from vialscope.records import RULES, Task, Verdict

VERSION = "3"  # raise it with any change to kinds.py or rules/ that can turn a verdict
LONGEST_CANDIDATE = 100_000  # characters
TOO_LONG = f"No short answer: the candidate has more than {LONGEST_CANDIDATE:,} characters."


def score(task: Task, candidate: str) -> Verdict:
    outcome = _outcome(task, candidate)
    return Verdict(
        task_id=task.id, candidate=candidate, judge=RULES, basis=VERSION, at=time.time(), **outcome
    )


def _outcome(task: Task, candidate: str) -> dict[str, Any]:
    if len(candidate) > LONGEST_CANDIDATE:
        return {"correct": False, "valid": task.kind == "open", "reasoning": TOO_LONG}
    if task.kind == "open":
        matches = [compare(task.replace(answer=answer), candidate) for answer in task.accepted_answers]
        return max(matches, key=lambda match: match.correct)._asdict()
    kind = ANSWER_KINDS[task.kind]
    value = kind.read(candidate, task.without_answer())
    if value is None:
        return {"correct": False, "valid": False, "reasoning": kind.why_invalid}
    return kind.score(value, task)
