"""The `Model` that agents and the grader call."""

import functools
import hashlib
import io
import json
import re
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from PIL import Image
from pydantic import JsonValue

from vialscope.errors import AttemptError, FatalError
from vialscope.models.errors import ProviderError
from vialscope.models.images import ImageFitter, turns_to_send
from vialscope.models.messages import Conversation, Message, NoResponseError, Reply, Tool, arguments_schema
from vialscope.models.metering.account import Account, LimitReachedError
from vialscope.models.metering.endpoint import MeteredEndpoint
from vialscope.models.metering.estimates import input_parts, pieces_of
from vialscope.models.metering.request import MeteredRequest
from vialscope.models.parameters import ParameterPolicy, Parameters
from vialscope.models.spec import ModelSpec
from vialscope.models.standin.sender import StandInSender
from vialscope.models.transport.http import HttpClient
from vialscope.models.transport.litellm import LitellmSender
from vialscope.models.transport.native import NativeSender
from vialscope.models.transport.sender import Sender
from vialscope.models.wire.chat import declarations_of
from vialscope.models.wire.protocol import ModelRequest
from vialscope.records import STAND_IN, StoredImage, ToolCall
from vialscope.store.blobs import Blobs

_PREFLIGHT = Message("system", ("This is a connection check.",))
_SAY_OK = "Reply with the word OK."
_TEST_TOOL = Tool("show_test_card", "Show a test card.", arguments_schema(number=int))


class MeteredModel:
    def __init__(
        self, endpoint: MeteredEndpoint, http: HttpClient, blobs: Blobs, fitter: ImageFitter
    ) -> None:
        self._endpoint = endpoint
        self._blobs = blobs
        self._fitter = fitter
        self._limits = self.spec.effective_image_limits
        self._policy = ParameterPolicy(self.spec, endpoint.info)
        self._test_images: list[StoredImage] = []  # of the preflight, and so of any later probe
        self._sender: Sender
        if self.spec.model == STAND_IN:
            self._sender = StandInSender(endpoint, fitter.encoder)
        elif endpoint.info.provider.wire:
            self._sender = NativeSender(endpoint, fitter.encoder, http)
        else:
            self._sender = LitellmSender(endpoint, fitter.encoder)
        endpoint.probe = self._probe

    @property
    def spec(self) -> ModelSpec:
        return self._endpoint.spec

    async def fit(self, images: Sequence[StoredImage]) -> list[StoredImage]:
        return await self._fitter.fit(images, self._limits)

    async def refit(self, conversation: Conversation) -> None:
        await self._fitter.refit(conversation, self._limits)

    async def complete(
        self,
        conversation: Conversation,
        account: Account,
        *,
        tools: Sequence[Tool] = (),
        schema: Mapping[str, Any] | None = None,
        allow_empty: bool = False,
        defaults: Mapping[str, JsonValue] | None = None,
    ) -> Reply:
        with account.clock.paused():
            await self._sender.prepare()
            notes = await self._fitter.refit(conversation, self._limits)
            request = self._request(conversation, account, tools, schema, defaults)
            try:
                reply = await request.ask(allow_empty=allow_empty)
            except LimitReachedError as error:
                has_replied = any(isinstance(turn, Reply) for turn in conversation.turns)
                if error.limit != "context" or account.was_answered or has_replied:
                    raise
                # The model has done nothing yet, so the fault is in the setup.
                raise AttemptError(
                    f"the first request {error}; give the server a larger context, or set lower image_limits"
                ) from error.__cause__
        return reply.replace(notes=notes) if notes else reply

    async def preflight(self, *, sees: bool = True, uses_tools: bool = False) -> None:
        if self.spec.model == STAND_IN:
            return
        await self._sender.prepare()
        images = self._test_images = await self.fit([self._test_card()]) if sees else []
        needs_responses = functools.partial(self._endpoint.info.needs_responses, self.spec.parameters)
        if not uses_tools or needs_responses(has_tools=True) != needs_responses(has_tools=False):
            await self._check([Message("user", (*images, _SAY_OK))], ())
        if uses_tools:
            turns: list[Message | Reply] = [Message("user", (*images, f"Show test card 1. Then: {_SAY_OK}"))]
            reply = await self._check(turns, [_TEST_TOOL])
            # Only a real call has the signatures that must come back with its result.
            if reply and (calls := reply.tool_calls):
                results = [Message("tool", ("Here it is.", *images), calls[0].id)]
                results += [Message("tool", ("Here it is.",), call.id) for call in calls[1:]]
                await self._check([*turns, reply, *results], [_TEST_TOOL])

    async def _check(self, turns: Sequence[Message | Reply], tools: Sequence[Tool]) -> Reply | None:
        request = self._request(Conversation([_PREFLIGHT, *turns]), Account("preflight"), tools)
        try:
            return await request.send_with_retries()
        except NoResponseError:
            return None  # it is there, and took the request
        except (AttemptError, LimitReachedError) as error:
            call = "a first, small call with a tool" if tools else "a first, small call"
            raise FatalError(f"{call} failed: {error}{_hint(error.__cause__)}") from error

    async def _probe(self) -> bool:
        await self._sender.prepare()
        conversation = Conversation([Message("user", (*self._test_images, _SAY_OK))])
        try:
            await self._request(conversation, Account("preflight"), ()).send()
        except ProviderError as error:
            return error.fault == "refused"
        return True

    def _request(
        self,
        conversation: Conversation,
        account: Account,
        tools: Sequence[Tool],
        schema: Mapping[str, Any] | None = None,
        defaults: Mapping[str, JsonValue] | None = None,
    ) -> "_OwnRequest":
        request = ModelRequest(
            turns_to_send(conversation),
            tools,
            self._policy.choose(defaults or {}, schema, bool(tools), self._sender.accepts),
            # An attempt's own id holds its task's, which is the user's affair.
            conversation_id=hashlib.sha256(str(account.attempt_id).encode()).hexdigest()[:32],
            image_detail=self._limits.detail,
            images_in_tool_results=self._limits.in_tool_results,
        )
        is_resumable = account.role in ("solver", "fork")
        return _OwnRequest(
            endpoint=self._endpoint,
            account=account,
            input_parts=input_parts(pieces_of(request.turns, tools), account.question),
            fingerprint=_fingerprint(conversation.turns, tools, account.stable_text)
            if is_resumable
            else None,
            sender=self._sender,
            policy=self._policy,
            request=request,
        )

    def _test_card(self) -> StoredImage:
        card = Image.linear_gradient("L").resize((64, 64)).convert("RGB")
        card.save(saved := io.BytesIO(), "PNG")
        return StoredImage(blob=self._blobs.put(saved.getvalue()), mime="image/png", width=64, height=64)


def _hint(cause: BaseException | None) -> str:
    if isinstance(cause, ProviderError) and cause.fault == "timeout":
        return "; if the model is only slow, raise its request_timeout_s"
    if re.search("tool|function", str(cause), re.I):
        return "; if it can't use tools, run it with -a direct"
    return "; it seems unable to see images" if re.search("image|vision|modal", str(cause), re.I) else ""


def _fingerprint(
    turns: Iterable[Message | Reply], tools: Sequence[Tool], stable_text: Callable[[str], str]
) -> str:
    """The same for the same request after a resume, so that its reply is not bought again."""
    content = [
        [turn.text, [(call.name, call.arguments) for call in turn.tool_calls]]
        if isinstance(turn, Reply)
        else [turn.role, [stable_text(part) if isinstance(part, str) else [part.blob] for part in turn.parts]]
        for turn in turns
    ]
    return hashlib.sha256(json.dumps([content, declarations_of(tools)]).encode()).hexdigest()


@dataclass(kw_only=True)
class _OwnRequest(MeteredRequest):
    """A request that we write, as against a program's that the gateway passes on."""

    sender: Sender
    policy: ParameterPolicy
    request: ModelRequest
    rejected: Parameters | None = None  # as they were before a default gave way

    async def send(self) -> Reply:
        """One try, and another for each default of ours that the provider rejects."""
        while True:
            parameters = dict(self.request.parameters)
            try:
                reply = await self._send_once()
            except ProviderError as error:
                fewer = self.policy.without_rejected(parameters, error)
                if fewer is None:
                    raise
                # A long history is this request's own trouble, and says nothing of the model's others.
                if error.fault == "rejected" or self.account.role == "preflight":
                    self.rejected = self.rejected or parameters
                self.request = replace(self.request, parameters=fewer)
            else:
                if self.rejected:
                    self.policy.remember(self.rejected, parameters)
                return reply

    async def _send_once(self) -> Reply:
        async with self._call(self.request.parameters) as call:
            reply = await self.sender.send(self.request, call)
            if reply.tool_calls:
                reply = reply.with_tool_calls(self._with_own_ids(reply.tool_calls))
            return call.settle(reply)

    def _with_own_ids(self, calls: Sequence[ToolCall]) -> Iterator[ToolCall]:
        """Some providers give no ids, and some the same ones in every turn."""
        replies = (turn for turn in self.request.turns if isinstance(turn, Reply))
        taken = {"", *(call.id for reply in replies for call in reply.tool_calls)}
        for call in calls:
            yield call.replace(id=f"call_{secrets.token_hex(12)}") if call.id in taken else call
            taken.add(call.id)
