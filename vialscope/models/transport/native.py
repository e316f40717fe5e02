"""Sending a request ourselves, to a provider that speaks one of the four protocols and takes a plain key."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from vialscope.models.errors import NOTHING_USED, ProviderError
from vialscope.models.messages import Reply
from vialscope.models.metering.endpoint import OpenCall
from vialscope.models.parameters import sent_parameters
from vialscope.models.transport.http import HttpClient
from vialscope.models.transport.sender import Sender
from vialscope.models.wire.chat import reply_to_failed_call
from vialscope.models.wire.protocol import ModelRequest, UnsupportedParameterError, merged
from vialscope.models.wire.registry import WIRES


@dataclass
class NativeSender(Sender):
    http: HttpClient

    async def prepare(self) -> None:
        self._key = str(self.endpoint.connection.key)

    def accepts(self, parameters: Mapping[str, Any], has_tools: bool) -> bool:
        model = self.endpoint.info
        try:
            WIRES[model.wire(parameters, has_tools)].settings(parameters, model)
        except UnsupportedParameterError:
            return False
        return True

    async def send(self, request: ModelRequest, call: OpenCall) -> Reply:
        model, parameters = self.endpoint.info, request.parameters
        wire = WIRES[model.wire(parameters, bool(request.tools))]
        try:
            body = merged(wire.write_request(request, model), wire.settings(parameters, model))
        except UnsupportedParameterError as error:
            raise ProviderError("unsendable", error.advice(parameters), usage=NOTHING_USED) from None
        call.parameters = sent_parameters(body)
        headers = wire.headers(self._key, body)
        if "organization" in parameters:
            headers["OpenAI-Organization"] = str(parameters["organization"])
        if model.provider.cache_key_header and request.tools:
            headers[model.provider.cache_key_header] = request.conversation_id
        path = wire.path(model.name, stream=bool(parameters.get("stream")))
        chunks = await self._body_chunks(body)
        try:
            reader = await self.http.post(self.endpoint, wire, path, headers, chunks, call)
            return reader.reply(request.tools)
        except ProviderError as error:
            if error.fault != "bad_tool_call":
                raise
            return reply_to_failed_call(error, request.tools)
