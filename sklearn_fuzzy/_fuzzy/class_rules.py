"""Cetisli's rules, each of which votes for one class: initialization, hedges and loss."""

from dataclasses import dataclass

import numpy as np

from .partitions import MIN_VARIANCE, fit_kmeans
from .rules import (
    CENTER,
    LOG_WIDTH,
    RuleInputs,
    backpropagate_softmax,
    compute_log_firing,
    compute_premise_gradient,
    compute_softmax,
)

HEDGE = 2


def initialize_class_rules(
    inputs: RuleInputs,
    targets: np.ndarray,
    weights: np.ndarray,
    count: int,
    random_state: np.random.RandomState,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Run k-means in each class; return the rules' premises, log weights and classes."""
    centers, scatters, sizes = [], [], []
    for members in targets.T.astype(bool):
        values, weight = inputs.values[members], weights[members]
        found, labels = fit_kmeans(values, weight, count, random_state)
        in_cluster = (labels == np.arange(len(found))[:, None]) * weight
        centers.append(found)
        scatters.append(in_cluster @ ((values - found[labels]) * inputs.observed[members]) ** 2)
        sizes.append(in_cluster.sum(axis=1))
    scatter, size = np.vstack(scatters), np.concatenate(sizes)
    pooled = scatter.sum(axis=0) / (weights @ inputs.observed)
    # Wider with more inputs, so that the softmax does not saturate.
    variance = np.maximum(pooled, MIN_VARIANCE) * len(pooled) ** (2 / 3)
    premises = np.array([np.vstack(centers), np.broadcast_to(np.log(variance) / 2, scatter.shape)])
    classes = np.repeat(np.arange(len(centers)), [len(found) for found in centers])
    return premises, np.log(size / size.sum()), classes


def apply_hedges(premises: np.ndarray) -> np.ndarray:
    """Fold the hedges into the widths: a power of a Gaussian is another Gaussian."""
    if len(premises) <= HEDGE:
        return premises
    return np.array([premises[CENTER], premises[LOG_WIDTH] - premises[HEDGE] / 2])


@dataclass(frozen=True, eq=False)
class ClassRuleLoss:
    """Mean squared error of the class scores, plus a ridge penalty toward the initial rules.

    A point is the flattened premises (centers, log widths and optional log hedges), then the
    log weights. ``votes`` is one-hot, rules by classes.
    """

    inputs: RuleInputs
    targets: np.ndarray
    weights: np.ndarray
    votes: np.ndarray
    start: np.ndarray
    shape: tuple[int, ...]
    alpha: float

    def split_parameters(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Split a parameter vector into premises and log rule weights."""
        return point[: -len(self.votes)].reshape(self.shape), point[-len(self.votes) :]

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """Compute the loss and its gradient."""
        premises, log_weights = self.split_parameters(point)
        plain = apply_hedges(premises)
        firing = compute_softmax(compute_log_firing(self.inputs, plain) + log_weights)
        errors = firing @ self.votes - self.targets
        weighted, displacement = self.weights[:, None] * errors, point - self.start
        upstream = backpropagate_softmax(firing, 2 * weighted @ self.votes.T)
        by_premise = compute_premise_gradient(self.inputs, plain, upstream)
        by_hedge = by_premise[LOG_WIDTH : len(premises) - 1] / -2
        gradient = np.concatenate([by_premise.ravel(), by_hedge.ravel(), upstream.sum(axis=0)])
        loss, total = (
            np.vdot(weighted, errors) + self.alpha * displacement @ displacement,
            self.weights.sum(),
        )
        return float(loss / total), (gradient + 2 * self.alpha * displacement) / total
