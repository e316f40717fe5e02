"""From a TIFF's bytes to its pages: one for each plane, or each channel that is no colour."""

import io
import itertools
import logging
import math
import struct
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from vialscope.imaging.depth import Stretch
from vialscope.imaging.pages import (
    MAX_PAGES,
    ImageError,
    ImageFile,
    Page,
    Pixels,
    Plane,
    Raster,
    check_size,
    check_totals,
    colormap_of,
    full_scale,
    split_alpha,
)
from vialscope.imaging.tiff.description import PlaneDescription, calibration_of, describe
from vialscope.imaging.tiff.reduced_copies import without_reduced_copies

# What is wrong with a file reaches the user through our own message.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

_MAX_DECODED_BYTES = 4 * 10**9
_MOST_WITH_CHILDREN = 20 * MAX_PAGES  # each page may have a pyramid
_OPAQUE_SHARE = 0.1  # of the pixels that a real alpha channel lets show
_SLIDE_FORMATS = {"svs", "ndpi", "scn", "bif", "qpi", "philips"}
_INVERTED = np.repeat(np.arange(255, -1, -1, dtype=np.uint8)[:, None], 3, axis=1)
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
        raise ImageError("the file is damaged or cut short: it has no pages")
    check_totals(math.ceil(len(stored) / 2))  # each page may have a thumbnail
    _check_complete(tiff, data)
    every = list(itertools.islice(_with_children(stored), _MOST_WITH_CHILDREN + 1))
    if len(every) > _MOST_WITH_CHILDREN:
        check_totals(len(every))
    full = [page for page, is_reduced in every if not is_reduced] or stored
    if stored[0].flags & _SLIDE_FORMATS:  # the rest includes a photograph of the slide's label
        full = [page for page in full if _area(page) == max(map(_area, full))]
    for page in full:
        _check_page(page, len(data))
    check_totals(len(full), sum(map(_area, full)))
    loaders = {page: _plane_loaders(tiff, page, len(stored)) for page in full}
    full = without_reduced_copies({page: loaders[page][0] for page in full})

    described = describe(tiff, max(len(stored), len(loaders[full[0]])))
    # A description counts planes, which can't be told from pages where both are several.
    numbers = {
        page: n for n, page in enumerate(stored) if len(stored) == 1 or len(loaders.get(page, ())) == 1
    }
    pages = []
    for page in full:
        for offset, load in enumerate(loaders[page]):
            description = described.get(numbers[page] + offset) if page in numbers else None
            pages += _pages_of_plane(tiff, page, load, description or PlaneDescription())
    check_totals(len(pages), sum(math.prod(page.size) for page in pages))
    left_out = len(every) - len(full)
    return ImageFile(".tif", pages, (f"reduced copies left out: {left_out}",) if left_out else ())


def _area(page: TiffPage) -> int:
    return page.imagewidth * page.imagelength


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
        raise ImageError("the file is damaged or cut short: some of its pages are missing")


def _check_page(page: TiffPage, file_size: int) -> None:
    check_size(page.imagewidth, page.imagelength, page.imagedepth * math.ceil(page.samplesperpixel / 4))
    if page.compression not in _COMPRESSIONS:
        name = getattr(page.compression, "name", page.compression)
        raise ImageError(f"the file is a TIFF with {name} compression; save it with none, LZW or Deflate")
    if page.photometric not in _COLOUR_CHANNELS:
        name = getattr(page.photometric, "name", page.photometric)
        raise ImageError(f"the file is a TIFF in {name} colour; save it as grey or RGB")
    if page.dtype is None or page.dtype.kind not in "biuf":
        raise ImageError("the file is a TIFF whose pixels are not integers or real numbers")
    if max(page.nbytes, math.prod(page.chunks) * page.dtype.itemsize) > _MAX_DECODED_BYTES:
        raise ImageError(f"the file has a page of over {_MAX_DECODED_BYTES // 10**9} GB, which is the limit")
    if any(at + size > file_size for at, size in zip(page.dataoffsets, page.databytecounts, strict=False)):
        raise ImageError("the file is damaged or cut short: some of its pixels are missing")


def _plane_loaders(tiff: TiffFile, page: TiffPage, stored_pages: int) -> list[Callable[[], Pixels]]:
    """Loaders of (height, width, channel) arrays. One stored page can stand for a whole stack."""

    def plane(pixels: Pixels, depth: int = 0) -> Pixels:
        channels_last = np.moveaxis(pixels.reshape(page.shaped)[:, depth], 0, -1)
        return channels_last.reshape(page.imagelength, page.imagewidth, -1)

    decode = partial(page.asarray, maxworkers=1)
    volume = cache(decode) if page.imagedepth > 1 else decode

    def at_depth(depth: int) -> Pixels:
        return plane(volume(), depth)

    def following(index: int) -> Pixels:
        assert page.dtype is not None
        tiff.filehandle.seek(page.dataoffsets[0] + index * page.nbytes)
        return plane(tiff.filehandle.read_array(tiff.byteorder + page.dtype.char, page.size))

    # ImageJ and MetaMorph describe the first plane only, and write the others straight after it.
    if stored_pages == 1 and (tiff.is_imagej or tiff.is_stk or tiff.is_shaped):
        count = max(tiff.series[0].size // page.size, (tiff.imagej_metadata or {}).get("images", 1))
        if count > 1:
            check_size(page.imagewidth, page.imagelength, count)
            if not page.is_final or page.dataoffsets[0] + count * page.nbytes > tiff.filehandle.size:
                raise ImageError("the file is damaged or cut short: some of its pages are missing")
            return [partial(following, index) for index in range(count)]
    return [partial(at_depth, depth) for depth in range(page.imagedepth)]


def _pages_of_plane(
    tiff: TiffFile, page: TiffPage, load: Callable[[], Pixels], described: PlaneDescription
) -> list[Page]:
    """One page, or one for each channel where the channels are not a colour and its transparency."""
    tag = page.tags.valueof("Orientation", 1)
    make = partial(
        Page,
        (page.imagewidth, page.imagelength),
        orientation=int(tag) if tag in range(1, 9) else 1,
        calibration=described.calibration or calibration_of(tiff, page),
    )
    samples = page.samplesperpixel
    extra = samples - _COLOUR_CHANNELS[page.photometric]
    names = described.names if len(described.names) == samples else (None,) * samples
    if extra == 0 or (extra == 1 and not all(names) and _ends_in_alpha(page, load())):
        name = described.names[0] if len(described.names) == 1 else None
        return [
            make(lambda: _raster(page, load(), described.colormap), plane=described.plane, channel_name=name)
        ]

    def channel(index: int) -> Raster:
        values = _whole_bytes(page, load()[..., index : index + 1])
        return Raster(values, notes=(f"channel {index + 1} of {samples}",))

    plane = described.plane or Plane()
    return [
        make(
            partial(channel, index),
            plane=plane._replace(channel=plane.channel * samples + index),
            channel_name=names[index],
        )
        for index in range(samples)
    ]


def _ends_in_alpha(page: TiffPage, pixels: Pixels) -> bool:
    """Writers call any fourth channel alpha, a fourth stain too."""
    last = pixels[..., -1]
    if last.min() == last.max():
        return page.photometric == PHOTOMETRIC.RGB or bool(last.max() == full_scale(last))
    if not page.extrasamples or page.extrasamples[0] == EXTRASAMPLE.UNSPECIFIED:
        return False
    brightest = pixels[..., :-1].max(axis=2)
    if page.extrasamples[0] == EXTRASAMPLE.ASSOCALPHA and (brightest <= last).all():
        return True
    opaque = last == full_scale(last)
    if np.count_nonzero(opaque) < _OPAQUE_SHARE * np.count_nonzero(last):
        return False
    # A stain can be saturated too. Taken for alpha, it would hide the other stains on their dark ground.
    hidden = brightest[last <= np.median(last[~opaque])]
    floor, ground, peak = np.percentile(hidden, [1, 25, 100])
    return bool(ground >= peak / 2 or ground - floor >= (peak - floor) / 8)


def _raster(page: TiffPage, pixels: Pixels, colormap: Pixels | None) -> Raster:
    size = (page.imagewidth, page.imagelength)
    mode = "CMYK" if page.photometric == PHOTOMETRIC.SEPARATED else "YCbCr"
    if mode == "CMYK" or (page.photometric == PHOTOMETRIC.YCBCR and page.compression not in _JPEG):
        inks = Stretch(0, full_scale(pixels)).apply(pixels[..., : Image.getmodebands(mode)])
        rgb = Image.frombytes(mode, size, inks.tobytes()).convert("RGB")
        return Raster(np.asarray(rgb), notes=(f"converted from {mode}",))
    is_indexed = page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None
    raster = split_alpha(
        pixels.astype(np.uint8) if is_indexed and pixels.itemsize == 1 else _whole_bytes(page, pixels)
    )
    if raster.alpha is not None and page.extrasamples[:1] == (EXTRASAMPLE.ASSOCALPHA,):
        raster = replace(raster, values=_unmultiplied(raster.values, raster.alpha))
    return replace(raster, colormap=_colormap(page, colormap)) if raster.values.shape[2] == 1 else raster


def _colormap(page: TiffPage, described: Pixels | None) -> Pixels | None:
    if described is not None:
        return colormap_of(described)
    if page.colormap is None:
        return _INVERTED if page.photometric == PHOTOMETRIC.MINISWHITE else None
    colours: Pixels = page.colormap.T
    if len(colours) > 256:
        return colours
    return colormap_of(colours >> 8 if colours.max() > 255 else colours)  # some writers leave it at 8 bits


def _unmultiplied(values: Pixels, alpha: Pixels) -> Pixels:
    opacity = alpha[..., None].astype(np.float32) / full_scale(alpha)
    straight = values / np.where(opacity > 0, opacity, 1)
    if values.dtype.kind != "f":
        straight = np.rint(straight.clip(max=full_scale(values)))
    return np.asarray(straight, values.dtype)


def _whole_bytes(page: TiffPage, pixels: Pixels) -> Pixels:
    if isinstance(page.bitspersample, int) and page.bitspersample < 8:
        return Stretch(0, 2**page.bitspersample - 1).apply(pixels)
    return pixels
