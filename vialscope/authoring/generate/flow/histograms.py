"""Questions that are read from the peaks of stacked histograms."""

import numpy as np
from numpy.random import Generator

from vialscope.authoring.generate.flow.events import Histograms, fluorescence
from vialscope.authoring.generate.kind import Difficulty, Problem
from vialscope.authoring.generate.sampling import between, log_uniform, pick, pick_several, within_percent

_EVENTS = 10_000
_SAMPLE_COUNT = {"easy": 2, "medium": 3, "hard": 5}
_MOST_DIVISIONS = 6


def sample_divisions(rng: Generator, difficulty: Difficulty) -> Problem[Histograms]:
    dye = pick(rng, ["CFSE", "CellTrace Violet"])
    undivided = rng.uniform(5e4, 1.1e5)
    spread = {"easy": 0.13, "medium": 0.16, "hard": 0.19}[difficulty]
    samples = {"Unstimulated": fluorescence(rng, np.full(_EVENTS, undivided), spread, noise=25)}
    commonest = {
        f"Culture {n + 1}": between(rng, 1, _MOST_DIVISIONS) for n in range(_SAMPLE_COUNT[difficulty])
    }
    generations = np.arange(_MOST_DIVISIONS + 2)
    for name, mode in commonest.items():
        weights = rng.uniform(0.5, 0.68, len(generations)) * np.exp(-(((generations - mode) / 3.2) ** 2))
        # On hard, the first generations may be too rare to count peaks from, so the control must be used.
        weights = np.maximum(weights, 0 if difficulty == "hard" else 0.12)
        weights *= generations <= mode + between(rng, 1, 3)
        weights[mode] = 1
        divisions = rng.choice(generations, _EVENTS, p=weights / weights.sum())
        samples[name] = fluorescence(rng, undivided / 2.0**divisions, spread, noise=25)
    asked = pick(rng, list(commonest))
    question = (
        f"T cells were labelled with {dye} and cultured. The unstimulated cells have not divided. How many "
        f"times have the cells in the tallest peak of {asked} divided? Answer with a whole number."
    )
    return Problem(Histograms(dye, samples), question, str(commonest[asked]))


def sample_brightness_ratio(rng: Generator, difficulty: Difficulty) -> Problem[Histograms]:
    marker = pick(rng, ["PD-L1", "HER2", "EGFR", "CD44", "CD71"])
    names = [f"Clone {n + 1}" for n in range(_SAMPLE_COUNT[difficulty])]
    brighter, dimmer = pick_several(rng, names, 2)
    ratio = float(f"{log_uniform(rng, 2, 45):.2g}")
    peaks = {name: log_uniform(rng, 1.5e3, 7e4) for name in names}
    peaks[dimmer] = log_uniform(rng, 1.5e3, 7e4 / ratio)
    peaks[brighter] = peaks[dimmer] * ratio
    samples = {"Isotype control": fluorescence(rng, np.full(_EVENTS, 50.0), noise=45)}
    for name, peak in peaks.items():
        negative_share = 0 if difficulty == "easy" else rng.uniform(0.15, 0.7)
        levels = np.where(rng.random(_EVENTS) < negative_share, 50.0, peak)
        samples[name] = fluorescence(rng, levels, spread=0.28, noise=45)
    question = (
        f"Consider only the {marker}-positive cells of each clone. How many times brighter is their peak in "
        f"{brighter} than in {dimmer}? Subtract no background. Answer with one number, to within 25%."
    )
    histograms = Histograms(f"{marker} {pick(rng, ['PE', 'APC', 'BV421'])}", samples)
    return Problem(histograms, question, f"{ratio:g}", within_percent(ratio, 25))
