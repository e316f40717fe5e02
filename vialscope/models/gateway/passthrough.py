"""Where program and provider share a protocol: the key is swapped, and the reply is metered as it passes."""

import asyncio
import functools
import json
import os
import re
import ssl
import urllib.request
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

import aiohttp
import certifi

from vialscope.errors import AttemptError
from vialscope.models.errors import NOTHING_USED, ProviderError, connection_error, http_error
from vialscope.models.gateway.server import ResponseWriter
from vialscope.models.gateway.traffic import MISSHAPEN, Answer, Json, Wire
from vialscope.models.messages import NoResponseError, Receipt
from vialscope.models.metering.account import Account
from vialscope.models.metering.endpoint import MeteredEndpoint, OpenCall
from vialscope.models.sent_parameters import sent_parameters
from vialscope.models.usage import usage_in
from vialscope.models.wire.sse import MAX_REPLY_BYTES, BadStreamError, Event, StreamMeter
from vialscope.records import InputParts, Outcome

TRIES_FOR_A_RESPONSE = 4  # the protocol's: a refused or empty reply is asked for three more times

# No header that picks an account, a project or an address.
_REQUEST_HEADERS = re.compile(
    r"anthropic-(version|beta)|openai-beta|user-agent|originator|x-app|(session|thread|x-client-request)-id"
    r"|x-(codex|claude-code|opencode|openai-internal-codex|session|parent-session)-[\w-]+|x-openai-subagent"
)
_REPLY_HEADERS = ("content-type", "request-id", "x-request-id", "x-codex-turn-state", "x-reasoning-included")
_RATE_LIMITS = re.compile(r"rate_limit|too_many_requests")
_REQUEST_FAULTS = re.compile(r"invalid|context_length|policy|quota|billing|too_large|image|mismatch")
_SHORTEST_REAL_KEY = 16  # a local server's placeholder could be an ordinary word of a reply


class BrokenStreamError(AttemptError):
    """The program already has a part of the reply, so only the program can ask again."""

    def __init__(self, message: str, call_id: int) -> None:
        super().__init__(message)
        self.call_id = call_id


@dataclass(frozen=True)
class Outbound:
    wire: Wire
    body: Json
    data: bytes
    headers: Mapping[str, str]  # the program's
    query: str
    input_parts: InputParts
    allow_empty: bool
    hide_usage: bool  # we asked for it, and the program did not


@dataclass(frozen=True)
class _Received:
    answer: Answer
    call_id: int
    unsent: bytes
    headers: Mapping[str, str]


class Passthrough:
    def __init__(self, endpoint: MeteredEndpoint, account: Account, session: aiohttp.ClientSession) -> None:
        self._endpoint = endpoint
        self._account = account
        self._session = session

    async def forward(
        self, outbound: Outbound, writer: ResponseWriter, record: Callable[[Answer, int], None]
    ) -> None:
        """`record` is called before the end of the reply reaches the program."""
        tries = 0

        async def send(_: int) -> _Received:
            nonlocal tries
            tries += 1
            parameters = sent_parameters(outbound.body)
            try:
                async with self._endpoint.call(
                    self._account, parameters, outbound.input_parts, tries - 1
                ) as call:
                    return await self._send(outbound, writer, call)
            except ProviderError as error:
                if writer.has_begun and error.may_pass:
                    message = f"a reply from {self._endpoint.spec.model} broke off ({error})"
                    raise BrokenStreamError(self._endpoint.redact(message), call.id) from error
                raise

        for _ in range(TRIES_FOR_A_RESPONSE):
            try:
                received = await self._endpoint.with_retries(self._account, send)
            except NoResponseError as refusal:
                if writer.has_begun:
                    raise
                why = str(refusal)
                continue
            answer = received.answer
            if writer.has_begun or not (answer.refused or (answer.is_empty and not outbound.allow_empty)):
                record(answer, received.call_id)
                return await writer.write(self._without_key(received.unsent), received.headers)
            why = (
                f"refused: {answer.text[:300] or 'no reason given'}"
                if answer.refused
                else "gave an empty reply"
            )
        raise NoResponseError(f"{why}, {TRIES_FOR_A_RESPONSE} times")

    async def _send(self, outbound: Outbound, writer: ResponseWriter, call: OpenCall) -> _Received:
        endpoint, wire = self._endpoint.connection, outbound.wire.name
        url = endpoint.url(wire) + outbound.query
        headers = {"content-type": "application/json"}
        if wire == "anthropic":
            headers["anthropic-version"] = "2023-06-01"
        headers |= {
            name.lower(): value
            for name, value in outbound.headers.items()
            if _REQUEST_HEADERS.fullmatch(name.lower())
        }
        headers |= endpoint.headers(wire)
        seconds = self._endpoint.spec.request_timeout_s
        try:
            async with (
                asyncio.timeout(seconds),
                self._session.post(
                    url, data=outbound.data, headers=headers, allow_redirects=False, proxy=_proxy_for(url)
                ) as response,
            ):
                return await self._receive(outbound, response, call, writer)
        except aiohttp.ClientError as error:
            unsent = isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError)
            cut = isinstance(error, aiohttp.ClientPayloadError)  # its own words hold a status that never was
            raise connection_error(
                EOFError("in mid-reply") if cut else error, connected=not unsent
            ) from error
        except TimeoutError:
            raise ProviderError("timeout", f"no whole reply in {seconds:g} s") from None
        except (BadStreamError, *MISSHAPEN) as error:
            raise ProviderError("malformed", f"the reply can't be read: {error}") from error

    async def _receive(
        self, outbound: Outbound, response: aiohttp.ClientResponse, call: OpenCall, writer: ResponseWriter
    ) -> _Received:
        if response.status != 200:
            raise http_error(
                response.status, (await _whole(response)).decode(errors="replace"), response.headers
            )
        headers = {name: response.headers[name] for name in _REPLY_HEADERS if name in response.headers}
        if outbound.body.get("stream") and response.content_type != "application/json":
            answer, unsent = await self._relay_stream(outbound, response, call, writer, headers)
        else:
            unsent = await _whole(response)
            body = json.loads(unsent)
            call.receipt = Receipt(usage=usage_in(body))
            if body.get("error"):
                raise _reported(body["error"], at_once=call.receipt.usage is None)
            if outbound.body.get("stream"):
                raise BadStreamError("a stream was asked for, and a plain body came")
            answer = outbound.wire.read_answer(body)
        outcome: Outcome = "refused" if answer.refused else "empty" if answer.is_empty else "ok"
        call.settle(outcome, call.receipt)
        return _Received(answer, call.id, unsent, headers)

    async def _relay_stream(
        self,
        outbound: Outbound,
        response: aiohttp.ClientResponse,
        call: OpenCall,
        writer: ResponseWriter,
        headers: Mapping[str, str],
    ) -> tuple[Answer, bytes]:
        def joined(events: list[Event]) -> bytes:
            return b"".join(event.raw for event in events if not (event.only_usage and outbound.hide_usage))

        meter = StreamMeter(outbound.wire)
        try:
            while not (meter.is_complete or meter.error) and (chunk := await response.content.readany()):
                if ready := joined(meter.feed(chunk)):
                    await writer.write(self._without_key(ready), headers)
            meter.end()
        finally:
            call.receipt = Receipt(usage=meter.usage)
        if meter.error:
            raise _reported(meter.error, at_once=call.receipt.usage is None and not writer.has_begun)
        if not meter.is_complete:
            raise ProviderError("outage", "the stream ended before the reply did")
        return meter.answer(), joined(meter.rest())

    def _without_key(self, data: bytes) -> bytes:
        key = self._endpoint.connection.key or ""
        return data.replace(key.encode(), b"[key]") if len(key) >= _SHORTEST_REAL_KEY else data


def open_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=_certificates()),
        timeout=aiohttp.ClientTimeout(sock_connect=30),
        cookie_jar=aiohttp.DummyCookieJar(),
    )


@functools.cache
def _certificates() -> ssl.SSLContext:
    """The ones that litellm trusts, so that an endpoint works for every agent or for none."""
    return ssl.create_default_context(cafile=os.environ.get("SSL_CERT_FILE") or certifi.where())


def _proxy_for(url: str) -> str | None:
    # Not aiohttp's `trust_env`, which would also send credentials from ~/.netrc.
    address = urlsplit(url)
    bypass = urllib.request.proxy_bypass(address.netloc)
    return None if bypass else urllib.request.getproxies().get(address.scheme)


async def _whole(response: aiohttp.ClientResponse) -> bytes:
    data = bytearray()
    async for chunk in response.content.iter_any():
        data += chunk
        if len(data) > MAX_REPLY_BYTES:
            raise BadStreamError(f"it is over {MAX_REPLY_BYTES // 10**6} MB")
    return bytes(data)


def _reported(error: object, *, at_once: bool) -> ProviderError:
    """An error inside a 200. `at_once` is whether it came before any output and any count of tokens."""
    details = error if isinstance(error, dict) else {"message": error}
    code = details.get("code")
    kind = f"{details.get('type')} {code}"
    status = 429 if _RATE_LIMITS.search(kind) else 400 if _REQUEST_FAULTS.search(kind) else 500
    if isinstance(code, int) and code >= 400:  # as vLLM and OpenRouter give it
        status = code
    like = http_error(status, json.dumps({"error": details}), {})
    # OpenAI opens a stream before it checks the rate limit. After any other fault the model may have worked.
    turned_away = at_once and (status == 429 or like.fault == "quota")
    return ProviderError(
        like.fault,
        f"in the reply: {str(like).partition(': ')[2]}",
        usage=NOTHING_USED if turned_away else None,
    )
