"""Giving a request to the stand-in, in place of a provider."""

import asyncio
import json
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from random import Random
from typing import Any

import orjson

from vialscope.models.messages import Receipt, Reply
from vialscope.models.metering.endpoint import OpenCall
from vialscope.models.metering.estimates import input_parts, pieces_of, text_tokens, total_tokens
from vialscope.models.transport.sender import Sender
from vialscope.models.wire.chat import ChatWire, declarations_of, messages_of
from vialscope.models.wire.protocol import Json, ModelRequest
from vialscope.records import Usage


@dataclass
class StandInSender(Sender):
    _asked: Counter[str] = field(default_factory=Counter)

    async def prepare(self) -> None:
        pass

    def accepts(self, parameters: Mapping[str, Any], has_tools: bool) -> bool:
        return False

    async def send(self, request: ModelRequest, call: OpenCall) -> Reply:
        messages = orjson.loads(b"".join(await self._body_chunks(messages_of(request))))
        seed = f"{call.attempt_id}:{len(request.turns)}"
        self._asked[seed] += 1
        seed += "+" * (self._asked[seed] - 1)  # a vote asks the same thing several times
        message = await asyncio.to_thread(_reply, messages, declarations_of(request.tools), seed)
        output = (message.get("content") or "") + "".join(
            json.dumps(tool_call["function"]) for tool_call in message.get("tool_calls") or ()
        )
        input_tokens = total_tokens(input_parts(pieces_of(request.turns, request.tools), ""))
        call.receipt = Receipt(
            usage=Usage(input_tokens=input_tokens, output_tokens=math.ceil(text_tokens(output)))
        )
        return ChatWire().read_reply({"choices": [{"message": message}]})


def _reply(messages: list[Json], tools: list[Json], seed: str) -> Json:
    from vialscope.models.standin.model import reply  # scikit-image is slow to import

    return reply(messages, tools or None, Random(seed))
