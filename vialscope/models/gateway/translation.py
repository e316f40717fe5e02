"""A request for a provider that speaks another protocol. It is sent as the `loop` agent's are."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace

from vialscope.models.gateway.image_recorder import ImageRecorder
from vialscope.models.gateway.traffic import RefusedError, Request, RequestMessage, ToolDeclaration
from vialscope.models.messages import Conversation, Message, Model, Reply
from vialscope.models.metering.account import Account
from vialscope.models.wire.protocol import as_object
from vialscope.records import StoredImage, ToolCall
from vialscope.store.blobs import Blobs

_UNREADABLE = "[an image that can't be read]"


def declarations_by_name(request: Request) -> dict[str, ToolDeclaration]:
    """By the names that the model is given, since other protocols have no namespaces."""
    named: dict[str, ToolDeclaration] = {}
    for declaration in request.declarations:
        name = declaration.tool.name
        if declaration.built_in:
            raise RefusedError(
                f"the tool {name[:100]!r} has no schema, so another provider can't be offered it"
            )
        taken = name in named and named[name].namespace != declaration.namespace
        named[f"{declaration.namespace}__{name}" if taken else name] = declaration
    return named


class Translator:
    def __init__(self, model: Model, account: Account, blobs: Blobs) -> None:
        self.images = ImageRecorder(blobs, model.fit)
        self._model = model
        self._account = account
        # A reply's signatures and reasoning items don't survive a trip through another protocol. So each is
        # kept here, and takes the place of the copy that the program sends back.
        self._replies: dict[tuple[str, ...], Reply] = {}
        self._conversations: dict[str, Conversation] = {}

    async def ask(self, request: Request, thread: str, *, allow_empty: bool) -> Reply:
        declarations = declarations_by_name(request)
        conversation = Conversation(await self._turns(request.items, declarations))
        earlier = self._conversations.get(thread)
        if earlier and conversation.images[: len(earlier.images)] == earlier.images:
            conversation.refitted = earlier.refitted
            conversation.unsigned_before = earlier.unsigned_before
        self._conversations[thread] = conversation

        defaults = request.sampling.model_dump(exclude_none=True)
        if not declarations or defaults.get("tool_choice") == "auto":
            defaults.pop("tool_choice", None)
        reply = await self._model.complete(
            conversation,
            self._account,
            tools=[replace(declaration.tool, name=name) for name, declaration in declarations.items()],
            allow_empty=allow_empty,
            defaults=defaults,
        )
        # Ids of our own: a provider's may repeat from turn to turn, or hold characters that a program drops.
        calls = tuple(
            call.replace(
                id=f"call_{reply.call_id}_{number}", arguments=_as_declared(call, declarations.get(call.name))
            )
            for number, call in enumerate(reply.tool_calls)
        )
        self._replies[_key(reply.text, calls)] = reply
        plain = Reply.of(reply.text, reply.reasoning, calls)
        return reply.replace(content=plain.content, protocol=None)

    async def _turns(
        self, items: Sequence[RequestMessage], declarations: Mapping[str, ToolDeclaration]
    ) -> list[Message | Reply]:
        # Many models take one system message, and only at the start.
        lead = next((place for place, item in enumerate(items) if item.speaker != "system"), len(items))
        system = "\n\n".join(item.text for item in items[:lead]).strip()
        turns: list[Message | Reply] = [Message("system", (system,))] if system else []
        unanswered: dict[str | None, str] = {}  # the program's id of a call -> the provider's
        waiting: list[Message] = []  # nothing may come between calls and their results
        for item in items[lead:]:
            if item.speaker == "assistant":
                turns += waiting
                waiting = []
                if item.calls or item.text.strip():
                    reply = self._replies.get(_key(item.text, item.calls)) or _rebuilt(item, declarations)
                    unanswered = {
                        ours.id: theirs.id for ours, theirs in zip(item.calls, reply.tool_calls, strict=True)
                    }
                    turns.append(reply)
            elif item.call_id in unanswered:
                parts = await self._parts(item) or ("[no output]",)
                turns.append(Message("tool", parts, unanswered.pop(item.call_id)))
            elif parts := await self._parts(item):
                waiting.append(Message("user", parts))
        return turns + waiting

    async def _parts(self, item: RequestMessage) -> tuple[str | StoredImage, ...]:
        shown = iter(await self.images.show(item))
        parts: list[str | StoredImage] = []
        for part in item.parts:
            if not isinstance(part, str):
                image = next(shown)
                parts.append(image.rendered if image else _UNREADABLE)
            elif part.strip():
                parts.append(part)
        return tuple(parts)


def _key(text: str, calls: Sequence[ToolCall]) -> tuple[str, ...]:
    return ("calls", *(call.id for call in calls)) if calls else ("text", text.strip())


def _as_declared(call: ToolCall, declaration: ToolDeclaration | None) -> str:
    text = as_object(call.arguments).get("input") if declaration and declaration.freeform else None
    return text if isinstance(text, str) else call.arguments


def _rebuilt(item: RequestMessage, declarations: Mapping[str, ToolDeclaration]) -> Reply:
    """A reply that the program wrote or changed itself."""

    def arguments(call: ToolCall) -> str:
        freeform = call.name in declarations and declarations[call.name].freeform
        return json.dumps({"input": call.arguments} if freeform else as_object(call.arguments))

    return Reply.of(item.text, tool_calls=[call.replace(arguments=arguments(call)) for call in item.calls])
