"""The scripted provider's HTTP server and its own count of what it served."""

import asyncio
import inspect
import json
import pkgutil
import random
import re
import threading
import time
from dataclasses import asdict, dataclass, field

from aiohttp import web

from tests.support.provider import clouds
from tests.support.provider.anthropic import Anthropic
from tests.support.provider.chat import Chat
from tests.support.provider.gemini import Gemini
from tests.support.provider.providers import PROVIDERS
from tests.support.provider.responses import Responses
from tests.support.provider.script import (
    BadJson,
    BrokenStream,
    ContextTooLong,
    Cut,
    Disconnect,
    Endless,
    ErrorIn200,
    Hang,
    NoUsage,
    QuotaExhausted,
    Raw,
    Request,
    Say,
    Silence,
    Slow,
    Status,
    Tokens,
    Trickle,
)
from tests.support.provider.wire import RejectedError, arguments_of

KEY = "sk-scripted-7c1f0b5e9a3d4c62"
# A priced litellm model for each route.
MODELS = {
    "chat": "openai/gpt-5",
    "responses": "openai/responses/gpt-5",
    "anthropic": "anthropic/claude-opus-5",
    "gemini": "gemini/gemini-3.1-pro-preview",
}
_ROUTES = (
    (rf"(?:/(?P<provider>{'|'.join(PROVIDERS)}))?/v1/chat/completions", "openai", "chat", Chat),
    (r"(?:/(?P<provider>xai))?/v1/responses", "openai", "responses", Responses),
    (r"/v1/messages(?:/count_tokens)?", "anthropic", "anthropic", Anthropic),
    (r"/v1\w*/models/(?P<model>.+):(?:streamG|g)enerateContent", "gemini", "gemini", Gemini),
    *clouds.ROUTES,
)


@dataclass
class Served:
    request: Request | None
    started: float  # time.monotonic()
    ended: float | None = None
    status: int | None = None  # None where no reply began
    error: str | None = None
    tokens: Tokens | None = None  # None unless the usage was sent whole; zero for an error
    billed: Tokens = field(default_factory=Tokens)  # whether or not the client heard of it
    rejected: bool = False  # it failed a check, and the script was not asked

    @property
    def unreported(self):
        return self.tokens is None


class ScriptedProvider:
    def __init__(
        self,
        script,
        *,
        preflight=None,
        key=KEY,
        own_keys=False,
        strict=False,
        models=None,
        port=0,
        keep_requests=True,
        seed=0,
    ):
        self.script = script  # may be replaced while it runs
        self.key = key
        self.served = []
        self.strays = []  # "METHOD path" of requests that no route takes
        self.bytes_received = 0
        self.in_flight = 0
        self.most_in_flight = 0
        self.preflight = preflight or (lambda request: Say("OK"))
        self._own_keys = own_keys or strict
        # Imported late, since the SDKs' types take a second or two.
        self._wires = pkgutil.resolve_name("tests.support.provider.strict:WIRES") if strict else {}
        self._random = random.Random(seed)
        self._models = models
        self._port = port
        self._keep_requests = keep_requests
        self._cache = set()
        self._script_errors = []

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="provider", daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *raised):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        if self._script_errors:
            raise self._script_errors[0]

    @property
    def url(self):
        """With no path. OpenAI clients add /v1."""
        return f"http://127.0.0.1:{self._port}"

    def key_of(self, provider):
        return f"{self.key}-{provider}" if self._own_keys else self.key

    def environment(self, *providers):
        """The keys and addresses of these providers; by default of OpenAI, Anthropic and Gemini."""
        variables = dict.fromkeys(["NO_PROXY", "no_proxy"], "127.0.0.1,localhost")
        for name in providers or ("openai", "anthropic", "gemini"):
            prefix, address = name.upper(), self.url + PROVIDERS[name].path
            variables[f"{prefix}_API_KEY"] = self.key_of(name)
            variables |= dict.fromkeys([f"{prefix}_BASE_URL", f"{prefix}_API_BASE"], address)
        return variables if providers else variables | {"GOOGLE_API_KEY": self.key_of("gemini")}

    def patch(self, monkeypatch, *providers):
        for name, value in self.environment(*providers).items():
            monkeypatch.setenv(name, value)

    @property
    def requests(self):
        return [served.request for served in self.served]

    @property
    def unreported(self):
        return sum(served.unreported for served in self.served)

    def total(self):
        return sum((served.tokens for served in self.served if served.tokens), Tokens())

    def billed(self):
        return sum((served.billed for served in self.served), Tokens())

    @property
    def rejected(self):
        """What was wrong with each request that failed a check."""
        return [served.error for served in self.served if served.rejected]

    def stats(self):
        ended = [served for served in self.served if served.ended]
        return {
            "requests": len(self.served),
            "errors": sum(served.error is not None for served in self.served),
            "unreported": self.unreported,
            "tokens": asdict(self.total()),
            "billed": asdict(self.billed()),
            "bytes_received": self.bytes_received,
            "most_in_flight": self.most_in_flight,
            "busy_s": sum(served.ended - served.started for served in ended),
            "span_s": max(served.ended for served in ended) - ended[0].started if ended else 0,
        }

    async def _start(self):
        app = web.Application(client_max_size=2**30)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port, backlog=4096).start()
        self._port = self._runner.addresses[0][1]

    async def _handle(self, http):
        if (http.method, http.path) == ("GET", "/stats"):
            return web.json_response(self.stats())
        if (http.method, http.path) == ("POST", "/token"):  # Google's, for a service account
            return web.json_response({"access_token": self.key_of("vertex_ai"), "expires_in": 3600})
        for pattern, owner, route, shape in _ROUTES:
            if http.method == "POST" and (match := re.fullmatch(pattern, http.path)):
                raw = await http.read()
                body = json.loads(raw)
                model = match.groupdict().get("model") or body.get("model", "")
                headers = {name.lower(): value for name, value in http.headers.items()}
                provider = match.groupdict().get("provider") or owner
                self.bytes_received += len(raw)
                request = Request(route, model, http.path, headers, body, len(raw), provider)
                return await self._serve(http, self._wires.get((provider, route), shape)(request))
        self.strays.append(f"{http.method} {http.path}")
        return web.json_response({"error": {"message": f"Unknown request URL: {http.path}"}}, status=404)

    async def _serve(self, http, wire):
        served = Served(wire.request if self._keep_requests else None, time.monotonic())
        rejection = self._check(http, wire)
        if not rejection and http.path.endswith("count_tokens"):
            return web.json_response({"input_tokens": wire.input_tokens})
        if rejection:
            served.rejected = True
            served.error = rejection.refusal if isinstance(rejection, Say) else rejection.message
        self.served.append(served)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            return await self._act(http, wire, served, rejection or await self._ask(wire.request))
        finally:
            self.in_flight -= 1
            served.ended = time.monotonic()

    def _check(self, http, wire):
        key = wire.key(wire.request.headers, http.query)
        if key != self.key_of(wire.request.provider):
            return wire.bad_key(key)
        if http.path.endswith(":streamGenerateContent") and http.query.get("alt") != "sse":
            return Status(400, "This server streams only with alt=sse")
        if self._models is not None and wire.request.model not in self._models:
            return wire.unknown_model(wire.request.model)
        try:
            wire.read()
        except RejectedError as error:
            return error.fault
        except (KeyError, TypeError, AttributeError) as error:
            return Status(400, f"The request is not in this route's format: {error!r}")
        return wire.refusal()

    async def _ask(self, request):
        try:
            reply = (self.preflight if request.is_preflight else self.script)(request)
            return await reply if inspect.isawaitable(reply) else reply
        except Exception as error:
            self._script_errors.append(error)
            return Status(400, f"The script raised {error!r}")

    async def _act(self, http, wire, served, reply):
        match reply:
            case ContextTooLong():
                return await self._act(http, wire, served, wire.context_too_long)
            case QuotaExhausted():
                return await self._act(http, wire, served, wire.quota_exhausted)
            case Status():
                await asyncio.sleep(reply.delay)
                served.status, served.error, served.tokens = reply.status, reply.message, Tokens()
                headers = {} if reply.retry_after is None else {"Retry-After": str(reply.retry_after)}
                return web.json_response(wire.error(reply), status=reply.status, headers=headers)
            case Hang():
                return await asyncio.Future()
            case Disconnect():
                http.transport.abort()
                return web.Response()
            case BadJson():
                served.status = 200
                lead = "data: " if wire.request.stream else ""
                return web.Response(text=f'{lead}{{"id": "broken\n\n', content_type=_content_type(wire))
            case Raw() if reply.status != 200 or not isinstance(reply.body, dict):
                return _as_written(served, reply, wire)
            case Endless():
                return await _endless(http, wire, served, reply)
            case ErrorIn200():
                served.status, served.error = 200, reply.error.message
                if not wire.request.stream:
                    return web.json_response(wire.error(reply.error))
                served.billed = reply.say.usage or wire.tokens(reply.say, self._cache)
                begun = wire.events(wire.plain(reply.say, served.billed)).content
                body = (begun + wire.error_event(reply.error)).encode(wire.stream_encoding)
                return web.Response(body=body, content_type=_content_type(wire))
        return await self._speak(http, wire, served, reply)

    def _compose(self, wire, say, with_usage):
        """The reply's bytes, where its content ends, where its usage ends, and its tokens."""
        if isinstance(say, Raw):
            whole, written, tokens = say.body, (), wire.usage_in(say.body)
        else:
            tokens = say.usage or wire.tokens(say, self._cache)
            whole, written = (
                wire.plain(say, tokens if with_usage else None),
                map(arguments_of, say.tool_calls),
            )
        if not wire.request.stream:
            body = json.dumps(whole).encode()
            return body, len(body) // 2, len(body), tokens
        stream = wire.events(whole, written)  # JSON is written in ASCII, so characters are bytes
        body = (stream.content + stream.usage + stream.end).encode(wire.stream_encoding)
        return body, len(stream.content), len(body) - len(stream.end), tokens

    async def _speak(self, http, wire, served, reply):
        say = reply if isinstance(reply, Say | Raw) else reply.say
        if isinstance(say, Say) and say.delay:
            await asyncio.sleep(say.delay)
        body, content_end, usage_end, tokens = self._compose(wire, say, not isinstance(reply, NoUsage))
        served.status, served.billed = 200, tokens or Tokens()
        if isinstance(reply, NoUsage) or (wire.request.stream and not wire.streams_usage):
            tokens = None
        if isinstance(reply, Slow) and not wire.request.stream:
            await asyncio.sleep(reply.seconds)
            reply = say
        if isinstance(reply, Say | Raw | NoUsage):
            served.tokens = tokens
            headers = reply.headers if isinstance(reply, Raw) else None
            return web.Response(body=body, content_type=_content_type(wire), headers=headers)
        response = await _begin(http, wire)
        match reply:
            case BrokenStream() | Cut():
                at = content_end if isinstance(reply, BrokenStream) else self._offset(reply.at, len(body))
                clean = isinstance(reply, Cut) and reply.clean  # then an event can do without its blank line
                served.tokens = (
                    tokens if at >= (len(body[:usage_end].rstrip()) if clean else usage_end) else None
                )
                await response.write(body[:at])
                if not clean:
                    await asyncio.sleep(0.05)  # so that the client reads it before the connection goes
                    http.transport.abort()
                return response
            case Trickle():
                for offset in range(0, len(body), reply.piece):
                    await asyncio.sleep(reply.pause)
                    served.tokens = tokens if offset + reply.piece >= usage_end else None
                    await response.write(body[offset : offset + reply.piece])
                return response
        await response.write(body[:content_end])
        if isinstance(reply, Silence):
            await (asyncio.Future() if reply.seconds is None else asyncio.sleep(reply.seconds))
        else:
            for _ in range(round(reply.seconds / reply.every)):
                await asyncio.sleep(reply.every)
                await response.write(wire.sign_of_life.encode())
        served.tokens = tokens
        await response.write(body[content_end:])
        return response

    def _offset(self, at, length):
        if at is None:
            return self._random.randrange(length)
        return int(at * length) if isinstance(at, float) else at if at >= 0 else length + at


def _content_type(wire):
    return wire.stream_type if wire.request.stream else "application/json"


async def _begin(http, wire):
    response = web.StreamResponse(headers={"Content-Type": _content_type(wire)})
    await response.prepare(http)
    return response


def _as_written(served, reply, wire):
    served.status = reply.status
    if reply.status != 200:
        served.error, served.tokens = str(reply.body), Tokens()
    if isinstance(reply.body, dict):
        return web.json_response(reply.body, status=reply.status, headers=reply.headers)
    body = reply.body.encode() if isinstance(reply.body, str) else reply.body
    kind = "text/html" if body.startswith(b"<") else _content_type(wire)
    return web.Response(body=body, status=reply.status, headers={"Content-Type": kind} | reply.headers)


async def _endless(http, wire, served, reply):
    served.status = 200
    response, text = await _begin(http, wire), "and " * (reply.piece // 4)
    whole = wire.plain(Say("It never ends"), Tokens(wire.input_tokens, 1))
    written = wire.events(whole).content if wire.request.stream else json.dumps(whole)
    # As far as the first text: its event in a stream, its string in a plain body.
    if wire.request.stream:
        await response.write(re.match(r"(?s).*?It nev.*?\r?\n\r?\n", written)[0].encode())
    else:
        await response.write(written[: written.index("It never")].encode())
    piece = (wire.more_text(text) if wire.request.stream else text).encode()
    while True:
        await response.write(piece)
        await asyncio.sleep(reply.pause)
