"""Which columns of a table hold a box, and in what units."""

import math
import re
from collections.abc import Mapping

from vialscope.authoring.build.annotations import LabelledImage, around, check_declared_size, in_pixels
from vialscope.authoring.build.columns import CORNERS, IN_DEGREES
from vialscope.errors import InputError
from vialscope.tabular.cells import decimal_mark, is_blank, number
from vialscope.tabular.rows import Row, RowError
from vialscope.tasks.boxes import read_box

_SIZE = ("width", "height")
# The surest first: ImageJ gives a corner as BX and BY, and beside it a centroid as X and Y.
_FORMS = (
    CORNERS,
    ("x1", "y1", *_SIZE),
    ("cx", "cy", *_SIZE),
    ("x", "y", "x2", "y2"),
    ("x", "y", *_SIZE),
    ("box",),
)
_SIGNS_OF_CENTRES = {"confidence", "detection_id", "area", "mean", "xm"}  # Roboflow's and ImageJ's columns
_SAY_WHICH = (
    "add --column x1=x --column y1=y for top left corners, or --column cx=x --column cy=y for centres"
)


class TableBoxes:
    """`form` is empty where the table has no boxes."""

    def __init__(
        self, name: str, rows: list[Row], headers: Mapping[str, str], roles: Mapping[str, list[str]]
    ) -> None:
        self._headers = headers
        self.form: tuple[str, ...] = next((form for form in _FORMS if roles.keys() >= set(form)), ())
        if not self.form:
            _refuse_part_of_a_box(name, headers, roles)
        if self.form and {"x3", "y3"} <= headers.keys():
            raise InputError(
                f"{name} has more than two corners for a box; give its xmin, ymin, xmax and ymax"
            )
        self._columns = [roles[role][0] for role in self.form]
        cells = [row.cells.get(column) for row in rows for column in self._columns]
        self._mark = decimal_mark(cells, semicolons=rows[0].delimiter == ";")
        self._rotation = roles.get("rotation", [""])[0]
        if self._rotation == "angle" and "bx" in self._columns:  # of ImageJ's fitted ellipse
            self._rotation = ""
        angles = [str(row.cells.get(self._rotation) or 0).replace(",", ".") for row in rows]
        self._may_be_radians = "deg" not in self._rotation and all(map(_is_within_a_turn, angles))
        self.is_unlabelled_xy = self.form == ("x", "y", *_SIZE)
        # Label Studio's names. It gives percentages, and turns a box about its corner.
        self.is_label_studio = self.is_unlabelled_xy and "original_width" in headers
        self._in_percent = any("%" in str(one) for one in (*cells, *map(headers.get, self._columns)))
        self._in_percent |= bool(self.form) and _unit_is_percent(name, rows)
        values = [box for row in rows if (box := self._readable(row))]
        below_100 = all(max(box) <= 100.5 for box in values)
        fractional = any(not value.is_integer() for box in values for value in map(float, box))
        self._in_percent |= self.is_label_studio and below_100
        self._may_be_percent = (
            not self._in_percent
            and below_100
            and ("original_width" in headers or (self.is_unlabelled_xy and fractional))
        )
        if (
            self.is_unlabelled_xy
            and not self.is_label_studio
            and (signs := _SIGNS_OF_CENTRES & headers.keys())
        ):
            raise InputError(
                f"{name}: beside {headers[min(signs)]}, x and y are often a centre; {_SAY_WHICH}"
            )
        if "bx" in self._columns and fractional:
            raise InputError(
                f"{name}: ImageJ's boxes are not whole pixels; remove the scale and measure again"
            )

    def read(self, row: Row, image: LabelledImage) -> tuple[list[float], float | None] | None:
        """The row's corners in pixels, and its rotation in degrees."""
        if not (corners := self._corners(row)):
            return None
        if self._in_percent:
            corners = in_pixels(corners, image, 100)
        elif self._may_be_percent and max(corners) > 1 and min(image.size) >= 200:
            raise RowError(
                "no box reaches past 100, so these could be percentages; write % in their headers, or for "
                "pixels name the columns left, top, width and height, with no original_width"
            )
        self._check_size(row, image, corners)
        rotation = number(row.cells.get(self._rotation), "rotation", self._mark)
        if rotation and (self._rotation not in IN_DEGREES or self._may_be_radians):
            raise RowError(
                f"{self._headers[self._rotation]} may turn the box; name it rotation_deg if it is in "
                "degrees, clockwise, or leave it out with --column rotation="
            )
        if rotation and "width" in self.form and "cx" not in self.form and not self.is_label_studio:
            raise RowError(
                "a rotated box may turn about its corner or its centre; give cx, cy, width and height"
            )
        return corners, rotation

    def _readable(self, row: Row) -> list[float] | None:
        try:
            return self._corners(row)
        except RowError:  # reported when the row is read
            return None

    def _corners(self, row: Row) -> list[float] | None:
        cells = [row.cells.get(column) for column in self._columns]
        if self.form == ("box",):
            return None if is_blank(cells[0]) else list(read_box(cells[0]))
        found = [number(row.cells.get(column), self._headers[column], self._mark) for column in self._columns]
        values = [value for value in found if value is not None]
        if not values:
            return None
        if len(values) < len(found):
            raise RowError("has only part of a box")
        x, y, third, fourth = values
        if "cx" in self.form:
            return around(x, y, third, fourth)
        return [x, y, x + third, y + fourth] if "width" in self.form else values

    def _check_size(self, row: Row, image: LabelledImage, box: list[float]) -> None:
        """Beside a box's corners, a width and height are the image's, unless they are that box's own."""
        names = [name for name in row.cells if name not in self._columns]
        sides = [
            max(
                (name for name in names if re.fullmatch(rf"((image|img|original)_)?{side}", name)),
                key=len,
                default="",
            )
            for side in _SIZE
        ]
        if all(sides):
            width, height = (number(row.cells[name], self._headers[name], self._mark) for name in sides)
            if width and height and max(abs(box[2] - box[0] - width), abs(box[3] - box[1] - height)) > 1:
                check_declared_size(image, width, height)


def _is_within_a_turn(angle: str) -> bool:
    """In radians. A whole number other than 0 is in degrees."""
    return angle == "0" or (bool(re.fullmatch(r"-?\d\.\d+", angle)) and abs(float(angle)) <= math.tau)


def _unit_is_percent(name: str, rows: list[Row]) -> bool:
    cells = (row.cells.get(column) for row in rows for column in ("unit", "units"))
    units = {str(cell).strip().lower() for cell in cells if not is_blank(cell)}
    if units <= {"px", "pixel", "pixels"}:
        return False
    if units <= {"%", "percent", "percentage", "pct"}:
        return True
    raise InputError(f"{name} has boxes in {' and '.join(sorted(units))}; give them all in pixels")


def _refuse_part_of_a_box(name: str, headers: Mapping[str, str], roles: Mapping[str, list[str]]) -> None:
    if "bbox" in headers:
        raise InputError(
            f"{name}: bbox could be two corners, or a corner and a size. "
            "For [x1, y1, x2, y2] add --column box=bbox; otherwise split it into x, y, width and height"
        )
    for form in _FORMS[:-1]:
        if len(missing := [role for role in form if role not in roles]) == 1:
            raise InputError(f"{name} has only part of a box; name the rest with --column {missing[0]}=NAME")
