"""Agarose gel questions: a plasmid's size from its digest, and a colony PCR screen."""

from itertools import pairwise

from numpy.random import Generator

from vialscope.authoring.generate.blots.drawing import Gel, Ladder
from vialscope.authoring.generate.blots.lanes import Band, Lane
from vialscope.authoring.generate.kind import Difficulty, Problem
from vialscope.authoring.generate.sampling import (
    between,
    log_uniform,
    new_seed,
    pick,
    pick_several,
    within_percent,
)

_KILOBASE_LADDER = Ladder("kb", (10, 8, 6, 5, 4, 3, 2, 1.5, 1, 0.5), stronger=(3,))
_PCR_LADDER = Ladder("bp", (3000, 2000, 1500, 1000, 700, 500, 400, 300, 200, 100), stronger=(1000, 500))


def _digest(rng: Generator, fragment_count: int) -> tuple[Band, ...]:
    """Fragments within the ladder, and too different to run as one band. Stain follows their mass."""
    sizes = [log_uniform(rng, 0.55, 3.2 if fragment_count == 2 else 1.6)]
    for remaining in range(fragment_count - 1, 0, -1):
        sizes.append(log_uniform(rng, sizes[-1] * 1.25, min(9 / 1.25 ** (remaining - 1), sizes[-1] * 3.5)))
    return tuple(Band(round(size, 2), 0.95 * size / sizes[-1]) for size in sizes)


def sample_plasmid_size(rng: Generator, difficulty: Difficulty) -> Problem[Gel]:
    lane_count, fragment_count = {"easy": (3, 2), "medium": (5, 3), "hard": (7, 4)}[difficulty]
    asked = between(rng, 0, lane_count - 1)
    # Left to chance, totals would crowd the middle of their range, and one guess would often do.
    wanted = log_uniform(rng, 2.4 + 0.4 * fragment_count, 6 + 3 * fragment_count)
    digests = [_digest(rng, between(rng, 2, fragment_count)) for _ in range(lane_count)]
    candidates = [_digest(rng, fragment_count) for _ in range(25)]
    digests[asked] = min(candidates, key=lambda bands: abs(sum(band.size for band in bands) - wanted))
    total = round(sum(band.size for band in digests[asked]), 1)
    question = (
        "Each numbered lane holds a different circular plasmid, digested to completion. M is the ladder. No "
        f"fragments run together or off the gel. How large is the plasmid in lane {asked + 1}? "
        "Answer with one number in kb, to within 10%."
    )
    lanes = tuple(Lane(str(index + 1), bands) for index, bands in enumerate(digests))
    gel = Gel(_KILOBASE_LADDER, lanes, difficulty, new_seed(rng))
    return Problem(gel, question, f"{total:g}", within_percent(total, 10))


def sample_colony_screen(rng: Generator, difficulty: Difficulty) -> Problem[Gel]:
    count = {"easy": 6, "medium": 9, "hard": 12}[difficulty]
    while True:
        empty, insert = 10 * between(rng, 18, 40), 10 * between(rng, 35, 110)
        products = (empty, insert, empty + insert, empty + 2 * insert)
        if all(larger / smaller >= 1.3 for smaller, larger in pairwise(products)):
            break
    order = pick_several(rng, range(count), count)
    right = order[: between(rng, 2, count // 2)]
    # A truncated insert gives a product the size of the insert alone, which is the tempting mistake.
    wrong = [empty, insert, empty + 2 * insert] if difficulty != "easy" else [empty, insert]
    product_of = dict(zip(order, [empty + insert] * len(right) + wrong, strict=False))
    lanes = []
    for lane in range(count):
        size = product_of.get(lane, pick(rng, [*wrong, None]))
        primer_dimer = Band(85, rng.uniform(0.08, 0.3), diffusion=3)
        bands = (primer_dimer, Band(size, rng.uniform(0.35, 1))) if size else (primer_dimer,)
        lanes.append(Lane(str(lane + 1), bands))
    question = (
        f"Colonies were screened by PCR with primers that flank the cloning site. The empty vector gives a "
        f"{empty} bp product, and the insert is {insert} bp long. M is the ladder. Which lanes show a clone "
        "with exactly one whole insert? Answer with their numbers, separated by commas."
    )
    answer = ", ".join(str(lane + 1) for lane in sorted(right))
    return Problem(Gel(_PCR_LADDER, tuple(lanes), difficulty, new_seed(rng)), question, answer)
