"""What is known of each image, whichever format it came in."""

import cmath
import difflib
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath

from vialscope.imaging.decode import read_image_file, upright_size
from vialscope.imaging.pages import ImageError
from vialscope.records import Rectangle
from vialscope.tabular.cells import commonest_first, label_key, number, tidy_label
from vialscope.tabular.rows import Place, RowError, RowProblems, quoted
from vialscope.tasks.boxes import pixel_box
from vialscope.tasks.image_files import IMAGE_SUFFIXES, LocalImages

Point = tuple[float, float]

UNNAMED = "object"  # the label of boxes and counts that have none
_OVERHANG = 2  # pixels by which drawing tools let a box pass the edge
_ALIKE = 0.87
_MOST_COMPARED = 300  # values of one field, each with each
_USUAL_FOLDERS = (".", "images", "JPEGImages", "../images", "../JPEGImages", "..")


@dataclass
class LabelledImage:
    path: Path
    name: str  # as the annotations give it
    size: tuple[int, int]
    default_source: str
    source: str | None = None
    # Values and labels are folded by `label_key`, or `Wheat` could be the distractor of `wheat`.
    values: dict[str, dict[str, Place]] = field(default_factory=lambda: defaultdict(dict))
    boxes: dict[str, list[Rectangle]] = field(default_factory=lambda: defaultdict(list))
    counts: dict[str, dict[int, Place]] = field(default_factory=lambda: defaultdict(dict))
    searched_for: set[str] = field(default_factory=set)  # labels for which no box means none is there
    unreliable: set[str] = field(default_factory=set)  # labels whose boxes or count can't be trusted


@dataclass
class Annotations:
    image_folder: Path | None
    problems: RowProblems = field(default_factory=RowProblems)
    left_out: RowProblems = field(default_factory=RowProblems)  # as its warnings
    images: dict[Path, LabelledImage] = field(default_factory=dict)
    _spellings: dict[tuple[str, str], Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    _labels_in_set: set[str] = field(default_factory=set)
    _boxed_by_earlier_sets: set[tuple[Path, str]] = field(default_factory=set)
    _finders: dict[Path, LocalImages] = field(default_factory=dict)

    def image(self, names: list[str], beside: Path, place: Place) -> LabelledImage:
        """The first of `names` that is found from the annotation file `beside`."""
        name, path = self._find(names, beside, place)
        if path not in self.images:
            try:
                size = upright_size(read_image_file(path))
            except ImageError as error:
                raise RowError(f"image {quoted(name)}: {error}") from error
            folder = beside.resolve().parent
            named_by = folder.parent if folder.name.lower() == "annotations" else folder
            self.images[path] = LabelledImage(path, name, size, named_by.name)
        return self.images[path]

    @contextmanager
    def faults_at(self, place: Place) -> Iterator[None]:
        """Record a RowError and go on, so that the user sees all the faults at once."""
        try:
            yield
        except RowError as error:
            self.problems.fault(place, str(error))

    def key(self, group: str, written: str) -> str:
        """One for all spellings of a value, which are counted. `group` is a field, or "" for objects."""
        self._spellings[group, label_key(written)][tidy_label(written)] += 1
        return label_key(written)

    def spelling(self, group: str, key: str) -> str:
        return commonest_first(self._spellings[group, key])[0]

    def warn_of_lookalikes(self) -> None:
        """A typo splits one class in two, which makes both counts wrong or two options right."""
        keys = defaultdict(list)
        for group, key in sorted(self._spellings):
            keys[group].append(key)
        for group, ordered in keys.items():
            for index, key in enumerate(ordered if len(ordered) <= _MOST_COMPARED else []):
                for other in difflib.get_close_matches(key, ordered[index + 1 :], cutoff=_ALIKE):
                    if re.findall(r"[\d+-]", key) == re.findall(r"[\d+-]", other):  # stage 1, stage 2
                        pair = " and ".join(quoted(self.spelling(group, one)) for one in (key, other))
                        self.problems.warn(None, f"{pair} are taken as different; if one is a typo, fix it")

    def add_box(self, image: LabelledImage, label: str, corners: Iterable[float], place: Place) -> None:
        key = self.key("", label)
        self._labels_in_set.add(key)
        if (image.path, key) in self._boxed_by_earlier_sets:
            raise RowError(
                f"{image.name} already has boxes of {label} from another input, which would be added; "
                "keep one, or give different images different names"
            )
        left, top, right, bottom = corners
        if max(right, bottom) > 1 and min(round(right) - round(left), round(bottom) - round(top)) == 0:
            self.mark_unreliable(image, key, place, f"has a box of {label} with no area")
            return
        x1, y1, x2, y2 = pixel_box(left, top, right, bottom)
        width, height = image.size
        box = (max(x1, 0), max(y1, 0), min(x2, width), min(y2, height))
        if max(-x1, -y1, x2 - width, y2 - height) > _OVERHANG or box[0] >= box[2] or box[1] >= box[3]:
            raise RowError(
                f"the box {[x1, y1, x2, y2]} is not inside {image.name} ({width} × {height} pixels)"
            )
        if box in image.boxes[key]:
            self.mark_unreliable(image, key, place, f"has the same box of {label} twice")
        image.boxes[key].append(box)

    def add_outline(self, image: LabelledImage, label: str, points: Sequence[Point], place: Place) -> None:
        """A polygon or a rotated box gives the upright box around it, as far as that lies in the image."""
        xs, ys = zip(*points, strict=True)
        width, height = image.size
        if not (0 <= sum(xs) / len(xs) <= width and 0 <= sum(ys) / len(ys) <= height):
            raise RowError(f"the outline of {label} is not inside {image.name} ({width} × {height} pixels)")
        corners = max(0, min(xs)), max(0, min(ys)), min(width, max(xs)), min(height, max(ys))
        self.add_box(image, label, corners, place)

    def add_rotated_box(
        self,
        image: LabelledImage,
        label: str,
        corners: Sequence[float],
        degrees: float | None,
        place: Place,
        *,
        about_corner: bool = False,
    ) -> None:
        """Clockwise, about its centre (as in CVAT) or its top left corner (as in Label Studio)."""
        if not degrees or not degrees % 360:
            return self.add_box(image, label, corners, place)
        x1, y1, x2, y2 = corners
        pivot = complex(x1, y1) if about_corner else complex(x1 + x2, y1 + y2) / 2
        turn = cmath.rect(1, math.radians(degrees))
        turned = [pivot + (complex(x, y) - pivot) * turn for x in (x1, x2) for y in (y1, y2)]
        return self.add_outline(image, label, [(point.real, point.imag) for point in turned], place)

    def mark_unreliable(self, image: LabelledImage, label: str, place: Place, why: str) -> None:
        image.unreliable.add(label)
        self.left_out.warn(place, f"{image.name} {why}, so that class is not counted or located in it")

    def end_box_set(self, images: Iterable[LabelledImage]) -> None:
        """One set of boxes is taken as complete, in its own images, for every class that it names."""
        for image in images:
            image.searched_for |= self._labels_in_set
            self._boxed_by_earlier_sets |= {(image.path, key) for key, boxes in image.boxes.items() if boxes}
        self._labels_in_set = set()

    def _find(self, names: list[str], beside: Path, place: Place) -> tuple[str, Path]:
        folders = [self.image_folder] if self.image_folder else [beside.parent / f for f in _USUAL_FOLDERS]
        for written in names:
            has_suffix = PurePosixPath(written).suffix.lower() in IMAGE_SUFFIXES
            for folder in folders:
                finder = self._finders.setdefault(folder, LocalImages(folder))
                tried = [written] + [written + suffix for suffix in IMAGE_SUFFIXES if not has_suffix]
                found = [
                    name for one in tried if (name := finder.find(one, partial(self.problems.warn, place)))
                ]
                if len(found) > 1:
                    raise RowError(f"image {quoted(written)} could be {' or '.join(found)}; add its suffix")
                if found:
                    path = finder.path(found[0])
                    name = path.name if Path(found[0]).is_absolute() else found[0]
                    return name, path.parent.resolve() / path.name
        if advice := self._finders[folders[0]].folders_holding(names[0].replace("\\", "/")):
            raise RowError(f"the image was not found; add --images {(folders[0] / advice[0]).resolve()}")
        raise RowError(f"image {quoted(names[0])} was not found; name the images' folder with --images")


def check_declared_size(image: LabelledImage, width: float | None, height: float | None) -> None:
    if width and height and (width, height) != image.size:
        raise RowError(
            f"{image.name} is {image.size[0]} × {image.size[1]} pixels when upright, but its boxes were "
            f"drawn on {width:g} × {height:g}; use the image that was annotated"
        )


def required_number(cell: object, name: str) -> float:
    if (value := number(cell, name)) is None:
        raise RowError(f"{name} lacks a number")
    return value


def around(x: float, y: float, width: float, height: float) -> list[float]:
    """The corners of a box with that centre."""
    return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]


def in_pixels(coordinates: Sequence[float], image: LabelledImage, whole: float) -> list[float]:
    """From x, y, x, y, ... in which the image's width and height are each `whole`."""
    return [value * image.size[index % 2] / whole for index, value in enumerate(coordinates)]
