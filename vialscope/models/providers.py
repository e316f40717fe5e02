"""Where a model is served, in which wire protocols, and under which key."""

import os
import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from vialscope.errors import FatalError
from vialscope.models.catalog import facts, split_name
from vialscope.models.spec import ModelSpec

Wire = Literal["chat", "responses", "anthropic", "gemini"]


class _Usual(NamedTuple):
    url: str | None
    url_variables: tuple[str, ...]
    key_variables: tuple[str, ...]


# In litellm's order of precedence. For any other provider litellm finds these itself.
_USUAL = {
    "openai": _Usual(
        "https://api.openai.com/v1", ("OPENAI_BASE_URL", "OPENAI_API_BASE"), ("OPENAI_API_KEY",)
    ),
    "anthropic": _Usual(
        "https://api.anthropic.com", ("ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL"), ("ANTHROPIC_API_KEY",)
    ),
    "gemini": _Usual(None, ("GEMINI_API_BASE",), ("GOOGLE_API_KEY", "GEMINI_API_KEY")),
    "hosted_vllm": _Usual(None, ("HOSTED_VLLM_API_BASE",), ("HOSTED_VLLM_API_KEY",)),
}
_PATHS = {"chat": "/chat/completions", "responses": "/responses", "anthropic": "/v1/messages"}
_ADDRESS = re.compile(r"https?://([^/\[\]]*@)?([^\s/:\[\]]+|\[[0-9a-f:]{2,}\])(:\d+)?(/|$)", re.I)
_NO_KEY = "none"  # a local server needs no key, but clients insist on sending one


@dataclass(frozen=True)
class Connection:
    provider: str | None
    model: str  # as the provider knows it
    wires: tuple[Wire, ...]  # that it is known to speak; any other needs translation
    base_url: str | None  # None leaves it to litellm
    key_variable: str | None
    key: str | None = field(repr=False)  # None leaves it to litellm

    def url(self, wire: Wire) -> str:
        return f"{self.base_url}{_PATHS[wire]}"

    def headers(self, wire: Wire) -> dict[str, str]:
        return (
            {"x-api-key": str(self.key)} if wire == "anthropic" else {"Authorization": f"Bearer {self.key}"}
        )


def wires_of(spec: ModelSpec) -> tuple[Wire, ...]:
    """Needs no key, so it serves for planning."""
    provider = split_name(spec.model).provider
    if provider == "openai":
        if "responses/" in spec.model or facts(spec.model).get("mode") == "responses":
            return ("responses",)
        # A server that only imitates OpenAI can't be counted on for Responses.
        is_openais = facts(spec.model) or base_url_of(spec) == _USUAL["openai"].url
        return ("chat", "responses") if is_openais else ("chat",)
    if provider == "anthropic":
        return ("anthropic",)
    if provider == "gemini":
        return ("gemini",)
    return ("chat",) if provider == "hosted_vllm" and base_url_of(spec) else ()


def base_url_of(spec: ModelSpec) -> str | None:
    provider = split_name(spec.model).provider
    usual = _usual(provider)
    url = spec.endpoint or next(filter(None, map(_variable, usual.url_variables)), usual.url)
    if url and provider == "anthropic":
        return url.rstrip("/").removesuffix("/messages").removesuffix("/v1")
    return url and url.rstrip("/").removesuffix("/chat/completions")


def connection_of(spec: ModelSpec) -> Connection:
    """Raises FatalError if a key is needed and there is none."""
    provider, bare = split_name(spec.model)
    usual, base_url = _usual(provider), base_url_of(spec)
    if base_url and not spec.endpoint and not _ADDRESS.match(base_url):
        named = next(filter(_variable, usual.url_variables))
        raise FatalError(f"{named} must be an address such as http://localhost:8000/v1")
    variables = (spec.key_variable,) if spec.key_variable else usual.key_variables
    variable = next(filter(_variable, variables), variables[-1] if variables else None)
    key = _variable(variable) if variable else None
    if variable and not key:
        if spec.key_variable or (base_url == usual.url and provider != "hosted_vllm"):
            raise FatalError(f"{spec.model} needs a key: set {variable}")
        key = _NO_KEY
    if key and not (key.isascii() and key.isprintable()):
        raise FatalError(f"{variable} holds a character that no key has; copy the key again")
    return Connection(provider, bare, wires_of(spec), base_url, variable, key)


def _usual(provider: str | None) -> _Usual:
    return _USUAL.get(provider or "", _Usual(None, (), ()))


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()
