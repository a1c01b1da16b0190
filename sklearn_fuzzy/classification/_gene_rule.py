"""Base class and gene ranking of the published two-class expression rules."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from .._fuzzy.margins import select_top_features
from .._fuzzy.moments import MIN_VARIATION
from .._fuzzy.summary import compute_feature_moments, summarize_classes
from .._table import Table, TableMixin, as_table, read_table
from .._table.labels import read_labels
from ..exceptions import InputError


class GeneRule(TableMixin, ClassifierMixin, BaseEstimator):
    """Base class of two-class rules that set ``selected_indices_`` in ``fit``."""

    selected_indices_: np.ndarray

    @property
    def selected_features_(self) -> np.ndarray:
        """Names of the genes that the rule uses."""
        return self.schema_.names[self.selected_indices_]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _read_training(self, X: Any, y: Any) -> tuple[Table, np.ndarray]:
        """Return the table and the class code, 0 or 1, of each sample."""
        table = read_table(self, X, reset=True)
        labels = read_labels(X, y)
        if len(labels.classes) > 2:
            raise InputError(
                f"Only binary classification is supported. y has {len(labels.classes)} classes."
            )
        if table.schema.levels:
            name = table.schema.names[next(iter(table.schema.levels))]
            raise InputError(
                f"{type(self).__name__} takes expression values, but {name!r} is categorical."
            )
        self.classes_ = labels.classes
        return table, labels.codes

    def _read_genes(self, X: Any) -> np.ndarray:
        return self._extract_genes(read_table(self, X, reset=False))

    def _extract_genes(self, table: Table) -> np.ndarray:
        """Return the values of the selected genes, with intervals as their midpoints."""
        return (
            table.select_features(self.selected_indices_)
            .compute_midpoints()
            .astype(np.float64, copy=False)
        )


def compute_observed_mean(values: np.ndarray) -> np.ndarray:
    """Compute column means as ``np.nanmean`` does, but without a warning for empty columns."""
    with np.errstate(invalid="ignore"):
        observed = values == values
        return np.where(observed, values, 0).sum(axis=0) / np.count_nonzero(observed, axis=0)


def select_most_correlated(
    table: Table, codes: np.ndarray, size: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices and correlations of the genes most correlated with the class.

    A missing value counts as the gene's mean. Genes that are constant, or unobserved in a
    class, are kept only if there is no other.
    """
    if not table.schema.all_numeric:
        table = as_table(table.compute_midpoints(), "numeric")
    summary = summarize_classes(table, codes, np.ones(len(codes)), 2)
    count, mean, squares, minimum, maximum = compute_feature_moments(summary, table.schema)[:, 0]
    usable = (maximum.max(axis=0) - minimum.min(axis=0) > MIN_VARIATION) & count.all(axis=0)
    # Point-biserial correlation from the class moments, without a second pass over the data.
    shift = mean[1] - mean[0]
    covariation = shift * count.prod(axis=0) / np.maximum(count.sum(axis=0), 1)
    variation = (squares.sum(axis=0) + covariation * shift) * codes.var() * len(codes)
    correlations = covariation / np.sqrt(np.where(usable, variation, np.inf))
    n_kept = min(max(usable.sum(), 1), size or len(usable))
    order = select_top_features(np.where(usable, np.abs(correlations), -1.0), n_kept)
    return order, correlations[order]
