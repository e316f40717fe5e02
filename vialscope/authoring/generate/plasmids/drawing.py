"""Circular maps in the manner of SnapGene and Benchling: arrows on the backbone, a ruler, labelled sites."""

from functools import cache
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.transforms import Affine2D
from PIL import Image, ImageDraw, ImageFont

from vialscope.authoring.generate.canvas import blank_figure, font, font_path, to_image
from vialscope.authoring.generate.circos import circos_class, plot_centred
from vialscope.authoring.generate.plasmids.layout import (
    ELBOW_RADIUS,
    RING_INNER,
    RING_OUTER,
    MapLabel,
    Point,
    place_labels,
    point_at,
)
from vialscope.authoring.generate.plasmids.parts import Role
from vialscope.authoring.generate.plasmids.plasmid import Plasmid, Site, Vector

WIDTH, HEIGHT = 1040, 850
COLOURS: dict[Role, str] = {
    "coding sequence": "#8ecae6",
    "promoter": "#a7dd9b",
    "origin": "#ffe066",
    "terminator": "#f4a9a0",
}
_RULER_RADIUS = RING_INNER - 5
_TICK_STEP = 100


def draw_map(plasmid: Plasmid) -> Image.Image:
    vector = plasmid.vector
    labels = place_labels(vector, plasmid.sites)
    with blank_figure(WIDTH, HEIGHT) as figure:
        plot_centred(_ring(vector), figure, RING_OUTER)
        from_centre = Affine2D().scale(1, -1).translate(WIDTH / 2, HEIGHT / 2)
        for lines in (_ruler(vector), _leaders(vector, labels)):
            lines.set_transform(from_centre)
            lines.set_snap(False)
            figure.add_artist(lines)
        image = to_image(figure)
    pen = ImageDraw.Draw(image)
    for label in labels:
        _write_label(pen, label)
    _write_ruler(pen, vector)
    _write_centre(pen, vector)
    return image


def _on_page(point: Point) -> tuple[int, int]:
    return round(point[0] + WIDTH / 2), round(point[1] + HEIGHT / 2)


def _ring(vector: Vector) -> Any:
    # The sector opens at a feature's start, so that one that spans base 1 is still a single arrow.
    first = vector.features[0].start
    degrees = 360 * first / vector.length
    circos = circos_class()({vector.name: (first, first + vector.length)}, start=degrees - 360, end=degrees)
    inner = 100 * RING_INNER / RING_OUTER
    middle = (inner + 100) / 2
    track = circos.sectors[0].add_track((inner, 100))
    track.rect(track.start, track.end, r_lim=(middle - 0.6, middle + 0.6), fc="#555555", lw=0)
    for feature in vector.features:
        ends = (feature.start, feature.start + feature.length)
        style = {"fc": COLOURS[feature.role], "ec": "#333333", "lw": 0.7}
        if feature.role == "terminator":
            track.rect(*ends, r_lim=(middle - 3.6, middle + 3.6), **style)
        else:
            track.arrow(
                *(ends if feature.clockwise else ends[::-1]), head_length=3.5, shaft_ratio=0.62, **style
            )
    return circos


def _ruler(vector: Vector) -> LineCollection:
    lines = [[point_at(vector, at, _RULER_RADIUS) for at in np.linspace(0, vector.length, 181)]]
    for at in range(0, vector.length, _TICK_STEP):
        size = 14 if at % 1000 == 0 else 10 if at % 500 == 0 else 5
        lines.append([point_at(vector, at, _RULER_RADIUS), point_at(vector, at, _RULER_RADIUS - size)])
    return LineCollection(lines, colors="#444444", linewidths=0.7)


def _leaders(vector: Vector, labels: list[MapLabel]) -> LineCollection:
    lines, colours = [], []
    for label in labels:
        is_site = isinstance(label.subject, Site)
        start = point_at(vector, label.position, RING_INNER + 2 if is_site else RING_OUTER - 6)
        lines.append([start, point_at(vector, label.position, ELBOW_RADIUS), label.anchor])
        colours.append("black" if is_site else "#9a9a9a")
    return LineCollection(lines, colors=colours, linewidths=0.8)


def label_box(label: MapLabel) -> tuple[int, int, int, int]:
    text, face = _lettering(label)
    width = round(face.getlength(text)) + 10
    x, y = _on_page(label.anchor)
    left = x if label.anchor[0] > 0 else x - width
    return left, y - 9, left + width, y + 9


def _lettering(label: MapLabel) -> tuple[str, ImageFont.FreeTypeFont]:
    if isinstance(label.subject, Site):
        # With serifs, or the capital I and small l in BglII and SalI would look the same.
        return f"{label.subject.enzyme} ({label.subject.position})", _serif_font()
    return label.subject.name, font(14)


def _write_label(pen: ImageDraw.ImageDraw, label: MapLabel) -> None:
    left, _, _, bottom = box = label_box(label)
    if not isinstance(label.subject, Site):
        pen.rounded_rectangle(box, 4, COLOURS[label.subject.role])
    text, face = _lettering(label)
    pen.text((left + 5, bottom - 4), text, "black", face, "ls")


def _write_ruler(pen: ImageDraw.ImageDraw, vector: Vector) -> None:
    # A number just short of the full length would run into the first.
    for at in range(0, round(vector.length * 0.965), 500):
        x, y = point_at(vector, at, 1)
        centre = (x * (_RULER_RADIUS - 35), y * (_RULER_RADIUS - 25))
        pen.text(_on_page(centre), str(at), "#333333", font(13), "mm")


def _write_centre(pen: ImageDraw.ImageDraw, vector: Vector) -> None:
    pen.text(_on_page((0, -56)), vector.name, "black", font(24, bold=True), "mm")
    pen.text(_on_page((0, -26)), f"{vector.length} bp", "black", font(18), "mm")
    for row, (role, colour) in enumerate(COLOURS.items()):
        x, y = _on_page((-68, 16 + 21 * row))
        pen.rectangle((x, y - 6, x + 16, y + 6), colour, "#333333")
        pen.text((x + 24, y), role, "#333333", font(14), "lm")


@cache
def _serif_font() -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(
        font_path().with_name("DejaVuSerif.ttf"), 15, layout_engine=ImageFont.Layout.BASIC
    )
