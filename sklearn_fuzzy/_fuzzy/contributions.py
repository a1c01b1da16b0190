"""Split the log ratio of two global adequacies into one term for each feature."""

import numpy as np

from .connectives import GEOMETRIC_CEILING


def compute_geometric_contributions(
    log_for: np.ndarray, log_against: np.ndarray, weights: np.ndarray, exigency: float
) -> np.ndarray:
    """Compute terms of shape (n_samples, n_features) that sum to log(GAD for / GAD against).

    A difference of exponentials is the difference of the exponents times their logarithmic
    mean. That carries each feature's share of log T, and of log(1 - S), into the sum.
    """
    effective_weights = np.where(np.isnan(log_for), 0.0, weights)
    effective_weights /= np.maximum(effective_weights.sum(axis=1, keepdims=True), 1e-300)
    logs = np.nan_to_num([log_for, log_against])
    t_terms = logs * effective_weights
    if exigency == 1:
        return t_terms[0] - t_terms[1]
    s_terms = np.log1p(-np.minimum(np.exp(logs), GEOMETRIC_CEILING)) * effective_weights
    log_t, log_complement = t_terms.sum(axis=2, keepdims=True), s_terms.sum(axis=2, keepdims=True)
    adequacy = exigency * np.exp(log_t) - (1 - exigency) * np.expm1(log_complement)
    change = exigency * _compute_logarithmic_mean(log_t) * (t_terms[0] - t_terms[1])
    change -= (1 - exigency) * _compute_logarithmic_mean(log_complement) * (s_terms[0] - s_terms[1])
    underflows = (adequacy < 1e-300).any(axis=0)
    exact = change / _compute_logarithmic_mean(np.log(np.maximum(adequacy, 1e-300)))
    return np.where(underflows, t_terms[0] - t_terms[1], exact)


def _compute_logarithmic_mean(logarithms: np.ndarray) -> np.ndarray:
    """Compute (a - b) / (log a - log b) from the pair of logarithms on the first axis."""
    gap = np.maximum(np.abs(logarithms[0] - logarithms[1]), 1e-300)
    return np.exp(logarithms.max(axis=0)) * -np.expm1(-gap) / gap
