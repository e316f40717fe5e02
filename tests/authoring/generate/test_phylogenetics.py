import re
from itertools import pairwise

import numpy as np
import pytest
from Bio.Phylo.BaseTree import Clade

from tests.support.label_layout import text_faults
from tests.support.label_reading import DIFFICULTIES, members, nearest_word, problems, read_lines
from vialscope.authoring.generate.canvas import font
from vialscope.authoring.generate.phylogenetics import drawing
from vialscope.authoring.generate.phylogenetics.questions import KINDS
from vialscope.authoring.generate.phylogenetics.tree import CIRCULAR_SPAN, RECTANGULAR_SPAN, sample_tree

NAMES = [kind.name for kind in KINDS]


def named_tips(problem):
    """In the order in which the question names them."""
    found = {tip: re.search(rf"{re.escape(tip)}\b", problem.question) for tip in problem.state.root.tips}
    return sorted((tip for tip in found if found[tip]), key=lambda tip: found[tip].start())


def check_with_biopython(name, problem, root):
    tips = {tip.name: tip for tip in root.get_terminals()}
    named = [tips[tip] for tip in named_tips(problem)]

    def names(clade):
        return {tip.name for tip in clade.get_terminals()}

    if name == "sister_group":
        clade = root.common_ancestor(named) if len(named) > 1 else named[0]
        assert members(problem.answer) == names(root.get_path(clade)[-2]) - names(clade)
    elif name == "clade_size":
        assert int(problem.answer) == root.common_ancestor(named).count_terminals()
    elif name == "patristic_distance":
        assert float(problem.answer) == pytest.approx(root.distance(*named), rel=0.02)
        assert problem.bounds[0] < root.distance(*named) < problem.bounds[1]
    elif name == "nearest_tip":
        ranked = sorted(
            (root.distance(named[0], tip), tip.name) for tip in tips.values() if tip is not named[0]
        )
        assert problem.answer == ranked[0][1]
        assert ranked[1][0] > 1.1 * ranked[0][0]
    elif name == "relatedness_order":
        order = problem.answer.split(" > ")
        sizes = [root.common_ancestor(named[0], tips[tip]).count_terminals() for tip in order]
        assert all(closer < farther for closer, farther in pairwise(sizes))
        assert set(order) == {tip.name for tip in named[1:]}
    else:
        threshold = int(re.search(r"support of (\d+)", problem.question)[1])
        supported = [node for node in root.get_path(named[0])[:-1] if node.confidence >= threshold]
        assert members(problem.answer) == names(supported[-1]) - {named[0].name}


def trace_rectangular(image, vocabulary):
    """Follow the black lines from the root, and read the labels and the scale bar."""
    black = np.asarray(image).max(axis=2) == 0
    tips, crops, supported, support_crops = [], [], [], []

    def run(x, y, dx, dy):
        while black[y + dy, x + dx]:
            x, y = x + dx, y + dy
        return x, y

    def follow(start, y):
        x = run(start, y, 1, 0)[0] - 1
        top, bottom = run(x, y, 0, -1)[1], run(x, y, 0, 1)[1] - 1
        if top == bottom:
            tips.append(clade := Clade(x - start))
            crops.append(image.crop((x + 4, y - 11, min(x + 168, image.width), y + 13)))
            return clade
        clade = Clade(x - start, clades=[follow(x, top), follow(x, bottom)])
        beside = image.crop((x + 3, y - 7, x + 31, y + 9))
        red, green, _ = np.asarray(beside, int).transpose(2, 0, 1)
        if (red - green > 60).any():
            assert (red > 170).all(), "a line runs through a support value"
            supported.append(clade)
            support_crops.append(beside.getchannel("G").convert("RGB"))
        return clade

    left = np.flatnonzero(black.any(axis=0))[0]
    root = follow(left, np.flatnonzero(black[:, left])[0])
    bar_row = np.flatnonzero(black[:, drawing.MARGIN + 10])[-1]
    bar = np.flatnonzero(black[bar_row])
    for tip, label in zip(tips, read_lines(crops), strict=True):
        tip.name = nearest_word(label, vocabulary)
    scale_crop = image.crop((bar[0], bar_row + 7, bar[-1], bar_row + 29))
    scale, *supports = read_lines([scale_crop, *support_crops], "0123456789.")
    for clade, support in zip(supported, supports, strict=True):
        clade.confidence = int(support)
    for clade in root.find_clades():
        clade.branch_length *= float(scale) / (len(bar) - 2)
    return root


@pytest.mark.parametrize("difficulty", DIFFICULTIES)
@pytest.mark.parametrize("name", NAMES)
def test_biopython_gives_the_same_answers(name, difficulty):
    for problem in problems(KINDS, name, difficulty, 25):
        check_with_biopython(name, problem, drawing.to_biopython(problem.state.root))


@pytest.mark.parametrize(("name", "difficulty"), list(zip(NAMES, DIFFICULTIES * 2, strict=True)))
def test_the_tree_traced_from_the_pixels_gives_the_same_answer(name, difficulty):
    problem = next(each for each in problems(KINDS, name, difficulty, 25) if not each.state.circular)
    root = trace_rectangular(drawing.draw_tree(problem.state), problem.state.root.tips)
    assert tuple(tip.name for tip in root.get_terminals()) == problem.state.root.tips
    check_with_biopython(name, problem, root)


@pytest.mark.parametrize("seed", range(2))
def test_a_full_circular_tree_has_clear_labels_and_branches_to_scale(seed):
    tree = sample_tree(np.random.default_rng(seed), 34, circular=True)
    with drawing.circular_figure(tree) as figure:
        assert text_faults(figure) == []
    grey = np.asarray(drawing.draw_tree(tree).convert("L"))
    for row, tip in enumerate(tree.root.tips):
        lineage = tree.root.lineage(tip)
        end = drawing.ROOT_RADIUS + sum(node.length for node in lineage) * tree.pixels_per_unit
        angle = np.radians(10 + 340 * (row + 0.5) / 34)
        radii = np.arange(drawing.ROOT_RADIUS, drawing.ROOT_RADIUS + CIRCULAR_SPAN + 3)
        x, y = drawing.CIRCULAR_SIZE / 2 + radii * np.array([[np.sin(angle)], [-np.cos(angle)]])
        assert radii[grey[y.astype(int), x.astype(int)] < 110].max() == pytest.approx(end, abs=3)


@pytest.mark.parametrize("difficulty", DIFFICULTIES)
@pytest.mark.parametrize("name", NAMES)
def test_every_branch_can_be_seen_and_every_label_fits(name, difficulty):
    for problem in problems(KINDS, name, difficulty, 25):
        tree = problem.state
        _, *nodes = tree.root.walk()
        assert min(node.length for node in nodes) * tree.pixels_per_unit >= 13
        assert len(set(tree.root.tips)) == len(tree.root.tips)
        assert max(font(16).getlength(tip) for tip in tree.root.tips) < 155
        assert 45 < tree.scale_bar * tree.pixels_per_unit < RECTANGULAR_SPAN / 3


def order_asked(problem):
    return " > ".join(named_tips(problem)[1:])


def order_on_the_page(problem):
    tips = problem.state.root.tips
    subject, *others = named_tips(problem)
    return " > ".join(sorted(others, key=lambda tip: abs(tips.index(tip) - tips.index(subject))))


def rows_spanned(problem):
    rows = [problem.state.root.tips.index(tip) for tip in named_tips(problem)]
    return str(max(rows) - min(rows) + 1)


def tip_nearest_the_root(problem):
    root = problem.state.root
    others = [tip for tip in root.tips if tip not in named_tips(problem)]
    return min(others, key=lambda tip: sum(node.length for node in root.lineage(tip)))


@pytest.mark.parametrize("difficulty", DIFFICULTIES)
@pytest.mark.parametrize(
    ("name", "shortcut"),
    [
        ("relatedness_order", order_asked),
        ("relatedness_order", order_on_the_page),
        ("clade_size", rows_spanned),
        ("nearest_tip", tip_nearest_the_root),
    ],
)
def test_shortcuts_seldom_work(name, shortcut, difficulty):
    assert sum(shortcut(problem) == problem.answer for problem in problems(KINDS, name, difficulty, 25)) <= 7
