"""Discretization of expression into three levels: low, medium and high."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from .._fuzzy.levels import LEVELS, assign_levels, compute_level_centers, compute_level_memberships
from .._parameters import check_option
from .._table import (
    CATEGORICAL,
    NUMERIC,
    FeatureTypes,
    Schema,
    TableMixin,
    format_output,
    get_named_schema,
    read_table,
)
from ._states import ThreeLevels


class FuzzyDiscretizer(TableMixin, TransformerMixin, BaseEstimator):
    """Describe each value as low, medium or high for its gene.

    Medium is centered on the gene's training mean, and low and high on the means of the values
    below and above it, far outliers aside. An interval counts by its midpoint. Missing values
    and categorical features pass through.

    Parameters
    ----------
    output : {"levels", "labels", "memberships"}, default="levels"
        The level of largest membership, as 0, 1 or 2 or as a category named "low", "medium"
        or "high"; or all three memberships, in columns ``g_low``, ``g_medium`` and ``g_high``.
    feature_types : str or mapping, default="auto"
        ``"auto"``, one of ``"numeric"``, ``"interval"`` and ``"categorical"``, or a mapping
        from columns to those.

    Attributes
    ----------
    centers_ : ndarray of shape (3, n_features)
        The low, medium and high centers; NaN for a categorical or an empty feature.

    See Also
    --------
    FuzzyRoughSelector : Can select features on these levels.

    References
    ----------
    .. [1] A. M. Dehnavi, M. R. Sehhati and H. Rabbani, "Hybrid method for prediction of metastasis
       in breast cancer patients using gene expression signals", Journal of Medical Signals and
       Sensors, 2013.

    Examples
    --------
    >>> from sklearn_fuzzy import FuzzyDiscretizer
    >>> FuzzyDiscretizer().fit_transform([[1.0], [2.0], [5.0], [8.0], [9.0]]).ravel()
    array([0., 0., 1., 2., 2.])
    """

    def __init__(self, *, output: str = "levels", feature_types: FeatureTypes = "auto") -> None:
        self.output = output
        self.feature_types = feature_types

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each feature's centers from ``X``; ``y`` is ignored."""
        check_option("output", self.output, ["levels", "labels", "memberships"])
        table = read_table(self, X, reset=True)
        self.centers_ = compute_level_centers(table.compute_midpoints())
        self.centers_[:, table.schema.find_features(CATEGORICAL)] = np.nan
        return self

    def transform(self, X: Any) -> Any:
        """Compute the levels or memberships, as a frame if ``X`` is one or has categories."""
        table = read_table(self, X, reset=False)
        values, categorical = table.compute_midpoints(), table.schema.kinds == CATEGORICAL
        if self.output == "memberships":
            result = compute_level_memberships(values, self.centers_)
            result[:, categorical, 0] = values[:, categorical]
            result = result.reshape(len(table), -1)
            if categorical.any():
                result = result[:, _mask_membership_columns(categorical).ravel()]
        else:
            result = assign_levels(values, self.centers_)
            result[:, categorical] = values[:, categorical]
        return format_output(table.with_values(result, self._build_output_schema(table.schema)), X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the columns that `transform` returns."""
        return self._build_output_schema(get_named_schema(self, input_features)).columns

    def get_output_names(self, schema: Schema) -> np.ndarray:
        """Return the names of the output features, given the input features of ``schema``."""
        return self._build_output_schema(schema).names

    def export_state(self, schema: Schema, required_features: set[str]) -> ThreeLevels:
        """Record the fitted state that a signature file needs for ``required_features``."""
        return ThreeLevels.from_fitted(self, schema, required_features)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = [] if self.output == "labels" else ["float64"]
        return tags

    def _build_output_schema(self, schema: Schema) -> Schema:
        categorical, names, levels = schema.kinds == CATEGORICAL, schema.names, schema.levels
        if self.output == "labels":
            labels = dict.fromkeys(range(len(schema)), np.array(LEVELS, dtype=object))
            levels = labels | levels
        elif self.output == "memberships":
            suffixes = np.where(categorical[:, None], "", [f"_{level}" for level in LEVELS])
            kept = _mask_membership_columns(categorical)
            names = (names[:, None] + suffixes.astype(object))[kept]
            ends = np.cumsum(kept.sum(axis=1))
            levels = {int(ends[feature]) - 1: known for feature, known in levels.items()}
        kinds = np.full(len(names), NUMERIC, dtype=schema.kinds.dtype)
        kinds[list(levels)] = CATEGORICAL
        return Schema.from_kinds(kinds, names, levels)


def _mask_membership_columns(categorical: np.ndarray) -> np.ndarray:
    """Mark the output columns, in shape (n_features, 3); a category uses only the first."""
    return ~categorical[:, None] | (np.arange(len(LEVELS)) == 0)
