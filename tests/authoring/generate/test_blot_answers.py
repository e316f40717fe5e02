"""Each answer is found again by densitometry of the saved image, with sizes from its ladder read by OCR."""

import re

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d, grey_opening
from scipy.signal import find_peaks

from tests.support.generated import CASES, read_lines, see
from vialscope.authoring.generate.blots.drawing import GEL_HEIGHT, LEFT, STRIP_GAP, STRIP_HEIGHT, TOP
from vialscope.authoring.generate.blots.lanes import PITCH, lane_middle

pytestmark = pytest.mark.parametrize(("difficulty", "seed"), CASES)


def traces(seen, top, height):
    """Each lane's signal from top to bottom, less a rolling background."""
    frame_right = np.flatnonzero(seen.pixels[top - 1] < 100)[-1]
    image = seen.pixels[top : top + height]
    signal = image if np.median(image[:, LEFT:frame_right]) < 128 else 255 - image
    middles = [LEFT + round(lane_middle(lane)) for lane in range((frame_right - LEFT) // PITCH)]
    raw = [gaussian_filter1d(signal[:, x - 24 : x + 24].mean(axis=1), 1) for x in middles]
    return [trace - grey_opening(trace, 55) for trace in raw]


def read_gel(seen):
    """For each sample lane, its bands as {size: summed signal}."""
    lanes = traces(seen, TOP, GEL_HEIGHT)
    rows = [[row for row in find_peaks(lane, prominence=13)[0] if row > 50] for lane in lanes]
    boxes = [(10, TOP + row - 12, LEFT - 13, TOP + row + 12) for row in rows[0]]
    any_marker = "|".join(re.escape(f"{size:g}") for size in seen.recipe.sample().state.ladder.sizes)
    sizes = np.array(read_lines(seen.image, boxes, any_marker), float)
    return [
        {np.exp(np.interp(row, rows[0], np.log(sizes))): lane[row - 13 : row + 14].sum() for row in found}
        for lane, found in zip(lanes[1:-1], rows[1:-1], strict=True)
    ]


def signal_near(bands, size):
    return sum(signal for found, signal in bands.items() if abs(np.log(found / size)) < 0.12)


def normalised(seen):
    tops = (TOP, TOP + STRIP_HEIGHT + STRIP_GAP)
    target, control = (np.array(traces(seen, top, STRIP_HEIGHT))[:, 28:68].sum(axis=1) for top in tops)
    return target / control


def test_specific_band_size(difficulty, seed):
    seen = see("blotting", "specific_band_size", difficulty, seed)
    lanes = read_gel(seen)
    fullest = max(lanes, key=lambda bands: (len(bands), sum(bands.values())))
    signals = {size: [signal_near(bands, size) for bands in lanes] for size in fullest}
    (lost,) = [size for size, each in signals.items() if min(each) < 0.35 * max(each)]
    seen.check_number(lost, share_of_range=0.7)


def test_lane_ranking(difficulty, seed):
    seen = see("blotting", "lane_ranking", difficulty, seed)
    lanes, size = read_gel(seen), int(seen.stated(r"(\d+) kDa"))
    asked = re.findall(r"\d+", seen.stated("Rank lanes (.*?) by"))
    signals = {lane: signal_near(lanes[int(lane) - 1], size) for lane in asked}
    assert " > ".join(sorted(signals, key=signals.get, reverse=True)) == seen.task["answer"]
    ascending = np.sort(list(signals.values()))
    assert min(ascending[1:] / ascending[:-1]) > 1.3


def test_plasmid_size(difficulty, seed):
    seen = see("blotting", "plasmid_size_from_gel", difficulty, seed)
    seen.check_number(sum(read_gel(seen)[int(seen.stated(r"lane (\d+)")) - 1]), share_of_range=0.7)


def test_colony_screen(difficulty, seed):
    seen = see("blotting", "colony_pcr_screen", difficulty, seed)
    product = sum(map(int, re.findall(r"(\d+) bp", seen.question)))
    seen.check_set(lane for lane, bands in enumerate(read_gel(seen), 1) if signal_near(bands, product))


def test_normalised_peak(difficulty, seed):
    seen = see("blotting", "normalised_peak_lane", difficulty, seed)
    ratios = normalised(seen)
    seen.check_number(ratios.argmax() + 1)
    assert ratios.max() > 1.35 * np.sort(ratios)[-2]


def test_fold_change(difficulty, seed):
    seen = see("blotting", "normalised_fold_change", difficulty, seed)
    ratios = normalised(seen)
    seen.check_number(ratios[int(seen.stated(r"in lane (\d+)")) - 1] / ratios[0])
