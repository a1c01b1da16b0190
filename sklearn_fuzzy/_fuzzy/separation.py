"""Discriminative training of feature weights, prototype weights and centers."""

import numpy as np
from scipy.optimize import Bounds, minimize

from .._table import Table
from .._table.labels import Labels
from .adequacy import compute_log_marginal_adequacy
from .memberships import GAUSSIAN, MIN_SD
from .summary import Prototypes

# Quadratic penalties on the feature weights, the prototypes' log weights and the shifts of the
# centers, which are measured in SDs.
_WEIGHT_VARIANCE_PENALTY, _WEIGHT_NORM_PENALTY, _OFFSET_PENALTY, _SHIFT_PENALTY = (
    10.0,
    0.05,
    0.5,
    3.0,
)
_LOG_FLOOR = -50.0


def optimize_separation(
    table: Table, labels: Labels, prototypes: Prototypes, classes: np.ndarray, priors: np.ndarray
) -> tuple[np.ndarray, np.ndarray, Prototypes]:
    """Minimize the balanced cross-entropy; return feature and prototype weights, and prototypes.

    Shifting the Gaussian centers lets correlated features correct each other.
    """
    kept = labels.weights > 0
    table = table.take(kept)
    logs = np.maximum(compute_log_marginal_adequacy(table, prototypes), _LOG_FLOOR)
    informative = (np.fmax.reduce(np.ptp(logs, axis=1)) > 0).nonzero()[0]
    if not len(informative):
        return np.ones(len(table.schema)), priors, prototypes
    logs = logs.take(informative, axis=2)
    is_gaussian = prototypes.forms[informative] == GAUSSIAN
    z_scores = _compute_z_scores(
        table, prototypes, informative[is_gaussian], logs[..., is_gaussian]
    )
    observed = (~np.isnan(logs[:, 0, is_gaussian])).astype(float)
    evidence = np.nan_to_num(logs - logs.mean(axis=1, keepdims=True), copy=False)
    codes, sizes = labels.codes[kept], labels.class_sizes
    costs = labels.weights[kept] * (sizes.mean() / sizes)[codes]
    scale = np.sqrt(np.average(np.square(evidence).mean(axis=(1, 2)), None, costs))
    n_features, n_prototypes = len(informative), len(classes)
    # Prototypes x samples, since NumPy is slow to reduce along a short last axis.
    design = evidence.transpose(1, 0, 2).reshape(-1, n_features)
    own, log_priors = classes[:, None] == codes, np.log(priors)

    def split_parameters(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        weights, offsets, shifts = np.split(parameters, [n_features, n_features + n_prototypes])
        return weights, offsets, shifts.reshape(n_prototypes, -1)

    def compute_loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights, offsets, shifts = split_parameters(parameters)
        # A shift of d adds z d - d^2 / 2 to the log adequacy of a value z SDs from the center.
        weighted = shifts * weights[is_gaussian]
        logits = (design @ weights).reshape(own.shape) + (z_scores @ weighted[..., None])[..., 0]
        logits -= (weighted * shifts / 2) @ observed.T
        logits = logits / scale + (offsets + log_priors)[:, None]
        odds = np.exp(np.maximum(logits - logits.max(axis=0), -500))
        total_odds, own_odds = odds.sum(axis=0), (odds * own).sum(axis=0)
        slopes = odds * (costs / total_odds - own * (costs / own_odds))
        first_moments, zeroth_moments = (slopes[:, None] @ z_scores)[:, 0], slopes @ observed
        weight_gradient = slopes.ravel() @ design
        weight_gradient[is_gaussian] += (
            shifts * (first_moments - zeroth_moments * shifts / 2)
        ).sum(axis=0)
        shift_gradient = (first_moments - zeroth_moments * shifts) * weights[is_gaussian]
        gradient = np.concatenate(
            [weight_gradient / scale, slopes.sum(axis=1), shift_gradient.ravel() / scale]
        )
        weight_slopes = (
            _WEIGHT_VARIANCE_PENALTY * (weights - weights.mean()) + _WEIGHT_NORM_PENALTY * weights
        )
        penalty_slopes = np.concatenate(
            [weight_slopes, _OFFSET_PENALTY * offsets, _SHIFT_PENALTY * shifts.ravel()]
        )
        return costs @ np.log(
            total_odds / own_odds
        ) + penalty_slopes @ parameters, gradient + 2 * penalty_slopes

    start = np.zeros(n_features + n_prototypes * (1 + is_gaussian.sum()))
    start[:n_features] = n_features**-0.5
    bounds = Bounds(np.where(start > 0, 0.0, -np.inf))
    best = minimize(compute_loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7).x
    weights, offsets, shifts = split_parameters(best)
    feature_weights = np.zeros(len(table.schema))
    feature_weights[informative] = weights / scale
    prototype_weights = priors * np.exp(offsets)
    prototype_weights /= np.bincount(classes, prototype_weights).max()
    centers, shifted = prototypes.centers.copy(), informative[is_gaussian]
    centers[:, shifted] += shifts * np.maximum(prototypes.extents[:, shifted], MIN_SD)
    return feature_weights, prototype_weights, prototypes._replace(centers=centers)


def _compute_z_scores(
    table: Table, prototypes: Prototypes, features: np.ndarray, logs: np.ndarray
) -> np.ndarray:
    """Recover z-scores of shape (n_prototypes, n_samples, n_features); 0 for a missing value."""
    centers = prototypes.lows + prototypes.centers * prototypes.spans
    above = table.values[:, table.schema.first[features]] - centers[:, None, features]
    z_scores = np.copysign(np.sqrt(-2 * logs.transpose(1, 0, 2)), above, order="C")
    return np.nan_to_num(z_scores, copy=False)
