"""Image files as bytes."""

import io

import numpy as np
import tifffile
from PIL import Image

RAMP = np.tile(np.arange(256, dtype=np.uint8), (8, 1))
COLOURS = np.stack([RAMP, RAMP[:, ::-1], RAMP // 2], axis=-1)
DIM = RAMP.astype(np.uint16) * 2 + 100


def saved(image, kind, **options):
    buffer = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(buffer, kind, **options)
    return buffer.getvalue()


def tiff(pixels, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, pixels, **options)
    return buffer.getvalue()


def tiff_of_pages(*pages, **options):
    buffer = io.BytesIO()
    with tifffile.TiffWriter(buffer) as writer:
        for pixels in pages:
            writer.write(pixels, metadata=None, **options)
    return buffer.getvalue()


def spot(peak, side=64, at=(32, 32), width=8, floor=100):
    """A round 16-bit blob on a flat ground."""
    y, x = np.mgrid[:side, :side]
    return (floor + peak * np.exp(-((x - at[0]) ** 2 + (y - at[1]) ** 2) / (2 * width**2))).astype(np.uint16)
