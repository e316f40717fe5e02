"""Ligand-interaction diagrams in the manner of Maestro and PoseView."""

from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image, ImageColor, ImageDraw

from vialscope.authoring.generate.canvas import font
from vialscope.authoring.generate.molecules.drawing import draw_structure
from vialscope.authoring.generate.molecules.structure import atom_points
from vialscope.authoring.generate.proteins.chemistry import ContactType
from vialscope.authoring.generate.proteins.pose import POCKET_MARGIN, RESIDUE_RADIUS, Line, Pose


@dataclass(frozen=True)
class LineStyle:
    colour: str
    dash: int
    gap: int


@dataclass(frozen=True)
class ResidueClass:
    name: str
    colour: str
    amino_acids: tuple[str, ...]


# Dashes differ as well as colours, for readers who can't tell the colours apart.
LINE_STYLES: dict[ContactType, LineStyle] = {
    "hydrogen bond": LineStyle("#1558d6", 7, 6),
    "salt bridge": LineStyle("#e0189c", 400, 0),
    "π–π stacking": LineStyle("#12953a", 15, 6),
    "cation–π": LineStyle("#f07c00", 4, 9),
    "halogen bond": LineStyle("#00b4c8", 26, 6),
    "hydrophobic contact": LineStyle("#6e6e6e", 2, 5),
}
_RESIDUE_CLASSES = (
    ResidueClass("nonpolar", "#d9ecb0", ("ALA", "VAL", "LEU", "ILE", "MET", "PRO", "PHE", "TRP", "CYS")),
    ResidueClass("polar", "#c4ebf5", ("SER", "THR", "ASN", "GLN", "HIS", "TYR")),
    ResidueClass("acidic", "#fbc4ad", ("ASP", "GLU")),
    ResidueClass("basic", "#cfc9f7", ("LYS", "ARG")),
    ResidueClass("glycine", "#f3f1e2", ("GLY",)),
)
# A carbon is a bare corner. Other atoms are letters, some with a charge, which a line must leave clear.
_GAP_AT_ATOM: dict[ContactType, int] = {"hydrophobic contact": 5, "hydrogen bond": 13}
LEGEND_HEIGHT = 112
_LEGEND_WIDTH = 760
_SUBPIXEL_BITS = 4


def draw_poses(poses: tuple[Pose, ...]) -> Image.Image:
    """One pose alone, or two lettered ones, one above the other; then the legend."""
    width, height = panel_size(poses[0])
    image = Image.new("RGB", (width, height * len(poses) + LEGEND_HEIGHT), "white")
    pen = ImageDraw.Draw(image)
    for index, pose in enumerate(poses):
        image.paste(_draw_panel(pose, width, height), (0, index * height))
        if len(poses) > 1:
            pen.text((14, index * height + 8), f"Pose {'AB'[index]}", "black", font(20, bold=True))
    with_distances = any(contact.distance for contact in poses[0].contacts)
    image.paste(_draw_legend(with_distances), ((width - _LEGEND_WIDTH) // 2, height * len(poses)))
    for index in range(1, len(poses) + 1):
        pen.line((14, index * height, width - 14, index * height), "#bbbbbb")
    return image


def panel_size(pose: Pose) -> tuple[int, int]:
    """The ligand is in the middle. Above the pocket there is room for a title."""
    half_width, half_height = atom_points(pose.ligand.molecule()).max(axis=0) + POCKET_MARGIN
    return max(2 * round(half_width), _LEGEND_WIDTH), 2 * round(half_height + 26)


def _draw_panel(pose: Pose, width: int, height: int) -> Image.Image:
    ligand = draw_structure(pose.ligand)
    image = Image.new("RGB", (width, height), "white")
    image.paste(ligand, ((width - ligand.width) // 2, (height - ligand.height) // 2))
    centre = complex(width, height) / 2
    pixels = np.array(image)
    for line in pose.lines:
        _draw_contact(pixels, line, centre)
    for residue, place in pose.residues:
        colour = next(each.colour for each in _RESIDUE_CLASSES if residue.amino_acid in each.amino_acids)
        _disc(pixels, centre + place, RESIDUE_RADIUS, "#8c8c8c")
        _disc(pixels, centre + place, RESIDUE_RADIUS - 1.2, colour)

    image = Image.fromarray(pixels)
    pen = ImageDraw.Draw(image)
    for residue, place in pose.residues:
        x, y = _pixel(centre + place)
        pen.text((x, y - 2), residue.amino_acid, "black", font(15), "ms")
        pen.text((x, y + 14), str(residue.number), "black", font(15), "ms")
    for line in pose.lines:
        if line.contact.distance is not None:
            x, y = _pixel(centre + line.label_place)
            pen.rectangle((x - 14, y - 10, x + 14, y + 9), "white")
            pen.text((x, y), f"{line.contact.distance:.1f}", "black", font(15), "mm")
    return image


def _draw_contact(pixels: np.ndarray, line: Line, centre: complex) -> None:
    style = LINE_STYLES[line.contact.type]
    start, end = centre + line.start, centre + line.rim
    if line.contact.anchor.rule.ring:
        _disc(pixels, start, 4, style.colour)
    else:
        start += line.heading * _GAP_AT_ATOM.get(line.contact.type, 19)
    _dashes(pixels, start, end, style)


def _draw_legend(with_distances: bool) -> Image.Image:
    pixels = np.full((LEGEND_HEIGHT, _LEGEND_WIDTH, 3), 255, np.uint8)
    captions: list[tuple[tuple[int, int], str]] = []
    for index, (contact_type, style) in enumerate(LINE_STYLES.items()):
        x, y = 14 + 222 * (index // 3), 22 + 24 * (index % 3)
        _dashes(pixels, complex(x, y), complex(x + 57, y), style)
        captions.append(((x + 68, y), contact_type))
    for index, residue_class in enumerate(_RESIDUE_CLASSES):
        x, y = 530 + 125 * (index // 3), 22 + 24 * (index % 3)
        _disc(pixels, complex(x, y), 9, "#8c8c8c")
        _disc(pixels, complex(x, y), 8, residue_class.colour)
        captions.append(((x + 16, y), residue_class.name))
    if with_distances:
        captions.append(((14, 96), "Distances are in Å, between heavy atoms."))
    image = Image.fromarray(pixels)
    for point, caption in captions:
        ImageDraw.Draw(image).text(point, caption, "black", font(15), "lm")
    return image


def _dashes(pixels: np.ndarray, start: complex, end: complex, style: LineStyle) -> None:
    length = abs(end - start)
    step, colour = (end - start) / length, ImageColor.getrgb(style.colour)
    for offset in range(0, round(length), style.dash + style.gap):
        ends = start + step * offset, start + step * min(offset + style.dash, length)
        cv2.line(pixels, _fixed(ends[0]), _fixed(ends[1]), colour, 2, cv2.LINE_AA, _SUBPIXEL_BITS)


def _disc(pixels: np.ndarray, centre: complex, radius: float, colour: str) -> None:
    size = round(radius * 2**_SUBPIXEL_BITS)
    cv2.circle(
        pixels, _fixed(centre), size, ImageColor.getrgb(colour), cv2.FILLED, cv2.LINE_AA, _SUBPIXEL_BITS
    )


def _fixed(place: complex) -> tuple[int, int]:
    return _pixel(place * 2**_SUBPIXEL_BITS)


def _pixel(place: complex) -> tuple[int, int]:
    return round(place.real), round(place.imag)
