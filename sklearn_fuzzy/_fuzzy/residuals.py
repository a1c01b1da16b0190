"""Products and solves with a correlation matrix that is stored as rows of residuals.

Each row has unit length and is padded with zeros to a multiple of ``WIDTH``, so the matrix is
``residuals @ residuals.T`` and is never formed. Rows may be float32; all sums are float64, and
each row is reduced in the same order, so that the order of the rows cannot decide a tie.
"""

import numpy as np

from .._simd.jit import compile_inline, compile_kernel, compile_lean_kernel
from .._simd.lanes import WIDTH, broadcast_scalar, load_lanes, store_lanes

_MAX_ITERATIONS, _BASIS_SIZE = 1000, 32


@compile_inline
def multiply_vectors(left: np.ndarray, right: np.ndarray, scratch: np.ndarray) -> float:
    """Compute the dot product of two padded vectors; ``scratch`` holds ``WIDTH`` floats."""
    total = broadcast_scalar(0.0)
    for i in range(0, len(left), WIDTH):
        total += load_lanes(left, i) * load_lanes(right, i)
    store_lanes(scratch, 0, total)
    first = second = third = fourth = 0.0
    for lane in range(0, WIDTH, 4):
        first, second = first + scratch[lane], second + scratch[lane + 1]
        third, fourth = third + scratch[lane + 2], fourth + scratch[lane + 3]
    return (first + second) + (third + fourth)


@compile_lean_kernel
def multiply_rows(
    rows: np.ndarray, vector: np.ndarray, scratch: np.ndarray, out: np.ndarray
) -> None:
    """Write ``rows @ vector`` to ``out``."""
    for j in range(len(rows)):
        out[j] = multiply_vectors(rows[j], vector, scratch)


@compile_lean_kernel
def combine_rows(rows: np.ndarray, coefficients: np.ndarray, out: np.ndarray) -> None:
    """Write ``coefficients @ rows`` to ``out``."""
    row_count, length = rows.shape
    for i in range(0, length, WIDTH):
        store_lanes(out, i, broadcast_scalar(0.0))
    for start in range(0, row_count, 8):  # Eight rows share one load and store of out.
        for i in range(0, length, WIDTH):
            total = load_lanes(out, i)
            for j in range(start, min(start + 8, row_count)):
                total += coefficients[j] * load_lanes(rows, j * length + i)
            store_lanes(out, i, total)


@compile_inline
def _add_multiple(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    for j in range(len(target)):
        target[j] += factor * source[j]


@compile_inline
def _run_conjugate_gradients(
    residuals: np.ndarray, vector: np.ndarray, shrinkage: float, tolerance: float, out: np.ndarray
) -> None:
    """Add to ``out`` the solution of `solve_shrunk` for one ``vector``."""
    length = -(-len(vector) // WIDTH) * WIDTH
    error, direction, image = np.zeros(length), np.zeros(length), np.zeros(length)
    basis, overlaps = np.empty((_BASIS_SIZE, length)), np.empty(_BASIS_SIZE)
    by_sample, scratch = np.empty(residuals.shape[1]), np.empty(WIDTH)
    for j in range(len(vector)):
        error[j] = direction[j] = vector[j]
    norm = multiply_vectors(error, error, scratch)
    target = norm * tolerance**2
    for iteration in range(_MAX_ITERATIONS):
        if not norm > target:
            break
        for j in range(length if iteration < _BASIS_SIZE else 0):
            basis[iteration, j] = error[j] / np.sqrt(norm)
        combine_rows(residuals, direction, by_sample)
        multiply_rows(residuals, by_sample, scratch, image)
        for j in range(length):
            image[j] = (1 - shrinkage) * image[j] + shrinkage * direction[j]
        step = norm / multiply_vectors(image, direction, scratch)
        _add_multiple(out, step, direction)
        _add_multiple(error, -step, image)
        # Keeping the errors orthogonal stops the large eigenvalues from amplifying rounding.
        multiply_rows(basis[: iteration + 1], error, scratch, overlaps)
        combine_rows(basis[: iteration + 1], overlaps, image)
        _add_multiple(error, -1.0, image)
        previous_norm, norm = norm, multiply_vectors(error, error, scratch)
        for j in range(length):
            direction[j] = error[j] + norm / previous_norm * direction[j]


@compile_kernel
def solve_shrunk(
    residuals: np.ndarray, means: np.ndarray, shrinkage: float, tolerance: float
) -> np.ndarray:
    """Multiply ``means`` by the inverse of (1 - ``shrinkage``) R + ``shrinkage`` I.

    The rows of ``means`` (classes x features) must sum to 0. The correlation matrix R has a few
    large eigenvalues and a narrow bulk, so conjugate gradients reach the relative ``tolerance``
    in ten to twenty iterations.
    """
    solution = np.zeros(means.shape)
    for code in range(len(means) - 1):
        _run_conjugate_gradients(residuals, means[code], shrinkage, tolerance, solution[code])
        _add_multiple(solution[-1], -1.0, solution[code])
    return solution
