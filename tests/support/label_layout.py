"""Finding a figure's labels that overlap or leave the page."""

from itertools import combinations

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text


def text_faults(figure: Figure) -> list[str]:
    """Describe each label that leaves the page or overlaps another; a rotated one by its own outline."""
    outlines = _drawn_text_outlines(figure)
    width, height = figure.bbox.size
    faults = [
        f"{words!r} leaves the page"
        for words, corners in outlines
        if corners.min() < -1 or (corners.max(axis=0) > (width + 1, height + 1)).any()
    ]
    for (first, first_corners), (second, second_corners) in combinations(outlines, 2):
        if _intersect(first_corners, second_corners):
            faults.append(f"{first!r} overlaps {second!r}")
    return faults


def _drawn_text_outlines(figure: Figure) -> list[tuple[str, np.ndarray]]:
    # Axes keep tick labels that they never show; drawing is what clears a label's `stale` flag.
    FigureCanvasAgg(figure).draw()  # type: ignore[no-untyped-call]
    labels = [label for label in figure.findobj(Text) if label.get_visible() and label.get_text().strip()]
    for label in labels:
        label.stale = True
    figure.canvas.draw()
    return [(label.get_text(), _corners(label)) for label in [label for label in labels if not label.stale]]


def _corners(label: Text) -> np.ndarray:
    centre = Text.get_window_extent(label).get_points().mean(axis=0)
    degrees = label.get_rotation()
    label.set_rotation(0)
    half = np.array(Text.get_window_extent(label).size) / 2
    label.set_rotation(degrees)
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    square = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    return np.asarray(centre + (square * half) @ np.array([(cos, sin), (-sin, cos)]))


def _intersect(first: np.ndarray, second: np.ndarray) -> bool:
    """Two rectangles are apart exactly when their shadows are apart along one of their sides."""
    for corners in (first, second):
        for side in (corners[1] - corners[0], corners[2] - corners[1]):
            if (first @ side).max() <= (second @ side).min() or (second @ side).max() <= (first @ side).min():
                return False
    return True
