import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

from sklearn_fuzzy import (
    LAMDA,
    MEMBAS,
    ForwardMarginSelector,
    InputError,
    InterSym,
    Signature,
    SignatureCV,
    SurvivalLAMDA,
    SurvivalSignatureCV,
)
from sklearn_fuzzy._base.design import StudyDesign
from tests import oracles
from tests.follow_up import make_follow_up
from tests.samples import add_names, make_mixed_frame

FOLDS = KFold(3, shuffle=True, random_state=0)


class SumOfFeatures(BaseEstimator):
    """Risk model from outside the package."""

    def fit(self, X, y):
        self.means_ = X[y["event"]].mean(axis=0) - X.mean(axis=0)
        return self

    def predict(self, X):
        return X @ self.means_


def make_cohort(sample_count=60, gene_count=600, effect=0.8, seed=0):
    X = np.random.default_rng(seed).normal(size=(sample_count, gene_count))
    return X, make_follow_up(effect * X[:, :3].sum(axis=1), seed)


def compute_c_index(y, risk):
    from lifelines.utils import concordance_index

    return concordance_index(y["time"], -risk, y["event"])


def duplicate_by_membership(X, membership):
    weights = np.concatenate([1 - membership, membership])
    return np.vstack([X, X]), np.repeat([0, 1], len(X)), weights


def test_survival_lamda_matches_the_worked_example():
    X = np.array([[9.0], [4], [7], [5], [1], [2]])
    y = np.array(list(zip([1, 0, 1, 1, 0, 0], range(1, 7), strict=True)), "bool, float")
    membership = np.array([0.916667, 0.416667, 0.729167, 0.520833, 0.208333, 0.208333])
    expected = LAMDA().fit(*duplicate_by_membership(X, membership)).predict_proba(X)[:, 1]
    assert_allclose(SurvivalLAMDA().fit(X, y).predict(X), expected, atol=1e-5)


def test_survival_lamda_is_a_weighted_lamda_on_the_unweighted_sigmoid():
    X, y = make_cohort(gene_count=8)
    scaled = oracles.scale_by_sigmoid(X)
    expected = LAMDA().fit(*duplicate_by_membership(scaled, oracles.compute_poor_membership(y)))
    model = SurvivalLAMDA(scaling="sigmoid").fit(X, y)
    assert_allclose(model.predict(X), expected.predict_proba(scaled)[:, 1], atol=1e-9)
    assert model.score(X, y) == pytest.approx(compute_c_index(y, model.predict(X)), abs=1e-9)


@pytest.mark.parametrize("selector", [MEMBAS(3), InterSym(3)], ids=repr)
def test_margins_weight_each_patient_by_membership(selector):
    X, y = make_cohort(gene_count=20)
    weighted = duplicate_by_membership(X, oracles.compute_poor_membership(y))
    assert_allclose(clone(selector).fit(X, y).margins_, selector.fit(*weighted).margins_, atol=1e-9)


def test_survival_lamda_weights_are_frequencies_on_mixed_features():
    X, classes = make_mixed_frame()
    y, weights = make_follow_up(classes), np.random.default_rng(0).integers(0, 4, 40)
    model = SurvivalLAMDA(scaling="sigmoid")
    repeated = clone(model).fit(X.iloc[np.arange(40).repeat(weights)], y.repeat(weights))
    assert_allclose(model.fit(X, y, weights).predict(X), repeated.predict(X), atol=1e-9)


@pytest.mark.parametrize("model", [SurvivalLAMDA(), SurvivalSignatureCV(random_state=0)], ids=repr)
def test_survival_curves_on_noise_do_not_separate_the_training_patients(model):
    X, y = make_cohort(150, effect=0)
    survival = model.fit(X, y).predict_survival_function(X, [0.7])
    assert model.score(X, y) > 0.7
    assert survival.std() < 0.12
    cumulative_hazard = sum(1 / np.sum(y["time"] >= t) for t in y["time"][y["event"]] if t <= 0.7)
    assert survival.mean() == pytest.approx(np.exp(-cumulative_hazard), abs=0.05)


def test_search_finds_the_genes_and_calibrates_new_patients():
    (X, y), (new, new_y) = make_cohort(1000, 100), make_cohort(1000, 100, seed=1)
    search = SurvivalSignatureCV(random_state=0).fit(X, y)
    assert set(search.selected_features_[:3]) == {"x0", "x1", "x2"}
    assert search.best_size_ == 5
    assert search.score(new, new_y) > 0.72
    curves = search.predict_survival_function(new, [0.2, 0.5, 1])
    assert search.best_estimator_[-1].risk_model_ == search.risk_model_
    true_survival = np.exp(-np.outer(np.exp(0.8 * new[:, :3].sum(axis=1)), [0.2, 0.5, 1]))
    for quartile in np.split(np.argsort(search.predict(new)), 4):
        assert_allclose(
            curves[quartile].mean(axis=0), true_survival[quartile].mean(axis=0), atol=0.08
        )


@pytest.mark.parametrize(
    "parts",
    [
        (ForwardMarginSelector(), SurvivalLAMDA(scaling="sigmoid", shrinkage=0.5)),
        (MEMBAS(), SurvivalLAMDA(feature_weights="rank")),
        (MEMBAS(), SumOfFeatures()),
    ],
    ids=repr,
)
def test_search_equals_a_loop_over_pipelines(parts):
    X, y = make_cohort()
    exigencies = [1] if isinstance(parts[1], SurvivalLAMDA) else None
    search = SurvivalSignatureCV(*parts, sizes=[2, 6], exigencies=exigencies, cv=FOLDS).fit(X, y)
    for size, score in zip([2, 6], search.cv_results_["score"], strict=True):
        pipeline = make_pipeline(clone(parts[0]).set_params(n_features_to_select=size), parts[1])
        risk = np.empty(len(y))
        for train, test in FOLDS.split(X):
            risk[test] = pipeline.fit(X[train], y[train]).predict(X[test])
        assert score == pytest.approx(compute_c_index(y, risk), abs=1e-9)
        if size == search.best_size_:
            assert_allclose(search.out_of_fold_scores_, risk)
            assert_allclose(search.predict(X), pipeline.fit(X, y).predict(X))


def test_custom_scorer_receives_the_pooled_risks():
    X, y = make_cohort()
    search = SurvivalSignatureCV(sizes=[2, 6], cv=FOLDS)
    expected = search.fit(X, y).cv_results_["score"]
    search.set_params(scoring=lambda model, X, y: -compute_c_index(y, model.predict(X)))
    assert_allclose(search.fit(X, y).cv_results_["score"], -expected)


def test_strata_keep_a_batch_marker_out_of_the_panel():
    X, _ = make_cohort(200)
    strata = np.arange(200) % 2
    X[:, 9] += 4 * strata
    y = make_follow_up(0.8 * X[:, 0] + 2.5 * strata - 1.5)
    search = SurvivalSignatureCV(sizes=[1], random_state=0)
    assert search.fit(X, y).selected_features_.tolist() == ["x9"]
    design = StudyDesign(np.arange(200), strata)
    assert search.fit(X, y, design).selected_features_.tolist() == ["x0"]


def test_signature_file_gives_the_same_risk_scores(tmp_path):
    X, y = make_cohort()
    search = SurvivalSignatureCV(sizes=[5], random_state=0).fit(add_names(X), y)
    Signature.from_estimator(search, add_names(X), y).save(tmp_path / "signature.json")
    predictions = Signature.load(tmp_path / "signature.json").predict(add_names(X))
    assert_allclose(predictions["score"], search.predict(add_names(X)))


def test_grid_search_tunes_a_survival_pipeline():
    pipeline = make_pipeline(ForwardMarginSelector(), SurvivalLAMDA(scaling="sigmoid"))
    grid = {"forwardmarginselector__n_features_to_select": [3, 60]}
    search = GridSearchCV(pipeline, grid, cv=FOLDS).fit(*make_cohort(200))
    assert search.best_estimator_[0].n_features_to_select == 3


@pytest.mark.parametrize("model", [LAMDA(), SignatureCV()], ids=repr)
def test_classifier_refuses_a_survival_target(model):
    with pytest.raises(InputError, match="survival"):
        model.fit(*make_cohort())


@pytest.mark.parametrize("model", [SurvivalLAMDA(), SurvivalSignatureCV()], ids=repr)
def test_risk_model_refuses_labels_and_follow_up_without_events(model):
    X, y = make_cohort()
    with pytest.raises(InputError, match="structured array"):
        model.fit(X, y["event"])
    y["event"] = False
    with pytest.raises(InputError, match="no events"):
        model.fit(X, y)
