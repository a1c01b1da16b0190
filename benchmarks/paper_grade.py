"""The molecular grade study's Tables 1 and 2, on the graded cohorts that we have.

The results are reported in docs/papers/molecular-grade.md.
"""

import argparse
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.model_selection import LeaveOneOut

from benchmarks.harness import load_cohort
from sklearn_fuzzy import LAMDA, MEMBAS, Evaluation, SignatureCV, cross_evaluate
from sklearn_fuzzy._base.selector import RankingSelector
from sklearn_fuzzy._table import read_table
from sklearn_fuzzy.survival import compare_survival

MAX_SIZE, MEMBERSHIPS = 100, ["gaussian", "binomial"]
# The fewest probes of the best sensitivity, at a specificity that we take to be acceptable.
SEARCH: dict[str, Any] = {
    "sizes": range(1, MAX_SIZE + 1),
    "memberships": MEMBERSHIPS,
    "min_specificity": 0.8,
    "random_state": 0,
}
ZONE = 0.48, 0.52


class Cohort(NamedTuple):
    X: pd.DataFrame
    grade: np.ndarray
    time: np.ndarray
    event: np.ndarray

    def take(self, rows: np.ndarray) -> "Cohort":
        return Cohort(self.X[rows], self.grade[rows], self.time[rows], self.event[rows])

    def select_extreme_grades(self) -> "Cohort":
        return self.take(np.isin(self.grade, [1, 3]))


class RankedOnce(RankingSelector):
    """Selector that follows a ranking made on all patients, including the test patients."""

    def __init__(
        self, rankings: dict[str, Any], n_features_to_select: int = 1, membership: str = "gaussian"
    ) -> None:
        self.rankings = rankings
        self.n_features_to_select = n_features_to_select
        self.membership = membership

    def fit(self, X: Any, y: Any) -> Self:
        read_table(self, X, reset=True, check_values=False)
        self.selected_indices_ = self.rankings[self.membership][: self.n_features_to_select]
        return self


def load_graded_cohort(name: str, outcome: str, er_positive_only: bool = False) -> Cohort:
    X, clinical = load_cohort(name)
    X = X.apply(np.log2) if name == "gse11121_159" else X  # Our only copy on a linear scale.
    columns = ["grade", f"{outcome}_days", f"{outcome}_event"]
    cohort = Cohort(X, *clinical[columns].to_numpy(float).T)
    return cohort.take((clinical["er"] == 1).to_numpy()) if er_positive_only else cohort


def evaluate_ranked_once(X: pd.DataFrame, y: np.ndarray) -> tuple[SignatureCV, Evaluation]:
    """Rank on all patients, tune by leave-one-out, and report that same leave-one-out."""
    rankings = {
        name: MEMBAS(MAX_SIZE, membership=name).fit(X, y).selected_indices_ for name in MEMBERSHIPS
    }
    search = SignatureCV(RankedOnce(rankings), LAMDA(), cv=LeaveOneOut(), **SEARCH).fit(X, y)
    return search, cross_evaluate(search.best_estimator_, X, y, cv=LeaveOneOut())


def format_agreement(run: Evaluation) -> str:
    (tn, fp), (fn, tp) = run.confusion_matrix.to_numpy().astype(int)
    return (
        f"grade 1 {tn}/{tn + fp} ({tn / (tn + fp):.0%}), grade 3 {tp}/{tp + fn} "
        f"({tp / (tp + fn):.0%}), AUC {run.metrics['auc']:.2f}"
    )


def format_hazard_ratio(cohort: Cohort, grades: np.ndarray) -> str:
    result = compare_survival(cohort.time, cohort.event, grades == 3)
    return (
        f"n {result.n}, HR {result.hazard_ratio:.2f} ({result.ci_low:.2f}-{result.ci_high:.2f}), "
        f"p {result.logrank_p:.2g}"
    )


def iter_training_rows(cohort: Cohort, n_shuffles: int) -> Iterator[str]:
    train, grade_2 = cohort.select_extreme_grades(), cohort.take(cohort.grade == 2)
    X, y = train.X, train.grade.astype(int)
    search, once = evaluate_ranked_once(X, y)
    nested = cross_evaluate(SignatureCV(MEMBAS(), LAMDA(), **SEARCH), X, y, cv=10, random_state=0)
    membership = search.best_estimator_[-1].membership
    yield f"{search.best_size_} probes, {membership}, exigency {search.best_exigency_}"
    yield f"histologic grade  {format_hazard_ratio(train, y)}"
    for name, run in {"ranked once": once, "nested": nested}.items():
        yield f"{name:<18}{format_agreement(run)}; {format_hazard_ratio(train, run.predictions)}"
    random = np.random.default_rng(0)
    null = pd.DataFrame(
        [evaluate_ranked_once(X, random.permutation(y))[1].metrics for _ in range(n_shuffles)]
    )
    means = null[["specificity", "sensitivity", "auc"]].mean().round(2)
    yield f"once, permuted    {means.to_dict()}"
    calls, scores = search.predict(grade_2.X), search.predict_proba(grade_2.X)[:, 1]
    yield (
        f"grade 2           {np.sum(calls == 3)}/{len(calls)} like grade 3, "
        f"{pd.Series(scores).between(*ZONE).mean():.0%} equivocal; "
        f"{format_hazard_ratio(grade_2, calls)}"
    )


def format_validation_row(source: Cohort, target: Cohort) -> str:
    """Refit one cohort's probes in another cohort, and evaluate them by leave-one-out."""
    source, target = source.select_extreme_grades(), target.select_extreme_grades()
    search = evaluate_ranked_once(source.X, source.grade.astype(int))[0]
    X, y = target.X[search.selected_features_], target.grade.astype(int)
    run = cross_evaluate(search.best_estimator_[-1], X, y, cv=LeaveOneOut())
    molecular, histologic = (format_hazard_ratio(target, calls) for calls in (run.predictions, y))
    return f"{format_agreement(run)}; {molecular}; histologic {histologic}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shuffles", type=int, default=3, help="runs on permuted grades")
    n_shuffles = parser.parse_args().shuffles
    # On permuted grades the search rightly finds nothing specific enough.
    warnings.filterwarnings("ignore", "No candidate reaches min_specificity")
    cohorts = {
        "NKI, ER positive": load_graded_cohort("nki295", "rfs", er_positive_only=True),
        "Uppsala": load_graded_cohort("gse3494_100", "rfs"),
        "Transbig": load_graded_cohort("gse7390_159", "rfs"),
        "Mainz": load_graded_cohort("gse11121_159", "dmfs"),
        "SCAN-B": load_graded_cohort("scanb400", "overall_survival"),
    }
    for name, cohort in cohorts.items():
        print(name, *iter_training_rows(cohort, n_shuffles), sep="\n  ", flush=True)
    cohorts["NKI, all"] = load_graded_cohort("nki295", "rfs")
    pairs = [("NKI, ER positive", "NKI, all"), ("Transbig", "Mainz"), ("Mainz", "Transbig")]
    for source, target in pairs:
        print(f"{source} -> {target}\n  {format_validation_row(cohorts[source], cohorts[target])}")


if __name__ == "__main__":
    main()
