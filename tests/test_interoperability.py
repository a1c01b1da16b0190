"""Estimators inside scikit-learn's and imbalanced-learn's tools."""

import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from sklearn_fuzzy import (
    LAMDA,
    MEMBAS,
    InterSym,
    IntervalNoise,
    IntervalScaler,
    SignatureCV,
    cross_evaluate,
)
from tests import oracles
from tests.samples import add_names, make_genes, make_mixed_frame

NOISE = IntervalNoise(random_state=0)
MODELS = {
    "scaled": make_pipeline(NOISE, IntervalScaler(), InterSym(23), LAMDA()),
    "SVC": make_pipeline(NOISE, InterSym(23), SVC()),
    "SMOTE": make_sampling_pipeline(NOISE, SMOTE(random_state=0), InterSym(23), LAMDA()),
    "search": make_pipeline(NOISE, SignatureCV(InterSym(), sizes=[23], cv=2, random_state=0)),
}


def compute_scores(model, X):
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.decision_function(X)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("convert", [np.asarray, add_names, lambda X: pl.from_pandas(add_names(X))])
def test_pipeline_steps_preserve_intervals(name, convert):
    X, y = make_genes(30, 40)
    model = clone(MODELS[name]).fit(convert(X), y)
    assert len(model[-1].feature_names_in_) == (80 if name == "search" else 46)
    if name != "search":
        assert len(model[-2].weights_) == 40
        assert_array_equal(model[:-1].get_feature_names_out(), model[-1].feature_names_in_)
    batch = compute_scores(model, convert(X))
    assert_allclose(compute_scores(model, convert(X[:1])), batch[:1], atol=1e-14)
    assert_array_equal(compute_scores(pickle.loads(pickle.dumps(model)), convert(X)), batch)


def test_interval_pipeline_matches_reference_formulas():
    X, y = make_genes(30, 40, missing=0.1)
    model = clone(MODELS["scaled"]).fit(X, y)
    intervals = model[0].transform(X)
    best = np.argsort(-oracles.margins(intervals, y))[:23]
    kept = intervals.iloc[:, np.column_stack([2 * best, 2 * best + 1]).ravel()]
    adequacy = oracles.global_adequacy(oracles.marginal_adequacy(kept, y, kept))
    assert_allclose(model.predict_proba(X), adequacy / adequacy.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("output", ["pandas", "polars"])
@pytest.mark.parametrize("name", ["scaled", "search"])
@pytest.mark.parametrize("table", ["array", "mixed"])
@pytest.mark.filterwarnings("ignore:.*(is more than the|sizes goes up to)")
def test_set_output_preserves_results(output, name, table):
    X, y = make_genes(30, 40) if table == "array" else make_mixed_frame()
    model = MODELS[name]

    def compute_results(model):
        held_out = cross_evaluate(model, X, y, cv=2, random_state=0).scores
        return np.column_stack([clone(model).fit(X, y).predict_proba(X), held_out])

    expected = compute_results(model)
    assert_allclose(compute_results(clone(model).set_output(transform=output)), expected)
    with config_context(transform_output=output):
        assert_allclose(compute_results(model), expected)


def test_column_transformer_preserves_bound_pairs():
    X, y = make_genes()
    columns = make_column_transformer((NOISE, ["g0", "g1"]), remainder="passthrough")
    model = make_pipeline(columns, MEMBAS(12), LAMDA()).set_output(transform="pandas")
    assert "intervalnoise__g0" in model.fit(add_names(X), y)[1].selected_features_


def test_selector_preserves_names_dtypes_and_index():
    X, y = make_mixed_frame()
    X = X.assign(age=X["age"].round().astype("Int64"), stage=X["stage"].cat.add_categories("none"))
    pd.testing.assert_frame_equal(MEMBAS(7).fit_transform(X, y), X)
    pd.testing.assert_frame_equal(MEMBAS(7).set_output(transform="pandas").fit_transform(X, y), X)


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_searches_on_two_workers_equal_serial_ones(backend):
    X, y = make_mixed_frame()
    grid = {"intersym__n_features_to_select": [2, 5], "lamda__exigency": [0.5, 1]}
    search = SignatureCV(classifier=LAMDA(n_prototypes=2), sizes=[2], cv=2, random_state=0)

    def compute_results(n_jobs):
        tuned = GridSearchCV(MODELS["scaled"], grid, cv=2, scoring="neg_log_loss", n_jobs=n_jobs)
        search.set_params(n_jobs=n_jobs)
        return np.r_[
            tuned.fit(X, y).cv_results_["mean_test_score"],
            cross_val_score(search, X, y, cv=2, scoring="neg_log_loss", n_jobs=n_jobs),
            search.fit(X, y).cv_results_["score"],
            cross_evaluate(search, X, y, cv=2, n_jobs=n_jobs, random_state=0).scores,
        ]

    serial = compute_results(None)
    assert len(set(serial[:4])) == 4
    with joblib.parallel_config(backend=backend):
        assert_array_equal(compute_results(2), serial)


def test_metadata_routing_passes_weights_and_groups():
    X, y = make_genes()
    weights, groups = np.arange(40) % 3, np.arange(40) // 2
    rows = np.repeat(np.arange(40), weights)
    with config_context(enable_metadata_routing=True):
        steps = [clone(step).set_fit_request(sample_weight=True) for step in MODELS["scaled"]]
        model = make_pipeline(*steps).set_params(intersym__n_features_to_select=4)
        weighted = model.fit(X, y, sample_weight=weights).predict_proba(X)
        assert_allclose(weighted, model.fit(X[rows], y[rows]).predict_proba(X))
        search = SignatureCV(sizes=[2], cv=GroupKFold(2))
        cross_validate(
            search, X, y, cv=GroupKFold(2), params={"groups": groups}, error_score="raise"
        )


def test_memory_mapped_model_gives_equal_scores(tmp_path):
    X, y = make_mixed_frame()
    model = make_pipeline(NOISE, IntervalScaler(), SignatureCV(sizes=[4])).fit(X, y)
    joblib.dump(model, tmp_path / "model")
    assert_array_equal(
        compute_scores(joblib.load(tmp_path / "model", mmap_mode="r"), X), compute_scores(model, X)
    )
