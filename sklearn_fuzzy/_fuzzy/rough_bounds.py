"""Float32 upper bounds on the fuzzy-rough dependency, for ``WIDTH`` candidates at a time.

Tiles have the shape (n_tiles, n_coordinates, n_samples, WIDTH), with one candidate in each
lane. A query is a sample and a class other than its own, whose members are its rivals.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from .._simd.jit import compile_inline, compile_kernel, compile_lean_kernel
from .._simd.lanes import (
    WIDTH,
    Lanes,
    broadcast_scalar,
    cast_float32,
    clip_above,
    clip_below,
    load_float32,
    prefetch_memory,
    select_lanes,
    sort_non_negative,
    sqrt,
    store_lanes,
)

REGISTER_RANKS = 3  # Nearest distances that one scan over the rivals keeps in registers.
_FAR = 1e15  # Its square is finite in float32.


class TermOptions(NamedTuple):
    """Lower approximation at a squared distance d: 1 - exp(-rate * d), or its root if theta."""

    rate: np.float32
    theta: bool


class RivalLists(NamedTuple):
    """Nearest rivals of each query, and their squared distances on the selected features.

    Query ``q`` owns the entries from ``offsets[q]`` to ``offsets[q + 1]``, at least
    `REGISTER_RANKS` of them. Its ``counts[q]`` nearest rivals have ``weights[q]`` each.
    """

    samples: np.ndarray
    counts: np.ndarray
    weights: np.ndarray
    offsets: np.ndarray
    rivals: np.ndarray
    distances: np.ndarray


@compile_inline
def _compute_term(distance: Lanes, options: TermOptions) -> Lanes:
    """Evaluate the term to float32's relative precision, also near a distance of 0."""
    # Series of 1 - exp(-u) at u / 16, then four times 1 - exp(-2v) = y (2 - y).
    v = clip_above(distance * (options.rate / np.float32(16)), 1.25)
    y = v * (1.0 + v * (-1 / 2 + v * (1 / 6 + v * (-1 / 24 + v * (1 / 120)))))
    for _ in range(4):
        y *= 2.0 - y
    return sqrt(y) if options.theta else y


@compile_inline
def _compute_distance(
    tile: np.ndarray, x: Lanes, sample: int, lists: RivalLists, entry: int, numeric: bool
) -> Lanes:
    """Add each candidate's squared difference to the distance of a list entry."""
    index = np.uintp(entry)  # An unsigned index needs no test for wraparound.
    rival = lists.rivals[index] * WIDTH
    difference = x - load_float32(tile, rival)
    square = difference * difference
    if numeric:
        return square + lists.distances[index]
    if len(tile) > 1:
        upper = tile.shape[1] * WIDTH
        difference = load_float32(tile, upper + sample * WIDTH) - load_float32(tile, upper + rival)
        square += difference * difference
    return clip_above(square, 1.0) + lists.distances[index]


@compile_inline
def _select_later_ranks(count: int, n_entries: int, nearest: np.ndarray) -> None:
    """Move the smallest of the displaced distances, which follow the first ranks, to the front."""
    for rank in range(REGISTER_RANKS, count):
        smallest = load_float32(nearest, rank * WIDTH)
        for other in range(rank + 1, n_entries):
            smallest, larger = sort_non_negative(smallest, load_float32(nearest, other * WIDTH))
            store_lanes(nearest, other * WIDTH, larger)
        store_lanes(nearest, rank * WIDTH, smallest)


@compile_inline
def _find_nearest(
    tile: np.ndarray, lists: RivalLists, query: int, numeric: bool, displaced: np.ndarray | None
) -> tuple[Lanes, Lanes, Lanes]:
    """Return the three smallest distances of a query; write the rest to ``displaced``."""
    sample = lists.samples[query]
    start, stop = lists.offsets[query], lists.offsets[query + 1]
    # Rivals are read in no order, which hardware prefetchers cannot follow.
    for coordinate in range(1 if numeric else len(tile)):
        prefetch_memory(tile, tile.size + (coordinate * tile.shape[1] + sample) * WIDTH)
    x = load_float32(tile, sample * WIDTH)
    first = _compute_distance(tile, x, sample, lists, start, numeric)
    second = _compute_distance(tile, x, sample, lists, start + 1, numeric)
    third = _compute_distance(tile, x, sample, lists, start + 2, numeric)
    first, second = sort_non_negative(first, second)
    second, third = sort_non_negative(second, third)
    first, second = sort_non_negative(first, second)
    for entry in range(start + REGISTER_RANKS, stop):
        distance = _compute_distance(tile, x, sample, lists, entry, numeric)
        first, distance = sort_non_negative(first, distance)
        second, distance = sort_non_negative(second, distance)
        third, distance = sort_non_negative(third, distance)
        if displaced is not None:
            store_lanes(displaced, (entry - start) * WIDTH, distance)
    return first, second, third


@cache
def build_rival_kernel(numeric: bool, at_mean: bool) -> Any:
    """Specialize the kernel that bounds the dependency by some of each query's rivals.

    ``numeric`` means no intervals or categories. ``at_mean`` evaluates one term for each query,
    at the mean of its `REGISTER_RANKS` nearest distances; the term is concave, so the result
    is still an upper bound. ``scratch`` has a row for each query and for each entry of one.
    """

    @compile_lean_kernel
    def fill_rival_bounds(
        tiles: np.ndarray,
        lists: RivalLists,
        options: TermOptions,
        scratch: np.ndarray,
        out: np.ndarray,
    ) -> None:
        for index in range(len(tiles)):
            tile, total = tiles[index], cast_float32(broadcast_scalar(0.0))
            if at_mean:
                # Two short loops overlap more queries than one long chain of operations does.
                for query in range(len(lists.samples)):
                    first, second, third = _find_nearest(tile, lists, query, numeric, None)
                    store_lanes(scratch, query * WIDTH, first + second + third)
                for query in range(len(lists.samples)):
                    mean = load_float32(scratch, query * WIDTH) * (1 / REGISTER_RANKS)
                    total += _compute_term(mean, options) * lists.weights[query]
                store_lanes(out, index * WIDTH, total * REGISTER_RANKS)
                continue
            for query, count in enumerate(lists.counts):
                for rank, distance in enumerate(
                    _find_nearest(tile, lists, query, numeric, scratch)
                ):
                    store_lanes(scratch, rank * WIDTH, distance)
                _select_later_ranks(count, lists.offsets[query + 1] - lists.offsets[query], scratch)
                for rank in range(count):
                    term = _compute_term(load_float32(scratch, rank * WIDTH), options)
                    total += term * lists.weights[query]
            store_lanes(out, index * WIDTH, total)

    return fill_rival_bounds


@compile_inline
def _sort_lanes(values: np.ndarray, codes: np.ndarray) -> None:
    """Sort each lane of ``values`` by Batcher's merge exchange, and permute ``codes`` alike."""
    n_rows, top_bit = len(values), 1
    while 2 * top_bit < n_rows:
        top_bit *= 2
    bit = top_bit
    while bit:
        merge_bit, first, gap = top_bit, 0, bit
        while gap:
            for start in range(first, n_rows - gap, 2 * bit):
                for i in range(start, min(start + bit, n_rows - gap)):
                    low, high = i * WIDTH, (i + gap) * WIDTH
                    a, b = load_float32(values, low), load_float32(values, high)
                    a_code, b_code = load_float32(codes, low), load_float32(codes, high)
                    store_lanes(values, low, clip_above(a, b))
                    store_lanes(values, high, clip_below(a, b))
                    store_lanes(codes, low, select_lanes(b < a, b_code, a_code))
                    store_lanes(codes, high, select_lanes(b < a, a_code, b_code))
            merge_bit, first, gap = merge_bit // 2, bit, merge_bit - bit
        bit //= 2


@compile_inline
def _track_rivals(
    values: np.ndarray, codes: np.ndarray, code: int, count: int, step: int, out: np.ndarray
) -> None:
    """Scan the sorted rows in direction ``step``; keep the last ``count`` values of a class."""
    row_size, first = out.shape[1] * WIDTH, 0 if step > 0 else len(values) - 1
    for rank in range(count):
        store_lanes(
            out, first * row_size + rank * WIDTH, cast_float32(broadcast_scalar(-step * _FAR))
        )
    for n_visited in range(len(values) - 1):
        row = first + step * n_visited
        newer, is_rival = (
            load_float32(values, row * WIDTH),
            load_float32(codes, row * WIDTH) == code,
        )
        for rank in range(count):
            older = load_float32(out, row * row_size + rank * WIDTH)
            store_lanes(
                out, (row + step) * row_size + rank * WIDTH, select_lanes(is_rival, newer, older)
            )
            newer = older


@compile_kernel
def fill_univariate_bounds(
    tiles: np.ndarray,
    sample_codes: np.ndarray,
    class_weights: np.ndarray,
    counts: np.ndarray,
    options: TermOptions,
    out: np.ndarray,
) -> None:
    """Compute the dependency on each candidate alone, without visiting all pairs of samples.

    It applies to one coordinate, where the nearest rivals are adjacent in sorted order.
    ``class_weights`` holds the weight of a sample of each class, and ``counts`` the number of
    neighbors in each class.
    """
    n_samples, n_classes = len(sample_codes), len(counts)
    scratch = np.empty((3, n_samples, WIDTH), dtype=np.float32)
    neighbors = np.empty((2, n_samples, counts.max(), WIDTH), dtype=np.float32)
    values, codes, weights = scratch[0], scratch[1], scratch[2]
    below, above = neighbors[0], neighbors[1]
    zero = cast_float32(broadcast_scalar(0.0))
    for index in range(len(tiles)):
        for row in range(n_samples):
            store_lanes(values, row * WIDTH, load_float32(tiles, (index * n_samples + row) * WIDTH))
            store_lanes(codes, row * WIDTH, zero + sample_codes[row])
        _sort_lanes(values, codes)
        for offset in range(0, n_samples * WIDTH, WIDTH):
            weight = zero
            for code in range(n_classes):
                weight = select_lanes(
                    load_float32(codes, offset) == code, class_weights[code], weight
                )
            store_lanes(weights, offset, weight)
        total = zero
        for code in range(n_classes):
            count = counts[code]
            _track_rivals(values, codes, code, count, 1, below)
            _track_rivals(values, codes, code, count, -1, above)
            for row in range(n_samples):
                x, terms, start = load_float32(values, row * WIDTH), zero, row * below.shape[1]
                for rank in range(count):
                    # Pairing two sorted lists in opposite order gives their smallest half.
                    gap = clip_above(
                        x - load_float32(below, (start + rank) * WIDTH),
                        load_float32(above, (start + count - 1 - rank) * WIDTH) - x,
                    )
                    terms += _compute_term(clip_above(gap * gap, 1.0), options)
                terms *= load_float32(weights, row * WIDTH) * (1 / (count * (n_classes - 1)))
                total += select_lanes(load_float32(codes, row * WIDTH) == code, zero, terms)
        store_lanes(out, index * WIDTH, total)
