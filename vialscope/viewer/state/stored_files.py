"""A run's files, read for the browser. An agent may have made any of them, so none is trusted."""

import functools
import io
from dataclasses import dataclass
from pathlib import Path

from vialscope.errors import InputError
from vialscope.imaging.decode import open_with_pillow
from vialscope.records import OutputFile
from vialscope.store.blobs import Blobs

_IMAGE_TYPES = {
    "PNG": "image/png",
    "JPEG": "image/jpeg",
    "MPO": "image/jpeg",
    "WEBP": "image/webp",
    "GIF": "image/gif",
}
_UNREADABLE = (InputError, OSError, ValueError, SyntaxError)
_THUMBNAIL = (240, 240)
_PREVIEW_BYTES = 8000


class RunFiles(Blobs):
    """A run folder may be a stranger's, so a link that leads out of it is not followed."""

    def __init__(self, run: Path) -> None:
        super().__init__(run / "blobs")
        self._run = run

    def path(self, digest: str) -> Path:
        path = super().path(digest)
        if not path.resolve().is_relative_to(self._run):
            raise InputError(f"the file {digest} is a link to somewhere outside the run")
        return path


@dataclass(frozen=True)
class FilePreview:
    file: OutputFile
    is_image: bool = False
    text: str = ""
    is_cut: bool = False
    problem: str = ""


def image_type(data: bytes) -> str | None:
    """By content, and only for formats that can't hold a script."""
    try:
        with open_with_pillow(data) as image:
            return _IMAGE_TYPES.get(str(image.format))
    except _UNREADABLE:
        return None


@functools.lru_cache(maxsize=2000)
def thumbnail(run: Path, digest: str) -> bytes:
    data, small = RunFiles(run).get(digest), io.BytesIO()
    try:
        with open_with_pillow(data) as image:
            image.thumbnail(_THUMBNAIL)
            image.convert("RGB").save(small, "JPEG", quality=88)
    except _UNREADABLE:
        raise InputError(f"the file {digest} is not an image") from None
    return small.getvalue()


@functools.lru_cache(maxsize=2000)
def _is_image(path: Path) -> bool:
    return image_type(path.read_bytes()) is not None


def preview(files: RunFiles, file: OutputFile) -> FilePreview:
    if file.blob is None:
        return FilePreview(file, problem="past the bounds on what a run keeps")
    try:
        path = files.path(file.blob)
        size = files.size(file.blob)
    except InputError:
        return FilePreview(file, problem="missing from the run folder")
    if _is_image(path):
        return FilePreview(file, is_image=True)
    with path.open("rb") as opened:
        start = opened.read(_PREVIEW_BYTES)
    text = "" if b"\0" in start else start.decode("utf-8-sig", "replace")
    return FilePreview(file, text=text, is_cut=size > _PREVIEW_BYTES)
