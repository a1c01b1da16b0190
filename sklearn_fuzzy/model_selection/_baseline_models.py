"""Baseline models, each a function from a fold and a list of settings to test scores."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby, product
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from .._base.targets import SurvivalTarget, Target
from ._baseline_forest import compute_forest_votes
from ._baseline_glm import Likelihood, PenalizedPath
from ._baseline_svm import compute_svm_decisions
from ._fold_space import FoldSpace, sum_moments

# For each setting in turn, test samples x classes, or test samples x 1 risk score.
Decisions = Iterator[np.ndarray]


@dataclass(frozen=True, eq=False)
class Fold:
    """Rows to fit and rows to score; `target` and `strata` describe all rows of the spaces."""

    genes: FoldSpace
    clinical: FoldSpace
    target: Target
    strata: np.ndarray | None
    train: np.ndarray
    test: np.ndarray
    seed: int

    def encode_classes(self, rows: np.ndarray) -> np.ndarray:
        """Code the classes of `rows` as 0, 1... among the classes that occur in them."""
        return np.unique(self.target.stratification_codes[rows], return_inverse=True)[1]

    @cached_property
    def codes(self) -> np.ndarray:
        """Class code of each training sample."""
        return self.encode_classes(self.train)

    @cached_property
    def anchor_indices(self) -> np.ndarray:
        """Indices of the anchors that are training samples of this fold."""
        return np.flatnonzero(np.isin(self.genes.anchors, self.train))

    @cached_property
    def anchor_codes(self) -> np.ndarray:
        """Class code of each anchor in `anchor_indices`."""
        return self.encode_classes(self.genes.anchors[self.anchor_indices])

    @cached_property
    def likelihood_terms(self) -> Likelihood:
        """Outcome of the training samples, with the classes weighted equally."""
        if isinstance(self.target, SurvivalTarget):
            strata = None if self.strata is None else self.strata[self.train]
            training = self.target.take(self.train)
            return Likelihood.from_survival(training, strata, self.train, len(self.target))
        weights = _compute_balanced_weights(self.codes)
        return Likelihood.from_classes(self.codes, weights, self.train, len(self.target))

    def take_blocks(self, pairs: np.ndarray) -> list[np.ndarray]:
        """Cut a samples x anchors matrix to its blocks for fitting and for scoring."""
        indices = self.anchor_indices
        rows = self.genes.anchors[indices], self.test
        return [pairs.take(block_rows, axis=0).take(indices, axis=1) for block_rows in rows]

    def format_predictors(self, predictors: np.ndarray) -> np.ndarray:
        """Convert linear predictors (n_predictors x n_samples) to decisions."""
        decisions = predictors[:, self.test].T
        if isinstance(self.target, SurvivalTarget):
            return decisions - np.median(predictors[0, self.train])
        return decisions if len(predictors) > 1 else decisions * [-0.5, 0.5]


class Baseline(NamedTuple):
    """Model with its settings, simplest first.

    If `is_path`, the settings are decreasing penalties, and each starts from the previous solution.
    """

    title: str
    compute_decisions: Callable[[Fold, Sequence[Any]], Decisions]
    settings: Sequence[Any]
    is_path: bool = False


def _compute_balanced_weights(codes: np.ndarray) -> np.ndarray:
    """Compute sample weights that average 1 and give each class the same total."""
    sizes = np.bincount(codes)
    return len(codes) / len(sizes) / sizes[codes]


def _run_svm(fold: Fold, settings: Sequence[tuple[float | None, float]]) -> Decisions:
    """Fit an SVM for each (gamma, C); a gamma of None is the linear kernel."""
    weights = _compute_balanced_weights(fold.anchor_codes)
    for gamma, group in groupby(settings, itemgetter(0)):
        if gamma is None:
            train, test = fold.take_blocks(fold.genes.gram_matrix)
        else:
            distances = fold.take_blocks(fold.genes.squared_distances)
            train, test = (np.exp(-gamma * block) for block in distances)
        penalties = [penalty for _, penalty in group]
        yield from compute_svm_decisions(train, test, fold.anchor_codes, weights, penalties)


def _run_knn(fold: Fold, settings: Sequence[tuple[str, int]]) -> Decisions:
    """Count the votes for each (metric, number of neighbors), with equal class priors."""
    space, codes = fold.genes, fold.anchor_codes
    shares = np.eye(codes.max() + 1)[codes] / np.bincount(codes)
    for metric, group in groupby(settings, itemgetter(0)):
        pairs = space.cosine_distances if metric == "cosine" else space.squared_distances
        nearest = np.argsort(pairs[fold.test].take(fold.anchor_indices, axis=1))
        for _, count in group:
            # With every sample as a neighbor, all votes would tie.
            votes = shares[nearest[:, : min(count, len(codes) // 2)]].sum(axis=1)
            yield votes / votes.sum(axis=1, keepdims=True)


def _run_shrunken_centroid(fold: Fold, settings: Sequence[float]) -> Decisions:
    """Apply Tibshirani's rule with equal priors. A setting s keeps about n_genes ** s genes."""
    columns, sample_count = fold.genes.columns, len(fold.train)
    sizes = np.bincount(fold.codes).astype(np.float32)
    members = np.zeros((len(sizes), columns.shape[1]), dtype=np.float32)
    np.add.at(members, (fold.codes, fold.train), 1)
    sums, squares = np.empty((2, len(sizes), len(columns)), dtype=np.float32)
    sum_moments(columns, members, sums, squares)
    centroids, overall = sums / sizes[:, None], sums.sum(axis=0) / sample_count
    within = np.maximum((squares - sums * centroids).sum(axis=0), 0)
    spread = np.sqrt(within / max(sample_count - len(sizes), 1))
    spread = np.maximum(spread + np.median(spread), 1e-3)
    errors = np.sqrt(1 / sizes - 1 / sample_count)[:, None]
    distances = (centroids - overall) / spread / errors
    largest = np.abs(distances).max(axis=0)
    thresholds = np.append(np.sort(largest)[::-1], np.float32(0))
    for setting in settings:
        threshold = thresholds[round(len(columns) ** setting)]
        kept = np.flatnonzero(largest > threshold) if threshold else slice(None)
        selected = distances.take(kept, axis=1) if threshold else distances
        shrunken = errors * (selected - selected.clip(-threshold, threshold))
        slopes = shrunken / spread[kept]
        offsets = slopes @ overall[kept] + np.einsum("kj,kj->k", shrunken, shrunken) / 2
        yield (slopes @ columns[kept]).T[fold.test] - offsets.astype(np.float64)


def _run_ridge(fold: Fold, settings: Sequence[tuple[float, float]]) -> Decisions:
    """Fit a ridge model for each (share of the genes in the total variance, C)."""
    for gene_share, group in groupby(settings, itemgetter(0)):
        shares = (fold.genes, gene_share), (fold.clinical, 1 - gene_share)
        columns = np.vstack([space.components * share**0.5 for space, share in shares if share])
        path = PenalizedPath(columns, fold.likelihood_terms)
        for _, inverse_penalty in group:
            yield fold.format_predictors(path.fit_predict(0, 1 / inverse_penalty))


def _run_elastic_net(l1_ratio: float, fold: Fold, settings: Sequence[float]) -> Decisions:
    """Fit an elastic net for each fraction of the smallest penalty that selects no gene."""
    path = PenalizedPath(fold.genes.columns, fold.likelihood_terms)
    for fraction in settings:
        l1 = fraction * path.max_l1
        yield fold.format_predictors(path.fit_predict(l1, l1 * (1 - l1_ratio) / l1_ratio))


def _run_random_forest(fold: Fold, settings: Sequence[None]) -> Decisions:
    votes = compute_forest_votes(fold.genes.columns, fold.train, fold.codes, fold.test, fold.seed)
    yield np.log(np.maximum(votes, 1e-12))


def _make_grid(*axes: Sequence[Any]) -> list[tuple[Any, ...]]:
    return list(product(*axes))


_RIDGE_C = (0.1, 1, 10, 100, 1000)
_COX_C = (0.03, 0.1, 0.3, 1, 3, 10, 30)
_PENALTY_FRACTIONS = np.geomspace(1, 0.02, 15)[1:].tolist()

CLASS_BASELINES = {
    "linear_svm": Baseline("Linear SVM", _run_svm, _make_grid([None], (0.1, 0.3, 1, 3, 10, 100))),
    "rbf_svm": Baseline("RBF SVM", _run_svm, _make_grid((0.25, 1, 4), (0.3, 1, 10, 100))),
    "knn": Baseline(
        "Nearest neighbours", _run_knn, _make_grid(("euclidean", "cosine"), (25, 15, 9, 5, 3, 1))
    ),
    "shrunken_centroid": Baseline(
        "Shrunken centroid", _run_shrunken_centroid, (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85, 1)
    ),
    "logistic": Baseline("Ridge logistic regression", _run_ridge, _make_grid([1], _RIDGE_C)),
    "elastic_net": Baseline(
        "Elastic net", partial(_run_elastic_net, 0.5), _PENALTY_FRACTIONS, True
    ),
    "random_forest": Baseline("Random forest", _run_random_forest, [None]),
    "clinical": Baseline("Clinical variables", _run_ridge, _make_grid([0], _RIDGE_C[:-1])),
    "clinical_and_genes": Baseline(
        "Clinical variables and genes", _run_ridge, _make_grid((0.5, 0.9), _RIDGE_C[:-1])
    ),
}
SURVIVAL_BASELINES = {
    "ridge_cox": Baseline("Ridge Cox model", _run_ridge, _make_grid([1], _COX_C), True),
    "lasso_cox": Baseline(
        "Lasso Cox model",
        partial(_run_elastic_net, 1),
        np.geomspace(1, 0.02, 25)[1:].tolist(),
        True,
    ),
    "clinical": Baseline("Clinical variables", _run_ridge, _make_grid([0], _COX_C), True),
}
