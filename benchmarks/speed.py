"""MEMBAS, InterSym, LAMDA and the search, each compared with its peer.

python -m benchmarks.speed [selectors] [frames] [lamda] [search] [nested]
"""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.impute import SimpleImputer
from sklearn.model_selection import LeaveOneOut
from sklearn.naive_bayes import GaussianNB

from sklearn_fuzzy import LAMDA, MEMBAS, InterSym, IntervalNoise, SignatureCV, cross_evaluate

from .harness import (
    load_cohort,
    measure_peak_memory,
    measure_wall_time,
    print_comparison,
    run_sections,
)

SHAPES = [(78, 24_481), (286, 22_283), (1_338, 22_283)]


def make_random_data(shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    generator = np.random.default_rng(0)
    return generator.normal(size=shape), generator.integers(2, size=shape[0])


def time_fit(model: Any, X: Any, y: np.ndarray) -> float:
    return measure_wall_time(partial(model.fit, X, y), repeats=3 if X.size > 1e7 else 9)


def benchmark_selectors() -> None:
    for shape in SHAPES:
        points, y = make_random_data(shape)
        bounds = np.ascontiguousarray(IntervalNoise(random_state=0).fit_transform(points))
        jobs = [(MEMBAS(50), points), (InterSym(50, feature_types="interval"), bounds)]
        for selector, X in jobs:
            for dtype in ("float64", "float32"):
                data, job = X.astype(dtype), f"{type(selector).__name__} {shape} {dtype}"
                peer = time_fit(SelectKBest(k=50), data, y)
                target = 4 if dtype == "float64" else 2
                for threads in (1, 2):
                    ours = time_fit(selector.set_params(n_jobs=threads), data, y)
                    print_comparison(f"{job}, {threads} thread", ours, peer, target)
                extra = measure_peak_memory(partial(selector.fit, data, y)) / data.nbytes
                print(f"{job}: extra memory {extra:.2f} of the input, target 0.5")


def benchmark_frames() -> None:
    for shape in SHAPES:
        points, y = make_random_data(shape)
        genes = pd.DataFrame(np.asfortranarray(points)).add_prefix("gene")
        bounds = IntervalNoise(random_state=0).fit_transform(genes).copy()
        for selector, X in ((MEMBAS(50), genes), (InterSym(50), bounds)):
            job = f"{type(selector).__name__} {shape} frame"
            print_comparison(job, time_fit(selector, X, y), time_fit(SelectKBest(k=50), X, y), 5)


def benchmark_lamda() -> None:
    X, y = make_random_data((100_000, 50))
    ours, peer = LAMDA(), GaussianNB()
    print_comparison("LAMDA fit (100000, 50)", time_fit(ours, X, y), time_fit(peer, X, y), 2)
    times = (measure_wall_time(partial(model.predict, X)) for model in (ours, peer))
    print_comparison("LAMDA predict (100000, 50)", *times, 2)


def prepare_leave_one_out() -> tuple[SignatureCV, Any, np.ndarray, float]:
    """Build the search on van 't Veer's 78 patients, and time a loop that only ranks genes."""
    expression, clinical = load_cohort("vantveer2002")
    training = (clinical["split"] == "train").to_numpy()
    X, y = expression[training], clinical["prognosis"].to_numpy()[training]
    filled = SimpleImputer(keep_empty_features=True).fit_transform(X.to_numpy(float))

    def rank_each_fold() -> None:
        for train, _ in LeaveOneOut().split(filled):
            np.argsort(f_classif(filled[train], y[train])[0])

    grid = {"sizes": range(1, 201), "exigencies": np.linspace(0, 1, 11)}
    return (
        SignatureCV(MEMBAS(shrinkage=0.5), cv=LeaveOneOut(), **grid),
        X,
        y,
        measure_wall_time(rank_each_fold, repeats=3),
    )


def benchmark_search() -> None:
    model, X, y, peer = prepare_leave_one_out()
    ours = time_fit(model.set_params(n_jobs=2), X, y)
    print_comparison("SignatureCV, leave-one-out, 200 sizes x 11 exigencies", ours, peer, 5)


def benchmark_nested() -> None:
    model, X, y, peer = prepare_leave_one_out()
    job = partial(cross_evaluate, model, X, y, cv=LeaveOneOut(), n_jobs=2)
    print_comparison(
        "Leave-one-out around that search", measure_wall_time(job, 1), len(y) * peer, 10
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_sections(
        [benchmark_selectors, benchmark_frames, benchmark_lamda, benchmark_search, benchmark_nested]
    )
