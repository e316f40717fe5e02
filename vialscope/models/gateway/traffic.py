"""A program's requests in one form, whichever protocol carried them."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol

from pydantic import BaseModel, ConfigDict, JsonValue

from vialscope.models.messages import Reply, Tool
from vialscope.models.wire.protocol import Json
from vialscope.records import ShownImage, ToolCall

ApiName = Literal["chat", "responses", "anthropic"]
Speaker = Literal["system", "user", "assistant", "tool"]

MAIN = "main"  # the thread of the agent itself, as against its subagents and side calls


class RefusedError(Exception):
    """The gateway will not send this request. The message says why."""


@dataclass(frozen=True)
class InlineImage:
    base64: str = field(repr=False)


@dataclass(frozen=True)
class RequestMessage:
    """Equal ones are the same message, sent again. Its repr is part of stored fingerprints."""

    speaker: Speaker
    parts: tuple[str | InlineImage, ...] = ()
    calls: tuple[ToolCall, ...] = ()
    call_id: str | None = None  # of a tool result
    failed: bool = False

    @property
    def text(self) -> str:
        return "\n".join(part for part in self.parts if isinstance(part, str))

    @property
    def images(self) -> list[InlineImage]:
        return [part for part in self.parts if isinstance(part, InlineImage)]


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
    items: tuple[RequestMessage, ...]
    declarations: tuple[ToolDeclaration, ...]
    sampling: Sampling

    def fingerprint(self, stable_text: Callable[[str], str]) -> str:
        """The same for the same request after a resume, so that its reply is not bought again."""
        digest = hashlib.sha256(repr([declaration.tool.name for declaration in self.declarations]).encode())
        for item in self.items:
            parts = tuple(stable_text(part) if isinstance(part, str) else part for part in item.parts)
            digest.update(repr(replace(item, parts=parts)).encode())
            for image in item.images:
                digest.update(image.base64.encode(errors="replace"))
        return digest.hexdigest()


class Api(ABC):
    """One protocol, as the gateway serves it."""

    name: ApiName
    path: str
    last_event = b""  # what ends a stream, after the last of the reply and its usage

    @abstractmethod
    def read_request(self, body: Json) -> Request:
        """Raises RefusedError for anything that is not known to be harmless."""

    @abstractmethod
    def write_reply(self, reply: Reply, declarations: Mapping[str, ToolDeclaration], model: str) -> Json: ...

    @abstractmethod
    def _events(self, body: Json) -> Iterator[Json]:
        """A whole reply as a stream, less its `last_event`."""

    def write_stream(self, body: Json) -> bytes:
        text = ""
        for event in self._events(body):
            text += f"event: {event['type']}\n" if "type" in event else ""
            text += f"data: {json.dumps(event)}\n\n"
        return text.encode() + self.last_event

    def write_error(self, message: str, *, too_long: bool = False) -> Json:
        """`too_long` says, in words that this protocol's programs know, that the context is full."""
        code = "context_length_exceeded" if too_long else None
        return {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": code}}


# It gives None for an image that can't be read.
Show = Callable[[RequestMessage], Awaitable[Sequence[ShownImage | None]]]


class TrafficObserver(Protocol):
    """Is told all that passes, in order."""

    @property
    def has_answer(self) -> bool: ...

    async def request(self, request: Request, caller: str, show: Show) -> str:
        """Returns the name of the conversation that the request belongs to."""

    def reply(self, thread: str, reply: Reply) -> None: ...

    def broke_off(self, thread: str, call_id: int) -> None:
        """The program has a part of this call's reply, and may keep it."""

    def note(self, thread: str, text: str) -> None: ...

    def refusal(self, text: str) -> None: ...
