"""Round things to count: where they lie, and their relief."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from skimage.draw import bezier_curve
from skimage.filters import gaussian

from vialscope.authoring.generate.sampling import pick
from vialscope.authoring.generate.texture import Pixels

# Centre distances, in summed radii. A touching pair keeps a clear waist; all others keep a clear gap.
_TOUCHING = 0.96
_APART = 1.3
FRAME_LINES = ("top", "left", "bottom", "right")


@dataclass(frozen=True)
class Blob:
    x: float
    y: float
    radius: float
    strength: float = 1.0


def pick_counted_lines(rng: Generator) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The two lines of a counting frame whose cells count, and the two whose cells don't."""
    return pick(rng, [(FRAME_LINES[:2], FRAME_LINES[2:]), (FRAME_LINES[2:], FRAME_LINES[:2])])


def scatter(
    rng: Generator,
    count: int,
    side: int,
    radii: tuple[float, float],
    allowed: Callable[[Blob], bool],
    touching: float = 0.0,
    avoid: Sequence[Blob] = (),
) -> list[Blob]:
    """Exactly `count` blobs, about the share `touching` of them against an earlier one, none hidden."""
    placed: list[Blob] = []
    taken = [(blob.x, blob.y, blob.radius) for blob in avoid]
    while len(placed) < count:
        wants_partner = bool(placed) and rng.random() < touching
        for attempt in range(100_000):
            partner = pick(rng, placed) if wants_partner and attempt < 30 else None
            blob = _propose(rng, side, radii, partner)
            if allowed(blob) and _neighbours(blob, taken) == (partner is not None):
                break
        else:
            raise ValueError(f"no room for {count} blobs")
        placed.append(blob)
        taken.append((blob.x, blob.y, blob.radius))
    return placed


def _propose(rng: Generator, side: int, radii: tuple[float, float], partner: Blob | None) -> Blob:
    radius, strength = rng.uniform(*radii), rng.uniform(0.7, 1)
    if partner is None:
        return Blob(rng.uniform(0, side), rng.uniform(0, side), radius, strength)
    reach, angle = _TOUCHING * (radius + partner.radius), rng.uniform(0, math.tau)
    return Blob(partner.x + reach * math.cos(angle), partner.y + reach * math.sin(angle), radius, strength)


def _neighbours(blob: Blob, taken: list[tuple[float, float, float]]) -> int:
    return sum(math.hypot(x - blob.x, y - blob.y) < _APART * (r + blob.radius) + 2 for x, y, r in taken)


def relief(rng: Generator, side: int, blobs: Sequence[Blob], irregular: float, edge: float) -> Pixels:
    """Each blob's strength, fading to nothing over the outer share `edge` of its radius."""
    heights = np.zeros((side, side), np.float32)
    for blob in blobs:
        reach = blob.radius * (1 + 2 * irregular) + 2
        top, left = max(0, int(blob.y - reach)), max(0, int(blob.x - reach))
        patch = heights[top : int(blob.y + reach) + 1, left : int(blob.x + reach) + 1]
        down = np.arange(top, top + patch.shape[0])[:, None] - blob.y
        across = np.arange(left, left + patch.shape[1]) - blob.x
        outline: float | Pixels = blob.radius
        if irregular:
            angle = np.arctan2(down, across) + rng.uniform(0, math.tau)
            lobes = rng.uniform(0.4, 1) * np.cos(2 * angle) + 0.25 * np.cos(3 * angle + rng.uniform(0, 6))
            outline = blob.radius * (1 + irregular * lobes)
        depth = np.clip((1 - np.hypot(down, across) / outline) / edge, 0, 1)
        np.maximum(patch, blob.strength * depth * (2 - depth), out=patch)
    return heights


def fibres(rng: Generator, side: int, count: int) -> Pixels:
    """Thin curled lint."""
    lint = np.zeros((side, side), np.float32)
    for _ in range(count):
        patch = np.zeros((60, 60), np.float32)
        start, bend, end = rng.integers(5, 55, 3)
        patch[bezier_curve(5, start, 30, bend, 54, end, 1)] = 1
        top, left = rng.integers(side // 5, side * 4 // 5 - 60, 2)
        lint[top : top + 60, left : left + 60] += np.rot90(gaussian(patch, 0.7), int(rng.integers(4)))
    return lint
