"""Molecules laid out on the page, in pixels from their centre with y downward."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from rdkit import Chem
from rdkit.Chem import rdDepictor

from vialscope.authoring.generate.molecules.groups import pattern

BOND_PIXELS = 39
PIXELS_PER_UNIT = BOND_PIXELS / 1.5  # RDKit lays bonds out 1.5 units long
_WIDE_LABEL = "[!#6;!H0;!$(*[#1])]"  # such as NH2, which reaches most of a bond's length from its atom
Points = NDArray[np.float64]


@dataclass(frozen=True)
class AtomNumber:
    index: int  # shown plus one
    x: float
    y: float


@dataclass(frozen=True)
class Structure:
    molblock: str
    numbers: tuple[AtomNumber, ...] = ()

    def molecule(self) -> Chem.Mol:
        return Chem.MolFromMolBlock(self.molblock, removeHs=False)


def lay_out(molecule: Chem.Mol, room: tuple[int, int]) -> bool:
    """Give the molecule coordinates, lying flat; say whether it fits the room with no atoms crowded."""
    rdDepictor.Compute2DCoords(molecule)
    rdDepictor.StraightenDepiction(molecule)
    points = atom_points(molecule)
    return bool((np.ptp(points, axis=0) <= room).all()) and _is_uncrowded(molecule, points)


def atom_points(molecule: Chem.Mol) -> Points:
    points: Points = molecule.GetConformer().GetPositions()[:, :2] * (PIXELS_PER_UNIT, -PIXELS_PER_UNIT)
    centred: Points = points - (points.min(axis=0) + points.max(axis=0)) / 2
    return centred


def place_numbers(molecule: Chem.Mol, atoms: tuple[int, ...]) -> tuple[AtomNumber, ...]:
    """Each in the widest gap beside its atom, as RDKit's own notes touch bonds. Empty if one has no room."""
    points = atom_points(molecule)
    starts, ends = points[np.array(np.nonzero(Chem.GetAdjacencyMatrix(molecule)))]
    letters, wide = points[_matching(molecule, "[!#6]")], points[_matching(molecule, _WIDE_LABEL)]
    # Each with how far its ink may reach. A label's hydrogens may be on any side.
    taken = [(starts + share * (ends - starts), 4) for share in (0, 0.25, 0.5)] + [(letters, 12), (wide, 22)]
    angles = np.linspace(0, 2 * np.pi, 36, endpoint=False)
    numbers = []
    for index in atoms:
        places = points[index] + 23 * np.column_stack([np.cos(angles), np.sin(angles)])
        gaps = [np.linalg.norm(places[:, None] - things, axis=2) - reach for things, reach in taken]
        room = np.hstack(gaps).min(axis=1)
        if room.max() < 12:
            return ()
        x, y = best = places[room.argmax()]
        numbers.append(AtomNumber(index, float(x), float(y)))
        taken.append((best[None], 18))
    return tuple(numbers)


def turn_over(molecule: Chem.Mol, left_to_right: bool, top_to_bottom: bool) -> None:
    """Show the same molecule from another side. Wedges are derived afterwards, so no centre is inverted."""
    conformer = molecule.GetConformer()
    signs = (-1 if left_to_right else 1, -1 if top_to_bottom else 1, 1)
    conformer.SetPositions(conformer.GetPositions() * signs)


def _matching(molecule: Chem.Mol, smarts: str) -> NDArray[np.bool_]:
    matching = np.zeros(molecule.GetNumAtoms(), bool)
    matching[[index for (index,) in molecule.GetSubstructMatches(pattern(smarts))]] = True
    return matching


def _is_uncrowded(molecule: Chem.Mol, points: Points) -> bool:
    gaps = np.linalg.norm(points[:, None] - points, axis=2) / BOND_PIXELS
    bonds_apart = Chem.GetDistanceMatrix(molecule)
    lettered = _matching(molecule, "[!#6]")
    wide = _matching(molecule, _WIDE_LABEL)
    needed = np.where(wide[:, None] & lettered, 1.5, np.where(wide[:, None], 1.25, 0.95))
    return bool((abs(gaps[bonds_apart == 1] - 1) < 0.05).all() and (gaps >= needed)[bonds_apart > 1].all())
