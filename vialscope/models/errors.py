"""What a provider's failure means: whose doing it is, whether it may pass, and whether it cost anything."""

import email.utils
import json
import math
import re
import time
from collections.abc import Mapping
from typing import Literal

from vialscope.records import Outcome, Usage

NOTHING_USED = Usage(input_tokens=0, output_tokens=0)

Fault = Literal[
    "rate_limit",  # may pass
    "outage",  # may pass: a server error, a lost connection
    "timeout",  # may pass
    "malformed",  # may pass: a reply that can't be read
    "refused",  # the provider's content policy
    "context",  # the request is longer than the model takes
    "rejected",  # this request will never be taken
    "unsendable",  # litellm could not build the request
    "key",  # no request will be taken, for this and the next two
    "model",
    "quota",
]

_OUTCOMES: dict[Fault, Outcome] = {
    "rate_limit": "rate_limited",
    "malformed": "malformed",
    "refused": "refused",
}
# Providers give these under various statuses, so the words decide, in this order.
_WORDS: tuple[tuple[Fault, str], ...] = (
    (
        "quota",
        r"insufficient[_ ](quota|balance|credits|funds)|credit balance|billing_hard_limit|"
        r"exceeded_current_quota|(spending|usage) limit|requests_?per_?(model_)?(per_)?day"
        # Gemini says this of a limit by the minute too.
        r"|^(?!.*resource_exhausted).*exceeded your current quota",
    ),
    ("rejected", r"request too large for .{0,200}tokens per min"),
    ("key", r"api[_ -]?key (not valid|expired)|(invalid|incorrect)[_ ](x-)?api[_ -]?key|api_key_invalid"),
    ("model", r"model_not_found|(invalid|unknown|unsupported)[_ ]model|not a valid model"),
    (
        "context",
        r"context[_ ](length|window|size|limit)|(prompt|input) is too long|maximum (prompt|model) length"
        r"|input token count.{0,40}exceeds|exceeded model token limit",
    ),
    (
        "refused",
        r"content[_ ](policy|filter|management)|usage polic|safety (system|reasons)|invalid_prompt|moderation"
        r"|(bio|cyber)_policy|data_inspection_failed",
    ),
)
_STATUSES: dict[int, Fault] = {
    401: "key",
    402: "quota",
    403: "key",
    404: "model",
    408: "outage",
    409: "outage",
    429: "rate_limit",
}
_LONGEST_MESSAGE = 600


class ProviderError(Exception):
    def __init__(
        self, fault: Fault, message: str, *, usage: Usage | None = None, retry_after_s: float | None = None
    ) -> None:
        super().__init__(message)
        self.fault: Fault = fault
        self.usage = usage  # None is unknown
        self.retry_after_s = retry_after_s
        self.latency_s = 0.0  # set by the endpoint

    @property
    def may_pass(self) -> bool:
        return self.fault in ("rate_limit", "outage", "timeout", "malformed")

    @property
    def outcome(self) -> Outcome:
        return _OUTCOMES.get(self.fault, "failed")


def http_error(status: int, body: str, headers: Mapping[str, str]) -> ProviderError:
    """For a reply that is not a success. `headers` must ignore case, as HTTP clients' do."""
    fault = _STATUSES.get(status, "outage" if status >= 500 else "rejected")
    named = named_fault(body) if status < 500 else None
    if named and (status != 429 or named in ("quota", "rejected")):
        fault = named
    # After a gateway's timeout the model may have done the work, and billed it.
    turned_away = status < 500 or status in (500, 501, 502, 503, 529)
    return ProviderError(
        fault,
        f"HTTP {status}: {_message_in(body)}",
        usage=NOTHING_USED if turned_away else None,
        retry_after_s=retry_after(headers, body),
    )


def named_fault(error_text: str) -> Fault | None:
    return next((fault for fault, words in _WORDS if re.search(words, error_text[:5000], re.I | re.S)), None)


def connection_error(cause: BaseException, *, connected: bool) -> ProviderError:
    """`connected` is whether the request may have reached the provider."""
    detail = str(cause) or type(cause).__name__
    if connected:
        return ProviderError("outage", f"the connection was lost: {detail}")
    return ProviderError("outage", f"can't connect: {detail}", usage=NOTHING_USED)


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


def _message_in(body: str) -> str:
    try:
        message = str(json.loads(body)["error"]["message"])
    except (ValueError, LookupError, TypeError):
        message = body
    words = message.split()
    # Cut between words, so that no key is left in half, where redaction would miss it.
    whole = " ".join(words)
    return whole if len(whole) <= _LONGEST_MESSAGE else f"{whole[:_LONGEST_MESSAGE].rpartition(' ')[0]} ..."
