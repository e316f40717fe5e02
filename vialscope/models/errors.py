"""What a provider's failure means: whose doing it is, whether to try again, and whether it cost anything."""

import email.utils
import json
import math
import re
import time
from collections.abc import Mapping
from typing import Any, Literal

from vialscope.errors import AttemptError
from vialscope.models.providers import PROVIDERS
from vialscope.records import Outcome, Usage

NOTHING_USED = Usage(input_tokens=0, output_tokens=0)

Fault = Literal[
    # These are temporary, so the request is tried again.
    "rate_limit",
    "unavailable",  # the provider is overloaded, or can't be reached
    "outage",  # a server error or a lost connection, which one request can also bring on itself
    "timeout",
    "malformed",  # a reply that can't be read
    # The model's doing, which is scored.
    "refused",
    "context",
    "bad_tool_call",
    # This request will never be answered, so its attempt is left unscored.
    "rejected",
    "unsendable",
    "endless",
    # No request will be, so the run stops.
    "key",
    "model",
    "quota",
    "suspended",
    "blocked",  # something between us and the provider answered
]
_RETRYABLE = ("rate_limit", "unavailable", "outage", "timeout", "malformed")

_BY_STATUS: dict[int, Fault] = {
    401: "key",
    402: "quota",
    403: "key",
    404: "model",
    405: "blocked",
    407: "blocked",
    408: "outage",
    409: "outage",
    424: "outage",  # Bedrock: the model failed
    429: "rate_limit",
    498: "unavailable",  # Groq: no capacity in this tier
    499: "outage",  # Gemini: cancelled on its side
    503: "unavailable",
    529: "unavailable",
}
_ANY = range(400, 600)
_CLIENT = range(400, 500)
_NOT_RATE_LIMITS = frozenset(_CLIENT) - {429}
# Providers give one fault under various statuses, so an error's code or words come first, in this order.
_BY_WORDS: tuple[tuple[Fault, range | frozenset[int], str], ...] = (
    (
        "quota",
        _CLIENT,
        r"insufficient[_ ](quota|balance|credits|funds)|credit balance|billing_hard_limit|minimax_1008"
        r"|exceeded_current_quota|(spending|usage) limit|any credits"
        r"|per[_ -]?(model_)?(per_)?day|daily (\w+ )?(limit|quota)"
        # Gemini says this of a limit by the minute too.
        r"|^(?!.*resource_exhausted).*exceeded your current quota",
    ),
    (
        "suspended",
        _CLIENT,
        r"(account|access|organi[sz]ation|consumer|team|project)\b.{0,80}\b"
        r"(suspended|deactivated|terminated|banned|(been|is) (disabled|blocked|restricted))"
        r"|(account|access|organization|consumer)_(suspended|deactivated|terminated|restricted)",
    ),
    ("rejected", _CLIENT, r"request too large for .{0,200}tokens per min"),
    ("rate_limit", _ANY, r"minimax_(1002|1039)"),
    (
        "key",
        _NOT_RATE_LIMITS,
        r"api[_ -]?key (not valid|expired)|(invalid|incorrect)[_ ](x-)?api[_ -]?key|api_key_invalid"
        r"|minimax_(1004|2049)",
    ),
    ("model", _NOT_RATE_LIMITS, r"model_not_found|(invalid|unknown|unsupported)[_ ]model|not a valid model"),
    ("bad_tool_call", _NOT_RATE_LIMITS, r'"tool_use_failed"'),
    (
        "context",
        _NOT_RATE_LIMITS,
        r"context[_ ](length|window|size|limit)|(prompt|input) is too long|maximum (prompt|model) length"
        r"|input token count.{0,40}exceeds|exceeded model token limit",
    ),
    (
        "refused",
        _NOT_RATE_LIMITS,
        r"content[_ ](policy|filter|management)|usage (polic|guidelines)|safety[_ ](system|reasons|check)"
        r"|invalid_prompt|moderation|(bio|cyber)_policy|data_inspection_failed|considered high risk",
    ),
    ("refused", _ANY, r"(in|out)put new_sensitive|minimax_102[67]"),
)
# What the kind of an error inside a 200 would have been as a status.
_STATUS_BY_KIND = (
    (429, re.compile(r"rate_limit|too_many_requests")),
    (529, re.compile(r"overloaded")),
    (401, re.compile(r"authentication")),
    (400, re.compile(r"invalid|context_length|policy|content_filter|quota|billing|too_large|image|mismatch")),
    (400, re.compile(r"tool_use_failed|minimax_(1004|1008|2013|2049)")),
)
_OUTCOMES: dict[Fault, Outcome] = {
    "rate_limit": "rate_limited",
    "malformed": "malformed",
    "refused": "refused",
}
_LARGEST_BEDROCK_BODY = PROVIDERS["bedrock"].image_ceilings["max_request_bytes"]
_LONGEST_MESSAGE = 600


class ProviderError(Exception):
    def __init__(
        self,
        fault: Fault,
        message: str,
        *,
        usage: Usage | None = None,
        retry_after_s: float | None = None,
        details: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(message)
        self.fault: Fault = fault
        self.usage = usage  # None is unknown
        self.retry_after_s = retry_after_s
        self.details = details or {}  # the provider's own error object
        self.latency_s = 0.0  # set by the metered endpoint

    @property
    def is_retryable(self) -> bool:
        return self.fault in _RETRYABLE

    @property
    def outcome(self) -> Outcome:
        return _OUTCOMES.get(self.fault, "failed")

    @property
    def refusal_category(self) -> str | None:
        if self.fault != "refused":
            return None
        check = re.search(r"SAFETY_CHECK_TYPE_(\w+)|(\w+_sensitive)", str(self))
        code = self.details.get("code")
        return (check[1] or check[2]).lower() if check else code if isinstance(code, str) else None


class WordingRefusedError(AttemptError):
    """The same words would be refused again, and each such refusal is billed."""

    def __init__(self, model: str) -> None:
        super().__init__(
            f"{model} refuses a prompt that asks for its reasoning (reasoning_extraction). If the run is "
            "from an earlier release, give -o a new folder for today's prompts. Otherwise ask for an "
            "explanation in place of reasoning, in the question or in --prompts"
        )


def http_error(status: int, body: str, headers: Mapping[str, str], request_bytes: int = 0) -> ProviderError:
    """For a response that is no reply. `headers` must ignore case, as HTTP clients' do."""
    details = _details_in(body)
    fault = _BY_STATUS.get(status, "outage" if status >= 500 else "rejected")
    # A filter on the way speaks of content and policies too, and that is no refusal by the model.
    is_page = not details and (body.lstrip().startswith("<") or status == 403)
    if status < 400 or (is_page and fault in ("key", "rejected") and status != 413):
        fault = "blocked"
    elif not is_page:
        named = (each for each, statuses, words in _BY_WORDS if status in statuses and _mentions(body, words))
        fault = next(named, fault)
    # Bedrock says the same of too many bytes as of too many tokens.
    if fault == "context" and request_bytes > _LARGEST_BEDROCK_BODY and _mentions(body, "input is too long"):
        fault = "rejected"
    # After a gateway's timeout or a failure midway, the model may have done the work, and billed it.
    is_free = (status < 500 and status not in (424, 499)) or status in (500, 501, 502, 503, 529)
    model_ran = fault == "bad_tool_call" or _mentions(body, "output new_sensitive")
    text = re.sub("<[^>]{0,500}>", " ", body[:20_000]) if is_page else body
    return ProviderError(
        fault,
        f"HTTP {status}: {_message_in(details, text)}",
        usage=NOTHING_USED if is_free and not model_ran else None,
        retry_after_s=retry_after(headers, body),
        details=details,
    )


def error_in_reply(error: object, *, before_output: bool) -> ProviderError:
    """An error inside a 200. `before_output` is whether it came before any output and any count of tokens."""
    details = error if isinstance(error, dict) else {"message": error}
    code = details.get("code")
    status = next(
        (status for status, kinds in _STATUS_BY_KIND if kinds.search(f"{details.get('type')} {code}")), 500
    )
    if re.fullmatch(r"[45]\d\d", str(code)):  # as vLLM and OpenRouter give it
        status = int(str(code))
    as_status = http_error(status, json.dumps({"error": details}), {})
    # OpenAI opens a stream before it checks a request. After any other fault the model may have worked.
    is_free = before_output and as_status.fault in ("rate_limit", "unavailable", "quota", "context", "key")
    return ProviderError(
        as_status.fault,
        f"in the reply: {str(as_status).partition(': ')[2]}",
        usage=NOTHING_USED if is_free else None,
        details=details,
    )


def connection_error(cause: BaseException, *, connected: bool) -> ProviderError:
    """`connected` is whether the request may have reached the provider."""
    detail = str(cause) or type(cause).__name__
    if connected:
        return ProviderError("outage", f"the connection was lost: {detail}")
    return ProviderError("unavailable", f"can't connect: {detail}", usage=NOTHING_USED)


def retry_after(headers: Mapping[str, str], body: str = "") -> float | None:
    """Seconds, from Retry-After as a number or a date, or from the body, where Gemini puts it."""
    in_body = re.search(r'"retryDelay":\s*"([\d.]+)s"', body)
    value = headers.get("retry-after") or (in_body[1] if in_body else "")
    try:
        seconds = float(value)
    except ValueError:
        date = email.utils.parsedate_tz(value)
        seconds = email.utils.mktime_tz(date) - time.time() if date else math.nan
    return max(0.0, seconds) if math.isfinite(seconds) else None


def _mentions(body: str, words: str) -> bool:
    # What the model wrote is no word of the provider's.
    return bool(
        re.search(words, re.sub(r'"failed_generation":\s*"(\\.|[^"\\])*"?', "", body[:5000]), re.I | re.S)
    )


def _details_in(body: str) -> Mapping[str, Any]:
    try:
        parsed = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    match parsed:
        case {"error": dict(details)} | [{"error": dict(details)}] | dict(details):
            return details
    return {}


def _message_in(details: Mapping[str, Any], body: str) -> str:
    message = str(details.get("message") or details.get("error") or body)
    match details:
        case {"metadata": {"raw": raw}}:  # OpenRouter's own message says only that its provider failed
            message += f": {raw}"
    if isinstance(parameter := details.get("param"), str) and parameter not in message:
        message += f" (parameter {parameter})"
    # Cut between words, so that no key is left in half, where redaction would miss it.
    whole = " ".join(message.split())
    return whole if len(whole) <= _LONGEST_MESSAGE else f"{whole[:_LONGEST_MESSAGE].rpartition(' ')[0]} ..."
