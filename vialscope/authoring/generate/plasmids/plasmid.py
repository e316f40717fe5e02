"""A plasmid: features around a generated sequence, and the restriction sites that Biopython finds in it."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from Bio import Restriction
from Bio.Seq import Seq
from numpy.random import Generator

from vialscope.authoring.generate.plasmids.parts import (
    BACTERIAL_MARKERS,
    BACTERIAL_ORIGINS,
    HOSTS,
    Part,
    Role,
)
from vialscope.authoring.generate.sampling import between, pick, pick_several

# As shares of the circle, so that what the eye must tell apart is 10 and 7 pixels apart at any length.
SITE_TO_FEATURE_END = 0.006
SITE_TO_SITE = 0.0042
_CLONING_REGION = 0.036


@dataclass(frozen=True)
class Feature:
    name: str
    role: Role
    start: int  # bases that come before it
    length: int  # may run on past the last base
    clockwise: bool


@dataclass(frozen=True)
class Site:
    enzyme: str
    position: int  # the last base before the cut in the top strand


@dataclass(frozen=True)
class Fragment:
    start: int
    length: int


@dataclass(frozen=True)
class Vector:
    """The features alone, in order of their starts."""

    name: str
    length: int
    features: tuple[Feature, ...]
    insert: Feature

    def covers(self, stretch: Feature | Fragment, position: int) -> bool:
        return (position - stretch.start) % self.length < stretch.length

    def holds_whole(self, fragment: Fragment, feature: Feature) -> bool:
        return (feature.start - fragment.start) % self.length + feature.length <= fragment.length

    def overlaps(self, fragment: Fragment, feature: Feature) -> bool:
        return self.covers(fragment, feature.start) or self.covers(feature, fragment.start)

    def apart(self, first: int, second: int) -> float:
        """The shorter way round, as a share of the circle."""
        return min((first - second) % self.length, (second - first) % self.length) / self.length

    def has_room(self, position: int, sites: Iterable[Site]) -> bool:
        """Whether a site here would be clear of the others, and plainly inside or outside each feature."""
        ends = [end for feature in self.features for end in (feature.start, feature.start + feature.length)]
        return (
            20 < position < self.length - 20
            and all(self.apart(position, end) >= SITE_TO_FEATURE_END for end in ends)
            and all(self.apart(position, site.position) >= SITE_TO_SITE for site in sites)
        )


@dataclass(frozen=True)
class Plasmid:
    vector: Vector
    sequence: str
    sites: tuple[Site, ...]  # every site of each enzyme shown, in order

    def digest(self, enzymes: Iterable[str]) -> list[Fragment]:
        chosen = tuple(enzymes)
        cuts = [site.position for site in self.sites if site.enzyme in chosen]
        return [
            Fragment(start, end - start) for start, end in pairwise([*cuts, cuts[0] + self.vector.length])
        ]

    @property
    def enzymes(self) -> list[str]:
        return sorted({site.enzyme for site in self.sites})


def sample_vector(rng: Generator, extra_cassettes: int) -> Vector:
    host = pick(rng, HOSTS)
    # A made-up name, so that the length can't be known from memory.
    gene = f"{pick(rng, ('orf', 'ORF', 'cds'))}{between(rng, 12, 980)}"
    insert = Part(gene, "coding sequence", 3 * between(rng, 150, 700))
    others = [(pick(rng, BACTERIAL_ORIGINS),), pick(rng, BACTERIAL_MARKERS)]
    others += [pick(rng, alternatives) for alternatives in host.cassettes[:extra_cassettes]]
    cassettes = [
        (pick(rng, host.promoters), insert, host.terminator),
        *pick_several(rng, others, len(others)),
    ]
    cloning_region = round(_CLONING_REGION * 1.5 * sum(part.length for parts in cassettes for part in parts))

    placed: list[tuple[Part, int, bool]] = []
    length = 0
    for cassette in cassettes:
        clockwise = rng.random() < 0.5
        for part in cassette if clockwise else cassette[::-1]:
            flank = cloning_region if part is insert else 0
            placed.append((part, length + flank, clockwise))
            length += part.length + 2 * flank + between(rng, 25, 45)
        length += between(rng, 90, 320)
    turn = between(rng, 0, length - 1)
    features = [
        Feature(part.name, part.role, (start + turn) % length, part.length, clockwise)
        for part, start, clockwise in placed
    ]
    features.sort(key=lambda feature: feature.start)
    name = f"p{''.join(pick_several(rng, 'ABCDEGHJKLMNRSTW', 2))}{between(rng, 10, 499)}"
    return Vector(name, length, tuple(features), next(each for each in features if each.name == gene))


def with_sequence(rng: Generator, vector: Vector, wanted: list[Site]) -> Plasmid:
    """Make a sequence that has these sites and no others for their enzymes, and map it."""
    enzymes = {site.enzyme: getattr(Restriction, site.enzyme) for site in wanted}
    bases = np.frombuffer(b"ACGT", np.uint8)
    sequence = bytearray(rng.choice(bases, vector.length).tobytes())
    while True:
        for site in wanted:
            enzyme = enzymes[site.enzyme]
            start = site.position - enzyme.fst5
            sequence[start : start + enzyme.size] = enzyme.site.encode()
        circle = Seq(bytes(sequence))
        found = [
            Site(name, (first_base_after - 1) % vector.length)
            for name, enzyme in enzymes.items()
            for first_base_after in enzyme.search(circle, linear=False)
        ]
        by_chance = [site for site in found if site not in wanted]
        if not by_chance:
            return Plasmid(vector, sequence.decode(), tuple(sorted(found, key=lambda site: site.position)))
        for site in by_chance:
            for offset in range(-3, 3):
                sequence[(site.position + offset) % vector.length] = rng.choice(bases)
