"""The runs that a report is on: read from their folders, priced again and narrowed to some tasks."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from vialscope.analysis.behaviour.observing import with_behaviours
from vialscope.analysis.report.schema import Note
from vialscope.analysis.study import restrict_to_tasks, unique_names
from vialscope.errors import InputError
from vialscope.formatting import counted
from vialscope.records import RunData
from vialscope.store.folder import is_live, open_runs
from vialscope.store.results import load_run, read_run
from vialscope.store.store import Store


def load_for_report(
    folders: Sequence[Path],
    verdicts: str | None,
    prices: Path | None,
    task_ids: Sequence[str],
    domains: Sequence[str],
) -> tuple[list[RunData], list[Note]]:
    """The notes say how the runs differ from what their folders hold."""
    with open_runs(folders) as stores:
        if prices:
            runs, notes = _repriced(stores, verdicts, prices)
        else:
            runs, notes = [with_behaviours(store, load_run(store, verdicts)) for store in stores], []
    _refuse_shared_attempts(runs)
    if task_ids or domains:
        before = _count_tasks(runs)
        runs = restrict_to_tasks(runs, task_ids, domains)
        text = f"Only {_count_tasks(runs):,} of the {before:,} tasks are reported."
        notes.append(Note(kind="task_subset", text=text))
    return runs, notes


def _repriced(
    stores: Sequence[Store], verdicts: str | None, prices: Path
) -> tuple[list[RunData], list[Note]]:
    # Imported here, since a report without --prices needs neither and they are slow to load.
    from vialscope.analysis.cost.repricing import new_prices, repriced_run
    from vialscope.models.metering.prices import read_prices

    changed, runs = new_prices(read_prices(prices), stores), []
    for store in stores:
        with store.transaction():
            run = with_behaviours(store, replace(read_run(store, verdicts), is_live=is_live(store.folder)))
            runs.append(repriced_run(run, store.calls(), changed))
    text = f"Priced again: {', '.join(changed)}. The run folder keeps its own prices."
    return runs, [Note(kind="repriced", text=text)] if changed else []


def _count_tasks(runs: Sequence[RunData]) -> int:
    return len({task_id for run in runs for task_id in run.tasks})


def _refuse_shared_attempts(runs: Sequence[RunData]) -> None:
    """They would pass for further arms, which multiplies the comparisons and the spend.

    A task is known by its question, since an amendment can change its id in one copy.
    """
    started = {
        name: {
            (one.arm, run.tasks[one.task_id].question, one.started_at, one.candidate)
            for each in run.results
            if (one := each.attempt).started_at
        }
        for name, run in zip(unique_names(run.name for run in runs), runs, strict=True)
    }
    shared = [
        f"  {first} and {second} share {counted(len(both), 'attempt')}"
        for first, second in combinations(started, 2)
        if (both := started[first] & started[second])
    ]
    if shared:
        advice = (
            "Report a merged run without the runs that it was made from. "
            "If one folder began as a copy of another, `vialscope merge` them first."
        )
        raise InputError("\n".join(["the report would count attempts twice:", *shared, advice]))
