"""The hybrid paper's cross-cohort tables, on three cohorts of 159 probes.

The results are reported in docs/papers/hybrid.md.
"""

import argparse
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from benchmarks.harness import load_cohort
from sklearn_fuzzy import (
    ANFISClassifier,
    CohortSelector,
    FuzzyRoughSelector,
    SignedLogNormalizer,
    cross_cohort_tables,
    cross_evaluate,
)
from sklearn_fuzzy.io import find_repeats
from sklearn_fuzzy.model_selection import Evaluation

OUTCOMES = {"GSE11121": "dmfs_event", "GSE4922": "dfs_event", "GSE7390": "dmfs_event"}
LINEAR_SCALE = "GSE11121"
FOLDS: dict[str, Any] = {"cv": 10, "random_state": 0}


class Steps(NamedTuple):
    selector: Any
    classifier: Any
    normalizer: Any


# The paper counts errors with every patient equal, and lets a threshold set the size.
PAPER = Steps(
    FuzzyRoughSelector(discretize=True, class_weight=None),
    ANFISClassifier(class_weight=None),
    SignedLogNormalizer(),
)
DEFAULT = Steps(FuzzyRoughSelector(20), ANFISClassifier(), None)


def load_cohorts() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Load log expression, and each sample's cohort, outcome and ER status."""
    expressions, clinicals = [], []
    for name, outcome in OUTCOMES.items():
        expression, clinical = load_cohort(f"{name.lower()}_159")
        expressions.append(np.log2(expression) if name == LINEAR_SCALE else expression)
        columns = {"cohort": name, "y": clinical[outcome], "er": clinical.get("er", np.nan)}
        clinicals.append(pd.DataFrame(columns))
    # GSE7390 includes patients from Uppsala who are also in GSE4922; each is kept once.
    repeats = find_repeats(expressions[1], expressions[2])
    shared = pd.concat([repeats.confident, repeats.possible])["sample"]
    print(f"{shared.nunique()} patients of GSE4922 match GSE7390 and are left out of GSE4922")
    return pd.concat(expressions).drop(shared), pd.concat(clinicals).drop(shared)


def evaluate_selected_once(
    steps: Steps, X: pd.DataFrame, y: np.ndarray, cohorts: np.ndarray
) -> pd.DataFrame:
    """Evaluate each cell with genes selected on all patients, including the test patients."""
    union, meta = (
        CohortSelector(steps.selector, combine=how, normalizer=steps.normalizer).fit(X, y, cohorts)
        for how in ("union", "meta")
    )
    combined = {"union": union.selected_features_, "meta": meta.selected_features_}
    columns = {}
    for name in OUTCOMES:
        values, outcome = X[cohorts == name], y[cohorts == name]
        if steps.normalizer is not None:
            values = clone(steps.normalizer).fit_transform(values)
        columns[name] = {
            row: cross_evaluate(steps.classifier, values[genes], outcome, **FOLDS)
            for row, genes in (union.signatures_ | combined).items()
        }
    return pd.DataFrame(columns)


def evaluate_nested(steps: Steps, *data: Any, strata: Any = None) -> pd.DataFrame:
    tables = cross_cohort_tables(*data, strata=strata, **steps._asdict(), **FOLDS)
    print("Genes:", {name: len(genes) for name, genes in tables.signatures.items()})
    return tables.evaluations


def evaluate_whole_array(n_shuffles: int) -> None:
    """Measure the bias of selecting genes once among 24,481 probes, in one cohort."""
    expression, clinical = load_cohort("vantveer2002")
    X = clone(PAPER.normalizer).fit_transform(expression.iloc[:78].to_numpy())
    y = clinical["prognosis"].to_numpy()[:78]

    def evaluate_once(labels: np.ndarray) -> Evaluation:
        genes = clone(PAPER.selector).fit_transform(X, labels)
        return cross_evaluate(PAPER.classifier, genes, labels, **FOLDS)

    rng = np.random.default_rng(0)
    model = make_pipeline(PAPER.normalizer, PAPER.selector, PAPER.classifier)
    inside = cross_evaluate(model, expression.iloc[:78], y, **FOLDS)
    cells = [{"once": evaluate_once(y), "nested": inside}]
    cells += [{"once, permuted": evaluate_once(rng.permutation(y))} for _ in range(n_shuffles)]
    runs = [pd.DataFrame({"van 't Veer": column}) for column in cells]
    print_metrics("The paper's steps on a whole array", runs)


def print_metrics(title: str, runs: list[pd.DataFrame]) -> None:
    """Print error and AUC, averaged over the runs."""
    cells = pd.concat(runs)
    tables = {
        "error": 1 - cells.map(lambda cell: cell.metrics["accuracy"], na_action="ignore"),
        "AUC": cells.map(lambda cell: cell.metrics["auc"], na_action="ignore"),
    }
    with_means = {name: table.assign(mean=table.mean(axis=1)) for name, table in tables.items()}
    means = pd.concat(with_means, axis=1).groupby(cells.index, sort=False).mean()
    print(f"{title}\n{means.to_string(float_format='{:.2f}'.format)}\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--shuffles", type=int, default=5, help="runs of the permutation control")
    n_shuffles = parser.parse_args().shuffles
    X, clinical = load_cohorts()
    y, cohorts = clinical["y"].to_numpy(), clinical["cohort"].to_numpy()
    outcomes = clinical.groupby("cohort")["y"]
    print(outcomes.agg(patients="size", events="sum", error_of_calling_none="mean").round(2), "\n")

    rng = np.random.default_rng(0)
    shuffled = [outcomes.transform(rng.permutation).to_numpy() for _ in range(n_shuffles)]
    for name, steps in {"The paper's steps": PAPER, "The package's defaults": DEFAULT}.items():
        print_metrics(f"{name}, genes chosen once", [evaluate_selected_once(steps, X, y, cohorts)])
        controls = [evaluate_selected_once(steps, X, one, cohorts) for one in shuffled]
        print_metrics(f"{name}, genes chosen once, permuted outcomes", controls)
        print_metrics(f"{name}, nested", [evaluate_nested(steps, X, y, cohorts)])
    known = clinical["er"].notna().to_numpy()
    strata = clinical["er"].map({0: "ER-", 1: "ER+"}).to_numpy()[known]
    by_er = evaluate_nested(PAPER, X[known], y[known], cohorts[known], strata=strata)
    print_metrics("The paper's steps, nested, within ER status", [by_er])
    print(clinical.groupby(["er", "cohort"])["y"].agg(["size", "mean"]).round(2), "\n")
    evaluate_whole_array(n_shuffles)


if __name__ == "__main__":
    main()
