"""Detect technical artifacts that are too small for the range check, but that change scores.

Each detector tests for one kind of artifact, and proposes the values without it. A proposal
counts only if it moves the scores materially. The limits are measured by
``benchmarks.another_cohort``.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._base.records import collect_field
from ._range_check import measure_class_distances
from ._training import MAX_Z_SCORE, Training, compute_z_scores, list_outer_distances

# From feature values (samples x training features) to scores and call codes.
Scorer = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

OFF_SCALE = "values on another scale"
FILLED = "values that look zero-filled"

# A change is material above this share of calls, or this share of the gap between the classes.
_MAX_CHANGED_CALLS, _MAX_SCORE_CHANGE = 0.1, 0.25
_SAMPLE_Z_LIMIT, _BATCH_Z_LIMIT, _LEVEL_TOLERANCE = 4.0, 3.3, 0.05
_LOG_FIT_GAIN = 15.0
_MIN_BATCH_SIZE = 5
_MIN_OUTER_COUNT = 3
_AXIS_Z_LIMIT = 2.75
_HALF_NORMAL_VARIATION = math.sqrt(math.pi / 2 - 1)  # SD over mean.


@dataclass(frozen=True, eq=False)
class ShiftCheck:
    """Aligned values of a batch: those of ``training.features``, and of its controls."""

    training: Training
    values: np.ndarray
    controls: np.ndarray
    score_values: Scorer
    alignment_size: float  # Samples that the alignment was estimated from; infinite without one.

    def find_affected_samples(self) -> np.ndarray:
        """Return why each sample gets no call, or ""; that does not depend on the other samples."""
        reasons = np.full(len(self.values), "", dtype=object)
        proposals = (
            (OFF_SCALE, self._remove_sample_levels()),
            (OFF_SCALE, self._take_logarithms()),
            (FILLED, self._mask_fill_values()),
        )
        for reason, corrected in proposals:
            if not np.array_equal(corrected, self.values, equal_nan=True):
                is_changed, movement = self._measure_change(corrected)
                reasons[is_changed | (movement > 2 * _MAX_SCORE_CHANGE)] = reason
        return reasons

    def describe_batch_fault(self) -> str | None:
        """Describe a shift of the whole batch that moves its scores, if there is one."""
        for description, z_shift in self._detect_batch_shifts():
            is_changed, movement = self._measure_change(self.values - z_shift * self._training_sds)
            if is_changed.mean() > _MAX_CHANGED_CALLS or movement.mean() > _MAX_SCORE_CHANGE:
                return f"{description}, which would change {is_changed.mean():.0%} of the calls"
        return None

    @cached_property
    def _training_sds(self) -> np.ndarray:
        return collect_field(self.training.features, "sd")

    @cached_property
    def _common_levels(self) -> tuple[np.ndarray, np.ndarray]:
        """Each sample's common shift and its training SD: by the controls, else by the panel."""
        training = self.training
        levels = training.compute_control_levels(self.controls)
        # Fewer observed controls give a noisier level.
        counts = np.maximum(np.sum(~np.isnan(self.controls), axis=1), 1)
        excess_variances = 1 / counts - 1 / max(self.controls.shape[1], 1)
        sds = np.sqrt((training.control_level_sd or math.inf) ** 2 + excess_variances)
        has_controls = ~np.isnan(levels)
        return (
            np.where(has_controls, levels, training.compute_panel_levels(self.values)),
            np.where(has_controls, sds, training.panel_level_sd or math.inf),
        )

    def _measure_change(self, corrected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Find the changed calls, and each score's movement in gaps between class means."""
        (before, calls), (after, new_calls) = map(self.score_values, (self.values, corrected))
        typical = self.score_values(collect_field(self.training.features, "class_means").T)[0]
        movement = np.abs(after - before).reshape(len(before), -1).max(axis=1)
        return calls != new_calls, movement / max(np.ptp(typical, axis=0).max(), 1e-9)

    def _compute_standard_error(self, sample_count: float) -> float:
        """Compute the standard error of a mean z-score; its reference is an estimate too."""
        reference_count = min(sum(self.training.class_sizes), self.alignment_size)
        return math.sqrt(1 / sample_count + 1 / reference_count)

    def _remove_sample_levels(self) -> np.ndarray:
        levels, sds = self._common_levels
        is_shifted = np.abs(levels) > _SAMPLE_Z_LIMIT * sds * self._compute_standard_error(1)
        return self.values - np.where(is_shifted, levels, 0)[:, None] * self._training_sds

    def _take_logarithms(self) -> np.ndarray:
        """Replace the samples whose logarithms fit the training data far better."""
        best, best_misfit = self.values, self._measure_misfit(self.values) - _LOG_FIT_GAIN
        is_candidate = ~(self.values < 0).any(axis=1)
        for pseudocount in (1e-9, 1.0):
            logs = np.log2(np.abs(self.values) + pseudocount)
            misfit = self._measure_misfit(logs)
            is_better = is_candidate & (2 * misfit < best_misfit)
            best = np.where(is_better[:, None], logs, best)
            best_misfit = np.where(is_better, 2 * misfit, best_misfit)
        return best

    def _measure_misfit(self, values: np.ndarray) -> np.ndarray:
        distances = measure_class_distances(values, self.training.features).filled(0)
        return np.square(np.minimum(distances, 2 * MAX_Z_SCORE)).sum(axis=1)

    def _mask_fill_values(self) -> np.ndarray:
        """Mask exact zeros below the training range, and any value far below it."""
        depth = collect_field(self.training.features, "low") - self.values
        is_filled = ((self.values == 0) & (depth > self._training_sds / 2)) | (
            depth > 4 * self._training_sds
        )
        return np.where(is_filled & (self._training_sds > 0), np.nan, self.values)

    def _detect_batch_shifts(self) -> Iterator[tuple[str, np.ndarray | float]]:
        """Yield each significant shift, in training SDs."""
        levels, sds = (values[~np.isnan(self._common_levels[0])] for values in self._common_levels)
        if len(levels) > 1:
            # The median is robust to single samples, at the efficiency of 2 / pi of the mean.
            error = np.median(sds) * self._compute_standard_error(len(levels) * 2 / math.pi)
            if abs(level := float(np.median(levels))) > _BATCH_Z_LIMIT * error + _LEVEL_TOLERANCE:
                yield f"its genes are shifted by {level:+.2f} SD", level
        if len(self.values) >= _MIN_BATCH_SIZE:
            yield from self._detect_gene_shifts()
            yield from self._detect_axis_shift()

    def _detect_gene_shifts(self) -> Iterator[tuple[str, np.ndarray]]:
        """Test for shifts that differ by gene, and that no case mix explains."""
        training = self.training
        class_z_scores = training.compute_class_z_scores()
        means = _average_z_scores(compute_z_scores(self.values, training.features))
        is_observed = ~np.isnan(means)
        axes = (class_z_scores[1:] - class_z_scores[0])[:, is_observed].T
        residuals = np.zeros(len(means))
        residuals[is_observed] = (
            means[is_observed] - axes @ np.linalg.lstsq(axes, means[is_observed])[0]
        )
        error = self._compute_standard_error(len(self.values))
        size = math.sqrt(residuals @ residuals / max(is_observed.sum(), 1))
        is_significant = size > 0.1 + 1.75 * error
        control_means = _average_z_scores(compute_z_scores(self.controls, training.controls))
        if np.sum(~np.isnan(control_means)) >= 20:
            control_size = float(np.nanstd(control_means))
            is_significant |= control_size > 0.05 + 1.6 * error
            size = max(size, control_size)
        if is_significant:
            # The part of such a shift along the class axis is hidden, and is about as large.
            axis = class_z_scores[-1] - class_z_scores[0]
            hidden = size * axis / (np.linalg.norm(axis) or 1)
            description = f"its genes are shifted by about {size:.2f} SD each, in both directions"
            yield from ((description, residuals + sign * hidden) for sign in (1, -1))

    def _detect_axis_shift(self) -> Iterator[tuple[str, np.ndarray]]:
        """Test whether samples lie further beyond a class mean than in training.

        A change of case mix alters how many samples lie there, but not how far.
        """
        training = self.training
        if training.axis_spreads is None:
            return
        start, end = training.compute_class_z_scores()
        sides = list_outer_distances(training.project_on_class_axis(self.values))
        for sign, distances, spread, class_size in zip(
            (-1, 1), sides, training.axis_spreads, training.class_sizes, strict=True
        ):
            if len(distances) < _MIN_OUTER_COUNT or not spread:
                continue
            # Half of a class lies beyond its mean, at distances that are about half-normal.
            reference_count = min(class_size, self.alignment_size / 2) / 2
            error = _HALF_NORMAL_VARIATION * math.sqrt(1 / len(distances) + 1 / reference_count)
            if math.log(ratio := distances.mean() / spread) > _AXIS_Z_LIMIT * error:
                description = f"samples lie {ratio:.1f} times as far beyond a class mean"
                yield description, sign * distances.mean() * (end - start)


def _average_z_scores(z_scores: np.ndarray) -> np.ndarray:
    """Average each column; NaN where most samples lack it."""
    counts = np.sum(~np.isnan(z_scores), axis=0)
    sums = np.nansum(z_scores.clip(-MAX_Z_SCORE, MAX_Z_SCORE), axis=0)
    return sums / np.where(2 * counts > len(z_scores), counts, np.nan)
