"""Removal of batch and cohort effects, without labels."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from .._table import (
    CATEGORICAL,
    Schema,
    Table,
    TableMixin,
    format_output,
    get_named_schema,
    read_table,
)
from ..exceptions import InputError
from ._states import StratumCentering


class StratumCenterer(TableMixin, TransformerMixin, BaseEstimator):
    """Shift each stratum, such as a batch, so that its means equal the overall training means.

    No labels are used, so a difference between strata cannot pass as signal. A sample whose
    stratum was not seen in training is left unchanged. The stratum column is dropped.

    Parameters
    ----------
    column : str
        Name of the categorical column of ``X`` that holds each sample's stratum.

    Attributes
    ----------
    offsets_ : ndarray of shape (n_strata, n_columns)
        Mean of each stratum minus the overall mean; 0 for categorical features.
    means_, sds_ : ndarray of shape (n_columns,)
        Overall means, and standard deviations within the strata.

    See Also
    --------
    sklearn_fuzzy.cross_evaluate : Its ``strata`` compares samples within each stratum.

    References
    ----------
    Sims et al., "The removal of multiplicative, systematic bias allows integration of breast
    cancer gene expression datasets", BMC Medical Genomics 1, 42, 2008.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_fuzzy import StratumCenterer
    >>> X = pd.DataFrame({"gene": [1.0, 3.0, 11.0, 13.0], "batch": ["A", "A", "B", "B"]})
    >>> StratumCenterer("batch").fit_transform(X)["gene"].tolist()
    [6.0, 8.0, 6.0, 8.0]
    """

    def __init__(self, column: str) -> None:
        self.column = column

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the offsets from ``X``, of shape (n_samples, n_columns); ``y`` is ignored."""
        table = read_table(self, X, reset=True)
        schema = table.schema
        found = [index for index in schema.levels if schema.names[index] == self.column]
        if not found:
            raise InputError(f"column={self.column!r} is not a categorical column of X.")
        self.stratum_index_ = found[0]
        strata = np.arange(len(schema.levels[found[0]]))[:, None] == self._read_codes(table)
        strata = strata.astype(np.float64)
        is_observed = ~np.isnan(table.values)
        values = np.where(is_observed, table.values, np.float64(0))
        sums, counts = strata @ values, strata @ is_observed
        self.means_ = sums.sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
        offsets = (sums - counts * self.means_) / np.maximum(counts, 1)
        total = np.einsum("ij,ij->j", values, values) - counts.sum(axis=0) * self.means_**2
        within = np.maximum(total - (counts * offsets**2).sum(axis=0), 0)
        self.sds_ = np.sqrt(within / np.maximum(counts.sum(axis=0), 1))
        # Both bounds of an interval move by the offset of its midpoint.
        offsets = (offsets[:, schema.first] + offsets[:, schema.second]) / 2
        self.offsets_ = (offsets * (schema.kinds != CATEGORICAL))[:, schema.column_features]
        return self

    def transform(self, X: Any) -> Any:
        """Subtract each sample's offsets, and drop the stratum column."""
        table = read_table(self, X, reset=False)
        offsets = np.vstack([self.offsets_, np.zeros(table.shape[1])]).astype(table.source.dtype)
        centered = table.with_values(table.values - offsets[self._read_codes(table)])
        return format_output(centered.select_features(self._get_kept_features()), X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the columns that `transform` returns."""
        return (
            get_named_schema(self, input_features)
            .select_features(self._get_kept_features())[0]
            .columns
        )

    def get_output_names(self, schema: Schema) -> np.ndarray:
        """Return the names of the output features, given those of the input."""
        return schema.names[self._get_kept_features()]

    def export_state(self, schema: Schema, required_features: set[str]) -> StratumCentering:
        """Record the offsets of ``required_features`` for a signature file."""
        return StratumCentering.from_fitted(self, schema, required_features)

    def _get_kept_features(self) -> np.ndarray:
        return np.delete(np.arange(len(self.schema_)), self.stratum_index_)

    def _read_codes(self, table: Table) -> np.ndarray:
        """Read each sample's stratum code, or -1 if it is missing or unknown."""
        codes = table.copy_columns(table.schema.first[[self.stratum_index_]])[:, 0]
        return np.nan_to_num(codes, nan=-1).astype(np.intp)
