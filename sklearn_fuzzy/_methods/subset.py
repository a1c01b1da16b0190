"""Pipeline steps that keep some features, without looking at the outcome."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from .._base.selector import RankingSelector
from .._table import NUMERIC, read_table

_MIN_EXPECTED_COUNT = 10
_SHALLOW_QUANTILE = 0.1
_MIN_KEPT_GENES = 50


class FeatureSubset(RankingSelector):
    """Keep those of ``features`` that ``X`` has."""

    def __init__(self, features: Sequence[str]) -> None:
        self.features = features

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the features among those of ``X``."""
        names = read_table(self, X, reset=True, check_values=False).schema.names
        self.selected_indices_ = np.flatnonzero(pd.Index(names).isin(self.features))
        return self


class LowCountFilter(RankingSelector):
    """Drop the genes with under ten expected reads in a shallow sample, except those in ``keep``.

    After normalization, the zeros and the variance of such genes still reveal the sequencing
    depth, which would pass as signal wherever depth follows the outcome.
    """

    def __init__(self, keep: Sequence[str] = ()) -> None:
        self.keep = keep

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the genes with enough reads in the counts ``X``."""
        table = read_table(self, X, reset=True, check_values=False)
        schema, values = table.schema, table.values
        is_gene = schema.kinds == NUMERIC
        if np.isnan(depths := values.sum(axis=1)).any():
            values = np.nan_to_num(values)
            depths = values.sum(axis=1)
        shares = values.sum(axis=0)[schema.first] / (depths.sum() or 1)
        expected_counts = shares * np.quantile(depths, _SHALLOW_QUANTILE)
        # Shallow data, such as single cells, keeps its best expressed genes.
        best = np.sort(expected_counts[is_gene])[-_MIN_KEPT_GENES:]
        is_kept = ~is_gene | (expected_counts >= best.min(initial=_MIN_EXPECTED_COUNT))
        if len(self.keep):
            is_kept |= pd.Index(schema.names).isin(self.keep)
        self.selected_indices_ = np.flatnonzero(is_kept)
        return self
