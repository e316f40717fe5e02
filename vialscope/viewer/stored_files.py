"""A run's files, read for the browser. An agent may have made any of them, so none is trusted."""

import functools
import io
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from vialscope.errors import InputError
from vialscope.records import LeftFile
from vialscope.store.blobs import Blobs

_PICTURES = {
    "PNG": "image/png",
    "JPEG": "image/jpeg",
    "MPO": "image/jpeg",
    "WEBP": "image/webp",
    "GIF": "image/gif",
}
_FORMATS = ["PNG", "JPEG", "WEBP", "GIF"]
_UNREADABLE = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)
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
class Preview:
    file: LeftFile
    is_picture: bool = False
    text: str = ""
    is_cut: bool = False
    problem: str = ""


def picture_type(source: io.BytesIO | Path) -> str | None:
    """By content, and only for formats that can't hold a script."""
    try:
        with Image.open(source, formats=_FORMATS) as image:
            return _PICTURES[str(image.format)]
    except _UNREADABLE:
        return None


@functools.lru_cache(maxsize=2000)
def thumbnail(run: Path, digest: str) -> bytes:
    small = io.BytesIO()
    try:
        with Image.open(io.BytesIO(RunFiles(run).get(digest)), formats=_FORMATS) as image:
            image.thumbnail(_THUMBNAIL)
            image.convert("RGB").save(small, "JPEG", quality=88)
    except _UNREADABLE:
        raise InputError(f"the file {digest} is not a picture") from None
    return small.getvalue()


def preview(files: RunFiles, file: LeftFile) -> Preview:
    if file.blob is None:
        return Preview(file, problem="past the bounds on what a run keeps")
    try:
        path = files.path(file.blob)
        size = files.size(file.blob)
    except InputError:
        return Preview(file, problem="missing from the run folder")
    if picture_type(path):
        return Preview(file, is_picture=True)
    with path.open("rb") as opened:
        start = opened.read(_PREVIEW_BYTES)
    text = "" if b"\0" in start else start.decode("utf-8-sig", "replace")
    return Preview(file, text=text, is_cut=size > _PREVIEW_BYTES)
