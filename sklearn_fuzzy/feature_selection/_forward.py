"""ForwardMarginSelector: select a small panel of complementary features."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._base.outcomes import Outcome, encode_response, read_outcome
from .._base.selector import FoldRanker, RankingSelector, SearchDefaults, check_selection_size
from .._fuzzy.correlation import compute_association
from .._fuzzy.discriminant import check_correlation_shrinkage
from .._fuzzy.forward import (
    ForwardPath,
    compact_pools,
    convert_to_numeric,
    find_substitutes,
    select_forward,
    select_pool,
)
from .._names import quote_names
from .._parameters import check_number
from .._table import FeatureTypes, Schema, Table, read_table
from ..exceptions import InputError

# Rows of associations computed in one pass over the table, which bounds their memory.
_MAX_ROWS_PER_PASS = 12
_LAMDA_OPTIONS = {"scaling": "sigmoid", "shrinkage": 0.5, "correlation_shrinkage": "auto"}


class ForwardMarginSelector(RankingSelector):
    """Select features one at a time, each for the separation that it adds to the others.

    A univariate ranking fills a small panel with near copies of its best gene. This selector
    screens the features by their correlation with the outcome, applies sigmoid scaling, and
    then adds the feature that most increases the Mahalanobis distance between the classes.

    Parameters
    ----------
    n_features_to_select : int, default=50
        Size of the panel, including ``required_features``. Constant features are not selected.
    correlation_shrinkage : "auto" or float, default="auto"
        Weight of the identity in the correlation matrix, from 0 to 1. Lower values
        avoid redundancy more, and 1 ranks each feature alone. ``"auto"`` estimates it from the
        strength of the effects, and also shrinks each effect toward the value that the
        correlated features predict.
    required_features : list of str or int, default=None
        Names or indices of features that start the panel, in the order given.
    feature_types : {"auto", "numeric", "interval", "categorical"} or dict, default="auto"
        Types of the columns. An interval counts by its midpoint, and a categorical feature by
        the indicator of its most informative level.
    n_jobs : int, default=None
        Number of threads for screening.

    Attributes
    ----------
    selected_features_ : ndarray of shape (n_selected,)
        Names of the selected features, in order of selection.
    selected_indices_ : ndarray of shape (n_selected,)
        Indices of the same features.
    gains_ : ndarray of shape (n_selected,)
        Increase in the squared distance at each step. For three or more classes the distance
        is a soft minimum over the pairs of classes.
    substitutes_ : ndarray of shape (n_selected,)
        For each selected feature, the name of the most correlated screened feature outside the
        panel, or None if there is none. No name occurs twice.
    correlation_shrinkage_ : float
        Shrinkage that was used.

    See Also
    --------
    SignatureCV : Choose the panel size by cross-validation.
    MEMBAS : Rank each feature alone.

    References
    ----------
    .. [1] docs/mathematics/forward-selection.md derives the criterion and its solver.

    Examples
    --------
    >>> from sklearn_fuzzy import ForwardMarginSelector
    >>> X = [[1, 1, 4], [2, 2, 1], [4, 4, 3], [5, 6, 2], [4, 4, 6], [6, 7, 4], [7, 8, 2],
    ...      [20, 10, 4]]
    >>> selector = ForwardMarginSelector(2, correlation_shrinkage=0.5).fit(X, [0] * 4 + [1] * 4)
    >>> selector.selected_features_.tolist(), selector.substitutes_.tolist()
    (['x0', 'x2'], ['x1', None])
    """

    def __init__(
        self,
        n_features_to_select: int = 50,
        *,
        correlation_shrinkage: float | str = "auto",
        required_features: Any = None,
        feature_types: FeatureTypes = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.correlation_shrinkage = correlation_shrinkage
        self.required_features = required_features
        self.feature_types = feature_types
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Select the panel.

        Parameters
        ----------
        X : array or DataFrame of shape (n_samples, n_columns)
            Numeric, categorical and interval features. NaN is a missing value.
        y : array-like of shape (n_samples,)
            Two or more classes, or a structured array of (event, time).
        sample_weight : array-like of shape (n_samples,), default=None
            Frequency weights: a weight of 2 equals two copies of the row.

        Returns
        -------
        self : object
            Fitted selector.
        """
        table = read_table(self, X, reset=True, check_values=False)
        outcome = read_outcome(table, y, sample_weight)
        if not outcome.weights.all():
            table.check_values()
            rows = np.flatnonzero(outcome.weights)
            table, outcome = table.take(rows), outcome.take(rows)
        return _ForwardRanker(self, table, outcome, []).fit_selector(self)

    @property
    def importances_(self) -> np.ndarray:
        """Share of each selected feature in the sum of ``gains_``."""
        return self.gains_ / (self.gains_.sum() or 1.0)

    def get_search_defaults(self) -> SearchDefaults:
        """Get the defaults of a signature search: panels of at most 50 features."""
        min_size = max(len(_list_required(self.required_features)), 1)
        return SearchDefaults((5, 10, 20, 30, 50), (1.0,), "compact", _LAMDA_OPTIONS, min_size)

    def make_fold_ranker(
        self, table: Table, outcome: Outcome, training_rows: Sequence[np.ndarray]
    ) -> FoldRanker:
        """Build the fold ranker, which screens several folds in one pass over ``table``."""
        # The indicator columns of a category depend on the training rows.
        ranker_type = FoldRanker if table.schema.levels else _ForwardRanker
        return ranker_type(self, table, outcome, training_rows)


class _ForwardRanker(FoldRanker):
    """Ranker that screens the folds and the whole table together."""

    def __init__(self, *inputs: Any) -> None:
        super().__init__(*inputs)
        selector, table, outcome = self.selector, self.table, self.outcome
        size = selector.n_features_to_select
        check_number("n_features_to_select", size, low=1, integer=True)
        self._shrinkage = check_correlation_shrinkage(selector.correlation_shrinkage)
        self._required = _find_required(selector.required_features, table.schema, size)
        columns = convert_to_numeric(table, outcome.weights)
        self._folds = [(rows, encode_response(outcome.take(rows))) for rows in self.training_rows]
        self._folds.append((np.arange(len(table)), encode_response(outcome)))
        step = max(_MAX_ROWS_PER_PASS // len(self._folds[-1][1].design), 1)
        pools = [
            select_pool(association, columns, self._required, size)
            for start in range(0, len(self._folds), step)
            for association in compute_association(
                columns.table, self._folds[start : start + step], selector.n_jobs
            )
        ]
        self._columns, self._pools = compact_pools(columns, pools)

    def rank_fold(self, fold: int) -> np.ndarray:
        return self._select_path(fold, self.selector.n_features_to_select).features

    def fit_selector(self, selector: Any) -> Any:
        if not hasattr(selector, "schema_"):
            read_table(selector, self.table, reset=True, check_values=False)
        size = check_selection_size(selector.n_features_to_select, self.table) or 0
        path = self._select_path(-1, size)
        selector.selected_indices_, selector.gains_ = path.features, path.gains
        selector.correlation_shrinkage_ = path.correlation_shrinkage
        substitutes = find_substitutes(path, self._folds[-1][1])
        names = self.table.schema.names
        selector.substitutes_ = np.where(substitutes < 0, None, names[substitutes])
        if len(path.gains) < size or not path.gains.any():
            warnings.warn(
                f"Only {np.count_nonzero(path.gains)} features vary and separate the outcome, "
                f"so the panel has {len(path.gains)} for n_features_to_select={size}.",
                UserWarning,
                stacklevel=3,
            )
        return selector

    def _select_path(self, fold: int, size: int) -> ForwardPath:
        rows, response = self._folds[fold]
        training = self._columns._replace(table=self._columns.table.take(rows))
        pool = self._pools[fold]
        return select_forward(training, pool, response, self._required, size, self._shrinkage)


def _list_required(required_features: Any) -> list[Any]:
    if required_features is None:
        return []
    if isinstance(required_features, str) or not np.iterable(required_features):
        raise InputError(f"required_features must be a list of names; got {required_features!r}.")
    return list(dict.fromkeys(required_features))


def _find_required(required_features: Any, schema: Schema, size: int) -> np.ndarray:
    """Convert the names or indices in ``required_features`` to distinct feature indices."""
    keys = _list_required(required_features)
    matches = [
        np.flatnonzero((schema.names if isinstance(key, str) else np.arange(len(schema))) == key)
        for key in keys
    ]
    if unknown := [key for key, match in zip(keys, matches, strict=True) if not len(match)]:
        raise InputError(f"These required_features are not in X: {quote_names(unknown)}.")
    indices = list(dict.fromkeys(match[0] for match in matches))
    if len(indices) > size:
        raise InputError(
            f"required_features has {len(indices)} features, more than the panel size "
            f"n_features_to_select={size}."
        )
    return np.array(indices, dtype=np.intp)
