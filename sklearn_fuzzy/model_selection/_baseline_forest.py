"""Random forest on quantile bins, which scores the samples as it grows and stores no tree."""

from typing import NamedTuple

import numpy as np

from .._simd.jit import compile_inline, compile_lean_kernel

_BIN_COUNT = 16
_MAX_BOOTSTRAP_SIZE = 1000
_TREE_COUNT_RANGE = 150, 300
# Trees times training samples; larger cohorts need fewer trees for the same stability.
_TOTAL_DRAW_COUNT = 60_000
# Knuth's linear congruential generator, of which the upper 32 bits are used.
_MULTIPLIER, _SHIFT = np.uint64(6364136223846793005), np.uint64(32)


class _Workspace(NamedTuple):
    """Buffers that the nodes of all trees reuse."""

    candidates: np.ndarray
    histograms: np.ndarray
    sums: np.ndarray
    totals: np.ndarray
    stack: np.ndarray


def compute_forest_votes(
    columns: np.ndarray, train: np.ndarray, codes: np.ndarray, test: np.ndarray, seed: int
) -> np.ndarray:
    """Grow Breiman's forest on class-balanced bootstrap samples, and score the rows `test`.

    `columns` has shape (n_columns, n_samples), and `codes` are the classes of the rows `train`.
    Returns the vote shares, of shape (n_test, n_classes).
    """
    rng = np.random.default_rng(seed)
    subsample = rng.permutation(train)[:_MAX_BOOTSTRAP_SIZE]
    ordered = columns.take(subsample, axis=1)
    ordered.sort(axis=1)
    # The extreme edges separate the rare level of an indicator.
    ranks = np.linspace(0, len(subsample) - 2, _BIN_COUNT - 1).astype(np.intp)
    bins = np.empty(columns.shape, np.uint8)
    _assign_bins(columns, ordered, ranks, np.empty(len(ranks), np.float32), bins)

    class_count = codes.max() + 1
    tree_count = int(np.clip(_TOTAL_DRAW_COUNT // len(train), *_TREE_COUNT_RANGE))
    shape = tree_count, -(-len(subsample) // class_count)
    draws = np.hstack([rng.choice(train[codes == code], shape) for code in range(class_count)])
    sample_count, candidate_count = columns.shape[1], int(np.sqrt(len(columns)))
    row_codes, votes = np.zeros(sample_count, np.uint64), np.zeros((sample_count, class_count))
    row_codes[train] = codes
    workspace = _Workspace(
        candidates=np.empty(candidate_count, np.uint64),
        histograms=np.zeros((_BIN_COUNT, class_count, candidate_count), np.float32),
        sums=np.empty((5 + class_count, candidate_count), np.float32),
        totals=np.empty(class_count, np.float32),
        stack=np.zeros((draws.shape[1] + 1, 4), np.intp),
    )
    for drawn, tree_seed in zip(draws, rng.integers(2**31, size=tree_count), strict=True):
        weights = np.bincount(drawn, minlength=sample_count).astype(np.float32)
        rows = np.argsort(weights == 0, kind="stable").view(np.uint64)
        in_bag_count = np.count_nonzero(weights)
        _grow_tree(bins, row_codes, weights, rows, in_bag_count, tree_seed, votes, workspace)

    # Trees favor a large class, which has more distinct samples in each bootstrap sample. Dividing
    # by the class-balanced mean of the out-of-bag votes restores equal priors.
    out_of_bag = votes[train] / np.maximum(votes[train].sum(axis=1, keepdims=True), 1e-9)
    priors = (1 / np.bincount(codes))[codes] @ out_of_bag
    shares = votes[test] / np.maximum(priors, 0.05)
    return shares / shares.sum(axis=1, keepdims=True)


@compile_lean_kernel
def _assign_bins(
    columns: np.ndarray, ordered: np.ndarray, ranks: np.ndarray, edges: np.ndarray, bins: np.ndarray
) -> None:
    """Count the edges below each value; edges follow the given `ranks` of the sorted values."""
    for j in range(len(columns)):
        for index in range(_BIN_COUNT - 1):
            edges[index] = (ordered[j, ranks[index]] + ordered[j, ranks[index] + 1]) / 2
        for i in range(columns.shape[1]):
            count = np.float32(0)
            for index in range(_BIN_COUNT - 1):
                count += np.float32(columns[j, i] > edges[index])
            bins[j, i] = np.int32(count)


@compile_lean_kernel
def _grow_tree(  # noqa: C901 (one loop over the nodes)
    bins: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    in_bag_count: int,
    seed: int,
    votes: np.ndarray,
    workspace: _Workspace,
) -> None:
    """Add one tree's votes for ``rows[in_bag_count:]``, growing it on the other rows."""
    candidates, histograms, sums, totals, stack = workspace
    state = np.uint64(seed)
    # A node is two ranges of `rows`: its in-bag samples, and the samples that it only routes.
    start, stop, routed_start, routed_stop, depth = 0, in_bag_count, in_bag_count, len(rows), 0
    while depth >= 0:
        total, largest, edge = np.float32(0), np.float32(0), -1
        for code in range(len(totals)):
            totals[code] = 0
        for row in rows[start:stop]:
            total += weights[row]
            totals[codes[row]] += weights[row]
            largest = max(largest, totals[codes[row]])
        if largest < total:
            for index in range(len(candidates)):
                state = state * _MULTIPLIER + np.uint64(1)
                candidates[index] = ((state >> _SHIFT) * np.uint64(len(bins))) >> _SHIFT
            for row in rows[start:stop]:
                code, weight = codes[row], weights[row]
                for index in range(len(candidates)):
                    histograms[bins[candidates[index], row], code, index] += weight
            best, edge = _find_best_split(histograms, totals, total, sums)
        if edge < 0:
            for row in rows[routed_start:routed_stop]:
                for code in range(len(totals)):
                    votes[row, code] += totals[code] / total
            depth -= 1
            start, stop = stack[depth, 0], stack[depth, 1]
            routed_start, routed_stop = stack[depth, 2], stack[depth, 3]
            continue
        values, next_bin = bins[candidates[best]], _BIN_COUNT
        middle = start + _partition_rows(rows[start:stop], values, edge)
        for row in rows[middle:stop]:
            next_bin = min(next_bin, values[row])
        edge = (edge + next_bin - 1 + best % 2) // 2  # Middle of the gap, rounded either way.
        routed_middle = routed_start + _partition_rows(rows[routed_start:routed_stop], values, edge)
        stack[depth, 0], stack[depth, 1] = middle, stop
        stack[depth, 2], stack[depth, 3] = routed_middle, routed_stop
        stop, routed_stop, depth = middle, routed_middle, depth + 1


@compile_inline
def _partition_rows(rows: np.ndarray, values: np.ndarray, edge: int) -> int:
    """Move the rows with a value up to `edge` to the front, and count them."""
    count = 0
    for index in range(len(rows)):
        row = rows[index]
        rows[index], rows[count] = rows[count], row
        count += values[row] <= edge
    return count


@compile_inline
def _find_best_split(
    histograms: np.ndarray, totals: np.ndarray, total: float, sums: np.ndarray
) -> tuple[int, int]:
    """Find the candidate and last left bin with the lowest Gini impurity; bin -1 if none splits.

    The inner loops run over the candidates, so that they vectorize. They also clear `histograms`.
    """
    candidate_count = histograms.shape[2]
    for row in range(len(sums)):
        for index in range(candidate_count):
            sums[row, index] = 0
    sizes, left_squares, right_squares = sums[0], sums[1], sums[2]
    purities, edges = sums[3], sums[4]
    for edge in range(_BIN_COUNT):
        for code in range(len(totals)):
            class_total, left, histogram = totals[code], sums[5 + code], histograms[edge, code]
            for index in range(candidate_count if class_total else 0):
                added, count = histogram[index], left[index] + histogram[index]
                histogram[index], left[index] = 0, count
                sizes[index] += added
                left_squares[index] += count * count
                right_squares[index] += (class_total - count) * (class_total - count)
        for index in range(candidate_count):
            # An empty side gives NaN, which never compares as better.
            size, previous, previous_edge = sizes[index], purities[index], edges[index]
            purity = left_squares[index] / size + right_squares[index] / (total - size)
            purities[index] = purity if purity > previous else previous
            edges[index] = np.float32(edge) if purity > previous else previous_edge
            left_squares[index] = right_squares[index] = 0
    best = 0
    for index in range(candidate_count):
        if purities[index] > purities[best]:
            best = index
    return best, int(edges[best]) if purities[best] > 0 else -1
