"""Adding answers that were made elsewhere to a run, as an arm, and grading them like any other."""

import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from vialscope.errors import FatalError, InputError
from vialscope.grader.grading import Grader
from vialscope.harness.differences import indented_list
from vialscope.harness.local_state import remember_model
from vialscope.harness.planning.experiment import Experiment
from vialscope.harness.planning.model_choice import choose_judge
from vialscope.harness.planning.resume import open_if_run
from vialscope.harness.planning.task_changes import describe_change, image_blobs, read_for_run, task_changes
from vialscope.harness.revising.answer_table import AnswerRow, read_answers
from vialscope.harness.revising.regrade import distinct_answers
from vialscope.harness.running.background import with_progress
from vialscope.harness.running.progress import Progress
from vialscope.harness.running.session import RunSession, open_session, record_invocation
from vialscope.prompts import Prompts
from vialscope.records import IMPORTED, USER, Arm, ImportedAnswer, Respondent, Task
from vialscope.store.blobs import Blobs
from vialscope.store.folder import is_run, open_run, refuse_other_files
from vialscope.store.results import judge_of, load_run, set_judge
from vialscope.store.store import Store
from vialscope.tabular.reader import local_table
from vialscope.tabular.rows import RowProblems


@dataclass(frozen=True)
class ImportResult:
    added: int
    replaced: int  # other answers by the same rater or rollout, which stay as abandoned attempts
    unchanged: int
    why_ungraded: str | None


@with_progress
async def import_answers(
    progress: Progress, folder: Path, source: str, arm: str, tasks_source: str | None, experiment: Experiment
) -> ImportResult:
    """Stores all of a table's answers or, where it has any fault, none."""
    if not arm.strip() or not arm.isprintable():
        raise InputError("give --arm a name of one line, such as humans")
    if experiment.judge and experiment.judge.model == USER:
        raise InputError(f"add your own verdicts with grade --from-csv FILE; {USER} is no judge to call")
    refuse_other_files(folder)
    if tasks_source is None and not is_run(folder):
        raise InputError(f"{folder} is not a run; to start one from these answers, add --tasks TASKS")
    arm, table = arm.strip(), local_table(source)
    prompts, problems = Prompts(experiment.prompts), RowProblems()
    with tempfile.TemporaryDirectory(prefix="vialscope-tasks-") as scratch:
        blobs = Blobs(Path(scratch))
        with open_if_run(folder) as earlier:
            stored = earlier.tasks() if earlier else {}
            tasks = _tasks_in(tasks_source, experiment, earlier, blobs, progress) if tasks_source else {}
            tasks |= stored
            rows = read_answers(table, tasks, earlier, problems)
            if earlier:
                _refuse_another_arm(earlier, arm, rows)
            has_open = any(tasks[name].kind == "open" for name in (*stored, *(row.task_id for row in rows)))
            judge = choose_judge(experiment.judge, earlier) if has_open else None
        with open_run(folder, "create") as store:
            if store.tasks() != stored:
                raise InputError(f"another command has just changed {folder}; import again")
            rows = _without_outdated(store, arm, rows, problems)
            for warning in problems.warnings():
                progress.warn(warning)
            async with open_session(store, experiment, progress, prompts, [judge]) as session:
                grader = session.use_judge(judge)
                session.refuse_another_basis()
                answers = [(row.task_id, row.candidate) for row in rows]
                answers += distinct_answers(load_run(store))
                if any(tasks[task_id].kind == "open" for task_id, _ in _ungraded(grader, tasks, answers)):
                    await session.preflight_judge()
                answered = {row.task_id for row in rows}
                new_tasks = [task for task in tasks.values() if task.id in answered and task.id not in stored]
                for digest in image_blobs(image for task in new_tasks for image in task.images):
                    store.blobs.copy_from(blobs, digest)
                with store.transaction():
                    counts = _store_answers(store, arm, new_tasks, rows)
                    record_invocation(
                        store, "import", {"file": table.name, "arm": arm, "judge": grader.settings()}
                    )
                    if judge:
                        remember_model(store, "judge", judge)
                    if has_open and judge_of(store) is None:
                        set_judge(store, grader.name, grader.basis)
                stop = await _grade_all(session)
            if has_open and stop is None and grader.last_failure is None:
                set_judge(store, grader.name, grader.basis)
    why_ungraded = str(stop) if stop else grader.last_failure
    return ImportResult(counts["added"], counts["replaced"], counts["unchanged"], why_ungraded)


def _tasks_in(
    source: str, experiment: Experiment, store: Store | None, blobs: Blobs, progress: Progress
) -> dict[str, Task]:
    read = read_for_run(source, experiment, store, blobs, progress.note)
    for warning in read.warnings:
        progress.warn(warning)
    changes = task_changes(store, read.tasks, blobs) if store else []
    # The answers may cover only some of the run's tasks, so the file may too.
    if edits := [line for one in changes if one.current for line in describe_change(one, read.origin)]:
        assert store
        advice = (
            f"Correct the file, or first make the run match it: vialscope run TASKS -o {store.folder} --amend"
        )
        raise InputError("\n".join([f"{store.folder} holds other tasks:", *indented_list(edits), advice]))
    return {task.id: task for task in read.tasks}


def _refuse_another_arm(store: Store, name: str, rows: Sequence[AnswerRow]) -> None:
    if any(name in (arm.name, arm.label) and arm.agent != IMPORTED for arm in store.arms().values()):
        raise InputError(
            f"{name} is a model or an arm that {store.folder} ran itself; give --arm another name"
        )
    unnamed = {one.imported.rater is None for one in store.attempts() if one.arm == name and one.imported}
    if len(unnamed | {row.imported.rater is None for row in rows}) > 1:
        has, lacks = ("this file", f"the arm {name}") if True in unnamed else (f"the arm {name}", "this file")
        raise InputError(
            f"{has} names its raters and {lacks} does not, so one answer could count twice; "
            "make them alike, or give --arm another name"
        )


def _without_outdated(
    store: Store, arm: str, rows: list[AnswerRow], problems: RowProblems
) -> list[AnswerRow]:
    """A file that is imported again still holds its answers to questions that have been amended since."""
    outdated = {
        (one.task_id, one.imported.respondent, one.candidate)
        for one in store.attempts(abandoned=True)
        if one.arm == arm and one.imported and one.task_version
    }
    kept = []
    for row in rows:
        if (row.task_id, row.imported.respondent, row.candidate) in outdated:
            problems.warn(
                row.place,
                "left out, as the answer given before its question was amended. If it was given again to the "
                "new question, put another number in a column named rollout",
            )
        else:
            kept.append(row)
    return kept


def _store_answers(
    store: Store, arm: str, new_tasks: Iterable[Task], rows: Sequence[AnswerRow]
) -> Counter[str]:
    for task in new_tasks:
        store.add_task(task)
    if arm not in store.arms():
        store.add_arm(Arm(name=arm, model=arm, label=arm, agent=IMPORTED))
    earlier = [one for one in (*store.attempts(), *store.attempts(abandoned=True)) if one.arm == arm]
    answers = [*(one.imported for one in earlier if one.imported), *(row.imported for row in rows)]
    first_spellings = {one.respondent[0]: one.rater for one in reversed(answers)}
    known = {one.imported.respondent: one.rollout for one in earlier if one.imported}
    numbers = rollout_numbers([row.imported for row in rows], known)
    counts: Counter[str] = Counter()
    for row in rows:
        place = arm, row.task_id, numbers[row.imported.respondent]
        attempt, rater = store.attempt_at(*place), first_spellings[row.imported.respondent[0]]
        if attempt and attempt.candidate == row.candidate:
            counts["unchanged"] += 1
        else:
            counts["replaced" if attempt else "added"] += 1
            attempt = store.add_attempt(*place).replace(
                status="no_answer" if row.candidate is None else "answered",
                detail="its answer was blank" if row.candidate is None else "",
                candidate=row.candidate,
                ended_at=time.time(),
            )
        store.update_attempt(attempt.replace(imported=row.imported.replace(rater=rater)))
    return counts


def rollout_numbers(
    answers: Iterable[ImportedAnswer], known: Mapping[Respondent, int]
) -> dict[Respondent, int]:
    """A rater is the same rollout at every task. Rollouts keep their numbers, unless they count from 0."""
    numbers = dict(known)
    new = list(dict.fromkeys(one.respondent for one in answers if one.respondent not in known))
    keep = all(rater is None and rollout for rater, rollout in (*known, *new))
    for respondent in sorted(new, key=lambda respondent: respondent[1]):
        numbers[respondent] = respondent[1] if keep else max(numbers.values(), default=0) + 1
    return numbers


def _ungraded(
    grader: Grader, tasks: Mapping[str, Task], answers: Iterable[tuple[str, str | None]]
) -> Iterator[tuple[str, str]]:
    return (
        (task_id, text)
        for task_id, text in answers
        if text and not grader.stored_verdict(tasks[task_id], text)
    )


async def _grade_all(session: RunSession) -> FatalError | None:
    """All of the run's answers that this judge has not seen, so that one judge scores every arm."""
    run, grader, present = load_run(session.store), session.grader, judge_of(session.store)
    answers = distinct_answers(run)
    to_do = list(_ungraded(grader, run.tasks, answers))
    if present not in (None, grader.name) and any(run.tasks[task_id].kind == "open" for task_id, _ in to_do):
        session.progress.note(
            f"{grader.name} takes the place of {present}, and grades every answer of the run."
        )

    async def grade(key: tuple[str, str]) -> None:
        await grader.grade(run.tasks[key[0]], key[1], answers[key])

    return await session.process_all(to_do, grade)
