"""The runs at one moment, arranged so that any page can be made from it quickly."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from vialscope.analysis.behaviour.observing import with_behaviours
from vialscope.analysis.report.build import report_on
from vialscope.analysis.report.schema import Report
from vialscope.analysis.study import Rollouts, Study, StudyArm, arrange
from vialscope.analysis.tables.names import ArmNames
from vialscope.analysis.tables.report import report_blocks
from vialscope.analysis.tables.table import Block
from vialscope.records import USER, Result, Task
from vialscope.store.folder import open_run
from vialscope.store.results import charges_by_attempt, load_result, read_run
from vialscope.store.store import Store
from vialscope.viewer.selection.index import ArmResult, AttemptIndex
from vialscope.viewer.urls import anchor


@dataclass(frozen=True)
class ViewOptions:
    compare: Sequence[str] = ()  # each "ARM,BASELINE"
    verdicts: str | None = None  # another judge, or USER

    def verdicts_in(self, store: Store) -> str | None:
        """A run with none of the user's verdicts yet is no fault: the viewer is where they are given."""
        has_any = store.query(
            "SELECT 1 FROM verdicts WHERE judge = ? AND superseded IS NULL", USER
        ).fetchone()
        return None if self.verdicts == USER and not has_any else self.verdicts


@dataclass(frozen=True)
class TaskRow:
    """A task, with the attempts of every arm that had it. Runs share a row where the task is the same."""

    run: str  # the first that has it
    task: Task
    by_arm: dict[StudyArm, Rollouts]

    @property
    def anchor(self) -> str:
        return anchor("task", self.run, self.task.id)

    @property
    def attempts(self) -> list[ArmResult]:
        return [(arm, result) for arm, rollouts in self.by_arm.items() for result in rollouts.results]


@dataclass(frozen=True)
class RunSnapshot:
    study: Study
    report: Report
    blocks: list[Block]
    rows: list[TaskRow]
    places: dict[tuple[str, str], int]  # in `rows`, by run and task id
    index: AttemptIndex

    @cached_property
    def attempts(self) -> list[ArmResult]:
        """Task by task, as the grid has them."""
        return [found for row in self.rows for found in row.attempts]

    @cached_property
    def names(self) -> ArmNames:
        return ArmNames(self.report)

    def arm_name(self, run: str, arm: str) -> str:
        """The study's name for an arm of a run."""
        names = (
            each.name for each in self.study.arms.values() if (each.run_name, each.arm.name) == (run, arm)
        )
        return next(names, arm)


def take_snapshot(folders: Mapping[str, Path], live: Collection[str], options: ViewOptions) -> RunSnapshot:
    runs, charges = [], {}
    set_aside: list[tuple[str, Result]] = []
    for name, folder in folders.items():
        with open_run(folder) as store, store.transaction():
            verdicts = options.verdicts_in(store)
            runs.append(
                replace(with_behaviours(store, read_run(store, verdicts)), name=name, is_live=name in live)
            )
            charges[name] = charges_by_attempt(store)
            set_aside += [(name, load_result(store, each.id)) for each in store.attempts(abandoned=True)]
    study = arrange(runs)
    by_key: dict[int, TaskRow] = {}
    for arm in study.arms.values():
        for key, rollouts in arm.tasks.items():
            by_key.setdefault(key, TaskRow(arm.run_name, rollouts.task, {})).by_arm[arm] = rollouts
    rows = [by_key[key] for key in sorted(by_key)]
    places = {(arm.run_name, row.task.id): place for place, row in enumerate(rows) for arm in row.by_arm}
    arms = {(arm.run_name, arm.arm.name): arm for arm in study.arms.values()}
    abandoned = [(arms[run, result.attempt.arm], result) for run, result in set_aside]
    report = report_on(study, also_compare=[study.pair_named(text) for text in options.compare])
    return RunSnapshot(
        study, report, report_blocks(report), rows, places, AttemptIndex(study, abandoned, charges)
    )
