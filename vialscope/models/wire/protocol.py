"""What each protocol's module provides, and what they share."""

import itertools
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import orjson

from vialscope.models.messages import (
    Message,
    Reasoning,
    Receipt,
    Reply,
    Tool,
    ToolUse,
    arguments_of,
)
from vialscope.models.model_info import ModelInfo
from vialscope.models.providers import WireName
from vialscope.records import StoredImage, ToolCall

Json = dict[str, Any]

# What reading JSON of the wrong shape can raise.
MISSHAPEN = (ValueError, TypeError, LookupError, AttributeError, RecursionError)
NOTHING = "(nothing)"  # providers reject an empty message
TOOL_IMAGES = "The images from the tool results above:"
# Each of these holds several settings, which may come from several parameters.
_GROUPS = {"reasoning", "text", "output_config", "generationConfig", "thinkingConfig"}


class UnsupportedParameterError(Exception):
    """The model or its protocol has no such parameter, or no such value of it. The message is its name."""

    def advice(self, parameters: Mapping[str, Any]) -> str:
        return (
            f"it takes no {self} = {parameters[str(self)]!r:.100}; remove that from the model's parameters, "
            "or put it in extra_body under the provider's own name to send it as it is"
        )


@dataclass(frozen=True)
class ModelRequest:
    turns: Sequence[Message | Reply]  # with their images as they are to be sent
    tools: Sequence[Tool]
    parameters: Mapping[str, Any]  # by litellm's names, which are OpenAI's
    conversation_id: str = ""  # the same for each turn of an attempt
    image_detail: str | None = None
    images_in_tool_results: bool = True


@dataclass(frozen=True, slots=True)
class ImageData:
    """Stands in a body for a string: an image's base64, which is put in only as the body is sent."""

    image: StoredImage
    as_url: bool = False


class Assembler(Protocol):
    """Folds a stream's events into the body that a plain request would have got."""

    body: Json  # its growing strings are StreamedText
    has_output: bool  # some text, reasoning or tool call has begun
    has_whole_reply: bool  # though its usage may be yet to come
    has_ended: bool
    usage_is_final: bool

    def add(self, event: Json) -> None: ...


class Wire(Protocol):
    @property
    def name(self) -> WireName: ...

    def path(self, model: str, *, stream: bool) -> str:
        """What follows the provider's base address."""

    def headers(self, key: str, body: Json) -> dict[str, str]: ...

    def settings(self, parameters: Mapping[str, Any], model: ModelInfo) -> Json:
        """The parameters under the provider's names. Raises UnsupportedParameterError."""

    def write_request(self, request: ModelRequest, model: ModelInfo) -> Json:
        """The body, less its settings."""

    def assembler(self) -> Assembler: ...

    def read_receipt(self, body: Json) -> Receipt:
        """Of any body, even one that is cut short."""

    def read_reply(self, body: Json, tools: Sequence[Tool] = ()) -> Reply:
        """With no receipt. Raises ProviderError if the provider failed to finish it, or one of MISSHAPEN."""


class StreamedText(list[str]):
    """A string that a stream is still adding to. Adding to a str each time would take quadratic time."""


def add_piece(holder: Json, key: str, piece: str) -> None:
    if not isinstance(holder.get(key), StreamedText):
        holder[key] = StreamedText(["" + (holder.get(key) or "")])
    holder[key].append("" + piece)


def joined(value: Any) -> Any:
    if not isinstance(value, (dict, list)):
        return value
    if isinstance(value, StreamedText):
        # A stream may split a character between the halves of its surrogate pair.
        return "".join(value).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    if isinstance(value, dict):
        return {name: joined(item) for name, item in value.items()}
    return [joined(item) for item in value]


def load_json(data: bytes) -> Any:
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:  # it refuses half a surrogate pair, which a model may well write
        return json.loads(data.decode(errors="replace"))


def merged(settings: Json, more: Mapping[str, Any]) -> Json:
    both = {**settings, **more}
    for name in _GROUPS & more.keys():
        if isinstance(settings.get(name), dict) and isinstance(more.get(name), dict):
            both[name] = merged(settings[name], more[name])
    return both


def settings_for(wire: Wire, parameters: Mapping[str, Any], model: ModelInfo) -> Json:
    """Raises UnsupportedParameterError."""
    named = without(parameters, ["extra_body", "allowed_openai_params", "organization"])
    if not isinstance(extra := parameters.get("extra_body") or {}, dict):
        raise UnsupportedParameterError("extra_body")
    return merged(wire.settings(named, model), extra)


def without(fields: Mapping[str, Any], names: Collection[str]) -> Json:
    return {name: value for name, value in fields.items() if name not in names and value is not None}


def as_object(arguments: str) -> Json:
    """Empty unless they are an object. A tool answers that with an error, which the model can act on."""
    try:
        parsed = json.loads(arguments)
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def effort_of(value: Any) -> Any:
    return value.get("effort") if isinstance(value, dict) else value


def schema_in(response_format: Mapping[str, Any]) -> Any:
    return (response_format.get("json_schema") or {}).get("schema") or response_format.get("response_schema")


def refuse_sampling(parameters: Mapping[str, Any]) -> None:
    """For a model that samples only in its own way."""
    for name, only in (("temperature", 1), ("top_p", None), ("top_k", None)):
        if parameters.get(name, only) != only:
            raise UnsupportedParameterError(name)


def text_of(message: Message) -> str:
    return "\n\n".join(part for part in message.parts if isinstance(part, str)) or NOTHING


def content_of(reply: Reply, wire: WireName) -> Iterator[tuple[Any, Json]]:
    """Each part with its provider's fields. Reasoning and fields from another protocol are left behind."""
    for part in reply.content:
        if reply.protocol == wire:
            yield part, part.provider_fields
        elif not isinstance(part, Reasoning):
            yield part, {}


def sendable(call: ToolCall) -> tuple[str, str]:
    """A name and arguments that a provider takes back, whatever the model wrote."""
    name = "".join(each if each.isascii() and (each.isalnum() or each == "-") else "_" for each in call.name)
    return name[:64] or "unnamed", "{}" if arguments_of(call) is None else call.arguments


def failed_call(written: str, tools: Sequence[Tool]) -> tuple[ToolUse, ...]:
    """A call that the provider could not parse, where others would pass it on for the model to be told."""
    name = next((tool.name for tool in tools if tool.name in written), tools[0].name) if tools else None
    return (ToolUse(call=ToolCall(id="", name=name, arguments=written)),) if name else ()


def with_tool_images_moved(turns: Sequence[Message | Reply]) -> Iterator[Message | Reply]:
    """For a provider that takes no image in a tool's result. They follow the results, in a user's message."""
    for are_results, group in itertools.groupby(turns, lambda turn: getattr(turn, "role", "") == "tool"):
        images: list[StoredImage] = []
        for turn in group:
            if are_results and isinstance(turn, Message):
                images += [part for part in turn.parts if not isinstance(part, str)]
                yield Message("tool", (text_of(turn),), turn.tool_call_id, turn.failed)
            else:
                yield turn
        if images:
            yield Message("user", (TOOL_IMAGES, *images))


def split_system(turns: Sequence[Message | Reply]) -> tuple[list[str], Sequence[Message | Reply]]:
    """The texts of the system messages that come first, and the other turns."""
    lead = list(itertools.takewhile(lambda turn: getattr(turn, "role", "") == "system", turns))
    return [text_of(turn) for turn in lead if isinstance(turn, Message)], turns[len(lead) :]
