"""Sigmoid scaling: the membership of a value in "highly expressed"."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._simd.elementary import exp
from .._simd.jit import compile_inline, compile_lean_kernel
from .._table import INTERVAL, Table
from .moments import MIN_VARIATION

_IQR_PER_SD = 1.349
_MAX_EXPONENT = 700.0


class Sigmoid(NamedTuple):
    """Median and scale of each feature. The scale is NaN for a constant or a category."""

    medians: np.ndarray
    scales: np.ndarray


def normalize_weights(weights: np.ndarray) -> np.ndarray:
    """Convert weights that sum to less than 2, which are shares, to frequencies."""
    return weights if weights.sum() >= 2 else weights / weights.max()


def fit_sigmoid(values: np.ndarray, weights: np.ndarray) -> Sigmoid:
    """Estimate the scaling of each row of ``values`` (features x samples), ignoring NaN.

    The quartiles are the linear ones of the sample in which row i occurs ``weights[i]`` times.
    """
    sigmoid = Sigmoid(*np.full((2, len(values)), np.nan))
    if (weights == 1).all():
        _fill_unweighted(np.ascontiguousarray(np.sort(values, axis=1)), sigmoid)
    else:
        order = np.argsort(values, axis=1)
        ordered = np.ascontiguousarray(np.take_along_axis(values, order, axis=1), float)
        _fill_weighted(ordered, np.ascontiguousarray(normalize_weights(weights)[order]), sigmoid)
    return sigmoid


def fit_table_sigmoid(table: Table, weights: np.ndarray) -> Sigmoid:
    """Estimate the scaling of each feature of ``table``; an interval counts by its midpoint."""
    if table.rows is not None:  # Merging repeated rows usually leaves the faster unit weights.
        weights = np.bincount(table.rows, weights)
        rows = np.flatnonzero(weights)
        table, weights = replace(table, rows=rows), weights[rows]
    medians, scales = fit_sigmoid(np.ascontiguousarray(table.compute_midpoints().T), weights)
    if len(intervals := table.schema.find_features(INTERVAL)):
        # Intervals around one midpoint can still differ in width.
        lower, upper = map(table.copy_columns, table.schema.get_bound_columns(intervals))
        flat = np.isnan(scales[intervals])
        widths = np.ascontiguousarray((upper - lower).T[flat])
        scales[intervals[flat]] = np.add(*fit_sigmoid(widths, weights))
    scales[list(table.schema.levels)] = np.nan
    return Sigmoid(medians, scales)


def scale_table(table: Table, sigmoid: Sigmoid) -> Table:
    """Apply ``sigmoid`` to the numbers and to both bounds of the intervals of ``table``."""
    schema = table.schema
    if schema.n_columns != len(schema):
        sigmoid = Sigmoid(*(part[schema.column_features] for part in sigmoid))
    scaled = np.empty(table.shape, order="F")
    # Copies are writable and contiguous, so that the kernel compiles once.
    _fill_rows(
        np.array(table.values.T, float, order="C"), Sigmoid(*map(np.array, sigmoid)), scaled.T
    )
    if schema.n_columns != len(schema):
        # Rounding must not invert an interval of nearly zero width.
        scaled[:, schema.second] = np.maximum(scaled[:, schema.first], scaled[:, schema.second])
    if schema.levels:
        categories = schema.first[list(schema.levels)]
        scaled[:, categories] = table.values[:, categories]
    return table.with_values(scaled)


@compile_inline
def _count_observed(row: np.ndarray) -> int:
    count = len(row)
    while count and row[count - 1] != row[count - 1]:  # NaN sorts last.
        count -= 1
    return count


@compile_inline
def _compute_scale(iqr: float, mean_deviation: float) -> float:
    varies = mean_deviation > MIN_VARIATION
    return max(iqr / _IQR_PER_SD, mean_deviation / 2) if varies else np.nan


@compile_inline
def _interpolate_row(row: np.ndarray, position: float) -> float:
    index = int(position)
    below = np.float64(row[index])
    return below + (position - index) * (row[index + 1] - below) if position > index else below


@compile_lean_kernel
def _fill_unweighted(ordered: np.ndarray, out: Sigmoid) -> None:
    """Write the median and the scale of each sorted row that has a value."""
    for feature in range(len(ordered)):
        row = ordered[feature]
        last = _count_observed(row) - 1
        if last < 0:
            continue
        deviation = 0.0
        for i in range((last + 1) // 2):  # The median cancels between the two halves.
            deviation += np.float64(row[last - i]) - row[i]
        iqr = _interpolate_row(row, 0.75 * last) - _interpolate_row(row, 0.25 * last)
        out.medians[feature] = _interpolate_row(row, 0.5 * last)
        out.scales[feature] = _compute_scale(iqr, deviation / (last + 1))


@compile_inline
def _compute_weighted_quantile(
    row: np.ndarray, weights: np.ndarray, total: float, level: float
) -> float:
    """Average the sorted ``row`` over a window of weight 1, which interpolates linearly."""
    width = min(total, 1.0)
    start, cumulative, mean, base = level * (total - width), 0.0, 0.0, np.nan
    for i in range(len(row)):
        overlap = min(cumulative + weights[i], start + width) - max(cumulative, start)
        if overlap > 0:
            base = base if base == base else row[i]  # Equal values then average exactly.
            mean += overlap * (row[i] - base) / width
        cumulative += weights[i]
    return base + mean


@compile_lean_kernel
def _fill_weighted(ordered: np.ndarray, all_weights: np.ndarray, out: Sigmoid) -> None:
    """Write the result of `_fill_unweighted` under frequency weights."""
    for feature in range(len(ordered)):
        row, weights = ordered[feature][: _count_observed(ordered[feature])], all_weights[feature]
        total = deviation = 0.0
        for i in range(len(row)):
            total += weights[i]
        median = _compute_weighted_quantile(row, weights, total, 0.5)
        for i in range(len(row)):
            deviation += weights[i] * abs(row[i] - median)
        iqr = _compute_weighted_quantile(row, weights, total, 0.75)
        iqr -= _compute_weighted_quantile(row, weights, total, 0.25)
        out.medians[feature], out.scales[feature] = median, _compute_scale(iqr, deviation / total)


@compile_inline
def fill_sigmoid(values: np.ndarray, median: float, scale: float, out: np.ndarray) -> None:
    """Write the sigmoid of one feature's ``values`` to the start of ``out``."""
    slope = 1 / scale
    for i in range(len(values)):
        exponent = (median - values[i]) * slope
        out[i] = 1 / (1 + exp(_MAX_EXPONENT if exponent > _MAX_EXPONENT else exponent))


@compile_lean_kernel
def _fill_rows(values: np.ndarray, sigmoid: Sigmoid, out: np.ndarray) -> None:
    for feature in range(len(values)):
        fill_sigmoid(
            values[feature], sigmoid.medians[feature], sigmoid.scales[feature], out[feature]
        )
