"""The one rule that turns an image file into what a model sees. docs/tasks.md states it."""

import contextlib
import io
import threading
from collections.abc import Iterator
from pathlib import Path

from PIL import Image, ImageChops

from vialscope.errors import InputError, VialscopeError
from vialscope.imaging.pages import ImageFile, Page, RefusedError, check_file_size, open_file
from vialscope.records import Rectangle, StoredImage, TaskImage
from vialscope.store.blobs import Blobs

_SENDABLE = {".png": "image/png", ".jpg": "image/jpeg", ".webp": "image/webp"}
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_TOO_PALE = 224  # a picture with no grey darker than this would vanish on white
_LARGE_PIXELS = 40 * 10**6
_one_large_page_at_a_time = threading.Lock()


class PictureError(InputError):
    """A file is not an image that can be shown."""


def store_picture(
    data: bytes, blobs: Blobs, *, box: Rectangle | None = None
) -> tuple[StoredImage, tuple[int, int], tuple[str, ...]]:
    """What a model sees of a file's first page, or of a box on it; that page's upright size; and notes."""
    with _decoding():
        file = open_file(data)
        picture, notes = _store_page(data, file, 0, blobs, box)
    return picture, _upright_size(file.pages[0]), notes


def store_pages(data: bytes, blobs: Blobs, name: str, *, pages: range | None = None) -> tuple[TaskImage, ...]:
    """The file as given, and a picture of each of its pages, or of those in `pages`, which count from 1."""
    with _decoding():
        file = open_file(data)
        count = len(file.pages)
        if pages is None:
            pages = range(1, count + 1)
        elif not pages or pages[0] < 1 or pages[-1] > count:
            raise PictureError(f"the file's pages are numbered 1 to {count}")
        made = {number: _store_page(data, file, number - 1, blobs, None) for number in pages}
    original = blobs.put(data)
    return tuple(
        TaskImage(
            name=name,
            original=original,
            suffix=file.suffix,
            rendered=picture,
            page=number if count > 1 else None,
            notes=notes,
        )
        for number, (picture, notes) in made.items()
    )


def upright_size(data: bytes) -> tuple[int, int]:
    """Of the first page, from the file's header."""
    with _decoding():
        return _upright_size(open_file(data).pages[0])


def read_image_file(path: Path) -> bytes:
    """Refuses a file past the limit before it is read."""
    with _decoding():
        try:
            check_file_size(path.stat().st_size)
            return path.read_bytes()
        except OSError as error:
            raise PictureError(f"the file can't be read ({error.strerror})") from error


def open_picture(picture: StoredImage, blobs: Blobs) -> Image.Image:
    """Decoded, in mode L or RGB, with no metadata."""
    image: Image.Image = Image.open(io.BytesIO(blobs.get(picture.blob)), formats=["PNG", "JPEG", "WEBP"])
    image.load()
    if image.mode not in ("L", "RGB"):
        image = image.convert("RGB")
    image.info = {}
    return image


def as_png(picture: StoredImage, blobs: Blobs) -> bytes:
    """The same pixels with no metadata, since a caption or a comment could hold the answer."""
    if picture.mime == "image/png":
        return _pixel_chunks(blobs.get(picture.blob))
    return _encode(open_picture(picture, blobs), compression=1)


@contextlib.contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except VialscopeError:
        raise
    except RefusedError as error:
        raise PictureError(f"the file {error}") from None
    except MemoryError:
        raise PictureError("the file is too large to decode in this machine's memory") from None
    except Exception as error:  # decoders raise every kind of error on a damaged file
        raise PictureError(f"the file is damaged or cut short ({str(error)[:200]})") from error


def _upright_size(page: Page) -> tuple[int, int]:
    width, height = page.size
    return (height, width) if page.orientation >= 5 else (width, height)


def _store_page(
    data: bytes, file: ImageFile, index: int, blobs: Blobs, box: Rectangle | None
) -> tuple[StoredImage, tuple[str, ...]]:
    page = file.pages[index]
    width, height = _upright_size(page)
    if box and not (0 <= box[0] < box[2] <= width and 0 <= box[1] < box[3] <= height):
        raise PictureError(
            f"the box {list(box)} is not inside the image, which is {width} × {height} pixels; "
            f"it needs 0 <= x1 < x2 <= {width} and 0 <= y1 < y2 <= {height}"
        )
    with _one_large_page_at_a_time if width * height > _LARGE_PIXELS else contextlib.nullcontext():
        image, changes = page.decode()
        plain = image.mode in ("L", "RGB", "RGBA")
        image, colour_notes = _opaque_grey_or_rgb(image)
        changes = [*changes, *colour_notes]
        if page.orientation in _TURNS:
            image = image.transpose(_TURNS[page.orientation])
            changes.append("turned upright, as its orientation tag says")
        if box and box != (0, 0, width, height):
            image, plain = image.crop(box), False
        if plain and not changes and len(file.pages) == 1 and file.suffix in _SENDABLE:
            blob, mime = blobs.put(data), _SENDABLE[file.suffix]
        else:
            blob, mime = blobs.put(_encode(image, compression=3)), "image/png"
    place = [f"page {index + 1} of {len(file.pages)}"] if len(file.pages) > 1 else []
    picture = StoredImage(blob=blob, mime=mime, width=image.width, height=image.height)
    return picture, (*place, *changes, *file.notes)


def _opaque_grey_or_rgb(image: Image.Image) -> tuple[Image.Image, list[str]]:
    if image.has_transparency_data:
        return _flatten(image.convert("RGBA"))
    if image.mode in ("L", "RGB"):
        return image, []
    if image.mode == "1":
        return image.convert("L"), []
    if image.mode == "P":
        red, green, blue = (image := image.convert("RGB")).split()
        grey = not (ImageChops.difference(red, green).getbbox() or ImageChops.difference(red, blue).getbbox())
        return red if grey else image, ["palette applied"]
    return image.convert("RGB"), [f"converted from {image.mode}"]


def _flatten(image: Image.Image) -> tuple[Image.Image, list[str]]:
    alpha = image.getchannel("A")
    levels = alpha.histogram()
    if not any(levels[:255]):
        return image.convert("RGB"), []
    if not any(levels[128:]):
        return image.convert("RGB"), ["transparency ignored, since it would hide the whole image"]

    def laid_on(colour: str) -> Image.Image:
        backdrop = Image.new("RGB", image.size, colour)
        backdrop.paste(image, mask=alpha)
        return backdrop

    on_white = laid_on("white")
    if any(on_white.convert("L").histogram()[:_TOO_PALE]):
        return on_white, ["transparent parts shown as white"]
    return laid_on("black"), ["transparent parts shown as black"]


def _encode(image: Image.Image, *, compression: int) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=compression, icc_profile=None, transparency=None, exif=b"")
    return buffer.getvalue()


def _pixel_chunks(png: bytes) -> bytes:
    """Dropping the other chunks is many times faster than encoding again."""
    kept, at = [png[:8]], 8
    while at < len(png) and (name := png[at + 4 : at + 8]) != b"IEND":
        end = at + 12 + int.from_bytes(png[at : at + 4], "big")
        if name in (b"IHDR", b"PLTE", b"IDAT"):
            kept.append(png[at:end])
        at = end
    return b"".join([*kept, b"\0\0\0\0IEND\xaeB`\x82"])
