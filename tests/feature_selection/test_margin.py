import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_selection import SelectKBest

from sklearn_fuzzy import MEMBAS, FuzzyRoughSelector, InterSym, membas_score
from tests import oracles
from tests.samples import (
    EXAMPLE_X,
    EXAMPLE_Y,
    LAYOUTS,
    add_names,
    make_bounds,
    make_genes,
    make_mixed_frame,
    name_bounds,
)

both = pytest.mark.parametrize("Selector", [MEMBAS, InterSym])


def assert_close(actual, expected):
    assert_allclose(actual, expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(
    ("membership", "class_weight", "expected"),
    [
        ("gaussian", "balanced", [0.986049, 0.044325, 0.160447]),
        ("gaussian", None, [0.991993, 0.036565, 0.120881]),
        ("binomial", "balanced", [0.939403, 0.108776, 0.325100]),
        ("binomial", None, [0.931918, 0.101505, 0.348174]),
        ("interval", "balanced", [0.980925, 0, 0.194388]),
        ("interval", None, [0.944244, 0, 0.329247]),
    ],
)
def test_worked_example_holds(membership, class_weight, expected):
    if membership == "interval":
        X, selectors = name_bounds(make_bounds(EXAMPLE_X)), [InterSym(), MEMBAS()]
    else:
        X, selectors = EXAMPLE_X, [MEMBAS(membership=membership)]
    for selector in selectors:
        selector.set_params(class_weight=class_weight).fit(X, EXAMPLE_Y)
        assert_allclose(selector.weights_, expected, atol=1e-6)
    literal = oracles.margins(X, EXAMPLE_Y, membership, class_weight)
    assert_allclose(oracles.compute_weights(literal), expected, atol=1e-6)


@pytest.mark.parametrize("membership", [*oracles.MEMBERSHIPS, "similarity"])
@pytest.mark.parametrize("class_weight", ["balanced", None])
@pytest.mark.parametrize(("n_classes", "rival"), [(2, "mean"), (4, "mean"), (4, "nearest")])
def test_margins_of_mixed_tables_equal_the_oracle(membership, class_weight, n_classes, rival):
    selector = InterSym() if membership == "similarity" else MEMBAS(membership=membership)
    selector.set_params(class_weight=class_weight, rival=rival)
    for seed, (n_samples, missing) in enumerate([(9, 0.3), (25, 0.0), (50, 0.15)]):
        X, y = make_mixed_frame(n_samples, n_classes=n_classes, missing=missing, seed=seed)
        expected = oracles.margins(X, y, membership, class_weight, rival)
        assert_close(selector.fit(X, y).margins_, expected)
        assert_close(selector.weights_, oracles.compute_weights(expected))


def test_shrinkage_equals_the_oracle():
    X, y = make_mixed_frame()
    assert_close(MEMBAS(shrinkage=0.6).fit(X, y).margins_, oracles.margins(X, y, shrinkage=0.6))


@pytest.mark.parametrize(
    "shape", [(20, 1), (20, 15), (20, 16), (20, 17), (20, 33), (2048, 3), (2049, 3), (6200, 17)]
)
def test_margins_are_exact_at_block_and_tile_boundaries(shape):
    X, y = make_genes(*shape, missing=0.05)
    bounds = make_bounds(X, np.abs(X) / 2)
    of_numbers, of_intervals = oracles.margins(X, y), oracles.margins(name_bounds(bounds), y)
    for order in "CF":
        assert_close(MEMBAS().fit(X.copy(order), y).margins_, of_numbers)
        selector = InterSym(feature_types="interval").fit(bounds.copy(order), y)
        assert_close(selector.margins_, of_intervals)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_margins_ignore_layout_and_dtype(layout):
    X, y = make_genes(30, 35)
    X = (X * 20).round()
    assert_close(MEMBAS().fit(LAYOUTS[layout](X), y).margins_, oracles.margins(X, y))
    selector = InterSym(feature_types="interval").fit(LAYOUTS[layout](make_bounds(X, 5)), y)
    assert_close(selector.margins_, oracles.margins(name_bounds(make_bounds(X, 5)), y))


@both
def test_threads_give_the_same_margins_on_a_whole_genome(Selector):
    X, y = make_genes(30, 25_000, missing=0.02)
    margins = Selector().fit(X, y).margins_
    assert_array_equal(Selector(n_jobs=2).fit(X, y).margins_, margins)
    some = np.r_[:5, 12_495:12_505, 24_990:25_000]
    membership = "gaussian" if Selector is MEMBAS else "similarity"
    assert_close(margins[some], oracles.margins(X[:, some], y, membership))


@pytest.mark.parametrize("Selector", [MEMBAS, InterSym, FuzzyRoughSelector])
@pytest.mark.parametrize(("dtype", "order"), [("f8", "C"), ("f4", "F")])
@pytest.mark.parametrize("kind", ["numeric", "interval"])
def test_memory_mapped_matrix_is_not_copied(tmp_path, Selector, dtype, order, kind):
    X, y = make_genes(100, 40_000)
    X[:, 1::2] = X[:, 0::2] + abs(X[:, 1::2])
    Selector = partial(Selector, feature_types=kind)
    np.save(tmp_path / "X.npy", X := X.astype(dtype, order))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    expected = Selector(4).fit_transform(X, y)
    tracemalloc.start()
    try:
        selected = Selector(4).fit_transform(mapped, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_array_equal(selected, expected)
    assert peak < X.nbytes / 2


def test_rough_sets_select_alike_from_a_file_and_from_memory(tmp_path):
    X, y = make_genes(150, 9000, missing=0.02)
    np.save(tmp_path / "X.npy", X[:, ::-1])
    on_file, in_memory = (
        FuzzyRoughSelector(8).fit(np.load(tmp_path / "X.npy", mmap_mode=mode), y)
        for mode in ("r", None)
    )
    assert_array_equal(on_file.selected_features_, in_memory.selected_features_)


@both
@pytest.mark.parametrize("class_weight", ["balanced", None])
def test_sample_weights_are_frequencies(Selector, class_weight):
    X, y = make_mixed_frame(n_classes=3)
    counts = np.random.default_rng(0).integers(0, 4, len(y)) * (X["stage"] != "late").to_numpy()
    rows = np.repeat(np.arange(len(y)), counts)
    weighted = Selector(class_weight=class_weight).fit(X, y, counts)
    repeated = Selector(class_weight=class_weight).fit(X.iloc[rows], y[rows])
    assert_close(weighted.margins_, repeated.margins_)


@both
def test_class_of_weight_zero_is_left_out(Selector):
    X, y = make_mixed_frame(n_classes=3)
    weighted = Selector().fit(X, y, y != 1)
    assert_close(weighted.margins_, Selector().fit(X[y != 1], y[y != 1]).margins_)


@both
def test_features_come_best_first_and_columns_in_their_own_order(Selector):
    X, y = make_mixed_frame()
    selector = Selector(4).fit(X, y)
    names = np.array(["size", "age", "stage", "marker", "dose", "treated", "site"])
    assert_array_equal(selector.selected_features_, names[np.argsort(-selector.margins_)[:4]])
    kept = [name.split("_")[0] in selector.selected_features_ for name in X]
    assert_array_equal(selector.get_support(), kept)
    assert_array_equal(selector.get_feature_names_out(), X.columns[kept])
    pd.testing.assert_frame_equal(selector.transform(X), X.loc[:, kept])


@both
def test_by_default_every_feature_of_positive_weight_is_kept(Selector):
    X, y = make_genes()
    X[:, 3] = 7
    selector = Selector().fit(X, y)
    assert_array_equal(selector.get_support(), selector.weights_ > 0)


@both
def test_earlier_column_wins_a_tie(Selector):
    X, y = make_genes()
    assert Selector(3).fit(X[:, [5] + [0] * 40], y).selected_features_.tolist() == [
        "x1",
        "x2",
        "x3",
    ]


@both
def test_uninformative_features_have_no_weight(Selector):
    X, y = make_mixed_frame()
    useless = X.assign(
        constant=0.1,
        empty=np.nan,
        one_class=X["age"].where(y == 0),
        one_level="same",
        one_class_levels=X["stage"].where(y == 1),
        fixed_lower=0.1,
        fixed_upper=0.7,
    )
    expected = np.append(Selector().fit(X, y).weights_, np.zeros(6))
    assert_close(Selector().fit(useless, y).weights_, expected)


@both
def test_without_a_positive_margin_the_top_feature_is_kept(Selector):
    with pytest.warns(UserWarning, match="No feature has a positive margin"):
        selector = Selector().fit([[1, 0.1], [1, 0.7], [1, 0.1], [1, 0.7]], [0, 0, 1, 1])
    assert_array_equal(selector.weights_, [0, 0])
    assert selector.selected_features_.tolist() == ["x0"]


@both
def test_size_above_the_feature_count_keeps_all_features(Selector):
    X, y = make_genes(n_features=4)
    with pytest.warns(UserWarning, match="5 is more than the 4 features"):
        assert_array_equal(Selector(5).fit_transform(X, y), X)


@both
def test_margins_ignore_units(Selector):
    X, y = make_genes(n_features=5)
    rescaled = X * [1e6, 1e-3, 1e-100, 1e100, 1] + [5e6, -1, 0, 0, 1e5]
    assert_close(Selector().fit(rescaled, y).margins_, Selector().fit(X, y).margins_)


@both
def test_redundancy_skips_copies(Selector):
    X, y = make_genes(200, 6)
    X = add_names(X).assign(copy=X[:, 0])
    assert set(Selector(2).fit(X, y).selected_features_) == {"g0", "copy"}
    longer = Selector(5, redundancy=1).fit(X, y).selected_features_
    assert longer[:2].tolist() == ["g0", "g1"]
    assert_array_equal(Selector(3, redundancy=1).fit(X, y).selected_features_, longer[:3])


def test_score_function_works_in_select_k_best():
    X, y = make_genes()
    assert_close(SelectKBest(membas_score, k=3).fit(X, y).scores_, oracles.margins(X, y))


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("n_features_to_select", 0),
        ("n_features_to_select", 2.5),
        ("membership", "normal"),
        ("class_weight", {0: 1}),
        ("rival", "far"),
        ("redundancy", 2),
        ("shrinkage", -1),
        ("feature_types", "text"),
        ("n_jobs", 0),
    ],
)
def test_invalid_option_is_named(option, value):
    with pytest.raises(ValueError, match=option):
        MEMBAS(**{option: value}).fit(*make_genes())
