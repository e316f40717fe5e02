"""The cells and row names that tables are built from."""

from collections import Counter
from collections.abc import Iterable

from vialscope import formatting
from vialscope.analysis.report.schema import ArmReport, Comparison, Report
from vialscope.analysis.study import BASE, marked
from vialscope.analysis.tables.table import Cell, RowHeading, Selection
from vialscope.formatting import Bound
from vialscope.records import IMPORTED

BLANK = Cell(formatting.NOT_APPLICABLE)


def rate(value: float | None, behind: Selection | None = None) -> Cell:
    return BLANK if value is None else Cell(formatting.percent(value), value, behind=behind)


def count(value: int | None, behind: Selection | None = None, bound: Bound | None = None) -> Cell:
    return Cell(formatting.whole(value, bound), value, bound=bound, behind=behind)


def number(value: float | None, behind: Selection | None = None, places: int = 2) -> Cell:
    return BLANK if value is None else Cell(formatting.decimal(value, places), value, behind=behind)


def tokens(value: float | None, bound: Bound | None, behind: Selection | None = None) -> Cell:
    return Cell(formatting.tokens(value, bound), value, bound=bound, behind=behind)


def dollars(value: float | None, bound: Bound | None, behind: Selection | None = None) -> Cell:
    return Cell(formatting.dollars(value, bound), value, bound=bound, behind=behind)


def times(value: float | None, bound: Bound | None, behind: Selection | None = None) -> Cell:
    return Cell(formatting.times(value, bound), value, bound=bound, behind=behind)


def words(text: str, behind: Selection | None = None) -> Cell:
    return Cell(text, text, behind=behind)


def bounds_key(cells: Iterable[Cell]) -> str:
    """A caption's explanation of the signs that these cells use."""
    meanings = {"≥": "≥ at least", "≤": "≤ at most", "~": "~ could be either side"}
    signs = {formatting.SIGNS[cell.bound] for cell in cells if cell.value is not None}
    used = [meaning for sign, meaning in meanings.items() if sign in signs]
    return f" {', '.join(used)}: some calls' usage or price is unknown." if used else ""


class ArmNames:
    """How a report's arms and comparisons are called. No two are ever called the same."""

    def __init__(self, report: Report) -> None:
        self._arms = {arm.arm: arm for arm in report.arms}
        self._several_runs = len(report.runs) > 1
        self._uses = Counter((self._group(arm), self._role(arm)) for arm in report.arms)

    def full(self, arm: str) -> str:
        return marked(arm, self._arms[arm].model)

    def short(self, arm: str) -> str:
        report = self._arms[arm]
        role = self._role(report)
        # A name of the user's own can't be told from the model and the agent, so it is kept.
        made_up = arm.removeprefix(f"{report.run}/") == f"{report.label}:{role}"
        if report.agent == IMPORTED:
            return IMPORTED
        return role if made_up and self._uses[self._group(report), role] == 1 else arm

    def of_arm(self, arm: str, item: str = "") -> RowHeading:
        mark = "" if self._arms[arm].complete else " *"
        suffix = f"{mark}, {item}" if item else mark
        group = self._group(self._arms[arm])
        return RowHeading(self.full(arm) + suffix, self.short(arm) + suffix, group, arm=arm, item=item)

    def _share_a_model(self, arm: str, other: str) -> bool:
        """In one run."""
        return self._group(self._arms[arm]) == self._group(self._arms[other])

    def pair(self, arm: str, baseline: str) -> str:
        return f"{self.full(arm)} vs {self.as_baseline(baseline, arm)}"

    def as_baseline(self, baseline: str, arm: str) -> str:
        return self.short(baseline) if self._share_a_model(arm, baseline) else self.full(baseline)

    def of_comparison(self, comparison: Comparison, item: str = "") -> RowHeading:
        ours, theirs = self._arms[comparison.arm], self._arms[comparison.baseline]
        mark = "" if ours.complete and theirs.complete else " *"
        suffix = f"{mark}, {item}" if item else mark
        name = self.pair(ours.arm, theirs.arm) + suffix
        short = f"{self.short(ours.arm)} vs {self.as_baseline(theirs.arm, ours.arm)}{suffix}"
        return RowHeading(name, short, self._group(ours), ours.arm, theirs.arm, item)

    def _group(self, arm: ArmReport) -> str:
        label = marked(arm.label, arm.model)
        return f"{label}, in {arm.run}" if self._several_runs else label

    @staticmethod
    def _role(arm: ArmReport) -> str:
        return arm.agent if arm.variant == BASE else f"{arm.agent}+{arm.variant}"
