"""A run as pandas frames. Every column has a nullable type, so unknown is <NA> and never 0 or False."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, get_args, get_origin

import pandas as pd

from vialscope.analysis.exports.rows import AttemptRow, attempt_rows
from vialscope.analysis.report.build import build_report
from vialscope.analysis.report.schema import ArmReport, Comparison, Counts
from vialscope.analysis.statistics import Interval
from vialscope.records import Call, Record, RunData, Task, Usage, Verdict
from vialscope.store.results import read_run
from vialscope.store.store import Store

_INTERVAL: Any = Interval | None
_DTYPES: dict[Any, str] = {bool: "boolean", int: "Int64", float: "Float64", str: "string"}


def frames(store: Store) -> dict[str, pd.DataFrame]:
    with store.transaction():
        run, calls, verdicts = read_run(store), list(store.calls()), list(store.verdicts())
    report = build_report([run])
    arms = _frame(ArmReport, report.arms, whole=["by_domain", "by_category"])
    usage = _frame(Usage, [call.usage for call in calls])
    return {
        "attempts": attempts_frame(run),
        "calls": _frame(Call, calls, whole=["parameters"]).drop(columns="budget_usd").join(usage),
        "tasks": _frame(Task, run.tasks.values(), whole=["choices", "tags"]),
        "arms": arms.join(_frame(Counts, [arm.counts for arm in report.arms])),
        "comparisons": _frame(Comparison, report.comparisons, whole=["sent_differently"]),
        "verdicts": _frame(Verdict, verdicts, without=["count_error"]),
    }


def attempts_frame(run: RunData) -> pd.DataFrame:
    return _frame(AttemptRow, attempt_rows(run))


def _frame(
    shape: type[Record],
    records: Iterable[Record | None],
    whole: Sequence[str] = (),
    without: Sequence[str] = (),
) -> pd.DataFrame:
    """A column for each plain field and two for each interval. Of other fields, those in `whole` are kept."""
    rows = list(records)
    columns = {}
    for name, field in shape.model_fields.items():
        values = [getattr(row, name, None) for row in rows]
        if field.exclude:
            continue
        if field.annotation == _INTERVAL:
            for end, suffix in enumerate(("low", "high")):
                columns[f"{name}_{suffix}"] = pd.Series(
                    [each and each[end] for each in values], dtype="Float64"
                )
        elif name in whole:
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
