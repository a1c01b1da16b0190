import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_fuzzy import FuzzyDiscretizer, SignedLogNormalizer, UnexpressedFilter
from sklearn_fuzzy.exceptions import InputError


@pytest.fixture
def mixed():
    return pd.DataFrame(
        {
            "er": pd.Categorical(["+", "-", None, "+"]),
            "a": [1.0, 2.0, 3.0, np.nan],
            "b_lower": [2.0, 4.0, 6.0, 4.0],
            "b_upper": [4.0, 6.0, 8.0, 6.0],
        },
        index=list("wxyz"),
    )


def test_filter_counts_values_above_the_threshold():
    X = pd.DataFrame({"on": [50, 60, 70, 5], "half": [50, 50, 40, 5], "off": [90, np.nan, 5, 5]})
    kept = UnexpressedFilter(threshold=40).fit(X)
    assert_allclose(kept.expressed_fraction_, [0.75, 0.5, 0.25])
    assert list(kept.transform(X)) == ["on", "half"]
    with pytest.raises(InputError, match="No feature is above 100"):
        UnexpressedFilter(threshold=100).fit(X)


def test_default_filter_drops_floor_values_and_keeps_log_ratios():
    counts = np.array([[0, 3], [0, 0], [0, 8], [9, 1]])
    assert_array_equal(UnexpressedFilter().fit(counts).get_support(), [False, True])
    ratios = np.random.default_rng(0).normal(size=(20, 50)) - np.arange(50)
    assert UnexpressedFilter().fit(ratios).get_support().all()


def test_normalizer_scales_each_sign_separately():
    X = np.array([[125, 500], [250, 1000], [np.nan, 8000]])
    normalizer = SignedLogNormalizer(log=True, baseline=500).fit(X)
    assert_allclose(normalizer.transform(X), [[-1, 0], [-0.5, 0.25], [np.nan, 1]], atol=1e-12)
    assert_allclose(normalizer.transform([[31.25, 16000]]), [[-2, 1.25]])


def test_logarithm_is_only_taken_on_request():
    X = pd.DataFrame({"a": [-4.0, 1.0], "b": [2.0, 1.0]})
    assert_allclose(SignedLogNormalizer().fit_transform(X), [[-1, 1], [0.5, 0.5]])
    with pytest.raises(InputError, match="'a' is -4 in row 0"):
        SignedLogNormalizer(log=True).fit(X)


def compute_reference_memberships(x):
    def evaluate_z(u):
        return np.select([u <= 0, u <= 0.5, u <= 1], [1, 1 - 2 * u**2, 2 * (1 - u) ** 2], 0 * u)

    q1, q3 = np.nanquantile(x, [0.25, 0.75])
    kept = x[(x >= q1 - 3 * (q3 - q1)) & (x <= q3 + 3 * (q3 - q1))]
    cm = kept.mean()
    cl, ch = kept[kept < cm].mean(), kept[kept > cm].mean()
    return np.column_stack(
        [
            evaluate_z((x - cl) / (cm - cl)),
            evaluate_z(abs(x - cm) / ((ch - cl) / 2)),
            evaluate_z((ch - x) / (ch - cm)),
        ]
    )


def test_levels_match_the_literal_formulas():
    rng = np.random.default_rng(0)
    X = rng.standard_t(1, size=(61, 12))
    X[rng.random(X.shape) < 0.1] = np.nan
    expected = np.stack([compute_reference_memberships(x) for x in X.T], axis=1)
    memberships = FuzzyDiscretizer(output="memberships").fit_transform(X)
    assert_allclose(memberships, expected.reshape(61, 36), atol=1e-12)
    levels = np.where(np.isnan(X), np.nan, expected.argmax(axis=2))
    assert_array_equal(FuzzyDiscretizer().fit_transform(X), levels)


def test_discretizer_handles_constant_and_unobserved_genes():
    X = np.array([[0.1, 0, np.nan]] * 9 + [[0.1, 7, np.nan]])
    levels = FuzzyDiscretizer().fit_transform(X)
    assert_array_equal(levels[-2:], [[1, 1, np.nan], [1, 2, np.nan]])


def test_discretizer_names_labels_and_membership_columns(mixed):
    labels = FuzzyDiscretizer(output="labels").fit_transform(mixed)
    assert list(labels.b) == ["low", "medium", "high", "medium"]
    assert labels.a.isna().tolist() == [False, False, False, True]
    memberships = FuzzyDiscretizer(output="memberships").fit_transform(mixed[["a", "er"]])
    assert list(memberships) == ["a_low", "a_medium", "a_high", "er"]


@pytest.mark.parametrize(
    "step",
    [
        UnexpressedFilter(),
        SignedLogNormalizer(log=True),
        FuzzyDiscretizer(),
        FuzzyDiscretizer(output="labels"),
        FuzzyDiscretizer(output="memberships"),
    ],
)
def test_categories_and_the_index_pass_through(step, mixed):
    result = step.fit_transform(mixed)
    assert list(result) == list(step.get_feature_names_out())
    pd.testing.assert_series_equal(result.er, mixed.er)
