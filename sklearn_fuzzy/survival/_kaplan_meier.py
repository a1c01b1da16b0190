"""Kaplan-Meier curves."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._base.metrics import NORMAL_QUANTILE
from .._base.survival_metrics import tabulate_events
from ..exceptions import InputError
from ._follow_up import read_follow_up


def kaplan_meier(time: ArrayLike, event: ArrayLike) -> pd.DataFrame:
    """Estimate one group's survival curve.

    Parameters
    ----------
    time, event : array-like of shape (n_samples,)
        As in :func:`read_follow_up`. Patients without follow-up are left out.

    Returns
    -------
    DataFrame
        Indexed by time, from 0: `survival`, its pointwise 95% CI `ci_low` and `ci_high`, and the
        counts `at_risk`, `events` and `censored`.
    """
    follow_up = read_follow_up(time, event)
    follow_up = follow_up.take(follow_up.known)
    if not len(follow_up.time):
        raise InputError("No patient has both a time and an event.")
    # A sample of weight 0 adds the row of time 0.
    weights = np.append(np.ones(len(follow_up.time)), 0)
    table = tabulate_events(np.append(follow_up.event, 0), np.append(follow_up.time, 0), weights)
    survival = table.compute_survival()
    with np.errstate(divide="ignore", invalid="ignore"):
        margin = NORMAL_QUANTILE * np.sqrt(table.compute_log_variance()) / np.log(survival)
    power = np.exp(np.nan_to_num(margin))  # The CI is symmetric in log(-log(survival)).
    return pd.DataFrame(
        {
            "survival": survival,
            "ci_low": survival ** (1 / power),
            "ci_high": survival**power,
            "at_risk": table.at_risk.astype(int),
            "events": table.events.astype(int),
            "censored": table.censored.astype(int),
        },
        index=pd.Index(table.times, name="time"),
    )
