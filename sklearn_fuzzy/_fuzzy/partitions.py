"""Initial memberships of the rules, from clusters of the samples or from a grid."""

import numpy as np

from ..exceptions import InputError
from .rules import RuleInputs

MAX_RULES = 1024
_POWER_STEPS = 10
_KMEANS_STEPS = 10
# In squared standard deviations; it keeps a width when every sample is its own cluster.
MIN_VARIANCE = 0.01


def fit_kmeans(
    values: np.ndarray, weights: np.ndarray, count: int, random_state: np.random.RandomState
) -> tuple[np.ndarray, np.ndarray]:
    """Return at most ``count`` weighted k-means centers, and the cluster of each sample.

    It initializes by bisecting along principal axes, so the order of the rows does not matter.
    scikit-learn's KMeans takes longer to set up than a whole small fit does here.
    """
    labels = np.zeros(len(values), dtype=np.intp)
    centers = _compute_cluster_means(values, weights, labels)
    for new in range(1, count):
        offsets = values - centers[labels]
        scatter = np.bincount(labels, weights * np.einsum("ij,ij->i", offsets, offsets))
        if scatter.max() < 1e-12 * weights.sum():
            break
        rows = np.flatnonzero(labels == scatter.argmax())
        labels[rows[_compute_principal_scores(offsets[rows], weights[rows], random_state) > 0]] = (
            new
        )
        centers = _compute_cluster_means(values, weights, labels)
    for _ in range(_KMEANS_STEPS):
        nearest = ((centers**2).sum(axis=1) - 2 * values @ centers.T).argmin(axis=1)
        if np.array_equal(nearest, labels) or len(np.unique(nearest)) < len(centers):
            break
        labels = nearest
        centers = _compute_cluster_means(values, weights, labels)
    return centers, labels


def build_cluster_partition(
    inputs: RuleInputs, weights: np.ndarray, count: int, random_state: np.random.RandomState
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return centers, widths and membership indices, each of shape (n_rules, n_inputs)."""
    centers, labels = fit_kmeans(inputs.values, weights, count, random_state)
    # The width is the typical distance between two samples of a cluster over all the inputs,
    # which keeps the firing from saturating however many there are.
    squared = 2 * weights @ ((inputs.values - centers[labels]) ** 2).sum(axis=1) / weights.sum()
    widths = np.full(centers.shape, np.sqrt(max(squared, MIN_VARIANCE * centers.shape[1])))
    return centers, widths, np.indices(centers.shape)[0]


def build_grid_partition(
    inputs: RuleInputs, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Space ``count`` memberships evenly on each input, with a rule for each combination."""
    n_inputs = inputs.values.shape[1]
    if count**n_inputs > MAX_RULES:
        exact = f" = {count**n_inputs:,}" if n_inputs <= 30 else ""
        raise InputError(
            f"A grid of {count} memberships on {n_inputs} inputs has {count}^{n_inputs}{exact} "
            f'rules; the limit is {MAX_RULES:,}. Use partition="cluster" with n_rules.'
        )
    centers = np.linspace(inputs.values.min(axis=0), inputs.values.max(axis=0), count)
    widths = np.broadcast_to((centers[1] - centers[0]) / 2, centers.shape)
    terms = np.array(list(np.ndindex((count,) * n_inputs)), dtype=np.intp)
    return centers, widths, terms


def _compute_cluster_means(
    values: np.ndarray, weights: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    members = (labels == np.arange(labels.max() + 1)[:, None]) * weights
    return members @ values / members.sum(axis=1, keepdims=True)


def _compute_principal_scores(
    offsets: np.ndarray, weights: np.ndarray, random_state: np.random.RandomState
) -> np.ndarray:
    """Project on the first principal axis, found by power iteration."""
    scores = offsets @ random_state.standard_normal(offsets.shape[1])
    for _ in range(_POWER_STEPS):
        axis = (weights * scores) @ offsets
        scores = offsets @ (axis / np.sqrt(axis @ axis))
    return scores
