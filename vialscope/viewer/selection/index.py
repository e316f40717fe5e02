"""The attempts and charges that a selection is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from vialscope.analysis.cost.money import add_up
from vialscope.analysis.study import Study, StudyArm
from vialscope.analysis.tables.table import Selection
from vialscope.records import Result
from vialscope.store.results import Charge

ArmResult = tuple[StudyArm, Result]
SOLVER_PURPOSES = ("scored", "unscored", "abandoned")


@dataclass(frozen=True)
class AttemptIndex:
    """A study, with the parts of its runs that only the audit counts."""

    study: Study
    abandoned: Sequence[ArmResult]
    charges: Mapping[str, Mapping[str | None, Mapping[str, Charge]]]  # by run, attempt id and role

    def arms(self, selection: Selection) -> list[StudyArm]:
        if selection.run is None:
            return [self.study.arm(selection.arm)] if selection.arm else list(self.study.arms.values())
        of_run = (arm for arm in self.study.arms.values() if arm.run_name == selection.run)
        return [arm for arm in of_run if selection.arm in (None, arm.arm.name)]

    def charge(self, selection: Selection, run: str, attempt_id: str | None) -> Charge:
        """The calls that the selection counts: the solver's, unless it is of another purpose's spend."""
        is_of_ledger = selection.subset in ("spend", "retried") and selection.value not in SOLVER_PURPOSES
        role = selection.value if is_of_ledger else "solver"
        by_role = self.charges.get(run, {}).get(attempt_id, {})
        counted = [charge for name, charge in by_role.items() if role in (name, "total")]
        if len(counted) == 1:
            return counted[0]
        return Charge(add_up(each.spend for each in counted), sum(each.retries for each in counted))


def task_answer(result: Result) -> tuple[str, str]:
    return result.attempt.task_id, result.attempt.candidate or ""
