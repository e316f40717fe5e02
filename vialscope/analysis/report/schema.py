"""What a report holds. These records are its JSON (docs/output.md), less the fields that only tables use."""

from typing import Literal

from pydantic import Field

from vialscope.analysis.cost.money import Total
from vialscope.analysis.statistics import Interval
from vialscope.analysis.study import ClusterBy
from vialscope.formatting import Bound
from vialscope.records import Record

Policy = Literal["disagree", "low_confidence", "either"]


class PassRate(Record):
    k: int
    tasks: int  # those with at least k scored rollouts
    pass_any: float | None
    pass_all: float | None


class Counts(Record):
    """Attempts, by what qualifies the arm's figures."""

    no_response: int
    no_answer: int
    invalid: int
    limit: int
    error: int
    ungraded: int


class ChoiceScores(Record):
    tasks: int
    micro: float
    macro_category: float
    macro_class: float
    by_category: dict[str, float]


class ChoiceBaselines(Record):
    chance: ChoiceScores
    most_frequent: ChoiceScores


class CountScores(Record):
    attempts: int
    failures: int  # gave no readable count, so they are wrong, and outside MAE and RMSE
    accuracy: float
    mae: float | None
    rmse: float | None


class GridScores(Record):
    """Of the same boxes, read in thousandths of the image."""

    y_first: bool
    mean_iou: float
    map50: float


class BoxScores(Record):
    attempts: int
    failures: int  # gave no readable box, so their IoU is 0
    mean_iou: float | None  # None where the user has disputed every reference
    map50: float
    grid: GridScores | None  # only where the arm's boxes fit the grid clearly better than pixels


class RuleScores(Record):
    """Of the questions that rules score. `by_category` has the same, for one category each."""

    choice: ChoiceScores | None
    choice_baselines: ChoiceBaselines | None
    count: CountScores | None
    count_most_frequent: CountScores | None
    count_by_category: dict[str, CountScores]
    box: BoxScores | None
    box_by_category: dict[str, BoxScores]


class Confidence(Record):
    unstated: int
    low_attempts: int
    low_accuracy: float | None  # of those at 3 or less
    high_attempts: int
    high_accuracy: float | None
    high_share: float | None
    too_few: bool

    @property
    def stated(self) -> int:
        return self.low_attempts + self.high_attempts


class FailureModes(Record):
    """Model-labelled."""

    scheme: str
    classifiers: list[str]
    wrong_tasks: int  # with a wrong attempt, labelled or not
    counts: dict[str, int]
    names: dict[str, str] = Field(exclude=True)  # of a user's own codes
    with_images: int = Field(exclude=True)

    @property
    def labelled(self) -> int:
        return sum(self.counts.values())


class BehaviourAssociation(Record):
    """The last five are over the tasks that have scored rollouts both with and without the behaviour."""

    behaviour: str
    attempts: int  # the scored ones that showed it
    unknown: int
    tasks: int
    accuracy_with: float | None
    accuracy_without: float | None
    delta: float | None
    ci95: Interval | None
    p_value: float | None


class EvidenceViewed(Record):
    """Of the scored attempts at tasks that have evidence."""

    attempts: int
    unknown: int
    mean: float | None
    at_least: float  # with the unknown ones, at what they are known to have seen
    when_right: float | None
    when_wrong: float | None


class CostCap(Record):
    cap_usd: float
    accuracy: float
    cost_per_attempt: float
    stopped: int


class ArmReport(Record):
    arm: str
    run: str
    label: str
    model: str
    agent: str
    variant: str
    tasks: int
    clusters: int
    rollouts: int
    attempts: int
    scored: int
    right: int
    complete: bool
    accuracy: float | None
    accuracy_all_wrong: float | None
    accuracy_all_right: float | None
    ci95: Interval | None
    ci95_rerun: Interval | None
    ci95_one_rollout: Interval | None
    pass_any: float | None
    pass_all: float | None
    pass_at: list[PassRate]
    tokens_per_attempt: float | None
    output_tokens_per_attempt: float | None
    tokens_bound: Bound | None
    cost_per_attempt: float | None
    cost_bound: Bound | None
    on_frontier: bool | None = None
    by_domain: dict[str, float | None]
    domain_tasks: dict[str, int] = Field(exclude=True)
    by_category: dict[str, float | None]
    by_column: dict[str, dict[str, float | None]]
    counts: Counts
    mae: float | None
    rmse: float | None
    mean_iou: float | None
    map50: float | None
    rules: RuleScores
    confidence: Confidence | None
    failure_modes: list[FailureModes]
    behaviours: list[BehaviourAssociation]
    evidence_viewed: EvidenceViewed | None
    cost_caps: list[CostCap]

    @property
    def pass_subset(self) -> int | None:
        """The tasks that `pass_any` and `pass_all` cover, where the accuracy covers more."""
        if self.pass_at and 0 < self.pass_at[-1].tasks < self.pass_at[0].tasks:
            return self.pass_at[-1].tasks
        return None


class Outcomes(Record):
    """Task ids, by the majority of their rollouts in each arm."""

    right_both: list[str]
    rescued: list[str]
    broken: list[str]
    wrong_both: list[str]
    tied: list[str]  # an arm had as many rollouts right as wrong


class OutcomeShares(Record):
    """Of the tasks, each split by its two accuracies. Rescued less broken is the difference in accuracy."""

    right_both: float
    rescued: float
    broken: float
    wrong_both: float


class Routing(Record):
    policy: Policy
    accuracy: float
    escalated: float
    cost_per_task: float | None
    cost_bound: Bound | None


class Comparison(Record):
    """Every figure is over the tasks that both arms have scored."""

    arm: str
    baseline: str
    kind: Literal["tools", "no_tools", "variant", "other"] = Field(exclude=True)
    tasks: int
    accuracy: float | None = None
    baseline_accuracy: float | None = None
    delta: float | None = None
    ci95: Interval | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    detectable_delta: float | None = None
    tokens_per_attempt: float | None = Field(default=None, exclude=True)
    tokens_bound: Bound | None = Field(default=None, exclude=True)
    baseline_tokens_per_attempt: float | None = Field(default=None, exclude=True)
    baseline_tokens_bound: Bound | None = Field(default=None, exclude=True)
    token_ratio: float | None = None
    token_ratio_bound: Bound | None = None
    cost_per_attempt: float | None = Field(default=None, exclude=True)
    cost_bound: Bound | None = Field(default=None, exclude=True)
    baseline_cost_per_attempt: float | None = Field(default=None, exclude=True)
    baseline_cost_bound: Bound | None = Field(default=None, exclude=True)
    cost_ratio: float | None = None
    cost_ratio_bound: Bound | None = None
    sent_differently: list[str] = []
    outcomes: Outcomes
    outcome_shares: OutcomeShares | None = None
    routing: list[Routing] = []


class Effect(Record):
    delta: float
    ci95: Interval
    p_value: float | None  # None for a share, which is not tested against zero


class ErrorSplit(Record):
    """Shares of the tasks that the arm and its variants have all scored. None where a variant is missing."""

    arm: str
    evidence_arm: str | None = Field(exclude=True)
    readings_arm: str | None = Field(exclude=True)
    tasks: int
    errors: Effect
    finding: Effect | None
    reading: Effect | None
    seeing: Effect | None  # finding and reading together
    reasoning: Effect | None


class VotingEffect(Effect):
    rollouts: int
    # Against `loop`, whose cost a vote is meant to match.
    cost_ratio: float | None
    cost_ratio_bound: Bound | None
    token_ratio: float | None
    token_ratio_bound: Bound | None


class Effects(Record):
    """Against `direct`. `looking` and `computing` add up to `gain`."""

    gain: Effect | None = None
    looking: Effect | None = None
    computing: Effect | None = None
    tiles: Effect | None = None
    voting: Effect | None = None
    tasks: dict[str, int] = {}  # by effect


class Attribution(Effects):
    label: str
    arms: dict[str, str] = {}  # by agent
    voting: VotingEffect | None = None
    by_domain: dict[str, Effects] = {}


class Cheapest(Record):
    """Among arms with the same tasks, the cheapest whose accuracy can't be told from the best."""

    arm: str
    best: str
    difference: Effect | None  # None where the arm is the best
    cost_ratio: float | None


class SuspectReference(Record):
    run: str
    task_id: str
    reference: str
    answer: str  # the other one, on which the arms agree
    attempts: int  # that gave it
    scored: int


class Disagreement(Record):
    task_id: str
    reference: str | None  # the four texts are None with --no-answers
    candidate: str | None
    attempts: list[str]
    correct: bool  # by the report's judge; the other said the opposite
    reasoning: str | None
    other_reasoning: str | None


class Agreement(Record):
    run: str
    judge: str
    other: str
    answers: int  # distinct pairs of task and candidate that both judged
    agreement: float
    kappa: float | None
    disagreements: list[Disagreement]


class BlindStratum(Record):
    answers: int  # distinct pairs of task and candidate
    checked: int
    overturned: int


class CorrectedAccuracy(Record):
    arm: str
    checked: int  # of its own answers
    judge_accuracy: float
    corrected: float | None = None  # None while a stratum of its answers has none checked
    ci95_judge: Interval | None = None  # for these very attempts
    ci95: Interval | None = None  # for other tasks like these


class BlindCheck(Record):
    run: str
    judge: str
    judged_right: BlindStratum
    judged_wrong: BlindStratum
    not_counted: int  # blind verdicts beyond a gap in the sample
    agreement: float | None
    ci95: Interval | None
    arms: list[CorrectedAccuracy]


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
