"""Searches for an agent's crops, run behind the page and remembered."""

import asyncio
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from vialscope.errors import InputError
from vialscope.records import Rectangle, StoredImage
from vialscope.store.images import open_stored
from vialscope.viewer.locating.pyramid import ImagePyramid
from vialscope.viewer.locating.search import Placement, locate_view
from vialscope.viewer.stored_files import RunFiles

_UNREADABLE = (InputError, OSError, ValueError, Image.DecompressionBombError)


@dataclass(frozen=True)
class CropSearch:
    run: Path
    originals: tuple[StoredImage, ...]
    rendered: StoredImage
    box: Rectangle | None = None
    files: tuple[str, ...] = ()  # blobs, one of which may be the file that the box was cut from


class Locator:
    """It works for the page that asked last, so stepping through attempts builds up no queue."""

    def __init__(self) -> None:
        self.found: dict[CropSearch, Placement | None] = {}
        self.searches = 0
        self._wanted: list[CropSearch] = []
        self._worker: asyncio.Task[None] | None = None

    def want(self, searches: Sequence[CropSearch]) -> None:
        if missing := [search for search in searches if search not in self.found]:
            self._wanted = missing
            if self._worker is None or self._worker.done():
                self._worker = asyncio.create_task(self._work())

    def close(self) -> None:
        if self._worker:
            self._worker.cancel()

    async def _work(self) -> None:
        while search := next((each for each in self._wanted if each not in self.found), None):
            placement = None
            try:
                placement = await asyncio.to_thread(_run, search)
            finally:
                self.found[search] = placement
                self.searches += 1


def _run(search: CropSearch) -> Placement | None:
    files = RunFiles(search.run)
    try:
        originals = _prepared(search.run, search.originals)
        return locate_view(open_stored(search.rendered, files), originals, search.box, _opened(files, search))
    except _UNREADABLE:
        return None


def _opened(files: RunFiles, search: CropSearch) -> list[Image.Image]:
    opened = []
    for blob in search.files:
        try:
            opened.append(open_stored(search.rendered.replace(blob=blob), files))
        except _UNREADABLE:
            continue
    return opened


@functools.lru_cache(maxsize=2)
def _prepared(run: Path, images: tuple[StoredImage, ...]) -> list[ImagePyramid]:
    return [ImagePyramid(open_stored(image, RunFiles(run))) for image in images]
