"""How a program's requests get to one model, and what the user's settings add to them."""

from typing import get_args

from vialscope.errors import InputError
from vialscope.models.gateway.traffic import ApiName
from vialscope.models.model_info import ModelInfo
from vialscope.models.spec import OUTPUT_LIMITS, ModelSpec
from vialscope.models.wire.protocol import Json, UnsupportedParameterError, without
from vialscope.models.wire.registry import WIRES


class Route:
    def __init__(self, spec: ModelSpec) -> None:
        self._spec = spec
        self._info = ModelInfo(spec)
        self.model = self._info.name
        self.native: tuple[ApiName, ...] = tuple(
            api for api in get_args(ApiName) if api in self._info.passthrough_wires
        )
        limits = (spec.parameters.get(name) for name in OUTPUT_LIMITS)
        self.output_tokens = next((limit for limit in limits if isinstance(limit, int)), None)  # the user's
        self.context_tokens: int | None = self._info.facts.get("max_input_tokens")

    def parameters(self, api: ApiName) -> Json:
        """The user's parameters, for a protocol that is passed on. Raises InputError if it lacks one."""
        asked = without(self._spec.parameters)
        try:
            return WIRES[api].settings(asked, self._info) if api in self.native else {}
        except UnsupportedParameterError as error:
            raise InputError(
                f"this agent talks to {self._spec.model} in the {api} protocol, where {error.advice(asked)}"
            ) from None
