"""How far the judge agrees with a user, or with a second judge, on open questions."""

from collections import defaultdict

from vialscope.analysis.report.schema import Agreement, Disagreement
from vialscope.analysis.statistics import cohens_kappa
from vialscope.records import RunData
from vialscope.store.results import CORRECTION


def agreements(name: str, run: RunData) -> list[Agreement]:
    """A candidate counts once for its task, since one verdict serves all the attempts that gave it."""
    attempts = defaultdict(list)
    for result in run.results:
        attempt = result.attempt
        if attempt.candidate is not None and run.tasks[attempt.task_id].kind == "open":
            attempts[attempt.task_id, attempt.candidate].append(attempt.id)
    ours = run.verdicts.get(run.judge, {})
    found = []
    for other, theirs in run.verdicts.items():
        pairs = [(ours[answer], theirs[answer]) for answer in attempts if answer in ours and answer in theirs]
        pairs = [pair for pair in pairs if pair[1].basis != CORRECTION]  # those were picked for differing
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
