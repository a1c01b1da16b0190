"""Every public estimator, on every kind of input, compared with its nearest scikit-learn peer.

python -m benchmarks.estimators [shapes] [inputs] [options] [growth]

Times are CPU time for ``fit`` and then ``transform`` or ``predict``, after warm-up.
"""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import Birch
from sklearn.feature_selection import SelectKBest, VarianceThreshold, mutual_info_classif
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import NearestCentroid
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    KBinsDiscretizer,
    MinMaxScaler,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
)

import sklearn_fuzzy as fuzzy

from .harness import measure_cpu_time, measure_peak_memory, print_comparison, run_sections

SHAPES = {"tiny": (30, 5), "typical": (130, 9_000), "wide": (100, 500_000), "tall": (1_000_000, 20)}
ALL_SHAPES, NARROW_SHAPES = tuple(SHAPES), ("tiny", "rules")
RULE_SHAPE = (400, 40)


def iter_cases(n_features: int) -> Iterator[tuple[Any, Any, tuple[str, ...]]]:
    """Yield each estimator, its peer and the names of the shapes that it is meant for."""
    k, not_tall = min(20, n_features - 1), ("tiny", "typical", "wide")
    search = GridSearchCV(
        make_pipeline(SelectKBest(), GaussianNB()),
        {"selectkbest__k": [1, k]},
        scoring="roc_auc_ovr",
    )
    information = SelectKBest(mutual_info_classif, k=k)
    yield fuzzy.IntervalNoise(width="random"), StandardScaler(), ALL_SHAPES
    yield fuzzy.IntervalNoise(width="expected"), StandardScaler(), ALL_SHAPES
    yield fuzzy.IntervalScaler(), MinMaxScaler(), ALL_SHAPES
    yield fuzzy.SignedLogNormalizer(), StandardScaler(), ALL_SHAPES
    yield fuzzy.ReferenceGeneNormalizer(n_references=3), RobustScaler(), ("tiny", "typical", "tall")
    yield fuzzy.UnexpressedFilter(), VarianceThreshold(), ALL_SHAPES
    yield (
        fuzzy.FuzzyDiscretizer(),
        KBinsDiscretizer(3, encode="ordinal"),
        ("tiny", "typical", "tall"),
    )
    yield fuzzy.MEMBAS(k), SelectKBest(k=k), ALL_SHAPES
    yield fuzzy.InterSym(k), SelectKBest(k=k), ALL_SHAPES
    yield fuzzy.FuzzyRoughSelector(k), information, ("tiny", "typical")
    yield fuzzy.LAMDA(), GaussianNB(), ALL_SHAPES
    yield fuzzy.SignatureCV(sizes=[1, k]), search, ALL_SHAPES
    yield (
        fuzzy.TemplateClassifier(k),
        make_pipeline(SelectKBest(k=k), NearestCentroid()),
        ALL_SHAPES,
    )
    yield fuzzy.GenomicGradeIndex(k), make_pipeline(SelectKBest(k=k), NearestCentroid()), ALL_SHAPES
    yield fuzzy.ANFISClassifier(), MLPClassifier(), NARROW_SHAPES
    yield fuzzy.ANFISRegressor(), MLPRegressor(), NARROW_SHAPES
    yield fuzzy.NeuroFuzzyClassifier(), MLPClassifier(), NARROW_SHAPES
    yield fuzzy.LAMDAClustering(), Birch(n_clusters=None), NARROW_SHAPES
    yield (
        fuzzy.EquivocalZoneClassifier(fuzzy.LAMDA()),
        CalibratedClassifierCV(GaussianNB()),
        not_tall,
    )
    threshold = fuzzy.SensitivityThresholdClassifier(fuzzy.LAMDA())
    yield threshold, TunedThresholdClassifierCV(GaussianNB()), not_tall


def make_data(shape: tuple[int, int], n_classes: int = 2) -> tuple[np.ndarray, np.ndarray]:
    X, y = np.random.default_rng(1).normal(8, 1, shape), np.arange(shape[0]) % n_classes
    X[:, :3] += y[:, None]
    return X, y


def fit_and_apply(model: Any, X: Any, y: np.ndarray) -> None:
    fitted = clone(model).fit(X, y)
    (fitted.predict if hasattr(fitted, "predict") else fitted.transform)(X)


def time_model(model: Any, X: Any, y: np.ndarray) -> float:
    return measure_cpu_time(partial(fit_and_apply, model, X, y))


def compare_times(label: str, ours: Any, peer: Any, X: Any, y: np.ndarray) -> None:
    print_comparison(f"{ours!r:.44} {label}", time_model(ours, X, y), time_model(peer, X, y))


def benchmark_shapes() -> None:
    for label, shape in (SHAPES | {"rules": RULE_SHAPE}).items():
        X, y = make_data(shape)
        for ours, peer, shape_names in iter_cases(shape[1]):
            if label in shape_names:
                compare_times(label, ours, peer, X, y)


def iter_input_variants(shape: tuple[int, int]) -> Iterator[tuple[str, Any, np.ndarray, list[Any]]]:
    """Yield each input type with the preprocessing that a peer needs for it."""
    X, y = make_data(shape)
    frame = pd.DataFrame(X).add_prefix("g")
    yield "float32", X.astype(np.float32), y, []
    yield "Fortran", np.asfortranarray(X), y, []
    yield "pandas", frame, y, []
    yield "polars", pl.from_pandas(frame), y, []
    yield (
        "NaN",
        np.where(np.random.default_rng(2).random(shape) < 0.02, np.nan, X),
        y,
        [SimpleImputer()],
    )
    yield "6 classes", *make_data(shape, 6), []
    yield "intervals", fuzzy.IntervalNoise().fit_transform(frame.iloc[:, : shape[1] // 2]), y, []
    yield (
        "categories",
        frame.iloc[:, :300].round().astype(str).astype("category"),
        y,
        [OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)],
    )


def benchmark_inputs() -> None:
    for name, shape in (("typical", SHAPES["typical"]), ("rules", RULE_SHAPE)):
        for label, X, y, preprocessing in iter_input_variants(shape):
            for ours, peer, shape_names in iter_cases(shape[1]):
                if name not in shape_names:
                    continue
                try:
                    fit_and_apply(ours, X, y)
                except fuzzy.InputError as error:
                    print(f"{ours!r:.44} {label}: {error!s:.70}")
                    continue
                slow_peer = isinstance(ours, fuzzy.FuzzyRoughSelector | fuzzy.FuzzyDiscretizer)
                if slow_peer:  # Compare with the same estimator on the plain array.
                    print_comparison(
                        f"{ours!r:.30} {label}, against plain",
                        time_model(ours, X, y),
                        time_model(ours, *make_data(shape)),
                        0.25,
                    )
                else:
                    compare_times(label, ours, make_pipeline(*preprocessing, peer), X, y)


def benchmark_options() -> None:
    X, y = make_data((20_000, 60))
    memberships = ["binomial", "binomial_distance"]
    connectives = ["minmax", "product", "lukasiewicz", "hamacher", "3pi"]
    settings: list[dict[str, Any]] = [{}, {"exigency": 0.5}, {"feature_weights": "rank"}]
    settings += [{"membership": name} for name in memberships]
    settings += [{"connective": name, "exigency": 0.5} for name in connectives]
    for setting in settings:
        compare_times("", fuzzy.LAMDA(**setting), GaussianNB(), X, y)
    for setting in ({"n_prototypes": 3}, {"feature_weights": "learned"}):
        compare_times("", fuzzy.LAMDA(**setting), MLPClassifier(max_iter=10), X, y)
    X, y = make_data(SHAPES["typical"], 3)
    settings = [{"membership": name} for name in memberships]
    for setting in [*settings, {"rival": "nearest"}, {"redundancy": 0.7}]:
        compare_times("", fuzzy.MEMBAS(20, **setting), SelectKBest(k=20), X, y)


def benchmark_growth() -> None:
    """Measure time and memory at ten times the samples, and at ten times the features."""
    for ours, _, shape_names in iter_cases(100):
        rows, columns = RULE_SHAPE if "rules" in shape_names else (100, 5_000)
        costs = []
        for shape in ((rows, columns), (10 * rows, columns), (rows, 10 * columns)):
            X, y = make_data(shape)
            costs.append(
                [time_model(ours, X, y), measure_peak_memory(partial(fit_and_apply, ours, X, y))]
            )
        (time_rows, memory_rows), (time_columns, memory_columns) = np.divide(costs[1:], costs[0])
        print(
            f"{ours!r:<44.44} samples: time x{time_rows:4.1f} memory x{memory_rows:4.1f}   "
            f"features: time x{time_columns:4.1f} memory x{memory_columns:4.1f}",
            flush=True,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_sections([benchmark_shapes, benchmark_inputs, benchmark_options, benchmark_growth])
