"""Equivocal zone with a known error rate, by class-conditional conformal prediction."""

import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from .._base.components import compute_scores_and_calls
from .._base.folds import Split
from .._base.targets import ClassTarget
from .._parameters import check_number
from .._table.labels import get_positive_index
from ..exceptions import InputError
from ._cross_evaluate import TrainingSet
from ._cut_offs import (
    CutOffClassifier,
    compute_conformal_cut_off,
    compute_min_sample_count,
    score_true_classes,
    select_class_scores,
    wrapped_has,
)


class EquivocalZoneClassifier(CutOffClassifier):
    """Flag a classifier's uncertain calls, so that few of each class are confidently wrong.

    A class is ruled out for a sample when its score is lower than nearly all the held-out
    scores of that class's own members. A call is confident when every other class is ruled
    out, and equivocal otherwise. Nothing is claimed for samples unlike the training ones,
    such as another cohort or a grade that was not trained on.

    Parameters
    ----------
    estimator : classifier
        Its ``predict_proba`` gives the scores, or else its ``decision_function``.
    error_rate : float or mapping, default=0.1
        Proportion of a class's samples that may get a confident wrong call: one rate for all,
        or one a class by label. A rate r takes 1 / r - 1 held-out samples of the class. With
        fewer, ``fit`` warns and the class is never ruled out.
    calibration_size : float, optional
        Proportion of each class kept out of training to set the thresholds. The rate is then
        guaranteed, on average over such splits. By default the scores are cross-validated
        and the classifier is refitted on every sample; the rate is then approximate.
    cv : int, splitter or list of splits, optional
        The folds, without ``calibration_size``. By default five shuffled stratified folds
        that keep each group whole.
    n_jobs : int, optional
        Folds to fit at once.
    random_state : int, RandomState or None, default=None
        Seeds the split, and any part of ``estimator`` that has no seed.

    Attributes
    ----------
    estimator_ : classifier
        The fitted classifier, whose calls and scores are returned unchanged.
    thresholds_ : ndarray of shape (n_classes,)
        A class is ruled out where its score is below its threshold.
    n_calibration_ : ndarray of shape (n_classes,)
        The held-out samples of each class, or its groups if groups were given.
    guaranteed_ : bool
        Whether the rates are guaranteed, not approximate.
    classes_ : ndarray of shape (n_classes,)
        Class labels.

    See Also
    --------
    SensitivityThresholdClassifier : Move the threshold for a target sensitivity.

    References
    ----------
    Vovk, V. (2012). Conditional validity of inductive conformal predictors. Proceedings of the
    Asian Conference on Machine Learning, 25, 475-490.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn_fuzzy import LAMDA, EquivocalZoneClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = EquivocalZoneClassifier(LAMDA(), error_rate=0.02, random_state=0).fit(X, y)
    >>> is_confident_error = (model.predict(X) != y) & ~model.equivocal(X)
    >>> bool(is_confident_error.mean() < 0.03)
    True
    """

    def __init__(
        self,
        estimator: Any,
        *,
        error_rate: float | Mapping[Any, float] = 0.1,
        calibration_size: float | None = None,
        cv: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.error_rate = error_rate
        self.calibration_size = calibration_size
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit the classifier and the thresholds. ``groups`` also reach a wrapped search."""
        proportion = self.calibration_size
        check_number("calibration_size", proportion, low=0, high=1, exclusive=True, optional=True)
        if proportion is not None and self.cv is not None:
            raise InputError("Give calibration_size or cv, not both.")
        training = self._read_training_set(X, y, groups)
        rates = self._check_error_rates()
        if proportion is None:
            rows, scores = self._cross_validate(training)
            self._set_fitted_estimator(training.fit_estimator())
        else:
            train, rows = _make_calibration_split(training, proportion, self.random_state)
            self._set_fitted_estimator(training.fit_estimator(train))
            scores = score_true_classes(training, self.estimator_, rows)
        self.guaranteed_ = proportion is not None
        lowest = 0.0 if hasattr(self, "predict_proba") else np.finfo(float).min
        self.thresholds_ = np.full(len(rates), lowest)
        self.n_calibration_ = np.zeros(len(rates), dtype=np.intp)
        for code, (label, rate) in enumerate(rates.items()):
            class_scores, count = select_class_scores(training, code, rows, scores)
            self.n_calibration_[code] = count
            if (threshold := compute_conformal_cut_off(class_scores, count, rate)) is not None:
                self.thresholds_[code] = threshold
            else:
                warnings.warn(
                    f"Too few samples of class {label!r} for error_rate={rate:g}: it requires "
                    f"{compute_min_sample_count(rate)}, and {count} were held out. The class is "
                    "never ruled out, so every call of another class is equivocal.",
                    stacklevel=2,
                )
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the classifier's calls; `equivocal` flags the uncertain ones."""
        return self._get_fitted_estimator().predict(X)

    @available_if(wrapped_has("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the classifier's probabilities."""
        return self._get_fitted_estimator().predict_proba(X)

    @available_if(wrapped_has("decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        """Return the classifier's decision values."""
        return self._get_fitted_estimator().decision_function(X)

    def predict_set(self, X: Any) -> np.ndarray:
        """Return a samples x classes mask of the call, its ties and the classes not ruled out."""
        scores, calls = compute_scores_and_calls(self._get_fitted_estimator(), X, self.classes_)
        called = np.take_along_axis(scores, calls[:, None], axis=1)
        return ~(scores < self.thresholds_) | (scores == called)

    def equivocal(self, X: Any) -> np.ndarray:
        """Return, for each sample, whether a class other than the call remains possible."""
        return self.predict_set(X).sum(axis=1) > 1

    def zone(self, pos_label: Any = None, *, threshold: float | None = None) -> tuple[float, float]:
        """Return the lowest and highest equivocal score of the positive class, for two classes.

        Parameters
        ----------
        pos_label : label, optional
            The positive class; ``classes_[1]`` by default.
        threshold : float, optional
            The score at which the call changes, which the zone always includes. By default
            0.5 for probabilities, and 0 for decision values.
        """
        self._get_fitted_estimator()
        if len(self.classes_) != 2:
            raise InputError(f"A zone needs two classes, not {len(self.classes_)}; use equivocal.")
        positive = get_positive_index(self.classes_, pos_label)
        low, other = self.thresholds_[[positive, 1 - positive]]
        if hasattr(self, "predict_proba"):
            # Two probabilities sum to 1 only up to rounding.
            high, middle = min(1 - other + np.finfo(float).eps, 1), 0.5
        else:
            high, middle = -other, 0.0
        middle = middle if threshold is None else threshold
        return float(min(low, middle)), float(max(high, middle))

    def _check_error_rates(self) -> dict[Any, float]:
        classes, given = self.classes_.tolist(), self.error_rate
        rates = given if isinstance(given, Mapping) else dict.fromkeys(classes, given)
        if set(rates) != set(classes):
            raise InputError(f"error_rate must name each of {classes}; it names {list(rates)}.")
        for rate in rates.values():
            check_number("error_rate", rate, low=0, high=1, exclusive=True)
        return {label: rates[label] for label in classes}


def _make_calibration_split(
    training: TrainingSet[ClassTarget], proportion: float, random_state: Any
) -> Split:
    """Split off calibration patients, each contributing one sample of each of their classes."""
    labels, patients = training.target.labels, training.design.patients
    random = check_random_state(random_state)
    shuffled = random.permutation(len(labels))
    # A patient counts as the class of whichever sample comes first.
    first_rows = shuffled[np.unique(patients[shuffled], return_index=True)[1]]
    is_calibration = np.zeros(patients.max() + 1, dtype=bool)
    for code in np.unique(labels.codes[first_rows]):
        members = patients[first_rows[labels.codes[first_rows] == code]]
        count = min(max(round(proportion * len(members)), 1), len(members) - 1)
        is_calibration[random.choice(members, count, replace=False)] = True
    is_calibration = is_calibration[patients]
    if not is_calibration.any() or len(np.unique(labels.codes[~is_calibration])) < len(
        labels.classes
    ):
        raise InputError("There are too few samples or groups to both train and calibrate.")
    rows = shuffled[is_calibration[shuffled]]
    pairs = patients[rows] * len(labels.classes) + labels.codes[rows]
    return np.flatnonzero(~is_calibration), rows[np.unique(pairs, return_index=True)[1]]
