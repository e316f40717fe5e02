"""Questions on ligand-interaction diagrams."""

from collections.abc import Iterable
from typing import Any

from numpy.random import Generator

from vialscope.authoring.generate.kind import Difficulty, Problem, QuestionKind
from vialscope.authoring.generate.proteins import contact_map, ramachandran
from vialscope.authoring.generate.proteins.chemistry import LIGAND_ACCEPTS, LIGAND_DONATES, ContactType
from vialscope.authoring.generate.proteins.drawing import draw_poses
from vialscope.authoring.generate.proteins.pose import Pose, Residue
from vialscope.authoring.generate.proteins.sampling import sample_pose, sample_two_poses
from vialscope.authoring.generate.sampling import pick, pick_several

Page = tuple[Pose, ...]

_RESIDUE_FORM = "Write each as its three-letter code and number with no space between them"
_LIST_FORM = f"{_RESIDUE_FORM}, and separate them by commas."
_PHRASES: dict[ContactType, str] = {
    "hydrogen bond": "a hydrogen bond",
    "salt bridge": "a salt bridge",
    "π–π stacking": "a π–π stacking contact",
    "cation–π": "a cation–π contact",
    "halogen bond": "a halogen bond",
    "hydrophobic contact": "a hydrophobic contact",
}
_AS_DRAWN = "Count only the contacts that are drawn as lines."


def _listed(residues: Iterable[Residue]) -> str:
    return ", ".join(map(str, sorted(set(residues), key=lambda residue: residue.number)))


def _residues_by_contact(rng: Generator, difficulty: Difficulty) -> Problem[Page]:
    while True:
        pose = sample_pose(rng, difficulty)
        fewest = 1 if difficulty == "hard" else 2
        drawn = [each for each in _PHRASES if len(pose.residues_making(each)) >= fewest]
        asked = pick_several(rng, drawn, 2 if difficulty == "hard" else 1)
        residues = {residue for contact_type in asked for residue in pose.residues_making(contact_type)}
        if len(residues) >= (3 if difficulty == "hard" else 2):
            break
    contacts = " or ".join(_PHRASES[contact_type] for contact_type in asked)
    question = f"Which residues make {contacts} with the ligand? {_AS_DRAWN} {_LIST_FORM}"
    return Problem((pose,), question, _listed(residues))


def _lost(poses: tuple[Pose, Pose], contact_type: ContactType) -> list[Residue]:
    in_first, in_second = (pose.residues_making(contact_type) for pose in poses)
    return [residue for residue in in_first if residue not in in_second]


def _pose_difference(rng: Generator, difficulty: Difficulty) -> Problem[Page]:
    while True:
        poses = sample_two_poses(rng, difficulty)
        if difficulty == "hard":
            residues = [residue for each in _PHRASES for residue in _lost(poses, each)]
            wanted = "make a type of contact with the ligand in pose A that they do not make in pose B"
        else:
            lost = {each: _lost(poses, each) for each in _PHRASES}
            # Some of that type must be kept, or pose B would not need a look.
            partly_lost = [each for each in lost if 0 < len(lost[each]) < len(poses[0].residues_making(each))]
            if not partly_lost:
                continue
            contact_type = pick(rng, partly_lost)
            residues = lost[contact_type]
            wanted = f"make {_PHRASES[contact_type]} with the ligand in pose A but not in pose B"
        same_pocket = len(poses[0].residues) == len(poses[1].residues)
        if residues and same_pocket:
            break
    question = (
        f"The diagrams show two poses of one ligand in one pocket. Which residues {wanted}? "
        f"{_AS_DRAWN} {_LIST_FORM}"
    )
    return Problem(poses, question, _listed(residues))


def _hydrogen_bond_role(rng: Generator, difficulty: Difficulty) -> Problem[Page]:
    rule = pick(rng, (LIGAND_ACCEPTS, LIGAND_DONATES))
    while True:
        pose = sample_pose(rng, difficulty)
        residues = {contact.residue for contact in pose.contacts if contact.anchor.rule is rule}
        fewest = 1 if difficulty == "easy" else 2
        if fewest <= len(residues) < len(pose.residues_making("hydrogen bond")):
            break
    role = "donate a hydrogen bond to" if rule is LIGAND_ACCEPTS else "accept a hydrogen bond from"
    question = (
        "The ligand is drawn with its polar hydrogens. Of the residues joined to it by a hydrogen-bond "
        f"line, which {role} the ligand? {_LIST_FORM}"
    )
    return Problem((pose,), question, _listed(residues))


def _hydrogen_bond_order(rng: Generator, difficulty: Difficulty) -> Problem[Page]:
    while True:
        pose = sample_pose(rng, difficulty, with_distances=True)
        bonds = [contact for contact in pose.contacts if contact.type == "hydrogen bond"]
        if len(bonds) >= {"easy": 3, "medium": 4, "hard": 5}[difficulty]:
            break
    bonds.sort(key=lambda contact: -(contact.distance or 0))
    question = (
        "Order all the residues joined to the ligand by a hydrogen-bond line by the printed length of that "
        f"bond, the longest first. {_RESIDUE_FORM}, and answer in the form A > B > C."
    )
    return Problem((pose,), question, " > ".join(str(contact.residue) for contact in bonds))


KINDS: tuple[QuestionKind[Any], ...] = (
    QuestionKind("residues_by_contact", _residues_by_contact, draw_poses),
    QuestionKind("pose_difference", _pose_difference, draw_poses),
    QuestionKind("hydrogen_bond_role", _hydrogen_bond_role, draw_poses),
    QuestionKind("hydrogen_bond_order", _hydrogen_bond_order, draw_poses),
)
EXPERT_KINDS: tuple[QuestionKind[Any], ...] = (
    QuestionKind("interface_residues", contact_map.sample_interface, contact_map.draw_contact_map),
    QuestionKind("residues_outside_favoured", ramachandran.sample_outside_favoured, ramachandran.draw_plot),
)
