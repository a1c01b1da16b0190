"""Validation of times and events, and their conversion to targets."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from .._base.targets import read_target
from .._parameters import check_number
from .._table.columns import check_same_rows, read_codes, read_non_negative


class FollowUp(NamedTuple):
    """Validated follow-up, with one entry per patient.

    Attributes
    ----------
    time : ndarray of float
        Time to the event or to censoring.
    event : ndarray of bool
        Whether the event was observed.
    known : ndarray of bool
        False where the time, the event or the stratum is missing.
    stratum : ndarray of int
        Code of the stratum; 0 for all patients if there are no strata.
    """

    time: NDArray[np.float64]
    event: NDArray[np.bool_]
    known: NDArray[np.bool_]
    stratum: NDArray[np.intp]

    def take(self, rows: NDArray[np.bool_]) -> "FollowUp":
        """Select patients by mask."""
        return FollowUp(self.time[rows], self.event[rows], self.known[rows], self.stratum[rows])


def read_follow_up(
    time: ArrayLike,
    event: ArrayLike,
    *,
    strata: ArrayLike | None = None,
    horizon: float | None = None,
) -> FollowUp:
    """Validate follow-up and mark where it is missing.

    Parameters
    ----------
    time : array-like of shape (n_samples,)
        Time to the event or to censoring, in any unit. It cannot be negative.
    event : array-like of shape (n_samples,)
        1 or True if the event was observed, 0 or False if the patient was censored.
    strata : array-like of shape (n_samples,), optional
        Labels, such as cohorts. Patients are compared only within a stratum.
    horizon : float, optional
        Censor later follow-up at this time. An event at the horizon itself counts.

    Returns
    -------
    FollowUp
    """
    times = read_non_negative(time, "time")
    events = read_codes(event, "event", (0, 1))
    check_same_rows(time=time, event=event, strata=strata)
    stratum = np.zeros(len(times), dtype=np.intp)
    if strata is not None:
        stratum = pd.factorize(np.asarray(strata, dtype=object))[0]
    known = ~np.isnan(times) & ~np.isnan(events) & (stratum >= 0)
    if horizon is None:
        return FollowUp(times, events == 1, known, stratum)
    check_number("horizon", horizon, low=0, exclusive=True)
    return FollowUp(np.minimum(times, horizon), (events == 1) & (times <= horizon), known, stratum)


def make_survival_target(time: ArrayLike, event: ArrayLike) -> np.ndarray:
    """Build the structured ``y`` that survival estimators take, as in scikit-survival.

    Parameters
    ----------
    time, event : array-like of shape (n_samples,)
        As in :func:`read_follow_up`, without missing values.

    Returns
    -------
    ndarray of shape (n_samples,)
        Has the fields ``event`` (bool) and ``time`` (float).

    Examples
    --------
    >>> make_survival_target([2, 3], [1, 0]).tolist()
    [(True, 2.0), (False, 3.0)]
    """
    follow_up = read_follow_up(time, event)
    times = np.where(follow_up.known, follow_up.time, np.nan)
    y = np.rec.fromarrays([follow_up.event, times], dtype=[("event", bool), ("time", float)])
    return read_target(times, y).values


def event_within(time: ArrayLike, event: ArrayLike, horizon: float) -> NDArray[np.float64]:
    """Convert follow-up to a binary target such as "relapse within five years".

    Parameters
    ----------
    time, event : array-like of shape (n_samples,)
        As in :func:`read_follow_up`.
    horizon : float
        In the unit of `time`.

    Returns
    -------
    ndarray of shape (n_samples,)
        1 for an event by the horizon and 0 for none. NaN marks the patients to leave out: those
        censored before the horizon, and those without follow-up.

    Examples
    --------
    >>> event_within([2, 3, 7, 8], [1, 0, 1, 0], 5)
    array([ 1., nan,  0.,  0.])
    """
    follow_up = read_follow_up(time, event, horizon=horizon)
    decided = follow_up.known & (follow_up.event | (follow_up.time >= horizon))
    return np.where(decided, follow_up.event, np.nan)


def count_at_risk(times: NDArray[np.float64], at: ArrayLike) -> NDArray[np.intp]:
    """Count the `times` at or after each value of `at`."""
    return len(times) - np.searchsorted(np.sort(times), np.asarray(at))


def number_at_risk(time: ArrayLike, event: ArrayLike, at: ArrayLike) -> NDArray[np.intp]:
    """Count the patients still followed, and free of the event, just before given times.

    Parameters
    ----------
    time, event : array-like of shape (n_samples,)
        As in :func:`read_follow_up`. Patients without follow-up are left out.
    at : array-like of shape (n_times,)
        Times at which to count.

    Returns
    -------
    ndarray of shape (n_times,)
    """
    follow_up = read_follow_up(time, event)
    return count_at_risk(follow_up.time[follow_up.known], at)
