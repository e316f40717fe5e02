"""A task's image in grey, from which any part can be had at any size without touching the rest."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[Any]
Size = tuple[int, int]  # width, height

_SMALLEST_LEVEL = 16
_FAINT_NOISE = 0.05


class Area(NamedTuple):
    """In an original's pixels, not rounded."""

    x: float
    y: float
    width: float
    height: float

    def iou(self, other: "Area") -> float:
        wide = min(self.x + self.width, other.x + other.width) - max(self.x, other.x)
        tall = min(self.y + self.height, other.y + other.height) - max(self.y, other.y)
        shared = max(0, wide) * max(0, tall)
        return shared / (self.width * self.height + other.width * other.height - shared)

    def part(self, left: float, top: float, right: float, bottom: float) -> "Area":
        """The edges are fractions of this area, and may lie outside it."""
        x, y = self.x + left * self.width, self.y + top * self.height
        return Area(x, y, (right - left) * self.width, (bottom - top) * self.height)


class ImagePyramid:
    def __init__(self, image: Image.Image) -> None:
        self.width, self.height = image.size
        self._levels: list[Pixels] = [np.asarray(image.convert("L"))]
        while min(self._levels[-1].shape) >= 2 * _SMALLEST_LEVEL:
            # Floats from here on, or the faint detail of a dark field would be rounded away.
            self._levels.append(_halved(self._levels[-1]))

    @cached_property
    def _black(self) -> float:
        return float(np.percentile(self._levels[min(2, len(self._levels) - 1)], 1))

    def reduced(self, factor: float) -> Pixels:
        """The whole image. Faint noise keeps correlation with a flat part from dividing by zero."""
        size = max(1, round(self.width / factor)), max(1, round(self.height / factor))
        level = self._levels[self._level_for(factor)]
        small = cv2.resize(level.astype(np.float32, copy=False), size, interpolation=cv2.INTER_AREA)
        small = compress_tones(small, self._black)
        noise = np.random.default_rng(0).random(small.shape, np.float32)
        return np.asarray(small - small.mean() + (noise - 0.5) * _FAINT_NOISE, np.float32)

    def cut(self, area: Area, size: Size) -> Pixels:
        """Beyond the image, its edge is repeated."""
        level = self._levels[self._level_for(min(area.width / size[0], area.height / size[1]))]
        rows, columns = level.shape
        x, width = (value * columns / self.width for value in (area.x, area.width))
        y, height = (value * rows / self.height for value in (area.y, area.height))
        left, top = min(max(0, int(x) - 2), columns - 1), min(max(0, int(y) - 2), rows - 1)
        near = level[top : max(top + 1, int(y + height) + 3), left : max(left + 1, int(x + width) + 3)]
        # Sampled at least as finely as the level, and then averaged, so that nothing aliases.
        fine = [
            side * min(8, math.ceil(span / side - 0.05) or 1)
            for side, span in zip(size, (width, height), strict=True)
        ]
        step_x, step_y = width / fine[0], height / fine[1]
        to_level = np.array(
            [[step_x, 0, x - left + (step_x - 1) / 2], [0, step_y, y - top + (step_y - 1) / 2]]
        )
        sampled = cv2.warpAffine(
            near.astype(np.float32),
            to_level,
            fine,
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return cv2.resize(sampled, size, interpolation=cv2.INTER_AREA)

    @property
    def whole(self) -> Area:
        return Area(0, 0, self.width, self.height)

    def _level_for(self, factor: float) -> int:
        return min(len(self._levels) - 1, int(math.log2(max(1, factor))))


def compress_tones(pixels: Pixels, middle: float) -> Pixels:
    """Tones far from the middle are drawn in, so that a few bright spots don't outweigh all else."""
    offset = pixels - np.float32(middle)
    return np.asarray(offset / np.sqrt(np.abs(offset) + 2), np.float32)


def size_within(area: Area, side: float) -> Size:
    """Of the area's shape, with about `side` squared pixels."""
    factor = side / math.sqrt(area.width * area.height)
    return max(4, round(area.width * factor)), max(4, round(area.height * factor))


def _halved(pixels: Pixels) -> Pixels:
    size = pixels.shape[1] // 2, pixels.shape[0] // 2
    return cv2.resize(pixels.astype(np.float32, copy=False), size, interpolation=cv2.INTER_AREA)
