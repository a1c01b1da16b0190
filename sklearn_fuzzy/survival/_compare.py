"""Comparison of the survival of a high-risk group with that of a low-risk group."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import chdtrc

from .._base.metrics import NORMAL_QUANTILE
from .._base.regression import fit_cox
from .._parameters import check_number
from ._logrank import RiskSets, count_risk_sets, read_groups
from ._regression import NOT_CONVERGED, compute_ratio_ci, replace_nan

_MAX_LOG_RATIO = 40.0


@dataclass(frozen=True)
class SurvivalComparison:
    """Result of :func:`compare_survival`. A value that is not estimable is NaN.

    Attributes
    ----------
    n, n_events, n_high_risk : int
        Patients compared, their events, and how many of them are in the high-risk group.
    n_missing : int
        Patients left out for a missing time, event, group or stratum.
    horizon : float or None
        Time at which follow-up was censored.
    hazard_ratio, ci_low, ci_high : float
        Cox's hazard ratio of high risk against low, with its 95% CI.
    mantel_cox_ratio, mantel_cox_low, mantel_cox_high : float
        Mantel-Cox hazard ratio, with its 95% CI.
    logrank_statistic, logrank_p : float
        Log-rank test.
    wilcoxon_p : float
        Gehan-Breslow-Wilcoxon test, which weighs early events more.
    note : str or None
        Why the hazard ratio is not estimable, if it is not.
    """

    n: int
    n_events: int
    n_high_risk: int
    n_missing: int
    horizon: float | None
    hazard_ratio: float
    ci_low: float
    ci_high: float
    mantel_cox_ratio: float
    mantel_cox_low: float
    mantel_cox_high: float
    logrank_statistic: float
    logrank_p: float
    wilcoxon_p: float
    note: str | None

    def to_dict(self) -> dict[str, Any]:
        """Convert to JSON types, with None for a value that is not estimable."""
        return replace_nan(asdict(self))


def compare_survival(
    time: ArrayLike,
    event: ArrayLike,
    high_risk: ArrayLike,
    *,
    strata: ArrayLike | None = None,
    horizon: float | None = None,
    critical_value: float | None = None,
) -> SurvivalComparison:
    """Compare two groups by hazard ratios and log-rank tests.

    The CIs and p-values hold for patients whom the model was not trained on. For cross-validated
    calls, take the p-value and `critical_value` from a permutation test.

    Parameters
    ----------
    time, event, strata, horizon
        As in :func:`read_follow_up`.
    high_risk : array-like of shape (n_samples,)
        1 or True for the high-risk group, 0 or False for the other.
    critical_value : float, optional
        Critical z of the log-rank test, such as 1.96. If given, the CIs invert score tests, and
        exclude 1 exactly when ``logrank_statistic > critical_value**2``. By default they are
        Wald's.

    Returns
    -------
    SurvivalComparison
        Patients with a missing value are left out and counted.
    """
    follow_up, high, n_missing = read_groups(time, event, high_risk, strata, horizon)
    check_number("critical_value", critical_value, low=0, optional=True)
    sets = count_risk_sets(follow_up, high)
    note = _explain_not_estimable(sets, high)
    cox = [np.nan] * 3
    if note is None:
        fit = fit_cox(
            high[:, None].astype(float), follow_up.event, follow_up.time, follow_up.stratum
        )
        cox = compute_ratio_ci(
            fit.coefficients[0], NORMAL_QUANTILE * fit.standard_errors[0]
        ).tolist()
        note = NOT_CONVERGED if np.isnan(cox[0]) else None
    log_ratio, standard_error = sets.estimate_mantel_cox()
    margin = NORMAL_QUANTILE * standard_error
    if critical_value is not None:
        # Solves (Q - ratio * R)**2 = critical_value**2 * ratio * V, the log-rank test at ratio 1.
        margin = 2 * np.arcsinh(critical_value * standard_error / 2)
        if note is None:
            cox[1] = min(_invert_score_test(sets, critical_value), cox[0])
            cox[2] = max(_invert_score_test(sets, -critical_value), cox[0])
    mantel_cox = compute_ratio_ci(log_ratio, margin).tolist()
    statistic = sets.compute_chi_square()
    return SurvivalComparison(
        n=len(high),
        n_events=int(follow_up.event.sum()),
        n_high_risk=int(high.sum()),
        n_missing=n_missing,
        horizon=None if horizon is None else float(horizon),
        hazard_ratio=cox[0],
        ci_low=cox[1],
        ci_high=cox[2],
        mantel_cox_ratio=mantel_cox[0],
        mantel_cox_low=mantel_cox[1],
        mantel_cox_high=mantel_cox[2],
        logrank_statistic=statistic,
        logrank_p=float(chdtrc(1, statistic)),
        wilcoxon_p=float(chdtrc(1, sets.compute_chi_square(weights=sets.at_risk))),
        note=note,
    )


def _invert_score_test(sets: RiskSets, z: float) -> float:
    """Find the hazard ratio whose score test gives `z`, by bisection."""
    # The first midpoint is 0, so the log-rank test decides on which side of 1 the result lies.
    low, high = -_MAX_LOG_RATIO, _MAX_LOG_RATIO
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if sets.compute_score_z(middle) > z else (low, middle)
    is_unbounded = max(-low, high) == _MAX_LOG_RATIO
    return float(np.exp(middle * np.inf if is_unbounded else middle))


def _explain_not_estimable(sets: RiskSets, high: NDArray[np.bool_]) -> str | None:
    """Return None if each group has an event while the other is at risk, or else the reason."""
    if not len(high):
        return "no patient has both follow-up and a group"
    if high.all() or not high.any():
        return "all patients are in one group"
    if not len(sets.at_risk):
        return "there are no events"
    for name, events, others in (
        ("low", sets.low_events, sets.high_at_risk),
        ("high", sets.high_events, sets.low_at_risk),
    ):
        if not events.any():
            return f"the {name}-risk group has no events"
        if not (events * others).any():
            return f"the {name}-risk group has no event while the other group is at risk"
    return None
