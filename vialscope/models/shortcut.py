"""Posting plain OpenAI chat requests ourselves, which takes a fraction of litellm's CPU time.

The shortcut decides nothing. It repeats a request that litellm has already made with the same parameters, and
only with kinds of message that litellm then passed on unchanged. It reads only replies of plain text.
"""

import json
import os
import urllib.request
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import orjson

from vialscope.models.answers import Answer
from vialscope.models.errors import NOTHING_USED, ProviderError, connection_error, http_error
from vialscope.models.parameters import Parameters
from vialscope.models.providers import Connection
from vialscope.models.transport.capture import Tap
from vialscope.models.usage import usage_in

Messages = list[dict[str, Any]]

# With any of these, litellm's requests carry headers or a certificate that ours would lack.
_EXTRAS = (
    "OPENAI_ORGANIZATION",
    "OPENAI_ORG_ID",
    "OPENAI_PROJECT_ID",
    "OPENAI_CUSTOM_HEADERS",
    "SSL_CERTIFICATE",
)


@dataclass
class _Precedent:
    settings: dict[str, Any]  # the body, less its messages
    kinds: set[tuple[str, type]] = field(default_factory=set)


class Shortcut:
    def __init__(self, endpoint: Connection) -> None:
        self._endpoint = endpoint
        self._precedents: dict[str, _Precedent] = {}
        self._session: aiohttp.ClientSession | None = None
        host = urlsplit(endpoint.base_url or "").netloc
        is_proxied = bool(urllib.request.getproxies().keys() - {"no"}) and not urllib.request.proxy_bypass(
            host
        )
        is_chat = endpoint.provider in ("openai", "hosted_vllm") and "chat" in endpoint.wires
        self._may_apply = is_chat and not is_proxied and not any(map(os.getenv, _EXTRAS))

    def learn(self, messages: Messages, parameters: Parameters, tap: Tap) -> None:
        """From a request without tools that litellm made with success."""
        settings = dict(tap.request or {})
        if (
            self._may_apply
            and settings.pop("messages", None) == messages
            and "organization" not in parameters
        ):
            settings |= settings.pop("extra_body", None) or {}
            if not settings.keys() & {"extra_headers", "extra_query"} and _is_encodable(settings):
                self._precedents.setdefault(json.dumps(parameters), _Precedent(settings)).kinds |= _kinds(
                    messages
                )

    def body_for(self, messages: Messages, parameters: Parameters) -> dict[str, Any] | None:
        precedent = self._precedents.get(json.dumps(parameters))
        if (
            precedent
            and _kinds(messages) <= precedent.kinds
            and all(each["role"] != "assistant" for each in messages)
        ):
            return precedent.settings | {"messages": messages}
        return None

    async def post(self, body: dict[str, Any]) -> str:
        """The body of a successful reply. Raises ProviderError."""
        try:
            # Forty times as fast as the json module on an image's base64.
            data = aiohttp.BytesPayload(orjson.dumps(body), content_type="application/json")
        except orjson.JSONEncodeError as error:
            raise ProviderError("unsendable", str(error), usage=NOTHING_USED) from error
        try:
            async with self._client().post(self._endpoint.url("chat"), data=data) as response:
                text = await response.text("utf-8", "replace")
        except aiohttp.ClientError as error:
            raise connection_error(
                error, connected=not isinstance(error, aiohttp.ClientConnectorError)
            ) from error
        if not response.ok:
            raise http_error(response.status, text, response.headers)
        return text

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()
            self._session = None

    def _client(self) -> aiohttp.ClientSession:
        if self._session is None:
            from litellm.llms.custom_httpx.http_handler import get_ssl_configuration

            trust: Any = get_ssl_configuration()
            self._session = aiohttp.ClientSession(
                # Idle connections go before a server's usual 5 s, when reusing one would lose a request.
                connector=aiohttp.TCPConnector(limit=0, ssl=trust, keepalive_timeout=4),
                headers=self._endpoint.headers("chat"),
                timeout=aiohttp.ClientTimeout(total=None),
            )
        return self._session


def plain_answer(reply: dict[str, Any]) -> Answer | None:
    """A reply that is finished text and nothing else. Any other is for litellm to read."""
    match reply:
        case {"choices": [{"message": {"content": str(text), **beside}, "finish_reason": "stop", **rest}]}:
            beside.pop("role", None)
            more = (*beside.values(), *rest.values(), reply.get("error"))
            if "<" not in text and not any(more):  # reasoning may stand in tags
                return Answer({"content": text, "role": "assistant"}, usage_in(reply))
    return None


def _is_encodable(settings: dict[str, Any]) -> bool:
    try:
        orjson.dumps(settings)
    except orjson.JSONEncodeError:  # such as a seed of over 64 bits
        return False
    return True


def _kinds(messages: Messages) -> set[tuple[str, type]]:
    return {(message["role"], type(message.get("content"))) for message in messages}
