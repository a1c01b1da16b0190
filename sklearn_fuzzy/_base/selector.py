"""Base class of the selectors: masks, names, output, and the hooks of the signature search."""

import warnings
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._parameters import check_number
from .._table import Table, TableMixin, format_output, get_named_schema, read_table
from .outcomes import Outcome


class SearchDefaults(NamedTuple):
    """Settings of a signature search that suit a selector, for the options left unset."""

    sizes: tuple[int, ...] = (5, 10, 20, 30, 50, 100)
    exigencies: tuple[float, ...] = (0.5, 0.75, 1.0)
    size_rule: str = "steady"
    lamda_options: Mapping[str, Any] = {}
    min_size: int = 1


@dataclass
class FoldRanker:
    """Fits of one selector on the folds of a signature search, and on all of its rows.

    Subclasses share work between the fits, with the same results.
    """

    selector: Any
    table: Table
    outcome: Outcome
    training_rows: Sequence[np.ndarray]

    def rank_fold(self, fold: int) -> np.ndarray:
        """Compute the ``selected_indices_`` of the training rows of ``fold``."""
        rows = self.training_rows[fold]
        model = copy(self.selector).fit(self.table.take(rows), self.outcome.take(rows))
        return model.selected_indices_

    def fit_selector(self, selector: Any) -> Any:
        """Fit on all rows a ``selector`` that differs from the ranker's own only in size."""
        return selector.fit(self.table, self.outcome)


class RankingSelector(TableMixin, SelectorMixin, BaseEstimator):
    """Selector whose ``fit`` sets ``selected_indices_``, the feature indices, best first."""

    selected_indices_: np.ndarray

    @property
    def selected_features_(self) -> np.ndarray:
        """Names of the selected features, best first."""
        return self.schema_.names[self.selected_indices_]

    def transform(self, X: Any) -> Any:
        """Keep the selected features, in the order that they have in ``X``.

        Parameters
        ----------
        X : array or DataFrame of shape (n_samples, n_columns)
            The same columns as in ``fit``.

        Returns
        -------
        array or pandas.DataFrame
            Selected columns: a frame if ``X`` is one, or if intervals or categories were selected.
        """
        table = read_table(self, X, reset=False)
        if isinstance(X, pd.DataFrame) and self._columns_show_types():
            return X.iloc[:, self.get_support(indices=True)]
        return format_output(table.select_features(np.sort(self.selected_indices_)), X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Get the names of the columns that `transform` returns."""
        schema = get_named_schema(self, input_features)
        if self._columns_show_types():
            return self.feature_names_in_[self.get_support()]
        return schema.select_features(np.sort(self.selected_indices_))[0].columns

    def get_search_defaults(self) -> SearchDefaults:
        """Get the defaults of a signature search over this selector."""
        return SearchDefaults()

    def make_fold_ranker(
        self, table: Table, outcome: Outcome, training_rows: Sequence[np.ndarray]
    ) -> FoldRanker:
        """Build the ranker of a signature search's folds."""
        return FoldRanker(self, table, outcome, training_rows)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self, "selected_indices_")
        selected = np.zeros(len(self.schema_), dtype=bool)
        selected[self.selected_indices_] = True
        return selected[self.schema_.input_features]

    def _columns_show_types(self) -> bool:
        """Return whether the next step can infer the feature types from the input columns."""
        schema = self.schema_
        return (
            hasattr(self, "feature_names_in_")
            and schema.declared == "auto"
            and not schema.whole_intervals
            and bool((abs(schema.second - schema.first) <= 1).all())
        )


def check_selection_size(n_features_to_select: int | None, table: Table) -> int | None:
    """Validate ``n_features_to_select``, and limit it to the feature count with a warning."""
    check_number("n_features_to_select", n_features_to_select, low=1, integer=True, optional=True)
    available = len(table.schema)
    if n_features_to_select is None or n_features_to_select <= available:
        return n_features_to_select
    warnings.warn(
        f"n_features_to_select={n_features_to_select} is more than the {available} features "
        "of X; all of them are kept.",
        UserWarning,
        stacklevel=3,
    )
    return available
