"""Searches for crops among a run's stored images."""

import functools

import cv2
from PIL import Image

from vialscope.analysis.locating.pyramid import ImagePyramid
from vialscope.analysis.locating.search import locate_view
from vialscope.analysis.locating.views import CropSearch, Placement
from vialscope.errors import InputError
from vialscope.records import StoredImage
from vialscope.store.blobs import Blobs
from vialscope.store.images import open_stored

_UNREADABLE = (InputError, OSError, ValueError, MemoryError, cv2.error, Image.DecompressionBombError)


class CropFinder:
    """It keeps the last originals decoded, so search one attempt's crops together."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._pyramids = functools.lru_cache(maxsize=2)(self._decoded)

    def find(self, search: CropSearch) -> Placement | None:
        try:
            view = open_stored(search.rendered, self._blobs)
            return locate_view(view, self._pyramids(search.originals), search.box, self._files(search))
        except _UNREADABLE:
            return None

    def _decoded(self, images: tuple[StoredImage, ...]) -> list[ImagePyramid]:
        return [ImagePyramid(open_stored(image, self._blobs)) for image in images]

    def _files(self, search: CropSearch) -> list[Image.Image]:
        opened = []
        for blob in search.files:
            try:
                opened.append(open_stored(search.rendered.replace(blob=blob), self._blobs))
            except _UNREADABLE:
                continue
        return opened
