"""Elastic-net paths of logistic, multinomial and Cox models, by coordinate descent.

The algorithm is that of glmnet (Friedman, Hastie and Tibshirani): iteratively reweighted least
squares, warm starts, and strong rules with a check of every column. Samples outside the training
rows have weight 0, so that a fold needs no copy of the data and its test samples are scored
along the way.
"""

from typing import NamedTuple

import numpy as np

from .._base.regression import RiskSetOrder, sort_risk_sets, sum_risk_sets
from .._base.targets import SurvivalTarget
from .._simd.jit import compile_lean_kernel, compile_reduction_kernel

# Convergence bound on the weighted mean squared change of the linear predictor in one sweep.
_TOLERANCE = 3e-5
_MAX_ITER = 200
_MAX_SWEEPS = 50
_MAX_STEP = 3.0


class Likelihood(NamedTuple):
    """Training outcome of a model with one linear predictor, or one per class of several.

    `indicators` (n_predictors x n_samples) and `weights` (n_samples,) describe classes. A Cox
    model has `risk_sets` instead, whose order indexes all samples.
    """

    indicators: np.ndarray
    weights: np.ndarray
    risk_sets: RiskSetOrder

    @classmethod
    def from_classes(
        cls, codes: np.ndarray, weights: np.ndarray, train: np.ndarray, sample_count: int
    ) -> "Likelihood":
        """Describe the class codes and sample weights of the rows `train`."""
        indicators = np.zeros((codes.max() + 1, sample_count))
        indicators[codes, train] = 1
        no_rows, no_flags = np.empty(0, np.intp), np.empty(0, bool)
        return cls(
            indicators[1:] if len(indicators) == 2 else indicators,
            np.bincount(train, weights, sample_count),
            RiskSetOrder(no_rows, no_flags, no_rows, no_flags),
        )

    @classmethod
    def from_survival(
        cls, target: SurvivalTarget, strata: np.ndarray | None, train: np.ndarray, sample_count: int
    ) -> "Likelihood":
        """Describe the follow-up and strata of the rows `train`."""
        risk_sets = sort_risk_sets(target.event, target.time, strata)
        risk_sets = risk_sets._replace(order=train[risk_sets.order])
        return cls(np.zeros((1, sample_count)), np.zeros(sample_count), risk_sets)


class PenalizedPath:
    """Model on `columns` (n_columns x n_samples, float32), refitted at decreasing penalties.

    It minimizes the negative log-likelihood plus ``l1 * |beta| + l2 * beta**2 / 2``, summed over
    the coefficients, with an unpenalized intercept.
    """

    def __init__(self, columns: np.ndarray, likelihood: Likelihood) -> None:
        self.columns, self.likelihood = columns, likelihood
        self.predictors = np.zeros(likelihood.indicators.shape)
        self.coefficients = np.zeros((len(self.predictors), len(columns)), dtype=np.float32)
        self._gradients = self._fit_candidates(self.coefficients != 0, 0, 0)
        self.max_l1 = self._previous_l1 = float(self._gradients.max())

    def fit_predict(self, l1: float, l2: float) -> np.ndarray:
        """Refit, and return the linear predictors of shape (n_predictors, n_samples)."""
        # Strong rule: a gradient seldom grows faster than the penalty falls.
        candidates = (self._gradients >= 2 * l1 - self._previous_l1) | (self.coefficients != 0)
        while True:
            self._gradients = self._fit_candidates(candidates, l1, l2)
            if not (violations := (self._gradients > l1) & ~candidates).any():
                break
            candidates |= violations
        self._previous_l1 = l1
        return self.predictors.copy()

    def _fit_candidates(self, candidates: np.ndarray, l1: float, l2: float) -> np.ndarray:
        """Fit the `candidates`, and return the absolute gradients of all coefficients."""
        indicators, weights, (order, event, *blocks) = self.likelihood
        penalties, no_terms = (np.float32(l1), np.float32(l2)), np.empty((len(order), 0))
        residuals = np.zeros(self.predictors.shape, dtype=np.float32)
        curvatures = np.zeros(len(weights), dtype=np.float32)
        indices = all_indices = [np.flatnonzero(row).view(np.uint64) for row in candidates]
        for _ in range(_MAX_ITER):
            change = 0.0
            for k, predictor in enumerate(self.predictors):
                if len(order):
                    # The expected events bound the Hessian of the partial likelihood from above.
                    expected = sum_risk_sets(predictor[order], no_terms, event, *blocks)[1]
                    residuals[k] = np.bincount(order, event - expected, len(weights))
                    curvatures[:] = np.bincount(order, expected, len(weights))
                else:
                    _compute_derivatives(
                        self.predictors, k, indicators[k], weights, residuals[k], curvatures
                    )
                state = self.coefficients[k], predictor, residuals[k], curvatures
                change += _descend_coordinates(self.columns, indices[k], *state, *penalties)
            if not change > _TOLERANCE * len(indices):
                if indices is all_indices:
                    break
                indices = all_indices
            elif l1 and indices is all_indices:
                # Converge on the active set before visiting the other candidates again.
                indices = [row[self.coefficients[k, row] != 0] for k, row in enumerate(indices)]
        return np.abs(residuals @ self.columns.T)


@compile_lean_kernel
def _compute_derivatives(
    predictors: np.ndarray,
    k: int,
    indicator: np.ndarray,
    weights: np.ndarray,
    residuals: np.ndarray,
    curvatures: np.ndarray,
) -> None:
    """Compute the first two derivatives of the class log-likelihood in predictor `k`."""
    for i in range(len(weights)):
        # A single predictor models the odds against a reference class.
        odds_against = np.exp(-predictors[k, i]) if len(predictors) == 1 else 0.0
        for other in range(len(predictors)):
            if other != k:
                odds_against += np.exp(predictors[other, i] - predictors[k, i])
        probability = 1 / (1 + odds_against)
        residuals[i] = weights[i] * (indicator[i] - probability)
        curvatures[i] = weights[i] * max(probability * (1 - probability), 1e-5)


@compile_reduction_kernel
def _descend_coordinates(  # noqa: C901 (the loops must be in one function to vectorize)
    columns: np.ndarray,
    indices: np.ndarray,
    coefficients: np.ndarray,
    predictor: np.ndarray,
    residuals: np.ndarray,
    curvatures: np.ndarray,
    l1: float,
    l2: float,
) -> float:
    """Take one step of penalized weighted least squares, and return its mean squared size."""
    sample_count, total_curvature = len(residuals), np.float32(0)
    for i in range(sample_count):
        total_curvature += curvatures[i]
    if not total_curvature > 0:
        return 0.0
    steps, diagonal = np.zeros(len(indices), np.float32), np.zeros(len(indices), np.float32)
    intercept, first_change = 0.0, 0.0
    for sweep in range(_MAX_SWEEPS):
        shift = np.float32(0)
        for i in range(sample_count):
            shift += residuals[i]
        shift /= total_curvature
        intercept += float(shift)
        for i in range(sample_count):
            residuals[i] -= shift * curvatures[i]
        change = shift * shift * total_curvature
        for position, j in enumerate(indices):
            if sweep and coefficients[j] == 0:
                continue  # Later sweeps visit only the active set.
            gradient = np.float32(0)
            for i in range(sample_count):
                gradient += columns[j, i] * residuals[i]
            if coefficients[j] == 0 and abs(gradient) <= l1:
                continue
            if not sweep:
                curvature = np.float32(1e-20)
                for i in range(sample_count):
                    curvature += curvatures[i] * columns[j, i] * columns[j, i]
                diagonal[position] = curvature
            unpenalized = gradient + diagonal[position] * coefficients[j]
            thresholded = unpenalized - min(max(unpenalized, -l1), l1)
            updated = thresholded / (diagonal[position] + l2)
            step, coefficients[j] = updated - coefficients[j], updated
            steps[position] += step
            for i in range(sample_count):
                residuals[i] -= step * curvatures[i] * columns[j, i]
            change += (diagonal[position] + l2) * step * step
        first_change = max(first_change, float(change))
        # The quadratic approximation is renewed next, so it need not be solved exactly.
        if change <= 0.03 * first_change or change <= 0.3 * _TOLERANCE * total_curvature:
            break
    increments, longest = np.zeros(sample_count, np.float32), 0.0
    for position, j in enumerate(indices):
        step = steps[position]
        if step != 0:
            for i in range(sample_count):
                increments[i] += step * columns[j, i]
    # Far from its origin the quadratic approximation can overshoot, so long steps are shortened.
    for i in range(sample_count):
        longest = max(longest, abs(increments[i] + intercept) * (curvatures[i] > 0))
    excess = max(1 - _MAX_STEP / longest, 0.0)
    for position, j in enumerate(indices):
        coefficients[j] -= excess * steps[position]
    for i in range(sample_count):
        predictor[i] += (1 - excess) * (increments[i] + intercept)
    return first_change / float(total_curvature)
