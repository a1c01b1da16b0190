import numpy as np
import pytest
from scipy.special import expit, logit
from statsmodels.stats.meta_analysis import combine_effects
from statsmodels.stats.multitest import multipletests

from sklearn_fuzzy.exceptions import InputError
from sklearn_fuzzy.model_selection import adjust_p_values, pool_estimates

ESTIMATES = np.array([0.62, 0.81, 0.74, 0.9])
VARIANCES = np.array([0.002, 0.001, 0.004, 0.0008])


@pytest.mark.parametrize(
    ("scale", "effects", "slopes", "invert"),
    [
        ("logit", logit(ESTIMATES), ESTIMATES * (1 - ESTIMATES), expit),
        ("log", np.log(ESTIMATES), ESTIMATES, np.exp),
        ("identity", ESTIMATES, 1, np.asarray),
    ],
)
def test_pooled_estimate_equals_statsmodels(scale, effects, slopes, invert):
    expected = combine_effects(effects, VARIANCES / slopes**2, method_re="dl")
    pooled = pool_estimates([*ESTIMATES, np.nan], [*VARIANCES, 1], scale)
    limits = invert([expected.mean_effect_re, *expected.conf_int(use_t=False)[1]])
    np.testing.assert_allclose([pooled.estimate, pooled.ci_low, pooled.ci_high], limits, atol=1e-12)
    assert (pooled.i_squared, pooled.tau_squared) == pytest.approx((expected.i2, expected.tau2))
    np.testing.assert_allclose(pooled.weights, [*expected.weights_rel_re, 0])


def test_pooled_estimate_equals_metafor():
    # rma(log(c(1.5, 3.2, 2.1)), sei = c(0.2, 0.25, 0.3), method = "DL")
    ratios = np.array([1.5, 3.2, 2.1])
    pooled = pool_estimates(ratios, (ratios * [0.2, 0.25, 0.3]) ** 2, "log")
    actual = [pooled.estimate, pooled.ci_low, pooled.ci_high, pooled.p, pooled.i_squared]
    np.testing.assert_allclose(
        actual,
        [2.12405137980411, 1.32866243240161, 3.39559105008551, 0.00164873958038, 0.64383659348695],
        rtol=1e-9,
    )


def test_one_cohort_keeps_its_estimate_and_equal_cohorts_have_no_heterogeneity():
    pooled = pool_estimates([2.0], [0.6**2], "log")
    assert (pooled.estimate, pooled.ci_low) == pytest.approx((2, 2 * np.exp(-1.959964 * 0.3)))
    assert pooled.i_squared is None
    assert pool_estimates([0.7, 0.7], [0.01, 0.02]).i_squared == 0


def test_perfect_auc_needs_counts():
    with pytest.raises(InputError, match="finite logit, but row 0 has 1"):
        pool_estimates([1, 0.8], [0, 0.002])
    assert pool_estimates([1], [0], counts=[9]).estimate == pytest.approx(0.95)


def test_holm_adjustment_equals_statsmodels_and_skips_missing_values():
    p_values = np.array([0.04, 0.001, 0.6, 0.04, 0.03, 0.9])
    adjusted = adjust_p_values([np.nan, *p_values])
    np.testing.assert_allclose(adjusted, [np.nan, *multipletests(p_values, method="holm")[1]])
