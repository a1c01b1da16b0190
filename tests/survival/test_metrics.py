import tracemalloc

import numpy as np
import pytest
from lifelines.utils import concordance_index
from sksurv import metrics as reference
from sksurv.util import Surv

from sklearn_fuzzy._base import survival_metrics as metrics
from sklearn_fuzzy.exceptions import InputError


def make_follow_up(seed, sample_count=90):
    """Simulate tied times, times of 0 and tied risks."""
    rng = np.random.default_rng(seed)
    risk = np.round(rng.normal(size=sample_count), 1)
    time = np.round(rng.exponential(5 * np.exp(-risk)))
    event = (rng.random(sample_count) < 0.7) & (time < time.max())
    return event, time, risk


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("horizon", [3.0, 6.5])
def test_metrics_equal_scikit_survival(seed, horizon):
    event, time, risk = make_follow_up(seed)
    y, probability = Surv.from_arrays(event, time), 1 / (1 + np.exp(-risk))
    actual = [
        metrics.estimate_c_index(event, time, risk)[0],
        metrics.estimate_uno_c_index(event, time, risk, horizon)[0],
        metrics.estimate_dynamic_auc(event, time, risk, horizon)[0],
        metrics.estimate_brier_score(event, time, probability, horizon)[0],
    ]
    expected = [
        reference.concordance_index_censored(event, time, risk)[0],
        reference.concordance_index_ipcw(y, y, risk, tau=horizon)[0],
        reference.cumulative_dynamic_auc(y, y, risk, horizon)[1],
        reference.brier_score(y, y, 1 - probability, horizon)[1][0],
    ]
    assert time.min() == 0
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-12)


def test_c_index_of_several_candidates_equals_lifelines():
    event, time, _ = make_follow_up(0)
    risks = np.random.default_rng(1).normal(size=(2, 3, len(time))).round(1)
    expected = [[concordance_index(time, -risk, event) for risk in row] for row in risks]
    np.testing.assert_allclose(metrics.compute_c_index(event, time, risks), expected, atol=1e-12)


def test_stratified_c_index_and_influence_equal_the_pairwise_definition():
    event, time, risk = make_follow_up(2)
    strata = np.arange(len(time)) % 3 * 7
    later = (time[:, None] < time) | ((time[:, None] == time) & ~event)
    comparable = event[:, None] & later & (strata[:, None] == strata)
    concordant = comparable * (np.sign(risk[:, None] - risk) + 1) / 2
    expected = concordant.sum() / comparable.sum()
    residuals = (concordant - expected * comparable) / comparable.sum()
    value, influence = metrics.estimate_c_index(event, time, risk, strata)
    assert value == pytest.approx(expected, abs=1e-12)
    np.testing.assert_allclose(influence, residuals.sum(0) + residuals.sum(1), atol=1e-12)


def test_c_index_is_nan_without_comparable_pairs():
    event, time = np.array([False, True]), np.array([1.0, 2.0])
    assert np.isnan(metrics.estimate_c_index(event, time, time)[0])
    assert np.isnan(metrics.compute_c_index(event, time, time))


def test_metrics_use_linear_memory():
    event, time, risk = make_follow_up(0, 20_000)
    metrics.estimate_c_index(event[:9], time[:9], risk[:9])
    tracemalloc.start()
    metrics.estimate_uno_c_index(event, time, risk, 4.0)
    metrics.estimate_dynamic_auc(event, time, risk, 4.0)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 500 * len(time)


def test_poor_prognosis_membership_uses_the_curve_of_each_stratum():
    event, time = np.array([1, 0, 1, 1, 0, 0], dtype=bool), np.arange(1.0, 7)
    expected = np.array([44, 20, 35, 25, 10, 10]) / 48
    np.testing.assert_allclose(metrics.compute_poor_prognosis_membership(event, time), expected)
    stratified = metrics.compute_poor_prognosis_membership(
        np.tile(event, 2), np.append(time, 10 * time), np.repeat([1, 0], 6)
    )
    np.testing.assert_allclose(stratified, np.tile(expected, 2))


def test_horizon_can_equal_the_administrative_end_of_follow_up():
    event, time, risk = make_follow_up(3)
    event = event & (time < 6)
    metrics.check_horizon(event, np.minimum(time, 6), 6)
    assert metrics.estimate_dynamic_auc(event, np.minimum(time, 6), risk, 6)[0] == pytest.approx(
        metrics.estimate_dynamic_auc(event, time, risk, 5.5)[0]
    )


@pytest.mark.parametrize(
    ("event", "horizon", "message"),
    [
        ([0, 0, 0], 2, "no events: every sample is censored"),
        ([0, 1, 0], 9, "horizon=9 is beyond the follow-up, which ends at 3"),
        ([0, 1, 0], 1, "no events by horizon=1; the first is at 2"),
        ([0, 1, 0], -1, "horizon"),
    ],
)
def test_check_horizon_names_the_cause(event, horizon, message):
    with pytest.raises(InputError, match=message):
        metrics.check_horizon(np.array(event, dtype=bool), np.array([1.0, 2, 3]), horizon)


def test_default_horizon_has_events_and_survivors():
    rng = np.random.default_rng(0)
    for _ in range(200):
        time = np.append(rng.integers(0, 4, size=5) * 123.4, [rng.choice([0, 369]), 370.2])
        event = np.append(rng.random(5) < 0.5, [True, rng.random() < 0.5])
        metrics.check_horizon(event, time, metrics.choose_horizon(event, time))
    assert metrics.choose_horizon(np.ones(5, bool), np.array([1, 2, 1234.0, 2e3, 3e3])) == 1200


def test_poor_prognosis_membership_treats_weights_as_frequencies():
    event, time, _ = make_follow_up(0)
    weights = np.arange(len(time)) % 3 * (time < 20)
    weighted = metrics.compute_poor_prognosis_membership(event, time, weights=weights)
    expected = metrics.compute_poor_prognosis_membership(
        event.repeat(weights), time.repeat(weights)
    )
    np.testing.assert_allclose(weighted.repeat(weights), expected)
