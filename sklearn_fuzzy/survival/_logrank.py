"""Risk sets of two groups, and the statistics that follow from them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.survival_metrics import split_strata
from .._table.columns import check_same_rows, read_codes
from ._follow_up import FollowUp, count_at_risk, read_follow_up


class RiskSets(NamedTuple):
    """Patients at risk and events in each group, with one entry per stratum and event time."""

    low_at_risk: NDArray[np.float64]
    low_events: NDArray[np.float64]
    high_at_risk: NDArray[np.float64]
    high_events: NDArray[np.float64]

    @property
    def at_risk(self) -> NDArray[np.float64]:
        """Patients at risk in both groups."""
        return self.low_at_risk + self.high_at_risk

    @property
    def event_variances(self) -> NDArray[np.float64]:
        """Hypergeometric variance of one group's events."""
        n, events = self.at_risk, self.low_events + self.high_events
        pairs = self.low_at_risk * self.high_at_risk
        return pairs * events * (n - events) / (n**2 * np.maximum(n - 1, 1))

    def compute_chi_square(self, weights: NDArray[np.float64] | float = 1.0) -> float:
        """Compute the weighted log-rank statistic; NaN if the groups share no risk set."""
        excess = self.high_events * self.low_at_risk - self.low_events * self.high_at_risk
        variance = np.sum(weights**2 * self.event_variances)
        if variance == 0:
            return np.nan
        return float(np.sum(weights * excess / self.at_risk) ** 2 / variance)

    def estimate_mantel_cox(self) -> tuple[float, float]:
        """Estimate the log hazard ratio of high against low risk, and its standard error."""
        high = np.sum(self.high_events * (self.low_at_risk - self.low_events) / self.at_risk)
        low = np.sum(self.low_events * (self.high_at_risk - self.high_events) / self.at_risk)
        if high == 0 or low == 0:
            return np.nan, np.nan
        return float(np.log(high / low)), float(np.sqrt(self.event_variances.sum() / (high * low)))

    def compute_score_z(self, log_ratio: float) -> float:
        """Compute the z of Cox's score test of `log_ratio`; at 0 it is the log-rank z."""
        high, events = self.high_at_risk * np.exp(log_ratio), self.low_events + self.high_events
        total = high + self.low_at_risk
        excess = (self.high_events * self.low_at_risk - self.low_events * high) / total
        tie_correction = (self.at_risk - events) / np.maximum(self.at_risk - 1, 1)
        variance = np.sum(events * tie_correction * high * self.low_at_risk / total**2)
        return float(excess.sum() / np.sqrt(variance)) if variance else 0.0


def read_groups(
    time: ArrayLike,
    event: ArrayLike,
    high_risk: ArrayLike,
    strata: ArrayLike | None,
    horizon: float | None,
) -> tuple[FollowUp, NDArray[np.bool_], int]:
    """Return the follow-up and group of the complete rows, and the number of other rows."""
    follow_up = read_follow_up(time, event, strata=strata, horizon=horizon)
    groups = read_codes(high_risk, "high_risk", (0, 1))
    check_same_rows(time=time, event=event, high_risk=high_risk, strata=strata)
    complete = follow_up.known & ~np.isnan(groups)
    return follow_up.take(complete), groups[complete] == 1, int(np.sum(~complete))


def count_risk_sets(follow_up: FollowUp, high: NDArray[np.bool_]) -> RiskSets:
    """Count the patients at risk and the events of each group."""
    time, event = follow_up.time, follow_up.event
    blocks = [np.empty((4, 0))]
    for rows in split_strata(follow_up.stratum, len(time)):
        event_times = np.unique(time[rows[event[rows]]])
        counts = []
        for group in (rows[~high[rows]], rows[high[rows]]):
            positions = np.searchsorted(event_times, time[group[event[group]]])
            counts.append(count_at_risk(time[group], event_times))
            counts.append(np.bincount(positions, minlength=len(event_times)))
        blocks.append(np.array(counts))
    return RiskSets(*np.hstack(blocks))


def logrank_statistic(
    time: ArrayLike,
    event: ArrayLike,
    high_risk: ArrayLike,
    *,
    strata: ArrayLike | None = None,
    horizon: float | None = None,
) -> float:
    """Compute the log-rank chi-square alone, fast enough for a permutation statistic.

    Parameters
    ----------
    time, event, high_risk, strata, horizon
        As in :func:`compare_survival`.

    Returns
    -------
    float
        0 if the groups cannot be compared, as when all patients are in one.
    """
    follow_up, high, _ = read_groups(time, event, high_risk, strata, horizon)
    statistic = count_risk_sets(follow_up, high).compute_chi_square()
    return 0.0 if np.isnan(statistic) else statistic
