"""Which wrong attempts get a failure mode, and the model that names it (prompts/classifier_system.md)."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from string import ascii_uppercase
from typing import Self

from pydantic import Field, model_validator

from vialscope.errors import FatalError
from vialscope.grader.decisions import Decision, UnansweredError, as_data, ask
from vialscope.grader.judge import accepted_range
from vialscope.grader.schemes import Scheme
from vialscope.grader.transcript import clipped, transcript
from vialscope.models.messages import Message, Model
from vialscope.models.metering.account import Account
from vialscope.models.metering.budget import BudgetError
from vialscope.prompts import Prompts
from vialscope.records import Attempt, Label, RunData, Step, Task
from vialscope.store.blobs import digest_of

CLASSIFIER_PROMPTS = ("classifier_system", "classifier")
_CONTROLS = ("no-image", "shuffled-image")  # wrong by design
_LONGEST_CANDIDATE = 2_000


def to_label(run: RunData, scheme: Scheme, labelled: Collection[str]) -> list[Attempt]:
    """Each arm's first wrong rollout on each task, or the scheme's sample of those.

    A rollout in which the model gave nothing to read has no cause to find, so the next one stands for it.
    """
    first: dict[tuple[str, str], Attempt] = {}
    for result in sorted(run.results, key=lambda result: result.attempt.rollout):
        attempt = result.attempt
        silent = attempt.candidate is None and (attempt.status == "no_response" or not attempt.activity.turns)
        if (
            result.correct is False
            and not (silent or attempt.imported)
            and run.arms[attempt.arm].variant not in _CONTROLS
        ):
            first.setdefault((attempt.arm, attempt.task_id), attempt)
    if scheme.sample_size is None:
        return list(first.values())

    def place(attempt: Attempt) -> tuple[bool, str]:
        # Those labelled before stay in the sample, so that a run that has grown doesn't outgrow it.
        return attempt.id not in labelled, digest_of(f"{scheme.name} {attempt.task_id}".encode())

    groups = defaultdict(list)
    for attempt in sorted(first.values(), key=place):
        groups[attempt.arm, run.tasks[attempt.task_id].category].append(attempt)
    return [attempt for group in groups.values() for attempt in group[: scheme.sample_size]]


class Classifier:
    """Asks its models in turn: the second is for when the first refuses or fails."""

    def __init__(
        self, models: Sequence[Model], scheme: Scheme, prompts: Prompts, warn: Callable[[str], None]
    ) -> None:
        self._models, self._scheme, self._prompts, self._warn = list(models), scheme, prompts, warn
        self._shape = _diagnosis_with([mode.code for mode in scheme.modes])

    async def preflight(self) -> None:
        """A fallback is not called until it is needed."""
        for model in list(self._models):
            try:
                return await model.preflight(sees=False)
            except FatalError as error:
                self._give_up_on(model, error)
        return None

    async def label(self, task: Task, attempt: Attempt, steps: Sequence[Step]) -> Label:
        """Raises UnansweredError where no model gives one."""
        log = transcript(steps)
        messages, written = self._messages(task, attempt, log), f"{attempt.candidate}\n{log}"
        failures = []
        for model in list(self._models):
            account = Account("classifier", attempt.id, question=task.question)
            try:
                found = await ask(model, messages, account, self._shape, untrusted=written)
            except UnansweredError as error:
                failures.append(f"{model.spec.model}: {error}")
            except FatalError as error:
                self._give_up_on(model, error)
                failures.append(f"{model.spec.model}: {error}")
            else:
                return Label(
                    attempt_id=attempt.id,
                    scheme=self._scheme.name,
                    code=found.code,
                    reason=found.explanation,
                    classifier=model.spec.model,
                    at=time.time(),
                )
        raise UnansweredError("; ".join(failures))

    def _give_up_on(self, model: Model, error: FatalError) -> None:
        if isinstance(error, BudgetError):
            raise error
        if self._models == [model]:
            raise FatalError(f"no classifier can be used; choose one with --model. {error}") from error
        if model in self._models:
            self._models.remove(model)
            self._warn(
                f"{model.spec.model} can't be used, which leaves {self._models[0].spec.model}: {error}"
            )

    def _messages(self, task: Task, attempt: Attempt, log: str) -> list[Message]:
        options = (f"{letter}. {text}" for letter, text in zip(ascii_uppercase, task.choices, strict=False))
        accepted = accepted_range(task)
        case = self._prompts.render(
            "classifier",
            question=as_data("\n".join([task.question, *options])),
            reference=as_data(task.reference + (f" (accepted: {accepted})" if accepted else "")),
            candidate=as_data(clipped(attempt.candidate or f"(none: {attempt.detail})", _LONGEST_CANDIDATE)),
            reasoning=as_data(log),
        )
        modes = [mode._asdict() for mode in self._scheme.modes]
        return [
            Message("system", (self._prompts.render("classifier_system", modes=modes),)),
            Message("user", (case,)),
        ]


class _Diagnosis(Decision):
    code: str


def _diagnosis_with(codes: Sequence[str]) -> type[_Diagnosis]:
    class SchemeDiagnosis(_Diagnosis):
        code: str = Field(json_schema_extra={"enum": list(codes)})

        @model_validator(mode="after")
        def is_whole(self) -> Self:
            self.code, self.explanation = self.code.strip().upper(), self.explanation.strip()
            if self.code not in codes or not self.explanation:
                raise ValueError("it needs one of the scheme's codes, and an explanation")
            return self

    return SchemeDiagnosis
