"""An immunophenotyping panel, gated step by step, and the yield of one subset."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from vialscope.authoring.generate.flow.events import (
    THRESHOLD,
    TOP_OF_SCALE,
    DotPlot,
    Gate,
    PlotGrid,
    Values,
    fluorescence,
    quadrants,
    rectangle_gate,
)
from vialscope.authoring.generate.kind import Difficulty, Problem
from vialscope.authoring.generate.sampling import between, pick, within_percent

_EVENTS = 14_000
_ALL = "All events"
_NEGATIVE, _POSITIVE = (-500, THRESHOLD * 0.8), (THRESHOLD * 1.5, 55_000)
_LYMPHOCYTES = Gate(
    "Lymphocytes",
    ((52e3, 12e3), (112e3, 12e3), (132e3, 34e3), (124e3, 62e3), (80e3, 64e3), (52e3, 38e3)),
    (0.98, 0.03),
)
_SINGLETS = Gate("Singlets", ((46e3, 32e3), (140e3, 108e3), (130e3, 130e3), (42e3, 50e3)), (0.2, 0.66))
_LIVE = rectangle_gate("Live", (45e3, 140e3), _NEGATIVE, (0.68, 0.25))


@dataclass(frozen=True)
class GatingStep:
    parent: str
    x: str
    y: str
    gates: tuple[Gate, ...]


def _steps(difficulty: Difficulty, memory_parent: str) -> list[GatingStep]:
    def either(x_name: str, y_name: str) -> tuple[Gate, ...]:
        x_gate = rectangle_gate(x_name, _POSITIVE, _NEGATIVE, (0.98, 0.02))
        return x_gate, rectangle_gate(y_name, _NEGATIVE, _POSITIVE, (0.02, 0.99))

    steps = [GatingStep(_ALL, "FSC-A", "SSC-A", (_LYMPHOCYTES,))]
    if difficulty == "hard":
        steps.append(GatingStep("Lymphocytes", "FSC-A", "FSC-H", (_SINGLETS,)))
    if difficulty != "easy":
        steps.append(GatingStep(steps[-1].gates[0].name, "FSC-A", "Viability dye", (_LIVE,)))
    steps.append(GatingStep(steps[-1].gates[0].name, "CD3 FITC", "CD19 PE", either("T cells", "B cells")))
    steps.append(GatingStep("T cells", "CD4 BV421", "CD8 APC", either("CD4 T cells", "CD8 T cells")))
    if difficulty == "hard":
        subsets = quadrants(("TCM", "Naive", "TEMRA", "TEM"))
        steps.append(GatingStep(memory_parent, "CD45RA BV605", "CCR7 PE-Cy7", subsets))
    return steps


def _blood(rng: Generator) -> dict[str, Values]:
    """Mononuclear cells with debris, doublets and dead cells among them."""

    def classes(*weights: float) -> np.ndarray:
        varied = np.array(weights) * rng.uniform(0.6, 1.4, len(weights))
        return rng.choice(len(weights), _EVENTS, p=varied / varied.sum())

    def stain(positive: np.ndarray) -> Values:
        # A few cells of any real sample stain between the two populations.
        share = np.where(rng.random(_EVENTS) < 0.04, 10 ** rng.uniform(-2, -0.3, _EVENTS), positive)
        return fluorescence(rng, share * rng.uniform(7e3, 1.8e4), noise=rng.uniform(110, 190))

    shape = classes(62, 20, 14)  # lymphocytes, monocytes, debris
    wobble = rng.standard_normal((3, _EVENTS))
    forward = np.array([88e3, 155e3, 20e3])[shape] * np.exp(np.array([0.14, 0.13, 0.4])[shape] * wobble[0])
    side = np.array([33e3, 112e3, 14e3])[shape] * np.exp(0.1 * wobble[0] + 0.22 * wobble[1])
    doublet = classes(93, 7) == 1
    lineage = np.where(shape == 0, classes(65, 17, 18), 2)  # T cells, B cells, others
    subset = np.where(lineage == 0, classes(58, 34, 8), 2)  # CD4, CD8, neither
    memory = np.where(subset == 0, classes(30, 40, 6, 22), classes(12, 36, 24, 28))  # in quadrant order
    return {
        "FSC-A": np.minimum(forward, TOP_OF_SCALE - 1),
        "SSC-A": np.minimum(side, TOP_OF_SCALE - 1),
        "FSC-H": forward * np.where(doublet, 0.6, 0.9) * (1 + 0.03 * wobble[2]),
        "Viability dye": stain(classes(85, 15) == 1),
        "CD3 FITC": stain(lineage == 0),
        "CD19 PE": stain(lineage == 1),
        "CD4 BV421": stain(subset == 0),
        "CD8 APC": stain(subset == 1),
        "CD45RA BV605": stain((memory == 1) | (memory == 2)),
        "CCR7 PE-Cy7": stain(memory <= 1),
    }


def sample_yield(rng: Generator, difficulty: Difficulty) -> Problem[PlotGrid]:
    channels = _blood(rng)
    steps = _steps(difficulty, pick(rng, ["CD4 T cells", "CD8 T cells"]))
    members = {_ALL: np.arange(_EVENTS)}
    plots = []
    for step in steps:
        parent = members[step.parent]
        x, y = channels[step.x][parent], channels[step.y][parent]
        plots.append(DotPlot(step.parent, step.x, step.y, x, y, step.gates))
        members |= {gate.name: parent[gate.holds(x, y)] for gate in step.gates}
    target = pick(rng, steps[-1].gates).name
    total = between(rng, 4, 90) * 100_000
    expected = round(total * len(members[target]) / _EVENTS)
    question = (
        "Each plot is titled with the population that it shows, and each gate gives its percentage of that "
        f"plot. The rest of the sample, {total:,} events in all, is sorted with these gates and no losses. "
        f'How many events does the gate "{target}" collect? Answer with one number, to within 2%.'
    )
    layout = PlotGrid(tuple(plots), columns=2 if len(plots) == 4 else 3, contours=False)
    return Problem(layout, question, str(expected), within_percent(expected, 2))
