"""A YOLO folder: a text file of boxes or polygons for each image, and a list of the classes' names."""

from pathlib import Path
from typing import Any

import yaml

from vialscope.authoring.build.annotations import (
    Annotations,
    LabelledImage,
    around,
    in_pixels,
    required_number,
)
from vialscope.errors import InputError
from vialscope.tabular.rows import Place, RowError, quoted
from vialscope.tasks.image_files import IMAGE_SUFFIXES

_NOT_LABELS = ("classes", "labels", "train", "val", "valid", "test")  # lists of classes or of images
_MOST_FRACTION = 1.05  # exporters round, and let a box pass the edge a little


def label_files(files: list[Path]) -> list[Path]:
    """The text files that lie in a `labels` folder, or beside an image of their name."""
    images = {file.with_suffix("") for file in files if file.suffix.lower() in IMAGE_SUFFIXES}
    return [
        file
        for file in files
        if file.suffix.lower() == ".txt"
        and (
            file.with_suffix("") in images or (_labels_folder(file) and file.stem.lower() not in _NOT_LABELS)
        )
    ]


def read_yolo(folder: Path, files: list[Path], into: Annotations, names_file: Path | None = None) -> None:
    names, has_keypoints = _classes(names_file or _find_names_file(folder, files))
    images: dict[Path, LabelledImage] = {}
    for file in label_files(files):
        name = file.relative_to(folder).as_posix()
        try:
            image = _image_of(file, into, Place(name, "line", 0))
            if image.path in images:
                raise RowError(f"{image.name} already has boxes from another file")
            images[image.path] = image
        except RowError as error:
            into.problems.fault(Place(name, "line", 0), str(error))
            continue
        for number, line in enumerate(_text(file).splitlines(), 1):
            place = Place(name, "line", number)
            with into.faults_at(place):
                if line.strip():
                    _add_line(line, image, names, has_keypoints, place, into)
    into.end_box_set(images.values())
    labelled = {image.path.name for image in images.values()}
    if others := sum(file.suffix.lower() in IMAGE_SUFFIXES and file.name not in labelled for file in files):
        why = "it may not have been annotated; an empty file says that it has no objects"
        into.left_out.warn(None, f"{others} image{'s' * (others > 1)} with no label file: {why}")


def _add_line(
    line: str,
    image: LabelledImage,
    names: dict[str, str],
    has_keypoints: bool,
    place: Place,
    into: Annotations,
) -> None:
    index, *cells = line.split()
    if (label := names.get(index.removesuffix(".0"))) is None:
        raise RowError(f"class {quoted(index)} is not among the {len(names)} names, which count from 0")
    values = [required_number(cell, "a coordinate") for cell in (cells[:4] if has_keypoints else cells)]
    if len(values) < 4 or len(values) % 2:
        raise RowError(
            "is neither `class x y width height` nor a polygon; a prediction also has a confidence"
        )
    if max(values) > _MOST_FRACTION:
        raise RowError("has a coordinate above 1, but YOLO's are fractions of the image")
    pixels = in_pixels(values, image, 1)
    if len(pixels) == 4:
        into.add_box(image, label, around(*pixels), place)
    else:
        into.add_outline(image, label, list(zip(pixels[::2], pixels[1::2], strict=True)), place)


def _labels_folder(file: Path) -> Path | None:
    return next((parent for parent in file.absolute().parents[:2] if parent.name.lower() == "labels"), None)


def _image_of(file: Path, into: Annotations, place: Place) -> LabelledImage:
    """That of labels/val/a.txt is images/val/a.jpg."""
    if (labels := _labels_folder(file)) is None:
        return into.image([file.stem], file, place)
    name = file.absolute().relative_to(labels).with_suffix("").as_posix()
    return into.image([f"images/{name}", name, f"labels/{name}"], labels, place)


def _find_names_file(folder: Path, files: list[Path]) -> Path:
    nearby = [*sorted(files, key=lambda file: len(file.parts)), *sorted(folder.resolve().parent.iterdir())]
    for file in nearby:
        is_list = file.name.lower() in ("classes.txt", "labels.txt") or file.suffix == ".names"
        if is_list or (file.suffix in (".yaml", ".yml") and "names:" in _text(file)):
            return file
    raise InputError(
        f"{folder} has YOLO labels but no names for their classes; add a classes.txt with one name a line"
    )


def _classes(file: Path) -> tuple[dict[str, str], bool]:
    """The names by number, and whether keypoints follow each box."""
    settings: Any = {"names": _text(file).rstrip().splitlines()}
    try:
        if file.suffix in (".yaml", ".yml"):  # as text, or the classes `no` and `010` would change
            settings = yaml.load(_text(file), yaml.BaseLoader)
        names = settings["names"]
        listed = names.items() if isinstance(names, dict) else enumerate(names.copy())  # a text has no copy()
        return {str(index): name.strip() for index, name in listed if name.strip()}, "kpt_shape" in settings
    except (yaml.YAMLError, AttributeError, KeyError, TypeError):
        raise InputError(
            f"{file.name} has no readable list of classes, such as names: [rod, coccus]"
        ) from None


def _text(file: Path) -> str:
    try:
        return file.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{file.name} is not UTF-8 text; save it as UTF-8") from None
