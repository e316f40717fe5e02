"""A request's body as bytes. Images are put in as they are, so none is escaped, parsed or copied."""

import secrets
from collections import deque
from typing import Any

import orjson

from vialscope.models.errors import NOTHING_USED, ProviderError
from vialscope.models.image_encoder import ImageEncoder
from vialscope.models.wire.protocol import ImageData

_MARK = secrets.token_hex(16)  # so that no text of a user or a model can pass for an image's place


async def body_chunks(body: Any, encoder: ImageEncoder) -> deque[bytes]:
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
        chunks += [await encoder.base64(image), text]
    return chunks


async def with_images(body: Any, encoder: ImageEncoder) -> Any:
    """A copy with its images in it, for a sender that takes Python's objects."""
    return orjson.loads(b"".join(await body_chunks(body, encoder)))
