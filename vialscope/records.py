"""What a run is made of: frozen records with no I/O. Stored as JSON, so a new field needs a default."""

import unicodedata
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue

Kind = Literal["open", "choice", "count", "box"]
Status = Literal["answered", "no_answer", "no_response", "limit", "error"]
LimitName = Literal["turns", "context", "cost", "time"]
Role = Literal["solver", "fork", "judge", "classifier", "preflight"]
Outcome = Literal["in_flight", "ok", "empty", "refused", "malformed", "rate_limited", "failed", "cut_off"]
Rectangle = tuple[int, int, int, int]  # x1, y1, x2, y2 in pixels
Respondent = tuple[str | None, int]  # a rater and a rollout, which answer each task at most once

RULES = "rules"  # the judge that needs no model
USER = "user"  # the judge name of a user's own verdicts
IMPORTED = "imported"  # the agent of an arm whose answers were made elsewhere
DIRECT, LOOP, VOTE = "direct", "loop", "vote"  # agents
STAND_IN = "stand-in"  # the demo's model
CONTROLS = ("no-image", "shuffled-image")  # the variants that don't see the task's images
HINTS = ("evidence", "readings")  # the variants that give away the field of a task with that name
NOT_STARTED = "not started"  # the detail of an attempt that is only planned
INTERRUPTED = "interrupted before it ended"  # and of one that began, until it ends


def encodable(text: str) -> str:
    """JSON and file names can carry half a surrogate pair, which UTF-8 cannot. It becomes `?`."""
    return text.encode("utf-8", "replace").decode()


def _encodable_if_text(value: Any) -> Any:
    return encodable(value) if isinstance(value, str) and not value.isascii() else value


UntrustedText = Annotated[str, BeforeValidator(_encodable_if_text)]


_FIELD_SETS: dict[frozenset[str], set[str]] = {}


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def model_post_init(self, context: Any, /) -> None:
        # The set of the fields that were given is half of a record's memory. Frozen records can share it.
        given = self.__pydantic_fields_set__
        object.__setattr__(self, "__pydantic_fields_set__", _FIELD_SETS.setdefault(frozenset(given), given))

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some fields changed."""
        return self.model_validate({**self.__dict__, **changes})


class StoredImage(Record):
    """An upright 8-bit PNG, JPEG or WebP in the blob store."""

    blob: str
    mime: str
    width: int
    height: int


class DisplayRange(Record):
    """The values of a file that became the lowest and the highest of an image's 256 levels."""

    low: float
    high: float
    linear: bool = True  # otherwise an asinh curve brightens the faint parts


class TaskImage(Record):
    name: UntrustedText  # the user's name for it; never shown to a model, since it can hold the answer
    original: str  # blob of the file as given
    suffix: str  # of the original's true format, such as ".tif"
    rendered: StoredImage  # what a model sees, at full resolution
    page: int | None = None  # from 1, where the original has several
    notes: tuple[str, ...] = ()  # how the image was made from the original
    # A run of format 1 has none of these three.
    digest: str | None = None  # of the pixels at full depth, whatever file they were saved in
    plane: UntrustedText | None = None  # what a model is told of the page, such as "channel DAPI, z slice 2"
    display_range: DisplayRange | None = None  # None where the values were not stretched
    crop_of: Rectangle | None = None  # the part of the question's first image that this one enlarges

    @property
    def identity(self) -> str:
        return self.digest or f"{self.original}#{self.page}"


class Question(Record):
    """All that an agent is told of a task. It has no reference answer, so none can leak."""

    text: UntrustedText
    images: tuple[TaskImage, ...]
    kind: Kind = "open"
    choices: tuple[UntrustedText, ...] = ()
    readings: UntrustedText | None = None  # only in the variant of that name


class Task(Record):
    id: UntrustedText
    question: UntrustedText
    answer: UntrustedText  # for `choice` the right option's text; for `box`, "[x1, y1, x2, y2]"
    images: tuple[TaskImage, ...]
    kind: Kind = "open"
    choices: tuple[UntrustedText, ...] = ()
    choices_are_shuffled: bool = False  # by us, since the file gave them no order
    lower: float | None = None
    upper: float | None = None
    domain: UntrustedText | None = None
    category: UntrustedText | None = None
    source: UntrustedText | None = None
    tags: tuple[UntrustedText, ...] = ()
    other_answers: tuple[UntrustedText, ...] = ()  # of an open question: each is as right as `answer`
    readings: UntrustedText | None = None  # what must be read off the image, without the conclusion
    evidence: tuple[Rectangle, ...] = ()  # the parts of the first image that decide the answer
    extra_columns: dict[UntrustedText, UntrustedText] = {}  # the user's own, by their headers
    origin: UntrustedText | None = None  # the file or data set from which a run took it

    @property
    def accepted_answers(self) -> tuple[str, ...]:
        return self.answer, *self.other_answers

    @property
    def reference(self) -> str:
        """The accepted answers as one text, for a judge or a reader."""
        if not self.other_answers:
            return self.answer
        return "any one of: " + " | ".join(self.accepted_answers)

    def without_answer(self) -> Question:
        return Question(text=self.question, images=self.images, kind=self.kind, choices=self.choices)


class Demonstration(Record):
    """Another task, shown with its answer before the question."""

    task_id: UntrustedText
    question: Question
    answer: UntrustedText
    similarity: float | None = None


class Limits(Record):
    """What one attempt may use. The defaults leave room for an agent that takes 1.6M tokens."""

    max_turns: int = Field(200, gt=0)
    timeout_s: float = Field(3600, gt=0)
    command_timeout_s: float = Field(120, gt=0)
    max_cost_usd: float | None = Field(20.0, gt=0)


class Arm(Record):
    name: str
    model: str  # litellm's name
    label: str  # the user's name for the model with its parameters; arms are compared within a label
    agent: str
    base: str | None = None  # the agent that does its work, for a custom agent or an ablation
    variant: str = "base"
    parameters: dict[str, JsonValue] = {}  # as asked for; the ledger has them as sent
    limits: Limits = Limits()
    confidence: bool = False
    prompts: dict[str, str] = {}  # template name -> blob of its text
    replaced_prompts: tuple[str, ...] = ()  # those of them that the user gave
    setup: dict[
        str, JsonValue
    ] = {}  # the program's `version`, `departures` from stock, `translated`, and so on

    @property
    def base_agent(self) -> str:
        return self.base or self.agent

    @property
    def has_tools(self) -> bool:
        return self.base_agent not in (DIRECT, VOTE, IMPORTED)


class Usage(Record):
    input_tokens: int = Field(ge=0)  # the cached and cache-write parts included
    output_tokens: int = Field(ge=0)  # the reasoning part included
    cached_tokens: int = Field(0, ge=0)
    cache_write_tokens: int = Field(0, ge=0)
    cache_write_1h_tokens: int = Field(0, ge=0)  # the part of the cache writes that is kept for an hour
    reasoning_tokens: int | None = None  # None where the provider doesn't say
    partial: bool = False  # a stream broke off, so these are lower bounds


class Price(Record):
    """Dollars a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached_input: float = Field(ge=0)
    cache_write: float = Field(ge=0)
    cache_write_1h: float | None = Field(None, ge=0)

    def parts(self, usage: Usage) -> dict[str, float]:
        """Dollars for fresh input, cached input, cache writes and output."""
        fresh = max(0, usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens)
        hourly = usage.cache_write_1h_tokens
        hourly_rate = self.cache_write if self.cache_write_1h is None else self.cache_write_1h
        return {
            "input": fresh * self.input / 1e6,
            "cached_input": usage.cached_tokens * self.cached_input / 1e6,
            "cache_write": ((usage.cache_write_tokens - hourly) * self.cache_write + hourly * hourly_rate)
            / 1e6,
            "output": usage.output_tokens * self.output / 1e6,
        }

    def cost(self, usage: Usage) -> float:
        return sum(self.parts(usage).values())

    def times(self, factor: float) -> "Price":
        return self.replace(**{name: rate * factor for name, rate in self if rate is not None})


class InputParts(Record):
    """Estimated tokens of one request, by origin. Only their proportions are used."""

    fixed_prompt: float = 0
    task: float = 0
    images: float = 0
    tool_output: float = 0
    history: float = 0


class Call(Record):
    """A ledger row: written when the request is sent, completed when the reply ends."""

    id: int = 0  # given by the store
    role: Role
    model: str
    attempt_id: str | None = None
    parameters: dict[str, JsonValue] = {}  # as sent, less messages, keys and addresses
    retry: int = 0  # how many times this request had been sent before
    started_at: float
    latency_s: float | None = None
    outcome: Outcome = "in_flight"
    error: UntrustedText | None = None
    usage: Usage | None = None  # None is unknown
    price: Price | None = None  # None is unpriced
    cost_usd: float | None = None
    budget_usd: float = 0  # what it counts against a budget: its cost, or a cautious estimate
    input_parts: InputParts | None = None
    served_model: UntrustedText | None = None  # as the reply names it, which shows where an alias points
    refusal_category: UntrustedText | None = None
    billed: bool = True  # False for a refusal that the provider counts and does not charge for

    @property
    def usage_is_unknown(self) -> bool:
        return self.usage is None or self.usage.partial

    @property
    def is_unpriced(self) -> bool:
        """A request that the provider turned away used nothing, so it needs no price."""
        used_nothing = self.usage is not None and not (self.usage.input_tokens or self.usage.output_tokens)
        return self.price is None and self.cost_usd is None and not used_nothing

    @property
    def limit_usd(self) -> float:
        """What it counts against its attempt's limit. An assumed price must never make a model wrong."""
        return 0 if self.is_unpriced else self.budget_usd


class Spend(Record):
    """Sums of what is known about some calls, beside counts of what is not."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0
    unknown_usage_calls: int = 0  # with no usage, or only part of it
    unpriced_calls: int = 0  # that used tokens, or may have, at an unknown price
    stated_cost_calls: int = 0  # imported answers of unknown usage, whose cost was given all the same

    @property
    def uncosted_calls(self) -> int:
        return self.unknown_usage_calls - self.stated_cost_calls + self.unpriced_calls

    @property
    def tokens_are_known(self) -> bool:
        """False where the sums would be a zero that only means "unknown"."""
        return bool(self.input_tokens or self.output_tokens or not self.unknown_usage_calls)

    @property
    def cost_is_known(self) -> bool:
        return bool(self.cost_usd or not self.uncosted_calls)


class ToolCall(Record):
    id: UntrustedText
    name: UntrustedText
    arguments: UntrustedText  # as the model wrote them, which may not be JSON
    command: UntrustedText | None = None  # the shell command, where this call is one and can be replayed


class ShownImage(Record):
    """An image exactly as a model got it."""

    rendered: StoredImage
    resized_from: tuple[int, int] | None = None
    path: UntrustedText | None = None  # in the sandbox
    task_image: int | None = None  # index of the question's image that this is known to show
    box: Rectangle | None = None  # the part of the file that was asked for

    @property
    def is_reduced(self) -> bool:
        return self.resized_from is not None and self.rendered.width < self.resized_from[0]


class Step(Record):
    """One event of a trajectory. An `answer` step is a change to answer.txt."""

    kind: Literal["system", "user", "reply", "tool_result", "answer", "note", "refusal"]
    at: float = 0  # given by the recorder
    thread: str = "main"  # a subagent or a side call has its own
    text: UntrustedText = ""
    images: tuple[ShownImage, ...] = ()
    clock_s: float = 0  # how much of its time limit the attempt had used by then; given by the recorder
    snapshot: str | None = None  # of the sandbox's files after this step, where one was taken
    # Of a reply:
    reasoning: UntrustedText = ""
    tool_calls: tuple[ToolCall, ...] = ()
    call_id: int | None = None  # its ledger row
    # Of a tool result:
    tool_call_id: UntrustedText | None = None
    failed: bool = False
    exit_code: int | None = None
    seconds: float | None = None


class JournalEntry(Record):
    """What an attempt was given for a request, kept so that it need not ask again after an interruption."""

    request: str  # a fingerprint
    call_id: int | None = None  # the ledger row of a model's reply; None for a result from the sandbox
    body: str  # JSON


class Conditions(Record):
    """Where an attempt ran."""

    invocation: int  # from 1, in the order of the run's invocations
    endpoint: str | None  # a hash of the address, or "default"; format 1 kept none
    sandbox: str | None = None  # its kind
    image_id: str | None = None


class Resumption(Record):
    """An attempt went on after an interruption."""

    after_step: int
    at: float
    not_restored: tuple[UntrustedText, ...] = ()  # in the words that the model was told
    diverged_steps: tuple[int, ...] = ()  # whose commands gave other output when they were run again
    earlier_conditions: Conditions | None = None  # of the steps before it


class Activity(Record):
    """Counts over an attempt's steps."""

    turns: int = 0
    commands: int = 0
    failed_commands: int = 0
    images_seen: int = 0
    resized_images: int = 0
    reduced_task_images: int = 0  # views of a task's image that had fewer pixels than their source
    refusals: int = 0  # requests that the gateway turned down


class Behaviour(Record):
    """What an attempt did, by the numbers of its steps. A step stands once for each time."""

    zooms: tuple[int, ...] = ()
    ocr_commands: tuple[int, ...] = ()
    tracebacks: tuple[int, ...] = ()
    answers: tuple[tuple[int, UntrustedText], ...] = ()  # each new candidate, unless the first one stayed
    regions: tuple[Rectangle, ...] = ()  # the parts of the first image that it was shown by themselves
    unplaced_images: int = 0  # that may show such a part
    # Whether the crops that it made have been located. While that is `needed`, `zooms` is a guess.
    search: Literal["done", "possible", "needed"] = "done"


class OutputFile(Record):
    path: UntrustedText
    size: int
    blob: str | None  # None where it was past the bounds on what is kept


class SelfReport(Record):
    """What an agent program says it used."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None


class ImportedAnswer(Record):
    """What a table of answers said of one. Its spend was made elsewhere, so the ledger has none of it."""

    rater: UntrustedText | None = None
    rollout: int | None = None  # as the table numbered it
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None

    @property
    def respondent(self) -> Respondent:
        name = self.rater and unicodedata.normalize("NFKC", self.rater).casefold().removesuffix(".")
        return name, 1 if self.rollout is None else self.rollout

    @property
    def spend(self) -> Spend:
        unknown_usage = self.input_tokens is None or self.output_tokens is None
        return Spend(
            calls=1,
            input_tokens=self.input_tokens or 0,
            output_tokens=self.output_tokens or 0,
            cost_usd=self.cost_usd or 0,
            unknown_usage_calls=int(unknown_usage),
            unpriced_calls=int(self.cost_usd is None and not unknown_usage),
            stated_cost_calls=int(self.cost_usd is not None and unknown_usage),
        )


class Fork(Record):
    """Where an attempt branches off another, whose first steps it holds as copies, and what was changed."""

    parent: str
    step: int  # the last that it kept
    say: UntrustedText | None = None
    result: UntrustedText | None = None
    model: str | None = None  # the label of another model, which goes on in the arm's place
    parameters: dict[str, JsonValue] = {}  # of that model

    @property
    def is_edited(self) -> bool:
        return (self.say, self.result, self.model) != (None, None, None)

    def unchanged(self) -> "Fork":
        return Fork(parent=self.parent, step=self.step)


class Ballot(Record):
    """One direct rollout that a vote counted."""

    rollout: int  # its number among direct's
    status: Status
    candidate: UntrustedText | None
    attempt_id: str | None = None  # the direct attempt that paid for it; None if the vote paid
    step: int | None = None  # its reply, where the vote made the call


class Attempt(Record):
    """One rollout of one arm on one task. It is an `error` until it ends well, so a crash can't score it."""

    id: str
    task_id: str
    arm: str
    rollout: int  # from 1
    status: Status = "error"
    detail: UntrustedText = NOT_STARTED  # why, for any status but `answered`
    limit: LimitName | None = None
    candidate: UntrustedText | None = None
    confidence: int | None = None
    started_at: float | None = None
    ended_at: float | None = None
    conditions: Conditions | None = None
    abandoned: bool = False  # a later attempt took its place, or it is a fork; only its spend counts
    fork: Fork | None = None
    # Of an abandoned attempt that was not tried again: its task was amended, or a copy of it was merged in.
    superseded_by: Literal["amendment", "merge"] | None = None
    task_version: str | None = None  # of an abandoned attempt whose task has been amended since
    imported: ImportedAnswer | None = None
    resumptions: tuple[Resumption, ...] = ()
    failures: int = 0  # how many times in a row it has failed without a new turn, interruptions aside
    # How a resume treats an `error`. `replay` starts a new attempt, which reuses this one's paid replies.
    next_try: Literal["go_on", "replay", "start_again"] = "go_on"
    activity: Activity = Activity()
    behaviour: Behaviour | None = None  # None until it ends, and in a run of format 1
    files: tuple[OutputFile, ...] = ()
    self_report: SelfReport | None = None
    demonstration: Demonstration | None = None
    images_from: str | None = None  # the task whose images were shown instead of its own
    other_images: tuple[TaskImage, ...] | None = None  # what a variant showed in place of the task's images
    ballots: tuple[Ballot, ...] = ()
    given_readings: bool = False
    shown_choices: tuple[UntrustedText, ...] = ()  # their order, where a merge has given its task another

    @property
    def role(self) -> Role:
        """Of the calls that its agent makes."""
        return "fork" if self.fork else "solver"

    @property
    def is_waiting(self) -> bool:
        return self.status == "error" and self.started_at is None and self.detail == NOT_STARTED

    @property
    def seconds(self) -> float | None:
        """Unknown for one that was interrupted, since the wait for a resume may have been days."""
        if self.started_at is None or self.ended_at is None or self.resumptions:
            return None
        return self.ended_at - self.started_at

    @property
    def all_conditions(self) -> list[Conditions]:
        """Before each interruption, and at its end."""
        return [
            each for each in (*(one.earlier_conditions for one in self.resumptions), self.conditions) if each
        ]

    @property
    def is_unfinished(self) -> bool:
        """Running, if a command is working on the run, and otherwise killed."""
        return self.status == "error" and self.started_at is not None and self.ended_at is None

    def question_of(self, task: Task) -> Question:
        """The question as this attempt got it."""
        question = task.without_answer()
        if self.shown_choices:
            question = question.replace(choices=self.shown_choices)
        if self.given_readings:
            question = question.replace(readings=task.readings)
        return question if self.other_images is None else question.replace(images=self.other_images)


class Verdict(Record):
    """One judge's word on a candidate for a task. It serves every attempt with that candidate."""

    task_id: str
    candidate: UntrustedText
    judge: str  # a model, RULES or USER
    basis: str = ""  # hash of the prompts and parameters, or the version of the rules
    correct: bool
    reasoning: UntrustedText = ""
    at: float
    used_images: bool = False
    valid: bool = True  # False where a choice, count or box could not be read
    reading: UntrustedText | None = None  # the option, count or box that the rules read
    count_error: int | None = None  # read minus true
    iou: float | None = None


class FailureLabel(Record):
    """A model's account of why an attempt went wrong."""

    attempt_id: str
    scheme: str
    code: str
    reason: UntrustedText
    classifier: str
    at: float
    name: UntrustedText | None = None  # of the code, in a user's own scheme
    basis: str = ""  # hash of a user's own scheme
    used_images: bool = False


class Invocation(Record):
    """One command that worked on the run."""

    command: str
    at: float
    settings: dict[str, JsonValue] = {}
    versions: dict[str, str] = {}

    def planned(self, arm: str) -> bool:
        arms = self.settings.get("arms")
        return isinstance(arms, list) and arm in arms


class TaskEdit(Record):
    task_id: str
    change: Literal["details", "reference", "question", "example", "gone", "returned"]
    fields: tuple[str, ...] = ()
    version: str | None = None  # of the task as it was

    @property
    def is_rename(self) -> bool:
        return self.fields == ("id",)


class Amendment(Record):
    """One `run --amend` that changed the run."""

    at: float
    reason: UntrustedText | None = None
    edits: tuple[TaskEdit, ...] = ()
    reversed_verdicts: int = 0  # by today's rules, of those that an earlier release's rules gave
    accuracy_before: dict[str, float] = {}  # by arm, where it had a scored attempt


@dataclass(frozen=True, slots=True)
class Result:
    """An attempt with its verdict and its solver calls' spend."""

    attempt: Attempt
    verdict: Verdict | None
    spend: Spend
    judge_failure: str | None = None  # why the judge, when it was asked, gave no verdict

    @property
    def correct(self) -> bool | None:
        """None is unscored: an error, or a candidate that still lacks a verdict."""
        if self.attempt.status == "error":
            return None
        if self.attempt.candidate is None:
            return False
        return None if self.verdict is None else self.verdict.correct


@dataclass(frozen=True)
class RunData:
    """All that analysis needs of a run, short of its steps and single calls."""

    name: str
    tasks: dict[str, Task]
    arms: dict[str, Arm]
    results: list[Result]  # one for each planned attempt; none is abandoned
    judge: str  # whose verdicts score the open questions
    labels: list[FailureLabel]
    overhead: dict[str, Spend]  # "judge", "classifier", "preflight" and "abandoned", where there is any
    verdicts: dict[str, dict[tuple[str, str], Verdict]] = field(default_factory=dict)  # by judge
    sent: dict[str, list[dict[str, JsonValue]]] = field(default_factory=dict)  # distinct sets, by arm
    redone: dict[str, int] = field(default_factory=dict)  # by arm: abandoned attempts that were no `error`
    blind_verdicts: dict[tuple[str, str], Verdict] = field(default_factory=dict)  # the user's
    amendments: list[Amendment] = field(default_factory=list)
    task_versions: dict[str, Task] = field(default_factory=dict)  # as they were before an amendment
    is_live: bool = False  # a command is working on it
    user_first: bool = False  # the user's verdicts score it, where there are any

    def task_of(self, attempt: Attempt) -> Task:
        """As the attempt knew it, where an amendment has set the attempt aside."""
        return (
            self.task_versions[attempt.task_version] if attempt.task_version else self.tasks[attempt.task_id]
        )

    def judge_verdict(self, task_id: str, candidate: str) -> Verdict | None:
        """The judge's or the rules', whatever the user has said."""
        judge = self.judge if self.tasks[task_id].kind == "open" else RULES
        return self.verdicts.get(judge, {}).get((task_id, candidate))

    def is_pending(self, attempt: Attempt) -> bool:
        """Stored as an `error`, but only because it is running or waiting for its turn."""
        return self.is_live and (attempt.is_unfinished or attempt.is_waiting)
