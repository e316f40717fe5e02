"""A Label Studio export, as JSON, JSON-MIN or CSV. Its coordinates are percentages of the image."""

import math
import re
import urllib.parse
from collections import defaultdict
from pathlib import Path
from typing import Any

from vialscope.authoring.build.annotations import (
    UNNAMED,
    Annotations,
    LabelledImage,
    around,
    check_declared_size,
    in_pixels,
    required_number,
)
from vialscope.tabular.cells import number, parse_literal, text
from vialscope.tabular.rows import Place, Row, RowError, column_key
from vialscope.tasks.image_files import IMAGE_SUFFIXES

Region = dict[str, Any]  # a drawn shape or a choice, with the name of its control as `from_name`


def is_label_studio(rows: list[Row]) -> bool:
    def is_full(row: Row) -> bool:
        return isinstance(row.cells.get("annotations"), list) and any(
            n.startswith("data_") for n in row.cells
        )

    return any(is_full(row) or _listed_regions(row) for row in rows)


def read_label_studio(rows: list[Row], file: Path, into: Annotations) -> set[str]:
    """Returns the fields of its choices."""
    readings: dict[Path, list[tuple[Place, list[Region]]]] = defaultdict(list)
    tasks: dict[Path, str] = {}
    for row in rows:
        try:
            if not (annotations := _annotations(row)):
                into.left_out.warn(row.place, "was skipped, or has no annotation")
                continue
            image = into.image(_image_names(row), file, row.place)
            task_id = str(row.cells.get("id"))
            if (earlier := tasks.setdefault(image.path, task_id)) != task_id:
                raise RowError(f"its image and that of task {earlier} are both the file {image.name}")
            readings[image.path] += [(row.place, regions) for regions in annotations]
        except (AttributeError, KeyError, TypeError):
            into.problems.fault(row.place, "is not a task as Label Studio exports it")
        except RowError as error:
            into.problems.fault(row.place, str(error))
    agreed = []
    for path, ((place, regions), *others) in readings.items():
        image = into.images[path]
        if any(sorted(map(str, other)) != sorted(map(str, regions)) for _, other in others):
            into.left_out.warn(place, f"{image.name} has annotations that differ; mark one as ground truth")
            continue
        agreed.append(image)
        for region in regions:
            try:
                _add_region(region, image, place, into)
            except (IndexError, TypeError, ValueError) as error:
                why = str(error) if isinstance(error, RowError) else "has a region that can't be read"
                into.problems.fault(place, why)
    into.end_box_set(agreed)
    return {name for image in agreed for name in image.values}


def _annotations(row: Row) -> list[list[Region]]:
    if not isinstance(given := row.cells.get("annotations"), list):
        regions = _listed_regions(row)
        return [regions] if regions or text(row.cells.get("annotation_id"), "annotation_id") else []
    finished = [one for one in given if not one.get("was_cancelled")]
    annotations = []
    for annotation in [one for one in finished if one.get("ground_truth")] or finished:
        by_id: dict[object, Region] = defaultdict(dict)  # a shape and its labels can be two results
        for index, result in enumerate(annotation["result"]):
            about = ("from_name", "original_width", "original_height", "image_rotation")
            by_id[result.get("id", index)] |= result.get("value", {}) | {n: result.get(n) for n in about}
        annotations.append(list(by_id.values()))
    return annotations


def _listed_regions(row: Row) -> list[Region]:
    """The short forms have a column for each control."""
    lists = (parse_literal(cell) if isinstance(cell, str) else cell for cell in row.cells.values())
    items = (item for listed in lists if isinstance(listed, list) for item in listed)
    return [item for item in items if isinstance(item, dict) and "original_width" in item]


def _image_names(row: Row) -> list[str]:
    """Ever shorter ends of its address, and then the name that it had before it was uploaded."""
    cells = (cell for name, cell in row.cells.items() if isinstance(cell, str) and name != "file_upload")
    paths = (urllib.parse.unquote(cell.rpartition("?d=")[2].partition("?")[0]) for cell in cells)
    found = [path for path in paths if path.lower().endswith(IMAGE_SUFFIXES)]
    if len(set(found)) != 1:
        raise RowError("names no image file" if not found else "names several images; keep one")
    parts = [part for part in re.split(r"[/\\]", found[0]) if part]
    ends = ["/".join(parts[start:]) for start in range(len(parts))]
    return [*ends, re.sub(r"^[0-9a-f]{8}-", "", parts[-1])]


def _add_region(region: Region, image: LabelledImage, place: Place, into: Annotations) -> None:
    def pixels(*names: str) -> list[float]:
        return in_pixels([required_number(region.get(name), name) for name in names], image, 100)

    field = column_key(str(region.get("from_name")))
    if not region.keys() & {"x", "points", "rle"}:
        for choice in filter(None, (text(one, field) for one in region.get("choices", ()))):
            name = "label" if field in ("choice", "choices") else field
            image.values[name].setdefault(into.key(name, choice), place)
        return
    if number(region.get("image_rotation"), "image_rotation"):
        raise RowError(f"{image.name} was rotated while it was annotated; annotate it upright")
    check_declared_size(image, *(number(region.get(f"original_{s}"), s) for s in ("width", "height")))
    labels = [str(label) for key, value in region.items() if key.endswith("labels") for label in value]
    rotation = number(region.get("rotation"), "rotation")
    for label in labels or [UNNAMED]:
        if "points" in region:
            flat = [required_number(value, "a point") for point in region["points"] for value in point]
            outline = in_pixels(flat, image, 100)
            into.add_outline(image, label, list(zip(outline[::2], outline[1::2], strict=True)), place)
        elif "height" in region:
            x, y, width, height = pixels("x", "y", "width", "height")
            into.add_rotated_box(
                image, label, (x, y, x + width, y + height), rotation, place, about_corner=True
            )
        elif "radiusX" in region:
            x, y, across, down = pixels("x", "y", "radiusX", "radiusY")
            cos, sin = math.cos(math.radians(rotation or 0)), math.sin(math.radians(rotation or 0))
            width, height = 2 * math.hypot(across * cos, down * sin), 2 * math.hypot(across * sin, down * cos)
            left, top, right, bottom = around(x, y, width, height)
            into.add_outline(image, label, [(left, top), (right, bottom)], place)
        else:
            into.mark_unreliable(
                image, into.key("", label), place, f"has {label} as a point or a mask, with no box"
            )
