"""Drawing helpers that give the same pixels on every machine, whatever its fonts and matplotlibrc."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import matplotlib
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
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
