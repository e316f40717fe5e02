"""Stopping a model whose figures would mislead: another now answers for it, or it refuses nearly all."""

from collections import defaultdict

from vialscope.errors import FatalError
from vialscope.models.catalog import split_name
from vialscope.models.errors import WordingRefusedError
from vialscope.records import Arm, Attempt, Call
from vialscope.store.store import Store

_ANSWERED = ("ok", "empty", "refused", "malformed")


class ServedModelError(FatalError):
    """Another model now answers under an arm's model name."""


class ServedModels:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._by_arm = store.served_models()

    def check(self, arm: Arm, call: Call) -> None:
        """Raises ServedModelError, so that the reply is never scored as the arm's."""
        if call.served_model and call.outcome in _ANSWERED:
            first = self._by_arm.setdefault(arm.name, call.served_model)
            if call.served_model != first:
                raise _served_model_error(arm, first, call.served_model)

    def check_preflight(self, arm: Arm, since: float) -> None:
        """Finds a move before an attempt pays for it.

        A provider may name one model in two ways, by protocol, so preflights are compared with preflights.
        """
        rows = self._store.query(
            "SELECT DISTINCT json_extract(record, '$.served_model') AS served, "
            "json_extract(record, '$.started_at') >= ? "
            "FROM calls WHERE role = 'preflight' AND model = ? AND served IS NOT NULL",
            since,
            arm.model,
        ).fetchall()
        first, now = self._by_arm.get(arm.name), [served for served, is_new in rows if is_new]
        if first and now and first not in now and (first, False) in rows:
            raise _served_model_error(arm, first, now[0])


def _served_model_error(arm: Arm, first: str, now: str) -> ServedModelError:
    prefix = arm.model.removesuffix(split_name(arm.model).bare)
    return ServedModelError(
        f"{arm.model} was served by {first} in this run, and is now served by {now}. One arm can't hold "
        f"both, so {arm.name} stops here and keeps what it has. If the provider still offers the first, "
        f'finish the arm with name = "{arm.label}" and model = "{prefix}{first}" under [[models]] in an '
        "experiment file. To study the second, give it another name there, or give -o a new folder"
    )


_REFUSED_SHARE = 0.9
# A few tasks on one subject may well be refused together. A run of 5 to 9 tasks needs all of them refused.
_ENOUGH_TASKS, _FEWEST_TASKS = 10, 5
_STOPPED_ARMS_SETTING = "arms_stopped_for_refusals"


class TooManyRefusalsError(FatalError):
    """Nearly every attempt of an arm was refused."""


class RefusalGuard:
    """It stops an arm once. A user who then resumes has chosen to have its refusals scored."""

    def __init__(self, store: Store, tasks: int) -> None:
        self._store = store
        self._enough_tasks = max(_FEWEST_TASKS, min(_ENOUGH_TASKS, tasks))
        self._accepted = set(store.setting(_STOPPED_ARMS_SETTING) or ())
        self._answered: defaultdict[str, int] = defaultdict(int)
        self._refused: defaultdict[str, dict[str, Attempt]] = defaultdict(dict)
        self._refused_wordings: defaultdict[str, int] = defaultdict(int)
        self._stops: dict[str, TooManyRefusalsError] = {}

    def check(self, attempt: Attempt) -> None:
        """For each attempt that ends. Where it raises, it leaves the refused attempts of the arm unscored."""
        arm = attempt.arm
        if arm in self._accepted or not self._was_refused(attempt):
            self._answered[arm] += 1
            return
        refused = self._refused[arm]
        refused[attempt.id] = attempt
        if arm not in self._stops:
            if not (share := self._share_of_first_attempts(arm)):
                return
            self._stops[arm] = TooManyRefusalsError(
                f"{arm} was refused in {share} attempts ({attempt.detail}). They are left unscored. "
                "If the prompt is the cause, reword it with --prompts. To go on, and score refusals as "
                "wrong, run the same command again"
            )
        with self._store.transaction():
            self._store.set_setting(_STOPPED_ARMS_SETTING, [*self._accepted, *self._stops])
            while refused:
                self._store.update_attempt(refused.popitem()[1].replace(status="error"))
        raise self._stops[arm]

    def check_wording(self, arm: str, error: WordingRefusedError) -> TooManyRefusalsError | None:
        """These are never scored, so each resume may stop again. It tries the other attempts first."""
        self._refused_wordings[arm] += 1
        count = self._refused_wordings[arm]
        if count < max(self._enough_tasks, _REFUSED_SHARE * (count + self._answered[arm])):
            return None
        return TooManyRefusalsError(f"{arm} was refused in {count} attempts. {error}")

    def _was_refused(self, attempt: Attempt) -> bool:
        return attempt.status == "no_response" and any(
            call.outcome == "refused" for call in self._store.calls(attempt.id)
        )

    def _share_of_first_attempts(self, arm: str) -> str | None:
        """In words, if it is too high. A refusal comes sooner than an answer, so the order is of starting."""
        refused = self._refused[arm]
        if len(refused) < max(self._enough_tasks, _REFUSED_SHARE * (len(refused) + self._answered[arm])):
            return None
        started = self._store.query(
            "SELECT id, json_extract(record, '$.started_at') AS at FROM attempts "
            "WHERE arm = ? AND NOT abandoned AND at IS NOT NULL ORDER BY at",
            arm,
        ).fetchall()
        count, tasks = 0, set()
        for first, (attempt_id, _) in enumerate(started, 1):
            if attempt := refused.get(attempt_id):
                count += 1
                tasks.add(attempt.task_id)
                if count >= _REFUSED_SHARE * first and len(tasks) >= self._enough_tasks:
                    return f"{count} of its first {first}"
        return None
