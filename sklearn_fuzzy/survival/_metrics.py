"""Discrimination and accuracy of risk scores under censoring."""

import numpy as np
from numpy.typing import ArrayLike

from .._base import survival_metrics
from .._table.columns import check_same_rows, read_numbers, reject_rows
from ._follow_up import FollowUp, read_follow_up


def concordance(
    time: ArrayLike,
    event: ArrayLike,
    risk: ArrayLike,
    *,
    strata: ArrayLike | None = None,
    horizon: float | None = None,
) -> float:
    """Compute Harrell's C-index: the share of comparable pairs that `risk` orders correctly.

    Parameters
    ----------
    time, event, strata, horizon
        As in :func:`read_follow_up`.
    risk : array-like of shape (n_samples,)
        Scores, higher for a worse prognosis. Patients with a missing value are left out.

    Returns
    -------
    float
        0.5 is chance. NaN if no pair can be compared.
    """
    rows, scores = _read_complete_rows(time, event, risk, "risk", strata, horizon)
    if not rows.event.any():
        return np.nan
    return float(survival_metrics.compute_c_index(rows.event, rows.time, scores, rows.stratum))


def compute_uno_c_index(
    time: ArrayLike,
    event: ArrayLike,
    risk: ArrayLike,
    horizon: float,
    *,
    strata: ArrayLike | None = None,
) -> float:
    """Compute Uno's C-index, which weights pairs by the inverse probability of censoring.

    Parameters
    ----------
    time, event, risk, strata
        As in :func:`concordance`. The censoring distribution is estimated from all patients.
    horizon : float
        Only events before this time count. It must lie within the follow-up.

    Returns
    -------
    float
    """
    (events, times, codes), scores = _read_to_horizon(time, event, risk, "risk", horizon, strata)
    return float(survival_metrics.estimate_uno_c_index(events, times, scores, horizon, codes).value)


def compute_dynamic_auc(
    time: ArrayLike,
    event: ArrayLike,
    risk: ArrayLike,
    horizon: float,
    *,
    strata: ArrayLike | None = None,
) -> float:
    """Compute the cumulative/dynamic AUC: patients with an event by `horizon` against survivors.

    Parameters
    ----------
    time, event, risk, strata
        As in :func:`concordance`. The censoring distribution is estimated from all patients.
    horizon : float
        Must lie within the follow-up.

    Returns
    -------
    float
    """
    (events, times, codes), scores = _read_to_horizon(time, event, risk, "risk", horizon, strata)
    return float(survival_metrics.estimate_dynamic_auc(events, times, scores, horizon, codes).value)


def compute_brier_score(
    time: ArrayLike, event: ArrayLike, probability: ArrayLike, horizon: float
) -> float:
    """Compute the mean squared error of predicted risks, weighted for censoring.

    Parameters
    ----------
    time, event
        As in :func:`read_follow_up`.
    probability : array-like of shape (n_samples,)
        Predicted risk of an event by `horizon`. Patients with a missing value are left out.
    horizon : float
        Must lie within the follow-up.

    Returns
    -------
    float
    """
    risks = read_numbers(probability, "probability")
    reject_rows(probability, (risks < 0) | (risks > 1), "probability must be between 0 and 1")
    (events, times, _), risks = _read_to_horizon(time, event, probability, "probability", horizon)
    return float(survival_metrics.estimate_brier_score(events, times, risks, horizon).value)


def _read_complete_rows(
    time: ArrayLike,
    event: ArrayLike,
    values: ArrayLike,
    name: str,
    strata: ArrayLike | None,
    horizon: float | None = None,
) -> tuple[FollowUp, np.ndarray]:
    follow_up = read_follow_up(time, event, strata=strata, horizon=horizon)
    numbers = read_numbers(values, name)
    check_same_rows(time=time, event=event, strata=strata, **{name: values})
    complete = follow_up.known & ~np.isnan(numbers)
    return follow_up.take(complete), numbers[complete]


def _read_to_horizon(
    time: ArrayLike,
    event: ArrayLike,
    values: ArrayLike,
    name: str,
    horizon: float,
    strata: ArrayLike | None = None,
) -> tuple[tuple[np.ndarray, np.ndarray, np.ndarray], np.ndarray]:
    rows, numbers = _read_complete_rows(time, event, values, name, strata)
    survival_metrics.check_horizon(rows.event, rows.time, horizon)
    return (rows.event, rows.time, rows.stratum), numbers
