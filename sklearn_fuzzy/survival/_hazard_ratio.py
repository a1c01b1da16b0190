"""Hazard ratio of one variable, and the test of proportional hazards."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from .._base.regression import fit_cox, sort_risk_sets, sum_risk_sets
from .._base.survival_metrics import tabulate_events
from .._base.targets import SurvivalTarget, read_target
from .._table.columns import check_same_rows, read_numbers
from ..exceptions import InputError
from ._follow_up import FollowUp, read_follow_up


class ProportionalHazardsTest(msgspec.Struct, frozen=True):
    """Result of :func:`check_proportional_hazards`; both fields are None if it is undefined.

    Attributes
    ----------
    statistic : float or None
        Chi-square with one degree of freedom.
    p : float or None
        A small p-value indicates that the hazard ratio changes over time.
    """

    statistic: float | None = None
    p: float | None = None


def fit_hazard_ratio(
    y: Any, values: ArrayLike, strata: ArrayLike | None = None, *, per_sd: bool = False
) -> tuple[float, float]:
    """Fit a Cox model to one variable, fast enough for a permutation statistic.

    Parameters
    ----------
    y : structured array of shape (n_samples,)
        Event indicator and time.
    values : array-like of shape (n_samples,)
        Scores, or 0/1 risk groups. Samples with a missing value are left out.
    strata : array-like of shape (n_samples,), optional
        Each stratum has its own baseline hazard.
    per_sd : bool, default=False
        Whether to estimate the ratio per standard deviation of `values`, not per unit.

    Returns
    -------
    log_hazard_ratio, standard_error : float
        Both are NaN if the ratio is not estimable.
    """
    follow_up, standardized, scale = _read_variable(y, values, strata)
    coefficient, error = _fit_variable(follow_up, standardized)
    unit = 1.0 if per_sd else scale
    return coefficient / unit, error / unit


def check_proportional_hazards(
    y: Any, values: ArrayLike, strata: ArrayLike | None = None
) -> ProportionalHazardsTest:
    """Test whether the hazard ratio of one variable is constant over time.

    This is the test of Grambsch and Therneau for a trend in the Schoenfeld residuals, with time
    on the Kaplan-Meier scale.

    Parameters
    ----------
    y, values, strata
        As in :func:`fit_hazard_ratio`.

    Returns
    -------
    ProportionalHazardsTest
    """
    follow_up, standardized, _ = _read_variable(y, values, strata)
    coefficient, error = _fit_variable(follow_up, standardized)
    if np.isnan(coefficient) or np.ptp(follow_up.time[follow_up.event]) == 0:
        return ProportionalHazardsTest()
    order, event, *blocks = sort_risk_sets(follow_up.event, follow_up.time, follow_up.stratum)
    design = standardized[order]
    means = sum_risk_sets(design[:, 0] * coefficient, design, event, *blocks)[2]
    table = tabulate_events(follow_up.event, follow_up.time)
    trend = table.compute_survival()[table.time_index[order][event]]
    trend -= trend.mean()
    covariance = trend @ (design[event] - means)[:, 0]
    statistic = float(len(trend) * (covariance * error) ** 2 / (trend @ trend))
    return ProportionalHazardsTest(statistic, float(chdtrc(1, statistic)))


def _read_variable(
    y: Any, values: ArrayLike, strata: ArrayLike | None
) -> tuple[FollowUp, np.ndarray, float]:
    """Return the complete rows' follow-up, their z-scores as one column, and the SD."""
    numbers = read_numbers(values, "values")
    target = read_target(numbers, y)
    if not isinstance(target, SurvivalTarget):
        raise InputError("y must be a structured array of (event, time); see make_survival_target.")
    check_same_rows(y=target.time, values=values, strata=strata)
    follow_up = read_follow_up(target.time, target.event, strata=strata)
    complete = follow_up.known & ~np.isnan(numbers)
    numbers = numbers[complete] - numbers[complete][:1]
    scale = float(numbers.std(ddof=1)) if numbers.any() else 1.0
    return follow_up.take(complete), numbers[:, None] / scale, scale


def _fit_variable(follow_up: FollowUp, design: np.ndarray) -> tuple[float, float]:
    if design.any():
        fit = fit_cox(design, follow_up.event, follow_up.time, follow_up.stratum)
        if fit.is_finite(design):
            return float(fit.coefficients[0]), float(fit.standard_errors[0])
    return np.nan, np.nan
