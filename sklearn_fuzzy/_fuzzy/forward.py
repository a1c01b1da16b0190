"""Forward selection by the separation of the classes.

docs/mathematics/forward-selection.md derives the recurrences.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._simd.elementary import exp
from .._simd.jit import compile_inline, compile_kernel, compile_lean_kernel
from .._simd.lanes import WIDTH
from .._simd.tiles import StridedMatrix, view_as_strided
from .._table import CATEGORICAL, Schema, Table
from .discriminant import (
    Effects,
    Response,
    choose_correlation_shrinkage,
    compute_effects,
    denoise_means,
)
from .moments import MAX_MAGNITUDE
from .residuals import multiply_rows
from .sigmoid import fit_sigmoid

# Columns that screening keeps for each class; two classes share theirs.
POOL_SIZE = 500
# Rarer levels get no indicator, which bounds the columns that an identifier can expand to.
_MIN_LEVEL_SHARE = 0.02
# The Bhattacharyya bound on the error between two classes is exp(-separation / 8) / 2.
_BOUND_SCALE = 8.0
_MIN_CONDITIONAL_VARIANCE = 1e-9
_RELATIVE_TIE = 1e-11
# Pools that cover more of the columns are dense enough to read in place.
_MAX_COMPACT_SHARE = 0.25


class NumericColumns(NamedTuple):
    """Table of numbers only, and the feature that each of its columns stands for."""

    table: Table
    features: np.ndarray
    max_columns_per_feature: int = 1


@dataclass(frozen=True)
class ForwardPath:
    """Result of a forward selection, over the pool of screened columns.

    ``chosen`` indexes the pool in order of selection, ``gains`` holds each step's increase in
    separation, and ``pool_features`` maps the pool to the features of the table.
    """

    chosen: np.ndarray
    gains: np.ndarray
    pool_features: np.ndarray
    effects: Effects
    correlation_shrinkage: float

    @property
    def features(self) -> np.ndarray:
        """Selected features, best first."""
        return self.pool_features[self.chosen]


def convert_to_numeric(table: Table, weights: np.ndarray) -> NumericColumns:
    """Represent each interval by its midpoint, and each category by indicators of its levels."""
    schema = table.schema
    if schema.all_numeric:
        return NumericColumns(table, np.arange(len(schema)))
    table.check_magnitude(MAX_MAGNITUDE)
    midpoints = table.compute_midpoints()
    measured = np.flatnonzero(schema.kinds != CATEGORICAL)
    blocks, features = [midpoints[:, measured] if schema.levels else midpoints], [measured]
    for feature in schema.levels:
        codes = midpoints[:, feature, None]
        counts = np.bincount(np.nan_to_num(codes[:, 0] + 1).astype(np.intp), weights, 2)[1:]
        levels = np.flatnonzero(counts >= _MIN_LEVEL_SHARE * counts.sum())
        levels = levels if len(levels) else np.array([-1])  # A constant column stands in.
        blocks.append(np.where(np.isnan(codes), np.nan, codes == levels))
        features.append(np.full(len(levels), feature))
    values = np.hstack(blocks) if schema.levels else midpoints
    numeric_schema = Schema.from_kinds(np.zeros(values.shape[1], dtype=schema.kinds.dtype))
    owners = np.concatenate(features)
    return NumericColumns(Table(values, numeric_schema), owners, np.bincount(owners).max())


def select_pool(
    association: np.ndarray, columns: NumericColumns, required: np.ndarray, size: int
) -> np.ndarray:
    """List the columns that are required, or among the best of a row of ``association``."""
    count = min(max(POOL_SIZE, size * columns.max_columns_per_feature), len(columns.features))
    # Columns that tie with the last one are kept too, whatever their order.
    limits = np.partition(association, -count, axis=1)[:, -count, None] * (1 - _RELATIVE_TIE)
    in_pool = (association >= np.maximum(limits, 0)).any(axis=0)
    if len(required):
        in_pool |= np.isin(columns.features, required)
    in_pool[0] |= not in_pool.any()
    return np.flatnonzero(in_pool)


def compact_pools(
    columns: NumericColumns, pools: list[np.ndarray]
) -> tuple[NumericColumns, list[np.ndarray]]:
    """Copy the columns of all ``pools`` to column-major order, and index the pools into the copy.

    Scattered columns of a row-major table cost a cache miss for each value, so they are read once.
    """
    table, union = columns.table, np.flatnonzero(np.bincount(np.concatenate(pools)))
    if table.source.flags.f_contiguous or len(union) > _MAX_COMPACT_SHARE * table.shape[1]:
        return columns, pools
    table = Table(_gather_columns(table, union).T, Schema.from_kinds(table.schema.kinds[union]))
    compact = columns._replace(table=table, features=columns.features[union])
    return compact, [union.searchsorted(pool) for pool in pools]


def select_forward(
    columns: NumericColumns,
    pool: np.ndarray,
    response: Response,
    required: np.ndarray,
    size: int,
    correlation_shrinkage: float | None,
) -> ForwardPath:
    """Select up to ``size`` features from the ``pool`` of columns, starting with ``required``.

    With ``correlation_shrinkage=None`` the shrinkage is estimated and the effects are denoised.
    """
    values = _gather_columns(columns.table, pool)
    sigmoid = fit_sigmoid(values, response.weights)
    # In float32 the pool of a typical cohort fits in the second-level cache.
    dtype = np.float32 if correlation_shrinkage is None else np.float64
    effects = compute_effects(values, response, sigmoid, dtype)
    features = columns.features[pool]
    if not effects.informative.all():
        kept = effects.informative | np.isin(features, required)
        kept[0] |= not kept.any()  # A selection is never empty.
        means, features = effects.means.compress(kept, axis=1), features[kept]
        effects = Effects(means, effects.residuals[kept], effects.informative[kept])
    means, variances = effects.means, response.variances
    if correlation_shrinkage is None:
        correlation_shrinkage = choose_correlation_shrinkage(means, variances, len(features))
        means = denoise_means(effects, variances)
    differences = np.concatenate([means[code] - means[:code] for code in range(1, len(means))])
    inputs = effects.residuals, differences, correlation_shrinkage, features, required
    chosen, separations = _run_greedy(*inputs, min(size, len(features)))
    # A soft minimum over the pairs; for two classes it is the separation itself.
    smallest = separations.min(axis=1)
    bounds = np.exp((smallest[:, None] - separations) / _BOUND_SCALE).mean(axis=1)
    gains = np.diff(smallest - _BOUND_SCALE * np.log(bounds))
    return ForwardPath(chosen, gains, features, effects, correlation_shrinkage)


def find_substitutes(path: ForwardPath, response: Response) -> np.ndarray:
    """Give each selected feature the most correlated unselected one, or -1 if none is left.

    No feature is the substitute of two, and the earlier selected feature chooses first.
    """
    means, residuals, _ = path.effects
    # The covariance over all samples is that within the classes plus that between them.
    shares = response.weights / response.weights.sum()
    design = response.design - (response.design @ shares)[:, None]
    between = ((design * shares) @ design.T) @ means
    covariances = residuals[path.chosen] @ residuals.T + means[:, path.chosen].T @ between
    similarity = np.abs(covariances) / np.sqrt(1 + (means * between).sum(axis=0))
    available = ~np.isin(path.pool_features, path.features)
    substitutes = np.full(len(path.chosen), -1)
    for step, row in enumerate(similarity):
        best = (row * available).argmax()
        if available[best] and row[best] > 0:
            substitutes[step] = path.pool_features[best]
            available &= path.pool_features != substitutes[step]
    return substitutes


def _gather_columns(table: Table, columns: np.ndarray) -> np.ndarray:
    """Copy some columns of ``table`` to an array of shape (n_columns, n_samples)."""
    out = np.empty((len(columns), len(table)), table.source.dtype)
    _fill_transposed(view_as_strided(table.source), np.array(table.source_rows), columns, out)
    return out


@compile_lean_kernel
def _fill_transposed(
    source: StridedMatrix, rows: np.ndarray, columns: np.ndarray, out: np.ndarray
) -> None:
    buffer, row_stride, column_stride = source
    # A row-major source is read a few rows at a time, so that their cache lines are reused.
    step = len(rows) if row_stride < column_stride else WIDTH
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        for j in range(len(columns)):
            column, target = buffer[columns[j] * column_stride :], out[j, start:]
            for i in range(len(block)):
                target[i] = column[np.uintp(block[i] * row_stride)]


@compile_kernel
def _run_greedy(
    residuals: np.ndarray,
    differences: np.ndarray,
    shrinkage: float,
    features: np.ndarray,
    required: np.ndarray,
    size: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Add one column a step, with one more column of the Cholesky factor of the correlations.

    ``differences`` (class pairs x columns) and ``variances`` are kept conditional on the chosen
    columns. ``differences`` is overwritten. Returns the chosen columns, and each pair's
    separation before the first step and after each.
    """
    pair_count, column_count = differences.shape
    factor, variances = np.empty((size, column_count)), np.ones(column_count)
    separations, losses = np.zeros((size + 1, pair_count)), np.empty(column_count)
    chosen = np.empty(size, dtype=np.intp)
    available = np.ones(column_count, dtype=np.bool_)
    for step in range(size):
        _fill_losses(differences, variances, separations[step], losses)
        only = required[step] if step < len(required) else -1
        best = _find_minimum(losses, available, features, only)
        if best < 0:
            size = step
            break
        chosen[step] = best
        sd, column, feature = np.sqrt(variances[best]), factor[step], features[best]
        _fill_factor_column(residuals, factor, step, best, shrinkage, sd)
        for j in range(column_count):
            variances[j] = max(variances[j] - column[j] ** 2, _MIN_CONDITIONAL_VARIANCE)
            available[j] &= features[j] != feature
        for pair in range(pair_count):
            whitened, row = differences[pair, best] / sd, differences[pair]
            separations[step + 1, pair] = separations[step, pair] + whitened**2
            for j in range(column_count):
                row[j] -= whitened * column[j]
    return chosen[:size], separations[: size + 1]


@compile_inline
def _fill_factor_column(
    residuals: np.ndarray, factor: np.ndarray, step: int, best: int, shrinkage: float, sd: float
) -> None:
    """Write to ``factor[step]`` each column's conditional covariance with ``best``, over ``sd``."""
    column = factor[step]
    vector = np.empty(residuals.shape[1])
    for i in range(len(vector)):
        vector[i] = residuals[best, i]
    multiply_rows(residuals, vector, np.empty(WIDTH), column)
    for j in range(len(column)):
        column[j] *= (1 - shrinkage) / sd
    for earlier in range(step):
        row, coefficient = factor[earlier], factor[earlier, best] / sd
        for j in range(len(column)):
            column[j] -= coefficient * row[j]


@compile_inline
def _fill_losses(
    differences: np.ndarray, variances: np.ndarray, separations: np.ndarray, losses: np.ndarray
) -> None:
    """Order the columns by the error bound that each would leave; lower is better."""
    if len(differences) == 1:
        for j in range(len(losses)):
            losses[j] = -(differences[0, j] ** 2) / variances[j]
        return
    rates, smallest = np.empty(len(losses)), np.inf
    for j in range(len(losses)):
        losses[j], rates[j] = 0.0, -1 / (_BOUND_SCALE * variances[j])
    for separation in separations:
        smallest = min(smallest, separation)
    for pair in range(len(differences)):
        row, offset = differences[pair], (smallest - separations[pair]) / _BOUND_SCALE
        for j in range(len(losses)):
            losses[j] += exp(offset + row[j] ** 2 * rates[j])


@compile_inline
def _find_minimum(
    losses: np.ndarray, available: np.ndarray, features: np.ndarray, only: int
) -> int:
    """Find the available column of least loss, or -1; the earlier wins a tie within rounding.

    Unless ``only`` is -1, the column must belong to that feature.
    """
    best, limit = -1, np.inf
    for j in range(len(losses)):
        if losses[j] < limit and available[j] and (only < 0 or features[j] == only):
            best, limit = j, losses[j] - _RELATIVE_TIE * abs(losses[j])
    return best
