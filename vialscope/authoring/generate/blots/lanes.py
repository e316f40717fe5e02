"""Lanes of bands, and the signal that an imager with a linear response would record from them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from vialscope.authoring.generate.kind import Difficulty
from vialscope.authoring.generate.texture import Pixels, distance_from, smooth_noise

PITCH = 84
_HALF_WIDTH = 31
_PEAK = 0.78  # of an amount of 1, so that nothing saturates


@dataclass(frozen=True)
class Band:
    size: float
    amount: float  # up to 1; the band's summed signal is proportional to it
    diffusion: float = 1.0  # how many times thicker, and so fainter, it is than a sharp band


@dataclass(frozen=True)
class Lane:
    label: str
    bands: tuple[Band, ...]


@dataclass(frozen=True)
class Flaws:
    smile: float  # how much less far the outer lanes run, as a share; below expert, sizes stay within 6%
    smear: float
    blotches: float
    specks: int


FLAWS: dict[Difficulty, Flaws] = {
    "easy": Flaws(smile=0.006, smear=0.012, blotches=0.008, specks=2),
    "medium": Flaws(smile=0.016, smear=0.03, blotches=0.016, specks=6),
    "hard": Flaws(smile=0.024, smear=0.05, blotches=0.025, specks=14),
    "expert": Flaws(smile=0.07, smear=0.03, blotches=0.017, specks=40),
}


def lane_middle(index: int) -> float:
    return (index + 0.5) * PITCH + 8


def smiling(row: float, x: Pixels | float, width: int, flaws: Flaws) -> Pixels:
    return np.asarray(row * (1 - flaws.smile * (2 * x / width - 1) ** 2), np.float32)


def expose(
    rng: Generator,
    lanes: Sequence[Lane],
    height: int,
    row_of: Callable[[float], float],
    thickness: float,
    flaws: Flaws,
) -> Pixels:
    """Signal from 0 to about 1. `thickness` is the standard deviation of the fullest band, in pixels."""
    width = len(lanes) * PITCH + 16
    signal = flaws.blotches * (
        2 + smooth_noise(rng, (height, width), 150) + 0.35 * smooth_noise(rng, (height, width), 28)
    )
    rows = np.arange(height, dtype=np.float32)[:, None]
    for index, lane in enumerate(lanes):
        middle = round(lane_middle(index))
        across = np.arange(-PITCH // 2, PITCH // 2, dtype=np.float32) / _HALF_WIDTH
        profile = np.exp(-(across**10)) * (1 + 0.12 * across**2 + 0.05 * smooth_noise(rng, (1, PITCH), 14)[0])
        profile *= 1.9 * _HALF_WIDTH / profile.sum()
        # Bands of one lane share the shape that its well gave them.
        warp = rng.uniform(-1.2, 1.2) * across - rng.uniform(0.5, 2.5) * (across**2 - 0.3)
        warp += 0.35 * smooth_noise(rng, (1, PITCH), 16)[0]
        trace = np.zeros((height, PITCH), np.float32)
        for band in lane.bands:
            below = rows - smiling(row_of(band.size), middle + across * _HALF_WIDTH, width, flaws) - warp
            # A fuller band is both darker and thicker.
            spread = thickness * band.diffusion * band.amount**0.25 * (1 - 0.2 * np.minimum(across**6, 1))
            peak = _PEAK * band.amount**0.75 / band.diffusion
            trace += peak * np.exp(-0.5 * np.minimum((below / spread) ** 2, 60))
            trailing = np.exp(-np.abs(below) / np.where(below > 0, 9 * thickness, 3 * thickness))
            trace += 1.6 * flaws.smear * band.amount * trailing
        haze = flaws.smear * rng.uniform(0.2, 0.8) * (1 + 0.3 * smooth_noise(rng, (height, 1), 90))
        signal[:, middle - PITCH // 2 : middle + PITCH // 2] += (trace + haze) * profile
    for _ in range(math.ceil(flaws.specks * height / 600)):
        top, left = rng.integers(0, (height - 9, width - 9))
        speck = np.exp(-((distance_from((9, 9), 4, 4) / rng.uniform(0.9, 1.9)) ** 2))
        signal[top : top + 9, left : left + 9] += rng.uniform(0.15, 0.5) * speck
    return signal
