"""Functional groups, with the cases that chemists would argue over set apart."""

from dataclasses import dataclass
from functools import cache

from rdkit import Chem


@dataclass(frozen=True)
class FunctionalGroup:
    name: str
    certain: str  # SMARTS for what everyone calls by this name
    arguable: str  # SMARTS for what some would: a urea as an amide, a phenol as an alcohol


GROUPS = (
    FunctionalGroup("alcohol", "[OX2H][CX4]", "[OX2H][#6;!$(C=O)]"),
    FunctionalGroup("aldehyde", "[CX3H1](=O)[#6]", "[CX3H1]=O"),
    FunctionalGroup("alkene", "C=C", "C=C"),
    FunctionalGroup("alkyne", "C#C", "C#C"),
    FunctionalGroup("amide", "[#6]C(=O)[NX3]", "[C,S](=O)[NX3]"),
    FunctionalGroup("amine", "[NX3;!$(N~[!#6]);!$(N[C]=O)]", "[#7X3;!$(N~[O,S]);!$(N[C]=O)]"),
    FunctionalGroup("aryl halide", "c[F,Cl,Br]", "c[F,Cl,Br]"),
    FunctionalGroup("carbamate", "[NX3]C(=O)O[#6]", "[NX3]C(=O)O"),
    FunctionalGroup("carboxylic acid", "[#6]C(=O)[OX2H]", "C(=O)[OX2H]"),
    FunctionalGroup("ester", "[#6]C(=O)O[#6]", "C(=O)O[#6]"),
    FunctionalGroup("ether", "[OX2;!$(OC=O);!$(OCO)]([#6])[#6]", "[#8X2;!$(OC=O)]([#6])[#6]"),
    FunctionalGroup("ketone", "[#6]C(=O)[#6]", "[#6]C(=O)[#6]"),
    FunctionalGroup("nitrile", "C#N", "C#N"),
    FunctionalGroup("nitro", "[N+](=O)[O-]", "[N+](=O)[O-]"),
    FunctionalGroup("phenol", "[OX2H]c1ccccc1", "[OX2H]c"),
    FunctionalGroup("sulfonamide", "S(=O)(=O)[NX3]", "S(=O)(=O)[NX3]"),
    FunctionalGroup("sulfone", "[#6]S(=O)(=O)[#6]", "S(=O)=O"),
    FunctionalGroup("thioether", "[SX2]([#6])[#6]", "[#16X2]([#6])[#6]"),
    FunctionalGroup("urea", "[NX3]C(=O)[NX3]", "[NX3]C(=O)[NX3]"),
)


def present_and_absent(molecule: Chem.Mol) -> tuple[list[str], list[str]]:
    """A group that is only arguably there is in neither list."""
    present = [group.name for group in GROUPS if molecule.HasSubstructMatch(pattern(group.certain))]
    absent = [group.name for group in GROUPS if not molecule.HasSubstructMatch(pattern(group.arguable))]
    return present, absent


def reacts_with_itself(molecule: Chem.Mol) -> bool:
    """An aldehyde would not last beside a primary or secondary amine."""
    return bool(molecule.HasSubstructMatch(pattern("[CX3H1]=O.[NX3;!H0;!$(N[C,S]=O)]")))


@cache
def pattern(smarts: str) -> Chem.Mol:
    return Chem.MolFromSmarts(smarts)
