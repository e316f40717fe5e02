"""Sending a request ourselves, to a provider that speaks one of the four protocols and takes a plain key."""

from collections.abc import Mapping
from typing import Any, Protocol

from vialscope.models.errors import NOTHING_USED, ProviderError
from vialscope.models.image_encoder import ImageEncoder
from vialscope.models.messages import Reply
from vialscope.models.metering.endpoint import MeteredEndpoint, OpenCall
from vialscope.models.model_info import ModelInfo
from vialscope.models.sent_parameters import sent_parameters
from vialscope.models.transport.body import body_chunks
from vialscope.models.transport.http import HttpClient, Post
from vialscope.models.wire.chat import reply_to_failed_call
from vialscope.models.wire.protocol import ModelRequest, UnsupportedParameterError, Wire, merged
from vialscope.models.wire.registry import WIRES


class Sender(Protocol):
    async def prepare(self) -> None:
        """Raises FatalError if the model can't be used."""

    def accepts(self, parameters: Mapping[str, Any], has_tools: bool) -> bool: ...

    async def send(self, request: ModelRequest, call: OpenCall) -> Reply:
        """One try, which leaves its parameters as sent and its receipt in `call`. Raises ProviderError."""


class DirectSender:
    def __init__(
        self, endpoint: MeteredEndpoint, model: ModelInfo, http: HttpClient, encoder: ImageEncoder
    ) -> None:
        self._endpoint = endpoint
        self._model = model
        self._http = http
        self._encoder = encoder

    async def prepare(self) -> None:
        self._connection = self._endpoint.connection

    def accepts(self, parameters: Mapping[str, Any], has_tools: bool) -> bool:
        try:
            self._wire(parameters, has_tools).settings(parameters, self._model)
        except UnsupportedParameterError:
            return False
        return True

    async def send(self, request: ModelRequest, call: OpenCall) -> Reply:
        model, parameters = self._model, request.parameters
        wire, stream = self._wire(parameters, bool(request.tools)), bool(parameters.get("stream"))
        try:
            body = merged(wire.write_request(request, model), wire.settings(parameters, model))
        except UnsupportedParameterError as error:
            raise ProviderError("unsendable", error.advice(parameters), usage=NOTHING_USED) from None
        call.parameters = sent_parameters(body)
        headers = {**self._connection.headers, **wire.headers(str(self._connection.key), body)}
        if "organization" in parameters:
            headers["OpenAI-Organization"] = str(parameters["organization"])
        if model.provider.cache_key_header and request.tools:
            headers[model.provider.cache_key_header] = request.conversation_id
        url = f"{self._connection.base_url}{wire.path(model.name, stream=stream)}"
        chunks = await body_chunks(body, self._encoder)
        post = Post(wire, url, headers, chunks, self._endpoint.spec.request_timeout_s)
        try:
            return (await self._http.send(post, call)).reply(request.tools)
        except ProviderError as error:
            if error.fault != "bad_tool_call":
                raise
            return reply_to_failed_call(error, request.tools)

    def _wire(self, parameters: Mapping[str, Any], has_tools: bool) -> Wire:
        return WIRES[self._model.wire(parameters, has_tools)]
