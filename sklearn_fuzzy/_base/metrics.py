"""Metrics of class predictions with their influence values, and confidence intervals.

Functions take the true class of each sample, and scores (... x classes x samples) or calls
(... x samples); leading axes are candidates or repeats.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import msgspec
import numpy as np
from scipy.special import ndtr, ndtri

from .._settings.outcome import SIGNIFICANCE_LEVEL
from .._simd.jit import compile_kernel

if TYPE_CHECKING:
    from .design import StudyDesign
    from .targets import Target

METRICS = ("auc", "balanced_accuracy", "accuracy", "sensitivity", "specificity")
NORMAL_QUANTILE = float(ndtri(1 - SIGNIFICANCE_LEVEL / 2))
# Safety factor on the dependence between folds, whose estimate is noisy with few features.
_DEPENDENCE_MARGIN = 1.5


class Estimate(NamedTuple):
    """Metric with each sample's influence value; the squared influences sum to its variance."""

    value: np.ndarray
    influence: np.ndarray


class Inference(msgspec.Struct, frozen=True):
    """Estimate with its 95% CI and its p-value, which is None without a null hypothesis."""

    estimate: float
    ci_low: float
    ci_high: float
    p: float | None = None

    def exponentiate_estimate(self) -> "Inference":
        """Convert from a logarithm, such as a log hazard ratio, to the ratio."""
        with np.errstate(over="ignore"):
            estimate, low, high = np.exp([self.estimate, self.ci_low, self.ci_high]).tolist()
        return Inference(estimate, low, high, self.p)


class _Term(NamedTuple):
    """Proportion ``successes.sum(-1) / trials.sum()``, with an entry for each sample."""

    successes: np.ndarray
    trials: np.ndarray


def compute_metric(
    name: str,
    truth: np.ndarray,
    scores: np.ndarray,
    calls: np.ndarray,
    positive: int,
    strata: np.ndarray | None = None,
) -> np.ndarray:
    """Compute a metric for each candidate; NaN if a class that it needs has no sample.

    With ``strata``, the AUC counts only the pairs of samples within a stratum.
    """
    terms = _iterate_terms(name, truth, scores, calls, positive, strata)
    values = [successes.sum(axis=-1) / trials.sum() for successes, trials in terms]
    return np.mean(values, axis=0) if values else np.full(calls.shape[:-1], np.nan)


def estimate_metric(
    name: str,
    truth: np.ndarray,
    scores: np.ndarray,
    calls: np.ndarray,
    positive: int,
    strata: np.ndarray | None = None,
) -> Estimate:
    """Estimate a metric of one set of predictions, with DeLong's influences for the AUC."""
    terms = list(_iterate_terms(name, truth, scores, calls, positive, strata))
    total, influence = 0.0, np.zeros(len(truth))
    for successes, trials in terms:
        trial_count, sample_count = trials.sum(), int(np.count_nonzero(trials))
        value = successes.sum() / trial_count
        bessel_correction = np.sqrt(sample_count / max(sample_count - 1, 1))
        influence += (successes - value * trials) * (bessel_correction / trial_count)
        total += value
    if not terms:
        return Estimate(np.array(np.nan), influence)
    # An AUC has a term for each side of its pairs. The two are equal, and their errors add.
    influence *= (2 if name == "auc" else 1) / len(terms)
    return Estimate(np.array(total / len(terms)), influence)


def sum_by_patient(influences: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Sum influences (repeats x samples) into those of independent patients."""
    if groups is None:
        return influences
    return np.array([np.bincount(groups, influence) for influence in influences])


def compute_cv_variance(influences: np.ndarray, groups: np.ndarray | None) -> float:
    """Estimate the variance of a metric averaged over repeats (repeats x samples).

    A patient moves the metric twice: when tested, and through the models that the patient
    trains. On noise the two parts are about equal, so the textbook variance is half the truth.
    """
    return sum(_compute_variance_parts(influences, groups))


def compute_cv_interval(
    estimate: Estimate,
    groups: np.ndarray | None,
    training_fraction: float,
    chance_level: float | None,
    trial_count: int,
) -> tuple[float, float]:
    """Compute the 95% CI of a cross-validated metric, for the model trained on all samples.

    docs/mathematics/significance.md derives each step.

    Parameters
    ----------
    estimate : Estimate
        Mean over the repeats, with influences of shape (n_repeats, n_samples).
    groups : ndarray of shape (n_samples,) or None
        Patient codes.
    training_fraction : float
        Mean proportion of the samples in a training fold.
    chance_level : float or None
        Value of the metric without signal, if that is a constant.
    trial_count : int
        Patients that limit the precision where the metric is 0 or 1.
    """
    value, repeat_count = float(estimate.value), len(estimate.influence)
    test_part, training_part = _compute_variance_parts(estimate.influence, groups)
    # The training part matters as far as the scores depend on the training set. Repeats with
    # different folds measure that; without them, the dependence is taken to be complete.
    dependence = 1.0
    if test_part > training_part * (1 + 1e-9) > 0 and training_fraction < 1:
        resampling_part = (test_part - training_part) * repeat_count / (repeat_count - 1)
        noise_part = resampling_part * training_fraction / (1 - training_fraction)
        dependence = min(1.0, _DEPENDENCE_MARGIN * noise_part / training_part)
    variance = _floor_variance(value, test_part + dependence * training_part, trial_count)
    typical_count = _count_typical_trials(trial_count, chance_level) / 2
    low, high = compute_proportion_ci(value, variance, typical_count)
    if chance_level is None or not (chance_level < value < 1 and training_fraction > 0):
        return low, high
    # The final model has more training samples, and separation can grow as their square root.
    gain = dependence * (training_fraction**-0.5 - 1) * (ndtri(value) - ndtri(chance_level))
    return low, float(ndtr(ndtri(high) + gain))


def _compute_variance_parts(
    influences: np.ndarray, groups: np.ndarray | None
) -> tuple[float, float]:
    """Compute the textbook variance of one repeat, and that of the mean influences."""
    influences = sum_by_patient(influences, groups)
    single_repeat = np.square(influences).sum(axis=1).mean()
    return float(single_repeat), float(np.square(influences.mean(axis=0)).sum())


def _floor_variance(value: float, variance: float, trial_count: int) -> float:
    """Bound the variance from below, since the influences of a tiny class show little spread.

    The bound is that of ``trial_count**2`` binomial trials, and rarely binds above 10 patients.
    """
    return max(variance, value * (1 - value) / max(trial_count, 1) ** 2)


def _count_typical_trials(patient_count: int, chance_level: float | None) -> int:
    """Count the binomial trials that a metric is typically worth.

    A metric with a chance level compares two groups, each with at least ``patient_count``.
    """
    return max(patient_count, 1) * (1 if chance_level is None else 2)


def count_effective_trials(value: float, variance: float, typical_count: float) -> float:
    """Count the binomial trials that give a proportion this variance.

    Near 0 and 1 the variance rests on one or two samples, so the count tends to ``typical_count``.
    """
    smoothing = max(2 * (2 * value - 1) ** 8 / typical_count, np.finfo(float).eps)
    return (value * (1 - value) + smoothing) / (variance + smoothing / typical_count)


def compute_proportion_ci(
    value: float, variance: float, typical_count: float
) -> tuple[float, float]:
    """Compute Wilson's 95% CI for the number of trials from `count_effective_trials`."""
    shrinkage = NORMAL_QUANTILE**2 / count_effective_trials(value, variance, typical_count)
    center = (value + shrinkage / 2) / (1 + shrinkage)
    radius = np.sqrt(shrinkage * value * (1 - value) + shrinkage**2 / 4) / (1 + shrinkage)
    return float(np.clip(center - radius, 0, value)), float(np.clip(center + radius, value, 1))


def compute_difference_ci(difference: float, variance: float) -> tuple[float, float]:
    """Compute the 95% CI of a difference of two proportions."""
    radius = NORMAL_QUANTILE * float(np.sqrt(variance))
    return max(difference - radius, -1.0), min(difference + radius, 1.0)


def infer_difference(difference: float, variance: float) -> Inference:
    """Compute the CI of a difference of two proportions, and the matching two-sided p-value."""
    z = abs(difference) / np.sqrt(variance) if variance else (np.inf if difference else 0.0)
    return Inference(difference, *compute_difference_ci(difference, variance), float(2 * ndtr(-z)))


def estimate_independent_variances(
    target: "Target",
    scores: np.ndarray,
    calls: np.ndarray | None = None,
    design: "StudyDesign | None" = None,
) -> dict[str, tuple[float, float]]:
    """Estimate each metric and its variance, given the arguments of `evaluate_independent`."""
    groups, strata = (None, None) if design is None else (design.groups, design.strata)
    results = {}
    for name, estimate in target.estimate_metrics(scores, calls, strata).items():
        if not np.isnan(value := float(estimate.value)):
            variance = float(np.square(sum_by_patient(estimate.influence[None], groups)).sum())
            results[name] = (
                value,
                _floor_variance(value, variance, target.count_trials(name, groups)),
            )
    return results


def evaluate_independent(
    target: "Target",
    scores: np.ndarray,
    calls: np.ndarray | None = None,
    design: "StudyDesign | None" = None,
) -> dict[str, Inference]:
    """Evaluate predictions of samples that the model was never trained on.

    Parameters
    ----------
    target : Target
        Outcome of each sample.
    scores : ndarray of shape (n_samples, n_classes), or (n_samples,) for survival
        Scores of the model.
    calls : ndarray of shape (n_samples,), optional
        Predicted class codes; by default the class with the highest score.
    design : StudyDesign, optional
        A patient's samples count as one cluster, and ranks are compared within strata.

    Returns
    -------
    dict of str to Inference
        The metrics that these samples define. One with a chance level, such as the AUC, has the
        two-sided p-value of the score test that its Wilson CI inverts.
    """
    groups, results = None if design is None else design.groups, {}
    estimates = estimate_independent_variances(target, scores, calls, design)
    for name, (value, variance) in estimates.items():
        chance, p = target.chance_levels.get(name), None
        typical_count = _count_typical_trials(target.count_trials(name, groups), chance)
        if chance is not None:
            trial_count = count_effective_trials(value, variance, typical_count)
            p = float(2 * ndtr(-abs(value - chance) * np.sqrt(trial_count / (chance - chance**2))))
        results[name] = Inference(value, *compute_proportion_ci(value, variance, typical_count), p)
    return results


def _iterate_terms(
    name: str,
    truth: np.ndarray,
    scores: np.ndarray,
    calls: np.ndarray,
    positive: int,
    strata: np.ndarray | None,
) -> Iterator[_Term]:
    """Yield the proportions whose mean is the metric.

    With more than two classes, each is in turn the positive one.
    """
    if name == "accuracy":
        yield _Term(calls == truth, np.ones(len(truth)))
        return
    class_count = scores.shape[-2]
    is_macro_average = class_count > 2 or name == "balanced_accuracy"
    for code in range(class_count) if is_macro_average else [positive]:
        is_member = truth == code
        if name == "auc":
            yield from _iterate_auc_terms(scores[..., code, :], is_member, strata)
            continue
        is_counted = ~is_member if name == "specificity" else is_member
        if is_counted.any():
            yield _Term(((calls == code) == is_member) & is_counted, is_counted)


def _iterate_auc_terms(
    scores: np.ndarray, is_member: np.ndarray, strata: np.ndarray | None
) -> Iterator[_Term]:
    """Yield each sample's concordant and total pairs: for the members, then for the others."""
    # A cell is one side of one stratum, so that `cell ^ 1` is the side to compare with.
    cells = is_member.astype(np.intp) if strata is None else 2 * strata.astype(np.intp) + is_member
    cell_sizes = np.bincount(cells, minlength=(cells.max(initial=0) | 1) + 1)
    pair_counts = cell_sizes[cells ^ 1]
    if not pair_counts.any():
        return
    rows = np.ascontiguousarray(scores, dtype=np.float64).reshape(-1, len(cells))
    lower_counts = _count_lower_opposites(rows, rows.argsort(axis=1), cells, len(cell_sizes))
    lower_counts = lower_counts.reshape(scores.shape)
    yield _Term(lower_counts * is_member, pair_counts * is_member)
    yield _Term((pair_counts - lower_counts) * ~is_member, pair_counts * ~is_member)


@compile_kernel
def _count_lower_opposites(
    scores: np.ndarray, order: np.ndarray, cells: np.ndarray, cell_count: int
) -> np.ndarray:
    """Count, for each sample, the lower scores in its opposite cell; a tie counts one half."""
    lower_counts = np.empty(scores.shape)
    for row in range(len(scores)):
        ranked, seen, start = order[row], np.zeros(cell_count), 0
        while start < len(cells):
            stop = start + 1
            while stop < len(cells) and scores[row, ranked[stop]] == scores[row, ranked[start]]:
                stop += 1
            # Average the counts before and after this run of tied scores.
            for index in range(start, stop):
                lower_counts[row, ranked[index]] = seen[cells[ranked[index]] ^ 1] / 2
            for index in range(start, stop):
                seen[cells[ranked[index]]] += 1
            for index in range(start, stop):
                lower_counts[row, ranked[index]] += seen[cells[ranked[index]] ^ 1] / 2
            start = stop
    return lower_counts
