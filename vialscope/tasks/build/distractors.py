"""The wrong options, drawn so that the options alone say as little as they can about the right one."""

import random

from vialscope.records import Rectangle

OPTIONS = 4
_COUNT_STEP = 20  # options are 1 apart, or a twentieth of a large count
_LAYOUTS = 200
_PLACES = 12  # tried for each box of a layout
_MOST_OVERLAP = 0.5  # IoU; beyond it two options would be the same answer


def near_counts(count: int, rng: random.Random) -> list[int]:
    """Evenly spaced, with the true count at a random rank, so that the middle is no better a guess."""
    step = max(1, count // _COUNT_STEP)
    below = rng.randint(0, min(OPTIONS - 1, count // step))
    return [count + (rank - below) * step for rank in range(OPTIONS) if rank != below]


def shifted_boxes(
    box: Rectangle, size: tuple[int, int], rng: random.Random, *, apart: bool
) -> list[Rectangle] | None:
    """Of the true box's size, clear of it and, if `apart`, of each other. None if they don't fit."""
    width, height = box[2] - box[0], box[3] - box[1]
    last_x, last_y = size[0] - width, size[1] - height
    # Where the top left corner may lie: left of the true box, right of it, above it, below it.
    regions = [
        (0, box[0] - width, 0, last_y),
        (box[2], last_x, 0, last_y),
        (0, last_x, 0, box[1] - height),
        (0, last_x, box[3], last_y),
    ]
    regions = [region for region in regions if region[0] <= region[1] and region[2] <= region[3]]
    areas = [(right - left + 1) * (bottom - top + 1) for left, right, top, bottom in regions]
    for _ in range(_LAYOUTS if regions else 0):
        placed: list[Rectangle] = []
        for left, right, top, bottom in rng.choices(regions, areas, k=_PLACES * OPTIONS):
            x, y = rng.randint(left, right), rng.randint(top, bottom)
            shifted = (x, y, x + width, y + height)
            if all(_overlap(shifted, other) <= (0 if apart else _MOST_OVERLAP) for other in placed):
                placed.append(shifted)
            if len(placed) == OPTIONS - 1:
                return placed
    return None


def _overlap(one: Rectangle, other: Rectangle) -> float:
    """IoU, of two boxes of one size."""
    across = max(0, min(one[2], other[2]) - max(one[0], other[0]))
    down = max(0, min(one[3], other[3]) - max(one[1], other[1]))
    return across * down / (2 * (one[2] - one[0]) * (one[3] - one[1]) - across * down)
