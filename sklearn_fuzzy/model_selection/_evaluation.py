"""Cross-validated predictions, and the estimates that follow from them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._base.design import StudyDesign, read_design
from .._base.folds import Split, get_repeat_indices
from .._base.metrics import (
    Estimate,
    Inference,
    compute_cv_interval,
    compute_cv_variance,
    infer_difference,
)
from .._base.targets import ClassTarget, Target
from .._parameters import check_number, check_option
from .._table.labels import Labels
from ..exceptions import InputError


class FoldResult(NamedTuple):
    """Scores and call codes of a fold's test samples, its features, and its search's scores."""

    scores: np.ndarray
    calls: np.ndarray
    signature: np.ndarray | None = None
    inner_scores: np.ndarray | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Result of `cross_evaluate`, in which every estimate is cross-validated.

    A repeat of cross-validation scores each sample once, and each metric is the mean over the
    repeats. For classes, the folds of a repeat are pooled; with more than two classes, the AUC,
    sensitivity and specificity are means over the classes, each against the rest. For survival,
    samples are ranked within their fold. With strata, they are ranked within their stratum.

    Attributes
    ----------
    target : Target
        Outcome of each sample.
    design : StudyDesign
        Patient and stratum of each sample.
    splits : list of (train, test) arrays
        Folds. Pass them as ``cv`` to run another estimator on the same ones.
    all_scores : ndarray of shape (n_repeats, n_samples, n_classes)
        Scores, NaN where a sample was not tested. For survival there is no class axis.
    all_calls : ndarray of shape (n_repeats, n_samples)
        Predicted class codes, -1 where a sample was not tested. For survival, 1 is high risk.
    outcome_rows : ndarray of shape (n_samples,)
        Row of the input that each outcome comes from. In a run of `permutation_test`, index
        follow-up or covariates with it to line them up with the scores.
    signatures : list of ndarray
        Features that each fold selected; empty if the estimator selects none.
    inner_scores : list of ndarray or None
        For each split, the ``out_of_fold_scores_`` of the estimator's search on the training
        samples, or None if it has none.
    """

    target: Target
    design: StudyDesign
    splits: list[Split]
    all_scores: np.ndarray
    all_calls: np.ndarray
    outcome_rows: np.ndarray
    signatures: list[np.ndarray] = field(default_factory=list)
    inner_scores: list[np.ndarray | None] = field(default_factory=list)

    @classmethod
    def from_folds(
        cls,
        target: Target,
        design: StudyDesign | None,
        splits: list[Split],
        folds: Sequence[FoldResult],
    ) -> "Evaluation":
        """Gather the results of the folds into repeats; ``design`` may be None."""
        repeats = get_repeat_indices(splits, len(target))
        shape = repeats[-1] + 1, len(target)
        scores, calls = np.full(shape + folds[0].scores.shape[1:], np.nan), np.full(shape, -1)
        for repeat, (_, test), fold in zip(repeats, splits, folds, strict=True):
            if np.isnan(fold.scores).any():
                raise InputError("The estimator gave a test sample a score of NaN.")
            scores[repeat, test], calls[repeat, test] = fold.scores, fold.calls
        return cls(
            target.with_defaults(),
            read_design(target, design),
            splits,
            scores,
            calls,
            np.arange(len(target)),
            [fold.signature for fold in folds if fold.signature is not None],
            [fold.inner_scores for fold in folds],
        )

    @property
    def labels(self) -> Labels:
        """Encoded class labels."""
        return self._class_target.labels

    @property
    def positive(self) -> int:
        """Index of the positive class in ``classes``."""
        return self._class_target.positive

    @property
    def classes(self) -> np.ndarray:
        """Class labels, sorted."""
        return self.labels.classes

    @property
    def y(self) -> np.ndarray:
        """True outcome of each sample."""
        return self.target.values

    @property
    def pos_label(self) -> Any:
        """Class that the scores and the sensitivity refer to, of two."""
        return self.classes.tolist()[self.positive]

    @property
    def repeat_scores(self) -> np.ndarray:
        """Scores as repeats x samples (x classes, if more than two); NaN where not tested."""
        is_binary = self.all_scores.shape[2:] == (2,)
        return self.all_scores[..., self.positive] if is_binary else self.all_scores

    @cached_property
    def scores(self) -> np.ndarray:
        """Cross-validated score of each sample, averaged over the repeats."""
        return np.ma.masked_invalid(self.repeat_scores).mean(axis=0).filled(np.nan)

    @cached_property
    def fold_indices(self) -> np.ndarray:
        """Index in ``splits`` that tested each sample (repeats x samples); -1 if none did."""
        indices = np.full(self.all_calls.shape, -1)
        for index, repeat in enumerate(get_repeat_indices(self.splits, len(self.target))):
            indices[repeat, self.splits[index][1]] = index
        return indices

    @property
    def repeat_predictions(self) -> np.ndarray:
        """Predicted classes as repeats x samples; None where not tested."""
        return self._decode_calls(self.all_calls)

    @cached_property
    def predictions(self) -> np.ndarray:
        """Most frequent predicted class of each sample; a tie goes to the higher mean score."""
        votes = (self.all_calls[..., None] == np.arange(len(self.classes))).sum(axis=0)
        is_leading = votes == votes.max(axis=1, keepdims=True)
        winners = np.where(is_leading, np.nansum(self.all_scores, axis=0), -np.inf).argmax(axis=1)
        return self._decode_calls(np.where(votes.any(axis=1), winners, -1))

    @cached_property
    def metrics(self) -> dict[str, float]:
        """Estimates by name.

        For classes they are ``auc``, ``balanced_accuracy``, ``accuracy``, ``sensitivity`` and
        ``specificity``. For survival they are ``c_index`` (Harrell's), ``uno_c_index`` and
        ``auc``, the last two at the horizon.
        """
        return {name: float(estimate.value) for name, estimate in self._metric_estimates.items()}

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """95% CI of each metric, which allows for the dependence between folds."""
        is_tested = (self.all_calls >= 0).any(axis=0)
        target, groups = self.target.take(is_tested), self.design.take(is_tested).groups
        training_count = float(np.mean([len(train) for train, _ in self.splits]))
        return {
            name: compute_cv_interval(
                estimate,
                self.design.groups,
                training_count / len(self.target),
                target.chance_levels.get(name),
                target.count_trials(name, groups),
            )
            for name, estimate in self._metric_estimates.items()
        }

    @cached_property
    def confusion_matrix(self) -> pd.DataFrame:
        """Counts of true (rows) against predicted classes, averaged over the repeats."""
        size = len(self.classes)
        cells = (self.labels.codes * size + self.all_calls)[self.all_calls >= 0]
        counts = np.bincount(cells, minlength=size**2).reshape(size, size) / len(self.all_calls)
        rows, columns = (pd.Index(self.classes, name=name) for name in ("true", "predicted"))
        return pd.DataFrame(counts, rows, columns)

    @property
    def confusion(self) -> dict[str, float]:
        """``tp``, ``fp``, ``fn`` and ``tn`` of the positive class, averaged over the repeats."""
        counts = self.confusion_matrix.to_numpy()
        is_positive = np.arange(len(counts)) == self.positive
        cells = {"tp": (1, 1), "fp": (0, 1), "fn": (1, 0), "tn": (0, 0)}
        return {
            name: float(counts[is_positive == true][:, is_positive == predicted].sum())
            for name, (true, predicted) in cells.items()
        }

    @cached_property
    def selection_frequency(self) -> pd.Series:
        """Proportion of folds that selected each feature, for those ever selected."""
        names = pd.Index([*chain(*self.signatures)], dtype=object, name="feature")
        counts = names.value_counts(sort=False).sort_values(ascending=False, kind="stable")
        return (counts / max(len(self.signatures), 1)).rename("selection_frequency")

    def take_repeats(self, count: int) -> "Evaluation":
        """Return the evaluation of the first ``count`` repeats."""
        check_number("count", count, low=1, integer=True)
        split_count = self.fold_indices[:count].max() + 1
        return replace(
            self,
            splits=self.splits[:split_count],
            all_scores=self.all_scores[:count],
            all_calls=self.all_calls[:count],
            signatures=self.signatures[:split_count],
            inner_scores=self.inner_scores[:split_count],
        )

    def estimate_difference(
        self, other: "Evaluation", metric: str | None = None
    ) -> tuple[float, float]:
        """Estimate this metric minus another's on the same folds, and its standard error.

        The pair can be a statistic of `permutation_test`. ``metric`` defaults to the AUC for
        classes, and to Harrell's C-index for survival.
        """
        metric = metric or self.target.primary_metric
        check_option("metric", metric, list(self.metrics))
        is_paired = np.array_equal(self.fold_indices, other.fold_indices) and np.array_equal(
            self.target.outcome_codes, other.target.outcome_codes
        )
        if not is_paired:
            raise InputError("A paired difference needs the same outcomes and the same splits.")
        # Both sides must compare the same pairs, whichever design the other was run with.
        other = other if other.design is self.design else replace(other, design=self.design)
        first, second = self._metric_estimates[metric], other._metric_estimates[metric]
        variance = compute_cv_variance(first.influence - second.influence, self.design.groups)
        return float(first.value - second.value), float(np.sqrt(variance))

    def compare(self, other: "Evaluation", metric: str | None = None) -> Inference:
        """Compute the paired difference from ``other`` with its 95% CI and two-sided p-value."""
        difference, standard_error = self.estimate_difference(other, metric)
        return infer_difference(difference, standard_error**2)

    def compute_variance_ratio(self, metric: str, repeat_count: int) -> float:
        """Divide the variance of a metric by the variance it would have with fewer repeats."""
        influences, groups = self._metric_estimates[metric].influence, self.design.groups
        subsets = (np.roll(influences, shift, 0)[:repeat_count] for shift in range(len(influences)))
        variance = np.mean([compute_cv_variance(subset, groups) for subset in subsets])
        return float(compute_cv_variance(influences, groups) / variance) if variance else 1.0

    def auc_difference(self, other: "Evaluation") -> tuple[float, float, float]:
        """Compute this AUC minus another's on the same folds, and the bounds of its 95% CI."""
        result = self.compare(other, "auc")
        return result.estimate, result.ci_low, result.ci_high

    def __repr__(self) -> str:
        estimates = (
            f"{name}={value:.3f} [{self.intervals[name][0]:.3f}, {self.intervals[name][1]:.3f}]"
            for name, value in self.metrics.items()
        )
        return f"Evaluation({', '.join(estimates)})"

    @property
    def _class_target(self) -> ClassTarget:
        if not isinstance(self.target, ClassTarget):
            raise AttributeError(f"A {self.target.task} evaluation has no classes.")
        return self.target

    @cached_property
    def _metric_estimates(self) -> dict[str, Estimate]:
        """Mean over the repeats that define each metric, with the influences of each repeat."""
        repeats = [self._estimate_repeat(repeat) for repeat in range(len(self.all_calls))]
        estimates = {}
        for name in repeats[0]:
            defined = [repeat[name] for repeat in repeats if not np.isnan(repeat[name].value)]
            if defined:
                values, influences = zip(*defined, strict=True)
                estimates[name] = Estimate(np.mean(values, axis=0), np.array(influences))
        if self.target.primary_metric not in estimates:
            raise InputError(
                f"The metric {self.target.primary_metric!r} is undefined: cv tests no two samples "
                f"with different outcomes in one "
                f"{'fold' if self.target.ranks_within_folds else 'repeat'}"
                f"{'' if self.design.strata is None else ' and stratum'}."
            )
        return estimates

    def _estimate_repeat(self, repeat: int) -> dict[str, Estimate]:
        rows = np.flatnonzero(self.all_calls[repeat] >= 0)
        strata = self.design.strata
        if self.target.ranks_within_folds:
            strata = self.design.stratum_codes * len(self.splits) + self.fold_indices[repeat]
        estimates = self.target.take(rows).estimate_metrics(
            self.all_scores[repeat, rows],
            self.all_calls[repeat, rows],
            None if strata is None else strata[rows],
        )
        return {
            name: Estimate(value, np.bincount(rows, influence, len(self.target)))
            for name, (value, influence) in estimates.items()
        }

    def _decode_calls(self, codes: np.ndarray) -> np.ndarray:
        labels = self.classes[codes]
        return labels if (codes >= 0).all() else np.where(codes >= 0, labels, np.array(None))
