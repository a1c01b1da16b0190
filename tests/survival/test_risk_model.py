import msgspec
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import softmax
from sksurv.linear_model import CoxPHSurvivalAnalysis

from sklearn_fuzzy._base.regression import fit_cox, fit_logistic
from sklearn_fuzzy._base.risk_model import RiskModel, fit_risk_model
from sklearn_fuzzy._base.targets import SurvivalTarget, read_target
from sklearn_fuzzy.exceptions import InputError


def make_survival(sample_count=300):
    rng = np.random.default_rng(0)
    design = rng.normal(size=(sample_count, 2))
    time = np.round(rng.exponential(5 * np.exp(-design @ [0.8, -0.4])))
    return design, SurvivalTarget(rng.random(sample_count) < 0.7, time, 4.0)


def test_cox_fit_equals_statsmodels_with_ties_and_strata():
    design, target = make_survival()
    strata = np.arange(len(design)) % 3
    expected = sm.PHReg(target.time, design, target.event, strata=strata, ties="efron").fit()
    fit = fit_cox(design, target.event, target.time, strata)
    np.testing.assert_allclose(fit.coefficients, expected.params, atol=1e-9)
    np.testing.assert_allclose(fit.standard_errors, expected.bse, atol=1e-9)


def test_logistic_fit_equals_statsmodels():
    design, target = make_survival()
    design, positive = sm.add_constant(design), target.time < 3
    expected = sm.Logit(positive, design).fit(disp=False)
    fit = fit_logistic(design, positive)
    np.testing.assert_allclose(fit.coefficients, expected.params, atol=1e-9)
    np.testing.assert_allclose(fit.standard_errors, expected.bse, atol=1e-8)


def test_survival_curves_equal_scikit_survival():
    design, target = make_survival()
    standardized = (design - design.mean(axis=0)) / design.std(axis=0)
    expected = CoxPHSurvivalAnalysis(alpha=1, ties="efron", tol=1e-14)
    curves = expected.fit(standardized, target.values).predict_survival_function(standardized)
    covariates = pd.DataFrame({"age": 60 + 10 * design[:, 1]})
    model = fit_risk_model(target, design[:, 0], covariates)
    survival = model.predict_survival(design[:, 0], [0, 4, 7.5], covariates)
    np.testing.assert_allclose(survival, [curve([0, 4, 7.5]) for curve in curves], atol=1e-9)
    np.testing.assert_allclose(
        model.predict_probability(design[:, 0], covariates), 1 - survival[:, 1]
    )
    with pytest.raises(InputError, match="beyond the training follow-up"):
        model.predict_probability(design[:, 0], covariates, horizon=1e4)


@pytest.mark.parametrize("class_count", [2, 4])
def test_calibration_recovers_the_true_probabilities(class_count):
    rng = np.random.default_rng(0)
    predictors = rng.normal(size=(4000, class_count))
    expected = softmax(predictors + np.arange(class_count) / 2, axis=1)
    y = (rng.random((4000, 1)) > expected.cumsum(axis=1)).sum(axis=1)
    scores = softmax(predictors / 30, axis=1)
    model = fit_risk_model(read_target(scores, y), scores)
    assert np.abs(model.predict_probability(scores) - expected).mean() < 0.015


def test_calibration_is_finite_under_separation_and_never_reverses_the_scores():
    y = np.repeat([0, 1], [30, 10])
    scores = np.eye(2)[y]
    target = read_target(scores, y)
    probabilities = fit_risk_model(target, scores).predict_probability(scores)[:, 1]
    assert 0.9 < probabilities[-1] < 0.999
    for uninformative in (1 - scores, np.full((40, 2), 0.5)):
        model = fit_risk_model(target, uninformative)
        np.testing.assert_allclose(model.predict_probability(scores)[:, 1], 0.25, atol=1e-3)


def test_clinical_model_handles_levels_and_missing_values_and_round_trips():
    design, target = make_survival()
    covariates = pd.DataFrame(
        {"stage": np.where(design[:, 0] > 0, "III", "I"), "age": design[:, 1], "empty": np.nan}
    )
    covariates.loc[:9, ["stage", "age"]] = np.nan
    fitted = fit_risk_model(target, covariates=covariates)
    model = msgspec.json.decode(msgspec.json.encode(fitted), type=RiskModel)
    scores = model.predict_scores(None, covariates.iloc[:, ::-1])
    np.testing.assert_array_equal(scores, fitted.predict_scores(None, covariates))
    np.testing.assert_array_equal(scores[:10], 0)
    assert scores[covariates.stage == "III"].mean() > scores[covariates.stage == "I"].mean() + 0.5
    with pytest.warns(UserWarning, match="not seen in training.*'IV'"):
        assert model.predict_scores(None, covariates[:1].assign(stage="IV")) == 0
    with pytest.raises(InputError, match=r"needs these covariates: 'age'"):
        model.predict_scores(None, covariates.drop(columns="age"))


def test_calibration_holds_at_the_horizon_when_the_effect_wanes():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=3000)
    early_time = rng.exponential(3 * np.exp(-scores))
    time = np.where(early_time < 1, early_time, 1 + rng.exponential(size=3000))
    model = fit_risk_model(SurvivalTarget(np.ones(3000, dtype=bool), time, 1.0), scores)
    expected = 1 - np.exp(-np.exp(scores) / 3)
    assert np.abs(model.predict_probability(scores) - expected).mean() < 0.015
