"""How a program's requests get to one model, and what the user's settings add to them."""

from collections.abc import Mapping
from typing import Any, get_args

from vialscope.errors import InputError
from vialscope.models.catalog import facts, split_name
from vialscope.models.gateway.traffic import Json, WireName
from vialscope.models.metering.estimates import OUTPUT_LIMITS
from vialscope.models.parameters import ParameterPolicy
from vialscope.models.providers import wires_of
from vialscope.models.spec import ModelSpec
from vialscope.models.transport.litellm_loader import load_litellm
from vialscope.models.wire import checks

# Each holds several settings, so the user's go in beside the program's.
_GROUPS = ("reasoning", "text", "output_config")
_SAME_IN_RESPONSES = checks.words(
    "temperature top_p top_logprobs service_tier parallel_tool_calls store truncation prompt_cache_retention"
)


class Route:
    def __init__(self, spec: ModelSpec) -> None:
        self._spec = spec
        self.model = split_name(spec.model).bare
        self.native: tuple[WireName, ...] = tuple(
            wire for wire in get_args(WireName) if wire in wires_of(spec)
        )
        limits = (spec.parameters.get(name) for name in OUTPUT_LIMITS)
        self.output_tokens = next((limit for limit in limits if isinstance(limit, int)), None)  # the user's
        self.context_tokens: int | None = facts(spec.model).get("max_input_tokens")

    def parameters(self, wire: WireName) -> Json:
        """The user's parameters, for a wire that is passed through. Raises InputError for any it lacks."""
        asked = {name: value for name, value in self._spec.parameters.items() if value is not None}
        if wire not in self.native or not asked:
            return {}
        mapped = self._for_responses(asked) if wire == "responses" else self._by_litellm(asked)
        extra = mapped.pop("extra_body", None) or {}
        return with_parameters(mapped, extra)

    def _for_responses(self, asked: Mapping[str, Any]) -> Json:
        mapped: Json = {}
        for name, value in asked.items():
            if name in OUTPUT_LIMITS:
                mapped["max_output_tokens"] = value
            elif name == "reasoning_effort":
                mapped = with_parameters(
                    mapped, {"reasoning": value if isinstance(value, dict) else {"effort": value}}
                )
            elif name == "verbosity":
                mapped = with_parameters(mapped, {"text": {"verbosity": value}})
            elif name in (*_SAME_IN_RESPONSES, *_GROUPS, "extra_body"):
                mapped = with_parameters(mapped, {name: value})
            elif name != "allowed_openai_params":
                raise InputError(
                    f"this agent talks to {self._spec.model} in the Responses protocol, which has no "
                    f"parameter {name}; remove it, or put it in extra_body to send it as it is"
                )
        return mapped

    def _by_litellm(self, asked: Mapping[str, Any]) -> Json:
        litellm = load_litellm()
        provider = split_name(self._spec.model).provider

        def mapped(parameters: Mapping[str, Any]) -> Json:
            return dict(
                litellm.get_optional_params(model=self.model, custom_llm_provider=provider, **parameters)
            )

        try:
            unasked = mapped({})
            sent = {name: value for name, value in mapped(asked).items() if unasked.get(name) != value}
        except (litellm.BadRequestError, ValueError, TypeError) as error:
            raise InputError(f"{self._spec.model} can't be sent these parameters: {error}") from error
        if missing := ParameterPolicy(self._spec).missing_from(sent):
            raise InputError(
                f"litellm doesn't send {', '.join(missing)} to {self._spec.model}; remove it, "
                "or put it in extra_body under the provider's own name"
            )
        if not asked.keys() & OUTPUT_LIMITS:
            # litellm makes one up to go with a thinking budget, far below the program's own.
            sent.pop("max_tokens", None)
        return sent


def with_parameters(body: Json, parameters: Json) -> Json:
    if parameters.keys() & OUTPUT_LIMITS:
        body = {name: value for name, value in body.items() if name not in OUTPUT_LIMITS}
    merged = body | parameters
    for name in _GROUPS:
        if isinstance(body.get(name), dict) and isinstance(parameters.get(name), dict):
            merged[name] = body[name] | parameters[name]
    own, given = body.get("thinking"), parameters.get("thinking")
    if isinstance(own, dict) and isinstance(given, dict) and own.get("type") == given.get("type"):
        merged["thinking"] = own | given
    match body, parameters:
        case {"messages": messages}, {"output_config": {"effort": effort}}:
            # Claude Code repeats its effort in a system message, which would win over the request's.
            merged["messages"] = [
                message | {"output_config": {"effort": effort}} if message.get("output_config") else message
                for message in messages
            ]
    return merged
