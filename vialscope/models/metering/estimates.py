"""Guesses made before a provider has counted: a request's tokens by origin, and what it may cost."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from pydantic import JsonValue

from vialscope.models.messages import Message, Reply, Tool
from vialscope.models.spec import OUTPUT_LIMITS
from vialscope.models.wire.chat import declarations_of
from vialscope.records import InputParts, Price, Usage

_CHARACTERS_PER_TOKEN = 4
_PIXELS_PER_TOKEN = 750
_MAX_IMAGE_TOKENS = 1600  # providers shrink large images before they count them
_CAUTIOUS_OUTPUT_TOKENS = 4096
_CAUTIOUS_INPUT_FACTOR = 1.5
_DECAY = 0.99  # of the peaks, with each call


class InputPiece(NamedTuple):
    """Some text of a request, or an image by its size in pixels. Tool declarations are `system` text."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str | tuple[int, int]


def text_tokens(text: str) -> float:
    return len(text) / _CHARACTERS_PER_TOKEN


def image_tokens(width: int, height: int) -> float:
    return min(_MAX_IMAGE_TOKENS, 85 + width * height / _PIXELS_PER_TOKEN)


def pieces_of(turns: Iterable[Message | Reply], tools: Sequence[Tool]) -> Iterator[InputPiece]:
    if tools:
        yield InputPiece("system", json.dumps(declarations_of(tools)))
    for turn in turns:
        if isinstance(turn, Reply):
            calls = "".join(call.name + call.arguments for call in turn.tool_calls)
            yield InputPiece("assistant", turn.reasoning + turn.text + calls)
        else:
            for part in turn.parts:
                content = part if isinstance(part, str) else (part.width, part.height)
                yield InputPiece("system" if turn.role == "system" else "user", content)


def input_parts(pieces: Iterable[InputPiece], question: str) -> InputParts:
    """Where a request's input comes from, given its pieces in order.

    The fixed prompt and the task count as such on every turn. An image or a tool's output counts as such on
    the turn that first sends it, and as history, with the model's own replies, from then on.
    """
    fixed = task = history = images = tool_output = 0.0
    replied = False
    for role, content in pieces:
        if not isinstance(content, str):
            images += image_tokens(*content)
        elif role == "assistant":
            history += text_tokens(content) + images + tool_output
            images = tool_output = 0
            replied = True
        elif role == "system" or not replied:
            asked = text_tokens(question) if not task and question in content else 0
            task += asked
            fixed += text_tokens(content) - asked
        else:
            tool_output += text_tokens(content)
    return InputParts(fixed_prompt=fixed, task=task, images=images, tool_output=tool_output, history=history)


def total_tokens(parts: InputParts) -> int:
    return math.ceil(parts.fixed_prompt + parts.task + parts.images + parts.tool_output + parts.history)


class Forecast:
    """What a model's next call may cost, going by its recent ones."""

    def __init__(self) -> None:
        self._peak_output: float | None = None
        self._peak_usd = 0.0

    def learn(self, usage: Usage, cost_usd: float, *, is_typical: bool) -> None:
        self._peak_usd = max(cost_usd, self._peak_usd * _DECAY)
        if is_typical:
            self._peak_output = max(usage.output_tokens, (self._peak_output or 0) * _DECAY)

    def expected_usd(self, price: Price, tokens: int, parameters: Mapping[str, JsonValue]) -> float:
        """To reserve while the call is in flight."""
        output = _CAUTIOUS_OUTPUT_TOKENS if self._peak_output is None else self._peak_output
        return self._usd(price, tokens, output, parameters)

    def cautious_usd(self, price: Price, tokens: int, parameters: Mapping[str, JsonValue]) -> float:
        """To count against budgets if its usage never comes."""
        output = max(_CAUTIOUS_OUTPUT_TOKENS, self._peak_output or 0)
        return self._usd(price, tokens * _CAUTIOUS_INPUT_FACTOR, output, parameters)

    def _usd(self, price: Price, tokens: float, output: float, parameters: Mapping[str, JsonValue]) -> float:
        limits = [
            limit for name in OUTPUT_LIMITS if isinstance(limit := parameters.get(name), int) and limit > 0
        ]
        uncached = tokens * max(price.input, price.cache_write) + min([output, *limits]) * price.output
        return max(uncached / 1e6, self._peak_usd)
