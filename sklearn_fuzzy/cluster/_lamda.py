"""LAMDA's self-learning mode: single-pass clustering without a preset number of clusters."""

import warnings
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from .._fuzzy.connectives import CONNECTIVES, compute_adequacy_scores, compute_log_adequacy
from .._fuzzy.memberships import check_membership
from .._fuzzy.self_learning import Clusters
from .._fuzzy.summary import build_non_informative_prototype, build_pooled_prototype
from .._parameters import check_number, check_option
from .._table import INTERVAL, FeatureTypes, Table, TableMixin, read_table
from ..exceptions import InputError


class LAMDAClustering(TableMixin, ClusterMixin, BaseEstimator):
    """Cluster numeric, categorical and interval features in one pass over the samples.

    Each sample in turn joins the cluster of its largest global adequacy, and moves that
    prototype toward itself. If the non-informative class fits it better than any cluster
    does, it opens a new one, so the number of clusters is not preset. The result depends on the
    order of the rows. The estimator scales its own input and skips missing values.

    Parameters
    ----------
    exigency : float, default=1.0
        From 0 (any feature may match) to 1 (all must).
    membership : {"gaussian", "binomial", "binomial_distance"}, default="gaussian"
        The marginal adequacy of numeric features. Every Gaussian has the SD of the
        non-informative class, a quarter of the feature's range.
    connective : str, default="geometric"
        As in `LAMDA`. ``"minmax"`` opens more clusters.
    max_clusters : int, default=100
        Maximum number of clusters, which keeps the time linear in the samples. Once it is
        reached, each sample joins the best existing cluster and ``fit`` warns.
    feature_types : {"auto", "numeric", "interval", "categorical"} or dict, default="auto"
        How to read the columns.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster that each sample joined in its turn; -1 if it has no value in a feature
        that varies. `predict` uses the final prototypes, so the two can differ.
    n_clusters_ : int
        The number of clusters.
    cluster_sizes_ : ndarray of shape (n_clusters,)
        The number of members of each.
    prototypes_ : named tuple of arrays
        As in `LAMDA`; `describe_prototypes` gives them in the data's units.

    See Also
    --------
    LAMDA : Supervised classifier with the same memberships and connectives.

    References
    ----------
    .. [1] J. Aguilar-Martin and R. López de Mántaras, "The process of classification and
       learning the meaning of linguistic descriptors of concepts", in Approximate Reasoning in
       Decision Analysis, 1982.

    Examples
    --------
    >>> from sklearn_fuzzy import LAMDAClustering
    >>> LAMDAClustering().fit_predict([[0, 1], [9, 8], [1, 0], [8, 9]])
    array([0, 1, 0, 1])
    """

    def __init__(
        self,
        *,
        exigency: float = 1.0,
        membership: str = "gaussian",
        connective: str = "geometric",
        max_clusters: int = 100,
        feature_types: FeatureTypes = "auto",
    ) -> None:
        self.exigency = exigency
        self.membership = membership
        self.connective = connective
        self.max_clusters = max_clusters
        self.feature_types = feature_types

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the samples, in the order of the rows.

        Parameters
        ----------
        X : array or DataFrame of shape (n_samples, n_columns)
            Numeric, categorical and interval features. NaN is a missing value.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        check_number("exigency", self.exigency, low=0, high=1)
        check_option("connective", self.connective, CONNECTIVES)
        check_number("max_clusters", self.max_clusters, low=1, integer=True)
        membership = check_membership(self.membership)
        table = read_table(self, X, reset=True, check_values=False)
        pooled = build_pooled_prototype(table, np.ones(len(table)), membership)
        non_informative = build_non_informative_prototype(pooled, table.schema)
        connective = CONNECTIVES[self.connective]
        clusters = Clusters(table, non_informative, connective, self.exigency, self.max_clusters)
        self._clusters, self.labels_, self.prototypes_ = (
            clusters,
            clusters.labels,
            clusters.prototypes,
        )
        self.cluster_sizes_ = np.bincount(self.labels_ + 1)[1:]
        self.n_clusters_ = len(self.cluster_sizes_)
        if not self.n_clusters_:
            del self.schema_
            raise InputError(f"No feature varies over the {len(table)} sample(s) of X.")
        if clusters.n_forced:
            warnings.warn(
                f"{clusters.n_forced} sample(s) fit none of the max_clusters={self.max_clusters} "
                "clusters, and joined the best one. Increase max_clusters or use fewer features.",
                UserWarning,
                stacklevel=2,
            )
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Assign each sample to its best cluster, or to -1 if it has no usable value."""
        table = read_table(self, X, reset=False, check_values=False)
        return self._clusters.assign_samples(table)

    def adequacy(self, X: Any) -> np.ndarray:
        """Compute the global adequacies, of shape (n_samples, n_clusters)."""
        table = read_table(self, X, reset=False, check_values=False)
        connective, size = CONNECTIVES[self.connective], len(table.schema)
        score, _ = compute_adequacy_scores(
            table, self.prototypes_, connective, [self.exigency], np.ones(size), [size]
        )
        return np.exp(compute_log_adequacy(score[0, 0], connective)).T

    def describe_prototypes(self) -> pd.DataFrame:
        """Tabulate the prototypes, with one row for each cluster, in the units of the data.

        A category shows its most frequent level. A prototype starts from the middle of each
        feature's range, so that of a small cluster lies nearer there than its members do.
        NaN marks a feature that is constant, or unobserved in the cluster.
        """
        check_is_fitted(self, "schema_")
        schema, prototypes = self.schema_, self.prototypes_
        lower = prototypes.lows + prototypes.spans * prototypes.centers
        upper = prototypes.lows + prototypes.spans * prototypes.extents
        for feature, (start, stop) in enumerate(pairwise(prototypes.level_starts)):
            if stop > start:
                lower[:, feature] = np.nan_to_num(prototypes.frequencies[:, start:stop]).argmax(1)
        values = np.empty((self.n_clusters_, schema.n_columns))
        values[:, schema.first] = lower
        values[:, schema.second] = np.where(schema.kinds == INTERVAL, upper, lower)
        values[self._clusters.unseen[:, schema.column_features]] = np.nan
        return Table(values, schema, pd.RangeIndex(len(values), name="cluster")).to_frame()
