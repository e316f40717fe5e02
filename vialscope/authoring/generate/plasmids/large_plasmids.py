"""Digests of a large plasmid whose sites must be read from the ruler, some of them blocked by methylation."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from vialscope.authoring.generate.canvas import quarters
from vialscope.authoring.generate.kind import Difficulty, Problem
from vialscope.authoring.generate.plasmids.ring_map import (
    FUNCTIONS,
    SIDE,
    Gene,
    LargePlasmid,
    RestrictionSite,
)
from vialscope.authoring.generate.sampling import between, pick, pick_several

_DAM_SENSITIVE = ("ClaI", "XbaI", "NruI", "BspEI")  # blocked where the site overlaps GATC
_INSENSITIVE = ("EcoRI", "HindIII", "PstI", "BamHI", "SphI", "NcoI")
# In bp, each several pixels: what the eye must tell apart.
_SITE_TO_SITE, _SITE_TO_GENE_END, _FRAGMENT_TO_LIMIT = 520, 130, 80
_EVIDENCE = quarters((40, 20, SIDE - 40, SIDE - 20))


@dataclass(frozen=True)
class _Digest:
    plasmid: LargePlasmid
    cuts: list[int]
    setting: str
    readings: str


def _genes(rng: Generator, length: int) -> tuple[Gene, ...]:
    """In operons: runs of one direction and function."""
    genes: list[Gene] = []
    start = between(rng, 150, 400)
    while True:
        clockwise, function = rng.random() < 0.55, pick(rng, list(FUNCTIONS))
        for _ in range(between(rng, 1, 6)):
            end = start + 3 * int(np.clip(rng.lognormal(5.7, 0.5), 140, 900))
            if end > length - 150:
                return tuple(genes)
            genes.append(Gene(start, end, clockwise, function))
            start = end + between(rng, 130, 280)


def _sites(rng: Generator, enzyme: str, length: int, genes: tuple[Gene, ...]) -> list[RestrictionSite]:
    ends = np.array([(gene.start, gene.end) for gene in genes]).ravel()
    drawn = np.sort(rng.integers(_SITE_TO_SITE // 2, length - _SITE_TO_SITE // 2, between(rng, 70, 100)))
    sites: list[RestrictionSite] = []
    for position in drawn[np.abs(drawn[:, None] - ends).min(axis=1) >= _SITE_TO_GENE_END]:
        if not sites or position - sites[-1].position >= _SITE_TO_SITE:
            sites.append(RestrictionSite(int(position), enzyme in _DAM_SENSITIVE and rng.random() < 0.3))
    return sites


def _digest(rng: Generator) -> _Digest:
    length = between(rng, 170_000, 210_000)
    genes = _genes(rng, length)
    sensitive, others = pick_several(rng, _DAM_SENSITIVE, 2), pick_several(rng, _INSENSITIVE, 4)
    sites = {
        enzyme: _sites(rng, enzyme, length, genes) for enzyme in pick_several(rng, sensitive + others, 6)
    }
    used = pick_several(rng, [sensitive[0], others[0]], 2)
    methylating = rng.random() < 0.7
    cuts = sorted(
        site.position for each in used for site in sites[each] if not (site.methylated and methylating)
    )
    setting = (
        f"This plasmid was prepared from a {'dam-positive' if methylating else 'dam-negative'} strain of E. "
        f"coli, and digested to completion with {used[0]} and {used[1]}. Ticks and circles on an enzyme's "
        "ring mark all its sites, and Dam methylation blocks those drawn as circles."
    )
    readings = f"The plasmid has {length} bp." + "".join(
        f"\n{enzyme} sites: "
        + ", ".join(f"{site.position}{' (circle)' * site.methylated}" for site in sites[enzyme])
        for enzyme in used
    )
    name = f"p{''.join(pick_several(rng, 'ABCDEGHKMNRST', 3))}-{between(rng, 1, 9)}"
    return _Digest(LargePlasmid(name, length, genes, sites), cuts, setting, readings)


def sample_fragments_in_range(rng: Generator, difficulty: Difficulty) -> Problem[LargePlasmid]:
    while True:
        digest = _digest(rng)
        sizes = np.diff([*digest.cuts, digest.cuts[0] + digest.plasmid.length])
        clear = [
            limit for limit in range(700, 5001, 100) if np.abs(sizes - limit).min() >= _FRAGMENT_TO_LIMIT
        ]
        if ranges := [
            (low, high) for low in clear for high in clear if low <= 1600 and high >= 2 * low + 400
        ]:
            break
    # The limits with the most fragments near them, which must be measured and not just glanced at.
    low, high = max(ranges, key=lambda limits: sum((np.abs(sizes - each) < 200).sum() for each in limits))
    question = (
        f"{digest.setting} How many of the fragments are between {low / 1000:g} and {high / 1000:g} kb long? "
        "Answer with a whole number."
    )
    count = int(((low < sizes) & (sizes < high)).sum())
    return Problem(digest.plasmid, question, str(count), None, digest.readings, _EVIDENCE)


def sample_genes_left_whole(rng: Generator, difficulty: Difficulty) -> Problem[LargePlasmid]:
    digest = _digest(rng)
    clockwise = rng.random() < 0.5
    genes = [gene for gene in digest.plasmid.genes if gene.clockwise == clockwise]
    direction = "clockwise" if clockwise else "anticlockwise"
    question = (
        f"{digest.setting} Each arrow is a gene. How many of the genes that are transcribed {direction} are "
        "left whole, with no cut anywhere in them? Answer with a whole number."
    )
    readings = f"{digest.readings}\nGenes that run {direction}: " + ", ".join(
        f"{gene.start}-{gene.end}" for gene in genes
    )
    count = sum(not any(gene.start < cut < gene.end for cut in digest.cuts) for gene in genes)
    return Problem(digest.plasmid, question, str(count), None, readings, _EVIDENCE)
