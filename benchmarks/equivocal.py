"""Measure the confident errors in each class, over repeated splits of the reserved cohorts."""

import argparse
import warnings

import numpy as np
from sklearn.model_selection import StratifiedShuffleSplit

from benchmarks.tasks import Task, expression_tasks
from sklearn_fuzzy import EquivocalZoneClassifier, SignatureCV
from sklearn_fuzzy._table import as_table

TASKS = [
    "nki295 grade",
    "nki295 dmfs",
    "vantveer2002 prognosis",
    "gse11121_159 dmfs",
    "colon_alon label",
]
METHODS = ["zone 0.48-0.52", "cross-validated", "calibration split"]
ERROR_RATE = 0.1
TEST_SIZE = 0.2
CALIBRATION_SIZE = 0.5


def measure_errors(task: Task, repeats: int) -> np.ndarray:
    """Return repeats x methods x (confident error rate of each class, equivocal rate)."""
    table, rates = as_table(task.X), []
    splitter = StratifiedShuffleSplit(repeats, test_size=TEST_SIZE, random_state=0)
    for seed, (train, test) in enumerate(splitter.split(task.X, task.y)):
        X, y = table.take(test), task.y[test]
        approximate, guaranteed = (
            EquivocalZoneClassifier(
                SignatureCV(), error_rate=ERROR_RATE, calibration_size=size, random_state=seed
            ).fit(table.take(train), task.y[train])
            for size in (None, CALIBRATION_SIZE)
        )
        for model, equivocal in [
            (approximate, abs(approximate.predict_proba(X)[:, 1] - 0.5) <= 0.02),
            (approximate, approximate.equivocal(X)),
            (guaranteed, guaranteed.equivocal(X)),
        ]:
            is_error = (model.predict(X) != y) & ~equivocal
            rates.append([is_error[y == 0].mean(), is_error[y == 1].mean(), equivocal.mean()])
    return np.reshape(rates, (repeats, len(METHODS), 3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=30)
    repeats = parser.parse_args().repeats
    print(f"Requested rate {ERROR_RATE}; mean (standard error) over {repeats} splits.")
    for task in expression_tasks("reserved"):
        if task.name not in TASKS:
            continue
        with warnings.catch_warnings(record=True) as caught:
            rates = measure_errors(task, repeats)
        for message in sorted({str(warning.message) for warning in caught}):
            print(f"{task.name}: {message}")
        means, errors = rates.mean(axis=0), rates.std(axis=0, ddof=1) / np.sqrt(repeats)
        for method, mean, error in zip(METHODS, means, errors, strict=True):
            is_within = (mean[:2] - 2 * error[:2] <= ERROR_RATE).all()
            print(
                f"{task.name:<23} {method:<18} class 0 {mean[0]:.3f} ({error[0]:.3f})  "
                f"class 1 {mean[1]:.3f} ({error[1]:.3f})  equivocal {mean[2]:.2f}  "
                f"{'within' if is_within else 'ABOVE'} the rate",
                flush=True,
            )
