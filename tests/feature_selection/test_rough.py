import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import mutual_info_score

from sklearn_fuzzy import FuzzyDiscretizer, FuzzyRoughSelector, SignatureCV
from sklearn_fuzzy._fuzzy.rough_dependency import Dependency
from sklearn_fuzzy._fuzzy.rough_features import ScaledFeatures
from sklearn_fuzzy._table import as_table
from sklearn_fuzzy.exceptions import InputError


def compute_squared_differences(frame):
    """Map each feature to its matrix of squared differences between samples."""
    squares = {}
    for name, column in frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            codes = column.fillna(column.mode()[0]).cat.codes.to_numpy()
            squares[name] = 1.0 * (codes[:, None] != codes)
        elif not name.endswith("_upper"):
            bounds = np.column_stack([column, frame[name.replace("_lower", "_upper")]])
            bounds = np.where(np.isnan(bounds), np.nanmean(bounds, axis=0), bounds)
            bounds = bounds / np.ptp(bounds)
            squares[name.removesuffix("_lower")] = ((bounds[:, None] - bounds) ** 2).mean(axis=2)
    return squares


def compute_dependency(
    distances, y, model="theta", delta=4, n_neighbors=3, class_weight="balanced"
):
    kernel = np.exp(-distances / delta)
    terms = np.sqrt(1 - kernel**2) if model == "theta" else 1 - kernel
    classes = np.unique(y)
    nearest = np.array([np.sort(terms[:, y == c])[:, :n_neighbors].mean(axis=1) for c in classes])
    samples = nearest.mean(axis=0, where=classes[:, None] != y)
    weights = 1 / np.bincount(y)[y] if class_weight else None
    return np.average(samples, weights=weights)


def compute_information(distances, y):
    def compute_entropy(relation):
        return -np.log(relation.mean(axis=1)).mean()

    relation, same = np.exp(-distances / 4), 1.0 * (y[:, None] == y)
    return (
        compute_entropy(relation)
        + compute_entropy(same)
        - compute_entropy(np.minimum(relation, same))
    )


def assert_greedy(selector, frame, measure):
    """Check that each step selects a best feature and reports its score."""
    squares, distances = compute_squared_differences(frame), 0
    for name, score in zip(selector.selected_features_, selector.dependency_path_, strict=True):
        best = max(measure(distances + square) for square in squares.values())
        distances = distances + squares.pop(name)
        assert_allclose([score, measure(distances)], best, atol=1e-9)


def make_noise(n_samples, n_features, seed=0):
    values = np.random.default_rng(seed).normal(size=(n_samples, n_features))
    return pd.DataFrame(values).add_prefix("g")


def make_mixed_frame(n_samples, n_each):
    rng = np.random.default_rng(1)
    columns = {}
    for i in range(n_each):
        present = np.where(rng.random(n_samples) < 0.1, np.nan, 1)
        center = rng.normal(size=n_samples) * present
        columns[f"n{i}"] = rng.exponential(size=n_samples) * present
        columns[f"i{i}_lower"], columns[f"i{i}_upper"] = center, center + rng.random(n_samples)
        if i % 8 == 0:
            levels = rng.choice(3, n_samples, p=[0.1, 0.8, 0.1]) * present
            columns[f"c{i}"] = pd.Categorical(levels)
    return pd.DataFrame(columns)


@pytest.mark.parametrize(("model", "expected"), [("theta", 0.608007), ("s", 0.322704)])
def test_dependency_matches_worked_example(model, expected):
    X = np.array([0, 0.1, 0.2, 0.3, 0.4, 0.49, 0.51, 0.6, 0.7, 0.8, 0.9, 1])[:, None]
    selector = FuzzyRoughSelector(1, model=model, delta=0.2, n_neighbors=1)
    assert_allclose(selector.fit(X, [0] * 6 + [1] * 6).dependency_path_, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ((25, 53), {}),
        ((25, 53), {"model": "s", "class_weight": None}),
        ((25, 30), {"delta": 0.2}),
        ((25, 30), {"delta": 1e4}),
        ((2, 21, 30), {}),
        ((25, 30), {"n_neighbors": 1}),
        ((15, 30), {"n_neighbors": 20}),
    ],
)
def test_pruned_search_matches_reference(sizes, options):
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = make_noise(len(y), 300)
    selector = FuzzyRoughSelector(6, **options).fit(X, y)
    assert_greedy(selector, X, lambda distances: compute_dependency(distances, y, **options))


@pytest.mark.parametrize("n_neighbors", [1, 3, 7])
@pytest.mark.parametrize("sizes", [(1, 2), (16, 16), (2, 30, 33), (70, 131)])
@pytest.mark.parametrize("kinds", ["^n", "^[nc]", "^[nci]"])
def test_float32_passes_bound_dependency_and_last_pass_is_tight(kinds, sizes, n_neighbors):
    codes = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    table = as_table(make_mixed_frame(len(codes), 20).filter(regex=kinds))
    features = ScaledFeatures.from_table(table, codes)
    weights = 1 / np.array(sizes)[codes] / len(sizes)
    options = {"theta": True, "delta": 4, "n_neighbors": n_neighbors, "n_jobs": 1}
    criterion = Dependency(features, codes, weights, **options)
    candidates = np.flatnonzero(features.informative)
    for feature in candidates[:4]:
        for subset in (candidates, candidates[::3]):  # The second is tiled on demand.
            exact = criterion.score_candidates(subset)
            bounds = [criterion._compute_bounds(subset, item) for item in criterion._iter_passes()]
            assert (np.array(bounds) >= exact - 1e-5).all()
            assert_allclose(bounds[-1], exact, atol=1e-5)
        criterion.add_feature(feature)


def test_differences_below_float32_precision_decide():
    y = np.arange(40) % 2
    X = make_noise(40, 1).to_numpy() + 1e-8 * make_noise(40, 200, seed=1)
    assert_greedy(
        FuzzyRoughSelector(3).fit(X, y), X, lambda distances: compute_dependency(distances, y)
    )
    scores = [compute_dependency(square, y) for square in compute_squared_differences(X).values()]
    assert FuzzyRoughSelector(1).fit(X, y).selected_indices_ == np.argmax(scores)


@pytest.mark.parametrize(
    ("options", "measure"),
    [
        ({}, compute_dependency),
        ({"criterion": "entropy", "class_weight": None}, compute_information),
    ],
)
def test_search_on_mixed_features_matches_reference(options, measure):
    X, y = make_mixed_frame(45, 40), np.arange(45) % 7 % 3
    selector = FuzzyRoughSelector(10, **options).fit(X, y)
    assert_greedy(selector, X, lambda distances: measure(distances, y))


def test_entropy_of_a_crisp_relation_is_mutual_information():
    levels, y = np.arange(50) % 4, np.arange(50) % 6 // 4
    selector = FuzzyRoughSelector(criterion="entropy", delta=1e-3, class_weight=None)
    selector.fit(pd.DataFrame({"a": pd.Categorical(levels)}), y)
    assert_allclose(selector.dependency_path_, mutual_info_score(levels, y))


def test_consistency_counts_each_groups_majority():
    X, y = make_noise(90, 15), np.arange(90) % 5 % 3
    levels = FuzzyDiscretizer().fit_transform(X)

    def compute_consistency(names):
        groups = np.unique(levels[names], axis=0, return_inverse=True)[1]
        return pd.crosstab(groups, y).max(axis=1).sum() / len(y)

    selector = FuzzyRoughSelector(3, criterion="consistency", class_weight=None).fit(X, y)
    selected = list(selector.selected_features_)
    best = [max(compute_consistency([*selected[:size], name]) for name in X) for size in range(3)]
    assert_allclose(selector.dependency_path_, best)
    assert_allclose(compute_consistency(selected), best[-1])


def test_discretize_selects_on_levels_and_returns_values():
    X, y = make_noise(60, 100), np.arange(60) % 2
    levels = FuzzyDiscretizer().fit_transform(X)
    selector = FuzzyRoughSelector(6, discretize=True).fit(X, y)
    assert_greedy(selector, levels, lambda distances: compute_dependency(distances, y))
    assert selector.transform(X).equals(X.loc[:, selector.get_support()])


@pytest.mark.filterwarnings("ignore:The .* saturates")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"delta": 0.01},
        {"discretize": True},
        {"criterion": "consistency"},
        {"criterion": "entropy"},
    ],
)
def test_column_order_scale_and_threads_do_not_matter(options):
    X, y = make_noise(78, 200).to_numpy(), np.arange(78) < 34
    rng = np.random.default_rng(1)
    order = rng.permutation(200)
    changed = (X + 3)[:, order] * 10.0 ** rng.integers(-6, 7, 200)
    first = FuzzyRoughSelector(20, **options).fit(X, y)
    second = FuzzyRoughSelector(20, n_jobs=2, **options).fit(changed, y)
    assert len(set(first.selected_indices_)) == 20
    assert_array_equal(first.selected_indices_, order[second.selected_indices_])


def test_identical_columns_are_chosen_by_name():
    X, y = make_noise(20, 1).assign(copy=lambda frame: frame.g0), np.arange(20) % 2
    for frame in (X, X.iloc[:, ::-1]):
        assert FuzzyRoughSelector(1).fit(frame, y).selected_features_ == ["copy"]


def test_saturation_is_reported_and_later_features_ranked_by_separation():
    y = np.arange(40) % 2
    X = make_noise(40, 30)
    X["perfect"] = y
    with pytest.warns(UserWarning, match="saturates after 1 of the 5"):
        selector = FuzzyRoughSelector(5, delta=0.01).fit(X, y)
    ranking = X.corrwith(X.perfect).abs().sort_values(ascending=False)
    assert_array_equal(selector.selected_features_, ranking.index[:5])
    assert FuzzyRoughSelector(delta=0.01).fit(X, y).selected_features_ == ["perfect"]


def test_search_without_a_size_stops_where_the_gain_falls_below_tol():
    X, y = make_noise(50, 100), np.arange(50) % 2
    long = FuzzyRoughSelector(60).fit(X, y)
    stop = np.argmax(long.gains_ < 0.015)
    short = FuzzyRoughSelector(tol=0.015).fit(X, y)
    assert_array_equal(short.selected_indices_, long.selected_indices_[:stop])


def test_features_that_only_work_together_are_found():
    X = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (10, 1))
    selector = FuzzyRoughSelector().fit(X, X[:, 0] ^ X[:, 1])
    assert_allclose(selector.dependency_path_, [0, np.sqrt(1 - np.exp(-0.5))])


def test_uninformative_features_are_never_selected():
    y = np.arange(20) % 2
    signal = make_noise(20, 1)
    X = signal.assign(zero=0, empty=np.nan, one_class=np.where(y, np.arange(20), np.nan))
    with pytest.warns(UserWarning, match="Only 1 of the 3"):
        selector = FuzzyRoughSelector(3).fit(X, y)
    assert_allclose(selector.dependency_path_, FuzzyRoughSelector().fit(signal, y).dependency_path_)
    with pytest.raises(InputError, match="No feature"):
        FuzzyRoughSelector().fit(X.iloc[:, 1:], y)


def test_tied_categories_are_ranked_by_separation():
    y = np.arange(60) % 2
    strong, weak = (np.where(np.arange(60) < flips, 1 - y, y) for flips in (10, 20))
    X = pd.DataFrame({"a": weak, "b": strong, "c": weak}).astype("category")
    with pytest.warns(UserWarning, match="saturates after 0"):
        assert FuzzyRoughSelector(1).fit(X, y).selected_features_ == ["b"]


def test_signature_search_uses_prefix_of_selection():
    X, y = make_noise(40, 60), np.arange(40) % 2
    X["g7"] += 4 * y
    search = SignatureCV(FuzzyRoughSelector(), sizes=[2, 5], random_state=0).fit(X, y)
    alone = FuzzyRoughSelector(search.best_size_).fit(X, y)
    assert_array_equal(search.selected_features_, alone.selected_features_)
    assert search.selected_features_[0] == "g7"


def test_too_many_samples_are_refused():
    with pytest.raises(InputError, match="at most 10,000"):
        FuzzyRoughSelector().fit(make_noise(10_001, 2), np.arange(10_001) % 2)


@pytest.mark.parametrize(
    "option",
    [{"criterion": "gain"}, {"model": "t"}, {"delta": 0}, {"n_neighbors": 0}, {"tol": -1}],
)
def test_invalid_parameter_error_names_parameter(option):
    with pytest.raises(InputError, match=next(iter(option))):
        FuzzyRoughSelector(**option).fit(make_noise(10, 2), np.arange(10) % 2)


def test_search_on_real_intensities_matches_reference(load_cohort):
    expression, clinical = load_cohort("colon_alon")
    X = expression.iloc[:, :300].astype(float)
    y = pd.factorize(clinical.label)[0]
    assert_greedy(
        FuzzyRoughSelector(8).fit(X, y), X, lambda distances: compute_dependency(distances, y)
    )
