"""The runs at one moment, arranged so that any page can be made from it quickly."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

from vialscope.analysis.behaviour.observing import with_behaviours
from vialscope.analysis.cost.money import add_up
from vialscope.analysis.report.build import build_report
from vialscope.analysis.report.schema import Report
from vialscope.analysis.study import Study, StudyArm, TaskResults, build_study
from vialscope.analysis.tables.names import ArmNames
from vialscope.analysis.tables.report import report_blocks
from vialscope.analysis.tables.table import Block
from vialscope.records import USER, Result, Spend, Task
from vialscope.store.folder import open_run
from vialscope.store.results import Charge, charges_by_attempt, load_result, read_run
from vialscope.store.store import Store
from vialscope.viewer.state.attempt_states import ArmResult, State, state_of
from vialscope.viewer.urls import anchor

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")

_MAX_CACHED = 8
_NO_CHARGE = Charge(Spend(), 0)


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


@dataclass(frozen=True, eq=False)
class GridRow:
    """A task, with the attempts of every arm that had it. Runs share a row where the task is the same."""

    run: str  # the first that has it
    task: Task
    by_arm: dict[StudyArm, TaskResults]

    @property
    def anchor(self) -> str:
        return anchor("task", self.run, self.task.id)

    @property
    def attempts(self) -> list[ArmResult]:
        return [ArmResult(arm, each) for arm, rollouts in self.by_arm.items() for each in rollouts.results]


@dataclass(frozen=True)
class RunSnapshot:
    study: Study
    report: Report
    blocks: list[Block]
    rows: list[GridRow]
    row_numbers: dict[tuple[str, str], int]  # by run and task id
    abandoned: list[ArmResult]  # which the study leaves out
    charges: dict[str, dict[str | None, dict[str, Charge]]]  # by run, attempt id and role
    _cache: dict[Hashable, Any] = field(default_factory=dict)

    def cached(self, make: "Callable[[RunSnapshot, K], T]", key: K) -> T:
        """For work on every attempt. A live run's page asks each second, many times for one snapshot."""
        if (make, key) not in self._cache:
            if len(self._cache) >= _MAX_CACHED:
                del self._cache[next(iter(self._cache))]
            self._cache[make, key] = make(self, key)
        return cast(T, self._cache[make, key])

    @cached_property
    def names(self) -> ArmNames:
        return ArmNames(self.report)

    @cached_property
    def states(self) -> Counter[State]:
        runs = self.study.runs.values()
        return Counter(state_of(result, run.is_live) for run in runs for result in run.results)

    def attempts_at(self, run: str, task_id: str) -> list[ArmResult]:
        """In every run that has the same task."""
        number = self.row_numbers.get((run, task_id))
        return [] if number is None else self.rows[number].attempts

    def arm_name(self, run: str, arm: str) -> str:
        """The study's name for an arm of a run."""
        arms = self.study.arms.values()
        return next((each.name for each in arms if (each.run_name, each.arm.name) == (run, arm)), arm)

    def charge(self, role: str, run: str, attempt_id: str | None) -> Charge:
        """The role "total" is all of them, and the id None is the calls outside any attempt."""
        by_role = self.charges.get(run, {}).get(attempt_id, {})
        if role != "total":
            return by_role.get(role, _NO_CHARGE)
        charges = list(by_role.values())
        if len(charges) == 1:
            return charges[0]
        return Charge(add_up(each.spend for each in charges), sum(each.retries for each in charges))


def take_snapshot(folders: Mapping[str, Path], live: Collection[str], options: ViewOptions) -> RunSnapshot:
    runs, charges = [], {}
    abandoned: list[tuple[str, Result]] = []
    for name, folder in folders.items():
        with open_run(folder) as store, store.transaction():
            run = with_behaviours(store, read_run(store, options.verdicts_in(store)))
            runs.append(replace(run, name=name, is_live=name in live))
            charges[name] = charges_by_attempt(store)
            abandoned += [(name, load_result(store, each.id)) for each in store.attempts(abandoned=True)]
    study = build_study(runs)
    report = build_report(study, also_compare=options.compare)
    rows = _task_rows(study)
    arms = {(arm.run_name, arm.arm.name): arm for arm in study.arms.values()}
    return RunSnapshot(
        study,
        report,
        report_blocks(report),
        rows,
        {(arm.run_name, row.task.id): number for number, row in enumerate(rows) for arm in row.by_arm},
        [ArmResult(arms[run, result.attempt.arm], result) for run, result in abandoned],
        charges,
    )


def _task_rows(study: Study) -> list[GridRow]:
    rows: dict[int, GridRow] = {}
    for arm in study.arms.values():
        for key, rollouts in arm.tasks.items():
            rows.setdefault(key, GridRow(arm.run_name, rollouts.task, {})).by_arm[arm] = rollouts
    return [rows[key] for key in sorted(rows)]
