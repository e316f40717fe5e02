"""Rectangular phylograms in the manner of FigTree, and circular ones by pyCirclize."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from Bio.Phylo import BaseTree
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image, ImageDraw

from vialscope.authoring.generate.canvas import blank_figure, font, to_image
from vialscope.authoring.generate.circos import circos_class, plot_centred
from vialscope.authoring.generate.phylogenetics.tree import CIRCULAR_SPAN, Clade, Tree
from vialscope.records import Rectangle

MARGIN = 40
HIGHLIGHT = (200, 20, 30)
CIRCULAR_SIZE = 960
ROOT_RADIUS = 62  # any nearer the centre, and neighbouring branches would merge
_LABEL_WIDTH = 170


def draw_tree(tree: Tree) -> Image.Image:
    if not tree.circular:
        return _draw_rectangular(tree)
    with circular_figure(tree) as figure:
        image = to_image(figure)
    _draw_scale_bar(ImageDraw.Draw(image), tree, CIRCULAR_SIZE - MARGIN)
    return image


def to_biopython(node: Clade) -> Any:
    children = [to_biopython(child) for child in node.children]
    return BaseTree.Clade(node.length, node.name or None, children, node.support)


@contextmanager
def circular_figure(tree: Tree) -> Iterator[Figure]:
    radius = ROOT_RADIUS + CIRCULAR_SPAN
    circos, _ = circos_class().initialize_from_tree(
        BaseTree.Tree(to_biopython(tree.root)),
        start=10,
        end=350,
        r_lim=(100 * ROOT_RADIUS / radius, 100),
        leaf_label_size=11,
        line_kws={"lw": 1.4},
        align_line_kws={"ls": "dotted", "lw": 0.9, "alpha": 0.45},
    )
    with blank_figure(CIRCULAR_SIZE, CIRCULAR_SIZE) as figure:
        plot_centred(circos, figure, radius)
        figure.add_artist(_root_stub(tree, figure))
        yield figure


def _root_stub(tree: Tree, figure: Figure) -> Line2D:
    """pyCirclize draws nothing at the root, which leaves it unclear where the first fork is."""
    axes = figure.axes[0]
    turn = (10 + 340 * (_row(tree.root, tree.root.tips) + 0.5) / len(tree.root.tips)) / 360
    radii = [0, 100 * ROOT_RADIUS / (ROOT_RADIUS + CIRCULAR_SPAN)]
    return Line2D([turn * math.tau] * 2, radii, color="black", lw=1.4, transform=axes.transData)


def _row(node: Clade, tips: tuple[str, ...]) -> float:
    if not node.children:
        return tips.index(node.name)
    return sum(_row(child, tips) for child in node.children) / len(node.children)


def rows_box(tree: Tree, first: int, last: int) -> Rectangle:
    """The part of a rectangular tree's image that holds these tips."""
    top, bottom = (round(MARGIN + tree.row_height * row) for row in (first - 1, last + 1))
    return 0, top, MARGIN + tree.span + _LABEL_WIDTH, bottom


def _draw_rectangular(tree: Tree) -> Image.Image:
    tips = tree.root.tips
    bottom = MARGIN + tree.row_height * len(tips)
    image = Image.new("RGB", (MARGIN + tree.span + _LABEL_WIDTH, bottom + 60), "white")
    pen = ImageDraw.Draw(image)

    def draw_clade(node: Clade, start: float, end: float) -> int:
        x, y = round(end), round(MARGIN + tree.row_height * _row(node, tips))
        pen.rectangle((round(start), y, x + 1, y + 1), "black")
        forks = [draw_clade(child, end, end + child.length * tree.pixels_per_unit) for child in node.children]
        if forks:
            pen.rectangle((x, forks[0], x + 1, forks[-1]), "black")
        else:
            ink = HIGHLIGHT if node.name in tree.highlighted else "black"
            pen.text((x + 8, y + 1), node.name, ink, font(min(16, tree.row_height - 5)), "lm")
        if node.support is not None:
            pen.text((x + 5, y + 1), str(node.support), "#b2182b", font(13), "lm")
        return y

    draw_clade(tree.root, MARGIN - 14, MARGIN)
    _draw_scale_bar(pen, tree, bottom + 20)
    return image


def _draw_scale_bar(pen: ImageDraw.ImageDraw, tree: Tree, y: int) -> None:
    end = MARGIN + round(tree.scale_bar * tree.pixels_per_unit)
    pen.rectangle((MARGIN, y, end, y + 1), "black")
    for x in (MARGIN, end):
        pen.rectangle((x, y - 4, x + 1, y + 5), "black")
    pen.text(((MARGIN + end) / 2, y + 12), f"{tree.scale_bar:g}", "black", font(16), "mt")
