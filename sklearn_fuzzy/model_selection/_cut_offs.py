"""Cut-offs on a classifier's scores, estimated from samples that it was not trained on."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from .._base.components import compute_class_scores
from .._base.design import read_design
from .._base.fitting import choose_backend, clone_with_seed, convert_input, take_rows
from .._base.folds import Split, check_held_out, make_splits
from .._base.targets import ClassTarget
from .._parallel import run_tasks
from .._table import TableMixin, accepts_table
from ..exceptions import InputError
from ._cross_evaluate import TrainingSet

# Absorbs the rounding error of a rate such as 1 - 0.9.
_RATE_TOLERANCE = 1e-9


def compute_min_sample_count(miss_rate: float) -> int:
    """Compute the fewest calibration samples for which `compute_conformal_cut_off` exists."""
    return math.ceil(1 / miss_rate - 1 - _RATE_TOLERANCE)


def compute_conformal_cut_off(
    scores: np.ndarray, patient_count: int, miss_rate: float
) -> float | None:
    """Find the highest of ``scores`` that a new score falls below with at most ``miss_rate``.

    A new score is equally likely to fall in each of the n + 1 intervals between n others.
    Repeated scores of one patient count once in n. Returns None if n is too small.
    """
    rank = min(math.floor((patient_count + 1) * miss_rate + _RATE_TOLERANCE), patient_count)
    if rank == 0:
        return None
    return float(np.quantile(scores, (rank - 0.5) / patient_count, method="inverted_cdf"))


def score_true_classes(
    training: TrainingSet[ClassTarget], model: Any, rows: np.ndarray
) -> np.ndarray:
    """Compute the score that ``model`` gives each of ``rows`` for its true class."""
    labels = training.target.labels
    scores = compute_class_scores(model, take_rows(training.data, rows), labels.classes)
    if np.isnan(scores).any():
        row = rows[np.isnan(scores).any(axis=1).argmax()]
        raise InputError(f"The estimator gives row {row} a score of NaN.")
    return scores[np.arange(len(rows)), labels.codes[rows]]


def select_class_scores(
    training: TrainingSet[ClassTarget], code: int, rows: np.ndarray, scores: np.ndarray
) -> tuple[np.ndarray, int]:
    """Select one class's part of the scores of ``rows``, and count its patients."""
    is_member = training.target.labels.codes[rows] == code
    return scores[is_member], training.design.take(rows[is_member]).n_patients


def wrapped_has(method: str) -> Callable[[Any], bool]:
    """Build an ``available_if`` check that the wrapped classifier has ``method``."""
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class CutOffClassifier(TableMixin, ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Base class of the wrappers that estimate cut-offs; accepts what its classifier accepts."""

    __metadata_request__fit: ClassVar = {"groups": True}

    estimator: Any
    estimator_: Any
    cv: Any
    n_jobs: int | None
    random_state: Any

    def _read_training_set(self, X: Any, y: Any, groups: Any) -> TrainingSet[ClassTarget]:
        if not any(hasattr(self.estimator, m) for m in ("predict_proba", "decision_function")):
            raise InputError(
                f"estimator must have predict_proba or decision_function; {self.estimator!r} "
                "has neither."
            )
        data = convert_input(self.estimator, X)
        target = y if isinstance(y, ClassTarget) else ClassTarget.from_input(X, y, None, None)
        self.classes_ = target.labels.classes
        estimator = clone_with_seed(self.estimator, self.random_state)
        return TrainingSet(estimator, data, target, read_design(data, groups))

    def _cross_validate(self, training: TrainingSet) -> tuple[np.ndarray, np.ndarray]:
        """Return the test rows of the folds, and the scores of their true classes."""
        design = training.design
        splits = make_splits(self.cv, training.target, design, random_state=self.random_state)
        check_held_out(splits, design)
        scores = run_tasks(
            _score_fold,
            training,
            splits,
            n_jobs=self.n_jobs,
            description="Cut-off folds",
            short_run=choose_backend(training.estimator, training.data),
        )
        return np.concatenate([test for _, test in splits]), np.concatenate(scores)

    def _set_fitted_estimator(self, estimator: Any) -> None:
        self.estimator_ = estimator
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(estimator, name):
                setattr(self, name, getattr(estimator, name))
            elif hasattr(self, name):
                delattr(self, name)

    def _get_fitted_estimator(self) -> Any:
        check_is_fitted(self, "estimator_")
        return self.estimator_

    def _accepts_table(self) -> bool:
        return accepts_table(self.estimator)

    def __sklearn_tags__(self) -> Tags:
        tags, wrapped = super().__sklearn_tags__(), get_tags(self.estimator).input_tags
        tags.input_tags.allow_nan = wrapped.allow_nan or self._accepts_table()
        tags.input_tags.sparse = wrapped.sparse
        return tags


def _score_fold(training: TrainingSet, split: Split) -> np.ndarray:
    train, test = split
    return score_true_classes(training, training.fit_estimator(train), test)
