"""Western blot questions: which band is real, how lanes rank, and what a loading control changes."""

import numpy as np
from numpy.random import Generator

from vialscope.authoring.generate.blots.drawing import Gel, Ladder, Strip, Strips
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

LADDERS = (
    Ladder("kDa", (250, 150, 100, 75, 50, 37, 25, 20, 15), stronger=(75, 25)),
    Ladder("kDa", (250, 130, 100, 70, 55, 35, 25, 15), stronger=(70, 25)),
)
_TARGETS = (("p53", 53), ("Cyclin B1", 58), ("HIF-1α", 120), ("p21", 21), ("c-Myc", 62), ("Bcl-2", 26))
_CONTROLS = (("GAPDH", 36), ("β-actin", 42), ("α-tubulin", 50), ("Vinculin", 124))
_VISIBLE_STEP = 1.6  # the least ratio between two amounts that a question tells apart
_LANE_COUNT = {"easy": 6, "medium": 7, "hard": 9}


def _band_sizes(rng: Generator, count: int, step: float) -> list[int]:
    sizes: list[int] = []
    while len(sizes) < count:
        size = round(log_uniform(rng, 18, 200))
        if all(max(size / other, other / size) >= step for other in sizes):
            sizes.append(size)
    return sizes


def sample_band_size(rng: Generator, difficulty: Difficulty) -> Problem[Gel]:
    target, *others = _band_sizes(rng, {"easy": 2, "medium": 4, "hard": 5}[difficulty], 1.3)
    if difficulty == "hard":
        labels, remaining = ["Mock", "siCtrl", "si-1", "si-2", "si-3"], 0.16
        setup = "Cells were mock-transfected, or given a control siRNA or one of three siRNAs against a gene."
    else:
        labels, remaining = pick_several(rng, ["WT", "KO"] * (2 if difficulty == "easy" else 3), 6), 0.0
        setup = "These lysates are from wild-type (WT) cells and from cells with one gene knocked out (KO)."
    strength = rng.uniform(0.5, 0.9)
    unspecific = [(size, rng.uniform(0.25, 0.95)) for size in others]
    lanes = []
    for label in labels:
        load = rng.uniform(0.75, 1)
        bands = [Band(size, amount * load * rng.uniform(0.9, 1)) for size, amount in unspecific]
        expressed = 1 if label in ("WT", "Mock", "siCtrl") else remaining * rng.uniform(0.6, 1.3)
        if expressed:
            bands.append(Band(target, strength * load * expressed))
        lanes.append(Lane(label, tuple(bands)))
    question = (
        f"{setup} The antibody against the gene's product also binds other proteins. M is the ladder. "
        "What is the apparent molecular weight of the gene's product? "
        "Answer with one number in kDa, to within 10%."
    )
    blot = Gel(pick(rng, LADDERS), tuple(lanes), difficulty, new_seed(rng))
    return Problem(blot, question, str(target), within_percent(target, 10))


def sample_lane_ranking(rng: Generator, difficulty: Difficulty) -> Problem[Gel]:
    ranked_count, band_count = {"easy": (3, 2), "medium": (4, 3), "hard": (5, 3)}[difficulty]
    labels = [str(lane + 1) for lane in range(_LANE_COUNT[difficulty])]
    ranked = pick_several(rng, labels, ranked_count)
    sizes = _band_sizes(rng, band_count, 1.5)
    amounts = {(label, size): log_uniform(rng, 0.14, 0.95) for label in labels for size in sizes}
    amount = rng.uniform(0.9, 1)
    for label in ranked:
        amounts[label, sizes[0]] = amount
        amount /= _VISIBLE_STEP * rng.uniform(1, 1.05) * {"easy": 1.35, "medium": 1.1, "hard": 1}[difficulty]
    lanes = tuple(Lane(label, tuple(Band(size, amounts[label, size]) for size in sizes)) for label in labels)
    question = (
        f"M is the ladder of this Western blot. Rank lanes {', '.join(sorted(ranked))} by the intensity of "
        f"the band at about {sizes[0]} kDa, strongest first. Answer with the lane numbers joined by ' > '."
    )
    return Problem(Gel(pick(rng, LADDERS), lanes, difficulty, new_seed(rng)), question, " > ".join(ranked))


def _strips(rng: Generator, target: np.ndarray, control: np.ndarray, difficulty: Difficulty) -> Strips:
    """Each strip is exposed until its strongest band is nearly full."""
    target_strip, control_strip = (
        Strip(*pick(rng, proteins), tuple((amounts / amounts.max() * 0.95).tolist()))
        for proteins, amounts in ((_TARGETS, target), (_CONTROLS, control))
    )
    return Strips(target_strip, control_strip, difficulty, new_seed(rng))


def sample_normalised_peak(rng: Generator, difficulty: Difficulty) -> Problem[Strips]:
    count = _LANE_COUNT[difficulty]
    winner, darkest, least_loaded = pick_several(rng, range(count), 3)
    lead = _VISIBLE_STEP * {"easy": 1.3, "medium": 1.15, "hard": 1}[difficulty]
    control, ratio = rng.uniform(0.45, 1, count), rng.uniform(0.35, 1, count)
    # Two decoys, so that neither strip gives the answer alone; now and then the winner is also the darkest.
    control[[winner, darkest, least_loaded]] = rng.uniform(0.33, 0.52), 1, rng.uniform(0.25, 0.4)
    ratio[[winner, darkest, least_loaded]] = lead, rng.uniform(0.92, 1), rng.uniform(0.55, 0.9)
    strips = _strips(rng, ratio * control, control, difficulty)
    question = (
        f"Which lane has the most {strips.target.protein} once it is normalised to the loading control, "
        f"{strips.control.protein}? Answer with the lane's number."
    )
    return Problem(strips, question, str(winner + 1))


def sample_fold_change(rng: Generator, difficulty: Difficulty) -> Problem[Strips]:
    count = _LANE_COUNT[difficulty] - 2
    lane = between(rng, 1, count - 1)
    while True:
        fold = float(f"{log_uniform(rng, 0.2, 6):.2g}")
        load = rng.uniform(1.5, 2.2) ** pick(rng, [-1, 1])  # enough to make the raw ratio a wrong answer
        if 1 / 5 <= fold * load <= 5:  # both bands stand well above the background
            break
    control, target = rng.uniform(0.7, 1.4, count), rng.uniform(0.3, 1, count) * max(1, fold * load)
    control[[0, lane]], target[[0, lane]] = (1, load), (1, fold * load)
    strips = _strips(rng, target, control, difficulty)
    question = (
        "In this unsaturated Western blot, a band's darkness above background, summed over the band, is "
        f"proportional to its protein. After normalising to {strips.control.protein}, what is the level of "
        f"{strips.target.protein} in lane {lane + 1} relative to lane 1, which is set to 1? "
        "Answer with one number, to within 20%."
    )
    return Problem(strips, question, f"{fold:g}", within_percent(fold, 20))
