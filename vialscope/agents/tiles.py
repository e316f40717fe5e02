"""More pixels in one call: each image again, as overlapping tiles that are enlarged."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vialscope.agents.base import Job
from vialscope.errors import AttemptError
from vialscope.imaging.fit import Bounds, encode_within
from vialscope.imaging.pages import Size
from vialscope.records import Question, Rectangle, ShownImage, StoredImage
from vialscope.store.blobs import Blobs
from vialscope.store.images import open_stored, shared_work, store_encoded

ZOOM = 2
_TILE_PERCENT = 55  # of a side that is cut in two, so that what lies on the cut is whole in one tile


class TiledImage(NamedTuple):
    size: Size
    boxes: list[list[int]]


def tiles_each(images: int, other_images: int, max_images: int) -> int:
    """Four an image or, where a request can't hold those, two. Zero where it can't hold these either."""
    return next((count for count in (4, 2) if other_images + images * (1 + count) <= max_images), 0)


async def tiles_of(job: Job, other_images: int) -> list[ShownImage]:
    limits, images = job.model.spec.effective_image_limits, job.question.images
    if not images:  # the variant no-image
        return []
    count = tiles_each(len(images), other_images, limits.max_images)
    if not count:
        raise AttemptError(f"a request of {limits.max_images} images has no room for this task's tiles")
    # The whole images stay as `direct` sends them, unless they take most of the request.
    wholes = await job.model.fit([image.rendered for image in images])
    used_bytes = sum(job.recorder.blobs.size(image.blob) for image in wholes) * 4 // 3 + 4 * len(wholes)
    total_bytes = limits.max_total_bytes
    tile_bytes = max(total_bytes - used_bytes, total_bytes // 2) // (len(images) * count)
    bounds = limits.bounds(other_images + len(images) * (1 + count), tile_bytes)
    tiles = []
    for index, image in enumerate(images):
        for box in _boxes(image.rendered, count):
            tile = await _cached_tile(image.rendered, box, bounds, job.recorder.blobs)
            size = (box[2] - box[0], box[3] - box[1])
            reduced = size if tile.width < size[0] else None
            tiles.append(ShownImage(rendered=tile, resized_from=reduced, task_image=index, box=box))
    return tiles


def describe_tiles(tiles: Sequence[ShownImage], full: Question, asked: Question) -> list[TiledImage]:
    """In the pixels of `asked`, the question as it is put, so that a box has one frame throughout."""
    described = []
    for index, (image, shown) in enumerate(zip(full.images, asked.images, strict=True)):
        size = (shown.rendered.width, shown.rendered.height)
        scales = (size[0] / image.rendered.width, size[1] / image.rendered.height) * 2
        full_size = (tile.box for tile in tiles if tile.task_image == index and tile.box)
        boxes = [[round(edge * scale) for edge, scale in zip(box, scales, strict=True)] for box in full_size]
        described.append(TiledImage(size, boxes))
    return described


def _boxes(image: StoredImage, count: int) -> list[Rectangle]:
    def spans(side: int, is_cut: bool) -> list[tuple[int, int]]:
        part = math.ceil(side * _TILE_PERCENT / 100)
        return [(0, part), (side - part, side)] if is_cut else [(0, side)]

    is_wide = image.width >= image.height
    columns, rows = spans(image.width, count == 4 or is_wide), spans(image.height, count == 4 or not is_wide)
    return [(left, top, right, bottom) for top, bottom in rows for left, right in columns]


def _tile(image: StoredImage, box: Rectangle, bounds: Bounds, blobs: Blobs) -> StoredImage:
    pixels = np.asarray(open_stored(image, blobs).crop(box))
    # As PNG, a photograph's tiles would have to lose pixels to fit a request.
    lossy = image.mime == "image/jpeg"
    data, size = encode_within(pixels, replace(bounds, enlarge_to=ZOOM * max(pixels.shape[:2])), lossy=lossy)
    return store_encoded(data, size, blobs, lossy=lossy)


_cached_tile = shared_work(_tile, remembered=4096)
