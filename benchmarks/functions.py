"""Public functions, and estimators that need more than X and y, compared with their peers."""

import warnings
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import cross_val_predict, permutation_test_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import sklearn_fuzzy as fuzzy

from .estimators import make_data
from .harness import measure_cpu_time, print_comparison

Job = Callable[[], object]


def iter_jobs(shape: tuple[int, int]) -> Iterator[tuple[str, Job, Job]]:
    values, y = make_data(shape)
    X = pd.DataFrame(values).add_prefix("probe")
    genes = pd.Series([f"gene{column // 3}" for column in range(shape[1])], X.columns)
    triples, cohorts = np.arange(shape[0]) // 3, np.arange(shape[0]) // 2 % 3
    ours = make_pipeline(fuzzy.MEMBAS(4), fuzzy.LAMDA()).fit(X, y)
    peer = make_pipeline(SelectKBest(k=4), GaussianNB())
    fitted_peer = make_pipeline(SelectKBest(k=4), GaussianNB()).fit(X, y)
    signature = fuzzy.Signature.from_estimator(ours, X, y)
    intervals = fuzzy.intervals_from_bounds(X - 1, X + 1)
    yield (
        "cross_evaluate, against cross_val_predict",
        lambda: fuzzy.cross_evaluate(ours, values, y, cv=5).intervals,
        lambda: cross_val_predict(peer, values, y, cv=5),
    )
    yield (
        "permutation_test, against permutation_test_score",
        lambda: fuzzy.permutation_test(ours, values, y, n_permutations=9),
        lambda: permutation_test_score(peer, values, y, n_permutations=9),
    )
    yield "Signature.predict", lambda: signature.predict(X), lambda: fitted_peer.predict(X)
    yield (
        "ProbeCollapser, against groupby",
        lambda: fuzzy.ProbeCollapser(genes).fit_transform(X),
        lambda: X.T.groupby(genes).mean().T,
    )
    yield (
        "BestProbeSelector, against SelectKBest",
        lambda: fuzzy.BestProbeSelector(genes).fit(X, y),
        lambda: SelectKBest(k=4).fit(X, y),
    )
    yield (
        "CohortSelector, against SelectKBest on each",
        lambda: fuzzy.CohortSelector(fuzzy.MEMBAS(4)).fit(X, y, cohorts),
        lambda: [SelectKBest(k=4).fit(X[cohorts == c], y[cohorts == c]) for c in range(3)],
    )
    yield (
        "intervals_from_replicates, against groupby",
        lambda: fuzzy.intervals_from_replicates(X, triples),
        lambda: (X.groupby(triples).min(), X.groupby(triples).max()),
    )
    yield (
        "intervals_from_probes, against groupby",
        lambda: fuzzy.intervals_from_probes(X, genes),
        lambda: (X.T.groupby(genes).min(), X.T.groupby(genes).max()),
    )
    yield (
        "intervals_from_errors, against concat",
        lambda: fuzzy.intervals_from_errors(X, X),
        lambda: pd.concat([(X - X).add_suffix("_lower"), (X + X).add_suffix("_upper")], axis=1),
    )
    yield (
        "intervals_to_bounds, against filter",
        lambda: fuzzy.intervals_to_bounds(intervals),
        lambda: (intervals.filter(regex="_lower$"), intervals.filter(regex="_upper$")),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for size in ((36, 12), (132, 9_000)):
        for name, job, peer_job in iter_jobs(size):
            print_comparison(f"{name} {size}", measure_cpu_time(job), measure_cpu_time(peer_job))
