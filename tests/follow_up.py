"""Seeded survival targets for the tests."""

import numpy as np


def make_follow_up(risk, seed=0):
    """Simulate censored times, with ties and zeros, whose log hazard is ``risk``."""
    random = np.random.default_rng(seed + 100)
    event_times = random.exponential(np.exp(-np.asarray(risk, dtype=float)))
    censoring_times = random.exponential(2, len(event_times))
    y = np.empty(len(event_times), dtype=[("event", bool), ("time", float)])
    y["event"] = event_times < censoring_times
    y["time"] = np.minimum(event_times, censoring_times).round(2)
    return y
