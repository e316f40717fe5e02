"""An image file as a list of pages, each decoded on demand, and the limits on their size."""

import contextlib
import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from vialscope.errors import InputError, VialscopeError

MAX_FILE_BYTES = 2 * 10**9
MAX_PAGE_PIXELS = 500 * 10**6
MAX_FILE_PIXELS = 2 * 10**9
MAX_PAGES = 1000

Pixels = NDArray[Any]
Size = tuple[int, int]  # width, height


class ImageError(InputError):
    """A file is not an image that can be shown."""


@dataclass(frozen=True)
class Raster:
    """A page's values at their full depth."""

    values: Pixels  # (height, width, 1) or, for RGB, (height, width, 3)
    alpha: Pixels | None = None  # (height, width); None where all is opaque
    colormap: Pixels | None = None  # (256, 3) colours for grey levels, or 16-bit ones for each deeper value
    notes: tuple[str, ...] = ()

    def digest(self) -> str:
        """The same for the same pixels, whatever format, palette or byte order they were saved in."""
        values, colormap = self.values, self.colormap
        if colormap is not None and values.dtype == np.uint8:
            values, colormap = colormap[values[..., 0]], None
        digest = hashlib.sha256()
        for part in (grey_if_colourless(values), self.alpha, colormap):
            if part is not None:
                ordered = np.ascontiguousarray(part, part.dtype.newbyteorder("<"))
                digest.update(f"{ordered.dtype.str}{ordered.shape}".encode())
                digest.update(ordered.data)
        return digest.hexdigest()


class Plane(NamedTuple):
    """Where a file says that a page lies in its stack. Each counts from 0."""

    series: int = 0
    time: int = 0
    z: int = 0
    channel: int = 0


@dataclass(frozen=True)
class Calibration:
    resolution: tuple[float, float] | None = None  # pixels a unit, across and down
    unit: int = 1  # as TIFF numbers it: 2 is an inch, 3 a centimetre, and 1 leaves it to `imagej`
    imagej: Mapping[str, float | str] = field(default_factory=dict)  # numbers and known units, no free text


@dataclass(frozen=True, eq=False)
class Page:
    stored_size: Size
    load: Callable[[], Raster]  # as stored, before any turn
    orientation: int = 1  # as EXIF numbers it
    plane: Plane | None = None  # None where the file doesn't say
    channel_name: str | None = None
    calibration: Calibration = field(default_factory=Calibration)

    @property
    def is_on_its_side(self) -> bool:
        return self.orientation >= 5

    @property
    def size(self) -> Size:
        """When upright."""
        return self.stored_size[::-1] if self.is_on_its_side else self.stored_size

    def decode(self) -> Raster:
        with decoding():
            raster = self.load()
            if self.orientation == 1:
                return raster
            alpha = None if raster.alpha is None else self._upright(raster.alpha[..., None])[..., 0]
            notes = (*raster.notes, "turned upright, as its orientation tag says")
            return replace(raster, values=self._upright(raster.values), alpha=alpha, notes=notes)

    def _upright(self, pixels: Pixels) -> Pixels:
        """One byte of the pixels at a time, since Pillow has no mode for most depths."""
        turned = []
        for byte in np.moveaxis(np.ascontiguousarray(pixels).view(np.uint8), -1, 0):
            image = Image.fromarray(byte)
            image.getexif()[ExifTags.Base.Orientation] = self.orientation
            turned.append(np.asarray(ImageOps.exif_transpose(image)))
        return np.dstack(turned).view(pixels.dtype)


@dataclass(frozen=True)
class ImageFile:
    suffix: str
    pages: list[Page]
    notes: tuple[str, ...] = ()
    is_plain: bool = False  # one page of 8-bit grey or RGB, in a format that providers take


def split_alpha(pixels: Pixels) -> Raster:
    """From grey, grey with alpha, RGB or RGBA."""
    pixels = np.atleast_3d(pixels)
    if pixels.shape[2] in (1, 3):
        return Raster(pixels)
    alpha = pixels[..., -1]
    return Raster(pixels[..., :-1], None if alpha.min() >= full_scale(alpha) else alpha)


def colormap_of(colours: Pixels) -> Pixels | None:
    """From up to 256 colours of 8 bits. None for the plain ramp of greys, which changes nothing."""
    if (colours == np.arange(len(colours))[:, None]).all():
        return None
    return np.pad(colours.astype(np.uint8), ((0, 256 - len(colours)), (0, 0)))


def grey_if_colourless(values: Pixels) -> Pixels:
    for part in (values[::16, ::16], values):  # a sample settles it for most colour images
        if not all(np.array_equal(part[..., 0], part[..., other]) for other in range(1, part.shape[2])):
            return values
    return values[..., :1]


def full_scale(pixels: Pixels) -> float:
    return float(np.iinfo(pixels.dtype).max) if pixels.dtype.kind in "iu" else 1.0


@contextlib.contextmanager
def decoding() -> Iterator[None]:
    """Turns whatever a decoder raises into an ImageError."""
    try:
        yield
    except VialscopeError:
        raise
    except Image.DecompressionBombError:
        raise ImageError("the file has too many pixels for its format; save it as a PNG or TIFF") from None
    except MemoryError:
        raise ImageError("the file is too large to decode in this machine's memory") from None
    except Exception as error:  # decoders raise every kind of error on a damaged file
        raise ImageError(f"the file is damaged or cut short ({str(error)[:200]})") from error


def check_file_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise ImageError(
            f"the file is {size / 1e9:.1f} GB, over the limit of {MAX_FILE_BYTES / 1e9:.0f} GB; "
            "save a part of it"
        )


def check_size(width: int, height: int, pages: int = 1) -> None:
    if not width or not height:
        raise ImageError("the file has no pixels")
    if width * height > MAX_PAGE_PIXELS:
        raise ImageError(
            f"the file is {width:,} × {height:,} pixels, over the limit of {MAX_PAGE_PIXELS // 10**6} "
            "megapixels; crop it or scale it down"
        )
    check_totals(pages, width * height * pages)


def check_totals(pages: int, pixels: int = 0) -> None:
    if pages > MAX_PAGES:
        raise ImageError(
            f"the file has over {MAX_PAGES:,} pages, which is the limit; save the ones that matter"
        )
    if pixels > MAX_FILE_PIXELS:
        raise ImageError(
            f"the file has over {MAX_FILE_PIXELS // 10**9} gigapixels in all its pages, which is the limit; "
            "save the ones that matter"
        )
