"""Three fuzzy levels of expression: low, medium and high."""

import numpy as np

from .._simd.jit import compile_inline, compile_kernel

LEVELS = ("low", "medium", "high")
_OUTLIER_IQRS = 3.0
_BLOCK_CELLS = 1 << 16


def split_columns(n_samples: int, n_columns: int) -> list[slice]:
    """Split the columns into blocks whose temporary copies fit in the CPU cache."""
    step = max(_BLOCK_CELLS // n_samples, 1)
    return [slice(start, start + step) for start in range(0, n_columns, step)]


def compute_level_centers(values: np.ndarray) -> np.ndarray:
    """Compute the level centers, of shape (3, n_columns); NaN for an unobserved column."""
    centers = np.empty((values.shape[1], len(LEVELS)))
    for block in split_columns(*values.shape):
        columns = np.array(values[:, block].T, dtype=np.float64, order="C")
        columns.sort()
        _fill_centers(columns, centers[block])
    return centers.T


def compute_level_memberships(values: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Compute memberships of shape (n_samples, n_columns, 3); NaN for a missing value."""
    memberships = np.empty((*values.shape, len(LEVELS)))
    _fill_memberships(_require_float64(values), _require_float64(centers), memberships)
    return memberships


def assign_levels(values: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Assign the level (0, 1 or 2) of largest membership, 1 in a tie; NaN propagates."""
    levels = np.empty(values.shape)
    _fill_levels(_require_float64(values), _require_float64(centers), levels)
    return levels


def _require_float64(values: np.ndarray) -> np.ndarray:
    return np.require(values, np.float64, ["C", "W"])


@compile_inline
def _compute_quantile(ordered: np.ndarray, count: int, fraction: float) -> float:
    position = fraction * (count - 1)
    below = int(position)
    above = min(below + 1, count - 1)
    return ordered[below] + (position - below) * (ordered[above] - ordered[below])


@compile_inline
def _compute_mean(ordered: np.ndarray, start: int, stop: int, default: float) -> float:
    if start == stop:
        return default
    # Summing offsets makes the mean of equal values exactly that value.
    total = 0.0
    for position in range(start, stop):
        total += ordered[position] - ordered[start]
    return ordered[start] + total / (stop - start)


@compile_kernel
def _fill_centers(sorted_columns: np.ndarray, centers: np.ndarray) -> None:
    for column, ordered in enumerate(sorted_columns):
        start, stop = 0, len(ordered)
        while stop and np.isnan(ordered[stop - 1]):
            stop -= 1
        if stop:  # Exclude the far outliers, which are at both ends of the sorted values.
            first, third = (
                _compute_quantile(ordered, stop, 0.25),
                _compute_quantile(ordered, stop, 0.75),
            )
            while ordered[start] < first - _OUTLIER_IQRS * (third - first):
                start += 1
            while ordered[stop - 1] > third + _OUTLIER_IQRS * (third - first):
                stop -= 1
        medium = _compute_mean(ordered, start, stop, np.nan)
        # A value that equals the mean is on neither side, however the mean was rounded.
        tolerance = 1e-12 * (ordered[stop - 1] - ordered[start])
        below = above = start
        for position in range(start, stop):
            below += ordered[position] < medium - tolerance
            above += ordered[position] <= medium + tolerance
        centers[column, 0] = _compute_mean(ordered, start, below, medium)
        centers[column, 1] = medium
        centers[column, 2] = _compute_mean(ordered, above, stop, medium)


@compile_inline
def _evaluate_z_function(u: float) -> float:
    u = min(max(u, 0.0), 1.0)
    return 1 - 2 * u * u if u <= 0.5 else 2 * (1 - u) * (1 - u)


@compile_inline
def _compute_memberships(
    x: float, low: float, medium: float, high: float
) -> tuple[float, float, float]:
    if np.isnan(x + medium):
        return np.nan, np.nan, np.nan
    if low == medium or medium == high:
        return 1.0 * (x < medium), 1.0 * (x == medium), 1.0 * (x > medium)
    return (
        _evaluate_z_function((x - low) / (medium - low)),
        _evaluate_z_function(2 * abs(x - medium) / (high - low)),
        _evaluate_z_function((high - x) / (high - medium)),
    )


@compile_kernel
def _fill_memberships(values: np.ndarray, centers: np.ndarray, out: np.ndarray) -> None:
    for i in range(values.shape[0]):
        for j in range(values.shape[1]):
            out[i, j, 0], out[i, j, 1], out[i, j, 2] = _compute_memberships(
                values[i, j], centers[0, j], centers[1, j], centers[2, j]
            )


@compile_kernel
def _fill_levels(values: np.ndarray, centers: np.ndarray, out: np.ndarray) -> None:
    for i in range(values.shape[0]):
        for j in range(values.shape[1]):
            low, medium, high = _compute_memberships(
                values[i, j], centers[0, j], centers[1, j], centers[2, j]
            )
            out[i, j] = np.nan if np.isnan(medium) else 1.0 - (low > medium) + (high > medium)
