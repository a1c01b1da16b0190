"""LAMDA: classify by adequacy to class prototypes."""

import warnings
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin

from .._base.outcomes import read_classes
from .._base.records import Label
from .._fuzzy.adequacy import compute_log_marginal_adequacy
from .._fuzzy.connectives import (
    CONNECTIVES,
    combine_prototype_scores,
    compute_adequacy_scores,
    compute_log_adequacy,
    normalize_adequacy,
)
from .._fuzzy.contributions import compute_geometric_contributions
from .._fuzzy.decorrelation import Decorrelation, add_class_offsets
from .._fuzzy.discriminant import check_correlation_shrinkage
from .._fuzzy.margins import compute_feature_margins
from .._fuzzy.memberships import Membership, check_membership
from .._fuzzy.moments import MAX_MAGNITUDE
from .._fuzzy.separation import optimize_separation
from .._fuzzy.sigmoid import fit_table_sigmoid, scale_table
from .._fuzzy.subtypes import split_classes
from .._fuzzy.summary import (
    Prototypes,
    build_non_informative_prototype,
    build_prototypes,
    summarize_classes,
)
from .._parameters import check_number, check_option
from .._table import FeatureTypes, Schema, Table, TableMixin, read_table
from .._table.labels import Labels, get_positive_index
from ..exceptions import InputError
from ._feature_weights import check_feature_weights, compute_weights_from_margins
from ._lamda_partial_fit import PartialFitMixin
from ._lamda_state import Lamda

_TIE_CHECK_SAMPLES = 256
# Decorrelated models that are scored in one pass; its memory grows with the square of this.
_MAX_STACKED_SIZES = 6


class LAMDA(PartialFitMixin, TableMixin, ClassifierMixin, BaseEstimator):
    """Classify numeric, categorical and interval features by fuzzy adequacy.

    Each feature gives a sample a marginal adequacy to each class prototype. A fuzzy "and" (T)
    and "or" (S) join them into the global adequacy ``exigency * T + (1 - exigency) * S``,
    and the largest wins. It scales its own input and leaves missing values out.

    Parameters
    ----------
    exigency : float, default=1.0
        From 0 (any feature may match) to 1 (all must).
    membership : {"gaussian", "binomial", "binomial_distance"}, default="gaussian"
        The marginal adequacy of numeric features.
    connective : str, default="geometric"
        ``"geometric"``, ``"minmax"``, ``"product"``, ``"lukasiewicz"``, ``"hamacher"`` or
        ``"3pi"``, which has no exigency.
    scaling : {"minmax", "sigmoid"}, default="minmax"
        ``"minmax"`` maps each feature's training range to [0, 1]. ``"sigmoid"`` first applies a
        logistic curve around the training median, so that an outlier cannot flatten a feature.
    correlation_shrinkage : "auto" or float, default=None
        If set, the Gaussians share one SD and their centers move so that correlated features
        correct each other. The value is the weight of the identity in the correlation matrix,
        from 0 to 1, and ``"auto"`` estimates it. By default features are independent.
    shrinkage : float, default=0.0
        How far each Gaussian variance moves toward that of a quarter of the feature's
        range, from 0 to 1. It helps with few samples, and with several prototypes.
    feature_weights : {"membas", "rank", "learned"}, array or dict, optional
        How many times each feature counts: its MEMBAS margin over the largest, one over the
        square root of its MEMBAS rank, weights fitted to separate the classes, or your own,
        by position or by name. By default once each. ``"learned"`` also moves the Gaussian
        centers off the class means, to allow for correlated features.
    n_prototypes : int, default=1
        The most prototypes a class, found by k-means, for classes with subtypes.
    feature_types : {"auto", "numeric", "interval", "categorical"} or dict, default="auto"
        How to read the columns.
    random_state : int or RandomState, default=0
        Seeds the k-means.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    feature_weights_ : ndarray of shape (n_features,)
        The weights in use.
    prototypes_ : named tuple of arrays
        The scaling (``lows``, ``spans``) and each prototype's ``centers`` and ``extents``.
    prototype_classes_, prototype_weights_ : ndarray of shape (n_prototypes,)
        Each prototype's index in ``classes_``, and its weight in that class.
    class_offsets_ : ndarray of shape (n_classes,)
        Term added to each class's log adequacy, at most 0. It is 0 unless
        ``correlation_shrinkage`` is set or `SignatureCV` has balanced unequal classes.
    sigmoid_ : named tuple of arrays or None
        Each feature's entry in ``medians`` and ``scales``, under sigmoid scaling.

    See Also
    --------
    SignatureCV : Select the features of a LAMDA by cross-validation.
    SurvivalLAMDA : Fit the same model to censored follow-up.

    References
    ----------
    .. [1] "Fuzzy logic selection as a new reliable tool to identify molecular grade signatures
       in breast cancer: the INNODIAG study".

    Examples
    --------
    >>> from sklearn_fuzzy import LAMDA
    >>> X = [[1, 5, 2], [2, 9, 4], [4, 6, 3], [7, 7, 9], [9, 4, 3]]
    >>> LAMDA().fit(X, [0, 0, 0, 1, 1]).adequacy([[3, 8, 5]]).round(3)
    array([[0.465, 0.098]])
    """

    prototypes_: Prototypes
    prototype_classes_: np.ndarray
    prototype_weights_: np.ndarray

    def __init__(
        self,
        *,
        exigency: float = 1.0,
        membership: str = "gaussian",
        connective: str = "geometric",
        scaling: str = "minmax",
        correlation_shrinkage: float | str | None = None,
        shrinkage: float = 0.0,
        feature_weights: Any = None,
        n_prototypes: int = 1,
        feature_types: FeatureTypes = "auto",
        random_state: Any = 0,
    ) -> None:
        self.exigency = exigency
        self.membership = membership
        self.connective = connective
        self.scaling = scaling
        self.correlation_shrinkage = correlation_shrinkage
        self.shrinkage = shrinkage
        self.feature_weights = feature_weights
        self.n_prototypes = n_prototypes
        self.feature_types = feature_types
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the prototypes.

        Parameters
        ----------
        X : array or DataFrame of shape (n_samples, n_columns)
            Numeric, categorical and interval features. NaN is a missing value.
        y : array-like of shape (n_samples,)
            Two or more classes.
        sample_weight : array-like of shape (n_samples,), optional
            Frequency weights: a weight of 2 equals two copies of the row.

        Returns
        -------
        self : object
            Fitted classifier.
        """
        membership = self._check_parameters()
        table = read_table(self, X, reset=True, check_values=False)
        labels = read_classes(table, y, sample_weight)
        scaled = self._fit_prototypes(table, labels, membership)
        rule = self.feature_weights
        if not isinstance(rule, str):
            self.feature_weights_ = check_feature_weights(rule, table.schema)
        elif rule == "learned":
            self.feature_weights_, self.prototype_weights_, self.prototypes_ = optimize_separation(
                scaled, labels, self.prototypes_, self.prototype_classes_, self.prototype_weights_
            )
        else:
            margins = compute_feature_margins(scaled, labels, membership)
            self.feature_weights_ = compute_weights_from_margins(rule, margins)
        if decorrelation := self._fit_decorrelation(scaled, labels):
            moved = decorrelation.move_prototypes(self.feature_weights_, [len(table.schema)])
            self.prototypes_, (self.class_offsets_,) = moved
        self._warn_if_saturated(table)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict the class of the largest global adequacy; the earlier class wins a tie."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Compute each class's share of the adequacy, which is not a calibrated probability."""
        return normalize_adequacy(
            self._compute_scores(self._read_scaled(X)), CONNECTIVES[self.connective]
        ).T

    def adequacy(self, X: Any) -> np.ndarray:
        """Compute the global adequacy, of shape (n_samples, n_classes)."""
        log_scores = self._compute_scores(self._read_scaled(X))
        return np.exp(compute_log_adequacy(log_scores, CONNECTIVES[self.connective])).T

    def marginal_adequacy(self, X: Any) -> np.ndarray:
        """Compute the adequacies (n_samples, n_prototypes, n_features); NaN where left out."""
        return np.exp(compute_log_marginal_adequacy(self._read_scaled(X), self.prototypes_))

    def unrecognized(self, X: Any) -> np.ndarray:
        """Flag each sample that fits no class better than it fits the non-informative one."""
        table = self._read_scaled(X)
        flat = build_non_informative_prototype(self.prototypes_, self.schema_)
        options = CONNECTIVES[self.connective], [self.exigency], self.feature_weights_
        baseline = compute_adequacy_scores(table, flat, *options, [len(self.schema_)])[0][0, 0, 0]
        scores = self._compute_scores(table, offsets=np.zeros(len(self.classes_)))
        return scores.max(axis=0) <= baseline

    def explain(self, X: Any, *, pos_label: Any = None) -> pd.DataFrame:
        """Compute each feature's contribution to each sample's score.

        With the geometric connective and one prototype a class, a row sums exactly to the
        log ratio of two adequacies, which for two classes is the logit of the score
        (less ``class_offsets_``, or the offset of ``"learned"`` weights). Otherwise a
        contribution is how much that ratio falls when the feature is left out.

        Parameters
        ----------
        X : array or DataFrame of shape (n_samples, n_columns)
            The samples.
        pos_label : label, optional
            The class to argue for, against the strongest other. By default the second of
            two classes, or the predicted one of more.

        Returns
        -------
        contributions : pandas.DataFrame of shape (n_samples, n_features)
            Positive values favor ``pos_label``.
        """
        table, connective = self._read_scaled(X), CONNECTIVES[self.connective]
        samples, log_scores = np.arange(len(table)), self._compute_scores(table)
        chosen = log_scores.argmax(axis=0)
        if pos_label is not None or len(self.classes_) == 2:
            chosen[:] = get_positive_index(self.classes_, pos_label)
        others = np.arange(len(log_scores))[:, None] != chosen
        rival = np.where(others, np.maximum(log_scores, np.finfo(float).min), -np.inf).argmax(
            axis=0
        )

        def compute_log_ratio(weights: np.ndarray) -> np.ndarray:
            logs = np.maximum(
                compute_log_adequacy(self._compute_scores(table, weights), connective), -1e9
            )
            return logs[chosen, samples] - logs[rival, samples]

        weights = self.feature_weights_
        if self.connective == "geometric" and self._has_class_prototypes():
            logs = compute_log_marginal_adequacy(table, self.prototypes_)
            pair = logs[samples, chosen], logs[samples, rival]
            terms = compute_geometric_contributions(*pair, weights, self.exigency)
        else:
            features = np.arange(len(weights))
            without = [compute_log_ratio(weights * (features != feature)) for feature in features]
            terms = (compute_log_ratio(weights) - np.array(without)).T
        return pd.DataFrame(terms, table.index, self.schema_.names)

    def export_state(self, schema: Schema, classes: list[Label]) -> Lamda:
        """Record the fitted model for a signature file, under the names of ``schema``."""
        return Lamda.from_fitted(self, schema, classes)

    def supports_path(self) -> bool:
        """Return whether `predict_path` is available under the current parameters."""
        rule = self.feature_weights
        has_nested_weights = rule is None or (isinstance(rule, str) and rule != "learned")
        return has_nested_weights and (self.n_prototypes, self.feature_types) == (1, "auto")

    def predict_path(
        self, training: Table, labels: Labels, test: Table, sizes: np.ndarray, exigencies: Any
    ) -> np.ndarray:
        """Score ``test`` with models of the first ``sizes`` features, from one fit of a copy.

        This is the hook of the signature search. The result has shape (n_sizes, n_exigencies,
        n_classes, n_samples), and equals `predict_proba` after a separate fit for each size.
        """
        model, membership, rule = copy(self), self._check_parameters(), self.feature_weights
        model.schema_ = training.schema
        scaled = model._fit_prototypes(training, labels, membership)
        test = test if model.sigmoid_ is None else scale_table(test, model.sigmoid_)
        decorrelation = model._fit_decorrelation(scaled, labels)
        margins = None if rule is None else compute_feature_margins(scaled, labels, membership)
        # Running sums serve a group of sizes, unless the weights depend on the size.
        step = _MAX_STACKED_SIZES if decorrelation else len(sizes)
        step = step if margins is None or (np.diff(margins) <= 0).all() else 1
        scores = []
        for start in range(0, len(sizes), step):
            group = sizes[start : start + step]
            weights = np.ones(group[-1])
            if margins is not None:
                weights = compute_weights_from_margins(rule, margins[: group[-1]])
            if decorrelation:
                scores.append(decorrelation.score_sizes(test, group, exigencies, weights))
            else:
                scores.append(model._compute_score_grid(test, group, exigencies, weights)[0])
        return normalize_adequacy(np.concatenate(scores), CONNECTIVES[self.connective])

    def _check_parameters(self) -> Membership:
        check_number("exigency", self.exigency, low=0, high=1)
        check_option("connective", self.connective, CONNECTIVES)
        check_number("n_prototypes", self.n_prototypes, low=1, integer=True)
        check_option("scaling", self.scaling, ["minmax", "sigmoid"])
        if self.correlation_shrinkage is not None and (
            (self.connective, self.n_prototypes) != ("geometric", 1)
            or (isinstance(self.feature_weights, str) and self.feature_weights == "learned")
        ):
            raise InputError(
                'correlation_shrinkage requires connective="geometric", n_prototypes=1 and '
                'feature_weights other than "learned".'
            )
        return check_membership(self.membership, self.shrinkage)

    def _build_class_prototypes(self, membership: Membership) -> None:
        self.prototype_classes_ = seen = np.flatnonzero(self._class_sizes)
        self.prototype_weights_ = np.ones(len(seen))
        self.prototypes_ = build_prototypes(self._summary.take(seen), self.schema_, membership)

    def _has_class_prototypes(self) -> bool:
        return np.array_equal(self.prototype_classes_, np.arange(len(self.classes_)))

    def _fit_prototypes(self, table: Table, labels: Labels, membership: Membership) -> Table:
        """Learn the scaling and the prototypes, and return ``table`` after any sigmoid."""
        self.sigmoid_ = None
        if self.scaling == "sigmoid":
            table.check_magnitude(MAX_MAGNITUDE)
            self.sigmoid_ = fit_table_sigmoid(table, labels.weights)
            table = scale_table(table, self.sigmoid_)
        self.classes_, self._class_sizes = labels.classes, labels.class_sizes
        self.class_offsets_ = np.zeros(len(labels.classes))
        self._summary = summarize_classes(table, labels.codes, labels.weights, len(labels.classes))
        if self.n_prototypes == 1:
            self._build_class_prototypes(membership)
        else:
            self.prototypes_, self.prototype_classes_, self.prototype_weights_ = split_classes(
                table, labels, self._summary, membership, self.n_prototypes, self.random_state
            )
        return table

    def _fit_decorrelation(self, scaled: Table, labels: Labels) -> Decorrelation | None:
        if self.correlation_shrinkage is None:
            return None
        shrinkage = check_correlation_shrinkage(self.correlation_shrinkage)
        return Decorrelation(scaled, labels, self.prototypes_, shrinkage)

    def _read_scaled(self, X: Any) -> Table:
        # The adequacy kernel detects infinity, unless a sigmoid has hidden it.
        table = read_table(self, X, reset=False, check_values=False)
        if self.sigmoid_ is None:
            return table
        table.check_values()
        return scale_table(table, self.sigmoid_)

    def _compute_scores(
        self, table: Table, weights: np.ndarray | None = None, offsets: np.ndarray | None = None
    ) -> np.ndarray:
        """Compute the scores of `compute_adequacy_scores`, of shape (n_classes, n_samples)."""
        weights = self.feature_weights_ if weights is None else weights
        offsets = self.class_offsets_ if offsets is None else offsets
        scores, count = self._compute_score_grid(table, [len(weights)], [self.exigency], weights)
        return add_class_offsets(scores, count, offsets, CONNECTIVES[self.connective])[0, 0]

    def _compute_score_grid(
        self, table: Table, sizes: Any, exigencies: Any, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Compute `compute_adequacy_scores`, with each class's prototypes merged."""
        connective = CONNECTIVES[self.connective]
        scores, count = compute_adequacy_scores(
            table, self.prototypes_, connective, exigencies, weights, sizes
        )
        if self._has_class_prototypes() and (self.prototype_weights_ == 1).all():
            return scores, count
        belongs = self.prototype_classes_ == np.arange(len(self.classes_))[:, None]
        shares = belongs * self.prototype_weights_
        return combine_prototype_scores(scores, count, shares, connective), count

    def _warn_if_saturated(self, table: Table) -> None:
        if self.connective == "lukasiewicz" or (self.connective == "product" and self.exigency < 1):
            some = table.take(slice(None, None, -(-len(table) // _TIE_CHECK_SAMPLES)))
            ordered = np.sort(self.predict_proba(some), axis=1)
            if np.mean(ordered[:, -1] - ordered[:, -2] < 1e-12) > 0.5:
                warnings.warn(
                    f"Most training samples tie between classes: connective={self.connective!r} "
                    f'saturates on {len(table.schema)} features. Use "geometric", or fewer.',
                    UserWarning,
                    stacklevel=3,
                )
