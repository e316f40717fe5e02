"""One stored verdict for each task and candidate: by the judge for an open question, else by rule."""

import asyncio
from typing import Any
from weakref import WeakValueDictionary

from pydantic import JsonValue

from vialscope.errors import AttemptError, FatalError
from vialscope.grader import scoring
from vialscope.grader.consensus import JudgeEquivalence
from vialscope.grader.decisions import NoDecisionError
from vialscope.grader.judge import JUDGE_PROMPTS, Judge
from vialscope.models.messages import Model
from vialscope.models.metering.account import Account
from vialscope.models.metering.budget import BudgetError
from vialscope.prompts import Prompts
from vialscope.records import RULES, Task, Verdict
from vialscope.store.blobs import digest_of
from vialscope.store.store import Store

_PREFLIGHT_TASK = Task(id="preflight", question="How many bands are in lane 2?", answer="3", images=())
# Format 1 didn't record whether a judge's prompts were ours.
_DEFAULT_PROMPTS_OF_FORMAT_1 = {
    "judge_system": "22aab89589bf6b37ab5f563a333a83e8d09590af2b016a80b3520c99ee40bb45",
    "judge": "bf8691274d9b0c1e7d9f6f5ccf12224dfd1ee8ee892c3a686f86c1ae45517296",
}


class Grader:
    """`judge` is None for `--judge rules`.

    A run keeps the rules' verdicts and our judge prompts from an earlier release, unless `up_to_date`.
    """

    def __init__(
        self, store: Store, judge: Model | None, prompts: Prompts, *, up_to_date: bool = False
    ) -> None:
        self._store, self._up_to_date = store, up_to_date
        defaults = Prompts()
        self._has_default_prompts = all(prompts.text(name) == defaults.text(name) for name in JUDGE_PROMPTS)
        if judge and self._has_default_prompts and not up_to_date:
            prompts = prompts.with_texts(_recorded_default_prompts(store, judge, defaults))
        self._prompts = prompts
        self._judge = Judge(judge, prompts) if judge else None
        self._locks: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()
        self.name = judge.spec.model if judge else RULES
        self.basis = self._judge.basis if self._judge else scoring.VERSION
        self.last_failure: str | None = None  # why a candidate was last left ungraded

    def settings(self) -> dict[str, JsonValue]:
        """What an Invocation records of the judge. This puts its prompts among the run's blobs."""
        if self._judge is None:
            return {"name": self.name, "basis": self.basis}
        return {
            "name": self.name,
            "basis": self.basis,
            "parameters": self._judge.model.spec.parameters,
            "default_prompts": self._has_default_prompts,
            "prompts": {
                name: self._store.blobs.put(self._prompts.text(name).encode()) for name in JUDGE_PROMPTS
            },
        }

    async def preflight(self) -> None:
        """Find out that the judge can't give a verdict before money goes on attempts."""
        if self._judge is None:
            return
        advice = "Choose another with --judge MODEL, or use --judge rules."
        try:
            await self._judge.model.preflight(sees=False)
            await self._judge.verdict(_PREFLIGHT_TASK, "3", Account("preflight"))
        except BudgetError:
            raise
        except (FatalError, NoDecisionError) as error:
            raise FatalError(
                f"the judge {self.name} can't grade: {str(error).rstrip('.')}. {advice}"
            ) from error

    async def grade(
        self, task: Task, candidate: str, attempt_id: str, *, fresh: bool = False
    ) -> Verdict | None:
        """None is ungraded: a judge's failure says nothing of the model. `fresh` ignores what is stored."""
        # Identical candidates wait their turn, and then find the first one's verdict.
        async with self._locks.setdefault((task.id, candidate), asyncio.Lock()):
            if not fresh and (stored := self.stored_verdict(task, candidate)):
                return stored
            if self._judge is None or task.kind != "open":
                verdict = scoring.score(task, candidate)
            else:
                try:
                    account = Account("judge", attempt_id, question=task.question)
                    verdict = await self._judge.verdict(task, candidate, account)
                except NoDecisionError as error:
                    self.last_failure = str(error)
                    return None
            self._store.add_verdict(verdict)
            return verdict

    def vote_judge(self, attempt_id: str) -> JudgeEquivalence | None:
        """For comparing two rollouts' answers, of which no verdict is kept. None where the rules judge."""
        if (judge := self._judge) is None:
            return None

        async def is_equivalent(task: Task, candidate: str) -> bool:
            account = Account("judge", attempt_id, question=task.question)
            try:
                return (await judge.verdict(task, candidate, account)).correct
            except NoDecisionError as error:
                raise AttemptError(f"the judge could not compare two of the votes: {error}") from error

        return is_equivalent

    def stored_verdict(self, task: Task, candidate: str) -> Verdict | None:
        judge, basis = (self.name, self.basis) if task.kind == "open" else (RULES, scoring.VERSION)
        any_basis = judge == RULES and not self._up_to_date
        verdicts = reversed(self._store.verdicts_on(task.id, candidate))
        return next(
            (one for one in verdicts if one.judge == judge and (any_basis or one.basis == basis)), None
        )


def _recorded_default_prompts(store: Store, judge: Model, defaults: Prompts) -> dict[str, str]:
    """Our prompts as they were when this judge last had them, so that its verdicts aren't bought again."""
    recorded: list[Any] = [one.settings.get("judge") or {} for one in reversed(store.invocations())]
    current = (store.setting("judge") or {}).get("basis")  # a later command may have been stopped midway
    for used in sorted(recorded, key=lambda used: used.get("basis") != current):
        same_judge = (used.get("name"), used.get("parameters")) == (judge.spec.model, judge.spec.parameters)
        if same_judge and used.get("default_prompts", used["prompts"] == _DEFAULT_PROMPTS_OF_FORMAT_1):
            digests = {name: used["prompts"][name] for name in JUDGE_PROMPTS}
            changed = (name for name in digests if digests[name] != digest_of(defaults.text(name).encode()))
            return {name: store.blobs.get(digests[name]).decode() for name in changed}
    return {}
