"""Cohorts and settings that the tests of studies share."""

import numpy as np
import pandas as pd

from sklearn_fuzzy.datasets import make_cohort
from sklearn_fuzzy.study import run_study

DATA = make_cohort(90, 120, n_informative=6, effect=1.0)
GENES = list(DATA.expression)
QUICK = {"repeats": 1, "permutations": 0, "random_signatures": 0, "baselines": False, "n_jobs": 1}
GRADE = {"target": "grade", "positive": 3, "negative": 1}
SURVIVAL = {"time": "time", "event": "event"}


def run_quick_study(expression=DATA.expression, clinical=DATA.clinical, **settings):
    return run_study(expression, clinical, **QUICK | settings)


def run_grade_study(expression=DATA.expression, clinical=DATA.clinical, **settings):
    return run_quick_study(expression, clinical, **GRADE | settings)


def make_tables(values, labels, **columns):
    """Name the samples and genes of a matrix, and build the clinical table."""
    samples = pd.Index([f"S{index:03d}" for index in range(len(values))], name="sample")
    clinical = pd.DataFrame({"group": np.where(labels, "poor", "good"), **columns}, samples)
    return pd.DataFrame(values, samples).add_prefix("G"), clinical


def run_group_study(expression, clinical, **settings):
    return run_quick_study(expression, clinical, target="group", positive="poor", **settings)
