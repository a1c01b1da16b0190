"""Cetisli's neuro-fuzzy classifier."""

from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .._base.records import Label
from .._fuzzy.class_rules import HEDGE, ClassRuleLoss, apply_hedges, initialize_class_rules
from .._fuzzy.conjugate_gradient import minimize_scg
from .._fuzzy.partitions import MAX_RULES
from .._fuzzy.rules import CENTER, LOG_WIDTH, RuleInputs, compute_log_firing, compute_softmax
from .._parameters import check_number, check_option
from .._table import FeatureTypes, Schema
from ._rule_base import ClassWeight, RuleClassifier
from ._rule_state import NeuroFuzzy


class NeuroFuzzyClassifier(RuleClassifier):
    """Gaussian rules that each vote for one class, trained by scaled conjugate gradients.

    The rules start from k-means inside each class. A class's score is its share of the
    weighted firing. The estimator scales its own inputs, and takes missing values,
    categories and intervals.

    Parameters
    ----------
    n_rules : int, default=2
        Number of rules for each class; fewer for a class with fewer distinct samples.
    hedges : bool, default=False
        Raise each membership to a learned power: above 1 reads "very", below 1 "more or less".
    alpha : float, default=4.0
        The penalty on moving away from the starting rules. 0 is Cetisli's own loss.
    max_iter : int, default=100
        Maximum number of iterations.
    tol : float, default=1e-4
        Stop once a step lowers the loss by less than this fraction.
    class_weight : "balanced", mapping or None, default="balanced"
        Every class counts equally, or by its given factor, or every sample counts equally.
    feature_types : str or mapping, default="auto"
        Which columns are numeric, categorical or intervals.
    random_state : int, RandomState or None, default=None
        Seeds the clustering.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    centers_, widths_, hedges_ : ndarray of shape (n_rules_total, n_inputs)
        The memberships, in standardized units, and their powers (1 without hedges).
    rule_classes_, rule_weights_ : ndarray of shape (n_rules_total,)
        Each rule's index in ``classes_``, and its weight. The weights sum to 1.
    input_columns_, input_levels_, input_mean_, input_scale_, input_range_ : ndarray
        As in `ANFISClassifier`.
    loss_curve_ : ndarray of shape (n_iter_,)
        The penalized mean squared training error after each iteration.
    n_iter_ : int
        The number of iterations run.

    See Also
    --------
    ANFISClassifier : Sugeno rules that score every class.

    References
    ----------
    .. [1] B. Cetisli, "Development of an adaptive neuro-fuzzy classifier using linguistic hedges:
       Part 1", Expert Systems with Applications, 2010.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn_fuzzy import NeuroFuzzyClassifier
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = NeuroFuzzyClassifier(random_state=0).fit(X[::2], y[::2])
    >>> bool(model.score(X[1::2], y[1::2]) > 0.9)
    True
    >>> len(model.describe_rules())
    6
    """

    def __init__(
        self,
        *,
        n_rules: int = 2,
        hedges: bool = False,
        alpha: float = 4.0,
        max_iter: int = 100,
        tol: float = 1e-4,
        class_weight: ClassWeight = "balanced",
        feature_types: FeatureTypes = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_rules = n_rules
        self.hedges = hedges
        self.alpha = alpha
        self.max_iter = max_iter
        self.tol = tol
        self.class_weight = class_weight
        self.feature_types = feature_types
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the rules.

        Parameters
        ----------
        X : array or DataFrame of shape (n_samples, n_columns)
            Numeric, categorical and interval features. NaN is a missing value.
        y : array-like of shape (n_samples,)
            The target values.
        sample_weight : array-like of shape (n_samples,), optional
            Frequencies: a weight of 2 is equivalent to repeating the row.

        Returns
        -------
        self
        """
        check_number("n_rules", self.n_rules, low=1, high=MAX_RULES, integer=True)
        check_option("hedges", self.hedges, [False, True])
        check_number("alpha", self.alpha, low=0)
        check_number("max_iter", self.max_iter, low=1, integer=True)
        check_number("tol", self.tol, low=0)
        inputs, targets, weights = self._read_training(X, y, sample_weight)
        premises, log_weights, self.rule_classes_ = initialize_class_rules(
            inputs, targets, weights, self.n_rules, check_random_state(self.random_state)
        )
        if self.hedges:
            premises = np.concatenate([premises, np.zeros_like(premises[:1])])
        start = np.concatenate([premises.ravel(), log_weights])
        loss = ClassRuleLoss(
            inputs, targets, weights, self._encode_rule_classes(), start, premises.shape, self.alpha
        )
        point, losses = minimize_scg(loss, start, self.max_iter, self.tol)
        premises, log_weights = loss.split_parameters(point)
        self.centers_, self.widths_ = premises[CENTER], np.exp(premises[LOG_WIDTH])
        self.hedges_ = np.exp(premises[HEDGE]) if self.hedges else np.ones_like(self.widths_)
        self.rule_weights_ = compute_softmax(log_weights[None])[0]
        self.loss_curve_, self.n_iter_ = np.array(losses), len(losses)
        return self

    def describe_rules(self, max_terms: int | None = 4) -> list[str]:
        """Describe the rules in words, such as ``IF AURKA is high THEN poor (weight 0.31)``.

        Parameters
        ----------
        max_terms : int or None, default=4
            Maximum number of features named in a rule. None names all.

        Returns
        -------
        list of str
            One sentence for each rule.
        """
        check_is_fitted(self, "rule_weights_")
        premises = self._describe_premises(max_terms, np.sqrt(self.hedges_) / self.widths_)
        rules = zip(premises, self.classes_[self.rule_classes_], self.rule_weights_, strict=True)
        return [f"{text} THEN {label} (weight {weight:.2f})" for text, label, weight in rules]

    def _encode_rule_classes(self) -> np.ndarray:
        return np.eye(len(self.classes_))[self.rule_classes_]

    def export_state(self, schema: Schema, classes: list[Label]) -> NeuroFuzzy:
        """Record the fitted rules for a signature file, with the names of ``schema``."""
        return NeuroFuzzy.from_fitted(self, schema, classes)

    def _compute_probabilities(self, inputs: RuleInputs) -> np.ndarray:
        premises = apply_hedges(
            np.array([self.centers_, np.log(self.widths_), np.log(self.hedges_)])
        )
        return (
            compute_softmax(compute_log_firing(inputs, premises) + np.log(self.rule_weights_))
            @ self._encode_rule_classes()
        )
