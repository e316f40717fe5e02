"""The scripted provider's HTTP server and its own count of what it served."""

import asyncio
import inspect
import json
import re
import threading
import time
from dataclasses import asdict, dataclass

from aiohttp import web

from tests.support.provider.anthropic import Anthropic
from tests.support.provider.chat import Chat
from tests.support.provider.gemini import Gemini
from tests.support.provider.responses import Responses
from tests.support.provider.script import (
    BadJson,
    BrokenStream,
    ContextTooLong,
    Disconnect,
    Hang,
    NoUsage,
    QuotaExhausted,
    Request,
    Say,
    Status,
    Tokens,
    Trickle,
)
from tests.support.provider.wire import RejectedError

KEY = "sk-scripted-7c1f0b5e9a3d4c62"
# A priced litellm model for each route.
MODELS = {
    "chat": "openai/gpt-5",
    "responses": "openai/responses/gpt-5",
    "anthropic": "anthropic/claude-opus-5",
    "gemini": "gemini/gemini-3.1-pro-preview",
}
_ROUTES = (
    (re.compile(r"/v1/chat/completions"), "chat", Chat),
    (re.compile(r"/v1/responses"), "responses", Responses),
    (re.compile(r"/v1/messages(?:/count_tokens)?"), "anthropic", Anthropic),
    (re.compile(r"/v1\w*/models/(?P<model>.+):generateContent"), "gemini", Gemini),
)


@dataclass
class Served:
    request: Request | None
    started: float  # time.monotonic()
    ended: float | None = None
    status: int | None = None  # None where no reply began
    error: str | None = None
    tokens: Tokens | None = None  # None unless the usage was sent whole; zero for an error

    @property
    def unreported(self):
        return self.tokens is None


class ScriptedProvider:
    def __init__(self, script, *, preflight=None, key=KEY, models=None, port=0, keep_requests=True):
        self.script = script  # may be replaced while it runs
        self.key = key
        self.served = []
        self.strays = []  # "METHOD path" of requests that no route takes
        self.in_flight = 0
        self.most_in_flight = 0
        self.preflight = preflight or (lambda request: Say("OK"))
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

    def environment(self):
        return {
            **dict.fromkeys(
                ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY"], self.key
            ),
            **dict.fromkeys(["OPENAI_BASE_URL", "OPENAI_API_BASE"], f"{self.url}/v1"),
            **dict.fromkeys(["ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"], self.url),
            "GEMINI_API_BASE": f"{self.url}/v1beta",
            **dict.fromkeys(["NO_PROXY", "no_proxy"], "127.0.0.1,localhost"),
        }

    def patch(self, monkeypatch):
        for name, value in self.environment().items():
            monkeypatch.setenv(name, value)

    @property
    def requests(self):
        return [served.request for served in self.served]

    @property
    def unreported(self):
        return sum(served.unreported for served in self.served)

    def total(self):
        return sum((served.tokens for served in self.served if served.tokens), Tokens())

    def stats(self):
        ended = [served for served in self.served if served.ended]
        return {
            "requests": len(self.served),
            "errors": sum(served.error is not None for served in self.served),
            "unreported": self.unreported,
            "tokens": asdict(self.total()),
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
        for pattern, route, shape in _ROUTES:
            if http.method == "POST" and (match := pattern.fullmatch(http.path)):
                raw = await http.read()
                body = json.loads(raw)
                model = match.groupdict().get("model") or body.get("model", "")
                headers = {name.lower(): value for name, value in http.headers.items()}
                return await self._serve(
                    http, shape(Request(route, model, http.path, headers, body, len(raw)))
                )
        self.strays.append(f"{http.method} {http.path}")
        return web.json_response({"error": {"message": f"Unknown request URL: {http.path}"}}, status=404)

    async def _serve(self, http, wire):
        served = Served(wire.request if self._keep_requests else None, time.monotonic())
        rejection = self._check(http, wire)
        if not rejection and http.path.endswith("count_tokens"):
            return web.json_response({"input_tokens": wire.input_tokens})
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
        if key != self.key:
            return wire.bad_key(key)
        if self._models is not None and wire.request.model not in self._models:
            return wire.unknown_model(wire.request.model)
        try:
            wire.read()
        except RejectedError as error:
            return error.fault
        except (KeyError, TypeError, AttributeError) as error:
            return Status(400, f"The request is not in this route's format: {error!r}")
        return None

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
        return await self._speak(http, wire, served, reply)

    async def _speak(self, http, wire, served, reply):
        say = reply if isinstance(reply, Say) else reply.say
        if say.delay:
            await asyncio.sleep(say.delay)
        tokens = None if isinstance(reply, NoUsage) else say.usage or wire.tokens(say, self._cache)
        if wire.request.stream:
            start, end = ("".join(events).encode() for events in wire.events(say, tokens))
            tokens = tokens if wire.streams_usage else None
        else:
            whole = json.dumps(wire.plain(say, tokens)).encode()
            start, end = whole[: len(whole) // 2], whole[len(whole) // 2 :]
        served.status = 200
        if not isinstance(reply, Trickle | BrokenStream):
            served.tokens = tokens
            return web.Response(body=start + end, content_type=_content_type(wire))
        response = web.StreamResponse(headers={"Content-Type": _content_type(wire)})
        await response.prepare(http)
        if isinstance(reply, BrokenStream):
            await response.write(start)
            await asyncio.sleep(0.05)  # so that the client reads it before the connection goes
            http.transport.abort()
            return response
        whole = start + end
        for offset in range(0, len(whole), reply.piece):
            await asyncio.sleep(reply.pause)
            await response.write(whole[offset : offset + reply.piece])
        served.tokens = tokens
        return response


def _content_type(wire):
    return "text/event-stream" if wire.request.stream else "application/json"
