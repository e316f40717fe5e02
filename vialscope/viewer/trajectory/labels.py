"""Places for the numbers on an image, so that none covers another at any size at which the page draws it."""

import itertools
from collections.abc import Mapping
from typing import TypeVar

from vialscope.records import Rectangle, StoredImage

K = TypeVar("K")

# In CSS pixels, as in the style sheets.
_NARROWEST_IMAGE = 280
_WIDTH, _HEIGHT = 23, 17
_SHIFTS = sorted(
    itertools.product((0, 1, -1, 2, -2, 3, -3), (0, -1, 1, -2, 2, -3, 3)),
    key=lambda shift: shift[0] ** 2 + shift[1] ** 2,
)


def place_labels(image: StoredImage, boxes: Mapping[K, Rectangle]) -> dict[K, tuple[float, float]]:
    """Each label's top left corner, in percent. It stands above its box, or as near to that as is free."""
    scale = _NARROWEST_IMAGE / image.width
    height = image.height * scale
    taken: dict[tuple[int, int], tuple[float, float]] = {}  # a label-sized cell holds one corner at most
    places = {}
    for key, box in boxes.items():
        for across, down in _SHIFTS:
            x = max(0, min(box[0] * scale + across * _WIDTH, _NARROWEST_IMAGE - _WIDTH))
            y = max(0, min(box[1] * scale + (down - 1) * _HEIGHT, height - _HEIGHT))
            column, row = int(x // _WIDTH), int(y // _HEIGHT)
            near = (taken.get((column + i, row + j)) for i in (-1, 0, 1) for j in (-1, 0, 1))
            if not any(
                abs(x - at[0]) < _WIDTH - 0.01 and abs(y - at[1]) < _HEIGHT - 0.01 for at in near if at
            ):
                taken[column, row] = x, y
                places[key] = 100 * x / _NARROWEST_IMAGE, 100 * y / height
                break
    return places
