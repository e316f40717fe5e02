"""Image files in the blob store, each with what a model sees of it."""

import asyncio
import contextlib
import functools
import os
import tempfile
import threading
import weakref
from collections.abc import Awaitable, Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import IO, TypeVar

import numpy as np
from PIL import Image

from vialscope.imaging.decode import open_file, open_rendered
from vialscope.imaging.encode import as_png
from vialscope.imaging.fit import Bounds, encode_within
from vialscope.imaging.pages import ImageError, ImageFile, Page, Size, decoding
from vialscope.imaging.render import Rendering, Survey, render, shared_stretches
from vialscope.records import DisplayRange, Rectangle, StoredImage, TaskImage
from vialscope.store.blobs import Blobs, digest_of

# For work on pixels during a run. They are few, since each holds a whole decoded image.
IMAGE_THREADS = ThreadPoolExecutor(min(4, os.cpu_count() or 1), "images")

ENLARGED_SIDE = 1024  # the long side towards which a small crop is enlarged

Made = TypeVar("Made")

_MIMES = {".png": "image/png", ".jpg": "image/jpeg", ".webp": "image/webp"}
_LARGE_PIXELS = 16 * 10**6
_one_large_page_at_a_time = threading.Lock()


@dataclass(frozen=True)
class View:
    image: StoredImage
    file_size: Size  # of the page, upright
    notes: tuple[str, ...]
    is_scaled: bool  # or compressed further, to fit its bounds


def shared_work(function: Callable[..., Made], *, remembered: int) -> Callable[..., Awaitable[Made]]:
    """`function`, run in the image threads, and only once for callers that want the same thing."""
    start = functools.lru_cache(remembered)(functools.partial(IMAGE_THREADS.submit, function))

    async def result(*arguments: Hashable) -> Made:
        # One caller that is cancelled must not end the work for the others.
        return await asyncio.shield(asyncio.wrap_future(start(*arguments)))

    return result


def store_pages(data: bytes, blobs: Blobs, name: str, *, pages: range | None = None) -> tuple[TaskImage, ...]:
    """The file as given, and an image of each of its pages, or of those in `pages`, which count from 1."""
    file = open_file(data)
    count = len(file.pages)
    if pages is not None and (not pages or pages[0] < 1 or pages[-1] > count):
        raise ImageError(f"the file's pages are numbered 1 to {count}")
    chosen = [number - 1 for number in pages or range(1, count + 1)]
    original = blobs.put(data)
    with _working_on(file.pages[chosen[0]]):
        shared = shared_stretches(file, chosen, _survey(original))
    made = []
    for index in chosen:
        page = file.pages[index]
        with _working_on(page):
            raster = page.decode()
            rendering = render(raster, file.suffix, shared.get(index))
            image, digest = _stored(original, file, rendering, blobs), raster.digest()
        stretch = rendering.stretch
        made.append(
            TaskImage(
                name=name,
                original=original,
                suffix=file.suffix,
                rendered=image,
                page=index + 1 if count > 1 else None,
                notes=_notes(file, index, rendering),
                digest=digest,
                plane=_plane_name(file, index, chosen),
                display_range=stretch
                and DisplayRange(low=stretch.low, high=stretch.high, linear=not stretch.softness),
            )
        )
    return tuple(made)


def store_view(
    data: bytes, blobs: Blobs, *, box: Rectangle | None = None, bounds: Bounds | None = None
) -> View:
    """A file's first page, or a box on it, scaled into `bounds`."""
    file = open_file(data)
    width, height = size = file.pages[0].size
    left, top, right, bottom = box or (0, 0, width, height)
    if not (0 <= left < right <= width and 0 <= top < bottom <= height):
        raise ImageError(
            f"the box {[left, top, right, bottom]} is not inside the image, which is {width} × {height} "
            f"pixels; it needs 0 <= x1 < x2 <= {width} and 0 <= y1 < y2 <= {height}"
        )
    bounds = bounds or Bounds()
    with _working_on(file.pages[0]):
        is_worth_keeping = box and width * height <= _LARGE_PIXELS
        rendering = _decoded_page(digest_of(data)).rendering(data) if is_worth_keeping else _first_page(data)
        is_whole = (right - left, bottom - top) == size and _is_kept(file, rendering)
        if is_whole and bounds.size_for(size) == size and len(data) <= bounds.max_bytes:
            image, lossy = _stored(blobs.put(data), file, rendering, blobs), False
        else:
            lossy = is_whole and file.suffix == ".jpg"
            encoded, shown = encode_within(rendering.pixels[top:bottom, left:right], bounds, lossy=lossy)
            image = store_encoded(encoded, shown, blobs, lossy=lossy)
    is_scaled = lossy or (image.width, image.height) != (right - left, bottom - top)
    return View(image, size, _notes(file, 0, rendering), is_scaled)


def store_crops(image: TaskImage, boxes: Sequence[Rectangle], blobs: Blobs) -> list[TaskImage]:
    """Parts of what a model sees of an image, each enlarged if it is small."""
    data, crops = blobs.get(image.rendered.blob), []
    for box in boxes:
        crop = store_view(data, blobs, box=box, bounds=Bounds(enlarge_to=ENLARGED_SIDE)).image
        crops.append(
            TaskImage(name=image.name, original=crop.blob, suffix=".png", rendered=crop, crop_of=box)
        )
    return crops


def store_encoded(data: bytes, size: Size, blobs: Blobs, *, lossy: bool = False) -> StoredImage:
    mime = "image/jpeg" if lossy else "image/png"
    return StoredImage(blob=blobs.put(data), mime=mime, width=size[0], height=size[1])


def open_stored(image: StoredImage, blobs: Blobs) -> Image.Image:
    """Decoded, in mode L or RGB, with no metadata."""
    return open_rendered(blobs.get(image.blob))


def source_page(file: ImageFile, image: TaskImage) -> Page | None:
    """The page of its original file that an image shows. None where today's rule finds no such page."""
    size = (image.rendered.width, image.rendered.height)
    count, number = len(file.pages), image.page or 1
    if (f"page {number} of {count}" in image.notes) if image.page else count == 1:
        return file.pages[number - 1]
    # A run of format 1 counted the thumbnails that have no flag.
    alike = [page for page in file.pages if page.size == size]
    return alike[0] if len(alike) == 1 else None


def with_digest(image: TaskImage, blobs: Blobs) -> TaskImage:
    """Fills in an image of a format-1 run from its original file, where that can be done."""
    page = None if image.digest else source_page(open_file(blobs.get(image.original)), image)
    return image.replace(digest=page.decode().digest()) if page else image


@functools.lru_cache(maxsize=64)
def _survey(original: str) -> Survey:
    """Many tasks may each choose a page of one long stack."""
    return {}


def _first_page(data: bytes) -> Rendering:
    file = open_file(data)
    return render(file.pages[0].decode(), file.suffix)


class _DecodedPage:
    """A file's first page, for an agent that crops it many times.

    Its pixels wait in a temporary file, which the system can keep in memory or not as it has room.
    """

    def __init__(self) -> None:
        self._saved: tuple[IO[bytes], tuple[int, ...], Rendering] | None = None

    def rendering(self, data: bytes) -> Rendering:
        if self._saved:
            file, shape, rendering = self._saved
            return replace(rendering, pixels=np.asarray(np.memmap(file, np.uint8, "r", shape=shape)))
        rendering = _first_page(data)
        with contextlib.suppress(OSError):  # with no room for it, the page is decoded each time
            file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            weakref.finalize(self, file.close)
            np.ascontiguousarray(rendering.pixels).tofile(file)
            self._saved = file, rendering.pixels.shape, replace(rendering, pixels=np.empty(0))
        return rendering


@functools.lru_cache(maxsize=8)  # by default eight agents work at once
def _decoded_page(digest: str) -> _DecodedPage:
    return _DecodedPage()


@contextlib.contextmanager
def _working_on(page: Page) -> Iterator[None]:
    is_large = page.size[0] * page.size[1] > 2 * _LARGE_PIXELS
    with _one_large_page_at_a_time if is_large else contextlib.nullcontext(), decoding():
        yield


def _is_kept(file: ImageFile, rendering: Rendering) -> bool:
    return file.is_plain and not rendering.notes


def _stored(original: str, file: ImageFile, rendering: Rendering, blobs: Blobs) -> StoredImage:
    height, width = rendering.pixels.shape[:2]
    if _is_kept(file, rendering):
        return StoredImage(blob=original, mime=_MIMES[file.suffix], width=width, height=height)
    return store_encoded(as_png(rendering.pixels), (width, height), blobs)


def _notes(file: ImageFile, index: int, rendering: Rendering) -> tuple[str, ...]:
    place = [f"page {index + 1} of {len(file.pages)}"] if len(file.pages) > 1 else []
    return (*place, *rendering.notes, *file.notes)


def _plane_name(file: ImageFile, index: int, chosen: Sequence[int]) -> str | None:
    """Its channel, and in a stack of several axes its place on those that the chosen pages differ in."""
    page = file.pages[index]
    words = [f"channel {page.channel_name}"] if page.channel_name else []
    if page.plane:
        planes = [plane for each in chosen if (plane := file.pages[each].plane)]
        titles = {"channel": "channel", "z": "z slice", "time": "time point"}
        varied = [axis for axis in titles if len({getattr(plane, axis) for plane in planes}) > 1]
        if page.channel_name or len(varied) > 1:
            told = [axis for axis in varied if axis != "channel" or not page.channel_name]
            words += [f"{titles[axis]} {getattr(page.plane, axis) + 1}" for axis in told]
    return ", ".join(words) or None
