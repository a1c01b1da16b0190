"""Class effects and residual correlations, the inputs of a shrunk linear discriminant."""

from typing import Any, NamedTuple

import numpy as np

from .._parameters import check_number
from .._simd.jit import compile_inline, compile_kernel
from .._simd.lanes import WIDTH
from .._table.labels import Labels
from .residuals import combine_rows, multiply_rows, multiply_vectors, solve_shrunk
from .sigmoid import Sigmoid, fill_sigmoid, normalize_weights

# A smaller residual SD is rounding error: the feature separates the classes perfectly.
_MIN_RESIDUAL_SD = 1e-6
# Keeps a correlation matrix of duplicate features invertible.
_MIN_RIDGE = 1e-12
# Constants of the automatic shrinkage; docs/mathematics/forward-selection.md derives them.
_STRENGTH_FEATURE_COUNT = 10
_SQUARED_EFFECT_SCALE, _SQUARED_Z_SCALE = 8.0, 600.0
_MIN_SHRINKAGE, _MAX_SHRINKAGE = 0.05, 0.95
_DENOISING_SHRINKAGE, _DENOISING_THRESHOLD, _DENOISING_TOLERANCE = 0.75, 10.0, 1e-2
_SPECIFIC_SQUARED_Z_RANGE = 8.0, 24.0


class Response(NamedTuple):
    """The outcome as a linear model of a centered feature ``u``.

    The class means are ``contrasts @ u``, and the fitted values are ``means @ design``; both
    matrices are classes x samples. ``variances`` holds the sampling variance of each class mean
    for a residual SD of 1. ``weights`` are the frequencies of the samples.
    """

    design: np.ndarray
    contrasts: np.ndarray
    variances: np.ndarray
    weights: np.ndarray


class Effects(NamedTuple):
    """Centered class means over the residual SD (classes x features), and the residuals.

    ``residuals`` has one row for each feature, as `sklearn_fuzzy._fuzzy.residuals` describes.
    ``informative`` is False for a feature that is constant or has no value in some class; its
    means and residuals are 0.
    """

    means: np.ndarray
    residuals: np.ndarray
    informative: np.ndarray


def encode_classes(labels: Labels) -> Response:
    """Build the response of class labels."""
    weights = normalize_weights(labels.weights)
    design = (labels.codes == np.arange(len(labels.classes))[:, None]).astype(float)
    variances = 1 / (design @ weights)
    return Response(design, design * weights * variances[:, None], variances, weights)


def encode_membership(membership: np.ndarray, weights: np.ndarray) -> Response:
    """Build a response whose two means differ by the slope on the standardized ``membership``."""
    weights = normalize_weights(weights)
    total = weights.sum()
    centered = membership - weights @ membership / total
    sd = np.sqrt(weights @ centered**2 / total)
    design = np.outer([-1, 1], centered / sd if sd > 1e-12 else np.zeros(len(centered)))
    return Response(design, design * weights / (2 * total), np.full(2, 0.5 / total), weights)


def check_correlation_shrinkage(value: Any) -> float | None:
    """Validate the option ``correlation_shrinkage``; ``"auto"`` gives None."""
    if isinstance(value, str) and value == "auto":
        return None
    check_number('correlation_shrinkage, unless "auto",', value, low=0, high=1)
    return max(float(value), _MIN_RIDGE)


def compute_effects(
    values: np.ndarray, response: Response, sigmoid: Sigmoid | None = None, dtype: type = np.float64
) -> Effects:
    """Fit ``response`` to each row of ``values`` (features x samples), after any ``sigmoid``.

    A missing value takes the feature's mean, so that it cannot look like separation. The
    residuals are stored as ``dtype``.
    """
    class_count, sample_count = response.design.shape
    padded = np.zeros((2 * class_count + 1, -(-sample_count // WIDTH) * WIDTH))
    design, contrasts, weights = padded[:class_count], padded[class_count:-1], padded[-1]
    design[:, :sample_count], contrasts[:, :sample_count] = response.design, response.contrasts
    weights[:sample_count] = response.weights
    effects = Effects(
        np.zeros((class_count, len(values))),
        np.zeros((len(values), len(weights)), dtype),
        np.zeros(len(values), dtype=bool),
    )
    scaling = sigmoid or Sigmoid(np.empty(0), np.empty(0))
    _fill_effects(
        values, scaling, design, contrasts, weights, np.sqrt(weights), weights.sum(), effects
    )
    effects.means[:] -= effects.means.sum(axis=0) / class_count
    return effects


@compile_inline
def _fill_missing(row: np.ndarray, weights: np.ndarray, contrasts: np.ndarray) -> float:
    """Replace NaN by the mean of ``row`` and return it, or NaN if some class has no value."""
    total = count = 0.0
    for i in range(len(row)):
        if row[i] == row[i]:
            total, count = total + weights[i] * row[i], count + weights[i]
    for code in range(len(contrasts)):
        i = 0
        while i < len(row) and (contrasts[code, i] == 0 or row[i] != row[i]):
            i += 1
        if i == len(row):
            return np.nan
    for i in range(len(row)):
        row[i] = row[i] if row[i] == row[i] else total / count
    return total / count


@compile_kernel
def _fill_effects(
    values: np.ndarray,
    sigmoid: Sigmoid,
    design: np.ndarray,
    contrasts: np.ndarray,
    weights: np.ndarray,
    roots: np.ndarray,
    total: float,
    out: Effects,
) -> None:
    """Take one feature at a time through every step, while it is in the first-level cache."""
    length = len(weights)
    row, fitted, scratch = np.zeros(length), np.empty(length), np.empty(WIDTH)
    means = np.empty(len(design))
    for feature in range(len(values)):
        if len(sigmoid.medians):
            fill_sigmoid(values[feature], sigmoid.medians[feature], sigmoid.scales[feature], row)
        else:
            for i in range(values.shape[1]):
                row[i] = values[feature, i]
        center = multiply_vectors(row, weights, scratch) / total
        if np.isnan(center):
            center = _fill_missing(row[: values.shape[1]], weights, contrasts)
        if np.isnan(center):
            continue
        for i in range(length):
            row[i] -= center
        multiply_rows(contrasts, row, scratch, means)
        combine_rows(design, means, fitted)
        for i in range(length):
            row[i] = (row[i] - fitted[i]) * roots[i]
        sd = max(np.sqrt(multiply_vectors(row, row, scratch) / total), _MIN_RESIDUAL_SD)
        factor, residuals = 1 / (sd * np.sqrt(total)), out.residuals[feature]
        for i in range(length):
            residuals[i] = row[i] * factor
        for code in range(len(means)):
            out.means[code, feature] = means[code] / sd
        out.informative[feature] = True


@compile_inline
def _insert_descending(largest: np.ndarray, value: float) -> None:
    """Insert ``value`` into the descending array ``largest``, dropping the smallest."""
    for rank in range(len(largest) if value > largest[-1] else 0):
        if value > largest[rank]:
            largest[rank], value = value, largest[rank]


@compile_kernel
def choose_correlation_shrinkage(means: np.ndarray, variances: np.ndarray, count: int) -> float:
    """Choose the shrinkage from the largest effects among the first ``count`` features.

    Strong effects, or many samples, leave correlated noise that is worth cancelling. Weak
    effects are largely selection noise, which redundant features average out.
    """
    class_count = len(means)
    strengths = np.zeros(class_count * (class_count - 1) // 2)
    for first in range(class_count):
        for second in range(first):
            largest = np.zeros(min(count, _STRENGTH_FEATURE_COUNT))
            for j in range(count):
                _insert_descending(largest, (means[first, j] - means[second, j]) ** 2)
            squared_z = largest.mean() / (variances[first] + variances[second])
            strength = largest.mean() / _SQUARED_EFFECT_SCALE + (squared_z / _SQUARED_Z_SCALE) ** 2
            _insert_descending(strengths, strength)
    median = (strengths[len(strengths) // 2] + strengths[(len(strengths) - 1) // 2]) / 2
    return min(max(1 / (1 + median), _MIN_SHRINKAGE), _MAX_SHRINKAGE)


def denoise_means(effects: Effects, variances: np.ndarray) -> np.ndarray:
    """Shrink each effect toward the value that the correlated features predict for it.

    The part of an effect that is specific to its feature is kept only as far as it exceeds its
    sampling error, which counters the winner's curse of screening. If the largest specific parts
    exceed what screening finds in noise, the signal is specific and the effects are kept.
    """
    means, class_count = effects.means, len(variances)
    specific = solve_shrunk(effects.residuals, means, _DENOISING_SHRINKAGE, _DENOISING_TOLERANCE)
    specific *= _DENOISING_SHRINKAGE
    noise = variances * (1 - 2 / class_count) + variances.sum() / class_count**2
    squared_z = specific**2 / noise[:, None]
    largest = np.sort(squared_z, axis=1)[:, -_STRENGTH_FEATURE_COUNT:]
    share = np.interp(largest.sum() / largest.size, _SPECIFIC_SQUARED_Z_RANGE, (1, 0))
    return means - share * specific / (1 + squared_z / _DENOISING_THRESHOLD)
