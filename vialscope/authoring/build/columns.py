"""What each column of an annotation table holds."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from vialscope.errors import InputError
from vialscope.tabular.rows import column_key
from vialscope.tasks.columns import IMAGE_COLUMNS

# A field's columns: one, one for each reviewer, or none to leave it unread.
ChosenColumns = dict[str, list[str]]

CORNERS = ("x1", "y1", "x2", "y2")
_CENTRES = ["c{}", "{}c", "{}_c", "{}_center", "{}_centre", "{}center", "center_{}", "centre_{}"]
_CENTRES += ["centroid_{}", "{}_centroid"]
IN_DEGREES = ("rotation", "rotation_deg", "rotation_degrees", "bbox_rotation")
_MAY_ROTATE = re.compile(r"(?:\w+_)?(?:rot|rotation|angle|theta|degrees)(?:_\w+)?")
ROLES = {
    "image": (*IMAGE_COLUMNS, "file", "path", "filepath", "img", "image_id"),
    "source": ("source", "dataset", "data_set"),
    "label": ("label", "class", "class_name", "label_name", "object", "category"),
    "count": ("count", "counts"),
    "box": ("box",),
    "x1": ("x1", "x_1", "xmin", "x_min", "left", "bbox_x", "bx", "xtl"),
    "y1": ("y1", "y_1", "ymin", "y_min", "top", "bbox_y", "by", "ytl"),
    "x2": ("x2", "x_2", "xmax", "x_max", "right", "xbr"),
    "y2": ("y2", "y_2", "ymax", "y_max", "bottom", "ybr"),
    "cx": tuple(name.format("x") for name in _CENTRES),
    "cy": tuple(name.format("y") for name in _CENTRES),
    "x": ("x",),  # a corner or a centre
    "y": ("y",),
    "rotation": IN_DEGREES,
    "width": ("bbox_width", "w", "width"),
    "height": ("bbox_height", "h", "height"),
}
_REVIEWER = r"(?:reviewer|rater|annotator|reader|expert|rev|r)_?(?:\d+|[a-z](?<=_[a-z])|[ab])"
_REVIEWED = [
    re.compile(pattern)
    for pattern in (rf"(.+?)_{_REVIEWER}", rf"{_REVIEWER}_(.+)", r"(.+?)_?\d", r"(.+)_[ab]")
]
_COUNT_OF = re.compile(r"(.+)_count|(?:count_of|count|number_of|num|n)_(.+)")


@dataclass(frozen=True)
class AnnotationColumns:
    roles: dict[str, list[str]]  # by the names in ROLES
    counts: dict[str, list[str]]  # by the label that is counted
    others: dict[str, list[str]]  # by the field that could be asked about
    reviewers: list[str]  # columns named for a reviewer alone


def parse_chosen(pairs: Iterable[str]) -> ChosenColumns:
    chosen: ChosenColumns = {}
    for pair in pairs:
        name, equals, column = pair.partition("=")
        if not equals or not column_key(name):
            raise InputError(f"--column {pair!r} is not FIELD=NAME, such as image=File or host=Species")
        columns = chosen.setdefault("image" if column_key(name) == "images" else column_key(name), [])
        if column_key(column):
            columns.append(column_key(column))
    return chosen


def classify_columns(present: list[str], chosen: ChosenColumns) -> AnnotationColumns:
    if {"x0", "y0", "x1", "y1"} <= set(present) and "x2" not in present:
        chosen = {"x1": ["x0"], "y1": ["y0"], "x2": ["x1"], "y2": ["y1"]} | chosen
    given = {name: columns for name, columns in chosen.items() if columns and set(columns) <= set(present)}
    taken = {column for columns in given.values() for column in columns}
    free = [column for column in present if column not in taken]
    reviewers = [column for column in free if re.fullmatch(_REVIEWER, column)]
    fields = _by_field([column for column in free if column not in reviewers])
    roles = {name: columns for name, columns in given.items() if name in ROLES}
    for role, names in ROLES.items():
        if role not in chosen and (found := next((name for name in names if name in fields), None)):
            roles[role] = fields.pop(found)
    if "rotation" not in {*roles, *chosen} and (found := next(filter(_MAY_ROTATE.fullmatch, fields), None)):
        roles["rotation"] = fields.pop(found)
    fields = {name: columns for name, columns in fields.items() if name not in chosen}
    fields |= {name: columns for name, columns in given.items() if name not in ROLES}
    counts = {}
    for name in list(fields):
        if counted := _COUNT_OF.fullmatch(name):
            counts[(counted[1] or counted[2]).replace("_", " ")] = fields.pop(name)
    return AnnotationColumns(roles, counts, fields, reviewers if len(reviewers) > 1 else [])


def _by_field(columns: list[str]) -> dict[str, list[str]]:
    """`host_1` and `host_2`, or `Host (reviewer A)` and `Host (reviewer B)`, are one field."""
    has_role = {name for names in ROLES.values() for name in names}
    groups = defaultdict(list)
    for column in columns:
        reviewed = next(filter(None, (pattern.fullmatch(column) for pattern in _REVIEWED)), None)
        groups[reviewed[1] if reviewed and column not in has_role else column].append(column)
    return {name if len(group) > 1 else group[0]: group for name, group in groups.items()}
