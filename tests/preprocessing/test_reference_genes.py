import numpy as np
import pandas as pd
import pytest

from sklearn_fuzzy import ReferenceGeneNormalizer

STABLE = [f"g{j}" for j in range(5)]


@pytest.fixture
def X():
    """Five steady genes, 35 that vary, and five stuck near the floor; each sample has an offset."""
    rng = np.random.default_rng(0)
    means = np.r_[np.arange(11, 16), rng.uniform(4, 12, 35), np.zeros(5)]
    spreads = np.r_[np.full(5, 0.1), np.ones(35), np.full(5, 0.01)]
    values = rng.normal(means, spreads, size=(60, 45)) + rng.normal(scale=2, size=(60, 1))
    return pd.DataFrame(values).add_prefix("g")


def test_the_stable_genes_are_found_and_their_mean_subtracted(X):
    normalizer = ReferenceGeneNormalizer(n_references=5).fit(X)
    assert sorted(normalizer.reference_genes_) == STABLE
    np.testing.assert_allclose(normalizer.transform(X), X.sub(X[STABLE].mean(axis=1), axis=0))
    np.testing.assert_allclose(normalizer.transform(X[:1] + 3), normalizer.transform(X)[:1])


def test_the_choice_follows_the_literal_rule(X):
    X = X.mask(np.random.default_rng(1).random(X.shape) < 0.1)
    candidates = left = list(X)[3:15]
    while True:
        m = {a: np.mean([(X[a] - X[b]).std(ddof=0) for b in left if b != a]) for a in left}
        if len(left) == 4:
            break
        left = [gene for gene in left if gene != max(m, key=m.get)]
    normalizer = ReferenceGeneNormalizer(candidates, n_references=4).fit(X)
    assert list(normalizer.reference_genes_) == sorted(m, key=m.get)
    np.testing.assert_allclose(normalizer.stability_, sorted(m.values()))


def test_a_missing_reference_does_not_shift_the_sample(X):
    normalizer = ReferenceGeneNormalizer(STABLE).fit(X)
    without = normalizer.transform(X.assign(g4=np.nan))
    np.testing.assert_allclose(without["g9"], normalizer.transform(X)["g9"], atol=0.1)
    assert normalizer.transform(X.assign(**dict.fromkeys(STABLE, np.nan))).isna().all(axis=None)


def test_categories_are_left_alone(X):
    X = X.assign(er=pd.Categorical(["a", "b"] * 30))
    assert ReferenceGeneNormalizer().fit_transform(X)["er"].tolist() == X["er"].tolist()


def test_unlogged_values_and_absent_candidates_are_refused(X):
    with pytest.raises(ValueError, match="not logarithms"):
        ReferenceGeneNormalizer().fit(2**X)
    with pytest.raises(ValueError, match="ACTB"):
        ReferenceGeneNormalizer(["g1", "ACTB"]).fit(X)
