"""Keeping keys out of messages and run folders."""

import os
import re

from pydantic import JsonValue

_SECRET_NAME = re.compile(
    r"(^|[_-])(api_?key|key(_id)?|token|secret|password|credentials?|authorization|auth|headers|cookie)$",
    re.I,
)
_HARMLESS_NAME = re.compile(r"cache_key$|(bos|eos|pad|stop|per)_token$")
_KEY = re.compile(r"\b(?:sk-|xai-|gsk_|hf_|AIza)[\w*-]{16,}|(?<=[?&]key=)[^&\s'\"]+|(?<=://)[^/\s@]+(?=@)")
_SHORTEST_KEY = 8  # anything shorter is a placeholder, and would match ordinary words


def redact(text: str, *keys: str | None) -> str:
    """The text less these keys, the keys in the environment, and whatever looks like a key."""
    in_environment = (os.environ[name].strip() for name in os.environ if _SECRET_NAME.search(name))
    for key in (*keys, *in_environment):
        if key and len(key) >= _SHORTEST_KEY:
            text = text.replace(key, "[key]")
    return _KEY.sub("[key]", text)


def holds_secret(name: str, value: JsonValue) -> bool:
    if _SECRET_NAME.search(name) and not _HARMLESS_NAME.search(name):
        return True
    if isinstance(value, dict):
        return any(holds_secret(*item) for item in value.items())
    if isinstance(value, list):
        return any(holds_secret("", item) for item in value)
    return isinstance(value, str) and redact(value) != value
