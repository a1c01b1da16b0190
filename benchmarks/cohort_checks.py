"""False alarms, sensitivity and time of the cohort check.

Run with ``python -m benchmarks.cohort_checks``.
"""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.harness import get_data_directory, load_cohort, measure_cpu_time
from sklearn_fuzzy._cohorts import StudyCohort, load_study_cohort
from sklearn_fuzzy._settings.study import StudySettings
from sklearn_fuzzy.io import find_repeats, read_cohort

REPLICATE_DESIGNS = {
    "30 x 3": [3] * 30,
    "10 x 10": [10] * 10,
    "30 x 2, 30 x 1": [2] * 30 + [1] * 30,
    "5 x 2, 80 x 1": [2] * 5 + [1] * 80,
}


def load_tables(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    expression, clinical = load_cohort(name)
    return expression.set_axis(clinical.index), clinical


def check_cohort(expression: pd.DataFrame, clinical: pd.DataFrame) -> StudyCohort:
    """Check a cohort with one class per parity of the row, so that every sample is trained on."""
    clinical = clinical.assign(parity=np.arange(len(clinical)) % 2)
    return load_study_cohort(expression, clinical, StudySettings(target="parity", positive=1))


def measure_false_alarms() -> None:
    rows = {}
    for directory in sorted((get_data_directory() / "cohorts").iterdir()):
        expression, clinical = load_tables(directory.name)
        cohort = check_cohort(expression, clinical)
        # Without labels, which can only dissolve a group.
        groups = find_repeats(expression).groups
        rows[directory.name] = {
            "samples": len(expression),
            "genes": expression.shape[1],
            "genes dropped": expression.shape[1] - cohort.n_features,
            "samples left out": len(expression) - len(cohort.table),
            "samples grouped": np.sum(np.bincount(groups)[groups] > 1),
        }
    table = pd.DataFrame(rows).T
    print(table[table.iloc[:, 2:].any(axis=1)], f"All {len(table)} cohorts:", table.sum(), sep="\n")


def measure_shared_patients() -> None:
    (nki, clinical), (vantveer, _) = load_tables("nki295"), load_tables("vantveer2002")
    expected = set(clinical["vantveer_sample"].dropna().items())
    repeats = find_repeats(nki, vantveer)
    for name, pairs in {"confident": repeats.confident, "possible": repeats.possible}.items():
        found = set(zip(pairs["sample"], pairs["match"], strict=True))
        print(f"{name}: {len(found & expected)} of {len(expected)}; {len(found - expected)} false")


def measure_sensitivity() -> None:
    """Print the share of replicate pairs that are grouped, by the SD of the added noise."""
    rng, rows = np.random.default_rng(0), {}
    real = load_tables("scanb400")[0].to_numpy()[:, ::5]
    for source, profiles in {"independent": rng.normal(size=(400, 600)), "scanb400": real}.items():
        for design, counts in REPLICATE_DESIGNS.items():
            patients = np.repeat(np.arange(len(counts)), counts)
            is_pair = np.triu(patients[:, None] == patients, 1)
            rows[source, design] = {}
            for noise_sd in (0.3, 0.5, 0.7, 1.0):
                shares = []
                for _ in range(10):
                    values = rng.permutation(profiles)[patients]
                    values += noise_sd * profiles.std(axis=0) * rng.normal(size=values.shape)
                    groups = find_repeats(values).groups
                    shares.append(np.mean((groups[:, None] == groups)[is_pair]))
                rows[source, design][noise_sd] = np.mean(shares)
    print(pd.DataFrame(rows).T.round(2))


def measure_times() -> None:
    tables = load_tables("vantveer2002")
    total = measure_cpu_time(partial(check_cohort, *tables))
    print(f"vantveer2002: {total - measure_cpu_time(partial(read_cohort, *tables)):.2f} s")
    rng = np.random.default_rng(0)
    for shape in ((500, 20_000), (5000, 20_000), (2000, 500), (20_000, 500)):
        values = rng.standard_normal(shape, dtype=np.float32)
        values[:100] = values[100:200]
        values[:200] += 0.5 * rng.standard_normal((200, shape[1]), dtype=np.float32)
        groups = find_repeats(values).groups
        print(
            f"find_repeats on {shape}: {measure_cpu_time(partial(find_repeats, values)):.2f} s, "
            f"{np.sum(groups[:100] == groups[100:200])} of 100 pairs"
        )


if __name__ == "__main__":
    measure_false_alarms()
    measure_shared_patients()
    measure_sensitivity()
    measure_times()
