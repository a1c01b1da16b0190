"""Simulation of a cohort whose informative genes are known."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch, check_random_state

from .._parameters import check_number

_GRADE_QUANTILES = (0.28, 0.64)
_GRADING_ERROR = 0.6
_MODULE_SIZE = 25


def make_cohort(
    n_samples: int = 200,
    n_genes: int = 2000,
    *,
    n_informative: int = 20,
    effect: float = 0.6,
    correlation: float = 0.3,
    random_state: Any = 0,
) -> Bunch:
    """Simulate log expression, histologic grade and survival.

    Each tumor has a hidden aggressiveness. The informative genes rise or fall with it, the
    grade is a noisy measurement of it, and the hazard doubles with each standard deviation of it.
    The other genes are noise, correlated in modules of 25.

    Parameters
    ----------
    n_samples, n_genes : int
        The shape of the expression table.
    n_informative : int, default=20
        How many genes follow the aggressiveness.
    effect : float, default=0.6
        Their slope on it, in standard deviations of their noise; 0 plants no signal.
    correlation : float, default=0.3
        The correlation of two noise genes of one module.
    random_state : int, RandomState or None, default=0
        The seed.

    Returns
    -------
    Bunch
        ``expression`` has a row for each sample. ``clinical`` has ``grade``, ``time`` (years),
        ``event``, ``age`` and ``size_cm``. ``informative`` names the planted genes, and
        ``description`` says that the data is simulated.
    """
    check_number("n_samples", n_samples, low=3, integer=True)
    check_number("n_genes", n_genes, low=1, integer=True)
    check_number("n_informative", n_informative, low=0, high=n_genes, integer=True)
    check_number("effect", effect, low=0)
    check_number("correlation", correlation, low=0, high=1)
    rng = check_random_state(random_state)
    aggressiveness = rng.normal(size=n_samples)

    module = np.arange(n_genes) // _MODULE_SIZE
    shared = rng.normal(size=(n_samples, module[-1] + 1))[:, module]
    values = rng.normal(size=(n_samples, n_genes))
    informative = np.sort(rng.choice(n_genes, n_informative, replace=False))
    slopes = effect * rng.choice([-1, 1], n_informative, p=[0.3, 0.7])
    signal = values[:, informative] + np.outer(aggressiveness, slopes)
    values = np.sqrt(1 - correlation) * values + np.sqrt(correlation) * shared
    values[:, informative] = signal
    values = values * rng.uniform(0.3, 1.2, n_genes) + rng.uniform(5, 11, n_genes)

    graded_score = aggressiveness + _GRADING_ERROR * rng.normal(size=n_samples)
    event_time = rng.exponential(14 / 2**aggressiveness)
    censoring_time = rng.uniform(4, 15, n_samples)
    samples = pd.Index([f"SIM{number:04d}" for number in range(1, n_samples + 1)], name="sample")
    genes = pd.Index([f"gene{number:05d}" for number in range(1, n_genes + 1)])
    clinical = {
        "grade": 1 + np.digitize(graded_score, np.quantile(graded_score, _GRADE_QUANTILES)),
        "time": np.minimum(event_time, censoring_time).round(3),
        "event": (event_time <= censoring_time).astype(int),
        "age": rng.randint(32, 76, n_samples),
        "size_cm": rng.lognormal(0.7 + 0.1 * aggressiveness, 0.4).round(1),
    }
    return Bunch(
        expression=pd.DataFrame(values, samples, genes),
        clinical=pd.DataFrame(clinical, samples),
        informative=genes[informative].tolist(),
        description=(
            f"Simulated data, with {n_informative} informative genes planted among {n_genes:,}. "
            "It says nothing about any real patient."
        ),
    )
