"""Bring 16-bit, 32-bit and floating-point values to 8 bits, losing neither a dim image nor sparse signal."""

import bisect
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vialscope.imaging.pages import Pixels

_SAMPLE_PIXELS = 4 * 10**6  # percentiles of a larger page are taken from a grid over it
_STRIP_PIXELS = 4 * 10**6  # bounds the temporary copies
_MID_GREY = 128
_DRAWN_PIXELS = 16  # so many of exactly the highest or lowest value were drawn, or are saturated
_NOISE_SPREAD = 8  # standard deviations; noise alone has 4.7 between its percentiles 1 and 99
_WIDEST_SPARSE = 6  # times the range of the other signal
_TOO_DIM = 0.2  # of the grey levels, for the bulk of a specimen
_BRIGHT_ENOUGH = 0.45


@dataclass(frozen=True)
class Stretch:
    """`low` becomes black and `high` white."""

    low: float
    high: float
    specimen: float | None = None  # the top of the image's bulk, where that is more than noise

    @property
    def softness(self) -> float | None:
        """Where an asinh curve turns from linear to logarithmic, as a share of the range. None is linear."""
        if self.specimen is None or not self.low < self.specimen < self.high:
            return None
        share = (self.specimen - self.low) / (self.high - self.low)
        if share >= _TOO_DIM:
            return None
        choices = [2 ** (-step / 4) for step in range(160)]
        first = bisect.bisect_left(choices[:-1], _BRIGHT_ENOUGH, key=lambda each: float(_curve(share, each)))
        return choices[first]

    def apply(self, pixels: Pixels) -> NDArray[np.uint8]:
        if self.high <= self.low:
            return np.full(pixels.shape, _MID_GREY, np.uint8)
        if pixels.dtype.kind == "u" and pixels.itemsize <= 2:
            return self._levels(np.arange(256**pixels.itemsize))[pixels]
        return np.concatenate([self._levels(strip) for strip in _strips(pixels)])

    def _levels(self, values: Pixels) -> NDArray[np.uint8]:
        with np.errstate(all="ignore"):
            share = (values.astype(np.float64) - self.low) / (self.high - self.low)
        share = np.clip(np.nan_to_num(share), 0, 1)
        if softness := self.softness:
            share = _curve(share, softness)
        levels: NDArray[np.uint8] = np.rint(share * 255).astype(np.uint8)
        return levels


def common_stretch(stretches: Iterable[Stretch]) -> Stretch:
    """One that serves several pages. A blank page has no say, unless all are blank."""
    every = list(stretches)
    varied = [each for each in every if each.high > each.low] or every
    return Stretch(
        min(each.low for each in varied),
        max(each.high for each in varied),
        max((each.specimen for each in varied if each.specimen is not None), default=None),
    )


def extremes(pixels: Pixels) -> tuple[float, float] | None:
    """None where no value is a number."""
    finite = pixels[np.isfinite(pixels)] if pixels.dtype.kind == "f" else pixels
    return (float(finite.min()), float(finite.max())) if finite.size else None


def stretch_for(pixels: Pixels) -> Stretch:
    """From the lowest value to the highest, short of hot pixels, a burnt-in scale bar and empty corners.

    Colours share one range, so their balance is kept.
    """
    least, most = extremes(pixels) or (0, 0)
    step = math.ceil(math.sqrt(pixels.shape[0] * pixels.shape[1] / _SAMPLE_PIXELS))
    grid = pixels[::step, ::step]
    inner = grid[(least < grid) & (grid < most)]
    if not inner.size:
        return Stretch(least, most)
    bottom, top = map(float, np.percentile(inner, [0.1, 99.9], method="nearest"))
    if bottom == top:  # a flat image, whose other level is the nearer extreme
        bottom, top = (least, top) if top - least < most - top else (bottom, most)
    if 2 * bottom - top <= least and most <= 2 * top - bottom:
        return Stretch(least, most)

    darkest, brightest = bottom, top
    for strip in _strips(pixels, overlap=2):
        for run_low, run_high in _run_extremes(strip, least, most):
            darkest, brightest = min(darkest, run_low), max(brightest, run_high)
    spread = brightest - darkest
    low, high = max(least, darkest - spread), min(most, brightest + spread)
    if _is_more_than_noise(grid, inner):
        return Stretch(low, high, top)
    # In sparse signal the strongest band can be as flat as a scale bar. It stays where the others still show.
    if most - darkest <= _WIDEST_SPARSE * spread and brightest - least <= _WIDEST_SPARSE * spread:
        return Stretch(least, most)
    if spread < 2 * (top - bottom) and ((high < pixels) & (pixels < most)).any():
        return Stretch(low, most, top)  # single bright pixels are all there is, so they may be the signal
    return Stretch(low, high)


def dilated(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """By one pixel in each direction. scipy.ndimage is slower at it, and slow to import."""
    tall = mask.copy()
    tall[1:] |= mask[:-1]
    tall[:-1] |= mask[1:]
    wide = tall.copy()
    wide[:, 1:] |= tall[:, :-1]
    wide[:, :-1] |= tall[:, 1:]
    return wide


def _run_extremes(strip: Pixels, least: float, most: float) -> Iterator[tuple[float, float]]:
    """The lowest and highest levels that three pixels in a line reach, as signal does and no defect."""
    usable = (least < strip) & (strip < most)
    for drawn in (strip == least, strip == most):
        if np.count_nonzero(drawn) >= _DRAWN_PIXELS:
            usable &= ~dilated(drawn)  # with the smoothed edges of lettering
    for values, allowed in ((strip, usable), (strip.swapaxes(0, 1), usable.swapaxes(0, 1))):
        if (whole := allowed[:-2] & allowed[1:-1] & allowed[2:]).any():
            first, second, third = values[:-2], values[1:-1], values[2:]
            yield (
                float(np.maximum(np.maximum(first, second), third)[whole].min()),
                float(np.minimum(np.minimum(first, second), third)[whole].max()),
            )


def _is_more_than_noise(grid: Pixels, inner: Pixels) -> bool:
    with np.errstate(invalid="ignore"):
        steps = np.abs(np.diff(grid[::4].astype(np.float64), axis=1))
    steps = steps[np.isfinite(steps)]
    noise = float(np.median(steps)) if steps.size else 0  # within 5% of its standard deviation
    low, high = map(float, np.percentile(inner, [1, 99], method="nearest"))
    return inner.size * 100 >= grid.size and high - low > _NOISE_SPREAD * noise


def _curve(share: Pixels | float, softness: float) -> Pixels:
    return np.asarray(np.arcsinh(share / softness) / math.asinh(1 / softness))


def _strips(pixels: Pixels, overlap: int = 0) -> Iterator[Pixels]:
    rows = max(1, _STRIP_PIXELS // pixels.shape[1])
    return (pixels[top : top + rows + overlap] for top in range(0, len(pixels), rows))
