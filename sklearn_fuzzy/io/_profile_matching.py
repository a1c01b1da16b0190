"""Evidence that two expression profiles come from one patient.

Patients of one subtype correlate strongly, so a high correlation proves little. Replicates are
much closer to each other than to their next neighbors, which also cannot explain their
similarity. docs/mathematics/probes-and-repeats.md gives the formulas.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

MIN_SAMPLE_COUNT = 10
MIN_GENE_COUNT = 20
_MIN_STRATUM_SIZE = 5
_MAX_REPLICATE_COUNT = 128
_REGRESSOR_COUNT = 50
_RIDGE = 0.1
# Drops and heights are in background SDs; the last two give an evidence of 1 by themselves.
_DROP_WEIGHT = 1 / 15
_FULL_HEIGHT = 8
_FULL_DROP = 3
_BACKGROUND_SIZE = 256
_MAX_GRAM_SIZE = 1000
_BUCKET_SIZE = 4000
_QUERY_BLOCK_SIZE = 256


def standardize_genes(values: np.ndarray, strata: np.ndarray | None = None) -> np.ndarray:
    """Compute each gene's z-scores, after centering each stratum; NaN for a constant gene."""
    if not (values < 0).any() and (values > 100).mean() > 0.01:
        values = np.log1p(values)
    centered = _center_columns(values)
    if strata is not None:
        for stratum in np.flatnonzero(np.bincount(strata) >= _MIN_STRATUM_SIZE):
            centered[strata == stratum] = _center_columns(centered[strata == stratum])
    is_observed = ~np.isnan(centered)
    squares = np.square(np.where(is_observed, centered, 0)).sum(axis=0, dtype=np.float64)
    with np.errstate(invalid="ignore", divide="ignore"):
        return centered / np.sqrt(squares / is_observed.sum(axis=0)).astype(np.float32)


def _center_columns(values: np.ndarray) -> np.ndarray:
    is_observed = ~np.isnan(values)
    totals = np.where(is_observed, values, 0).sum(axis=0, dtype=np.float64)
    return values - (totals / np.maximum(is_observed.sum(axis=0), 1)).astype(np.float32)


def normalize_profiles(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute rows whose dot products are correlations, and each row's number of observed genes."""
    is_observed = ~np.isnan(scores)
    counts = is_observed.sum(axis=1)
    profiles = np.where(is_observed, scores.clip(-2, 2), 0)
    means = profiles.sum(axis=1) / np.maximum(counts, 1)
    profiles -= is_observed * means.astype(np.float32)[:, None]
    profiles /= np.maximum(np.linalg.norm(profiles, axis=1, keepdims=True), 1e-6)
    return profiles, counts


def score_matches(
    queries: np.ndarray, references: np.ndarray, gene_counts: np.ndarray, min_evidence: float
) -> pd.DataFrame:
    """Score, for each query, the references that come before a drop in its correlations.

    Parameters
    ----------
    queries, references : ndarray of shape (n_samples, n_genes)
        Output of `normalize_profiles`; one object to search within a cohort.
    gene_counts : ndarray of shape (n_queries,)
        Number of observed genes of each query.
    min_evidence : float
        Sets that cannot reach this evidence are skipped.

    Returns
    -------
    DataFrame
        One row for each ``query`` and ``reference``, with their ``correlation``, the ``evidence``,
        its ``z_score`` against independent profiles, and the ``size`` of the query's set.
    """
    max_size = min(len(references) // 3, _MAX_REPLICATE_COUNT)
    neighbor_count = min(max_size + _REGRESSOR_COUNT, 2 * len(references) // 3)
    neighbors, correlations = _find_neighbors(queries, references, neighbor_count)
    background = _estimate_background(queries, references)
    fisher_z = np.arctanh(correlations[:, : max_size + 1].clip(-0.999, 0.999))
    isolation = -np.diff(fisher_z, axis=1) / background[:, None]
    # The two largest drops, since technical replicates may lie inside biological ones.
    cuts = np.argsort(-isolation, axis=1, kind="stable")[:, :2]
    rows, ranks = np.nonzero(np.take_along_axis(isolation, cuts, axis=1) >= [0, 1])
    sizes = cuts[rows, ranks] + 1
    drops = isolation[rows, sizes - 1]
    # Where unrelated profiles vary no more than independent genes do, isolation alone suffices.
    heights = fisher_z[rows, sizes - 1] / background[rows]
    dispersion = background[rows] * np.sqrt(queries.shape[1])
    isolation_evidence = np.minimum(heights / _FULL_HEIGHT, drops / _FULL_DROP) / dispersion
    # Conditioning rarely raises a correlation, so the plain one rules most sets out.
    is_candidate = (
        np.maximum(correlations[rows, 0] + _DROP_WEIGHT * drops, isolation_evidence) >= min_evidence
    )
    is_candidate &= gene_counts[rows] >= MIN_GENE_COUNT
    rows, sizes, drops, isolation_evidence = (
        values[is_candidate] for values in (rows, sizes, drops, isolation_evidence)
    )

    regressor_counts = np.minimum(gene_counts[rows] // 5, _REGRESSOR_COUNT)
    gram = _compute_gram(references) if len(references) <= _MAX_GRAM_SIZE else None
    partial = np.empty(len(rows))
    for index, (row, size) in enumerate(zip(rows, sizes, strict=True)):
        nearest = neighbors[row, : size + regressor_counts[index]]
        block = _compute_gram(references[nearest]) if gram is None else gram[nearest][:, nearest]
        partial[index] = _compute_partial_correlation(
            correlations[row, : len(nearest)], block, size
        )
    degrees_of_freedom = (gene_counts[rows] - regressor_counts - 3) * sizes
    sets = pd.DataFrame(
        {
            "query": rows,
            "size": sizes,
            "evidence": np.maximum(partial + _DROP_WEIGHT * drops, isolation_evidence),
            "z_score": np.arctanh(partial.clip(-0.999, 0.999)) * np.sqrt(degrees_of_freedom),
        }
    )
    set_indices, members = np.nonzero(np.arange(max_size) < sizes[:, None])
    cells = rows[set_indices], members
    return sets.iloc[set_indices].assign(
        reference=neighbors[cells], correlation=correlations[cells].clip(max=1)
    )


def _compute_gram(profiles: np.ndarray) -> np.ndarray:
    return profiles @ profiles.T


def _compute_partial_correlation(correlations: np.ndarray, gram: np.ndarray, size: int) -> float:
    """Average a query's correlations with its first ``size`` neighbors, given the others.

    ``gram`` holds the correlations among the neighbors.
    """
    cross = np.column_stack([correlations[size:], gram[size:, :size]])
    weights = np.linalg.solve(gram[size:, size:] + _RIDGE * np.eye(len(cross)), cross)
    covariances = correlations[:size] - cross[:, 0] @ weights[:, 1:]
    variances = np.maximum(1 - np.sum(cross * weights, axis=0), 1e-6)
    # The more distant half only: true replicates must not vouch for a second patient's samples.
    return float(np.mean((covariances / np.sqrt(variances[0] * variances[1:]))[(size - 1) // 2 :]))


def _estimate_background(queries: np.ndarray, references: np.ndarray) -> np.ndarray:
    """Estimate the SD of each query's correlations with unrelated samples."""
    sample = references[:: -(-len(references) // _BACKGROUND_SIZE)]
    ordered = np.sort(queries @ sample.T, axis=1)
    # Quantiles 1/6 and 2/3 lie 1.4 SDs apart; the top third of the samples may be replicates.
    spread = (ordered[:, 2 * len(sample) // 3] - ordered[:, len(sample) // 6]) / 1.4
    return np.maximum(spread, 1 / np.sqrt(queries.shape[1]))


def _find_neighbors(
    queries: np.ndarray, references: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Find each query's ``count`` nearest references other than itself, and the correlations."""
    neighbors = np.empty((len(queries), count), dtype=np.int32)
    correlations = np.empty((len(queries), count), dtype=np.float32)
    for rows, columns in _split_into_buckets(queries, references):
        bucket = references if len(columns) == len(references) else references[columns]
        for start in range(0, len(rows), _QUERY_BLOCK_SIZE):
            block = rows[start : start + _QUERY_BLOCK_SIZE]
            distances = -queries[block] @ bucket.T
            if queries is references:
                distances[block[:, None] == columns] = np.inf
            top = np.argpartition(distances, count - 1, axis=1)[:, :count]
            distances = np.take_along_axis(distances, top, axis=1)
            order = np.argsort(distances, axis=1)
            neighbors[block] = columns[np.take_along_axis(top, order, axis=1)]
            correlations[block] = -np.take_along_axis(distances, order, axis=1)
    return neighbors, correlations


def _split_into_buckets(
    queries: np.ndarray, references: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield indices of queries, and of the references to compare them with.

    Beyond one bucket, a query meets only the references nearest to its own nearest pivot, which
    keeps the time linear.
    """
    if len(references) <= _BUCKET_SIZE:
        yield np.arange(len(queries)), np.arange(len(references))
        return
    pivots = references[:: max(128, len(references) // 512)]
    nearest_pivot = np.argmax(queries @ pivots.T, axis=1)
    for index, distances in enumerate(-pivots @ references.T):
        columns = np.argpartition(distances, _BUCKET_SIZE)[:_BUCKET_SIZE]
        yield np.flatnonzero(nearest_pivot == index), columns
