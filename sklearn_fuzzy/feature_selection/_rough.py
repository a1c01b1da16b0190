"""Greedy selection of the features that, together, separate the classes."""

import warnings
from typing import Any, Self

import numpy as np

from .._base.selector import RankingSelector, check_selection_size
from .._fuzzy.rough_criteria import Consistency, Entropy
from .._fuzzy.rough_dependency import Dependency
from .._fuzzy.rough_features import ScaledFeatures
from .._fuzzy.rough_search import TIE_TOLERANCE, Criterion, TieBreaker, run_forward_search
from .._parameters import check_number, check_option
from .._table import FeatureTypes, read_table
from .._table.labels import read_labels
from ..exceptions import InputError

MAX_PAIRWISE_SAMPLES = 10_000


class FuzzyRoughSelector(RankingSelector):
    """Select features one at a time by a fuzzy-rough criterion.

    Each step adds the feature that raises the criterion of the whole subset most. Features
    may be numbers, categories or intervals, on any scale and with missing values. Those that
    are constant, or never observed in some class, are never selected. Ties go to the feature
    that separates the classes best by itself, so the order of the columns does not matter.

    Parameters
    ----------
    n_features_to_select : int, optional
        By default the search goes on until the gain falls below ``tol``. A smaller
        selection is always a prefix of a larger one.
    criterion : {"dependency", "consistency", "entropy"}, default="dependency"
        How far each sample is from its nearest neighbors in the other classes; the fraction of
        samples in the majority among those with the same levels; or fuzzy mutual information.
        All but consistency compare pairs of samples, and take at most 10,000 samples.
    model : {"theta", "s"}, default="theta"
        The dependency's lower approximation: the theta-eta model or the S-T model.
    delta : float, default=4.0
        The width of the kernel ``exp(-squared distance / delta)``, on features scaled to
        [0, 1]. A narrow kernel saturates after a few features.
    n_neighbors : int, default=3
        The members of each other class that the dependency averages over.
    tol : float, default=0.01
        The smallest gain worth a feature, once gains are falling. Unused if a size is given.
    discretize : bool, default=False
        Select on the three levels of `FuzzyDiscretizer`, as consistency always does.
        ``transform`` still returns the original values.
    class_weight : {"balanced", None}, default="balanced"
        Whether every class counts equally, or every sample.
    feature_types : str or mapping, default="auto"
        ``"auto"``, one of ``"numeric"``, ``"interval"`` and ``"categorical"``, or a mapping
        from columns to those.
    n_jobs : int, optional
        The number of threads.

    Attributes
    ----------
    selected_features_ : ndarray of str
        The selected features, in the order of selection.
    selected_indices_ : ndarray of int
        Their indices among the features.
    dependency_path_ : ndarray of float
        The criterion, whichever it is, after each of them was added.
    gains_, importances_ : ndarray of float
        How much each of them raised it.

    See Also
    --------
    MEMBAS : Ranks each feature separately by its membership margin.
    FuzzyDiscretizer : The three levels that ``discretize=True`` selects on.

    References
    ----------
    .. [1] A. M. Dehnavi, M. R. Sehhati and H. Rabbani, "Hybrid method for prediction of metastasis
       in breast cancer patients using gene expression signals", Journal of Medical Signals and
       Sensors, 2013.
    .. [2] Q. Hu, D. Yu, W. Pedrycz and D. Chen, "Kernelized fuzzy rough sets and their
       applications", IEEE Transactions on Knowledge and Data Engineering, 2011.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn_fuzzy import FuzzyRoughSelector
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> FuzzyRoughSelector(3).fit_transform(X, y).shape
    (178, 3)
    """

    def __init__(
        self,
        n_features_to_select: int | None = None,
        *,
        criterion: str = "dependency",
        model: str = "theta",
        delta: float = 4.0,
        n_neighbors: int = 3,
        tol: float = 0.01,
        discretize: bool = False,
        class_weight: str | None = "balanced",
        feature_types: FeatureTypes = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.criterion = criterion
        self.model = model
        self.delta = delta
        self.n_neighbors = n_neighbors
        self.tol = tol
        self.discretize = discretize
        self.class_weight = class_weight
        self.feature_types = feature_types
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Run the search.

        Parameters
        ----------
        X : array or DataFrame of shape (n_samples, n_columns)
            The training samples.
        y : array-like of shape (n_samples,)
            Their classes.

        Returns
        -------
        self
        """
        self._check_options()
        table = read_table(self, X, reset=True)
        labels = read_labels(X, y)
        size = check_selection_size(self.n_features_to_select, table)
        is_consistency = self.criterion == "consistency"
        if len(table) > MAX_PAIRWISE_SAMPLES and not is_consistency:
            raise InputError(
                f"criterion={self.criterion!r} compares all pairs of samples and takes at most "
                f"{MAX_PAIRWISE_SAMPLES:,}; X has {len(table):,}. Use a subsample, "
                'criterion="consistency" or MEMBAS.'
            )
        codes = labels.codes
        weights = 1 / labels.class_sizes[codes] if self.class_weight else np.ones(len(codes))
        weights /= weights.sum()
        features = ScaledFeatures.from_table(table, codes)
        if self.discretize or is_consistency:
            features = features.discretize_levels(codes, as_categories=is_consistency)
        if not features.informative.any():
            raise InputError("No feature of X both varies and is observed in every class.")

        self.selected_indices_, self.dependency_path_ = run_forward_search(
            self._build_criterion(features, codes, weights),
            features.informative,
            TieBreaker(features, codes, weights, table.schema.given_names),
            size,
            self.tol,
        )
        self.gains_ = np.diff(self.dependency_path_, prepend=0)
        if size is not None:
            self._warn_if_incomplete(size)
        return self

    @property
    def importances_(self) -> np.ndarray:
        """Gain in the criterion of each selected feature, in the order of selection."""
        return self.gains_

    def _check_options(self) -> None:
        check_option("criterion", self.criterion, ["dependency", "consistency", "entropy"])
        check_option("model", self.model, ["theta", "s"])
        check_number("delta", self.delta, low=1e-12, high=1e12)
        check_number("n_neighbors", self.n_neighbors, low=1, integer=True)
        check_number("tol", self.tol, low=0)
        check_option("discretize", self.discretize, [False, True])
        check_option("class_weight", self.class_weight, ["balanced", None])

    def _build_criterion(
        self, features: ScaledFeatures, codes: np.ndarray, weights: np.ndarray
    ) -> Criterion:
        if self.criterion == "consistency":
            return Consistency(features, codes, weights, n_jobs=self.n_jobs)
        if self.criterion == "entropy":
            return Entropy(features, codes, weights, delta=self.delta, n_jobs=self.n_jobs)
        return Dependency(
            features,
            codes,
            weights,
            theta=self.model == "theta",
            delta=self.delta,
            n_neighbors=self.n_neighbors,
            n_jobs=self.n_jobs,
        )

    def _warn_if_incomplete(self, size: int) -> None:
        n_found = len(self.gains_)
        if n_found < size:
            warnings.warn(
                f"Only {n_found} of the {size} features asked for vary and are observed in "
                "every class; the others are left out.",
                UserWarning,
                stacklevel=3,
            )
        n_useful = np.flatnonzero(self.gains_ > TIE_TOLERANCE).max(initial=-1) + 1
        if n_useful < n_found:
            warnings.warn(
                f"The {self.criterion} saturates after {n_useful} of the {n_found} features. Where "
                "it tied, the later ones were ranked by how well each separates the classes.",
                UserWarning,
                stacklevel=3,
            )
