"""Support vector machines on a precomputed kernel, for a sequence of penalties.

A study needs thousands of small fits, and scikit-learn's checks take far longer than each.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from .._simd.jit import compile_lean_kernel

_TOLERANCE = 1e-5
# Iteration budget of one sequence of penalties. Only a large C on overlapping classes exhausts it.
_BASE_ITER, _ITER_PER_SAMPLE = 20_000, 30


def compute_svm_decisions(
    train_kernel: np.ndarray,
    test_kernel: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    penalties: Sequence[float],
) -> np.ndarray:
    """Compute the decision values of `SVC`, of shape (n_penalties, n_test, n_classes).

    `penalties` are ascending values of C. With two classes, each receives half of the margin.
    """
    class_count = codes.max() + 1
    votes, margins = np.zeros((2, len(penalties), len(test_kernel), class_count))
    for first, second in combinations(range(class_count), 2):
        rows = np.flatnonzero((codes == first) | (codes == second))
        signed_weights = np.where(codes[rows] == first, weights[rows], -weights[rows])
        kernel = train_kernel.take(rows, axis=0).take(rows, axis=1)
        duals, residuals, block = np.zeros(len(rows)), np.sign(signed_weights), test_kernel[:, rows]
        diagonal, margin = kernel.diagonal().copy(), np.empty(votes.shape[:2])
        max_iter = (_BASE_ITER + _ITER_PER_SAMPLE * len(rows)) // len(penalties)
        for index, penalty in enumerate(penalties):  # Each starts from the previous solution.
            bounds = (
                np.minimum(penalty * signed_weights, 0),
                np.maximum(penalty * signed_weights, 0),
            )
            intercept = _optimize_duals(kernel, diagonal, *bounds, duals, residuals, max_iter)
            margin[index] = block @ duals + intercept
        margins[..., first] += margin
        margins[..., second] -= margin
        votes[..., first] += margin >= 0
        votes[..., second] += margin < 0
    # The margins break ties between votes, and never outweigh one.
    return margins / 2 if class_count == 2 else votes + margins / (3 * (np.abs(margins) + 1))


@compile_lean_kernel
def _optimize_duals(
    kernel: np.ndarray,
    diagonal: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    duals: np.ndarray,
    residuals: np.ndarray,
    max_iter: int,
) -> float:
    """Update the signed `duals` by sequential minimal optimization, and return the intercept."""
    sample_count = len(kernel)
    for _ in range(max_iter):
        # Raise the dual of the largest residual, and lower the one that gains most in return.
        raised, lowered, highest, lowest, best_gain = 0, 0, -np.inf, np.inf, -1.0
        for i in range(sample_count):
            residual = residuals[i] if duals[i] < upper[i] else -np.inf
            if residual > highest:
                raised, highest = i, residual
        for i in range(sample_count):
            residual = residuals[i] if duals[i] > lower[i] else np.inf
            lowest, gap = min(lowest, residual), max(highest - residual, 0.0)
            curvature = max(diagonal[raised] + diagonal[i] - 2 * kernel[raised, i], 1e-12)
            if gap * gap > best_gain * curvature:
                lowered, best_gain = i, gap * gap / curvature
        if highest - lowest < _TOLERANCE:
            break
        room_up, room_down = upper[raised] - duals[raised], duals[lowered] - lower[lowered]
        step = min(best_gain / (highest - residuals[lowered]), room_up, room_down)
        duals[raised] = upper[raised] if step == room_up else duals[raised] + step
        duals[lowered] = lower[lowered] if step == room_down else duals[lowered] - step
        for i in range(sample_count):
            residuals[i] -= step * (kernel[raised, i] - kernel[lowered, i])
    return (highest + lowest) / 2
