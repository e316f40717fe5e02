"""TIFF as microscopes write it: stacks, channels, pyramids, any depth."""

import io
import itertools
import logging
import math
import struct
from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
from PIL import Image, ImageOps
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from vialscope.imaging.depth import Pixels, full_scale, scaled, to_eight_bits
from vialscope.imaging.pages import MAX_PAGES, Decoded, ImageFile, Page, RefusedError, check_size

# What is wrong with a file reaches the user through our own message.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

_MAX_DECODED_BYTES = 4 * 10**9
_MOST_WITH_CHILDREN = 20 * MAX_PAGES  # each page may have a pyramid
_OPAQUE_SHARE = 0.1  # of the pixels that a real alpha channel lets show
_JPEG = {COMPRESSION.JPEG, COMPRESSION.OJPEG}
_COMPRESSIONS = _JPEG | {
    COMPRESSION.NONE,
    COMPRESSION.LZW,
    COMPRESSION.PACKBITS,
    COMPRESSION.DEFLATE,
    COMPRESSION.ADOBE_DEFLATE,
    COMPRESSION.ZSTD,
    COMPRESSION.LZMA,
    COMPRESSION.CCITTRLE,
    COMPRESSION.CCITTFAX3,
    COMPRESSION.CCITTFAX4,
}
_COLOUR_CHANNELS: dict[int, int] = {
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.SEPARATED: 4,
}


def open_tiff(data: bytes) -> ImageFile:
    # OME metadata can name other files, and these bytes must stand alone.
    tiff = TiffFile(io.BytesIO(data), is_ome=False, is_mmstack=False, is_ndtiff=False)
    stored = [page.aspage() for page in itertools.islice(tiff.pages, 2 * MAX_PAGES + 1)]
    if not stored:
        raise RefusedError("is damaged or cut short: it has no pages")
    check_size(1, 1, math.ceil(len(stored) / 2))
    _check_complete(tiff, data)
    every = list(itertools.islice(_with_children(stored), _MOST_WITH_CHILDREN + 1))
    if len(every) > _MOST_WITH_CHILDREN:
        check_size(1, 1, len(every))
    full = [page for page, reduced in every if not reduced] or stored
    for page in full:
        _check(page, len(data))
    check_size(math.ceil(sum(page.imagewidth * page.imagelength for page in full) / len(full)), 1, len(full))
    pages = [
        one for page in full for plane in _planes(tiff, page, len(stored)) for one in _split(page, plane)
    ]
    check_size(1, 1, len(pages))
    check_size(math.ceil(sum(page.size[0] * page.size[1] for page in pages) / len(pages)), 1, len(pages))
    left_out = len(every) - len(full)
    return ImageFile(".tif", pages, [f"reduced copies left out: {left_out}"] if left_out else [])


def _with_children(stored: list[TiffPage]) -> Iterator[tuple[TiffPage, bool]]:
    """Each page and those that hang under it, with whether it is a reduced copy of another."""
    for page in stored:
        yield page, page.is_reduced
        for child in (one.aspage() for one in page.pages or ()):
            yield child, child.is_reduced or child.imagewidth < page.imagewidth


def _check_complete(tiff: TiffFile, data: bytes) -> None:
    """tifffile ends the list of pages in silence where it points past the end of the file."""
    at, width = tiff.pages.next_page_offset, tiff.tiff.offsetsize
    if at is not None and struct.unpack(tiff.tiff.offsetformat, data[at : at + width])[0] >= len(data):
        raise RefusedError("is damaged or cut short: some of its pages are missing")


def _check(page: TiffPage, file_size: int) -> None:
    check_size(page.imagewidth, page.imagelength, page.imagedepth * math.ceil(page.samplesperpixel / 4))
    if page.compression not in _COMPRESSIONS:
        name = getattr(page.compression, "name", page.compression)
        raise RefusedError(f"is a TIFF with {name} compression; save it with none, LZW or Deflate")
    if page.photometric not in _COLOUR_CHANNELS:
        name = getattr(page.photometric, "name", page.photometric)
        raise RefusedError(f"is a TIFF in {name} colour; save it as grey or RGB")
    if page.dtype is None or page.dtype.kind not in "biuf":
        raise RefusedError("is a TIFF whose pixels are not integers or real numbers")
    if max(page.nbytes, math.prod(page.chunks) * page.dtype.itemsize) > _MAX_DECODED_BYTES:
        raise RefusedError(f"has a page of over {_MAX_DECODED_BYTES // 10**9} GB, which is the limit")
    if any(at + size > file_size for at, size in zip(page.dataoffsets, page.databytecounts, strict=False)):
        raise RefusedError("is damaged or cut short: some of its pixels are missing")


def _planes(tiff: TiffFile, page: TiffPage, stored_pages: int) -> list[Callable[[], Pixels]]:
    """Loaders of (height, width, channel) arrays. One stored page can stand for a whole stack."""

    def channels_last(pixels: Pixels) -> Pixels:
        by_depth = np.moveaxis(pixels.reshape(page.shaped), 0, -1)
        return by_depth.reshape(page.imagedepth, page.imagelength, page.imagewidth, -1)

    decode = partial(page.asarray, maxworkers=1)
    whole = cache(decode) if page.imagedepth > 1 else decode

    def at_depth(depth: int) -> Pixels:
        plane: Pixels = channels_last(whole())[depth]
        return plane

    def following(index: int) -> Pixels:
        assert page.dtype is not None
        tiff.filehandle.seek(page.dataoffsets[0] + index * page.nbytes)
        pixels = tiff.filehandle.read_array(tiff.byteorder + page.dtype.char, page.size)
        plane: Pixels = channels_last(pixels)[0]
        return plane

    # ImageJ and MetaMorph describe the first plane only, and write the others straight after it.
    if stored_pages == 1 and (tiff.is_imagej or tiff.is_stk or tiff.is_shaped):
        count = max(tiff.series[0].size // page.size, (tiff.imagej_metadata or {}).get("images", 1))
        if count > 1:
            check_size(page.imagewidth, page.imagelength, count)
            if not page.is_final or page.dataoffsets[0] + count * page.nbytes > tiff.filehandle.size:
                raise RefusedError("is damaged or cut short: some of its pages are missing")
            return [partial(following, index) for index in range(count)]
    return [partial(at_depth, depth) for depth in range(page.imagedepth)]


def _split(page: TiffPage, load: Callable[[], Pixels]) -> list[Page]:
    """One page, or one for each channel where the channels are not a colour and its transparency."""
    size = (page.imagewidth, page.imagelength)
    orientation = page.tags.valueof("Orientation", 1)
    orientation = int(orientation) if orientation in range(1, 9) else 1
    extra = page.samplesperpixel - _COLOUR_CHANNELS[page.photometric]
    if extra == 0 or (extra == 1 and _ends_in_alpha(page, load)):
        return [Page(size, lambda: _as_image(page, load()), orientation)]

    def channel(index: int) -> Decoded:
        image, notes = _grey_or_rgb(page, load()[..., index : index + 1])
        return image, [f"channel {index + 1} of {page.samplesperpixel}", *notes]

    return [Page(size, partial(channel, index), orientation) for index in range(page.samplesperpixel)]


def _ends_in_alpha(page: TiffPage, load: Callable[[], Pixels]) -> bool:
    """Writers call any fourth channel alpha, a fourth stain too. A stain is rarely saturated."""
    last = load()[..., -1]
    if last.min() == last.max():
        return page.photometric == PHOTOMETRIC.RGB or bool(last.max() == full_scale(last))
    declared = bool(page.extrasamples) and page.extrasamples[0] != EXTRASAMPLE.UNSPECIFIED
    opaque = np.count_nonzero(last == full_scale(last))
    return declared and bool(opaque >= _OPAQUE_SHARE * np.count_nonzero(last))


def _as_image(page: TiffPage, pixels: Pixels) -> Decoded:
    size = (page.imagewidth, page.imagelength)
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None and pixels.itemsize == 1:
        # Some writers leave the 16-bit palette in the range of 8 bits.
        palette = page.colormap >> 8 if page.colormap.max() > 255 else page.colormap
        image = Image.frombytes("P", size, pixels[..., 0].astype(np.uint8).tobytes())
        image.putpalette(palette.T.astype(np.uint8).tobytes())
        return image, []
    if page.photometric == PHOTOMETRIC.SEPARATED:
        return Image.frombytes("CMYK", size, scaled(pixels[..., :4], 0, full_scale(pixels)).tobytes()), []
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression not in _JPEG:
        inks = scaled(pixels[..., :3], 0, full_scale(pixels))
        return Image.frombytes("YCbCr", size, inks.tobytes()).convert("RGB"), []
    image, notes = _grey_or_rgb(page, pixels)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        image = Image.merge(image.mode, [ImageOps.invert(image.getchannel(0)), *image.split()[1:]])
    return image, notes


def _grey_or_rgb(page: TiffPage, pixels: Pixels) -> Decoded:
    if pixels.dtype.kind not in "bu" or pixels.itemsize > 1:
        return to_eight_bits(pixels)
    if isinstance(page.bitspersample, int) and page.bitspersample < 8:
        pixels = scaled(pixels, 0, 2**page.bitspersample - 1)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels), []
