"""What every way of sending a request provides, and what they share."""

import secrets
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import orjson

from vialscope.models.errors import NOTHING_USED, ProviderError
from vialscope.models.images import ImageEncoder
from vialscope.models.messages import Reply
from vialscope.models.metering.endpoint import MeteredEndpoint, OpenCall
from vialscope.models.wire.protocol import ImageData, ModelRequest

_MARK = secrets.token_hex(16)  # so that no text of a user or a model can pass for an image's place


@dataclass
class Sender(ABC):
    endpoint: MeteredEndpoint
    encoder: ImageEncoder

    @abstractmethod
    async def prepare(self) -> None:
        """Raises FatalError if the model can't be used."""

    @abstractmethod
    def accepts(self, parameters: Mapping[str, Any], has_tools: bool) -> bool: ...

    @abstractmethod
    async def send(self, request: ModelRequest, call: OpenCall) -> Reply:
        """One try, which leaves its parameters as sent and its receipt in `call`. Raises ProviderError."""

    async def _body_chunks(self, body: Any) -> deque[bytes]:
        """A body as bytes. Images are put in as they are, so none is escaped, parsed or copied."""
        images = []

        def mark(data: ImageData) -> str:
            images.append(data.image)
            return f"data:{data.image.mime};base64,{_MARK}" if data.as_url else _MARK

        try:
            first, *texts = orjson.dumps(body, mark, orjson.OPT_PASSTHROUGH_DATACLASS).split(_MARK.encode())
        except orjson.JSONEncodeError as error:
            raise ProviderError("unsendable", str(error), usage=NOTHING_USED) from error
        chunks = deque([first])
        for image, text in zip(images, texts, strict=True):
            chunks += [(await self.encoder.encoding(image)).base64, text]
        return chunks
