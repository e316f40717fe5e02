"""An image file as a list of pages, each decoded on demand, and the limits on their size."""

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from PIL import ExifTags, Image, UnidentifiedImageError

MAX_FILE_BYTES = 2 * 10**9
MAX_PAGE_PIXELS = 500 * 10**6
MAX_FILE_PIXELS = 2 * 10**9
MAX_PAGES = 1000

# Pillow's own guard would stop at a stitched micrograph of 13,400 pixels a side.
Image.MAX_IMAGE_PIXELS = MAX_PAGE_PIXELS
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

FORMATS = "PNG, JPEG, WebP, GIF, BMP or TIFF"
_SUFFIXES = {"PNG": ".png", "JPEG": ".jpg", "MPO": ".jpg", "WEBP": ".webp", "GIF": ".gif", "BMP": ".bmp"}
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PNG_BIT_DEPTH_AT = 24

Decoded = tuple[Image.Image, list[str]]  # 8 bits a channel, with notes on how it got there


class RefusedError(ValueError):
    """The file is not one that we decode; the message says why."""


@dataclass(frozen=True)
class Page:
    size: tuple[int, int]  # as stored, before any turn
    decode: Callable[[], Decoded]
    orientation: int = 1  # as EXIF numbers it


@dataclass(frozen=True)
class ImageFile:
    suffix: str
    pages: list[Page]
    notes: list[str] = field(default_factory=list)


def check_file_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise RefusedError(
            f"is {size / 1e9:.1f} GB, over the limit of {MAX_FILE_BYTES / 1e9:.0f} GB; save a part of it"
        )


def check_size(width: int, height: int, pages: int = 1) -> None:
    if not width or not height:
        raise RefusedError("has no pixels")
    if width * height > MAX_PAGE_PIXELS:
        raise RefusedError(
            f"is {width:,} × {height:,} pixels, over the limit of {MAX_PAGE_PIXELS // 10**6} megapixels; "
            "crop it or scale it down"
        )
    if pages > MAX_PAGES:
        raise RefusedError(f"has over {MAX_PAGES:,} pages, which is the limit; save the ones that matter")
    if width * height * pages > MAX_FILE_PIXELS:
        raise RefusedError(
            f"has over {MAX_FILE_PIXELS // 10**9} gigapixels in all its pages, which is the limit; "
            "save the ones that matter"
        )


def open_file(data: bytes) -> ImageFile:
    """The format is taken from the bytes, since names are often wrong."""
    check_file_size(len(data))
    if data.startswith(_TIFF_SIGNATURES):
        from vialscope.imaging.tiff import open_tiff

        return open_tiff(data)
    try:
        image = Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "WEBP", "GIF", "BMP"])
    except Image.DecompressionBombError:
        raise RefusedError(
            f"is over the limit of {MAX_PAGE_PIXELS // 10**6} megapixels; crop it or scale it down"
        ) from None
    except UnidentifiedImageError:
        raise RefusedError(_why_unknown(data)) from None
    count, notes = getattr(image, "n_frames", 1), []
    if image.format == "MPO":
        count, notes = 1, ["only the main picture; the camera's further embedded ones are not shown"]
    check_size(*image.size, count)
    orientation = _orientation(image)
    if image.format == "PNG" and data[_PNG_BIT_DEPTH_AT] == 16:
        if count > 1:
            raise RefusedError("is an animated 16-bit PNG; save it as a TIFF stack")
        return ImageFile(".png", [Page(image.size, partial(_deep_png, data), orientation)])
    pages = [Page(image.size, partial(_frame, image, index), orientation) for index in range(count)]
    return ImageFile(_SUFFIXES[image.format or ""], pages, notes)


def _why_unknown(data: bytes) -> str:
    if not data:
        return "is empty"
    if data.startswith(b"version https://git-lfs"):
        return "is a Git LFS pointer, not the image; run `git lfs pull`"
    return f"is not a {FORMATS} image; export it as one"


def _orientation(image: Image.Image) -> int:
    found = image.getexif().get(ExifTags.Base.Orientation)
    return found if isinstance(found, int) and 1 <= found <= 8 else 1


def _frame(image: Image.Image, index: int) -> Decoded:
    image.seek(index)
    image.load()
    return image, []


def _deep_png(data: bytes) -> Decoded:
    # Pillow keeps only the high byte of 16-bit colour, which turns a dim image black.
    import imagecodecs

    from vialscope.imaging.depth import to_eight_bits

    return to_eight_bits(imagecodecs.png_decode(data))
