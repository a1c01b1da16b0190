"""Survival metrics in O(n log n) time and O(n) memory.

Every function takes a boolean `event` and a float `time` of shape (n_samples,), already validated.
With `strata` (integer codes, such as cohorts or folds), only samples of one stratum are compared.
The `estimate_*` metrics return the value and each sample's influence on it; the squared influences
sum to the variance of the value. Without a comparable pair the value is NaN.
"""

from typing import NamedTuple

import numpy as np

from .._parameters import check_number
from .._simd.jit import compile_inline, compile_kernel
from ..exceptions import InputError
from .metrics import Estimate


class EventTable(NamedTuple):
    """Counts at each distinct time, and the index of each sample's time."""

    times: np.ndarray
    at_risk: np.ndarray
    events: np.ndarray
    censored: np.ndarray
    time_index: np.ndarray

    def compute_survival(self) -> np.ndarray:
        """Compute the Kaplan-Meier estimate at each time."""
        return (1 - self.events / np.maximum(self.at_risk, np.finfo(float).tiny)).cumprod()

    def compute_log_variance(self) -> np.ndarray:
        """Compute Greenwood's variance of the logarithm of the Kaplan-Meier estimate."""
        return np.cumsum(self.events / (self.at_risk * np.maximum(self.at_risk - self.events, 1)))

    def compute_censoring_survival(self) -> np.ndarray:
        """Compute the Kaplan-Meier estimate of censoring; events precede tied censoring times."""
        return np.cumprod(1 - self.censored / np.maximum(self.at_risk - self.events, 1))


def tabulate_events(
    event: np.ndarray, time: np.ndarray, weights: np.ndarray | None = None
) -> EventTable:
    """Count the samples at risk, the events and the censored samples at each distinct time."""
    times = np.unique(time)
    time_index = times.searchsorted(time)
    counts = np.bincount(time_index, weights)
    events = np.bincount(time_index, event if weights is None else event * weights)
    return EventTable(times, counts[::-1].cumsum()[::-1], events, counts - events, time_index)


def evaluate_steps(times: np.ndarray, values: np.ndarray, at: object, initial: float) -> np.ndarray:
    """Evaluate the right-continuous step function that equals `initial` before `times[0]`."""
    return np.append(initial, values)[np.searchsorted(times, np.asarray(at), side="right")]


def split_strata(strata: np.ndarray | None, sample_count: int) -> list[np.ndarray]:
    """Return the row indices of each stratum."""
    if strata is None:
        return [np.arange(sample_count)]
    order = np.argsort(strata, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(strata[order])) + 1)


def compute_poor_prognosis_membership(
    event: np.ndarray,
    time: np.ndarray,
    strata: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """Compute the probability that a random patient of the same stratum outlives each sample.

    `weights` are frequencies.
    """
    membership = np.empty(len(time))
    for rows in split_strata(strata, len(time)):
        table = tabulate_events(event[rows], time[rows], None if weights is None else weights[rows])
        survival = np.append(1.0, table.compute_survival())
        before, after = survival[table.time_index], survival[table.time_index + 1]
        membership[rows] = (before * event[rows] + after) / 2
    return membership


def choose_horizon(event: np.ndarray, time: np.ndarray) -> float:
    """Choose the median observed time, rounded to two significant digits where that is valid.

    If fewer than a quarter of the events occur by then, their first quartile is chosen.
    """
    _check_has_events(event)
    last_time = time.max()
    preferred = max(np.median(time), np.quantile(time[event], 0.25))
    before_last = time[time < last_time].max(initial=0)
    for horizon in (float(f"{preferred:.2g}"), preferred, before_last, last_time / 2):
        if horizon > 0 and _describe_horizon_error(event, time, horizon) is None:
            return float(horizon)
    raise InputError(
        f"No patient is followed beyond the first event, at time {time[event].min():g}, so "
        "patients cannot be ranked by survival."
    )


def check_horizon(event: np.ndarray, time: np.ndarray, horizon: float) -> None:
    """Raise `InputError` unless some patients have an event by `horizon` and some outlive it."""
    check_number("horizon", horizon, low=0, exclusive=True)
    _check_has_events(event)
    if message := _describe_horizon_error(event, time, horizon):
        raise InputError(f"{message} The horizon has the same unit as the times.")


def _check_has_events(event: np.ndarray) -> None:
    if not event.any():
        raise InputError("The follow-up has no events: every sample is censored.")


def _describe_horizon_error(event: np.ndarray, time: np.ndarray, horizon: float) -> str | None:
    if not (_extend_final_censoring(event, time, horizon) > horizon).any():
        return f"horizon={horizon:g} is beyond the follow-up, which ends at {time.max():g}."
    if (first_time := time[event].min()) > horizon:
        return f"There are no events by horizon={horizon:g}; the first is at {first_time:g}."
    return None


def _extend_final_censoring(event: np.ndarray, time: np.ndarray, horizon: float) -> np.ndarray:
    """Count patients as survivors if the whole follow-up was cut at exactly `horizon`."""
    return np.where(~event & (time == horizon), np.inf, time) if time.max() == horizon else time


def compute_horizon_weights(
    event: np.ndarray, time: np.ndarray, horizon: float
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the mask of events by `horizon` and the inverse probability of censoring weights.

    The weight is 0 for a sample whose status at `horizon` is unknown.
    """
    time = _extend_final_censoring(event, time, horizon)
    table = tabulate_events(event, time)
    uncensored = evaluate_steps(
        table.times, table.compute_censoring_survival(), np.minimum(time, horizon), 1.0
    )
    cases = event & (time <= horizon)
    known = (cases | (time > horizon)) & (uncensored > 0)
    return cases, np.divide(1, uncensored, out=np.zeros(len(time)), where=known)


def compute_c_index(
    event: np.ndarray, time: np.ndarray, risk: np.ndarray, strata: np.ndarray | None = None
) -> np.ndarray:
    """Compute Harrell's C-index of each row of `risk`, of shape (..., n_samples)."""
    concordant, comparable = _sum_pairs(event, time, risk, event, strata)
    return concordant.sum(axis=-1) / (comparable.sum() or np.nan)


def estimate_c_index(
    event: np.ndarray, time: np.ndarray, risk: np.ndarray, strata: np.ndarray | None = None
) -> Estimate:
    """Estimate Harrell's C-index of `risk`, of shape (n_samples,), where higher is worse."""
    return _estimate_ratio(*_sum_pairs(event, time, risk, event, strata))


def estimate_uno_c_index(
    event: np.ndarray,
    time: np.ndarray,
    risk: np.ndarray,
    horizon: float,
    strata: np.ndarray | None = None,
) -> Estimate:
    """Estimate Uno's C-index over the events before `horizon`."""
    cases, weights = compute_horizon_weights(event, time, horizon)
    pair_weights = weights**2 * (cases & (time < horizon))
    return _estimate_ratio(*_sum_pairs(event, time, risk, pair_weights, strata))


def estimate_dynamic_auc(
    event: np.ndarray,
    time: np.ndarray,
    risk: np.ndarray,
    horizon: float,
    strata: np.ndarray | None = None,
) -> Estimate:
    """Estimate the cumulative/dynamic AUC: events by `horizon` against later survivors."""
    cases, weights = compute_horizon_weights(event, time, horizon)
    # This is a C-index on three times: unknown status (0), cases (1) and survivors (2).
    stage = np.where(cases, 1, 2 * (weights > 0))
    return _estimate_ratio(*_sum_pairs(cases, stage, risk, weights * cases, strata))


def estimate_brier_score(
    event: np.ndarray, time: np.ndarray, probability: np.ndarray, horizon: float
) -> Estimate:
    """Estimate the Brier score of `probability`, the predicted risk of an event by `horizon`."""
    cases, weights = compute_horizon_weights(event, time, horizon)
    losses = weights * (cases - probability) ** 2
    return Estimate(losses.mean(), (losses - losses.mean()) / len(losses))


def _estimate_ratio(concordant: np.ndarray, comparable: np.ndarray) -> Estimate:
    pair_total = comparable.sum() / 2  # each pair is counted for both of its samples
    if not pair_total:
        return Estimate(pair_total + np.nan, np.zeros(len(comparable)))
    value = np.clip(concordant.sum() / 2 / pair_total, 0, 1)
    return Estimate(value, (concordant - value * comparable) / pair_total)


def _sum_pairs(
    event: np.ndarray,
    time: np.ndarray,
    risk: np.ndarray,
    weights: np.ndarray,
    strata: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Sum each sample's concordant and comparable pairs, weighted by the earlier sample."""
    # Keys order samples by stratum, time and censoring, so an event is comparable with exactly
    # the larger keys of its stratum, which occupy the key range [starts, stops).
    key_count = 2 * len(time)
    codes = np.zeros(len(time), np.int64) if strata is None else strata.astype(np.int64)
    time_ranks = np.searchsorted(np.sort(time), time)
    distinct, keys = np.unique(codes * key_count + 2 * time_ranks + ~event, return_inverse=True)
    starts, stops = np.searchsorted(distinct, [codes * key_count, (codes + 1) * key_count])
    weights = weights.astype(np.float64)
    counts_below = np.append(0, np.cumsum(np.bincount(keys)))
    weights_below = np.append(0, np.cumsum(np.bincount(keys, weights)))
    as_earlier = weights * (counts_below[stops] - counts_below[keys + 1])
    as_later = weights_below[keys] - weights_below[starts]
    rows = np.array(risk, dtype=np.float64, order="C").reshape(-1, len(time))
    balance = _sum_lower_risks(rows, rows.argsort(axis=1), keys, starts, stops, weights)
    return balance.reshape(np.shape(risk)) + as_later, as_earlier + as_later


@compile_inline
def _sum_prefix(tree: np.ndarray, stop: int) -> float:
    total = 0.0
    while stop > 0:
        total += tree[stop]
        stop &= stop - 1
    return total


@compile_kernel
def _sum_lower_risks(
    risk: np.ndarray,
    order: np.ndarray,
    keys: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Sum each sample's pairs with a lower risk: plus for later samples, minus for earlier ones."""
    sample_count = len(keys)
    balance = np.zeros(risk.shape)
    for row in range(len(risk)):
        # Two Fenwick trees over the keys hold the samples of lower risk: counts and weights.
        counts, totals = np.zeros(sample_count + 1), np.zeros(sample_count + 1)
        ranked, first = order[row], 0
        while first < sample_count:
            last = first + 1
            while last < sample_count and risk[row, ranked[last]] == risk[row, ranked[first]]:
                last += 1
            # Averaging the sums before and after inserting a tied group counts ties as half.
            for is_inserted in range(2):
                for i in ranked[first:last]:
                    later = _sum_prefix(counts, stops[i]) - _sum_prefix(counts, keys[i] + 1)
                    earlier = _sum_prefix(totals, keys[i]) - _sum_prefix(totals, starts[i])
                    balance[row, i] += (weights[i] * later - earlier) / 2
                if not is_inserted:
                    for i in ranked[first:last]:
                        node = keys[i] + 1
                        while node <= sample_count:
                            counts[node] += 1
                            totals[node] += weights[i]
                            node += node & -node
            first = last
    return balance
