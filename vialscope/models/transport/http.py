"""The one HTTP client, for our own requests and for those that the gateway passes through."""

import asyncio
import contextlib
import functools
import os
import socket
import ssl
import urllib.request
from collections import deque
from collections.abc import AsyncIterator, Iterable, Mapping
from typing import Any, Protocol
from urllib.parse import urlsplit

import aiohttp
import certifi

from vialscope.models.errors import NOTHING_USED, ProviderError, connection_error, http_error
from vialscope.models.metering.endpoint import MeteredEndpoint, OpenCall
from vialscope.models.wire.protocol import Wire
from vialscope.models.wire.reader import ReplyReader, StreamEvent
from vialscope.models.wire.usage import tier
from vialscope.stopwatch import Stopwatch

_SLICE_BYTES = 1 << 18  # the event loop copies whatever a socket doesn't take at once
_LONGEST_ERROR_BYTES = 1_000_000
_LONGEST_STALL_S = 3600  # of a stream that carries nothing but keep-alive events
# Routers and proxies drop a connection that is idle while the model thinks. macOS has its own first name.
_KEEP_ALIVE = {"TCP_KEEPALIVE": 30, "TCP_KEEPIDLE": 30, "TCP_KEEPINTVL": 15, "TCP_KEEPCNT": 8}


class EventRelay(Protocol):
    """Passes a reply on as it comes."""

    def add(self, event: StreamEvent, reader: ReplyReader) -> None: ...

    async def flush(self, headers: Mapping[str, str]) -> None: ...


class HttpClient:
    def __init__(self) -> None:
        self._session: aiohttp.ClientSession | None = None
        self._route = functools.cache(_route)
        self._closing_urls: set[str] = set()

    async def post(
        self,
        endpoint: MeteredEndpoint,
        wire: Wire,
        path: str,
        headers: Mapping[str, str],
        body: deque[bytes],
        call: OpenCall,
        relay: EventRelay | None = None,
    ) -> ReplyReader:
        """One try. Raises ProviderError. However it ends, `call` has what the provider said of its bill.

        `body` is emptied as it is sent, so that no image is held while the model thinks.
        """
        url, silence_s = f"{endpoint.connection.base_url}{path}", endpoint.spec.request_timeout_s
        size, silence, reader = sum(map(len, body)), Stopwatch(), None
        data = b"".join(body) if size <= _SLICE_BYTES else _sliced(body, silence)
        headers = {
            "Content-Type": "application/json",
            "Content-Length": str(size),
            **endpoint.connection.headers,
            **headers,
        }
        if url in self._closing_urls:
            headers["Connection"] = "close"
        options = {"allow_redirects": False, **self._route(url)}
        try:
            async with (
                silence.timeout(silence_s),
                self._open().post(url, data=data, headers=headers, **options) as response,
            ):
                # It drops a connection after a stream without saying so, which would lose the next request.
                if response.headers.get("Server") == "llama.cpp":
                    self._closing_urls.add(url)
                if response.status != 200 or response.content_type == "text/html":
                    raise http_error(response.status, await _error_text(response), response.headers, size)
                reader = ReplyReader(wire)
                try:
                    await _read(response, reader, relay, silence, silence_s)
                finally:
                    call.receipt = reader.receipt
                    if wire.tier_header and (stated := response.headers.get(wire.tier_header)):
                        call.receipt = call.receipt.replace(served_tier=tier(stated))
        except (aiohttp.ClientError, TimeoutError) as error:
            # What was paid for is kept, even if its usage never came.
            if reader is None or not reader.has_whole_reply:
                raise _failure(error, silence_s) from error
        return reader

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()
            self._session = None

    def _open(self) -> aiohttp.ClientSession:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                # Idle connections go before a server's usual 5 s, when reusing one would lose a request.
                connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4, socket_factory=_kept_alive),
                timeout=aiohttp.ClientTimeout(sock_connect=30),
                cookie_jar=aiohttp.DummyCookieJar(),
            )
        return self._session


async def _read(
    response: aiohttp.ClientResponse,
    reader: ReplyReader,
    relay: EventRelay | None,
    silence: Stopwatch,
    silence_s: float,
) -> None:
    async def pass_on(events: Iterable[StreamEvent]) -> None:
        for event in events:
            if relay:
                relay.add(event, reader)
        if relay:
            await relay.flush(response.headers)

    stalled_s = 0.0
    while not reader.has_ended and (chunk := await response.content.readany()):
        known = reader.content_events
        await pass_on(reader.feed(chunk))
        stalled_s = stalled_s + silence.used_s if reader.content_events == known else 0
        silence.used_s = 0
        if stalled_s > max(_LONGEST_STALL_S, silence_s):
            raise ProviderError("timeout", f"nothing but keep-alive events for {stalled_s:.0f} s")
    await pass_on(reader.end())
    if not response.content.is_eof():
        # The connection can be used again only once the response has ended.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(0.1):
                await response.content.wait_eof()


async def _sliced(chunks: deque[bytes], silence: Stopwatch) -> AsyncIterator[bytes | memoryview]:
    while chunks:
        chunk = memoryview(chunks.popleft())
        for start in range(0, len(chunk), _SLICE_BYTES):
            silence.used_s = 0
            yield chunk[start : start + _SLICE_BYTES]


async def _error_text(response: aiohttp.ClientResponse) -> str:
    data = b""
    while len(data) < _LONGEST_ERROR_BYTES and (chunk := await response.content.readany()):
        data += chunk
    return data.decode(errors="replace")


def _failure(error: Exception, silence_s: float) -> ProviderError:
    if isinstance(error, aiohttp.InvalidURL):
        return ProviderError("model", f"{error} is no address", usage=NOTHING_USED)
    if isinstance(error, aiohttp.ClientHttpProxyError) and error.status < 500:
        return ProviderError("blocked", f"HTTP {error.status}: {error.message}", usage=NOTHING_USED)
    if not isinstance(error, aiohttp.ClientError):
        return ProviderError("timeout", f"nothing came for {silence_s:g} s")
    if "Can not write request body" in str(error):  # no provider bills for part of a request
        return ProviderError(
            "outage", "the connection was lost before the request was sent", usage=NOTHING_USED
        )
    unsent = aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError | aiohttp.ClientHttpProxyError
    cut = isinstance(error, aiohttp.ClientPayloadError)  # its own words hold a status that never was
    return connection_error(
        EOFError("in mid-reply") if cut else error, connected=not isinstance(error, unsent)
    )


def _kept_alive(address: aiohttp.AddrInfoType) -> socket.socket:
    connection = socket.socket(*address[:3])
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in _KEEP_ALIVE.items():
        if hasattr(socket, name):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return connection


def _route(url: str) -> dict[str, Any]:
    # Not aiohttp's `trust_env`, which would also send credentials from ~/.netrc.
    address = urlsplit(url)
    bypass = urllib.request.proxy_bypass(address.netloc)
    proxy = None if bypass else urllib.request.getproxies().get(address.scheme)
    if address.scheme != "https":
        return {"proxy": proxy}
    # The certificates that litellm trusts, so that an endpoint works by either way or by neither.
    return {
        "proxy": proxy,
        "ssl": ssl.create_default_context(cafile=os.environ.get("SSL_CERT_FILE") or certifi.where()),
    }
