"""What agents and the grader know of a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from pydantic import JsonValue

from vialscope.models.metering.account import Account
from vialscope.models.spec import ModelSpec
from vialscope.records import StoredImage, ToolCall, Usage


class NoResponseError(Exception):
    """The model refused or said nothing, on every try."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Mapping[str, Any]  # a JSON schema


@dataclass(frozen=True)
class Reply:
    text: str
    reasoning: str
    tool_calls: tuple[ToolCall, ...]
    call_id: int  # its ledger row
    message: dict[str, Any]  # whole, to be sent back with its signatures and reasoning items
    truncated: bool = False  # it reached the output limit
    notes: tuple[str, ...] = ()  # earlier pictures that this request was the first to shrink or leave out
    usage: Usage | None = None


@dataclass(frozen=True)
class Message:
    """A system, user or tool message. Pictures stay in the blob store until a request needs them."""

    role: str
    parts: tuple[str | StoredImage, ...]
    tool_call_id: str | None = None
    failed: bool = False


@dataclass
class Conversation:
    turns: list[Message | Reply] = field(default_factory=list)
    # Kept by the model: pictures that had to be shrunk (or, with None, left out) as the history grew.
    refitted: dict[int, StoredImage | None] = field(default_factory=dict)


class Model(Protocol):
    @property
    def spec(self) -> ModelSpec: ...

    async def fit(self, pictures: Sequence[StoredImage]) -> list[StoredImage]:
        """The pictures of one message, each unchanged or shrunk to the provider's limits."""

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

    async def preflight(self, *, sees: bool = True) -> None:
        """One small call, with an image if the model must see.

        Raises FatalError within seconds, naming the cause, if the model can't be used.
        """
