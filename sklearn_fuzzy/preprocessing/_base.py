"""Shared parts of the transformers that keep every column."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from .._table import CATEGORICAL, Table, TableMixin, format_output, get_named_schema


class ColumnKeepingTransformer(TableMixin, TransformerMixin, BaseEstimator):
    """Transformer that changes numbers and bounds, and keeps names, dtype and categories."""

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the columns that `transform` returns."""
        return get_named_schema(self, input_features).columns

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @staticmethod
    def _format_output(table: Table, values: np.ndarray, X: Any) -> Any:
        categories = table.schema.first[table.schema.find_features(CATEGORICAL)]
        values[:, categories] = table.copy_columns(categories)
        return format_output(table.with_values(values.astype(table.source.dtype, copy=False)), X)


def compute_row_medians(values: np.ndarray) -> np.ndarray:
    """Compute each row's median without NaN, several times as fast as ``numpy.nanmedian``."""
    ordered, rows = np.sort(values, axis=1), np.arange(len(values))  # NaN sorts last.
    counts = np.count_nonzero(ordered == ordered, axis=1)
    return (ordered[rows, (counts - 1) // 2] + ordered[rows, counts // 2]) / 2
