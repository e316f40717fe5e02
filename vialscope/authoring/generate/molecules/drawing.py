"""Skeletal formulae, drawn by RDKit."""

from io import BytesIO

import numpy as np
from PIL import Image, ImageDraw
from rdkit.Chem.Draw import rdMolDraw2D

from vialscope.authoring.generate.canvas import font
from vialscope.authoring.generate.molecules.structure import PIXELS_PER_UNIT, Structure, atom_points

_MARGIN = 70
# RDKit's own yellow sulfur and cyan fluorine are faint on white.
_PALETTE = {
    7: (0.05, 0.1, 0.85),
    8: (0.85, 0.05, 0.05),
    9: (0, 0.5, 0.55),
    16: (0.6, 0.47, 0),
    17: (0, 0.55, 0),
}


def draw_structures(structures: tuple[Structure, ...]) -> Image.Image:
    """One structure alone, or several as lettered panels, one above the other."""
    panels = [draw_structure(structure) for structure in structures]
    if len(panels) == 1:
        return panels[0]
    image = Image.new("RGB", (max(p.width for p in panels) + 40, sum(p.height for p in panels)), "white")
    pen = ImageDraw.Draw(image)
    top = 0
    for letter, panel in zip("AB", panels, strict=True):
        image.paste(panel, (40 + (image.width - 40 - panel.width) // 2, top))
        pen.text((16, top + 14), letter, "black", font(26, bold=True))
        if top:
            pen.line((16, top, image.width - 16, top), "#bbbbbb")
        top += panel.height
    return image


def draw_structure(structure: Structure) -> Image.Image:
    """The middle of the image is the origin of `atom_points`."""
    molecule = structure.molecule()
    points = atom_points(molecule)
    width, height = (2 * round(extent / 2 + _MARGIN) for extent in np.ptp(points, axis=0))
    drawer = rdMolDraw2D.MolDraw2DCairo(width, height)
    render(drawer, structure)
    drawn = Image.open(BytesIO(drawer.GetDrawingText()))
    # RDKit centres the ink, labels included, rather than the atoms.
    shift = points[0] + (width / 2, height / 2) - tuple(drawer.GetDrawCoords(0))
    image = Image.new("RGB", (width, height), "white")
    image.paste(drawn, (round(shift[0]), round(shift[1])))
    for number in structure.numbers:
        place = (round(width / 2 + number.x), round(height / 2 + number.y))
        ImageDraw.Draw(image).text(place, str(number.index + 1), "black", font(15), "mm")
    return image


def render(drawer: rdMolDraw2D.MolDraw2D, structure: Structure) -> None:
    molecule = structure.molecule()
    options = drawer.drawOptions()
    options.fixedBondLength = PIXELS_PER_UNIT
    options.fixedFontSize = 19
    options.padding = 0
    options.highlightRadius = 0.3
    options.additionalAtomLabelPadding = 0.08
    options.updateAtomPalette(_PALETTE)
    options.setHighlightColour((1.0, 0.85, 0.45))
    marked = [number.index for number in structure.numbers]
    drawer.DrawMolecule(molecule, highlightAtoms=marked, highlightBonds=[])
    drawer.FinishDrawing()
