"""Candidate features of a rough-set search, scaled and imputed one block at a time."""

import mmap
from collections.abc import Callable

import numpy as np

from .._parallel import get_thread_count, run_blocks
from .._simd.jit import compile_lean_kernel
from .._simd.lanes import WIDTH, cast_float32, load_lanes, select_lanes, store_lanes
from .._simd.tiles import (
    StridedMatrix,
    allocate_aligned,
    fill_offsets,
    load_at_offsets,
    prefetch_block,
    view_as_strided,
)
from .._table import CATEGORICAL, INTERVAL, NUMERIC, Table
from .levels import assign_levels, compute_level_centers, split_columns
from .moments import MIN_SPAN

# Costs are estimated nanoseconds. Python handles Ctrl-C only between chunks.
_MAX_CHUNK_COST = 2e8
_MIN_THREAD_COST = 5e5


class ScaledFeatures:
    """Features as points whose squared difference, capped at 1, is their distance term.

    A number is scaled to [0, 1]. A category keeps its code, so the cap makes its difference
    0 or 1. An interval has two coordinates: its scaled bounds over the square root of 2.
    ``bounds`` holds the lower bounds, and also the upper ones if any feature is an interval.
    """

    def __init__(self, bounds: list[np.ndarray], kinds: np.ndarray, codes: np.ndarray) -> None:
        # `view_as_strided` would copy a matrix of negative strides on every call.
        bounds = [bound.copy() if min(bound.strides) < 0 else bound for bound in bounds]
        self.bounds, self.kinds = bounds, kinds
        self.n_samples = len(codes)
        categorical, interval = kinds == CATEGORICAL, kinds == INTERVAL
        self.low = np.fmin.reduce(bounds[0]).astype(np.float64)
        self.span = np.fmax.reduce(bounds[-1]) - self.low
        self.informative = self.span > MIN_SPAN
        if len(bounds) > 1:
            varying = [np.fmax.reduce(bound) > np.fmin.reduce(bound) for bound in bounds]
            self.informative &= varying[0] | varying[1]
        self.span[categorical | ~self.informative] = 1
        self.scales = np.array([np.where(interval, 0.5**0.5, 1), interval * 0.5**0.5]) / self.span
        self.fill_values = np.zeros((len(bounds), len(kinds)))
        self.incomplete = np.isnan(bounds[0].min(axis=0))
        self._fit_fill_values(np.flatnonzero(self.incomplete & self.informative), codes)

    @classmethod
    def from_table(cls, table: Table, codes: np.ndarray) -> "ScaledFeatures":
        """Wrap a table, without a copy unless some interval lacks only one bound."""
        lower, upper = table.view_bounds()
        if lower is upper:
            return cls([lower], table.schema.kinds, codes)
        blocks = split_columns(*lower.shape)
        if any((np.isnan(lower[:, block]) != np.isnan(upper[:, block])).any() for block in blocks):
            missing = np.isnan(lower) | np.isnan(upper)
            lower, upper = np.where(missing, np.nan, lower), np.where(missing, np.nan, upper)
        return cls([lower, upper], table.schema.kinds, codes)

    def __len__(self) -> int:
        return len(self.kinds)

    @property
    def is_memory_mapped(self) -> bool:
        """Whether the values are read from a file as they are needed."""
        owner = self.bounds[0]
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        return isinstance(owner.base, mmap.mmap)

    def compute_points(self, features: np.ndarray | slice) -> np.ndarray:
        """Compute imputed float64 points, of shape (n_coordinates, n_samples, n_features)."""
        points = np.empty((len(self.bounds), self.n_samples, len(self.low[features])))
        for out, bound, fill_value, scale in zip(
            points, self.bounds, self.fill_values, self.scales, strict=False
        ):
            out[:] = bound[:, features]
            if self.incomplete[features].any():
                np.copyto(out, fill_value[features], where=np.isnan(out))
            out -= self.low[features]
            out *= scale[features]
        return points

    def build_tiles(self, features: np.ndarray) -> np.ndarray:
        """Compute the same points in float32, as (n_tiles, n_coordinates, n_samples, WIDTH)."""
        shape = (-(-len(features) // WIDTH), len(self.bounds), self.n_samples, WIDTH)
        tiles = allocate_aligned(shape, np.float32)
        lanes = np.append(features, features[-1:].repeat(-len(features) % WIDTH))
        offsets = np.empty(WIDTH, dtype=np.intp)
        for coordinate, bound in enumerate(self.bounds):
            scaling = self.low, self.scales[coordinate], self.fill_values[coordinate]
            parameters = np.array([values[lanes] for values in scaling])
            _fill_tiles(view_as_strided(bound), lanes, parameters, coordinate, offsets, tiles)
        return tiles

    def compute_squared_differences(
        self, feature: int, rows: np.ndarray, others: np.ndarray
    ) -> np.ndarray:
        """Compute one feature's squared differences, broadcasting the two index arrays."""
        coordinates = self.compute_points(np.array([feature]))[:, :, 0]
        return np.minimum(sum((bound[rows] - bound[others]) ** 2 for bound in coordinates), 1)

    def discretize_levels(self, codes: np.ndarray, *, as_categories: bool) -> "ScaledFeatures":
        """Discretize numbers and interval midpoints into three levels; keep categories."""
        levels = np.empty(self.bounds[0].shape, dtype=np.float32)
        for block in split_columns(self.n_samples, len(self)):
            values = (self.bounds[0][:, block].astype(np.float64) + self.bounds[-1][:, block]) / 2
            steps = 2 * (values - self.low[block]) / self.span[block]
            # Discretizing three evenly spaced values again could merge two of them.
            are_levels = ~(abs(steps - steps.round()) > 1e-9).any(axis=0)
            cut = assign_levels(values, compute_level_centers(values))
            cut[:, are_levels] = steps[:, are_levels].round()
            levels[:, block] = np.where(self.kinds[block] == CATEGORICAL, values, cut)
        kinds = np.where(as_categories | (self.kinds == CATEGORICAL), CATEGORICAL, NUMERIC)
        return ScaledFeatures([levels], kinds, codes)

    def map_blocks(
        self,
        score: Callable[[np.ndarray], np.ndarray],
        features: np.ndarray,
        cost: float,
        n_jobs: int | None,
    ) -> np.ndarray:
        """Apply ``score`` to the points of ``features``, at about ``cost`` for each feature."""

        def score_range(start: int, stop: int) -> np.ndarray:
            subset = features[start:stop]
            blocks = split_columns(self.n_samples, len(subset))
            return np.concatenate([score(self.compute_points(subset[block])) for block in blocks])

        return run_in_chunks(score_range, len(features), cost, n_jobs)

    def _fit_fill_values(self, features: np.ndarray, codes: np.ndarray) -> None:
        """Fit the mean or the mode, and exclude features that are unobserved in a class."""
        for block in split_columns(self.n_samples, len(features)):
            selected = features[block]
            for fill_value, bound in zip(self.fill_values, self.bounds, strict=True):
                values = bound[:, selected]
                observed = ~np.isnan(values)
                total = np.where(observed, values, 0).sum(axis=0, dtype=np.float64)
                fill_value[selected] = total / observed.sum(axis=0)
            for code in range(codes.max() + 1):
                self.informative[selected] &= observed[codes == code].any(axis=0)
        for feature in features[self.kinds[features] == CATEGORICAL]:
            column = self.bounds[0][:, feature]
            self.fill_values[:, feature] = np.bincount(column[column >= 0].astype(np.intp)).argmax()


@compile_lean_kernel
def _fill_tiles(
    source: StridedMatrix,
    columns: np.ndarray,
    parameters: np.ndarray,
    coordinate: int,
    offsets: np.ndarray,
    tiles: np.ndarray,
) -> None:
    """Write one coordinate; ``parameters`` holds each column's low, scale and fill value."""
    buffer, row_stride, column_stride = source
    for index in range(len(tiles)):
        start, tile = index * WIDTH, tiles[index, coordinate]
        spacing = fill_offsets(columns, start, column_stride, offsets)
        low, scale = load_lanes(parameters[0], start), load_lanes(parameters[1], start)
        fill_value = load_lanes(parameters[2], start)
        for row in range(len(tile)):
            prefetch_block(buffer, row * row_stride + offsets[0] + 2 * WIDTH, 1)
            x = load_at_offsets(buffer, row * row_stride, offsets, spacing)
            store_lanes(
                tile, row * WIDTH, cast_float32((select_lanes(x == x, x, fill_value) - low) * scale)
            )


def run_in_chunks(
    work: Callable[[int, int], np.ndarray], size: int, cost: float, n_jobs: int | None
) -> np.ndarray:
    """Concatenate ``work(start, stop)`` over ``range(size)``, in threads and short chunks."""
    if size * cost < 2 * _MIN_THREAD_COST:
        return work(0, size)
    step = max(int(_MAX_CHUNK_COST / cost), 1) * get_thread_count(n_jobs)
    smallest = int(_MIN_THREAD_COST / cost)
    results = []
    for first in range(0, size, step):

        def run_shifted(start: int, stop: int, first: int = first) -> np.ndarray:
            return work(first + start, first + stop)

        results += run_blocks(run_shifted, min(step, size - first), n_jobs, smallest)
    return np.concatenate(results)
