"""Which models judge and classify a run: those that the user names, those that it had, or our defaults."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from vialscope.errors import InputError
from vialscope.harness.local_state import recall_model
from vialscope.harness.planning.experiment import Experiment
from vialscope.models.catalog import facts, retirement, split_name
from vialscope.models.connection import has_key
from vialscope.models.providers import PROVIDERS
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
    defaults = default_classifiers(_models_used(store))
    if experiment.classifier:
        chosen = [recall_model(store, "classifier", experiment.classifier)]
    elif last and not (defaults and (last == defaults[0].model or retirement(last))):
        chosen = [recall_model(store, "classifier", ModelSpec(model=last))]
    elif not (chosen := defaults):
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


DEFAULTS = {name: provider for name, provider in PROVIDERS.items() if provider.judge}


def default_judge(solvers: Sequence[ModelSpec]) -> ModelSpec:
    """OpenAI's wherever there is a key for it, so that a user's studies share one judge."""
    routes = _by_provider(solvers)
    if routes and not has_key("openai"):
        provider, spec = next(iter(routes.items()))
        return _at_endpoint_of(spec, DEFAULTS[provider].judge)
    return ModelSpec(model=DEFAULTS[next(filter(has_key, DEFAULTS), "openai")].judge)


def default_classifiers(used: Sequence[ModelSpec]) -> list[ModelSpec]:
    """The classifier and any fallback, from the providers of `used`, which have seen the run already."""
    routes = _by_provider(used)
    usable = [provider for provider, spec in routes.items() if spec.key_variable or has_key(provider)]
    providers = sorted(usable or routes, key=lambda provider: provider != "anthropic")[:2]
    specs = [
        _at_endpoint_of(routes[name], DEFAULTS[name].classifier or DEFAULTS[name].judge) for name in providers
    ]
    if len(specs) == 1 and (small := DEFAULTS[providers[0]].judge) != specs[0].model:
        specs.append(_at_endpoint_of(specs[0], small))
    return specs


def _by_provider(specs: Sequence[ModelSpec]) -> dict[str, ModelSpec]:
    found: dict[str, ModelSpec] = {}
    for spec in specs:
        if provider := _provider_of(spec):
            found.setdefault(provider, spec)
    return found


def _at_endpoint_of(spec: ModelSpec, model: str) -> ModelSpec:
    return ModelSpec(model=model, endpoint=spec.endpoint, key_variable=spec.key_variable)


def _provider_of(spec: ModelSpec) -> str | None:
    """None where the prefix only names a protocol, as in openai/my-vlm."""
    provider = split_name(spec.model).provider
    is_real_provider = bool(facts(spec.model)) or (provider != "openai" and not spec.endpoint)
    return provider if provider in DEFAULTS and is_real_provider else None
