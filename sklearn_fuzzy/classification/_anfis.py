"""Adaptive neuro-fuzzy inference systems (Jang, 1993)."""

from typing import Any, Self

import numpy as np
from scipy.linalg import helmert
from sklearn.base import RegressorMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from .._base.records import Label
from .._fuzzy.consequents import compute_sugeno_output
from .._fuzzy.hybrid_learning import HybridLearner
from .._fuzzy.partitions import MAX_RULES, build_cluster_partition, build_grid_partition
from .._fuzzy.rules import (
    CENTER,
    LOG_SLOPE,
    LOG_WIDTH,
    RuleInputs,
    compute_log_firing,
    compute_softmax,
)
from .._parameters import check_number, check_option
from .._table import FeatureTypes, Schema, read_table
from .._table.labels import check_same_samples, read_weights
from ..exceptions import InputError
from ._rule_base import (
    NO_LEVEL,
    ClassWeight,
    RuleClassifier,
    RuleEstimator,
    merge_duplicate_samples,
)
from ._rule_state import Anfis

# Largest first, so that a tie goes to the simpler model.
_CLASSIFIER_ALPHAS = np.logspace(2, -3, 21)
_REGRESSOR_ALPHAS = np.logspace(3, -9, 37)
_INITIAL_BELL_SLOPE = 2.0
_MIN_NOISE_VARIANCE = 0.01
_MAX_EXTRAPOLATION_SDS = 1e6


class _ANFIS(RuleEstimator):
    n_rules: int
    order: int
    membership: str
    partition: str
    n_memberships: int
    alpha: float | None
    step_size: float
    max_iter: int
    tol: float
    random_state: Any

    def _check_options(self) -> None:
        check_number("n_rules", self.n_rules, low=1, high=MAX_RULES, integer=True)
        check_number("order", self.order, low=0, high=1, integer=True)
        check_option("membership", self.membership, ["gaussian", "bell"])
        check_option("partition", self.partition, ["cluster", "grid"])
        check_number("n_memberships", self.n_memberships, low=2, high=MAX_RULES, integer=True)
        check_number("alpha", self.alpha, low=0, optional=True)
        check_number("step_size", self.step_size, low=0, high=1)
        check_number("max_iter", self.max_iter, low=1, integer=True)
        check_number("tol", self.tol, low=0)

    def _fit_rules(
        self, inputs: RuleInputs, targets: np.ndarray, weights: np.ndarray, alphas: np.ndarray
    ) -> float:
        """Learn the rules, and return their squared leave-one-out error before training."""
        if self.partition == "grid":
            centers, widths, terms = build_grid_partition(inputs, int(self.n_memberships))
        else:
            random_state = check_random_state(self.random_state)
            centers, widths, terms = build_cluster_partition(
                inputs, weights, self.n_rules, random_state
            )
        memberships = [centers, np.log(widths)]
        if self.membership == "bell":
            memberships.append(np.full(centers.shape, np.log(_INITIAL_BELL_SLOPE)))
        mean = weights @ targets / weights.sum()
        learner = HybridLearner(
            inputs, targets - mean, weights, np.array(memberships), terms, self.order
        )
        candidates = alphas if self.alpha is None else np.array([self.alpha])
        self.alpha_, error = learner.select_alpha(candidates)
        best, losses = learner.train_rules(self.alpha_, self.step_size, self.max_iter, self.tol)
        self.centers_, self.widths_ = best.premises[CENTER], np.exp(best.premises[LOG_WIDTH])
        self.slopes_ = np.exp(best.premises[LOG_SLOPE]) if self.membership == "bell" else None
        self.consequents_ = best.consequents
        self.consequents_[:, 0] += mean
        self.loss_curve_, self.n_iter_ = np.array(losses), len(losses)
        return error

    def _compute_output(self, inputs: RuleInputs) -> np.ndarray:
        premises = [self.centers_, np.log(self.widths_)]
        if self.slopes_ is not None:
            premises.append(np.log(self.slopes_))
        firing = compute_softmax(compute_log_firing(inputs, np.array(premises)))
        return compute_sugeno_output(inputs.values, firing, self.consequents_)

    def _describe_consequents(self, max_terms: int | None) -> list[str]:
        raise NotImplementedError

    def describe_rules(self, max_terms: int | None = 4) -> list[str]:
        """Describe the rules in words, such as ``IF AURKA is high AND ... THEN ...``.

        Parameters
        ----------
        max_terms : int or None, default=4
            Maximum number of features named in each part of a rule. None names all.

        Returns
        -------
        list of str
            One sentence for each rule.
        """
        check_is_fitted(self, "consequents_")
        premises = self._describe_premises(max_terms, 1 / self.widths_)
        conclusions = self._describe_consequents(max_terms)
        return [f"{a} THEN {b}" for a, b in zip(premises, conclusions, strict=True)]


class ANFISClassifier(_ANFIS, RuleClassifier):
    """Sugeno fuzzy rules for classes, trained by Jang's hybrid learning.

    Each rule gives every class a score that is constant or linear in the inputs. The
    estimator scales its own inputs, and takes missing values, categories and intervals.

    Parameters
    ----------
    n_rules : int, default=4
        The number of clusters that become rules; fewer if there are fewer distinct samples.
    order : {0, 1}, default=1
        Constant or linear consequents.
    membership : {"gaussian", "bell"}, default="gaussian"
        The shape of the membership functions.
    partition : {"cluster", "grid"}, default="cluster"
        A grid has ``n_memberships ** inputs`` rules, and is refused above 1,024.
    n_memberships : int, default=2
        Number of memberships for each input, on a grid.
    alpha : float or None, default=None
        The ridge penalty on the consequents. None chooses it by leave-one-out error.
    step_size : float, default=0.01
        The length of the first gradient step, in standard deviations.
    max_iter : int, default=100
        Maximum number of epochs.
    tol : float, default=0.01
        Stop once ten epochs lower the loss by less than this fraction. 0 runs every epoch.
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
    centers_, widths_ : ndarray of shape (n_rules, n_inputs)
        The memberships, in standardized units. An input is a numeric column, an interval's
        bound or a category's level that varies in training.
    slopes_ : ndarray of shape (n_rules, n_inputs) or None
        The exponents of bell memberships.
    consequents_ : ndarray of shape (n_rules, 1 + order * n_inputs, n_classes)
        Each rule's log-odds: a constant, then a slope for each standardized input.
    input_columns_, input_levels_, input_mean_, input_scale_ : ndarray of shape (n_inputs,)
        Each input's column, its level (-1 for a number), and its standardization.
    input_range_ : ndarray of shape (2, n_inputs)
        The training range, to which new values are clipped.
    alpha_ : float
        The penalty used.
    loss_curve_ : ndarray of shape (n_iter_,)
        The penalized mean squared training error of each epoch. The lowest is kept.
    n_iter_ : int
        The number of epochs run.

    See Also
    --------
    ANFISRegressor : The same rules for a numeric target.
    NeuroFuzzyClassifier : Rules that each vote for one class.

    References
    ----------
    .. [1] J.-S. R. Jang, "ANFIS: adaptive-network-based fuzzy inference system", IEEE
       Transactions on Systems, Man, and Cybernetics, 1993.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn_fuzzy import ANFISClassifier
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = ANFISClassifier(random_state=0).fit(X[::2], y[::2])
    >>> bool(model.score(X[1::2], y[1::2]) > 0.9)
    True
    >>> len(model.describe_rules())
    4
    """

    def __init__(
        self,
        *,
        n_rules: int = 4,
        order: int = 1,
        membership: str = "gaussian",
        partition: str = "cluster",
        n_memberships: int = 2,
        alpha: float | None = None,
        step_size: float = 0.01,
        max_iter: int = 100,
        tol: float = 0.01,
        class_weight: ClassWeight = "balanced",
        feature_types: FeatureTypes = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_rules = n_rules
        self.order = order
        self.membership = membership
        self.partition = partition
        self.n_memberships = n_memberships
        self.alpha = alpha
        self.step_size = step_size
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
        self._check_options()
        inputs, targets, weights = self._read_training(X, y, sample_weight)
        # One-hot targets sum to 1, so one output fewer gives the same fit.
        contrasts = helmert(len(self.classes_))
        error = self._fit_rules(inputs, targets @ contrasts.T, weights, _CLASSIFIER_ALPHAS)
        # Under Gaussian errors, an output over its variance is the class's log-odds.
        noise = max(error / len(contrasts), _MIN_NOISE_VARIANCE)
        self.consequents_ = self.consequents_ @ contrasts / noise
        return self

    def export_state(self, schema: Schema, classes: list[Label]) -> Anfis:
        """Record the fitted rules for a signature file, with the names of ``schema``."""
        return Anfis.from_fitted(self, schema, classes)

    def _compute_probabilities(self, inputs: RuleInputs) -> np.ndarray:
        return compute_softmax(self._compute_output(inputs))

    def _describe_consequents(self, max_terms: int | None) -> list[str]:
        names, texts = self._get_input_names(), []
        is_number = self.input_levels_ == NO_LEVEL
        rising, falling = np.where(is_number, "higher ", ""), np.where(is_number, "lower ", "not ")
        for center, consequent in zip(self.centers_, self.consequents_, strict=True):
            scores = compute_softmax(
                compute_sugeno_output(center[None], np.ones((1, 1)), consequent[None])
            )[0]
            best = scores.argmax()
            slopes = consequent[1:, best] - consequent[1:].mean(axis=1)
            trends = [
                f"{(rising if slopes[index] > 0 else falling)[index]}{names[index]}"
                for index in _rank_slopes(slopes, max_terms)
            ]
            text = f"{self.classes_[best]} ({scores[best]:.2f})"
            texts.append(f"{text}, more so with {', '.join(trends)}" if trends else text)
        return texts


class ANFISRegressor(RegressorMixin, _ANFIS):
    """Sugeno fuzzy rules for a numeric target, trained by Jang's hybrid learning.

    The estimator scales its own inputs, and takes missing values, categories and intervals.
    Linear consequents extrapolate beyond the training range.

    Parameters
    ----------
    n_rules, order, membership, partition, n_memberships, alpha, step_size, max_iter
        As in `ANFISClassifier`.
    tol : float, default=0.001
        Stop once ten epochs lower the loss by less than this fraction. 0 runs every epoch.
    feature_types, random_state
        As in `ANFISClassifier`.

    Attributes
    ----------
    consequents_ : ndarray of shape (n_rules, 1 + order * n_inputs, 1)
        Each rule's output: a constant, then a slope for each standardized input.
    centers_, widths_, slopes_, alpha_, loss_curve_, n_iter_
        As in `ANFISClassifier`.

    See Also
    --------
    ANFISClassifier : The same rules for class labels.

    References
    ----------
    .. [1] J.-S. R. Jang, "ANFIS: adaptive-network-based fuzzy inference system", IEEE
       Transactions on Systems, Man, and Cybernetics, 1993.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_fuzzy import ANFISRegressor
    >>> X = np.linspace(-3, 3, 60)[:, None]
    >>> model = ANFISRegressor(random_state=0).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[np.pi / 2]]).round(1)
    array([1.])
    """

    def __init__(
        self,
        *,
        n_rules: int = 4,
        order: int = 1,
        membership: str = "gaussian",
        partition: str = "cluster",
        n_memberships: int = 2,
        alpha: float | None = None,
        step_size: float = 0.01,
        max_iter: int = 100,
        tol: float = 0.001,
        feature_types: FeatureTypes = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_rules = n_rules
        self.order = order
        self.membership = membership
        self.partition = partition
        self.n_memberships = n_memberships
        self.alpha = alpha
        self.step_size = step_size
        self.max_iter = max_iter
        self.tol = tol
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
        self._check_options()
        table = read_table(self, X, reset=True)
        if y is None:
            raise InputError("ANFISRegressor requires y to be passed, but the target y is None.")
        check_same_samples(X, y, "y")
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=float, input_name="y"), warn=True)
        check_consistent_length(table, y)
        table, y, weights = merge_duplicate_samples(table, y, read_weights(X, sample_weight))
        self._fit_inputs(table, weights, np.ones(table.shape[1], dtype=bool))
        self._fit_rules(self._standardize_inputs(table), y[:, None], weights, _REGRESSOR_ALPHAS)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict the firing-weighted mean of the rule outputs, of shape (n_samples,)."""
        table = read_table(self, X, reset=False)
        return self._compute_output(self._standardize_inputs(table))[:, 0]

    def _get_clip_range(self) -> np.ndarray:
        return self.input_range_ + np.outer([-1, 1], _MAX_EXTRAPOLATION_SDS * self.input_scale_)

    def _describe_consequents(self, max_terms: int | None) -> list[str]:
        names, texts = self._get_input_names(), []
        for constant, *standardized in self.consequents_[:, :, 0]:
            shown = _rank_slopes(np.array(standardized), max_terms)
            # In the inputs' own units, with those not shown at their means.
            slopes = np.array(standardized)[shown] / self.input_scale_[shown]
            parts = [f"y = {constant - slopes @ self.input_mean_[shown]:.4g}"]
            for slope, name in zip(slopes, names[shown], strict=True):
                parts.append(f"{'-' if slope < 0 else '+'} {abs(slope):.4g} {name}")
            texts.append(" ".join(parts) + (" + ..." if len(shown) < len(standardized) else ""))
        return texts


def _rank_slopes(slopes: np.ndarray, count: int | None) -> np.ndarray:
    return np.argsort(-np.abs(slopes), kind="stable")[:count]
