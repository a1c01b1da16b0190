"""Scale numbers and intervals to [0, 1], both bounds alike."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._fuzzy.moments import MAXIMUM, MIN_SPAN, MINIMUM
from .._fuzzy.summary import compute_pooled_moments
from .._parameters import check_option
from .._table import (
    FeatureTypes,
    Schema,
    TableMixin,
    format_output,
    get_named_schema,
    read_output,
    read_table,
)
from .._table.labels import read_weights
from ._states import UnitScale


class IntervalScaler(TableMixin, TransformerMixin, BaseEstimator):
    """Map each feature's smallest lower bound to 0 and its largest upper bound to 1.

    Other scalers treat the two bounds of an interval as separate columns, and so break it.
    Categories pass through, and a feature of one value is only shifted.

    Parameters
    ----------
    clip : bool, default=False
        Whether to hold new values to [0, 1].
    feature_types : {"auto", "numeric", "interval", "categorical"} or dict, default="auto"
        How to read the columns.

    Attributes
    ----------
    lows_, spans_ : ndarray of shape (n_features,)
        A value x becomes ``(x - low) / span``.

    See Also
    --------
    IntervalNoise : Widen numbers to intervals.

    References
    ----------
    Hedjazi, Aguilar-Martin and Le Lann, "Similarity-margin based feature selection for symbolic
    interval data", Pattern Recognition Letters 32, 2011.

    Examples
    --------
    >>> from sklearn_fuzzy import IntervalScaler
    >>> IntervalScaler(feature_types="interval").fit_transform([[0, 2], [6, 10]])
       x0_lower  x0_upper
    0       0.0       0.2
    1       0.6       1.0
    """

    def __init__(self, *, clip: bool = False, feature_types: FeatureTypes = "auto") -> None:
        self.clip = clip
        self.feature_types = feature_types

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn each feature's range, from the samples of positive weight."""
        check_option("clip", self.clip, [False, True])
        table = read_table(self, X, reset=True, check_values=False)
        moments = compute_pooled_moments(table, read_weights(table, sample_weight))
        lows, highs = moments[MINIMUM, 0], moments[MAXIMUM, 1]
        self.lows_ = np.where(np.isfinite(lows), lows, 0.0)
        self.spans_ = np.where(highs - lows > MIN_SPAN, highs - lows, 1.0)
        return self

    def transform(self, X: Any) -> Any:
        """Scale the table: a frame if ``X`` is one or holds intervals or categories."""
        table = read_table(self, X, reset=False)
        lows, spans = self._get_column_ranges()
        values = table.values - lows
        values /= spans
        if self.clip:
            highs = np.ones(values.shape[1])
            highs[table.schema.first[list(table.schema.levels)]] = np.inf
            np.clip(values, 0.0, highs, out=values)
        return format_output(table.with_values(values), X)

    def inverse_transform(self, X: Any) -> Any:
        """Convert the output of `transform` to the original units."""
        check_is_fitted(self)
        table = read_output(X, self.schema_)
        lows, spans = self._get_column_ranges()
        return format_output(table.with_values(table.values * spans + lows), X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the columns that `transform` returns."""
        return get_named_schema(self, input_features).columns

    def export_state(self, schema: Schema, required_features: set[str]) -> UnitScale:
        """Record the transformation of ``required_features`` for a signature file."""
        return UnitScale.from_fitted(self, schema, required_features)

    def _get_column_ranges(self) -> tuple[np.ndarray, np.ndarray]:
        features = self.schema_.column_features
        return self.lows_[features], self.spans_[features]
