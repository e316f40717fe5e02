"""The one form of messages and replies, and what agents and the grader know of a model."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Protocol, Self

import orjson
from pydantic import BeforeValidator, Field, JsonValue, TypeAdapter, create_model

from vialscope.models.metering.account import Account
from vialscope.models.providers import WireName
from vialscope.models.spec import ModelSpec
from vialscope.records import Outcome, Record, StoredImage, ToolCall, UntrustedText, Usage, encodable

NOTHING = "(nothing)"  # in place of an empty message, which providers reject


class NoResponseError(Exception):
    """The model refused or said nothing, on every try."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Mapping[str, Any]  # a JSON schema

    def declaration(self, schema_key: str = "parameters") -> dict[str, Any]:
        return {"name": self.name, "description": self.description, schema_key: dict(self.parameters)}


def arguments_schema(**types: Any) -> dict[str, Any]:
    """For a tool with these required arguments. Pydantic's titles would cost tokens in every request."""
    fields: dict[str, Any] = {name: (kind, ...) for name, kind in types.items()}
    schema = TypeAdapter(create_model("Arguments", **fields)).json_schema()
    for part in (schema, *schema["properties"].values()):
        del part["title"]
    return {"type": schema["type"]} | schema  # the order of keys is part of a request's fingerprint


def _storable(fields: Any) -> Any:
    return fields and json.loads(encodable(json.dumps(fields, ensure_ascii=False)))


# What a provider wants back unchanged, such as a signature. Only the reply's own protocol reads it.
ProviderFields = Annotated[dict[str, JsonValue], BeforeValidator(_storable)]


class Text(Record):
    kind: Literal["text"] = "text"
    text: UntrustedText
    provider_fields: ProviderFields = {}


class Reasoning(Record):
    kind: Literal["reasoning"] = "reasoning"
    text: UntrustedText = ""  # empty where the provider hides it
    provider_fields: ProviderFields = {}


class ToolUse(Record):
    kind: Literal["tool_use"] = "tool_use"
    call: ToolCall
    provider_fields: ProviderFields = {}


Content = Annotated[Text | Reasoning | ToolUse, Field(discriminator="kind")]


class Receipt(Record):
    """What a provider says of a call that bears on its bill. None is not stated."""

    usage: Usage | None = None
    served_model: UntrustedText | None = None
    served_tier: UntrustedText | None = None  # in lower case, such as "default", "flex" or "priority"
    speed: UntrustedText | None = None  # Anthropic's "fast" or "standard"
    region: UntrustedText | None = None  # Anthropic's `inference_geo`
    stated_cost_usd: float | None = Field(None, ge=0)
    refusal_category: UntrustedText | None = None


class Reply(Record):
    """One reply of a model, whichever protocol carried it. It survives a trip through JSON."""

    content: tuple[Content, ...] = ()  # in the provider's order
    protocol: WireName | None = None  # whose `provider_fields` these are
    receipt: Receipt = Receipt()
    truncated: bool = False  # it reached the output limit
    refusal: UntrustedText | None = None  # the provider's words, if it refused
    call_id: int = 0  # its ledger row
    notes: tuple[str, ...] = ()  # earlier images that this request was the first to shrink or leave out

    @classmethod
    def of(
        cls, text: str = "", reasoning: str = "", tool_calls: Sequence[ToolCall] = (), **fields: Any
    ) -> Self:
        content: list[Content] = [Reasoning(text=reasoning)] if reasoning else []
        content += [Text(text=text)] if text else []
        return cls(content=(*content, *(ToolUse(call=call) for call in tool_calls)), **fields)

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.content if isinstance(part, Text) and part.text)

    @property
    def reasoning(self) -> str:
        return "\n".join(part.text for part in self.content if isinstance(part, Reasoning) and part.text)

    @property
    def tool_calls(self) -> tuple[ToolCall, ...]:
        return tuple(part.call for part in self.content if isinstance(part, ToolUse))

    @property
    def usage(self) -> Usage | None:
        return self.receipt.usage

    @property
    def refuses_wording(self) -> bool:
        """The provider objects to how the model was asked, which says nothing of the task."""
        return self.refusal is not None and self.receipt.refusal_category == "reasoning_extraction"

    @property
    def outcome(self) -> Outcome:
        """A reply that thought until its output limit is not empty: it would cost as much again."""
        if self.refusal is not None:
            return "refused"
        if calls := self.tool_calls:
            return "malformed" if any(arguments_of(call) is None for call in calls) else "ok"
        return "ok" if self.truncated or self.text.strip() or self.reasoning.strip() else "empty"

    def content_for(self, wire: WireName) -> Iterator[tuple[Content, dict[str, Any]]]:
        """Each part with its provider's fields. Reasoning and fields from another protocol are left out."""
        for part in self.content:
            if self.protocol == wire:
                yield part, part.provider_fields
            elif not isinstance(part, Reasoning):
                yield part, {}

    def with_tool_calls(self, calls: Iterable[ToolCall]) -> Self:
        """With these in place of its own, one for one."""
        others = iter(calls)
        content = (
            part.replace(call=next(others)) if isinstance(part, ToolUse) else part for part in self.content
        )
        return self.replace(content=tuple(content))

    def without_reasoning(self) -> Self:
        return self.replace(content=tuple(part for part in self.content if not isinstance(part, Reasoning)))


def arguments_of(call: ToolCall) -> dict[str, Any] | None:
    """None unless they are a JSON object that a provider would take back."""
    try:
        arguments = orjson.loads(call.arguments)
    except orjson.JSONDecodeError:
        return None
    return arguments if isinstance(arguments, dict) else None


@dataclass(frozen=True)
class Message:
    """A system, user or tool message. Images stay in the blob store until a request needs them."""

    role: str
    parts: tuple[str | StoredImage, ...]
    tool_call_id: str | None = None

    @property
    def text(self) -> str:
        return "\n\n".join(part for part in self.parts if isinstance(part, str)) or NOTHING

    @property
    def images(self) -> list[StoredImage]:
        return [part for part in self.parts if not isinstance(part, str)]


@dataclass
class Conversation:
    turns: list[Message | Reply] = field(default_factory=list)
    # Kept by the model: images that had to be shrunk (or, with None, left out) as the history grew.
    refitted: dict[int, StoredImage | None] = field(default_factory=dict)
    unsigned_before: int = 0  # the replies before this turn go back without their reasoning
    # Its images' base64, which the encoder keeps for as long as anyone refers to it.
    encodings: Sequence[object] = field(default=(), compare=False, repr=False)

    @property
    def images(self) -> list[StoredImage]:
        return [image for turn in self.turns if isinstance(turn, Message) for image in turn.images]


class Model(Protocol):
    @property
    def spec(self) -> ModelSpec: ...

    async def fit(self, images: Sequence[StoredImage]) -> list[StoredImage]:
        """The images of one message, each unchanged or shrunk to the provider's limits."""

    async def refit(self, conversation: Conversation) -> None:
        """Shrink or leave out earlier images as `complete` would at this point, with no call."""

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
        """One reply, after any retries, each of them a ledger row. The caller adds it to the conversation.

        With `allow_empty`, a reply that says nothing, and is no refusal, is returned and not asked for again.
        `defaults` are parameters that give way to the spec's, and are left out if the model can't take them.
        Raises NoResponseError, LimitReachedError (context, cost), AttemptError (an outage, a request that
        the provider rejects) or FatalError (a bad key, an unknown model, the run's budget).
        """

    async def preflight(self, *, sees: bool = True, uses_tools: bool = False) -> None:
        """A small call of each kind that will be made: with an image if the model must see, and with a tool.

        Raises FatalError, naming the cause, if the model can't be used.
        """
