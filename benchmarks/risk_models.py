"""Calibration of survival risks on real cohorts, and the level of the added-value test."""

import numpy as np
import pandas as pd
from lifelines import KaplanMeierFitter
from sklearn.model_selection import StratifiedShuffleSplit

from sklearn_fuzzy import (
    SignatureCV,
    SurvivalSignatureCV,
    assess_calibration,
    evaluate_added_value,
    permutation_test,
)
from sklearn_fuzzy._base.risk_model import fit_risk_model
from sklearn_fuzzy._base.targets import read_target
from sklearn_fuzzy.model_selection import Evaluation
from sklearn_fuzzy.survival import make_survival_target

from .harness import load_cohort, run_sections

# Time column, event column, and a horizon of five years.
COHORTS = {
    "dlbcl_lenz": ("time", "event", 5),
    "nki295": ("dmfs_days", "dmfs_event", 5 * 365.25),
    "breast_biospear": ("time", "event", 5),
}
SPLIT_COUNT = 40
STUDY_COUNT = 200


def compute_quartile_errors(y: np.ndarray, risk: np.ndarray, horizon: float) -> list[float]:
    """Compute the mean predicted risk minus the Kaplan-Meier estimate in each quartile."""
    return [
        risk[rows].mean()
        - 1
        + KaplanMeierFitter().fit(y["time"][rows], y["event"][rows]).predict(horizon)
        for rows in np.array_split(np.argsort(risk, kind="stable"), 4)
    ]


def benchmark_calibration() -> None:
    rng = np.random.default_rng(0)
    for name, (time_column, event_column, horizon) in COHORTS.items():
        frame, clinical = load_cohort(name)
        X, y = frame.to_numpy(), make_survival_target(clinical[time_column], clinical[event_column])
        errors, curve_errors, ideal_errors, slopes, spreads = [], [], [], [], []
        halves = StratifiedShuffleSplit(SPLIT_COUNT, test_size=0.5, random_state=0)
        for train, test in halves.split(X, y["event"]):
            model = SurvivalSignatureCV(random_state=0).fit(X[train], y[train])
            # A study calibrates its signature in this way.
            training = read_target(X[train], y[train], horizon=horizon)
            calibration = fit_risk_model(training, model.out_of_fold_scores_)
            risk = calibration.predict_probability(model.predict(X[test]))
            curves = model.predict_survival_function(X[test], [horizon])
            curve_errors.append(compute_quartile_errors(y[test], 1 - curves[:, 0], horizon))
            errors.append(compute_quartile_errors(y[test], risk, horizon))
            slopes.append(assess_calibration(y[test], risk, horizon=horizon).calibration_slope)
            spreads.append(model.predict(X[test]).std() / model.out_of_fold_scores_.std())
            # Uncensored outcomes drawn from the predicted risks show the sampling error alone.
            times = rng.exponential(-horizon / np.log1p(-risk))
            simulated = make_survival_target(times, np.ones(len(times)))
            ideal_errors.append(compute_quartile_errors(simulated, risk, horizon))
        actual, ideal = (np.mean(np.abs(e).max(axis=1) <= 0.08) for e in (errors, ideal_errors))
        print(
            f"{name}: mean error by quartile {np.mean(errors, axis=0).round(3)}\n"
            f"  from predict_survival_function {np.mean(curve_errors, axis=0).round(3)}\n"
            f"  all four within 0.08 in {actual:.0%} of splits; with exact risks in {ideal:.0%}\n"
            f"  median calibration slope {pd.Series(slopes).median():.2f}\n"
            f"  SD of new scores over that of out-of-fold scores {np.mean(spreads):.2f}",
            flush=True,
        )


def compute_null_p_value(task: str, seed: int) -> float:
    """Test the added value of genes that follow a covariate and add nothing to it."""
    rng = np.random.default_rng(seed)
    covariates = pd.DataFrame(rng.normal(size=(80, 2)), columns=["age", "size"])
    risk = covariates["age"].to_numpy()
    X = rng.normal(size=(80, 100)) + np.outer(risk, np.arange(100) < 10)
    y, model = risk + rng.logistic(size=80) > 0, SignatureCV(cv=3)
    if task == "survival":
        y = make_survival_target(rng.exponential(np.exp(-risk)), rng.random(80) < 0.7)
        model = SurvivalSignatureCV(cv=3)

    def estimate_gain(evaluation: Evaluation) -> tuple[float, float]:
        result = evaluate_added_value(evaluation, covariates)
        return result.combined.estimate_difference(result.clinical)

    statistics = {"gain": estimate_gain}
    test = permutation_test(
        model, X, y, cv=3, n_permutations=19, statistics=statistics, random_state=seed
    )
    return test.p_values["gain"]


def benchmark_level() -> None:
    for task in ("binary", "survival"):
        p_values = np.array([compute_null_p_value(task, seed) for seed in range(STUDY_COUNT)])
        print(f"{task}: p <= 0.05 in {np.mean(p_values <= 0.05):.1%} of null studies", flush=True)


if __name__ == "__main__":
    run_sections([benchmark_calibration, benchmark_level])
