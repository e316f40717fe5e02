"""One attempt's gateway. It serves that attempt's sandbox alone, so it always knows who is calling."""

import asyncio
import json
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager

from aiohttp import web

from vialscope.errors import AttemptError
from vialscope.models.errors import ProviderError
from vialscope.models.gateway.attempt_state import AttemptState
from vialscope.models.gateway.image_recorder import ImageRecorder
from vialscope.models.gateway.passthrough import BrokenStreamError, Outbound, Passthrough
from vialscope.models.gateway.route import Route, with_parameters
from vialscope.models.gateway.server import CallerGoneError, Connect, ResponseWriter, serving
from vialscope.models.gateway.traffic import MAIN, RefusedError, Request, ToolDeclaration, TrafficObserver
from vialscope.models.gateway.translation import Translator, declarations_by_name
from vialscope.models.gateway.validation import COUNT_TOKENS, Inbound, api_for, read_inbound
from vialscope.models.messages import Model, NoResponseError, Reply
from vialscope.models.metering.account import Account, LimitReachedError
from vialscope.models.metering.estimates import InputPiece, input_parts, total_tokens
from vialscope.models.pool import ModelPool
from vialscope.models.wire.protocol import Json
from vialscope.records import InputParts
from vialscope.store.blobs import Blobs

MAX_REFUSALS = 1000
_REQUESTS_AT_ONCE = 12  # each is held in memory
_REFUSED = 400  # programs take a 401 or a 403 for a bad key, and try again
_TOO_LARGE = 413  # at this status programs drop images or compact, and go on
_STOPPED = 402  # every program gives up at once
_JSON = {"content-type": "application/json"}


class Gateway:
    def __init__(
        self,
        model: Model,
        pool: ModelPool,
        account: Account,
        blobs: Blobs,
        observer: TrafficObserver,
        *,
        max_turns: int,
        thread_headers: Sequence[str] = (),
    ) -> None:
        self.route = Route(model.spec)
        self.state = AttemptState(max_turns, account.clock)
        self._account = account
        self._observer = observer
        self._thread_headers = thread_headers
        self._endpoint = pool.endpoint(model.spec)
        self._http = pool.http
        self._translator = Translator(model, account, blobs)
        self._images = ImageRecorder(blobs)
        self._room = asyncio.Semaphore(_REQUESTS_AT_ONCE)
        self._refusals = 0

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[Connect]:
        """Yields what `Sandbox.relay` takes."""
        async with serving(self._handle) as connect:
            yield connect

    async def _handle(self, http: web.BaseRequest, writer: ResponseWriter) -> None:
        try:
            self.state.require_going()
            try:
                async with self._room:
                    await self._serve(http, writer)
            except RefusedError as error:
                self._refuse(http, error)
                await _fail(http, writer, _REFUSED, f"vialscope refused this request: {error}")
        except CallerGoneError:
            raise
        except Exception as error:  # whatever it is, the attempt ends with it
            self.state.stop(error)
            # The reason stays on the host: the model has no need of it, and it may name the endpoint.
            limit = f": it {error}" if isinstance(error, LimitReachedError) else ""
            await _fail(http, writer, _STOPPED, f"vialscope has stopped this attempt{limit}")

    def _caller(self, http: web.BaseRequest) -> str:
        return "/".join(filter(None, (http.headers.get(name) for name in self._thread_headers)))

    def _refuse(self, http: web.BaseRequest, error: RefusedError) -> None:
        text = f"{http.method[:20]} {http.path[:100]}: {error}"
        if http.path == api_for(http.path).path:  # programs do without what other paths would give
            self.state.refused(self._caller(http), text)
        self._observer.refusal(text)
        self.state.last_refusal = text
        self._refusals += 1
        if self._refusals >= MAX_REFUSALS:
            raise AttemptError(f"the gateway refused {MAX_REFUSALS:,} requests; the last was {text}")

    async def _serve(self, http: web.BaseRequest, writer: ResponseWriter) -> None:
        inbound = await read_inbound(http, self.route.model)
        if http.path == COUNT_TOKENS:
            # Answered here, since other providers have no such call, and it uses no model.
            count = total_tokens(await self._estimate(inbound.request, with_images=False))
            return await writer.write(_encoded({"input_tokens": count}), _JSON)
        native = inbound.api.name in self.route.native
        if not native:
            declarations_by_name(inbound.request)  # may refuse it, which must come before it is recorded
        caller = self._caller(http)
        images = self._images if native else self._translator.images
        thread = await self._observer.request(inbound.request, caller, images.show)
        if thread == MAIN:
            self.state.main_caller = caller
        try:
            with self.state.turn(caller):
                await (self._forward if native else self._translate)(http, inbound, writer, thread, caller)
        except (AttemptError, LimitReachedError, NoResponseError) as error:
            if not _is_for_the_program(error, thread):
                raise
            self._observer.note(thread, f"The request failed: {error}")
            if isinstance(error, BrokenStreamError):
                self._observer.broke_off(thread, error.call_id)
            self.state.failed(caller, error)
            self.state.require_going()
            said = self._endpoint.redact(str(error.__cause__ or error))
            status = _TOO_LARGE if said.startswith(f"HTTP {_TOO_LARGE}:") else _REFUSED
            await _fail(
                http, writer, status, said, too_long=getattr(error.__cause__, "fault", "") == "context"
            )

    async def _forward(
        self, http: web.BaseRequest, inbound: Inbound, writer: ResponseWriter, thread: str, caller: str
    ) -> None:
        body = with_parameters(inbound.body, self.route.parameters(inbound.api.name))
        options = body.get("stream_options")
        hide_usage = inbound.api.name == "chat" and bool(body.get("stream"))
        hide_usage &= not (isinstance(options, dict) and options.get("include_usage") is True)
        if hide_usage:
            body["stream_options"] = {"include_usage": True}
        outbound = Outbound(
            api=inbound.api,
            body=body,
            data=inbound.data if body == inbound.body else _encoded(body),
            headers=http.headers,
            query="?beta=true" if http.query.get("beta") == "true" else "",
            input_parts=await self._estimate(inbound.request),
            fingerprint=inbound.request.fingerprint(self._account.stable_text),
            allow_empty=self._allows_empty(thread),
            hide_usage=hide_usage,
        )
        passthrough = Passthrough(self._endpoint, self._http, self._account, outbound, writer)
        reply = await passthrough.ask()
        self._answered(thread, caller, reply)
        if passthrough.unsent:
            await passthrough.unsent.release()
        else:
            declared = {declaration.tool.name: declaration for declaration in inbound.request.declarations}
            await self._write(inbound, reply, declared, writer)

    async def _translate(
        self, http: web.BaseRequest, inbound: Inbound, writer: ResponseWriter, thread: str, caller: str
    ) -> None:
        reply = await self._translator.ask(inbound.request, thread, allow_empty=self._allows_empty(thread))
        for note in reply.notes:
            self._observer.note(thread, note)
        self._answered(thread, caller, reply)
        await self._write(inbound, reply, declarations_by_name(inbound.request), writer)

    async def _write(
        self, inbound: Inbound, reply: Reply, declared: Mapping[str, ToolDeclaration], writer: ResponseWriter
    ) -> None:
        body = inbound.api.write_reply(reply, declared, self.route.model)
        if inbound.body.get("stream"):
            await writer.write(inbound.api.write_stream(body), {"content-type": "text/event-stream"})
        else:
            await writer.write(_encoded(body), _JSON)

    def _allows_empty(self, thread: str) -> bool:
        return thread != MAIN or self._observer.has_answer

    def _answered(self, thread: str, caller: str, reply: Reply) -> None:
        self._observer.reply(thread, reply)
        self.state.answered(caller)
        if thread == MAIN:
            self.state.ended_at_output_limit = reply.truncated
        if reply.refusal is not None:
            self.state.failed(caller, NoResponseError("refused in the middle of a reply"))

    async def _estimate(self, request: Request, *, with_images: bool = True) -> InputParts:
        tools = (declaration.tool for declaration in request.declarations)
        pieces = [
            InputPiece("system", f"{tool.name}{tool.description}{json.dumps(tool.parameters)}")
            for tool in tools
        ]
        for item in request.items:
            pieces.append(
                InputPiece(
                    item.speaker, item.text + "".join(call.name + call.arguments for call in item.calls)
                )
            )
            if with_images:
                images = (shown.rendered for shown in await self._images.show(item) if shown)
                pieces += [InputPiece(item.speaker, (image.width, image.height)) for image in images]
            else:
                pieces += [InputPiece(item.speaker, (1024, 1024)) for _ in item.images]
        return input_parts(pieces, self._account.question)


def _is_for_the_program(error: Exception, thread: str) -> bool:
    """Stock programs recover from these: they retry, compact their history, or leave out a feature."""
    if isinstance(error, LimitReachedError):
        return error.limit == "context"
    if isinstance(error, NoResponseError):
        return thread != MAIN
    cause = error.__cause__
    return isinstance(error, BrokenStreamError) or (
        isinstance(cause, ProviderError) and cause.fault in ("rejected", "context")
    )


async def _fail(
    http: web.BaseRequest, writer: ResponseWriter, status: int, message: str, *, too_long: bool = False
) -> None:
    if writer.has_begun:
        writer.break_off()
    else:
        await writer.write(
            _encoded(api_for(http.path).write_error(message, too_long=too_long)), _JSON, status
        )


def _encoded(body: Json) -> bytes:
    return json.dumps(body, separators=(",", ":")).encode()
