"""Conversion of probes to genes with a user-supplied mapping."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from .._base.probes import ProbeMap, assign_genes, select_first_per_gene
from .._parameters import check_option
from .._table import (
    NUMERIC,
    FeatureTypes,
    Schema,
    TableMixin,
    format_output,
    get_named_schema,
    read_table,
)
from ..exceptions import InputError
from ._states import ProbeMean


def map_identifiers(
    X: pd.DataFrame, mapping: ProbeMap, *, unmapped: str = "drop", repeated: str = "error"
) -> pd.DataFrame:
    """Rename the columns of a table, for example from probes to Entrez identifiers.

    Parameters
    ----------
    X : DataFrame
        One row for each sample. Categorical and interval features keep their names.
    mapping : mapping or Series
        The new name for each old one, as from `sklearn_fuzzy.io.read_identifier_map`.
    unmapped : {"drop", "keep"}, default="drop"
        What to do with the numeric columns that `mapping` lacks.
    repeated : {"error", "mean"}, default="error"
        What to do when several columns get one name.

    Returns
    -------
    DataFrame
    """
    check_option("repeated", repeated, ("error", "mean"))
    collapser = ProbeCollapser(mapping, unmapped=unmapped)
    mapped = collapser.fit_transform(X.set_axis(X.columns.astype(str), axis=1))
    shared = collapser.genes_[np.bincount(collapser.probe_genes_) > 1]
    if len(shared) and repeated == "error":
        raise InputError(
            f"{len(shared)} name(s) would be given to several columns, the first being "
            f'{shared[0]!r}. Pass repeated="mean", or use ProbeCollapser or BestProbeSelector.'
        )
    return mapped


class ProbeCollapser(TableMixin, TransformerMixin, BaseEstimator):
    """Turn the probes of each gene into one feature, named after the gene.

    Categorical and interval features pass through under their own names.

    Parameters
    ----------
    mapping : mapping or Series, optional
        Each probe's gene. Without it, every probe is a gene of its own.
    method : {"mean", "variance"}, default="mean"
        The mean of a gene's observed probes, or the one probe that varies most in training.
    unmapped : {"drop", "keep"}, default="drop"
        What to do with the probes that have no gene.
    feature_types : str or mapping, default="auto"
        ``"auto"``, one of ``"numeric"``, ``"interval"`` and ``"categorical"``, or a mapping
        from columns to those.

    Attributes
    ----------
    genes_ : ndarray of str
        The output features, in the order of their first probes.
    probe_indices_ : ndarray of int
        The indices of the input features in use, gene by gene.
    probe_genes_ : ndarray of int
        For each of those, its index in `genes_`.

    See Also
    --------
    sklearn_fuzzy.BestProbeSelector : Chooses each gene's probe by the labels.

    References
    ----------
    .. [1] J. A. Miller et al., "Strategies for aggregating gene expression data: the collapseRows
       R function", BMC Bioinformatics, 2011.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_fuzzy import ProbeCollapser
    >>> X = pd.DataFrame({"p1": [1.0, 2, 8, 9], "p2": [5.0, 2, 4, 3], "p3": [1.0, 0, 3, 5]})
    >>> mapping = {"p1": "ESR1", "p2": "ESR1", "p3": "AURKA"}
    >>> ProbeCollapser(mapping).fit_transform(X).head(2)
       ESR1  AURKA
    0   3.0    1.0
    1   2.0    0.0
    """

    def __init__(
        self,
        mapping: ProbeMap | None = None,
        *,
        method: str = "mean",
        unmapped: str = "drop",
        feature_types: FeatureTypes = "auto",
    ) -> None:
        self.mapping = mapping
        self.method = method
        self.unmapped = unmapped
        self.feature_types = feature_types

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find each gene's probes in ``X``; ``y`` is ignored."""
        check_option("method", self.method, ("mean", "variance"))
        table = read_table(self, X, reset=True)
        codes, self.genes_ = assign_genes(table.schema, self.mapping, self.unmapped)
        probes = np.flatnonzero(codes >= 0)
        if self.method == "variance":
            variance = _compute_variance(table.copy_columns(table.schema.first[probes]))
            probes = select_first_per_gene(probes[np.argsort(-variance, kind="stable")], codes)
        self.probe_indices_ = probes[np.argsort(codes[probes], kind="stable")]
        self.probe_genes_ = codes[self.probe_indices_]
        return self

    def transform(self, X: Any) -> Any:
        """Collapse the probes.

        Parameters
        ----------
        X : array or DataFrame of shape (n_samples, n_columns)
            The same columns as in ``fit``.

        Returns
        -------
        array or pandas.DataFrame
            One feature for each gene.
        """
        table = read_table(self, X, reset=False)
        schema, columns = table.schema.select_features(self._get_first_probes())
        # Each output column averages the probes of one gene, or copies a bound or a code.
        is_number = table.schema.kinds[self.probe_indices_] == NUMERIC
        copied = np.flatnonzero(schema.kinds[schema.column_features] != NUMERIC)
        targets = np.append(schema.first[self.probe_genes_[is_number]], copied)
        sources = np.append(table.schema.first[self.probe_indices_[is_number]], columns[copied])
        values = _average_columns(table.values, sources, targets)
        return format_output(table.with_values(values, replace(schema, given_names=self.genes_)), X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the columns that `transform` returns."""
        schema = get_named_schema(self, input_features).select_features(self._get_first_probes())[0]
        return (
            schema if self.mapping is None else replace(schema, given_names=self.genes_)
        ).columns

    def get_output_names(self, schema: Schema) -> np.ndarray:
        """Return the names of the output features, given the input features of ``schema``."""
        return schema.names if self.mapping is None else self.genes_

    def export_state(self, schema: Schema, required_features: set[str]) -> ProbeMean:
        """Record the fitted state that a signature file needs for ``required_features``."""
        return ProbeMean.from_fitted(self, schema, required_features)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _get_first_probes(self) -> np.ndarray:
        return self.probe_indices_[np.unique(self.probe_genes_, return_index=True)[1]]


def _average_columns(values: np.ndarray, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Average the observed values of the columns ``sources`` that share a target column."""
    ones = np.ones(len(sources), dtype=values.dtype)
    indicator = csr_array((ones, (targets, sources)), (targets.max() + 1, values.shape[1]))
    sums, counts = indicator @ values.T, np.bincount(targets)[:, None].astype(values.dtype)
    if np.isnan(sums).any():
        observed = values.T == values.T
        sums, counts = indicator @ np.where(observed, values.T, 0), indicator @ observed
    with np.errstate(invalid="ignore"):
        sums /= counts
    return sums.T


def _compute_variance(values: np.ndarray) -> np.ndarray:
    """Compute the variance of each column's observed values, or -1 with fewer than two."""
    return pd.DataFrame(values, dtype=np.float64).var().fillna(-1).to_numpy()
