"""The words of a selection's title, and the column that shows what each attempt adds to its number."""

from collections.abc import Callable
from dataclasses import dataclass

from vialscope import formatting
from vialscope.analysis.behaviour.evidence import evidence_range
from vialscope.analysis.behaviour.kinds import BEHAVIOURS, steps_showing
from vialscope.analysis.metrics.agreement import both_verdicts
from vialscope.analysis.metrics.comparisons import outcome_shares
from vialscope.analysis.study import StudyArm
from vialscope.analysis.tables.table import Selection
from vialscope.grader.failure_modes.schemes import SCHEMES
from vialscope.records import Result
from vialscope.viewer.selection.index import SOLVER_PURPOSES, AttemptIndex, task_answer

_BEHAVIOUR_PARTS = {
    "did": "all that did",
    "unknown": "not known",
    "both": "at the tasks with rollouts that did and did not",
    "with": "those that did, at the tasks with both",
    "without": "those that did not, at the tasks with both",
}


@dataclass(frozen=True)
class DetailColumn:
    """What each attempt adds to the number, where a list's usual columns don't show it."""

    title: str
    text: Callable[[AttemptIndex, Selection, StudyArm, Result], str]


def _blind_text(index: AttemptIndex, selection: Selection, arm: StudyArm, result: Result) -> str:
    verdicts = arm.run.judge_verdict(*task_answer(result)), arm.run.blind_verdicts.get(task_answer(result))
    return " / ".join("right" if verdict.correct else "wrong" for verdict in verdicts if verdict)


def stratum_name(verdict: str) -> str:
    return "has judged" if verdict == "all" else f"called {verdict}"


def _verdicts_text(index: AttemptIndex, selection: Selection, arm: StudyArm, result: Result) -> str:
    verdicts = both_verdicts(arm.run, task_answer(result), selection.value) or ()
    return " / ".join("right" if verdict.correct else "wrong" for verdict in verdicts)


def _outcome_text(index: AttemptIndex, selection: Selection, arm: StudyArm, result: Result) -> str:
    key = next(key for key, task in arm.tasks.items() if task.task.id == result.attempt.task_id)
    ours, theirs = (index.study.arm(name or "").tasks[key] for name in (selection.arm, selection.baseline))
    return formatting.decimal(outcome_shares(ours, theirs)[selection.value], 2)


def failure_mode_name(value: str) -> str:
    scheme, _, code = value.partition("/")
    return SCHEMES[scheme].name_of(code) if code and scheme in SCHEMES else value


def behaviour_title(value: str) -> str:
    name, _, part = value.partition("/")
    title = BEHAVIOURS[name].title if name in BEHAVIOURS else name
    return f"{title}, {_BEHAVIOUR_PARTS.get(part, part)}"


def _behaviour_steps(index: AttemptIndex, selection: Selection, arm: StudyArm, result: Result) -> str:
    steps = steps_showing(selection.value.partition("/")[0], arm.run, result)
    return formatting.UNKNOWN if steps is None else formatting.shortened(", ".join(map(str, steps)), 30)


def _evidence_text(index: AttemptIndex, selection: Selection, arm: StudyArm, result: Result) -> str:
    least, most = evidence_range(arm.run.tasks[result.attempt.task_id], result.attempt) or (0, 1)
    return "≥" * (least < most) + formatting.percent(least)


def _reading_text(index: AttemptIndex, selection: Selection, arm: StudyArm, result: Result) -> str:
    verdict = result.verdict
    if verdict and verdict.count_error is not None:
        return f"off by {formatting.shortened(f'{verdict.count_error:+,}', 20)}"
    if verdict and verdict.iou is not None:
        return f"IoU {formatting.decimal(verdict.iou, 3)}"
    return formatting.shortened(verdict.reading, 40) if verdict and verdict.reading else "unreadable"


def purpose_name(purpose: str) -> str:
    if purpose in SOLVER_PURPOSES:
        return f"{purpose} attempts"
    return {"total": "the run", "fork": "the forks"}.get(purpose, f"the {purpose}")


READING = DetailColumn("Read as", _reading_text)
VERDICTS = DetailColumn("Judge / other", _verdicts_text)
BLIND = DetailColumn("Judge / you", _blind_text)
STEPS = DetailColumn("Steps", _behaviour_steps)
EVIDENCE = DetailColumn("Evidence viewed", _evidence_text)
OUTCOME = DetailColumn("Its task counts", _outcome_text)
CALLS = DetailColumn(
    "Calls",
    lambda index, chosen, arm, result: (
        f"{index.charge(chosen, arm.run_name, result.attempt.id).spend.calls:,}"
    ),
)
RETRIES = DetailColumn(
    "Retries",
    lambda index, chosen, arm, result: f"{index.charge(chosen, arm.run_name, result.attempt.id).retries:,}",
)
