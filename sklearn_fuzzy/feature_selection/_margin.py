"""InterSym and MEMBAS: rank features by their membership margin."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._base.outcomes import Outcome, assign_classes, read_outcome
from .._base.selector import FoldRanker, RankingSelector, SearchDefaults, check_selection_size
from .._fuzzy.margins import compute_feature_margins, compute_margin_weights, select_top_features
from .._fuzzy.memberships import SIMILARITY, Membership, check_membership
from .._fuzzy.redundancy import rank_with_redundancy_penalty
from .._fuzzy.screening import LeaveOneOutScreen
from .._parameters import check_number, check_option
from .._table import FeatureTypes, Table, read_table

# Leave-one-out screening pays off above this many features for each one selected.
_MIN_SCREENING_RATIO = 10


@dataclass
class _LeaveOneOutRanker(FoldRanker):
    """Ranker that computes exact margins only for the features that can be selected."""

    outcome: Any

    def __post_init__(self) -> None:
        membership = check_membership(self.selector.membership, self.selector.shrinkage)
        self._screen = LeaveOneOutScreen(self.table, self.outcome, membership)

    def rank_fold(self, fold: int) -> np.ndarray:
        left_out = np.bincount(self.training_rows[fold], minlength=len(self.table)).argmin()
        candidates = self._screen.find_candidates(int(left_out), self.selector.n_features_to_select)
        inputs = (
            self.selector,
            self.table.select_features(candidates),
            self.outcome,
            self.training_rows,
        )
        return candidates[FoldRanker(*inputs).rank_fold(fold)]


class _MarginSelector(RankingSelector):
    def __init__(
        self,
        n_features_to_select: int | None = None,
        *,
        class_weight: str | None = "balanced",
        rival: str = "mean",
        redundancy: float = 0.0,
        feature_types: FeatureTypes = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.class_weight = class_weight
        self.rival = rival
        self.redundancy = redundancy
        self.feature_types = feature_types
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Weigh and rank the features.

        Parameters
        ----------
        X : array or DataFrame of shape (n_samples, n_columns)
            Numeric, categorical and interval features. NaN is a missing value.
        y : array-like of shape (n_samples,)
            Two or more classes, or a structured array of (event, time). With follow-up, each
            sample counts in "poor prognosis" and in its complement by its membership.
        sample_weight : array-like of shape (n_samples,), optional
            Frequency weights: a weight of 2 equals two copies of the row.

        Returns
        -------
        self : object
            Fitted selector.
        """
        check_option("class_weight", self.class_weight, ["balanced", None])
        check_option("rival", self.rival, ["mean", "nearest"])
        check_number("redundancy", self.redundancy, low=0, high=1)
        membership, nearest = self._check_membership(), self.rival == "nearest"
        table = read_table(self, X, reset=True, check_values=False)
        table, labels = assign_classes(table, read_outcome(table, y, sample_weight))
        size = check_selection_size(self.n_features_to_select, table)
        self.margins_ = compute_feature_margins(
            table,
            labels,
            membership,
            balanced=self.class_weight == "balanced",
            nearest=nearest,
            n_jobs=self.n_jobs,
        )
        n_positive = np.count_nonzero(self.margins_ > 0)
        if not n_positive:
            warnings.warn(
                "No feature has a positive margin: every weight is 0, and the features that "
                "are kept do not separate the classes.",
                UserWarning,
                stacklevel=2,
            )
        size = size or max(int(n_positive), 1)
        if self.redundancy:
            inputs = table, labels, membership, nearest
            self.selected_indices_ = rank_with_redundancy_penalty(
                *inputs, self.margins_, self.redundancy, size
            )
        else:
            self.selected_indices_ = select_top_features(self.margins_, size)
        return self

    @property
    def weights_(self) -> np.ndarray:
        """Positive part of ``margins_``, scaled to unit length."""
        return compute_margin_weights(self.margins_)

    @property
    def importances_(self) -> np.ndarray:
        """Entry of ``weights_`` of each selected feature, best first."""
        return self.weights_[self.selected_indices_]

    def _check_membership(self) -> Membership:
        return Membership(SIMILARITY)


class InterSym(_MarginSelector):
    """Select interval features by their similarity margin.

    A feature's margin sums, over the samples, the similarity to the sample's own class
    prototype less that to the rival's. A plain number is an interval of width 0. By
    default each feature is judged alone.

    Parameters
    ----------
    n_features_to_select : int, optional
        How many features to keep. By default, all of positive weight.
    class_weight : {"balanced", None}, default="balanced"
        Whether every class counts equally, or every sample as in the paper.
    rival : {"mean", "nearest"}, default="mean"
        With more than two classes, the mean of the others or the most similar one.
    redundancy : float, default=0.0
        From 0 to 1, how much to discount a feature that is right and wrong on the same
        samples as those already chosen. It reorders the best 500.
    feature_types : {"auto", "numeric", "interval", "categorical"} or dict, default="auto"
        How to read the columns. ``"auto"`` pairs ``g_lower`` with ``g_upper``.
    n_jobs : int, optional
        Threads over the features.

    Attributes
    ----------
    margins_ : ndarray of shape (n_features,)
        Each feature's margin, which ranks it.
    selected_indices_ : ndarray
        Indices of the selected features, best first.

    See Also
    --------
    MEMBAS : Rank features of any type by their membership margin.
    IntervalNoise : Convert numbers to intervals.

    References
    ----------
    .. [1] Hedjazi et al., "Symbolic data analysis to defy low signal-to-noise ratio in
       microarray data for breast cancer prognosis".

    Examples
    --------
    >>> from sklearn_fuzzy import InterSym
    >>> X = [[0, 2, 4, 6], [1, 3, 8, 10], [6, 8, 6, 8], [8, 10, 3, 5]]
    >>> InterSym(1, feature_types="interval").fit(X, [0, 0, 1, 1]).selected_features_
    array(['x0'], dtype=object)
    """


class MEMBAS(_MarginSelector):
    """Select features of any type by their membership margin.

    A feature's margin sums, over the samples, the membership of the sample's own class less
    that of the rival, with the membership that `LAMDA` gives the feature's type. By
    default each feature is judged alone.

    Parameters
    ----------
    n_features_to_select : int, optional
        How many features to keep. By default, all of positive weight.
    membership : {"gaussian", "binomial", "binomial_distance"}, default="gaussian"
        The membership of numeric features.
    shrinkage : float, default=0.0
        How far each Gaussian variance moves toward that of a quarter of the feature's
        range, from 0 to 1. It steadies the ranking on few samples.
    class_weight : {"balanced", None}, default="balanced"
        Whether every class counts equally, or every sample as in the paper.
    rival : {"mean", "nearest"}, default="mean"
        With more than two classes, the mean of the others or the most adequate one.
    redundancy : float, default=0.0
        From 0 to 1, how much to discount a feature that is right and wrong on the same
        samples as those already chosen. It reorders the best 500.
    feature_types : {"auto", "numeric", "interval", "categorical"} or dict, default="auto"
        How to read the columns.
    n_jobs : int, optional
        Threads over the features.

    Attributes
    ----------
    margins_ : ndarray of shape (n_features,)
        Each feature's margin, which ranks it.
    selected_indices_ : ndarray
        Indices of the selected features, best first.

    See Also
    --------
    ForwardMarginSelector : Select features jointly, for small panels.
    InterSym : Rank interval features by their similarity margin.

    References
    ----------
    .. [1] "Fuzzy logic selection as a new reliable tool to identify molecular grade signatures
       in breast cancer: the INNODIAG study".

    Examples
    --------
    >>> from sklearn_fuzzy import MEMBAS
    >>> X = [[1, 5, 2], [2, 9, 4], [4, 6, 3], [7, 7, 9], [9, 4, 3]]
    >>> MEMBAS(2).fit(X, [0, 0, 0, 1, 1]).selected_features_
    array(['x0', 'x2'], dtype=object)
    """

    def __init__(
        self,
        n_features_to_select: int | None = None,
        *,
        membership: str = "gaussian",
        shrinkage: float = 0.0,
        class_weight: str | None = "balanced",
        rival: str = "mean",
        redundancy: float = 0.0,
        feature_types: FeatureTypes = "auto",
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            n_features_to_select,
            class_weight=class_weight,
            rival=rival,
            redundancy=redundancy,
            feature_types=feature_types,
            n_jobs=n_jobs,
        )
        self.membership = membership
        self.shrinkage = shrinkage

    def get_search_defaults(self) -> SearchDefaults:
        """Get the defaults of a signature search, whose LAMDA shares the membership."""
        options = {"membership": self.membership, "shrinkage": self.shrinkage}
        return SearchDefaults(lamda_options=options)

    def make_fold_ranker(
        self, table: Table, outcome: Outcome, training_rows: Sequence[np.ndarray]
    ) -> FoldRanker:
        """Build the fold ranker; under leave-one-out it skips features that cannot be selected."""
        size, sample_count = self.n_features_to_select, len(table)
        is_screenable = (
            all(len(rows) == len(set(rows)) == sample_count - 1 for rows in training_rows)
            and (self.membership, self.class_weight, self.redundancy) == ("gaussian", "balanced", 0)
            and len(getattr(outcome, "classes", ())) == 2
            and len(table.schema) > _MIN_SCREENING_RATIO * (size or len(table.schema))
        )
        ranker_type = _LeaveOneOutRanker if is_screenable else FoldRanker
        return ranker_type(self, table, outcome, training_rows)

    def _check_membership(self) -> Membership:
        return check_membership(self.membership, self.shrinkage)


def membas_score(X: Any, y: Any) -> np.ndarray:
    """Compute the MEMBAS margin of each column, as a ``score_func`` for ``SelectKBest``.

    Parameters
    ----------
    X : array or DataFrame of shape (n_samples, n_features)
        Numeric features.
    y : array-like of shape (n_samples,)
        Two or more classes.

    Returns
    -------
    margins : ndarray of shape (n_features,)
        Margin of each column; larger is better.
    """
    return MEMBAS(1, feature_types="numeric").fit(X, y).margins_
