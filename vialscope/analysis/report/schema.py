"""What a report holds, which is its JSON (docs/output.md). Each part's record is in metrics/."""

from pydantic import Field

from vialscope.analysis.cost.money import Total
from vialscope.analysis.metrics.agreement import Agreement
from vialscope.analysis.metrics.arms import ArmReport
from vialscope.analysis.metrics.attribution import Attribution
from vialscope.analysis.metrics.blind_check import BlindCheck
from vialscope.analysis.metrics.comparisons import Comparison
from vialscope.analysis.metrics.error_split import ErrorSplit
from vialscope.analysis.metrics.frontier import Cheapest
from vialscope.analysis.metrics.suspects import SuspectReference
from vialscope.analysis.study import ClusterBy
from vialscope.records import Record


class RunReport(Record):
    run: str
    judge: str | None  # None where rules score every task
    user_verdicts: int  # attempts that a user's verdict scored
    total: Total
    spend: dict[str, Total] = Field(exclude=True)  # by purpose


class Note(Record):
    """Something that qualifies the figures."""

    kind: str
    text: str
    arm: str | None = None
    baseline: str | None = None


class Report(Record):
    arms: list[ArmReport]
    comparisons: list[Comparison]
    attribution: list[Attribution]
    cheapest: list[Cheapest]
    rivals: list[list[str]] = Field(exclude=True)  # the arms that were asked the same tasks
    error_split: list[ErrorSplit]
    notes: list[Note]
    suspect_references: list[SuspectReference]
    agreement: list[Agreement]
    blind_checks: list[BlindCheck]
    runs: list[RunReport]
    cluster: ClusterBy
    seed: int

    @property
    def is_complete(self) -> bool:
        return all(arm.complete for arm in self.arms)

    @property
    def ablations(self) -> list[Attribution]:
        """The attributions that say more than the comparison of `loop` with `direct`."""
        return [each for each in self.attribution if each.looking or each.tiles or each.voting]
