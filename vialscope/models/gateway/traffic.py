"""Requests and replies in one form, whichever protocol carried them."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from pydantic import BaseModel, ConfigDict, JsonValue

from vialscope.models.messages import Tool
from vialscope.records import ShownImage, ToolCall, Usage

Json = dict[str, Any]
WireName = Literal["chat", "responses", "anthropic"]
Speaker = Literal["system", "user", "assistant", "tool"]

MAIN = "main"  # the thread of the agent itself, as against its subagents and side calls

# What reading JSON of the wrong shape can raise.
MISSHAPEN = (ValueError, TypeError, LookupError, AttributeError, RecursionError)


class RefusedError(Exception):
    """The gateway will not send this request. The message says why."""


@dataclass(frozen=True)
class Image:
    base64: str = field(repr=False)


@dataclass(frozen=True)
class Item:
    """One message of a request. Equal items are the same message, sent again."""

    speaker: Speaker
    parts: tuple[str | Image, ...] = ()
    calls: tuple[ToolCall, ...] = ()
    call_id: str | None = None  # of a tool result
    failed: bool = False

    @property
    def text(self) -> str:
        return "\n".join(part for part in self.parts if isinstance(part, str))

    @property
    def images(self) -> list[Image]:
        return [part for part in self.parts if isinstance(part, Image)]


@dataclass(frozen=True)
class ToolDeclaration:
    """A tool that a program offers the model, and runs itself."""

    tool: Tool
    namespace: str | None = None
    freeform: bool = False  # it takes text, not JSON
    finds_tools: bool = False  # Responses has a kind of call for this alone
    built_in: bool = False  # its schema is known only to its provider


class Sampling(BaseModel):
    """The settings of a request that other providers have too, by litellm's names."""

    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False)

    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    seed: int | None = None
    stop: str | list[str] | None = None
    reasoning_effort: str | None = None
    tool_choice: str | dict[str, JsonValue] | None = None
    response_format: dict[str, JsonValue] | None = None


@dataclass(frozen=True)
class Request:
    items: tuple[Item, ...]
    offers: tuple[ToolDeclaration, ...]
    sampling: Sampling


@dataclass(frozen=True)
class Answer:
    text: str = ""
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    usage: Usage | None = None
    refused: bool = False
    truncated: bool = False

    @property
    def is_empty(self) -> bool:
        return not (self.text.strip() or self.reasoning.strip() or self.calls)


class Assembler(Protocol):
    """Folds a stream's events into the body that a plain request would have got."""

    body: Json
    has_output: bool  # some text, reasoning or tool call has begun
    is_closing: bool  # the program could take what has come as the whole reply
    is_complete: bool
    usage_is_final: bool

    def add(self, event: Json) -> None: ...


class Wire(Protocol):
    @property
    def name(self) -> WireName: ...

    @property
    def path(self) -> str: ...

    def read_request(self, body: Json) -> Request:
        """Raises RefusedError for anything that is not known to be harmless."""

    def assembler(self) -> Assembler: ...

    def read_answer(self, body: Json) -> Answer: ...

    def write_answer(
        self, answer: Answer, offers: Mapping[str, ToolDeclaration], model: str, number: int
    ) -> Json: ...

    def write_events(self, body: Json) -> Iterator[Json]:
        """A whole reply, as a stream."""

    def write_error(self, message: str, *, too_long: bool = False) -> Json:
        """`too_long` says, in words that this protocol's programs know, that the context is full."""


Show = Callable[[Item], Awaitable[Sequence[ShownImage | None]]]  # None for a picture that can't be read


class TrafficObserver(Protocol):
    """Is told all that passes, in order."""

    @property
    def has_answer(self) -> bool: ...

    async def request(self, request: Request, caller: str, show: Show) -> str:
        """Returns the name of the conversation that the request belongs to."""

    def reply(self, thread: str, answer: Answer, call_id: int) -> None: ...

    def broke_off(self, thread: str, call_id: int) -> None:
        """The program has a part of this call's reply, and may keep it."""

    def note(self, thread: str, text: str) -> None: ...

    def refusal(self, text: str) -> None: ...
