import itertools
import math

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.inter_rater import cohens_kappa as reference_kappa
from statsmodels.stats.power import TTestPower
from statsmodels.stats.proportion import proportion_confint

from vialscope.analysis import statistics as ours


@pytest.mark.parametrize("freedom", [1, 1.4, 2, 7.5, 160, 9999])
def test_the_t_distribution_is_scipys(freedom):
    assert ours.t_critical(0.025, freedom) == pytest.approx(stats.t.isf(0.025, freedom), rel=1e-4)
    for t in (0, 0.3, 2, 8):
        assert ours.t_tail(t, freedom) == pytest.approx(stats.t.sf(t, freedom), rel=1e-4)


def test_the_clustered_error_is_statsmodels():
    random = np.random.default_rng(1)
    clusters = np.repeat(np.arange(30), 4)
    values = random.random(30)[clusters] + random.random(120)
    fit = sm.OLS(values, np.ones(120)).fit(cov_type="cluster", cov_kwds={"groups": clusters})
    estimate = ours.clustered_mean(values, clusters)
    assert (estimate.mean, estimate.standard_error, estimate.clusters) == pytest.approx(
        (fit.params[0], fit.bse[0], 30)
    )


def test_independent_tasks_get_the_paired_t_test():
    random = np.random.default_rng(2)
    helped, direct = random.binomial(3, 0.42, 161) / 3, random.binomial(3, 0.35, 161) / 3
    expected = stats.ttest_rel(helped, direct)
    test = ours.paired_test(helped - direct, range(161))
    assert test.p_value == pytest.approx(expected.pvalue)
    assert test.ci95 == pytest.approx(tuple(expected.confidence_interval()))
    effect = TTestPower().solve_power(nobs=161, alpha=0.05, power=0.8)
    assert test.detectable == pytest.approx(effect * np.std(helped - direct, ddof=1), rel=0.005)


def test_one_rollout_of_independent_tasks_gets_wilsons_interval():
    interval = ours.accuracy_interval([1] * 120 + [0] * 380, range(500), 500)
    assert interval == pytest.approx(proportion_confint(120, 500, method="wilson"), abs=3e-4)


def test_all_right_or_all_wrong_gets_the_exact_interval():
    assert ours.accuracy_interval([0] * 12, range(12), 36) == pytest.approx(
        proportion_confint(0, 12, method="beta")
    )
    assert ours.accuracy_interval([1] * 12, range(12), 36) == pytest.approx(
        proportion_confint(12, 12, method="beta")
    )


def test_tasks_that_all_score_alike_are_worth_no_more_than_their_attempts():
    interval = ours.accuracy_interval([1 / 3] * 200, range(200), 600)
    assert interval == pytest.approx(proportion_confint(200, 600, method="wilson"), abs=3e-4)


@pytest.mark.parametrize("tasks", [3, 5, 6, 12])
def test_a_clean_sweep_gets_the_sign_test(tasks):
    test = ours.paired_test([1] * tasks, range(tasks))
    assert test.p_value == pytest.approx(stats.binomtest(tasks, tasks).pvalue)
    assert (test.ci95[0] > 0) == (tasks >= 6)
    assert (test.detectable is not None) == (tasks >= 6)


def test_no_difference_on_a_few_tasks_is_not_proof_of_none():
    test = ours.paired_test([0] * 12, range(12))
    assert (*test.ci95, test.p_value) == pytest.approx((-0.265, 0.265, 1), abs=1e-3)


def test_a_steady_gain_across_a_few_large_clusters_is_found():
    differences = np.random.default_rng(5).binomial(1, 0.2, 2000)
    test = ours.paired_test(differences, np.repeat(np.arange(10), 200))
    assert test.p_value == pytest.approx(stats.ttest_1samp(differences.reshape(10, 200).mean(1), 0).pvalue)


def test_one_cluster_says_nothing_of_others():
    assert ours.accuracy_interval([1, 0, 1], [7, 7, 7], 9) == (0, 1)
    assert ours.paired_test([1, 1, 1], [7, 7, 7]) == ours.Effect(
        delta=1, ci95=(-1, 1), p_value=1, detectable=None
    )


def test_the_p_value_and_the_interval_agree():
    random = np.random.default_rng(3)
    for _ in range(300):
        tasks = random.integers(3, 30)
        test = ours.paired_test(random.integers(-1, 4, tasks) / 3, random.integers(0, tasks, tasks))
        assert (test.p_value < 0.05) == (test.ci95[0] > 0 or test.ci95[1] < 0)


def test_the_rerun_interval_is_the_bootstrap_of_each_tasks_rollouts_widened():
    random = np.random.default_rng(4)
    right = random.binomial(3, random.beta(0.6, 1, 161))
    rollouts = np.arange(3) < right[:, None]
    picks = random.integers(0, 3, (4000, 161, 3))
    plain = np.quantile(rollouts[np.arange(161)[:, None], picks].mean((1, 2)), [0.025, 0.975])
    widened = rollouts.mean() + (plain - rollouts.mean()) * math.sqrt(3 / 2)
    counts = [(int(each), 3) for each in right]
    assert ours.rerun_interval(counts, 0) == pytest.approx(widened, abs=0.003)
    assert ours.rerun_interval(counts, 0) == ours.rerun_interval(counts[::-1], 0)
    assert ours.rerun_interval([(1, 1), (0, 1)], 0) is None


def test_pass_rates_are_the_share_of_all_subsets():
    for scored, right, k in itertools.product(range(1, 6), range(6), range(1, 6)):
        if right <= scored >= k:
            subsets = list(itertools.combinations([n < right for n in range(scored)], k))
            assert ours.pass_any(right, scored, k) == pytest.approx(np.mean([any(each) for each in subsets]))
            assert ours.pass_all(right, scored, k) == pytest.approx(np.mean([all(each) for each in subsets]))


def test_kappa_is_statsmodels():
    pairs = [(True, True)] * 20 + [(True, False)] * 5 + [(False, True)] * 10 + [(False, False)] * 15
    assert (
        ours.cohens_kappa(pairs)
        == pytest.approx(reference_kappa([[20, 5], [10, 15]]).kappa)
        == pytest.approx(0.4)
    )
    assert ours.cohens_kappa([(True, True)] * 4) is None
