"""Speed, scaling and accuracy of the baselines, beside glmnet, scikit-learn and lifelines."""

import io
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter
from lifelines.statistics import logrank_test
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedKFold
from sksurv.metrics import concordance_index_censored

from sklearn_fuzzy import cross_evaluate, evaluate_baselines, survival

from .harness import (
    load_cohort,
    measure_cpu_time,
    measure_peak_memory,
    print_comparison,
    run_sections,
)
from .tasks import load_panel_tasks

METRICS = {"binary": "auc", "multiclass": "balanced_accuracy", "survival": "c_index"}
# Larger tasks take glmnet minutes each.
MAX_CELL_COUNT = 550_000
GLMNET_SCRIPT = """
suppressMessages({library(glmnet); library(survival)}); set.seed(0)
arguments <- commandArgs(TRUE); family <- arguments[2]
rows <- read.csv(file.path(arguments[1], "rows.csv"))
x <- matrix(readBin(file.path(arguments[1], "x"), "double", 1e7), nrow(rows), byrow = TRUE)
y <- if (family == "cox") Surv(rank(rows$time, ties.method = "min"), rows$y) else factor(rows$y)
scores <- matrix(0, nrow(x), if (family == "multinomial") nlevels(y) else 1)
for (fold in unique(rows$fold)) {
  train <- rows$fold != fold
  weights <- if (family == "cox") rep(1, sum(train)) else 1 / c(table(y[train]))[y[train]]
  inner <- rank(rows$y[train], ties.method = "random") %% 5 + 1
  fit <- cv.glmnet(x[train, ], y[train], weights, family = family, foldid = inner, nlambda = 30,
                   alpha = if (family == "cox") 1 else 0.5)
  scores[!train, ] <- predict(fit, x[!train, ], s = "lambda.min")
}
write.csv(scores, row.names = FALSE)
"""


def benchmark_speed() -> None:
    X, clinical = load_cohort("vantveer2002")
    y = clinical["prognosis"].to_numpy()
    splits = list(RepeatedStratifiedKFold(n_splits=5, n_repeats=5, random_state=0).split(X, y))
    seconds = measure_cpu_time(lambda: evaluate_baselines(X, y, splits, random_state=0))
    print(f"All baselines, {len(splits)} folds, {X.shape}: {seconds:.1f} CPU seconds")

    _, clinical = load_cohort("nki295")
    days, event = clinical["dmfs_days"].to_numpy(), clinical["dmfs_event"].to_numpy()
    high = clinical["grade"].to_numpy() == 3
    frame = pd.DataFrame({"days": days, "event": event, "high": high})
    target = survival.make_survival_target(days, event)
    print_comparison(
        "Log-rank statistic, 295 patients, against lifelines",
        measure_cpu_time(lambda: survival.logrank_statistic(days, event, high)),
        measure_cpu_time(lambda: logrank_test(days[high], days[~high], event[high], event[~high])),
        target=2,
    )
    print_comparison(
        "Hazard ratio, 295 patients, against lifelines",
        measure_cpu_time(lambda: survival.fit_hazard_ratio(target, high)),
        measure_cpu_time(lambda: CoxPHFitter().fit(frame, "days", "event")),
        target=2,
    )


def measure_cost(task: str, sample_count: int, gene_count: int) -> np.ndarray:
    """Measure the CPU seconds and peak bytes of one fold on simulated data."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((sample_count, gene_count), dtype=np.float32))
    risk = X.iloc[:, :10].sum(axis=1).to_numpy() / 3 + rng.normal(size=sample_count)
    event = rng.random(sample_count) < 0.6
    y = risk > 0 if task == "binary" else survival.make_survival_target(np.exp(-risk), event)
    splits = [(np.arange(sample_count // 5, sample_count), np.arange(sample_count // 5))]
    job = partial(evaluate_baselines, X, y, splits, random_state=0)
    return np.array([measure_cpu_time(job), measure_peak_memory(job)])


def benchmark_scaling() -> None:
    for small, large in [
        ((100, 2000), (100, 20_000)),
        ((100, 2000), (1000, 2000)),
        ((100, 20_000), (1000, 20_000)),
        ((200, 2000), (2000, 2000)),
        ((500, 2000), (5000, 2000)),
        ((2000, 500), (20_000, 500)),
    ]:
        for task in ("binary", "survival"):
            time_ratio, memory_ratio = measure_cost(task, *large) / measure_cost(task, *small)
            print(
                f"{task:<9}{small} to {large}: {time_ratio:.1f}x time, {memory_ratio:.1f}x memory"
            )


def score_glmnet(panel: str, X: pd.DataFrame, y: np.ndarray, splits: list) -> float:
    """Cross-validate R's cv.glmnet on the same folds, and return the panel's metric."""
    is_survival = panel == "survival"
    rows = pd.DataFrame(y.tolist(), columns=["y", "time"] if is_survival else ["y"])
    for fold, (_, test) in enumerate(splits):
        rows.loc[test, "fold"] = fold
    family = {"binary": "binomial", "multiclass": "multinomial", "survival": "cox"}[panel]
    with tempfile.TemporaryDirectory() as directory:
        rows.astype({"y": int}).to_csv(Path(directory) / "rows.csv")
        X.to_numpy(float).tofile(Path(directory) / "x")
        (script := Path(directory) / "peer.R").write_text(GLMNET_SCRIPT)
        output = subprocess.run(
            ["Rscript", script, directory, family], capture_output=True, check=True
        )
    scores = pd.read_csv(io.BytesIO(output.stdout)).to_numpy()
    if panel == "multiclass":
        return balanced_accuracy_score(y, scores.argmax(axis=1))
    if panel == "binary":
        return roc_auc_score(y, scores[:, 0])
    concordant, discordant, tied = sum(
        np.array(concordance_index_censored(rows.y[test], rows.time[test], scores[test, 0])[1:4])
        for _, test in splits
    )
    return (concordant + tied / 2) / (concordant + discordant + tied)


def benchmark_peers() -> None:
    for panel, metric in METRICS.items():
        rows = {}
        for (name, X, y, _), _ in load_panel_tasks(panel):
            if X.size > MAX_CELL_COUNT:
                continue
            codes = y[y.dtype.names[0]] if panel == "survival" else y
            splits = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, codes))
            names = ["lasso_cox"] if panel == "survival" else ["elastic_net", "random_forest"]
            results = evaluate_baselines(X, y, splits, names=names, random_state=0)
            if panel != "survival":
                forest = RandomForestClassifier(300, class_weight="balanced", random_state=0)
                results["scikit-learn's forest"] = cross_evaluate(
                    forest, X.to_numpy(), y, cv=splits
                )
            rows[name] = {key: result.metrics[metric] for key, result in results.items()}
            rows[name]["glmnet"] = score_glmnet(panel, X, y, splits)
        table = pd.DataFrame(rows).T
        table.loc["mean"] = table.mean()
        print(f"{panel}, {metric}\n{table.round(3).to_string()}", flush=True)


if __name__ == "__main__":
    run_sections([benchmark_speed, benchmark_scaling, benchmark_peers])
