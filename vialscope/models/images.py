"""A conversation's images on their way into a request: fitted to the model's limits, then encoded."""

import asyncio
import functools
import itertools
import math
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from weakref import WeakValueDictionary

from pybase64 import b64encode

from vialscope.errors import AttemptError
from vialscope.imaging.decode import rendered_pixels
from vialscope.imaging.fit import Bounds, encode_within
from vialscope.imaging.metadata import without_metadata
from vialscope.models.messages import Conversation, Message, Reply
from vialscope.models.providers import ImageLimits
from vialscope.records import StoredImage, encodable
from vialscope.store.blobs import Blobs
from vialscope.store.images import shared_work, store_encoded

# A change to the history voids the provider's cache, so each one makes room for many turns.
_REFILL = 0.75
_MIN_IMAGE_BYTES = 150_000  # that an older image is shrunk to
_RECENT_BYTES = 32_000_000  # kept for a task's next rollout
_WORTH_A_THREAD = 500_000  # pixels; a smaller image is encoded in less time than the hand-over takes
_LEFT_OUT = "[An image was here. It has been left out to keep the request within the provider's limits.]"
_RESCALED = "[This image of {0.width}x{0.height} is now shown at {1.width}x{1.height}.]"


class ImageFitter:
    """For a whole run, so that an image is scaled once for all arms and rollouts with the same limits."""

    def __init__(self, blobs: Blobs) -> None:
        self.encoder = ImageEncoder(blobs)
        self._blobs = blobs
        self._file_bytes = functools.lru_cache(maxsize=8192)(blobs.size)
        self._scaled = shared_work(self._scale, remembered=8192)

    async def fit(self, images: Sequence[StoredImage], limits: ImageLimits) -> list[StoredImage]:
        """So that one request can hold them all."""
        _check_count(len(images), limits)
        fitted = [await self._within(image, limits.bounds(len(images))) for image in images]
        if self._base64_bytes(fitted) <= limits.max_total_bytes:
            return fitted
        share = _equal_share([self._base64_bytes([image]) for image in fitted], limits.max_total_bytes)
        return [await self._within(image, limits.bounds(len(images), share)) for image in images]

    async def refit(self, conversation: Conversation, limits: ImageLimits) -> tuple[str, ...]:
        """Bring the conversation's images within the limits, for good, and say what changed."""
        if not (originals := conversation.images):
            return ()
        counts = _images_before_replies(conversation)
        # The task's own images are never left out, nor are those that the model has yet to see.
        opening, seen = (counts[0], counts[-1]) if counts else (len(originals), 0)
        _check_count(opening, limits)
        before = {index: conversation.refitted.get(index, image) for index, image in enumerate(originals)}
        kept = {index: image for index, image in before.items() if image}
        older = [index for index in range(opening, seen) if index in kept]
        if len(kept) > limits.max_images:
            while older and len(kept) > limits.max_images * _REFILL:
                del kept[older.pop(0)]
            while len(kept) > limits.max_images:  # one turn asked to see too many
                kept.popitem()
        bounds = limits.bounds(len(kept))
        kept = {index: await self._within(image, bounds) for index, image in kept.items()}
        if self._base64_bytes(kept.values()) > limits.max_total_bytes:
            await self._make_room(kept, older, limits)
            kept = dict(zip(kept, await self.fit(list(kept.values()), limits), strict=True))

        changed = {index: kept.get(index) for index in before if kept.get(index) != before[index]}
        conversation.refitted.update(changed)
        conversation.encodings = [
            await self.encoder.encoding(image, keep=index < opening) for index, image in kept.items()
        ]
        notes = [_note(index, originals[index], image) for index, image in changed.items()]
        if limits.signs_history and any(index < seen for index in changed):
            conversation.unsigned_before = len(conversation.turns)
            notes.append("any earlier thinking is left out from this request on, as its images changed")
        return tuple(notes)

    async def _make_room(self, kept: dict[int, StoredImage], older: list[int], limits: ImageLimits) -> None:
        """Shrink older images, and then leave them out, oldest first, until there is room to spare."""
        target = limits.max_total_bytes * _REFILL
        bounds = limits.bounds(len(kept), max(_MIN_IMAGE_BYTES, int(target / 2 / len(kept))))
        for index in older:
            if self._base64_bytes(kept.values()) > target:
                kept[index] = await self._within(kept[index], bounds)
        for index in older:
            if self._base64_bytes(kept.values()) > target:
                del kept[index]

    async def _within(self, image: StoredImage, bounds: Bounds) -> StoredImage:
        size = (image.width, image.height)
        if bounds.size_for(size) == size and self._file_bytes(image.blob) <= bounds.max_bytes:
            return image
        return await self._scaled(image, bounds)

    def _scale(self, image: StoredImage, bounds: Bounds) -> StoredImage:
        # Only a JPEG stays lossy: compression artefacts can pass for faint bands or small cells.
        lossy = image.mime == "image/jpeg"
        data, size = encode_within(rendered_pixels(self._blobs.get(image.blob)), bounds, lossy=lossy)
        return store_encoded(data, size, self._blobs, lossy=lossy)

    def _base64_bytes(self, images: Iterable[StoredImage]) -> int:
        return sum(math.ceil(self._file_bytes(image.blob) / 3) * 4 for image in images)


def turns_to_send(conversation: Conversation) -> list[Message | Reply]:
    """With their images as refitted, and with no blank text, which providers reject."""
    indices = itertools.count()
    turns: list[Message | Reply] = []
    for number, turn in enumerate(conversation.turns):
        if isinstance(turn, Reply):
            turns.append(turn.without_reasoning() if number < conversation.unsigned_before else turn)
            continue
        parts: list[str | StoredImage] = []
        for part in turn.parts:
            if isinstance(part, StoredImage):
                sent = conversation.refitted.get(next(indices), part)
                if sent and sent.width != part.width:  # the text around it speaks of its size
                    parts.append(_RESCALED.format(part, sent))
                parts.append(sent or _LEFT_OUT)
            elif part.strip():
                parts.append(encodable(part))
        turns.append(Message(turn.role, tuple(parts), turn.tool_call_id))
    return turns


@dataclass(eq=False)
class _Encoding:
    """Bytes can't be referred to weakly."""

    base64: bytes


class ImageEncoder:
    """Base64 with no metadata. An image is encoded once for as long as any conversation has it."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._in_use: WeakValueDictionary[str, _Encoding] = WeakValueDictionary()
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._recent: deque[_Encoding] = deque()
        self._recent_bytes = 0

    async def encoding(self, image: StoredImage, *, keep: bool = False) -> _Encoding:
        """With `keep`, for a while longer: the task's next rollout opens with the same images."""
        if encoding := self._in_use.get(image.blob):
            return encoding
        async with self._locks.setdefault(image.blob, asyncio.Lock()):
            return self._in_use.get(image.blob) or await self._encode(image, keep)

    def forget(self) -> None:
        self._recent.clear()
        self._recent_bytes = 0

    async def _encode(self, image: StoredImage, keep: bool) -> _Encoding:
        if image.width * image.height < _WORTH_A_THREAD:
            encoding = _Encoding(_base64(image, self._blobs))
        else:
            encoding = _Encoding(await asyncio.to_thread(_base64, image, self._blobs))
        self._in_use[image.blob] = encoding
        if keep:
            self._recent.append(encoding)
            self._recent_bytes += len(encoding.base64)
        while self._recent_bytes > _RECENT_BYTES:
            self._recent_bytes -= len(self._recent.popleft().base64)
        return encoding


def data_url(image: StoredImage, blobs: Blobs) -> str:
    return f"data:{image.mime};base64,{_base64(image, blobs).decode()}"


def _base64(image: StoredImage, blobs: Blobs) -> bytes:
    return b64encode(without_metadata(blobs.get(image.blob)))


def _check_count(images: int, limits: ImageLimits) -> None:
    if images > limits.max_images:
        raise AttemptError(
            f"{images} images can't go in one request, since this provider takes {limits.max_images}; "
            "give the task fewer, or raise image_limits.max_images if the provider now takes more"
        )


def _images_before_replies(conversation: Conversation) -> list[int]:
    """For each reply, how many images came before it."""
    counts, count = [], 0
    for turn in conversation.turns:
        if isinstance(turn, Reply):
            counts.append(count)
        else:
            count += len(turn.images)
    return counts


def _equal_share(sizes: list[int], room: int) -> int:
    """The bytes to cut the large images to, so that the small ones can stay as they are."""
    sizes = sorted(sizes, reverse=True)
    while len(sizes) > 1 and sizes[-1] * len(sizes) <= room:
        room -= sizes.pop()
    return max(1, room // len(sizes))


def _note(index: int, original: StoredImage, now: StoredImage | None) -> str:
    change = "left out"
    if now:
        change = f"{'enlarged' if now.width > original.width else 'shrunk'} to {now.width}×{now.height}"
    return (
        f"image {index + 1} of the conversation ({original.width}×{original.height}) is {change} "
        "from this request on, to fit the provider's limits"
    )
