"""Prediction targets: two classes, several classes, or right-censored survival."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import is_classifier, is_regressor

from .._table.columns import read_codes, read_non_negative, reject_rows
from .._table.labels import Labels, get_positive_index, read_labels
from ..exceptions import InputError
from . import survival_metrics
from .components import compute_scores_and_calls
from .design import Split, StudyDesign, count_samples
from .metrics import METRICS, Estimate, estimate_metric
from .thresholds import compute_risk_threshold, exceeds_threshold

RowGetter = Callable[[np.ndarray], Any]


class Target(ABC):
    """Validated outcome of each sample, with all that splits, permutations and metrics need.

    A new kind of outcome is a subclass that is listed in `TARGET_TYPES`.

    Attributes
    ----------
    task : str
        Name of the kind of outcome.
    primary_metric : str
        Metric of the verdict and of paired comparisons.
    ranks_within_folds : bool
        Whether the scores of different folds are on different scales, and so never compared.
    """

    task: ClassVar[str]
    primary_metric: ClassVar[str]
    ranks_within_folds: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def from_input(cls, X: Any, y: Any, pos_label: Any, horizon: float | None) -> "Target | None":
        """Validate ``y`` against the rows of ``X``; return None if it is of another kind."""

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def values(self) -> np.ndarray:
        """Outcome in the form that estimators take as ``y``."""

    @property
    @abstractmethod
    def stratification_codes(self) -> np.ndarray:
        """Integer codes that stratified folds keep balanced."""

    @property
    def outcome_codes(self) -> np.ndarray:
        """Integer codes that are equal for equal outcomes; permutations exchange these."""
        return np.unique(self.values, return_inverse=True)[1]

    @property
    @abstractmethod
    def chance_levels(self) -> dict[str, float]:
        """Value of each metric for uninformative scores, where that is a constant."""

    @abstractmethod
    def take(self, rows: Any) -> Self:
        """Select samples by index or mask."""

    def is_equivalent(self, other: Self) -> bool:
        """Return whether a permuted target poses the same prediction problem as this one."""
        return np.array_equal(self.values, other.values)

    def with_defaults(self) -> Self:
        """Fill in the options of the metrics that were left unset."""
        return self

    @abstractmethod
    def check_estimator(self, estimator: Any) -> None:
        """Refuse an estimator that predicts another kind of outcome."""

    @abstractmethod
    def compute_max_fold_count(self, design: StudyDesign) -> int:
        """Compute the most folds that can be stratified; refuse data that cannot be split."""

    @abstractmethod
    def predict_fold(
        self, model: Any, take_data: RowGetter, split: Split, inner_scores: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Compute the scores and call codes of a split's test rows, by the model fitted on it."""

    def align_scores(self, scores: np.ndarray, model: Any) -> np.ndarray:
        """Convert scores of a model that was fitted on some of the samples to this target's."""
        return scores

    @abstractmethod
    def estimate_metrics(
        self, scores: np.ndarray, calls: np.ndarray | None, strata: np.ndarray | None
    ) -> dict[str, Estimate]:
        """Estimate every metric, comparing ranks within ``strata``; NaN where undefined."""

    @abstractmethod
    def count_trials(self, metric: str, groups: np.ndarray | None) -> int:
        """Count the independent patients that limit the precision of a metric of 0 or 1."""


@dataclass(frozen=True, eq=False)
class ClassTarget(Target):
    """Class labels; ``positive`` is the index of the positive class in ``labels.classes``."""

    primary_metric = "auc"

    labels: Labels
    positive: int = 1

    @classmethod
    def from_input(cls, X: Any, y: Any, pos_label: Any, horizon: float | None) -> "ClassTarget":
        """Encode two or more classes."""
        labels = read_labels(X, y)
        target_type = BinaryTarget if len(labels.classes) == 2 else MulticlassTarget
        return target_type(labels, get_positive_index(labels.classes, pos_label))

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def values(self) -> np.ndarray:
        """Class label of each sample."""
        return self.labels.values

    @property
    def stratification_codes(self) -> np.ndarray:
        """Class code of each sample."""
        return self.labels.codes

    @property
    def chance_levels(self) -> dict[str, float]:
        """Chance levels of the AUC and the balanced accuracy."""
        class_count = np.count_nonzero(np.bincount(self.labels.codes))
        levels = {"auc": 0.5, "balanced_accuracy": 1 / len(self.labels.classes)}
        return levels if class_count == len(self.labels.classes) else {"auc": 0.5}

    def take(self, rows: Any) -> Self:
        """Select samples by index or mask, keeping every class and its code."""
        labels = self.labels
        return replace(
            self, labels=Labels(labels.classes, labels.codes[rows], labels.weights[rows])
        )

    def is_equivalent(self, other: Self) -> bool:
        """Return whether ``other`` has the same classes of samples, under any names."""
        pairs = self.labels.codes * len(self.labels.classes) + other.labels.codes
        return len(np.unique(pairs)) == len(np.unique(self.labels.codes))

    def check_estimator(self, estimator: Any) -> None:
        """Refuse a regressor."""
        if is_regressor(estimator):
            raise InputError(f"estimator must be a classifier; {estimator!r} is a regressor.")

    def compute_max_fold_count(self, design: StudyDesign) -> int:
        """Count the patients of the smallest class that has more than one."""
        classes, codes, groups = self.labels.classes, self.labels.codes, design.groups
        sizes = np.array([_count_patients(codes == code, groups) for code in range(len(classes))])
        if (sizes > 1).sum() < 2:
            unit = "sample" if groups is None else "group"
            raise InputError(
                f"The class {classes.tolist()[sizes.argmin()]!r} has only {sizes.min()} {unit}; "
                f"cross-validation needs two classes with at least 2 {unit}s each."
            )
        return int(sizes[sizes > 1].min())

    def predict_fold(
        self, model: Any, take_data: RowGetter, split: Split, inner_scores: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Compute the scores (samples x classes) and the predicted class codes."""
        return compute_scores_and_calls(model, take_data(split[1]), self.labels.classes)

    def align_scores(self, scores: np.ndarray, model: Any) -> np.ndarray:
        """Add a column of zeros for each class that ``model`` was not trained on."""
        aligned = np.zeros((len(scores), len(self.labels.classes)))
        aligned[:, np.searchsorted(self.labels.classes, model.classes_)] = scores
        return aligned

    def estimate_metrics(
        self, scores: np.ndarray, calls: np.ndarray | None, strata: np.ndarray | None
    ) -> dict[str, Estimate]:
        """Estimate the AUC, balanced accuracy, accuracy, sensitivity and specificity."""
        calls = scores.argmax(axis=1) if calls is None else calls
        return {
            name: estimate_metric(name, self.labels.codes, scores.T, calls, self.positive, strata)
            for name in METRICS
        }

    def count_trials(self, metric: str, groups: np.ndarray | None) -> int:
        """Count the patients in the metric's denominator, or else in the smallest class."""
        codes = self.labels.codes
        if metric == "accuracy":
            return _count_patients(codes >= 0, groups)
        if metric in ("sensitivity", "specificity"):
            positives = [self.positive] if len(self.labels.classes) == 2 else np.unique(codes)
            masks = ((codes == code) == (metric == "sensitivity") for code in positives)
            return min(_count_patients(mask, groups) for mask in masks)
        return min(_count_patients(codes == code, groups) for code in np.unique(codes))


class BinaryTarget(ClassTarget):
    """Two classes."""

    task = "binary"


class MulticlassTarget(ClassTarget):
    """Three or more classes."""

    task = "multiclass"


@dataclass(frozen=True, eq=False)
class SurvivalTarget(Target):
    """Right-censored follow-up; ``horizon`` is the time of the time-dependent metrics."""

    task = "survival"
    primary_metric = "c_index"
    ranks_within_folds = True

    event: np.ndarray
    time: np.ndarray
    horizon: float | None = None

    @classmethod
    def from_input(cls, X: Any, y: Any, pos_label: Any, horizon: float | None) -> Self | None:
        """Validate a structured array of (event, time)."""
        if not is_survival(y):
            return None
        if len(names := y.dtype.names) != 2:
            raise InputError(f"A survival y needs two fields, event and time; got {names}.")
        if len(y) != count_samples(X):
            raise InputError(f"X has {count_samples(X)} samples, but y has {len(y)}.")
        event = read_codes(y[names[0]], f"The event indicator {names[0]!r}", (0, 1))
        time = read_non_negative(y[names[1]], f"The time {names[1]!r}")
        reject_rows(time + event, np.isnan(time + event), "y must have no missing time or event")
        if not event.any():
            raise InputError("y has no events: every sample is censored.")
        if horizon is not None:
            survival_metrics.check_horizon(event == 1, time, horizon)
        return cls(event == 1, time, horizon)

    def __len__(self) -> int:
        return len(self.time)

    @property
    def values(self) -> np.ndarray:
        """Structured array of (event, time), as in scikit-survival."""
        y = np.empty(len(self), dtype=[("event", bool), ("time", float)])
        y["event"], y["time"] = self.event, self.time
        return y

    @property
    def stratification_codes(self) -> np.ndarray:
        """Event indicator of each sample."""
        return self.event.astype(np.intp)

    @property
    def chance_levels(self) -> dict[str, float]:
        """Chance level of every rank metric."""
        return dict.fromkeys(("c_index", "uno_c_index", "auc"), 0.5)

    def take(self, rows: Any) -> Self:
        """Select samples by index or mask."""
        return replace(self, event=self.event[rows], time=self.time[rows])

    def with_defaults(self) -> Self:
        """Choose the horizon if it is None."""
        if self.horizon is not None:
            return self
        return replace(self, horizon=survival_metrics.choose_horizon(self.event, self.time))

    def check_estimator(self, estimator: Any) -> None:
        """Refuse a classifier."""
        if is_classifier(estimator):
            raise InputError(
                f"y is a survival target, but {estimator!r} is a classifier. Use a risk model, "
                "such as SurvivalSignatureCV."
            )

    def compute_max_fold_count(self, design: StudyDesign) -> int:
        """Count the folds that can each test an event and a patient to compare it with."""
        event_count = _count_patients(self.event, design.groups)
        if (fold_count := min(event_count, design.n_patients // 2)) < 2:
            raise InputError(
                "Cross-validation needs at least 4 patients and 2 events; y has "
                f"{design.n_patients} and {event_count}."
            )
        return fold_count

    def predict_fold(
        self, model: Any, take_data: RowGetter, split: Split, inner_scores: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Compute the risk scores, and call high risk (1) above the median training score."""
        train, test = split
        scores = np.asarray(model.predict(take_data(test)), dtype=float)
        training_scores = model.predict(take_data(train)) if inner_scores is None else inner_scores
        threshold = compute_risk_threshold(training_scores)
        return scores, exceeds_threshold(scores, threshold, strict=True).astype(np.intp)

    def estimate_metrics(
        self, scores: np.ndarray, calls: np.ndarray | None, strata: np.ndarray | None
    ) -> dict[str, Estimate]:
        """Estimate Harrell's C-index and, given a horizon, Uno's C-index and the AUC."""
        data = self.event, self.time, scores
        estimates = {"c_index": survival_metrics.estimate_c_index(*data, strata)}
        if (horizon := self.horizon) is not None:
            estimates["uno_c_index"] = survival_metrics.estimate_uno_c_index(*data, horizon, strata)
            estimates["auc"] = survival_metrics.estimate_dynamic_auc(*data, horizon, strata)
        return estimates

    def count_trials(self, metric: str, groups: np.ndarray | None) -> int:
        """Count the patients who have an event."""
        return _count_patients(self.event, groups)


# `read_target` tries these in order; class labels come last because they accept any ``y``.
TARGET_TYPES: tuple[type[Target], ...] = (SurvivalTarget, ClassTarget)


def is_survival(y: Any) -> bool:
    """Return whether ``y`` is a survival target or a structured array."""
    return isinstance(y, SurvivalTarget) or bool(getattr(getattr(y, "dtype", None), "names", None))


def read_target(X: Any, y: Any, *, pos_label: Any = None, horizon: float | None = None) -> Target:
    """Validate ``y`` against the rows of ``X``. A `Target` keeps its own options."""
    if not isinstance(y, Target):
        targets = (target_type.from_input(X, y, pos_label, horizon) for target_type in TARGET_TYPES)
        return next(target for target in targets if target is not None)
    if X is not None and len(y) != count_samples(X):
        raise InputError(f"X has {count_samples(X)} samples, but y has {len(y)}.")
    return y


def _count_patients(mask: np.ndarray, groups: np.ndarray | None) -> int:
    return int(np.count_nonzero(mask if groups is None else np.bincount(groups[mask])))
