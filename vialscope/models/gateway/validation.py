"""Reading a request from a sandbox, and refusing it unless all of it is known to be harmless.

The sandbox has no network, but a request could make the provider search the web, and the model's own commands
can reach the gateway.
"""

import json
from dataclasses import dataclass
from typing import Any, NoReturn

from aiohttp import web
from aiohttp.http import HttpProcessingError

from vialscope.models.gateway.apis.anthropic import AnthropicApi
from vialscope.models.gateway.apis.chat import ChatApi
from vialscope.models.gateway.apis.responses import ResponsesApi
from vialscope.models.gateway.traffic import Api, RefusedError, Request
from vialscope.models.wire.protocol import SHAPE_ERRORS, Json

MAX_REQUEST_BYTES = 200_000_000
MAX_MESSAGES = 20_000
COUNT_TOKENS = "/v1/messages/count_tokens"

_APIS: dict[str, Api] = {api.path: api for api in (ChatApi(), ResponsesApi(), AnthropicApi())}


@dataclass(frozen=True)
class Inbound:
    http: web.BaseRequest
    api: Api
    data: bytes
    body: Json
    request: Request


def api_for(path: str) -> Api:
    """For any other path, the one whose errors its caller is likeliest to read."""
    return _APIS.get(path) or _APIS[AnthropicApi.path if path.startswith(AnthropicApi.path) else ChatApi.path]


async def read_inbound(http: web.BaseRequest, model: str) -> Inbound:
    if http.method != "POST" or http.path not in (*_APIS, COUNT_TOKENS):
        raise RefusedError(f"the gateway serves only POST to {', '.join(_APIS)}")
    api, data = api_for(http.path), await _body(http)
    try:
        # The provider gets these very bytes, so it must not be able to read them another way than we do.
        body = json.loads(data.decode(), object_pairs_hook=_without_repeats, parse_constant=_not_json)
        if body.get("model") != model:
            raise RefusedError(f"this attempt's model is {model}, not {str(body.get('model'))[:100]!r}")
        if not isinstance(body.get("stream"), bool | None):
            raise RefusedError("stream must be true or false")
        request = api.read_request(body)
    except SHAPE_ERRORS as error:
        raise RefusedError(f"the body is not a request in the {api.name} protocol ({error!r:.200})") from None
    if not 0 < len(request.items) <= MAX_MESSAGES:
        raise RefusedError(f"a request must have from 1 to {MAX_MESSAGES:,} messages")
    return Inbound(http, api, data, body, request)


async def _body(http: web.BaseRequest) -> bytes:
    data = bytearray()
    too_large = RefusedError(f"the request is over {MAX_REQUEST_BYTES // 10**6} MB")
    if (http.content_length or 0) > MAX_REQUEST_BYTES:
        raise too_large
    try:
        async for chunk in http.content.iter_any():
            data += chunk
            if len(data) > MAX_REQUEST_BYTES:
                raise too_large
    except (web.RequestPayloadError, HttpProcessingError, ConnectionError):
        raise RefusedError("the body is cut short or wrongly encoded") from None
    return bytes(data)


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise RefusedError("an object in the body has one key twice")
    return mapping


def _not_json(word: str) -> NoReturn:
    raise ValueError(f"{word} is not JSON")
