"""A conversation as the messages of one request."""

import itertools
import json
from collections.abc import Iterator, Sequence
from typing import Any

from vialscope.models.image_encoder import Gallery, room_in
from vialscope.models.image_limits import ImageLimits
from vialscope.models.messages import Conversation, Message, Reply, Tool
from vialscope.models.metering.estimates import Piece
from vialscope.records import StoredImage

_LEFT_OUT = "[An image was here. It has been left out to keep the request within the provider's limits.]"
_NOTHING = "(nothing)"  # providers reject an empty message
# A change to the history voids the provider's cache, so each one makes room for many turns.
_REFILL = 0.75
_LIGHTEST = 150_000


async def refit(conversation: Conversation, gallery: Gallery, limits: ImageLimits) -> tuple[str, ...]:
    """Bring the conversation's pictures within the limits, for good, and say what changed."""
    originals, older = _pictures(conversation)
    before = {place: conversation.refitted.get(place, picture) for place, picture in enumerate(originals)}
    kept = {place: picture for place, picture in before.items() if picture}
    older = [place for place in older if place in kept]
    if len(kept) > limits.max_images:
        while older and len(kept) > limits.max_images * _REFILL:
            del kept[older.pop(0)]
    side = limits.side_for(len(kept))
    for place, picture in kept.items():
        kept[place] = await gallery.fit(picture, side, limits.max_pixels, limits.max_image_bytes)
    if sum(map(gallery.weight, kept.values())) > room_in(limits):
        await _lighten(kept, older, gallery, limits)
        kept = dict(zip(kept, await gallery.fit_together(list(kept.values()), limits), strict=True))
    changed = {place: kept.get(place) for place in before if kept.get(place) != before[place]}
    conversation.refitted.update(changed)
    return tuple(_note(place, originals[place], picture) for place, picture in changed.items())


async def messages_of(conversation: Conversation, gallery: Gallery) -> list[dict[str, Any]]:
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
                else {"type": "image_url", "image_url": {"url": await gallery.url(part)}}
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


def _pictures(conversation: Conversation) -> tuple[list[StoredImage], list[int]]:
    """All of them, and the places of those that came after the opening messages and before the last reply."""
    pictures: list[StoredImage] = []
    counts_at_replies = []
    for turn in conversation.turns:
        if isinstance(turn, Reply):
            counts_at_replies.append(len(pictures))
        else:
            pictures += [part for part in turn.parts if isinstance(part, StoredImage)]
    older = range(counts_at_replies[0], counts_at_replies[-1]) if counts_at_replies else ()
    return pictures, list(older)


async def _lighten(
    kept: dict[int, StoredImage], older: list[int], gallery: Gallery, limits: ImageLimits
) -> None:
    """Shrink older pictures, and then leave them out, oldest first, until there is room to spare."""
    target = room_in(limits) * _REFILL
    light = max(_LIGHTEST, int(target / 2 / len(kept)))
    for place in older:
        if sum(map(gallery.weight, kept.values())) > target:
            kept[place] = await gallery.fit(kept[place], limits.max_side, limits.max_pixels, light)
    for place in older:
        if sum(map(gallery.weight, kept.values())) > target:
            del kept[place]


def _note(place: int, original: StoredImage, now: StoredImage | None) -> str:
    change = f"shrunk to {now.width}×{now.height}" if now else "left out"
    return (
        f"image {place + 1} of the conversation ({original.width}×{original.height}) is {change} "
        "from this request on, to fit the provider's limits"
    )
