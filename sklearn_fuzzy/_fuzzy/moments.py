"""Weighted counts, means, sums of squares and extremes of each class, in the data's units.

Moments have the shape (n_blocks, n_bounds, n_classes, N_STATISTICS, WIDTH). Further samples
update them exactly, so tall tables stream and ``partial_fit`` equals ``fit``.
"""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from .._simd.jit import compile_inline, compile_lean_kernel
from .._simd.lanes import (
    WIDTH,
    Lanes,
    any_lane,
    broadcast_scalar,
    clip_above,
    clip_below,
    load_lanes,
    select_lanes,
    store_lanes,
)
from .._simd.tiles import TILE_ROWS, StridedMatrix, fill_offsets, load_at_offsets

COUNT, MEAN, SUM_OF_SQUARES, MINIMUM, MAXIMUM = range(5)
N_STATISTICS = 5
# Limit on training values, beyond which a sum of squares can overflow.
MAX_MAGNITUDE = 1e150
_MAX_SQUARE = MAX_MAGNITUDE**2
# Estimated read counts contain values near the underflow limit. A feature is constant if its
# range is too small to square or, where it is scaled first, to divide by.
MIN_VARIATION, MIN_SPAN = 1e-150, 1e-300


class SortedSamples(NamedTuple):
    """Training samples of positive weight, sorted by class.

    ``rows`` indexes the source matrix. Each row of ``runs`` holds the class code, start and
    stop of consecutive samples of one class that fit in a tile.
    """

    rows: np.ndarray
    codes: np.ndarray
    weights: np.ndarray
    runs: np.ndarray


def sort_samples_by_class(
    rows: np.ndarray, codes: np.ndarray, weights: np.ndarray
) -> SortedSamples:
    """Drop the samples of weight 0 and sort the others stably by class code."""
    kept = weights.nonzero()[0]
    sizes = np.bincount(codes[kept]).tolist()
    # Narrow integers get NumPy's radix sort.
    order = kept[codes[kept].astype(np.min_scalar_type(len(sizes))).argsort(kind="stable")]
    runs = [
        (code, start, min(start + TILE_ROWS, stop))
        for code, (size, stop) in enumerate(zip(sizes, accumulate(sizes), strict=True))
        for start in range(stop - size, stop, TILE_ROWS)
    ]
    run_table = np.array(runs, dtype=np.intp).reshape(-1, 3)
    return SortedSamples(rows[order], codes[order], weights[order], run_table)


@compile_inline
def load_statistic(moments: np.ndarray, bound: int, code: int, statistic: int) -> Lanes:
    """Load one statistic of one class from the moments of a block."""
    return load_lanes(
        moments, ((bound * moments.shape[1] + code) * N_STATISTICS + statistic) * WIDTH
    )


def allocate_moments(n_features: int, n_bounds: int, n_classes: int) -> np.ndarray:
    """Create the moments of zero samples."""
    moments = np.zeros((-(-n_features // WIDTH), n_bounds, n_classes, N_STATISTICS, WIDTH))
    moments[..., MINIMUM, :], moments[..., MAXIMUM, :] = np.inf, -np.inf
    return moments


@compile_inline
def _sum_observed(
    tile: np.ndarray, start: int, stride: int, weights: np.ndarray
) -> tuple[Lanes, Lanes]:
    """Sum the weights and the weighted values, skipping NaN."""
    count, total = broadcast_scalar(0.0), broadcast_scalar(0.0)
    for i in range(len(weights)):
        x = load_lanes(tile, start + i * stride)
        count += select_lanes(x == x, weights[i], 0.0)
        total += weights[i] * select_lanes(x == x, x, 0.0)
    return count, total


@compile_inline
def _sum_squares(
    tile: np.ndarray, start: int, stride: int, weights: np.ndarray, mean: Lanes, skip_nan: bool
) -> Lanes:
    squares = broadcast_scalar(0.0)
    for i in range(len(weights)):
        deviation = load_lanes(tile, start + i * stride) - mean
        if skip_nan:
            deviation = select_lanes(deviation == deviation, deviation, 0.0)
        squares += weights[i] * deviation * deviation
    return squares


@compile_inline
def _add_run(
    tile: np.ndarray, top: int, weights: np.ndarray, bound: int, code: int, moments: np.ndarray
) -> bool:
    """Add the tile's rows from ``top`` to the moments of a class; return whether all are valid."""
    stride = tile.shape[1] * WIDTH
    start = top * stride + bound * WIDTH
    # Three accumulators fill 12 of AVX2's 16 registers, so NaN is handled in a separate pass.
    total_weight, total = 0.0, broadcast_scalar(0.0)
    minimum = load_statistic(moments, bound, code, MINIMUM)
    maximum = load_statistic(moments, bound, code, MAXIMUM)
    for i in range(len(weights)):
        x = load_lanes(tile, start + i * stride)
        total_weight += weights[i]
        total += weights[i] * x
        minimum, maximum = clip_above(minimum, x), clip_below(maximum, x)
    if any_lane(select_lanes(total == total, 0.0, 1.0) > 0.0):
        count, total = _sum_observed(tile, start, stride, weights)
        mean = select_lanes(count > 0.0, total / count, 0.0)
        squares = _sum_squares(tile, start, stride, weights, mean, True)
    else:
        count, mean = broadcast_scalar(total_weight), total / total_weight
        squares = _sum_squares(tile, start, stride, weights, mean, False)
    # Chan's update merges the run with the earlier samples.
    old_count = load_statistic(moments, bound, code, COUNT)
    old_mean = load_statistic(moments, bound, code, MEAN)
    fraction = select_lanes(count > 0.0, count / (count + old_count), 0.0)
    shift = mean - old_mean
    squares += (
        load_statistic(moments, bound, code, SUM_OF_SQUARES) + shift * fraction * old_count * shift
    )
    offset = (bound * moments.shape[1] + code) * N_STATISTICS * WIDTH
    store_lanes(moments, offset + COUNT * WIDTH, count + old_count)
    store_lanes(moments, offset + MEAN * WIDTH, old_mean + shift * fraction)
    store_lanes(moments, offset + SUM_OF_SQUARES * WIDTH, squares)
    store_lanes(moments, offset + MINIMUM * WIDTH, minimum)
    store_lanes(moments, offset + MAXIMUM * WIDTH, maximum)
    return not any_lane(clip_below(maximum, 0.0 - minimum) > MAX_MAGNITUDE)


@compile_lean_kernel
def fill_tile(
    source: StridedMatrix,
    rows: np.ndarray,
    columns: np.ndarray,
    block: int,
    offsets: np.ndarray,
    tile: np.ndarray,
) -> bool:
    """Copy a block of ``columns``, of shape (n_bounds, n_features), into ``tile``.

    An interval with one missing bound becomes missing. Return whether all intervals are valid.
    """
    buffer, row_stride, column_stride = source
    lower_offsets, upper_offsets = offsets[0], offsets[1]
    lower_spacing = fill_offsets(columns[0], block, column_stride, lower_offsets)
    if len(columns) == 1:
        for i in range(len(rows)):
            x = load_at_offsets(buffer, rows[i] * row_stride, lower_offsets, lower_spacing)
            store_lanes(tile, i * WIDTH, x)
        return True
    invalid = broadcast_scalar(0.0)
    upper_spacing = fill_offsets(columns[1], block, column_stride, upper_offsets)
    for i in range(len(rows)):
        lower = load_at_offsets(buffer, rows[i] * row_stride, lower_offsets, lower_spacing)
        upper = load_at_offsets(buffer, rows[i] * row_stride, upper_offsets, upper_spacing)
        invalid = select_lanes(
            lower * lower > _MAX_SQUARE, 1.0, select_lanes(lower > upper, 1.0, invalid)
        )
        invalid = select_lanes(upper * upper > _MAX_SQUARE, 1.0, invalid)
        store_lanes(tile, 2 * i * WIDTH, select_lanes(upper == upper, lower, upper))
        store_lanes(tile, (2 * i + 1) * WIDTH, select_lanes(lower == lower, upper, lower))
    return not any_lane(invalid > 0.0)


@compile_lean_kernel
def accumulate_block_moments(
    source: StridedMatrix,
    samples: SortedSamples,
    columns: np.ndarray,
    block: int,
    offsets: np.ndarray,
    tile: np.ndarray,
    out: np.ndarray,
    is_loaded: bool,
) -> bool:
    """Add ``samples`` to the moments of one block; return whether its values are valid.

    If all the samples fit in ``tile``, it holds them afterwards.
    """
    rows, _, weights, runs = samples
    fits_in_tile = len(rows) <= len(tile)
    valid = True
    for run in range(len(runs)):
        code, start, stop = runs[run, 0], runs[run, 1], runs[run, 2]
        top = start if fits_in_tile else 0
        if not is_loaded:
            valid &= fill_tile(source, rows[start:stop], columns, block, offsets, tile[top:])
        for bound in range(len(columns)):
            valid &= _add_run(tile, top, weights[start:stop], bound, code, out)
    return valid


@compile_lean_kernel
def accumulate_moments(
    source: StridedMatrix,
    samples: SortedSamples,
    columns: np.ndarray,
    offsets: np.ndarray,
    tile: np.ndarray,
    out: np.ndarray,
) -> bool:
    """Run `accumulate_block_moments` on every block."""
    valid = True
    for block in range(len(out)):
        valid &= accumulate_block_moments(
            source, samples, columns, block * WIDTH, offsets, tile, out[block], False
        )
    return valid
