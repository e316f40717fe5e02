"""Where program and provider share a protocol: the key is swapped, and the reply is metered as it passes."""

import re
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

from vialscope.errors import AttemptError
from vialscope.models.errors import ProviderError
from vialscope.models.gateway.server import ResponseWriter, encoded
from vialscope.models.gateway.validation import Inbound
from vialscope.models.messages import Reply
from vialscope.models.metering.endpoint import OpenCall
from vialscope.models.metering.request import MeteredRequest
from vialscope.models.spec import OUTPUT_LIMITS
from vialscope.models.transport.http import HttpClient
from vialscope.models.wire.protocol import Json, merged
from vialscope.models.wire.reader import ReplyReader, StreamEvent
from vialscope.models.wire.registry import WIRES

# No header that picks an account, a project or an address.
_REQUEST_HEADERS = re.compile(
    r"anthropic-(version|beta)|openai-beta|user-agent|originator|x-app|(session|thread|x-client-request)-id"
    r"|x-(codex|claude-code|opencode|openai-internal-codex|session|parent-session)-[\w-]+|x-openai-subagent"
)
_REPLY_HEADERS = ("content-type", "request-id", "x-request-id", "x-codex-turn-state", "x-reasoning-included")
_SHORTEST_REAL_KEY = 16  # a local server's placeholder could be an ordinary word of a reply


class BrokenStreamError(AttemptError):
    """The program already has a part of the reply, so only the program can ask again."""

    def __init__(self, message: str, call_id: int) -> None:
        super().__init__(message)
        self.call_id = call_id


class EventBuffer:
    """One try's events on their way to the program.

    The first wait for some output, so that a request that fails early can be sent again unseen. The last wait
    for `release`, so that a reply is on record before the program acts on it.
    """

    def __init__(self, writer: ResponseWriter, key: str, *, is_stream: bool, hide_usage: bool) -> None:
        self._writer = writer
        self._key = key.encode()
        self._is_stream = is_stream  # as the program asked, whatever the server sends
        self._hide_usage = hide_usage  # we asked for it, and the program did not
        self._events: list[bytes] = []
        self._ready = 0  # how many of them may go
        self._headers: dict[str, str] = {}

    def add(self, event: StreamEvent, reader: ReplyReader) -> None:
        if not (event.only_usage and self._hide_usage):
            self._events.append(event.raw)
        if self._is_stream and reader.has_output and not (reader.has_whole_reply or reader.has_ended):
            self._ready = len(self._events)

    async def flush(self, headers: Mapping[str, str]) -> None:
        self._headers = self._headers or {name: headers[name] for name in _REPLY_HEADERS if name in headers}
        if self._ready:
            data = b"".join(self._events[: self._ready])
            self._events, self._ready = self._events[self._ready :], 0
            is_real = len(self._key) >= _SHORTEST_REAL_KEY
            await self._writer.write(data.replace(self._key, b"[key]") if is_real else data, self._headers)

    async def release(self) -> None:
        self._ready = len(self._events)
        await self.flush({})


@dataclass(kw_only=True)
class Passthrough(MeteredRequest):
    http: HttpClient
    inbound: Inbound
    parameters: Json  # the user's, which win over the program's
    writer: ResponseWriter
    unsent: EventBuffer | None = None  # the end of the reply; None if that came from the record

    def __post_init__(self) -> None:
        body = self._body = _with_parameters(self.inbound.body, self.parameters)
        options = body.get("stream_options")
        asks_for_usage = isinstance(options, dict) and options.get("include_usage") is True
        self._is_stream = bool(body.get("stream"))
        self._hides_usage = self.inbound.api.name == "chat" and self._is_stream and not asks_for_usage
        if self._hides_usage:
            body["stream_options"] = {"include_usage": True}
        self._data = self.inbound.data if body == self.inbound.body else encoded(body)

    @property
    def can_ask_again(self) -> bool:
        return not self.writer.has_begun

    async def send(self) -> Reply:
        try:
            async with self._call(self._body) as call:
                return call.settle(await self._post(call))
        except ProviderError as error:
            if self.writer.has_begun and error.is_retryable:
                message = f"a reply from {self.endpoint.spec.model} broke off ({error})"
                raise BrokenStreamError(self.endpoint.redact(message), call.id) from error
            raise

    async def _post(self, call: OpenCall) -> Reply:
        api, http_request, key = self.inbound.api, self.inbound.http, str(self.endpoint.connection.key)
        wire = WIRES[api.name]
        headers = wire.headers(key, {}) | {
            name.lower(): value
            for name, value in http_request.headers.items()
            if _REQUEST_HEADERS.fullmatch(name.lower())
        }
        query = "?beta=true" if http_request.query.get("beta") == "true" else ""
        path = wire.path("", stream=self._is_stream) + query
        self.unsent = EventBuffer(self.writer, key, is_stream=self._is_stream, hide_usage=self._hides_usage)
        reader = await self.http.post(
            self.endpoint, wire, path, headers, deque([self._data]), call, self.unsent
        )
        reply = reader.reply()
        if self._is_stream != reader.is_stream:
            self.unsent = None  # the server answered in the other form, so the reply is written again
        elif self._is_stream and not reader.has_last_event:
            self.unsent.add(StreamEvent(api.last_event), reader)
        return reply


def _with_parameters(body: Json, parameters: Json) -> Json:
    if parameters.keys() & OUTPUT_LIMITS:
        body = {name: value for name, value in body.items() if name not in OUTPUT_LIMITS}
    both = merged(body, parameters)
    programs, users = body.get("thinking"), parameters.get("thinking")
    if isinstance(programs, dict) and isinstance(users, dict) and programs.get("type") == users.get("type"):
        both["thinking"] = programs | users
    match body, parameters:
        case {"messages": messages}, {"output_config": {"effort": effort}}:
            # Claude Code repeats its effort in a system message, which would win over the request's.
            both["messages"] = [
                message | {"output_config": {"effort": effort}} if message.get("output_config") else message
                for message in messages
            ]
    return both
