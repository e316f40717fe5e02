"""The VIALS judge: a model compares a candidate with the reference, by prompts/judge_system.md."""

import json
import time

from vialscope.grader.decisions import Decision, ask, escape_tags, fit_images
from vialscope.grader.scoring import LONGEST_CANDIDATE, TOO_LONG
from vialscope.models.messages import Message, Model
from vialscope.models.metering.account import Account
from vialscope.prompts import Prompts
from vialscope.records import Task, Verdict
from vialscope.store.blobs import digest_of
from vialscope.tasks.captions import captions

JUDGE_PROMPTS = ("judge_system", "judge")


class Ruling(Decision):
    equivalent: bool

    @property
    def needs_images(self) -> bool:
        return self.explanation.lstrip(" \n*").upper().startswith("UNVERIFIABLE")


class Judge:
    def __init__(self, model: Model, prompts: Prompts) -> None:
        self.model = model
        self._prompts = prompts
        identity = [[prompts.text(name) for name in JUDGE_PROMPTS], model.spec.parameters]
        self.basis = digest_of(json.dumps(identity, sort_keys=True).encode())[:16]

    async def verdict(self, task: Task, candidate: str, account: Account) -> Verdict:
        """Raises NoDecisionError where the judge gives none."""
        if len(candidate) > LONGEST_CANDIDATE:
            ruling = Ruling(explanation=TOO_LONG, equivalent=False)
        else:
            ruling = await self._ruling(task, candidate, account, with_images=False)
        if used_images := ruling.needs_images and bool(task.images):
            ruling = await self._ruling(task, candidate, account, with_images=True)
        return Verdict(
            task_id=task.id,
            candidate=candidate,
            judge=self.model.spec.model,
            basis=self.basis,
            correct=ruling.equivalent and not ruling.needs_images,
            reasoning=ruling.explanation,
            at=time.time(),
            used_images=used_images,
        )

    async def _ruling(self, task: Task, candidate: str, account: Account, *, with_images: bool) -> Ruling:
        case = self._prompts.render(
            "judge",
            question=escape_tags(task.question),
            reference=escape_tags(task.reference),
            accepted_range=range_for_judge(task),
            candidate=escape_tags(candidate),
        )
        images = task.images if with_images else ()
        fitted = await fit_images(self.model, [image.rendered for image in images])
        caption = [text] if images and (text := captions(images)) else []
        messages = [
            Message("system", (self._prompts.render("judge_system", with_images=with_images),)),
            Message("user", (*fitted, *caption, case)),
        ]
        return await ask(self.model, messages, account, Ruling, untrusted=candidate)


def range_for_judge(task: Task) -> str:
    lower, upper = (None if end is None else repr(end).removesuffix(".0") for end in (task.lower, task.upper))
    if lower and upper:
        return f"{lower} to {upper}, both ends included"
    return f"{lower} or more" if lower else f"{upper} or less" if upper else ""
