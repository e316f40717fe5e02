"""A ligand's pose: residues set around it so that each contact's line and distance stand clear.

A place is a complex number, x + yi, in pixels from the middle of the ligand.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from rdkit import Chem

from vialscope.authoring.generate.molecules.structure import Structure, atom_points
from vialscope.authoring.generate.proteins.chemistry import Anchor, ContactType

Places = NDArray[np.complex128]

RESIDUE_RADIUS = 26
POCKET_MARGIN = (130, 135)  # how far beyond the ligand the image reaches
_LABEL_TO_RESIDUE = RESIDUE_RADIUS + 33
_TRIES = 24
# How far from each thing on the page must stay: a residue's middle, a line, and a distance's middle.
_ATOM = (RESIDUE_RADIUS + 32, 24, 40)
_RESIDUE = (2 * RESIDUE_RADIUS + 10, RESIDUE_RADIUS + 12, RESIDUE_RADIUS + 25)
_LINE = (RESIDUE_RADIUS + 12, 18, 26)
_DISTANCE = (RESIDUE_RADIUS + 25, 26, 40)
_OWN_RING_ATOM = 11  # from a line, which leaves its ring between two atoms


@dataclass(frozen=True)
class Residue:
    amino_acid: str
    number: int

    def __str__(self) -> str:
        return f"{self.amino_acid}{self.number}"


@dataclass(frozen=True)
class Contact:
    residue: Residue
    anchor: Anchor
    distance: float | None = None  # in ångströms, where it is printed

    @property
    def type(self) -> ContactType:
        return self.anchor.rule.type


@dataclass(frozen=True)
class Line:
    contact: Contact
    start: complex
    end: complex  # the middle of the residue

    @property
    def heading(self) -> complex:
        return (self.end - self.start) / abs(self.end - self.start)

    @property
    def rim(self) -> complex:
        return self.end - self.heading * RESIDUE_RADIUS

    @property
    def label_place(self) -> complex:
        return self.end - self.heading * _LABEL_TO_RESIDUE


@dataclass(frozen=True)
class Pose:
    ligand: Structure
    residues: tuple[tuple[Residue, complex], ...]
    lines: tuple[Line, ...]

    @property
    def contacts(self) -> list[Contact]:
        return [line.contact for line in self.lines]

    def residues_making(self, contact_type: ContactType) -> list[Residue]:
        return list(dict.fromkeys(each.residue for each in self.contacts if each.type == contact_type))


class PoseBuilder:
    """Adds residues one at a time, and declines any for which there is no clear place."""

    def __init__(self, rng: Generator, ligand: Chem.Mol) -> None:
        self._rng = rng
        self._ligand = Structure(Chem.MolToMolBlock(ligand))
        points = atom_points(ligand)
        self._atoms: Places = points @ np.array([1, 1j])
        self._limit = points.max(axis=0) + POCKET_MARGIN - RESIDUE_RADIUS - 6
        # Away from an atom's bonds, which is where its lone pair, hydrogen or sigma hole points.
        self._outward = (Chem.GetAdjacencyMatrix(ligand) * (self._atoms[:, None] - self._atoms)).sum(axis=1)
        self._obstacles = self._atoms  # the atoms stay first; a line is a row of points
        self._clearances = np.tile(_ATOM, (len(points), 1))
        self._places: dict[Residue, complex] = {}
        self._lines: list[Line] = []

    def pose(self) -> Pose:
        return Pose(self._ligand, tuple(self._places.items()), tuple(self._lines))

    def add_contact(self, contact: Contact) -> bool:
        """A residue that is there already stays put, and so can only reach what is near it."""
        anchor = contact.anchor
        if any(line.contact.anchor.atoms == anchor.atoms for line in self._lines):
            return False
        start = complex(sum(self._atoms[atom] for atom in anchor.atoms)) / len(anchor.atoms)
        facing, spread = np.angle(self._outward[anchor.atoms[0]]), np.radians(anchor.rule.spread)
        if (end := self._places.get(contact.residue)) is not None:
            if not 85 < abs(end - start) < 180 or np.cos(np.angle(end - start) - facing) < np.cos(spread):
                return False
            ends = np.array([end])
        else:
            reach = (108, 150) if contact.distance is not None or anchor.rule.ring else (88, 135)
            angles = facing + self._rng.uniform(-spread, spread, _TRIES)
            ends = self._with_room(start + self._rng.uniform(*reach, _TRIES) * np.exp(1j * angles))
        ends = self._reachable(contact, start, ends)
        if len(ends):
            self._add_line(Line(contact, start, complex(ends[0])))
        return len(ends) > 0

    def add_lining(self, residue: Residue) -> bool:
        """A residue of the pocket that makes no contact."""
        offsets = self._rng.uniform(70, 120, 2 * _TRIES) * np.exp(2j * np.pi * self._rng.random(2 * _TRIES))
        places = self._with_room(self._atoms[self._rng.integers(len(self._atoms), size=2 * _TRIES)] + offsets)
        if len(places):
            self._add_residue(residue, complex(places[0]))
        return len(places) > 0

    def _with_room(self, places: Places) -> Places:
        places = places[(abs(places.real) <= self._limit[0]) & (abs(places.imag) <= self._limit[1])]
        clear = abs(places[:, None] - self._obstacles) > self._clearances[:, 0]
        return np.compress(clear.all(axis=1), places)

    def _reachable(self, contact: Contact, start: complex, ends: Places) -> Places:
        clearances = self._clearances.copy()
        clearances[list(contact.anchor.atoms), 1] = _OWN_RING_ATOM if contact.anchor.rule.ring else -1
        clearances[self._obstacles == self._places.get(contact.residue, np.inf), 1] = -1
        lengths = abs(ends - start)[:, None]
        # Each line in turn is laid along the real axis.
        turned = (self._obstacles - start) * (ends - start).conj()[:, None] / lengths
        nearest_on_line = np.minimum(np.maximum(turned.real, 0), lengths - RESIDUE_RADIUS)
        clear = abs(turned - nearest_on_line) > clearances[:, 1]
        if contact.distance is not None:
            clear &= abs(turned - (lengths - _LABEL_TO_RESIDUE)) > clearances[:, 2]
        return ends.compress(clear.all(axis=1))

    def _add_line(self, line: Line) -> None:
        self._lines.append(line)
        self._block(line.start + line.heading * np.arange(0, abs(line.rim - line.start) + 7, 14), _LINE)
        if line.contact.distance is not None:
            self._block(np.array([line.label_place]), _DISTANCE)
        if line.contact.residue not in self._places:
            self._add_residue(line.contact.residue, line.end)

    def _add_residue(self, residue: Residue, place: complex) -> None:
        self._places[residue] = place
        self._block(np.array([place]), _RESIDUE)

    def _block(self, places: Places, clearances: tuple[int, int, int]) -> None:
        self._obstacles = np.concatenate([self._obstacles, places])
        self._clearances = np.concatenate([self._clearances, [clearances] * len(places)])
