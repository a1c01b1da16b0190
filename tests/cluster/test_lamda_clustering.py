import pickle
from functools import reduce

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_wine
from sklearn.metrics import adjusted_rand_score

from sklearn_fuzzy import LAMDAClustering
from sklearn_fuzzy._fuzzy import self_learning
from sklearn_fuzzy.exceptions import InputError

LEVELS = ["a", "b", "c"]


def make_mixed_frame(seed, n=50):
    rng = np.random.default_rng(seed)
    middle, radius = rng.normal(size=n), rng.uniform(0.1, 1, n)
    X = pd.DataFrame({"u": rng.uniform(size=n), "v": 1e3 * rng.uniform(size=n)})
    X = X.assign(g_lower=middle - radius, g_upper=middle + radius, c=rng.choice(LEVELS, n))
    return X.mask((rng.uniform(size=X.shape) < 0.1) & (X.columns != "u"))


def compute_marginal_adequacy(feature, x, rho, membership):
    if feature == "c":
        return x @ rho
    if feature == "g":
        shared, hull = min(x[1], rho[1]) - max(x[0], rho[0]), max(x[1], rho[1]) - min(x[0], rho[0])
        return (max(shared, 0) / hull + 1 - max(-shared, 0)) / 2
    if membership == "gaussian":
        return np.exp(-((x - rho) ** 2) / (2 * 0.25**2))
    binomial = rho**x * (1 - rho) ** (1 - x)
    return binomial if membership == "binomial" else binomial / (x**x * (1 - x) ** (1 - x))


def aggregate_adequacies(m, connective, exigency):
    m = np.array(m)
    if connective == "3pi":
        return m.prod() / (m.prod() + (1 - m).prod())
    t, s = {
        "geometric": lambda: (
            m.prod() ** (1 / len(m)),
            1 - (1 - m.clip(max=1 - 1e-6)).prod() ** (1 / len(m)),
        ),
        "minmax": lambda: (m.min(), m.max()),
        "product": lambda: (m.prod(), 1 - (1 - m).prod()),
        "lukasiewicz": lambda: (max(0, m.sum() - len(m) + 1), min(1, m.sum())),
        "hamacher": lambda: (
            reduce(lambda a, b: a * b / (a + b - a * b), m),
            reduce(lambda a, b: (a + b - 2 * a * b) / (1 - a * b), m),
        ),
    }[connective]()
    return exigency * t + (1 - exigency) * s


def run_reference_clustering(X, membership, connective, exigency, max_clusters=100):
    """Return the labels of the pass, and every sample's adequacy to the final prototypes."""
    columns = {"c": np.where(X[["c"]].isna(), np.nan, X[["c"]].to_numpy() == np.array(LEVELS))}
    for name, cells in {"u": X["u"], "v": X["v"], "g": X[["g_lower", "g_upper"]]}.items():
        low, high = cells.dropna().to_numpy().min(), cells.dropna().to_numpy().max()
        columns[name] = (cells.to_numpy() - low) / (high - low)
    samples = [
        {f: column[i] for f, column in columns.items() if not np.isnan(column[i]).any()}
        for i in range(len(X))
    ]

    def compute_adequacy(sample, rho):
        m = [compute_marginal_adequacy(f, x, rho[f], membership) for f, x in sample.items()]
        return aggregate_adequacies(m, connective, exigency)

    non_informative = {"u": 0.5, "v": 0.5, "g": np.array([0.0, 1.0]), "c": np.full(3, 1 / 3)}
    clusters, counts, labels = [], [], []
    for sample in samples:
        scores = np.array([compute_adequacy(sample, rho) for rho in clusters]) * (1 + 1e-9)
        best = scores.max(initial=0)
        if (best == 0 or compute_adequacy(sample, non_informative) > best) and len(
            clusters
        ) < max_clusters:
            labels.append(len(clusters))
            clusters.append(
                non_informative | {f: (x + non_informative[f]) / 2 for f, x in sample.items()}
            )
            counts.append({f: 1 + (f in sample) for f in non_informative})
            continue
        labels.append(np.argmax(scores * (1 + 1e-9) >= best))
        rho, count = clusters[labels[-1]], counts[labels[-1]]
        for f, x in sample.items():
            count[f] += 1
            rho[f] = rho[f] + (x - rho[f]) / count[f]
    return labels, [[compute_adequacy(sample, rho) for rho in clusters] for sample in samples]


@pytest.mark.parametrize("exigency", [1.0, 0.6])
@pytest.mark.parametrize("membership", ["gaussian", "binomial", "binomial_distance"])
@pytest.mark.parametrize(
    "connective", ["geometric", "minmax", "product", "lukasiewicz", "hamacher", "3pi"]
)
def test_clustering_matches_reference_loop(membership, connective, exigency):
    X = make_mixed_frame(0)
    model = LAMDAClustering(membership=membership, connective=connective, exigency=exigency).fit(X)
    labels, adequacy = run_reference_clustering(X, membership, connective, exigency)
    assert_array_equal(model.labels_, labels)
    assert_allclose(model.adequacy(X), adequacy, atol=1e-8)
    assert_allclose(np.array(adequacy)[np.arange(len(X)), model.predict(X)], np.max(adequacy, 1))


def test_default_predict_maximizes_adequacy_on_numeric_features():
    rng = np.random.default_rng(0)
    X = np.where(rng.random((200, 37)) < 0.1, np.nan, rng.normal(size=(200, 37)))
    model = LAMDAClustering().fit(X)
    assert model.n_clusters_ > 5
    assert_array_equal(model.predict(X), model.adequacy(X).argmax(axis=1))


def test_chunked_fit_stops_opening_clusters_at_max_clusters(monkeypatch):
    monkeypatch.setattr(self_learning, "_MAX_CHUNK_CELLS", 1000)
    X = make_mixed_frame(1, 150)
    with pytest.warns(UserWarning, match="max_clusters=18"):
        model = LAMDAClustering(connective="lukasiewicz", max_clusters=18).fit(X)
    assert model.n_clusters_ == 18
    assert_array_equal(
        model.labels_, run_reference_clustering(X, "gaussian", "lukasiewicz", 1.0, 18)[0]
    )


def test_clustering_finds_wine_cultivars_in_any_units():
    X, y = load_wine(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    labels = LAMDAClustering().fit_predict(X[order])
    assert adjusted_rand_score(y[order], labels) > 0.5
    padded = np.c_[X * np.arange(1, 14) - 5, np.ones(len(y)), np.full(len(y), np.nan)]
    assert_array_equal(LAMDAClustering().fit_predict(padded[order]), labels)


def test_labels_are_invariant_to_column_order_and_layout():
    X = pd.concat([make_mixed_frame(seed).add_prefix(f"f{seed}") for seed in range(19)], axis=1)
    X["empty"] = pd.Categorical([None] * len(X))
    for connective in ("geometric", "minmax"):
        model = LAMDAClustering(connective=connective).fit(X)
        assert_array_equal(model.predict(X), model.adequacy(X).argmax(axis=1))
        assert_array_equal(model.labels_, model.fit_predict(X.iloc[:, ::-1]))
    numbers = X.filter(regex="v$|lower$").to_numpy()
    labels = LAMDAClustering().fit_predict(np.asfortranarray(numbers))
    assert_array_equal(LAMDAClustering().fit_predict(np.ascontiguousarray(numbers)), labels)
    with pytest.raises(InputError, match="infinity"):
        LAMDAClustering().fit(numbers).predict(numbers + np.inf)


def test_describe_prototypes_uses_data_units():
    X = pd.DataFrame(
        {
            "size": [0, 100, 10, np.nan, np.nan],
            "g_lower": [0, 8, 0, 8, np.nan],
            "g_upper": [2, 10, 2, 10, np.nan],
            "er": ["neg", "pos", "neg", "pos", None],
            "note": ["x", None, "y", None, None],
        }
    )
    model = pickle.loads(pickle.dumps(LAMDAClustering().fit(X)))
    assert model.labels_.tolist() == model.predict(X).tolist() == [0, 1, 0, 1, -1]
    assert model.cluster_sizes_.tolist() == [2, 2]
    table = model.describe_prototypes()
    assert_allclose(table.iloc[:, :3], [[20, 0, 14 / 3], [75, 16 / 3, 10]])
    assert table["er"].tolist() == ["neg", "pos"]
    assert table["note"].isna().tolist() == [False, True]


def test_equal_samples_at_the_middle_share_a_cluster():
    labels = LAMDAClustering().fit_predict([[1], [1], [0], [2], [1]])
    assert labels[:2].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({"max_clusters": 0}, [[0], [1]], "max_clusters"),
        ({}, [[1], [1]], "No feature varies"),
        ({}, [[0], [np.inf]], "infinity"),
        ({"feature_types": "interval"}, [[0, 1], [3, 2]], "row 1"),
    ],
)
def test_fit_rejects_invalid_input(options, X, message):
    with pytest.raises(InputError, match=message):
        LAMDAClustering(**options).fit(X)
