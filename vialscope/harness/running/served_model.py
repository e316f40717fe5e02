"""An arm keeps the model that first served it, though its name is an alias that the provider may move."""

from vialscope.errors import FatalError
from vialscope.models.catalog import split_name
from vialscope.records import Arm, Call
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
                raise _moved(arm, first, call.served_model)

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
            raise _moved(arm, first, now[0])


def _moved(arm: Arm, first: str, now: str) -> ServedModelError:
    prefix = arm.model.removesuffix(split_name(arm.model).bare)
    return ServedModelError(
        f"{arm.model} was served by {first} in this run, and is now served by {now}. One arm can't hold "
        f"both, so {arm.name} stops here and keeps what it has. If the provider still offers the first, "
        f'finish the arm with name = "{arm.label}" and model = "{prefix}{first}" under [[models]] in an '
        "experiment file. To study the second, give it another name there, or give -o a new folder"
    )
