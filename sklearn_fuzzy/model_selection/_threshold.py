"""Decision threshold for a target sensitivity."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from .._base.components import compute_class_scores
from .._base.decision import stretch_scores
from .._base.thresholds import exceeds_threshold
from .._parameters import check_number, check_option
from .._table.labels import get_positive_index
from ..exceptions import InputError
from ._cut_offs import (
    CutOffClassifier,
    compute_conformal_cut_off,
    compute_min_sample_count,
    select_class_scores,
    wrapped_has,
)


class SensitivityThresholdClassifier(CutOffClassifier):
    """Set a binary classifier's threshold for a target sensitivity.

    The threshold comes from cross-validated scores of the training data, and the classifier is
    then refitted on all of it. New patients reach the target sensitivity approximately, and
    on average over training sets; measure it with `cross_evaluate`.

    Parameters
    ----------
    estimator : classifier
        Its ``predict_proba`` gives the scores, or else its ``decision_function``.
    sensitivity : float, default=0.9
        Proportion of positives to call positive, above 0 and below 1.
    cv : int, splitter or list of splits, optional
        By default five shuffled stratified folds that keep each group whole.
    pos_label : label, optional
        The positive class; ``classes_[1]`` by default.
    shift_scores : bool, default=True
        Rescale probabilities so that the threshold falls at 0.5, or shift decision values so
        that it falls at 0, as scikit-learn expects. False returns the classifier's own scores.
    n_jobs : int, optional
        Folds to fit at once.
    random_state : int, RandomState or None, default=None
        Seeds the folds, and any part of ``estimator`` that has no seed.

    Attributes
    ----------
    estimator_ : classifier
        Fitted on all the training data.
    threshold_ : float
        A sample is positive if ``estimator_`` scores the positive class at least this high.
    classes_ : ndarray of shape (2,)
        Class labels.

    See Also
    --------
    EquivocalZoneClassifier : Flag uncertain calls instead of moving the threshold.
    sklearn.model_selection.TunedThresholdClassifierCV : Maximize a metric over the threshold.

    References
    ----------
    Vovk, V., Gammerman, A. and Shafer, G. (2005). Algorithmic Learning in a Random World.
    Springer.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn_fuzzy import LAMDA, SensitivityThresholdClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = SensitivityThresholdClassifier(LAMDA(), sensitivity=0.98, random_state=0)
    >>> bool(model.fit(X, y).predict(X)[y == 1].mean() > 0.97)
    True
    """

    def __init__(
        self,
        estimator: Any,
        *,
        sensitivity: float = 0.9,
        cv: Any = None,
        pos_label: Any = None,
        shift_scores: bool = True,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.sensitivity = sensitivity
        self.cv = cv
        self.pos_label = pos_label
        self.shift_scores = shift_scores
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Estimate the threshold and refit. ``groups`` also reach a wrapped search."""
        check_number("sensitivity", self.sensitivity, low=0, high=1, exclusive=True)
        check_option("shift_scores", self.shift_scores, [False, True])
        training = self._read_training_set(X, y, groups)
        if len(self.classes_) != 2:
            raise InputError(
                f"Only binary classification is supported. y has {len(self.classes_)} classes."
            )
        positive = get_positive_index(self.classes_, self.pos_label)
        scores, count = select_class_scores(training, positive, *self._cross_validate(training))
        if count == 0:
            raise InputError("cv holds out no sample of the positive class.")
        threshold = compute_conformal_cut_off(scores, count, 1 - self.sensitivity)
        if threshold is None:
            warnings.warn(
                f"Too few positive samples for sensitivity={self.sensitivity:g}: it requires "
                f"{compute_min_sample_count(1 - self.sensitivity)}, and {count} were held out. "
                f"The threshold is their lowest score, for about {count / (count + 1):.2f}.",
                stacklevel=2,
            )
        self.threshold_ = float(scores.min()) if threshold is None else threshold
        self._set_fitted_estimator(training.fit_estimator())
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict the positive class where its score reaches ``threshold_``."""
        scores, positive = self._compute_positive_scores(X)
        return self.classes_[np.where(self._is_positive(scores), positive, 1 - positive)]

    @available_if(wrapped_has("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the classifier's probabilities, rescaled if ``shift_scores`` is set."""
        if not self.shift_scores:
            return self._get_fitted_estimator().predict_proba(X)
        scores, positive = self._compute_positive_scores(X)
        rescaled = stretch_scores(scores, self.threshold_)
        # Exactly 0.5 would leave the call to the order of the classes.
        rescaled = np.where(
            self._is_positive(scores),
            np.maximum(rescaled, np.nextafter(0.5, 1)),
            np.minimum(rescaled, 1 - np.nextafter(0.5, 1)),
        )
        return np.column_stack([rescaled, 1 - rescaled])[:, [positive, 1 - positive]]

    @available_if(lambda self: not wrapped_has("predict_proba")(self))
    def decision_function(self, X: Any) -> np.ndarray:
        """Return the decision values of a classifier without probabilities, shifted likewise."""
        scores, positive = self._compute_positive_scores(X)
        if self.shift_scores:
            scores = scores - np.nextafter(self.threshold_, -np.inf)
        return scores if positive else -scores

    def _is_positive(self, scores: np.ndarray) -> np.ndarray:
        return exceeds_threshold(scores, self.threshold_, strict=False)

    def _compute_positive_scores(self, X: Any) -> tuple[np.ndarray, int]:
        scores = compute_class_scores(self._get_fitted_estimator(), X, self.classes_)
        positive = get_positive_index(self.classes_, self.pos_label)
        return scores[:, positive], positive

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
