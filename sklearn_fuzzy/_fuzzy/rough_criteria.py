"""Consistency and fuzzy entropy of a growing subset of features."""

import numpy as np

from .._simd.elementary import exp, log
from .._simd.jit import compile_kernel
from .rough_features import ScaledFeatures


class Consistency:
    """Summed weight of the majority class within each group of equal rows."""

    max_score = 1.0

    def __init__(
        self,
        features: ScaledFeatures,
        codes: np.ndarray,
        weights: np.ndarray,
        *,
        n_jobs: int | None,
    ) -> None:
        self.features, self.codes, self.weights, self.n_jobs = features, codes, weights, n_jobs
        self.groups = np.zeros(len(codes), dtype=np.intp)

    def add_feature(self, feature: int) -> None:
        """Add a feature to the subset."""
        levels = self.features.compute_points(np.array([feature]))[0, :, 0]
        self.groups = np.unique(self.groups * (levels.max() + 1) + levels, return_inverse=True)[1]

    def score_candidates(self, candidates: np.ndarray) -> np.ndarray:
        """Compute the criterion with each candidate added."""
        order = np.argsort(self.groups)
        edges = np.append(0, np.cumsum(np.bincount(self.groups)))
        codes, weights = self.codes[order], self.weights[order]

        def score_points(points: np.ndarray) -> np.ndarray:
            levels = np.ascontiguousarray(points[0, order].T, dtype=np.uint32)
            counts = np.zeros((levels.max() + 1, codes.max() + 1))
            return _sum_majority_weights(levels, edges, codes, weights, counts)

        return self.features.map_blocks(score_points, candidates, 10 * len(codes), self.n_jobs)

    def prune_candidates(self, candidates: np.ndarray) -> np.ndarray:
        """Keep every candidate, since this criterion has no cheaper bound."""
        return candidates


class Entropy:
    """Fuzzy mutual information between the kernel relation and the classes, in nats."""

    def __init__(
        self,
        features: ScaledFeatures,
        codes: np.ndarray,
        weights: np.ndarray,
        *,
        delta: float,
        n_jobs: int | None,
    ) -> None:
        self.features, self.codes, self.weights, self.n_jobs = features, codes, weights, n_jobs
        self.rate = 1 / delta
        self.distances = np.zeros((len(codes), len(codes)))
        class_totals = np.bincount(codes, weights)
        self.max_score = float(-class_totals @ np.log(class_totals))

    def add_feature(self, feature: int) -> None:
        """Add a feature to the subset."""
        samples = np.arange(len(self.codes))
        self.distances += self.features.compute_squared_differences(
            feature, samples[:, None], samples
        )

    def score_candidates(self, candidates: np.ndarray) -> np.ndarray:
        """Compute the criterion with each candidate added."""

        def score_points(points: np.ndarray) -> np.ndarray:
            lower, upper = points[0], points[1] if len(points) > 1 else None
            return self.max_score - _compute_conditional_entropies(
                lower, upper, self.distances, self.codes, self.weights, self.rate
            )

        return self.features.map_blocks(
            score_points, candidates, self.distances.size / 2, self.n_jobs
        )

    def prune_candidates(self, candidates: np.ndarray) -> np.ndarray:
        """Keep every candidate, since this criterion has no cheaper bound."""
        return candidates


@compile_kernel
def _sum_majority_weights(
    levels: np.ndarray,
    edges: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
) -> np.ndarray:
    scores = np.zeros(len(levels))
    largest = np.zeros(len(counts))
    for feature, column in enumerate(levels):
        for group in range(len(edges) - 1):
            for i in range(edges[group], edges[group + 1]):
                counts[column[i], codes[i]] += weights[i]
                largest[column[i]] = max(largest[column[i]], counts[column[i], codes[i]])
            # Count each level's majority once, and reset the counts for the next group.
            for i in range(edges[group], edges[group + 1]):
                scores[feature] += largest[column[i]]
                largest[column[i]] = counts[column[i], codes[i]] = 0.0
    return scores


@compile_kernel
def _compute_conditional_entropies(
    lower: np.ndarray,
    upper: np.ndarray | None,
    distances: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    rate: float,
) -> np.ndarray:
    n_samples, n_features = lower.shape
    # Weighted relation of each sample to the rest of its own class, and to the other classes.
    related = np.zeros((2, n_samples, n_features))
    for i in range(n_samples):
        for j in range(i):
            side = int(codes[i] != codes[j])
            distance, weight_i, weight_j = distances[i, j], weights[i], weights[j]
            for feature in range(n_features):
                square = (lower[i, feature] - lower[j, feature]) ** 2
                if upper is not None:
                    square += (upper[i, feature] - upper[j, feature]) ** 2
                relation = exp(-rate * (distance + (square if square < 1.0 else 1.0)))
                related[side, i, feature] += weight_j * relation
                related[side, j, feature] += weight_i * relation
    entropies = np.zeros(n_features)
    for i, weight in enumerate(weights):
        for feature in range(n_features):
            odds = related[1, i, feature] / (related[0, i, feature] + weight)
            entropies[feature] += weight * log(1 + odds)
    return entropies
