"""The GenSym paper's table, curves and genes, on its 77 van 't Veer patients.

The results are reported in docs/papers/gensym.md.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import LeaveOneOut
from sklearn.pipeline import make_pipeline

from benchmarks.harness import get_data_directory, load_cohort
from sklearn_fuzzy import (
    LAMDA,
    Evaluation,
    InterSym,
    IntervalNoise,
    SignatureCV,
    TemplateClassifier,
    cross_evaluate,
    nih_high_risk,
    rank_once,
    st_gallen_high_risk,
)
from sklearn_fuzzy.plotting import KaplanMeierDisplay, RocCurvesDisplay
from sklearn_fuzzy.survival import compare_survival

PUBLISHED_GENES = [
    *("Contig37063_RC", "Contig26388_RC", "NM_003748", "NM_006681", "NM_000507", "AF055033"),
    *("NM_000286", "AL080059", "Contig33814_RC", "NM_012429", "NM_000599", "NM_003862"),
    *("Contig63649_RC", "NM_004994", "Contig11065_RC", "Contig32185_RC", "NM_016359"),
    *("Contig15954_RC", "NM_005635", "Contig49388_RC", "Contig52554_RC", "NM_020156", "NM_006763"),
]
MARKERS = [
    *("age", "diameter_mm", "grade", "angioinvasion"),
    *("er_percent", "pr_percent", "lymphocytic_infiltrate"),
]
YEARS, ER_POSITIVE_PERCENT, N_PERMUTATIONS = 5, 10, 19
# The paper's InterSym weighs every patient equally.
SELECTOR = InterSym(len(PUBLISHED_GENES), class_weight=None)
SEARCH: dict[str, Any] = {"sizes": range(1, 101), "scoring": "accuracy"}
PLOTTED = ["GenSym, nested", "GenSym, ranked once", "70-gene, nested", "70-gene, published"]


def load_patients() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Load the training patients, without the one with the most missing values."""
    X, clinical = load_cohort("vantveer2002")
    kept = (clinical["split"] == "train").to_numpy() & (X.index != X.isna().sum(axis=1).idxmax())
    return X[kept], clinical[kept]


def evaluate_leave_one_out(model: Any, X: pd.DataFrame, y: np.ndarray, seed: int = 0) -> Evaluation:
    return cross_evaluate(model, X, y, cv=LeaveOneOut(), random_state=seed)


def run_protocols(
    X: pd.DataFrame, y: np.ndarray, seed: int, gene70: pd.Series
) -> dict[str, Evaluation]:
    """Run each protocol on one draw of the noise, and print a summary of the selection."""
    noise = IntervalNoise(snr=3, width="random", random_state=seed)
    intervals = noise.fit_transform(X)
    best = SignatureCV(SELECTOR, LAMDA(), cv=LeaveOneOut(), **SEARCH).fit(intervals, y)
    signature = SELECTOR.fit_transform(intervals, y)
    published = [f"{gene}_{bound}" for gene in PUBLISHED_GENES for bound in ("lower", "upper")]
    nested = make_pipeline(noise, SignatureCV(SELECTOR, LAMDA(), **SEARCH))
    runs = {
        "GenSym, as described": evaluate_leave_one_out(best.best_estimator_, intervals, y),
        "GenSym, 23 in each fold": evaluate_leave_one_out(
            make_pipeline(SELECTOR, LAMDA()), intervals, y
        ),
        "GenSym, ranked once": evaluate_leave_one_out(LAMDA(), signature, y),
        "GenSym, published genes": evaluate_leave_one_out(LAMDA(), intervals[published], y),
        "GenSym, nested": evaluate_leave_one_out(nested, X, y, seed),
    }
    genes = set(SELECTOR.selected_features_)
    n_stable = (runs["GenSym, 23 in each fold"].selection_frequency >= 0.9).sum()
    shuffled = rank_once(
        SELECTOR, LAMDA(), intervals, y, n_shuffles=N_PERMUTATIONS, random_state=seed
    )
    null = shuffled.null["accuracy"]
    print(
        f"seed {seed}: best size {best.best_size_}; of our 23, {len(genes & {*PUBLISHED_GENES})} "
        f"are published, {len(genes & {*gene70})} among the 70, {n_stable} in 90% of folds; ranked "
        f"once on permuted labels: accuracy {null.mean():.3f} ({null.min():.3f}-{null.max():.3f})",
        flush=True,
    )
    return runs


def apply_guidelines(clinical: pd.DataFrame) -> dict[str, np.ndarray]:
    tumor: dict[str, Any] = {
        "node_positive": np.zeros(len(clinical)),
        "size_cm": clinical["diameter_mm"] / 10,
    }
    st_gallen = st_gallen_high_risk(
        er_positive=clinical["er_percent"] >= ER_POSITIVE_PERCENT,
        grade=clinical["grade"],
        age=clinical["age"],
        **tumor,
    )
    return {"St Gallen": st_gallen.to_numpy(int), "NIH": nih_high_risk(**tumor).to_numpy(int)}


def summarize_calls(calls: np.ndarray, y: np.ndarray, years: pd.Series) -> dict[str, float]:
    tn, fp, fn, tp = confusion_matrix(y, calls).ravel()
    survival = compare_survival(years, y, calls, horizon=YEARS)
    return {
        **{"TP": tp, "FP": fp, "FN": fn, "TN": tn},
        **{"sens": tp / (tp + fn), "spec": tn / (tn + fp), "acc": (tp + tn) / len(y)},
        "HR": survival.mantel_cox_ratio,
        "low": survival.mantel_cox_low,
        "high": survival.mantel_cox_high,
    }


def plot_figures(
    runs: dict[str, Evaluation],
    calls: dict[str, np.ndarray],
    years: pd.Series,
    output_directory: Path,
) -> None:
    figure = Figure((7.2, 4.4), layout="constrained")
    curves = {name: runs[name] for name in [*PLOTTED, "Clinical"]}
    RocCurvesDisplay.from_evaluations(curves, ax=figure.subplots())
    figure.savefig(output_directory / "gensym-roc.png", dpi=90)

    figure, event = Figure((10, 11), layout="constrained"), runs["Clinical"].y
    for name, ax in zip(
        [*PLOTTED, "Clinical", "St Gallen"], figure.subplots(3, 2).flat, strict=True
    ):
        KaplanMeierDisplay.from_predictions(
            years,
            event,
            np.where(calls[name], "poor", "good"),
            order=["good", "poor"],
            time_label="Years",
            survival_label="Metastasis-free fraction",
            ax=ax,
        )
        ax.set_title(name)
    figure.savefig(output_directory / "gensym-survival.png", dpi=72)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2, help="draws of the interval noise")
    parser.add_argument("--images", type=Path, help="a directory for the first draw's figures")
    options = parser.parse_args()
    X, clinical = load_patients()
    y, years = (clinical["prognosis"] == "poor").to_numpy(int), clinical["followup_years"]
    gene70 = pd.read_csv(get_data_directory() / "signatures" / "gene70.csv")["probe"]

    draws = [run_protocols(X, y, seed, gene70) for seed in range(options.seeds)]
    runs = draws[0] | {
        "70-gene, published": evaluate_leave_one_out(TemplateClassifier(None), X[gene70], y),
        "70-gene, nested": evaluate_leave_one_out(TemplateClassifier(70), X, y),
        "Clinical": evaluate_leave_one_out(LAMDA(), clinical[MARKERS], y),
    }
    calls = {name: run.predictions for name, run in runs.items()} | apply_guidelines(clinical)
    table = pd.DataFrame({name: summarize_calls(call, y, years) for name, call in calls.items()}).T
    table["AUC"] = pd.Series({name: run.metrics["auc"] for name, run in runs.items()})
    print(f"\nFirst draw; HR is Mantel-Cox within {YEARS} years\n{table.round(3).to_string()}")
    accuracy = pd.DataFrame([{k: run.metrics["accuracy"] for k, run in d.items()} for d in draws])
    print(f"\nAccuracy over the draws\n{accuracy.agg(['mean', 'min', 'max']).T.round(3)}")
    if options.images:
        plot_figures(runs, calls, years, options.images)


if __name__ == "__main__":
    main()
