"""The `Model` that agents and the grader call."""

import asyncio
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from PIL import Image
from pydantic import JsonValue

from vialscope.errors import AttemptError, FatalError
from vialscope.models.answers import read_answer
from vialscope.models.errors import ProviderError
from vialscope.models.history import declarations_of, messages_of, pieces_of
from vialscope.models.image_fitting import ImageFitter
from vialscope.models.messages import Conversation, Message, NoResponseError, Reply, Tool
from vialscope.models.metering.account import Account, LimitReachedError
from vialscope.models.metering.endpoint import MeteredEndpoint
from vialscope.models.metering.estimates import input_parts, total_tokens
from vialscope.models.parameters import ParameterPolicy, Parameters
from vialscope.models.sent_parameters import sent_parameters
from vialscope.models.spec import ModelSpec
from vialscope.models.transport.litellm import LitellmSender, Request, Sender, StandInSender
from vialscope.records import STAND_IN, InputParts, Outcome, StoredImage
from vialscope.store.blobs import Blobs

_ASKINGS = 4  # a refused or empty reply is asked for three more times
_PREFLIGHT = "This is a connection check."
_PREFLIGHT_TIMEOUT_S = 20


class MeteredModel:
    def __init__(self, endpoint: MeteredEndpoint, blobs: Blobs, fitter: ImageFitter) -> None:
        self._endpoint = endpoint
        self._blobs = blobs
        self._fitter = fitter
        self._limits = self.spec.effective_image_limits
        self._chooser = ParameterPolicy(self.spec)
        self._sender: Sender = StandInSender() if self.spec.model == STAND_IN else LitellmSender(endpoint)

    @property
    def spec(self) -> ModelSpec:
        return self._endpoint.spec

    async def fit(self, images: Sequence[StoredImage]) -> list[StoredImage]:
        return await self._fitter.fit(images, self._limits)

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
            exchange = await self._exchange(conversation, account, tools, schema, defaults or {})
        for _ in range(_ASKINGS):
            try:
                reply, outcome = await exchange.ask()
            except NoResponseError as refusal:
                reason = str(refusal)
                continue
            if outcome != "empty" or allow_empty:
                return reply.replace(notes=notes)
            reason = "it used up its output limit" if reply.truncated else "the reply was empty"
        raise NoResponseError(f"no response in {_ASKINGS} tries; {reason}")

    async def preflight(self, *, sees: bool = True) -> None:
        if self.spec.model == STAND_IN:
            return
        await self._sender.prepare()
        pictures = [await asyncio.to_thread(self._test_card)] if sees else []
        conversation = Conversation(
            [Message("system", (_PREFLIGHT,)), Message("user", (*pictures, "Reply with the word OK."))]
        )
        exchange = await self._exchange(conversation, Account("preflight"), (), None, {})
        if self.spec.request_timeout_s == ModelSpec.model_fields["request_timeout_s"].default:
            exchange.request = replace(exchange.request, timeout_s=_PREFLIGHT_TIMEOUT_S)
        for picture in pictures:
            encoded = (await self._fitter.encoder.url(picture)).partition(",")[2]
            exchange.request = replace(exchange.request, must_carry=encoded)
        try:
            await exchange.ask()
        except NoResponseError:
            return  # it is there, and took the request
        except (AttemptError, LimitReachedError) as error:
            raise FatalError(f"a first, small call failed: {error}{_hint(error.__cause__)}") from error

    async def aclose(self) -> None:
        await self._sender.aclose()

    async def _exchange(
        self,
        conversation: Conversation,
        account: Account,
        tools: Sequence[Tool],
        schema: Mapping[str, Any] | None,
        defaults: Mapping[str, JsonValue],
    ) -> "_Exchange":
        parts = input_parts(pieces_of(conversation, tools), account.question)
        request = Request(
            messages=await messages_of(conversation, self._fitter.encoder),
            tools=declarations_of(tools),
            parameters=self._chooser.choose(defaults, schema, bool(tools), self._sender.accepts),
            estimated_tokens=total_tokens(parts),
            seed=f"{account.attempt_id}:{len(conversation.turns)}",
            timeout_s=self.spec.request_timeout_s,
        )
        replies = (turn for turn in conversation.turns if isinstance(turn, Reply))
        call_ids = {call.id for reply in replies for call in reply.tool_calls}
        return _Exchange(self._endpoint, self._sender, self._chooser, account, request, parts, call_ids)

    def _test_card(self) -> StoredImage:
        card = Image.linear_gradient("L").resize((64, 64)).convert("RGB")
        card.save(saved := io.BytesIO(), "PNG")
        return StoredImage(blob=self._blobs.put(saved.getvalue()), mime="image/png", width=64, height=64)


def _hint(cause: BaseException | None) -> str:
    if isinstance(cause, ProviderError) and cause.fault == "timeout":
        return "; if the model is only slow, set its request_timeout_s"
    return "; it seems unable to see images" if re.search("image|vision|modal", str(cause), re.I) else ""


@dataclass
class _Exchange:
    """One request, and all the times that it is sent."""

    endpoint: MeteredEndpoint
    sender: Sender
    chooser: ParameterPolicy
    account: Account
    request: Request
    parts: InputParts
    earlier_call_ids: set[str]
    sent: int = 0
    refused: Parameters | None = None  # as they were before a default gave way

    async def ask(self) -> tuple[Reply, Outcome]:
        return await self.endpoint.with_retries(self.account, lambda _: self._send_yielding())

    async def _send_yielding(self) -> tuple[Reply, Outcome]:
        while True:
            try:
                answered = await self._send()
            except ProviderError as error:
                fewer = self.chooser.yielding(self.request.parameters, error)
                if fewer is None:
                    raise
                # A long history is this request's own trouble, and says nothing of the model's others.
                if error.fault == "rejected" or self.account.role == "preflight":
                    self.refused = self.refused or self.request.parameters
                self.request = replace(self.request, parameters=fewer)
            else:
                if self.refused:
                    self.chooser.remember(self.refused, self.request.parameters)
                return answered

    async def _send(self) -> tuple[Reply, Outcome]:
        retry, self.sent = self.sent, self.sent + 1
        parameters = sent_parameters(self.request.parameters)
        async with self.endpoint.call(self.account, parameters, self.parts, retry) as call:
            answer = await self.sender.send(self.request, call)
            reply, outcome = read_answer(answer, call.id, self.earlier_call_ids)
            call.settle(outcome, reply.receipt, answer.refusal)
        if call.is_as_sent and (missing := self.chooser.missing_from(call.parameters)):
            raise FatalError(
                f"litellm doesn't send {', '.join(missing)} to {self.endpoint.spec.model}; remove it from "
                "the model's parameters, or put it in extra_body under the provider's own name"
            )
        if answer.refusal is not None:
            raise NoResponseError(f"refused: {self.endpoint.redact(answer.refusal)[:300]}")
        return reply, outcome
