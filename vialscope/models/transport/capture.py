"""Seeing what litellm really sent and received, through its logging callbacks."""

import contextlib
import json
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

_current: ContextVar["Tap | None"] = ContextVar("tap", default=None)


@dataclass
class Tap:
    request: dict[str, Any] | None = None  # None until litellm has built one
    response: str | None = None  # None until a successful reply has come whole

    def reply(self) -> dict[str, Any]:
        return _as_object(self.response)


@contextlib.contextmanager
def tapped() -> Iterator[Tap]:
    token = _current.set(tap := Tap())
    try:
        yield tap
    finally:
        _current.reset(token)


def listener() -> Any:
    """For `litellm.input_callback`."""
    from litellm.integrations.custom_logger import CustomLogger

    class Listener(CustomLogger):
        def log_pre_api_call(self, model: Any, messages: Any, kwargs: Any) -> None:
            if tap := _current.get():
                tap.request = _as_object(kwargs["additional_args"].get("complete_input_dict"))
                tap.response = None

        def log_post_api_call(self, kwargs: Any, response_obj: Any, start_time: Any, end_time: Any) -> None:
            if (tap := _current.get()) and isinstance(kwargs["original_response"], str):
                tap.response = kwargs["original_response"]

    return Listener()


def _as_object(body: Any) -> dict[str, Any]:
    if isinstance(body, str | bytes):
        with contextlib.suppress(ValueError):
            body = json.loads(body)
    return body if isinstance(body, dict) else {}
