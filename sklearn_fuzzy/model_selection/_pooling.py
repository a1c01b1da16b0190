"""Random-effects pooling across cohorts, and adjustment for multiple comparisons."""

from collections.abc import Callable
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit, ndtr

from .._base.metrics import NORMAL_QUANTILE
from .._parameters import check_option
from .._table.columns import check_same_rows, read_non_negative, read_numbers, reject_rows
from ..exceptions import InputError

_MIN_VARIANCE = 1e-15
# Transformation, its inverse, and the derivative of the inverse as a function of the estimate.
_SCALES: dict[str, tuple[Callable[[np.ndarray], np.ndarray], ...]] = {
    "logit": (logit, expit, lambda values: values * (1 - values)),
    "log": (np.log, np.exp, np.asarray),
    "identity": (np.asarray, np.asarray, np.ones_like),
}


class PooledEstimate(msgspec.Struct, frozen=True):
    """Result of `pool_estimates`.

    Attributes
    ----------
    estimate, ci_low, ci_high : float
        Pooled value and its 95% CI, on the scale of the estimates.
    p : float
        Two-sided p-value against 0.5 on the logit scale, 1 on the log scale, or else 0.
    i_squared : float or None
        Share of the variance that is due to heterogeneity, from 0 to 1. None for one cohort.
    tau_squared : float
        Variance between cohorts, on the scale of the pooling.
    weights : list of float
        Share of each cohort in the pooled value; 0 for a cohort that was left out.
    n_cohorts : int
        Number of cohorts pooled.
    """

    estimate: float
    ci_low: float
    ci_high: float
    p: float
    i_squared: float | None
    tau_squared: float
    weights: list[float]
    n_cohorts: int


def pool_estimates(
    estimates: ArrayLike,
    variances: ArrayLike,
    scale: Literal["logit", "log", "identity"] = "logit",
    *,
    counts: ArrayLike | None = None,
) -> PooledEstimate:
    """Pool estimates from several cohorts with the random effects of DerSimonian and Laird.

    Parameters
    ----------
    estimates : array-like of shape (n_cohorts,)
        Values as they are reported, such as AUCs or hazard ratios. NaN leaves a cohort out.
    variances : array-like of shape (n_cohorts,)
        Variances on the same scale, converted by the delta method. For a ratio whose logarithm
        has the standard error ``se``, pass ``(ratio * se) ** 2``.
    scale : {"logit", "log", "identity"}, default="logit"
        Scale of the pooling: "logit" for AUCs and C-indices, "log" for ratios, and "identity" for
        differences.
    counts : array-like of shape (n_cohorts,), optional
        Events, or samples of the smaller class. With ``scale="logit"``, a cohort whose variance is
        0, as for an AUC of 1, counts as a proportion of this many trials, with a continuity
        correction. Without `counts` it is refused.

    Returns
    -------
    PooledEstimate

    Examples
    --------
    >>> round(pool_estimates([0.7, 0.8], [0.002, 0.002]).estimate, 3)
    0.748
    """
    check_option("scale", scale, tuple(_SCALES))
    transform, invert, compute_slope = _SCALES[scale]
    values, spreads = (
        read_numbers(estimates, "estimates"),
        read_non_negative(variances, "variances"),
    )
    check_same_rows(estimates=estimates, variances=variances, counts=counts)
    used = ~np.isnan(values + spreads)
    if not used.any():
        raise InputError("No cohort has both an estimate and a variance.")
    if scale == "logit" and counts is not None:
        trials = read_non_negative(counts, "counts")
        is_degenerate = (spreads < _MIN_VARIANCE) | (compute_slope(values) == 0)
        values = np.where(is_degenerate, (values * trials + 0.5) / (trials + 1), values)
        spreads = np.where(is_degenerate, compute_slope(values) / (trials + 1), spreads)
    reject_rows(estimates, compute_slope(values) <= 0, f"estimates must have a finite {scale}")
    reject_rows(variances, used & (spreads < _MIN_VARIANCE), "variances must be above 0")

    effects = transform(values[used])
    precisions = compute_slope(values[used]) ** 2 / spreads[used]
    cochran_q = precisions @ (effects - np.average(effects, weights=precisions)) ** 2
    excess = max(cochran_q - (len(effects) - 1), 0.0) if len(effects) > 1 else 0.0
    tau_squared = excess and excess / (
        precisions.sum() - precisions @ precisions / precisions.sum()
    )
    weights = np.zeros(len(used))
    weights[used] = 1 / (1 / precisions + tau_squared)
    effect, error = np.average(effects, weights=weights[used]), weights.sum() ** -0.5
    limits = effect + np.array([0, -NORMAL_QUANTILE, NORMAL_QUANTILE]) * error
    estimate, ci_low, ci_high = invert(limits).tolist()
    return PooledEstimate(
        estimate,
        ci_low,
        ci_high,
        p=float(2 * ndtr(-abs(effect) / error)),
        i_squared=float(excess and excess / cochran_q) if len(effects) > 1 else None,
        tau_squared=float(tau_squared),
        weights=(weights / weights.sum()).tolist(),
        n_cohorts=len(effects),
    )


def adjust_p_values(p_values: ArrayLike) -> np.ndarray:
    """Adjust p-values by Holm's method, which controls the family-wise error rate.

    Parameters
    ----------
    p_values : array-like of shape (n_tests,)
        A missing value stays NaN and does not count as a test.

    Returns
    -------
    ndarray of shape (n_tests,)

    Examples
    --------
    >>> adjust_p_values([0.04, 0.01, 0.03])
    array([0.06, 0.03, 0.06])
    """
    values = read_non_negative(p_values, "p_values")
    reject_rows(p_values, values > 1, "p_values cannot exceed 1")
    order = np.argsort(values)[: np.sum(~np.isnan(values))]
    scaled = values[order] * np.arange(len(order), 0, -1)
    values[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return values
