"""Compare intervals of the true measurement errors with points.

Its figures are those of docs/guides/intervals.md. Each simulated cohort trains on 100
patients and is scored on 400 others.
"""

import argparse
from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

from sklearn_fuzzy import LAMDA, MEMBAS, InterSym, IntervalNoise, intervals_from_errors

N_TRAIN, N_TEST, N_GENES, N_INFORMATIVE = 100, 400, 1000, 20
EFFECT = 0.8  # The gap between the classes in an informative gene, in biological SDs.
SHAPE = N_TRAIN + N_TEST, N_GENES

# The SD of each measurement's error, from a generator and the classes as a column.
REGIMES: dict[str, Callable[[np.random.Generator, np.ndarray], np.ndarray | float]] = {
    "equal, small": lambda rng, y: 0.25,
    "equal, large": lambda rng, y: 1.0,
    "by gene": lambda rng, y: rng.lognormal(-0.3, 0.8, N_GENES),
    "by patient": lambda rng, y: rng.lognormal(-0.3, 0.8, y.shape),
    "by measurement": lambda rng, y: rng.lognormal(-0.3, 0.8, SHAPE),
    "a tenth fail": lambda rng, y: np.where(rng.uniform(size=SHAPE) < 0.1, 5.0, 0.5),
    "larger in one class": lambda rng, y: rng.lognormal(-0.3, 0.3, SHAPE) * (1 + 0.5 * y),
}


def held_out_aucs(regime: str, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    y = np.arange(N_TRAIN + N_TEST) % 2
    errors = np.broadcast_to(REGIMES[regime](rng, y[:, None]), SHAPE)
    points = rng.normal(size=SHAPE) + errors * rng.normal(size=SHAPE)
    points[:, -N_INFORMATIVE:] += EFFECT * y[:, None]

    intersym = InterSym(N_INFORMATIVE), LAMDA()
    membas = MEMBAS(N_INFORMATIVE), LAMDA()
    methods = {
        "true intervals": (intervals_from_errors(points, errors), intersym),
        "true, 95%": (intervals_from_errors(points, errors, n_errors=1.96), intersym),
        "noise intervals": (points, (IntervalNoise(random_state=seed), *intersym)),
        "InterSym, points": (points, intersym),
        "MEMBAS, points": (points, membas),
        "MEMBAS, worst dropped": (np.where(errors > 3, np.nan, points), membas),
    }
    aucs = {}
    for name, (X, steps) in methods.items():
        model = make_pipeline(*steps).fit(X[:N_TRAIN], y[:N_TRAIN])
        aucs[name] = roc_auc_score(y[N_TRAIN:], model.predict_proba(X[N_TRAIN:])[:, 1])
    return aucs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=20, help="simulated cohorts a regime")
    seeds = range(parser.parse_args().cohorts)
    rows = {}
    for regime in REGIMES:
        aucs = pd.DataFrame([held_out_aucs(regime, seed) for seed in seeds])
        lead = aucs["true intervals"] - aucs["MEMBAS, points"]
        rows[regime] = {**aucs.mean(), "true - MEMBAS": lead.mean(), "its SE": lead.sem()}
    print(pd.DataFrame(rows).T.round(3).to_string())


if __name__ == "__main__":
    main()
