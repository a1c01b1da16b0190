"""Greedy forward search whose result does not depend on the order of the columns."""

from itertools import count
from typing import Protocol

import numpy as np

from .._progress import show_progress
from .._table import CATEGORICAL
from .rough_features import ScaledFeatures

TIE_TOLERANCE = 1e-12  # Scores this close differ by rounding alone.


class Criterion(Protocol):
    """Score of a subset of features, which starts empty."""

    max_score: float

    def add_feature(self, feature: int) -> None:
        """Add a feature to the subset."""

    def score_candidates(self, candidates: np.ndarray) -> np.ndarray:
        """Compute the score with each candidate added."""

    def prune_candidates(self, candidates: np.ndarray) -> np.ndarray:
        """Return a subset of the candidates that includes all those with the best score."""


class TieBreaker:
    """Order-independent tie rule: class separation, then the values, then the name."""

    def __init__(
        self,
        features: ScaledFeatures,
        codes: np.ndarray,
        weights: np.ndarray,
        names: np.ndarray | None,
    ) -> None:
        self.features, self.codes, self.weights, self.names = features, codes, weights, names
        self.class_weights = (codes == np.arange(codes.max() + 1)[:, None]) * weights
        self.class_totals = self.class_weights.sum(axis=1, keepdims=True)
        self.separations = np.full(len(features), np.nan)

    def choose_feature(self, tied: np.ndarray) -> int:
        """Choose one of the ``tied`` feature indices."""
        if len(tied) > 1:
            self._compute_separations(tied[np.isnan(self.separations[tied])])
            tied = tied[self.separations[tied] >= self.separations[tied].max() - TIE_TOLERANCE]
        if len(tied) > 1:
            if self.names is not None:
                tied = tied[np.argsort(self.names[tied])]
            keys = self.features.compute_points(tied).reshape(-1, len(tied)).round(9)
            tied = tied[np.lexsort(keys)]
        return int(tied[0])

    def _compute_separations(self, features: np.ndarray) -> None:
        """Compute the between-class fraction of each feature's variance."""
        categorical = self.features.kinds[features] == CATEGORICAL
        for selected, measure in (
            (features[~categorical], self._compute_variance_ratio),
            (features[categorical], self._compute_tau),
        ):
            if len(selected):
                cost = 10 * len(self.codes)
                self.separations[selected] = self.features.map_blocks(measure, selected, cost, None)

    def _compute_variance_ratio(self, points: np.ndarray) -> np.ndarray:
        centered = points - (self.weights @ points)[:, None]
        between = (self.class_weights @ centered) ** 2 / self.class_totals
        return between.sum(axis=(0, 1)) / (self.weights @ centered**2).sum(axis=0)

    def _compute_tau(self, points: np.ndarray) -> np.ndarray:
        """Compute Goodman and Kruskal's tau, the variance ratio of the level indicators."""
        levels = points[0].astype(np.intp)
        counts = np.zeros((levels.max() + 1, len(self.class_totals), levels.shape[1]))
        cells = levels, self.codes[:, None], np.arange(levels.shape[1])
        np.add.at(counts, cells, self.weights[:, None])
        agreement = (counts.sum(axis=1) ** 2).sum(axis=0)
        return ((counts**2 / self.class_totals).sum(axis=(0, 1)) - agreement) / (1 - agreement)


def run_forward_search(
    criterion: Criterion,
    remaining: np.ndarray,
    tie_breaker: TieBreaker,
    size: int | None,
    tol: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Select from the mask ``remaining``; return the indices and the score after each.

    If ``size`` is None, the search ends at ``max_score`` or once the gain falls below ``tol``.
    Small but rising gains do not end it, since features may separate classes only jointly.
    """
    remaining = remaining.copy()
    selected, path = [], []
    score, last_gain = 0.0, -np.inf
    for _ in show_progress(
        count() if size is None else range(size), description="Selecting features"
    ):
        candidates = np.flatnonzero(remaining)
        saturated = score >= criterion.max_score - TIE_TOLERANCE
        if not len(candidates) or (saturated and size is None):
            break
        if saturated:
            candidates = np.array([tie_breaker.choose_feature(candidates)])
        candidates = criterion.prune_candidates(candidates)
        scores = criterion.score_candidates(candidates)
        gain = scores.max() - score
        if size is None and gain < min(tol, last_gain - TIE_TOLERANCE):
            break
        best = tie_breaker.choose_feature(candidates[scores >= scores.max() - TIE_TOLERANCE])
        score, last_gain = scores[candidates == best][0], gain
        selected.append(best)
        path.append(score)
        remaining[best] = False
        criterion.add_feature(best)
    return np.array(selected, dtype=np.intp), np.array(path)
