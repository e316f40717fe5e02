"""Where program and provider share a protocol: the key is swapped, and the reply is metered as it passes."""

import re
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

from vialscope.errors import AttemptError
from vialscope.models.errors import ProviderError
from vialscope.models.gateway.server import ResponseWriter
from vialscope.models.gateway.traffic import Api
from vialscope.models.messages import Reply
from vialscope.models.metering.account import Account
from vialscope.models.metering.endpoint import MeteredEndpoint, OpenCall
from vialscope.models.sent_parameters import sent_parameters
from vialscope.models.transport.http import HttpClient, Post
from vialscope.models.wire.protocol import Json
from vialscope.models.wire.reader import ReplyReader, StreamEvent
from vialscope.models.wire.registry import WIRES
from vialscope.records import InputParts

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


@dataclass(frozen=True)
class Outbound:
    api: Api
    body: Json
    data: bytes
    headers: Mapping[str, str]  # the program's
    query: str
    input_parts: InputParts
    fingerprint: str
    allow_empty: bool
    hide_usage: bool  # we asked for it, and the program did not


class HeldEvents:
    """One try's events on their way to the program.

    The first wait for some output, so that a request that fails early can be sent again unseen. The last wait
    for `release`, so that a reply is on record before the program acts on it.
    """

    def __init__(self, writer: ResponseWriter, key: str, *, is_stream: bool, hide_usage: bool) -> None:
        self._writer = writer
        self._key = key.encode()
        self._is_stream = is_stream  # as the program asked, whatever the server sends
        self._hide_usage = hide_usage
        self._held: list[bytes] = []
        self._ready = 0  # of those held
        self._headers: dict[str, str] = {}

    def add(self, event: StreamEvent, reader: ReplyReader) -> None:
        if not (event.only_usage and self._hide_usage):
            self._held.append(event.raw)
        if self._is_stream and reader.has_output and not (reader.has_whole_reply or reader.has_ended):
            self._ready = len(self._held)

    async def flush(self, headers: Mapping[str, str]) -> None:
        self._headers = self._headers or {name: headers[name] for name in _REPLY_HEADERS if name in headers}
        if self._ready:
            data = b"".join(self._held[: self._ready])
            self._held, self._ready = self._held[self._ready :], 0
            is_real = len(self._key) >= _SHORTEST_REAL_KEY
            await self._writer.write(data.replace(self._key, b"[key]") if is_real else data, self._headers)

    async def release(self) -> None:
        self._ready = len(self._held)
        await self.flush({})


class Passthrough:
    """One request of a program, and all the times that it is sent."""

    def __init__(
        self,
        endpoint: MeteredEndpoint,
        http: HttpClient,
        account: Account,
        outbound: Outbound,
        writer: ResponseWriter,
    ) -> None:
        self.unsent: HeldEvents | None = None  # the end of the reply; None if that came from the record
        self._endpoint = endpoint
        self._http = http
        self._account = account
        self._outbound = outbound
        self._writer = writer
        self._sent = 0

    async def ask(self) -> Reply:
        return await self._endpoint.ask(
            self._account,
            self._send,
            self._outbound.fingerprint,
            allow_empty=self._outbound.allow_empty,
            may_ask_again=lambda: not self._writer.has_begun,
        )

    async def _send(self) -> Reply:
        outbound, endpoint = self._outbound, self._endpoint
        retry, self._sent = self._sent, self._sent + 1
        parameters = sent_parameters(outbound.body)
        try:
            async with endpoint.call(
                self._account, parameters, outbound.input_parts, retry, outbound.fingerprint
            ) as call:
                return call.settle(await self._post(call))
        except ProviderError as error:
            if self._writer.has_begun and error.may_pass:
                message = f"a reply from {endpoint.spec.model} broke off ({error})"
                raise BrokenStreamError(endpoint.redact(message), call.id) from error
            raise

    async def _post(self, call: OpenCall) -> Reply:
        outbound, connection = self._outbound, self._endpoint.connection
        wire, key, stream = WIRES[outbound.api.name], str(connection.key), bool(outbound.body.get("stream"))
        own = {name.lower(): value for name, value in outbound.headers.items()}
        headers = {**connection.headers, **wire.headers(key, {})}
        headers |= {name: value for name, value in own.items() if _REQUEST_HEADERS.fullmatch(name)}
        url = f"{connection.base_url}{wire.path('', stream=stream)}{outbound.query}"
        post = Post(wire, url, headers, deque([outbound.data]), self._endpoint.spec.request_timeout_s)
        self.unsent = HeldEvents(self._writer, key, is_stream=stream, hide_usage=outbound.hide_usage)
        reader = await self._http.send(post, call, self.unsent)
        reply = reader.reply()
        if stream != reader.is_stream:
            self.unsent = None  # the server answered in the other form, so the reply is written again
        elif stream and not reader.has_last_event:
            self.unsent.add(StreamEvent(outbound.api.last_event), reader)
        return reply
