import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import stats

from sklearn_fuzzy import IntervalNoise, IntervalScaler
from tests.samples import LAYOUTS, add_names, make_bounds, make_genes, make_mixed_frame, name_bounds


def radii(frame):
    return (frame.to_numpy()[:, 1::2] - frame.to_numpy()[:, 0::2]) / 2


def test_half_widths_are_independent_and_half_normal():
    X = make_genes(4000, 3)[0] * [1, 100, 1e-3]
    intervals = IntervalNoise(snr=2, width="random", random_state=0).fit_transform(X)
    assert_allclose(intervals.to_numpy().reshape(-1, 3, 2).mean(axis=2), X)
    draws = radii(intervals) / (X.std(axis=0, ddof=1) / np.sqrt(2))
    assert stats.kstest(draws.ravel(), "halfnorm").pvalue > 0.01
    assert np.abs(np.corrcoef(np.hstack([draws, X]).T)[:3] - np.eye(3, 6)).max() < 0.06


def test_the_expected_width_is_the_mean_of_the_random_one():
    X, _ = make_genes(missing=0.1)
    expected = np.nanstd(X, axis=0, ddof=1) / np.sqrt(3) * np.sqrt(2 / np.pi)
    intervals = IntervalNoise().fit_transform(X)
    assert_allclose(intervals, make_bounds(X, expected), atol=1e-12)


def test_noise_depends_only_on_the_seed_the_name_and_the_value():
    X = add_names(make_genes(30, 3000)[0])
    noise = IntervalNoise(width="random", random_state=0).fit(X)
    whole = noise.transform(X)
    assert_array_equal(noise.transform(X.iloc[[29, 3]]), whole.iloc[[29, 3]])
    alone = IntervalNoise(width="random", random_state=0).fit_transform(X[["g2999", "g7"]])
    assert_frame_equal(alone, whole[alone.columns], check_exact=True)
    assert_allclose(radii(noise.transform(X.astype("f4"))), radii(whole), atol=1e-12)
    assert not np.allclose(IntervalNoise(width="random", random_state=1).fit_transform(X), whole)
    twins = radii(IntervalNoise(width="random").fit_transform(X[["g0"]].assign(twin=X["g0"])))
    assert not np.allclose(*twins.T)


def test_an_unseeded_fit_still_repeats_itself():
    X, _ = make_genes()
    noise = IntervalNoise(width="random").fit(X)
    assert_frame_equal(noise.transform(X), noise.transform(X))


def test_categories_and_intervals_pass_through_the_noise():
    X, _ = make_mixed_frame()
    intervals = IntervalNoise().fit_transform(X)
    kept = X.columns.drop(["age", "marker"])
    assert_frame_equal(
        intervals[kept].astype(object), X[kept].astype(object), check_column_type=False
    )
    assert intervals["age_lower"].isna().equals(X["age"].isna())


def test_constant_and_empty_genes_get_no_width():
    X = [[0.1, np.nan], [0.1, np.nan], [0.1, np.nan]]
    assert_array_equal(IntervalNoise().fit(X).transform([[2, 3]]), [[2, 2, 3, 3]])


def test_both_bounds_share_one_scale():
    X = make_genes(missing=0.1)[0]
    bounds = make_bounds(X, np.abs(X))
    low = np.repeat(np.nanmin(bounds[:, 0::2], axis=0), 2)
    high = np.repeat(np.nanmax(bounds[:, 1::2], axis=0), 2)
    scaler = IntervalScaler().fit(name_bounds(bounds))
    expected = (3 * bounds - low) / (high - low)
    assert_allclose(scaler.transform(name_bounds(3 * bounds)), expected)
    assert_allclose(
        scaler.set_params(clip=True).transform(name_bounds(3 * bounds)), expected.clip(0, 1)
    )


@pytest.mark.parametrize("clip", [False, True])
def test_scaling_is_undone(clip):
    X = make_mixed_frame()[0].assign(constant=4.0, empty=np.nan)
    scaler = IntervalScaler(clip=clip).fit(X)
    restored = scaler.inverse_transform(scaler.transform(X))
    numbers = X.select_dtypes(float).columns
    assert_frame_equal(restored[numbers], X[numbers], check_column_type=False)
    assert restored["stage"].astype(object).equals(X["stage"].astype(object))


def test_scaling_of_an_array_of_bounds_is_undone():
    bounds = make_bounds(make_genes()[0])
    scaler = IntervalScaler(feature_types="interval").fit(bounds)
    scaled = scaler.transform(bounds)
    assert isinstance(scaled, pd.DataFrame)
    assert_allclose(scaler.inverse_transform(scaled), bounds)
    assert_allclose(scaler.inverse_transform(scaled.to_numpy()), bounds)


@pytest.mark.parametrize("step", [IntervalNoise(random_state=0), IntervalScaler(clip=True)])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_and_dtypes(step, layout):
    X = (make_genes(20, 17)[0] * 20).round()
    held = LAYOUTS[layout](X)
    assert_allclose(step.fit_transform(held), step.fit_transform(X), atol=1e-6)
    assert_array_equal(np.asarray(held, dtype=float), X)


@pytest.mark.parametrize("step", [IntervalNoise(random_state=0), IntervalScaler()])
def test_sample_weights_are_frequencies(step):
    X, _ = make_genes()
    counts = np.arange(len(X)) % 3
    expected = step.fit(np.repeat(X, counts, axis=0)).transform(X)
    assert_allclose(step.fit(X, sample_weight=counts).transform(X), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("step", "option"),
    [
        (IntervalNoise(snr=0), "snr"),
        (IntervalNoise(width="wide"), "width"),
        (IntervalScaler(clip="yes"), "clip"),
    ],
)
def test_a_bad_option_is_named(step, option):
    with pytest.raises(ValueError, match=option):
        step.fit(make_genes()[0])
