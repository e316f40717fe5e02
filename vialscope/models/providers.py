"""Where a model is served, under which key, in which protocol, and with which quirks."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from vialscope.errors import FatalError
from vialscope.models.catalog import facts, split_name
from vialscope.models.messages import WireName
from vialscope.models.spec import ModelSpec


@dataclass(frozen=True)
class Provider:
    """How one provider is reached and spoken to. Its image limits are in image_limits.py."""

    wire: WireName | None = None  # None leaves its requests to litellm
    url: str | None = None
    # Both default to the usual names: PROVIDER_API_BASE or PROVIDER_BASE_URL, and PROVIDER_API_KEY.
    url_variables: tuple[str, ...] = ()
    key_variables: tuple[str, ...] = ()
    header_variables: Mapping[str, str] = field(default_factory=dict)  # sent wherever its usual key may go
    cloud_hosts: str | None = None  # of a cloud, whose SDK would sign a request to any address
    passes_through: bool = False  # it takes an agent program's requests as they are written
    # Quirks of a provider that speaks chat:
    renamed: Mapping[str, str] = field(default_factory=lambda: {"max_completion_tokens": "max_tokens"})
    efforts: Mapping[str, str] = field(default_factory=dict)  # for the levels of reasoning that it lacks
    adds_v1: bool = False  # to an address that has no path
    fixed_temperature: bool = False  # of its reasoning models
    streams_usage_unasked: bool = False
    cache_key_header: str | None = None  # either of these sends an attempt's turns to the same cache
    cache_key_field: str | None = None
    short_call_ids: bool = False  # nine letters or digits
    replies_after_tools: bool = False  # only the assistant may speak after a tool's result


PROVIDERS = {
    "openai": Provider(
        "chat",
        "https://api.openai.com/v1",
        url_variables=("OPENAI_BASE_URL", "OPENAI_API_BASE"),
        header_variables={
            "OPENAI_ORG_ID": "OpenAI-Organization",
            "OPENAI_ORGANIZATION": "OpenAI-Organization",
            "OPENAI_PROJECT_ID": "OpenAI-Project",
        },
        passes_through=True,
        renamed={},
    ),
    "anthropic": Provider("anthropic", "https://api.anthropic.com", passes_through=True),
    "gemini": Provider(
        "gemini",
        "https://generativelanguage.googleapis.com/v1beta",
        key_variables=("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    ),
    "hosted_vllm": Provider("chat", passes_through=True, renamed={}),
    "xai": Provider("chat", "https://api.x.ai/v1", cache_key_header="x-grok-conv-id"),
    "mistral": Provider(
        "chat",
        "https://api.mistral.ai/v1",
        renamed={"max_completion_tokens": "max_tokens", "seed": "random_seed"},
        efforts=dict.fromkeys(("minimal", "low", "medium", "xhigh", "max"), "high"),
        adds_v1=True,
        streams_usage_unasked=True,
        cache_key_field="prompt_cache_key",
        short_call_ids=True,
        replies_after_tools=True,
    ),
    "groq": Provider("chat", "https://api.groq.com/openai/v1"),
    "openrouter": Provider(
        "chat", "https://openrouter.ai/api/v1", key_variables=("OR_API_KEY", "OPENROUTER_API_KEY"), renamed={}
    ),
    "moonshot": Provider("chat", "https://api.moonshot.ai/v1", fixed_temperature=True),
    "minimax": Provider("chat", "https://api.minimax.io/v1", renamed={}, adds_v1=True),
    "novita": Provider("chat", "https://api.novita.ai/v3/openai", renamed={}),
    "meta": Provider("chat", "https://api.meta.ai/v1", renamed={}),
    "azure": Provider(cloud_hosts=""),  # anyone can have a host there, so only AZURE_API_BASE is trusted
    "bedrock": Provider(cloud_hosts=r"([\w-]+\.)?bedrock-runtime[\w.-]*\.amazonaws\.com"),
    "vertex_ai": Provider(cloud_hosts=r"[\w.-]+\.googleapis\.com"),
}
_ADDRESS = re.compile(r"https?://([^/\[\]]*@)?([^\s/:\[\]]+|\[[0-9a-f:]{2,}\])(:\d+)?(/|$)", re.I)
_GPT = re.compile(r"gpt-(\d+)(?:\.(\d+))?")
NO_KEY = "none"  # a local server needs no key, but litellm would look for one of its own


@dataclass(frozen=True)
class ModelInfo:
    """What is known of a model before any call. It needs no key, so it serves for planning."""

    name: str  # as the provider knows it
    provider: Provider
    facts: Mapping[str, Any]  # its row in litellm's table, or nothing
    only_responses: bool
    gpt_version: tuple[int, int]  # (0, 0) for any model but a GPT at OpenAI or Azure

    def wire(self, parameters: Mapping[str, Any], has_tools: bool) -> WireName | None:
        """The protocol of our own requests. None leaves them to litellm."""
        leaves_chat = self.provider.wire == "chat" and self.needs_responses(parameters, has_tools)
        return "responses" if leaves_chat else self.provider.wire

    def needs_responses(self, parameters: Mapping[str, Any], has_tools: bool) -> bool:
        effort = parameters.get("reasoning_effort")
        # From these versions on, OpenAI takes tools on chat only with reasoning off.
        since = (5, 4) if effort or self.facts.get("default_reasoning_effort") == "none" else (5, 6)
        thinks = (effort or self.facts.get("default_reasoning_effort")) != "none"
        tools_need_it = has_tools and thinks and self.gpt_version >= since
        summary_needs_it = isinstance(effort, dict) and self.gpt_version >= (5, 0)
        return self.only_responses or tools_need_it or summary_needs_it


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


def model_info(spec: ModelSpec) -> ModelInfo:
    prefix, name = split_name(spec.model)
    provider, row = _provider(prefix), facts(spec.base_model or spec.model)
    gpt = _GPT.match(split_name(spec.base_model or name).bare) if prefix in ("openai", "azure") else None
    # A server that only imitates OpenAI may use a like name.
    is_openais = row or base_url_of(spec) == provider.url
    return ModelInfo(
        name,
        provider,
        row,
        only_responses="responses/" in spec.model or row.get("mode") == "responses",
        gpt_version=(int(gpt[1]), int(gpt[2] or 0)) if gpt and is_openais else (0, 0),
    )


def passthrough_wires(spec: ModelSpec) -> tuple[WireName, ...]:
    """The protocols in which an agent program's requests need no translation."""
    info, base_url = model_info(spec), base_url_of(spec)
    if not (info.provider.passes_through and info.provider.wire and base_url):
        return ()
    if info.provider is not PROVIDERS["openai"]:
        return (info.provider.wire,)
    if info.only_responses:
        return ("responses",)
    # A server that only imitates OpenAI can't be counted on for Responses.
    return ("chat", "responses") if info.facts or base_url == info.provider.url else ("chat",)


def base_url_of(spec: ModelSpec) -> str | None:
    prefix = split_name(spec.model).provider
    provider = _provider(prefix)
    url = spec.endpoint or (_usual_url(prefix) if provider.wire else None)
    if url and provider.wire == "anthropic":
        return url.rstrip("/").removesuffix("/messages").removesuffix("/v1")
    if url and provider.adds_v1 and not urlsplit(url).path.strip("/"):
        return f"{url.rstrip('/')}/v1"
    return url and url.rstrip("/").removesuffix("/chat/completions")


def connection_of(spec: ModelSpec) -> Connection:
    """Raises FatalError if an address or a key is needed and there is none."""
    prefix = split_name(spec.model).provider
    provider, base_url = _provider(prefix), base_url_of(spec)
    if provider.wire and not (base_url and _ADDRESS.match(base_url)):
        variables = _url_variables(prefix)
        named = next(filter(_variable, variables), variables[0])
        raise FatalError(f"{named} must be an address such as http://localhost:8000/v1")
    is_trusted = spec.endpoint is None or _is_usual_address(prefix, spec.endpoint)
    if (
        not is_trusted
        and provider.cloud_hosts is not None
        and (prefix == "vertex_ai" or not spec.key_variable)
    ):
        raise FatalError(
            f"your credentials for {spec.model} are not sent to the endpoint {spec.endpoint}; "
            f"to allow it, put that address in {_url_variables(prefix)[0]} too"
        )
    if not spec.key_variable and not (is_trusted and provider.wire):
        return Connection(base_url, None, None if is_trusted else NO_KEY)
    usual = provider.key_variables or (f"{prefix}_API_KEY".upper(),)
    variables = (spec.key_variable,) if spec.key_variable else usual
    variable = next(filter(_variable, variables), variables[-1])
    key = _variable(variable)
    if not key and (spec.key_variable or _is_own_host(provider, base_url or "")):
        raise FatalError(f"{spec.model} needs a key: set {variable}")
    if not (key.isascii() and key.isprintable()):
        raise FatalError(f"{variable} holds a character that no key has; copy the key again")
    headers = {
        header: _variable(name) for name, header in provider.header_variables.items() if _variable(name)
    }
    return Connection(base_url, variable, key or NO_KEY, headers if is_trusted else {})


def _is_usual_address(prefix: str | None, endpoint: str) -> bool:
    """Whether the usual key may go there: to the provider itself, or where its usual variable points."""
    given = (urlsplit(_variable(name)) for name in _url_variables(prefix))
    return _is_own_host(_provider(prefix), endpoint) or urlsplit(endpoint)[:2] in [url[:2] for url in given]


def _is_own_host(provider: Provider, url: str) -> bool:
    # With its subdomains, such as eu.api.openai.com.
    own = provider.url and r"([\w.-]+\.)?" + re.escape(urlsplit(provider.url).netloc)
    hosts, address = own or provider.cloud_hosts, urlsplit(url)
    return bool(hosts and address.scheme == "https" and re.fullmatch(hosts, address.netloc.lower()))


def _provider(prefix: str | None) -> Provider:
    return PROVIDERS.get(prefix or "") or Provider()


def _url_variables(prefix: str | None) -> tuple[str, ...]:
    return _provider(prefix).url_variables or (f"{prefix}_API_BASE".upper(), f"{prefix}_BASE_URL".upper())


def _usual_url(prefix: str | None) -> str | None:
    return next(filter(None, map(_variable, _url_variables(prefix))), _provider(prefix).url)


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()
