"""Drawing helpers that give the same pixels on every machine, whatever its fonts and matplotlibrc."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import combinations
from pathlib import Path

import matplotlib
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image, ImageFont

from vialscope.records import Rectangle

DPI = 100


@contextmanager
def blank_figure(width: int, height: int) -> Iterator[Figure]:
    """A white figure of this many pixels. Draw and call `to_image` inside the block, where defaults hold."""
    with matplotlib.style.context("default"):
        figure = Figure(figsize=(width / DPI, height / DPI), dpi=DPI, facecolor="white")
        FigureCanvasAgg(figure)
        yield figure


def pixel_axes(figure: Figure) -> Axes:
    """Invisible axes whose coordinates are the image's pixels."""
    width, height = figure.bbox.size
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set(xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    return axes


def box_around(x: float, y: float, half_width: float, half_height: float) -> Rectangle:
    return round(x - half_width), round(y - half_height), round(x + half_width), round(y + half_height)


def quarters(box: Rectangle) -> tuple[Rectangle, ...]:
    """For evidence that is spread over a region too large to be enlarged whole."""
    left, top, right, bottom = box
    x, y = (left + right) // 2, (top + bottom) // 2
    return (left, top, x, y), (x, top, right, y), (left, y, x, bottom), (x, y, right, bottom)


def to_image(figure: Figure) -> Image.Image:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()  # type: ignore[no-untyped-call]
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")  # type: ignore[no-untyped-call]


def font_path(bold: bool = False) -> Path:
    """DejaVu Sans as bundled with matplotlib."""
    name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    return Path(matplotlib.get_data_path()) / "fonts" / "ttf" / name


@cache
def font(size: int, bold: bool = False) -> ImageFont.FreeTypeFont:
    """A Pillow font, `size` pixels high."""
    # The basic layout, because the other one depends on a system library being there.
    return ImageFont.truetype(font_path(bold), size, layout_engine=ImageFont.Layout.BASIC)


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
