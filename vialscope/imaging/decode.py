"""From a file's bytes to its pages. The format is taken from the bytes, since names are often wrong."""

import io
from functools import partial
from pathlib import Path

import numpy as np
from PIL import BmpImagePlugin, ExifTags, GifImagePlugin, Image, JpegImagePlugin, WebPImagePlugin
from PIL.ImageFile import ImageFile as PillowFile
from PIL.PngImagePlugin import PngImageFile

from vialscope.imaging.metadata import png_for_decoding
from vialscope.imaging.pages import (
    Calibration,
    ImageError,
    ImageFile,
    Page,
    Pixels,
    Raster,
    check_file_size,
    check_size,
    colormap_of,
    decoding,
    split_alpha,
)

_PILLOW_FORMATS = (
    PngImageFile,
    JpegImagePlugin.JpegImageFile,
    WebPImagePlugin.WebPImageFile,
    GifImagePlugin.GifImageFile,
    BmpImagePlugin.BmpImageFile,
)
_SUFFIXES = {"PNG": ".png", "JPEG": ".jpg", "MPO": ".jpg", "WEBP": ".webp", "GIF": ".gif", "BMP": ".bmp"}
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PNG_BIT_DEPTH_AT = 24
_INCH = 2
_MPO_NOTE = "only the main image; the camera's further embedded ones are not shown"


def read_image_file(path: Path) -> bytes:
    """Refuses a file past the limit before it is read."""
    try:
        check_file_size(path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise ImageError(f"the file can't be read ({error.strerror})") from error


def open_file(data: bytes) -> ImageFile:
    check_file_size(len(data))
    with decoding():
        if data.startswith(_TIFF_SIGNATURES):
            from vialscope.imaging.tiff.reader import open_tiff  # tifffile is slow to import

            return open_tiff(data)
        return _pages_of(open_with_pillow(data), data)


def upright_size(data: bytes) -> tuple[int, int]:
    """Of the first page."""
    return open_file(data).pages[0].size


def open_with_pillow(data: bytes) -> PillowFile:
    """Not by `Image.open`, whose limit on pixels belongs to the host program, and stops a large mosaic."""
    for factory, accepts in (Image.OPEN[each.format] for each in _PILLOW_FORMATS):
        if accepts and accepts(data[:16]):
            with decoding():
                image = factory(io.BytesIO(png_for_decoding(data) if factory is PngImageFile else data), "")
            check_size(*image.size)
            return image
    raise ImageError(f"the file {_why_unknown(data)}")


def open_rendered(data: bytes) -> Image.Image:
    """An image that needs no rendering, decoded, in mode L or RGB, with no metadata."""
    image: Image.Image = open_with_pillow(data)
    with decoding():
        image.load()
    if image.mode not in ("L", "RGB"):
        image = image.convert("RGB")
    image.info = {}
    return image


def rendered_pixels(data: bytes) -> Pixels:
    """Those of `open_rendered`."""
    if not _is_simple_png(open_with_pillow(data), data):
        return np.asarray(open_rendered(data))
    with decoding():
        return _with_libpng(data).values


def _is_simple_png(image: PillowFile, data: bytes) -> bool:
    if not isinstance(image, PngImageFile) or data[_PNG_BIT_DEPTH_AT] != 8:
        return False
    return image.n_frames == 1 and image.mode in ("L", "RGB") and not image.has_transparency_data


def _why_unknown(data: bytes) -> str:
    if not data:
        return "is empty"
    if data.startswith(b"version https://git-lfs"):
        return "is a Git LFS pointer, not the image; run `git lfs pull`"
    return "is not a PNG, JPEG, WebP, GIF, BMP or TIFF image; export it as one"


def _pages_of(image: PillowFile, data: bytes) -> ImageFile:
    suffix = _SUFFIXES[image.format or ""]
    count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
    check_size(*image.size, count)
    # A PNG's own getexif would decode the pixels, to look behind them.
    tag = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    dpi = image.info.get("dpi", (0, 0))
    page = partial(
        Page,
        image.size,
        orientation=tag if isinstance(tag, int) and 1 <= tag <= 8 else 1,
        calibration=Calibration((float(dpi[0]), float(dpi[1])), _INCH) if min(dpi) > 0 else Calibration(),
    )
    if image.format == "PNG" and data[_PNG_BIT_DEPTH_AT] == 16:
        if count > 1:
            raise ImageError("the file is an animated 16-bit PNG; save it as a TIFF stack")
        return ImageFile(suffix, [page(partial(_with_libpng, data))])
    if _is_simple_png(image, data):
        return ImageFile(suffix, [page(partial(_with_libpng, data))], is_plain=True)
    notes = (_MPO_NOTE,) if image.format == "MPO" else ()
    is_plain = count == 1 and image.mode in ("L", "RGB", "RGBA") and suffix in (".png", ".jpg", ".webp")
    pages = [page(partial(_frame, image, index)) for index in range(count)]
    return ImageFile(suffix, pages, notes, is_plain)


def _frame(image: PillowFile, index: int) -> Raster:
    image.seek(index)
    image.load()
    if image.has_transparency_data:
        return split_alpha(np.asarray(image.convert("RGBA")))
    if image.mode == "P":
        colours = np.reshape(image.getpalette() or [], (-1, 3))
        return Raster(np.asarray(image)[..., None], colormap=colormap_of(colours))
    if image.mode in ("1", "L", "RGB"):
        return split_alpha(np.asarray(image.convert("L") if image.mode == "1" else image))
    return Raster(np.asarray(image.convert("RGB")), notes=(f"converted from {image.mode}",))


def _with_libpng(data: bytes) -> Raster:
    # Pillow takes half as long again, and keeps only the high byte of 16-bit colour.
    import imagecodecs

    return split_alpha(imagecodecs.png_decode(png_for_decoding(data)))
