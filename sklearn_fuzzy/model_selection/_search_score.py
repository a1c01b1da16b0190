"""Scores of a search's candidates on the pooled folds, and the rules that choose one."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer, get_scorer_names

from .._base.metrics import (
    METRICS,
    Estimate,
    compute_difference_ci,
    compute_metric,
    estimate_metric,
)
from .._base.survival_metrics import estimate_c_index
from .._base.targets import SurvivalTarget
from ..exceptions import InputError

SCORE_TOLERANCE = 1e-12
_STEADY_SIZE = 50
_ONE_SIDED_Z, _NON_INFERIORITY_MARGIN = 1.645, 0.002
_METRIC_SYNONYMS = {None: "auc", "roc_auc": "auc", "recall": "sensitivity"}

Results = dict[str, np.ndarray]


class PooledPredictions(NamedTuple):
    """Test rows of all folds, their target and strata, and every candidate's predictions.

    ``scores`` is candidates x classes x rows, and ``calls`` is candidates x rows.
    """

    rows: np.ndarray
    target: Any
    strata: np.ndarray | None
    scores: np.ndarray
    calls: np.ndarray

    def compute_metric(self, name: str) -> np.ndarray:
        """Compute a classification metric of each candidate."""
        codes, positive = self.target.labels.codes, self.target.positive
        return compute_metric(name, codes, self.scores, self.calls, positive, strata=self.strata)

    def estimate_rank_metric(self, index: int) -> Estimate:
        """Estimate the AUC or the C-index of one candidate."""
        target, scores = self.target, self.scores[index]
        if isinstance(target, SurvivalTarget):
            return estimate_c_index(target.event, target.time, scores[0], self.strata)
        inputs = target.labels.codes, scores, self.calls[index], target.positive
        return estimate_metric("auc", *inputs, strata=self.strata)

    def average_by_sample(self, index: int, sample_count: int) -> np.ndarray:
        """Average one candidate's scores by sample; a sample that no fold tests gets NaN."""
        counts = np.bincount(self.rows, minlength=sample_count)
        sums = [np.bincount(self.rows, row, sample_count) for row in self.scores[index]]
        means = np.transpose(sums / np.where(counts > 0, counts, np.nan))
        return means[:, 0] if isinstance(self.target, SurvivalTarget) else means


def find_best_candidate(results: Results, objective: np.ndarray) -> int:
    """Find the largest ``objective``; ties go to the smaller size, then the larger exigency."""
    tied = np.flatnonzero(objective >= objective.max() - SCORE_TOLERANCE)
    return int(tied[np.lexsort((-results["exigency"][tied], results["size"][tied]))[0]])


def _choose_steady(results: Results, best: int, pooled: PooledPredictions) -> int:
    """Keep the size nearest 50, unless ``best`` ties with it or is significantly better.

    AUCs on a hundred patients differ by chance more than sizes do, so the plain best varies
    from fold to fold and predicts no better.
    """
    default = find_best_candidate(results, -np.abs(np.log(results["size"] / _STEADY_SIZE)))
    challenger, incumbent = map(pooled.estimate_rank_metric, (best, default))
    difference = float(challenger.value - incumbent.value)
    # Cross-validation doubles the textbook variance.
    variance = 2 * float(np.square(challenger.influence - incumbent.influence).sum())
    is_noise = difference > SCORE_TOLERANCE and compute_difference_ci(difference, variance)[0] <= 0
    return default if is_noise else best


def _choose_compact(results: Results, best: int, pooled: PooledPredictions) -> int:
    """Take the smallest size that is non-inferior to the largest, and to every proven gain.

    Each candidate is judged by the lower confidence bound of its difference from the largest
    size, so that a small panel cannot win by a lucky estimate.
    """
    reference = pooled.estimate_rank_metric(find_best_candidate(results, results["size"]))
    bounds = np.empty(len(results["size"]))
    for index in range(len(bounds)):
        estimate = pooled.estimate_rank_metric(index)
        standard_error = np.linalg.norm(estimate.influence - reference.influence)
        bounds[index] = estimate.value - reference.value - _ONE_SIDED_Z * standard_error
    return find_best_candidate(results, 1.0 * (bounds >= bounds.max() - _NON_INFERIORITY_MARGIN))


SIZE_RULES: dict[str, Callable[[Results, int, PooledPredictions], int]] = {
    "best": lambda results, best, pooled: best,
    "steady": _choose_steady,
    "compact": _choose_compact,
}


class _StoredPredictions(ClassifierMixin, BaseEstimator):
    """Classifier that returns stored predictions to a scikit-learn scorer."""

    def __init__(self, classes: np.ndarray, scores: np.ndarray, calls: np.ndarray) -> None:
        self.classes_, self._scores, self._calls = classes, scores, calls

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self._calls]

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._scores.T


def check_scoring(scoring: Any) -> None:
    """Validate the ``scoring`` option of a search over classes."""
    if not (callable(scoring) or scoring in (None, *METRICS) or scoring in get_scorer_names()):
        raise InputError(
            f"scoring must be one of {', '.join(METRICS)}, a scikit-learn scorer or its name; "
            f"got {scoring!r}."
        )


def score_candidates(scoring: Any, pooled: PooledPredictions) -> np.ndarray:
    """Compute ``scoring`` for each candidate of a search over classes."""
    if (name := _METRIC_SYNONYMS.get(scoring, scoring)) in METRICS:
        return pooled.compute_metric(name)
    classes, codes = pooled.target.labels.classes, pooled.target.labels.codes
    scores, calls = pooled.scores, pooled.calls
    scorer, placeholder = get_scorer(scoring), np.empty((len(codes), 1))
    if isinstance(scoring, str) and len(classes) == 2:
        # A named scorer takes 1 for the positive class, whatever the labels are.
        classes = np.arange(2)
        if pooled.target.positive == 0:
            codes, scores, calls = 1 - codes, scores[:, ::-1], 1 - calls
    models = (_StoredPredictions(classes, *pair) for pair in zip(scores, calls, strict=True))
    return np.array([scorer(model, placeholder, classes[codes]) for model in models])
