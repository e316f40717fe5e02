"""A conversation as the messages of one request."""

import itertools
import json
from collections.abc import Iterator, Sequence
from typing import Any

from vialscope.models.image_encoder import ImageEncoder
from vialscope.models.messages import Conversation, Message, Reply, Tool
from vialscope.models.metering.estimates import Piece
from vialscope.records import StoredImage

_LEFT_OUT = "[An image was here. It has been left out to keep the request within the provider's limits.]"
_NOTHING = "(nothing)"  # providers reject an empty message


async def messages_of(conversation: Conversation, encoder: ImageEncoder) -> list[dict[str, Any]]:
    """In OpenAI's chat format, which litellm takes on every route."""
    messages = []
    for turn, parts in _as_refitted(conversation):
        if isinstance(turn, Reply):
            messages.append(turn.message)
            continue
        texts = [part for part in parts if isinstance(part, str)]
        content: str | list[dict[str, Any]] = "\n\n".join(texts) or _NOTHING
        if len(texts) < len(parts):
            content = [
                {"type": "text", "text": part}
                if isinstance(part, str)
                else {"type": "image_url", "image_url": {"url": await encoder.url(part)}}
                for part in parts
            ]
        answers = {"tool_call_id": turn.tool_call_id} if turn.tool_call_id else {}
        messages.append({"role": turn.role, "content": content, **answers})
    return messages


def declarations_of(tools: Sequence[Tool]) -> list[dict[str, Any]]:
    return [
        {
            "type": "function",
            "function": {
                "name": tool.name,
                "description": tool.description,
                "parameters": dict(tool.parameters),
            },
        }
        for tool in tools
    ]


def pieces_of(conversation: Conversation, tools: Sequence[Tool]) -> Iterator[Piece]:
    if tools:
        yield Piece("system", json.dumps(declarations_of(tools)))
    for turn, parts in _as_refitted(conversation):
        if isinstance(turn, Reply):
            calls = "".join(call.name + call.arguments for call in turn.tool_calls)
            yield Piece("assistant", turn.reasoning + turn.text + calls)
        else:
            for part in parts:
                content = part if isinstance(part, str) else (part.width, part.height)
                yield Piece("system" if turn.role == "system" else "user", content)


def _as_refitted(conversation: Conversation) -> Iterator[tuple[Message | Reply, list[str | StoredImage]]]:
    places = itertools.count()
    for turn in conversation.turns:
        parts: list[str | StoredImage] = []
        for part in turn.parts if isinstance(turn, Message) else ():
            if isinstance(part, StoredImage):
                parts.append(conversation.refitted.get(next(places), part) or _LEFT_OUT)
            elif part.strip():
                parts.append(part)
        yield turn, parts
