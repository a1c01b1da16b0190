import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_fuzzy import ForwardMarginSelector, InputError
from tests import oracles
from tests.follow_up import make_follow_up
from tests.samples import LAYOUTS, add_names, make_bounds, make_genes, make_mixed_frame, name_bounds

EXAMPLE_X = [
    [1, 1, 4],
    [2, 2, 1],
    [4, 4, 3],
    [5, 6, 2],
    [4, 4, 6],
    [6, 7, 4],
    [7, 8, 2],
    [20, 10, 4],
]
EXAMPLE_Y = [0] * 4 + [1] * 4
each_target = pytest.mark.parametrize("target", [2, 4, "survival"])


def make_correlated(sample_count, feature_count, target=2, missing=0.0, seed=0):
    """Simulate genes that share three factors, for ``target`` classes or for survival."""
    random, is_survival = np.random.default_rng(seed), target == "survival"
    class_count = 3 if is_survival else target
    X, y = make_genes(
        sample_count, feature_count, n_classes=class_count, missing=missing, seed=seed
    )
    X += random.normal(size=(sample_count, 3)) @ random.normal(0, 0.6, (3, feature_count))
    return X, make_follow_up(y, seed) if is_survival else y


@pytest.mark.parametrize(
    ("shrinkage", "order", "separations"),
    [
        (0.5, [0, 2, 1], [4.239458, 7.058240, 9.058060]),
        (0.8, [0, 1, 2], [4.239458, 6.729039, 9.000631]),
    ],
)
def test_worked_example_holds(shrinkage, order, separations):
    selector = ForwardMarginSelector(3, correlation_shrinkage=shrinkage).fit(EXAMPLE_X, EXAMPLE_Y)
    assert selector.selected_indices_.tolist() == order
    assert_allclose(selector.gains_.cumsum(), separations, atol=1e-6)
    assert_allclose(selector.importances_, np.diff([0, *separations]) / separations[-1], atol=1e-6)


@each_target
@pytest.mark.parametrize("seed", range(6))
def test_selection_equals_the_literal_version(target, seed):
    random = np.random.default_rng(seed)
    shrinkage, required = random.uniform(0.05, 1), [7, 3][: seed % 3]
    X, y = make_correlated(*random.integers(25, 50, 2), target, 0.1 * (seed % 2), seed)
    selector = ForwardMarginSelector(6, correlation_shrinkage=shrinkage, required_features=required)
    expected = oracles.select_forward(*oracles.compute_effects(X, y), shrinkage, 6, required)
    assert selector.fit(X, y).selected_indices_.tolist() == expected[0]
    assert_allclose(selector.gains_.cumsum(), expected[1], rtol=1e-9)


@each_target
def test_screening_keeps_the_500_most_correlated_with_each_class(target):
    X, y = make_correlated(60, 2100, target, missing=0.05)
    filled = np.where(np.isnan(X), np.nanmean(X, axis=0), X)
    outcomes = (
        [oracles.compute_poor_membership(y)] if target == "survival" else np.eye(target)[:, y]
    )
    correlations = np.abs(np.corrcoef(outcomes, filled.T)[: len(outcomes), len(outcomes) :])
    pool = np.unique(np.argsort(-correlations, axis=1)[:, :500])
    selector = ForwardMarginSelector(500, correlation_shrinkage=0.3)
    expected = pool[selector.fit(X[:, pool], y).selected_indices_]
    assert_array_equal(selector.fit(X, y).selected_indices_, expected)


@pytest.mark.parametrize("sample_count", [40, 400])
def test_automatic_shrinkage_follows_the_documented_formulas(sample_count):
    X, y = make_correlated(sample_count, 60)
    (effects,), correlations = oracles.compute_effects(X, y)
    variance, largest = (1 / np.bincount(y)).sum(), np.sort(effects**2)[-10:].mean()
    shrinkage = min(1 / (1 + largest / 8 + (largest / variance / 600) ** 2), 0.95)
    specific = 3 * np.linalg.solve(correlations + 3 * np.eye(60), effects)
    share = np.clip((24 - np.sort(specific**2 / variance)[-10:].mean()) / 16, 0, 1)
    denoised = effects - share * specific / (1 + specific**2 / variance / 10)
    selector = ForwardMarginSelector(5).fit(X, y)
    chosen = selector.selected_indices_.tolist()
    assert selector.correlation_shrinkage_ == pytest.approx(shrinkage)
    expected = oracles.select_forward([denoised], correlations, shrinkage, 5, chosen)[1]
    assert_allclose(selector.gains_.cumsum(), expected, rtol=0.05)


@each_target
def test_panel_ignores_column_order_units_and_threads(target):
    X, y = make_correlated(60, 1500, target, missing=0.02)
    random = np.random.default_rng(1)
    expected = ForwardMarginSelector().fit(add_names(X), y)
    rescaled = add_names((X + random.normal(0, 50, 1500)) * 10.0 ** random.integers(-6, 7, 1500))
    selector = ForwardMarginSelector(n_jobs=2).fit(rescaled.iloc[:, random.permutation(1500)], y)
    assert_array_equal(selector.selected_features_, expected.selected_features_)
    assert_array_equal(selector.substitutes_, expected.substitutes_)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_panel_ignores_layout_and_dtype(layout):
    X, y = make_correlated(30, 601)
    X = (X * 50).round()
    expected = ForwardMarginSelector(8).fit(X, y).selected_indices_
    assert_array_equal(
        ForwardMarginSelector(8).fit(LAYOUTS[layout](X), y).selected_indices_, expected
    )


@each_target
def test_sample_weights_are_frequencies(target):
    X, y = make_correlated(50, 700, target, missing=0.05)
    weights = np.random.default_rng(0).integers(0, 4, 50)
    repeated = ForwardMarginSelector(10).fit(X.repeat(weights, axis=0), y.repeat(weights))
    weighted = ForwardMarginSelector(10).fit(X, y, weights)
    assert_array_equal(weighted.selected_indices_, repeated.selected_indices_)
    assert_allclose(weighted.gains_, repeated.gains_, rtol=1e-5)
    shares = ForwardMarginSelector(10).fit(X, y, np.full(50, 1 / 50))
    assert_allclose(shares.gains_, ForwardMarginSelector(10).fit(X, y).gains_)


def test_intervals_count_by_their_midpoints():
    X, y = make_correlated(40, 30, missing=0.1)
    intervals = name_bounds(make_bounds(X, np.random.default_rng(0).random(X.shape)))
    selector = ForwardMarginSelector(5).fit(intervals, y)
    expected = ForwardMarginSelector(5).fit(add_names(X), y).selected_features_
    assert_array_equal(selector.selected_features_, expected)
    assert selector.transform(intervals).shape == (40, 10)


def test_category_enters_once_by_its_best_level():
    X, y = make_mixed_frame(120, n_classes=3)
    X["tissue"] = np.where(y == 1, "colon", np.array(["lung", "skin"])[np.arange(120) % 2])
    X["identifier"] = X.index
    with pytest.warns(UserWarning, match="Only 8 features vary"):
        selected = ForwardMarginSelector(9).fit(X, y).selected_features_
    assert selected[0] == "tissue"
    assert sorted(selected) == sorted(
        ["tissue", *ForwardMarginSelector(7).fit(X.iloc[:, :9], y).selected_features_]
    )


def test_copies_of_a_selected_gene_become_its_substitutes():
    X, y = make_genes(300, 3)
    noise = np.random.default_rng(1).normal(0, 0.1, (300, 2))
    frame = add_names(X).assign(copy0=X[:, 0] + noise[:, 0], copy1=noise[:, 1] - X[:, 1])
    selector = ForwardMarginSelector(2, correlation_shrinkage=0.1).fit(frame, y)
    pairs = list(map(set, zip(selector.selected_features_, selector.substitutes_, strict=True)))
    assert pairs == [{"g0", "copy0"}, {"g1", "copy1"}]


def test_uninformative_features_are_not_selected():
    X, y = make_genes(n_features=2, n_classes=3)
    one_class_missing = np.where(y == 0, np.nan, X[:, 0])
    padded = np.column_stack([np.full(40, 0.1), np.full(40, np.nan), one_class_missing, X])
    with pytest.warns(UserWarning, match="Only 2 features vary"):
        selector = ForwardMarginSelector(4).fit(padded, y)
    assert selector.selected_indices_.tolist() == [3, 4]
    assert_allclose(selector.gains_, ForwardMarginSelector(2).fit(X, y).gains_)
    with pytest.warns(UserWarning, match="Only 0 features vary"):
        assert ForwardMarginSelector(2).fit(padded[:, :2], y).selected_indices_.tolist() == [0]


def test_perfect_separator_comes_first_with_finite_gains():
    X, y = make_genes()
    selector = ForwardMarginSelector(4).fit(np.column_stack([X, y]), y)
    assert selector.selected_indices_[0] == 12
    assert np.isfinite(selector.gains_).all()


def test_required_features_start_the_panel_even_if_screened_out():
    X, y = make_genes(40, 2000)
    frame = add_names(X).assign(constant=1.0, control=np.where(y, 0, np.arange(40) % 2 - 0.5))
    selector = ForwardMarginSelector(4, required_features=["control", "constant"]).fit(frame, y)
    assert selector.selected_features_[:2].tolist() == ["control", "constant"]
    assert len(set(selector.selected_features_)) == 4


def test_size_above_the_feature_count_keeps_all_features():
    with pytest.warns(UserWarning, match="more than the 4 features"):
        assert ForwardMarginSelector(5).fit(*make_genes(n_features=4)).get_support().all()


def test_tall_table_equals_the_literal_version():
    X, y = make_correlated(5000, 12, 4)
    selector = ForwardMarginSelector(6, correlation_shrinkage=0.2).fit(X, y)
    expected = oracles.select_forward(*oracles.compute_effects(X, y), 0.2, 6)
    assert selector.selected_indices_.tolist() == expected[0]
    assert_allclose(selector.gains_.cumsum(), expected[1], rtol=1e-9)


def test_tall_table_needs_no_matrix_of_sample_pairs():
    X, y = make_genes(20_000, 40)
    selector = ForwardMarginSelector(3).fit(X, y)
    tracemalloc.start()
    selector.fit(X, make_follow_up(y))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert selector.selected_indices_.tolist() == [0, 1, 2]
    assert peak_bytes < 6 * X.nbytes


@pytest.mark.parametrize("value", [np.inf, -np.inf, 1e200])
@pytest.mark.parametrize("rows", [0, 17, slice(None)])
def test_infinite_or_huge_value_is_refused(value, rows):
    X, y = make_genes(40, 600)
    X[rows, 555] = value
    with pytest.raises(InputError, match="x555"):
        ForwardMarginSelector(2).fit(pd.DataFrame(X), y)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("n_features_to_select", 0),
        ("n_features_to_select", None),
        ("correlation_shrinkage", 1.5),
        ("correlation_shrinkage", "best"),
        ("required_features", "x0"),
        ("required_features", ["BRCA1"]),
        ("required_features", [12]),
        ("required_features", ["x0", "x1", "x2"]),
    ],
)
def test_invalid_option_is_named(option, value):
    with pytest.raises(InputError, match=option):
        ForwardMarginSelector(2).set_params(**{option: value}).fit(*make_genes())
