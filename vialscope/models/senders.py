"""Who takes a request: a provider, through litellm, or the stand-in."""

import asyncio
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random
from typing import Any, Protocol

from vialscope.errors import FatalError
from vialscope.models.answers import Answer
from vialscope.models.catalog import facts, split_name
from vialscope.models.channel import Channel, OpenCall
from vialscope.models.estimates import text_tokens
from vialscope.models.faults import NOTHING_USED, ProviderError, connection_error, http_error, named_fault
from vialscope.models.library import litellm_when_loaded
from vialscope.models.parameters import Parameters
from vialscope.models.sent import sent_parameters
from vialscope.models.tap import Tap, tapped
from vialscope.models.usage import usage_in
from vialscope.records import Usage

# By name, since litellm and the SDKs beneath it use more than one HTTP library.
_NEVER_CONNECTED = {
    "ConnectError",
    "ConnectTimeout",
    "ClientConnectorError",
    "UnsupportedProtocol",
    "InvalidURL",
}
_CONNECTION_LOST = {"TransportError", "ClientError", "ConnectionError", "TimeoutError"}


@dataclass(frozen=True)
class Request:
    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]]
    parameters: Parameters
    estimated_tokens: int
    seed: str  # the same for the same turn of the same attempt
    timeout_s: float
    must_carry: str | None = None  # base64 that the request is no good without


class Sender(Protocol):
    async def prepare(self) -> None: ...

    def accepts(self, parameters: Parameters) -> bool: ...

    async def send(self, request: Request, call: OpenCall) -> Answer:
        """One try. Raises ProviderError."""


class StandInSender:
    async def prepare(self) -> None:
        pass

    def accepts(self, parameters: Parameters) -> bool:
        return False

    async def send(self, request: Request, call: OpenCall) -> Answer:
        message = await asyncio.to_thread(self._reply, request)
        spoken = (message.get("content") or "") + "".join(
            json.dumps(tool_call["function"]) for tool_call in message.get("tool_calls") or ()
        )
        usage = Usage(input_tokens=request.estimated_tokens, output_tokens=math.ceil(text_tokens(spoken)))
        return Answer(message, usage)

    @staticmethod
    def _reply(request: Request) -> dict[str, Any]:
        from vialscope.models.standin.model import reply  # scikit-image is slow to import

        return reply(request.messages, request.tools or None, Random(request.seed))


class LitellmSender:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._model = channel.spec.model
        self._litellm: Any = None
        self._provider = ""
        self._connection: dict[str, Any] = {}

    async def prepare(self) -> None:
        if self._litellm:
            return
        spec, endpoint = self._channel.spec, self._channel.endpoint
        litellm = await litellm_when_loaded()
        try:
            self._provider = litellm.get_llm_provider(self._model, api_base=endpoint.base_url)[1]
        except litellm.BadRequestError as error:
            raise FatalError(
                f"unknown model {self._model}: write it as PROVIDER/NAME with one of litellm's providers, "
                "such as openai/NAME for any server that speaks OpenAI's protocol"
            ) from error
        self._connection = {
            "model": self._model,
            "api_base": endpoint.base_url,
            "api_key": endpoint.key,
            "max_retries": 0,
            "num_retries": 0,
            "timeout": spec.request_timeout_s + 60,  # ours is the deadline
        }
        if endpoint.wires == ("chat",) and not facts(self._model):
            # litellm can't know what this server takes, so the server decides.
            self._connection["allowed_openai_params"] = list(spec.parameters)
        self._litellm = litellm

    def accepts(self, parameters: Parameters) -> bool:
        bare = split_name(self._model).bare
        try:
            self._litellm.get_optional_params(model=bare, custom_llm_provider=self._provider, **parameters)
        except Exception:
            return False
        return True

    async def send(self, request: Request, call: OpenCall) -> Answer:
        # litellm edits what it is given, and the history must stay as it is for the next turn.
        content = {"messages": request.messages, "tools": request.tools or None, **request.parameters}
        with tapped() as tap:
            try:
                async with asyncio.timeout(request.timeout_s):
                    response = await self._litellm.acompletion(**self._connection | _copied(content))
            except TimeoutError as error:
                raise ProviderError("timeout", f"no reply within {request.timeout_s:g} s") from error
            except Exception as error:
                if answer := _malformed_gemini_call(tap, request):
                    return answer
                raise _provider_error(error, tap) from error
            finally:
                if tap.request:
                    call.parameters, call.is_as_sent = sent_parameters(tap.request), True
        answer = _answer(response, tap)
        if request.must_carry and tap.request and request.must_carry not in str(tap.request):
            raise ProviderError("rejected", "litellm sends this model no images", usage=answer.usage)
        return answer


def _copied(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _copied(item) for name, item in value.items()}
    return [_copied(item) for item in value] if isinstance(value, list) else value


def _answer(response: Any, tap: Tap) -> Answer:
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


def _malformed_gemini_call(tap: Tap, request: Request) -> Answer | None:
    """Gemini ends the reply with an error, where other providers pass the bad call on."""
    reply = tap.reply()
    candidate = (reply.get("candidates") or [{}])[0]
    if candidate.get("finishReason") not in ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL"):
        return None
    message: dict[str, Any] = {"role": "assistant"}
    if names := [tool["function"]["name"] for tool in request.tools]:
        written = candidate.get("finishMessage", "").removeprefix("Malformed function call: ")
        name = next((name for name in names if name in written), names[0])
        message["tool_calls"] = [{"type": "function", "function": {"name": name, "arguments": written}}]
    return Answer(message, usage_in(reply))


def _provider_error(error: Exception, tap: Tap) -> ProviderError:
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
        fault = "key" if "AuthenticationError" in kinds else "unsendable"
        return ProviderError(fault, said.partition("To drop")[0].strip(), usage=NOTHING_USED)
    fault = named_fault(json.dumps(tap.reply().get("error") or "")) or "malformed"
    return ProviderError(fault, f"the reply can't be read: {said}", usage=usage_in(tap.reply()))


def _causes(error: BaseException) -> Iterator[BaseException]:
    seen: list[BaseException] = []
    cause: BaseException | None = error
    while cause and cause not in seen:
        seen.append(cause)
        yield cause
        cause = cause.__cause__ or cause.__context__
