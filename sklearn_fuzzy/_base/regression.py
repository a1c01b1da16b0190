"""Cox and logistic regression by Newton's method, on validated arrays."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._simd.jit import compile_kernel

_MAX_ITER = 100
_TOLERANCE = 1e-16

# Log-likelihood, its gradient, and the information matrix.
Derivatives = tuple[float, np.ndarray, np.ndarray]


class RegressionFit(NamedTuple):
    """Coefficients and their covariance matrix; both are NaN if the fit did not converge."""

    coefficients: np.ndarray
    covariance: np.ndarray

    @property
    def standard_errors(self) -> np.ndarray:
        """Standard error of each coefficient."""
        variances = np.diag(self.covariance)
        return np.sqrt(np.where(variances > 0, variances, np.nan))

    def is_finite(self, design: np.ndarray) -> bool:
        """Return whether the likelihood clearly has a unique maximum.

        Under separation or collinearity Newton's method fails, or stops at a standard error
        that exceeds this bound by orders of magnitude.
        """
        return bool((self.standard_errors * np.abs(design).max(axis=0) < 1e3).all())


def maximize_likelihood(
    differentiate: Callable[[np.ndarray], Derivatives], penalties: np.ndarray
) -> RegressionFit:
    """Maximize a concave log-likelihood minus ``sum(penalties * coefficients**2) / 2``."""
    coefficients, step = np.zeros((2, len(penalties)))
    objective = -np.inf
    for _ in range(_MAX_ITER):
        trial = coefficients + step
        value, gradient, information = differentiate(trial)
        value -= penalties @ trial**2 / 2
        if not objective - 1e-10 * abs(objective) <= value < np.inf:
            step /= 2  # Full steps can overshoot on a strong effect or a skewed variable.
            continue
        coefficients, objective = trial, value
        gradient = gradient - penalties * coefficients
        try:
            covariance = np.linalg.inv(information + np.diag(penalties))
        except np.linalg.LinAlgError:
            break
        step = covariance @ gradient
        if 0 <= step @ gradient < _TOLERANCE:
            return RegressionFit(coefficients + step, covariance)
    return RegressionFit(np.full(len(step), np.nan), np.full((len(step), len(step)), np.nan))


class RiskSetOrder(NamedTuple):
    """Samples sorted by stratum and descending time, so that each risk set is a prefix.

    Samples ``bounds[b]:bounds[b + 1]`` share a stratum and a time; ``is_first[b]`` marks the
    first such block of a stratum. `event` is in sorted order.
    """

    order: np.ndarray
    event: np.ndarray
    bounds: np.ndarray
    is_first: np.ndarray


def sort_risk_sets(
    event: np.ndarray, time: np.ndarray, strata: np.ndarray | None = None
) -> RiskSetOrder:
    """Sort the samples for `sum_risk_sets`."""
    strata = np.zeros(len(time), np.intp) if strata is None else strata
    order = np.lexsort((-time, strata))
    new_stratum = np.diff(strata[order], prepend=-1) != 0
    starts = np.flatnonzero(new_stratum | (np.diff(time[order], prepend=-1) != 0))
    return RiskSetOrder(order, event[order], np.append(starts, len(time)), new_stratum[starts])


@compile_kernel
def sum_risk_sets(  # noqa: C901 (one pass over the samples)
    predictor: np.ndarray,
    design: np.ndarray,
    event: np.ndarray,
    bounds: np.ndarray,
    is_first: np.ndarray,
) -> tuple[float, np.ndarray, np.ndarray]:
    """Compute Cox's partial log-likelihood with Efron's treatment of ties, on sorted samples.

    Also returns each sample's expected number of events, and for each event the hazard-weighted
    mean of `design` over its risk set, of shape (n_events, n_terms).
    """
    term_count, block_count = design.shape[1], len(is_first)
    shift = predictor.max()
    hazards = np.exp(predictor - shift)
    means = np.empty((np.count_nonzero(event), term_count))
    increments, tie_corrections = np.zeros(block_count), np.zeros(block_count)
    sums, tied_sums = np.zeros(term_count), np.zeros(term_count)
    log_likelihood, total, event_index = 0.0, 0.0, 0
    for block in range(block_count):
        if is_first[block]:
            total = 0.0
            sums[:] = 0
        tied_count, tied_total = 0, 0.0
        tied_sums[:] = 0
        for i in range(bounds[block], bounds[block + 1]):
            total += hazards[i]
            for j in range(term_count):
                sums[j] += hazards[i] * design[i, j]
            if event[i]:
                log_likelihood += predictor[i] - shift
                tied_count += 1
                tied_total += hazards[i]
                for j in range(term_count):
                    tied_sums[j] += hazards[i] * design[i, j]
        for tie in range(tied_count):
            # Efron: tied events leave the risk set in equal fractions.
            fraction = tie / tied_count
            inverse = 1 / (total - fraction * tied_total)
            log_likelihood += np.log(inverse)
            increments[block] += inverse
            tie_corrections[block] += fraction * inverse
            for j in range(term_count):
                means[event_index, j] = (sums[j] - fraction * tied_sums[j]) * inverse
            event_index += 1
    cumulative = 0.0
    for block in range(block_count - 1, -1, -1):
        cumulative += increments[block]
        for i in range(bounds[block], bounds[block + 1]):
            hazards[i] *= cumulative - event[i] * tie_corrections[block]
        if is_first[block]:
            cumulative = 0.0
    return log_likelihood, hazards, means


def fit_cox(
    design: np.ndarray,
    event: np.ndarray,
    time: np.ndarray,
    strata: np.ndarray | None = None,
    penalty: float = 0.0,
) -> RegressionFit:
    """Fit a Cox model to `design` of shape (n_samples, n_terms), with a ridge `penalty`."""
    order, sorted_event, bounds, is_first = sort_risk_sets(event, time, strata)
    design = np.ascontiguousarray(design[order] - design.mean(axis=0), dtype=np.float64)

    def compute_derivatives(coefficients: np.ndarray) -> Derivatives:
        value, expected, means = sum_risk_sets(
            design @ coefficients, design, sorted_event, bounds, is_first
        )
        information = (design.T * expected) @ design - means.T @ means
        return value, (sorted_event - expected) @ design, information

    with np.errstate(invalid="ignore", over="ignore"):  # A rejected step may overflow.
        return maximize_likelihood(compute_derivatives, np.full(design.shape[1], penalty))


def compute_log_softmax(predictors: np.ndarray) -> np.ndarray:
    """Convert linear predictors of shape (..., n_classes) to log probabilities."""
    shifted = predictors - predictors.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def fit_conditional_logit(
    design: np.ndarray, codes: np.ndarray, penalties: np.ndarray, weights: np.ndarray | None = None
) -> RegressionFit:
    """Fit ``P(class) = softmax(design @ coefficients)``.

    `design` has shape (n_samples, n_classes, n_terms), so that classes can share a coefficient.
    """
    rows = np.arange(len(codes))
    sample_weights = np.ones(len(codes)) if weights is None else weights
    observed = sample_weights @ design[rows, codes]
    flat = design.reshape(-1, design.shape[2])

    def compute_derivatives(coefficients: np.ndarray) -> Derivatives:
        log_probabilities = compute_log_softmax((flat @ coefficients).reshape(design.shape[:2]))
        probabilities = np.exp(log_probabilities)
        means = np.einsum("ik,ikj->ij", probabilities, design)
        information = (flat.T * (probabilities * sample_weights[:, None]).ravel()) @ flat
        information -= (means.T * sample_weights) @ means
        value = sample_weights @ log_probabilities[rows, codes]
        return value, observed - sample_weights @ means, information

    return maximize_likelihood(compute_derivatives, penalties)


def fit_logistic(
    design: np.ndarray, positive: np.ndarray, weights: np.ndarray | None = None
) -> RegressionFit:
    """Fit a binary logistic model; `design` of shape (n_samples, n_terms) holds any intercept."""
    by_class = np.stack([np.zeros(design.shape), design], axis=1)
    codes = positive.astype(np.intp)
    return fit_conditional_logit(by_class, codes, np.zeros(design.shape[1]), weights)
