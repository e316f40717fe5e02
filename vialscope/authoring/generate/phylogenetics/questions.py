"""Questions on trees. Each is posed so that reading the order of the labels, not the branches, fails."""

from typing import Any

from numpy.random import Generator

from vialscope.authoring.generate.kind import Difficulty, Problem, QuestionKind
from vialscope.authoring.generate.phylogenetics import outbreaks
from vialscope.authoring.generate.phylogenetics.drawing import draw_tree
from vialscope.authoring.generate.phylogenetics.tree import Tree, sample_tree
from vialscope.authoring.generate.sampling import between, pick, pick_several

_TIPS = {"easy": (10, 15), "medium": (17, 24), "hard": (26, 34)}
_CIRCULAR_SHARE = {"easy": 0.2, "medium": 0.4, "hard": 0.6}
_DISTANCE_TOLERANCE = {"easy": 10, "medium": 7, "hard": 5}  # per cent
_AS_PRINTED = "Write labels in full, as printed."


def _tree(rng: Generator, difficulty: Difficulty, circular: bool, with_support: bool = False) -> Tree:
    return sample_tree(rng, between(rng, *_TIPS[difficulty]), circular, with_support)


def _is_circular(rng: Generator, difficulty: Difficulty) -> bool:
    return rng.random() < _CIRCULAR_SHARE[difficulty]


def _rooting(tree: Tree) -> str:
    return f"The tree is rooted {'at the centre' if tree.circular else 'on the left'}."


def _sister_group(rng: Generator, difficulty: Difficulty) -> Problem[Tree]:
    circular = _is_circular(rng, difficulty)
    while True:
        tree = _tree(rng, difficulty, circular)
        pairs = [
            (clade, sister)
            for parent in tree.root.walk()
            if parent.children and parent is not tree.root
            for clade, sister in (parent.children, parent.children[::-1])
            if 2 <= len(sister.tips) <= 6 and (len(clade.tips) == 1) == (difficulty == "easy")
        ]
        if pairs:
            break
    clade, sister = pick(rng, pairs)
    subject = clade.name
    if clade.children:
        first, second = (
            pick(rng, child.tips) for child in pick_several(rng, clade.children, len(clade.children))
        )
        subject = f"the smallest clade that contains both {first} and {second}"
    question = (
        f"{_rooting(tree)} Which tips make up the sister group of {subject}? "
        f"List them all, separated by commas. {_AS_PRINTED}"
    )
    return Problem(tree, question, ", ".join(sister.tips))


def _clade_size(rng: Generator, difficulty: Difficulty) -> Problem[Tree]:
    circular = _is_circular(rng, difficulty)
    # The size comes first, because small clades far outnumber large ones.
    size = between(rng, *{"easy": (4, 12), "medium": (7, 19), "hard": (10, 27)}[difficulty])
    while True:
        tree = _tree(rng, difficulty, circular)
        clades = [node for node in tree.root.walk() if len(node.tips) == size and node is not tree.root]
        if not clades:
            continue
        clade = pick(rng, clades)
        named = [pick(rng, child.tips) for child in clade.children]
        if difficulty == "hard":
            named.append(pick(rng, [tip for tip in clade.tips if tip not in named]))
        if not (clade.tips[0] in named and clade.tips[-1] in named):
            break
    *others, last = pick_several(rng, named, len(named))
    question = (
        f"{_rooting(tree)} How many tips descend from the most recent common ancestor of "
        f"{', '.join(others)} and {last}, these included? Answer with a whole number."
    )
    return Problem(tree, question, str(size))


def _supported_clade(rng: Generator, difficulty: Difficulty) -> Problem[Tree]:
    threshold = pick(rng, (70, 80, 90, 95))
    weak_nodes = 2 if difficulty == "hard" else 1  # to be passed on the way up
    choices: list[tuple[str, tuple[str, ...]]] = []
    while not choices:
        tree = _tree(rng, difficulty, circular=False, with_support=True)
        for tip in tree.root.tips:
            ancestors = tree.root.lineage(tip)[-2:0:-1]
            clade = next((node for node in ancestors if (node.support or 0) >= threshold), None)
            if clade and clade not in ancestors[:weak_nodes] and len(clade.tips) <= 8:
                choices.append((tip, clade.tips))
    tip, members = pick(rng, choices)
    question = (
        f"{_rooting(tree)} The number to the right of a node is its bootstrap support. Which other tips are "
        f"in the smallest clade that contains {tip} and has a support of {threshold} or more? "
        f"List them, separated by commas. {_AS_PRINTED}"
    )
    return Problem(tree, question, ", ".join(other for other in members if other != tip))


def _patristic_distance(rng: Generator, difficulty: Difficulty) -> Problem[Tree]:
    while True:
        tree = _tree(rng, difficulty, circular=False, with_support=difficulty == "hard")
        first, second = pick_several(rng, tree.root.tips, 2)
        distance = tree.root.distances_from(first)[second]
        if distance * tree.pixels_per_unit >= 250:
            break
    percent = _DISTANCE_TOLERANCE[difficulty]
    question = (
        f"The scale bar is in substitutions per site. What is the patristic distance between {first} and "
        f"{second}? Answer with a decimal number; within {percent}% is accepted."
    )
    low, high = (float(f"{distance * (1 + sign * percent / 100):.4g}") for sign in (-1, 1))
    return Problem(tree, question, f"{distance:.3g}", (low, high))


def _nearest_tip(rng: Generator, difficulty: Difficulty) -> Problem[Tree]:
    while True:
        tree = _tree(rng, difficulty, circular=False)
        tips = tree.root.tips
        for tip in pick_several(rng, tips, 5):
            distances = tree.root.distances_from(tip)
            nearest, runner_up = sorted(distances, key=distances.__getitem__)[:2]
            lead = distances[runner_up] - distances[nearest]
            is_clear = lead * tree.pixels_per_unit >= 25 and lead >= 0.12 * distances[nearest]
            if is_clear and abs(tips.index(tip) - tips.index(nearest)) > 1:
                question = (
                    f"Which other tip has the shortest patristic distance to {tip}? "
                    "Answer with its label in full, as printed."
                )
                return Problem(tree, question, nearest)


def _relatedness_order(rng: Generator, difficulty: Difficulty) -> Problem[Tree]:
    circular = _is_circular(rng, difficulty)
    count = 5 if difficulty == "hard" else 4
    while True:
        tree = _tree(rng, difficulty, circular)
        tips = tree.root.tips
        tip = pick(rng, tips[1:-1])
        rows_apart = {other: abs(row - tips.index(tip)) for row, other in enumerate(tips)}
        # One relative for each ancestor, so that no two tie; a neighbour on the page wherever there is one.
        relatives = []
        for ancestor in tree.root.lineage(tip)[-2::-1]:
            cousins = next(child.tips for child in ancestor.children if tip not in child.tips)
            neighbours = [cousin for cousin in cousins if rows_apart[cousin] == 1]
            relatives.append(pick(rng, neighbours or cousins))
        ranked = sorted(pick_several(rng, relatives, count), key=relatives.index)
        if len(ranked) == count and any(rows_apart[other] == 1 for other in ranked[2:]):
            break
    question = (
        f"{_rooting(tree)} Order these tips by how recently they share a common ancestor with {tip}, the "
        f"closest relative first: {', '.join(pick_several(rng, ranked, len(ranked)))}. "
        f"Answer in the form A > B > C. {_AS_PRINTED}"
    )
    return Problem(tree, question, " > ".join(ranked))


KINDS: tuple[QuestionKind[Any], ...] = (
    QuestionKind("sister_group", _sister_group, draw_tree),
    QuestionKind("clade_size", _clade_size, draw_tree),
    QuestionKind("patristic_distance", _patristic_distance, draw_tree),
    QuestionKind("relatedness_order", _relatedness_order, draw_tree),
    QuestionKind("nearest_tip", _nearest_tip, draw_tree),
    QuestionKind("supported_clade", _supported_clade, draw_tree),
)
EXPERT_KINDS: tuple[QuestionKind[Any], ...] = (
    QuestionKind("distance_cluster_size", outbreaks.sample_cluster_size, draw_tree),
    QuestionKind("local_introductions", outbreaks.sample_introductions, draw_tree),
)
