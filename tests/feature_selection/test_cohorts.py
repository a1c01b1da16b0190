import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_fuzzy import (
    CohortSelector,
    FuzzyRoughSelector,
    InputError,
    SignedLogNormalizer,
    UnexpressedFilter,
)


@pytest.fixture
def data():
    """g0 marks the outcome in every cohort; g1 in a and b; g2 in c. Scales differ."""
    cohorts, y = np.tile(list("abc"), 40), np.arange(120) % 2
    X = np.random.default_rng(0).normal(size=(120, 12))
    X[:, 0] += 6 * y
    X[np.arange(120), np.where(cohorts == "c", 2, 1)] += 4 * y
    X[cohorts == "b"] = 100 * X[cohorts == "b"] + 5000
    return pd.DataFrame(X).add_prefix("g"), y, cohorts


@pytest.mark.parametrize(
    "selector",
    [
        FuzzyRoughSelector(2),
        SelectKBest(k=2),
        make_pipeline(UnexpressedFilter(), SignedLogNormalizer(), FuzzyRoughSelector(2)),
        make_pipeline(StandardScaler(), FuzzyRoughSelector(2)),
    ],
)
def test_union_of_any_selectors_signatures(selector, data):
    union = CohortSelector(selector).fit(*data)
    assert list(union.selected_features_) == ["g0", "g1", "g2"]
    assert set(union.signatures_["c"]) == {"g0", "g2"}
    assert_array_equal(union.votes_[:4], [3, 2, 1, 0])
    assert union.transform(data[0]).equals(data[0][["g0", "g1", "g2"]])


@pytest.mark.parametrize(("min_votes", "expected"), [(None, ["g0", "g1"]), (3, ["g0"])])
def test_vote_keeps_features_with_enough_votes(min_votes, expected, data):
    vote = CohortSelector(SelectKBest(k=2), combine="vote", min_votes=min_votes).fit(*data)
    assert list(vote.selected_features_) == expected


def test_vote_without_agreement_warns(data):
    X, y, cohorts = data
    vote = CohortSelector(SelectKBest(k=1), combine="vote", min_votes=3)
    with pytest.warns(UserWarning, match="No feature has 3 votes"):
        assert list(vote.fit(X.drop(columns="g0"), y, cohorts).selected_features_) == ["g1"]


@pytest.mark.parametrize("normalizer", [None, StandardScaler(), SignedLogNormalizer()])
def test_meta_signature_is_that_of_the_separately_normalized_cohorts(normalizer, data):
    X, y, cohorts = data
    pooled = X.copy()
    for name in "abc":
        pooled[cohorts == name] = (normalizer or StandardScaler()).fit_transform(X[cohorts == name])
    meta = CohortSelector(FuzzyRoughSelector(6), combine="meta", normalizer=normalizer).fit(*data)
    expected = FuzzyRoughSelector(6).fit(pooled, y)
    assert_array_equal(meta.selected_features_, expected.selected_features_)


def test_meta_signature_accepts_intervals_categories_and_empty_features(data):
    X, y, cohorts = data
    X = X.assign(g0_lower=X.g0, g0_upper=X.g0 + 1, empty=np.nan, er=pd.Categorical(y))
    meta = CohortSelector(FuzzyRoughSelector(2), combine="meta")
    assert list(meta.fit_transform(X.drop(columns="g0"), y, cohorts=cohorts)) == [
        "g0_lower",
        "g0_upper",
        "er",
    ]


def test_cohorts_are_routed_through_a_pipeline_and_its_folds(data):
    X, y, cohorts = data
    model = make_pipeline(CohortSelector(SelectKBest(k=2)), StandardScaler(), LogisticRegression())
    with config_context(enable_metadata_routing=True):
        result = cross_validate(
            model, X, y, cv=2, params={"cohorts": cohorts}, return_estimator=True
        )
    assert list(result["estimator"][0][0].signatures_) == ["a", "b", "c"]


def test_fit_rejects_invalid_cohorts(data):
    X, y, cohorts = data
    with pytest.warns(UserWarning, match="no cohorts"):
        CohortSelector().fit(X, y)
    with pytest.raises(InputError, match="Cohort 0 holds only one class"):
        CohortSelector().fit(X, y, y)
    with pytest.raises(InputError, match="cohorts is missing in row 1"):
        CohortSelector().fit(X, y, np.where(cohorts == "b", None, cohorts))
    with pytest.raises(InputError, match="cohorts has shape"):
        CohortSelector().fit(X, y, cohorts[1:])
    with pytest.raises(InputError, match="min_votes"):
        CohortSelector(combine="vote", min_votes=4).fit(*data)


def test_feature_that_underflows_counts_as_constant(data):
    X, y, cohorts = data
    selector = CohortSelector(FuzzyRoughSelector(2))
    expected = selector.fit(X, y, cohorts).selected_features_
    underflowing = X.assign(tiny=1e-170 * X["g5"])
    assert_array_equal(selector.fit(underflowing, y, cohorts).selected_features_, expected)
