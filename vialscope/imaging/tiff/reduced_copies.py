"""Finding the thumbnails and pyramid levels that a writer didn't flag, by their shape and their pixels."""

from collections.abc import Callable, Mapping
from functools import cache, lru_cache

import numpy as np
from PIL import Image
from tifffile import TiffPage

from vialscope.imaging.pages import Pixels, Size

_COARSE_SIZE = (16, 16)
_COPY_CORRELATION = 0.95
_LARGEST_COPY = 0.75  # of the width


def without_reduced_copies(loaders: Mapping[TiffPage, Callable[[], Pixels]]) -> list[TiffPage]:
    if len({page.imagewidth for page in loaders}) == 1:
        return list(loaders)

    @lru_cache(maxsize=8)
    def grey(page: TiffPage) -> Pixels:
        step = max(1, min(page.imagewidth, page.imagelength) // 1024)
        mean: Pixels = loaders[page]()[::step, ::step, :3].mean(axis=2, dtype=np.float32)
        return np.nan_to_num(mean)

    @cache
    def coarse(page: TiffPage) -> Pixels:
        return _resized(grey(page), _COARSE_SIZE, Image.Resampling.BOX)

    @cache
    def is_even_texture(page: TiffPage) -> bool:
        return bool(coarse(page).std() <= grey(page).std() / 4)

    def is_copy(small: TiffPage, large: TiffPage) -> bool:
        return _has_reduced_shape(small, large) and (
            _correlate(coarse(small), coarse(large))
            or (is_even_texture(large) and _is_resampled(grey(small), grey(large)))
        )

    return [page for page in loaders if not any(is_copy(page, other) for other in loaders)]


def _has_reduced_shape(small: TiffPage, large: TiffPage) -> bool:
    scale, rounding = small.imagewidth / large.imagewidth, 1 + large.imagelength / large.imagewidth
    return scale <= _LARGEST_COPY and abs(large.imagelength * scale - small.imagelength) <= rounding


def _is_resampled(small: Pixels, large: Pixels) -> bool:
    """An even texture is blank when coarse, so it is reduced in each way that a writer might have."""
    size, step = (small.shape[1], small.shape[0]), max(1, round(len(large) / len(small)))
    methods = (Image.Resampling.NEAREST, Image.Resampling.BOX, Image.Resampling.BICUBIC)
    reduced = [large[::step, ::step], *(_resized(large, size, method) for method in methods)]
    return any(np.array_equal(small, one) or _correlate(small, one) for one in reduced)


def _resized(grey: Pixels, size: Size, method: Image.Resampling) -> Pixels:
    return np.asarray(Image.fromarray(grey).resize(size, method))


def _correlate(one: Pixels, other: Pixels) -> bool:
    if one.shape != other.shape or not (np.ptp(one) and np.ptp(other)):
        return False
    return bool(abs(np.corrcoef(one.ravel(), other.ravel())[0, 1]) >= _COPY_CORRELATION)
