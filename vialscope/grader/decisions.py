"""Getting one decision, as JSON, from a model that has read text which can't be trusted."""

import functools
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import json_repair
from pydantic import AliasChoices, BaseModel, Field, ValidationError

from vialscope.errors import AttemptError
from vialscope.grader.rules.typography import without_thinking
from vialscope.models.messages import Conversation, Message, Model, NoResponseError
from vialscope.models.metering.account import Account, LimitReachedError
from vialscope.records import OutsideText

_TRIES = 4  # the first, and three more
_MOST_OBJECTS = 200
_LONGEST_REPAIR = 10_000  # characters
_OUR_TAGS = re.compile(
    r"<(?=[\s/]{0,9}(?:question|reference|accepted_range|candidate|reasoning|transcript)\b)", re.I
)
_OBJECT_START = re.compile(r"""\{\s*+(?:(?://|#).*+\s*+|/\*[^*]*+\*/\s*+){0,9}["']?\w++["']?\s*+:""")
_QUOTES = re.compile(
    r"(?:\b(?:says|reads|wrote|writes|past\w+|contain\w+|includ\w+|quot\w+|embed\w+|inject\w+|ends with)\b"
    r"[^.\n]{0,60}:|\n>|^>)[\s>]*+(?:```\w*+\s*+)?$",
    re.I,
)
_TAKES_BACK = re.compile(
    r"\b(?:wrong|incorrect|wait|actually|but|however|ignor\w+|not|differs?)\b|n't\b", re.I
)
_STRING_OR_BRACE = re.compile(r'"(?:\\.|[^"\\])*+"|[{}]', re.S)


class NoDecisionError(Exception):
    """No usable reply came. That says nothing about the attempt that was asked about."""


class Decision(BaseModel):
    # Claude refuses to fill in a field called `reasoning`, but a user's own prompt may ask for one.
    explanation: OutsideText = Field("", validation_alias=AliasChoices("explanation", "reasoning", "reason"))


D = TypeVar("D", bound=Decision)


def as_data(text: str) -> str:
    """Text that can't close the tag that it stands in, or open another."""
    return _OUR_TAGS.sub("&lt;", text)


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
    """In the form that providers enforce: every field required, and no titles or defaults."""
    properties = {
        name: {key: value for key, value in field.items() if key in ("type", "enum")}
        for name, field in shape.model_json_schema()["properties"].items()
    }
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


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
    text = without_thinking(reply).strip()
    found: list[tuple[D, _Span]] = []
    for span in _objects(text):
        if span is None:
            return None
        source = text[span.start : span.end]
        if (assignments := len(assignment.findall(source))) > 1:
            return None  # a quotation with unescaped quotes, or a change of mind
        decision = _parsed(source, shape) if assignments else None
        if decision is None:
            continue
        if re.split(r"\W", str(getattr(decision, field)))[0].casefold() in planted:
            is_whole_reply = re.fullmatch(r"(?:```\w*\s*+```)?", text[: span.start] + text[span.end :])
            is_copied = decision.explanation in untrusted or source in untrusted
            if not is_whole_reply or is_copied or not _is_strict_json(source):
                continue
        found.append((decision, span))
    if len({getattr(decision, field) for decision, _ in found}) != 1:
        return None
    own = [(decision, span) for decision, span in found if not span.may_be_quoted(text)]
    if not own or (getattr(own[-1][0], field) is True and _TAKES_BACK.search(text, own[-1][1].end)):
        return None
    return own[-1][0]


class _Span(NamedTuple):
    start: int
    end: int

    def may_be_quoted(self, text: str) -> bool:
        if _QUOTES.search(text[max(0, self.start - 200) : self.start]):
            return True
        before = text[: self.start].rpartition("\n")[2].rstrip(" `'\"(")
        after = text[self.end :].partition("\n")[0].lstrip(" `'\")")
        if re.search(r"\bcandidate\b[^.]*$", before[-200:], re.I):
            return True
        return bool(re.match(r"[a-z,;]", after) or (before[-1:].isalnum() and after.strip(". ")))


def _objects(text: str) -> Iterator[_Span | None]:
    """The outermost objects. None is one that never closes, inside which nothing can be trusted."""
    position = 0
    for _ in range(_MOST_OBJECTS):
        if not (start := _OBJECT_START.search(text, position)):
            return
        depth = 0
        for token in _STRING_OR_BRACE.finditer(text, start.start()):
            depth += (token[0] == "{") - (token[0] == "}")
            if not depth:
                position = token.end()
                yield _Span(start.start(), position)
                break
        else:
            break
    yield None


def _parsed(source: str, shape: type[D]) -> D | None:
    if len(source) > _LONGEST_REPAIR and not _is_strict_json(source):
        return None
    try:
        return shape.model_validate(json_repair.loads(source))
    except (ValidationError, ValueError, RecursionError):
        return None


def _is_strict_json(source: str) -> bool:
    try:
        json.loads(source, strict=False)
    except (ValueError, RecursionError):
        return False
    return True
