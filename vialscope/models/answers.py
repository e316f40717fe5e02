"""What a model said, read from an assistant message in OpenAI's chat format."""

import json
import re
import uuid
from collections.abc import Container
from dataclasses import dataclass
from typing import Any

from vialscope.models.messages import Receipt, Reply
from vialscope.records import Outcome, ToolCall, Usage

_NO_REPLY = "(nothing)"  # providers reject an empty message in the history


@dataclass(frozen=True)
class Answer:
    message: dict[str, Any]
    usage: Usage | None
    truncated: bool = False
    refusal: str | None = None


def read_answer(answer: Answer, call_id: int, earlier_ids: Container[str]) -> tuple[Reply, Outcome]:
    """The reply keeps its tool calls as written; its `message` is mended so that it can be sent back."""
    # JSON can carry half a surrogate pair, which no later request could encode.
    message = json.loads(json.dumps(answer.message, ensure_ascii=False).encode("utf-8", "replace"))
    text, reasoning = message.get("content") or "", message.get("reasoning_content") or ""
    calls: list[ToolCall] = []
    well_formed = True
    for call in message.get("tool_calls") or ():
        if not call.get("id") or call["id"] in earlier_ids or any(call["id"] == other.id for other in calls):
            call["id"] = f"call_{uuid.uuid4().hex[:24]}"
        function = call.setdefault("function", {})
        name, arguments = function.get("name") or "", function.get("arguments") or ""
        calls.append(ToolCall(id=call["id"], name=name, arguments=arguments))
        function["name"] = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "unnamed"
        if not _is_object(arguments):
            function["arguments"] = "{}"
            well_formed = False
    if not text.strip():
        message["content"] = None if calls else _NO_REPLY
    reply = Reply.of(
        text,
        reasoning,
        calls,
        call_id=call_id,
        message=message,
        truncated=answer.truncated,
        receipt=Receipt(usage=answer.usage),
    )
    if answer.refusal is not None:
        return reply, "refused"
    if not (text.strip() or reasoning.strip() or calls):
        return reply, "empty"
    return reply, "ok" if well_formed else "malformed"


def _is_object(arguments: str) -> bool:
    try:
        parsed = json.loads(arguments)
        # Python reads NaN and lone surrogates, which a provider would not take back.
        json.dumps(parsed, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return False
    return isinstance(parsed, dict)
