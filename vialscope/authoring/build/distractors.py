"""The wrong options, drawn so that the options alone say as little as they can about the right one."""

import math
import random
from collections import Counter
from collections.abc import Sequence

from vialscope.records import Rectangle

OPTIONS = 4
_COUNT_STEP = 20  # options are 1 apart, or a twentieth of a large count
_LAYOUTS = 200
_PLACES = 12  # tried for each box of a layout
_EDGE = 2  # pixels; a box this near the edge was cut off by it, which a random one seldom is
_MOST_SHARE = 0.3  # of a class's questions, that a guess by nearness to the centre may get right

Ranks = tuple[int, int]  # of the right box: by nearness to the image's centre, and to the other options
Layouts = dict[Ranks, list[Rectangle]]


def near_counts(count: int, rng: random.Random) -> list[int]:
    """Evenly spaced, with the true count at a random rank, so that the middle is no better a guess."""
    step = max(1, count // _COUNT_STEP)
    below = rng.randint(0, min(OPTIONS - 1, count // step))
    return [count + (rank - below) * step for rank in range(OPTIONS) if rank != below]


def box_layouts(box: Rectangle, size: tuple[int, int], rng: random.Random) -> Layouts:
    """Boxes of the true one's size, clear of it and of each other, and at the image's edge if it is."""
    width, height = box[2] - box[0], box[3] - box[1]
    gap = _gap(box, size)
    at_edge = gap <= _EDGE
    margin = gap if at_edge else _EDGE + 1
    last_x, last_y = size[0] - width - margin, size[1] - height - margin
    # Where the top left corner may lie: left of the true box, right of it, above it, below it.
    regions = [
        (margin, box[0] - width, margin, last_y),
        (box[2], last_x, margin, last_y),
        (margin, last_x, margin, box[1] - height),
        (margin, last_x, box[3], last_y),
    ]
    regions = [region for region in regions if region[0] <= region[1] and region[2] <= region[3]]
    areas = [(right - left + 1) * (bottom - top + 1) for left, right, top, bottom in regions]
    layouts: Layouts = {}
    for _ in range(_LAYOUTS if regions else 0):
        wrong: list[Rectangle] = []
        for left, right, top, bottom in rng.choices(regions, areas, k=_PLACES * OPTIONS):
            x, y = rng.randint(left, right), rng.randint(top, bottom)
            if at_edge:
                x, y = rng.choice([(margin, y), (last_x, y), (x, margin), (x, last_y)])
            shifted = (x, y, x + width, y + height)
            if not any(_overlap(shifted, other) for other in (box, *wrong)):
                wrong.append(shifted)
            if len(wrong) == OPTIONS - 1:
                layouts.setdefault(_ranks(box, wrong, size), wrong)
                break
    return layouts


def assign_layouts(questions: Sequence[Layouts], rng: random.Random) -> dict[int, list[Rectangle]]:
    """One layout for each question, by its index, such that the right box takes every rank about as often.

    Objects tend to be photographed in the middle. A question that only adds to a surplus gets none.
    """
    central: Counter[int] = Counter()
    between: Counter[int] = Counter()
    assigned: dict[int, Ranks] = {}
    shuffled = rng.sample(range(len(questions)), len(questions))
    for index in sorted(shuffled, key=lambda index: len(questions[index])):
        if possible := rng.sample(sorted(questions[index]), len(questions[index])):
            assigned[index] = min(possible, key=lambda ranks: (central[ranks[0]], between[ranks[1]]))
            central[assigned[index][0]] += 1
            between[assigned[index][1]] += 1
    while assigned and (fullest := central.most_common(1)[0])[1] > math.ceil(_MOST_SHARE * len(assigned)):
        del assigned[next(index for index, ranks in assigned.items() if ranks[0] == fullest[0])]
        central[fullest[0]] -= 1
    return {index: questions[index][ranks] for index, ranks in assigned.items()}


def _ranks(box: Rectangle, wrong: list[Rectangle], size: tuple[int, int]) -> Ranks:
    options = (box, *wrong)
    off_centre = [math.dist((x1 + x2, y1 + y2), size) for x1, y1, x2, y2 in options]
    apart = [sum(math.dist(one, other) for other in options) for one in options]
    return sorted(off_centre).index(off_centre[0]), sorted(apart).index(apart[0])


def _gap(box: Rectangle, size: tuple[int, int]) -> int:
    return min(box[0], box[1], size[0] - box[2], size[1] - box[3])


def _overlap(one: Rectangle, other: Rectangle) -> bool:
    return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]
