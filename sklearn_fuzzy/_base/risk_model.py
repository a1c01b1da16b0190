"""Risk models on a signature's score, on clinical covariates, or on both."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..exceptions import InputError
from .covariates import Covariate, describe_covariates, encode_covariates
from .records import NonEmptyList, NonNegative, Positive, Record, check_distinct, check_lengths
from .regression import compute_log_softmax, fit_conditional_logit, fit_cox
from .survival_metrics import evaluate_steps, tabulate_events
from .targets import ClassTarget, SurvivalTarget, Target

# Ridge penalties on standardized terms: Gaussian priors with an SD of 1 on a log hazard ratio and
# of about 2.5 on a log odds ratio. They keep the coefficients finite under separation.
_COX_PENALTY = 1.0
_LOGISTIC_PENALTY = 0.16
_INTERCEPT_PENALTY = 1e-3
_MIN_SCORE = 1e-6

_Coefficients = tuple[np.ndarray, float, np.ndarray]


class BaselineHazard(Record, frozen=True):
    """Breslow's cumulative hazard at each training event time, for a linear predictor of 0."""

    times: list[NonNegative]
    cumulative_hazards: list[NonNegative]
    last_time: NonNegative
    horizon: Positive | None = None

    def __post_init__(self) -> None:
        check_lengths(len(self.times), "time", [self.cumulative_hazards])
        if (np.diff([self.times, self.cumulative_hazards]) < 0).any():
            raise InputError("The times and cumulative_hazards must be in ascending order")

    def resolve_horizon(self, horizon: float | None) -> float:
        """Validate a requested horizon, or return the default one if it is None."""
        if horizon is None:
            # A training fold can end before the cohort's horizon, so the default is not checked.
            if self.horizon is None:
                raise InputError("The risk of an event needs a horizon; got horizon=None.")
            return self.horizon
        if horizon > self.last_time:
            raise InputError(
                f"horizon={horizon:g} is beyond the training follow-up (0 to {self.last_time:g})."
            )
        return horizon

    def compute_survival(self, log_ratios: np.ndarray, times: Any) -> np.ndarray:
        """Compute survival probabilities of shape (n_samples, n_times)."""
        times = np.atleast_1d(np.asarray(times, dtype=float))
        if times.ndim != 1 or not (times >= 0).all():
            raise InputError(f"times must be a list of non-negative numbers; got {times}.")
        hazards = evaluate_steps(np.array(self.times), np.array(self.cumulative_hazards), times, 0)
        return np.exp(-np.outer(np.exp(np.minimum(log_ratios, 100)), hazards))


class RiskModel(Record, frozen=True):
    """Logistic, multinomial or Cox model with one linear predictor per class, or one for survival.

    Attributes
    ----------
    intercepts : list of float
        Constant of each linear predictor.
    slope : float or None
        Coefficient of the score, shared by the classes; None for a model of covariates alone.
    log_scores : bool
        Whether the score enters as its logarithm.
    covariates : list of Covariate
        Covariates, in the order of their terms.
    means : list of float
        Training mean of each term. Terms are centered on it, and it replaces a missing value.
    coefficients : list of list of float
        Coefficient of each term in each linear predictor.
    baseline : BaselineHazard or None
        Baseline of a Cox model; None for classes.
    """

    intercepts: NonEmptyList[float]
    slope: NonNegative | None = None
    log_scores: bool = False
    covariates: list[Covariate] = []  # noqa: RUF012 (msgspec copies empty defaults)
    means: list[float] = []  # noqa: RUF012
    coefficients: list[list[float]] = []  # noqa: RUF012
    baseline: BaselineHazard | None = None

    def __post_init__(self) -> None:
        check_distinct("covariates", self.covariate_names)
        term_count = sum(covariate.term_count for covariate in self.covariates)
        check_lengths(term_count, "term", [self.means, self.coefficients])
        check_lengths(len(self.intercepts), "intercept", self.coefficients)
        if (len(self.intercepts) == 1) != (self.baseline is not None):
            raise InputError("A risk model needs one intercept per class, or one and a baseline")
        if self.slope is None and not self.covariates:
            raise InputError("A risk model needs a slope or covariates")

    @property
    def covariate_names(self) -> list[str]:
        """Names of the columns that `covariates` must have."""
        return [covariate.name for covariate in self.covariates]

    def predict_scores(self, scores: Any, covariates: Any = None) -> np.ndarray:
        """Predict class probabilities (n_samples, n_classes) or log hazard ratios (n_samples,)."""
        terms = encode_covariates(self.covariates, covariates) if self.covariates else None
        return self.predict_from_terms(scores, terms)

    def predict_from_terms(self, scores: Any, terms: np.ndarray | None) -> np.ndarray:
        """Predict as `predict_scores` does, from the output of `encode_covariates`."""
        predictors = np.array(self.intercepts)
        if self.slope is not None:
            predictors = predictors + self.slope * _transform_scores(scores, self.log_scores)
        if terms is not None:
            predictors = predictors + np.nan_to_num(terms - self.means) @ self.coefficients
        return predictors[:, 0] if self.baseline else np.exp(compute_log_softmax(predictors))

    def predict_probability(
        self, scores: Any, covariates: Any = None, horizon: float | None = None
    ) -> np.ndarray:
        """Predict class probabilities, or the risk of an event by `horizon` (n_samples,).

        `horizon` defaults to that of the training target.
        """
        return self.convert_to_probability(self.predict_scores(scores, covariates), horizon)

    def convert_to_probability(
        self, predicted: np.ndarray, horizon: float | None = None
    ) -> np.ndarray:
        """Convert the output of `predict_scores` to that of `predict_probability`."""
        if self.baseline is None:
            return predicted
        horizon = self.baseline.resolve_horizon(horizon)
        return 1 - self.baseline.compute_survival(predicted, horizon)[:, 0]

    def predict_survival(self, scores: Any, times: Any, covariates: Any = None) -> np.ndarray:
        """Predict survival probabilities of shape (n_samples, n_times).

        The curves are constant after the last training event.
        """
        if self.baseline is None:
            raise InputError("Survival curves need a model that was fitted to a survival target.")
        return self.baseline.compute_survival(self.predict_scores(scores, covariates), times)


def fit_risk_model(target: Target, scores: Any = None, covariates: Any = None) -> RiskModel:
    """Fit a calibration (`scores`), a clinical model (`covariates`) or a combined model (both).

    Parameters
    ----------
    target : Target
        Outcome of the training samples.
    scores : array-like of shape (n_samples, n_classes) or (n_samples,), optional
        Out-of-fold scores. Samples whose score is NaN are left out. The slope is never negative,
        so that the probabilities cannot reverse the order of the scores.
    covariates : DataFrame of shape (n_samples, n_covariates), optional
        Numbers and categories; missing values are allowed.
    """
    if covariates is None:
        return fit_risk_model_to_terms(target, scores)
    described = describe_covariates(covariates)
    terms = encode_covariates(described, covariates)
    return fit_risk_model_to_terms(target, scores, described, terms)


def fit_risk_model_to_terms(
    target: Target,
    scores: Any,
    covariates: Sequence[Covariate] = (),
    terms: np.ndarray | None = None,
) -> RiskModel:
    """Fit as `fit_risk_model` does, from the output of `encode_covariates`."""
    terms = np.empty((len(target), 0)) if terms is None else terms
    log_scores, predictors = False, None
    if scores is not None:
        scores = np.asarray(scores, dtype=float)
        rows = ~np.isnan(scores.reshape(len(target), -1)).any(axis=1)
        target, scores, terms = target.take(rows), scores[rows], terms[rows]
        log_scores = scores.ndim == 2 and bool(((scores >= 0) & (scores <= 1)).all())
        predictors = _transform_scores(scores, log_scores)

    observed_counts = np.maximum(np.sum(~np.isnan(terms), axis=0), 1)
    means = np.nansum(terms, axis=0) / observed_counts
    centered = np.nan_to_num(terms - means)
    # Indicators keep their unit: standardizing a rare level would remove its penalty.
    is_indicator = ((terms == 0) | (terms == 1) | np.isnan(terms)).all(axis=0)
    inverse_scales = np.where(is_indicator, 1.0, _invert_scale(centered, means, axis=0))
    standardized = centered * inverse_scales

    fit: Any = _fit_survival if isinstance(target, SurvivalTarget) else _fit_classes
    intercepts, slope, coefficients = fit(target, predictors, standardized)
    if slope < 0:
        intercepts, slope, coefficients = fit(target, None, standardized)
    baseline = None
    if isinstance(target, SurvivalTarget):
        linear = intercepts + standardized @ coefficients
        linear += 0 if predictors is None else slope * predictors
        baseline = _estimate_baseline_hazard(target, linear[:, 0])
    return RiskModel(
        intercepts.tolist(),
        None if scores is None else slope,
        log_scores,
        list(covariates),
        means.tolist(),
        (coefficients * inverse_scales[:, None]).tolist(),
        baseline,
    )


def _transform_scores(scores: Any, log_scores: bool) -> np.ndarray:
    """Return the scores as they enter the linear predictors, of shape (n_samples, n_predictors)."""
    scores = np.asarray(scores, dtype=float)
    scores = scores[:, None] if scores.ndim == 1 else scores
    return np.log(np.maximum(scores, _MIN_SCORE)) if log_scores else scores


def _invert_scale(centered: np.ndarray, mean: Any, axis: int | None = None) -> np.ndarray:
    """Compute 1 / SD, or 0 where the values vary by no more than rounding error."""
    scale = np.sqrt(np.mean(centered**2, axis=axis))
    return 1 / np.where(scale > 1e-12 * np.abs(mean), scale, np.inf)


def _fit_survival(
    target: SurvivalTarget, predictors: np.ndarray | None, terms: np.ndarray
) -> _Coefficients:
    """Fit a Cox model, and return its intercepts, slope and term coefficients."""
    score = np.zeros(len(terms)) if predictors is None else predictors[:, 0]
    mean = score.mean()
    inverse_scale = _invert_scale(score - mean, mean)
    design = np.column_stack([(score - mean) * inverse_scale, terms])
    event = target.event
    if target.horizon is not None and not terms.size:
        # The effect of a signature often wanes, and a calibration must hold at the horizon.
        event = event & (target.time <= target.horizon)
    coefficients = fit_cox(design, event, target.time, penalty=_COX_PENALTY).coefficients
    slope = float(coefficients[0] * inverse_scale)
    return np.array([-slope * mean]), slope, coefficients[1:, None]


def _fit_classes(
    target: ClassTarget, predictors: np.ndarray | None, terms: np.ndarray
) -> _Coefficients:
    """Fit a multinomial model, and return its intercepts, slope and term coefficients."""
    class_count, (sample_count, term_count) = len(target.labels.classes), terms.shape
    score = np.zeros((sample_count, class_count)) if predictors is None else predictors
    means = score.mean(axis=0)
    score = score - means
    score -= score.mean(axis=1, keepdims=True)
    inverse_scale = _invert_scale(2 * score, np.abs(means).max())  # SD of the log odds
    # Orthogonal contrasts penalize all classes alike. Any two classes are at distance 1.
    contrasts = np.linalg.eigh(np.eye(class_count) - 1 / class_count)[1][:, 1:] / np.sqrt(2)
    with_intercept = np.column_stack([np.ones(sample_count), terms])
    by_class = np.einsum("ij,kc->ikjc", with_intercept, contrasts).reshape(*score.shape, -1)
    design = np.concatenate([score[:, :, None] * inverse_scale, by_class], axis=2)
    penalties = np.full(design.shape[2], _LOGISTIC_PENALTY)
    penalties[1:class_count] = _INTERCEPT_PENALTY
    fitted = fit_conditional_logit(design, target.labels.codes, penalties).coefficients
    slope = float(fitted[0] * inverse_scale)
    coefficients = fitted[1:].reshape(term_count + 1, -1) @ contrasts.T
    return coefficients[0] - slope * means, slope, coefficients[1:]


def _estimate_baseline_hazard(target: SurvivalTarget, linear: np.ndarray) -> BaselineHazard:
    table = tabulate_events(target.event, target.time)
    at_risk = np.cumsum(np.bincount(table.time_index, np.exp(linear))[::-1])[::-1]
    has_events = table.events > 0
    return BaselineHazard(
        table.times[has_events].tolist(),
        np.cumsum(table.events[has_events] / at_risk[has_events]).tolist(),
        float(table.times[-1]),
        None if target.horizon is None else float(target.horizon),
    )
