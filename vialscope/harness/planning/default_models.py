"""The judge and the classifier, where the user names none."""

from collections.abc import Sequence

from vialscope.models.catalog import facts, split_name
from vialscope.models.connection import has_key
from vialscope.models.providers import PROVIDERS
from vialscope.models.spec import ModelSpec

DEFAULTS = {name: provider for name, provider in PROVIDERS.items() if provider.judge}


def default_judge(solvers: Sequence[ModelSpec]) -> ModelSpec:
    """OpenAI's wherever there is a key for it, so that a user's studies share one judge."""
    routes = _by_provider(solvers)
    if routes and not has_key("openai"):
        provider, spec = next(iter(routes.items()))
        return _reached_like(spec, DEFAULTS[provider].judge)
    return ModelSpec(model=DEFAULTS[next(filter(has_key, DEFAULTS), "openai")].judge)


def default_classifiers(used: Sequence[ModelSpec]) -> list[ModelSpec]:
    """The classifier and any fallback, from the providers of `used`, which have seen the run already."""
    routes = _by_provider(used)
    usable = [provider for provider, spec in routes.items() if spec.key_variable or has_key(provider)]
    providers = sorted(usable or routes, key=lambda provider: provider != "anthropic")[:2]
    specs = [
        _reached_like(routes[name], DEFAULTS[name].classifier or DEFAULTS[name].judge) for name in providers
    ]
    if len(specs) == 1 and (small := DEFAULTS[providers[0]].judge) != specs[0].model:
        specs.append(_reached_like(specs[0], small))
    return specs


def _by_provider(specs: Sequence[ModelSpec]) -> dict[str, ModelSpec]:
    found: dict[str, ModelSpec] = {}
    for spec in specs:
        if provider := _provider_of(spec):
            found.setdefault(provider, spec)
    return found


def _reached_like(spec: ModelSpec, model: str) -> ModelSpec:
    return ModelSpec(model=model, endpoint=spec.endpoint, key_variable=spec.key_variable)


def _provider_of(spec: ModelSpec) -> str | None:
    """None where the prefix only names a protocol, as in openai/my-vlm."""
    provider = split_name(spec.model).provider
    is_its_own = bool(facts(spec.model)) or (provider != "openai" and not spec.endpoint)
    return provider if provider in DEFAULTS and is_its_own else None
