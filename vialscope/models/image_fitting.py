"""Fitting a message's images, and a growing conversation's, to a model's limits."""

import functools
import math
from collections.abc import Iterable, Sequence

from vialscope.errors import AttemptError
from vialscope.imaging.decode import rendered_pixels
from vialscope.imaging.fit import Bounds, encode_within
from vialscope.models.image_encoder import ImageEncoder
from vialscope.models.messages import Conversation, Reply
from vialscope.models.providers import ImageLimits
from vialscope.records import StoredImage
from vialscope.store.blobs import Blobs
from vialscope.store.images import shared_work, store_encoded

# A change to the history voids the provider's cache, so each one makes room for many turns.
_REFILL = 0.75
_LIGHTEST = 150_000


class ImageFitter:
    """For a whole run, so that an image is scaled once for all arms and rollouts with the same limits."""

    def __init__(self, blobs: Blobs) -> None:
        self.encoder = ImageEncoder(blobs)
        self._blobs = blobs
        self._size = functools.lru_cache(maxsize=8192)(blobs.size)
        self._scaled = shared_work(self._scale, remembered=8192)

    async def fit(self, images: Sequence[StoredImage], limits: ImageLimits) -> list[StoredImage]:
        """So that one request can hold them all."""
        _check_count(len(images), limits)
        fitted = [await self._within(image, limits.bounds(len(images))) for image in images]
        if self._weight(fitted) <= limits.max_total_bytes:
            return fitted
        share = _equal_share([self._weight([image]) for image in fitted], limits.max_total_bytes)
        return [await self._within(image, limits.bounds(len(images), share)) for image in images]

    async def refit(self, conversation: Conversation, limits: ImageLimits) -> tuple[str, ...]:
        """Bring the conversation's images within the limits, for good, and say what changed."""
        originals, seen_at_replies = _images_of(conversation)
        if not originals:
            return ()
        opening, seen = (seen_at_replies[0], seen_at_replies[-1]) if seen_at_replies else (len(originals), 0)
        _check_count(opening, limits)
        before = {place: conversation.refitted.get(place, image) for place, image in enumerate(originals)}
        kept = {place: image for place, image in before.items() if image}
        older = [place for place in range(opening, seen) if place in kept]
        if len(kept) > limits.max_images:
            while older and len(kept) > limits.max_images * _REFILL:
                del kept[older.pop(0)]
            while len(kept) > limits.max_images:  # one turn asked to see too many
                kept.popitem()
        bounds = limits.bounds(len(kept))
        kept = {place: await self._within(image, bounds) for place, image in kept.items()}
        if self._weight(kept.values()) > limits.max_total_bytes:
            await self._lighten(kept, older, limits)
            kept = dict(zip(kept, await self.fit(list(kept.values()), limits), strict=True))

        changed = {place: kept.get(place) for place in before if kept.get(place) != before[place]}
        conversation.refitted.update(changed)
        conversation.encodings = [await self.encoder.encoding(image) for image in kept.values()]
        notes = [_note(place, originals[place], image) for place, image in changed.items()]
        if limits.signs_history and any(place < seen for place in changed):
            conversation.unsigned_before = len(conversation.turns)
            notes.append("any earlier thinking is left out from this request on, as its images changed")
        return tuple(notes)

    async def _lighten(self, kept: dict[int, StoredImage], older: list[int], limits: ImageLimits) -> None:
        """Shrink older images, and then leave them out, oldest first, until there is room to spare."""
        target = limits.max_total_bytes * _REFILL
        light = limits.bounds(len(kept), max(_LIGHTEST, int(target / 2 / len(kept))))
        for place in older:
            if self._weight(kept.values()) > target:
                kept[place] = await self._within(kept[place], light)
        for place in older:
            if self._weight(kept.values()) > target:
                del kept[place]

    async def _within(self, image: StoredImage, bounds: Bounds) -> StoredImage:
        size = (image.width, image.height)
        if bounds.size_for(size) == size and self._size(image.blob) <= bounds.max_bytes:
            return image
        return await self._scaled(image, bounds)

    def _scale(self, image: StoredImage, bounds: Bounds) -> StoredImage:
        # Only a JPEG stays lossy: compression artefacts can pass for faint bands or small cells.
        lossy = image.mime == "image/jpeg"
        data, size = encode_within(rendered_pixels(self._blobs.get(image.blob)), bounds, lossy=lossy)
        return store_encoded(data, size, self._blobs, lossy=lossy)

    def _weight(self, images: Iterable[StoredImage]) -> int:
        """Bytes of base64."""
        return sum(math.ceil(self._size(image.blob) / 3) * 4 for image in images)


def _check_count(images: int, limits: ImageLimits) -> None:
    if images > limits.max_images:
        raise AttemptError(
            f"{images} images can't go in one request, since this provider takes {limits.max_images}; "
            "give the task fewer, or raise image_limits.max_images if the provider now takes more"
        )


def _images_of(conversation: Conversation) -> tuple[list[StoredImage], list[int]]:
    """All of them, and for each reply how many came before it."""
    images: list[StoredImage] = []
    counts = []
    for turn in conversation.turns:
        if isinstance(turn, Reply):
            counts.append(len(images))
        else:
            images += [part for part in turn.parts if isinstance(part, StoredImage)]
    return images, counts


def _equal_share(weights: list[int], room: int) -> int:
    """The weight to cut the heavy images to, so that the light ones can stay as they are."""
    weights = sorted(weights, reverse=True)
    while len(weights) > 1 and weights[-1] * len(weights) <= room:
        room -= weights.pop()
    return max(1, room // len(weights))


def _note(place: int, original: StoredImage, now: StoredImage | None) -> str:
    change = "left out"
    if now:
        change = f"{'enlarged' if now.width > original.width else 'shrunk'} to {now.width}×{now.height}"
    return (
        f"image {place + 1} of the conversation ({original.width}×{original.height}) is {change} "
        "from this request on, to fit the provider's limits"
    )
