"""The images in an attempt's traffic. Each is decoded and stored once, however often it is sent."""

import asyncio
import base64
from collections.abc import Awaitable, Callable, Sequence

from vialscope.errors import AttemptError
from vialscope.imaging.pages import ImageError
from vialscope.models.gateway.traffic import InlineImage, RequestMessage
from vialscope.records import ShownImage, StoredImage
from vialscope.store.blobs import Blobs
from vialscope.store.images import store_view

MAX_IMAGE_BYTES = 2_000_000_000  # so that a sandbox can't fill the host's disk
_MIN_COUNTED_BYTES = 100_000  # nor make files without end

Fit = Callable[[Sequence[StoredImage]], Awaitable[list[StoredImage]]]


class ImageRecorder:
    def __init__(self, blobs: Blobs, fit: Fit | None = None) -> None:
        self._blobs = blobs
        self._fit = fit
        self._bytes_left = MAX_IMAGE_BYTES
        self._shown: dict[int, list[ShownImage | None]] = {}  # by hash, so that no base64 is held

    async def show(self, item: RequestMessage) -> Sequence[ShownImage | None]:
        """The item's images as the model gets them."""
        images = tuple(item.images)
        if images and hash(images) not in self._shown:
            self._shown[hash(images)] = await self._prepare(images)
        return self._shown.get(hash(images), ())

    async def _prepare(self, images: Sequence[InlineImage]) -> list[ShownImage | None]:
        self._bytes_left -= sum(max(_MIN_COUNTED_BYTES, len(image.base64) * 3 // 4) for image in images)
        if self._bytes_left < 0:
            raise AttemptError("the program sent more new images than a trajectory may hold")
        stored = [await asyncio.to_thread(self._store, image) for image in images]
        readable = [image for image in stored if image]
        fitted = iter(await self._fit(readable) if self._fit else readable)
        return [_shown(image, next(fitted)) if image else None for image in stored]

    def _store(self, image: InlineImage) -> StoredImage | None:
        try:
            return store_view(base64.b64decode(image.base64), self._blobs).image
        except (ImageError, ValueError):
            return None


def _shown(given: StoredImage, fitted: StoredImage) -> ShownImage:
    size = (given.width, given.height)
    return ShownImage(rendered=fitted, resized_from=None if size == (fitted.width, fitted.height) else size)
