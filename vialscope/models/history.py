"""A conversation as one request carries it."""

import hashlib
import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence

from vialscope.models.messages import Conversation, Message, Reply, Tool
from vialscope.models.metering.estimates import InputPiece
from vialscope.models.wire.chat import declarations_of
from vialscope.records import StoredImage, encodable

_LEFT_OUT = "[An image was here. It has been left out to keep the request within the provider's limits.]"
_RESCALED = "[This image of {0.width}x{0.height} is now shown at {1.width}x{1.height}.]"


def turns_to_send(conversation: Conversation) -> list[Message | Reply]:
    """With their images as refitted, and with no blank text, which providers reject."""
    places = itertools.count()
    turns: list[Message | Reply] = []
    for number, turn in enumerate(conversation.turns):
        if isinstance(turn, Reply):
            turns.append(turn.without_reasoning() if number < conversation.unsigned_before else turn)
            continue
        parts: list[str | StoredImage] = []
        for part in turn.parts:
            if isinstance(part, StoredImage):
                sent = conversation.refitted.get(next(places), part)
                if sent and sent.width != part.width:  # the text around it speaks of its size
                    parts.append(_RESCALED.format(part, sent))
                parts.append(sent or _LEFT_OUT)
            elif part.strip():
                parts.append(encodable(part))
        turns.append(Message(turn.role, tuple(parts), turn.tool_call_id, turn.failed))
    return turns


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


def fingerprint(
    turns: Iterable[Message | Reply], tools: Sequence[Tool], stable_text: Callable[[str], str]
) -> str:
    """The same for the same request after a resume, so that its reply is not bought again."""
    said = [
        [turn.text, [(call.name, call.arguments) for call in turn.tool_calls]]
        if isinstance(turn, Reply)
        else [turn.role, [stable_text(part) if isinstance(part, str) else [part.blob] for part in turn.parts]]
        for turn in turns
    ]
    return hashlib.sha256(json.dumps([said, declarations_of(tools)]).encode()).hexdigest()
