"""What each protocol's module provides, and what they share."""

import functools
import itertools
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from vialscope.models.messages import Message, Receipt, Reply, Tool, ToolUse, arguments_of
from vialscope.models.model_info import ModelInfo
from vialscope.models.providers import WireName
from vialscope.models.wire.usage import openai_receipt
from vialscope.records import StoredImage, ToolCall

Json = dict[str, Any]

# What reading JSON of the wrong shape can raise.
SHAPE_ERRORS = (ValueError, TypeError, LookupError, AttributeError, RecursionError)
_TOOL_IMAGES = "The images from the tool results above:"
FILTERED = "stopped by the provider's filter"
DEFAULT_SAMPLING: Json = {"temperature": 1, "top_p": None, "top_k": None}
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

    def arranged_turns(self, *, takes_tool_images: bool = True) -> list[Message | Reply]:
        """Where a tool's result can't hold images, they follow the results, in a user's message."""
        if takes_tool_images and self.images_in_tool_results:
            return list(self.turns)
        turns: list[Message | Reply] = []
        for are_results, group in itertools.groupby(self.turns, lambda turn: _has_role(turn, "tool")):
            images: list[StoredImage] = []
            for turn in group:
                if are_results and isinstance(turn, Message):
                    images += turn.images
                    turns.append(Message("tool", (turn.text,), turn.tool_call_id))
                else:
                    turns.append(turn)
            if images:
                turns.append(Message("user", (_TOOL_IMAGES, *images)))
        return turns


@dataclass(frozen=True, slots=True)
class ImageData:
    """Stands in a body for a string: an image's base64, which is put in only as the body is sent."""

    image: StoredImage
    as_url: bool = False


class Assembler(ABC):
    """Folds a stream's events into the body that a plain request would have got."""

    body: Json  # its growing strings are StreamedText
    has_output = False  # some text, reasoning or tool call has begun
    has_whole_reply = False  # though its usage may be yet to come
    has_ended = False
    usage_is_final = False

    @abstractmethod
    def add(self, event: Json) -> None: ...


class Wire(ABC):
    """One protocol. What is not abstract is as OpenAI has it."""

    name: WireName
    assembler: type[Assembler]
    tier_header: str | None = None  # of a response, with the tier that served it

    @abstractmethod
    def path(self, model: str, *, stream: bool) -> str:
        """What follows the provider's base address."""

    def headers(self, key: str, body: Json) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"}

    def settings(self, parameters: Mapping[str, Any], model: ModelInfo) -> Json:
        """The parameters under the provider's names. Raises UnsupportedParameterError."""
        if not isinstance(extra := parameters.get("extra_body") or {}, dict):
            raise UnsupportedParameterError("extra_body")
        named = without(parameters, ["extra_body", "allowed_openai_params", "organization"])
        for name, only in self._fixed_sampling(named, model).items():
            if named.get(name, only) != only:
                raise UnsupportedParameterError(name)
        return functools.reduce(merged, [*self._translate(named, model), extra], {})

    def _fixed_sampling(self, parameters: Json, model: ModelInfo) -> Json:
        """The parameters of which the model takes one value only or, with None, none."""
        effort = parameters.get("reasoning_effort", model.facts.get("default_reasoning_effort"))
        return DEFAULT_SAMPLING if model.is_openai_reasoner and effort != "none" else {}

    @abstractmethod
    def _translate(self, parameters: Json, model: ModelInfo) -> Iterator[Json]:
        """The settings for each parameter, to be merged."""

    @abstractmethod
    def write_request(self, request: ModelRequest, model: ModelInfo) -> Json:
        """The body, less its settings."""

    def read_receipt(self, body: Json) -> Receipt:
        """Of any body, even one that is cut short."""
        return openai_receipt(body)

    @abstractmethod
    def read_reply(self, body: Json, tools: Sequence[Tool] = ()) -> Reply:
        """With no receipt. Raises ProviderError if the provider didn't finish it, or one of SHAPE_ERRORS."""


class StreamedText(list[str]):
    """A string that a stream is still adding to. Adding to a str each time would take quadratic time."""


def add_piece(holder: Json, key: str, piece: str) -> None:
    """Adding to "" raises TypeError for what is no string, which marks the event as malformed."""
    if not isinstance(holder.get(key), StreamedText):
        holder[key] = StreamedText(["" + (holder.get(key) or "")])
    holder[key].append("" + piece)


def merged(settings: Json, more: Mapping[str, Any]) -> Json:
    both = {**settings, **more}
    for name in _GROUPS & more.keys():
        if isinstance(settings.get(name), dict) and isinstance(more.get(name), dict):
            both[name] = merged(settings[name], more[name])
    return both


def without(fields: Mapping[str, Any], names: Collection[str] = ()) -> Json:
    """Also without its nulls."""
    return {name: value for name, value in fields.items() if name not in names and value is not None}


def present(fields: Json, names: Collection[str]) -> Json:
    """Those of these fields that are not empty."""
    return {name: fields[name] for name in names if fields.get(name)}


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


def sendable(call: ToolCall) -> tuple[str, str]:
    """A name and arguments that a provider takes back, whatever the model wrote."""
    name = re.sub("[^A-Za-z0-9-]", "_", call.name)
    return name[:64] or "unnamed", "{}" if arguments_of(call) is None else call.arguments


def failed_call(written: str, tools: Sequence[Tool]) -> tuple[ToolUse, ...]:
    """A call that the provider could not parse, where others would pass it on for the model to be told."""
    name = next((tool.name for tool in tools if tool.name in written), tools[0].name) if tools else None
    return (ToolUse(call=ToolCall(id="", name=name, arguments=written)),) if name else ()


def split_system(turns: Sequence[Message | Reply]) -> tuple[list[str], Sequence[Message | Reply]]:
    """The texts of the system messages that come first, and the other turns."""
    lead = list(itertools.takewhile(lambda turn: _has_role(turn, "system"), turns))
    return [turn.text for turn in lead if isinstance(turn, Message)], turns[len(lead) :]


def _has_role(turn: Message | Reply, role: str) -> bool:
    return isinstance(turn, Message) and turn.role == role
