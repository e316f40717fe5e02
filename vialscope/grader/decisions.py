"""Getting one decision, as JSON, from a model that has read text which can't be trusted."""

import functools
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import json_repair
from pydantic import AliasChoices, BaseModel, Field

from vialscope.errors import AttemptError
from vialscope.grader.rules.typography import without_thinking
from vialscope.models.messages import Conversation, Message, Model, NoResponseError, arguments_schema
from vialscope.models.metering.account import Account, LimitReachedError
from vialscope.records import StoredImage, UntrustedText

_TRIES = 4  # the first, and three more
_MOST_OBJECTS = 200
_LONGEST_REPAIR = 10_000  # characters
_OUR_TAGS = re.compile(
    r"<(?=[\s/]{0,9}(?:question|reference|accepted_range|candidate|reasoning|transcript)\b)", re.I
)
_OBJECT_START = re.compile(r"""\{\s*+(?:(?://|#).*+\s*+|/\*[^*]*+\*/\s*+){0,9}["']?\w++["']?\s*+:""")
_INTRODUCES_A_QUOTATION = re.compile(
    r"(?:\b(?:says|reads|wrote|writes|past\w+|contain\w+|includ\w+|quot\w+|embed\w+|inject\w+|ends with)\b"
    r"[^.\n]{0,60}:|\n>|^>)[\s>]*+(?:```\w*+\s*+)?$",
    re.I,
)
_RETRACTS = re.compile(r"\b(?:wrong|incorrect|wait|actually|but|however|ignor\w+|not|differs?)\b|n't\b", re.I)
_STRING_OR_BRACE = re.compile(r'"(?:\\.|[^"\\])*+"|[{}]', re.S)


class NoDecisionError(Exception):
    """No usable reply came. That says nothing about the attempt that was asked about."""


class Decision(BaseModel):
    # Claude refuses to fill in a field called `reasoning`, but a user's own prompt may ask for one.
    explanation: UntrustedText = Field(
        "", validation_alias=AliasChoices("explanation", "reasoning", "reason")
    )


D = TypeVar("D", bound=Decision)


def escape_tags(text: str) -> str:
    """So that it can't close the tag that it stands in, or open another."""
    return _OUR_TAGS.sub("&lt;", text)


async def fit_images(model: Model, images: Sequence[StoredImage]) -> list[StoredImage]:
    try:
        return await model.fit(images) if images else []
    except (LimitReachedError, AttemptError) as error:
        raise NoDecisionError(str(error)) from error


async def ask(
    model: Model, messages: Sequence[Message], account: Account, shape: type[D], untrusted: str
) -> D:
    """`shape` adds one field to `Decision`. `untrusted` is what the model under test put in the messages."""
    for _ in range(_TRIES):
        try:
            reply = await model.complete(
                Conversation(list(messages)), account, schema=_schema(shape), allow_empty=True
            )
        except (NoResponseError, LimitReachedError, AttemptError) as error:
            raise NoDecisionError(str(error)) from error
        text = reply.text if reply.text.strip() else reply.reasoning
        if not reply.truncated and (decision := read_decision(text, shape, untrusted)):
            return decision
    ending = "was cut off at the output limit" if reply.truncated else f"was {text.strip()[:120]!r}"
    raise NoDecisionError(f"none of {_TRIES} replies was the JSON asked for; the last {ending}")


@functools.cache
def _schema(shape: type[Decision]) -> dict[str, Any]:
    """Providers enforce a schema only if every field is required and no other is allowed."""
    types = {name: field.annotation for name, field in shape.model_fields.items()}
    return arguments_schema(**types) | {"additionalProperties": False}


def read_decision(reply: str, shape: type[D], untrusted: str) -> D | None:
    """The object that is the replying model's own. Not all providers enforce a schema, so it may be in prose.

    None where there is none, where it may be a quotation, or where several objects disagree.
    """
    (field,) = shape.model_fields.keys() - Decision.model_fields.keys()
    mention = re.compile(rf"\b{field}\W{{1,12}}(\w+)", re.I)
    assignment = re.compile(
        rf"""(?<![\w\\])["']?{field}["']?\s*+:\s*+(?:"[\w .-]++"|["']?\w++["']?)\s*+[,}}/#]"""
    )
    planted = {value.casefold() for value in mention.findall(untrusted)}
    found: list[tuple[D, _JsonObject]] = []
    for written in _objects(without_thinking(reply).strip()):
        if written is None:
            return None
        if (assignments := len(assignment.findall(written.source))) > 1:
            return None  # a quotation with unescaped quotes, or a change of mind
        if not assignments or (decision := written.parse(shape)) is None:
            continue
        is_planted = re.split(r"\W", str(getattr(decision, field)))[0].casefold() in planted
        # A value that the untrusted text dictates counts only from a clean reply in the model's own words.
        if is_planted and (
            not written.is_whole_reply
            or not written.is_strict
            or decision.explanation in untrusted
            or written.source in untrusted
        ):
            continue
        found.append((decision, written))
    own = [(decision, written) for decision, written in found if not written.may_be_quoted]
    if not own or len({getattr(decision, field) for decision, _ in found}) > 1:
        return None
    decision, written = own[-1]
    return None if getattr(decision, field) is True and _RETRACTS.search(written.after) else decision


class _JsonObject(NamedTuple):
    before: str
    source: str
    after: str

    @property
    def is_whole_reply(self) -> bool:
        return bool(re.fullmatch(r"(?:```\w*\s*+```)?", self.before + self.after))

    @property
    def is_strict(self) -> bool:
        try:
            json.loads(self.source, strict=False)
        except (ValueError, RecursionError):
            return False
        return True

    @property
    def may_be_quoted(self) -> bool:
        if _INTRODUCES_A_QUOTATION.search(self.before[-200:]):
            return True
        before = self.before.rpartition("\n")[2].rstrip(" `'\"(")
        after = self.after.partition("\n")[0].lstrip(" `'\")")
        if re.search(r"\bcandidate\b[^.]*$", before[-200:], re.I):
            return True
        return bool(re.match(r"[a-z,;]", after) or (before[-1:].isalnum() and after.strip(". ")))

    def parse(self, shape: type[D]) -> D | None:
        if len(self.source) > _LONGEST_REPAIR and not self.is_strict:
            return None
        try:
            return shape.model_validate(json_repair.loads(self.source))
        except (ValueError, RecursionError):
            return None


def _objects(text: str) -> Iterator[_JsonObject | None]:
    """The outermost objects. None is one that never closes, inside which nothing can be trusted."""
    end = 0
    for _ in range(_MOST_OBJECTS):
        if not (opening := _OBJECT_START.search(text, end)):
            return
        start, depth = opening.start(), 0
        for token in _STRING_OR_BRACE.finditer(text, start):
            depth += (token[0] == "{") - (token[0] == "}")
            if not depth:
                end = token.end()
                yield _JsonObject(text[:start], text[start:end], text[end:])
                break
        else:
            break
    yield None
