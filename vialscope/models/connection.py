"""Where a model is served, and which key may be sent there."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from vialscope.errors import FatalError
from vialscope.models.catalog import split_name
from vialscope.models.providers import Provider, provider_named
from vialscope.models.spec import ModelSpec

_ADDRESS = re.compile(r"https?://([^/\[\]]*@)?([^\s/:\[\]]+|\[[0-9a-f:]{2,}\])(:\d+)?(/|$)", re.I)
NO_KEY = "none"  # a local server needs no key, but litellm would look for one of its own


@dataclass(frozen=True)
class Connection:
    base_url: str | None  # None leaves it to litellm
    key_variable: str | None  # None where no key of the user's is sent, or litellm finds it
    key: str | None = field(repr=False)  # None leaves it to litellm
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def key_advice(self) -> str:
        if self.key_variable is None and self.key == NO_KEY:
            return "a model's own `endpoint` is sent only the key that its `key_variable` names"
        return f"check {self.key_variable or 'the key that litellm takes for this provider'}"


def base_url_of(spec: ModelSpec) -> str | None:
    prefix = split_name(spec.model).provider
    provider = provider_named(prefix)
    url = spec.endpoint
    if not url and provider.wire:
        url = next(filter(None, map(_variable, _url_variables(prefix))), provider.url)
    if url and provider.wire == "anthropic":
        return url.rstrip("/").removesuffix("/messages").removesuffix("/v1")
    if url and provider.adds_v1 and not urlsplit(url).path.strip("/"):
        return f"{url.rstrip('/')}/v1"
    return url and url.rstrip("/").removesuffix("/chat/completions")


def connection_of(spec: ModelSpec) -> Connection:
    """Raises FatalError if an address or a key is needed and there is none."""
    prefix, base_url = split_name(spec.model).provider, base_url_of(spec)
    provider, url_variables = provider_named(prefix), _url_variables(prefix)
    if provider.wire and not (base_url and _ADDRESS.match(base_url)):
        named = next(filter(_variable, url_variables), url_variables[0])
        raise FatalError(f"{named} must be an address such as http://localhost:8000/v1")
    is_trusted = spec.endpoint is None or _is_usual_address(prefix, spec.endpoint)
    if (
        not is_trusted
        and provider.cloud_hosts is not None
        and (provider.always_signs or not spec.key_variable)
    ):
        raise FatalError(
            f"your credentials for {spec.model} are not sent to the endpoint {spec.endpoint}; "
            f"to allow it, put that address in {url_variables[0]} too"
        )
    if not spec.key_variable and not (is_trusted and provider.wire):
        return Connection(base_url, None, None if is_trusted else NO_KEY)
    variable = spec.key_variable or _usual_key_variable(prefix)
    key = _variable(variable)
    if not key and (spec.key_variable or _is_own_host(provider, base_url or "")):
        raise FatalError(f"{spec.model} needs a key: set {variable}")
    if not (key.isascii() and key.isprintable()):
        raise FatalError(f"{variable} holds a character that no key has; copy the key again")
    headers = {
        header: _variable(name) for name, header in provider.header_variables.items() if _variable(name)
    }
    return Connection(base_url, variable, key or NO_KEY, headers if is_trusted else {})


def has_key(prefix: str) -> bool:
    """Whether the provider's usual key is set. A cloud's credentials are for its SDK to find."""
    return provider_named(prefix).cloud_hosts is None and bool(_variable(_usual_key_variable(prefix)))


def _is_usual_address(prefix: str | None, endpoint: str) -> bool:
    """Whether the usual key may go there: to the provider itself, or where its usual variable points."""
    origins = [urlsplit(_variable(name))[:2] for name in _url_variables(prefix)]
    return _is_own_host(provider_named(prefix), endpoint) or urlsplit(endpoint)[:2] in origins


def _is_own_host(provider: Provider, url: str) -> bool:
    # With its subdomains, such as eu.api.openai.com.
    own = provider.url and r"([\w.-]+\.)?" + re.escape(urlsplit(provider.url).netloc)
    hosts, address = own or provider.cloud_hosts, urlsplit(url)
    return bool(hosts and address.scheme == "https" and re.fullmatch(hosts, address.netloc.lower()))


def _url_variables(prefix: str | None) -> tuple[str, ...]:
    usual = (f"{prefix}_API_BASE".upper(), f"{prefix}_BASE_URL".upper())
    return provider_named(prefix).url_variables or usual


def _usual_key_variable(prefix: str | None) -> str:
    variables = provider_named(prefix).key_variables or (f"{prefix}_API_KEY".upper(),)
    return next(filter(_variable, variables), variables[-1])


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()
