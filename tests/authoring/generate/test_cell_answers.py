"""Each answer is found again by segmenting the saved image."""

import numpy as np
import pytest
from scipy import ndimage
from skimage.feature import peak_local_max
from skimage.filters import gaussian

from tests.support.generated import CASES, recipe_for, see

pytestmark = pytest.mark.parametrize(("difficulty", "seed"), CASES)


def centres(mask, least_radius):
    """Round objects are peaks of depth: touching ones have a peak each, and debris is too shallow."""
    depth = gaussian(ndimage.distance_transform_edt(mask), 1)
    return peak_local_max(depth, round(least_radius * 1.4), least_radius, exclude_border=False, p_norm=2)


def test_nuclei_in_frame(difficulty, seed):
    seen = see("cell counting", "nuclei_in_frame", difficulty, seed)
    red, _, blue = seen.pixels.transpose(2, 0, 1)
    yellow = red - blue > 100
    top, bottom = np.flatnonzero(yellow.mean(axis=1) > 0.5)[[0, -1]]
    left, right = np.flatnonzero(yellow.mean(axis=0) > 0.5)[[0, -1]]
    blue = np.where(ndimage.binary_dilation(yellow), ndimage.median_filter(blue, 7), blue)
    y, x = centres(blue > 110, 7).T
    # Moving the frame towards the lines that count takes in what crosses them, and drops the rest.
    shift = -12 if seen.stated(r"those that cross its (\w+)") == "top" else 12
    seen.check_number(
        np.sum((top < y - shift) & (y - shift < bottom) & (left < x - shift) & (x - shift < right))
    )


def test_double_positive_cells(difficulty, seed):
    seen = see("cell counting", "double_positive_cells", difficulty, seed)
    corners = [(0, 0), (0, 526), (526, 0) if difficulty == "easy" else (0, 1052)]
    dapi, green, magenta = (seen.pixels[y + 35 : y + 520, x : x + 520].max(axis=2) for y, x in corners)
    nuclei = tuple(centres(dapi > 100, 4).T)
    seen.check_number(np.sum((gaussian(green, 2)[nuclei] > 65) & (gaussian(magenta, 2)[nuclei] > 65)))


def count_in_dish(dish, threshold, least_radius):
    side = len(dish)
    inside = np.hypot(*(np.indices(dish.shape) - side / 2)) < 0.455 * side
    return len(centres(inside & (dish > threshold), least_radius))


def dishes(plane, columns):
    side = plane.shape[1] // columns
    plane = plane[len(plane) % side :]
    return [np.vsplit(column, len(plane) // side) for column in np.hsplit(plane, columns)]


def first_exponent(kind, difficulty, seed):
    # Tesseract can't read superscripts, so the first heading alone is taken from the state.
    return recipe_for("cell counting", kind, difficulty, seed).sample().state.first_exponent


def test_colony_titre(difficulty, seed):
    seen = see("cell counting", "colony_titre", difficulty, seed)
    plates = dishes(seen.pixels[..., 1], 1 if difficulty == "easy" else 3)
    counts = [count_in_dish(plate, 165, 2.4) for (plate,) in plates]
    column = max(index for index, count in enumerate(counts) if count >= 30)
    assert all(count > 250 for count in counts[:column])  # an undercount, as crowded colonies merge
    if difficulty == "easy":
        dilution = int(seen.stated(r"1:([\d,]+)").replace(",", ""))
    else:
        dilution = 10 ** (first_exponent("colony_titre", difficulty, seed) + column)
    seen.check_number(counts[column] * dilution * 1000 / int(seen.stated(r"(\d+) µL")))


def test_plaque_titre(difficulty, seed):
    seen = see("cell counting", "plaque_titre", difficulty, seed)
    wells = dishes(gaussian(seen.pixels[..., 1], 1), 3)
    means = [np.mean([count_in_dish(well, 130, 3.5) for well in column]) for column in wells]
    (column,) = [index for index, mean in enumerate(means) if 10 <= mean <= 60]
    dilution = 10 ** (first_exponent("plaque_titre", difficulty, seed) + column)
    seen.check_number(means[column] * dilution * 1000 / int(seen.stated(r"(\d+) µL")))


def test_confluence(difficulty, seed):
    seen = see("cell counting", "confluence", difficulty, seed)
    texture = gaussian(np.abs(gaussian(seen.pixels, 0.8) - gaussian(seen.pixels, 2)), 2)
    rough = ndimage.binary_closing(np.pad(texture > 1.1, 12, "edge"), iterations=3)
    # The halo and the filters carry texture a few pixels past the cells' edge.
    seen.check_number(100 * ndimage.binary_erosion(rough, iterations=7)[12:-12, 12:-12].mean())
