"""Boxes in a table's cells: the answer to a box question, and a task's evidence."""

import re
from collections.abc import Sequence
from typing import Any

from vialscope.records import Rectangle, TaskImage
from vialscope.tabular.cells import parse_literal, text
from vialscope.tabular.rows import RowError, quoted


def box_text(box: Rectangle) -> str:
    return str(list(box))


def read_box(cell: Any) -> Rectangle:
    written = ", ".join(map(str, cell)) if isinstance(cell, list) else text(cell, "answer")
    if written is None:
        raise RowError("has no answer")
    parts = re.split(r"\s*[,;]\s*|\s+", written.strip("[]() "))
    if len(parts) != 4 or not all(re.fullmatch(r"-?\d{1,9}(\.\d*)?", part) for part in parts):
        raise RowError(f"the box {quoted(written)} is not four numbers, [x1, y1, x2, y2]")
    return pixel_box(*map(float, parts))


def read_evidence(cell: Any) -> tuple[Rectangle, ...]:
    """A list of boxes, one box, or boxes separated by `|`."""
    if not isinstance(cell, list):
        if (written := text(cell, "evidence")) is None:
            return ()
        parsed = parse_literal(written)
        cell = parsed if isinstance(parsed, list) else re.split(r"[|\n]|(?<=\]) ?;", written)
    is_one_box = len(cell) == 4 and all(re.fullmatch(r" ?-?[\d.]+", str(item)) for item in cell)
    try:
        return tuple(map(read_box, [cell] if is_one_box else cell))
    except RowError as error:
        raise RowError(
            f"evidence: {error}; if that column means something else, leave it out with --column evidence="
        ) from None


def pixel_box(x1: float, y1: float, x2: float, y2: float) -> Rectangle:
    shown = f"[{x1:g}, {y1:g}, {x2:g}, {y2:g}]"
    if max(x1, y1, x2, y2) <= 1 and not all(float(value).is_integer() for value in (x1, y1, x2, y2)):
        raise RowError(f"the box {shown} looks like fractions of the image; give pixels")
    box = (round(x1), round(y1), round(x2), round(y2))
    if box[0] >= box[2] or box[1] >= box[3]:
        raise RowError(
            f"the box {shown} needs x1 < x2 and y1 < y2; it is two corners, not a width and height"
        )
    return box


def check_inside(box: Rectangle, images: Sequence[TaskImage], name: str) -> None:
    """Boxes refer to the first image. A row whose images can't be read has its fault already."""
    if images:
        width, height = images[0].rendered.width, images[0].rendered.height
        if min(box) < 0 or box[2] > width or box[3] > height:
            raise RowError(f"{name} {list(box)} is not inside its image, which is {width} × {height} pixels")
