"""Training outcomes of the fuzzy estimators: weighted class labels, or weighted follow-up."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from .._fuzzy.discriminant import Response, encode_classes, encode_membership
from .._table import Table
from .._table.labels import Labels, read_labels, read_weights
from ..exceptions import InputError
from .risk_model import RiskModel
from .survival_metrics import compute_c_index, compute_poor_prognosis_membership
from .targets import ClassTarget, SurvivalTarget, is_survival, read_target


@dataclass(frozen=True, eq=False, kw_only=True)
class Prognosis(SurvivalTarget):
    """Follow-up with the frequency weight, and optionally the stratum, of each sample."""

    weights: np.ndarray
    strata: np.ndarray | None = None

    @cached_property
    def membership(self) -> np.ndarray:
        """Membership of each sample in "poor prognosis", within its stratum."""
        return compute_poor_prognosis_membership(self.event, self.time, self.strata, self.weights)

    def take(self, rows: Any) -> Self:
        """Select samples by index or mask."""
        return replace(
            self,
            event=self.event[rows],
            time=self.time[rows],
            weights=self.weights[rows],
            strata=None if self.strata is None else self.strata[rows],
        )


Outcome = Labels | Prognosis


class SurvivalMixin:
    """Methods of an estimator that has a ``risk_model_`` and whose ``predict`` is a risk score."""

    risk_model_: RiskModel
    predict: Any

    def score(self, X: Any, y: Any) -> float:
        """Compute Harrell's C-index of the risk scores of ``X`` against the follow-up ``y``."""
        risk, prognosis = self.predict(X), read_prognosis(X, y)
        return float(compute_c_index(prognosis.event, prognosis.time, risk))

    def predict_survival_function(self, X: Any, times: Any) -> np.ndarray:
        """Predict the probability of no event by ``times``, of shape (n_samples, n_times)."""
        risk = self.predict(X)
        return self.risk_model_.predict_survival(risk, times)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.target_tags.required = True
        return tags


def read_classes(X: Any, y: Any, sample_weight: Any = None) -> Labels:
    """Validate the ``y`` of a classifier, which must not be a survival target."""
    if is_survival(y):
        raise InputError(
            "y is a survival target (event, time), but a classifier needs class labels. Use "
            "SurvivalLAMDA or SurvivalSignatureCV, or convert y with event_within."
        )
    return read_labels(X, y.values if isinstance(y, ClassTarget) else y, sample_weight)


def read_prognosis(X: Any, y: Any, sample_weight: Any = None) -> Prognosis:
    """Validate the ``y`` of a survival model."""
    if isinstance(y, Prognosis) and sample_weight is None:
        return y
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    target = read_target(X, y) if is_survival(y) else None
    if not isinstance(target, SurvivalTarget):
        raise InputError(
            "y must be a structured array of (event, time), as in scikit-survival; got "
            f"{type(y).__name__} without those fields."
        )
    if len(target) == 1:
        raise InputError("y has only 1 sample; a risk model compares two or more.")
    weights = read_weights(X, sample_weight)
    if not weights[target.event].any():
        raise InputError("y has no event among the samples of positive sample_weight.")
    return Prognosis(target.event, target.time, target.horizon, weights=weights)


def read_outcome(X: Any, y: Any, sample_weight: Any = None) -> Outcome:
    """Validate the ``y`` of an estimator that takes class labels or a survival target."""
    return (read_prognosis if is_survival(y) else read_classes)(X, y, sample_weight)


def encode_response(outcome: Outcome) -> Response:
    """Convert ``outcome`` to the linear model that forward selection fits to each feature."""
    if isinstance(outcome, Labels):
        return encode_classes(outcome)
    return encode_membership(outcome.membership, outcome.weights)


def assign_classes(table: Table, outcome: Outcome) -> tuple[Table, Labels]:
    """Convert ``outcome`` to weighted class labels of the rows of a view of ``table``.

    A patient with follow-up occurs twice: in class 1, poor prognosis, with the membership as
    weight, and in class 0 with its complement.
    """
    if isinstance(outcome, Labels):
        return table, outcome
    poor = outcome.membership * outcome.weights
    weights = np.concatenate([outcome.weights - poor, poor])
    codes, rows = np.divmod(np.arange(len(weights)), len(table))
    return table.take(rows), Labels(np.arange(2), codes, weights)
