"""Imputation, scaling and inner products of one outer fold, shared by all baselines."""

from functools import cached_property

import numpy as np
from scipy.linalg import eigh

from .._simd.jit import compile_reduction_kernel
from .._table import Table

# Bounds the z-score of an outlying test value, so that products stay finite in float32.
_MAX_Z_SCORE = 1e6


def encode_columns(table: Table) -> np.ndarray:
    """Return columns x samples, with interval bounds as they are and a 0/1 column per level."""
    levels = {table.schema.first[f]: len(known) for f, known in table.schema.levels.items()}
    columns = table.values.T
    if not levels:
        return np.ascontiguousarray(columns)
    blocks = [np.delete(columns, list(levels), axis=0)]
    for column, count in levels.items():
        codes = columns[column]
        blocks.append(np.where(np.isnan(codes), np.nan, codes == np.arange(count)[:, None]))
    return np.ascontiguousarray(np.vstack(blocks, dtype=columns.dtype))


class FoldSpace:
    """All samples, imputed and standardized with the training samples of one fold.

    Inner products are divided by the number of varying columns, so that the training samples have
    a mean squared length of 1 and one grid of penalties suits tables of any width. They are taken
    only with the `anchors`, which keeps time and memory linear in the number of samples.

    Attributes
    ----------
    columns : ndarray of shape (n_columns, n_samples)
        Z-scores of the columns that vary, in float32, with 0 for a missing value.
    train, anchors : ndarray
        Rows of the training samples, and a subset of them.
    """

    def __init__(self, columns: np.ndarray, train: np.ndarray, anchors: np.ndarray) -> None:
        self.train, self.anchors = train, anchors
        scores = np.zeros(columns.shape, dtype=np.float32)
        train_counts = np.bincount(train, minlength=columns.shape[1]).astype(float)
        self.columns = scores[
            : max(_standardize_columns(columns, train_counts, len(train), scores), 1)
        ]

    @cached_property
    def gram_matrix(self) -> np.ndarray:
        """Inner products, of shape (n_samples, n_anchors)."""
        columns = self.columns
        if 2 * len(self.anchors) > columns.shape[1]:  # A symmetric product costs half as much.
            products = (columns.T @ columns).take(self.anchors, axis=1)
        else:
            products = columns.T @ columns.take(self.anchors, axis=1)
        return products / np.float64(len(columns))

    @cached_property
    def squared_lengths(self) -> np.ndarray:
        """Inner product of each sample with itself."""
        return np.einsum("ji,ji->i", self.columns, self.columns) / np.float64(len(self.columns))

    @cached_property
    def squared_distances(self) -> np.ndarray:
        """Squared Euclidean distances, of shape (n_samples, n_anchors)."""
        lengths = self.squared_lengths
        return np.maximum(lengths[:, None] + lengths[self.anchors] - 2 * self.gram_matrix, 0)

    @cached_property
    def cosine_distances(self) -> np.ndarray:
        """Cosine distances, of shape (n_samples, n_anchors)."""
        lengths = np.sqrt(self.squared_lengths)
        products = np.outer(lengths, lengths[self.anchors])
        return 1 - self.gram_matrix / np.maximum(products, np.finfo(float).tiny)

    @cached_property
    def components(self) -> np.ndarray:
        """Principal components in the span of the anchors, of shape (n_components, n_samples).

        A linear model with an L2 penalty has its solution in the span of the training samples, so
        it predicts the same from these few columns as from all genes.
        """
        if len(self.columns) <= len(self.anchors):
            training = self.columns.take(self.train, axis=1)
            axes = np.linalg.eigh(training @ training.T)[1]
            return axes.T @ self.columns / np.float32(len(self.columns) ** 0.5)
        gram = self.gram_matrix.astype(np.float32)
        variances, axes = eigh(gram[self.anchors], check_finite=False, driver="evd")
        # Below this floor lies the rounding error of the single-precision product.
        floor = max(1e-6 * variances[-1], np.finfo(np.float32).tiny)
        scales = (variances > floor) / np.sqrt(np.maximum(variances, floor))
        return (axes * scales).T @ gram.T


@compile_reduction_kernel
def _standardize_columns(
    columns: np.ndarray, train_counts: np.ndarray, train_size: int, scores: np.ndarray
) -> int:
    """Write the z-scores of the columns that vary in training to `scores`, and count them."""
    sample_count, kept_count = columns.shape[1], 0
    for j in range(len(columns)):
        total, count, first, differs = 0.0, 0.0, 0.0, False
        for i in range(sample_count):
            if train_counts[i] > 0 and not np.isnan(columns[j, i]):
                first = columns[j, i]
                break
        for i in range(sample_count):
            is_used = (train_counts[i] > 0) & (columns[j, i] == columns[j, i])
            total += train_counts[i] * columns[j, i] if is_used else 0.0
            count += train_counts[i] if is_used else 0.0
            differs |= is_used & (columns[j, i] != first)
        mean, squares = total / count, 0.0
        for i in range(sample_count):
            is_used = (train_counts[i] > 0) & (columns[j, i] == columns[j, i])
            squares += train_counts[i] * (columns[j, i] - mean) ** 2 if is_used else 0.0
        if differs and 0 < squares < np.inf:
            factor = np.sqrt(train_size / squares)
            for i in range(sample_count):
                z = (columns[j, i] - mean) * factor
                scores[kept_count, i] = min(max(z, -_MAX_Z_SCORE), _MAX_Z_SCORE) if z == z else 0
            kept_count += 1
    return kept_count


@compile_reduction_kernel
def sum_moments(
    columns: np.ndarray, weights: np.ndarray, sums: np.ndarray, squares: np.ndarray
) -> None:
    """Write ``weights @ columns.T`` to `sums`, and the same for ``columns**2`` to `squares`."""
    for j in range(len(columns)):
        for k in range(len(weights)):
            total = square_total = np.float32(0)
            for i in range(columns.shape[1]):
                weighted = weights[k, i] * columns[j, i]
                total += weighted
                square_total += weighted * columns[j, i]
            sums[k, j], squares[k, j] = total, square_total
