"""Genomic epidemiology on trees of some 400 virus isolates."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from numpy.random import Generator

from vialscope.authoring.generate.kind import Difficulty, Problem
from vialscope.authoring.generate.phylogenetics.drawing import rows_box
from vialscope.authoring.generate.phylogenetics.names import COUNTRIES, tip_names
from vialscope.authoring.generate.phylogenetics.tree import Clade, Tree, random_tree
from vialscope.authoring.generate.sampling import between, pick, pick_several
from vialscope.records import Rectangle

_SPAN, _ROW_HEIGHT = 1700, 17
_ROWS_A_BOX = 60
_MARGIN = 0.012  # no distance is nearer the threshold than this share of it


def _large_tree(rng: Generator) -> Tree:
    scale_bar = pick(rng, (0.0005, 0.001, 0.002))
    names = tip_names(rng, between(rng, 370, 430), scale_bar)
    tree = random_tree(rng, names, scale_bar, _SPAN, circular=False, with_support=False)
    return replace(tree, row_height=_ROW_HEIGHT)


def _boxes(tree: Tree, tips: list[str]) -> tuple[Rectangle, ...]:
    rows = [tree.root.tips.index(tip) for tip in tips]
    starts = range(min(rows), max(rows) + 1, _ROWS_A_BOX)
    return tuple(rows_box(tree, start, min(start + _ROWS_A_BOX - 1, max(rows))) for start in starts)


def sample_cluster_size(rng: Generator, difficulty: Difficulty) -> Problem[Tree]:
    least = between(rng, 40, 110)
    while True:
        tree = _large_tree(rng)
        for index_case in pick_several(rng, tree.root.tips, 60):
            distances = tree.root.distances_from(index_case)
            nearest = sorted(distances, key=distances.__getitem__)
            for count, (last, next_) in enumerate(pairwise(nearest[least - 1 : least + 30]), least):
                threshold = float(f"{(distances[last] + distances[next_]) / 2:.3g}")
                if (
                    distances[last] < threshold * (1 - _MARGIN)
                    and threshold * (1 + _MARGIN) < distances[next_]
                ):
                    return _cluster_problem(tree, index_case, distances, nearest[: count + 12], threshold)


def _cluster_problem(
    tree: Tree, index_case: str, distances: dict[str, float], nearest: list[str], threshold: float
) -> Problem[Tree]:
    question = (
        f"The scale bar is {tree.scale_bar:g} substitutions per site. The index case, {index_case}, is "
        "labelled in red. An isolate belongs to its cluster if the patristic distance between the two is at "
        f"most {threshold:g}. How many other isolates belong to the cluster? Answer with a whole number."
    )
    listed = ", ".join(f"{tip} {distances[tip]:.4g}" for tip in tree.root.tips if tip in nearest)
    readings = f"Patristic distances from the index case: {listed}. All other tips are farther than these."
    count = sum(distance <= threshold for distance in distances.values())
    marked = replace(tree, highlighted=frozenset([index_case]))
    return Problem(marked, question, str(count), None, readings, _boxes(tree, [index_case, *nearest]))


def _largest_clades_within(node: Clade, tips: frozenset[str]) -> Iterator[Clade]:
    if tips.issuperset(node.tips):
        yield node
    else:
        for child in node.children:
            yield from _largest_clades_within(child, tips)


def _renamed(node: Clade, names: dict[str, str]) -> Clade:
    children = tuple(_renamed(child, names) for child in node.children)
    return replace(node, children=children, name=names.get(node.name, ""))


def _newick(node: Clade, local: frozenset[str]) -> str:
    if local.isdisjoint(node.tips):
        return "x"
    return f"({','.join(_newick(child, local) for child in node.children)})" if node.children else "R"


def sample_introductions(rng: Generator, difficulty: Difficulty) -> Problem[Tree]:
    tree = _large_tree(rng)
    home, *abroad = pick_several(rng, COUNTRIES, len(COUNTRIES))
    clades = [node for node in tree.root.walk() if len(node.tips) <= 7]
    # Runs of neighbours on the page too, which look like one clade and may be several.
    runs = [
        tree.root.tips[start : start + between(rng, 2, 5)]
        for start in rng.integers(0, 365, between(rng, 20, 40))
    ]
    groups = [*runs, *(clade.tips for clade in pick_several(rng, clades, between(rng, 30, 90)))]
    at_home = {tip for group in groups for tip in group}
    names = {
        tip: f"{home if tip in at_home else pick(rng, abroad)}/{tip.partition('/')[2]}"
        for tip in tree.root.tips
    }
    local = frozenset(names[tip] for tip in at_home)
    tree = replace(tree, root=_renamed(tree.root, names), highlighted=local)
    question = (
        f"The tree is rooted on the left, and isolates from {home} are labelled in red. Count one "
        f"introduction into {home} for each clade that holds only red isolates and is not part of a larger "
        "such clade; a lone red isolate is a clade too. How many introductions are there? Answer with a "
        "whole number."
    )
    readings = (
        "The tree in Newick form, where R is a red isolate and x is an isolate or a whole clade with nothing "
        "red: " + _newick(tree.root, local)
    )
    count = len(list(_largest_clades_within(tree.root, local)))
    return Problem(tree, question, str(count), None, readings, _boxes(tree, list(local)))
