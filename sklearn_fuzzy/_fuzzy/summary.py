"""Sufficient statistics of a training table, and the prototypes derived from them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._simd.jit import compile_lean_kernel
from .._simd.lanes import WIDTH, store_lanes
from .._simd.tiles import allocate_tile, view_as_strided
from .._table import CATEGORICAL, INTERVAL, NUMERIC, Schema, Table
from .memberships import (
    FREQUENCY,
    NON_INFORMATIVE_SD,
    SIMILARITY,
    Membership,
    compute_feature_range,
    compute_prototype,
)
from .moments import (
    MAX_MAGNITUDE,
    SortedSamples,
    accumulate_moments,
    allocate_moments,
    sort_samples_by_class,
)

_COUNT_BLOCK_CELLS = 1 << 16


class Prototypes(NamedTuple):
    """Fitted parameters of the membership functions.

    ``forms``, ``lows`` and ``spans`` hold each feature's membership, and its scaling
    as in `compute_feature_range`. ``centers`` and ``extents`` are prototypes x features, as in
    `compute_prototype`. ``frequencies`` is prototypes x levels, with the levels of all categorical
    features side by side from ``level_starts``; NaN marks a level that counts as missing.
    """

    forms: np.ndarray
    lows: np.ndarray
    spans: np.ndarray
    centers: np.ndarray
    extents: np.ndarray
    frequencies: np.ndarray
    level_starts: np.ndarray


@dataclass(frozen=True)
class Summary:
    """Class moments by feature kind, and level counts of shape (n_classes, n_levels)."""

    moments: dict[int, np.ndarray]
    level_counts: np.ndarray

    def take(self, classes: np.ndarray) -> "Summary":
        """Select classes by index."""
        moments = {kind: values.take(classes, axis=2) for kind, values in self.moments.items()}
        return Summary(moments, self.level_counts[classes])

    def with_more_levels(self, before: Schema, after: Schema) -> "Summary":
        """Insert zero counts for the levels that ``after`` appends to each feature."""
        added = np.diff(compute_level_starts(after) - compute_level_starts(before))
        insert_at = np.repeat(compute_level_starts(before)[1:], added)
        return Summary(self.moments, np.insert(self.level_counts, insert_at, 0.0, axis=1))


def summarize_classes(
    table: Table,
    codes: np.ndarray,
    weights: np.ndarray,
    n_classes: int,
    earlier: Summary | None = None,
) -> Summary:
    """Summarize each class, adding to the ``earlier`` summary if one is given.

    Invalid values raise as in `Table.check_magnitude`.
    """
    schema = table.schema
    samples = sort_samples_by_class(table.source_rows, codes, weights)
    offsets = np.empty((2, WIDTH), dtype=np.intp)
    moments = {}
    for kind in (NUMERIC, INTERVAL):
        if len(features := schema.find_features(kind)):
            columns = schema.get_bound_columns(features)
            if earlier is None:
                moments[kind] = allocate_moments(len(features), len(columns), n_classes)
            else:
                moments[kind] = earlier.moments[kind].copy()
            source, tile = (
                view_as_strided(table.source),
                allocate_tile(len(samples.rows), len(columns)),
            )
            if not accumulate_moments(source, samples, columns, offsets, tile, moments[kind]):
                table.check_magnitude(MAX_MAGNITUDE)
    counts = count_levels(table, samples, n_classes)
    return Summary(moments, counts if earlier is None else counts + earlier.level_counts)


def compute_feature_moments(summary: Summary, schema: Schema) -> np.ndarray:
    """Arrange the moments as (N_STATISTICS, 2, n_classes, n_features).

    A number has equal moments for both bounds, and a category has those of zero samples.
    """
    result = allocate_moments(1, 2, len(summary.level_counts))[0, ..., :1].repeat(len(schema), -1)
    for kind, moments in summary.moments.items():
        features = schema.find_features(kind)
        by_feature = np.moveaxis(moments, 0, 3).reshape(*moments.shape[1:4], -1)
        result[..., features] = by_feature[..., : len(features)]
    return np.moveaxis(result, 2, 0)


def compute_pooled_moments(table: Table, weights: np.ndarray) -> np.ndarray:
    """Compute the moments of all samples, of shape (N_STATISTICS, 2, n_features)."""
    return compute_feature_moments(_summarize_pooled(table, weights), table.schema)[:, :, 0]


def _summarize_pooled(table: Table, weights: np.ndarray) -> Summary:
    return summarize_classes(table, np.zeros(len(table), dtype=np.intp), weights, 1)


def build_pooled_prototype(table: Table, weights: np.ndarray, membership: Membership) -> Prototypes:
    """Build a single prototype from all samples."""
    return build_prototypes(_summarize_pooled(table, weights), table.schema, membership)


def build_prototypes(
    summary: Summary, schema: Schema, membership: Membership, scaled_by: Summary | None = None
) -> Prototypes:
    """Build class prototypes; ``scaled_by`` is another summary whose feature ranges apply."""
    forms = np.array([membership.form, SIMILARITY, FREQUENCY], dtype=np.int8)[schema.kinds]
    n_classes = len(summary.level_counts)
    parameters = np.full((2 + 2 * n_classes, len(schema)), np.nan)
    for kind, moments in summary.moments.items():
        features = schema.find_features(kind)
        padded = np.empty((len(parameters), len(moments) * WIDTH))
        ranges, form = (scaled_by or summary).moments[kind], int(forms[features[0]])
        _fill_parameters(moments, ranges, form, membership.shrinkage, padded)
        parameters[:, features] = padded[:, : len(features)]
    centers, extents = parameters[2:].reshape(2, n_classes, -1)
    counts = summary.level_counts
    frequencies = compute_level_frequencies(counts, schema, (scaled_by or summary).level_counts)
    lows, spans = parameters[:2]
    return Prototypes(
        forms, lows, spans, centers, extents, frequencies, compute_level_starts(schema)
    )


def build_non_informative_prototype(prototypes: Prototypes, schema: Schema) -> Prototypes:
    """Build the prototype of the non-informative class, with the scaling of ``prototypes``."""
    is_interval = prototypes.forms[None] == SIMILARITY
    usable = ~np.isnan(prototypes.frequencies[:1])
    return prototypes._replace(
        centers=np.where(is_interval, 0.0, 0.5),
        extents=np.where(is_interval, 1.0, NON_INFORMATIVE_SD),
        frequencies=np.where(usable, 1 / np.maximum(sum_by_feature(usable, schema), 1), np.nan),
    )


@compile_lean_kernel
def _fill_parameters(
    moments: np.ndarray, ranges: np.ndarray, form: int, shrinkage: float, out: np.ndarray
) -> None:
    """Write rows of lows, spans, the centers of each class and the extents of each class."""
    n_classes, length = moments.shape[2], out.shape[1]
    for block in range(len(moments)):
        low, span = compute_feature_range(ranges[block])
        store_lanes(out, block * WIDTH, low)
        store_lanes(out, length + block * WIDTH, span)
        for code in range(n_classes):
            center, extent = compute_prototype(moments[block], code, form, shrinkage, low, span)
            store_lanes(out, (2 + code) * length + block * WIDTH, center)
            store_lanes(out, (2 + n_classes + code) * length + block * WIDTH, extent)


def compute_level_starts(schema: Schema) -> np.ndarray:
    """Compute the offset of each feature's levels among all levels, followed by their total."""
    starts = np.zeros(len(schema) + 1, dtype=np.intp)
    for feature, levels in schema.levels.items():
        starts[feature + 1] = len(levels)
    return starts.cumsum() if schema.levels else starts


def get_level_features(schema: Schema) -> np.ndarray:
    """Return the feature index of each level."""
    return np.repeat(np.arange(len(schema)), np.diff(compute_level_starts(schema)))


def count_levels(table: Table, samples: SortedSamples, n_classes: int) -> np.ndarray:
    """Sum the sample weights by class and level, into shape (n_classes, n_levels)."""
    schema = table.schema
    if not schema.levels:
        return np.zeros((n_classes, 0))
    starts, features = compute_level_starts(schema), schema.find_features(CATEGORICAL)
    counts = np.zeros(n_classes * starts[-1])
    step = max(max(_COUNT_BLOCK_CELLS, len(counts)) // len(features), 1)
    for start in range(0, len(samples.rows), step):
        rows, codes, weights = (column[start : start + step, None] for column in samples[:3])
        cells = table.source[rows, schema.first[features]] + starts[features] + codes * starts[-1]
        seen = ~np.isnan(cells)
        cell_weights = np.broadcast_to(weights, cells.shape)[seen]
        counts += np.bincount(cells[seen].astype(np.intp), cell_weights, len(counts))
    return counts.reshape(n_classes, -1)


def sum_by_feature(values: np.ndarray, schema: Schema) -> np.ndarray:
    """Replace each entry of ``values`` (n_rows, n_levels) by its feature's sum."""
    features = get_level_features(schema)
    return np.array([np.bincount(features, row)[features] for row in values]).reshape(values.shape)


def compute_level_frequencies(
    counts: np.ndarray, schema: Schema, class_counts: np.ndarray
) -> np.ndarray:
    """Compute Laplace-smoothed frequencies; NaN for unseen levels and uninformative features."""
    if not counts.size:
        return counts
    seen = class_counts.sum(axis=0, keepdims=True) > 0
    n_levels, observed = sum_by_feature(seen, schema), sum_by_feature(counts, schema)
    usable = seen & (n_levels > 1) & sum_by_feature(class_counts, schema).all(axis=0)
    return np.where(usable, (counts + 1) / np.maximum(observed + n_levels, 1), np.nan)
