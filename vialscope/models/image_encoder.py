"""A run's images as base64, with no metadata. Each is encoded once while a conversation holds it."""

import asyncio
from collections import deque
from dataclasses import dataclass
from weakref import WeakValueDictionary

from pybase64 import b64encode

from vialscope.imaging.metadata import without_metadata
from vialscope.records import StoredImage
from vialscope.store.blobs import Blobs

_RECENT_BYTES = 32_000_000  # kept for a task's next rollout
_WORTH_A_THREAD = 500_000  # pixels; a smaller image is encoded in less time than the hand-over takes


@dataclass(eq=False)
class Encoding:
    """The encoder has these bytes for as long as anyone holds this."""

    base64: bytes


class ImageEncoder:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._held: WeakValueDictionary[str, Encoding] = WeakValueDictionary()
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._recent: deque[Encoding] = deque()
        self._recent_bytes = 0

    async def encoding(self, image: StoredImage) -> Encoding:
        if held := self._held.get(image.blob):
            return held
        async with self._turns.setdefault(image.blob, asyncio.Lock()):
            return self._held.get(image.blob) or await self._encode(image)

    async def base64(self, image: StoredImage) -> bytes:
        return (await self.encoding(image)).base64

    def forget(self) -> None:
        self._recent.clear()
        self._recent_bytes = 0

    async def _encode(self, image: StoredImage) -> Encoding:
        if image.width * image.height < _WORTH_A_THREAD:
            encoding = Encoding(_base64(image, self._blobs))
        else:
            encoding = Encoding(await asyncio.to_thread(_base64, image, self._blobs))
        self._held[image.blob] = encoding
        self._recent.append(encoding)
        self._recent_bytes += len(encoding.base64)
        while self._recent_bytes > _RECENT_BYTES:
            self._recent_bytes -= len(self._recent.popleft().base64)
        return encoding


def data_url(image: StoredImage, blobs: Blobs) -> str:
    return f"data:{image.mime};base64,{_base64(image, blobs).decode()}"


def _base64(image: StoredImage, blobs: Blobs) -> bytes:
    return b64encode(without_metadata(blobs.get(image.blob)))
