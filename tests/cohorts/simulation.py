"""Simulated tables for the tests of the cohort check."""

import numpy as np
import pandas as pd

from sklearn_fuzzy._cohorts import load_study_cohort
from sklearn_fuzzy._settings.study import StudySettings

BINARY = {"target": "status", "positive": "case"}
SURVIVAL = {"target": None, "positive": None, "time": "months", "event": "relapse"}


def name_rows(values, prefix="T"):
    index = pd.Index([f"{prefix}-{row:04d}" for row in range(len(values))])
    return pd.DataFrame(values, index).add_prefix("gene")


def simulate_tables(sample_count=60, gene_count=300, *, seed=0, prefix="T"):
    """Simulate log2 expression without signal, and alternating classes with follow-up."""
    rng = np.random.default_rng(seed)
    means = np.random.default_rng(1000).uniform(5, 11, gene_count)
    expression = name_rows(rng.normal(means, 1, (sample_count, gene_count)).round(4), prefix)
    columns = {
        "status": np.resize(["control", "case"], sample_count),
        "months": rng.exponential(40, sample_count).round(1),
        "relapse": rng.permutation(np.arange(sample_count) % 2),
    }
    return expression, pd.DataFrame(columns, expression.index)


def simulate_replicates(counts, noise_sd, gene_count=300, *, seed=0):
    """Measure patient i ``counts[i]`` times, in shuffled order. Also return the patients."""
    rng = np.random.default_rng(seed)
    expression, clinical = simulate_tables(len(counts), gene_count, seed=seed + 100)
    patients = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    noise = rng.normal(0, noise_sd, (len(patients), gene_count))
    replicates = name_rows(expression.to_numpy()[patients] + noise)
    return replicates, clinical.iloc[patients].set_axis(replicates.index), patients


def simulate_counts(sample_count=60, gene_count=600, *, depth_sd=0.3, seed=0):
    rng = np.random.default_rng(seed)
    means = np.outer(rng.lognormal(0, depth_sd, sample_count), rng.lognormal(2, 2.5, gene_count))
    return name_rows(rng.poisson(means * rng.gamma(8, 1 / 8, means.shape)))


def load_cohort(expression, clinical=None, **options):
    return load_study_cohort(expression, clinical, StudySettings(**BINARY | options))


def join_notes(cohort):
    return " ".join(note.text for note in cohort.notes)


def assert_same_partition(first, second):
    np.testing.assert_array_equal(*(pd.factorize(np.asarray(x))[0] for x in (first, second)))
