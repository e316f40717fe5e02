"""`--no-answers`: a run, a report and a trajectory without anything that gives an answer away.

Whatever a model, a judge or a provider wrote goes, since any of it may quote an answer. A name of the user's
own goes where it spells out its task's answer, as the id `neutrophil-07` does.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from vialscope.analysis.report.schema import Note, Report
from vialscope.records import Call, Result, RunData, Step, Task, ToolCall, Verdict
from vialscope.tasks.identity import has_generated_id

WITHHELD = "(withheld)"
_LONGEST_BY_CHANCE = 3  # characters
# A model can call a tool by any name, so only those that we know of are kept.
_TOOL_NAMES = {"bash", "view_image", "exec", "exec_command", "apply_patch", "read", "write", "edit"}


def redact_runs(runs: Sequence[RunData], keep_columns: Sequence[str] = ()) -> list[RunData]:
    """References and candidates stay for the figures' sake. `redact_report` or the export drops them."""
    tasks = [task for run in runs for task in run.tasks.values()]
    # A generated id is made without the answer, and runs are paired by knowing one when they see it.
    named = [task for task in tasks if not has_generated_id(task)]
    ids: dict[str | None, str] = {task.id: task.id for task in tasks}
    ids |= _aliases(named, lambda task: task.id, "task", always=any(map(_id_hints_at_answer, named)))
    domains = _aliases(tasks, lambda task: task.domain, "domain")
    categories = _aliases(tasks, lambda task: task.category, "category")
    sources = _aliases(tasks, lambda task: task.source, "source", always=True)
    columns = {name: _aliases(tasks, _column(name), name) for name in keep_columns}

    def redact_task(task: Task) -> Task:
        return task.replace(
            id=ids[task.id],
            domain=domains.get(task.domain),
            category=categories.get(task.category),
            source=sources.get(task.source),
            extra_columns={
                name: columns[name][text]
                for name, text in task.extra_columns.items()
                if name in columns and text
            },
        )

    def redact_result(result: Result) -> Result:
        attempt = result.attempt.model_copy(update={"task_id": ids[result.attempt.task_id]})
        if not (attempt.is_unfinished or attempt.is_waiting):  # the detail marks those states
            attempt = attempt.model_copy(update={"detail": WITHHELD})
        return replace(result, attempt=attempt, judge_failure=result.judge_failure and WITHHELD)

    def redact_verdicts(
        run: RunData, given: dict[tuple[str, str], Verdict]
    ) -> dict[tuple[str, str], Verdict]:
        return {
            (ids[task_id], candidate): verdict.model_copy(update={"task_id": ids[task_id]})
            for (task_id, candidate), verdict in given.items()
            if task_id in run.tasks
        }

    return [
        replace(
            run,
            tasks={ids[task.id]: redact_task(task) for task in run.tasks.values()},
            results=[redact_result(result) for result in run.results],
            verdicts={judge: redact_verdicts(run, given) for judge, given in run.verdicts.items()},
            amendments=[one.replace(reason=one.reason and WITHHELD) for one in run.amendments],
            task_versions={},
            blind_verdicts=redact_verdicts(run, run.blind_verdicts),
        )
        for run in runs
    ]


def redact_report(report: Report) -> Report:
    """Of a report on redacted runs."""
    quotes = dict.fromkeys(("reference", "candidate", "reasoning", "other_reasoning"))
    agreement = [
        each.replace(disagreements=[one.replace(**quotes) for one in each.disagreements])
        for each in report.agreement
    ]
    note = Note(
        kind="no_answers", text="Answers are left out, with all text and names that could give them away."
    )
    return report.replace(agreement=agreement, suspect_references=[], notes=[*report.notes, note])


def redact_steps(steps: Sequence[Step], task: Task) -> list[Step]:
    """Only the shape of a trajectory is left. Images go too, since an agent can draw its answer on one."""
    call_ids = _numbered((call.id for step in steps for call in step.tool_calls), "call")
    threads = _numbered((step.thread for step in steps if step.thread != "main"), "thread")
    prompt = next((step for step in steps if step.kind == "user"), None)
    return [
        Step(
            kind=step.kind,
            at=step.at,
            thread=threads.get(step.thread, step.thread),
            text=shareable_question(task) if step is prompt else WITHHELD,
            tool_calls=tuple(
                ToolCall(
                    id=call_ids[call.id],
                    name=call.name if call.name.lower() in _TOOL_NAMES else WITHHELD,
                    arguments="{}",
                )
                for call in step.tool_calls
            ),
            call_id=step.call_id,
            tool_call_id=call_ids.get(step.tool_call_id),
            failed=step.failed,
            seconds=step.seconds,
        )
        for step in steps
    ]


def redact_call(call: Call) -> Call:
    return call.model_copy(update={"error": call.error and WITHHELD})


def shareable_question(task: Task) -> str:
    return WITHHELD if _spells_out(task.question, task) else task.question


def _column(name: str) -> Callable[[Task], str | None]:
    return lambda task: task.extra_columns.get(name)


def _aliases(
    tasks: Sequence[Task], name_of: Callable[[Task], str | None], noun: str, *, always: bool = False
) -> dict[str | None, str]:
    """All the names or none are replaced, since a single replaced name would be a hint."""
    named = [(name, task) for task in tasks if (name := name_of(task))]
    # A letter or a small number turns up in one name by chance, but not in most.
    short = [(name, task) for name, task in named if len(task.answer) <= _LONGEST_BY_CHANCE]
    matches = sum(_tokens(task.answer) in _tokens(name) for name, task in short)
    if always or 2 * matches > max(len(short), 2) or any(_spells_out(name, task) for name, task in named):
        return _numbered((name for name, _ in named), noun)
    return {name: name for name, _ in named}


def _numbered(names: Iterable[str], noun: str) -> dict[str | None, str]:
    return {name: f"{noun}-{number}" for number, name in enumerate(dict.fromkeys(names), 1)}


def _id_hints_at_answer(task: Task) -> bool:
    """Ids often come from file names, such as `leafRust07` or `rust_07` for the answer `leaf rust`."""
    words = (word for answer in task.accepted_answers for word in _tokens(answer).split())
    return any(
        len(word) > _LONGEST_BY_CHANCE and word in task.id.casefold() for word in words if word != "task"
    )


def _spells_out(text: str, task: Task) -> bool:
    answers = (_tokens(answer) for answer in task.accepted_answers)
    return any(
        len(answer.strip()) > (3 if answer.strip().isdigit() else 2) and answer in _tokens(text)
        for answer in answers
    )


def _tokens(text: str) -> str:
    words = re.findall(r"[^\W\d_]+|\d+", text.casefold())
    return f" {' '.join(word.removesuffix('s') or word for word in words)} "
