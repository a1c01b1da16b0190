"""Normalization of sequencing counts by the median of ratios."""

from typing import Any, Self

import numpy as np

from .._parameters import check_number
from .._table import CATEGORICAL, NUMERIC, FeatureTypes, Schema, Table, read_table
from ..exceptions import InputError
from ._base import ColumnKeepingTransformer, compute_row_medians
from ._states import CountNormalization

_MAX_REFERENCE_COUNT = 500
_MIN_REFERENCE_COUNT = 10


class CountNormalizer(ColumnKeepingTransformer):
    """Divide each sample's counts by its size factor, and take the logarithm.

    A size factor is the median, over the reference genes, of the sample's count divided by the
    gene's geometric mean in training. The result is ``log2(count / factor + pseudocount)``. It
    depends neither on the sequencing depth nor on the other samples.

    Parameters
    ----------
    pseudocount : float, default=1.0
        Positive number that is added before the logarithm.
    feature_types : str or mapping, default="auto"
        How to read the columns. Categorical features pass through.

    Attributes
    ----------
    reference_genes_ : ndarray of shape (n_references,)
        Names of at most 500 genes that have no zero in training, best expressed first. Where
        fewer than ten genes qualify, those with the fewest zeros are used.
    reference_indices_ : ndarray of shape (n_references,)
        Their indices among the features.
    reference_log_means_ : ndarray of shape (n_references,)
        Mean natural logarithm of their positive counts in training.

    See Also
    --------
    ReferenceGeneNormalizer : Normalize logarithms by housekeeping genes.

    References
    ----------
    Anders and Huber, "Differential expression analysis for sequence count data", Genome
    Biology 11, R106, 2010.

    Examples
    --------
    >>> from sklearn_fuzzy import CountNormalizer
    >>> counts = [[10, 40, 90], [40, 160, 360]]
    >>> CountNormalizer().fit(counts).compute_size_factors(counts).round(2)
    array([0.5, 2. ])
    """

    def __init__(self, *, pseudocount: float = 1.0, feature_types: FeatureTypes = "auto") -> None:
        self.pseudocount = pseudocount
        self.feature_types = feature_types

    @property
    def reference_genes_(self) -> np.ndarray:
        """Names of the reference genes."""
        return self.schema_.names[self.reference_indices_]

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the reference genes in ``X``, of shape (n_samples, n_columns)."""
        check_number("pseudocount", self.pseudocount, low=0, exclusive=True)
        table = read_table(self, X, reset=True)
        genes = table.schema.find_features(NUMERIC)
        columns = table.schema.first[genes]
        minima = _check_non_negative(table)[columns]
        ranks = minima.astype(float)
        if np.count_nonzero(minima > 0) < min(_MIN_REFERENCE_COUNT, len(genes) / 2):
            ranks = np.count_nonzero(table.values > 0, axis=0)[columns]
        candidates = np.flatnonzero(ranks > 0)
        if len(candidates) > _MAX_REFERENCE_COUNT:
            limit = np.partition(ranks, -_MAX_REFERENCE_COUNT)[-_MAX_REFERENCE_COUNT]
            candidates = np.flatnonzero(ranks >= limit)
        logs = _compute_logs(table.copy_columns(columns[candidates]))
        means = np.nanmean(logs, axis=0)
        # Ties in rank go by the mean, so that the order of the columns does not matter.
        order = np.lexsort((-means, -ranks[candidates]))[:_MAX_REFERENCE_COUNT]
        self.reference_indices_, self.reference_log_means_ = genes[candidates[order]], means[order]
        return self

    def compute_size_factors(self, X: Any) -> np.ndarray:
        """Compute the size factors, of shape (n_samples,); NaN without any reference count."""
        return self._compute_size_factors(read_table(self, X, reset=False))

    def transform(self, X: Any) -> Any:
        """Compute the log2 normalized counts: a frame if ``X`` is one, else an array."""
        table = read_table(self, X, reset=False)
        _check_non_negative(table)
        factors = self._compute_size_factors(table).astype(table.source.dtype)
        values = table.values / factors[:, None]
        values += self.pseudocount
        return self._format_output(table, np.log2(values, out=values), X)

    def export_state(self, schema: Schema, required_features: set[str]) -> CountNormalization:
        """Record the normalization of ``required_features`` for a signature file."""
        return CountNormalization.from_fitted(self, schema, required_features)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags

    def _compute_size_factors(self, table: Table) -> np.ndarray:
        logs = _compute_logs(table.copy_columns(table.schema.first[self.reference_indices_]))
        if not logs.shape[1]:
            return np.ones(len(table))
        return np.exp(compute_row_medians(logs - self.reference_log_means_))


def _compute_logs(counts: np.ndarray) -> np.ndarray:
    """Take natural logarithms in float64, with NaN for a count of 0."""
    return np.log(np.where(counts > 0, counts, np.nan), dtype=np.float64)


def _check_non_negative(table: Table) -> np.ndarray:
    """Reject a negative count, and return the minimum of each column."""
    minima = np.fmin.reduce(table.values)
    is_negative = (minima < 0) & (table.schema.kinds != CATEGORICAL)[table.schema.column_features]
    if is_negative.any():
        column = is_negative.argmax()
        raise InputError(
            f"Negative values in data: {table.schema.columns[column]!r} has {minima[column]:g}, so "
            "these are not counts. State the scale of the values with --scale."
        )
    return np.nan_to_num(minima)
