import re
import subprocess
import sys
from itertools import combinations, pairwise

import numpy as np
import pytest
from Bio import Restriction
from PIL import ImageColor

from tests.support.label_reading import DIFFICULTIES, members, nearest_word, problems, read_lines
from vialscope.authoring.generate.plasmids import drawing
from vialscope.authoring.generate.plasmids.layout import RING_INNER, RING_OUTER, place_labels
from vialscope.authoring.generate.plasmids.parts import ENZYMES
from vialscope.authoring.generate.plasmids.plasmid import Site
from vialscope.authoring.generate.plasmids.questions import KINDS

NAMES = [kind.name for kind in KINDS]
SITES = {name: getattr(Restriction, name).elucidate().replace("_", "").strip("N") for name in ENZYMES}


def cuts_in_sequence(plasmid, enzymes):
    """By a text search for sites written like G^AATTC."""
    length = len(plasmid.sequence)
    round_again = plasmid.sequence + plasmid.sequence[:8]
    return sorted(
        (match.start() + SITES[enzyme].index("^")) % length
        for enzyme in enzymes
        for match in re.finditer(f"(?={SITES[enzyme].replace('^', '')})", round_again)
        if match.start() < length
    )


def pieces(cuts, length):
    """Each as the set of its bases."""
    return [{base % length for base in range(*ends)} for ends in pairwise([*cuts, cuts[0] + length])]


def bases(feature, length):
    return {(feature.start + offset) % length for offset in range(feature.length)}


def enzymes_asked(problem):
    return [word for word in re.findall(r"\w+", problem.question) if word in ENZYMES]


def sample(name, difficulty):
    return problems(KINDS, name, difficulty, 12)


@pytest.mark.parametrize("difficulty", DIFFICULTIES)
def test_digests_agree_with_a_search_of_the_sequence(difficulty):
    for problem in sample("digest_fragments", difficulty):
        cuts = cuts_in_sequence(problem.state, enzymes_asked(problem))
        assert members(problem.answer) == {
            str(len(each)) for each in pieces(cuts, len(problem.state.sequence))
        }


@pytest.mark.parametrize("difficulty", DIFFICULTIES)
def test_the_fragment_asked_for_holds_the_whole_feature(difficulty):
    largest = 0
    for problem in sample("fragment_with_feature", difficulty):
        plasmid, length = problem.state, len(problem.state.sequence)
        name = re.search(r"carries the (.+?)( coding sequence)?\?", problem.question)[1]
        (feature,) = [each for each in plasmid.vector.features if each.name == name]
        fragments = pieces(cuts_in_sequence(plasmid, enzymes_asked(problem)), length)
        assert [len(each) for each in fragments if bases(feature, length) <= each] == [int(problem.answer)]
        largest += int(problem.answer) == max(map(len, fragments))
    assert largest <= 0.55 * len(sample("fragment_with_feature", difficulty))


@pytest.mark.parametrize("difficulty", DIFFICULTIES)
def test_exactly_one_pair_frees_the_insert(difficulty):
    for problem in sample("insert_excision", difficulty):
        plasmid, length = problem.state, len(problem.state.sequence)
        insert = bases(plasmid.vector.insert, length)
        others = set().union(*(bases(feature, length) for feature in plasmid.vector.features)) - insert
        cuts = {enzyme: cuts_in_sequence(plasmid, [enzyme]) for enzyme in plasmid.enzymes}
        working = [
            {first, second}
            for first, second in combinations(cuts, 2)
            if len(both := sorted(cuts[first] + cuts[second])) == 2
            and any(insert <= piece and not piece & others for piece in pieces(both, length))
        ]
        assert working == [members(problem.answer)]
        assert sum(len(positions) == 1 for positions in cuts.values()) > 2, "it is enough to count sites"


@pytest.mark.parametrize("difficulty", DIFFICULTIES)
def test_the_map_shows_every_site_clear_of_other_marks(difficulty):
    for problem in (each for name in NAMES for each in sample(name, difficulty)):
        plasmid, vector = problem.state, problem.state.vector
        for enzyme in plasmid.enzymes:
            shown = [site.position for site in plasmid.sites if site.enzyme == enzyme]
            assert shown == cuts_in_sequence(plasmid, [enzyme])
        cuts = np.array([site.position for site in plasmid.sites]) / vector.length
        ends = np.array([(each.start, each.start + each.length) for each in vector.features]) / vector.length
        pixels_round = np.pi * (RING_INNER + RING_OUTER)
        assert np.diff(cuts).min() * pixels_round > 6
        assert abs((cuts[:, None] - ends.ravel() + 0.5) % 1 - 0.5).min() * pixels_round > 9
        assert (np.diff([*ends.ravel(), ends[0, 0] + 1]) > 0).all(), "features overlap"


@pytest.mark.parametrize("difficulty", DIFFICULTIES)
def test_labels_stay_on_the_page_and_off_each_other_and_the_ring(difficulty):
    for problem in (each for name in NAMES for each in sample(name, difficulty)):
        boxes = [
            drawing.label_box(label) for label in place_labels(problem.state.vector, problem.state.sites)
        ]
        for left, top, right, bottom in boxes:
            assert 0 < left < right < drawing.WIDTH
            assert 0 < top < bottom < drawing.HEIGHT
            x, y = drawing.WIDTH / 2, drawing.HEIGHT / 2
            assert np.hypot(np.clip(x, left, right) - x, np.clip(y, top, bottom) - y) > RING_OUTER + 10
        for a, b in combinations(boxes, 2):
            assert a[2] < b[0] or b[2] < a[0] or a[3] < b[1] or b[3] < a[1]


@pytest.mark.parametrize("difficulty", DIFFICULTIES)
def test_a_digest_worked_from_the_printed_labels(difficulty):
    problem = sample("digest_fragments", difficulty)[0]
    image = drawing.draw_map(problem.state)
    labels = place_labels(problem.state.vector, problem.state.sites)
    crops = [image.crop(drawing.label_box(label)) for label in labels if isinstance(label.subject, Site)]
    x, y = image.width // 2, image.height // 2
    size, *sites = read_lines([image.crop((x - 60, y - 38, x + 60, y - 12)), *crops])
    # Tesseract takes a Roman I for l or 1 in any face.
    spelled = {re.sub("[l1|!]", "I", name): name for name in ENZYMES}
    cuts = sorted(
        int(re.search(r"\((\d+)", site)[1])
        for site in sites
        if spelled[nearest_word(re.sub("[l1|!]", "I", site.split("(")[0].strip()), list(spelled))]
        in enzymes_asked(problem)
    )
    assert members(problem.answer) == {str(len(each)) for each in pieces(cuts, int(size.split()[0]))}


def arrows_in_pixels(image, role, length):
    """The first base, length and direction of each arrow of the role's colour."""
    steps = 3240
    angles = 2 * np.pi * np.arange(steps)[:, None] / steps
    radii = np.arange(RING_INNER, RING_OUTER + 1)
    x, y = image.width / 2 + radii * np.sin(angles), image.height / 2 - radii * np.cos(angles)
    ring = np.asarray(image, int)[y.astype(int), x.astype(int)]
    widths = (abs(ring - ImageColor.getrgb(drawing.COLOURS[role])).sum(axis=2) < 40).sum(axis=1)
    filled = np.flatnonzero(widths)
    # A site's line is too thin to split an arrow.
    runs = np.split(filled, np.flatnonzero(np.diff(filled) > 9) + 1)
    if runs[0][0] + steps - runs[-1][-1] <= 9:
        runs = [*runs[1:-1], np.concatenate([runs[-1], runs[0] + steps])]

    def is_clockwise(run):
        """The tail is blunt, and the tip sharp."""
        return widths[run[:10]].sum() > widths[run[-10:]].sum()

    return [
        (run[0] * length / steps, np.ptp(run) * length / steps, is_clockwise(run % steps)) for run in runs
    ]


def measured(image, feature, length):
    arrows = arrows_in_pixels(image, feature.role, length)
    middle = feature.start + feature.length / 2
    (arrow,) = [arrow for arrow in arrows if (middle - arrow[0]) % length < arrow[1]]
    return arrow


@pytest.mark.parametrize("difficulty", DIFFICULTIES)
def test_the_arrow_measured_on_the_ring_is_as_long_as_the_answer(difficulty):
    for problem in sample("feature_length", difficulty)[:2]:
        vector, image = problem.state.vector, drawing.draw_map(problem.state)
        _, length, _ = measured(image, vector.insert, vector.length)
        assert abs(length - int(problem.answer)) < (problem.bounds[1] - problem.bounds[0]) / 4
        if difficulty != "easy":
            (promoter,) = [each for each in vector.features if f"the {each.name} drives" in problem.question]
            step = 1 if measured(image, promoter, vector.length)[2] else -1
            assert (
                vector.features[(vector.features.index(promoter) + step) % len(vector.features)]
                is vector.insert
            )


@pytest.mark.parametrize("difficulty", DIFFICULTIES)
def test_the_arrowheads_point_as_the_answer_says(difficulty):
    for problem in sample("feature_direction", difficulty)[:2]:
        vector, image = problem.state.vector, drawing.draw_map(problem.state)
        wanted = "higher" in problem.question
        for feature in vector.features:
            if f"the {feature.name} arrow" in problem.question:
                wanted = measured(image, feature, vector.length)[2] == ("same" in problem.question)
        genes = [feature for feature in vector.features if feature.role == "coding sequence"]
        found = {gene.name for gene in genes if measured(image, gene, vector.length)[2] == wanted}
        assert members(problem.answer) == found


def test_loading_pycirclize_leaves_other_figures_alone():
    script = (
        "import matplotlib; from vialscope.authoring.generate.circos import circos_class; "
        "circos_class(); print(matplotlib.rcParams['savefig.bbox'])"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "None\n"
