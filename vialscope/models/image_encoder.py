"""Pictures on their way to a model: fitted to its provider's limits, and encoded."""

import asyncio
import functools
import io
import math
from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from PIL import Image
from pybase64 import b64encode_as_string

from vialscope.errors import AttemptError
from vialscope.models.image_limits import ImageLimits
from vialscope.records import StoredImage
from vialscope.store.blobs import Blobs

_CACHE_BYTES = 32_000_000
_WORTH_A_THREAD = 1_000_000  # a lighter picture is encoded in less time than the hand-over takes
_PATCH = 32
_ROOM_FOR_PICTURES = 0.9  # of a request; the rest is for text
# Few threads, since each holds a whole decoded picture.
_RESIZERS = ThreadPoolExecutor(2, thread_name_prefix="resize")


class Gallery:
    """A run's pictures as data URLs, the recently used kept in memory. Heavy work is off the event loop."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._urls: OrderedDict[str, str] = OrderedDict()
        self._bytes = 0
        self._size = functools.lru_cache(maxsize=4096)(blobs.size)
        self._shrunk = functools.lru_cache(maxsize=1024)(self._shrink)

    async def url(self, picture: StoredImage) -> str:
        url = self._urls.get(picture.blob)
        if url is None:
            if self.weight(picture) < _WORTH_A_THREAD:
                url = data_url(picture, self._blobs)
            else:
                url = await asyncio.to_thread(data_url, picture, self._blobs)
        if picture.blob not in self._urls:
            self._urls[picture.blob] = url
            self._bytes += len(url)
        self._urls.move_to_end(picture.blob)
        while self._bytes > _CACHE_BYTES:
            self._bytes -= len(self._urls.popitem(last=False)[1])
        return url

    def weight(self, picture: StoredImage) -> int:
        """Bytes of base64."""
        return _encoded_length(self._size(picture.blob))

    async def fit(self, picture: StoredImage, side: int, pixels: int, weight: int) -> StoredImage:
        size = _size_within(picture.width, picture.height, side, pixels)
        if size == (picture.width, picture.height) and self.weight(picture) <= weight:
            return picture
        return await asyncio.get_running_loop().run_in_executor(
            _RESIZERS, self._shrunk, picture, size, weight
        )

    async def fit_together(self, pictures: Sequence[StoredImage], limits: ImageLimits) -> list[StoredImage]:
        """So that one request can hold them all."""
        if len(pictures) > limits.max_images:
            raise AttemptError(f"{len(pictures)} images can't go in a request that takes {limits.max_images}")
        side = limits.side_for(len(pictures))
        fitted = [await self.fit(each, side, limits.max_pixels, limits.max_image_bytes) for each in pictures]
        if sum(map(self.weight, fitted)) <= room_in(limits):
            return fitted
        share = min(limits.max_image_bytes, _equal_share(list(map(self.weight, fitted)), room_in(limits)))
        return [await self.fit(each, side, limits.max_pixels, share) for each in pictures]

    def forget(self) -> None:
        self._urls.clear()
        self._bytes = 0

    def _shrink(self, picture: StoredImage, size: tuple[int, int], weight: int) -> StoredImage:
        # Importing it lets Pillow open pictures as large as a task's may be.
        import vialscope.imaging.pages  # noqa: F401

        # Only a JPEG stays lossy: compression artefacts can pass for faint bands or small cells.
        form = "JPEG" if picture.mime == "image/jpeg" else "PNG"
        with Image.open(io.BytesIO(self._blobs.get(picture.blob))) as opened:
            mode = "RGBA" if opened.has_transparency_data else "L" if opened.mode in ("1", "L") else "RGB"
            image = opened.convert(mode)
        if size == image.size:
            size = _scaled(size, math.sqrt(weight / self.weight(picture)) * 0.97)
        while True:
            saved = io.BytesIO()
            image.resize(size, Image.Resampling.LANCZOS).save(saved, form, quality=92, compress_level=3)
            excess = _encoded_length(saved.tell()) / weight
            if excess <= 1 or size == (1, 1):
                blob = self._blobs.put(saved.getvalue())
                return StoredImage(blob=blob, mime=f"image/{form.lower()}", width=size[0], height=size[1])
            size = _scaled(size, 0.97 / math.sqrt(excess))


def data_url(picture: StoredImage, blobs: Blobs) -> str:
    return f"data:{picture.mime};base64,{b64encode_as_string(blobs.get(picture.blob))}"


def room_in(limits: ImageLimits) -> int:
    return int(limits.max_request_bytes * _ROOM_FOR_PICTURES)


def _equal_share(weights: list[int], room: int) -> int:
    """The weight to cut the heavy pictures to, so that the light ones can stay as they are."""
    weights = sorted(weights, reverse=True)
    while len(weights) > 1 and weights[-1] * len(weights) <= room:
        room -= weights.pop()
    return max(1, room // len(weights))


def _encoded_length(size: int) -> int:
    return math.ceil(size / 3) * 4


def _scaled(size: tuple[int, int], scale: float) -> tuple[int, int]:
    return max(1, int(size[0] * scale + 1e-6)), max(1, int(size[1] * scale + 1e-6))


def _size_within(width: int, height: int, side: int, pixels: int) -> tuple[int, int]:
    scale = min(1, side / max(width, height), math.sqrt(pixels / (width * height)))
    while True:
        size = _scaled((width, height), scale)
        patches = math.ceil(size[0] / _PATCH) * math.ceil(size[1] / _PATCH)
        if patches == 1 or patches * _PATCH**2 <= pixels:
            return size
        scale *= 0.998
