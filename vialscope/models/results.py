"""What litellm returns or raises, read beside what the provider really sent."""

import json
from collections.abc import Iterator
from typing import Any

from vialscope.models.answers import Answer
from vialscope.models.errors import (
    NOTHING_USED,
    Fault,
    ProviderError,
    connection_error,
    http_error,
    named_fault,
)
from vialscope.models.transport.capture import Tap
from vialscope.models.usage import usage_in

# By name, since litellm and the SDKs beneath it use more than one HTTP library.
_NEVER_CONNECTED = {
    "ConnectError",
    "ConnectTimeout",
    "ClientConnectorError",
    "UnsupportedProtocol",
    "InvalidURL",
}
_UNFINISHED = ("failed", "cancelled", "queued", "in_progress")
_CONNECTION_LOST = {"TransportError", "ClientError", "ConnectionError", "TimeoutError"}


def answer_in(response: Any, tap: Tap) -> Answer:
    # The provider's own figures come first: litellm fills gaps with zeros and with estimates.
    reply, counted = tap.reply(), getattr(response, "usage", None)
    usage = usage_in(reply)
    if usage is None and counted and not reply.keys() & {"choices", "object", "candidates"}:
        usage = usage_in({"usage": counted.model_dump()})
    if not response.choices:
        raise ProviderError("malformed", "the reply holds no message", usage=usage)
    choice = response.choices[0]
    native = (getattr(choice, "provider_specific_fields", None) or {}).get("native_finish_reason")
    if native in ("error", "network_error", "insufficient_system_resource", "abort"):
        raise ProviderError("outage", f"the reply ended with {native!r}", usage=usage)
    if reply.get("object") == "response" and reply.get("status") in _UNFINISHED:
        raise ProviderError("outage", f"the reply's status is {reply['status']!r}", usage=usage)
    message = choice.message.model_dump(exclude_none=True)
    refusal = message.get("refusal") or _responses_refusal(reply)
    if choice.finish_reason == "content_filter":
        refusal = refusal or f"stopped by the provider's filter{f' ({native})' if native else ''}"
    return Answer(message, usage, choice.finish_reason == "length", refusal)


def _responses_refusal(reply: dict[str, Any]) -> str | None:
    """litellm passes it on as an empty message."""
    items = reply.get("output") or () if reply.get("object") == "response" else ()
    parts = (part for item in items for part in item.get("content") or ())
    return next((str(part.get("refusal")) for part in parts if part.get("type") == "refusal"), None)


def silent_response(tap: Tap) -> Answer | None:
    """A Responses reply that ended well with no message, which litellm takes for an unreadable one."""
    reply = tap.reply()
    try:
        if reply["status"] != "completed" or any(item["type"] != "reasoning" for item in reply["output"]):
            return None
        thoughts = "\n\n".join(part["text"] for item in reply["output"] for part in item.get("summary") or ())
    except (KeyError, TypeError):
        return None
    return Answer({"role": "assistant", "reasoning_content": thoughts}, usage_in(reply))


def malformed_gemini_call(tap: Tap, tools: list[dict[str, Any]]) -> Answer | None:
    """Gemini ends the reply with an error, where other providers pass the bad call on."""
    reply = tap.reply()
    candidate = (reply.get("candidates") or [{}])[0]
    if candidate.get("finishReason") not in ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL"):
        return None
    message: dict[str, Any] = {"role": "assistant"}
    if names := [tool["function"]["name"] for tool in tools]:
        written = candidate.get("finishMessage", "").removeprefix("Malformed function call: ")
        name = next((name for name in names if name in written), names[0])
        message["tool_calls"] = [{"type": "function", "function": {"name": name, "arguments": written}}]
    return Answer(message, usage_in(reply))


def provider_error(error: Exception, tap: Tap) -> ProviderError:
    """litellm invents a status for every failure, so this goes by what lies beneath its exception."""
    causes = list(_causes(error))
    kinds = {kind.__name__ for cause in causes for kind in type(cause).__mro__}
    for cause in reversed(causes):
        if type(cause).__name__.endswith("HTTPStatusError"):
            response: Any = vars(cause)["response"]
            return http_error(response.status_code, response.text, response.headers)
    said = str(error).partition("\nTraceback")[0].strip()
    if kinds & _NEVER_CONNECTED or kinds & _CONNECTION_LOST:
        return connection_error(causes[-1], connected=not kinds & _NEVER_CONNECTED)
    if tap.request is None:
        fault: Fault = "key" if "AuthenticationError" in kinds else "unsendable"
        return ProviderError(fault, said.partition("To drop")[0].strip(), usage=NOTHING_USED)
    if stated := tap.reply().get("error"):
        said = json.dumps(stated)
    fault = (named_fault(said) if stated else None) or "malformed"
    return ProviderError(fault, f"the reply can't be read: {said}", usage=usage_in(tap.reply()))


def _causes(error: BaseException) -> Iterator[BaseException]:
    seen: list[BaseException] = []
    cause: BaseException | None = error
    while cause and cause not in seen:
        seen.append(cause)
        yield cause
        cause = cause.__cause__ or cause.__context__
