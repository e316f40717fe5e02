"""pyCirclize plots at an exact place and size, so that other marks can be laid out in pixels."""

from typing import Any

import matplotlib
from matplotlib.figure import Figure

_AXES_RADIUS = 105  # pyCirclize draws to a radius of 100 and leaves this margin


def circos_class() -> Any:
    """Imported late, as it takes seconds, and fenced, as it changes how every figure is saved."""
    with matplotlib.rc_context():
        from pycirclize import Circos
    return Circos


def plot_centred(circos: Any, figure: Figure, radius: float) -> None:
    """Draw in the middle of the figure, with pyCirclize's radius of 100 at `radius` pixels."""
    width, height = (2 * radius * _AXES_RADIUS / 100 / side for side in figure.bbox.size)
    axes = figure.add_axes(((1 - width) / 2, (1 - height) / 2, width, height), projection="polar")
    circos.plotfig(ax=axes)
