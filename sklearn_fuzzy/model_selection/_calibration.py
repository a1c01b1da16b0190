"""Calibration of predicted probabilities: Brier score, slope and curves."""

from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import expit, logit

from .._base.design import read_design
from .._base.metrics import compute_proportion_ci
from .._base.regression import fit_conditional_logit, fit_cox
from .._base.survival_metrics import (
    check_horizon,
    estimate_brier_score,
    evaluate_steps,
    tabulate_events,
)
from .._base.targets import ClassTarget, SurvivalTarget, Target, read_target
from .._names import label_text
from ..exceptions import InputError

_THRESHOLDS = np.arange(1, 100) / 100
_MIN_PROBABILITY = 1e-9
_SAMPLES_PER_GROUP = 25


class CalibrationCurve(msgspec.Struct, frozen=True):
    """Predicted and observed risk of `label` in quantile groups, with the latter's 95% CI."""

    label: str
    predicted: list[float]
    observed: list[float]
    ci_low: list[float]
    ci_high: list[float]


class DecisionCurve(msgspec.Struct, frozen=True):
    """Net benefit of treating the patients whose risk of `label` reaches each threshold."""

    label: str
    thresholds: list[float]
    net_benefit: list[float]
    treat_all: list[float]


class Calibration(msgspec.Struct, frozen=True):
    """Result of `assess_calibration`. Each value is a mean over the repeats.

    Attributes
    ----------
    brier_score : float
        Mean squared error of the probabilities, summed over the classes if there are more than two.
    null_brier_score : float
        Brier score of predicting the cohort's observed risk for every patient.
    calibration_slope : float or None
        1 is ideal, and less means that the probabilities are too extreme. None if not estimable.
    intercept : float or None
        Shift of the log odds (for survival, the log hazard) that makes the mean prediction equal
        the observed risk. 0 is ideal, and more means that risks are underestimated. None for more
        than two classes, or if not estimable.
    curves : list of CalibrationCurve
    decision_curves : list of DecisionCurve
        One curve of each kind for the positive class or the event, or one for each of several
        classes against the rest.
    """

    brier_score: float
    null_brier_score: float
    calibration_slope: float | None
    intercept: float | None
    curves: list[CalibrationCurve]
    decision_curves: list[DecisionCurve]


class _Outcome(NamedTuple):
    """Event by a horizon with its predicted risks (repeats x samples).

    A class is an event at time 0 without censoring, so Kaplan-Meier estimates are proportions.
    """

    label: str
    event: np.ndarray
    time: np.ndarray
    horizon: float
    risks: np.ndarray

    def estimate_risk(self, rows: np.ndarray) -> tuple[float, float]:
        """Estimate the risk of the samples `rows` by the horizon, and its variance."""
        table = tabulate_events(self.event[rows], self.time[rows])
        survival = evaluate_steps(table.times, table.compute_survival(), self.horizon, 1)
        variance = evaluate_steps(table.times, table.compute_log_variance(), self.horizon, 0)
        return float(1 - survival), float(survival**2 * variance)


def assess_calibration(
    y: Any,
    probabilities: ArrayLike,
    *,
    horizon: float | None = None,
    groups: Any = None,
    pos_label: Any = None,
) -> Calibration:
    """Compare predicted probabilities with the observed outcomes.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        Class labels, a structured survival array, or the ``target`` of an `Evaluation`.
    probabilities : array-like of shape (n_samples,) or (n_samples, n_classes)
        Probability of each class, of the positive class of two, or of an event by the horizon.
        A leading axis of repeats, as `calibrate` returns, is optional. NaN leaves a sample out.
    horizon : float, optional
        Time that survival probabilities refer to. The ``target`` of an `Evaluation` has its own.
    groups : array-like of shape (n_samples,), optional
        Patient of each sample. The CIs then count patients.
    pos_label : label, optional
        Positive class of two; by default the later in sorted order.

    Returns
    -------
    Calibration

    See Also
    --------
    calibrate : Cross-validated probabilities of an `Evaluation`.
    """
    placeholder = np.empty((len(y), 1))
    target = read_target(placeholder, y, pos_label=pos_label, horizon=horizon)
    patients = read_design(placeholder, groups).patients
    values = _read_probabilities(target, probabilities)
    if isinstance(target, SurvivalTarget):
        if (horizon := target.horizon if horizon is None else horizon) is None:
            raise InputError("Survival probabilities need the horizon that they refer to.")
        check_horizon(target.event, target.time, horizon)
        outcomes = [_Outcome("event", target.event, target.time, horizon, values)]
        slopes = [_fit_survival_slope(outcomes[0], risks) for risks in values]
    else:
        assert isinstance(target, ClassTarget)
        classes, codes = target.labels.classes, target.labels.codes
        outcomes = [
            _Outcome(label_text(classes[k]), codes == k, 2.0 * (codes != k), 1.0, values[..., k])
            for k in (range(len(classes)) if len(classes) > 2 else [target.positive])
        ]
        slopes = [_fit_class_slope(codes, repeat) for repeat in values]
    brier_score, null_brier_score = np.sum([_compute_brier_scores(o) for o in outcomes], axis=0)
    intercepts = [
        _fit_intercept(outcomes[0], risks, isinstance(target, SurvivalTarget))
        for risks in (outcomes[0].risks if len(outcomes) == 1 else [])
    ]
    return Calibration(
        float(brier_score),
        float(null_brier_score),
        _average_finite(slopes),
        _average_finite(intercepts),
        [_compute_calibration_curve(outcome, patients) for outcome in outcomes],
        [_compute_decision_curve(outcome) for outcome in outcomes],
    )


def _read_probabilities(target: Target, probabilities: ArrayLike) -> np.ndarray:
    """Return shape (n_repeats, n_samples) for survival, else (n_repeats, n_samples, n_classes)."""
    values = np.asarray(probabilities, dtype=float)
    given_shape, shape = values.shape, [len(target)]
    if isinstance(target, ClassTarget):
        shape.append(len(target.labels.classes))
        if shape[1] == 2 and list(values.shape[-2:]) != shape:
            values = np.stack([1 - values, values][:: 1 if target.positive else -1], axis=-1)
    if list(values.shape[-len(shape) :]) != shape or values.ndim > len(shape) + 1:
        raise InputError(f"probabilities must have shape {tuple(shape)}; got {given_shape}.")
    if (values < -1e-9).any() or (values > 1 + 1e-9).any():
        raise InputError("probabilities must be between 0 and 1.")
    values = values.reshape(-1, *shape)
    if np.isnan(values).reshape(len(values), -1).all(axis=1).any():
        raise InputError("probabilities has only missing values in at least one repeat.")
    return values.clip(0, 1)


def _average_finite(values: list[float]) -> float | None:
    finite = [value for value in values if np.isfinite(value)]
    return float(np.mean(finite)) if finite else None


def _apply_link(risks: np.ndarray, is_survival: bool) -> np.ndarray:
    risks = risks.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    return np.log(-np.log1p(-risks)) if is_survival else logit(risks)


def _fit_survival_slope(outcome: _Outcome, risks: np.ndarray) -> float:
    """Fit a Cox model to the log cumulative hazard, with follow-up censored at the horizon."""
    rows = ~np.isnan(risks)
    design = _apply_link(risks[rows], True)[:, None]
    if np.ptp(design) < 1e-9:
        return np.nan
    fit = fit_cox(
        design, (outcome.event & (outcome.time <= outcome.horizon))[rows], outcome.time[rows]
    )
    return fit.coefficients[0] if fit.is_finite(design) else np.nan


def _fit_class_slope(codes: np.ndarray, probabilities: np.ndarray) -> float:
    """Fit class intercepts and one slope on the log probabilities of the classes that occur."""
    rows = ~np.isnan(probabilities).any(axis=1)
    present, codes = np.unique(codes[rows], return_inverse=True)
    logs = np.log(np.maximum(probabilities[rows][:, present], _MIN_PROBABILITY))
    logs -= logs[:, :1]
    if np.ptp(logs, axis=0).max() < 1e-9:
        return np.nan
    intercepts = np.broadcast_to(np.eye(len(present))[:, 1:], (*logs.shape, len(present) - 1))
    design = np.concatenate([logs[..., None], intercepts], axis=2)
    fit = fit_conditional_logit(design, codes, np.zeros(len(present)))
    return fit.coefficients[0] if fit.is_finite(design.reshape(-1, len(present))) else np.nan


def _fit_intercept(outcome: _Outcome, risks: np.ndarray, is_survival: bool) -> float:
    rows = ~np.isnan(risks)
    observed, predictor = outcome.estimate_risk(rows)[0], _apply_link(risks[rows], is_survival)

    def compute_excess_risk(shift: float) -> float:
        shifted = -np.expm1(-np.exp(predictor + shift)) if is_survival else expit(predictor + shift)
        return shifted.mean() - observed

    return brentq(compute_excess_risk, -50, 50) if 0 < observed < 1 else np.nan


def _compute_brier_scores(outcome: _Outcome) -> np.ndarray:
    """Compute the Brier score of the predictions, and that of the observed risk."""
    scores = []
    for risks in outcome.risks:
        rows = ~np.isnan(risks)
        follow_up = outcome.event[rows], outcome.time[rows]
        constant = np.full(rows.sum(), outcome.estimate_risk(rows)[0])
        scores.append(
            [
                estimate_brier_score(*follow_up, p, outcome.horizon).value
                for p in (risks[rows], constant)
            ]
        )
    return np.mean(scores, axis=0)


def _compute_calibration_curve(outcome: _Outcome, patients: np.ndarray) -> CalibrationCurve:
    group_count = int(np.clip(len(np.unique(patients)) // _SAMPLES_PER_GROUP, 3, 10))
    points: list[list[tuple[float, ...]]] = [[] for _ in range(group_count)]
    for risks in outcome.risks:
        edges = np.nanquantile(risks, np.arange(1, group_count) / group_count)
        group_index = np.where(
            np.isnan(risks), -1, edges.searchsorted(risks)
        )  # Ties stay together.
        for group in np.unique(group_index[group_index >= 0]):
            rows = group_index == group
            observed, variance = outcome.estimate_risk(rows)
            patient_count = len(np.unique(patients[rows]))
            variance *= rows.sum() / patient_count
            is_known = outcome.event[rows] | (outcome.time[rows] >= outcome.horizon)
            known_count = max(patient_count * is_known.mean(), 1)
            limits = compute_proportion_ci(observed, variance, known_count)
            points[group].append((risks[rows].mean(), observed, *limits))
    columns = np.array([np.mean(repeats, axis=0) for repeats in points if repeats]).T
    return CalibrationCurve(outcome.label, *columns.tolist())


def _compute_decision_curve(outcome: _Outcome) -> DecisionCurve:
    odds = _THRESHOLDS / (1 - _THRESHOLDS)
    benefits = []
    for risks in outcome.risks:
        ranked = np.argsort(-risks)[: np.sum(~np.isnan(risks))]
        # The last column treats every patient.
        counts = np.searchsorted(-risks[ranked], -np.append(_THRESHOLDS, 0), side="right")
        risk_of_count = {count: outcome.estimate_risk(ranked[:count])[0] for count in set(counts)}
        risk = np.array([risk_of_count[count] for count in counts])
        model = counts[:-1] / len(ranked) * (risk[:-1] - (1 - risk[:-1]) * odds)
        benefits.append([model, risk[-1] - (1 - risk[-1]) * odds])
    return DecisionCurve(outcome.label, _THRESHOLDS.tolist(), *np.mean(benefits, axis=0).tolist())
