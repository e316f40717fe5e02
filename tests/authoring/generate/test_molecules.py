import re
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from rdkit import Chem
from rdkit.Chem.Draw import rdMolDraw2D
from scipy import ndimage

from tests.support.label_reading import DIFFICULTIES, members, problems, read_lines
from vialscope.authoring.generate.molecules.drawing import draw_structure, render
from vialscope.authoring.generate.molecules.groups import GROUPS, present_and_absent
from vialscope.authoring.generate.molecules.questions import KINDS
from vialscope.authoring.generate.molecules.structure import Structure, atom_points

VALENCES = {"C": 4, "N": 3, "O": 2, "S": 2, "F": 1, "Cl": 1, "Br": 1}
MONOISOTOPIC = {"C": 12, "H": 1.007825, "N": 14.003074, "O": 15.994915, "S": 31.972071}
MONOISOTOPIC |= {"F": 18.998403, "Cl": 34.968853, "Br": 78.918338}
AVERAGE = {
    "C": 12.011,
    "H": 1.008,
    "N": 14.007,
    "O": 15.999,
    "S": 32.06,
    "F": 18.998,
    "Cl": 35.45,
    "Br": 79.904,
}
SUBSTITUENT_FORMULAE = {
    "acetamido": "C2H4NO",
    "acetyl": "C2H3O",
    "amino": "H2N",
    "bromo": "Br",
    "carbamoyl": "CH2NO",
    "carboxy": "CHO2",
    "chloro": "Cl",
    "cyano": "CN",
    "dimethylamino": "C2H6N",
    "ethoxy": "C2H5O",
    "ethyl": "C2H5",
    "fluoro": "F",
    "formyl": "CHO",
    "hydroxy": "HO",
    "hydroxymethyl": "CH3O",
    "isopropyl": "C3H7",
    "methoxy": "CH3O",
    "methoxycarbonyl": "C2H3O2",
    "methyl": "CH3",
    "nitro": "NO2",
    "methylsulfonyl": "CH3O2S",
    "methylthio": "CH3S",
    "sulfamoyl": "H2NO2S",
    "trifluoromethyl": "CF3",
}


@pytest.fixture(params=DIFFICULTIES)
def difficulty(request):
    return request.param


def sample(name, difficulty):
    return problems(KINDS, name, difficulty, 15)


def read_molblock(structure):
    """Elements, charges, and bonds as (first, second, order, wedge), with no chemistry library."""
    lines = structure.molblock.splitlines()
    atom_count, bond_count = int(lines[3][:3]), int(lines[3][3:6])
    elements = [line.split()[3] for line in lines[4 : 4 + atom_count]]
    bonds = [
        tuple(map(int, line.split()[:4])) for line in lines[4 + atom_count : 4 + atom_count + bond_count]
    ]
    numbers = [int(word) for line in lines if line.startswith("M  CHG") for word in line.split()[3:]]
    return elements, dict(zip(numbers[::2], numbers[1::2], strict=True)), bonds


def count_atoms(structure):
    elements, charges, bonds = read_molblock(structure)
    counts = Counter(elements)
    for number, element in enumerate(elements, 1):
        used = sum(order for first, second, order, _ in bonds if number in (first, second))
        counts["H"] += max(0, VALENCES[element] + charges.get(number, 0) - used)
    return counts


def parse_formula(formula):
    return Counter(
        {element: int(count or 1) for element, count in re.findall(r"([A-Z][a-z]?)(\d*)", formula)}
    )


def test_formulae_and_masses_follow_from_counting_the_atoms(difficulty):
    for problem in sample("molecular_formula", difficulty):
        counts = count_atoms(problem.state[0])
        assert parse_formula(problem.answer) == counts
        assert list(parse_formula(problem.answer)) == ["C", "H", *sorted(set(counts) - {"C", "H"})]
    for problem in sample("molecular_mass", difficulty):
        table, added = (MONOISOTOPIC, 1.00728) if "[M+H]+" in problem.question else (AVERAGE, 0)
        mass = added + sum(table[element] * count for element, count in count_atoms(problem.state[0]).items())
        assert float(problem.answer) == pytest.approx(mass, abs=0.03 if table is AVERAGE else 0.006)
        assert mass - 0.5 < problem.bounds[0] < mass < problem.bounds[1] < mass + 0.5


def test_the_oxygens_in_the_pixels_are_those_of_the_formula(difficulty):
    for problem in sample("molecular_formula", difficulty)[:6]:
        red, green, blue = np.asarray(draw_structure(problem.state[0]), int).transpose(2, 0, 1)
        ink = (red - green > 70) & (red - blue > 70) & (abs(green - blue) < 12)
        holes, _ = ndimage.label(ndimage.binary_fill_holes(ink) & ~ink)
        # An O is the only red mark that encloses a space of any size.
        assert (np.bincount(holes.ravel())[1:] > 50).sum() == parse_formula(problem.answer)["O"]


def test_a_stereocentre_is_a_carbon_whose_inversion_gives_another_compound(difficulty):
    for problem in sample("stereocentre_count", difficulty):
        assert not any(wedge for *_, wedge in read_molblock(problem.state[0])[2])
        molecule = problem.state[0].molecule()
        count = 0
        for (index,) in molecule.GetSubstructMatches(Chem.MolFromSmarts("[CX4;H0,H1]")):
            hands = set()
            for tag in (Chem.ChiralType.CHI_TETRAHEDRAL_CW, Chem.ChiralType.CHI_TETRAHEDRAL_CCW):
                copy = Chem.Mol(molecule)
                copy.GetAtomWithIdx(index).SetChiralTag(tag)
                hands.add(Chem.MolToInchi(copy, options="/SUU", logLevel=None))
            count += len(hands) == 2
        assert int(problem.answer) == count


def test_r_and_s_follow_from_the_wedges_as_drawn(difficulty):
    for problem in sample("stereo_descriptors", difficulty):
        (structure,) = problem.state
        drawn = rdMolDraw2D.PrepareMolForDrawing(structure.molecule())
        ranked = structure.molecule()
        Chem.AssignStereochemistry(ranked, cleanIt=True, force=True)  # RDKit's older, separate CIP ranking
        points = drawn.GetConformer().GetPositions()
        found = set()
        for number in structure.numbers:
            arms = {}
            for bond in drawn.GetAtomWithIdx(number.index).GetBonds():
                other = bond.GetOtherAtomIdx(number.index)
                lift = {"BEGINWEDGE": 1, "BEGINDASH": -1}.get(bond.GetBondDir().name, 0)
                lift *= bond.GetBeginAtomIdx() == number.index
                rank = ranked.GetAtomWithIdx(other).GetUnsignedProp("_CIPRank")
                arms[rank] = points[other] - points[number.index] + (0, 0, lift)
            first, second, third, *fourth = (arms[rank] for rank in sorted(arms, reverse=True))
            volume = np.linalg.det(np.array([first, second, third]) - (fourth[0] if fourth else 0))
            assert abs(volume) > 0.5
            found.add(f"{number.index + 1}{'R' if volume < 0 else 'S'}")
        assert members(problem.answer) == found


def test_atom_numbers_stand_on_blank_paper_and_can_be_read(difficulty):
    crops, expected = [], []
    for problem in sample("stereo_descriptors", difficulty)[:6]:
        (structure,) = problem.state
        image, bare = draw_structure(structure), draw_structure(Structure(structure.molblock))
        for number in structure.numbers:
            x, y = round(image.width / 2 + number.x), round(image.height / 2 + number.y)
            box = (x - 10, y - 7, x + 10, y + 7)
            assert np.asarray(bare.crop(box)).min() > 200
            crops.append(image.crop(box))
        expected += re.findall(r"\d+", problem.answer)
    read = read_lines(crops, "0123456789")
    assert sum(a == b for a, b in zip(read, expected, strict=True)) >= 0.9 * len(expected)


def test_the_named_changes_account_for_the_difference_in_formula(difficulty):
    for problem in sample("substituent_change", difficulty):
        counts, changes = count_atoms(problem.state[0]), members(problem.answer)
        for old, new in (change.split(" to ") for change in changes):
            counts = (
                counts + parse_formula(SUBSTITUENT_FORMULAE[new]) - parse_formula(SUBSTITUENT_FORMULAE[old])
            )
        assert counts == count_atoms(problem.state[1])
        assert len(changes) == (2 if difficulty == "hard" else 1)


def carbonyl_classes(structure):
    """By what is on each side of a C=O."""
    elements, _, bonds = read_molblock(structure)

    def neighbours(atom, order):
        return [a + b - atom for a, b, bond_order, _ in bonds if atom in (a, b) and bond_order == order]

    names = {"C": "aldehyde", "CC": "ketone", "CN": "amide", "NN": "urea", "NO": "carbamate", "CO": "ester"}
    for atom, element in enumerate(elements, 1):
        if element == "C" and [elements[other - 1] for other in neighbours(atom, 2)] == ["O"]:
            sides = neighbours(atom, 1)
            is_acid = any(elements[side - 1] == "O" and len(neighbours(side, 1)) == 1 for side in sides)
            yield (
                "carboxylic acid" if is_acid else names["".join(sorted(elements[side - 1] for side in sides))]
            )


def test_carbonyl_groups_agree_with_a_walk_of_the_bonds(difficulty):
    carbonyls = {"aldehyde", "ketone", "amide", "urea", "carbamate", "ester", "carboxylic acid"}
    for problem in sample("functional_groups", difficulty):
        options = members(re.search(r": (.*)\?", problem.question)[1])
        assert members(problem.answer) < options
        assert members(problem.answer) & carbonyls == set(carbonyl_classes(problem.state[0]))


@pytest.mark.parametrize("name", [kind.name for kind in KINDS])
def test_no_two_atom_labels_touch(name, difficulty):
    for structure in (each for problem in sample(name, difficulty)[:8] for each in problem.state):
        width, height = (np.ptp(atom_points(structure.molecule()), axis=0) + 140).astype(int).tolist()
        drawer = rdMolDraw2D.MolDraw2DSVG(width, height)
        render(drawer, structure)
        glyphs = []
        for atom, path in re.findall(r"<path class='atom-(\d+)' d='([^']*)'", drawer.GetDrawingText()):
            points = np.array(re.findall(r"-?[\d.]+", path), float).reshape(-1, 2)
            glyphs.append((atom, points.min(axis=0), points.max(axis=0)))
        assert glyphs
        for (atom, low, high), (other, other_low, other_high) in combinations(glyphs, 2):
            assert atom == other or max(*(low - other_high), *(other_low - high)) > 3


@pytest.mark.parametrize(
    ("smiles", "present", "arguable"),
    [
        ("CC(=O)Oc1ccccc1C(=O)O", "carboxylic acid, ester", ""),  # aspirin
        ("CC(=O)Nc1ccc(O)cc1", "amide, phenol", "alcohol"),  # paracetamol
        ("CC(C)NCC(O)COc1cccc2ccccc12", "alcohol, amine, ether", ""),  # propranolol
        ("CCCCNC(=O)NS(=O)(=O)c1ccc(C)cc1", "sulfonamide, urea", "amide, sulfone"),  # tolbutamide
        ("CNC(=O)Oc1cccc2ccccc12", "carbamate", "amide, ester"),  # carbaryl
        ("Nc1ccc(cc1)S(=O)(=O)c1ccc(N)cc1", "amine, sulfone", ""),  # dapsone
        ("N#Cc1cc(Br)c(O)c(Br)c1", "aryl halide, nitrile, phenol", "alcohol"),  # bromoxynil
        ("C=CCSc1ccc(cc1C#C)[N+](=O)[O-]", "alkene, alkyne, nitro, thioether", ""),
        ("c1ccc2[nH]c(-c3ccco3)c(-c3cccs3)c2c1", "", "amine, ether, thioether"),
    ],
)
def test_groups_of_known_compounds(smiles, present, arguable):
    found, absent = present_and_absent(Chem.MolFromSmiles(smiles))
    assert ", ".join(found) == present
    assert ", ".join(group.name for group in GROUPS if group.name not in found + absent) == arguable
