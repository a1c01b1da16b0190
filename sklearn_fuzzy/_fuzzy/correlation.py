"""Screen features by their correlation with the outcome, for several folds in one pass."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._parallel import run_blocks
from .._simd.jit import compile_inline, compile_lean_kernel
from .._simd.lanes import (
    WIDTH,
    Lanes,
    any_lane,
    broadcast_scalar,
    load_lanes,
    select_lanes,
    store_lanes,
)
from .._simd.tiles import (
    StridedMatrix,
    allocate_aligned,
    fill_offsets,
    load_at_offsets,
    prefetch_block,
    view_as_strided,
)
from .._table import Table
from .discriminant import Response
from .moments import MAX_MAGNITUDE

_MIN_ELEMENTS_PER_THREAD = 500_000
# A sum of squares that cancels to this share of itself belongs to a constant feature.
_CANCELLATION = 1e-13
_SUSPECT_SQUARE = MAX_MAGNITUDE**2 / 4


class _Cells(NamedTuple):
    """Groups of rows that count alike in every fold, such as one class of one test fold.

    Cell c holds ``rows[bounds[c]:bounds[c + 1]]``. ``weights`` is folds x cells. The rows
    ``starts[f]:starts[f + 1]`` of ``coefficients`` are the centered classes of fold f.
    """

    rows: np.ndarray
    bounds: np.ndarray
    weights: np.ndarray
    coefficients: np.ndarray
    starts: np.ndarray


def compute_association(
    table: Table, folds: Sequence[tuple[np.ndarray, Response]], n_jobs: int | None = None
) -> list[np.ndarray]:
    """Compute, up to a factor, the squared correlation of each column with each class.

    ``folds`` pairs training rows with their response. The result has one array of shape
    (n_classes, n_columns) for each fold, with a single row for two classes. A missing value
    counts as the column's mean, and a constant column gets -1. Invalid values are refused as in
    `Table.check_magnitude`.
    """
    cells, column_count = _group_rows(table, folds), table.shape[1]
    out = np.empty((cells.starts[-1], -(-column_count // WIDTH) * WIDTH))
    source, columns = view_as_strided(table.source), np.arange(column_count)

    def fill_blocks(start: int, stop: int) -> bool:
        offsets = np.empty(WIDTH, dtype=np.intp)
        sums = allocate_aligned((3, cells.weights.shape[1], WIDTH))
        return _fill_association(source, columns, cells, start, stop, offsets, sums, out)

    min_blocks = _MIN_ELEMENTS_PER_THREAD // (len(table) * WIDTH)
    if not all(run_blocks(fill_blocks, out.shape[1] // WIDTH, n_jobs, min_blocks)):
        table.check_magnitude(MAX_MAGNITUDE)
    return [out[cells.starts[f] : cells.starts[f + 1], :column_count] for f in range(len(folds))]


def _group_rows(table: Table, folds: Sequence[tuple[np.ndarray, Response]]) -> _Cells:
    weights, coefficients, starts = [], [], [0]
    for rows, response in folds:
        design = response.design[-1:] if len(response.design) == 2 else response.design
        centered = design - (design @ response.weights / response.weights.sum())[:, None]
        weights.append(np.bincount(rows, response.weights, len(table)))
        coefficients += [np.bincount(rows, row, len(table)) for row in centered * response.weights]
        starts.append(len(coefficients))
    keys = np.array(weights + coefficients)
    order = np.lexsort(keys)
    keys = keys[:, order]
    changes = np.flatnonzero((keys[:, 1:] != keys[:, :-1]).any(axis=0)) + 1
    bounds = np.concatenate([[0], changes, [len(table)]])
    keys, fold_count = keys.take(bounds[:-1], axis=1), len(folds)
    sorted_rows = table.source_rows[order]
    return _Cells(sorted_rows, bounds, keys[:fold_count], keys[fold_count:], np.array(starts))


@compile_inline
def _sum_cells(
    source: StridedMatrix, cells: _Cells, offsets: np.ndarray, spacing: int, sums: np.ndarray
) -> tuple[bool, bool]:
    """Store each cell's count, sum and sum of squares, around the column's first value.

    Returns whether any value is missing, and whether any may be too large or infinite.
    """
    buffer, row_stride, column_stride = source
    rows, bounds = cells.rows, cells.bounds
    origin = broadcast_scalar(np.nan)
    for row in rows:
        value = load_at_offsets(buffer, row * row_stride, offsets, spacing)
        origin = select_lanes(origin == origin, origin, value)
        if not any_lane(select_lanes(origin == origin, 0.0, 1.0) > 0.0):
            break
    all_counts, all_squares = (
        broadcast_scalar(0.0),
        select_lanes(origin == origin, origin * origin, 0.0),
    )
    plane = sums.size // 3
    for cell in range(len(bounds) - 1):
        count, total, squares = broadcast_scalar(0.0), broadcast_scalar(0.0), broadcast_scalar(0.0)
        for i in range(bounds[cell], bounds[cell + 1]):
            if column_stride == 1:
                prefetch_block(buffer, offsets[0] + rows[i] * row_stride + 2 * WIDTH, 1)
            else:  # In column-major order the next block is contiguous.
                prefetch_block(buffer, offsets[0] + (column_stride + i) * WIDTH, 1)
            x = load_at_offsets(buffer, rows[i] * row_stride, offsets, spacing) - origin
            count = select_lanes(x == x, count + 1.0, count)
            x = select_lanes(x == x, x, 0.0)
            total += x
            squares += x * x
        store_lanes(sums, cell * WIDTH, count)
        store_lanes(sums, plane + cell * WIDTH, total)
        store_lanes(sums, 2 * plane + cell * WIDTH, squares)
        all_counts += count
        all_squares += squares
    # A column without any value needs no correction for missing values.
    has_missing = any_lane(select_lanes(all_counts > 0.0, all_counts, np.inf) < len(rows))
    return has_missing, any_lane(all_squares > _SUSPECT_SQUARE)


@compile_inline
def _combine_cells(sums: np.ndarray, coefficients: np.ndarray) -> Lanes:
    total = broadcast_scalar(0.0)
    for cell in range(len(coefficients)):
        total += coefficients[cell] * load_lanes(sums, cell * WIDTH)
    return total


@compile_lean_kernel
def _fill_association(
    source: StridedMatrix,
    columns: np.ndarray,
    cells: _Cells,
    first_block: int,
    last_block: int,
    offsets: np.ndarray,
    sums: np.ndarray,
    out: np.ndarray,
) -> bool:
    """Read each block of columns once, and derive every fold from the sums of its cells."""
    _, _, weights, coefficients, starts = cells
    counts, totals, all_squares, valid = sums[0], sums[1], sums[2], True
    for column in range(first_block * WIDTH, last_block * WIDTH, WIDTH):
        spacing = fill_offsets(columns, column, source.column_stride, offsets)
        has_missing, is_suspect = _sum_cells(source, cells, offsets, spacing, sums)
        valid &= not is_suspect
        for fold in range(len(weights)):
            count, total, squares, product = (
                broadcast_scalar(0.0),
                broadcast_scalar(0.0),
                broadcast_scalar(0.0),
                broadcast_scalar(0.0),
            )
            for cell in range(len(totals)):
                weight, cell_total = weights[fold, cell], load_lanes(totals, cell * WIDTH)
                count += weight * load_lanes(counts, cell * WIDTH)
                total += weight * cell_total
                squares += weight * load_lanes(all_squares, cell * WIDTH)
                product += coefficients[starts[fold], cell] * cell_total
            mean = total / count
            variation = squares - mean * total
            for row in range(starts[fold], starts[fold + 1]):
                if row > starts[fold]:
                    product = _combine_cells(totals, coefficients[row])
                if has_missing:  # The coefficients sum to 0 only over all the samples.
                    product -= mean * _combine_cells(counts, coefficients[row])
                association = product / variation * product
                varies = variation > _CANCELLATION * squares
                store_lanes(
                    out, row * out.shape[1] + column, select_lanes(varies, association, -1.0)
                )
    return valid
