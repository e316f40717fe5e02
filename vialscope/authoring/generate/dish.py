"""A Petri dish or a culture well, seen from above."""

import numpy as np
from numpy.random import Generator
from PIL.Image import Image

from vialscope.authoring.generate.texture import (
    Colour,
    Pixels,
    distance_from,
    paint,
    smooth_noise,
    soft_step,
    to_photograph,
)

BENCH = (24, 24, 27)
FLOOR_SHARE = 0.47  # the floor's radius, as a share of the image's side


def photograph_dish(rng: Generator, floor: Pixels, surround: Colour = BENCH) -> Image:
    """Cut a square image of the dish's contents to a circle, give it a wall, and light it unevenly."""
    side = floor.shape[-1]
    shape = (side, side)
    beyond = distance_from(shape, side / 2, side / 2) - FLOOR_SHARE * side
    floor *= (
        1 + 0.025 * smooth_noise(rng, shape, side / 2) - 0.12 * soft_step(beyond + 0.012 * side, 0.024 * side)
    )
    paint(floor, surround, soft_step(beyond, 1.5))
    wall = soft_step(0.004 * side - np.abs(beyond - 0.012 * side), 2)
    paint(floor, (135, 138, 142), wall * np.clip(0.6 + 0.2 * smooth_noise(rng, shape, side / 5), 0.2, 1))
    return to_photograph(rng, floor, 2.0)
