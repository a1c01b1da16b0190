"""Turn measurements into intervals as wide as their assumed noise."""

import math
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_random_state

from .._fuzzy.memberships import GAUSSIAN, Membership
from .._fuzzy.noise import draw_half_normal, hash_feature_names
from .._fuzzy.summary import build_pooled_prototype
from .._parameters import check_number, check_option
from .._table import (
    INTERVAL,
    NUMERIC,
    FeatureTypes,
    Schema,
    TableMixin,
    format_output,
    get_named_schema,
    read_table,
)
from .._table.labels import read_weights
from ._states import IntervalWidening

_MEAN_OF_HALF_NORMAL = math.sqrt(2 / math.pi)
_CHUNK_CELLS = 1 << 16


class IntervalNoise(TableMixin, TransformerMixin, BaseEstimator):
    """Widen each number v to the interval [v - b, v + b].

    The half-width b is the size of a Gaussian error whose SD is the feature's training SD
    over the square root of ``snr``. Categories and existing intervals pass through.

    Parameters
    ----------
    snr : float, default=3.0
        The signal-to-noise ratio, as a ratio of powers (3 dB is 2).
    width : {"expected", "random"}, default="expected"
        ``"random"`` draws b from the seed, the feature's name and the value, so a sample
        gets the same interval alone or in any batch; rounding a value draws it anew.
        ``"expected"`` takes the mean of b, so that no call depends on a random draw.
    feature_types : {"auto", "numeric", "interval", "categorical"} or dict, default="auto"
        How to read the columns.
    random_state : int or RandomState, optional
        Gives the seed, once, in ``fit``.

    Attributes
    ----------
    noise_scales_ : ndarray of shape (n_features,)
        The SD of each feature's error; 0 for what passes through.
    seed_ : int
        The seed of the draws.

    See Also
    --------
    intervals_from_replicates : Build intervals from measured replicates.
    InterSym : Select interval features.

    References
    ----------
    Hedjazi, Aguilar-Martin and Le Lann, "Similarity-margin based feature selection for symbolic
    interval data", Pattern Recognition Letters 32, 2011.

    Examples
    --------
    >>> from sklearn_fuzzy import IntervalNoise
    >>> IntervalNoise().fit_transform([[1.0], [2.0], [3.0]]).round(2)
       x0_lower  x0_upper
    0      0.54      1.46
    1      1.54      2.46
    2      2.54      3.46
    """

    def __init__(
        self,
        *,
        snr: float = 3.0,
        width: str = "expected",
        feature_types: FeatureTypes = "auto",
        random_state: Any = None,
    ) -> None:
        self.snr = snr
        self.width = width
        self.feature_types = feature_types
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn each feature's SD. Sample weights are frequencies."""
        check_number("snr", self.snr, low=0, exclusive=True)
        check_option("width", self.width, ["random", "expected"])
        table = read_table(self, X, reset=True, check_values=False)
        pooled = build_pooled_prototype(
            table, read_weights(table, sample_weight), Membership(GAUSSIAN)
        )
        scales = np.nan_to_num(pooled.extents[0] * pooled.spans) / math.sqrt(self.snr)
        self.noise_scales_ = np.where(table.schema.kinds == NUMERIC, scales, 0.0)
        self.seed_ = int(check_random_state(self.random_state).randint(2**31 - 1))
        return self

    def transform(self, X: Any) -> Any:
        """Replace each numeric feature ``g`` by ``g_lower`` and ``g_upper``, in a frame."""
        table = read_table(self, X, reset=False)
        before, after = table.schema, _widen_schema(table.schema)
        keys = hash_feature_names(before.names, self.seed_) if self.width == "random" else None
        values = np.empty((len(table), after.n_columns))
        first, second = after.get_bound_slices()
        step = max(_CHUNK_CELLS // len(before), 1)
        for start in range(0, len(table), step):
            rows = slice(start, start + step)
            lower, upper = table.take(rows).get_bounds()
            if keys is None:
                radius = self.noise_scales_ * _MEAN_OF_HALF_NORMAL
            else:
                # Adding 0 gives -0.0 the bits of 0.0.
                rounded = np.ascontiguousarray(lower, dtype=np.float32) + np.float32(0)
                radius = draw_half_normal(rounded.view(np.uint32), keys) * self.noise_scales_
            values[rows, first], values[rows, second] = lower - radius, upper + radius
        return format_output(table.with_values(values, after), X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the columns that `transform` returns."""
        return _widen_schema(get_named_schema(self, input_features)).columns

    def export_state(self, schema: Schema, required_features: set[str]) -> IntervalWidening:
        """Record the transformation of ``required_features`` for a signature file."""
        return IntervalWidening.from_fitted(self, schema, required_features)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags


def _widen_schema(schema: Schema) -> Schema:
    kinds = np.where(schema.kinds == NUMERIC, np.int8(INTERVAL), schema.kinds)
    return Schema.from_kinds(kinds, schema.given_names, schema.levels)
