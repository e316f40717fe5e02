"""Which wrong attempts get a failure mode, and the model that names it (prompts/classifier_system.md)."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from string import ascii_uppercase
from typing import Self

from pydantic import Field, model_validator

from vialscope.errors import FatalError
from vialscope.grader.decisions import Decision, NoDecisionError, as_data, ask
from vialscope.grader.failure_modes.schemes import Scheme
from vialscope.grader.failure_modes.transcript import clipped, transcript
from vialscope.grader.judge import range_for_judge
from vialscope.models.messages import Message, Model
from vialscope.models.metering.account import Account
from vialscope.models.metering.budget import BudgetError
from vialscope.prompts import Prompts
from vialscope.records import CONTROLS, Attempt, Label, RunData, Step, StoredImage, Task
from vialscope.store.blobs import digest_of

CLASSIFIER_PROMPTS = ("classifier_system", "classifier")
_LONGEST_CANDIDATE = 2_000
_MOST_VIEWS = 6


def attempts_to_label(run: RunData, scheme: Scheme, labelled: Collection[str]) -> list[Attempt]:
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
            and run.arms[attempt.arm].variant not in CONTROLS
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
        self,
        models: Sequence[Model],
        scheme: Scheme,
        prompts: Prompts,
        warn: Callable[[str], None],
        *,
        sees_images: bool = False,
    ) -> None:
        self._sees_images = sees_images
        self._models, self._scheme, self._prompts, self._warn = list(models), scheme, prompts, warn
        self._shape = _diagnosis_with([mode.code for mode in scheme.modes])

    async def preflight(self) -> None:
        """A fallback is not called until it is needed."""
        for model in list(self._models):
            try:
                return await model.preflight(sees=self._sees_images)
            except FatalError as error:
                self._give_up_on(model, error)
        return None

    async def label(self, task: Task, attempt: Attempt, steps: Sequence[Step]) -> Label:
        """Raises NoDecisionError where no model gives one."""
        log = transcript(steps)
        system, case = self._system(), self._case(task, attempt, log)
        images = _images_of(task, attempt, steps) if self._sees_images else {}
        failures = []
        for model in list(self._models):
            account = Account("classifier", attempt.id, question=task.question)
            try:
                fitted = await model.fit(list(images)) if images else []
                shown = (part for pair in zip(images.values(), fitted, strict=True) for part in pair)
                messages = [Message("system", (system,)), Message("user", (*shown, case))]
                found = await ask(model, messages, account, self._shape, f"{attempt.candidate}\n{log}")
            except NoDecisionError as error:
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
                    name=self._scheme.name_of(found.code) if self._scheme.basis else None,
                    basis=self._scheme.basis,
                    used_images=self._sees_images,
                )
        raise NoDecisionError("; ".join(failures))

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

    def _system(self) -> str:
        wording = "{}" if self._scheme.basis else "the model {}."
        modes = [
            mode._asdict() | {"description": wording.format(mode.meaning)} for mode in self._scheme.modes
        ]
        return self._prompts.render("classifier_system", modes=modes, sees_images=self._sees_images)

    def _case(self, task: Task, attempt: Attempt, log: str) -> str:
        options = (f"{letter}. {text}" for letter, text in zip(ascii_uppercase, task.choices, strict=False))
        accepted = range_for_judge(task)
        return self._prompts.render(
            "classifier",
            question=as_data("\n".join([task.question, *options])),
            reference=as_data(task.reference + (f" (accepted: {accepted})" if accepted else "")),
            candidate=as_data(clipped(attempt.candidate or f"(none: {attempt.detail})", _LONGEST_CANDIDATE)),
            reasoning=as_data(log),
        )


def _images_of(task: Task, attempt: Attempt, steps: Sequence[Step]) -> dict[StoredImage, str]:
    """With their captions: the task's images, and then the last parts and files that the model looked at."""
    own = attempt.question_of(task).images
    images = {image.rendered: f"The task's image {number}:" for number, image in enumerate(own, 1)}
    views = {
        shown.rendered: f"A view that the model took{f', of {list(shown.box)}' if shown.box else ''}:"
        for step in steps[1:]  # the first is the prompt
        for shown in step.images
        if attempt.activity.turns > 1
        and (shown.box or shown.task_image is None)
        and shown.rendered not in images
    }
    return images | dict(list(views.items())[-_MOST_VIEWS:])


class _Diagnosis(Decision):
    code: str


def _diagnosis_with(codes: Sequence[str]) -> type[_Diagnosis]:
    as_written = {code.casefold(): code for code in codes}

    class SchemeDiagnosis(_Diagnosis):
        code: str = Field(json_schema_extra={"enum": list(codes)})

        @model_validator(mode="after")
        def is_whole(self) -> Self:
            self.code = as_written.get(self.code.strip().casefold(), "")
            self.explanation = self.explanation.strip()
            if not self.code or not self.explanation:
                raise ValueError("it needs one of the scheme's codes, and an explanation")
            return self

    return SchemeDiagnosis
