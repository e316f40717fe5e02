"""Matching the pulsed-field fingerprints of closely related isolates across a gel that smiles."""

import math

import numpy as np
from numpy.random import Generator

from vialscope.authoring.generate.blots.drawing import Gel, Ladder
from vialscope.authoring.generate.blots.lanes import Band, Lane
from vialscope.authoring.generate.kind import Difficulty, Problem
from vialscope.authoring.generate.sampling import between, new_seed, pick, pick_several

_LADDER = Ladder("kb", (1135, 669, 453, 336, 245, 173, 138, 105, 77, 55, 33, 20), stronger=(336,))
_ISOLATES = 40
_BETWEEN_LADDERS = 8
_BANDS = 12
# In natural logarithms of size. A shifted band moves by about half its thickness, clear of the next.
_LEAST_GAP, _SHIFT = 0.25, 0.05


def _pattern(rng: Generator) -> list[float]:
    slack = math.log(1000 / 24) - _LEAST_GAP * (_BANDS - 1)
    logs = math.log(24) + np.sort(rng.uniform(0, slack, _BANDS)) + _LEAST_GAP * np.arange(_BANDS)
    return [math.exp(log) for log in logs[::-1]]


def _related(rng: Generator, pattern: list[float], changes: int) -> list[float]:
    """Insertions and deletions each move one band."""
    moved = pick_several(rng, range(_BANDS), changes)
    direction = pick(rng, (-1, 1))
    return [size * math.exp(direction * _SHIFT * (band in moved)) for band, size in enumerate(pattern)]


def sample_match(rng: Generator, difficulty: Difficulty) -> Problem[Gel]:
    pattern = _pattern(rng)
    index_case, *others = pick_several(rng, range(1, _ISOLATES + 1), _ISOLATES)
    matching = others[: between(rng, 3, 7)]
    similar = others[: len(matching) + 16]
    stain = np.linspace(0.75, 0.25, _BANDS) * rng.uniform(0.8, 1.2, _BANDS)
    lanes = []
    for isolate in range(1, _ISOLATES + 1):
        changes = 0 if isolate in (index_case, *matching) else 1 if isolate in similar else between(rng, 2, 4)
        amounts = stain * rng.uniform(0.6, 1.1)
        lanes.append(Lane(str(isolate), tuple(map(Band, _related(rng, pattern, changes), amounts))))
        if isolate % _BETWEEN_LADDERS == 0 and isolate < _ISOLATES:
            lanes.append(_LADDER.lane())
    gel = Gel(_LADDER, tuple(lanes), difficulty, new_seed(rng))
    question = (
        "This pulsed-field gel shows digests of isolates from an outbreak. Each M is the same ladder. Two "
        "isolates are indistinguishable if every band has the same size in both; a band that differs does so "
        "by 4% or more, and brightness doesn't matter. Which other isolates are indistinguishable from "
        f"isolate {index_case}? Answer with their numbers, separated by commas."
    )
    readings = "Band sizes in kb.\n" + "\n".join(
        f"Isolate {lane.label}: " + ", ".join(f"{band.size:.1f}" for band in lane.bands)
        for lane in lanes
        if lane.label != "M"
    )
    # The closest other patterns too, or the evidence would be the answer.
    shown = {str(isolate) for isolate in (index_case, *similar[: len(matching) + 5])}
    evidence = tuple(gel.lane_box(place) for place, lane in enumerate(lanes) if lane.label in shown)
    return Problem(gel, question, ", ".join(map(str, sorted(matching))), None, readings, evidence)
