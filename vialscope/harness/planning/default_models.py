"""The judge and the classifier, where the user names none."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from vialscope.models.catalog import facts, split_name
from vialscope.models.spec import ModelSpec


class ProviderDefaults(NamedTuple):
    key_variables: tuple[str, ...]
    judge: str  # small and current
    classifier: str  # it must see images


DEFAULTS = {
    "openai": ProviderDefaults(("OPENAI_API_KEY",), "gpt-6.1-terra", "gpt-6.1-terra"),
    "anthropic": ProviderDefaults(("ANTHROPIC_API_KEY",), "claude-haiku-5-5", "claude-sonnet-5-5"),
    "gemini": ProviderDefaults(
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"), "gemini/gemini-3.8-flash", "gemini/gemini-3.8-flash"
    ),
    "vertex_ai": ProviderDefaults((), "vertex_ai/gemini-3.8-flash", "vertex_ai/gemini-3.8-flash"),
    "bedrock": ProviderDefaults(
        (), "bedrock/global.anthropic.claude-haiku-5-5", "bedrock/global.anthropic.claude-sonnet-5-5"
    ),
    "xai": ProviderDefaults(("XAI_API_KEY",), "xai/grok-4.3", "xai/grok-4.3"),
    "mistral": ProviderDefaults(
        ("MISTRAL_API_KEY",), "mistral/mistral-small-2603", "mistral/mistral-large-4"
    ),
    "moonshot": ProviderDefaults(("MOONSHOT_API_KEY",), "moonshot/kimi-k2.6", "moonshot/kimi-k2.6"),
    "minimax": ProviderDefaults(("MINIMAX_API_KEY",), "minimax/MiniMax-M3", "minimax/MiniMax-M3"),
    "meta": ProviderDefaults(("META_API_KEY",), "meta/muse-ember-1.0", "meta/muse-spark-1.3"),
    "groq": ProviderDefaults(("GROQ_API_KEY",), "groq/qwen/qwen3.8-27b", "groq/qwen/qwen3.8-27b"),
    "novita": ProviderDefaults(("NOVITA_API_KEY",), "novita/qwen/qwen3.6-27b", "novita/qwen/qwen3.8-max"),
    "deepseek": ProviderDefaults(("DEEPSEEK_API_KEY",), "deepseek/deepseek-flash", "deepseek/deepseek-flash"),
    "openrouter": ProviderDefaults(
        ("OPENROUTER_API_KEY",), "openrouter/openai/gpt-6.1-terra", "openrouter/openai/gpt-6.1-terra"
    ),
}


def default_judge(solvers: Sequence[ModelSpec]) -> ModelSpec:
    """OpenAI's wherever there is a key for it, so that a user's studies share one judge."""
    routes = _by_provider(solvers)
    if routes and not _has_key("openai"):
        provider, spec = next(iter(routes.items()))
        return _reached_like(spec, DEFAULTS[provider].judge)
    return ModelSpec(model=DEFAULTS[next(filter(_has_key, DEFAULTS), "openai")].judge)


def default_classifiers(used: Sequence[ModelSpec]) -> list[ModelSpec]:
    """The classifier and any fallback, from the providers of `used`, which have seen the run already."""
    routes = _by_provider(used)
    usable = [provider for provider, spec in routes.items() if spec.key_variable or _has_key(provider)]
    providers = sorted(usable or routes, key=lambda provider: provider != "anthropic")[:2]
    specs = [_reached_like(routes[provider], DEFAULTS[provider].classifier) for provider in providers]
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


def _has_key(provider: str) -> bool:
    return any(os.environ.get(name, "").strip() for name in DEFAULTS[provider].key_variables)
