"""Sensitivity threshold and equivocal zone."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneOut, StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from sklearn_fuzzy import (
    EquivocalZoneClassifier,
    InputError,
    NeuroFuzzyClassifier,
    SensitivityThresholdClassifier,
)
from sklearn_fuzzy._table import accepts_table, as_table

WRAPPERS = [SensitivityThresholdClassifier, EquivocalZoneClassifier]
SCORERS = [LogisticRegression(), KNeighborsClassifier(), SVC()]


class FirstColumn(ClassifierMixin, BaseEstimator):
    """Scores by the first column, but never a group (the second column) that it trained on."""

    def fit(self, X, y, groups=None):
        self.classes_, self.groups_, self.training_ids_ = np.unique(y), groups, X[:, 1]
        return self

    def decision_function(self, X):
        assert not np.isin(X[:, 1], self.training_ids_).any()
        return X[:, 0]

    def predict(self, X):
        return self.classes_[(X[:, 0] > 0).astype(int)]


def make_patients(n, seed=0, n_classes=2):
    """Simulate a noisy marker, and a column that identifies each patient."""
    rng, y = np.random.default_rng(seed), np.arange(n) % n_classes
    return np.c_[y - 0.5 + rng.normal(size=n), rng.random(n)], y


@pytest.mark.parametrize("pos_label", [0, 1])
def test_threshold_is_an_order_statistic_of_held_out_scores(pos_label):
    (X, y), cv = make_patients(78), StratifiedKFold(4)
    model = SensitivityThresholdClassifier(LogisticRegression(), cv=cv, pos_label=pos_label)
    scores = cross_val_predict(LogisticRegression(), X, y, cv=cv, method="predict_proba")
    # Of the 40 gaps that 39 positives leave, a tenth lie below the fourth.
    assert model.fit(X, y).threshold_ == np.sort(scores[y == pos_label, pos_label])[3]
    refitted = LogisticRegression().fit(X, y).predict_proba(X)
    assert_array_equal(model.predict(X) == pos_label, refitted[:, pos_label] >= model.threshold_)
    assert_allclose(model.set_params(shift_scores=False).predict_proba(X), refitted)


@pytest.mark.parametrize("pos_label", [0, 1])
@pytest.mark.parametrize("estimator", SCORERS, ids=str)
def test_new_positives_reach_the_sensitivity_and_scores_agree_with_calls(estimator, pos_label):
    model = SensitivityThresholdClassifier(estimator, pos_label=pos_label, random_state=0)
    model.fit(*make_patients(400))
    X, y = make_patients(1000, seed=1)
    calls = model.predict(X)
    assert np.mean(calls[y == pos_label] == pos_label) > 0.85
    if hasattr(model, "predict_proba"):
        assert_array_equal(model.predict_proba(X).argmax(axis=1), calls)
    else:
        assert_array_equal(model.decision_function(X) > 0, calls)


def test_repeating_the_folds_adds_no_samples():
    X, y = make_patients(16)
    folds = list(LeaveOneOut().split(X)) * 3
    with pytest.warns(UserWarning, match="requires 9, and 8 were held out"):
        model = SensitivityThresholdClassifier(FirstColumn(), cv=folds).fit(X, y)
    assert model.threshold_ == X[y == 1, 0].min()


def test_confident_errors_match_the_requested_rate_of_each_class():
    X_new, y_new = make_patients(2000, seed=999)
    model = EquivocalZoneClassifier(
        FirstColumn(), error_rate={1: 0.05, 0: 0.1}, calibration_size=0.5, random_state=0
    )
    errors = []
    for seed in range(200):
        model.fit(*make_patients(76, seed))
        is_error = (model.predict(X_new) != y_new) & ~model.equivocal(X_new)
        errors.append([is_error[y_new == label].mean() for label in (0, 1)])
    assert model.guaranteed_
    assert model.n_calibration_.tolist() == [19, 19]
    assert_allclose(np.mean(errors, axis=0), [0.1, 0.05], atol=0.015)


def test_sets_are_those_of_literal_conformal_p_values():
    (X, y), cv, X_new = (
        make_patients(90, n_classes=3),
        StratifiedKFold(3),
        make_patients(200, seed=1)[0],
    )
    model = EquivocalZoneClassifier(LogisticRegression(), error_rate=0.2, cv=cv).fit(X, y)
    held_out = cross_val_predict(LogisticRegression(), X, y, cv=cv, method="predict_proba")
    scores = model.predict_proba(X_new)
    p_values = [((held_out[y == k, k] <= scores[:, [k]]).sum(axis=1) + 1) / 31 for k in range(3)]
    called = model.predict(X_new)[:, None] == model.classes_
    assert_array_equal(model.predict_set(X_new), (np.transpose(p_values) > 0.2) | called)
    assert not model.guaranteed_
    with pytest.raises(InputError, match="two classes"):
        model.zone()


@pytest.mark.parametrize("rate", [0.1, {0: 0.6, 1: 0.1}, 0.7], ids=str)
@pytest.mark.parametrize("estimator", SCORERS, ids=str)
def test_zone_reproduces_the_equivocal_calls(estimator, rate):
    model = EquivocalZoneClassifier(estimator, error_rate=rate, random_state=0).fit(
        *make_patients(100)
    )
    X = make_patients(300, seed=1)[0]
    for label in (0, 1):
        low, high = json.loads(json.dumps(model.zone(label), allow_nan=False))
        if hasattr(model, "predict_proba"):
            scores = model.predict_proba(X)[:, label]
        else:
            scores = model.decision_function(X) * (2 * label - 1)
        assert_array_equal(model.equivocal(X), (low <= scores) & (scores <= high))


@pytest.mark.parametrize("estimator", SCORERS, ids=str)
def test_too_few_samples_are_reported_and_never_ruled_out(estimator):
    X, y = make_patients(40)
    model = EquivocalZoneClassifier(estimator, error_rate={0: 0.2, 1: 0.01}, random_state=0)
    with pytest.warns(UserWarning, match="class 1 .* requires 99, and 20 were held out"):
        model.fit(X, y)
    assert model.equivocal(X)[model.predict(X) == 0].all()
    assert np.isfinite(model.zone()).all()


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        SensitivityThresholdClassifier(FirstColumn()),
        EquivocalZoneClassifier(FirstColumn()),
        EquivocalZoneClassifier(FirstColumn(), calibration_size=0.5),
    ],
    ids=str,
)
def test_groups_stay_whole_count_once_and_reach_the_wrapped_classifier(model, routing):
    X, y = (np.repeat(part, 3, axis=0) for part in make_patients(40))
    with config_context(enable_metadata_routing=routing):
        model.fit(X, y, groups=X[:, 1])
    assert len(model.estimator_.groups_) == len(model.estimator_.training_ids_)
    if hasattr(model, "n_calibration_"):
        assert model.n_calibration_.tolist() == [10 if model.guaranteed_ else 20] * 2


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_tables_and_mixed_frames_give_the_same_model(wrapper):
    X, y = make_patients(60)
    frame = pd.DataFrame({"g_lower": X[:, 0], "g_upper": X.sum(axis=1), "er": X[:, 1] > 0.5})
    y = np.array(["good", "poor"])[y]
    model = wrapper(NeuroFuzzyClassifier(), random_state=0)
    assert accepts_table(model)
    assert not accepts_table(wrapper(SVC()))
    expected = model.fit(frame, y).predict_proba(frame)
    assert model.feature_names_in_.tolist() == list(frame)
    assert_allclose(model.fit(as_table(frame), y).predict_proba(as_table(frame)), expected)


def test_sample_with_no_value_is_equivocal():
    X, y = make_patients(60)
    model = EquivocalZoneClassifier(NeuroFuzzyClassifier(), random_state=0).fit(
        X + 9 * y[:, None], y
    )
    assert model.equivocal([[np.nan, np.nan], [0, 0]]).tolist() == [True, False]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SensitivityThresholdClassifier(SVC(), sensitivity=90), "sensitivity"),
        (SensitivityThresholdClassifier(SVC(), pos_label="poor"), "pos_label"),
        (EquivocalZoneClassifier(SVC(), error_rate=0), "error_rate"),
        (EquivocalZoneClassifier(SVC(), error_rate={0: 0.1}), "name each"),
        (EquivocalZoneClassifier(SVC(), calibration_size=0.3, cv=3), "not both"),
        (EquivocalZoneClassifier(BaseEstimator()), "has neither"),
    ],
)
def test_fit_rejects_invalid_options(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(*make_patients(40))
