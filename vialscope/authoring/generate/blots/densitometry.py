"""Quantifying a faint band on a crowded Western blot, once a knockout has shown which band is real."""

from numpy.random import Generator

from vialscope.authoring.generate.blots.drawing import Gel
from vialscope.authoring.generate.blots.lanes import Band, Lane
from vialscope.authoring.generate.blots.western import LADDERS
from vialscope.authoring.generate.kind import Difficulty, Problem
from vialscope.authoring.generate.sampling import (
    between,
    log_uniform,
    new_seed,
    pick,
    pick_several,
    within_percent,
)

_SAMPLES = 16
_LOADING_KDA = 36
_STEP = 1.33  # between neighbouring bands: the background shows between them
_TOLERANCE = 12  # per cent


def sample_fold_change(rng: Generator, difficulty: Difficulty) -> Problem[Gel]:
    smallest = rng.uniform(54, 70)
    target, *others = pick_several(rng, [round(smallest * _STEP**step) for step in range(4)], 4)
    first, second = pick_several(rng, [between(rng, 1, 6), between(rng, 10, _SAMPLES)], 2)
    while True:
        loading, level = rng.uniform(0.35, 0.95, _SAMPLES + 2), rng.uniform(0.25, 0.6, _SAMPLES + 2)
        fold = log_uniform(rng, 0.3, 3.3)
        load_ratio = loading[first + 1] / loading[second + 1]
        level[first + 1] = level[second + 1] * fold * load_ratio
        # Skipping the loading control must give a wrong answer.
        if 0.25 <= level[first + 1] <= 0.7 and not 0.8 < load_ratio < 1.25:
            break
    level[1] = 0
    unspecific = {size: rng.uniform(0.3, 0.8) for size in (*others, between(rng, 19, 25))}
    lanes = []
    for label, load, amount in zip(["WT", "KO", *range(1, _SAMPLES + 1)], loading, level, strict=True):
        bands = [Band(size, load * each * rng.uniform(0.7, 1.25)) for size, each in unspecific.items()]
        bands += [Band(_LOADING_KDA, load), *([Band(target, amount)] if amount else [])]
        lanes.append(Lane(str(label), tuple(sorted(bands, key=lambda band: -band.size))))
    gel = Gel(pick(rng, LADDERS), tuple(lanes), difficulty, new_seed(rng))
    question = (
        f"This Western blot was probed together for GAPDH ({_LOADING_KDA} kDa) and for a kinase, whose "
        "antibody also binds other proteins. KO cells lack the kinase, WT cells have it, and M is the "
        "ladder. A band's protein is proportional to how far its grey levels fall below the local "
        "background, summed over the band. After normalising to GAPDH, what is the level of the kinase in "
        f"lane {first} relative to lane {second}? Answer with one number, to within {_TOLERANCE}%."
    )
    read = (0, 1, first + 1, second + 1)
    readings = "Each band's size, and its summed signal above background in arbitrary units.\n" + "\n".join(
        f"Lane {lanes[lane].label}: "
        + ", ".join(f"{band.size:g} kDa {1000 * band.amount:.0f}" for band in lanes[lane].bands)
        for lane in read
    )
    answer = f"{fold:.3g}"
    evidence = tuple(map(gel.lane_box, read))
    return Problem(gel, question, answer, within_percent(float(answer), _TOLERANCE), readings, evidence)
