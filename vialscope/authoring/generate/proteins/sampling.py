"""Binding poses: one by itself, or two of the same ligand in the same pocket."""

from collections.abc import Iterator
from dataclasses import replace

from numpy.random import Generator
from rdkit import Chem

from vialscope.authoring.generate.kind import Difficulty
from vialscope.authoring.generate.molecules.structure import turn_over
from vialscope.authoring.generate.proteins.chemistry import Anchor, ContactType, find_anchors, sample_ligand
from vialscope.authoring.generate.proteins.pose import Contact, Pose, PoseBuilder, Residue
from vialscope.authoring.generate.sampling import between, pick, pick_several

_RINGS = {"easy": 2, "medium": 3, "hard": 3}
_LINING = {"easy": 2, "medium": 4, "hard": 6}
_LINING_AMINO_ACIDS = ("GLY", "ALA", "VAL", "LEU", "SER", "THR", "CYS", "PHE", "TYR", "ASP", "LYS", "ASN")
# The most of each type, for easy, medium and hard. The rarer types choose their places first.
_QUOTAS: dict[ContactType, tuple[int, int, int]] = {
    "salt bridge": (1, 2, 2),
    "halogen bond": (1, 1, 2),
    "hydrogen bond": (3, 5, 6),
    "π–π stacking": (1, 2, 2),
    "cation–π": (0, 1, 1),
    "hydrophobic contact": (3, 4, 6),
}
# In tenths of an ångström, between heavy atoms.
_DISTANCES: dict[ContactType, range] = {
    "hydrogen bond": range(26, 35),
    "salt bridge": range(27, 39),
    "halogen bond": range(30, 36),
}


def sample_pose(rng: Generator, difficulty: Difficulty, with_distances: bool = False) -> Pose:
    ligand = sample_ligand(rng, _RINGS[difficulty])
    return _first_pose(rng, difficulty, ligand, with_distances)


def sample_two_poses(rng: Generator, difficulty: Difficulty) -> tuple[Pose, Pose]:
    """The second keeps most contacts; a residue that loses one makes another kind, or none."""
    ligand = sample_ligand(rng, _RINGS[difficulty])
    first = _first_pose(rng, difficulty, ligand, with_distances=False)
    if difficulty != "easy":
        turn_over(ligand, left_to_right=difficulty == "hard", top_to_bottom=True)
    builder = PoseBuilder(rng, ligand)
    kept = [
        contact.residue for contact in first.contacts if rng.random() < 0.65 and builder.add_contact(contact)
    ]
    anchors = find_anchors(ligand)
    for residue, _ in first.residues:
        if residue in kept:
            continue
        possible = [anchor for anchor in anchors if residue.amino_acid in anchor.rule.residues]
        tried = pick_several(rng, possible, 3 if rng.random() < 0.5 else 0)
        if not any(builder.add_contact(Contact(residue, anchor)) for anchor in tried):
            builder.add_lining(residue)
    second = builder.pose()
    return (first, second) if rng.random() < 0.5 else (second, first)


def _first_pose(rng: Generator, difficulty: Difficulty, ligand: Chem.Mol, with_distances: bool) -> Pose:
    builder = PoseBuilder(rng, ligand)
    anchors = find_anchors(ligand)
    anchors = pick_several(rng, anchors, len(anchors))
    numbers = _residue_numbers(rng)
    for contact_type, quotas in _QUOTAS.items():
        wanted = quotas[("easy", "medium", "hard").index(difficulty)]
        tenths = pick_several(rng, _DISTANCES.get(contact_type, ()) if with_distances else (), wanted)
        for anchor in (anchor for anchor in anchors if anchor.rule.type == contact_type):
            if wanted:
                residue = Residue(pick(rng, anchor.rule.residues), next(numbers))
                contact = Contact(residue, anchor, tenths[wanted - 1] / 10 if tenths else None)
                wanted -= builder.add_contact(contact)
    if difficulty != "easy" and not with_distances:
        _add_second_contacts(builder, anchors)
    for _ in range(_LINING[difficulty]):
        builder.add_lining(Residue(pick(rng, _LINING_AMINO_ACIDS), next(numbers)))
    return builder.pose()


def _add_second_contacts(builder: PoseBuilder, anchors: list[Anchor]) -> None:
    """Let a residue make two kinds of contact, as a tyrosine may stack and donate a hydrogen bond."""
    for contact in builder.pose().contacts:
        for anchor in anchors:
            suits = anchor.rule.type != contact.type and contact.residue.amino_acid in anchor.rule.residues
            if suits and builder.add_contact(replace(contact, anchor=anchor)):
                break


def _residue_numbers(rng: Generator) -> Iterator[int]:
    """A pocket is made of a few stretches of the chain."""
    stretches = between(rng, 15, 520) + rng.integers(14, 60, 5).cumsum()
    numbers = [int(start) + step for start in stretches for step in range(14)]
    return iter(pick_several(rng, numbers, len(numbers)))
