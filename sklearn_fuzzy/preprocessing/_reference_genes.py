"""Normalization of each sample by its stable genes."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from .._fuzzy.moments import COUNT, MAXIMUM, MEAN, MINIMUM, SUM_OF_SQUARES
from .._fuzzy.summary import compute_pooled_moments
from .._parameters import check_number
from .._table import (
    CATEGORICAL,
    NUMERIC,
    FeatureTypes,
    Schema,
    Table,
    as_table,
    read_table,
)
from ..exceptions import InputError
from ._base import ColumnKeepingTransformer, compute_row_medians
from ._states import ReferenceGenes

_MAX_LOG_RANGE = 100
_CANDIDATES_PER_REFERENCE = 3


class ReferenceGeneNormalizer(ColumnKeepingTransformer):
    """Subtract the mean of each sample's reference genes from its log expression values.

    The references are the candidates that move together most closely in training. Every
    numeric and interval feature is shifted, so keep clinical numbers out of ``X``. A sample's
    result does not depend on the other samples that come with it.

    Parameters
    ----------
    candidates : sequence of str, optional
        The housekeeping genes to choose from, all of which ``X`` must have. By default, the
        least variable genes in the more highly expressed half, three for each reference.
    n_references : int, default=20
        How many to choose. If there are no more candidates than that, all are used.
    feature_types : str or mapping, default="auto"
        ``"auto"``, one of ``"numeric"``, ``"interval"`` and ``"categorical"``, or a mapping
        from columns to those.

    Attributes
    ----------
    reference_genes_ : ndarray of str
        The chosen genes, most stable first.
    reference_indices_ : ndarray of int
        Their positions among the features.
    reference_means_ : ndarray of float
        Their training means, which keep a missing reference from shifting a sample.
    stability_ : ndarray of float
        For each, the mean SD of its difference from the other references. Lower is more stable.

    See Also
    --------
    CountNormalizer : Normalize sequencing counts by size factors.

    References
    ----------
    Vandesompele et al., "Accurate normalization of real-time quantitative RT-PCR data by
    geometric averaging of multiple internal control genes", Genome Biology 3, 2002.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_fuzzy import ReferenceGeneNormalizer
    >>> X = pd.DataFrame({"ACTB": [10.0, 12.0], "MKI67": [7.0, 9.0]})
    >>> ReferenceGeneNormalizer(["ACTB"]).fit_transform(X)["MKI67"].tolist()
    [-3.0, -3.0]
    """

    def __init__(
        self,
        candidates: Sequence[str] | None = None,
        *,
        n_references: int = 20,
        feature_types: FeatureTypes = "auto",
    ) -> None:
        self.candidates = candidates
        self.n_references = n_references
        self.feature_types = feature_types

    @property
    def reference_genes_(self) -> np.ndarray:
        """Names of the reference genes, most stable first."""
        return self.schema_.names[self.reference_indices_]

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the reference genes in ``X``; ``y`` is ignored."""
        check_number("n_references", self.n_references, low=1, integer=True)
        table = read_table(self, X, reset=True)
        _check_logarithms(table)
        candidates = (
            self._screen_candidates(table)
            if self.candidates is None
            else self._find_candidates(table)
        )
        values = table.copy_columns(table.schema.first[candidates]).astype(np.float64)
        chosen, self.stability_ = _select_most_stable(values, self.n_references)
        self.reference_indices_ = candidates[chosen]
        self.reference_means_ = np.nanmean(values[:, chosen], axis=0)
        return self

    def transform(self, X: Any) -> Any:
        """Shift each sample by the mean of its references.

        Parameters
        ----------
        X : array or DataFrame of shape (n_samples, n_columns)
            The same columns as in ``fit``.

        Returns
        -------
        array or pandas.DataFrame
            The same features. A sample that lacks every reference becomes missing.
        """
        table = read_table(self, X, reset=False)
        schema = table.schema
        deviations = (
            table.copy_columns(schema.first[self.reference_indices_]) - self.reference_means_
        )
        with np.errstate(invalid="ignore"):
            shifts = np.nansum(deviations, axis=1) / (~np.isnan(deviations)).sum(axis=1)
        shifts += self.reference_means_.mean()
        values = table.values - shifts[:, None].astype(table.values.dtype)
        return self._format_output(table, values, X)

    def export_state(self, schema: Schema, required_features: set[str]) -> ReferenceGenes:
        """Record the transformation of ``required_features`` for a signature file."""
        return ReferenceGenes.from_fitted(self, schema, required_features)

    def _find_candidates(self, table: Table) -> np.ndarray:
        if self.candidates is None or isinstance(self.candidates, str) or not len(self.candidates):
            raise InputError(f"candidates must be a list of gene names; got {self.candidates!r}.")
        numeric = table.schema.find_features(NUMERIC)
        names = list(dict.fromkeys(map(str, self.candidates)))
        found = pd.Index(table.schema.names[numeric]).get_indexer(pd.Index(names))
        if absent := [name for name, at in zip(names, found, strict=True) if at < 0]:
            raise InputError(
                f"{len(absent)} candidate(s) are no numeric feature of X: {absent[:5]}."
            )
        candidates = numeric[np.sort(found)]
        candidates = candidates[
            _is_mostly_observed(table.copy_columns(table.schema.first[candidates]))
        ]
        if not len(candidates):
            raise InputError("Every one of the candidates is missing in most samples.")
        return candidates

    def _screen_candidates(self, table: Table) -> np.ndarray:
        """Find stable, well-expressed genes; those at the detection limit only appear stable."""
        moments = compute_pooled_moments(table, np.ones(len(table)))[:, 0]
        genes = table.schema.find_features(NUMERIC)
        genes = genes[moments[COUNT, genes] > len(table) / 2]
        if not len(genes):
            raise InputError("X has no numeric feature that most samples have, to be a reference.")
        means = moments[MEAN, genes]
        deviations = table.values.take(table.schema.first[genes], axis=1) - means
        # A sample's overall level is what the references should follow, so it is no instability.
        deviations -= compute_row_medians(deviations)[:, None]
        residual = compute_pooled_moments(as_table(deviations, "numeric"), np.ones(len(table)))[
            :, 0
        ]
        spread = residual[SUM_OF_SQUARES] / residual[COUNT]
        unfit = (means < np.median(means)) | (moments[MAXIMUM] == moments[MINIMUM])[genes]
        ranked = np.lexsort((spread, unfit))
        count = min(_CANDIDATES_PER_REFERENCE * self.n_references, np.count_nonzero(~unfit))
        return genes[np.sort(ranked[: max(count, 1)])]


def _is_mostly_observed(values: np.ndarray) -> np.ndarray:
    return np.isnan(values).mean(axis=0) < 0.5


def _check_logarithms(table: Table) -> None:
    ranges = np.fmax.reduce(table.values) - np.fmin.reduce(table.values)
    wide = (ranges[table.schema.first] > _MAX_LOG_RANGE) & (table.schema.kinds != CATEGORICAL)
    if wide.any():
        raise InputError(
            f"The values of {table.schema.names[wide][0]!r} span more than {_MAX_LOG_RANGE}, so "
            "they are not logarithms. Take log2 first, and leave clinical numbers out."
        )


def _select_most_stable(values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Drop the column whose differences from the others vary most, until `count` are left."""
    observed = (~np.isnan(values)).astype(np.float64)
    centered = np.nan_to_num(values - np.nanmean(values, axis=0))
    # The SD of each pair's difference, over the samples that have both.
    shared, sums, squares = (part.T @ observed for part in (observed, centered, centered**2))
    mean_square = (squares + squares.T - 2 * centered.T @ centered) / shared
    spread = np.sqrt(np.maximum(mean_square - ((sums - sums.T) / shared) ** 2, 0))
    np.fill_diagonal(spread, 0)
    totals = spread.sum(axis=1)
    for _ in range(len(totals) - count):
        worst = len(totals) - 1 - np.argmax(totals[::-1])  # A tie keeps the earlier column.
        totals -= spread[worst]
        totals[worst] = -np.inf
    kept = np.flatnonzero(np.isfinite(totals))
    kept = kept[np.argsort(totals[kept], kind="stable")]
    return kept, totals[kept] / max(len(kept) - 1, 1)
