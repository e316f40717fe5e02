"""The model that names a wrong attempt's failure mode, by prompts/classifier_system.md."""

import time
from collections.abc import Callable, Sequence
from string import ascii_uppercase
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, create_model

from vialscope.errors import FatalError
from vialscope.grader.decisions import Decision, NoDecisionError, ask, escape_tags, fit_images
from vialscope.grader.failure_modes.schemes import Scheme
from vialscope.grader.failure_modes.transcript import clipped, transcript
from vialscope.grader.judge import range_for_judge
from vialscope.models.messages import Message, Model
from vialscope.models.metering.account import Account
from vialscope.models.metering.budget import BudgetError
from vialscope.prompts import Prompts
from vialscope.records import Attempt, FailureLabel, Step, StoredImage, Task

CLASSIFIER_PROMPTS = ("classifier_system", "classifier")
_LONGEST_CANDIDATE = 2_000
_MOST_VIEWS = 6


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
                self._drop(model, error)
        return None

    async def label(self, task: Task, attempt: Attempt, steps: Sequence[Step]) -> FailureLabel:
        """Raises NoDecisionError where no model gives one."""
        log = transcript(steps)
        system, case = self._system_prompt(), self._case_prompt(task, attempt, log)
        images = _images_of(task, attempt, steps) if self._sees_images else {}
        failures = []
        for model in list(self._models):
            account = Account("classifier", attempt.id, question=task.question)
            try:
                fitted = await fit_images(model, list(images))
                shown = (part for pair in zip(images.values(), fitted, strict=True) for part in pair)
                messages = [Message("system", (system,)), Message("user", (*shown, case))]
                found = await ask(model, messages, account, self._shape, f"{attempt.candidate}\n{log}")
            except (NoDecisionError, FatalError) as error:
                if isinstance(error, FatalError):
                    self._drop(model, error)
                failures.append(f"{model.spec.model}: {error}")
            else:
                return FailureLabel(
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

    def _drop(self, model: Model, error: FatalError) -> None:
        """Stop using a model that can't work. Raises where the other one can't help either."""
        if isinstance(error, BudgetError):
            raise error
        if self._models == [model]:
            raise FatalError(f"no classifier can be used; choose one with --model. {error}") from error
        if model in self._models:
            self._models.remove(model)
            self._warn(
                f"{model.spec.model} can't be used, which leaves {self._models[0].spec.model}: {error}"
            )

    def _system_prompt(self) -> str:
        wording = "{}" if self._scheme.basis else "the model {}."
        modes = [
            mode._asdict() | {"description": wording.format(mode.meaning)} for mode in self._scheme.modes
        ]
        return self._prompts.render("classifier_system", modes=modes, sees_images=self._sees_images)

    def _case_prompt(self, task: Task, attempt: Attempt, log: str) -> str:
        options = (f"{letter}. {text}" for letter, text in zip(ascii_uppercase, task.choices, strict=False))
        accepted = range_for_judge(task)
        return self._prompts.render(
            "classifier",
            question=escape_tags("\n".join([task.question, *options])),
            reference=escape_tags(task.reference + (f" (accepted: {accepted})" if accepted else "")),
            candidate=escape_tags(
                clipped(attempt.candidate or f"(none: {attempt.detail})", _LONGEST_CANDIDATE)
            ),
            reasoning=escape_tags(log),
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
    model_config = ConfigDict(str_strip_whitespace=True, str_min_length=1, validate_default=True)

    code: str


def _diagnosis_with(codes: Sequence[str]) -> type[_Diagnosis]:
    """Its code must be one of these, in any letter case."""
    as_written = {code.casefold(): code for code in codes}
    in_any_case = BeforeValidator(
        lambda code: isinstance(code, str) and as_written.get(code.strip().casefold())
    )
    code: Any = Annotated[Literal[tuple(codes)], in_any_case]
    return create_model("SchemeDiagnosis", __base__=_Diagnosis, code=code)
