"""Which part of a ligand can make which contact with which residue, at neutral pH."""

from dataclasses import dataclass
from typing import Literal

from numpy.random import Generator
from rdkit import Chem

from vialscope.authoring.generate.molecules.compound import sample_compound
from vialscope.authoring.generate.molecules.groups import pattern
from vialscope.authoring.generate.molecules.structure import lay_out

ContactType = Literal[
    "hydrogen bond", "salt bridge", "π–π stacking", "cation–π", "halogen bond", "hydrophobic contact"
]
LIGAND_ROOM = (780, 320)


@dataclass(frozen=True)
class Rule:
    type: ContactType
    smarts: str  # the contact is drawn from the first atom, or from the middle of a ring
    residues: tuple[str, ...]
    spread: int = 180  # degrees that the contact may stray from pointing straight out
    ring: bool = False


@dataclass(frozen=True)
class Anchor:
    """A place on the ligand, and a contact that it can make."""

    rule: Rule
    atoms: tuple[int, ...]


# Charged groups are left out of hydrogen bonds, where some partners would make them salt bridges.
LIGAND_DONATES = Rule(
    "hydrogen bond", "[#1][#7,#8;+0]", ("ASP", "GLU", "ASN", "GLN", "SER", "THR", "TYR", "HIS"), 55
)
LIGAND_ACCEPTS = Rule(
    "hydrogen bond",
    "[$([OX1+0]=[C,S;!$(C[O-])]),$([nX2]),$([NX1]),$([OX2]([CX4])[CX4,#1])]",
    ("SER", "THR", "TYR", "ASN", "GLN", "HIS", "LYS", "ARG", "TRP"),
    70,
)
RULES = (
    LIGAND_DONATES,
    LIGAND_ACCEPTS,
    Rule("salt bridge", "[O-]C=O", ("ARG", "LYS"), 80),
    Rule("salt bridge", "[NX4+]", ("ASP", "GLU")),
    Rule("cation–π", "[NX4+]", ("PHE", "TYR", "TRP")),
    Rule("cation–π", "c1ccccc1", ("LYS", "ARG"), ring=True),
    Rule("π–π stacking", "a1aaaaa1", ("PHE", "TYR", "TRP", "HIS"), ring=True),
    Rule("π–π stacking", "a1aaaa1", ("PHE", "TYR", "TRP", "HIS"), ring=True),
    # To a side-chain oxygen or sulfur or, for glycine and leucine, the backbone carbonyl.
    Rule("halogen bond", "[Cl,Br]c", ("SER", "THR", "MET", "ASN", "GLY", "LEU"), 30),
    Rule(
        "hydrophobic contact",
        "[#6;D1,D2;!$(*~[#7,#8])]",
        ("ALA", "VAL", "LEU", "ILE", "MET", "PRO", "PHE"),
        80,
    ),
)

_LINKERS = (
    *("C(=O)N", "NC(=O)", "C(=O)NC", "CC(=O)N", "S(=O)(=O)N", "NC(=O)N", "OCC(=O)N", "N", "OC", "C(=O)"),
    *("C[NH2+]C", "[C@?H](O)C[NH2+]C", "C(=O)N1CCC(CC1)", "C(=O)N[C@?H](C)", "C(=O)N[C@?H](CO)"),
)
_SUBSTITUENTS = (
    *("Cl", "Cl", "Br", "F", "C", "C(C)C", "OC", "O", "C#N", "C(N)=O", "CO", "S(C)(=O)=O", "NC(C)=O"),
    *("C(=O)[O-]", "CC(=O)[O-]", "C[NH3+]", "OCC[NH+](C)C", "N1CCOCC1"),
)


def sample_ligand(rng: Generator, ring_count: int) -> Chem.Mol:
    """Polar hydrogens are atoms of their own, so that a hydrogen bond shows which side donates."""
    while True:
        molecule = Chem.MolFromSmiles(sample_compound(rng, ring_count, _LINKERS, _SUBSTITUENTS).smiles)
        polar = [index for (index,) in molecule.GetSubstructMatches(pattern("[#7,#8]"))]
        molecule = Chem.AddHs(molecule, onlyOnAtoms=polar)
        if abs(Chem.GetFormalCharge(molecule)) <= 1 and lay_out(molecule, LIGAND_ROOM):
            return molecule


def find_anchors(ligand: Chem.Mol) -> list[Anchor]:
    return [
        Anchor(rule, tuple(sorted(match)) if rule.ring else match[:1])
        for rule in RULES
        for match in ligand.GetSubstructMatches(pattern(rule.smarts))
    ]
