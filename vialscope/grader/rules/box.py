"""Which box a reply gives, in pixels of the original image, and how it overlaps the true one."""

import re
from typing import NamedTuple

from vialscope.grader.rules.conclusion import SEPARATOR, UNCOMMITTED, conclusion
from vialscope.grader.rules.typography import tidy

CORRECT_FROM_IOU = 0.5
GRID = 1000  # Gemini and Qwen are trained to give boxes in thousandths of the image

_NUMBER = r"-?\d{1,9}(?:\.\d{1,20})?"
_BETWEEN = r"(?: ?px)?(?:[\s,;\"()\[\]]|to\b|(?i:bottom[- ]right(?: corner)?:?)){1,10}+"
_NUMBERS_IN_A_ROW = re.compile(rf"(?<![\w.]){_NUMBER}(?:{_BETWEEN}{_NUMBER}(?![\d.]*%))*+(?!\d)")
_NAMED = re.compile(
    rf"\b([xy]_?(?:1|2|min|max)|left|top|right|bottom)[\"']? ?[:=] ?({_NUMBER})(?!\.?\d| ?%)", re.I
)
_EDGES = {"xmin": "x1", "ymin": "y1", "xmax": "x2", "ymax": "y2"}
_EDGES |= {"left": "x1", "top": "y1", "right": "x2", "bottom": "y2"}
_OTHER_FORMAT = re.compile(
    r"\bc?x, ?c?y, ?w|\bc?xc?ywh|\bwidth, ?height[)\]]|\bx_?(?:min|1), ?x_?(?:max|2), ?y|\bleft, ?right, ?top"
    r"|\bin (?:%|percent)",
    re.I,
)
_Y_FIRST = re.compile(r"\by_?(?:min|0|1), ?x_?(?:min|0|1), ?y|\btop, ?left, ?bottom|\byxyx\b", re.I)
_ON_A_GRID = re.compile(
    r"normali[sz]ed(?! the)|\b0(?: ?- ?| to |, ?)1,?000\]? (?:grid|scale|range|coord)", re.I
)
_SIZE = r"([1-9]\d{0,8}) × ([1-9]\d{0,8})"
_FRAME = re.compile(rf" \(on the image scaled from {_SIZE} to {_SIZE}\)\Z")


class Box(NamedTuple):
    x1: float
    y1: float
    x2: float
    y2: float

    def __str__(self) -> str:
        return f"[{', '.join(f'{edge:f}'.rstrip('0').rstrip('.') for edge in self)}]"

    @property
    def area(self) -> float:
        return max(0, self.x2 - self.x1) * max(0, self.y2 - self.y1)

    def iou(self, other: "Box") -> float:
        shared = Box(
            max(self.x1, other.x1), max(self.y1, other.y1), min(self.x2, other.x2), min(self.y2, other.y2)
        ).area
        return shared / (self.area + other.area - shared) if shared else 0.0


def read_box(candidate: str) -> Box | None:
    """None for several boxes, a box with no area, or one that is not in pixels."""
    text = tidy(_FRAME.sub("", candidate))
    box = None if _ON_A_GRID.search(text) or _Y_FIRST.search(text) else _written_box(text)
    if box and (frame := _FRAME.search(candidate)):
        width, height, shown_width, shown_height = map(int, frame.groups())
        scales = (width / shown_width, height / shown_height) * 2
        return Box(*(round(edge * scale, 2) for edge, scale in zip(box, scales, strict=True)))
    return box


def with_frame(candidate: str, size: tuple[int, int], shown: tuple[int, int]) -> str:
    """A verdict serves every attempt with the same candidate, so the frame is part of it."""
    return f"{candidate} (on the image scaled from {size[0]} × {size[1]} to {shown[0]} × {shown[1]})"


def read_grid_box(candidate: str, width: int, height: int, *, y_first: bool) -> Box | None:
    """In pixels, if the reply's numbers are on the grid. Where it names its edges or order, that holds."""
    text = tidy(_FRAME.sub("", candidate))
    box = _written_box(text)
    if box is None or min(box) < 0 or max(box) > GRID:
        return None
    if (y_first or _Y_FIRST.search(text)) and not _NAMED.search(text):
        box = Box(box.y1, box.x1, box.y2, box.x2)
    return Box(*(edge * side / GRID for edge, side in zip(box, (width, height) * 2, strict=True)))


def _written_box(text: str) -> Box | None:
    return None if _OTHER_FORMAT.search(text) else conclusion(text, _BoxReader())


class _BoxReader:
    def read(self, passage: str) -> Box | None:
        rows = _rows(passage)
        if UNCOMMITTED.search(passage) or any(len(row) > len(Box._fields) for row in rows):
            return None
        written = ((name.lower().replace("_", ""), float(value)) for name, value in _NAMED.findall(passage))
        named = {(_EDGES.get(name, name), value) for name, value in written}
        boxes = {Box(*map(float, row)) for row in rows}
        if len(dict(named)) == len(Box._fields):
            boxes.add(Box(**dict(named)))
        if len(boxes) != 1 or len(named) > len(dict(named)):
            return None
        box = boxes.pop()
        in_fractions_of_the_image = max(box) <= 1 and not all(edge.is_integer() for edge in box)
        return box if box.area > 0 and not in_fractions_of_the_image else None

    def opening(self, passage: str) -> tuple[Box, str] | None:
        first = re.match(r"\[[^\[\]]{7,100}\]|\([^()]{7,100}\)", passage)
        if first is None or not SEPARATOR.match(rest := passage[first.end() :]) or self.mentions(rest):
            return None
        box = self.read(first[0])
        return None if box is None else (box, rest)

    def mentions(self, sentence: str) -> bool:
        return bool(_rows(sentence) or _NAMED.search(sentence))

    def is_bare(self, sentence: str) -> bool:
        return bool(_NUMBERS_IN_A_ROW.fullmatch(sentence.strip("()[].")))


def _rows(passage: str) -> list[list[str]]:
    """Each run of four numbers or more."""
    rows = (re.findall(_NUMBER, row) for row in _NUMBERS_IN_A_ROW.findall(passage))
    return [row for row in rows if len(row) >= len(Box._fields)]
