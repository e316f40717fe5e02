"""Which verdict scores an attempt, where several judges and the user have given one."""

from collections.abc import Sequence

from vialscope.errors import InputError
from vialscope.records import RULES, USER, Attempt, Task, Verdict
from vialscope.store.store import Store


class VerdictSelector:
    def __init__(self, store: Store, verdicts: Sequence[Verdict], asked_for: str | None) -> None:
        chosen = store.setting("judge") or {"name": RULES, "basis": None}
        self._user_first = asked_for == USER
        self.judge: str = chosen["name"] if asked_for in (None, USER) else asked_for
        self.by_judge: dict[str, dict[tuple[str, str], Verdict]] = {}
        # A verdict given under other prompts is not this judge's, though the model is the same.
        bases = {verdict.judge: verdict.basis for verdict in verdicts} | {chosen["name"]: chosen["basis"]}
        for verdict in verdicts:
            if verdict.judge in (RULES, USER) or verdict.basis == bases[verdict.judge]:
                self.by_judge.setdefault(verdict.judge, {})[verdict.task_id, verdict.candidate] = verdict
        self._overruled: dict[str, list[Verdict]] = {}  # by task: the rules' verdicts that the user reversed
        for answer, own in self.by_judge.get(USER, {}).items() if self._user_first else ():
            by_rule = self.by_judge.get(RULES, {}).get(answer)
            if by_rule and by_rule.valid and by_rule.correct != own.correct:
                self._overruled.setdefault(own.task_id, []).append(by_rule)
        judges = {*self.by_judge, chosen["name"]}
        if asked_for is not None and asked_for not in judges:
            raise InputError(
                f"{store.folder} has no verdicts by {asked_for!r}; it has: {', '.join(sorted(judges))}"
            )

    def verdict(self, attempt: Attempt, task: Task) -> Verdict | None:
        if attempt.candidate is None:
            return None
        answer = (task.id, attempt.candidate)
        verdict = self.by_judge.get(self.judge if task.kind == "open" else RULES, {}).get(answer)
        own = self.by_judge.get(USER, {}).get(answer) if self._user_first else None
        if own and verdict:
            ruling = own.model_dump(include={"judge", "basis", "correct", "reasoning", "at"})
            verdict = verdict.replace(**ruling, valid=verdict.valid or own.correct)
        return self._with_corrected_error(verdict, task) if verdict and self._user_first else own or verdict

    def _with_corrected_error(self, verdict: Verdict, task: Task) -> Verdict:
        """A user who reverses the rules on a count or a box disputes the reference that it was measured from.

        A count that they call right takes the reference's place. Where there is none, the error is unknown.
        """
        overruled = self._overruled.get(task.id, [])
        if task.kind == "box" and overruled:
            return verdict.replace(iou=None)
        if task.kind != "count" or not verdict.valid:
            return verdict
        # Errors are from the stored reference, so their difference is the distance between two counts.
        accepted = [one.count_error for one in overruled if not one.correct and one.count_error is not None]
        if verdict.correct and (accepted or verdict.count_error is None):
            return verdict.replace(count_error=0)
        if accepted and verdict.count_error is not None:
            return verdict.replace(count_error=min((verdict.count_error - one for one in accepted), key=abs))
        return (
            verdict.replace(count_error=None) if any(one.count_error == 0 for one in overruled) else verdict
        )
