"""Zones and strips are measured from the saved image; pedigrees are solved again, by probability."""

import math
import re
from fractions import Fraction
from functools import cache
from itertools import product

import numpy as np
import pytest
from scipy import ndimage
from scipy.signal import find_peaks
from skimage.measure import label, regionprops

from tests.support.generated import CASES, DIFFICULTIES, read_lines, recipe_for, see
from vialscope.authoring.generate.other.family import position
from vialscope.authoring.generate.other.strips import PITCH
from vialscope.authoring.generate.other.zones import SIDE

each_image = pytest.mark.parametrize(("difficulty", "seed"), CASES)
each_difficulty = pytest.mark.parametrize("difficulty", DIFFICULTIES)


def measure_zones(seen):
    """{(x, y) of a disc: its zone in mm}, scaled by the ruler's ticks."""
    ticks = np.flatnonzero(seen.pixels[SIDE + 6, :SIDE, 1] < 120)
    pixels_per_mm = (ticks[-1] - ticks[0]) / 90
    green, blue = seen.pixels[:SIDE, :SIDE, 1], seen.pixels[:SIDE, :SIDE, 2]
    zones = {}
    for disc in regionprops(label(ndimage.binary_fill_holes(blue > 190))):
        if disc.area > 1000:
            y, x = disc.centroid
            radii = np.hypot(*(np.indices(green.shape) - np.array([y, x])[:, None, None])).astype(int)
            rings = ndimage.median(green[radii < 150], radii[radii < 150], np.arange(30, 150))
            zones[x, y] = 2 * (30 + np.argmax(rings > 115)) / pixels_per_mm
    return zones


@each_image
def test_zone_diameter(difficulty, seed):
    seen = see("other", "zone_diameter", difficulty, seed)
    diameters = sorted(measure_zones(seen).values(), reverse="largest" in seen.question)
    seen.check_number(diameters["second" in seen.question], share_of_range=0.5)


@each_image
def test_zone_susceptibility(difficulty, seed):
    seen = see("other", "zone_susceptibility", difficulty, seed)
    zones = measure_zones(seen)
    rows = [344 + 44 * index for index in range(len(zones))]
    boxes = [(x - 22, y - 14, x + 22, y + 3) for x, y in zones]
    boxes += [(SIDE + 20, y - 14, SIDE + 85, y + 14) for y in rows]
    codes = read_lines(seen.image, boxes, "[A-Z]{3}")
    limits = read_lines(seen.image, [(SIDE + 283, y - 14, SIDE + 320, y + 14) for y in rows], r"\d\d")
    susceptible_from = dict(zip(codes[len(zones) :], map(int, limits), strict=True))
    margins = {code: mm - susceptible_from[code] for code, mm in zip(codes, zones.values(), strict=False)}
    seen.check_set(code for code, margin in margins.items() if margin > 0)
    assert min(map(abs, margins.values())) > 1.4


@each_image
def test_lateral_flow(difficulty, seed):
    seen = see("other", "lateral_flow_positives", difficulty, seed)
    names = seen.recipe.sample().state.lines
    asked = names.index("T" if difficulty == "easy" else seen.stated(r"result for (\w+)"))
    redness = seen.pixels[..., 0] - seen.pixels[..., 1]
    positives = []
    for index in range(seen.image.width // PITCH):
        trace = redness[144:344, 91 + index * PITCH : 111 + index * PITCH].mean(axis=1)
        rows = find_peaks(ndimage.gaussian_filter1d(trace, 1.5), prominence=12)[0]
        lines = {round(row / 200 * (len(names) + 1)) - 1 for row in rows}
        if 0 in lines and (asked in lines) != ("competitive" in seen.question):
            positives.append(index + 1)
    seen.check_set(positives)


@each_image
def test_a_pedigree_shows_each_persons_sex_and_status(difficulty, seed):
    pixels = see("other", "pedigree_risk", difficulty, seed).pixels
    pedigree = recipe_for("other", "pedigree_risk", difficulty, seed).sample().state
    for person in pedigree.people:
        x, y = map(round, position(person))
        assert (pixels[y, x] < 128) == (person in pedigree.affected)
        assert (pixels[y - 22 : y - 18, x - 22 : x - 18].min() < 128) == person.male  # a square's corner
    for left, right in zip(pedigree.people, pedigree.people[1:], strict=False):
        assert left.generation < right.generation or position(right)[0] - position(left)[0] > 65


def likelihood(pedigree, code, fixed=None, outsiders=None):
    """The chance of the pedigree with some genotypes fixed, summed over every inheritance of alleles."""
    fixed = fixed or {}

    def genotypes(person):
        pairs = [("a", "Y"), ("A", "Y")] if code[0] == "X" and person.male else list(product("Aa", repeat=2))
        shows = (lambda pair: "a" in pair) if code[1] == "D" else (lambda pair: "A" not in pair)
        pairs = [pair for pair in pairs if shows(pair) == (person in pedigree.affected)]
        return [pair for pair in pairs if fixed.get(person, pair.count("a")) == pair.count("a")]

    def founder(person):
        return [pair for pair in genotypes(person) if not outsiders or outsiders(person, pair)]

    @cache
    def descendants(person, pair):
        for sibship in pedigree.sibships:
            if person in (sibship.father, sibship.mother):
                spouses = founder(sibship.mother if person.male else sibship.father)
                return sum(
                    children(sibship, *((pair, other) if person.male else (other, pair))) for other in spouses
                )
        return 1

    def children(sibship, father, mother):
        return math.prod(
            sum(
                descendants(child, (egg, sperm))
                for egg, sperm in product(mother, father)
                if (egg, sperm) in genotypes(child) and (code[0] == "A" or (sperm == "Y") == child.male)
            )
            for child in sibship.children
        )

    roots = [sibship.father for sibship in pedigree.sibships if sibship.father.generation == 0]
    return math.prod(sum(descendants(root, pair) for pair in founder(root)) for root in roots)


def problems(kind, difficulty):
    return [recipe_for("other", kind, difficulty, seed).sample() for seed in range(15)]


@each_difficulty
def test_pedigree_modes(difficulty):
    for problem in problems("pedigree_modes", difficulty):
        possible = [code for code in ("AD", "AR", "XD", "XR") if likelihood(problem.state, code)]
        assert problem.answer == ", ".join(possible)


@each_difficulty
def test_pedigree_carriers(difficulty):
    for problem in problems("pedigree_carriers", difficulty):
        pedigree, code = problem.state, "XR" if "X-linked" in problem.question else "AR"
        healthy = [person for person in pedigree.people if person not in pedigree.affected]
        certain = [person.name for person in healthy if not likelihood(pedigree, code, {person: 0})]
        assert problem.answer == ", ".join(certain)


@each_difficulty
def test_pedigree_risk(difficulty):
    for problem in problems("pedigree_risk", difficulty):
        pedigree = problem.state
        may_carry = set(pedigree.affected)
        for sibship in pedigree.sibships:
            if pedigree.affected.intersection(sibship.children):
                may_carry |= {sibship.father, sibship.mother}

        def outsiders(person, pair, may_carry=may_carry):
            return person in may_carry or "a" not in pair

        couple = re.search(r"If (\S+) and (\S+) have", problem.question).groups()
        carriers = {person: 1 for person in pedigree.people if person.name in couple}
        both_carry = Fraction(
            likelihood(pedigree, "AR", carriers, outsiders), likelihood(pedigree, "AR", {}, outsiders)
        )
        assert problem.answer == str(both_carry / 4)
