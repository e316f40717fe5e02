"""Boxes in Pascal VOC and COCO files."""

from pathlib import Path, PureWindowsPath
from typing import Any
from xml.etree import ElementTree

from vialscope.authoring.build.annotations import (
    UNNAMED,
    Annotated,
    Annotations,
    check_declared_size,
)
from vialscope.errors import InputError
from vialscope.tabular.cells import number, text
from vialscope.tabular.rows import Place, RowError, load_json


def read_voc(files: list[Path], into: Annotations) -> None:
    images: dict[Path, Annotated] = {}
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
            into.findings.fault(place, f"is not valid XML ({error})" if unreadable else str(error))
            continue
        for position, item in enumerate(root.findall("object"), 1):
            place = Place(file.name, "object", position)
            try:
                corners = [_needed(item.findtext(f"bndbox/{c}"), c) for c in ("xmin", "ymin", "xmax", "ymax")]
                into.add_box(image, text(item.findtext("name"), "name") or UNNAMED, corners, place)
            except RowError as error:
                into.findings.fault(place, str(error))
    into.end_set(images.values())


def load_coco(file: Path) -> dict[str, Any] | None:
    """None where the JSON file is something else, which the table reader then takes or explains."""
    try:
        document = load_json(file.read_text("utf-8-sig"))
    except ValueError:
        return None
    is_coco = isinstance(document, dict) and {"images", "annotations"} <= document.keys()
    return document if is_coco else None


def read_coco(document: dict[str, Any], file: Path, into: Annotations) -> None:
    sections = {name: document.get(name, []) for name in ("images", "annotations", "categories")}
    for name, records in sections.items():
        if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
            raise InputError(f"{file.name} is not a COCO file: its {name} are not a list of objects")
    labels = {str(category.get("id")): category.get("name") for category in sections["categories"]}
    images: dict[str, Annotated | None] = {}
    for position, record in enumerate(sections["images"], 1):
        place, key = Place(file.name, "image", position), str(record.get("id"))
        try:
            if key in images:
                raise RowError(f"id {key} is also that of an earlier image")
            images[key] = None
            if not (file_name := text(record.get("file_name"), "file_name")):
                raise RowError("has no file_name")
            image = into.image([file_name], file, place)
            check_declared_size(image, *(number(record.get(side), side) for side in ("width", "height")))
            image.source = text(record.get("source"), "source") or image.source
            images[key] = image
        except RowError as error:
            into.findings.fault(place, str(error))
    for position, record in enumerate(sections["annotations"], 1):
        place = Place(file.name, "annotation", position)
        try:
            _add_coco_box(record, images, labels, place, into)
        except RowError as error:
            into.findings.fault(place, str(error))
    into.end_set(filter(None, images.values()))


def _add_coco_box(
    record: dict[str, Any],
    images: dict[str, Annotated | None],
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
    x, y, width, height = (_needed(value, "bbox") for value in box)
    if (image := images[key]) is None:  # its fault is already listed
        return
    if text(record.get("iscrowd"), "iscrowd") in ("1", "true"):
        into.doubt(image, into.key("", label), place, f"has a crowd of {label} in one box")
    else:
        into.add_box(image, label, (x, y, x + width, y + height), place)


def _needed(cell: Any, name: str) -> float:
    if (value := number(cell, name)) is None:
        raise RowError(f"{name} lacks a number")
    return value
