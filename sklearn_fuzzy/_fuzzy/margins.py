"""Membership margins of features, and the weights and ranking derived from them."""

import math
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from .._parallel import run_blocks
from .._simd.elementary import exp2_flushed
from .._simd.jit import compile_inline, compile_lean_kernel
from .._simd.lanes import (
    WIDTH,
    Lanes,
    broadcast_scalar,
    clip_below,
    load_lanes,
    select_lanes,
    store_lanes,
)
from .._simd.tiles import (
    StridedMatrix,
    allocate_aligned,
    allocate_tile,
    fill_offsets,
    load_at_offsets,
    prefetch_block,
    view_as_strided,
)
from .._table import INTERVAL, NUMERIC, Table
from .._table.labels import Labels
from .memberships import (
    GAUSSIAN,
    SIMILARITY,
    Membership,
    compute_coefficients,
    compute_feature_range,
    compute_log_membership,
    compute_prototype,
    compute_similarity,
)
from .moments import (
    MAX_MAGNITUDE,
    SortedSamples,
    accumulate_block_moments,
    allocate_moments,
    fill_tile,
    sort_samples_by_class,
)
from .summary import compute_level_frequencies, count_levels, get_level_features

_MIN_CELLS_PER_THREAD = 200_000
# Below this fraction of the summed sample weight, a margin is rounding error.
_MARGIN_TOLERANCE = 1e-13
_LOG2_E = 1 / math.log(2)


class _Workspace(NamedTuple):
    """Scratch arrays of one thread; ``coefficients`` has the shape (n_classes, 2, WIDTH)."""

    offsets: np.ndarray
    tile: np.ndarray
    initial_moments: np.ndarray
    moments: np.ndarray
    coefficients: np.ndarray


def _allocate_workspace(n_rows: int, n_bounds: int, n_classes: int) -> _Workspace:
    initial_moments, moments = allocate_moments(2 * WIDTH, n_bounds, n_classes)
    offsets, tile = np.empty((2, WIDTH), dtype=np.intp), allocate_tile(n_rows, n_bounds)
    coefficients = allocate_aligned((n_classes, 2, WIDTH))
    return _Workspace(offsets, tile, initial_moments, moments, coefficients)


def compute_feature_margins(
    table: Table,
    labels: Labels,
    membership: Membership,
    *,
    balanced: bool = True,
    nearest: bool = False,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Compute the margin of each feature, raising as `Table.check_magnitude` does."""
    schema, sizes = table.schema, labels.class_sizes
    class_weights = 1 / sizes if balanced else np.ones(len(sizes))
    samples = sort_samples_by_class(table.source_rows, labels.codes, labels.weights)
    margins = np.zeros(len(schema))

    def fill_range(features: np.ndarray, form: int, n_bounds: int, start: int, stop: int) -> None:
        features = features[start:stop]
        columns = schema.get_bound_columns(features)
        out = np.empty(len(features) + WIDTH)
        workspace = _allocate_workspace(len(samples.rows), n_bounds, len(sizes))
        inputs = view_as_strided(table.source), samples, columns, class_weights, nearest
        kernel = _build_margin_kernel(form, n_bounds, len(sizes) == 2)
        if not kernel(*inputs, membership.shrinkage, workspace, out):
            table.check_magnitude(MAX_MAGNITUDE)
        margins[features] = out[: len(features)]

    for kind, form, n_bounds in ((NUMERIC, membership.form, 1), (INTERVAL, SIMILARITY, 2)):
        if len(features := schema.find_features(kind)):
            work = partial(fill_range, features, form, n_bounds)
            run_blocks(work, len(features), n_jobs, _MIN_CELLS_PER_THREAD // len(table))
    if schema.levels:
        counts = count_levels(table, samples, len(sizes))
        by_level = compute_class_margins(compute_level_frequencies(counts, schema, counts), nearest)
        weighted = np.nansum(by_level * counts * class_weights[:, None], axis=0)
        margins += np.bincount(get_level_features(schema), weighted, len(schema))
    margins[np.abs(margins) < _MARGIN_TOLERANCE * (class_weights @ sizes)] = 0.0
    return margins


def compute_margin_weights(margins: np.ndarray) -> np.ndarray:
    """Scale the positive part of ``margins`` to unit norm; return zeros if there is none."""
    positive = np.maximum(margins, 0.0)
    norm = np.sqrt(np.square(positive).sum())
    return positive / norm if norm else positive


def select_top_features(scores: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the ``count`` largest scores, best first; ties keep index order."""
    losses = -scores
    if count >= len(scores):
        return np.argsort(losses, kind="stable")
    candidates = np.flatnonzero(losses <= np.partition(losses, count - 1)[count - 1])
    return candidates[np.argsort(losses[candidates], kind="stable")[:count]]


def compute_class_margins(adequacies: np.ndarray, nearest: bool) -> np.ndarray:
    """Compute the margin under each true class, from adequacies of shape (n_classes, ...)."""
    others = [np.delete(adequacies, own, axis=0) for own in range(len(adequacies))]
    return adequacies - (np.max if nearest else np.mean)(others, axis=1)


@cache
def _build_margin_kernel(form: int, n_bounds: int, binary: bool) -> Any:
    """Specialize the kernel; given a run-time ``form``, LLVM would evaluate every membership."""

    @compile_lean_kernel
    def fill_margins(
        source: StridedMatrix,
        samples: SortedSamples,
        columns: np.ndarray,
        class_weights: np.ndarray,
        nearest: bool,
        shrinkage: float,
        workspace: _Workspace,
        out: np.ndarray,
    ) -> bool:
        """Fit the prototypes of each block and sum its margins while it is in the cache."""
        rows, _, weights, runs = samples
        buffer, row_stride, column_stride = source
        offsets, tile, initial_moments, moments, coefficients = workspace
        n_rivals = 1 if binary else len(class_weights) - 1
        width, fits_in_tile, valid = n_bounds * WIDTH, len(rows) <= len(tile), True
        preloads, next_offsets = fits_in_tile and n_bounds == 1, offsets[1]
        for block in range(0, columns.shape[1], WIDTH):
            for offset in range(0, initial_moments.size, WIDTH):
                store_lanes(moments, offset, load_lanes(initial_moments, offset))
            valid &= accumulate_block_moments(
                source, samples, columns, block, offsets, tile, moments, preloads and block > 0
            )
            low, span = compute_feature_range(moments)
            _fill_coefficients(form, moments, shrinkage, low, span, coefficients)
            inverse_span, total = 1.0 / span, broadcast_scalar(0.0)
            spacing = fill_offsets(columns[0], block + WIDTH, column_stride, next_offsets)
            block_start = next_offsets[0]
            for run in range(len(runs)):
                own, start, stop = runs[run, 0], runs[run, 1], runs[run, 2]
                if not fits_in_tile:
                    fill_tile(source, rows[start:stop], columns, block, offsets, tile)
                run_total, top = broadcast_scalar(0.0), 0 if fits_in_tile else start
                for i in range(start, stop):
                    # Later blocks load from memory while this one keeps the FMA units busy.
                    if column_stride == 1:
                        ahead = rows[i] * row_stride + 2 * width
                    else:  # In column-major order the next block is contiguous.
                        ahead = (column_stride + i) * width
                    prefetch_block(buffer, block_start + ahead, n_bounds)
                    lower = load_lanes(tile, (i - top) * width)
                    upper = load_lanes(tile, (i - top + 1) * width - WIDTH)
                    if preloads:
                        x = load_at_offsets(buffer, rows[i] * row_stride, next_offsets, spacing)
                        store_lanes(tile, i * WIDTH, x)
                    if form != GAUSSIAN:
                        lower, upper = (lower - low) * inverse_span, (upper - low) * inverse_span
                    run_total += weights[i] * _compute_sample_margin(
                        form, lower, upper, coefficients, own, n_rivals, nearest
                    )
                total += class_weights[own] * run_total
            store_lanes(out, block, total)
        return valid

    return fill_margins


@compile_inline
def _fill_coefficients(
    form: int, moments: np.ndarray, shrinkage: float, low: Lanes, span: Lanes, out: np.ndarray
) -> None:
    for code in range(len(out)):
        center, extent = compute_prototype(moments, code, form, shrinkage, low, span)
        a, b = compute_coefficients(form, center, extent)
        if form == GAUSSIAN:
            # In the data's units and in base 2, which saves two multiplications for each value.
            a, b = low + a * span, b * _LOG2_E / (span * span)
        store_lanes(out, 2 * code * WIDTH, a)
        store_lanes(out, (2 * code + 1) * WIDTH, b)


@compile_inline
def _compute_sample_margin(
    form: int,
    lower: Lanes,
    upper: Lanes,
    coefficients: np.ndarray,
    own: int,
    n_rivals: int,
    nearest: bool,
) -> Lanes:
    """Subtract the rival membership from that of class ``own``; a missing value gives 0."""
    rival = _compute_membership(form, lower, upper, coefficients, 0 if own else 1)
    for other in range(1, n_rivals):
        adequacy = _compute_membership(form, lower, upper, coefficients, other + (other >= own))
        rival = clip_below(rival, adequacy) if nearest else rival + adequacy
    if n_rivals > 1 and not nearest:
        rival *= 1.0 / n_rivals
    margin = _compute_membership(form, lower, upper, coefficients, own) - rival
    return select_lanes(margin == margin, margin, 0.0) if form == SIMILARITY else margin


@compile_inline
def _compute_membership(
    form: int, lower: Lanes, upper: Lanes, coefficients: np.ndarray, code: int
) -> Lanes:
    a, b = (
        load_lanes(coefficients, 2 * code * WIDTH),
        load_lanes(coefficients, (2 * code + 1) * WIDTH),
    )
    if form == SIMILARITY:
        return compute_similarity(lower, upper, a, b)
    logarithm = compute_log_membership(form, lower, a, b)
    return exp2_flushed(logarithm if form == GAUSSIAN else logarithm * _LOG2_E)
