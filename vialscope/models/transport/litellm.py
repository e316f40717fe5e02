"""Sending a request through litellm, to any provider that we don't reach ourselves.

litellm takes and gives OpenAI's chat format, so the request is written, and the reply read, as any chat's is.
But it hides some of what happened, which is recovered here: it fills in missing usage and a missing end, and
invents a status for every failure.
"""

import contextlib
import functools
import json
import re
from collections.abc import AsyncIterator, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import orjson

from vialscope.errors import FatalError
from vialscope.models.catalog import facts
from vialscope.models.errors import NOTHING_USED, ProviderError, connection_error, error_in_reply, http_error
from vialscope.models.messages import Reply
from vialscope.models.metering.endpoint import OpenCall
from vialscope.models.parameters import sent_parameters
from vialscope.models.providers import provider_named
from vialscope.models.transport.litellm_loader import litellm_when_loaded
from vialscope.models.transport.sender import Sender
from vialscope.models.wire.chat import ChatWire, declarations_of, messages_of
from vialscope.models.wire.protocol import Json, ModelRequest, without
from vialscope.models.wire.reader import ReplyReader, check_size
from vialscope.stopwatch import Stopwatch

# By name, since litellm and the SDKs beneath it use more than one HTTP library.
_NEVER_CONNECTED = {
    "ConnectError",
    "ConnectTimeout",
    "ClientConnectorError",
    "UnsupportedProtocol",
    "InvalidURL",
}
_CONNECTION_LOST = {"TransportError", "ClientError", "ConnectionError", "TimeoutError"}
# What litellm may turn a parameter into, with underscores and case dropped.
_RENAMED = {
    "max_tokens": r"max\w*tokens|numpredict",
    "max_completion_tokens": r"max\w*tokens|numpredict",
    "reasoning_effort": r"reasoning|think|effort",
    "top_p": r"^(top)?p$",
    "top_k": r"^(top)?k$",
    "thinking": r"reasoning|think",
    "response_format": r"format|schema|mimetype",
}
# These steer litellm or name an account, and never appear among a request's settings.
_NOT_IN_BODY = re.compile(
    r"(aws|vertex|azure|watsonx)_\w+|api_version|organization|user|metadata|prompt_cache_key|tool_choice"
    r"|parallel_tool_calls|allowed_openai_params|cache_control_injection_points"
)


@dataclass(eq=False)
class _Capture:
    """What litellm really sent and received, as it tells a `logger_fn`."""

    request: Json | None = None  # None until litellm has built one
    response: Json = field(default_factory=dict)  # of a plain reply that came whole
    fault: ProviderError | None = None  # found by us in the response, and reworded by litellm

    def __call__(self, details: Json) -> None:
        if details.get("log_event_type") == "pre_api_call":
            self.note_request(details)
        elif details.get("log_event_type") == "post_api_call":
            self.response = _as_object(details.get("original_response"))

    def note_request(self, details: Json) -> None:
        """Where litellm changes to Responses, it calls no `logger_fn`."""
        self.request = self.request or _as_object(details["additional_args"].get("complete_input_dict"))


_capture: ContextVar[_Capture] = ContextVar("capture")


@functools.cache
def _check_responses() -> None:
    """litellm reads a body of any size, and takes a web page for a reply. It has no hook for either.

    Requests that a host program makes with litellm are left alone.
    """
    from litellm.llms.custom_httpx import aiohttp_transport

    stream: Any = aiohttp_transport.AiohttpResponseStream
    unchecked = stream.__aiter__

    async def checked(self: Any) -> AsyncIterator[bytes]:
        capture, response, size = _capture.get(None), self._aiohttp_response, 0
        async with contextlib.aclosing(unchecked(self)) as chunks:
            async for chunk in chunks:
                size += len(chunk)
                if capture:
                    try:
                        if response.status == 200 and response.content_type == "text/html":
                            raise http_error(200, chunk.decode(errors="replace"), {})
                        check_size(size)
                    except ProviderError as error:
                        capture.fault = error
                        raise
                yield chunk

    stream.__aiter__ = checked


class LitellmSender(Sender):
    _litellm: Any = None
    _provider = ""  # as litellm names it
    _carries_images = False

    async def prepare(self) -> None:
        if self._litellm:
            return
        name, connection = self.endpoint.spec.model, self.endpoint.connection
        litellm = await litellm_when_loaded()
        try:
            self._provider = litellm.get_llm_provider(name, api_base=connection.base_url)[1]
        except litellm.BadRequestError as error:
            raise FatalError(
                f"unknown model {name}: write it as PROVIDER/NAME with one of litellm's providers, "
                "such as openai/NAME for any server that speaks OpenAI's protocol"
            ) from error
        if provider_named(self._provider).has_deployments and not facts(name):
            # Or it would not stream on Responses.
            litellm.register_model(
                {f"{self._provider}/{self.endpoint.info.name}": {"litellm_provider": self._provider}}
            )
        _check_responses()
        self._litellm = litellm

    def accepts(self, parameters: Mapping[str, Any], has_tools: bool) -> bool:
        given = without({"base_model": self.endpoint.spec.base_model, **parameters}, ["stream_options"])
        try:
            self._litellm.get_optional_params(
                model=self.endpoint.info.name, custom_llm_provider=self._provider, drop_params=False, **given
            )
        except Exception:
            return False
        return True

    async def send(self, request: ModelRequest, call: OpenCall) -> Reply:
        spec, connection = self.endpoint.spec, self.endpoint.connection
        stream = bool(request.parameters.get("stream"))
        content = {"messages": messages_of(request), "tools": declarations_of(request.tools) or None}
        content |= without(request.parameters, [] if stream else ["stream_options"])
        model = spec.model
        has_deployments = provider_named(self._provider).has_deployments
        if has_deployments and self.endpoint.info.needs_responses(request.parameters, bool(request.tools)):
            model = f"{self._provider}/responses/{self.endpoint.info.name}"  # litellm would go by the name
        chunks = await self._body_chunks(content)
        capture, silence, reader = _Capture(), Stopwatch(), ReplyReader(ChatWire())
        token = _capture.set(capture)
        try:
            async with silence.timeout(spec.request_timeout_s):
                response = await self._litellm.acompletion(
                    model=model,
                    api_base=connection.base_url,
                    api_key=connection.key,
                    max_retries=0,
                    num_retries=0,
                    drop_params=False,
                    timeout=spec.request_timeout_s + 60,  # ours comes first
                    logger_fn=capture,
                    **without({"base_model": spec.base_model}),
                    **orjson.loads(b"".join(chunks)),
                )
                if stream:
                    capture.note_request(response.logging_obj.model_call_details)
                    await _read_stream(response, reader, silence, capture)
                else:
                    reader.add_whole(_plain_reply(response, capture))
        except ProviderError:
            raise
        except Exception as error:
            if capture.fault:
                raise capture.fault from None
            if silence.used_s >= spec.request_timeout_s:
                raise ProviderError("timeout", f"nothing came for {spec.request_timeout_s:g} s") from error
            if not reader.has_whole_reply:
                raise _failure(error, capture, sum(map(len, chunks))) from error
        finally:
            _capture.reset(token)
            call.receipt = reader.receipt
            if capture.request:
                call.parameters = sent_parameters(capture.request)
        if capture.request:
            self._require_all_sent(capture.request, call, chunks[1] if len(chunks) > 1 else b"")
        return reader.reply(request.tools)

    def _require_all_sent(self, sent: Json, call: OpenCall, image: bytes) -> None:
        spec = self.endpoint.spec
        if image and not self._carries_images:
            if image.decode() not in str(sent):
                raise ProviderError("rejected", "litellm sends this model no images")
            self._carries_images = True
        if missing := _dropped(spec.parameters, call.parameters):
            raise FatalError(
                f"litellm doesn't send {', '.join(missing)} to {spec.model}; remove it from "
                "the model's parameters, or put it in extra_body under the provider's own name"
            )


def _dropped(asked: Json, sent: Json) -> list[str]:
    """What the user asked for, and litellm has not put in the request under any name."""

    def normalised(name: str) -> str:
        return name.replace("_", "").lower()

    def names_in(fields: Json) -> Iterator[str]:
        for name, value in fields.items():
            yield normalised(name)
            if isinstance(value, dict):
                yield from names_in(value)

    # An extra_body is merged into the request, and "none" may be said by saying nothing.
    return [
        name
        for name, value in without(asked, ["extra_body"]).items()
        if value != "none"
        and not _NOT_IN_BODY.fullmatch(name)
        and not any(
            re.search(_RENAMED.get(name, re.escape(normalised(name))), each) for each in names_in(sent)
        )
    ]


async def _read_stream(stream: Any, reader: ReplyReader, silence: Stopwatch, capture: _Capture) -> None:
    async with contextlib.aclosing(stream):
        async for chunk in stream:
            silence.used_s = 0
            event = _without_guesses(chunk.model_dump(exclude_none=True, warnings=False))
            event["model"] = chunk._hidden_params.get("provider_response_model")  # not the one asked for
            if not (stream.received_finish_reason or stream.intermittent_finish_reason):
                event["choices"] = [without(choice, ["finish_reason"]) for choice in event["choices"]]
            if event.get("usage") and not _has_providers_count(stream, capture):
                del event["usage"]
            list(reader.feed(b"data: %s\n\n" % json.dumps(event, default=str).encode()))
    list(reader.end())


def _has_providers_count(stream: Any, capture: _Capture) -> bool:
    counts = filter(None, (getattr(chunk, "usage", None) for chunk in stream.chunks))
    # On Responses its estimate is among the chunks, but lacks the details that a real count has.
    is_responses = "input" in (capture.request or ())
    return any(count.prompt_tokens and (count.prompt_tokens_details or not is_responses) for count in counts)


def _plain_reply(response: Any, capture: _Capture) -> Json:
    body = _without_guesses(response.model_dump(exclude_none=True, warnings=False))
    if "choices" in capture.response:
        return body | {name: capture.response.get(name) for name in ("usage", "model", "error")}
    return body


def _without_guesses(body: Json) -> Json:
    """A cost here may be litellm's own sum. It also guesses how much of Claude's output was reasoning."""
    if usage := body.get("usage"):
        reasoning = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0
        is_guess = "claude" in body.get("model", "") or reasoning > usage["completion_tokens"]
        body["usage"] = without(usage, ["cost", *["completion_tokens_details"] * is_guess])
    return body


def _failure(error: Exception, capture: _Capture, request_bytes: int) -> ProviderError:
    causes = list(_causes(error))
    kinds = {kind.__name__ for cause in causes for kind in type(cause).__mro__}
    for cause in reversed(causes):
        if type(cause).__name__.endswith("HTTPStatusError"):
            response: Any = vars(cause)["response"]
            return http_error(
                response.status_code, _text_of(response, cause), response.headers, request_bytes
            )
    message = str(error).partition("\nTraceback")[0].strip()
    if capture.request is None and "ImportError" in kinds:
        return ProviderError("key", f"a package is missing: {causes[-1]}", usage=NOTHING_USED)
    if kinds & (_NEVER_CONNECTED | _CONNECTION_LOST):
        return connection_error(causes[-1], connected=not kinds & _NEVER_CONNECTED)
    if capture.request is None:
        has_no_key = bool(kinds & {"AuthenticationError", "GoogleAuthError", "NoCredentialsError"})
        message = message.partition("To drop")[0].strip()
        return ProviderError("key" if has_no_key else "unsendable", message, usage=NOTHING_USED)
    # An error inside a 200 or a stream, which litellm has turned into its own.
    stated = capture.response.get("error") or getattr(causes[-1], "body", None)
    code = getattr(causes[-1], "status_code", None)
    own = {"message": message, "code": code if code in (400, 424, 429, 503, 529) else None}
    return error_in_reply(stated if isinstance(stated, dict) else own, before_output=False)


def _text_of(response: Any, error: BaseException) -> str:
    """The body of a response to a request for a stream is not kept on it."""
    with contextlib.suppress(RuntimeError):
        if response.text:
            return str(response.text)
    text = getattr(error, "text", "")
    return text.decode(errors="replace") if isinstance(text, bytes) else str(text)


def _causes(error: BaseException) -> Iterator[BaseException]:
    seen: list[BaseException] = []
    cause: BaseException | None = error
    while cause and cause not in seen:
        seen.append(cause)
        yield cause
        cause = cause.__cause__ or cause.__context__


def _as_object(body: Any) -> Json:
    if isinstance(body, str | bytes):
        with contextlib.suppress(ValueError):
            body = json.loads(body)
    return body if isinstance(body, dict) else {}
