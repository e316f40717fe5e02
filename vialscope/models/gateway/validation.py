"""Reading a request from a sandbox, and refusing it unless all of it is known to be harmless."""

import json
from dataclasses import dataclass
from typing import Any, NoReturn

from aiohttp import web
from aiohttp.http import HttpProcessingError

from vialscope.models.gateway.traffic import MISSHAPEN, Json, RefusedError, Request, Wire
from vialscope.models.wire.anthropic import Anthropic
from vialscope.models.wire.chat import Chat
from vialscope.models.wire.responses import Responses

MAX_REQUEST_BYTES = 200_000_000
MAX_MESSAGES = 20_000
COUNT_TOKENS = "/v1/messages/count_tokens"

_WIRES: dict[str, Wire] = {wire.path: wire for wire in (Chat(), Responses(), Anthropic())}


@dataclass(frozen=True)
class Inbound:
    wire: Wire
    data: bytes
    body: Json
    request: Request


def wire_for(path: str) -> Wire:
    """For any other path, the one whose errors its caller is likeliest to read."""
    return _WIRES.get(path) or _WIRES[Anthropic.path if path.startswith(Anthropic.path) else Chat.path]


async def take_in(http: web.BaseRequest, model: str) -> Inbound:
    if http.method != "POST" or http.path not in (*_WIRES, COUNT_TOKENS):
        raise RefusedError(f"the gateway serves only POST to {', '.join(_WIRES)}")
    wire, data = wire_for(http.path), await _body(http)
    try:
        # The provider gets these very bytes, so it must not be able to read them another way than we do.
        body = json.loads(data.decode(), object_pairs_hook=_without_repeats, parse_constant=_not_json)
        if body.get("model") != model:
            raise RefusedError(f"this attempt's model is {model}, not {str(body.get('model'))[:100]!r}")
        if not isinstance(body.get("stream"), bool | None):
            raise RefusedError("stream must be true or false")
        request = wire.read_request(body)
    except MISSHAPEN as error:
        raise RefusedError(
            f"the body is not a request in the {wire.name} protocol ({error!r:.200})"
        ) from None
    if not 0 < len(request.items) <= MAX_MESSAGES:
        raise RefusedError(f"a request must have from 1 to {MAX_MESSAGES:,} messages")
    return Inbound(wire, data, body, request)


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
