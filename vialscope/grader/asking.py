"""Asking a model for one JSON object about text that can't be trusted."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from vialscope.errors import AttemptError
from vialscope.models.messages import Conversation, Message, Model, NoResponseError
from vialscope.models.metering.account import Account, LimitReachedError

Shape = TypeVar("Shape", bound=BaseModel)

_TRIES = 4  # the first, and three more
_MOST_OBJECTS = 200
_OUR_TAGS = re.compile(r"<(?=[\s/]{0,9}(?:question|reference|accepted_range|candidate|reasoning)\b)", re.I)


class UnansweredError(Exception):
    """No usable reply came. That says nothing about the attempt that was asked about."""


def as_data(text: str) -> str:
    """Text that can't close the tag that it stands in, or open another."""
    return _OUR_TAGS.sub("&lt;", text)


def schema_of(**properties: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


async def ask(
    model: Model,
    messages: Sequence[Message],
    account: Account,
    schema: Mapping[str, Any],
    shape: type[Shape],
    decision: str,
) -> Shape:
    """Providers don't enforce a schema, so the object may be in a fence or in prose, or be missing.

    Several objects that differ in the field `decision` are no answer: one may be quoted from the candidate.
    """
    for _ in range(_TRIES):
        try:
            reply = await model.complete(
                Conversation(list(messages)), account, schema=schema, allow_empty=True
            )
        except (NoResponseError, LimitReachedError, AttemptError) as error:
            raise UnansweredError(str(error)) from error
        text = reply.text if reply.text.strip() or reply.truncated else reply.reasoning
        found = list(_objects(text, shape))
        if len({getattr(one, decision) for one in found}) == 1:
            return found[-1]
    ending = "was cut off at the output limit" if reply.truncated else f"was {text.strip()[:120]!r}"
    raise UnansweredError(f"none of {_TRIES} replies was the JSON asked for; the last {ending}")


def _objects(text: str, shape: type[Shape]) -> Iterator[Shape]:
    decoder, position = json.JSONDecoder(strict=False), 0
    for _ in range(_MOST_OBJECTS):
        if (start := text.find("{", position)) < 0:
            return
        try:
            value, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            position = start + 1
            continue
        try:
            yield shape.model_validate(value)
        except ValidationError:
            continue
