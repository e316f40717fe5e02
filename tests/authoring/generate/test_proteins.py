import re
from itertools import combinations

import numpy as np
import pytest
from PIL import Image, ImageColor
from rdkit import Chem
from scipy import ndimage

from tests.support.label_reading import DIFFICULTIES, members, nearest_word, problems, read_lines
from vialscope.authoring.generate.molecules.structure import atom_points
from vialscope.authoring.generate.proteins.drawing import LEGEND_HEIGHT, LINE_STYLES, draw_poses, panel_size
from vialscope.authoring.generate.proteins.pose import RESIDUE_RADIUS
from vialscope.authoring.generate.proteins.questions import KINDS

AMINO_ACIDS = re.findall(
    r"\w+", "ALA ARG ASN ASP CYS GLN GLU GLY HIS ILE LEU LYS MET PHE PRO SER THR TRP TYR VAL"
)
AROMATIC, ANIONIC, CATIONIC = {"PHE", "TYR", "TRP", "HIS"}, {"ASP", "GLU"}, {"LYS", "ARG"}
DONATE_OR_ACCEPT = {"SER", "THR", "TYR", "ASN", "GLN", "HIS"}
pytestmark = pytest.mark.parametrize("difficulty", DIFFICULTIES)


def sample(name, difficulty):
    return problems(KINDS, name, difficulty, 10)


def every_pose(difficulty):
    return [pose for kind in KINDS for problem in sample(kind.name, difficulty) for pose in problem.state]


def read_panel(panel):
    """Find the discs, read them, and see which colours of line arrive at each: {residue: {type: heading}}."""
    pixels = np.asarray(panel, int)
    pastel = (pixels.min(axis=2) > 160) & (np.ptp(pixels, axis=2) > 12)
    regions, _ = ndimage.label(pastel)
    discs = [
        complex(columns.start + columns.stop - 1, rows.start + rows.stop - 1) / 2
        for rows, columns in ndimage.find_objects(regions)
        if min(rows.stop - rows.start, columns.stop - columns.start) > 44
    ]
    crops = []
    for disc in discs:
        x, y = round(disc.real), round(disc.imag)
        crop = Image.new("RGB", (80, 16), "white")
        crop.paste(panel.crop((x - 18, y - 15, x + 18, y + 1)), (0, 0))
        crop.paste(panel.crop((x - 17, y + 1, x + 17, y + 17)), (44, 0))
        crops.append(crop)
    headings = np.exp(2j * np.pi * np.arange(240) / 240)
    found = {}
    for disc, text in zip(discs, read_lines(crops), strict=True):
        code, number = text.rsplit(" ", 1)
        rays = disc + headings[:, None] * np.arange(RESIDUE_RADIUS + 2, RESIDUE_RADIUS + 18)
        rows = np.rint(rays.imag).astype(int).clip(0, panel.height - 1)
        seen = pixels[rows, np.rint(rays.real).astype(int).clip(0, panel.width - 1)]
        hits = {
            name: (abs(seen - ImageColor.getrgb(style.colour)).sum(axis=2) < 12).sum(axis=1)
            for name, style in LINE_STYLES.items()
        }
        found[nearest_word(code.upper(), AMINO_ACIDS) + number] = {
            name: (disc, headings[counts.argmax()]) for name, counts in hits.items() if counts.max() >= 5
        }
    return found


def read_panels(problem):
    image = draw_poses(problem.state)
    height = (image.height - LEGEND_HEIGHT) // len(problem.state)
    panels = [image.crop((0, top, image.width, top + height)) for top in (0, height)[: len(problem.state)]]
    return image, [read_panel(panel) for panel in panels]


def types_asked(problem):
    return {name for name in LINE_STYLES if name in problem.question}


def test_contacts_read_from_the_pixels(difficulty):
    for problem in sample("residues_by_contact", difficulty)[:2]:
        _, (panel,) = read_panels(problem)
        assert members(problem.answer) == {name for name in panel if types_asked(problem) & set(panel[name])}


def test_the_difference_between_poses_read_from_the_pixels(difficulty):
    problem = sample("pose_difference", difficulty)[0]
    _, (first, second) = read_panels(problem)
    assert set(first) == set(second)
    asked = types_asked(problem) or set(LINE_STYLES)
    assert members(problem.answer) == {name for name in first if asked & set(first[name]) - set(second[name])}


def test_distances_read_from_the_pixels(difficulty):
    problem = sample("hydrogen_bond_order", difficulty)[0]
    image, (panel,) = read_panels(problem)
    crops = []
    for residue in (order := problem.answer.split(" > ")):
        disc, heading = panel[residue]["hydrogen bond"]
        label = disc + heading * (RESIDUE_RADIUS + 33)
        crops.append(image.crop((label.real - 13, label.imag - 7, label.real + 14, label.imag + 8)))
    tenths = [int(text.replace(".", "")) for text in read_lines(crops, "0123456789.")]
    assert tenths == sorted(set(tenths), reverse=True)
    assert set(order) == {name for name in panel if "hydrogen bond" in panel[name]}


def test_a_residue_accepts_exactly_when_its_line_starts_at_a_hydrogen(difficulty):
    for problem in sample("hydrogen_bond_role", difficulty):
        (pose,) = problem.state
        ligand = pose.ligand.molecule()
        atoms = atom_points(ligand) @ np.array([1, 1j])
        found = {
            str(line.contact.residue)
            for line in pose.lines
            if line.contact.type == "hydrogen bond"
            and (ligand.GetAtomWithIdx(int(abs(atoms - line.start).argmin())).GetSymbol() == "H")
            == ("which accept" in problem.question)
        }
        assert members(problem.answer) == found


def partners(contact_type, atoms):
    """The residues whose chemistry suits this part of the ligand."""
    atom = atoms[0]
    symbol, charge = atom.GetSymbol(), atom.GetFormalCharge()
    beside = {neighbour.GetSymbol() for neighbour in atom.GetNeighbors()}
    ring = len(atoms) >= 5 and all(each.GetIsAromatic() for each in atoms)
    has_lone_pair = charge == 0 and (symbol == "O" or (symbol == "N" and atom.GetDegree() < 3))
    cases = {
        "hydrogen bond": [
            (symbol == "H" and beside <= {"N", "O"}, DONATE_OR_ACCEPT | ANIONIC),
            (has_lone_pair, DONATE_OR_ACCEPT | CATIONIC | {"TRP"}),
        ],
        "salt bridge": [(charge < 0, CATIONIC), (charge > 0, ANIONIC)],
        "π–π stacking": [(ring, AROMATIC)],
        "cation–π": [(ring, CATIONIC), (charge > 0, AROMATIC)],
        "halogen bond": [(symbol in ("Cl", "Br"), set(AMINO_ACIDS))],
        "hydrophobic contact": [
            (symbol == "C" and not beside & {"N", "O"}, {"ALA", "VAL", "LEU", "ILE", "MET", "PRO", "PHE"})
        ],
    }
    return set().union(*(residues for applies, residues in cases[contact_type] if applies))


def test_every_contact_is_chemically_possible(difficulty):
    for pose in every_pose(difficulty):
        ligand = pose.ligand.molecule()
        assert len({residue.number for residue, _ in pose.residues}) == len(pose.residues)
        for contact in pose.contacts:
            atoms = [ligand.GetAtomWithIdx(index) for index in contact.anchor.atoms]
            assert contact.residue.amino_acid in partners(contact.type, atoms)


def test_both_poses_are_of_the_same_stereoisomer(difficulty):
    for problem in sample("pose_difference", difficulty):
        assert len({Chem.MolToSmiles(pose.ligand.molecule()) for pose in problem.state}) == 1


def test_nothing_on_the_page_covers_anything_else(difficulty):
    for pose in every_pose(difficulty):
        atoms = atom_points(pose.ligand.molecule()) @ np.array([1, 1j])
        discs = np.array([place for _, place in pose.residues])
        labels = [line.label_place for line in pose.lines if line.contact.distance]
        width, height = panel_size(pose)
        assert abs(discs.real).max() + RESIDUE_RADIUS < width / 2
        assert abs(discs.imag).max() + RESIDUE_RADIUS + 28 < height / 2, "a disc reaches the title"
        circles = [(disc, RESIDUE_RADIUS) for disc in discs] + [(label, 17) for label in labels]
        assert all(
            abs(a - b) > a_radius + b_radius + 4 for (a, a_radius), (b, b_radius) in combinations(circles, 2)
        )
        assert all(abs(atoms - centre).min() > radius + 20 for centre, radius in circles)

        paths = [np.linspace(line.start, line.rim, 30) for line in pose.lines]
        assert all(abs(first[:, None] - second).min() > 10 for first, second in combinations(paths, 2))
        for line, path in zip(pose.lines, paths, strict=True):
            assert abs(line.rim - line.start) > 55
            assert abs(np.delete(atoms, line.contact.anchor.atoms)[:, None] - path).min() > 20
            others = [circle for circle in circles if circle[0] not in (line.end, line.label_place)]
            assert all(abs(path - centre).min() > radius + 6 for centre, radius in others)
