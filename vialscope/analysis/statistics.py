"""Intervals, tests and estimators, on plain arrays. docs/method.md gives the reasons."""

import functools
import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from vialscope.records import Record

Interval = tuple[float, float]

_TAIL = 0.025
_POWER = 0.8
_ROUNDING = 1e-20
_RESAMPLES = 10_000
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(128)


def mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return math.fsum(listed) / len(listed) if listed else None


def t_tail(t: float, freedom: float) -> float:
    """P(T > t) for t ≥ 0. Importing scipy.stats for it would add a second to every run."""

    # With t = √freedom · tan(angle), the density is cos(angle) ** (freedom - 1).
    def area(start: float) -> float:
        half = (math.pi / 2 - start) / 2
        return half * float(_WEIGHTS @ np.cos(start + half * (_NODES + 1)) ** (freedom - 1))

    return area(math.atan(t / math.sqrt(freedom))) / area(0) / 2


@functools.cache
def t_critical(tail: float, freedom: float) -> float:
    low, high = 0.0, 16.0  # one degree of freedom needs 12.7
    for _ in range(45):
        middle = (low + high) / 2
        low, high = (middle, high) if t_tail(middle, freedom) > tail else (low, middle)
    return high


def effective_clusters(clusters: Iterable[Hashable]) -> float:
    """Kish's count: the number of clusters where they are of one size, and fewer where they are not."""
    sizes = Counter(clusters).values()
    return sum(sizes) ** 2 / sum(size**2 for size in sizes) if sizes else 0.0


@dataclass(frozen=True)
class ClusteredMean:
    mean: float
    standard_error: float | None  # None for a single cluster
    clusters: float  # effective
    independent_tasks: float  # what the tasks are worth: between `clusters` and their number

    @property
    def freedom(self) -> float:
        return max(1.0, self.clusters - 1)

    def allowing_for_unseen(self, interval: Interval, least: float, most: float) -> Interval:
        """Widened for a share of extreme tasks that a sample this small could well have missed."""
        unseen = 1 - _TAIL ** (1 / self.independent_tasks)
        low = min(interval[0], self.mean - unseen * (self.mean - least))
        high = max(interval[1], self.mean + unseen * (most - self.mean))
        return max(least, low), min(most, high)


def clustered_mean(values: Sequence[float], clusters: Sequence[int]) -> ClusteredMean:
    """The mean over tasks, with the bias-reduced (CR2) cluster-robust standard error."""
    centre = math.fsum(values) / len(values)
    _, members, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    if len(sizes) == 1:
        return ClusteredMean(centre, None, 1.0, 1.0)
    deviations = np.asarray(values) - centre
    residuals = np.bincount(members, deviations)
    variance = float(np.sum(residuals**2 / (1 - sizes / len(values)))) / len(values) ** 2
    effective = effective_clusters(clusters)
    spread = float(np.sum(deviations**2)) / (len(values) - 1)
    # Where every task is alike, nothing shows that a cluster is worth more than one of them.
    worth = spread / max(variance, spread / len(values)) if spread > _ROUNDING else 0
    # A few clusters often understate how alike their tasks are, so that estimate is trusted only halfway.
    return ClusteredMean(centre, math.sqrt(variance), effective, math.sqrt(effective * max(effective, worth)))


def accuracy_interval(rates: Sequence[float], clusters: Sequence[int], attempts: int) -> Interval:
    """Wilson's interval, at the number of independent trials that the clustered spread is worth."""
    estimate = clustered_mean(rates, clusters)
    if estimate.standard_error is None:
        return 0.0, 1.0
    rate, spread = estimate.mean, estimate.mean * (1 - estimate.mean)
    if not spread:
        return estimate.allowing_for_unseen((rate, rate), 0.0, 1.0)
    # Tasks that all score alike (2 of 3 right, say) have no standard error, which would pass for endless
    # trials and an interval of no width. There can't be more independent trials than attempts.
    trials = spread / max(estimate.standard_error**2, spread / attempts)
    weight = t_critical(_TAIL, estimate.freedom) ** 2 / trials
    centre = (rate + weight / 2) / (1 + weight)
    half = math.sqrt(weight * spread + weight**2 / 4) / (1 + weight)
    return estimate.allowing_for_unseen((centre - half, centre + half), 0.0, 1.0)


def rerun_interval(counts: Sequence[tuple[int, int]], seed: int) -> Interval | None:
    """The bootstrap of each task's own rollouts, from (right, scored) counts, widened by √(k/(k−1))."""
    repeated = Counter(count for count in counts if count[1] > 1)
    if not repeated:
        return None
    random = np.random.default_rng(seed)
    shifts = np.zeros(_RESAMPLES)
    for (right, scored), tasks in sorted(repeated.items()):
        # Tasks with the same counts resample as one binomial.
        drawn = random.binomial(scored * tasks, right / scored, _RESAMPLES) - right * tasks
        shifts += drawn / scored * math.sqrt(scored / (scored - 1))
    if single := len(counts) - repeated.total():
        # One rollout shows no spread of its own, so it borrows the others'.
        spread = sum(c * (n - c) / (n * (n - 1)) * tasks for (c, n), tasks in repeated.items())
        shifts += random.normal(0, math.sqrt(single * spread / repeated.total()), _RESAMPLES)
    accuracy = math.fsum(right / scored for right, scored in counts) / len(counts)
    low, high = np.clip(accuracy + np.quantile(shifts, [_TAIL, 1 - _TAIL]) / len(counts), 0, 1)
    return float(low), float(high)


def one_rollout_interval(counts: Sequence[tuple[int, int]]) -> Interval | None:
    """The VIALS paper's: the accuracy of one rollout drawn from each task. Its bootstrap has this limit."""
    if all(scored == 1 for _, scored in counts):
        return None
    chances = np.ones(1)  # of each number of right tasks, among those whose rollouts differ
    for right, scored in counts:
        if 0 < right < scored:
            chances = np.convolve(chances, [1 - right / scored, right / scored])
    always_right = sum(right == scored for right, scored in counts)
    low, high = (always_right + np.searchsorted(np.cumsum(chances), [_TAIL, 1 - _TAIL])) / len(counts)
    return float(low), float(high)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted for their number, in the order given."""
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[index])
        adjusted[index] = min(1.0, highest)
    return adjusted


class Effect(Record):
    """A difference in accuracy, or a share of the tasks."""

    delta: float
    ci95: Interval
    p_value: float | None  # None for a share, which is not tested against zero
    detectable: float | None = Field(default=None, exclude=True)  # None where no difference could be detected


def paired_test(differences: Sequence[float], clusters: Sequence[int]) -> Effect:
    """The clustered paired t-test, made no surer than so few tasks allow. It agrees with its interval."""
    estimate = clustered_mean(differences, clusters)
    delta, error, freedom = estimate.mean, estimate.standard_error, estimate.freedom
    if error is None:
        return Effect(delta=delta, ci95=(-1.0, 1.0), p_value=1.0)
    critical = t_critical(_TAIL, freedom)
    interval = estimate.allowing_for_unseen((delta - critical * error, delta + critical * error), -1.0, 1.0)
    by_t = 2 * t_tail(abs(delta) / error, freedom) if error else 0.0
    # The level at which the allowance for unseen tasks reaches zero; for a clean sweep, the sign test.
    by_unseen = 2 * (1 + abs(delta)) ** -estimate.independent_tasks
    detectable = max(
        (critical + t_critical(1 - _POWER, freedom)) * error, _TAIL ** (-1 / estimate.independent_tasks) - 1
    )
    p_value = min(1.0, max(by_t, by_unseen))
    return Effect(
        delta=delta, ci95=interval, p_value=p_value, detectable=detectable if detectable <= 1 else None
    )


def pass_any(right: int, scored: int, k: int) -> float:
    """The unbiased estimate that at least one of k rollouts is right."""
    return 1 - pass_all(scored - right, scored, k)


def pass_all(right: int, scored: int, k: int) -> float:
    return math.comb(right, k) / math.comb(scored, k)


def cohens_kappa(pairs: Sequence[tuple[bool, bool]]) -> float | None:
    """None where both raters gave one and the same verdict throughout, so that chance explains it all."""
    first, second = (sum(side) / len(pairs) for side in zip(*pairs, strict=True))
    by_chance = first * second + (1 - first) * (1 - second)
    observed = sum(one == other for one, other in pairs) / len(pairs)
    return None if by_chance == 1 else (observed - by_chance) / (1 - by_chance)
