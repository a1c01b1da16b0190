"""Quality control: samples on another scale than the rest, or almost without values.

The limits lie well beyond the variation among patients; docs/guides/study-design.md gives them.
"""

from typing import Any

import numpy as np
import pandas as pd

from .. import io
from .._names import Note
from ._matrix import get_numeric_mask, spread_indices, take_values

OUTLIER_REASON = "Samples that failed quality control"
_MAX_GENE_COUNT = 1000
_MIN_SAMPLE_COUNT = 10
_MIN_FEATURE_COUNT = 5
_MIN_GENE_COUNT = 30
_MIN_MEDIAN_COUNT = 5
_MIN_OBSERVED_RATIO = 0.2
_MAX_SPREAD_RATIO = 4
_MIN_GAP_RATIO = 1.5
# Limits on a sample's deviation, relative to the median sample's.
_RARE_LIMITS = 3, 6
_FREQUENT_LIMIT = 8
_EXTREME_LIMIT = 50


def decide_scale(expression: pd.DataFrame, option: Any) -> io.ScaleDecision:
    """Return the scale that ``--scale`` gives, or detect it for "auto"."""
    if option == "auto":
        return io.detect_scale(expression)
    return io.ScaleDecision(option, "The scale was given with --scale.")


@np.errstate(invalid="ignore", over="ignore")
def find_outliers(
    expression: pd.DataFrame, scale: str, strata: pd.Series | None, classes: np.ndarray
) -> tuple[np.ndarray, list[Note]]:
    """Mark the samples that fail quality control, each judged within its stratum.

    ``classes`` (-1 for none) only prevent false alarms: a moderate deviation that most of a
    class shares is that class's expression.
    """
    is_used = get_numeric_mask(expression)
    numeric = np.flatnonzero(is_used)
    is_used[np.delete(numeric, spread_indices(len(numeric), _MAX_GENE_COUNT))] = False
    values = take_values(expression, is_used).astype(np.float32)
    values[np.isinf(values)] = np.nan
    is_outlier, is_extreme = _judge_samples(values, scale)
    if strata is not None:
        for rows in strata.groupby(strata.to_numpy()).indices.values():
            if len(rows) >= _MIN_SAMPLE_COUNT:
                is_outlier[rows], is_extreme[rows] = _judge_samples(values[rows], scale)
    by_class = pd.Series(is_outlier).groupby(classes)
    is_class_effect = (by_class.transform("mean") > 0.5) & (by_class.transform("sum") > 2)
    is_outlier &= is_extreme | ~is_class_effect.to_numpy() | (classes < 0)
    if not is_outlier.any():
        return is_outlier, []
    text = (
        f"Quality control left out {is_outlier.sum():,} sample(s) whose values are mostly missing, "
        "nearly constant or on another scale than the rest, such as unlogged."
    )
    return is_outlier, [Note(text, tuple(expression.index[is_outlier]))]


def _judge_samples(values: np.ndarray, scale: str) -> tuple[np.ndarray, np.ndarray]:
    """Mark the outliers, and among them those that no biological effect explains."""
    if len(values) < _MIN_SAMPLE_COUNT or values.shape[1] < _MIN_FEATURE_COUNT:
        return np.zeros(len(values), dtype=bool), np.zeros(len(values), dtype=bool)
    observed_counts = np.sum(~np.isnan(values), axis=1)
    is_extreme = observed_counts < _MIN_OBSERVED_RATIO * np.median(observed_counts)
    is_extreme &= values.shape[1] >= _MIN_GENE_COUNT
    if scale == "counts":
        # A sample of fractions among whole counts was normalized or logged on its own.
        fraction_counts = np.sum(values % 1 > 0, axis=1)
        if np.median(fraction_counts) == 0:
            is_extreme |= fraction_counts > 0.5 * np.sum(values > 0, axis=1)
    if scale in ("linear", "counts"):
        floor = _MIN_MEDIAN_COUNT if scale == "counts" else 0
        values = values[:, _compute_quantiles(values.T) > floor]
        # The offset keeps values near 0 from dominating, whatever the unit.
        offset = 1 if scale == "counts" or not values.size else 0.05 * np.nanmedian(values)
        values = np.log2(values.clip(0) + offset)
    residuals = values - _compute_quantiles(values.T)
    if scale == "counts":  # Sequencing depth is normalized later, and is no fault.
        residuals -= _compute_quantiles(residuals)[:, None]
    gene_spreads = _compute_quantiles(np.abs(residuals).T)
    if (gene_count := np.sum(is_variable := gene_spreads > 0)) < _MIN_FEATURE_COUNT:
        return is_extreme, is_extreme.copy()
    deviations = _compute_quantiles(np.abs(residuals[:, is_variable]) / gene_spreads[is_variable])
    deviations /= np.nanmedian(deviations)
    is_extreme |= _find_separated(deviations, _EXTREME_LIMIT)
    if gene_count < _MIN_GENE_COUNT:
        return is_extreme, is_extreme.copy()

    spreads = _compute_quantiles(values, 0.9) - _compute_quantiles(values, 0.1)
    is_flat = _find_separated(np.nanmedian(spreads) / spreads.clip(1e-30), _MAX_SPREAD_RATIO)
    if is_flat.mean() < 0.25:  # More than that are the rule in a sparse table.
        is_extreme |= is_flat
    # Ten robust SDs of the log deviation: the more alike the samples are, the lower the limit.
    limit = np.exp(15 * np.nanmedian(np.abs(np.log(deviations.clip(1e-6)))))
    is_outlier = _find_separated(deviations, np.clip(limit, *_RARE_LIMITS))
    if is_outlier.mean() > 0.1:  # So many are more likely a subgroup than failed samples.
        is_outlier = _find_separated(deviations, _FREQUENT_LIMIT)
    return is_outlier | is_extreme, is_extreme


def _find_separated(statistics: np.ndarray, limit: float) -> np.ndarray:
    """Mark the values above ``limit`` that a gap separates from the rest, unlike a long tail."""
    ordered = np.sort(statistics)
    is_gap = (ordered[1:] > limit) & (ordered[1:] > _MIN_GAP_RATIO * ordered[:-1])
    return statistics >= ordered[1:][is_gap].min(initial=np.inf)


def _compute_quantiles(rows: np.ndarray, fraction: float = 0.5) -> np.ndarray:
    """Compute a quantile of each row's observed values; `numpy.nanquantile` loops in Python."""
    if not rows.size:
        return np.full(len(rows), np.nan)
    ordered = np.sort(np.ascontiguousarray(rows), axis=1)
    position = fraction * np.maximum(np.sum(~np.isnan(ordered), axis=1) - 1, 0)
    ends = np.column_stack([np.floor(position), np.ceil(position)]).astype(np.intp)
    return np.take_along_axis(ordered, ends, axis=1).mean(axis=1)
