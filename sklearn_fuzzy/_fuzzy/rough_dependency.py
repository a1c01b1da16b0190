"""Kernel fuzzy-rough dependency of a growing subset of features.

Nearly all the time goes into eliminating candidates. Restricting each sample to its currently
nearest rivals can only overstate the dependency, so a float32 pass over a few of them bounds
every candidate from above. Only the candidates that can still win are scored exactly.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .._simd.jit import compile_kernel
from .._simd.lanes import WIDTH
from .._simd.tiles import allocate_aligned
from .._table import NUMERIC
from .rough_bounds import (
    REGISTER_RANKS,
    RivalLists,
    TermOptions,
    build_rival_kernel,
    fill_univariate_bounds,
)
from .rough_features import ScaledFeatures, run_in_chunks

_FAR = 1e30
_MAX_EXACT_CELLS = 2000  # Scoring this many values costs less than another pass of bounds.
_MAX_UNIVARIATE_NEIGHBORS = 32  # Limits the scratch memory of `fill_univariate_bounds`.
_SLAB_CELLS = 1 << 17
# A sort key is the bits of a distance, with the rival's index in its class as the lowest.
_INDEX_MASK = (1 << 14) - 1

# Fills bounds for some tiles, and the estimated nanoseconds for each tile.
_BoundingPass = tuple[Callable[[np.ndarray, np.ndarray], None], float]


class _RivalClass(NamedTuple):
    """Queries against one class; ``distances`` and ``keys`` are (n_queries, n_members).

    Each row of ``keys`` is sorted, which is several times as fast as an argsort. Rows are
    padded with far entries to `REGISTER_RANKS` members.
    """

    samples: np.ndarray
    weights: np.ndarray
    n_neighbors: int
    members: np.ndarray
    distances: np.ndarray
    keys: np.ndarray


class Dependency:
    """Mean lower approximation over queries: a sample and a class other than its own.

    ``weights`` must be constant within each class.
    """

    max_score = 1.0

    def __init__(
        self,
        features: ScaledFeatures,
        codes: np.ndarray,
        weights: np.ndarray,
        *,
        theta: bool,
        delta: float,
        n_neighbors: int,
        n_jobs: int | None,
    ) -> None:
        self.features, self.codes, self.theta, self.n_jobs = features, codes, theta, n_jobs
        self.rate = (2 if theta else 1) / delta  # The theta model squares the kernel.
        sizes = np.bincount(codes)
        self.class_weights = np.bincount(codes, weights) / sizes
        self.counts = np.minimum(sizes, min(n_neighbors, len(codes)))
        self.rival_classes = []
        for code, (size, count) in enumerate(
            zip(sizes.tolist(), self.counts.tolist(), strict=True)
        ):
            samples = np.flatnonzero(codes != code)
            members = np.resize(np.flatnonzero(codes == code), max(size, REGISTER_RANKS))
            distances = np.zeros((len(samples), len(members)))
            distances[:, size:] = _FAR
            keys = distances.view(np.int64) & ~_INDEX_MASK | np.arange(len(members))
            query_weights = weights[samples] / count / (len(sizes) - 1)
            self.rival_classes.append(
                _RivalClass(samples, query_weights, count, members, distances, keys)
            )
        self.n_selected = 0
        self.tiles: np.ndarray | None = None

    def add_feature(self, feature: int) -> None:
        """Add a feature to the subset."""
        points = self.features.compute_points(np.array([feature]))[:, :, 0]
        for rivals in self.rival_classes:
            _add_squares(points, rivals, rivals.distances.view(np.int64))
            rivals.keys.sort()
        self.n_selected += 1

    def score_candidates(self, candidates: np.ndarray) -> np.ndarray:
        """Compute the dependency with each candidate added."""

        def score_points(points: np.ndarray) -> np.ndarray:
            scores = np.zeros(points.shape[2])
            for rivals in self.rival_classes:
                _add_exact_scores(points, rivals, self.rate, self.theta, scores)
            return scores

        cost = sum(rivals.keys.size for rivals in self.rival_classes)
        return self.features.map_blocks(score_points, candidates, cost, self.n_jobs)

    def prune_candidates(self, candidates: np.ndarray) -> np.ndarray:
        """Return the candidates that may have the best score."""
        # Allowances for float32 rounding: of the points, of each term, and of their sum.
        slack = 1e-6 * math.sqrt(self.rate)
        factor = 1 + 1e-5 + 1.2e-7 * len(self.codes) * self.counts.sum()
        passes, best_score = self._iter_passes(), 0.0
        max_candidates = max(_MAX_EXACT_CELLS // len(self.codes), 1)
        while len(candidates) > max_candidates and (bounding := next(passes, None)):
            bounds = self._compute_bounds(candidates, bounding) * factor + slack
            best_score = max(best_score, self.score_candidates(candidates[[bounds.argmax()]])[0])
            candidates = candidates[bounds >= best_score]
        return candidates

    def _iter_passes(self) -> Iterator[_BoundingPass]:
        """Yield ever tighter and costlier bounds; the last is the dependency in float32."""
        options, n_neighbors = TermOptions(np.float32(self.rate), self.theta), self.counts.max()
        is_first, n_coordinates = self.n_selected == 0, len(self.features.bounds)
        if is_first and n_coordinates == 1 and n_neighbors <= _MAX_UNIVARIATE_NEIGHBORS:
            arguments = self.codes, self.class_weights, self.counts, options
            cost = len(self.codes) * (50 + 5 * self.counts.sum())
            yield lambda tiles, out: fill_univariate_bounds(tiles, *arguments, out), cost
            return
        # With d features selected, the nearest rivals on d + 1 are among about this many.
        n_rivals = max(len(rivals.members) for rivals in self.rival_classes)
        multiple = max(1.15 * (n_rivals / n_neighbors) ** (1 / (self.n_selected + 1)), 2)
        depth = max(round(multiple * n_neighbors), REGISTER_RANKS)
        at_mean = bool((self.counts == REGISTER_RANKS).all())
        while 2 * depth <= n_rivals:
            yield self._make_rival_pass(depth, options, at_mean)
            depth, at_mean = 3 * depth, False
        yield self._make_rival_pass(n_rivals, options, False)

    def _make_rival_pass(self, depth: int, options: TermOptions, at_mean: bool) -> _BoundingPass:
        """Bound the dependency by the ``depth`` nearest rivals of each query."""
        classes = self.rival_classes
        n_queries = [len(rivals.samples) for rivals in classes]
        keys = [rivals.keys[:, :depth] for rivals in classes]
        members = (r.members[k & _INDEX_MASK] for r, k in zip(classes, keys, strict=True))
        lists = RivalLists(
            np.concatenate([rivals.samples for rivals in classes]),
            np.repeat(self.counts, n_queries),
            np.concatenate([rivals.weights for rivals in classes], dtype=np.float32),
            np.append(0, np.repeat([part.shape[1] for part in keys], n_queries).cumsum()),
            np.concatenate([part.ravel() for part in members], dtype=np.int32),
            np.concatenate([part.view(np.float64).astype(np.float32).ravel() for part in keys]),
        )
        n_neighbors, is_numeric = self.counts.max(), (self.features.kinds == NUMERIC).all()
        kernel = build_rival_kernel(bool(is_numeric), at_mean)

        def fill_bounds(tiles: np.ndarray, out: np.ndarray) -> None:
            kernel(
                tiles,
                lists,
                options,
                allocate_aligned((depth + len(lists.samples), WIDTH), np.float32),
                out,
            )

        return fill_bounds, len(lists.rivals) * (1 + n_neighbors / REGISTER_RANKS)

    def _compute_bounds(self, candidates: np.ndarray, bounding: _BoundingPass) -> np.ndarray:
        features, (fill_bounds, cost) = self.features, bounding
        # A memory-mapped matrix may not fit in memory, so it is tiled again in every pass.
        use_all = 2 * len(candidates) > len(features) and not features.is_memory_mapped
        if use_all and self.tiles is None:
            self.tiles = features.build_tiles(np.arange(len(features)))
        all_tiles = self.tiles if use_all else None
        slab_size = max(_SLAB_CELLS // (WIDTH * features.n_samples), 1)

        def bound_range(start: int, stop: int) -> np.ndarray:
            bounds = np.empty((stop - start, WIDTH), dtype=np.float32)
            if all_tiles is not None:
                fill_bounds(all_tiles[start:stop], bounds)
                return bounds.ravel()
            lanes = candidates[start * WIDTH : stop * WIDTH]
            for first in range(0, len(bounds), slab_size):
                slab = lanes[first * WIDTH : (first + slab_size) * WIDTH]
                fill_bounds(features.build_tiles(slab), bounds[first:])
            return bounds.ravel()

        n_tiles = -(-len(features if use_all else candidates) // WIDTH)
        bounds = run_in_chunks(bound_range, n_tiles, cost, self.n_jobs).astype(np.float64)
        return bounds[candidates] if use_all else bounds[: len(candidates)]


@compile_kernel
def _add_squares(points: np.ndarray, rivals: _RivalClass, distance_bits: np.ndarray) -> None:
    """Add one feature, of shape (n_coordinates, n_samples), and write the unsorted keys."""
    lower, upper = points[0][rivals.members], points[-1][rivals.members]
    for query, sample in enumerate(rivals.samples):
        distances, keys, bits = rivals.distances[query], rivals.keys[query], distance_bits[query]
        own_lower, own_upper = points[0, sample], points[-1, sample]
        for index in range(len(lower)):
            square = (own_lower - lower[index]) ** 2
            if len(points) > 1:
                square += (own_upper - upper[index]) ** 2
            distances[index] += square if square < 1.0 else 1.0
        for index in range(len(lower)):
            keys[index] = bits[index] & ~_INDEX_MASK | index


@compile_kernel
def _add_exact_scores(
    points: np.ndarray, rivals: _RivalClass, rate: float, theta: bool, scores: np.ndarray
) -> None:
    """Add the terms of one rival class to the float64 score of each feature of ``points``."""
    nearest = np.empty(rivals.n_neighbors)
    for query, sample in enumerate(rivals.samples):
        for feature in range(len(scores)):
            nearest[:] = _FAR
            for entry in range(len(rivals.members)):
                index = rivals.keys[query, entry] & _INDEX_MASK
                distance, rival, square = rivals.distances[query, index], rivals.members[index], 0.0
                if distance >= nearest[-1]:
                    break  # Distances only grow, so no later rival can be among the nearest.
                for axis in range(len(points)):
                    square += (points[axis, sample, feature] - points[axis, rival, feature]) ** 2
                distance += min(square, 1.0)
                for rank in range(len(nearest)):
                    kept = nearest[rank]
                    nearest[rank], distance = min(kept, distance), max(kept, distance)
            for distance in nearest:
                term = -math.expm1(-rate * distance)
                scores[feature] += rivals.weights[query] * (math.sqrt(term) if theta else term)
