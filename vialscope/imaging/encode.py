"""Pixels as a file with no text in it: a PNG or JPEG to look at, or a TIFF to measure."""

import io
import itertools
from collections.abc import Sequence

import numpy as np
from PIL import Image

from vialscope.imaging.pages import Page, Pixels, Raster

_COMPRESSED_FROM_BYTES = 32_000_000


def as_png(pixels: Pixels) -> bytes:
    import imagecodecs

    # One filter and run lengths are several times faster than Pillow's search, and on micrographs smaller.
    options = {"filter": imagecodecs.PNG.FILTER.UP, "strategy": imagecodecs.PNG.STRATEGY.RLE}
    return bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels), level=1, **options))


def as_jpeg(pixels: Pixels) -> bytes:
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "JPEG", quality=92)
    return buffer.getvalue()


def as_tiff(pages: Sequence[Page]) -> bytes:
    """The pages' true values, upright, with their calibration."""
    import tifffile

    rasters = [page.decode() for page in pages]
    is_large = sum(raster.values.nbytes for raster in rasters) > _COMPRESSED_FROM_BYTES
    is_stack = len({(raster.values.dtype, _samples(raster).shape) for raster in rasters}) == 1
    description = _imagej_description(pages if is_stack else pages[:1], is_stack)
    with tifffile.TiffWriter(buffer := io.BytesIO()) as writer:
        for page, raster in zip(pages, rasters, strict=True):
            samples, resolution = _samples(raster), page.calibration.resolution
            has_palette = raster.colormap is not None and samples.ndim == 2 and samples.dtype == np.uint8
            colour = "rgb" if raster.values.shape[2] == 3 else "minisblack"
            writer.write(
                samples,
                photometric="palette" if has_palette else colour,
                planarconfig="contig" if samples.ndim == 3 else None,
                colormap=np.asarray(raster.colormap, np.uint16).T * 257 if has_palette else None,
                extrasamples=None if raster.alpha is None else ["unassalpha"],
                resolution=resolution[::-1] if resolution and page.is_on_its_side else resolution,
                resolutionunit=page.calibration.unit,
                compression="zlib" if is_large else None,
                compressionargs={"level": 1} if is_large else None,
                description=description if page is pages[0] else None,
                metadata=None,
                software=False,
            )
    return buffer.getvalue()


def _samples(raster: Raster) -> Pixels:
    if raster.alpha is not None:
        return np.dstack([raster.values, raster.alpha])
    return raster.values[..., 0] if raster.values.shape[2] == 1 else raster.values


def _imagej_description(pages: Sequence[Page], is_stack: bool) -> str | None:
    """ImageJ's is the form that most programs read a unit, a z step and a stack's axes from."""
    fields = dict(pages[0].calibration.imagej)
    places = [page.plane[1:] for page in pages if page.plane]
    axes = [sorted(set(axis)) for axis in zip(*places, strict=True)]
    if len(places) == len(pages) > 1 and places == list(itertools.product(*axes)):
        counts = zip(("frames", "slices", "channels"), map(len, axes), strict=True)
        fields = {name: count for name, count in counts if count > 1} | {"hyperstack": "true"} | fields
    if not fields:
        return None
    lines = [f"{name}={value}" for name, value in fields.items()]
    return "\n".join(["ImageJ=1.11a", *[f"images={len(pages)}"] * is_stack, *lines, ""])
