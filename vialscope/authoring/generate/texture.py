"""What makes a drawing look photographed: uneven light, grain and soft edges."""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[np.floating[Any]]
Colour = tuple[float, float, float]


def smooth_noise(rng: Generator, shape: tuple[int, ...], size: float) -> Pixels:
    """Smooth noise with a spread near 1, in patches about `size` pixels across."""
    coarse = rng.standard_normal((int(shape[0] / size) + 2, int(shape[1] / size) + 2), dtype=np.float32)
    return np.asarray(Image.fromarray(coarse).resize((shape[1], shape[0]), Image.Resampling.BICUBIC))


def distance_from(shape: tuple[int, ...], x: float, y: float) -> Pixels:
    rows, columns = np.arange(shape[0], dtype=np.float32), np.arange(shape[1], dtype=np.float32)
    return np.asarray(np.sqrt((rows[:, None] - float(y)) ** 2 + (columns - float(x)) ** 2))


def soft_step(depth: Pixels, width: float) -> Pixels:
    """0 where `depth` is negative and 1 where it is positive, blended over `width`."""
    return np.clip(depth / float(width) + 0.5, 0, 1)


def filled(shape: tuple[int, ...], colour: Colour) -> Pixels:
    """An image as three planes, which numpy blends several times faster than interleaved colours."""
    return np.ones((3, *shape), np.float32) * np.array(colour, np.float32)[:, None, None]


def paint(planes: Pixels, colour: Colour, opacity: Pixels) -> None:
    for plane, level in zip(planes, colour, strict=True):
        plane += (float(level) - plane) * opacity


def to_photograph(rng: Generator, levels: Pixels, grain: float) -> Image.Image:
    """Add sensor noise to grey levels, or to three planes of them, and round to 8 bits."""
    noisy = levels + grain * rng.standard_normal(levels.shape[-2:], dtype=np.float32)
    rounded = np.clip(noisy + 0.5, 0, 255).astype(np.uint8)
    if rounded.ndim == 2:
        return Image.fromarray(rounded)
    return Image.merge("RGB", [Image.fromarray(plane) for plane in rounded])
