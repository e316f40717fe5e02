"""Each answer is found again from the saved image: percentages by OCR, and peaks from the outlines."""

import re

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks

from tests.support.generated import CASES, read_lines, see
from tests.support.label_layout import text_faults
from vialscope.authoring.generate.canvas import blank_figure
from vialscope.authoring.generate.flow import drawing

pytestmark = pytest.mark.parametrize(("difficulty", "seed"), CASES)


def read_gates(kind, difficulty, seed):
    """The task, and {(plot title, gate name): percentage}. The figure tells only where each label lies."""
    seen = see("flow cytometry", kind, difficulty, seed)
    layout = seen.recipe.sample().state
    boxes = {}
    with blank_figure(*drawing.layout_size(layout)) as figure:
        drawing.plot_layout(figure, layout)
        assert text_faults(figure) == []
        for axes, plot in zip(figure.axes, layout.plots, strict=True):
            for label in axes.texts:
                if "\n" in label.get_text():
                    left, bottom, right, top = label.get_window_extent().extents
                    rows = seen.image.height - (bottom + top) / 2, seen.image.height - bottom
                    boxes[plot.title, label.get_text().split("\n")[0]] = (
                        left - 1,
                        rows[0],
                        right + 1,
                        rows[1],
                    )
    percentages = map(float, read_lines(seen.image, list(boxes.values()), r"\d\.\d\d|\d\d\.\d\d?"))
    return seen, layout, dict(zip(boxes, percentages, strict=True))


def test_gating_yield(difficulty, seed):
    seen, _, gates = read_gates("gating_yield", difficulty, seed)
    events = int(seen.stated(r"([\d,]+) events in all").replace(",", ""))
    population = seen.stated('gate "(.*)"')
    while population != "All events":
        ((parent, _),) = [key for key in gates if key[1] == population]
        events, population = events * gates[parent, population] / 100, parent
    seen.check_number(events, share_of_range=0.6)


def test_fmo_correction(difficulty, seed):
    seen, layout, gates = read_gates("fmo_correction", difficulty, seed)
    marker = seen.stated(r"(\S+)-positive")
    positive = ("Q2", "Q3") if layout.plots[0].x_label.startswith(marker) else ("Q1", "Q2")

    def corrected(condition):
        return sum(
            gates[f"{condition}Full stain", q] - gates[f"{condition}{marker} FMO", q] for q in positive
        )

    hard = difficulty == "hard"
    seen.check_number(corrected("Stimulated: ") - corrected("Resting: ") if hard else corrected(""))
    uncorrected = sum(
        gates[title, q] * (-1 if "Resting" in title else 1)
        for title, q in gates
        if q in positive and "Full" in title
    )
    assert uncorrected > seen.task["upper"]


def peaks(seen, row):
    """{fluorescence: height} for one histogram, with the axis read from its grey decade lines."""
    left, top = drawing.HISTOGRAM_LEFT + 3, 20 + row * drawing.HISTOGRAM_ROW
    columns = slice(left, left + drawing.HISTOGRAM_WIDTH - 6)
    decades = find_peaks(255 - seen.pixels[26, columns, 0], height=10)[0]
    band = seen.pixels[top + 4 : top + drawing.HISTOGRAM_ROW - 2, columns]
    heights = gaussian_filter1d((band.min(axis=2) < 200).sum(axis=0).astype(float), 4)
    found = find_peaks(heights, prominence=6)[0]
    per_decade = decades[-1] - decades[-2]
    return {10 ** (5 + (x - decades[-1]) / per_decade): heights[x] for x in found}


def test_dye_dilution(difficulty, seed):
    seen = see("flow cytometry", "dye_dilution_divisions", difficulty, seed)
    (undivided,) = peaks(seen, 0)
    culture = peaks(seen, int(seen.stated(r"Culture (\d)")))
    seen.check_number(round(np.log2(undivided / max(culture, key=culture.get))))
    second, tallest = sorted(culture.values())[-2:]
    assert tallest > 1.2 * second


def test_brightness_ratio(difficulty, seed):
    seen = see("flow cytometry", "peak_brightness_ratio", difficulty, seed)
    brighter, dimmer = (max(peaks(seen, int(row))) for row in re.findall(r"Clone (\d)", seen.question))
    seen.check_number(brighter / dimmer, share_of_range=0.7)
    histograms = seen.recipe.sample().state
    with blank_figure(*drawing.histograms_size(histograms)) as figure:
        drawing.plot_histograms(figure, histograms)
        assert text_faults(figure) == []
