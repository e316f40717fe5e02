"""Scaling an image into bounds on its sides, its area and its bytes."""

import bisect
import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from vialscope.imaging.encode import as_jpeg, as_png
from vialscope.imaging.pages import Pixels, Size, grey_if_colourless

_UNBOUNDED = 10**12
_WORTH_A_CHECK_FOR_GREY = 1_000_000
_SAMPLE_ROWS, _SAMPLE_BANDS = 16, 8


@dataclass(frozen=True)
class Bounds:
    max_side: int = _UNBOUNDED
    max_short_side: int = _UNBOUNDED
    max_pixels: int = _UNBOUNDED  # with each side rounded up to whole patches
    patch: int = 1
    min_side: int = 1
    min_pixels: int = 1
    max_bytes: int = _UNBOUNDED
    enlarge_to: int = 0  # a long side to come near by a whole factor, as far as the other bounds allow

    def size_for(self, size: Size) -> Size:
        """The nearest size of the same shape that is within them."""
        width, height = size
        growth = max(self.min_side / min(size), math.sqrt(self.min_pixels / (width * height)))
        growth = max(growth, self.enlarge_to // max(size))
        if growth > 1:
            size = (width * math.ceil(growth), height * math.ceil(growth))
        if self._allows(size):
            return size
        sides = range(1, max(size))
        fitting = bisect.bisect_left(sides, True, key=lambda side: not self._allows(self._scaled(size, side)))
        return self._scaled(size, max(1, fitting))

    def _scaled(self, size: Size, long_side: int) -> Size:
        width, height = (max(self.min_side, round(side * long_side / max(size))) for side in size)
        return width, height

    def _allows(self, size: Size) -> bool:
        patches = math.ceil(size[0] / self.patch) * math.ceil(size[1] / self.patch)
        is_small_enough = patches == 1 or patches * self.patch**2 <= self.max_pixels
        return is_small_enough and max(size) <= self.max_side and min(size) <= self.max_short_side


def encode_within(pixels: Pixels, bounds: Bounds, *, lossy: bool = False) -> tuple[bytes, Size]:
    """A PNG, or with `lossy` a JPEG, as large as the bounds allow, and its size."""
    encode = as_jpeg if lossy else as_png
    # Gels and micrographs are often grey saved as colour, which is three times the work to scale.
    if pixels.ndim == 3 and pixels.nbytes > _WORTH_A_CHECK_FOR_GREY:
        pixels = grey_if_colourless(pixels)
    pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    size = bounds.size_for((pixels.shape[1], pixels.shape[0]))
    scaled = _resized(pixels, size)
    # Encoding is the slow part, so a few bands tell first whether the whole would be too many bytes.
    if len(scaled) > 4 * _SAMPLE_ROWS * _SAMPLE_BANDS and scaled.nbytes > bounds.max_bytes:
        tops = np.linspace(0, len(scaled) - _SAMPLE_ROWS, _SAMPLE_BANDS, dtype=int)
        sample = np.concatenate([scaled[top : top + _SAMPLE_ROWS] for top in tops])
        if (excess := len(encode(sample)) * len(scaled) / len(sample) / bounds.max_bytes) > 1.1:
            scaled = _resized(pixels, size := _shrunk(size, excess))
    while len(data := encode(scaled)) > bounds.max_bytes and size != (1, 1):
        scaled = _resized(pixels, size := _shrunk(size, len(data) / bounds.max_bytes))
    return data, size


def _shrunk(size: Size, excess: float) -> Size:
    width, height = (max(1, int(side * 0.97 / math.sqrt(excess))) for side in size)
    return width, height


def _resized(pixels: Pixels, size: Size) -> Pixels:
    if size == (pixels.shape[1], pixels.shape[0]):
        return pixels
    if pixels.ndim == 3:  # as fast as all at once, where Pillow would copy the image at four bytes a pixel
        return np.dstack([_resized(channel, size) for channel in np.moveaxis(pixels, 2, 0)])
    # Repeating pixels invents no detail and adds few bytes, but only a whole factor repeats them evenly.
    repeats = size[0] % pixels.shape[1] == 0 and size[1] % pixels.shape[0] == 0
    # Hamming shrinks in half the time of Lanczos, and draws no halo beside a sharp band.
    smooth = Image.Resampling.HAMMING if size[0] < pixels.shape[1] else Image.Resampling.LANCZOS
    method = Image.Resampling.NEAREST if repeats else smooth
    return np.asarray(Image.fromarray(pixels).resize(size, method, reducing_gap=3))
