"""Which models judge and classify a run: those that the user names, those that it had, or our defaults."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from vialscope.errors import InputError
from vialscope.harness.local_state import recall_model
from vialscope.harness.planning.default_models import default_classifiers, default_judge
from vialscope.harness.planning.experiment import Experiment
from vialscope.models.catalog import retirement
from vialscope.models.spec import ModelSpec
from vialscope.records import RULES
from vialscope.store.results import judge_of
from vialscope.store.store import Store


def choose_judge(
    given: ModelSpec | None, store: Store | None, solvers: Sequence[ModelSpec] = ()
) -> ModelSpec | None:
    """None is the rules."""
    if given is None and store and (present := judge_of(store)):
        given = ModelSpec(model=present)
    spec = recall_model(store, "judge", given) if given else default_judge(solvers)
    return None if spec.model.lower() == RULES else spec


def choose_classifiers(experiment: Experiment, store: Store) -> list[ModelSpec]:
    """The classifier, then any fallback. By default the run goes to no provider that has not seen it."""
    earlier: list[Any] = [one.settings["models"] for one in store.invocations() if one.command == "classify"]
    last = earlier[-1][0]["name"] if earlier else None
    usual = default_classifiers(_models_used(store))
    if experiment.classifier:
        chosen = [recall_model(store, "classifier", experiment.classifier)]
    elif last and not (usual and (last == usual[0].model or retirement(last))):
        chosen = [recall_model(store, "classifier", ModelSpec(model=last))]
    elif not (chosen := usual):
        raise InputError("none of the run's providers has a default classifier; name one with -m MODEL")
    fallback = experiment.classifier_fallback
    return [chosen[0], fallback] if fallback and fallback != chosen[0] else chosen


def _models_used(store: Store) -> list[ModelSpec]:
    specs = []
    for role, model in store.query(
        "SELECT DISTINCT role, model FROM calls WHERE role IN ('solver', 'judge')"
    ):
        with suppress(InputError):  # where it was served is not known here
            specs.append(recall_model(store, role, ModelSpec(model=model)))
    return specs
