from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from lifelines import KaplanMeierFitter
from scipy.special import expit, logit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss
from sklearn.model_selection import KFold
from sksurv.metrics import brier_score

from sklearn_fuzzy import cross_evaluate
from sklearn_fuzzy._base.targets import read_target
from sklearn_fuzzy.exceptions import InputError
from sklearn_fuzzy.model_selection import assess_calibration, calibrate, evaluate_added_value
from sklearn_fuzzy.model_selection._evaluation import Evaluation, FoldResult
from sklearn_fuzzy.survival import make_survival_target

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def simulate_outcome(task, predictor, rng):
    """Return the target, and scores that have the right order but the wrong scale."""
    if task == "survival":
        time, censoring = rng.exponential(np.exp(-predictor)), rng.uniform(0, 3, len(predictor))
        y = make_survival_target(np.minimum(time, censoring), time <= censoring)
        return read_target(predictor, y, horizon=0.8), lambda values: 0.5 + values / 50
    loadings = np.array([0, 1] if task == "binary" else [0, 1, -1])
    noise = rng.gumbel(size=(len(predictor), len(loadings)))
    target = read_target(predictor, np.argmax(np.outer(predictor, loadings) + noise, axis=1))
    return target, lambda values: softmax(np.outer(values, loadings) / 50, axis=1)


def make_evaluation(target, scores):
    splits = list(KFold(3).split(scores))
    folds = [FoldResult(scores[test], test * 0, None, scores[train]) for train, test in splits]
    return Evaluation.from_folds(target, None, splits, folds)


def test_binary_calibration_equals_the_textbook_formulas():
    rng = np.random.default_rng(0)
    risk = expit(rng.normal(size=100))
    is_case = rng.random(100) < risk**2
    result = assess_calibration(np.where(is_case, "case", "control"), risk, pos_label="case")
    slope = sm.Logit(is_case, sm.add_constant(logit(risk))).fit(disp=False).params[1]
    intercept = sm.Logit(is_case, np.ones(100), offset=logit(risk)).fit(disp=False).params[0]
    assert (result.calibration_slope, result.intercept) == pytest.approx((slope, intercept))
    assert result.brier_score == pytest.approx(brier_score_loss(is_case, risk), abs=1e-12)
    assert result.null_brier_score == pytest.approx(is_case.var())
    (curve,), (decision,) = result.curves, result.decision_curves
    quartiles = is_case[risk.argsort()].reshape(4, 25)
    np.testing.assert_allclose(curve.observed, quartiles.mean(axis=1))
    limits = sm.stats.proportion_confint(quartiles.sum(axis=1), 25, method="wilson")
    np.testing.assert_allclose([curve.ci_low, curve.ci_high], limits, atol=1e-12)
    thresholds = np.array(decision.thresholds)[:, None]
    gains = np.where(is_case, 1, -thresholds / (1 - thresholds))
    np.testing.assert_allclose(decision.treat_all, gains.mean(axis=1), atol=1e-12)
    expected = np.mean(gains * (risk >= thresholds), axis=1)
    np.testing.assert_allclose(decision.net_benefit, expected, atol=1e-12)


def test_survival_calibration_equals_scikit_survival_and_lifelines():
    rng = np.random.default_rng(0)
    predictor = rng.normal(size=90)
    y, risk = simulate_outcome("survival", predictor, rng)[0].values, expit(predictor)
    result = assess_calibration(y, risk, horizon=0.8)
    assert result.brier_score == pytest.approx(brier_score(y, y, 1 - risk, 0.8)[1][0], abs=1e-12)
    expected = [
        1 - KaplanMeierFitter().fit(y["time"][rows], y["event"][rows]).predict(0.8)
        for rows in risk.argsort().reshape(3, 30)
    ]
    np.testing.assert_allclose(result.curves[0].observed, expected)


@pytest.mark.parametrize("task", ["binary", "multiclass", "survival"])
def test_calibrate_corrects_the_scale_of_the_scores(task):
    rng = np.random.default_rng(0)
    predictor = 1.5 * rng.normal(size=3000)
    target, compute_scores = simulate_outcome(task, predictor, rng)
    result = assess_calibration(
        target, calibrate(make_evaluation(target, compute_scores(predictor)))
    )
    assert result.calibration_slope == pytest.approx(1, abs=0.08)
    assert result.brier_score < 0.85 * result.null_brier_score
    assert len(result.curves) == (3 if task == "multiclass" else 1)
    for curve in result.curves:
        assert np.abs(np.subtract(curve.observed, curve.predicted)).mean() < 0.03


@pytest.mark.parametrize("task", ["binary", "multiclass", "survival"])
def test_added_value_credits_only_information_that_the_covariates_lack(task):
    rng = np.random.default_rng(0)
    age, gene = rng.normal(size=(2, 400))
    target, compute_scores = simulate_outcome(task, age + gene, rng)
    covariates = pd.DataFrame({"age": age, "site": rng.choice(["a", "b", None], 400)})
    gains = []
    for values in (age, gene):
        evaluation = make_evaluation(target, compute_scores(values))
        result = evaluate_added_value(evaluation, covariates)
        gains.append(result.combined.compare(result.clinical))
    assert abs(gains[0].estimate) < 0.005
    assert gains[1].ci_low > 0.02
    clinical, combined = (
        assess_calibration(target, probabilities)
        for probabilities in (result.clinical_probabilities, result.combined_probabilities)
    )
    assert combined.brier_score < clinical.brier_score < clinical.null_brier_score
    rows = rng.permutation(400)
    permuted = evaluate_added_value(
        replace(evaluation, outcome_rows=rows), covariates.iloc[rows.argsort()]
    )
    np.testing.assert_allclose(permuted.combined.all_scores, result.combined.all_scores)


def test_risk_models_do_not_use_the_outcomes_of_their_test_fold():
    rng = np.random.default_rng(0)
    predictor = rng.normal(size=60)
    target, compute_scores = simulate_outcome("binary", predictor, rng)
    flipped = read_target(predictor, target.values ^ (np.arange(60) < 20))
    evaluations = [make_evaluation(y, compute_scores(predictor)) for y in (target, flipped)]
    covariates = {"age": rng.normal(size=60)}
    for predict in (calibrate, lambda e: evaluate_added_value(e, covariates).combined.all_scores):
        before, after = map(predict, evaluations)
        np.testing.assert_array_equal(before[0, :20], after[0, :20])
        assert np.abs(before[0, 20:] - after[0, 20:]).max() > 0.01


def test_calibrate_uses_the_other_folds_without_an_inner_search():
    X = np.random.default_rng(0).normal(size=(60, 2))
    y = X.sum(axis=1) > 0
    probabilities = calibrate(cross_evaluate(LogisticRegression(C=0.1), X, y, random_state=0))
    assert assess_calibration(y, probabilities).brier_score < 0.08
    single_split = cross_evaluate(LogisticRegression(), X, y, cv=[(range(40), range(40, 60))])
    with pytest.raises(InputError, match="no out-of-fold scores"):
        calibrate(single_split)


@pytest.mark.parametrize("risk", [[0.3] * 4, [0, 0, 1, 1], [0.2, 0.4, np.nan, np.nan]])
def test_calibration_slope_is_none_when_not_estimable(risk):
    assert assess_calibration([0, 0, 1, 1], risk).calibration_slope is None


@pytest.mark.parametrize(
    ("y", "risk", "message"),
    [
        ([0, 1, 1], [0.1, 0.2], "must have shape"),
        ([0, 1, 1], [0.1, 0.2, 3], "between 0 and 1"),
        (make_survival_target([1, 2], [1, 0]), [0.1, 0.2], "need the horizon"),
    ],
)
def test_assess_calibration_rejects_invalid_input(y, risk, message):
    with pytest.raises(InputError, match=message):
        assess_calibration(y, risk)
