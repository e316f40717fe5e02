"""Grading a stored run again, with no solver call. Earlier verdicts are kept."""

from dataclasses import dataclass
from pathlib import Path

from vialscope.errors import InputError
from vialscope.grader.grading import Grader
from vialscope.harness.local_state import remember_model
from vialscope.harness.planning.experiment import Experiment
from vialscope.harness.planning.model_choice import choose_judge
from vialscope.harness.running.background import with_progress
from vialscope.harness.running.progress import Progress
from vialscope.harness.running.session import open_session, record_invocation
from vialscope.prompts import Prompts
from vialscope.records import USER, RunData
from vialscope.store.folder import open_run
from vialscope.store.results import load_run, set_judge


@dataclass(frozen=True)
class RegradeResult:
    judge: str  # the one that was asked; `after.judge` is the run's
    before: RunData
    after: RunData
    answers: int  # distinct pairs of a task and a candidate
    graded: int  # of those, given a verdict by this command
    ungraded: int
    why_ungraded: str | None

    @property
    def changed_verdicts(self) -> list[bool]:
        """The new verdict of each answer whose verdict changed."""
        changed = {
            (now.attempt.task_id, now.attempt.candidate): now.correct
            for earlier, now in zip(self.before.results, self.after.results, strict=True)
            if earlier.correct is not None and now.correct is not None and earlier.correct != now.correct
        }
        return list(changed.values())


@with_progress
async def regrade(progress: Progress, folder: Path, experiment: Experiment, *, fresh: bool) -> RegradeResult:
    """The judge becomes the run's, unless it gives no verdict or is stopped midway."""
    prompts = Prompts(experiment.prompts)
    with open_run(folder, "own") as store:
        judge = choose_judge(experiment.judge, store)
        if judge and judge.model == USER:
            raise InputError(
                f"add your own verdicts with --from-csv FILE; score by them with report --verdicts {USER}"
            )
        before = load_run(store)
        answers, tasks = distinct_answers(before), before.tasks
        has_open = any(tasks[task_id].kind == "open" for task_id, _ in answers)
        async with open_session(store, experiment, progress, prompts, [judge] if has_open else []) as session:
            if has_open:
                session.use_judge(judge)
                session.refuse_another_basis()
            grader = session.use_judge(judge, up_to_date=fresh)
            rules = Grader(store, None, prompts, up_to_date=True)  # they are free, so the newest are used

            def grader_for(task_id: str) -> Grader:
                return grader if judge and tasks[task_id].kind == "open" else rules

            to_do = [
                key
                for key in answers
                if fresh or not grader_for(key[0]).stored_verdict(tasks[key[0]], key[1])
            ]
            for_the_judge = {key for key in to_do if tasks[key[0]].kind == "open"}
            if for_the_judge:
                await session.preflight_judge()
            if judge:
                remember_model(store, "judge", judge)
            record_invocation(store, "grade", {"judge": grader.settings(), "fresh": fresh})
            graded = set()

            async def grade(key: tuple[str, str]) -> None:
                if await grader_for(key[0]).grade(tasks[key[0]], key[1], answers[key], fresh=fresh):
                    graded.add(key)

            stop = await session.process_all(to_do, grade)
        if stop is None and (graded & for_the_judge or not for_the_judge):
            set_judge(store, grader.name, grader.basis)
        return RegradeResult(
            judge=grader.name,
            before=before,
            after=load_run(store),
            answers=len(answers),
            graded=len(graded),
            ungraded=len(to_do) - len(graded),
            why_ungraded=str(stop) if stop else grader.last_failure,
        )


def distinct_answers(run: RunData) -> dict[tuple[str, str], str]:
    """Each distinct task id and candidate, with the first attempt that gave it."""
    answers: dict[tuple[str, str], str] = {}
    for attempt in (result.attempt for result in run.results):
        if attempt.candidate is not None and attempt.status != "error":
            answers.setdefault((attempt.task_id, attempt.candidate), attempt.id)
    return answers
