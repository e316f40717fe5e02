"""Plasmids with a cloning site on each side of the insert, and further sites scattered round the circle."""

from numpy.random import Generator

from vialscope.authoring.generate.kind import Difficulty
from vialscope.authoring.generate.plasmids.layout import is_legible, place_labels
from vialscope.authoring.generate.plasmids.parts import ENZYMES
from vialscope.authoring.generate.plasmids.plasmid import (
    SITE_TO_FEATURE_END,
    SITE_TO_SITE,
    Plasmid,
    Site,
    Vector,
    sample_vector,
    with_sequence,
)
from vialscope.authoring.generate.sampling import between, pick, pick_several

_EXTRA_CASSETTES = {"easy": 1, "medium": 2, "hard": 3}
_SITES_A_FLANK = {"easy": 2, "medium": 3, "hard": 4}
_OTHER_ENZYMES = {"easy": 2, "medium": 3, "hard": 4}


def sample_plasmid(rng: Generator, difficulty: Difficulty) -> Plasmid:
    """In each flank one enzyme cuts nowhere else; the rest cut the insert or the backbone as well."""
    while True:
        vector = sample_vector(rng, _EXTRA_CASSETTES[difficulty])
        enzymes = pick_several(rng, ENZYMES, len(ENZYMES))
        sites: list[Site] = []
        repeated: list[str] = []
        for positions in _flank_positions(rng, vector, _SITES_A_FLANK[difficulty]):
            flank = [
                Site(enzymes.pop(), position) for position in pick_several(rng, positions, len(positions))
            ]
            sites += flank
            repeated += [site.enzyme for site in flank[1:]]
        if not all(vector.has_room(site.position, []) for site in sites):
            continue
        for enzyme in repeated:
            sites.append(_site_elsewhere(rng, vector, sites, enzyme, in_insert=rng.random() < 0.4))
        for enzyme in enzymes[: _OTHER_ENZYMES[difficulty]]:
            for _ in range(pick(rng, (1, 1, 2) if difficulty == "easy" else (1, 1, 2, 3))):
                sites.append(_site_elsewhere(rng, vector, sites, enzyme, in_insert=rng.random() < 0.15))
        if is_legible(vector, place_labels(vector, sites)):
            return with_sequence(rng, vector, sites)


def _flank_positions(rng: Generator, vector: Vector, count: int) -> list[list[int]]:
    flanks = []
    for end, outward in ((vector.insert.start, -1), (vector.insert.start + vector.insert.length, 1)):
        shares = SITE_TO_FEATURE_END + (SITE_TO_SITE * rng.uniform(1.1, 1.9, count)).cumsum()
        flanks.append([round(end + outward * share * vector.length) % vector.length for share in shares])
    return flanks


def _site_elsewhere(rng: Generator, vector: Vector, sites: list[Site], enzyme: str, in_insert: bool) -> Site:
    """A site in the insert if there is room, or else past the insert's promoter or terminator."""
    insert = vector.insert
    index = vector.features.index(insert)
    before, after = vector.features[index - 1], vector.features[(index + 1) % len(vector.features)]
    backbone_start = after.start + after.length
    backbone_length = (before.start - backbone_start) % vector.length
    while True:
        start, length = (insert.start, insert.length) if in_insert else (backbone_start, backbone_length)
        position = (start + between(rng, 0, length)) % vector.length
        if vector.has_room(position, sites):
            return Site(enzyme, position)
        in_insert = in_insert and rng.random() < 0.8
