"""One attempt's gateway. It serves that attempt's sandbox alone, so it always knows who is calling."""

import asyncio
import json
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager

from aiohttp import web

from vialscope.errors import AttemptError
from vialscope.models.errors import ProviderError
from vialscope.models.gateway.attempt_state import AttemptState
from vialscope.models.gateway.image_recorder import ImageRecorder
from vialscope.models.gateway.passthrough import BrokenStreamError, Passthrough
from vialscope.models.gateway.route import Route
from vialscope.models.gateway.server import CallerGoneError, Connect, ResponseWriter, serving
from vialscope.models.gateway.traffic import MAIN, RefusedError, Request, TrafficObserver
from vialscope.models.gateway.translation import Translator, declarations_by_name
from vialscope.models.gateway.validation import COUNT_TOKENS, Inbound, api_for, read_inbound
from vialscope.models.messages import Model, NoResponseError, Reply
from vialscope.models.metering.account import Account, LimitReachedError
from vialscope.models.metering.estimates import InputPiece, input_parts, total_tokens
from vialscope.models.pool import ModelPool
from vialscope.records import InputParts
from vialscope.store.blobs import Blobs

MAX_REFUSALS = 1000
_REQUESTS_AT_ONCE = 12  # each is held in memory
_REFUSED = 400  # programs take a 401 or a 403 for a bad key, and try again
_TOO_LARGE = 413  # at this status programs drop images or compact, and go on
_STOPPED = 402  # every program gives up at once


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
        self._slots = asyncio.Semaphore(_REQUESTS_AT_ONCE)
        self._refusals = 0

    def serving(self) -> AbstractAsyncContextManager[Connect]:
        """Yields what `Sandbox.relay` takes."""
        return serving(self._handle)

    async def _handle(self, http: web.BaseRequest, writer: ResponseWriter) -> None:
        try:
            self.state.raise_if_stopped()
            try:
                async with self._slots:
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
            return await writer.write_json({"input_tokens": count})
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
                await self._answer(inbound, writer, thread, caller)
        except (AttemptError, LimitReachedError, NoResponseError) as error:
            if not _program_can_recover(error, thread):
                raise
            self._observer.note(thread, f"The request failed: {error}")
            if isinstance(error, BrokenStreamError):
                self._observer.broke_off(thread, error.call_id)
            self.state.failed(caller, error)
            self.state.raise_if_stopped()
            message = self._endpoint.redact(str(error.__cause__ or error))
            status = _TOO_LARGE if message.startswith(f"HTTP {_TOO_LARGE}:") else _REFUSED
            too_long = getattr(error.__cause__, "fault", "") == "context"
            await _fail(http, writer, status, message, too_long=too_long)

    async def _answer(self, inbound: Inbound, writer: ResponseWriter, thread: str, caller: str) -> None:
        request, allow_empty = inbound.request, thread != MAIN or self._observer.has_answer
        if inbound.api.name in self.route.native:
            passthrough = Passthrough(
                endpoint=self._endpoint,
                account=self._account,
                input_parts=await self._estimate(request),
                fingerprint=request.fingerprint(self._account.stable_text),
                http=self._http,
                inbound=inbound,
                parameters=self.route.parameters(inbound.api.name),
                writer=writer,
            )
            reply, unsent = await passthrough.ask(allow_empty=allow_empty), passthrough.unsent
            declared = {declaration.tool.name: declaration for declaration in request.declarations}
        else:
            reply, unsent = await self._translator.ask(request, thread, allow_empty=allow_empty), None
            declared = declarations_by_name(request)
        self._record(reply, thread, caller)
        if unsent:
            await unsent.release()
            return
        body = inbound.api.write_reply(reply, declared, self.route.model)
        if inbound.body.get("stream"):
            await writer.write(inbound.api.write_stream(body), {"content-type": "text/event-stream"})
        else:
            await writer.write_json(body)

    def _record(self, reply: Reply, thread: str, caller: str) -> None:
        for note in reply.notes:
            self._observer.note(thread, note)
        self._observer.reply(thread, reply)
        self.state.answered(caller)
        if thread == MAIN:
            self.state.ended_at_output_limit = reply.truncated
        if reply.refusal is not None:
            self.state.failed(caller, NoResponseError("refused in the middle of a reply"))

    async def _estimate(self, request: Request, *, with_images: bool = True) -> InputParts:
        tools = (declaration.tool for declaration in request.declarations)
        pieces = [
            InputPiece("system", tool.name + tool.description + json.dumps(tool.parameters)) for tool in tools
        ]
        for item in request.items:
            calls = "".join(call.name + call.arguments for call in item.calls)
            pieces.append(InputPiece(item.speaker, item.text + calls))
            if with_images:
                images = (shown.rendered for shown in await self._images.show(item) if shown)
                pieces += [InputPiece(item.speaker, (image.width, image.height)) for image in images]
            else:
                pieces += [InputPiece(item.speaker, (1024, 1024)) for _ in item.images]
        return input_parts(pieces, self._account.question)


def _program_can_recover(error: Exception, thread: str) -> bool:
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
        await writer.write_json(api_for(http.path).write_error(message, too_long=too_long), status)
