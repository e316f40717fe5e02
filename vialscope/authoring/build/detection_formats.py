"""Boxes in Pascal VOC and COCO files."""

import math
from pathlib import Path, PureWindowsPath
from typing import Any
from xml.etree import ElementTree

from vialscope.authoring.build.annotations import (
    UNNAMED,
    Annotations,
    LabelledImage,
    around,
    check_declared_size,
    required_number,
)
from vialscope.errors import InputError
from vialscope.tabular.cells import number, text
from vialscope.tabular.rows import Place, RowError


def read_voc(files: list[Path], into: Annotations) -> None:
    images: dict[Path, LabelledImage] = {}
    for file in files:
        place = Place(file.name, "object", 0)
        try:
            root = ElementTree.parse(file).getroot()
            if root.tag != "annotation":
                raise RowError("is not a Pascal VOC file: it does not start with <annotation>")
            written = (root.findtext("filename") or "").strip()
            # Files are often renamed in pairs after labelling, which leaves <filename> behind.
            image = into.image(
                [file.stem, *filter(None, [written, PureWindowsPath(written).name])], file, place
            )
            if image.path in images:
                raise RowError(f"{image.name} already has boxes from another file")
            images[image.path] = image
            check_declared_size(image, *(number(root.findtext(f"size/{s}"), s) for s in ("width", "height")))
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            unreadable = not isinstance(error, RowError)
            into.problems.fault(place, f"is not valid XML ({error})" if unreadable else str(error))
            continue
        for position, item in enumerate(root.findall("object"), 1):
            place = Place(file.name, "object", position)
            with into.faults_at(place):
                label = text(item.findtext("name"), "name") or UNNAMED
                into.add_rotated_box(image, label, *_voc_box(item), place)
    into.end_box_set(images.values())


def _voc_box(item: ElementTree.Element) -> tuple[list[float], float | None]:
    """Its corners and its rotation, which roLabelImg and CVAT each add in their own way."""

    def numbers(parent: str, *names: str) -> list[float]:
        return [required_number(item.findtext(f"{parent}/{name}"), name) for name in names]

    if item.find("robndbox") is not None:
        x, y, width, height, radians = numbers("robndbox", "cx", "cy", "w", "h", "angle")
        return around(x, y, width, height), math.degrees(radians)
    rotation = item.findtext("attributes/attribute[name='rotation']/value") or item.findtext(".//rotation")
    return numbers("bndbox", "xmin", "ymin", "xmax", "ymax"), number(rotation, "rotation")


def is_coco(document: Any) -> bool:
    return isinstance(document, dict) and {"images", "annotations"} <= document.keys()


def read_coco(document: dict[str, Any], file: Path, into: Annotations) -> None:
    sections = {name: document.get(name, []) for name in ("images", "annotations", "categories")}
    for name, records in sections.items():
        if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
            raise InputError(f"{file.name} is not a COCO file: its {name} are not a list of objects")
    labels = {str(category.get("id")): category.get("name") for category in sections["categories"]}
    if len(labels) < len({(str(one.get("id")), str(one.get("name"))) for one in sections["categories"]}):
        raise InputError(f"{file.name} has two categories with one id; give each its own")
    images: dict[str, LabelledImage | None] = {}
    ids: dict[Path, str] = {}
    for position, record in enumerate(sections["images"], 1):
        place, key = Place(file.name, "image", position), str(record.get("id"))
        with into.faults_at(place):
            if key in images:
                raise RowError(f"id {key} is also that of an earlier image")
            images[key] = None
            if not (file_name := text(record.get("file_name"), "file_name")):
                raise RowError("has no file_name")
            image = into.image([file_name], file, place)
            if (earlier := ids.setdefault(image.path, key)) != key:
                raise RowError(
                    f"the images with ids {earlier} and {key} are both the file {image.name}, so their boxes "
                    "would be added up; give each its own file_name"
                )
            check_declared_size(image, *(number(record.get(side), side) for side in ("width", "height")))
            image.source = text(record.get("source"), "source") or image.source
            images[key] = image
    for position, record in enumerate(sections["annotations"], 1):
        place = Place(file.name, "annotation", position)
        with into.faults_at(place):
            _add_coco_box(record, images, labels, place, into)
    into.end_box_set(filter(None, images.values()))


def _add_coco_box(
    record: dict[str, Any],
    images: dict[str, LabelledImage | None],
    labels: dict[str, Any],
    place: Place,
    into: Annotations,
) -> None:
    if (key := str(record.get("image_id"))) not in images:
        raise RowError(f"image_id {key} is not among the images")
    if not (label := text(labels.get(str(record.get("category_id"))), "its category's name")):
        raise RowError(f"category_id {record.get('category_id')} has no name among the categories")
    if not isinstance(box := record.get("bbox"), list) or len(box) != 4:
        raise RowError("bbox is not [x, y, width, height]")
    x, y, width, height = (required_number(value, "bbox") for value in box)
    if (image := images[key]) is None:  # its fault is already listed
        return
    if text(record.get("iscrowd"), "iscrowd") in ("1", "true"):
        into.mark_unreliable(image, into.key("", label), place, f"has a crowd of {label} in one box")
        return
    corners, rotation = (x, y, x + width, y + height), _coco_rotation(record)
    if str(record.get("bbox_mode", 1)) != "1" or not (rotation or _fits_its_outline(corners, record)):
        raise RowError("bbox is not [x, y, width, height], going by its segmentation or bbox_mode")
    into.add_rotated_box(image, label, corners, rotation, place)


def _coco_rotation(record: dict[str, Any]) -> float | None:
    attributes = record.get("attributes")
    if isinstance(attributes, list):
        attributes = {str(one.get("name")): one.get("value") for one in attributes if isinstance(one, dict)}
    given = record | attributes if isinstance(attributes, dict) else record
    if name := next((name for name in ("angle", "theta") if number(given.get(name), name)), None):
        raise RowError(f"{name} may turn the box; name it rotation if it is in degrees, clockwise")
    return number(given.get("rotation"), "rotation")


def _fits_its_outline(corners: tuple[float, ...], record: dict[str, Any]) -> bool:
    """A centre or a second corner in `bbox` shows against the polygon."""
    polygons = record.get("segmentation")
    if not isinstance(polygons, list) or not all(isinstance(one, list) for one in polygons):
        return True
    flat = [required_number(value, "segmentation") for polygon in polygons for value in polygon]
    xs, ys = flat[::2], flat[1::2]
    if len(ys) < 3:
        return True
    outline, sides = (min(xs), min(ys), max(xs), max(ys)), (max(xs) - min(xs), max(ys) - min(ys)) * 2
    return all(abs(a - b) <= 2 + 0.4 * side for a, b, side in zip(corners, outline, sides, strict=True))
