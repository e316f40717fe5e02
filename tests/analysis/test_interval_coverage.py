"""How often the intervals hold the truth, in seeded simulations. `pytest -s` prints the figures."""

import numpy as np
import pytest

from vialscope.analysis.statistics import accuracy_interval, paired_test, rerun_interval

TRIALS = 1000
LEAST = 0.93  # three standard errors under 95%, at this many trials

# Name: the clusters' sizes, rollouts, true accuracy, and the most coverage that isn't plain waste.
DESIGNS = {
    "161 tasks, 3 rollouts": ([1] * 161, 3, 0.27, 0.975),
    "161 tasks, 1 rollout, 5% right": ([1] * 161, 1, 0.05, 1),
    "12 tasks, 3 rollouts": ([1] * 12, 3, 0.5, 1),
    "40 images of 5 tasks": ([5] * 40, 3, 0.4, 0.975),
    "12 images of 1 to 20 tasks": ([1, 1, 2, 2, 3, 3, 4, 5, 6, 8, 12, 20], 3, 0.4, 1),
}


def chances(random, clusters, accuracy):
    """Most images are nearly always right or nearly always wrong, and their tasks with them."""
    return random.beta(accuracy, 1 - accuracy, clusters.max() + 1)[clusters]


@pytest.mark.parametrize("design", DESIGNS)
def test_ci95_covers_the_accuracy_and_the_difference(design):
    sizes, k, accuracy, most = DESIGNS[design]
    clusters = np.repeat(np.arange(len(sizes)), sizes)
    random = np.random.default_rng(0)
    covered = np.zeros(3)
    for _ in range(TRIALS):
        direct = chances(random, clusters, accuracy)
        helped = direct + (1 - direct) * chances(random, clusters, 0.25)
        rates, again, better = (random.binomial(k, each) / k for each in (direct, direct, helped))
        low, high = accuracy_interval(rates.tolist(), clusters.tolist(), k * len(clusters))
        least, greatest = paired_test((better - rates).tolist(), clusters.tolist()).ci95
        false_alarm = paired_test((again - rates).tolist(), clusters.tolist()).p_value < 0.05
        covered += [low <= accuracy <= high, least <= (1 - accuracy) * 0.25 <= greatest, false_alarm]
    of_accuracy, of_difference, false_alarms = covered / TRIALS
    print(f"\n{design}: accuracy {of_accuracy:.1%}, difference {of_difference:.1%}, p<.05 {false_alarms:.1%}")
    assert LEAST <= of_accuracy <= most
    assert LEAST <= of_difference <= most
    assert false_alarms <= 1 - LEAST


def test_ignoring_shared_images_would_not_cover():
    clusters = np.repeat(np.arange(40), 5)
    random = np.random.default_rng(0)
    rates = (random.binomial(3, chances(random, clusters, 0.4)) / 3 for _ in range(300))
    intervals = [accuracy_interval(each.tolist(), range(200), 600) for each in rates]
    assert np.mean([low <= 0.4 <= high for low, high in intervals]) < 0.8


@pytest.mark.parametrize("rollouts", [[3], [1, 2, 3]], ids=["3 rollouts", "1 to 3 rollouts"])
def test_ci95_rerun_covers_the_accuracy_on_these_tasks(rollouts):
    random = np.random.default_rng(0)
    chance, scored = random.beta(0.4, 1, 161), np.resize(rollouts, 161)
    intervals = [
        rerun_interval(
            list(zip(random.binomial(scored, chance).tolist(), scored.tolist(), strict=True)), seed
        )
        for seed in range(500)
    ]
    coverage = np.mean([low <= chance.mean() <= high for low, high in intervals])
    print(f"\nci95_rerun, {rollouts}: {coverage:.1%}")
    assert 0.92 <= coverage <= 0.98
