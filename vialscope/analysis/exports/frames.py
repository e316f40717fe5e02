"""A run as pandas frames. Every column has a nullable type, so unknown is <NA> and never 0 or False."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, get_args, get_origin

import pandas as pd

from vialscope.analysis.behaviour.observing import with_behaviours
from vialscope.analysis.exports.rows import AttemptRow, AttemptTable, attempt_row, own_columns
from vialscope.analysis.metrics.arms import ArmReport, Counts
from vialscope.analysis.metrics.comparisons import Comparison
from vialscope.analysis.report.build import build_report
from vialscope.analysis.statistics import Interval
from vialscope.analysis.study import build_study
from vialscope.grader.failure_modes.schemes import mode_name
from vialscope.records import Call, FailureLabel, Record, RunData, Step, Task, Usage, Verdict
from vialscope.store.folder import is_live
from vialscope.store.results import read_run
from vialscope.store.store import Store

_INTERVAL: Any = Interval | None
_DTYPES: dict[Any, str] = {bool: "boolean", int: "Int64", float: "Float64", str: "string"}


def frames(store: Store, verdicts_by: str | None = None) -> dict[str, pd.DataFrame]:
    with store.transaction():
        run = with_behaviours(store, replace(read_run(store, verdicts_by), is_live=is_live(store.folder)))
        calls, verdicts = list(store.calls()), list(store.verdicts())
    report = build_report(build_study([run]))
    arms = _frame(ArmReport, report.arms, nested=["by_domain", "by_category"])
    tasks = _frame(Task, run.tasks.values(), nested=["choices", "tags", "other_answers", "evidence"])
    usage = _frame(Usage, [call.usage for call in calls])
    return {
        "attempts": attempts_frame(run),
        "calls": _frame(Call, calls, nested=["parameters"]).drop(columns="budget_usd").join(usage),
        "tasks": tasks.join(_own_frame(run.tasks.values(), own_columns(run, taken=tasks.columns))),
        "arms": arms.join(_frame(Counts, [arm.counts for arm in report.arms])),
        "comparisons": _frame(Comparison, report.comparisons, nested=["sent_differently"]),
        "verdicts": _frame(Verdict, verdicts, without=["count_error"]),
        "labels": _labels_frame(run),
    }


def attempts_frame(run: RunData, *, no_answers: bool = False) -> pd.DataFrame:
    table = AttemptTable(run, no_answers=no_answers)
    own = _own_frame((run.tasks[result.attempt.task_id] for result in run.results), table.own_columns)
    ours = _frame(AttemptRow, (attempt_row(run, result) for result in run.results))
    return ours[table.our_columns].join(own)


def _own_frame(tasks: Iterable[Task], names: Mapping[str, str]) -> pd.DataFrame:
    rows = [[task.extra_columns.get(header) for header in names] for task in tasks]
    return pd.DataFrame(rows, columns=list(names.values()), dtype="string")


def _labels_frame(run: RunData) -> pd.DataFrame:
    """Every label ever given to one of the run's attempts, oldest first."""
    attempts = {result.attempt.id: result.attempt for result in run.results}
    labels = [label for label in run.labels if label.attempt_id in attempts]
    texts = {
        "task_id": [attempts[label.attempt_id].task_id for label in labels],
        "arm": [attempts[label.attempt_id].arm for label in labels],
        "name": list(map(mode_name, labels)),
    }
    return _frame(FailureLabel, labels, without=["name"]).join(pd.DataFrame(texts, dtype="string"))


def steps_frame(store: Store) -> pd.DataFrame:
    places, steps = [], []
    for attempt in store.attempts():
        for number, step in enumerate(store.steps(attempt.id), 1):
            places.append((attempt.id, attempt.task_id, attempt.arm, number))
            steps.append(step)
    types = {"attempt_id": "string", "task_id": "string", "arm": "string", "step": "Int64"}
    lists = {
        "tool_calls": [[call.model_dump() for call in step.tool_calls] for step in steps],
        "images": [[str(store.blobs.path(one.rendered.blob)) for one in step.images] for step in steps],
    }
    parts = [
        pd.DataFrame(places, columns=list(types)).astype(types),
        _frame(Step, steps, without=["snapshot", "clock_s"]),
        pd.DataFrame({name: pd.Series(values, dtype=object) for name, values in lists.items()}),
    ]
    return pd.concat(parts, axis=1)


def _frame(
    record_type: type[Record],
    records: Iterable[Record | None],
    nested: Sequence[str] = (),
    without: Sequence[str] = (),
) -> pd.DataFrame:
    """A column for each plain field and two for each interval. Of the others, those in `nested` are kept."""
    rows = list(records)
    columns = {}
    for name, field in record_type.model_fields.items():
        values = [getattr(row, name, None) for row in rows]
        if field.exclude:
            continue
        if field.annotation == _INTERVAL:
            for end, suffix in enumerate(("low", "high")):
                columns[f"{name}_{suffix}"] = pd.Series(
                    [each and each[end] for each in values], dtype="Float64"
                )
        elif name in nested:
            columns[name] = pd.Series(values, dtype=object)
        elif name not in without and (dtype := _dtype(field.annotation)):
            columns[name] = pd.Series(values, dtype=dtype)
    return pd.DataFrame(columns)


def _dtype(annotation: Any) -> str | None:
    origin = get_origin(annotation)
    if origin is Literal:
        return "string"
    if origin in (None, tuple, list, dict):
        return _DTYPES.get(annotation)
    return _dtype(get_args(annotation)[0])  # of `X | None` or `Annotated[X, ...]`
