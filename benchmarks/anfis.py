"""ANFIS beside xanfis for speed, and beside logistic regression for accuracy."""

import argparse
import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.datasets import load_breast_cancer, load_wine, make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from threadpoolctl import threadpool_limits

from benchmarks.harness import load_cohort, measure_wall_time, print_comparison
from benchmarks.mackey_glass import make_mackey_glass_task
from sklearn_fuzzy import ANFISClassifier, ANFISRegressor, NeuroFuzzyClassifier

TEST_SAMPLES = 3000
# xanfis's default, and a larger batch that runs faster.
PEER_BATCH_SIZES = ("16", "64")


def benchmark_speed(peer_python: str, n_samples: int, n_inputs: int, target: float) -> None:
    X, y = make_classification(n_samples + TEST_SAMPLES, n_inputs, n_informative=10, random_state=0)
    (X, X_test), (y, y_test) = np.split(scale(X), [n_samples]), np.split(y, [n_samples])
    with TemporaryDirectory() as directory:
        path = Path(directory, "task.npz")
        np.savez(path, X=X, y=y, X_test=X_test, y_test=y_test)
        command = [peer_python, "-m", "benchmarks.anfis_peer", str(path), *PEER_BATCH_SIZES]
        rows = subprocess.check_output(command, text=True).splitlines()
    for setting, options in {"defaults": {}, "all 100 epochs": {"tol": 0.0}}.items():
        ours = ANFISClassifier(n_rules=4, random_state=0).set_params(**options)
        seconds = measure_wall_time(partial(ours.fit, X, y))
        for batch_size, row in zip(PEER_BATCH_SIZES, rows, strict=True):
            peer_seconds, peer_accuracy = map(float, row.split())
            job = f"{n_samples} x {n_inputs}, {setting}; xanfis batch {batch_size}"
            print_comparison(job, seconds, peer_seconds, target)
            print(f"    accuracy: ours {ours.score(X_test, y_test):.3f}, peer {peer_accuracy:.3f}")


def benchmark_accuracy() -> None:
    expression, clinical = load_cohort("nki295")
    graded = (clinical["grade"] != 2).to_numpy()
    tasks = {
        "breast cancer": load_breast_cancer(return_X_y=True),
        "wine": load_wine(return_X_y=True),
        "simulated, 300 x 114": make_classification(300, 114, n_informative=15, random_state=1),
        "nki295 grade, first 114 genes": (
            expression.iloc[graded, :114].fillna(0),
            clinical["grade"][graded],
        ),
    }
    models = {
        "ANFIS": ANFISClassifier(random_state=0),
        "neuro-fuzzy": NeuroFuzzyClassifier(random_state=0),
        "logistic": make_pipeline(StandardScaler(), LogisticRegression()),
    }
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=0)
    for task, (X, y) in tasks.items():
        scores = (f"{n} {cross_val_score(m, X, y, cv=folds).mean():.3f}" for n, m in models.items())
        print(f"accuracy, {task:<30}", "  ".join(scores))


def benchmark_mackey_glass() -> None:
    X, y = make_mackey_glass_task()
    for membership in ("gaussian", "bell"):
        for epochs in (1, 100):
            model = ANFISRegressor(partition="grid", membership=membership, max_iter=epochs)
            error = root_mean_squared_error(y[500:], model.fit(X[:500], y[:500]).predict(X[500:]))
            print(f"Mackey-Glass test RMSE, {membership}, epoch {epochs}: {error:.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", help="a Python that has requirements-anfis.txt installed")
    peer_python = parser.parse_args().peer_python
    with threadpool_limits(1):
        if peer_python:
            benchmark_speed(peer_python, 60, 20, target=2)
            benchmark_speed(peer_python, 1338, 114, target=10)
        else:
            print("No speed comparison without --peer-python.")
        benchmark_accuracy()
        benchmark_mackey_glass()
