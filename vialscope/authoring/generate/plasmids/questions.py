"""Questions that come up when planning a cloning step from a map."""

from itertools import combinations
from typing import Any

from numpy.random import Generator

from vialscope.authoring.generate.kind import Difficulty, Problem, QuestionKind
from vialscope.authoring.generate.plasmids import large_plasmids
from vialscope.authoring.generate.plasmids.drawing import draw_map
from vialscope.authoring.generate.plasmids.plasmid import Feature, Plasmid
from vialscope.authoring.generate.plasmids.ring_map import draw_ring_map
from vialscope.authoring.generate.plasmids.sampling import sample_plasmid
from vialscope.authoring.generate.sampling import pick, pick_several

_ALL_SITES = "The map shows every site of each enzyme that it names, with the position of the cut."
_DIGEST_ENZYMES = {"easy": 2, "medium": 2, "hard": 3}
_DIGEST_FRAGMENTS = {"easy": (2, 3), "medium": (4,), "hard": (5, 6, 7)}


def _genes(plasmid: Plasmid) -> list[Feature]:
    return [feature for feature in plasmid.vector.features if feature.role == "coding sequence"]


def _digest(rng: Generator, difficulty: Difficulty) -> tuple[Plasmid, list[str], str]:
    """A plasmid, enzymes that cut it into fragments of different sizes, and the words for that."""
    while True:
        plasmid = sample_plasmid(rng, difficulty)
        for _ in range(10):
            enzymes = pick_several(rng, plasmid.enzymes, _DIGEST_ENZYMES[difficulty])
            sizes = [fragment.length for fragment in plasmid.digest(enzymes)]
            if len(sizes) in _DIGEST_FRAGMENTS[difficulty] and len(set(sizes)) == len(sizes):
                names = f"{', '.join(enzymes[:-1])} and {enzymes[-1]}"
                return plasmid, enzymes, f"{_ALL_SITES} The plasmid is digested to completion with {names}."


def _digest_fragments(rng: Generator, difficulty: Difficulty) -> Problem[Plasmid]:
    plasmid, enzymes, setting = _digest(rng, difficulty)
    sizes = sorted((fragment.length for fragment in plasmid.digest(enzymes)), reverse=True)
    question = (
        f"{setting} What are the sizes of all the fragments, in bp? Give whole numbers without units or "
        "thousands separators, with a comma and a space between them."
    )
    return Problem(plasmid, question, ", ".join(map(str, sizes)))


def _fragment_with_feature(rng: Generator, difficulty: Difficulty) -> Problem[Plasmid]:
    wants_largest = rng.random() < 1 / max(_DIGEST_FRAGMENTS[difficulty])
    while True:
        plasmid, enzymes, setting = _digest(rng, difficulty)
        vector = plasmid.vector
        fragments = sorted(plasmid.digest(enzymes), key=lambda fragment: fragment.length)
        # The largest holds most features, so it is asked for no more often than its turn.
        candidates = fragments[-1:] if wants_largest else fragments[:-1]
        choices = [
            (fragment, feature)
            for fragment in candidates
            for feature in vector.features
            if vector.holds_whole(fragment, feature)
        ]
        if choices:
            break
    fragment, feature = pick(rng, choices)
    name = feature.name + (" coding sequence" if feature.role == "coding sequence" else "")
    question = (
        f"{setting} How long, in bp, is the fragment that carries the {name}? Answer with a whole number."
    )
    return Problem(plasmid, question, str(fragment.length))


def _insert_excision(rng: Generator, difficulty: Difficulty) -> Problem[Plasmid]:
    while True:
        plasmid = sample_plasmid(rng, difficulty)
        pairs = [pair for pair in combinations(plasmid.enzymes, 2) if _frees_insert(plasmid, pair)]
        # Other enzymes must cut only once too, or counting sites would be enough.
        single_cutters = [enzyme for enzyme in plasmid.enzymes if len(plasmid.digest([enzyme])) == 1]
        if len(pairs) == 1 and len(single_cutters) >= 4:
            break
    question = (
        f"{_ALL_SITES} Which two enzymes, used together, cut the plasmid into exactly two fragments, one of "
        f"which holds the whole of {plasmid.vector.insert.name} and no part of any other feature? "
        "Give the two names, separated by a comma."
    )
    return Problem(plasmid, question, ", ".join(pairs[0]))


def _frees_insert(plasmid: Plasmid, enzymes: tuple[str, str]) -> bool:
    vector = plasmid.vector
    fragments = plasmid.digest(enzymes)
    return len(fragments) == 2 and any(
        vector.holds_whole(fragment, vector.insert)
        and sum(vector.overlaps(fragment, feature) for feature in vector.features) == 1
        for fragment in fragments
    )


def _feature_length(rng: Generator, difficulty: Difficulty) -> Problem[Plasmid]:
    spans_base_one = difficulty == "hard" and rng.random() < 0.4
    while True:
        plasmid = sample_plasmid(rng, difficulty)
        vector, insert = plasmid.vector, plasmid.vector.insert
        if vector.covers(insert, 0) == spans_base_one:
            break
    index = vector.features.index(insert) + (-1 if insert.clockwise else 1)
    promoter = vector.features[index % len(vector.features)]
    subject = insert.name if difficulty == "easy" else f"the coding sequence that the {promoter.name} drives"
    tolerance = 10 * round(vector.length / 1000)  # 1% of the circle is 16 pixels
    question = (
        f"Using the ruler, estimate the length of {subject}, in bp. "
        f"Answer with a whole number; within {tolerance} bp is accepted."
    )
    return Problem(
        plasmid, question, str(insert.length), (insert.length - tolerance, insert.length + tolerance)
    )


def _feature_direction(rng: Generator, difficulty: Difficulty) -> Problem[Plasmid]:
    while True:
        plasmid = sample_plasmid(rng, difficulty)
        directed = [feature for feature in plasmid.vector.features if feature.role != "terminator"]
        genes = _genes(plasmid)
        clockwise = rng.random() < 0.5
        matching = [gene.name for gene in genes if gene.clockwise == clockwise]
        if 0 < len(matching) < len(genes):
            break
    direction = f"toward {'higher' if clockwise else 'lower'} base numbers"
    if difficulty != "easy":
        reference = pick(rng, [feature for feature in directed if feature.role == "origin"])
        relation = (
            "the same direction as" if reference.clockwise == clockwise else "the opposite direction to"
        )
        direction = f"in {relation} the {reference.name} arrow"
    question = (
        f"Going round the circle, which coding sequences are transcribed {direction}? "
        "List their names as printed, separated by commas."
    )
    return Problem(plasmid, question, ", ".join(matching))


KINDS: tuple[QuestionKind[Any], ...] = (
    QuestionKind("digest_fragments", _digest_fragments, draw_map),
    QuestionKind("insert_excision", _insert_excision, draw_map),
    QuestionKind("feature_length", _feature_length, draw_map),
    QuestionKind("feature_direction", _feature_direction, draw_map),
    QuestionKind("fragment_with_feature", _fragment_with_feature, draw_map),
)
EXPERT_KINDS: tuple[QuestionKind[Any], ...] = (
    QuestionKind("fragments_in_size_range", large_plasmids.sample_fragments_in_range, draw_ring_map),
    QuestionKind("genes_left_whole", large_plasmids.sample_genes_left_whole, draw_ring_map),
)
