"""Detection of new samples that lie far outside the training range of a signature."""

import warnings
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from .._table import Table, as_table

# Limit on a sample's mean distance outside the range, in spans, each capped at 1. Small
# signatures get an allowance, because a single feature exceeds its range by chance.
_MAX_MEAN_EXCESS, _MAX_SINGLE_EXCESS = 0.2, 0.6


class TrainingRange(NamedTuple):
    """Smallest and largest training value of each column of a signature."""

    lows: np.ndarray
    highs: np.ndarray

    @classmethod
    def from_signature(cls, signature: Any) -> Self:
        """Measure the range of the selector's output on the training samples."""
        values = _get_numbers(signature)
        return cls(np.fmin.reduce(values), np.fmax.reduce(values))

    def warn_if_outside(self, signature: Any) -> None:
        """Warn of the samples that are far outside the range on many features."""
        values, spans = _get_numbers(signature), self.highs - self.lows
        distances = np.maximum(self.lows - values, values - self.highs)
        excess = np.clip(distances / np.where(spans > 0, spans, np.nan), 0, 1)
        observed = np.count_nonzero(~np.isnan(excess), axis=1)
        outside = np.nansum(excess, axis=1) > _MAX_MEAN_EXCESS * observed + _MAX_SINGLE_EXCESS
        if outside.any():
            warnings.warn(
                f"{outside.sum()} of {len(outside)} samples lie far outside the training range of "
                f"the signature's features, first row {outside.argmax()}, so their predictions "
                "are unreliable. Check that X has the scale and platform of the training data; "
                "Signature.align converts another cohort.",
                UserWarning,
                stacklevel=4,
            )


def _get_numbers(signature: Any) -> np.ndarray:
    """Convert a selector's output to a matrix in which categories are NaN."""
    if not isinstance(signature, Table):
        if issparse(signature):
            signature = signature.toarray()
        signature = as_table(
            signature, "auto" if isinstance(signature, pd.DataFrame) else "numeric"
        )
    values = signature.values.astype(float)
    values[:, signature.schema.first[list(signature.schema.levels)]] = np.nan
    return values
