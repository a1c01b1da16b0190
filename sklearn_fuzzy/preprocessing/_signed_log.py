"""Expression as a signed distance from a baseline, within [-1, 1]."""

from typing import Any, Self

import numpy as np

from .._fuzzy.moments import COUNT, MAXIMUM, MEAN, MINIMUM
from .._fuzzy.summary import compute_pooled_moments
from .._parameters import check_number, check_option
from .._simd.jit import compile_lean_kernel
from .._table import (
    CATEGORICAL,
    INTERVAL,
    FeatureTypes,
    Schema,
    Table,
    read_table,
)
from ..exceptions import InputError
from ._base import ColumnKeepingTransformer
from ._states import SignedLog


class SignedLogNormalizer(ColumnKeepingTransformer):
    """Subtract a baseline, then map the table's largest value to 1 and its smallest to -1.

    Each sign has its own factor, and all genes share both. New values beyond the training
    range are not clipped. Missing values and categorical features pass through.

    Parameters
    ----------
    log : bool, default=False
        Take base-2 logarithms first. Leave it off for a table that is logged already.
    baseline : float, optional
        The value that maps to 0, in the units of ``X``: the arrays' target intensity, such as
        500 or 600. By default, the mean of the training table after any logarithm.
    feature_types : str or mapping, default="auto"
        ``"auto"``, one of ``"numeric"``, ``"interval"`` and ``"categorical"``, or a mapping
        from columns to those.

    Attributes
    ----------
    baseline_ : float
        What is subtracted, after any logarithm.
    positive_scale_, negative_scale_ : float
        What the positive and the negative differences are divided by.

    See Also
    --------
    FuzzyDiscretizer : Convert values to the levels low, medium and high.
    ScaleConverter : Take logarithms without rescaling.

    References
    ----------
    Quackenbush, "Microarray data normalization and transformation", Nature Genetics 32, 2002,
    for log ratios to a baseline.

    Examples
    --------
    >>> from sklearn_fuzzy import SignedLogNormalizer
    >>> SignedLogNormalizer(baseline=2.0).fit_transform([[1.0, 2.0], [4.0, 6.0]]).tolist()
    [[-1.0, 0.0], [0.5, 1.0]]
    """

    def __init__(
        self,
        *,
        log: bool = False,
        baseline: float | None = None,
        feature_types: FeatureTypes = "auto",
    ) -> None:
        self.log = log
        self.baseline = baseline
        self.feature_types = feature_types

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the baseline and both factors from ``X``; ``y`` is ignored."""
        check_option("log", self.log, [False, True])
        low = 0 if self.log else -np.inf
        check_number("baseline", self.baseline, low=low, exclusive=True, optional=True)
        table = self._apply_logarithm(read_table(self, X, reset=True))
        moments = compute_pooled_moments(table, np.ones(len(table)))
        counts = moments[COUNT] * (1 + (table.schema.kinds == INTERVAL))  # A bound is a value.
        if self.baseline is not None:
            self.baseline_ = float(np.log2(self.baseline) if self.log else self.baseline)
        else:
            self.baseline_ = float(np.sum(counts * moments[MEAN]) / max(counts.sum(), 1))
        self.positive_scale_ = max(float(moments[MAXIMUM].max()) - self.baseline_, 0.0) or 1.0
        self.negative_scale_ = max(self.baseline_ - float(moments[MINIMUM].min()), 0.0) or 1.0
        return self

    def transform(self, X: Any) -> Any:
        """Compute the normalized values: a frame if ``X`` is one, else an array."""
        table = read_table(self, X, reset=False)
        values = np.subtract(self._apply_logarithm(table).values, self.baseline_, dtype=np.float64)
        _divide_by_sign(values.ravel("K"), self.positive_scale_, self.negative_scale_)
        return self._format_output(table, values, X)

    def export_state(self, schema: Schema, required_features: set[str]) -> SignedLog:
        """Record the transformation of ``required_features`` for a signature file."""
        return SignedLog.from_fitted(self, schema, required_features)

    def _apply_logarithm(self, table: Table) -> Table:
        """Take logarithms if ``log`` is set."""
        if not self.log:
            return table
        values = table.values.astype(np.float64)
        values[:, table.schema.first[table.schema.find_features(CATEGORICAL)]] = np.nan
        if (values <= 0).any():
            row, column = np.argwhere(values <= 0)[0]
            raise InputError(
                f"log=True needs positive values, but {table.schema.columns[column]!r} is "
                f"{values[row, column]:g} in row {row}. Is the table logged already? "
                "To counts, add 1 first."
            )
        return table.with_values(np.log2(values, out=values))


@compile_lean_kernel
def _divide_by_sign(values: np.ndarray, positive: float, negative: float) -> None:
    for cell in range(len(values)):
        values[cell] /= positive if values[cell] > 0 else negative
