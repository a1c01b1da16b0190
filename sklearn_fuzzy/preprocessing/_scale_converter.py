"""Conversion of intensities and Ct values to log2 expression."""

from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from .._parameters import check_option
from .._table import FeatureTypes, Schema, as_table, read_table
from ._base import ColumnKeepingTransformer
from ._states import ScaleConversion


class ScaleConverter(ColumnKeepingTransformer):
    """Convert values to log2 expression, each by itself.

    Parameters
    ----------
    scale : {"linear", "ct"}, default="linear"
        ``"linear"`` maps an intensity x to ``log2(1 + max(x, 0))``. ``"ct"`` negates a qPCR cycle
        threshold, which falls by one for each doubling of expression.
    feature_types : str or mapping, default="auto"
        How to read the columns. Categorical features pass through.

    See Also
    --------
    CountNormalizer : Convert sequencing counts, which also differ in depth.

    References
    ----------
    Livak and Schmittgen, "Analysis of relative gene expression data using real-time
    quantitative PCR and the 2^(-ΔΔCt) method", Methods 25, 2001.

    Examples
    --------
    >>> from sklearn_fuzzy import ScaleConverter
    >>> ScaleConverter(scale="linear").fit_transform([[0.0, 3.0, 255.0]])
    array([[0., 2., 8.]])
    """

    def __init__(self, scale: str = "linear", *, feature_types: FeatureTypes = "auto") -> None:
        self.scale = scale
        self.feature_types = feature_types

    def fit(self, X: Any, y: Any = None) -> Self:
        """Record the columns of ``X``, of shape (n_samples, n_columns)."""
        check_option("scale", self.scale, ["linear", "ct"])
        read_table(self, X, reset=True)
        return self

    def transform(self, X: Any) -> Any:
        """Compute log2 expression: a frame if ``X`` is one, else an array."""
        table = (
            read_table(self, X, reset=False)
            if hasattr(self, "schema_")
            else as_table(X, self.feature_types)
        )
        if self.scale == "linear":
            values = np.maximum(table.values, 0) + 1
            return self._format_output(table, np.log2(values, out=values), X)
        # Negation turns an interval's upper bound into its lower bound.
        mirrored = np.empty(table.shape[1], dtype=np.intp)
        first, second = table.schema.first, table.schema.second
        mirrored[first], mirrored[second] = second, first
        return self._format_output(table, -table.copy_columns(mirrored), X)

    def export_state(self, schema: Schema, required_features: set[str]) -> ScaleConversion:
        """Record the conversion of ``required_features`` for a signature file."""
        return ScaleConversion.from_fitted(self, schema, required_features)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False  # Cross-validation then converts once, not in every fold.
        return tags
