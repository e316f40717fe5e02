"""Maps of large natural plasmids in the manner of CGView: a ring for each strand, and one for each enzyme."""

import math
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from numpy.typing import ArrayLike, NDArray
from PIL.Image import Image

from vialscope.authoring.generate.canvas import blank_figure, pixel_axes, to_image

SIDE = 3400
GENE_RADII = {True: 1565, False: 1520}  # by whether the gene runs clockwise
ENZYME_RADII = (1460, 1400, 1340, 1280, 1220, 1160)
_RULER_RADIUS = 1605
_ENZYME_COLOURS = ("#c1272d", "#0050a0", "#00804a", "#7b3294", "#b35900", "#222222")
FUNCTIONS = {
    "conjugation": "#8ecae6",
    "replication and stability": "#ffd84d",
    "resistance": "#f4867a",
    "mobile element": "#9bd68c",
    "hypothetical": "#c9b8e0",
}


@dataclass(frozen=True)
class Gene:
    start: int
    end: int
    clockwise: bool
    function: str


@dataclass(frozen=True)
class RestrictionSite:
    position: int
    methylated: bool


@dataclass(frozen=True)
class LargePlasmid:
    name: str
    length: int
    genes: tuple[Gene, ...]
    sites: dict[str, list[RestrictionSite]]  # by enzyme, from the outermost ring

    def points(self, positions: ArrayLike, radii: ArrayLike) -> NDArray[np.float64]:
        angles = math.tau * np.asarray(positions, float) / self.length
        return np.asarray(SIDE / 2 + np.stack([np.sin(angles) * radii, -np.cos(angles) * radii], axis=-1))


def _arrow(plasmid: LargePlasmid, gene: Gene) -> NDArray[np.float64]:
    tail, tip = (gene.start, gene.end) if gene.clockwise else (gene.end, gene.start)
    shaft = np.linspace(tail, tip - math.copysign(plasmid.length / 1000, tip - tail), 8)
    radius = GENE_RADII[gene.clockwise]
    return plasmid.points([*shaft, tip, *shaft[::-1]], [radius + 16] * 8 + [radius] + [radius - 16] * 8)


def _circle(axes: Axes, plasmid: LargePlasmid, radius: float, colour: str) -> None:
    axes.plot(*plasmid.points(np.linspace(0, plasmid.length, 721), radius).T, color=colour, linewidth=0.8)


def _ticks(axes: Axes, plasmid: LargePlasmid, at: list[int], radii: tuple[int, int], colour: str) -> None:
    lines = [plasmid.points([position, position], radii) for position in at]
    axes.add_collection(LineCollection(lines, colors=colour, linewidths=1.6, snap=False, zorder=3))


def _draw_legend(axes: Axes, plasmid: LargePlasmid) -> None:
    middle = SIDE / 2
    axes.text(middle, middle - 300, plasmid.name, size=34, weight="bold", ha="center")
    axes.text(middle, middle - 245, f"{plasmid.length:,} bp", size=24, ha="center")
    axes.text(middle - 380, middle - 130, "Genes", size=18, weight="bold")
    for row, (function, colour) in enumerate(FUNCTIONS.items()):
        axes.plot(middle - 368, middle - 88 + 46 * row, "s", color=colour, markersize=16)
        axes.text(middle - 340, middle - 80 + 46 * row, function, size=17)
    axes.text(middle + 50, middle - 130, "Sites, from the outside in", size=18, weight="bold")
    for row, (enzyme, colour) in enumerate(zip(plasmid.sites, _ENZYME_COLOURS, strict=True)):
        axes.text(middle + 50, middle - 80 + 46 * row, f"|  {enzyme}", size=18, color=colour, family="serif")
    axes.text(middle, middle + 250, "○  site that overlaps a Dam methylation site", size=17, ha="center")


def draw_ring_map(plasmid: LargePlasmid) -> Image:
    with blank_figure(SIDE, SIDE) as figure:
        axes = pixel_axes(figure)
        _circle(axes, plasmid, _RULER_RADIUS, "#444444")
        _ticks(
            axes, plasmid, list(range(0, plasmid.length, 1000)), (_RULER_RADIUS, _RULER_RADIUS + 9), "#444444"
        )
        labelled = list(range(0, plasmid.length - 4000, 10_000))
        _ticks(axes, plasmid, labelled, (_RULER_RADIUS, _RULER_RADIUS + 18), "#444444")
        for position, (x, y) in zip(labelled, plasmid.points(labelled, _RULER_RADIUS + 55), strict=True):
            axes.text(x, y, f"{position // 1000} kb", size=14, ha="center", va="center")
        arrows = [_arrow(plasmid, gene) for gene in plasmid.genes]
        fills = [FUNCTIONS[gene.function] for gene in plasmid.genes]
        axes.add_collection(PolyCollection(arrows, facecolors=fills, edgecolors="#333333", linewidths=0.7))
        for sites, radius, colour in zip(plasmid.sites.values(), ENZYME_RADII, _ENZYME_COLOURS, strict=True):
            _circle(axes, plasmid, radius, "#cccccc")
            plain = [site.position for site in sites if not site.methylated]
            _ticks(axes, plasmid, plain, (radius - 16, radius + 16), colour)
            methylated = plasmid.points([site.position for site in sites if site.methylated], radius)
            axes.plot(*methylated.T, "o", markersize=7, markerfacecolor="white", color=colour, mew=1.4)
        _draw_legend(axes, plasmid)
        return to_image(figure)
