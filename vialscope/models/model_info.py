"""What is known of a model before any call. It needs no key, so it serves for planning."""

import re
from collections.abc import Mapping
from typing import Any

from vialscope.models.catalog import facts, split_name
from vialscope.models.connection import base_url_of
from vialscope.models.providers import WireName, provider_of
from vialscope.models.spec import ModelSpec

_GPT = re.compile(r"gpt-(\d+)(?:\.(\d+))?")


class ModelInfo:
    def __init__(self, spec: ModelSpec) -> None:
        self.name = split_name(spec.model).bare
        self.provider = provider_of(spec.model)
        self.facts = facts(spec.base_model or spec.model)  # its row in litellm's table, or nothing
        self._url = base_url_of(spec)
        self._only_responses = "responses/" in spec.model or self.facts.get("mode") == "responses"
        # A server that only imitates OpenAI may use a like name, and can't be counted on for Responses.
        self._is_openai = self.provider.serves_gpts and (bool(self.facts) or self._url == self.provider.url)
        gpt = self._is_openai and _GPT.match(split_name(spec.base_model or self.name).bare)
        self._gpt_version = (int(gpt[1]), int(gpt[2] or 0)) if gpt else (0, 0)

    @property
    def is_openai_reasoner(self) -> bool:
        return self.facts.get("litellm_provider") == "openai" and bool(self.facts.get("supports_reasoning"))

    @property
    def passthrough_wires(self) -> tuple[WireName, ...]:
        """The protocols in which an agent program's requests need no translation."""
        if not (self.provider.passes_through and self.provider.wire and self._url):
            return ()
        if self.provider.serves_gpts and self._only_responses:
            return ("responses",)
        return ("chat", "responses") if self._is_openai else (self.provider.wire,)

    def wire(self, parameters: Mapping[str, Any], has_tools: bool) -> WireName:
        """The protocol that our own requests are written in."""
        leaves_chat = self.provider.wire == "chat" and self.needs_responses(parameters, has_tools)
        return "responses" if leaves_chat else self.provider.wire or "chat"

    def needs_responses(self, parameters: Mapping[str, Any], has_tools: bool) -> bool:
        effort = parameters.get("reasoning_effort")
        # From these versions on, OpenAI takes tools on chat only with reasoning off.
        since = (5, 4) if effort or self.facts.get("default_reasoning_effort") == "none" else (5, 6)
        thinks = (effort or self.facts.get("default_reasoning_effort")) != "none"
        tools_need_it = has_tools and thinks and self._gpt_version >= since
        summary_needs_it = isinstance(effort, dict) and self._gpt_version >= (5, 0)
        return self._only_responses or tools_need_it or summary_needs_it
