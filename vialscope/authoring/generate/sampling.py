"""Small steps that samplers share."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.random import Generator

Item = TypeVar("Item")


def pick(rng: Generator, items: Sequence[Item]) -> Item:
    return items[int(rng.integers(len(items)))]


def pick_several(rng: Generator, items: Sequence[Item], count: int) -> list[Item]:
    """Without repeats, in random order."""
    return [items[index] for index in rng.permutation(len(items))[:count]]


def between(rng: Generator, low: int, high: int) -> int:
    """Both ends included."""
    return int(rng.integers(low, high + 1))


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def new_seed(rng: Generator) -> int:
    return int(rng.integers(2**63))


def within_percent(value: float, percent: float) -> tuple[float, float]:
    return round(value * (100 - percent) / 100, 6), round(value * (100 + percent) / 100, 6)


def within_points(percentage: float, points: float) -> tuple[float, float]:
    return round(percentage - points, 1), round(percentage + points, 1)
