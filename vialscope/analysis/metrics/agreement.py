"""How far the judge agrees with a user, or with a second judge, on open questions."""

from collections import defaultdict

from vialscope.analysis.statistics import cohens_kappa
from vialscope.records import Record, RunData, Verdict
from vialscope.store.results import BLIND, CORRECTION


class Disagreement(Record):
    task_id: str
    reference: str | None  # the four texts are None with --no-answers
    candidate: str | None
    attempts: list[str]
    correct: bool  # by the report's judge; the other judged the opposite
    reasoning: str | None
    other_reasoning: str | None


class Agreement(Record):
    run: str
    judge: str
    other: str
    answers: int  # distinct pairs of task and candidate that both judged
    agreement: float
    kappa: float | None
    disagreements: list[Disagreement]


def both_verdicts(run: RunData, answer: tuple[str, str], other: str) -> tuple[Verdict, Verdict] | None:
    """The judge's and the other's. Corrections and the blind check's sample were chosen by the judge's own
    verdict, so a plain share of them would be biased."""
    ours, theirs = (run.verdicts.get(judge, {}).get(answer) for judge in (run.judge, other))
    if ours and theirs and theirs.basis not in (CORRECTION, BLIND) and run.tasks[answer[0]].kind == "open":
        return ours, theirs
    return None


def agreements(name: str, run: RunData) -> list[Agreement]:
    """A candidate counts once for its task, since one verdict serves all the attempts that gave it."""
    attempts = defaultdict(list)
    for result in run.results:
        attempt = result.attempt
        if attempt.candidate is not None:
            attempts[attempt.task_id, attempt.candidate].append(attempt.id)
    found = []
    for other in run.verdicts:
        pairs = [pair for answer in attempts if (pair := both_verdicts(run, answer, other))]
        if other == run.judge or not pairs:
            continue
        disagreements = [
            Disagreement(
                task_id=one.task_id,
                reference=run.tasks[one.task_id].reference,
                candidate=one.candidate,
                attempts=attempts[one.task_id, one.candidate],
                correct=one.correct,
                reasoning=one.reasoning,
                other_reasoning=another.reasoning,
            )
            for one, another in pairs
            if one.correct != another.correct
        ]
        found.append(
            Agreement(
                run=name,
                judge=run.judge,
                other=other,
                answers=len(pairs),
                agreement=1 - len(disagreements) / len(pairs),
                kappa=cohens_kappa([(one.correct, another.correct) for one, another in pairs]),
                disagreements=disagreements,
            )
        )
    return found
