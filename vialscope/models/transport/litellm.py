"""Who takes a request: a provider, through litellm, or the stand-in."""

import asyncio
import json
import math
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import Any, Protocol

from vialscope.errors import FatalError
from vialscope.models.answers import Answer
from vialscope.models.catalog import facts, split_name
from vialscope.models.errors import ProviderError
from vialscope.models.metering.endpoint import MeteredEndpoint, OpenCall
from vialscope.models.metering.estimates import text_tokens
from vialscope.models.parameters import Parameters
from vialscope.models.results import answer_in, malformed_gemini_call, provider_error, silent_response
from vialscope.models.sent_parameters import sent_parameters
from vialscope.models.shortcut import Shortcut, plain_answer
from vialscope.models.transport.capture import Tap, tapped
from vialscope.models.transport.litellm_loader import litellm_when_loaded
from vialscope.records import Usage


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

    async def aclose(self) -> None: ...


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

    async def aclose(self) -> None:
        pass

    @staticmethod
    def _reply(request: Request) -> dict[str, Any]:
        from vialscope.models.standin.model import reply  # scikit-image is slow to import

        return reply(request.messages, request.tools or None, Random(request.seed))


class LitellmSender:
    def __init__(self, endpoint: MeteredEndpoint) -> None:
        self._endpoint = endpoint
        self._model = endpoint.spec.model
        self._litellm: Any = None
        self._provider = ""
        self._connection: dict[str, Any] = {}

    async def prepare(self) -> None:
        if self._litellm:
            return
        spec, endpoint = self._endpoint.spec, self._endpoint.connection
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
        body = None if request.tools else self._shortcut.body_for(request.messages, request.parameters)
        with tapped() as tap:
            try:
                async with asyncio.timeout(request.timeout_s):
                    return await (self._post(body, tap) if body else self._complete(request, tap))
            except TimeoutError as error:
                raise ProviderError("timeout", f"no reply within {request.timeout_s:g} s") from error
            finally:
                if tap.request:
                    call.parameters, call.is_as_sent = sent_parameters(tap.request), True

    async def aclose(self) -> None:
        if self._litellm:
            await self._shortcut.aclose()

    @cached_property
    def _shortcut(self) -> Shortcut:
        return Shortcut(self._endpoint.connection)

    async def _complete(self, request: Request, tap: Tap) -> Answer:
        # litellm edits what it is given, and the history must stay as it is for the next turn.
        content = _copied(
            {"messages": request.messages, "tools": request.tools or None, **request.parameters}
        )
        try:
            response = await self._litellm.acompletion(**self._connection | content)
        except Exception as error:
            if answer := malformed_gemini_call(tap, request.tools) or silent_response(tap):
                return answer
            raise provider_error(error, tap) from error
        answer = answer_in(response, tap)
        if request.must_carry and tap.request and request.must_carry not in str(tap.request):
            raise ProviderError("rejected", "litellm sends this model no images", usage=answer.usage)
        if not request.tools:
            self._shortcut.learn(request.messages, request.parameters, tap)
        return answer

    async def _post(self, body: dict[str, Any], tap: Tap) -> Answer:
        tap.request = body
        tap.response = await self._shortcut.post(body)
        if answer := plain_answer(tap.reply()):
            return answer
        try:
            response = self._litellm.utils.convert_to_model_response_object(
                response_object=json.loads(tap.response), model_response_object=self._litellm.ModelResponse()
            )
        except Exception as error:
            raise provider_error(error, tap) from error
        return answer_in(response, tap)


def _copied(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _copied(item) for name, item in value.items()}
    return [_copied(item) for item in value] if isinstance(value, list) else value
