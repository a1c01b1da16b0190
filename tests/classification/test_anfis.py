"""ANFIS and the neuro-fuzzy classifier, through their public interface."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_breast_cancer, load_wine, make_classification, make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score, root_mean_squared_error
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.mackey_glass import make_mackey_glass_task
from sklearn_fuzzy import ANFISClassifier, ANFISRegressor, NeuroFuzzyClassifier
from sklearn_fuzzy.exceptions import InputError

CLASSIFIERS = [
    ANFISClassifier(random_state=0),
    ANFISClassifier(order=0, membership="bell", max_iter=10, random_state=0),
    NeuroFuzzyClassifier(random_state=0),
    NeuroFuzzyClassifier(hedges=True, random_state=0),
]


@pytest.fixture(params=CLASSIFIERS, ids=str)
def classifier(request):
    return clone(request.param)


@pytest.fixture(params=[*CLASSIFIERS, ANFISRegressor(max_iter=10, random_state=0)], ids=str)
def model(request):
    return clone(request.param)


@pytest.fixture
def genes():
    y = np.arange(80) % 2
    values = np.random.default_rng(0).normal(size=(80, 3)) + np.outer(y, [4, -2, 0])
    return pd.DataFrame(values, columns=["AURKA", "BCL2", "ACTB"]), y


def compute_output(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


def fit_and_predict(model, X, y):
    return compute_output(model.fit(X, y), X)


@pytest.mark.parametrize("membership", ["gaussian", "bell"])
def test_regressor_training_lowers_mackey_glass_error(membership):
    X, y = make_mackey_glass_task()
    errors = []
    for epochs in (1, 100):
        model = ANFISRegressor(partition="grid", membership=membership, max_iter=epochs)
        model.fit(X[:500], y[:500])
        errors.append(root_mean_squared_error(y[500:], model.predict(X[500:])))
    assert len(model.describe_rules()) == 16
    assert errors[1] < min(errors[0], 0.003)


@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
def test_classifier_defaults_reach_97_percent_accuracy(load):
    assert cross_val_score(ANFISClassifier(random_state=0), *load(return_X_y=True)).mean() >= 0.97


@pytest.mark.parametrize("estimator_type", [ANFISClassifier, NeuroFuzzyClassifier])
def test_classifier_matches_logistic_regression_at_114_inputs(load_cohort, estimator_type):
    expression, clinical = load_cohort("nki295")
    known = (clinical["grade"] != 2).to_numpy()
    X, y = expression.iloc[known, :114].fillna(0).to_numpy(), clinical["grade"][known]
    logistic = cross_val_score(make_pipeline(StandardScaler(), LogisticRegression()), X, y)
    assert cross_val_score(estimator_type(random_state=0), X, y).mean() >= logistic.mean() - 0.03


@pytest.mark.parametrize("estimator_type", [ANFISClassifier, NeuroFuzzyClassifier])
def test_classifier_learns_nonlinear_boundary(estimator_type):
    X, y = make_moons(400, noise=0.15, random_state=0)
    model = estimator_type(random_state=0).fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > 0.94
    assert model.loss_curve_[-1] < model.loss_curve_[0]


def test_classifier_predicts_minority_class(classifier):
    X, y = make_classification(1500, 114, n_informative=20, weights=[0.9], random_state=0)
    X += y[:, None] * 0.3
    calls = classifier.fit(X[:200], y[:200]).predict(X[200:])
    assert recall_score(y[200:], calls, average=None).min() > 0.3


def test_output_is_invariant_to_units_and_constant_columns(model, genes):
    X, y = genes
    expected = fit_and_predict(model, X, y)
    changed = (X * [1e6, 1e-3, 1e-200] + [5e6, 1, 0]).assign(flat=0.1, empty=np.nan, one="level")
    assert_allclose(fit_and_predict(model, changed, y), expected, atol=1e-6)


def test_feature_unobserved_in_one_class_is_ignored(classifier, genes):
    X, y = genes
    partial = X.assign(partial=X["AURKA"].where(y == 1))
    assert_allclose(fit_and_predict(classifier, partial, y), fit_and_predict(classifier, X, y))


def test_out_of_range_samples_get_finite_scores(model, genes):
    X, y = genes
    far = pd.DataFrame([[1e300, -1e300, 1e9], [-1e6, 1e6, 0]], columns=X.columns)
    scores = compute_output(model.fit(X, y), far)
    assert np.isfinite(scores).all()
    if is_classifier(model):
        assert_allclose(scores.sum(axis=1), 1)
        assert model.predict(far).tolist() == [1, 0]


def test_classifier_skips_missing_values(classifier, genes):
    X, y = genes
    incomplete = X.mask(np.random.default_rng(1).random(X.shape) < 0.15)
    incomplete.iloc[0] = np.nan
    scores = fit_and_predict(classifier, incomplete, y)
    assert_allclose(scores[0], 0.5)
    assert classifier.score(incomplete, y) > 0.85
    alone = [classifier.predict_proba(incomplete[row : row + 1])[0] for row in range(10)]
    assert_allclose(alone, scores[:10])


def test_constant_features_give_constant_output(model):
    assert_allclose(fit_and_predict(model, np.ones((6, 2)), np.arange(6) % 2), 0.5)
    assert model.describe_rules()[0].startswith("IF anything THEN")


def test_classifier_accepts_categories_and_intervals(classifier, genes):
    X, y = genes
    level = pd.cut(X["AURKA"], [-9, 1, 3, 9], labels=["low", "medium", "high"]).astype(str)
    mixed = pd.DataFrame({"AURKA": level, "BCL2_lower": X["BCL2"], "BCL2_upper": X["BCL2"] + 1})
    assert classifier.fit(mixed, y).score(mixed, y) > 0.9
    unseen, missing = (mixed.assign(AURKA=value) for value in ("other", None))
    assert_allclose(classifier.predict_proba(unseen), classifier.predict_proba(missing))
    premises = [rule.split(" THEN ")[0] for rule in classifier.describe_rules()]
    assert all(text.count("BCL2 is") == text.count("AURKA is") == 1 for text in premises)


def test_few_distinct_rows_still_give_confident_calls(classifier):
    y = np.arange(60) % 2
    scores = fit_and_predict(classifier, pd.DataFrame({"er": y == 1}), y)
    assert scores[range(60), y].min() > 0.9


def test_duplicated_noise_selects_large_alpha():
    X, y = np.random.default_rng(0).normal(size=(50, 40)), np.arange(50) % 2
    assert ANFISClassifier(random_state=0).fit(np.tile(X, (2, 1)), np.tile(y, 2)).alpha_ > 1


def test_describe_rules_names_terms_and_classes(genes):
    X, y = genes
    y = np.array(["good", "poor"])[y]
    rules = NeuroFuzzyClassifier(n_rules=1).fit(X, y).describe_rules(2)
    assert [rule.split(" (weight 0.")[0] for rule in rules] == [
        "IF AURKA is low AND BCL2 is high AND 1 more THEN good",
        "IF AURKA is high AND BCL2 is low AND 1 more THEN poor",
    ]
    rules = ANFISClassifier(n_rules=2, random_state=0).fit(X, y).describe_rules(1)
    assert min(rules).startswith("IF AURKA is high AND 2 more THEN poor (")
    line = ANFISRegressor(n_rules=1).fit(X[["AURKA", "BCL2"]], 5 + 3 * X["AURKA"] - X["BCL2"])
    assert line.describe_rules()[0].endswith("THEN y = 5 + 3 AURKA - 1 BCL2")


@pytest.mark.parametrize(
    ("model", "shape", "message"),
    [
        (ANFISClassifier(partition="grid", n_memberships=4), (20, 12), "16,777,216 rules.*cluster"),
        (ANFISRegressor(partition="grid"), (20, 25_000), r"2\^25000 rules"),
        (ANFISRegressor(partition="grid"), (6001, 10), "at most 6,000"),
        (ANFISClassifier(order=2), (20, 2), "order"),
        (ANFISClassifier(class_weight={"other": 2}), (20, 2), "class_weight"),
        (NeuroFuzzyClassifier(n_rules=0), (20, 2), "n_rules"),
    ],
)
def test_fit_rejects_invalid_parameters_and_oversized_models(model, shape, message):
    with pytest.raises(InputError, match=message):
        model.fit(np.random.default_rng(0).random(shape), np.arange(shape[0]) % 2)
