"""Accuracy, speed and memory of the default signature search.

python -m benchmarks.panels [binary] [multiclass] [survival] [shuffled] [speed] [scaling]

``speed`` needs R with glmnet, and scikit-survival.
"""

import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline

from sklearn_fuzzy import (
    LAMDA,
    MEMBAS,
    Evaluation,
    ForwardMarginSelector,
    SignatureCV,
    SurvivalLAMDA,
    SurvivalSignatureCV,
    cross_evaluate,
    evaluate_baselines,
    evaluate_panel_sizes,
)

from .harness import load_cohort, measure_cpu_time, measure_peak_memory, print_comparison
from .tasks import Task, load_panel_tasks

METRICS = {"binary": "auc", "multiclass": "balanced_accuracy", "survival": "c_index"}
FOLD_COUNT, SHUFFLE_COUNT = 5, 8
SIZES = [10, 20, 50]
GLMNET_SCRIPT = """
arguments <- commandArgs(TRUE)
row_count <- as.integer(arguments[2])
data <- matrix(readBin(arguments[1], "double", file.size(arguments[1]) / 8), row_count)
x <- data[, -1]
suppressMessages(library(glmnet))
set.seed(0)
fit <- function() cv.glmnet(x, data[, 1], family = "binomial", nfolds = 5)
cat(min(replicate(3, sum(system.time(fit())[1:2]))))
"""


def make_search(y: np.ndarray) -> Any:
    return (SurvivalSignatureCV if y.dtype.names else SignatureCV)(random_state=0)


def make_outer_splits(y: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    codes = y[y.dtype.names[0]] if y.dtype.names else y
    return list(
        RepeatedStratifiedKFold(n_splits=FOLD_COUNT, n_repeats=2, random_state=0).split(
            codes, codes
        )
    )


def evaluate_methods(task: Task) -> dict[str, Evaluation]:
    """Evaluate the default search, fixed sizes, and the references on the same folds."""
    X, y, splits = task.X.to_numpy(), task.y, make_outer_splits(task.y)
    curve = evaluate_panel_sizes(make_search(y), X, y, splits, sizes=SIZES)
    predictor_type, shrinkage = (SurvivalLAMDA, 0.95) if y.dtype.names else (LAMDA, 0.8)
    models = {"default": make_search(y)}
    for size in (10, 50):
        models[f"plain {size}"] = make_pipeline(
            ForwardMarginSelector(size, correlation_shrinkage=shrinkage),
            predictor_type(scaling="sigmoid", shrinkage=0.5),
        )
    if not y.dtype.names:
        parts = MEMBAS(shrinkage=0.5), LAMDA(shrinkage=0.5, feature_weights="rank")
        models["MEMBAS"] = SignatureCV(*parts, balance_classes=False, random_state=0)
    names = ["lasso_cox", "ridge_cox"] if y.dtype.names else ["elastic_net", "logistic"]
    return {
        **{f"{size} genes": result for size, result in curve.items()},
        **{name: cross_evaluate(model, X, y, cv=splits) for name, model in models.items()},
        **evaluate_baselines(X, y, splits, names=names, random_state=0),
    }


def compute_fold_auc(result: Evaluation) -> float:
    """Average the AUCs of the folds, where ``metrics`` pools the folds of a repeat."""
    aucs = [
        roc_auc_score(result.y[test], result.all_scores[index // FOLD_COUNT, test, 1])
        for index, (_, test) in enumerate(result.splits)
    ]
    return float(np.mean(aucs))


def print_accuracy(panel: str) -> None:
    results = {(part, task.name): evaluate_methods(task) for task, part in load_panel_tasks(panel)}
    measures = {METRICS[panel]: lambda result: result.metrics[METRICS[panel]]}
    if panel == "binary":
        measures["mean auc of the folds"] = compute_fold_auc
    for title, measure in measures.items():
        rows = {
            task: {name: measure(result) for name, result in by_method.items()}
            | {"default size": np.mean([len(genes) for genes in by_method["default"].signatures])}
            for task, by_method in results.items()
        }
        table = pd.DataFrame(rows).T.sort_index()
        means = pd.concat([table.groupby(level=0).mean(), table.mean().to_frame("all").T])
        print(f"{panel}, {title}", table.round(3).to_string(), sep="\n")
        print(means.round(3).to_string(), flush=True)


def print_shuffled() -> None:
    random = np.random.default_rng(0)
    for panel in METRICS:
        metric, values = "c_index" if panel == "survival" else "auc", []
        for task, _ in load_panel_tasks(panel):
            for _ in range(SHUFFLE_COUNT):
                y = random.permutation(task.y)
                result = cross_evaluate(make_search(y), task.X, y, cv=5, random_state=0)
                values.append(result.metrics[metric])
        mean, error = np.mean(values), np.std(values) / len(values) ** 0.5
        print(f"{panel}, shuffled outcomes: {metric} {mean:.3f} (SE {error:.3f})", flush=True)


def time_glmnet(X: pd.DataFrame, y: np.ndarray) -> float:
    with tempfile.TemporaryDirectory() as directory:
        script, data = Path(directory, "glmnet.R"), Path(directory, "data.bin")
        script.write_text(GLMNET_SCRIPT)
        np.column_stack([y, X]).astype(float).T.tofile(data)
        command = ["Rscript", str(script), str(data), str(len(y))]
        return float(subprocess.run(command, check=True, capture_output=True).stdout)


def simulate_follow_up(sample_count: int, gene_count: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    X = random.normal(size=(sample_count, gene_count))
    event_times = random.exponential(np.exp(-X[:, :10].sum(axis=1) / 3))
    censoring_times = random.exponential(2, sample_count)
    columns = event_times < censoring_times, np.minimum(event_times, censoring_times)
    return X, np.array(list(zip(*columns, strict=True)), "bool, float")


def report_search(title: str, X: Any, y: np.ndarray, peer_seconds: float, target: float) -> None:
    fit = partial(make_search(y).fit, X, y)
    print_comparison(title, min(measure_cpu_time(fit) for _ in range(3)), peer_seconds, target)
    print(f"  extra memory: {measure_peak_memory(fit) / np.asarray(X).nbytes:.2f} of the input")


def print_speed() -> None:
    from sksurv.linear_model import CoxnetSurvivalAnalysis

    for cohort, column, positive in [
        ("vantveer2002", "prognosis", "poor"),
        ("scanb400", "grade", 3),
    ]:
        X, clinical = load_cohort(cohort)
        X = X.dropna(axis=1, how="all")
        X = pd.DataFrame(np.where(X.isna(), np.nanmedian(X, axis=0), X), X.index, X.columns)
        y = (clinical[column] == positive).to_numpy()
        report_search(f"SignatureCV on {cohort}, against cv.glmnet", X, y, time_glmnet(X, y), 25)
    for shape in [(100, 20_000), (400, 10_000)]:
        values, y = simulate_follow_up(*shape)
        lasso = CoxnetSurvivalAnalysis(l1_ratio=1.0, n_alphas=30, alpha_min_ratio=0.3)
        peer_seconds = measure_cpu_time(partial(lasso.fit, values, y))
        report_search(f"SurvivalSignatureCV on {shape}, against Coxnet", values, y, peer_seconds, 3)


def print_scaling() -> None:
    for shape in [(200, 2000), (200, 20_000), (2000, 2000), (20_000, 2000)]:
        X, follow_up = simulate_follow_up(*shape)
        for name, y in {"classes": follow_up["f0"], "survival": follow_up}.items():
            fit = partial(make_search(y).fit, X, y)
            seconds, memory = measure_cpu_time(fit), measure_peak_memory(fit) / X.nbytes
            print(f"{shape}, {name}: {seconds * 1e3:.0f} ms, {memory:.2f} of the input", flush=True)


def main(*names: str) -> None:
    warnings.simplefilter("ignore")
    parts = {panel: partial(print_accuracy, panel) for panel in METRICS}
    others = {"shuffled": print_shuffled, "speed": print_speed, "scaling": print_scaling}
    for name in names or (*parts, *others):
        (parts | others)[name]()


if __name__ == "__main__":
    main(*sys.argv[1:])
