import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

from sklearn_fuzzy import LAMDA, FuzzyRoughSelector, InputError, cross_cohort_tables

FOLDS = KFold(2)
FOREIGN_OPTIONS = {"selector": SelectKBest(k=3), "classifier": GaussianNB(), "cv": FOLDS}
FUZZY_OPTIONS = {"selector": FuzzyRoughSelector(5), "classifier": LAMDA(), "cv": FOLDS}


@pytest.fixture(scope="module")
def data():
    cohorts, y = np.repeat(list("abc"), 40), np.arange(120) % 2
    X = np.random.default_rng(0).normal(size=(120, 30))
    X[:, :2] += y[:, None]
    X[cohorts == "b"] = 50 * X[cohorts == "b"] + 900
    return X, y, cohorts


def test_cells_match_plain_scikit_learn(data):
    X, y, cohorts = data
    tables = cross_cohort_tables(*data, **FOREIGN_OPTIONS)
    a, b, c = (scale(X[cohorts == name]) for name in "abc")
    own = y[:40]
    model = make_pipeline(SelectKBest(k=3), GaussianNB())

    def select_features(X, y):
        return SelectKBest(k=3).fit(X, y).get_support()

    def assert_scores(row, expected):
        assert_allclose(tables.evaluations.loc[row, "a"].scores, expected[:, 1], atol=1e-6)

    diagonal = cross_val_predict(model, a, own, cv=FOLDS, method="predict_proba")
    assert_scores("a", diagonal)
    assert_allclose(tables.error.loc["a", "a"], np.mean(diagonal.argmax(axis=1) != own))
    borrowed = a[:, select_features(b, own)]
    assert_scores(
        "b", cross_val_predict(GaussianNB(), borrowed, own, cv=FOLDS, method="predict_proba")
    )
    others, other_genes = np.vstack([b, c]), select_features(b, own) | select_features(c, own)
    assert_scores("meta, cohort left out", model.fit(others, y[40:]).predict_proba(a))
    left_out = GaussianNB().fit(others[:, other_genes], y[40:]).predict_proba(a[:, other_genes])
    assert_scores("union, cohort left out", left_out)

    union, meta = np.empty((2, 40, 2))
    for train, test in FOLDS.split(a):
        pooled = select_features(
            np.vstack([others, scale(a[train])]), np.append(y[40:], own[train])
        )
        for scores, genes in (
            (union, other_genes | select_features(a[train], own[train])),
            (meta, pooled),
        ):
            fitted = GaussianNB().fit(a[train][:, genes], own[train])
            scores[test] = fitted.predict_proba(a[test][:, genes])
    assert_scores("union", union)
    assert_scores("meta", meta)
    assert set(tables.signatures["union"]) == {g for name in "abc" for g in tables.signatures[name]}


def test_no_patients_label_reaches_their_own_score(data):
    X, y, cohorts = data
    flipped = np.where(np.arange(120) < 20, 1 - y, y)  # The first fold of cohort a.
    before, after = (cross_cohort_tables(X, one, cohorts, **FUZZY_OPTIONS) for one in (y, flipped))
    for first, second in zip(before.evaluations["a"], after.evaluations["a"], strict=True):
        assert_array_equal(first.scores[:20], second.scores[:20])


def test_parallel_run_equals_serial(data):
    with parallel_config(backend="threading"):
        parallel = cross_cohort_tables(*data, cv=2, n_jobs=2, random_state=0)
    assert parallel.auc.equals(cross_cohort_tables(*data, cv=2, random_state=0).auc)


def test_strata_are_analyzed_separately(data):
    X, y, cohorts = data
    er = np.where(np.arange(120) % 4 < 2, "positive", "negative").astype(object)
    er[(cohorts == "c") & (er == "negative")] = None
    with pytest.warns(UserWarning, match=r"stratum 'negative', the cohorts \['c'\]"):
        tables = cross_cohort_tables(*data, strata=er, **FUZZY_OPTIONS)
    rows = er == "positive"
    alone = cross_cohort_tables(X[rows], y[rows], cohorts[rows], **FUZZY_OPTIONS)
    pd.testing.assert_frame_equal(tables.auc.loc["positive"], alone.auc)
    assert tables.error.loc["negative", "c"].isna().all()
    assert_array_equal(tables.signatures["positive", "meta"], alone.signatures["meta"])


def test_groups_stay_in_one_fold_and_one_cohort(data):
    groups = np.arange(120) // 4
    tables = cross_cohort_tables(*data, groups=groups, **FUZZY_OPTIONS | {"cv": 2}, random_state=0)
    for train, test in tables.evaluations.loc["meta", "a"].splits:
        assert set(groups[train]).isdisjoint(groups[test])
    with pytest.raises(InputError, match="groups occurs in two cohorts"):
        cross_cohort_tables(*data, groups=np.arange(120) % 119)


def test_invalid_cohorts_are_refused(data):
    X, y, cohorts = data
    with pytest.raises(InputError, match="two or more cohorts"):
        cross_cohort_tables(X, y, ["a"] * 120)
    with pytest.raises(InputError, match="Cohort 'c' has under two"):
        cross_cohort_tables(X, y * (cohorts != "c"), cohorts)
    with pytest.raises(InputError, match="cannot be called 'meta'"):
        cross_cohort_tables(X, y, np.where(cohorts == "a", "meta", cohorts))


def test_shared_patients_are_refused(data):
    X, y, cohorts = data
    X = X.copy()
    X[100] = X[2]
    with pytest.raises(InputError, match=r"'a' and 'c' seem to share 1 .* 2 and 100"):
        cross_cohort_tables(X, y, cohorts)
    assert cross_cohort_tables(X, y, cohorts, check_repeats=False, **FUZZY_OPTIONS).auc.shape == (
        7,
        3,
    )


def test_folds_that_train_on_their_test_samples_are_refused(data):
    rows = np.arange(20)
    with pytest.raises(InputError, match="tests row 0 but trains on it"):
        cross_cohort_tables(*data, **FUZZY_OPTIONS | {"cv": [(rows, rows)]})


def test_auc_is_plausible_on_three_real_cohorts(load_cohort):
    outcomes = {
        "gse7390_159": "dmfs_event",
        "gse11121_159": "dmfs_event",
        "gse4922_159": "dfs_event",
    }
    loaded = {name: load_cohort(name) for name in outcomes}
    X = pd.concat({name: expression for name, (expression, _) in loaded.items()})
    y = np.concatenate([loaded[name][1][column] for name, column in outcomes.items()])
    cohorts = X.index.get_level_values(0)
    # GSE4922 is the Uppsala cohort, from which the center VDXKIU of GSE7390 also drew patients.
    with pytest.raises(InputError, match="'gse4922_159' and 'gse7390_159' seem to share"):
        cross_cohort_tables(X, y, cohorts)
    clinical = loaded["gse7390_159"][1]
    kept = ~X.index.get_level_values(1).isin(clinical.index[clinical["series"] == "VDXKIU"])
    tables = cross_cohort_tables(X[kept], y[kept], cohorts[kept], cv=2, random_state=0)
    assert tables.error.shape == (7, 3)
    assert 0.5 < tables.auc.mean(axis=None) < 0.75
