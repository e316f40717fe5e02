"""Questions that a chemist answers from a skeletal formula."""

from dataclasses import replace
from itertools import combinations
from typing import Any

from numpy.random import Generator
from rdkit import Chem
from rdkit.Chem import rdCIPLabeler, rdMolDescriptors

from vialscope.authoring.generate.kind import Difficulty, Problem, QuestionKind
from vialscope.authoring.generate.molecules import library, nmr
from vialscope.authoring.generate.molecules.compound import sample_compound
from vialscope.authoring.generate.molecules.drawing import draw_structures
from vialscope.authoring.generate.molecules.fragments import (
    CHIRAL_LINKERS,
    CHIRAL_SUBSTITUENTS,
    LINKERS,
    NAMED_SUBSTITUENTS,
    SUBSTITUENTS,
)
from vialscope.authoring.generate.molecules.groups import present_and_absent, reacts_with_itself
from vialscope.authoring.generate.molecules.structure import (
    AtomNumber,
    Structure,
    lay_out,
    place_numbers,
    turn_over,
)
from vialscope.authoring.generate.sampling import between, pick, pick_several

Page = tuple[Structure, ...]

_RINGS = {"easy": 2, "medium": 3, "hard": 3}
_STEREOCENTRES = {"easy": (0, 6), "medium": (3, 9), "hard": (6, 13)}
_PROTON_MASS = 1.007276


def _structure(molecule: Chem.Mol, numbers: tuple[AtomNumber, ...] = ()) -> Structure:
    return Structure(Chem.MolToMolBlock(molecule), numbers)


def _is_fit(molecule: Chem.Mol, height: int = 480) -> bool:
    return not reacts_with_itself(molecule) and lay_out(molecule, (1000, height))


def _drug_like(rng: Generator, difficulty: Difficulty) -> Chem.Mol:
    linkers = CHIRAL_LINKERS if difficulty == "hard" else LINKERS
    while True:
        molecule = Chem.MolFromSmiles(sample_compound(rng, _RINGS[difficulty], linkers, SUBSTITUENTS).smiles)
        if _is_fit(molecule):
            return molecule


def _with_stereocentres(rng: Generator, ring_count: int, count: int) -> Chem.Mol:
    while True:
        linkers = CHIRAL_LINKERS if count > 7 else pick(rng, (LINKERS, CHIRAL_LINKERS, CHIRAL_LINKERS))
        substituents = CHIRAL_SUBSTITUENTS + (() if count > 7 else pick(rng, (SUBSTITUENTS, ())))
        smiles = sample_compound(rng, ring_count, linkers, substituents).smiles
        if smiles.count("[C@") == count and _is_fit(molecule := Chem.MolFromSmiles(smiles)):
            return molecule


def _functional_groups(rng: Generator, difficulty: Difficulty) -> Problem[Page]:
    while True:
        molecule = _drug_like(rng, difficulty)
        present, absent = present_and_absent(molecule)
        if len(present) >= (2 if difficulty == "easy" else 4):
            break
    options = sorted(
        [*present, *pick_several(rng, absent, len(absent))][: 10 if difficulty == "easy" else 13]
    )
    question = (
        f"Which of these functional groups does the molecule contain: {', '.join(options)}? "
        "List all that it does, named as here and separated by commas."
    )
    return Problem((_structure(molecule),), question, ", ".join(name for name in options if name in present))


def _stereocentre_count(rng: Generator, difficulty: Difficulty) -> Problem[Page]:
    count = between(rng, *_STEREOCENTRES[difficulty])
    molecule = _with_stereocentres(rng, 3 if difficulty == "hard" else 2, count)
    for atom in molecule.GetAtoms():  # or the wedges could just be counted
        atom.SetChiralTag(Chem.ChiralType.CHI_UNSPECIFIED)
    question = (
        "The structure is drawn without wedges. How many of its carbon atoms are tetrahedral stereocentres? "
        "Answer with a whole number."
    )
    return Problem((_structure(molecule),), question, str(count))


def _stereo_descriptors(rng: Generator, difficulty: Difficulty) -> Problem[Page]:
    asked = {"easy": 2, "medium": 3, "hard": 4}[difficulty]
    while True:
        molecule = _with_stereocentres(rng, 2, asked + between(rng, 0, asked - 1))
        rdCIPLabeler.AssignCIPLabels(molecule)
        labels = {
            atom.GetIdx(): atom.GetProp("_CIPCode")
            for atom in molecule.GetAtoms()
            if atom.HasProp("_CIPCode")
        }
        # A number between two marked neighbours could belong to either.
        choices = [
            atoms
            for atoms in combinations(labels, asked)
            if not any(molecule.GetBondBetweenAtoms(*pair) for pair in combinations(atoms, 2))
        ]
        if choices and (numbers := place_numbers(molecule, atoms := pick(rng, choices))):
            break
    question = (
        "Assign the Cahn-Ingold-Prelog configuration, R or S, of each highlighted and numbered carbon. "
        "Write each as its number and letter with no space between them, and separate them by commas."
    )
    answer = ", ".join(f"{index + 1}{labels[index]}" for index in atoms)
    return Problem((_structure(molecule, numbers),), question, answer)


def _molecular_formula(rng: Generator, difficulty: Difficulty) -> Problem[Page]:
    molecule = _drug_like(rng, difficulty)
    question = (
        "What is the molecular formula of this compound? Write it in Hill order (C, H, then the other "
        "elements alphabetically), in plain text without spaces."
    )
    return Problem((_structure(molecule),), question, rdMolDescriptors.CalcMolFormula(molecule))


def _molecular_mass(rng: Generator, difficulty: Difficulty) -> Problem[Page]:
    molecule = _drug_like(rng, difficulty)
    if difficulty == "easy":
        mass, tolerance = sum(atom.GetMass() for atom in Chem.AddHs(molecule).GetAtoms()), 0.3
        wanted = "the average molar mass of this compound, in g/mol"
    else:
        mass, tolerance = rdMolDescriptors.CalcExactMolWt(molecule) + _PROTON_MASS, 0.02
        wanted = "the monoisotopic m/z of this compound's [M+H]+ ion"
    question = f"What is {wanted}? Answer with a number to two decimals; within {tolerance} is accepted."
    bounds = (round(mass - tolerance, 3), round(mass + tolerance, 3))
    return Problem((_structure(molecule),), question, f"{mass:.2f}", bounds)


def _substituent_change(rng: Generator, difficulty: Difficulty) -> Problem[Page]:
    names = {smiles: name for name, smiles in NAMED_SUBSTITUENTS.items()}
    while True:
        linkers = LINKERS + CHIRAL_LINKERS if difficulty == "hard" else LINKERS
        compound = sample_compound(rng, _RINGS[difficulty], linkers, tuple(names))
        groups = [list(on_ring) for on_ring in compound.substituents]
        unused = pick_several(rng, [new for new in names if not any(new in ring for ring in groups)], 2)
        changes = []
        # One change a ring, since two on a symmetric ring could be paired up either way.
        for on_ring in pick_several(rng, [each for each in groups if each], 2 if difficulty == "hard" else 1):
            place, new = between(rng, 0, len(on_ring) - 1), unused.pop()
            changes.append(f"{names[on_ring[place]]} to {names[new]}")
            on_ring[place] = new
        analogue = replace(compound, substituents=tuple(map(tuple, groups)))
        pair = [Chem.MolFromSmiles(each.smiles) for each in (compound, analogue)]
        if all(_is_fit(molecule, height=340) for molecule in pair):
            break
    if difficulty != "easy":
        turn_over(pair[1], left_to_right=True, top_to_bottom=rng.random() < 0.5)
    count = "two ring substituents" if difficulty == "hard" else "one ring substituent"
    question = (
        f"Compound B is compound A with {count} replaced; the two may be drawn in different orientations. "
        'What changed from A to B? Write a change as "old to new"'
        f"{' and separate the two by a comma' if difficulty == 'hard' else ''}, "
        f"using these names: {', '.join(NAMED_SUBSTITUENTS)}."
    )
    return Problem(tuple(map(_structure, pair)), question, ", ".join(changes))


KINDS: tuple[QuestionKind[Any], ...] = (
    QuestionKind("functional_groups", _functional_groups, draw_structures),
    QuestionKind("stereocentre_count", _stereocentre_count, draw_structures),
    QuestionKind("molecular_formula", _molecular_formula, draw_structures),
    QuestionKind("substituent_change", _substituent_change, draw_structures),
    QuestionKind("stereo_descriptors", _stereo_descriptors, draw_structures),
    QuestionKind("molecular_mass", _molecular_mass, draw_structures),
)
EXPERT_KINDS: tuple[QuestionKind[Any], ...] = (
    QuestionKind("library_filter", library.sample_filter, library.draw_sheet),
    QuestionKind("isomer_ratio_by_nmr", nmr.sample_isomer_ratio, nmr.draw_spectrum),
)
