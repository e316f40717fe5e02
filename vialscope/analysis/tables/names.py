"""What tables and figures call a report's arms and comparisons."""

from collections import Counter

from vialscope.analysis.metrics.arms import ArmReport
from vialscope.analysis.metrics.comparisons import Comparison
from vialscope.analysis.report.schema import Report
from vialscope.analysis.study import BASE, display_name
from vialscope.analysis.tables.table import RowHeading
from vialscope.records import IMPORTED


class ArmNames:
    """No two are ever called the same. A row's name ends in * where an arm of it has unscored attempts."""

    def __init__(self, report: Report) -> None:
        self._arms = {arm.arm: arm for arm in report.arms}
        self._several_runs = len(report.runs) > 1
        self._uses = Counter((self.group(arm.arm), _role(arm)) for arm in report.arms)

    def full(self, arm: str) -> str:
        return display_name(arm, self._arms[arm].model)

    def group(self, arm: str) -> str:
        """Its model, and its run if there are several."""
        report = self._arms[arm]
        label = display_name(report.label, report.model)
        return f"{label}, in {report.run}" if self._several_runs else label

    def short(self, arm: str) -> str:
        """Enough to tell it from the others of its group."""
        report = self._arms[arm]
        if report.agent == IMPORTED:
            return IMPORTED
        role = _role(report)
        # A name of the user's own can't be told from the model and the agent, so it is kept.
        is_generated = arm.removeprefix(f"{report.run}/") == f"{report.label}:{role}"
        return role if is_generated and self._uses[self.group(arm), role] == 1 else arm

    def pair(self, arm: str, baseline: str) -> str:
        return f"{self.full(arm)} vs {self.as_baseline(baseline, arm)}"

    def incomplete_mark(self, *arms: str) -> str:
        return "" if all(self._arms[arm].complete for arm in arms) else " *"

    def of_arm(self, arm: str, item: str = "") -> RowHeading:
        suffix = self.incomplete_mark(arm) + (f", {item}" if item else "")
        return RowHeading(self.full(arm) + suffix, self.short(arm) + suffix, self.group(arm), arm, item=item)

    def of_comparison(self, comparison: Comparison) -> RowHeading:
        arm, baseline = comparison.arm, comparison.baseline
        suffix = f" vs {self.as_baseline(baseline, arm)}{self.incomplete_mark(arm, baseline)}"
        return RowHeading(self.full(arm) + suffix, self.short(arm) + suffix, self.group(arm), arm, baseline)

    def as_baseline(self, baseline: str, arm: str) -> str:
        return self.short(baseline) if self.group(arm) == self.group(baseline) else self.full(baseline)


def _role(arm: ArmReport) -> str:
    return arm.agent if arm.variant == BASE else f"{arm.agent}+{arm.variant}"
