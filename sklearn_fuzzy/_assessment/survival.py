"""Survival by call and by score, and regression tables of the score beside covariates."""

import math
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
import numpy as np
import pandas as pd
from scipy.special import chdtrc, chdtri

from .. import survival
from .._base.design import StudyDesign
from .._base.metrics import NORMAL_QUANTILE, Inference, infer_difference
from .._base.targets import SurvivalTarget, Target
from .._results.common import GroupSurvival, MultivariableModel, TextbookTest
from .._settings.outcome import SIGNIFICANCE_LEVEL

Term = TypeVar("Term", bound=msgspec.Struct)

CALL_TERM, SCORE_TERM = "positive call", "signature score (per SD)"
# In cross-validation a patient counts twice, when scored and through the models that the patient
# trains, which can double a variance. Permutations understate that, because the reported calls
# average over more repeats than a permutation reruns.
CV_VARIANCE_SCALE = 2.0


def compare_risk_groups(
    follow_up: pd.DataFrame,
    scores: np.ndarray,
    is_high_risk: np.ndarray,
    *,
    strata: np.ndarray | None = None,
    covariates: pd.DataFrame | None = None,
    horizon: float | None = None,
    null_statistics: Mapping[float | None, np.ndarray] | None = None,
) -> GroupSurvival:
    """Compare survival by call and by score, in one sample of each patient.

    Parameters
    ----------
    follow_up : DataFrame
        Columns ``time`` and ``event``, with NaN for a missing value.
    scores, is_high_risk : ndarray of shape (n_patients,)
        Scores of the positive class or risk scores, and the calls.
    strata, covariates, horizon
        Optional strata; covariates of a multivariable model; end of a second comparison.
    null_statistics : mapping, optional
        None for patients who were never trained on. For cross-validated calls, the log-rank
        chi-squares of the permutations by horizon (None for all follow-up), if there are any.
    """
    time, event = follow_up["time"].to_numpy(), follow_up["event"].to_numpy()

    def compare_groups(limit: float | None) -> GroupSurvival:
        options: dict[str, Any] = {"strata": strata, "horizon": limit}
        textbook = survival.compare_survival(time, event, is_high_risk, **options)
        result = GroupSurvival(**textbook.to_dict())
        if null_statistics is None:
            # Wald's CI is the usual one; where it contradicts the log-rank test, invert that test.
            covers_one = textbook.ci_low <= 1 <= textbook.ci_high
            if covers_one != (textbook.logrank_p <= SIGNIFICANCE_LEVEL):
                return result
            options["critical_value"] = NORMAL_QUANTILE
            return GroupSurvival(
                **survival.compare_survival(time, event, is_high_risk, **options).to_dict()
            )
        scale, critical_value, p = _test_logrank(
            textbook.logrank_statistic, null_statistics.get(limit)
        )
        corrected = survival.compare_survival(
            time, event, is_high_risk, critical_value=critical_value, **options
        ).to_dict()
        corrected.update(logrank_p=p, wilcoxon_p=_scale_p_value(result.wilcoxon_p, scale))
        return GroupSurvival(
            **corrected,
            variance_scale=scale,
            textbook=TextbookTest(
                ci_low=result.ci_low, ci_high=result.ci_high, logrank_p=result.logrank_p
            ),
        )

    result = compare_groups(None)
    scale = result.variance_scale or 1.0
    details = _assess_scores(time, event, scores, strata, scale)
    if horizon is not None:
        details["to_horizon"] = compare_groups(horizon)
    if covariates is not None:
        terms = _prepend_term(CALL_TERM, is_high_risk, covariates)
        fitted = survival.cox_model(time, event, terms, strata=strata).to_dict()
        details["multivariable"] = model = msgspec.convert(fitted, MultivariableModel)
        model.terms[0] = _scale_variance(model.terms[0], "hazard_ratio", scale)
    return msgspec.structs.replace(result, **details)


def tabulate_score_regression(
    target: Target,
    scores: np.ndarray,
    covariates: pd.DataFrame | None,
    design: StudyDesign | None = None,
    variance_scale: float = 1.0,
) -> "survival.RegressionTables":
    """Fit univariable and multivariable models of a score per SD and of the covariates.

    ``variance_scale`` multiplies the variance of the score's coefficient.
    """
    if covariates is None:
        covariates = pd.DataFrame(index=range(len(scores)))
    terms = _prepend_term(SCORE_TERM, scores / (np.nanstd(scores, ddof=1) or 1), covariates)
    tables = survival.tabulate_regression(target, terms, groups=design)
    for rows in (tables.univariable, tables.multivariable):
        rows[0] = _scale_variance(rows[0], "ratio", variance_scale)
    return tables


def _prepend_term(name: str, values: np.ndarray, covariates: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([pd.Series(values, name=name), covariates.reset_index(drop=True)], axis=1)


def _assess_scores(
    time: np.ndarray, event: np.ndarray, scores: np.ndarray, strata: Any, variance_scale: float
) -> dict[str, Any]:
    details: dict[str, Any] = {
        "concordance": survival.concordance(time, event, scores, strata=strata)
    }
    is_known = ~np.isnan(time + event)
    if not np.any(event[is_known] == 1):
        return details
    data = (
        SurvivalTarget(event[is_known] == 1, time[is_known]),
        scores[is_known],
        None if strata is None else strata[is_known],
    )
    log_ratio, error = survival.fit_hazard_ratio(*data, per_sd=True)
    if math.isfinite(log_ratio):
        margin = NORMAL_QUANTILE * math.sqrt(variance_scale) * error
        p = infer_difference(log_ratio, variance_scale * error**2).p
        ratio = Inference(
            log_ratio, log_ratio - margin, log_ratio + margin, p
        ).exponentiate_estimate()
        details["hazard_ratio_per_sd"] = ratio
        details["proportional_hazards_p"] = survival.check_proportional_hazards(*data).p
    return details


def _test_logrank(statistic: float, null: np.ndarray | None) -> tuple[float, float, float | None]:
    """Compute the variance scale, the critical z and the p-value of cross-validated calls.

    The p-value is at most 0.05 exactly when ``statistic`` exceeds the square of the critical z.
    """
    if null is None or not (null := np.nan_to_num(null)).any():
        return CV_VARIANCE_SCALE, NORMAL_QUANTILE * math.sqrt(CV_VARIANCE_SCALE), None
    scale = max(float(null.mean()), CV_VARIANCE_SCALE)
    null = np.sort(null * scale / null.mean())
    rank = int(SIGNIFICANCE_LEVEL * (len(null) + 1) + 1e-9)
    p = (1 + np.sum(null >= statistic)) / (1 + len(null))
    return scale, math.sqrt(null[-rank]), None if math.isnan(statistic) else float(p)


def _scale_p_value(p: float | None, variance_scale: float) -> float | None:
    return None if p is None else float(chdtrc(1, chdtri(1, p) / variance_scale))


def _scale_variance(term: Term, ratio_field: str, variance_scale: float) -> Term:
    """Multiply the variance behind a term's Wald CI and p-value."""
    fields = msgspec.structs.asdict(term)
    if (ratio := fields[ratio_field]) is None or variance_scale == 1:
        return term
    with np.errstate(over="ignore"):
        factors = np.array([fields["ci_low"], fields["ci_high"]], dtype=float) / ratio
        low, high = (ratio * factors ** math.sqrt(variance_scale)).tolist()
    p = _scale_p_value(fields["p"], variance_scale)
    return msgspec.structs.replace(term, ci_low=low, ci_high=high, p=p)
