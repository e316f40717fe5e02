"""Filtering a sheet of screening hits by their hydrogen-bond donors and acceptors."""

from numpy.random import Generator
from PIL import Image, ImageDraw
from rdkit import Chem
from rdkit.Chem import rdMolDescriptors

from vialscope.authoring.generate.canvas import font
from vialscope.authoring.generate.kind import Difficulty, Problem
from vialscope.authoring.generate.molecules.compound import sample_compound
from vialscope.authoring.generate.molecules.drawing import draw_structure
from vialscope.authoring.generate.molecules.fragments import CHIRAL_LINKERS, LINKERS, SUBSTITUENTS
from vialscope.authoring.generate.molecules.groups import reacts_with_itself
from vialscope.authoring.generate.molecules.structure import Structure, lay_out
from vialscope.authoring.generate.sampling import pick
from vialscope.records import Rectangle

COLUMNS, ROWS = 6, 8
CELL_WIDTH, CELL_HEIGHT = 740, 440
_MOST_SHOWN = 8
Sheet = tuple[Structure, ...]


def cell_box(index: int) -> Rectangle:
    row, column = divmod(index, COLUMNS)
    return column * CELL_WIDTH, row * CELL_HEIGHT, (column + 1) * CELL_WIDTH, (row + 1) * CELL_HEIGHT


def _compound(rng: Generator) -> Chem.Mol:
    while True:
        molecule = Chem.MolFromSmiles(sample_compound(rng, 2, LINKERS + CHIRAL_LINKERS, SUBSTITUENTS).smiles)
        if not reacts_with_itself(molecule) and lay_out(molecule, (CELL_WIDTH - 144, CELL_HEIGHT - 144)):
            return molecule


def sample_filter(rng: Generator, difficulty: Difficulty) -> Problem[Sheet]:
    while True:
        molecules = [_compound(rng) for _ in range(COLUMNS * ROWS)]
        counts = [
            (rdMolDescriptors.CalcNumLipinskiHBD(each), rdMolDescriptors.CalcNumLipinskiHBA(each))
            for each in molecules
        ]
        most_donors, least = pick(rng, ((1, 5), (2, 6), (2, 7), (3, 7)))
        passing = [
            number
            for number, (donors, acceptors) in enumerate(counts, 1)
            if donors <= most_donors and acceptors >= least
        ]
        if len(passing) >= 3:
            break
    question = (
        "Count as Lipinski did: the donors are the hydrogens on nitrogen or oxygen, so NH2 is two, and the "
        "acceptors are all the nitrogen and oxygen atoms. Which of these compounds have at most "
        f"{most_donors} donor{'s' * (most_donors > 1)} and at least {least} acceptors? Answer with their "
        "numbers, separated by commas."
    )
    readings = "\n".join(
        f"Compound {number}: {Chem.MolToSmiles(molecule, isomericSmiles=False)}"
        for number, molecule in enumerate(molecules, 1)
    )
    # Those that only just pass or fail, so that the evidence is not the answer.
    closeness = [
        abs(donors - most_donors - 0.5) + abs(acceptors - least + 0.5) for donors, acceptors in counts
    ]
    shown = sorted(sorted(range(len(counts)), key=closeness.__getitem__)[:_MOST_SHOWN])
    sheet = tuple(Structure(Chem.MolToMolBlock(molecule)) for molecule in molecules)
    return Problem(sheet, question, ", ".join(map(str, passing)), None, readings, tuple(map(cell_box, shown)))


def draw_sheet(sheet: Sheet) -> Image.Image:
    page = Image.new("RGB", (COLUMNS * CELL_WIDTH, ROWS * CELL_HEIGHT), "white")
    pen = ImageDraw.Draw(page)
    for index, structure in enumerate(sheet):
        left, top, right, bottom = cell_box(index)
        drawn = draw_structure(structure)
        page.paste(drawn, ((left + right - drawn.width) // 2, (top + bottom - drawn.height) // 2))
        pen.rectangle((left, top, right, bottom), outline="#bbbbbb")
        pen.text((left + 14, top + 10), str(index + 1), "black", font(30, bold=True))
    return page
